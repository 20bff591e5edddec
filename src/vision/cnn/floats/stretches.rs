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

/// One stretch, while it is being cut.
struct Stretch {
    places: Range<usize>,
    rows: Vec<Row>,
    /// For each half, the lowest and the highest sum that the rows can give.
    extremes: Vec<[i32; 2]>,
}

impl Stretches {
    /// `weights` has a row of words for each channel.
    pub fn new(weights: ArrayView2<f32>) -> Self {
        let mut stretches = Vec::<Stretch>::new();
        for (place, words) in weights.columns().into_iter().enumerate() {
            let pairs = words.iter().flat_map(|&word| bytemuck::cast::<f32, [[i8; 2]; 2]>(word));
            for row in within_halves(pairs.collect()) {
                match stretches.last_mut() {
                    Some(stretch) if stretch.places.end == place && stretch.has_room_for(&row) => {
                        stretch.push(row)
                    }
                    _ => stretches.push(Stretch::starting_with(row, place)),
                }
            }
        }

        let (mut words, mut cancelling) = (Vec::new(), vec![0; weights.nrows()]);
        for Stretch { rows, extremes, .. } in &stretches {
            let starts = Vec::from_iter(extremes.iter().map(|[lowest, _]| i32::from(i16::MIN) - lowest));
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
            places: stretches.into_iter().map(|stretch| stretch.places).collect(),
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

impl Stretch {
    fn starting_with(row: Row, place: usize) -> Self {
        Self { places: place..place + 1, extremes: extremes(&row).collect(), rows: vec![row] }
    }

    /// Whether each half could still hold every sum, if it starts from the right number.
    fn has_room_for(&self, row: &Row) -> bool {
        let mut halves = self.extremes.iter().zip(extremes(row));
        halves.all(|([lowest, highest], [down, up])| (highest + up) - (lowest + down) <= i32::from(u16::MAX))
    }

    fn push(&mut self, row: Row) {
        for ([lowest, highest], [down, up]) in self.extremes.iter_mut().zip(extremes(&row)) {
            (*lowest, *highest) = (*lowest + down, *highest + up);
        }
        self.places.end += 1;
        self.rows.push(row);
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
    if extremes(&row).flatten().all(|extreme| i16::try_from(extreme).is_ok()) {
        return vec![row];
    }
    vec![
        row.iter().map(|&[first, _]| [first, 0]).collect(),
        row.iter().map(|&[_, second]| [0, second]).collect(),
    ]
}

/// For each half, the lowest and the highest sum that one row can give.
fn extremes(row: &Row) -> impl Iterator<Item = [i32; 2]> {
    row.iter().map(|pair| {
        let [first, second] = pair.map(|weight| HIGHEST_INPUT * i32::from(weight));
        [first.min(0) + second.min(0), first.max(0) + second.max(0)]
    })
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
