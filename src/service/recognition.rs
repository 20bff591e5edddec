//! Naming the faces in one still.

use std::sync::Arc;

use super::enroll::{EnrollOutcome, only_face, open};
use super::liveness::LivenessPolicy;
use super::replica::Replica;
use super::request::{subject_in, subject_name};
use super::{Error, Precondition};
use crate::access::{Caller, Permission};
use crate::classify::open_set::Ranking;
use crate::gallery::Gallery;
use crate::ingest::FrameError;
use crate::pipeline::still::{self, ExaminedFace, Selection};
use crate::pipeline::{Face, Faces, LivenessRule, Pool, Worker};
use crate::vision::{Models, Source};

/// The operations that name the faces in a still.
pub struct Recognition {
    replica: Arc<Replica>,
    stills: Pool,
    liveness: LivenessPolicy,
}

/// The faces in a still.
pub struct Identification {
    /// The faces.
    pub faces: Faces,
    /// The score that a name takes, for a caller who may see the candidates.
    pub threshold: Option<f32>,
    /// The gallery that they were sought in, which has their names.
    pub gallery: Arc<Gallery>,
}

impl Recognition {
    pub(super) fn new(replica: Arc<Replica>, stills: Pool, models: &Models) -> Self {
        Self { replica, stills, liveness: LivenessPolicy::new(models) }
    }

    /// Names the selected faces. Those who may view the gallery also get the candidates, and the
    /// score that naming takes.
    pub async fn identify(
        &self,
        caller: &Caller,
        gallery: &str,
        image: Result<Source, FrameError>,
        selection: Selection,
        liveness: Option<LivenessRule>,
    ) -> Result<Identification, Error> {
        let gallery = self.replica.usable_gallery(caller, Permission::Identify, gallery).await?;
        let rule = self.liveness.rule(liveness, false)?;
        let sees_candidates = caller.token.may(Permission::View).is_ok();
        let work = move |worker: &mut Worker| {
            let (recognizer, vision, mut picture) = (gallery.recognizer()?, worker.vision()?, open(image)?);
            let detections = selection.faces(vision, &mut picture)?;
            let examine = |face| ExaminedFace::new(vision, &mut picture, face, gallery.extractor, rule);
            let examined = detections.into_iter().map(examine).collect::<Result<Vec<_>, _>>()?;
            let ranked = examined.iter().zip(still::rank(&examined, recognizer));
            let mut faces: Vec<_> = ranked.map(|(face, ranking)| face.judge(&ranking, &gallery)).collect();
            if !sees_candidates {
                faces.iter_mut().for_each(|face| face.candidates.clear());
            }
            let faces = Faces { size: (picture.width(), picture.height()), faces };
            faces.count();
            let threshold = sees_candidates.then(|| recognizer.threshold());
            Ok(Identification { faces, threshold, gallery })
        };
        self.stills.run(work).await
    }

    /// Compares one face with one subject. The face is known if it is accepted as that subject.
    /// The gallery comes with it, for its name.
    pub async fn verify(
        &self,
        caller: &Caller,
        gallery: &str,
        subject: &str,
        image: Result<Source, FrameError>,
        selection: Selection,
        liveness: Option<LivenessRule>,
    ) -> Result<(Face, Arc<Gallery>), Error> {
        let gallery = self.replica.usable_gallery(caller, Permission::View, gallery).await?;
        let subject = subject_in(&gallery, &subject_name(subject)?)?;
        let rule = self.liveness.rule(liveness, false)?;
        let work = move |worker: &mut Worker| {
            let (recognizer, vision, mut picture) = (gallery.recognizer()?, worker.vision()?, open(image)?);
            let detection = only_face(selection, vision, &mut picture).map_err(EnrollOutcome::into_error)?;
            let face = ExaminedFace::new(vision, &mut picture, detection, gallery.extractor, rule)?;
            let (candidate, named) = recognizer
                .verify(subject.id.0, face.look.features.view())
                .ok_or_else(|| Precondition::NoSamples(subject.name.clone()))?;
            let ranking = Ranking { candidates: vec![candidate], named };
            Ok((face.judge(&ranking, &gallery), gallery))
        };
        self.stills.run(work).await
    }
}
