//! Single pictures: finding the faces that a call is about, and judging each from one look.

use ndarray::Axis;

use super::{Face, LivenessEvidence, LivenessRule, Verdict};
use crate::classify::open_set::{Ranking, Recognizer};
use crate::gallery::{Gallery, Match};
use crate::ingest::FrameError;
use crate::stage::Stage;
use crate::vision::{Bounds, Choice, Detection, Effort, Extractor, Look, Picture, Vision};

/// Which faces of a picture a call is about.
#[derive(Clone, Copy)]
pub enum Selection {
    /// All that are found.
    All,
    /// One of those that are found.
    One(Choice),
    /// The one at this place, from zero, when they are listed largest first.
    Index(usize),
    /// The one that best fills this box, among those whose middles are in it.
    In(Bounds),
    /// The whole picture, which the client has cropped to a face.
    Cropped,
}

impl Selection {
    /// Whether it asks for a face that a picture with faces may not have.
    pub fn is_by_place(self) -> bool {
        matches!(self, Self::Index(_) | Self::In(_))
    }

    /// The selected faces, largest first.
    pub fn faces(self, vision: &mut Vision, picture: &mut Picture) -> Result<Vec<Detection>, FrameError> {
        Ok(match self {
            Self::All => vision.detect(picture)?,
            Self::One(choice) => choice.pick(&vision.detect(picture)?, picture).into_iter().collect(),
            Self::Index(index) => Vec::from_iter(vision.detect(picture)?.get(index).copied()),
            Self::In(area) => {
                let inside =
                    vision.detect(picture)?.into_iter().filter(|face| area.contains(face.bounds.center()));
                Vec::from_iter(
                    inside.max_by(|a, b| area.overlap(&a.bounds).total_cmp(&area.overlap(&b.bounds))),
                )
            }
            Self::Cropped => vec![Detection::whole(picture)],
        })
    }
}

/// A face in a still, with all that its pixels say.
pub struct ExaminedFace {
    /// Where it is.
    pub detection: Detection,
    /// Its features and quality.
    pub look: Look,
    pub(super) liveness: LivenessEvidence,
}

impl ExaminedFace {
    /// Takes a look at a face, and checks it unless the `rule` is off.
    pub fn new(
        vision: &mut Vision,
        picture: &mut Picture,
        detection: Detection,
        extractor: Extractor,
        rule: LivenessRule,
    ) -> Result<Self, FrameError> {
        let look = vision.look(picture, &detection, extractor, Effort::Still)?;
        let liveness = match rule {
            LivenessRule::Off => LivenessEvidence::new(rule),
            _ => LivenessEvidence::of_still(rule, vision.check_liveness(picture, &detection, &look.quality)?),
        };
        Ok(Self { detection, look, liveness })
    }

    /// The result for the face, given the gallery's ranking of it.
    pub fn judge(&self, ranking: &Ranking, gallery: &Gallery) -> Face {
        Face {
            track: None,
            detection: self.detection,
            quality: self.look.quality.score,
            verdict: self.liveness.apply_rule(verdict(&self.look, ranking, gallery)),
            liveness: self.liveness.liveness(),
            candidates: ranking.candidates.iter().map(Match::from).collect(),
        }
    }
}

/// Ranks the gallery's subjects for each face.
pub fn rank(faces: &[ExaminedFace], recognizer: &Recognizer) -> Vec<Ranking> {
    let _timer = Stage::Classify.timer();
    let probes: Vec<_> = faces.iter().map(|face| face.look.features.view()).collect();
    ndarray::stack(Axis(0), &probes).map(|probes| recognizer.identify(probes.view())).unwrap_or_default()
}

/// The verdict that one look at a face allows.
pub fn verdict(look: &Look, ranking: &Ranking, gallery: &Gallery) -> Verdict {
    match ranking.name().as_ref().map(Match::from) {
        _ if !look.quality.judgeable => Verdict::Pending,
        Some(matched) if !gallery.bars(matched.subject, look.features.view()) => Verdict::Known(matched),
        _ => Verdict::Unknown,
    }
}
