//! YuNet's one kind of layer: a *product*, which mixes the channels, and then a *filter* of each channel alone.
//!
//! The product sums bytes times signed bytes, and keeps each sum as a 16-bit *half*. The filter weighs three by
//! three halves, and gives a byte. Only three rows of halves exist at a time, so they stay in the nearest cache.
//!
//! The first block, the *stem*, is the other way round: its product sees three by three pixels, at every second
//! row and column, and its filter sees one.

#![expect(clippy::needless_range_loop, reason = "only loops of a constant length keep the sums in registers")]

use super::map::Map;
use crate::vision::cnn::aligned::{Aligned, LINE_BYTES};
use crate::vision::cnn::simd::Simd;

/// The bytes that one instruction multiplies for one sum.
pub const WORD: usize = 4;
/// The side of a window.
pub const SIDE: usize = 3;
/// The bytes that the stem reads of one row of its window: nine, and the rest of the last word.
pub const STEM_RUN: usize = 12;
/// The numbers of input and output channels that a block can have. The stem's are the first.
pub const SHAPES: [[usize; 2]; 7] = [[3, 16], [16, 16], [16, 32], [32, 32], [32, 64], [64, 64], [64, 16]];
/// A filter's constants are repeated to this many channels, which is a whole number of pixels and of vectors.
pub const PERIOD: usize = 64;
/// The halves on each side of a row in the ring. They hold a pixel of zeros, and what the last tile overruns.
const MARGIN: usize = 8 * LINE_BYTES;

pub struct Block {
    /// One of [`SHAPES`].
    pub shape: [usize; 2],
    pub product: Product,
    pub filter: Filter,
}

pub struct Product {
    /// For each word of the input, and then each output channel, four weights.
    pub weights: Aligned<i8>,
    pub biases: Aligned<i32>,
    /// How many bits each channel's sum loses in becoming a half.
    pub shifts: Aligned<i32>,
}

pub struct Filter {
    /// For each pixel of the window, a [`PERIOD`] of weights, as fractions of 32,768.
    pub weights: Aligned<i16>,
    /// A [`PERIOD`] of them.
    pub biases: Aligned<i16>,
    /// Negative sums become zero, and the rest lose their fraction to become bytes. Otherwise they stay halves.
    pub rectifies: bool,
}

impl Block {
    #[inline(always)]
    pub fn run<S: Simd>(&self, simd: S, input: &Map, output: &mut Map, ring: &mut Aligned<i16>) {
        match self.shape {
            [3, _] => self.run_stem(simd, input, output, ring),
            [16, 16] => self.run_rows::<S, 16, 16>(simd, input, output, ring),
            [16, 32] => self.run_rows::<S, 16, 32>(simd, input, output, ring),
            [32, 32] => self.run_rows::<S, 32, 32>(simd, input, output, ring),
            [32, 64] => self.run_rows::<S, 32, 64>(simd, input, output, ring),
            [64, 64] => self.run_rows::<S, 64, 64>(simd, input, output, ring),
            _ => self.run_rows::<S, 64, 16>(simd, input, output, ring),
        }
    }

    /// The input has its border already.
    #[inline(always)]
    fn run_stem<S: Simd>(&self, simd: S, input: &Map, output: &mut Map, halves: &mut Aligned<i16>) {
        const OUT: usize = SHAPES[0][1];
        output.reshape(input.rows / 2, input.columns / 2, OUT);
        let columns = output.columns;
        halves.resize(columns * OUT + MARGIN);
        for row in 0..output.rows {
            let rows =
                [input.starting_at(2 * row), input.starting_at(2 * row + 1), input.starting_at(2 * row + 2)];
            self.product.run::<S, SIDE, STEM_RUN, 6, OUT>(simd, rows, columns, halves);
            self.filter.run::<S, 1, OUT>(simd, [halves], columns, output.starting_at_mut(row));
        }
    }

    #[inline(always)]
    fn run_rows<S: Simd, const IN: usize, const OUT: usize>(
        &self,
        simd: S,
        input: &Map,
        output: &mut Map,
        ring: &mut Aligned<i16>,
    ) {
        let (columns, length) = (input.columns, input.columns * OUT);
        output.reshape(input.rows, columns, if self.filter.rectifies { OUT } else { OUT * size_of::<i16>() });
        let stride = length.next_multiple_of(PERIOD) + MARGIN;
        ring.resize(SIDE * stride + MARGIN);
        // Rows are counted with the border, so the first and the last are zeros.
        for row in 0..input.rows + 2 {
            let halves = &mut ring[MARGIN + row % SIDE * stride - OUT..];
            if (1..=input.rows).contains(&row) {
                self.product.run::<S, 1, IN, IN, OUT>(
                    simd,
                    [input.starting_at(row - 1)],
                    columns,
                    &mut halves[OUT..],
                );
            } else {
                halves[OUT..][..length].fill(0);
            }
            halves[..OUT].fill(0);
            halves[OUT + length..][..OUT].fill(0);
            if let Some(top) = row.checked_sub(2) {
                let starts =
                    [top % SIDE, (top + 1) % SIDE, row % SIDE].map(|place| MARGIN + place * stride - OUT);
                let rows = [&ring[starts[0]..], &ring[starts[1]..], &ring[starts[2]..]];
                self.filter.run::<S, SIDE, OUT>(simd, rows, columns, output.starting_at_mut(top));
            }
        }
    }
}

impl Product {
    /// One row of halves. Each pixel sees `RUN` bytes of each of the `rows`, and the next starts `SPACING` later.
    #[inline(always)]
    fn run<S: Simd, const ROWS: usize, const RUN: usize, const SPACING: usize, const OUT: usize>(
        &self,
        simd: S,
        rows: [&[u8]; ROWS],
        columns: usize,
        halves: &mut [i16],
    ) {
        // Eight sums keep the processor busy. AVX-512 has the registers for sixteen, which saves loads.
        match (S::LANES, OUT) {
            (16, 64) => self.run_tiles::<S, ROWS, RUN, SPACING, OUT, 4, 4>(simd, rows, columns, halves),
            (16, 16) => self.run_tiles::<S, ROWS, RUN, SPACING, OUT, 8, 1>(simd, rows, columns, halves),
            _ => self.run_tiles::<S, ROWS, RUN, SPACING, OUT, 4, 2>(simd, rows, columns, halves),
        }
    }

    #[inline(always)]
    fn run_tiles<
        S: Simd,
        const ROWS: usize,
        const RUN: usize,
        const SPACING: usize,
        const OUT: usize,
        const PIXELS: usize,
        const VECTORS: usize,
    >(
        &self,
        simd: S,
        rows: [&[u8]; ROWS],
        columns: usize,
        halves: &mut [i16],
    ) {
        let (weights, biases, shifts) =
            (&self.weights[..ROWS * RUN * OUT], &self.biases[..OUT], &self.shifts[..OUT]);
        for tile in 0..columns.div_ceil(PIXELS) {
            let halves = &mut halves[tile * PIXELS * OUT..][..PIXELS * OUT];
            for group in 0..OUT / (VECTORS * S::LANES) {
                let first = group * VECTORS * S::LANES;
                let mut sums = [[simd.splat(0.0); PIXELS]; VECTORS];
                for vector in 0..VECTORS {
                    sums[vector] = [simd.load(&biases[first + vector * S::LANES..]); PIXELS];
                }
                for row in 0..ROWS {
                    let inputs = &rows[row][tile * PIXELS * SPACING..][..(PIXELS - 1) * SPACING + RUN];
                    for word in 0..RUN / WORD {
                        let weights = &weights[(row * RUN + word * WORD) * OUT + first * WORD..];
                        for pixel in 0..PIXELS {
                            let bytes = &inputs[pixel * SPACING + word * WORD..][..WORD];
                            let input = simd.splat(bytemuck::pod_read_unaligned(bytes));
                            for vector in 0..VECTORS {
                                let weights = simd.load(&weights[vector * S::LANES * WORD..]);
                                sums[vector][pixel] =
                                    simd.add_byte_products(sums[vector][pixel], input, weights);
                            }
                        }
                    }
                }
                for vector in 0..VECTORS {
                    let channel = first + vector * S::LANES;
                    let shifts = simd.load(&shifts[channel..]);
                    for pixel in 0..PIXELS {
                        simd.store_halves(sums[vector][pixel], shifts, &mut halves[pixel * OUT + channel..]);
                    }
                }
            }
        }
    }
}

impl Filter {
    /// One row of output. Each of the `rows` starts with the top left pixel of the first window.
    #[inline(always)]
    fn run<S: Simd, const ROWS: usize, const OUT: usize>(
        &self,
        simd: S,
        rows: [&[i16]; ROWS],
        columns: usize,
        output: &mut [u8],
    ) {
        let lanes = 2 * S::LANES;
        let period = OUT.max(lanes);
        for first in (0..period).step_by(lanes) {
            let bias = simd.load(&self.biases[first..]);
            let mut weights = [[bias; ROWS]; ROWS];
            for pixel in 0..ROWS * ROWS {
                weights[pixel / ROWS][pixel % ROWS] = simd.load(&self.weights[pixel * PERIOD + first..]);
            }
            for index in 0..(columns * OUT).div_ceil(period) {
                let (start, mut sum) = (index * period + first, bias);
                for row in 0..ROWS {
                    let halves = &rows[row][start..][..(ROWS - 1) * OUT + lanes];
                    for column in 0..ROWS {
                        sum = simd.add_half_products(
                            sum,
                            simd.load(&halves[column * OUT..]),
                            weights[row][column],
                        );
                    }
                }
                if self.rectifies {
                    simd.store_halves_as_bytes(sum, &mut output[start..]);
                } else {
                    simd.store(sum, &mut output[start * size_of::<i16>()..]);
                }
            }
        }
    }
}
