//! Keeps each gallery's [`StrangerIndex`] in step with the stored visits, which any replica may add to.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ndarray::Array1;
use parking_lot::Mutex;

use super::HistoryKeeper;
use crate::gallery::Recipe;
use crate::history::{OpenVisit, StrangerIndex, first_id_at};
use crate::id::GalleryId;
use crate::service::Error;
use crate::service::tasks::compute;
use crate::store::{Reader, rows};

/// The groups that began within this are read before each use, since another replica may have made them.
const RECENT_MICROS: i64 = 2 * 60 * 1_000_000;
/// All groups are checked this often...
const FULL_CHECK_PERIOD: Duration = Duration::from_secs(5 * 60);
/// ...and this soon after a change or an erasure.
const POLL_PERIOD: Duration = Duration::from_secs(5);
/// How many groups' faces are read at a time.
const FACES_PER_READ: usize = 512;

/// The index of each gallery.
#[derive(Default)]
pub(super) struct StrangerGroups {
    indexes: Mutex<HashMap<GalleryId, Arc<Mutex<StrangerIndex>>>>,
    /// Visits have been erased or given new features since the last full check.
    outdated: AtomicBool,
    /// The first full check is over.
    loaded: tokio::sync::SetOnce<()>,
}

impl StrangerGroups {
    /// The group for an unknown visit that has none but its own.
    pub async fn assign(
        &self,
        reader: &mut Reader,
        visit: &OpenVisit,
        recipe: &Recipe,
    ) -> Result<i64, Error> {
        let index = self.with_recent(reader, visit.gallery, recipe).await?;
        let (id, portrait, recognizer) = (visit.id().0, visit.portrait.clone(), recipe.recognizer.clone());
        compute(move || index.lock().assign(id, portrait.features.view(), &recognizer)).await
    }

    /// A gallery's index, with the groups that any replica has made lately.
    pub async fn with_recent(
        &self,
        reader: &mut Reader,
        gallery: GalleryId,
        recipe: &Recipe,
    ) -> Result<Arc<Mutex<StrangerIndex>>, Error> {
        self.load(reader, gallery, recipe, first_id_at(rows::now() - RECENT_MICROS)).await
    }

    /// Waits until the stored groups have been read, which takes a moment after the daemon starts.
    pub async fn loaded(&self) {
        self.loaded.wait().await;
    }

    /// Drops the faces of visits that have been erased or have changed. Others will stand for their groups.
    pub fn forget(&self, ids: &[i64]) {
        let (ids, indexes) =
            (HashSet::<_>::from_iter(ids), Vec::from_iter(self.indexes.lock().values().cloned()));
        indexes.iter().for_each(|index| index.lock().retain(|_, visit| !ids.contains(&visit)));
        self.outdated.store(true, Ordering::Relaxed);
    }

    /// Adds the groups above `after` that a gallery's index lacks. With zero, it also drops those that are gone.
    async fn load(
        &self,
        reader: &mut Reader,
        gallery: GalleryId,
        recipe: &Recipe,
        after: i64,
    ) -> Result<Arc<Mutex<StrangerIndex>>, Error> {
        let index = self.indexes.lock().entry(gallery).or_default().clone();
        let groups =
            reader.visits().groups(gallery, after, StrangerIndex::capacity(recipe.dimensions)).await?;
        let shared = index.clone();
        let missing = compute(move || {
            let mut index = shared.lock();
            if after == 0 {
                let stored = HashSet::<_>::from_iter(&groups);
                index.retain(|group, visit| stored.contains(&(group, visit)));
            }
            Vec::from_iter(groups.into_iter().filter(|&(group, visit)| !index.has(group, visit)))
        });
        for groups in missing.await?.chunks(FACES_PER_READ) {
            let group_of: HashMap<_, _> = groups.iter().map(|&(group, visit)| (visit, group)).collect();
            let faces =
                reader.visits().features(&Vec::from_iter(group_of.keys().copied()), &recipe.model).await?;
            let mut index = index.lock();
            for (visit, features) in
                faces.into_iter().filter(|(_, features)| features.len() == recipe.dimensions)
            {
                index.insert(group_of[&visit], visit, Array1::from(features));
            }
        }
        Ok(index)
    }
}

impl HistoryKeeper {
    pub(super) async fn keep_groups_current(&self) {
        let mut checked = None::<(i64, Instant)>;
        loop {
            let (version, began) = (self.replica.snapshot().version, Instant::now());
            let fresh = checked.is_some_and(|(at, when)| at == version && when.elapsed() < FULL_CHECK_PERIOD);
            if self.groups.outdated.swap(false, Ordering::Relaxed) || !fresh {
                checked = self.check_groups().await.is_ok().then_some((version, began));
                _ = self.groups.loaded.set(());
            }
            // However long the history, checking it takes a small share of the time.
            tokio::time::sleep(POLL_PERIOD.max(20 * began.elapsed()).min(FULL_CHECK_PERIOD)).await;
        }
    }

    async fn check_groups(&self) -> Result<(), Error> {
        let (snapshot, mut reader) = (self.replica.snapshot(), self.replica.store.read().await?);
        let mut with_visits = reader.visits().oldest().await?;
        with_visits.retain(|oldest| oldest.started.is_some());
        self.groups
            .indexes
            .lock()
            .retain(|&gallery, _| with_visits.iter().any(|oldest| oldest.gallery == gallery));
        for gallery in with_visits.iter().filter_map(|oldest| snapshot.galleries.get(oldest.gallery)) {
            if let Ok(recipe) = self.recipe(gallery) {
                self.groups.load(&mut reader, gallery.id, &recipe, 0).await?;
            }
        }
        Ok(())
    }
}
