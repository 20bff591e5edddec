//! The liveness check's two error rates, on pictures that are known to show real faces or spoofs.

use serde::Serialize;

use crate::pipeline::{Liveness, LivenessEvidence, LivenessRule};
use crate::vision::{Choice, Effort, Extractor, Finding, Picture, Vision, VisionError};

/// How the pictures of one kind were judged, each alone as a still is.
#[derive(Debug, Serialize)]
pub struct Outcome {
    /// What they truly show: `real` or `spoof`.
    pub truth: &'static str,
    /// The pictures in which no face was found. They count towards nothing else.
    pub no_face: usize,
    /// The faces that were called real.
    pub real: usize,
    /// The faces that could not be told.
    pub unsure: usize,
    /// The faces that were called spoofs.
    pub spoof: usize,
    /// The share of real faces that `reject` keeps a name from, or of spoofs that it allows one.
    pub reject_error: f64,
    /// The same for `require`.
    pub require_error: f64,
}

/// The check of the largest face in a picture, if there is a face.
pub fn check_largest_face(
    vision: &mut Vision,
    picture: &mut Picture,
) -> Result<Option<Finding>, VisionError> {
    let Some(face) = Choice::Largest.pick(&vision.detect(picture)?, picture) else { return Ok(None) };
    let look = vision.look(picture, &face, Extractor::Embedding, Effort::Still)?;
    vision.check_liveness(picture, &face, &look.quality).map(Some)
}

impl Outcome {
    /// Sums up the checks of pictures that are all of one `truth`, unless none of them has a face.
    pub fn new(truth: Liveness, checks: &[Option<Finding>]) -> Option<Self> {
        let faces = checks.iter().flatten().count();
        let under =
            |rule| checks.iter().flatten().map(move |&finding| LivenessEvidence::of_still(rule, finding));
        let called =
            |verdict| under(LivenessRule::Reject).filter(|face| face.liveness() == Some(verdict)).count();
        let error = |rule| {
            let wrong = under(rule).filter(|face| face.allows_name() != (truth == Liveness::Real));
            wrong.count() as f64 / faces as f64
        };
        (faces > 0).then(|| Self {
            truth: truth.name(),
            no_face: checks.len() - faces,
            real: called(Liveness::Real),
            unsure: called(Liveness::Unsure),
            spoof: called(Liveness::Spoof),
            reject_error: error(LivenessRule::Reject),
            require_error: error(LivenessRule::Require),
        })
    }
}
