//! Reduces a plane of a raw frame by a power of two, in one pass over it.

use multiversion::multiversion;

/// The sum of a cell's samples must fit in 16 bits.
pub const MAX_REDUCTION: usize = 16;

/// The mean of each square cell of `reduction` samples a side, from 2 to [`MAX_REDUCTION`], row by row. `samples`
/// are one byte each. A cell that reaches past the edge repeats the last column or row.
pub fn reduce(samples: &[u8], stride: usize, sides: [usize; 2], reduction: usize) -> Vec<u8> {
    match reduction {
        2 => reduce_by::<2>(samples, stride, sides),
        4 => reduce_by::<4>(samples, stride, sides),
        8 => reduce_by::<8>(samples, stride, sides),
        _ => reduce_by::<MAX_REDUCTION>(samples, stride, sides),
    }
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
fn reduce_by<const SIDE: usize>(samples: &[u8], stride: usize, sides: [usize; 2]) -> Vec<u8> {
    /// A whole number of cells and of vectors, so that no loop over the sums has a remainder.
    const RUN: usize = 64;
    let [width, height] = sides;
    let columns = width.div_ceil(SIDE);
    let mut means = vec![0; columns * height.div_ceil(SIDE)];
    // Each holds the sum of a cell's rows, in two neighbouring columns.
    let mut sums = vec![0u16; width.next_multiple_of(RUN * SIDE) / 2];
    let mut row_of_means = vec![0; sums.len() * 2 / SIDE];
    for (row, means) in means.chunks_exact_mut(columns).enumerate() {
        sums.fill(0);
        for line in row * SIDE..(row + 1) * SIDE {
            let start = line.min(height - 1) * stride;
            // Reading on into the next line is quicker than stopping at an odd place, and those sums are not used.
            let length = width.next_multiple_of(RUN).min(samples.len() - start);
            for (sum, &pair) in sums.iter_mut().zip(samples[start..][..length].as_chunks().0) {
                let pair = u16::from_le_bytes(pair);
                *sum += (pair & 0xff) + (pair >> 8);
            }
        }
        for (mean, cell) in row_of_means.iter_mut().zip(sums.chunks_exact(SIDE / 2)) {
            *mean = mean_of::<SIDE>(cell.iter().sum());
        }
        means.copy_from_slice(&row_of_means[..columns]);
        if !width.is_multiple_of(SIDE) {
            let lines = (row * SIDE..(row + 1) * SIDE).map(|line| &samples[line.min(height - 1) * stride..]);
            let places = (columns - 1) * SIDE..columns * SIDE;
            let cell =
                lines.flat_map(|line| places.clone().map(move |place| u16::from(line[place.min(width - 1)])));
            means[columns - 1] = mean_of::<SIDE>(cell.sum());
        }
    }
    means
}

#[inline(always)]
fn mean_of<const SIDE: usize>(sum: u16) -> u8 {
    let count = (SIDE * SIDE) as u16;
    ((sum + count / 2) / count) as u8
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn each_cell_is_the_mean_of_its_own_samples(
            [width, height] in [1usize..150, 1usize..40],
            padding in 0usize..70,
            power in 1u32..5,
            lowest in prop::sample::select(vec![0, 255]),
            levels in prop::collection::vec(any::<u8>(), 97),
        ) {
            let (stride, side) = (width + padding, 2usize.pow(power));
            let samples = Vec::from_iter(levels.iter().cycle().take(stride * height - padding).map(|&level| level.max(lowest)));
            let means = reduce(&samples, stride, [width, height], side);
            let columns = width.div_ceil(side);
            prop_assert_eq!(means.len(), columns * height.div_ceil(side));
            for (index, &mean) in means.iter().enumerate() {
                let sample = |place: usize| {
                    let (x, y) = (index % columns * side + place % side, index / columns * side + place / side);
                    f64::from(samples[y.min(height - 1) * stride + x.min(width - 1)])
                };
                let exact = (0..side * side).map(sample).sum::<f64>() / (side * side) as f64;
                prop_assert!((f64::from(mean) - exact).abs() <= 0.5, "cell {index}: {mean} for {exact}");
            }
        }
    }
}
