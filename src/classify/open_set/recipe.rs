//! The part of a calibration that is chosen for a family of features, and not fitted to photos.

use serde::{Deserialize, Serialize};

use crate::classify::{FirstPass, Method, Ridge};

/// How to classify and score one family of features. Margins are in units of the score.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScoreRecipe {
    pub(super) method: Method,
    pub(super) ridge: Ridge,
    pub(super) robust: bool,
    /// The most directions to shrink because one person's photos differ in them.
    pub(super) nuisance_directions: usize,
    /// The most background vectors, which are shared equally among the groups.
    pub(super) common_faces: usize,
    /// Each of a class's vectors has this many times their mean added to it. The ridge then weighs more on
    /// the directions in which they differ, which for some networks hold more noise than identity.
    #[serde(default)]
    pub(super) cohesion: f32,
    /// `a` in the score.
    pub(super) background_weight: f32,
    /// `s` in the score. It changes no decision, and keeps thresholds readable with two decimals.
    #[serde(default = "unscaled")]
    pub(super) scale: f32,
    /// A probe's `ln b` counts for at most this much above its class's. A covered face, or something that
    /// is no face, is far from the background without being any nearer to a person for it.
    #[serde(default = "wide_headroom")]
    pub(super) rarity_headroom: f32,
    /// The least value of [`Margins::sitting`](super::margins::Margins::sitting), whatever is fitted.
    pub(super) sitting_margin: f32,
    /// The least value of [`Margins::single_sample`](super::margins::Margins::single_sample).
    #[serde(default)]
    pub(super) single_sample_margin: f32,
    /// A smaller gallery gets the threshold of one this size. The few people that one camera sees
    /// resemble each other more than people picked at random.
    pub(super) least_crowd: usize,
}

fn unscaled() -> f32 {
    1.0
}

fn wide_headroom() -> f32 {
    0.3
}

impl ScoreRecipe {
    /// How a large gallery is scanned. Cohesion is what puts most of a class in one direction.
    pub(super) fn first_pass(&self) -> FirstPass {
        if self.cohesion > 0.0 { FirstPass::Sketch } else { FirstPass::WholeBasis }
    }

    /// For networks trained with an angular margin, such as MobileFaceNet. Two strangers' embeddings are
    /// nearly at right angles, so every residual is close to one.
    pub fn arcface() -> Self {
        Self {
            nuisance_directions: 0,
            cohesion: 4.0,
            background_weight: 1.0,
            scale: 10.0,
            rarity_headroom: 0.05,
            sitting_margin: 0.2,
            single_sample_margin: 0.08,
            ..Self::dlib()
        }
    }

    /// For dlib's ResNet-29, whose embeddings all lie in a narrow cone.
    pub fn dlib() -> Self {
        Self {
            method: Method::Rlrc2,
            ridge: Ridge::new(0.04).expect("within range"),
            robust: false,
            nuisance_directions: 64,
            common_faces: 300,
            cohesion: 0.0,
            background_weight: 0.3,
            scale: unscaled(),
            rarity_headroom: wide_headroom(),
            sitting_margin: 0.19,
            single_sample_margin: 0.035,
            least_crowd: 150,
        }
    }

    /// For the paper's pixel features, whose residuals depend far more on contrast and framing.
    pub fn pixels(robust: bool) -> Self {
        Self {
            method: Method::Rlrc1,
            ridge: Ridge::new(1e-5).expect("within range"),
            robust,
            nuisance_directions: 0,
            common_faces: 24,
            cohesion: 0.0,
            background_weight: 0.5,
            scale: unscaled(),
            rarity_headroom: wide_headroom(),
            sitting_margin: 0.5,
            single_sample_margin: 0.4,
            least_crowd: 20,
        }
    }
}
