//! What the daemon does without being asked: following other replicas, and letting old things expire.

use std::sync::Arc;
use std::time::Duration;

use super::access::Access;
use super::cameras::Cameras;
use super::replica::Replica;
use crate::chores::{await_round, next_round};

/// How often the database's version is checked, in case a notice was lost.
const POLL_PERIOD: Duration = Duration::from_millis(500);
/// The same for a database that no other daemon writes to.
const SOLE_POLL_PERIOD: Duration = Duration::from_secs(10);
/// How often expired cameras and sessions are dropped.
const EXPIRY_PERIOD: Duration = Duration::from_secs(1);

/// All that the background work touches.
pub(super) struct BackgroundWork {
    pub replica: Arc<Replica>,
    pub cameras: Cameras,
    pub access: Access,
}

impl BackgroundWork {
    /// Works until it is dropped.
    pub async fn run(self) {
        tokio::join!(self.listen(), self.follow(), self.expire());
    }

    /// Passes on the database's notices of changes.
    async fn listen(&self) {
        loop {
            let Err(error) = self.replica.store.listen(|| self.replica.notice.notify_one()).await;
            tracing::debug!(%error, "not listening for changes");
            tokio::time::sleep(POLL_PERIOD).await;
        }
    }

    /// Catches up after each notice, and regularly without one.
    async fn follow(&self) {
        let mut reachable = true;
        loop {
            let period =
                if reachable && !self.replica.store.is_shared() { SOLE_POLL_PERIOD } else { POLL_PERIOD };
            _ = tokio::time::timeout_at(next_round(period), self.replica.notice.notified()).await;
            let outcome = self.replica.catch_up().await;
            match (&outcome, reachable) {
                (Err(error), true) => tracing::warn!(%error, "recognising from the last known galleries"),
                (Ok(_), false) => tracing::info!("the database is back"),
                _ => {}
            }
            reachable = outcome.is_ok();
        }
    }

    async fn expire(&self) {
        loop {
            if let Ok(_turn) = self.replica.writing.try_lock() {
                self.replica.store.finish_erasing().await;
            }
            self.cameras.expire();
            self.access.expire_sessions();
            await_round(EXPIRY_PERIOD).await;
        }
    }
}
