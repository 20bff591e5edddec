//! Exact sums of products of bytes, for processors without VNNI.
//!
//! Those multiply each two bytes into a 16-bit *half*, and it takes another multiplication to widen two halves into an
//! integer. Trained weights are mostly small, so the products of a whole *stretch* of words can be summed in halves
//! and widened once. The stretches follow from the weights, so that no input can make a half overflow.

use std::ops::Range;

use ndarray::ArrayView2;

use super::dense::ROUNDED_WORDS;
use super::tensor::Floats;
use crate::vision::cnn::simd::Simd;

const HIGHEST_INPUT: i32 = u8::MAX as i32;

/// The weights of some output channels, cut into stretches.
pub struct Stretches {
    /// The words of the input that each stretch takes.
    places: Vec<Range<usize>>,
    /// Rows of one word for each channel. Each stretch has the halves that it starts from, and then its weights. The
    /// last row holds the integers that cancel those starts.
    rows: Floats,
}

/// What one word of the input is multiplied by: two weights for each half.
type Row = Vec<[i8; 2]>;

impl Stretches {
    /// `weights` has a row of words for each channel.
    pub fn new(weights: ArrayView2<f32>) -> Self {
        let mut stretches = Vec::<(Range<usize>, Vec<Row>)>::new();
        for (place, words) in weights.columns().into_iter().enumerate() {
            let pairs = words.iter().flat_map(|&word| bytemuck::cast::<f32, [[i8; 2]; 2]>(word));
            for row in within_halves(pairs.collect()) {
                match stretches.last_mut() {
                    Some((places, rows)) if places.end == place && fit(rows.iter().chain([&row])) => {
                        places.end += 1;
                        rows.push(row);
                    }
                    _ => stretches.push((place..place + 1, vec![row])),
                }
            }
        }

        let (mut words, mut cancelling) = (Vec::new(), vec![0; weights.nrows()]);
        for (_, rows) in &stretches {
            let starts = Vec::from_iter(ranges(rows.iter()).map(|[lowest, _]| i32::from(i16::MIN) - lowest));
            for (&[first, second], sum) in starts.as_chunks().0.iter().zip(&mut cancelling) {
                words.push(bytemuck::cast([first as i16, second as i16]));
                *sum -= first + second;
            }
            words.extend(
                rows.iter()
                    .flat_map(|row| row.as_chunks::<2>().0)
                    .map(|&word| bytemuck::cast::<_, f32>(word)),
            );
        }
        words.extend(cancelling.into_iter().map(bytemuck::cast::<i32, f32>));
        Self {
            places: stretches.into_iter().map(|(places, _)| places).collect(),
            rows: words.into_iter().collect(),
        }
    }

    /// The sums of a tile of pixels, whose `inputs` start [`ROUNDED_WORDS`] apart. The channels fill `VECTORS` vectors.
    #[inline(always)]
    pub fn sums<S: Simd, const PIXELS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        inputs: &[f32],
    ) -> [[S::Vector; VECTORS]; PIXELS] {
        let (width, span) = (VECTORS * S::LANES, (PIXELS - 1) * ROUNDED_WORDS);
        let (mut rows, cancelling) = self.rows.split_at(self.rows.len() - width);
        let mut sums = [load_row::<S, VECTORS>(simd, cancelling); PIXELS];
        for places in &self.places {
            let stretch;
            (stretch, rows) = rows.split_at((1 + places.end - places.start) * width);
            let mut halves = [load_row::<S, VECTORS>(simd, stretch); PIXELS];
            let words = inputs[places.start..span + places.end].windows(span + 1);
            for (inputs, weights) in words.zip(stretch[width..].chunks_exact(width)) {
                let weights = load_row::<S, VECTORS>(simd, weights);
                for pixel in 0..PIXELS {
                    let input = simd.splat(inputs[pixel * ROUNDED_WORDS]);
                    for vector in 0..VECTORS {
                        halves[pixel][vector] =
                            simd.add_byte_pairs(halves[pixel][vector], input, weights[vector]);
                    }
                }
            }
            for pixel in 0..PIXELS {
                for vector in 0..VECTORS {
                    sums[pixel][vector] = simd.add_halves(sums[pixel][vector], halves[pixel][vector]);
                }
            }
        }
        sums
    }
}

#[inline(always)]
fn load_row<S: Simd, const VECTORS: usize>(simd: S, row: &[f32]) -> [S::Vector; VECTORS] {
    let mut vectors = [simd.splat(0.0); VECTORS];
    for (index, vector) in vectors.iter_mut().enumerate() {
        *vector = simd.load(&row[index * S::LANES..]);
    }
    vectors
}

/// The row itself, or if a pair of its products could be clipped, two rows that each have one weight of every pair.
fn within_halves(row: Row) -> Vec<Row> {
    if ranges([&row].into_iter()).flatten().all(|extreme| i16::try_from(extreme).is_ok()) {
        return vec![row];
    }
    vec![
        row.iter().map(|&[first, _]| [first, 0]).collect(),
        row.iter().map(|&[_, second]| [0, second]).collect(),
    ]
}

/// Whether each half can hold every sum of these rows' products, if it starts from the right number.
fn fit<'a>(rows: impl Iterator<Item = &'a Row>) -> bool {
    ranges(rows).all(|[lowest, highest]| highest - lowest <= i32::from(u16::MAX))
}

/// For each half, the lowest and the highest sum that these rows can give.
fn ranges<'a>(rows: impl Iterator<Item = &'a Row>) -> impl Iterator<Item = [i32; 2]> {
    let mut ranges = Vec::new();
    for row in rows {
        ranges.resize(row.len(), [0; 2]);
        for (range, pair) in ranges.iter_mut().zip(row) {
            pair.iter()
                .for_each(|&weight| range[usize::from(weight > 0)] += HIGHEST_INPUT * i32::from(weight));
        }
    }
    ranges.into_iter()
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
                inputs[pixel][place] = u8::MAX;
                expected[pixel] += HIGHEST_INPUT * i32::from(weight);
            }

            let stretches = Stretches::new(ArrayView2::from_shape((words.len(), CHANNELS), &weights).unwrap().t());
            let inputs = as_words(inputs.as_flattened());
            let sums: [[i32; CHANNELS]; 2] = bytemuck::cast(stretches.sums::<_, 2, 1>(simd, &inputs));
            prop_assert_eq!(sums.map(|sums| sums[channel]), expected);
            prop_assert!(divisor < 3 || stretches.places.len() <= words.len().div_ceil(3), "{:?}", stretches.places);
        }
    }
}
