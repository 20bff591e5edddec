//! The values that flow between layers, and the simplest layers.

use crate::vision::cnn::aligned::{Aligned, LINE_BYTES};

/// The floats in a cache line. Layers give a multiple of this many channels.
pub const LINE: usize = LINE_BYTES / size_of::<f32>();

pub type Floats = Aligned<f32>;

/// A picture of many channels, stored row by row, with each pixel's channels together.
#[derive(Default)]
pub struct Tensor {
    pub rows: usize,
    pub columns: usize,
    pub channels: usize,
    pub values: Floats,
}

impl Tensor {
    /// Sets the shape, and leaves the values to be written.
    pub fn reshape(&mut self, rows: usize, columns: usize, channels: usize) {
        (self.rows, self.columns, self.channels) = (rows, columns, channels);
        self.values.resize(rows * columns * channels);
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f32] {
        let length = self.columns * self.channels;
        &self.values[row * length..][..length]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        let length = self.columns * self.channels;
        &mut self.values[row * length..][..length]
    }

    /// Becomes `input` within a border of zeros.
    pub fn pad(&mut self, input: &Self, border: usize) {
        self.reshape(input.rows + 2 * border, input.columns + 2 * border, input.channels);
        self.values.fill(0.0);
        for row in 0..input.rows {
            let values = input.row(row);
            self.row_mut(row + border)[border * input.channels..][..values.len()].copy_from_slice(values);
        }
    }

    /// Becomes the sum of two tensors of one shape.
    #[inline(always)]
    pub fn add(&mut self, first: &Self, second: &Self) {
        self.reshape(first.rows, first.columns, first.channels);
        for ((sum, first), second) in self.values.iter_mut().zip(&*first.values).zip(&*second.values) {
            *sum = first + second;
        }
    }

    /// Becomes `input`, with each channel multiplied by its value in the one pixel of `gains`.
    #[inline(always)]
    pub fn scale(&mut self, input: &Self, gains: &Self) {
        self.reshape(input.rows, input.columns, input.channels);
        let pixels = input.values.chunks_exact(input.channels);
        for (products, pixel) in self.values.chunks_exact_mut(input.channels).zip(pixels) {
            for ((product, value), gain) in products.iter_mut().zip(pixel).zip(&*gains.values) {
                *product = value * gain;
            }
        }
    }
}
