//! Keeps poor faces from attracting each other.
//!
//! A network sees little of who a dark, blurred, covered or turned face is, so two strangers who share such a
//! flaw score high against each other. The flaw itself shows in the embedding, along one direction. A pair
//! loses a margin in so far as the probe and one of the class's samples both lie along it.

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use super::vectors::{Vectors, quantile};
use crate::classify::{linalg, unit};

/// The most kinds of poor face in a calibration.
pub const MAX_POOR_KINDS: usize = 6;
/// A face begins to count as poor where this share of good faces has been passed...
const GOOD_SHARE: f32 = 0.98;
/// ...and counts in full where all but this share of the poor ones do.
const POOR_SHARE: f32 = 0.25;

/// How much a face has of each kind of poorness, from 0 to 1.
pub(super) type Poorness = [f32; MAX_POOR_KINDS];

/// One kind of poor face.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PoorKind {
    pub name: String,
    /// One unit vector.
    direction: Vectors,
    /// The projections on it at which a face begins to count as poor, and counts in full.
    ramp: [f32; 2],
    /// What a pair loses when both of its faces count in full.
    pub margin: f32,
}

impl PoorKind {
    /// Finds the linear discriminant between `good` and `poor` faces, one a row. `None` if there
    /// is none.
    pub fn fit(name: &str, good: ArrayView2<f32>, poor: ArrayView2<f32>, margin: f32) -> Option<Self> {
        // The faces that the direction is fitted to lie closer to zero on it than others will, so every
        // fourth good face is kept back to place the ramp.
        let (kept_back, fitted): (Vec<_>, Vec<_>) = (0..good.nrows()).partition(|row| row % 4 == 0);
        let (kept_back, good) = (good.select(Axis(0), &kept_back), good.select(Axis(0), &fitted));
        let good_mean = good.mean_axis(Axis(0))?;
        let deviations = (&good - &good_mean).mapv(f64::from);
        let mut scatter = linalg::product(deviations.t(), deviations.view());
        // Adding the mean variance keeps directions in which good faces hardly vary from dominating.
        let mean_variance = scatter.diag().mean()?;
        scatter.diag_mut().map_inplace(|variance| *variance += mean_variance);
        let whitener = linalg::whitener(scatter.view());
        let shift = (poor.mean_axis(Axis(0))? - good_mean).mapv(f64::from);
        let direction: Array1<f32> = unit(whitener.t().dot(&whitener.dot(&shift)).mapv(|value| value as f32));
        let level = |faces: ArrayView2<f32>, share| quantile(faces.dot(&direction).to_vec(), share);
        let mut ramp = [level(kept_back.view(), GOOD_SHARE)?, level(poor, POOR_SHARE)?];
        // Where the two overlap, some good faces must pay, or the poor ones would go free.
        ramp.sort_by(f32::total_cmp);
        let direction = Vectors(direction.insert_axis(Axis(0)));
        (ramp[0] < ramp[1]).then(|| Self { name: name.into(), direction, ramp, margin })
    }

    pub fn is_sound(&self, dimensions: usize) -> bool {
        self.direction.0.dim() == (1, dimensions)
            && self.direction.0.iter().chain(&self.ramp).chain([&self.margin]).all(|value| value.is_finite())
            && self.ramp[0] < self.ramp[1]
            && self.margin >= 0.0
    }

    fn degree(&self, face: ArrayView1<f32>) -> f32 {
        ((self.direction.0.row(0).dot(&face) - self.ramp[0]) / (self.ramp[1] - self.ramp[0])).clamp(0.0, 1.0)
    }
}

/// The poorness of one face.
pub(super) fn poorness(kinds: &[PoorKind], face: ArrayView1<f32>) -> Poorness {
    std::array::from_fn(|kind| kinds.get(kind).map_or(0.0, |kind| kind.degree(face)))
}

/// The poorness of the poorest of a class's `samples`, kind by kind.
pub(super) fn worst_poorness(kinds: &[PoorKind], samples: &Array2<f32>) -> Poorness {
    let worse = |a: Poorness, b: Poorness| std::array::from_fn(|kind| a[kind].max(b[kind]));
    samples.outer_iter().map(|sample| poorness(kinds, sample)).fold(Poorness::default(), worse)
}

/// What a probe and a class lose for the kind of poorness that they share most.
pub(super) fn shared_margin(kinds: &[PoorKind], probe: &Poorness, class: &Poorness) -> f32 {
    kinds
        .iter()
        .zip(probe)
        .zip(class)
        .map(|((kind, probe), class)| kind.margin * probe * class)
        .fold(0.0, f32::max)
}
