//! Where faces are compared, and how unusual a face is there.

use ndarray::{Array2, ArrayView1, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use super::clusters;
use super::vectors::Vectors;
use crate::classify::normalize;
use crate::classify::{linalg, simd};

/// No background vector averages fewer people, so that none of them is anybody's face.
pub(super) const PEOPLE_A_VECTOR: usize = 5;
/// How many background vectors a face is measured against.
const NEAREST: usize = 3;
/// A squared residual on the background counts as at least this.
const LEAST_RESIDUAL: f64 = 1e-6;
/// A direction with the average variation within a person is shrunk by `√(1 + this)`.
/// Full whitening does worse than none, since networks have mostly done that job already.
const SHRINKAGE: f32 = 0.2;

/// The fitted vectors of a calibration.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Space {
    /// `D`: orthogonal directions in which photos of one person differ. Features become `x − DᵀDx`.
    nuisance: Vectors,
    /// Unit-length averages of common faces, after that map.
    background: Vectors,
}

impl Space {
    /// Takes up to `directions` from `people`'s photos, and up to `common_faces` from the groups of
    /// `strangers`. Every group gets the same share, however many photos it has.
    pub fn fit(
        people: &[ArrayView2<f32>],
        strangers: &[ArrayView2<f32>],
        directions: usize,
        common_faces: usize,
    ) -> Self {
        let nuisance = Vectors(nuisance(people, strangers[0].ncols(), directions));
        let mut space = Self { nuisance, background: Vectors(Array2::default((0, 0))) };
        let averages = |group: &ArrayView2<f32>| {
            let count = common_faces.div_ceil(strangers.len()).min(group.nrows() / PEOPLE_A_VECTOR);
            clusters::dense(space.place(*group).view(), count, PEOPLE_A_VECTOR)
        };
        let averages: Vec<_> = strangers.iter().map(averages).collect();
        let views: Vec<_> = averages.iter().map(|group| group.view()).collect();
        space.background = Vectors(ndarray::concatenate(Axis(0), &views).expect("the rows are equally long"));
        space
    }

    pub fn dimensions(&self) -> usize {
        self.background.0.ncols()
    }

    pub fn common_faces(&self) -> usize {
        self.background.0.nrows()
    }

    /// Whether the vectors are finite and fit together.
    pub fn is_sound(&self) -> bool {
        let (nuisance, background) = (&self.nuisance.0, &self.background.0);
        !background.is_empty()
            && (nuisance.nrows() == 0 || nuisance.ncols() == background.ncols())
            && nuisance.iter().chain(background).all(|value| value.is_finite())
    }

    /// Unit-length features, one a row, with the nuisance directions shrunk.
    pub fn place(&self, features: ArrayView2<f32>) -> Array2<f32> {
        let nuisance = &self.nuisance.0;
        let mut placed = features.as_standard_layout().into_owned();
        if !nuisance.is_empty() {
            placed -= &features.dot(&nuisance.t()).dot(nuisance);
            placed.outer_iter_mut().for_each(normalize);
        }
        placed
    }

    /// `ln b(v)` for a placed `v`.
    pub fn rarity(&self, placed: ArrayView1<f32>) -> f32 {
        let widened: Vec<f64> = placed.iter().copied().map(f64::from).collect();
        let mut cosines = vec![0.0; self.common_faces()];
        simd::products(self.background.0.as_slice().expect("stored by rows"), &widened, &mut cosines);
        let count = NEAREST.min(cosines.len());
        cosines.select_nth_unstable_by(count - 1, |a, b| b.total_cmp(a));
        let logs =
            cosines[..count].iter().map(|cosine| (1.0 - cosine * cosine).max(LEAST_RESIDUAL).ln() / 2.0);
        (logs.sum::<f64>() / count as f64) as f32
    }
}

/// The leading eigenvectors of the covariance within people, each scaled to the shrinking it calls for.
fn nuisance(people: &[ArrayView2<f32>], dimensions: usize, directions: usize) -> Array2<f32> {
    if directions == 0 {
        return Array2::zeros((0, dimensions));
    }
    let mut scatter = Array2::<f32>::zeros((dimensions, dimensions));
    for photos in people {
        let Some(mean) = photos.mean_axis(Axis(0)) else { continue };
        let deviations = photos - &mean;
        scatter += &deviations.t().dot(&deviations);
    }
    let average = (scatter.diag().sum() / dimensions as f32).max(f32::MIN_POSITIVE);
    let relative = scatter.mapv(|entry| f64::from(entry / average));
    let Some((variances, vectors)) = linalg::eigen(relative.view()) else {
        return Array2::zeros((0, dimensions));
    };
    Array2::from_shape_fn((directions.min(dimensions), dimensions), |(rank, axis)| {
        let kept = (1.0 + SHRINKAGE * (variances[rank] as f32).max(0.0)).sqrt().recip();
        (1.0 - kept).sqrt() * vectors[(rank, axis)] as f32
    })
}
