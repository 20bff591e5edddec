//! One person's samples, made into a class that attracts no more strangers than any other.

use ndarray::{ArrayView2, Axis, s};

use super::poor_faces::{Poorness, worst_poorness};
use super::vectors::quantile;
use super::{Calibration, clusters};
use crate::classify::subspaces::PreparedClass;
use crate::classify::{Class, FirstPass, normalize, squared_distance, unit};

/// A class spans at most this many vectors; more samples are averaged down to it. Each further
/// vector would bring every stranger nearer, and a few dozen would span all faces.
pub const MAX_RANK: usize = 5;
/// The spread of a large class is measured on about this many of its samples.
const SPREAD_SAMPLES: usize = 16;

/// A fitted class, ready for [`Recognizer::insert`](super::Recognizer::insert).
#[derive(Debug, Clone)]
pub struct FittedPerson {
    pub(super) class: Class,
    pub(super) terms: Terms,
}

/// A fitted class with its id, ready for [`Recognizer::add`](super::Recognizer::add).
pub struct PreparedPerson {
    pub(super) class: PreparedClass,
    pub(super) terms: Terms,
}

/// What a class adds to each of its scores.
#[derive(Debug, Clone, Copy)]
pub(super) struct Terms {
    /// `ln b(m)`.
    pub rarity: f32,
    pub allowance: f32,
    /// The part of the allowance that is a margin against look-alikes, as a positive number.
    pub margin: f32,
    pub poorness: Poorness,
}

impl FittedPerson {
    pub(super) fn fit(samples: ArrayView2<f32>, calibration: &Calibration) -> Self {
        let Calibration { recipe, space, .. } = calibration;
        let placed = space.place(samples);
        let mean = unit(placed.sum_axis(Axis(0)));
        let rarity = space.rarity(mean.view());
        let sitting = spread(placed.view()).map_or(0.0, |spread| {
            ((1.0 - spread / calibration.sitting_spread) / (1.0 - calibration.one_sitting_share))
                .clamp(0.0, 1.0)
        });
        let mut span =
            if placed.nrows() > MAX_RANK { clusters::covering(placed.view(), MAX_RANK) } else { placed };
        // 0 for one vector and 1 at full rank, following the variance of their mean.
        let fullness = (1.0 - (span.nrows().max(1) as f32).recip()) / (1.0 - (MAX_RANK as f32).recip());
        let margins = calibration.margins();
        let margin = margins.single_sample * (1.0 - fullness) + margins.sitting * sitting * fullness;
        let allowance = calibration.single_sample_gain * (1.0 - fullness) - margin;
        let poorness = worst_poorness(&calibration.poor_faces, &span);
        span.scaled_add(recipe.cohesion, &mean);
        span.outer_iter_mut().for_each(normalize);
        // A sketch is for galleries so large that their memory counts too.
        let fit = if recipe.first_pass() == FirstPass::Sketch { Class::fit_rounded } else { Class::fit };
        Self { class: fit(span.view(), recipe.ridge), terms: Terms { rarity, allowance, margin, poorness } }
    }
}

/// The median squared distance between two of the samples, if there are two.
pub(super) fn spread(samples: ArrayView2<f32>) -> Option<f32> {
    let some = samples.slice(s![..;(samples.nrows() / SPREAD_SAMPLES).max(1), ..]);
    let pairs = (0..some.nrows()).flat_map(|first| (0..first).map(move |second| (first, second)));
    quantile(pairs.map(|(first, second)| squared_distance(some.row(first), some.row(second))).collect(), 0.5)
}
