//! Naming the faces in one still.

use std::sync::Arc;

use ndarray::Array1;

use super::enroll::{EnrollOutcome, only_face, open};
use super::liveness::LivenessPolicy;
use super::replica::Replica;
use super::{Error, Precondition, SubjectRef};
use crate::access::{Caller, Permission};
use crate::classify::open_set::Ranking;
use crate::gallery::Gallery;
use crate::ingest::FrameError;
use crate::pipeline::still::{self, ExaminedFace, Selection};
use crate::pipeline::{Face, Faces, LivenessRule, Pool, Worker};
use crate::vision::{Detection, Effort, Flaw, Models, Source};

/// The longest side of a still's preview, in pixels. It leaves the faces of a crowd large enough to tell apart.
const PREVIEW_SIDE: u32 = 2_048;

/// The operations on the faces in a still.
pub struct Recognition {
    pub(super) replica: Arc<Replica>,
    pub(super) stills: Pool,
    liveness: LivenessPolicy,
}

/// A still, and what a request wants of it.
pub struct Still {
    /// The picture.
    pub image: Result<Source, FrameError>,
    /// Which faces.
    pub selection: Selection,
    /// The liveness rule, if the request has one.
    pub liveness: Option<LivenessRule>,
    /// Give each face's features too. They can identify a person elsewhere, so only an admin gets them.
    pub embeddings: bool,
    /// Give the upright picture too, when its faces are named.
    pub preview: bool,
}

/// The faces in a still, and who they are.
pub struct Identification {
    /// The faces.
    pub faces: Faces,
    /// The features of each, if they were asked for.
    pub embeddings: Vec<Array1<f32>>,
    /// Why each is too poor to enrol, if it is.
    pub flaws: Vec<Option<Flaw>>,
    /// The upright picture as a JPEG, if it was asked for.
    pub preview: Vec<u8>,
    /// The score that a name takes, for a caller who may see the candidates.
    pub threshold: Option<f32>,
    /// The gallery that they were sought in, which has their names.
    pub gallery: Arc<Gallery>,
}

/// The faces in a still, with no word on who they are.
pub struct Detections {
    /// The upright picture's width and height.
    pub size: (u32, u32),
    /// The faces, largest first.
    pub faces: Vec<Detection>,
    /// The features of each, if they were asked for.
    pub embeddings: Vec<Array1<f32>>,
}

impl Still {
    /// Checks that the caller may have what the request asks for.
    pub(super) fn check_allowed(&self, caller: &Caller) -> Result<(), Error> {
        if self.embeddings { Ok(caller.token.may(Permission::Edit)?) } else { Ok(()) }
    }
}

impl Recognition {
    pub(super) fn new(replica: Arc<Replica>, stills: Pool, models: &Models) -> Self {
        Self { replica, stills, liveness: LivenessPolicy::new(models) }
    }

    /// Finds the selected faces. The gallery says only which kind of features they get.
    pub async fn detect(&self, caller: &Caller, gallery: &str, still: Still) -> Result<Detections, Error> {
        let extractor = self.replica.gallery(caller, Permission::Identify, gallery)?.extractor;
        still.check_allowed(caller)?;
        let work = move |worker: &mut Worker| {
            let (vision, mut picture) = (worker.vision()?, open(still.image)?);
            let (faces, mut embeddings) = (still.selection.faces(vision, &mut picture)?, Vec::new());
            for face in faces.iter().filter(|_| still.embeddings) {
                embeddings.push(vision.look(&mut picture, face, extractor, Effort::Still)?.features);
            }
            Ok(Detections { size: (picture.width(), picture.height()), faces, embeddings })
        };
        self.stills.run(work).await
    }

    /// Names the selected faces. Those who may view the gallery also get the candidates, and the
    /// score that naming takes.
    pub async fn identify(
        &self,
        caller: &Caller,
        gallery: &str,
        still: Still,
    ) -> Result<Identification, Error> {
        let gallery = self.replica.usable_gallery(caller, Permission::Identify, gallery).await?;
        let rank = |faces: &[ExaminedFace], gallery: &Gallery| {
            let recognizer = gallery.recognizer()?;
            Ok((still::rank(faces, recognizer), recognizer.threshold()))
        };
        let mut found = self.judge(caller, gallery, still, false, rank).await?;
        found.faces.count();
        if caller.token.may(Permission::View).is_err() {
            found.faces.faces.iter_mut().for_each(|face| face.candidates.clear());
            found.threshold = None;
        }
        Ok(found)
    }

    /// Compares each selected face with one subject. A face is known if it is accepted as that subject.
    /// With `single`, the selection must leave just one face.
    pub async fn verify(
        &self,
        caller: &Caller,
        gallery: &str,
        subject: SubjectRef<'_>,
        still: Still,
        single: bool,
    ) -> Result<Identification, Error> {
        let gallery = self.replica.usable_gallery(caller, Permission::View, gallery).await?;
        let subject = subject.get(&gallery)?;
        let rank = move |faces: &[ExaminedFace], gallery: &Gallery| {
            let recognizer = gallery.recognizer()?;
            let compare = |face: &ExaminedFace| {
                let (candidate, named) = recognizer.verify(subject.id.0, face.look.features.view())?;
                Some(Ranking { candidates: vec![candidate], named })
            };
            let rankings = faces.iter().map(compare).collect::<Option<_>>();
            Ok((
                rankings.ok_or_else(|| Precondition::NoSamples(subject.name.clone()))?,
                recognizer.claim_threshold(),
            ))
        };
        self.judge(caller, gallery, still, single, rank).await
    }

    /// Gives each selected face its verdict. `rank` gives their rankings, and the score that a name takes.
    async fn judge(
        &self,
        caller: &Caller,
        gallery: Arc<Gallery>,
        still: Still,
        single: bool,
        rank: impl FnOnce(&[ExaminedFace], &Gallery) -> Result<(Vec<Ranking>, f32), Error> + Send + 'static,
    ) -> Result<Identification, Error> {
        still.check_allowed(caller)?;
        let rule = self.liveness.rule(still.liveness, false)?;
        let work = move |worker: &mut Worker| {
            let (vision, mut picture) = (worker.vision()?, open(still.image)?);
            let detections = if single {
                vec![only_face(still.selection, vision, &mut picture).map_err(EnrollOutcome::into_error)?]
            } else {
                still.selection.faces(vision, &mut picture)?
            };
            let examine = |face| ExaminedFace::new(vision, &mut picture, face, gallery.extractor, rule);
            let examined = detections.into_iter().map(examine).collect::<Result<Vec<_>, _>>()?;
            let (rankings, threshold) = rank(&examined, &gallery)?;
            let judged = examined.iter().zip(rankings).map(|(face, ranking)| face.judge(&ranking, &gallery));
            let faces: Vec<Face> = judged.collect();
            let flaws = examined.iter().map(|face| face.look.quality.flaw).collect();
            let preview = if still.preview { picture.preview(PREVIEW_SIDE)? } else { Vec::new() };
            let embeddings = examined.into_iter().filter(|_| still.embeddings).map(|face| face.look.features);
            let faces = Faces { size: (picture.width(), picture.height()), faces };
            Ok(Identification {
                faces,
                embeddings: embeddings.collect(),
                flaws,
                preview,
                threshold: Some(threshold),
                gallery,
            })
        };
        self.stills.run(work).await
    }
}
