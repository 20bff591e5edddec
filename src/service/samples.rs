//! A subject's samples: listing, checking and deleting them.

use ndarray::{ArrayView1, Axis};

use super::page::page_size;
use super::people::People;
use super::request::{gallery_name, subject_in, subject_name};
use super::{BadRequest, Error, Page};
use crate::access::{Action, Caller, Permission};
use crate::gallery::{Gallery, Recipe, feature_matrix};
use crate::id::{SampleId, SubjectId};
use crate::name::Name;
use crate::store::rows::{self, Person};

/// A page of crops must fit in one response.
const MAX_SAMPLES_PER_PAGE: usize = 50;

/// What a listing of samples should hold.
pub struct SampleQuery<'a> {
    /// How many at most, or zero for the default.
    pub size: u32,
    /// From the previous page.
    pub token: &'a str,
    /// Fetch each sample's picture.
    pub crops: bool,
    /// Find the samples that fit someone else better.
    pub check: bool,
}

/// One sample in a listing.
pub struct ListedSample {
    /// As stored.
    pub row: rows::Sample,
    /// Its picture, if asked for.
    pub crop: Vec<u8>,
    /// Whom it fits better than its own subject, if asked for.
    pub fits_better: Option<Name>,
}

impl People {
    /// A page of a subject's samples, oldest first.
    pub async fn list_samples(
        &self,
        caller: &Caller,
        gallery: &str,
        subject: &str,
        query: SampleQuery<'_>,
    ) -> Result<Page<ListedSample>, Error> {
        let gallery = self.replica.gallery(caller, Permission::View, gallery)?;
        let subject = subject_in(&gallery, &subject_name(subject)?)?;
        let after = if query.token.is_empty() {
            0
        } else {
            query.token.parse().map_err(|_| BadRequest::PageToken)?
        };
        let size = page_size(query.size, MAX_SAMPLES_PER_PAGE);

        let mut reader = self.replica.store.read().await?;
        let mut person = reader.person(subject.id).await?.ok_or(Error::Raced("the subject"))?;
        person.samples.retain(|row| !row.rejected);
        let rows = person.samples.iter().filter(|row| row.id > after).take(size + 1);
        let items =
            rows.map(|row| ListedSample { row: row.clone(), crop: Vec::new(), fits_better: None }).collect();
        let mut page = Page::cut(items, size, |last: &ListedSample| last.row.id.to_string());
        if let (true, Some(last)) = (query.crops, page.items.last()) {
            for crop in reader.crops(subject.id, SampleId(after + 1)..=SampleId(last.row.id)).await? {
                if let Some(sample) = page.items.iter_mut().find(|sample| sample.row.id == crop.sample_id) {
                    sample.crop = crop.image;
                }
            }
        }
        reader.end().await?;
        if !query.check {
            return Ok(page);
        }
        let check = move |_: &mut _| {
            for sample in &mut page.items {
                sample.fits_better = fits_better(&gallery, &person, &sample.row);
            }
            Ok(page)
        };
        self.stills.run(check).await
    }

    /// Erases one sample.
    pub async fn delete_sample(
        &self,
        caller: &Caller,
        gallery: &str,
        subject: &str,
        id: SampleId,
    ) -> Result<(), Error> {
        let (gallery, subject) = (gallery_name(caller, Permission::Edit, gallery)?, subject_name(subject)?);
        let deleted = self.replica.change(caller, Action::DeleteSample, &gallery, async |change| {
            let subject = subject_in(&*change.before.gallery(&gallery)?, &subject)?.id;
            change.concerns(subject);
            let found = change.writer.delete_sample(subject, id).await?;
            if found { Ok(()) } else { Err(Error::NotFound("sample", id.to_string())) }
        });
        deleted.await.map(drop)
    }
}

/// Classifies a sample as if it were not enrolled. A subject's only sample has nothing of its own
/// to fit, so it is flagged only if it would be given someone else's name.
fn fits_better(gallery: &Gallery, person: &Person, sample: &rows::Sample) -> Option<Name> {
    let Recipe { model, dimensions, mut recognizer, .. } = gallery.recipe().ok()?.clone();
    if !sample.has_features() || person.samples.iter().any(|row| row.model != *model) {
        return None;
    }
    let own = person.subject.id;
    let rest = feature_matrix(person.samples.iter().filter(|row| row.id != sample.id), dimensions);
    recognizer.remove(own);
    if !rest.is_empty() {
        recognizer.insert(own, recognizer.fit(rest.view()));
    }
    let ranking = recognizer.identify(ArrayView1::from(&sample.features).insert_axis(Axis(0))).pop()?;
    let best =
        ranking.candidates.first().filter(|best| best.class != own && (ranking.named || !rest.is_empty()))?;
    Some(gallery.subject(SubjectId(best.class))?.name.clone())
}
