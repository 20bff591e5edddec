//! Adding samples: an outcome for each image, and one transaction for all that are accepted.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::capture::Capture;
use super::change::Change;
use super::limits::{self, at_most, check_picture_count};
use super::people::insert_subject;
use super::replica::Replica;
use super::tasks::compute;
use super::{Error, SubjectEdit, SubjectRef};
use crate::access::{Action, Caller, Permission};
use crate::classify::open_set::Recognizer;
use crate::gallery::{Gallery, Subject, feature_matrix};
use crate::id::{SampleId, SubjectId};
use crate::ingest::FrameError;
use crate::name::Name;
use crate::pipeline::Pool;
use crate::pipeline::review::{EarlySearches, Options, Refusal, review};
use crate::pipeline::still::Selection;
use crate::store::{Reader, rows};
use crate::vision::{Bounds, Crop, Detection, Effort, Flaw, Look, Picture, Rotation, Source, Vision};

/// The features of one picture differ by less than this between processors.
const SAME_FEATURE: f32 = 1e-4;

/// What became of one image.
#[derive(Debug, thiserror::Error)]
pub enum EnrollOutcome {
    #[error("accepted")]
    Accepted(SampleId),
    #[error("it would be accepted")]
    WouldBeAccepted,
    #[error("already enrolled: a duplicate adds nothing")]
    AlreadyEnrolled(SampleId),
    #[error("passed over")]
    PassedOver,
    #[error(transparent)]
    Unreadable(#[from] FrameError),
    #[error("no face was found")]
    NoFace,
    #[error("the chosen face is not in the picture")]
    NoSuchFace,
    /// It holds their boxes, largest first.
    #[error("there are {} faces", .0.len())]
    SeveralFaces(Vec<Bounds>),
    #[error("{0}")]
    Flawed(Flaw),
    #[error("it is a picture that was held up to the camera")]
    Spoof,
    #[error("it is a duplicate: too like a sample that this person already has")]
    Duplicate,
    #[error("it looks like another enrolled person, {0}")]
    OtherPerson(Name),
    #[error("it does not look like this person's other photos")]
    Unlike,
}

impl EnrollOutcome {
    /// The error of a call that is about this one picture.
    pub(super) fn into_error(self) -> Error {
        match self {
            Self::Unreadable(error) => Error::Frame(error),
            other => super::BadRequest::Picture(other).into(),
        }
    }

    /// The sample that holds the image, if one does now.
    pub fn sample(&self) -> Option<SampleId> {
        match *self {
            Self::Accepted(id) | Self::AlreadyEnrolled(id) => Some(id),
            _ => None,
        }
    }
}

/// Whom an enrolment is for.
#[derive(Clone, Default)]
pub struct EnrollTarget<'a> {
    /// The person. If this has a name and no id, and finds nobody, they are created.
    pub subject: SubjectRef<'a>,
    /// Their metadata and expiry, if they are created.
    pub details: SubjectEdit,
    /// Give the outcomes, and store nothing.
    pub dry_run: bool,
}

impl EnrollTarget<'_> {
    /// The person's id, or else the row that would create them.
    fn resolve(&self, gallery: &Gallery) -> Result<Enrollee, Error> {
        Ok(match self.subject.find(gallery)? {
            Some(subject) => Enrollee::Known(subject.id),
            None => Enrollee::New(self.details.new_row(self.subject, gallery)?),
        })
    }
}

enum Enrollee {
    Known(SubjectId),
    New(rows::Subject),
}

impl Enrollee {
    fn id(&self) -> Option<SubjectId> {
        match self {
            Self::Known(id) => Some(*id),
            Self::New(_) => None,
        }
    }
}

/// The result of an enrolment.
pub struct Enrolled {
    /// The subject, if it exists now.
    pub subject: Option<Arc<Subject>>,
    /// One for each image, in order.
    pub outcomes: Vec<EnrollOutcome>,
}

/// The operation that adds samples.
#[derive(Clone)]
pub struct Enrollment {
    replica: Arc<Replica>,
    stills: Pool,
}

impl Enrollment {
    pub(super) fn new(replica: Arc<Replica>, stills: Pool) -> Self {
        Self { replica, stills }
    }

    /// Adds the acceptable faces in `images` to a subject, creating it if need be.
    pub async fn enroll(
        &self,
        caller: &Caller,
        gallery: &str,
        target: EnrollTarget<'_>,
        images: Vec<Result<Source, FrameError>>,
        selection: Selection,
        options: Options,
    ) -> Result<Enrolled, Error> {
        let gallery = self.replica.usable_gallery(caller, Permission::Edit, gallery).await?;
        target.resolve(&gallery)?;
        check_picture_count("images", images.len())?;
        let extractor = gallery.extractor;
        let mut captures = self
            .stills
            .run_each(images, move |worker, image| {
                let (vision, mut picture) = (worker.vision()?, open(image)?);
                let face = only_face(selection, vision, &mut picture)?;
                let look =
                    vision.look(&mut picture, &face, extractor, Effort::Still).map_err(FrameError::from)?;
                Ok(Capture { look, crop: Crop::cut(&mut picture, &face).map_err(FrameError::from)? })
            })
            .await;
        if options.from_video {
            refuse_crowded_video(&mut captures);
        }
        self.admit(caller, &gallery, &target, captures, options).await
    }

    /// Reviews captured faces against the latest gallery, and stores those that pass.
    pub(super) async fn admit(
        &self,
        caller: &Caller,
        gallery: &Gallery,
        target: &EnrollTarget<'_>,
        captures: Vec<Result<Capture, EnrollOutcome>>,
        options: Options,
    ) -> Result<Enrolled, Error> {
        let faces: Vec<&Capture> = captures.iter().flatten().collect();
        // A search of a large gallery would keep every other change waiting, so it comes before this one begins.
        let recognizer =
            self.replica.snapshot().same_gallery(gallery.id, &gallery.name)?.recognizer()?.clone();
        let offer = Offer::new(&faces, recognizer, options).await?;
        let (gallery, stored) = if target.dry_run {
            (self.replica.snapshot().same_gallery(gallery.id, &gallery.name)?, None)
        } else {
            let changed = self.replica.change(caller, Action::Enroll, &gallery.name, async |change| {
                let gallery = change.latest(gallery)?;
                let assessment = Assessment::new(&mut change.writer, gallery, target, offer.clone()).await?;
                assessment.store(change, &faces).await
            });
            let changed = changed.await?;
            (changed.after.gallery(&gallery.name)?, changed.result)
        };
        let outcomes = match stored {
            Some(outcomes) => outcomes,
            None => {
                let mut reader = self.replica.store.read().await?;
                let assessment = Assessment::new(&mut reader, gallery.clone(), target, offer).await?;
                assessment.without_storing(&faces, target.dry_run)
            }
        };
        let mut outcomes = outcomes.into_iter();
        let outcomes = captures.into_iter().filter_map(|capture| capture.err().or_else(|| outcomes.next()));
        Ok(Enrolled { subject: target.subject.find(&gallery)?, outcomes: outcomes.collect() })
    }
}

/// The faces that are offered, with the gallery searched for them.
struct Offer {
    looks: Vec<Look>,
    searches: EarlySearches,
    options: Options,
}

impl Offer {
    async fn new(faces: &[&Capture], recognizer: Recognizer, options: Options) -> Result<Arc<Self>, Error> {
        let looks = Vec::from_iter(faces.iter().map(|face| face.look.clone()));
        compute(move || {
            Arc::new(Self { searches: EarlySearches::new(&looks, &recognizer, options), looks, options })
        })
        .await
    }
}

/// What the review makes of some faces, beside what is stored for the person already.
struct Assessment {
    gallery: Arc<Gallery>,
    subject: Enrollee,
    samples: Vec<rows::Sample>,
    /// The corrections, and the samples that they set aside.
    rejected: Vec<rows::Sample>,
    /// One for each face.
    refusals: Vec<Option<Refusal>>,
    /// The faces are frames of a video that has been enrolled before.
    known_video: bool,
}

impl Assessment {
    async fn new(
        reader: &mut Reader,
        gallery: Arc<Gallery>,
        target: &EnrollTarget<'_>,
        offer: Arc<Offer>,
    ) -> Result<Self, Error> {
        let (recipe, subject) = (gallery.recipe()?, target.resolve(&gallery)?);
        let mut stored = Vec::new();
        if let Some(id) = subject.id() {
            stored = reader.person(id).await?.ok_or(Error::Raced("the subject"))?.samples;
        }
        let (rejected, samples): (Vec<_>, Vec<_>) = stored.into_iter().partition(|row| row.rejected);
        let known_video =
            offer.options.from_video && offer.looks.iter().any(|look| same_sample(&samples, look).is_some());
        let (existing, recognizer) =
            (feature_matrix(samples.iter(), recipe.dimensions), recipe.recognizer.clone());
        let own = subject.id().map(|id| id.0);
        let refusals = compute(move || {
            review(&offer.looks, &offer.searches, existing.view(), own, &recognizer, offer.options)
        })
        .await?;
        Ok(Self { gallery, subject, samples, rejected, refusals, known_video })
    }

    /// Stores the faces that pass, creating the subject if need be.
    async fn store(mut self, change: &mut Change, faces: &[&Capture]) -> Result<Vec<EnrollOutcome>, Error> {
        let (mut outcomes, stored_before) = (Vec::new(), (self.samples.len(), self.rejected.len()));
        self.overrule_corrections(change, faces).await?;
        for (index, face) in faces.iter().enumerate() {
            if let Some(outcome) = self.reason_to_skip(index, face) {
                outcomes.push(outcome);
                continue;
            }
            let stored = self.samples.len() + self.rejected.len();
            at_most(limits::MAX_SAMPLES_PER_SUBJECT, "samples of one subject", stored + 1)?;
            let subject = match &self.subject {
                Enrollee::Known(id) => *id,
                Enrollee::New(row) => insert_subject(change, row.clone()).await?,
            };
            self.subject = Enrollee::Known(subject);
            change.concerns(subject);
            let sample = face.store(change, self.gallery.recipe()?, subject, false).await?;
            outcomes.push(EnrollOutcome::Accepted(SampleId(self.samples.push_mut(sample).id)));
        }
        if (self.samples.len(), self.rejected.len()) == stored_before {
            change.discard();
        }
        Ok(outcomes)
    }

    /// Undoes the corrections that would keep the name from any face that is about to be stored. The
    /// admin's later word stands.
    async fn overrule_corrections(&mut self, change: &mut Change, faces: &[&Capture]) -> Result<(), Error> {
        let Some(subject) = self.subject.id().filter(|_| !self.rejected.is_empty()) else { return Ok(()) };
        let passing =
            faces.iter().enumerate().filter(|&(index, face)| self.reason_to_skip(index, face).is_none());
        let (looks, gallery) =
            (Vec::from_iter(passing.map(|(_, face)| face.look.features.clone())), self.gallery.clone());
        let overruled: BTreeSet<_> = compute(move || {
            looks.iter().flat_map(|look| gallery.corrections_against(subject, look.view())).collect()
        })
        .await?;
        for id in overruled {
            change.concerns(subject);
            change.writer.delete_correction(subject, id).await?;
            self.rejected.retain(|row| row.id != id.0);
            self.samples.extend(self.rejected.extract_if(.., |row| row.set_aside_by == Some(id.0)));
        }
        Ok(())
    }

    /// The outcomes for a dry run, or else for a request that has been carried out before and adds nothing now.
    fn without_storing(&self, faces: &[&Capture], dry_run: bool) -> Vec<EnrollOutcome> {
        let reasons = faces.iter().enumerate().map(|(index, face)| self.reason_to_skip(index, face));
        let passing = || if dry_run { EnrollOutcome::WouldBeAccepted } else { EnrollOutcome::PassedOver };
        reasons.map(|reason| reason.unwrap_or_else(passing)).collect()
    }

    /// Why the face at `index` is not to be stored, if it is not.
    fn reason_to_skip(&self, index: usize, face: &Capture) -> Option<EnrollOutcome> {
        let enrolled = same_sample(&self.samples, &face.look).map(EnrollOutcome::AlreadyEnrolled);
        let refusal = self.refusals[index].map(|refusal| refused(refusal, &self.gallery));
        // A video that is sent again adds nothing, though it has other frames that could be added.
        enrolled.or(refusal).or(self.known_video.then_some(EnrollOutcome::PassedOver))
    }
}

pub(super) fn open(image: Result<Source, FrameError>) -> Result<Picture, FrameError> {
    Ok(Picture::open(image?, Rotation::None)?)
}

/// The one face that a picture is about.
pub(super) fn only_face(
    selection: Selection,
    vision: &mut Vision,
    picture: &mut Picture,
) -> Result<Detection, EnrollOutcome> {
    match selection.faces(vision, picture)?[..] {
        [] if selection.is_by_place() => Err(EnrollOutcome::NoSuchFace),
        [] => Err(EnrollOutcome::NoFace),
        [face] => Ok(face),
        ref several => Err(EnrollOutcome::SeveralFaces(several.iter().map(|face| face.bounds).collect())),
    }
}

/// Where most frames show several people, the rest may show the wrong one alone.
fn refuse_crowded_video(captures: &mut [Result<Capture, EnrollOutcome>]) {
    let crowded =
        captures.iter().filter(|capture| matches!(capture, Err(EnrollOutcome::SeveralFaces(_)))).count();
    if crowded > captures.iter().flatten().count() {
        captures
            .iter_mut()
            .filter(|capture| capture.is_ok())
            .for_each(|alone| *alone = Err(EnrollOutcome::PassedOver));
    }
}

/// The sample that was made from the same picture as `look`.
fn same_sample(samples: &[rows::Sample], look: &Look) -> Option<SampleId> {
    let same = |sample: &&rows::Sample| {
        sample.features.iter().zip(&look.features).all(|(a, b)| (a - b).abs() < SAME_FEATURE)
    };
    samples.iter().filter(|sample| sample.has_features()).find(same).map(|sample| SampleId(sample.id))
}

fn refused(refusal: Refusal, gallery: &Gallery) -> EnrollOutcome {
    match refusal {
        Refusal::Flaw(flaw) => EnrollOutcome::Flawed(flaw),
        Refusal::Duplicate => EnrollOutcome::Duplicate,
        Refusal::Unlike => EnrollOutcome::Unlike,
        Refusal::PassedOver => EnrollOutcome::PassedOver,
        Refusal::OtherPerson(id) => EnrollOutcome::OtherPerson(
            gallery.subject(SubjectId(id)).expect("every class is a subject").name.clone(),
        ),
    }
}
