//! Whether two photos show one person, with nobody enrolled.

use ndarray::Axis;

use super::enroll::{EnrollOutcome, only_face, open};
use super::recognition::{Recognition, Still};
use super::{BadRequest, Error};
use crate::access::{Caller, Permission};
use crate::classify::open_set::Recognizer;
use crate::pipeline::still::ExaminedFace;
use crate::pipeline::{LivenessRule, Worker};
use crate::vision::{Look, Vision};

/// One face of a first photo, beside the faces of a second.
pub struct Comparison {
    /// The face in the first photo.
    pub first: ExaminedFace,
    /// The faces in the second, largest first.
    pub others: Vec<ComparedFace>,
    /// The score that it takes to be accepted.
    pub threshold: f32,
    /// The rise in score that makes a stranger `e` times less likely to reach it.
    pub step: f32,
}

/// A face of the second photo.
pub struct ComparedFace {
    /// The face.
    pub face: ExaminedFace,
    /// How like the first face it is.
    pub score: f32,
    /// Whether the two are one person's.
    pub accepted: bool,
}

impl Recognition {
    /// Compares the one selected face of `first` with each selected face of `second`, at the gallery's stranger
    /// rate. With `single`, the second selection must leave just one face too. Liveness is not checked.
    pub async fn compare(
        &self,
        caller: &Caller,
        gallery: &str,
        [first, second]: [Still; 2],
        single: bool,
    ) -> Result<Comparison, Error> {
        let gallery = self.replica.usable_gallery(caller, Permission::Identify, gallery).await?;
        first.check_allowed(caller)?;
        let work = move |worker: &mut Worker| {
            let (recognizer, vision) = (gallery.recognizer()?, worker.vision()?);
            let examine =
                |vision: &mut Vision, still: Still, which, single| -> Result<Vec<ExaminedFace>, Error> {
                    let mut picture = open(still.image)?;
                    let faces = if single {
                        let face = only_face(still.selection, vision, &mut picture);
                        vec![face.map_err(|outcome| refusal(which, outcome))?]
                    } else {
                        still.selection.faces(vision, &mut picture)?
                    };
                    let examine = |face| {
                        ExaminedFace::new(vision, &mut picture, face, gallery.extractor, LivenessRule::Off)
                    };
                    Ok(faces.into_iter().map(examine).collect::<Result<_, _>>()?)
                };
            let first = examine(vision, first, "first", true)?.remove(0);
            let others = examine(vision, second, "second", single)?.into_iter().map(|face| {
                let (score, accepted) = likeness(recognizer, &first.look, &face.look);
                ComparedFace { face, score, accepted }
            });
            let others = others.collect();
            Ok(Comparison { first, others, threshold: recognizer.claim_threshold(), step: recognizer.step() })
        };
        self.stills.run(work).await
    }
}

/// The error for the first or second picture, when it does not have the one face that is needed.
fn refusal(which: &'static str, outcome: EnrollOutcome) -> Error {
    match outcome.into_error() {
        Error::BadRequest(BadRequest::Picture(outcome)) => BadRequest::ComparedPicture(which, outcome).into(),
        other => other,
    }
}

/// The score of two looks, in either order, and whether they are accepted as one person's.
///
/// The stranger rate is measured for a face that can be judged, against a face that could be enrolled. Two poor
/// faces look alike whoever they are, so no other pair is accepted.
fn likeness(recognizer: &Recognizer, a: &Look, b: &Look) -> (f32, bool) {
    let against = |enrolled: &Look, probe: &Look| {
        recognizer
            .compare(&recognizer.fit(enrolled.features.view().insert_axis(Axis(0))), probe.features.view())
    };
    let score = against(a, b).min(against(b, a));
    let is_covered =
        |enrolled: &Look, probe: &Look| enrolled.quality.flaw.is_none() && probe.quality.judgeable;
    (score, score > recognizer.claim_threshold() && (is_covered(a, b) || is_covered(b, a)))
}
