//! Everything that was chosen or fitted for one kind of feature, and its file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::poor_faces::{MAX_POOR_KINDS, PoorKind};
use super::space::Space;
use super::tail::Tail;
use super::{Margins, ScoreRecipe, StrangerRate};

/// No weight, gain or margin of a sound calibration is larger.
const LARGEST_TERM: f32 = 40.0;

/// [`Calibration::one_sitting_share`] where no set from one camera calls for more.
pub(super) fn least_one_sitting_share() -> f32 {
    0.6
}

/// A background of common faces and the scores that strangers reach, for one kind of feature.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Calibration {
    pub(super) recipe: ScoreRecipe,
    /// Samples whose median squared distance is below this begin to count as one sitting.
    pub(super) sitting_spread: f32,
    /// They count as one sitting in full below this share of that spread.
    #[serde(default = "least_one_sitting_share")]
    pub(super) one_sitting_share: f32,
    /// How much lower strangers score against one sample than against a class of full rank.
    pub(super) single_sample_gain: f32,
    /// How high the hardest group's strangers score against a class of full rank.
    pub(super) strangers: Tail,
    /// The threshold that each group alone would have called for, at the default rate in a small gallery.
    #[serde(default)]
    pub(super) group_thresholds: BTreeMap<String, f32>,
    #[serde(default)]
    pub(super) margins: Margins,
    /// Nearly every photo scores at least this against another photo of the same person.
    #[serde(default)]
    pub(super) least_own_score: Option<f32>,
    #[serde(default)]
    pub(super) poor_faces: Vec<PoorKind>,
    pub(super) space: Space,
}

/// A calibration file cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum CalibrationError {
    /// It is not JSON of the right shape.
    #[error("the calibration cannot be read: {0}; `rlrc calibrate` writes a new one")]
    Unreadable(serde_json::Error),
    /// The named part is out of range.
    #[error("the calibration's `{0}` is not valid; `rlrc calibrate` writes a new one")]
    Invalid(&'static str),
}

impl Calibration {
    /// Reads what [`to_json`](Self::to_json) wrote.
    pub fn from_json(bytes: &[u8]) -> Result<Self, CalibrationError> {
        let calibration: Self = serde_json::from_slice(bytes).map_err(CalibrationError::Unreadable)?;
        let Self { recipe, sitting_spread, single_sample_gain, strangers, poor_faces, space, .. } =
            &calibration;
        let Margins { sitting, single_sample, look_alike } = calibration.margins;
        let side = space.dimensions().isqrt();
        let in_range = |value: &f32| (0.0..=LARGEST_TERM).contains(value);
        let checks = [
            ("space", space.is_sound()),
            ("strangers", strangers.is_sound()),
            ("sitting_spread", in_range(sitting_spread) && *sitting_spread > 0.0),
            ("one_sitting_share", (0.0..1.0).contains(&calibration.one_sitting_share)),
            ("single_sample_gain", in_range(single_sample_gain)),
            ("background_weight", in_range(&recipe.background_weight)),
            ("sitting_margin", in_range(&recipe.sitting_margin)),
            ("single_sample_margin", in_range(&recipe.single_sample_margin)),
            ("cohesion", in_range(&recipe.cohesion)),
            ("scale", in_range(&recipe.scale) && recipe.scale > 0.0),
            ("rarity_headroom", in_range(&recipe.rarity_headroom)),
            ("margins", [sitting, single_sample, look_alike].iter().all(in_range)),
            (
                "poor_faces",
                poor_faces.len() <= MAX_POOR_KINDS
                    && poor_faces.iter().all(|kind| kind.is_sound(space.dimensions())),
            ),
            ("least_crowd", recipe.least_crowd > 0),
            ("robust", !recipe.robust || (side > 1 && side * side == space.dimensions())),
        ];
        match checks.into_iter().find(|(_, holds)| !holds) {
            Some((part, _)) => Err(CalibrationError::Invalid(part)),
            None => Ok(calibration),
        }
    }

    /// The content of its file.
    pub fn to_json(&self) -> Vec<u8> {
        let text = serde_json::to_string_pretty(self).expect("every key is a string");
        (text + "\n").into_bytes()
    }

    /// The length of the feature vectors that it is for.
    pub fn dimensions(&self) -> usize {
        self.space.dimensions()
    }

    /// The number of background vectors.
    pub fn common_faces(&self) -> usize {
        self.space.common_faces()
    }

    /// The threshold that each group alone would have called for, at the default rate in a small gallery.
    pub fn group_thresholds(&self) -> &BTreeMap<String, f32> {
        &self.group_thresholds
    }

    /// The margins in force: those that were fitted, or the recipe's where they are larger.
    pub fn margins(&self) -> Margins {
        Margins {
            sitting: self.margins.sitting.max(self.recipe.sitting_margin),
            single_sample: self.margins.single_sample.max(self.recipe.single_sample_margin),
            ..self.margins
        }
    }

    /// Each kind of poor face, and the margin for a pair of them.
    pub fn poor_face_margins(&self) -> impl Iterator<Item = (&str, f32)> {
        self.poor_faces.iter().map(|kind| (&*kind.name, kind.margin))
    }

    /// The score above which a gallery of `people` names at most `rate` of strangers.
    ///
    /// A stranger has one chance with each person, so the rate is shared out among them.
    pub fn threshold(&self, rate: StrangerRate, people: usize) -> f32 {
        self.strangers.exceeded_with(rate.get() / people.max(self.recipe.least_crowd) as f64)
    }
}
