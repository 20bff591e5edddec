//! Convolutions of three by three pixels in which each channel sees only itself.
//!
//! Each follows a dense layer, whose output is the largest in the network. So that is computed a few rows at a
//! time, and used while it is in the cache.

use ndarray::ArrayView2;

use super::dense::{Dense, Window};
use super::tensor::{Floats, Tensor};
use crate::vision::cnn::simd::Simd;

/// The side of the window.
pub const SIDE: usize = 3;
/// A channel's weights, its bias and its slope.
const CONSTANTS: usize = SIDE * SIDE + 2;
/// The dense layer computes as many rows at a time as have about this many values.
const BAND_VALUES: usize = 32 << 10;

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

    /// Runs `dense` on `input`, and this layer on the result.
    #[inline(always)]
    pub fn run_after<S: Simd, const PIXELS: usize>(
        &self,
        simd: S,
        dense: &Dense,
        input: &Tensor,
        output: &mut Tensor,
        [scratch, band, ring]: &mut [Tensor; 3],
    ) {
        let [rows, columns, channels] = dense.shape(input);
        output.reshape(self.window.count(rows), self.window.count(columns), channels);
        band.reshape((BAND_VALUES / (columns * channels)).clamp(1, rows), columns, channels);
        // The three rows in use are kept in `ring`, each within its border and one vector of channels after another.
        // The sums then need no test for an edge, and read consecutive memory. An odd length keeps the vectors of
        // one pixel from competing for one place in the cache.
        let stride = self.window.stride;
        ring.reshape(SIDE, (output.columns.next_multiple_of(PIXELS) * stride + SIDE - 1) | 1, channels);
        ring.values.fill(0.0);
        // The border above is in the ring already, and the last turn adds the one below.
        for row in 0..=rows {
            if row < rows && row % band.rows == 0 {
                let next = row..rows.min(row + band.rows);
                let values = &mut band.values[..next.len() * columns * channels];
                dense.run_rows::<S, PIXELS>(simd, input, next, values, scratch);
            }
            match ring.row_mut((row + 1) % SIDE) {
                copy if row == rows => copy.fill(0.0),
                copy => copy_row(simd, band.row(row % band.rows), channels, copy),
            }
            match (row.checked_sub(1), stride) {
                (Some(top), 1) => self.run_row::<S, PIXELS, 1>(simd, ring, top, output.row_mut(top)),
                (Some(top), _) if top % 2 == 0 => {
                    self.run_row::<S, PIXELS, 2>(simd, ring, top, output.row_mut(top / 2))
                }
                _ => {}
            }
        }
    }

    /// One row of output. The `top` row of its windows is counted with the border.
    #[inline(always)]
    fn run_row<S: Simd, const PIXELS: usize, const STRIDE: usize>(
        &self,
        simd: S,
        ring: &Tensor,
        top: usize,
        outputs: &mut [f32],
    ) {
        let rows = [ring.row(top % SIDE), ring.row((top + 1) % SIDE), ring.row((top + 2) % SIDE)];
        for (vector, constants) in self.constants.chunks_exact(CONSTANTS * S::LANES).enumerate() {
            for (tile, outputs) in outputs.chunks_mut(PIXELS * ring.channels).enumerate() {
                let start = (vector * ring.columns + tile * PIXELS * STRIDE) * S::LANES;
                let values = convolve::<S, PIXELS, STRIDE>(simd, rows, start, constants);
                for (pixel, value) in values.into_iter().enumerate() {
                    let start = pixel * ring.channels + vector * S::LANES;
                    if let Some(output) = outputs.get_mut(start..start + S::LANES) {
                        simd.store(value, output);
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
