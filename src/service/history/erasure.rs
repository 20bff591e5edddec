//! Finds the visits that must go when a person is deleted.
//!
//! Those that were ever taken for the person go with them by the database's own rule. This adds the
//! nameless visits that match their face, and spares those that a correction says are somebody else's.
//!
//! Comparing every face takes long, so it is done before the change begins. The change itself compares only the
//! faces that matched and those that are new, and other changes wait for no more than that.

use std::collections::HashSet;
use std::sync::Arc;

use ndarray::{Array2, ArrayView1};

use super::features::fresh_features;
use crate::gallery::{Gallery, Recipe, Subject};
use crate::id::{SampleId, SubjectId};
use crate::pipeline::Pool;
use crate::service::Error;
use crate::service::capture::features_of_crop;
use crate::service::change::Change;
use crate::service::replica::Replica;
use crate::service::tasks::compute;
use crate::store::Reader;

/// How many visits' features are read at a time.
const VISITS_PER_READ: usize = 512;

/// The nameless visits that do not show a subject.
pub(in crate::service) struct ClearedVisits {
    /// As they were then. A change to a subject makes a new `Subject`.
    subject: Arc<Subject>,
    /// The id of each visit, and when its picture was taken.
    pictures: HashSet<(i64, i64)>,
}

impl ClearedVisits {
    /// Compares `subject` with every nameless visit of their gallery, and keeps no change waiting.
    pub async fn find(
        replica: &Replica,
        stills: &Pool,
        gallery: &Arc<Gallery>,
        subject: Arc<Subject>,
    ) -> Result<Self, Error> {
        let mut reader = replica.store.read().await?;
        let nameless = reader.visits().nameless(gallery.id).await?;
        let mut matcher = None;
        if !nameless.is_empty() {
            matcher = Matcher::new(replica, stills, &mut reader, gallery, subject.id).await?;
        }
        reader.end().await?;

        let mut pictures = HashSet::new();
        let Some(matcher) = matcher else { return Ok(Self { subject, pictures }) };
        for visits in nameless.chunks(VISITS_PER_READ) {
            // One long view of the database would put off the erasure of whatever else is deleted.
            let mut reader = replica.store.read().await?;
            let matching = matcher.matching(stills, &mut reader, visits).await?;
            reader.end().await?;
            pictures.extend(visits.iter().copied().filter(|(id, _)| !matching.contains(id)));
        }
        Ok(Self { subject, pictures })
    }
}

/// Erases the nameless visits that match `subject`, as part of the change that is about to delete them.
pub(in crate::service) async fn erase_visits_like(
    replica: &Replica,
    stills: &Pool,
    change: &mut Change,
    gallery: &Arc<Gallery>,
    subject: SubjectId,
    cleared: Option<ClearedVisits>,
) -> Result<(), Error> {
    replica.store.exclude_visit_batches(&mut change.writer).await?;
    let named = change.writer.visits().named_as(subject).await?;
    let corrected = Vec::from_iter(named.into_iter().filter(|&(_, hidden)| hidden).map(|(id, _)| id));
    change.writer.visits().unlink(&corrected).await?;

    let corrected = HashSet::<_>::from_iter(corrected);
    let unchanged = |cleared: &ClearedVisits| {
        gallery.subject(subject).is_some_and(|now| Arc::ptr_eq(now, &cleared.subject))
    };
    let cleared = cleared.filter(unchanged).map(|cleared| cleared.pictures).unwrap_or_default();
    let mut nameless = change.writer.visits().nameless(gallery.id).await?;
    nameless.retain(|visit| !cleared.contains(visit) && !corrected.contains(&visit.0));
    if nameless.is_empty() {
        return Ok(());
    }
    let Some(matcher) = Matcher::new(replica, stills, &mut change.writer, gallery, subject).await? else {
        return Ok(());
    };
    for visits in nameless.chunks(VISITS_PER_READ) {
        let matching = matcher.matching(stills, &mut change.writer, visits).await?;
        if !matching.is_empty() {
            // The other visits of the same unknown face go too, though they match less well.
            let mut doomed = change.writer.visits().grouped_with(&matching).await?;
            doomed.retain(|id| !corrected.contains(id));
            change.writer.delete_visits(&[doomed, matching].concat()).await?;
        }
    }
    Ok(())
}

/// Tells which visits show one subject.
#[derive(Clone)]
struct Matcher {
    /// Its recognizer holds the subject alone.
    recipe: Recipe,
    gallery: Arc<Gallery>,
    subject: SubjectId,
}

impl Matcher {
    /// `None` if no face can be compared with the subject, who must still be deleted.
    async fn new(
        replica: &Replica,
        stills: &Pool,
        reader: &mut Reader,
        gallery: &Arc<Gallery>,
        subject: SubjectId,
    ) -> Result<Option<Self>, Error> {
        let Ok(mut recipe) = replica.recipes.get(gallery.extractor) else { return Ok(None) };
        let (samples, gallery) =
            (samples_of(reader, stills, gallery, &recipe, subject).await?, gallery.clone());
        if samples.is_empty() {
            return Ok(None);
        }
        compute(move || {
            recipe.recognizer.insert(subject.0, recipe.recognizer.fit(samples.view()));
            Some(Self { recipe, gallery, subject })
        })
        .await
    }

    /// The ids of those `visits` whose faces are accepted as the subject.
    async fn matching(
        &self,
        stills: &Pool,
        reader: &mut Reader,
        visits: &[(i64, i64)],
    ) -> Result<Vec<i64>, Error> {
        let ids = Vec::from_iter(visits.iter().map(|&(id, _)| id));
        let mut faces = reader.visits().features(&ids, &self.recipe.model).await?;
        if faces.len() < ids.len() {
            let unmoved = ids.iter().copied().filter(|id| faces.iter().all(|(moved, _)| moved != id));
            let unmoved = reader.visits().faces(&Vec::from_iter(unmoved)).await?;
            faces.extend(fresh_features(stills, unmoved, self.gallery.extractor).await?);
        }
        let matcher = self.clone();
        compute(move || {
            faces.iter().filter(|(_, face)| matcher.accepts(face.into())).map(|&(id, _)| id).collect()
        })
        .await
    }

    fn accepts(&self, face: ArrayView1<f32>) -> bool {
        face.len() == self.recipe.dimensions
            && self.recipe.recognizer.accepts(self.subject.0, face)
            && !self.gallery.bars(self.subject, face)
    }
}

/// The features of a subject's samples, one a row, computed again if another model made them.
async fn samples_of(
    reader: &mut Reader,
    stills: &Pool,
    gallery: &Gallery,
    recipe: &Recipe,
    subject: SubjectId,
) -> Result<Array2<f32>, Error> {
    let samples = reader.person(subject).await?.into_iter().flat_map(|person| person.samples);
    let (current, foreign): (Vec<_>, Vec<_>) =
        samples.filter(|row| !row.rejected).partition(|row| *row.model == *recipe.model);
    let mut rows = Vec::from_iter(current.into_iter().map(|row| row.features));
    if !foreign.is_empty() {
        let (mut crops, extractor) = (reader.crops(subject, SampleId::ALL).await?, gallery.extractor);
        crops.retain(|crop| foreign.iter().any(|row| row.id == crop.sample_id));
        for features in
            stills.run_each(crops, move |worker, crop| features_of_crop(worker, crop, extractor)).await
        {
            rows.extend(features?);
        }
    }
    rows.retain(|features| features.len() == recipe.dimensions);
    Ok(Array2::from_shape_vec((rows.len(), recipe.dimensions), rows.concat())
        .expect("the rows are equally long"))
}
