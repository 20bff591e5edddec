//! Single pictures: finding the faces that a call is about, and judging each from one look.

use ndarray::Axis;

use super::{Face, Verdict};
use crate::classify::open_set::{Ranking, Recognizer};
use crate::gallery::{Gallery, Match};
use crate::ingest::FrameError;
use crate::stage::Stage;
use crate::vision::{Choice, Detection, Look, Picture, Vision};

/// Which faces of a picture a call is about.
#[derive(Clone, Copy)]
pub enum Selection {
    /// All that are found.
    All,
    /// One of those that are found.
    One(Choice),
    /// The whole picture, which the client has cropped to a face.
    Cropped,
}

impl Selection {
    /// The selected faces, largest first.
    pub fn faces(self, vision: &mut Vision, picture: &mut Picture) -> Result<Vec<Detection>, FrameError> {
        Ok(match self {
            Self::All => vision.detect(picture)?,
            Self::One(choice) => choice.pick(&vision.detect(picture)?, picture).into_iter().collect(),
            Self::Cropped => vec![Detection::whole(picture)],
        })
    }
}

/// Ranks the gallery's subjects for each look.
pub fn rank(looks: &[Look], recognizer: &Recognizer) -> Vec<Ranking> {
    let _timer = Stage::Classify.timer();
    let probes: Vec<_> = looks.iter().map(|look| look.features.view()).collect();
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

/// The result for one face of a still.
pub fn face(detection: Detection, look: &Look, ranking: &Ranking, gallery: &Gallery) -> Face {
    Face {
        track: None,
        detection,
        quality: look.quality.score,
        verdict: verdict(look, ranking, gallery),
        candidates: ranking.candidates.iter().map(Match::from).collect(),
    }
}
