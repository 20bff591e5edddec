//! Convolutions in which every output channel sees every input channel. They are most of a network's work.
//!
//! Each is a matrix product, computed for a *tile* of pixels and two vectors of channels at a time, whose sums
//! stay in registers. The inner loop takes one 32-bit *word* of each pixel: a float, or four bytes.
//!
//! Bytes are four times as fast. They are used only for weights that were published as bytes, which thus stay
//! exact. Each pixel's inputs `x` are rounded on a scale of their own, from their lowest to their highest:
//!
//! ```text
//! x ≈ lowest + step · byte        w · x ≈ lowest · Σw + step · (w · byte)
//! ```

#![expect(clippy::needless_range_loop, reason = "only loops of a constant length keep the sums in registers")]

use std::ops::Range;

use ndarray::{Array2, ArrayView2};

use super::stretches::Stretches;
use super::tensor::{Floats, LINE, Tensor};
use crate::vision::Precision;
use crate::vision::cnn::instructions::Instructions;
use crate::vision::cnn::simd::Simd;

const BYTES_A_WORD: usize = 4;
/// The most words that a pixel's inputs are rounded into, and the distance from one pixel's to the next. It is an odd
/// number of cache lines, so that the pixels do not compete for one place in the cache.
pub const ROUNDED_WORDS: usize = 65 * LINE;

/// The square of input pixels that each output pixel sees.
#[derive(Clone, Copy)]
pub struct Window {
    pub side: usize,
    pub stride: usize,
    /// The width of the zeros around the input.
    pub border: usize,
}

impl Window {
    pub const POINT: Self = Self { side: 1, stride: 1, border: 0 };

    /// The output's length along a side of the input.
    pub fn count(self, length: usize) -> usize {
        (length + 2 * self.border - self.side) / self.stride + 1
    }
}

/// One layer, with its activation.
pub struct Dense {
    window: Window,
    /// The words that an output channel takes from one row of the window.
    run: usize,
    weights: Weights,
    /// It is there if the weights are bytes.
    bytes: Option<ByteScale>,
    biases: Floats,
    /// What a negative output is multiplied by.
    slopes: Floats,
}

/// The weights of each pair of vectors of output channels. The last pair may be a single vector.
enum Weights {
    /// For each pair, and then each word, those channels' weights.
    Words(Floats),
    /// Bytes, on a processor without VNNI.
    Stretches(Vec<Stretches>),
}

/// What it takes to turn a sum of products of bytes back into a float.
struct ByteScale {
    /// The value of one unit of a weight.
    step: f32,
    /// `Σw` for each output channel.
    sums: Floats,
}

/// The inputs of a tile of pixels.
struct Tile<'a, const PIXELS: usize> {
    words: &'a [f32],
    /// Where each pixel's window starts in `words`.
    starts: [usize; PIXELS],
    /// The words from one row of a window to the next.
    row_step: usize,
    /// For bytes: each pixel's lowest input, and the product of its step and the weights'.
    scales: [(f32, f32); PIXELS],
}

impl Dense {
    /// `weights` has a row for each output channel, which runs over the window's rows, columns and channels.
    pub fn new(
        window: Window,
        weights: ArrayView2<f32>,
        [biases, slopes]: [Floats; 2],
        precision: Precision,
        instructions: Instructions,
    ) -> Self {
        let fits = weights.ncols().is_multiple_of(LINE) && weights.ncols() <= ROUNDED_WORDS * BYTES_A_WORD;
        let may_round = precision == Precision::Int8 && window.side == 1 && fits;
        let step = may_round.then(|| byte_step(weights)).flatten();
        let words = step.map_or_else(|| weights.to_owned(), |step| as_words(weights, step));
        let pairs = words.axis_chunks_iter(ndarray::Axis(0), 2 * instructions.lanes());
        let sums = || weights.outer_iter().map(|channel| channel.sum()).collect();
        Self {
            window,
            run: words.ncols() / window.side,
            weights: if step.is_some() && !instructions.has_vnni() {
                Weights::Stretches(pairs.map(Stretches::new).collect())
            } else {
                Weights::Words(pairs.flat_map(|pair| pair.reversed_axes().into_iter().copied()).collect())
            },
            bytes: step.map(|step| ByteScale { step, sums: sums() }),
            biases,
            slopes,
        }
    }

    /// The rows, columns and channels of the output. A layer whose window is a point takes `input` as however many
    /// pixels it has the channels for, so that a fully connected layer is one too.
    pub fn shape(&self, input: &Tensor) -> [usize; 3] {
        let is_whole = self.window.side == 1 && self.depth() != input.channels;
        let [rows, columns] =
            [input.rows, input.columns].map(|side| if is_whole { 1 } else { self.window.count(side) });
        [rows, columns, self.biases.len()]
    }

    /// The inputs that an output channel takes from one row of the window.
    fn depth(&self) -> usize {
        self.run * if self.bytes.is_some() { BYTES_A_WORD } else { 1 }
    }

    #[inline(always)]
    pub fn run<S: Simd, const PIXELS: usize>(
        &self,
        simd: S,
        input: &Tensor,
        output: &mut Tensor,
        scratch: &mut Tensor,
    ) {
        let [rows, columns, channels] = self.shape(input);
        output.reshape(rows, columns, channels);
        self.run_rows::<S, PIXELS>(simd, input, 0..rows, &mut output.values, scratch);
    }

    /// Computes some `rows` of the output. A run must start with row zero, and keep its `scratch`.
    #[inline(always)]
    pub fn run_rows<S: Simd, const PIXELS: usize>(
        &self,
        simd: S,
        input: &Tensor,
        rows: Range<usize>,
        outputs: &mut [f32],
        scratch: &mut Tensor,
    ) {
        let ([_, columns, channels], depth) = (self.shape(input), self.depth());
        if self.window.side > 1 {
            if rows.start == 0 {
                scratch.pad(input, self.window.border);
            }
            for (row, outputs) in rows.zip(outputs.chunks_mut(columns * channels)) {
                self.run_windows::<S, PIXELS>(simd, scratch, row, outputs);
            }
            return;
        }
        let inputs = &input.values[rows.start * columns * depth..rows.end * columns * depth];
        scratch.reshape(1, PIXELS, ROUNDED_WORDS);
        let tiles = inputs.chunks(PIXELS * depth).zip(outputs.chunks_mut(PIXELS * channels));
        for (inputs, outputs) in tiles {
            let count = outputs.len() / channels;
            let Some(bytes) = &self.bytes else {
                let tile = Tile::<PIXELS>::new(inputs, self.run, count, 0);
                self.run_tile::<S, PIXELS, false>(simd, &tile, outputs);
                continue;
            };
            let (rounded, mut scales) =
                (scratch.values.as_chunks_mut::<ROUNDED_WORDS>().0, [(0.0, 0.0); PIXELS]);
            for ((pixel, words), scale) in inputs.chunks_exact(depth).zip(rounded).zip(&mut scales) {
                let (lowest, step) = round_to_bytes(simd, pixel, bytemuck::cast_slice_mut(&mut words[..]));
                *scale = (lowest, step * bytes.step);
            }
            let tile = Tile { scales, ..Tile::new(&scratch.values, ROUNDED_WORDS, count, 0) };
            self.run_tile::<S, PIXELS, true>(simd, &tile, outputs);
        }
    }

    #[inline(always)]
    fn run_windows<S: Simd, const PIXELS: usize>(
        &self,
        simd: S,
        padded: &Tensor,
        row: usize,
        outputs: &mut [f32],
    ) {
        let (channels, spacing) = (self.biases.len(), self.window.stride * padded.channels);
        let row_step = padded.columns * padded.channels;
        for (index, outputs) in outputs.chunks_mut(PIXELS * channels).enumerate() {
            let words = &padded.values[row * self.window.stride * row_step + index * PIXELS * spacing..];
            let tile = Tile::<PIXELS>::new(words, spacing, outputs.len() / channels, row_step);
            self.run_tile::<S, PIXELS, false>(simd, &tile, outputs);
        }
    }

    #[inline(always)]
    fn run_tile<S: Simd, const PIXELS: usize, const BYTES: bool>(
        &self,
        simd: S,
        tile: &Tile<PIXELS>,
        outputs: &mut [f32],
    ) {
        let channels = self.biases.len();
        for first in (0..channels).step_by(2 * S::LANES) {
            if channels - first > S::LANES {
                self.run_block::<S, PIXELS, 2, BYTES>(simd, tile, first, outputs);
            } else {
                self.run_block::<S, PIXELS, 1, BYTES>(simd, tile, first, outputs);
            }
        }
    }

    /// Computes `VECTORS` vectors of a tile's output channels, from the channel `first` on.
    #[inline(always)]
    fn run_block<S: Simd, const PIXELS: usize, const VECTORS: usize, const BYTES: bool>(
        &self,
        simd: S,
        tile: &Tile<PIXELS>,
        first: usize,
        outputs: &mut [f32],
    ) {
        // The second half of the match is a constant, so each instruction set compiles only the arm that it takes.
        let sums = match (&self.weights, BYTES && !S::HAS_VNNI) {
            (Weights::Stretches(stretches), true) => stretches[first / (2 * S::LANES)].sums(simd, tile.words),
            (Weights::Words(weights), false) => {
                self.sums::<S, PIXELS, VECTORS, BYTES>(simd, weights, tile, first)
            }
            _ => unreachable!("the weights were laid out for these instructions"),
        };
        for vector in 0..VECTORS {
            let channel = first + vector * S::LANES;
            let (bias, slope) = (simd.load(&self.biases[channel..]), simd.load(&self.slopes[channel..]));
            let weight_sum = match &self.bytes {
                Some(bytes) if BYTES => simd.load(&bytes.sums[channel..]),
                _ => simd.splat(0.0),
            };
            for pixel in 0..PIXELS {
                let (sum, (lowest, step)) = (sums[pixel][vector], tile.scales[pixel]);
                let value = if BYTES {
                    let base = simd.mul_add(simd.splat(lowest), weight_sum, bias);
                    simd.mul_add(simd.integers_to_floats(sum), simd.splat(step), base)
                } else {
                    simd.mul_add(sum, simd.splat(1.0), bias)
                };
                let start = pixel * self.biases.len() + channel;
                if let Some(output) = outputs.get_mut(start..start + S::LANES) {
                    simd.store(simd.rectify(value, slope), output);
                }
            }
        }
    }

    /// That block's sums of products.
    #[inline(always)]
    fn sums<S: Simd, const PIXELS: usize, const VECTORS: usize, const BYTES: bool>(
        &self,
        simd: S,
        weights: &[f32],
        tile: &Tile<PIXELS>,
        first: usize,
    ) -> [[S::Vector; VECTORS]; PIXELS] {
        let width = VECTORS * S::LANES;
        let mut sums = [[simd.splat(0.0); VECTORS]; PIXELS];
        for row in 0..self.window.side {
            let weights = &weights[(first * self.window.side + row * width) * self.run..];
            let mut runs = [&[][..]; PIXELS];
            for pixel in 0..PIXELS {
                runs[pixel] = &tile.words[tile.starts[pixel] + row * tile.row_step..][..self.run];
            }
            for (word, weights) in (0..self.run).zip(weights.chunks_exact(width)) {
                for pixel in 0..PIXELS {
                    let input = simd.splat(runs[pixel][word]);
                    for vector in 0..VECTORS {
                        let (sum, weights) = (sums[pixel][vector], simd.load(&weights[vector * S::LANES..]));
                        sums[pixel][vector] = match BYTES {
                            true => simd.add_byte_products(sum, input, weights),
                            false => simd.mul_add(input, weights, sum),
                        };
                    }
                }
            }
        }
        sums
    }
}

impl<'a, const PIXELS: usize> Tile<'a, PIXELS> {
    /// A tile of `count` pixels that start `spacing` words apart. If they do not fill it, the last repeats.
    #[inline(always)]
    fn new(words: &'a [f32], spacing: usize, count: usize, row_step: usize) -> Self {
        let starts = std::array::from_fn(|pixel| pixel.min(count - 1) * spacing);
        Self { words, starts, row_step, scales: [(0.0, 0.0); PIXELS] }
    }
}

/// Rounds one pixel's inputs. Returns the value of the byte zero, and the step to the next.
#[inline(always)]
fn round_to_bytes<S: Simd>(simd: S, values: &[f32], bytes: &mut [u8]) -> (f32, f32) {
    /// Stands in for the step of a pixel whose inputs are all the same.
    const LEAST_STEP: f32 = 1e-12;
    let (mut lows, mut highs) = (simd.splat(0.0), simd.splat(0.0));
    for values in values.chunks_exact(S::LANES) {
        (lows, highs) = (simd.min(lows, simd.load(values)), simd.max(highs, simd.load(values)));
    }
    let (lowest, highest) = simd.extremes(lows, highs);
    let step = ((highest - lowest) * f32::from(u8::MAX).recip()).max(LEAST_STEP);
    let (gain, offset) = (simd.splat(step.recip()), simd.splat(-lowest * step.recip()));
    for (values, bytes) in values.chunks_exact(S::LANES).zip(bytes.chunks_exact_mut(S::LANES)) {
        simd.store_bytes(simd.mul_add(simd.load(values), gain, offset), bytes);
    }
    (lowest, step)
}

/// The power of two by which every weight is a signed byte, if there is one.
fn byte_step(weights: ArrayView2<f32>) -> Option<f32> {
    const FINEST_EXPONENT: i32 = -24;
    let mut steps = (FINEST_EXPONENT..=0).map(|exponent| 2f32.powi(exponent));
    steps.find(|step| weights.iter().all(|weight| f32::from((weight / step) as i8) * step == *weight))
}

/// Each four weights as the bytes of one word.
fn as_words(weights: ArrayView2<f32>, step: f32) -> Array2<f32> {
    Array2::from_shape_fn((weights.nrows(), weights.ncols() / BYTES_A_WORD), |(channel, word)| {
        let byte = |place| ((weights[[channel, word * BYTES_A_WORD + place]] / step) as i8).cast_unsigned();
        f32::from_le_bytes(std::array::from_fn(byte))
    })
}
