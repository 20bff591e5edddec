//! The values that flow between layers, and the layers that need no weights.

use ndarray::Array3;

use crate::vision::cnn::aligned::{Aligned, LINE_BYTES};

/// Layers work on whole tiles, so they read and write up to this many bytes past the last pixel.
const SLACK: usize = 16 * LINE_BYTES;
/// The gains of [`Map::merge`] have this many bits after the point.
pub const GAIN_BITS: u32 = 16;
/// The channels of the maps that are merged.
pub const MERGED_CHANNELS: usize = 64;

/// A picture of many channels, stored row by row, with each pixel's channels together.
#[derive(Default)]
pub struct Map {
    pub rows: usize,
    pub columns: usize,
    /// One for each channel, or two in a network's output.
    pub pixel_bytes: usize,
    pub bytes: Aligned<u8>,
}

impl Map {
    /// Sets the shape, and leaves the values to be written.
    pub fn reshape(&mut self, rows: usize, columns: usize, pixel_bytes: usize) {
        (self.rows, self.columns, self.pixel_bytes) = (rows, columns, pixel_bytes);
        self.bytes.resize(rows * columns * pixel_bytes + SLACK);
    }

    /// All from the start of a row onwards.
    #[inline(always)]
    pub fn starting_at(&self, row: usize) -> &[u8] {
        &self.bytes[row * self.columns * self.pixel_bytes..]
    }

    #[inline(always)]
    pub fn starting_at_mut(&mut self, row: usize) -> &mut [u8] {
        &mut self.bytes[row * self.columns * self.pixel_bytes..]
    }

    /// Becomes a picture whose sides are filled up with black to a `multiple`, with one more row of black above
    /// and one more column on the left.
    pub fn frame(&mut self, pixels: &[[u8; 3]], columns: usize, multiple: usize) {
        let [height, width] = [pixels.len() / columns, columns].map(|side| side.next_multiple_of(multiple));
        self.reshape(height + 1, width + 1, 3);
        self.bytes.fill(0);
        for (row, pixels) in pixels.chunks_exact(columns).enumerate() {
            self.starting_at_mut(row + 1).as_chunks_mut().0[1..=columns].copy_from_slice(pixels);
        }
    }

    /// Becomes the highest of each two by two pixels of `input`.
    #[inline(always)]
    pub fn pool(&mut self, input: &Self) {
        self.reshape(input.rows / 2, input.columns / 2, input.pixel_bytes);
        match input.pixel_bytes {
            16 => self.pool_rows::<16>(input),
            32 => self.pool_rows::<32>(input),
            _ => self.pool_rows::<64>(input),
        }
    }

    #[inline(always)]
    fn pool_rows<const CHANNELS: usize>(&mut self, input: &Self) {
        for row in 0..self.rows {
            let columns = self.columns;
            let upper = input.starting_at(2 * row).as_chunks::<CHANNELS>().0.as_chunks::<2>().0;
            let lower = input.starting_at(2 * row + 1).as_chunks::<CHANNELS>().0.as_chunks::<2>().0;
            let outputs = &mut self.starting_at_mut(row).as_chunks_mut::<CHANNELS>().0[..columns];
            for ((output, &[a, b]), &[c, d]) in outputs.iter_mut().zip(upper).zip(lower) {
                for channel in 0..CHANNELS {
                    output[channel] = a[channel].max(b[channel]).max(c[channel].max(d[channel]));
                }
            }
        }
    }

    /// Becomes the sum of `fine` and of `coarse` at twice its size, each multiplied by its channels' gains.
    #[inline(always)]
    pub fn merge(
        &mut self,
        fine: &Self,
        coarse: &Self,
        [fine_gains, coarse_gains]: &[[u32; MERGED_CHANNELS]; 2],
    ) {
        self.reshape(fine.rows, fine.columns, MERGED_CHANNELS);
        for row in 0..fine.rows {
            let fines = fine.starting_at(row).as_chunks::<MERGED_CHANNELS>().0;
            let coarses = coarse.starting_at(row / 2).as_chunks::<MERGED_CHANNELS>().0;
            let outputs = self.starting_at_mut(row).as_chunks_mut::<MERGED_CHANNELS>().0;
            for column in 0..fine.columns {
                let (fine, coarse, mut sums) = (fines[column], coarses[column / 2], [0; MERGED_CHANNELS]);
                for channel in 0..MERGED_CHANNELS {
                    let sum = u32::from(fine[channel]) * fine_gains[channel]
                        + u32::from(coarse[channel]) * coarse_gains[channel];
                    sums[channel] = ((sum + (1 << (GAIN_BITS - 1))) >> GAIN_BITS).min(u8::MAX.into()) as u8;
                }
                outputs[column] = sums;
            }
        }
    }

    /// The values of a map of 16-bit integers, given each channel's step.
    #[inline(always)]
    pub fn to_floats(&self, steps: &[f32]) -> Array3<f32> {
        let mut floats = Array3::zeros((self.rows, self.columns, steps.len()));
        let integers = bytemuck::cast_slice::<u8, i16>(&self.bytes).chunks_exact(steps.len());
        let pixels = floats.as_slice_mut().expect("a new array is contiguous").chunks_exact_mut(steps.len());
        for (pixel, integers) in pixels.zip(integers) {
            for ((value, &integer), step) in pixel.iter_mut().zip(integers).zip(steps) {
                *value = f32::from(integer) * step;
            }
        }
        floats
    }
}
