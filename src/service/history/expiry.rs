//! Erases the visits that are too old, and the oldest of those that take too much room.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::HistoryKeeper;
use crate::chores::await_round;
use crate::id::GalleryId;
use crate::service::Error;
use crate::store::rows;
use crate::store::visits::{OldestVisits, VisitBatch};

/// Each erasure empties SQLite's log, so visits expire in groups, this often.
const EXPIRY_PERIOD: Duration = Duration::from_secs(3);
/// Counting a gallery's bytes reads an entry for each visit. It is done this often, to take in the other
/// replicas' visits, and whenever this replica's own take the gallery over its limit.
const RECOUNT_PERIOD: Duration = Duration::from_secs(60);
/// A full gallery gives up one part in this many of its room, so that it is not counted again at once.
const SPARE_SHARE: i64 = 50;

/// A gallery's bytes as last counted, plus what this replica has added since.
struct Usage {
    bytes: i64,
    counted: Instant,
    /// The buffer's count of clearings at that time. A restore makes the count worthless.
    clearings: u64,
}

impl HistoryKeeper {
    pub(super) async fn keep_expiring(&self) {
        let (mut usage, mut failing) = (HashMap::new(), false);
        loop {
            let outcome = self.expire(&mut usage).await;
            if let (Err(error), false) = (&outcome, failing) {
                tracing::warn!(%error, "expired visits cannot be erased for now");
            }
            failing = outcome.is_err();
            await_round(EXPIRY_PERIOD).await;
        }
    }

    async fn expire(&self, usage: &mut HashMap<GalleryId, Usage>) -> Result<(), Error> {
        let retentions = self.retentions().await?;
        usage.retain(|gallery, _| retentions.contains_key(gallery));
        let oldest = self.replica.store.read().await?.visits().oldest().await?;
        for OldestVisits { gallery, started } in oldest {
            let gained = self.gained.lock().remove(&gallery).unwrap_or_default();
            let (Some(started), Some(retention)) = (started, retentions.get(&gallery)) else { continue };
            let cutoff = retention.cutoff(rows::now());
            let expired =
                if started < cutoff { self.erase_oldest(gallery, cutoff, i64::MAX).await? } else { 0 };

            let (limit, clearings) = (retention.max_bytes as i64, self.replica.visits.clearings());
            if let Some(known) = usage.get_mut(&gallery) {
                known.bytes += gained - expired;
                if known.bytes <= limit
                    && known.counted.elapsed() < RECOUNT_PERIOD
                    && known.clearings == clearings
                {
                    continue;
                }
            }
            let (_, mut bytes) = self.replica.store.read().await?.visits().totals(gallery).await?;
            if bytes > limit {
                bytes -= self.erase_oldest(gallery, i64::MAX, bytes - limit + limit / SPARE_SHARE).await?;
            }
            usage.insert(gallery, Usage { bytes, counted: Instant::now(), clearings });
        }
        Ok(())
    }

    /// Erases the visits that ended before `time`, oldest first, until `wanted` bytes are free. Returns
    /// how many are. It takes small batches, so that changes get their turns.
    async fn erase_oldest(&self, gallery: GalleryId, time: i64, wanted: i64) -> Result<i64, Error> {
        let mut freed = 0;
        loop {
            let mut ids = Vec::new();
            for (id, bytes) in self.replica.store.read().await?.visits().ended_before(gallery, time).await? {
                if freed < wanted {
                    ids.push(id);
                    freed += bytes;
                }
            }
            if ids.is_empty() {
                return Ok(freed);
            }
            let mut writing = self.begin_batch().await?;
            writing.batch.delete(&ids).await?;
            self.commit_batch(writing).await?;
            self.forget_erased(&ids);
            metrics::counter!("rlrc_visits_expired_total").increment(ids.len() as u64);
        }
    }

    /// Erases the site's oldest visits beyond the daemon's limit on their number, if it has one.
    pub(super) async fn trim_to_count(&self, batch: &mut VisitBatch) -> Result<(), Error> {
        let Some(max_count) = self.config.max_count else { return Ok(()) };
        while let ids = batch.reader.visits().beyond_newest(max_count).await?
            && !ids.is_empty()
        {
            batch.delete(&ids).await?;
            self.forget_erased(&ids);
            metrics::counter!("rlrc_visits_expired_total").increment(ids.len() as u64);
        }
        Ok(())
    }

    /// Drops what memory holds of visits that have been erased.
    pub(super) fn forget_erased(&self, ids: &[i64]) {
        self.replica.visits.forget(ids);
        self.groups.forget(ids);
    }
}
