//! What only PostgreSQL needs: following a failover, and notices between replicas.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use sqlx::any::AnyPoolOptions;
use sqlx::postgres::PgListener;
use tokio::sync::Notify;
use url::Url;

use super::rows::AuditEntry;
use super::{StoreError, Writer};

/// Run on each new connection, so that a replica that vanishes in the middle of a change does not
/// block the others for ever.
const SETTINGS: &str = "SET idle_in_transaction_session_timeout = '2min'";
/// A connection is replaced at this age, in case its address has moved to another server.
const MAX_CONNECTION_AGE: Duration = Duration::from_secs(5 * 60);
/// The channel on which changes are announced.
const CHANNEL: &str = "rlrc_changes";

/// A PostgreSQL database, which other daemons may be changing too.
pub struct Server {
    url: Url,
    /// Notified when a pooled connection turns out to lead to a read-only server.
    demoted: Arc<Notify>,
}

impl Server {
    pub fn new(url: Url) -> Self {
        Self { url, demoted: Arc::default() }
    }

    /// A pool that follows a failover.
    ///
    /// The old primary may go on answering, read-only and perhaps out of date. So a connection to a
    /// read-only server is never used twice: the next call connects anew, and reaches whichever
    /// server the address leads to by then.
    pub fn pool_options(&self) -> AnyPoolOptions {
        let demoted = self.demoted.clone();
        super::pool_options(SETTINGS).max_lifetime(MAX_CONNECTION_AGE).before_acquire(move |connection, _| {
            let demoted = demoted.clone();
            Box::pin(async move {
                let query = "SELECT current_setting('transaction_read_only') = 'off'";
                let writable: bool = sqlx::query_scalar(query).fetch_one(connection).await?;
                if !writable {
                    demoted.notify_one();
                }
                Ok(writable)
            })
        })
    }

    /// The server's address.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Commits a change, and tells the other replicas.
    pub async fn commit(&self, mut writer: Writer, entry: &AuditEntry) -> Result<(), StoreError> {
        writer.run(sqlx::query("SELECT 1 FROM pg_notify($1, '')").bind(CHANNEL)).await?;
        writer.commit(entry).await
    }

    /// Calls `changed` whenever any replica commits, until the server is lost or demoted.
    pub async fn listen(&self, changed: impl Fn()) -> Result<Infallible, StoreError> {
        let mut listener = PgListener::connect(self.url.as_str()).await?;
        listener.listen(CHANNEL).await?;
        loop {
            changed();
            tokio::select! {
                notice = listener.try_recv() => drop(notice?),
                () = self.demoted.notified() => return Err(StoreError::ReadOnlyServer),
            }
        }
    }
}
