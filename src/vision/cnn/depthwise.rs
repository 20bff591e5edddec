//! Convolutions of three by three pixels in which each channel sees only itself.

use ndarray::ArrayView2;

use super::dense::Window;
use super::simd::Simd;
use super::tensor::{Floats, Tensor};

/// The side of the window.
pub const SIDE: usize = 3;
/// A channel's weights, its bias and its slope.
const CONSTANTS: usize = SIDE * SIDE + 2;

/// One layer, with its activation. The input has a border of one zero.
pub struct Depthwise {
    window: Window,
    /// For each vector of channels, its [`CONSTANTS`].
    constants: Floats,
}

impl Depthwise {
    /// `weights` has a row for each channel. `None` unless the window is one that this layer computes.
    pub fn new(
        window: Window,
        weights: ArrayView2<f32>,
        [biases, slopes]: [Floats; 2],
        lanes: usize,
    ) -> Option<Self> {
        let (SIDE, 1 | 2, 1) = (window.side, window.stride, window.border) else { return None };
        let mut constants = weights.to_owned();
        constants.push_column(biases[..].into()).ok()?;
        constants.push_column(slopes[..].into()).ok()?;
        let vectors = constants.axis_chunks_iter(ndarray::Axis(0), lanes);
        let constants = vectors.flat_map(|vector| vector.reversed_axes().into_iter().copied()).collect();
        Some(Self { window, constants })
    }

    #[inline(always)]
    pub fn run<S: Simd, const PIXELS: usize>(
        &self,
        simd: S,
        input: &Tensor,
        output: &mut Tensor,
        scratch: &mut Tensor,
    ) {
        output.reshape(self.window.count(input.rows), self.window.count(input.columns), input.channels);
        match self.window.stride {
            1 => self.run_rows::<S, PIXELS, 1>(simd, input, output, scratch),
            _ => self.run_rows::<S, PIXELS, 2>(simd, input, output, scratch),
        }
    }

    /// The three input rows in use are kept in `ring`, each within its border and one vector of channels after
    /// another. The sums then need no test for an edge, and read consecutive memory.
    #[inline(always)]
    fn run_rows<S: Simd, const PIXELS: usize, const STRIDE: usize>(
        &self,
        simd: S,
        input: &Tensor,
        output: &mut Tensor,
        ring: &mut Tensor,
    ) {
        let channels = input.channels;
        // An odd length keeps the vectors of one pixel from competing for one place in the cache.
        let columns = (output.columns.next_multiple_of(PIXELS) * STRIDE + SIDE - 1) | 1;
        ring.reshape(SIDE, columns, channels);
        ring.values.fill(0.0);
        // Rows are counted with the border, so row zero is in the ring already.
        let mut copied = 0;
        for row in 0..output.rows {
            while copied < row * STRIDE + SIDE - 1 {
                copied += 1;
                match ring.row_mut(copied % SIDE) {
                    copy if copied > input.rows => copy.fill(0.0),
                    copy => copy_row(simd, input.row(copied - 1), channels, copy),
                }
            }
            let (outputs, top) = (output.row_mut(row), row * STRIDE);
            let rows = [ring.row(top % SIDE), ring.row((top + 1) % SIDE), ring.row((top + 2) % SIDE)];
            for (vector, constants) in self.constants.chunks_exact(CONSTANTS * S::LANES).enumerate() {
                for (tile, outputs) in outputs.chunks_mut(PIXELS * channels).enumerate() {
                    let start = (vector * columns + tile * PIXELS * STRIDE) * S::LANES;
                    let values = convolve::<S, PIXELS, STRIDE>(simd, rows, start, constants);
                    for (pixel, value) in values.into_iter().enumerate() {
                        let start = pixel * channels + vector * S::LANES;
                        if let Some(output) = outputs.get_mut(start..start + S::LANES) {
                            simd.store(value, output);
                        }
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn copy_row<S: Simd>(simd: S, row: &[f32], channels: usize, copy: &mut [f32]) {
    let length = copy.len() / channels * S::LANES;
    for (vector, copy) in copy.chunks_exact_mut(length).enumerate() {
        let pixels = row[vector * S::LANES..].chunks(channels);
        for (copy, pixel) in copy[S::LANES..].chunks_exact_mut(S::LANES).zip(pixels) {
            simd.store(simd.load(pixel), copy);
        }
    }
}

/// One vector of channels of a tile of pixels, whose inputs begin at `start` in each of the `rows`.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "only loops of a constant length keep the sums in registers")]
fn convolve<S: Simd, const PIXELS: usize, const STRIDE: usize>(
    simd: S,
    rows: [&[f32]; SIDE],
    start: usize,
    constants: &[f32],
) -> [S::Vector; PIXELS] {
    let (weights, rest) = constants.split_at(SIDE * SIDE * S::LANES);
    let mut sums = [simd.load(rest); PIXELS];
    for row in 0..SIDE {
        let inputs = &rows[row][start..][..((PIXELS - 1) * STRIDE + SIDE) * S::LANES];
        for column in 0..SIDE {
            let weight = simd.load(&weights[(row * SIDE + column) * S::LANES..]);
            for pixel in 0..PIXELS {
                let input = simd.load(&inputs[(pixel * STRIDE + column) * S::LANES..]);
                sums[pixel] = simd.mul_add(input, weight, sums[pixel]);
            }
        }
    }
    for pixel in 0..PIXELS {
        sums[pixel] = simd.rectify(sums[pixel], simd.load(&rest[S::LANES..]));
    }
    sums
}
