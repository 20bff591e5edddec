//! Sums of products of bytes, for processors without VNNI.
//!
//! Those multiply bytes into 16-bit *halves*, and it takes another multiplication to widen two halves into an integer.
//! Trained weights are mostly small, so the products of a whole *stretch* of words can be summed in halves and
//! widened once. The stretches follow from the weights, so that no input can make a half overflow.

use ndarray::{Array2, ArrayView2};

use super::dense::ROUNDED_WORDS;
use crate::vision::cnn::simd::Simd;

/// The highest byte that an input is rounded to. With it, one word's products always fit in its two halves.
pub const HIGHEST_BYTE: i32 = 128;

/// The lengths of the stretches of some output channels, in words.
pub struct Stretches(Vec<usize>);

impl Stretches {
    /// `weights` has a row of words for each channel.
    pub fn new(weights: ArrayView2<f32>) -> Self {
        // For each half, the sums of its positive and of its negative weights.
        let add = |mut totals: Array2<i32>, place: usize| {
            let bytes = weights.column(place).into_iter().flat_map(|word| word.to_le_bytes());
            for (index, weight) in bytes.map(u8::cast_signed).enumerate() {
                totals[[index / 2, usize::from(weight < 0)]] += i32::from(weight);
            }
            totals
        };
        let none = || Array2::zeros((2 * weights.nrows(), 2));
        let (mut lengths, mut start, mut totals) = (Vec::new(), 0, none());
        for place in 0..weights.ncols() {
            totals = add(totals, place);
            if totals.iter().any(|total| i16::try_from(total * HIGHEST_BYTE).is_err()) {
                lengths.push(place - start);
                (start, totals) = (place, add(none(), place));
            }
        }
        lengths.push(weights.ncols() - start);
        Self(lengths)
    }

    /// The sums of a tile of pixels, whose `inputs` start [`ROUNDED_WORDS`] apart. `weights` has `VECTORS`
    /// vectors for each word.
    #[inline(always)]
    pub fn sums<S: Simd, const PIXELS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        mut inputs: &[f32],
        mut weights: &[f32],
    ) -> [[S::Vector; VECTORS]; PIXELS] {
        let (width, zeros) = (VECTORS * S::LANES, [[simd.splat(0.0); VECTORS]; PIXELS]);
        let (mut sums, span) = (zeros, (PIXELS - 1) * ROUNDED_WORDS);
        for &length in &self.0 {
            let (words, mut halves) = (inputs[..span + length].windows(span + 1), zeros);
            for (inputs, weights) in words.zip(weights[..length * width].chunks_exact(width)) {
                for pixel in 0..PIXELS {
                    let input = simd.splat(inputs[pixel * ROUNDED_WORDS]);
                    for vector in 0..VECTORS {
                        let weights = simd.load(&weights[vector * S::LANES..]);
                        halves[pixel][vector] = simd.add_byte_pairs(halves[pixel][vector], input, weights);
                    }
                }
            }
            for pixel in 0..PIXELS {
                for vector in 0..VECTORS {
                    sums[pixel][vector] = simd.add_halves(sums[pixel][vector], halves[pixel][vector]);
                }
            }
            (inputs, weights) = (&inputs[length..], &weights[length * width..]);
        }
        sums
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::vision::cnn::simd::Avx2;

    const CHANNELS: usize = Avx2::<false>::LANES;

    fn as_words(bytes: &[u8]) -> Vec<f32> {
        bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_inputs_that_give_a_channel_its_extremes_are_summed_exactly(
            words in prop::collection::vec(any::<[[i8; 4]; CHANNELS]>(), 1..60),
            divisor in 1i8..8,
            channel in 0..CHANNELS,
        ) {
            let Some(simd) = Avx2::<false>::detect() else { return Ok(()) };
            let bytes = Vec::from_iter(words.as_flattened().as_flattened().iter().map(|weight| weight / divisor));
            let weights = as_words(bytemuck::cast_slice(&bytes));
            let own = Vec::from_iter(bytes.chunks(4).skip(channel).step_by(CHANNELS).flatten().copied());
            let (mut inputs, mut expected) = ([[0u8; 4 * ROUNDED_WORDS]; 2], [0; 2]);
            for (place, &weight) in own.iter().enumerate() {
                let pixel = usize::from(weight < 0);
                inputs[pixel][place] = HIGHEST_BYTE as u8;
                expected[pixel] += HIGHEST_BYTE * i32::from(weight);
            }

            let stretches = Stretches::new(ArrayView2::from_shape((words.len(), CHANNELS), &weights).unwrap().t());
            let inputs = as_words(inputs.as_flattened());
            let sums: [[i32; CHANNELS]; 2] = bytemuck::cast(stretches.sums::<_, 2, 1>(simd, &inputs, &weights));
            prop_assert_eq!(sums.map(|sums| sums[channel]), expected);
            prop_assert!(divisor < 3 || stretches.0.len() <= words.len().div_ceil(3), "{:?}", stretches.0);
        }
    }
}
