//! A subject's samples: listing, checking and deleting them.

use std::sync::Arc;

use ndarray::{ArrayView1, Axis};

use super::limits::{MAX_SAMPLES_PER_SUBJECT, at_most};
use super::page::page_size;
use super::people::People;
use super::{BadRequest, Error, Page, SubjectRef};
use crate::access::{Action, Caller, Permission};
use crate::gallery::{Gallery, Recipe, Subject, feature_matrix};
use crate::id::{SampleId, SubjectId};
use crate::store::rows::{self, Person};

/// A page of crops must fit in one response.
const MAX_SAMPLES_PER_PAGE: usize = 50;

/// What a listing of samples or corrections should hold.
pub struct FaceQuery<'a> {
    /// How many at most, or zero for the default.
    pub size: u32,
    /// From the previous page.
    pub token: &'a str,
    /// Fetch each face's picture.
    pub crops: bool,
}

/// One stored face in a listing.
pub struct StoredFace {
    /// As stored.
    pub row: rows::Sample,
    /// Its picture, if asked for.
    pub crop: Vec<u8>,
}

/// One sample in a listing.
pub struct ListedSample {
    /// The sample.
    pub face: StoredFace,
    /// Whom it fits better than its own subject, if asked for.
    pub fits_better: Option<Arc<Subject>>,
}

impl People {
    /// A page of a subject's samples, oldest first. With `check`, it finds those that fit someone else better.
    /// Unless `only` is empty, it says which to list.
    pub async fn list_samples(
        &self,
        caller: &Caller,
        gallery: &str,
        subject: SubjectRef<'_>,
        query: FaceQuery<'_>,
        only: &[i64],
        check: bool,
    ) -> Result<Page<ListedSample>, Error> {
        let gallery = self.replica.gallery(caller, Permission::View, gallery)?;
        let subject = subject.get(&gallery)?;
        at_most(MAX_SAMPLES_PER_SUBJECT, "samples in one request", only.len())?;
        let wanted = |row: &rows::Sample| !row.rejected && (only.is_empty() || only.contains(&row.id));
        let (person, page) = self.stored_faces(subject.id, &query, wanted).await?;
        let items = page.items.into_iter().map(|face| ListedSample { face, fits_better: None }).collect();
        let mut page = Page { items, next: page.next };
        if !check {
            return Ok(page);
        }
        let find_misfits = move |_: &mut _| {
            for sample in &mut page.items {
                sample.fits_better = fits_better(&gallery, &person, &sample.face.row);
            }
            Ok(page)
        };
        self.stills.run(find_misfits).await
    }

    /// All that is stored for a subject, and a page of those of their faces that are `wanted`.
    pub(super) async fn stored_faces(
        &self,
        subject: SubjectId,
        query: &FaceQuery<'_>,
        wanted: impl Fn(&rows::Sample) -> bool + Send + Sync,
    ) -> Result<(Person, Page<StoredFace>), Error> {
        let after =
            if query.token.is_empty() { 0 } else { query.token.parse().or(Err(BadRequest::PageToken))? };
        let size = page_size(query.size, MAX_SAMPLES_PER_PAGE);
        let mut reader = self.replica.store.read().await?;
        let person = reader.person(subject).await?.ok_or(Error::Raced("the subject"))?;
        let rows = person.samples.iter().filter(|row| row.id > after && wanted(row)).take(size + 1);
        let items = rows.map(|row| StoredFace { row: row.clone(), crop: Vec::new() }).collect();
        let mut page = Page::cut(items, size, |last: &StoredFace| last.row.id.to_string());
        if let (true, Some(first), Some(last)) = (query.crops, page.items.first(), page.items.last()) {
            for crop in reader.crops(subject, SampleId(first.row.id)..=SampleId(last.row.id)).await? {
                if let Some(face) = page.items.iter_mut().find(|face| face.row.id == crop.sample_id) {
                    face.crop = crop.image;
                }
            }
        }
        reader.end().await?;
        Ok((person, page))
    }

    /// The subject who has a sample, for a caller who has `permission` in the gallery.
    pub async fn owner_of(
        &self,
        caller: &Caller,
        permission: Permission,
        gallery: &str,
        sample: SampleId,
    ) -> Result<Arc<Subject>, Error> {
        let gallery = self.replica.gallery(caller, permission, gallery)?;
        let owner = self.replica.store.read().await?.owner_of(sample).await?;
        owner
            .and_then(|id| gallery.subject(id).cloned())
            .ok_or_else(|| Error::NotFound("sample", sample.to_string()))
    }

    /// The picture of one sample.
    pub async fn crop(&self, caller: &Caller, gallery: &str, sample: SampleId) -> Result<Vec<u8>, Error> {
        let owner = self.owner_of(caller, Permission::View, gallery, sample).await?;
        let mut crops = self.replica.store.read().await?.crops(owner.id, sample..=sample).await?;
        Ok(crops.pop().ok_or(Error::Raced("the sample"))?.image)
    }

    /// The ids of all of a subject's samples, oldest first.
    pub async fn sample_ids(
        &self,
        caller: &Caller,
        gallery: &str,
        subject: SubjectRef<'_>,
    ) -> Result<Vec<SampleId>, Error> {
        let subject = self.get(caller, gallery, subject)?;
        Ok(sample_ids(self.replica.store.read().await?.person(subject.id).await?))
    }

    /// Erases all of a subject's samples, and says how many there were. The subject stays.
    pub async fn delete_all_samples(
        &self,
        caller: &Caller,
        gallery: &str,
        subject: SubjectRef<'_>,
    ) -> Result<usize, Error> {
        let mut count = 0;
        let done =
            self.change_subject(caller, Action::DeleteSample, gallery, subject, async |writer, subject| {
                for id in sample_ids(writer.person(subject).await?) {
                    count += usize::from(writer.delete_sample(subject, id).await?);
                }
                Ok(())
            });
        done.await?;
        Ok(count)
    }

    /// Erases one sample.
    pub async fn delete_sample(
        &self,
        caller: &Caller,
        gallery: &str,
        subject: SubjectRef<'_>,
        id: SampleId,
    ) -> Result<(), Error> {
        let done =
            self.change_subject(caller, Action::DeleteSample, gallery, subject, async |writer, subject| {
                let found = writer.delete_sample(subject, id).await?;
                if found { Ok(()) } else { Err(Error::NotFound("sample", id.to_string())) }
            });
        done.await
    }
}

fn sample_ids(person: Option<Person>) -> Vec<SampleId> {
    let faces = person.into_iter().flat_map(|person| person.samples);
    faces.filter(|row| !row.rejected).map(|row| SampleId(row.id)).collect()
}

/// Classifies a sample as if it were not enrolled. A subject's only sample has nothing of its own
/// to fit, so it is flagged only if it would be given someone else's name.
fn fits_better(gallery: &Gallery, person: &Person, sample: &rows::Sample) -> Option<Arc<Subject>> {
    let Recipe { model, dimensions, mut recognizer, .. } = gallery.recipe().ok()?.clone();
    if !sample.has_features() || person.samples.iter().any(|row| row.model != *model) {
        return None;
    }
    let own = person.subject.id;
    let rest =
        feature_matrix(person.samples.iter().filter(|row| !row.rejected && row.id != sample.id), dimensions);
    recognizer.remove(own);
    if !rest.is_empty() {
        recognizer.insert(own, recognizer.fit(rest.view()));
    }
    let ranking = recognizer.identify(ArrayView1::from(&sample.features).insert_axis(Axis(0))).pop()?;
    let best =
        ranking.candidates.first().filter(|best| best.class != own && (ranking.named || !rest.is_empty()))?;
    gallery.subject(SubjectId(best.class)).cloned()
}
