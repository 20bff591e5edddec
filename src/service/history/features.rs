//! Moves visits to the daemon's model after their gallery has moved, from their stored crops.
//!
//! Until then a visit is listed as ever, but is left out of every comparison of faces.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::HistoryKeeper;
use crate::chores::await_round;
use crate::gallery::{Gallery, Recipe, Unusable};
use crate::id::SubjectId;
use crate::pipeline::Pool;
use crate::service::Error;
use crate::service::capture::features_of_crop;
use crate::store::rows;
use crate::store::visits::VisitFace;
use crate::vision::Extractor;

/// How often the galleries are checked for one that has become usable.
const POLL_PERIOD: Duration = Duration::from_secs(1);

impl HistoryKeeper {
    /// How this daemon computes and compares a gallery's kind of features, whatever the gallery holds now.
    pub(super) fn recipe(&self, gallery: &Gallery) -> Result<Recipe, Error> {
        Ok(self.replica.recipes.get(gallery.extractor).map_err(Unusable::Uncalibrated)?)
    }

    /// Goes through each gallery once when it is usable, and again after a refit or a restore.
    pub(super) async fn keep_features_current(&self) {
        let (mut done, mut clearings) = (HashSet::new(), 0);
        loop {
            if clearings != self.replica.visits.clearings() {
                (done, clearings) = (HashSet::new(), self.replica.visits.clearings());
            }
            let galleries = self.replica.snapshot().galleries.clone();
            done.retain(|&id| galleries.get(id).is_some_and(|gallery| gallery.recipe().is_ok()));
            for gallery in galleries.iter() {
                if !done.contains(&gallery.id) && self.move_visits(gallery).await.is_ok() {
                    done.insert(gallery.id);
                }
            }
            drop(galleries);
            await_round(POLL_PERIOD).await;
        }
    }

    async fn move_visits(&self, gallery: &Arc<Gallery>) -> Result<(), Error> {
        let (model, mut after, mut named) = (&gallery.recipe()?.model, 0, BTreeSet::new());
        loop {
            let mut reader = self.replica.store.read().await?;
            let ids = reader.visits().next_of_other_models(gallery.id, model, after).await?;
            let Some(&last) = ids.last() else { break };
            named.extend(reader.visits().get(&ids).await?.iter().filter_map(|visit| visit.linked_id));
            let faces = reader.visits().faces(&ids).await?;
            reader.end().await?;

            let features = fresh_features(&self.stills, faces, gallery.extractor).await?;
            let mut writing = self.begin_batch().await?;
            for (id, features) in features {
                writing.batch.reader.visits().set_features(id, model, &features).await?;
            }
            self.commit_batch(writing).await?;
            self.groups.forget(&ids);
            after = last;
        }
        // Corrections that were made or undone meanwhile passed these visits over.
        let Some(latest) = self.replica.snapshot().galleries.get(gallery.id).cloned() else { return Ok(()) };
        for subject in named {
            self.apply_corrections(&latest, SubjectId(subject)).await?;
        }
        Ok(())
    }
}

/// Each visit's id, with the features that the daemon's pack gives its crop.
pub(super) async fn fresh_features(
    stills: &Pool,
    faces: Vec<VisitFace>,
    extractor: Extractor,
) -> Result<Vec<(i64, Vec<f32>)>, Error> {
    let features = stills.run_each(faces, move |worker, face| {
        Ok((face.visit_id, features_of_crop(worker, crop_row(face), extractor)?.unwrap_or_default()))
    });
    features.await.into_iter().collect()
}

/// A visit's crop, in the form that a sample's has.
pub(in crate::service) fn crop_row(face: VisitFace) -> rows::Crop {
    rows::Crop { sample_id: face.visit_id, geometry: face.geometry, image: face.image }
}
