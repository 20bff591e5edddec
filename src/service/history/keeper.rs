//! Writes the buffer's visits to the database in batches, and starts the rest of the history's upkeep.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, OwnedMutexGuard};

use super::corrected::CorrectedNames;
use super::groups::StrangerGroups;
use crate::chores::next_round;
use crate::history::{HistoryConfig, OpenVisit, Retention, UnwrittenVisit};
use crate::id::GalleryId;
use crate::pipeline::Pool;
use crate::service::Error;
use crate::service::capture::geometry_of;
use crate::service::replica::{Replica, Snapshot};
use crate::service::tasks::compute;
use crate::store::visits::{Outcome, Visit, VisitBatch, VisitFace};

/// A kill loses what is newer than this, and the batch in progress.
const WRITE_PERIOD: Duration = Duration::from_secs(1);
/// How long a caller waits for the buffer to be written, before it goes on without that.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(2);
/// What a visit takes in the database besides its crop and its features.
const ROW_BYTES: usize = 1_500;

/// The limits of each gallery.
type Retentions = Arc<HashMap<GalleryId, Retention>>;

/// Keeps the stored history in step with the cameras, the galleries and the clock.
pub(in crate::service) struct HistoryKeeper {
    pub replica: Arc<Replica>,
    pub stills: Pool,
    pub config: HistoryConfig,
    pub(super) groups: StrangerGroups,
    /// Held while a batch is prepared and written.
    writing: Mutex<CorrectedNames>,
    /// Each gallery's limits, and the version at which they were read.
    retentions: Mutex<(Option<i64>, Retentions)>,
    /// The bytes that each gallery has gained since expiry last looked.
    pub(super) gained: parking_lot::Mutex<HashMap<GalleryId, i64>>,
}

/// A batch, and with SQLite the turn to write.
pub(super) struct BatchInProgress {
    pub batch: VisitBatch,
    _turn: Option<OwnedMutexGuard<()>>,
}

impl HistoryKeeper {
    pub fn new(replica: Arc<Replica>, stills: Pool, config: HistoryConfig) -> Arc<Self> {
        Arc::new(Self {
            replica,
            stills,
            config,
            groups: StrangerGroups::default(),
            writing: Mutex::default(),
            retentions: Mutex::default(),
            gained: parking_lot::Mutex::default(),
        })
    }

    /// Works until it is dropped.
    pub async fn run(self: Arc<Self>) {
        tokio::join!(
            self.keep_writing(),
            self.keep_expiring(),
            self.keep_groups_current(),
            self.keep_features_current()
        );
    }

    /// Lets the database catch up with this replica's cameras and corrections, unless it is too slow.
    pub async fn settle(self: &Arc<Self>) {
        let keeper = self.clone();
        // Callers queue here, so that a database that hangs holds one task and not one for each of them.
        let settled = async {
            drop(self.writing.lock().await);
            tokio::spawn(async move { keeper.write().await }).await
        };
        _ = tokio::time::timeout(SETTLE_TIMEOUT, settled).await;
    }

    async fn keep_writing(&self) {
        let mut failing = false;
        loop {
            let next = next_round(WRITE_PERIOD);
            let outcome = self.write().await;
            match (&outcome, failing) {
                (Err(error), false) => tracing::warn!(%error, "visits are waiting in memory"),
                (Ok(()), true) => tracing::info!("visits are being stored again"),
                _ => {}
            }
            failing = outcome.is_err();
            metrics::counter!("rlrc_visit_write_failures_total").increment(failing.into());
            self.replica.visits.release_finished();
            tokio::time::sleep_until(next).await;
        }
    }

    async fn write(&self) -> Result<(), Error> {
        let mut corrected = self.writing.lock().await;
        if self.replica.visits.has_unwritten() {
            self.write_buffer().await?;
        }
        corrected.update(self).await
    }

    async fn write_buffer(&self) -> Result<(), Error> {
        let (buffer, retentions) = (&self.replica.visits, self.retentions().await?);
        let mut writing = self.begin_batch().await?;
        // No deletion can be committed from here on, and the buffer has lost what the earlier ones erased.
        let mut snapshot = self.replica.snapshot();
        if writing.batch.reader.version().await? != snapshot.version {
            snapshot = self.replica.catch_up().await?;
        }
        let (unwritten, mut gone) = buffer.unwritten();
        writing.batch.delete(&gone).await?;
        // A visit that was merged into another leaves nothing behind that the other does not show.
        writing.batch.erases = false;

        let (mut new, mut written) = (Vec::new(), Vec::new());
        for change in unwritten {
            let keeps = retentions.get(&change.visit.gallery).is_none_or(Retention::keeps_any);
            if !(keeps && self.config.is_enabled()) {
                written.push((change.visit, None));
                continue;
            }
            let Some((row, face)) = self.rows_of(&change, &snapshot, &mut writing.batch).await? else {
                gone.push(change.visit.id().0);
                continue;
            };
            let (mut tables, is_new) = (writing.batch.reader.visits(), change.group.is_none());
            // A batch that seemed to fail may have been committed after all.
            let stored = if change.sent_before { tables.extend(row.id, row.ended).await? } else { None };
            match stored {
                Some(stored) if stored.confirmed || !change.revised => {
                    written.push((change.visit, Some(stored)))
                }
                Some(stored) => {
                    tables.revise(&row, face).await?;
                    *self.gained.lock().entry(change.visit.gallery).or_default() += row.bytes - stored.bytes;
                    written.push((change.visit, Some(row)));
                }
                None if is_new => {
                    *self.gained.lock().entry(change.visit.gallery).or_default() += row.bytes;
                    new.extend(face.map(|face| (row.clone(), face)));
                    written.push((change.visit, Some(row)));
                }
                None => gone.push(row.id),
            }
        }
        let added = new.len() as u64;
        writing.batch.reader.visits().insert(new).await?;
        if added > 0 {
            self.trim_to_count(&mut writing.batch).await?;
        }
        self.commit_batch(writing).await?;

        written.iter().for_each(|(visit, row)| buffer.mark_written(visit, row.as_ref()));
        buffer.forget(&gone);
        metrics::counter!("rlrc_visits_stored_total").increment(added);
        Ok(())
    }

    /// The rows that hold a visit, with its face if that is new. There are none if its gallery or its
    /// person has been deleted.
    async fn rows_of(
        &self,
        change: &UnwrittenVisit,
        snapshot: &Snapshot,
        batch: &mut VisitBatch,
    ) -> Result<Option<(Visit, Option<VisitFace>)>, Error> {
        let visit = &change.visit;
        let Some(gallery) = snapshot.galleries.get(visit.gallery).filter(|gallery| visit.belongs_to(gallery))
        else {
            return Ok(None);
        };
        let recipe = self.recipe(gallery)?;
        let mut row = row_of(visit, change.group, &recipe.model);
        if change.revised
            && visit.subject.and_then(|id| gallery.subject(id)).is_some_and(|who| who.has_corrections())
        {
            let (visit, gallery) = (visit.clone(), gallery.clone());
            row.subject_id = compute(move || visit.subject_in(&gallery).map(|id| id.0)).await?;
        }
        if change.revised && row.outcome() == Outcome::Unknown && row.group_id == row.id {
            row.group_id = self.groups.assign(&mut batch.reader, visit, &recipe).await?;
        }
        let face = change.new_face.then(|| VisitFace {
            visit_id: row.id,
            features: visit.portrait.features.to_vec(),
            geometry: geometry_of(&visit.portrait.crop),
            image: visit.portrait.crop.image.clone(),
        });
        Ok(Some((row, face)))
    }

    /// Starts a batch. With SQLite, which has one writer at a time, it first waits for any change.
    pub(super) async fn begin_batch(&self) -> Result<BatchInProgress, Error> {
        let Replica { store, writing, .. } = &*self.replica;
        let turn = if store.is_shared() { None } else { Some(writing.clone().lock_owned().await) };
        Ok(BatchInProgress { batch: store.begin_visits().await?, _turn: turn })
    }

    pub(super) async fn commit_batch(&self, writing: BatchInProgress) -> Result<(), Error> {
        Ok(self.replica.store.commit_visits(writing.batch).await?)
    }

    /// The limits of each gallery.
    pub(super) async fn retentions(&self) -> Result<Retentions, Error> {
        let (mut cached, snapshot) = (self.retentions.lock().await, self.replica.snapshot());
        if cached.0 != Some(snapshot.version) {
            let rows = self.replica.store.read().await?.visits().retentions().await?;
            let own: HashMap<_, _> = rows.iter().map(|row| (GalleryId(row.gallery_id), row)).collect();
            let limits = |id| (id, Retention::new(own.get(&id).copied(), self.config));
            let all = snapshot.galleries.iter().map(|gallery| limits(gallery.id)).collect();
            *cached = (Some(snapshot.version), Arc::new(all));
        }
        Ok(cached.1.clone())
    }
}

fn row_of(visit: &OpenVisit, group: Option<i64>, model: &str) -> Visit {
    let portrait = &visit.portrait;
    Visit {
        id: visit.id().0,
        gallery_id: visit.gallery.0,
        camera: visit.camera.to_string(),
        track: portrait.track.0 as i64,
        live: visit.live,
        started: visit.started,
        ended: visit.ended,
        subject_id: visit.subject.map(|id| id.0),
        linked_id: visit.erased_with.map(|id| id.0),
        named: visit.subject.is_some(),
        confirmed: visit.confirmed,
        group_id: group.unwrap_or(visit.id().0),
        liveness: visit.liveness.map_or("", |liveness| liveness.name()).to_owned(),
        pictured: visit.pictured,
        quality: portrait.quality.score,
        model: model.to_owned(),
        bytes: (ROW_BYTES + portrait.crop.image.len() + portrait.features.len() * size_of::<f32>()) as i64,
        link_key: visit.reference.link_key.to_vec(),
    }
}
