//! k-means on the unit sphere, with no randomness: the same vectors always give the same centres.

use ndarray::{Array2, ArrayView1, ArrayView2, Axis};

use crate::classify::normalize;

const ROUNDS: usize = 12;

/// At most `count` averages that cover `vectors`. An unusual group gets one, however small it is.
pub(super) fn covering(vectors: ArrayView2<f32>, count: usize) -> Array2<f32> {
    let mut seeds = Vec::with_capacity(count);
    let mut closeness = vectors.dot(&vectors.row(0));
    while seeds.len() < count {
        let furthest = position_of_largest((-&closeness).view());
        seeds.push(furthest);
        closeness.zip_mut_with(&vectors.dot(&vectors.row(furthest)), |old, new| *old = old.max(*new));
    }
    settle(vectors, vectors.select(Axis(0), &seeds)).0
}

/// At most `count` averages where `vectors` are dense, each of at least `members` of them.
///
/// There must be that many vectors in all.
pub(super) fn dense(vectors: ArrayView2<f32>, count: usize, members: usize) -> Array2<f32> {
    let seeds: Vec<usize> = (0..count).map(|seed| seed * vectors.nrows() / count).collect();
    let (mut centres, mut sizes) = settle(vectors, vectors.select(Axis(0), &seeds));
    loop {
        let short = sizes.iter().filter(|&&size| size < members).count();
        if short == 0 {
            return centres;
        }
        // A few at a time, since their vectors may fill up the other short clusters.
        let mut by_size: Vec<usize> = (0..sizes.len()).collect();
        by_size.sort_by_key(|&cluster| sizes[cluster]);
        (centres, sizes) = regroup(vectors, &centres.select(Axis(0), &by_size[short.div_ceil(4)..]));
    }
}

fn settle(vectors: ArrayView2<f32>, seeds: Array2<f32>) -> (Array2<f32>, Vec<usize>) {
    let mut clusters = regroup(vectors, &seeds);
    for _ in 1..ROUNDS {
        let next = regroup(vectors, &clusters.0);
        if next == clusters {
            break;
        }
        clusters = next;
    }
    clusters
}

/// The unit-length mean and the number of the vectors nearest to each centre that has any.
fn regroup(vectors: ArrayView2<f32>, centres: &Array2<f32>) -> (Array2<f32>, Vec<usize>) {
    let mut sums = Array2::zeros(centres.dim());
    let mut sizes = vec![0; centres.nrows()];
    for (vector, cosines) in vectors.outer_iter().zip(vectors.dot(&centres.t()).outer_iter()) {
        let nearest = position_of_largest(cosines);
        sums.row_mut(nearest).scaled_add(1.0, &vector);
        sizes[nearest] += 1;
    }
    sums.outer_iter_mut().for_each(normalize);
    let (filled, sizes): (Vec<usize>, _) =
        sizes.into_iter().enumerate().filter(|&(_, size)| size > 0).unzip();
    (sums.select(Axis(0), &filled), sizes)
}

fn position_of_largest(values: ArrayView1<f32>) -> usize {
    values.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1)).map_or(0, |(position, _)| position)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::classify::open_set::tests::seeded;

    proptest! {
        #![proptest_config(seeded(32))]

        /// With nearly one axis a vector, a centre's large coordinates show whom it averages.
        #[test]
        fn every_dense_centre_averages_enough_vectors(
            noise in prop::collection::vec(0.0f32..0.01, 40 * 40), count in 1usize..=40,
        ) {
            let mut vectors = Array2::from_shape_vec((40, 40), noise).unwrap() + Array2::<f32>::eye(40);
            vectors.outer_iter_mut().for_each(normalize);
            let centres = dense(vectors.view(), count, 5);
            let members: Vec<_> = centres.outer_iter().map(|centre| centre.iter().filter(|&&x| x > 0.1).count()).collect();
            prop_assert!(members.len() <= count && members.iter().all(|&size| size >= 5), "{members:?}");
            prop_assert_eq!(members.iter().sum::<usize>(), 40);
        }
    }

    #[test]
    fn covering_keeps_a_rare_look() {
        let vectors = Array2::from_shape_fn((100, 2), |(row, axis)| f32::from((row == 57) == (axis == 1)));
        let centres = covering(vectors.view(), 5);
        assert_eq!(centres.sum_axis(Axis(0)).to_vec(), [1.0, 1.0]);
    }
}
