//! Corrections: faces that an admin has said are not a subject, although they were given the name.
//!
//! Each rejected face competes with the subject as if it were an enrolled person of its own. A face is
//! kept from the name when it matches a rejected face better than it matches the subject. So the
//! look-alike loses the name on any camera, and the real person keeps it.

use ndarray::{Array1, Array2, ArrayView1, Axis};

use super::feature_matrix;
use crate::classify::open_set::Recognizer;
use crate::id::{SampleId, SubjectId};
use crate::store::rows;

/// The faces that are not one subject's, beside those that are.
pub(super) struct Corrections {
    subject: SubjectId,
    rejected: Vec<RejectedFace>,
    /// The subject's samples, one a row.
    samples: Array2<f32>,
}

struct RejectedFace {
    /// The correction that it is, or that set it aside.
    correction: SampleId,
    features: Array1<f32>,
}

impl Corrections {
    /// A person's corrections, if they have any. Their features must have `dimensions`.
    pub fn of(person: &rows::Person, dimensions: usize) -> Option<Box<Self>> {
        let rejected = person.samples.iter().filter(|face| face.rejected && face.has_features());
        let rejected = Vec::from_iter(rejected.map(|face| RejectedFace {
            correction: SampleId(face.set_aside_by.unwrap_or(face.id)),
            features: Array1::from(face.features.clone()),
        }));
        (!rejected.is_empty()).then(|| {
            let samples = feature_matrix(person.samples.iter().filter(|face| !face.rejected), dimensions);
            Box::new(Self { subject: SubjectId(person.subject.id), rejected, samples })
        })
    }

    /// Whether `probe` is one of the rejected faces. Only the nearest is tried, so that the cost hardly
    /// grows with their number.
    pub fn bar(&self, probe: ArrayView1<f32>, recognizer: &Recognizer) -> bool {
        let likeness = self.rejected.iter().map(|face| (face, face.features.dot(&probe)));
        let nearest = likeness.max_by(|a, b| a.1.total_cmp(&b.1));
        nearest.is_some_and(|(face, _)| self.matches_better(face, probe, recognizer))
    }

    /// Every correction that by itself would keep `probe` from the name.
    pub fn against(&self, probe: ArrayView1<f32>, recognizer: &Recognizer) -> Vec<SampleId> {
        let barring = self.rejected.iter().filter(|face| self.matches_better(face, probe, recognizer));
        barring.map(|face| face.correction).collect()
    }

    /// Whether `probe` would be named as a rejected face, and is more like it than like the subject.
    fn matches_better(&self, face: &RejectedFace, probe: ArrayView1<f32>, recognizer: &Recognizer) -> bool {
        let as_rejected = score(recognizer, &[face.features.view()], probe);
        // Several samples can outscore one face that is nearer than any of them, so either test will do.
        let nearer = || {
            let likeness = face.features.dot(&probe);
            self.samples.dot(&probe).iter().all(|&own| own <= likeness)
        };
        let scores_higher =
            || recognizer.verify(self.subject.0, probe).is_none_or(|(own, _)| own.score < as_rejected);
        as_rejected > recognizer.threshold() && (nearer() || scores_higher())
    }
}

/// Which of a subject's `samples` show the face that an admin has just rejected, and so must stop being
/// samples. `rejected` is that face as it will be stored, and `seen` is the camera's own look at it.
pub fn samples_of_rejected_face(
    recognizer: &Recognizer,
    samples: &[rows::Sample],
    rejected: ArrayView1<f32>,
    seen: ArrayView1<f32>,
) -> Vec<SampleId> {
    let usable = samples.iter().filter(|row| !row.rejected && row.features.len() == rejected.len());
    let mut kept = Vec::from_iter(usable.map(|row| (SampleId(row.id), ArrayView1::from(&row.features))));

    // Other pictures of the look-alike go too, if they are the odd ones out among the samples.
    let (alike, rest): (Vec<_>, Vec<_>) =
        kept.iter().copied().partition(|&(_, face)| recognizer.alike(rejected, face));
    let rest = Vec::from_iter(rest.into_iter().map(|(_, face)| face));
    let is_misfit = |id: SampleId, face: ArrayView1<f32>| {
        alike.len() <= rest.len()
            && alike.iter().any(|&(other, _)| other == id)
            && score(recognizer, &rest, face)
                < score(recognizer, &[rejected], face).min(recognizer.threshold())
    };
    let showing =
        kept.extract_if(.., |&mut (id, face)| recognizer.repeats(rejected, face) || is_misfit(id, face));
    let mut ids = Vec::from_iter(showing.map(|(id, _)| id));

    // So does any sample that is so close to the sighting that the correction would not hold against it.
    ids.extend(kept.iter().filter(|(_, face)| face.dot(&seen) > rejected.dot(&seen)).map(|&(id, _)| id));
    ids
}

/// The score of `probe` against a person whose samples were `faces`, of which there must be one.
fn score(recognizer: &Recognizer, faces: &[ArrayView1<f32>], probe: ArrayView1<f32>) -> f32 {
    let samples = ndarray::stack(Axis(0), faces).expect("one extractor made all");
    recognizer.compare(&recognizer.fit(samples.view()), probe)
}
