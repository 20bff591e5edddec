//! What the daemon does without being asked: following other replicas, and letting old things expire.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

use super::access::Access;
use super::cameras::Cameras;
use super::replica::Replica;

/// How often the database's version is checked, in case a notice was lost.
const POLL_PERIOD: Duration = Duration::from_millis(500);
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
        let notice = Notify::new();
        tokio::join!(self.listen(&notice), self.follow(&notice), self.expire());
    }

    /// Passes on the database's notices of changes.
    async fn listen(&self, notice: &Notify) {
        loop {
            let Err(error) = self.replica.store.listen(|| notice.notify_one()).await;
            tracing::debug!(%error, "not listening for changes");
            tokio::time::sleep(POLL_PERIOD).await;
        }
    }

    /// Catches up after each notice, and regularly without one.
    async fn follow(&self, notice: &Notify) {
        let mut reachable = true;
        loop {
            _ = tokio::time::timeout(POLL_PERIOD, notice.notified()).await;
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
            tokio::time::sleep(EXPIRY_PERIOD).await;
        }
    }
}
