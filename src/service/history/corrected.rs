//! Hides a name on the stored visits whose face a correction says is not that person's, and shows it again
//! when the correction is undone.
//!
//! This works from the galleries as they are, and not from the changes. So it also follows corrections
//! that came from another replica or a restore, or just before a kill.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Weak};

use ndarray::ArrayView1;

use super::HistoryKeeper;
use crate::gallery::{Gallery, Subject};
use crate::id::SubjectId;
use crate::service::Error;
use crate::service::tasks::compute;

/// How many visits' features are read at a time.
const VISITS_PER_READ: usize = 512;

/// How far the stored visits have been brought in line with the corrections.
#[derive(Default)]
pub(super) struct CorrectedNames {
    version: Option<i64>,
    /// Each corrected subject as they were then. A change to a subject makes a new `Subject`.
    subjects: HashMap<SubjectId, Weak<Subject>>,
}

impl CorrectedNames {
    /// Goes through the visits of the subjects whose corrections may have changed.
    pub async fn update(&mut self, keeper: &HistoryKeeper) -> Result<(), Error> {
        let snapshot = keeper.replica.snapshot();
        if self.version == Some(snapshot.version) {
            return Ok(());
        }
        let hidden = keeper.replica.store.read().await?.visits().corrected_subjects().await?;
        let mut corrected = Vec::new();
        for gallery in snapshot.galleries.iter().filter(|gallery| gallery.recipe().is_ok()) {
            let ids = hidden.iter().copied().map(SubjectId).chain(gallery.subjects().corrected());
            let held = BTreeSet::from_iter(ids).into_iter().filter_map(|id| gallery.subject(id));
            corrected.extend(held.map(|subject| (gallery.clone(), subject.clone())));
        }
        let mut subjects = HashMap::new();
        for (gallery, subject) in corrected {
            let now = Arc::downgrade(&subject);
            if !self.subjects.get(&subject.id).is_some_and(|then| then.ptr_eq(&now)) {
                keeper.apply_corrections(&gallery, subject.id).await?;
            }
            subjects.insert(subject.id, now);
        }
        *self = Self { version: Some(snapshot.version), subjects };
        Ok(())
    }
}

impl HistoryKeeper {
    pub(super) async fn apply_corrections(
        &self,
        gallery: &Arc<Gallery>,
        subject: SubjectId,
    ) -> Result<(), Error> {
        let (mut reader, recipe) = (self.replica.store.read().await?, gallery.recipe()?);
        let (mut to_hide, mut to_show) = (Vec::new(), Vec::new());
        for visits in reader.visits().named_as(subject).await?.chunks(VISITS_PER_READ) {
            let is_hidden: HashMap<_, _> = visits.iter().copied().collect();
            let mut faces =
                reader.visits().features(&Vec::from_iter(is_hidden.keys().copied()), &recipe.model).await?;
            faces.retain(|(_, features)| features.len() == recipe.dimensions);
            let gallery = gallery.clone();
            let barred = move |(id, features): (i64, Vec<f32>)| {
                (id, gallery.bars(subject, ArrayView1::from(&features)))
            };
            for (id, barred) in compute(move || Vec::from_iter(faces.into_iter().map(barred))).await? {
                match (barred, is_hidden[&id]) {
                    (true, false) => to_hide.push(id),
                    (false, true) => to_show.push(id),
                    _ => {}
                }
            }
        }
        reader.end().await?;
        if to_hide.is_empty() && to_show.is_empty() {
            return Ok(());
        }
        let mut writing = self.begin_batch().await?;
        writing.batch.reader.visits().hide_name(&to_hide, subject, true).await?;
        writing.batch.reader.visits().hide_name(&to_show, subject, false).await?;
        self.commit_batch(writing).await
    }
}
