//! Memory for vector instructions.

use std::ops::{Deref, DerefMut};

/// The bytes in a cache line, which is also the widest vector.
pub const LINE_BYTES: usize = 64;

/// Numbers that start on a cache line, so that no vector lies across two.
#[derive(Default)]
pub struct Aligned<T> {
    storage: Vec<T>,
    start: usize,
    length: usize,
}

impl<T: Copy + Default> Aligned<T> {
    /// Sets the length. The values are then whatever the memory last held.
    pub fn resize(&mut self, length: usize) {
        let needed = length + LINE_BYTES / size_of::<T>();
        if self.storage.len() < needed {
            self.storage = vec![T::default(); needed];
            self.start = self.storage.as_ptr().align_offset(LINE_BYTES);
        }
        self.length = length;
    }
}

impl<T: Copy + Default> FromIterator<T> for Aligned<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        let (values, mut aligned) = (Vec::from_iter(values), Self::default());
        aligned.resize(values.len());
        aligned.copy_from_slice(&values);
        aligned
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.storage[self.start..][..self.length]
    }
}

impl<T> DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.storage[self.start..][..self.length]
    }
}
