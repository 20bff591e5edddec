//! "Not this person": making a correction from a sighting, and listing and undoing a subject's.

use std::sync::Arc;

use ndarray::Array1;

use super::capture::{Capture, stored_crop};
use super::history::{crop_row, find_visits};
use super::limits::{self, at_most};
use super::people::People;
use super::samples::{FaceQuery, StoredFace};
use super::sightings::Sightings;
use super::tasks::compute;
use super::{Error, Page, Precondition, SubjectRef};
use crate::access::{Action, Caller, Permission};
use crate::gallery::{Gallery, Subject, samples_of_rejected_face};
use crate::id::{SampleId, SubjectId, VisitId};
use crate::name::Name;

/// A face that an admin has said is not a subject's.
pub struct Correction {
    /// The face.
    pub face: StoredFace,
    /// How many of the subject's samples showed that face, and are set aside while the correction stands.
    pub samples_set_aside: usize,
}

impl Sightings {
    /// Records that a sighting is not the person whose name it has, so that its face is not given the name
    /// again. If `expected` has a name or an id, the sighting must still have that one. A repeated request
    /// returns `None`.
    pub async fn reject(
        &self,
        caller: &Caller,
        gallery: &str,
        id: VisitId,
        expected: SubjectRef<'_>,
    ) -> Result<Option<Correction>, Error> {
        let (gallery, keeper) =
            (self.history.gallery(caller, Permission::Edit, gallery).await?, &self.history.keeper);
        let expected_name = Name::optional("subject's name", expected.name)?;
        let (visit, face) = self.faces(&gallery, &[id]).await?.remove(0);
        let (seen, crop, extractor) =
            (Array1::from(face.features.clone()), stored_crop(crop_row(face))?, gallery.extractor);
        let capture = keeper.stills.run(move |worker| Capture::of_crop(worker, crop, extractor)).await?;

        let rejected = keeper.replica.change(caller, Action::RejectSighting, &gallery.name, async |change| {
            let gallery = change.latest(&gallery)?;
            let recipe = gallery.recipe()?;
            // The camera's own look at the face is of no use if another model took it.
            let comparable = *visit.model == *recipe.model && seen.len() == recipe.dimensions;
            let seen = if comparable { seen } else { capture.look.features.clone() };
            let latest = find_visits(&mut change.writer, &gallery, &[id]).await?.remove(0);
            let subject =
                latest.subject_id.map(SubjectId).filter(|&subject| !gallery.bars(subject, seen.view()));
            let subject = named_as(subject, &gallery, expected_name)?;
            if expected.id.is_some_and(|id| id != subject.id) {
                return Err(Precondition::SightingOfAnother(subject.name.clone()).into());
            }
            let stored = change.writer.person(subject.id).await?.ok_or(Error::Raced("the subject"))?.samples;
            at_most(limits::MAX_SAMPLES_PER_SUBJECT, "samples of one subject", stored.len() + 1)?;
            change.concerns(subject.id);
            let row = capture.store(change, recipe, subject.id, true).await?;

            let (recognizer, face) = (recipe.recognizer.clone(), capture.look.features.clone());
            let samples =
                compute(move || samples_of_rejected_face(&recognizer, &stored, face.view(), seen.view()))
                    .await?;
            for sample in samples.clone() {
                change.writer.set_aside(sample, SampleId(row.id)).await?;
            }
            Ok(Correction { face: StoredFace { row, crop: Vec::new() }, samples_set_aside: samples.len() })
        });
        Ok(rejected.await?.result)
    }
}

/// The subject whose name a sighting has now, which must be `expected` if that is given.
fn named_as(
    subject: Option<SubjectId>,
    gallery: &Gallery,
    expected: Option<Name>,
) -> Result<Arc<Subject>, Precondition> {
    let subject = subject.and_then(|id| gallery.subject(id));
    let subject = subject.ok_or(Precondition::UnnamedSighting)?;
    match expected.filter(|expected| *expected != subject.name) {
        Some(expected) => Err(Precondition::SightingChanged { expected, now: subject.name.clone() }),
        None => Ok(subject.clone()),
    }
}

impl People {
    /// A page of a subject's corrections, oldest first.
    pub async fn list_corrections(
        &self,
        caller: &Caller,
        gallery: &str,
        subject: SubjectRef<'_>,
        query: FaceQuery<'_>,
    ) -> Result<Page<Correction>, Error> {
        let gallery = self.replica.gallery(caller, Permission::View, gallery)?;
        let subject = subject.get(&gallery)?.id;
        let (person, page) =
            self.stored_faces(subject, &query, |row| row.rejected && row.set_aside_by.is_none()).await?;
        let correction = |face: StoredFace| {
            let set_aside = person.samples.iter().filter(|row| row.set_aside_by == Some(face.row.id));
            Correction { samples_set_aside: set_aside.count(), face }
        };
        Ok(Page { items: page.items.into_iter().map(correction).collect(), next: page.next })
    }

    /// Erases a correction, and puts back the samples that it set aside.
    pub async fn undo_correction(
        &self,
        caller: &Caller,
        gallery: &str,
        subject: SubjectRef<'_>,
        id: SampleId,
    ) -> Result<(), Error> {
        let done =
            self.change_subject(caller, Action::UndoCorrection, gallery, subject, async |writer, subject| {
                let found = writer.delete_correction(subject, id).await?;
                if found { Ok(()) } else { Err(Error::NotFound("correction", id.to_string())) }
            });
        done.await
    }
}
