//! Everything that outlives the process, in SQLite or PostgreSQL, through one set of queries.
//!
//! Every change takes the next *version* from one row, which also orders writers across
//! replicas, and leaves one audit entry. A reader catches up by reading the entries after the
//! version it holds.

pub mod backup;
mod bulk;
mod cameras;
mod disk;
mod error;
mod files;
mod insert;
mod location;
mod postgres;
mod read;
mod renumber;
mod replacement;
pub mod roster;
pub mod rows;
mod schema;
mod spool;
mod sqlite;
pub mod visits;
mod write;

use std::path::{Path, PathBuf};
use std::time::Duration;

use sqlx::AnyPool;
use sqlx::any::AnyPoolOptions;
use tokio::sync::RwLock;

pub use error::StoreError;
pub use location::Location;
pub use read::Reader;
pub use renumber::{BackupSurvey, Renumbering};
pub use spool::Spool;
pub use write::Writer;

use crate::id::GalleryId;

/// One each for a change, a catch-up and a backup, and a few for listings.
const MAX_CONNECTIONS: u32 = 6;
/// How long a call waits for a database that does not answer.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
/// A connection that has died unnoticed is given up after this long. Erasing a gallery is one statement.
const READ_TIMEOUT: Duration = Duration::from_secs(60);
const WRITE_TIMEOUT: Duration = Duration::from_secs(600);

/// An open database.
pub struct Store {
    /// It is locked for writing only while a restore replaces the SQLite file.
    pool: RwLock<AnyPool>,
    backend: Backend,
    scratch_folder: PathBuf,
}

enum Backend {
    Sqlite(sqlite::DatabaseFile),
    Postgres(postgres::Server),
}

impl Store {
    /// Opens the database, creating it or migrating it if need be.
    pub async fn open(location: Location) -> Result<Self, StoreError> {
        sqlx::any::install_default_drivers();
        bulk::allow_on_new_connections();
        let backend = match &location {
            Location::Sqlite(path) => Backend::Sqlite(sqlite::DatabaseFile::claim(path).await?),
            Location::Postgres(url) => Backend::Postgres(postgres::Server::new(url.clone())),
        };
        let options = match &backend {
            Backend::Sqlite(_) => sqlite::pool_options(),
            Backend::Postgres(server) => server.pool_options(),
        };
        let pool = options.connect_with(location.options()).await?;
        schema::migrate(&pool, &location, schema::MIGRATIONS).await?;
        if let Backend::Sqlite(file) = &backend {
            file.mark_created()?;
        }
        let scratch_folder = match &location {
            Location::Sqlite(path) => path.parent().unwrap_or(path).to_owned(),
            Location::Postgres(_) => std::env::temp_dir(),
        };
        Ok(Self { pool: RwLock::new(pool), backend, scratch_folder })
    }

    /// Where a large temporary file belongs: beside an SQLite database, or else in the system's folder.
    pub fn scratch_folder(&self) -> &Path {
        &self.scratch_folder
    }

    /// Whether other daemons may be changing the database too.
    pub fn is_shared(&self) -> bool {
        matches!(self.backend, Backend::Postgres(_))
    }

    /// Starts reading the database as it is at this moment.
    pub async fn read(&self) -> Result<Reader, StoreError> {
        let begin =
            if self.is_shared() { "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" } else { "BEGIN" };
        self.begin(begin).await
    }

    /// Starts a change, waiting for any other to end. Dropping it undoes it.
    pub async fn write(&self) -> Result<Writer, StoreError> {
        // Otherwise the retry of a deletion that could not be erased would be told that it is done.
        if let Backend::Sqlite(file) = &self.backend {
            file.retry_failed_erasure(&*self.pool.read().await).await?;
        }
        Writer::begin(self.begin_writing().await?).await
    }

    async fn begin_writing(&self) -> Result<Reader, StoreError> {
        self.begin(if self.is_shared() { "BEGIN" } else { "BEGIN IMMEDIATE" }).await
    }

    async fn begin(&self, statement: &'static str) -> Result<Reader, StoreError> {
        Ok(Reader::new(self.pool.read().await.begin_with(statement).await?))
    }

    /// Erases every gallery and all in it, to make way for a backup of `backup_bytes`. The change must have
    /// written nothing yet.
    pub async fn clear_galleries(&self, writer: &mut Writer, backup_bytes: u64) -> Result<(), StoreError> {
        if let Backend::Sqlite(file) = &self.backend
            && let Some(replacement) = file.spare.begin_replacement(backup_bytes).await?
        {
            return writer.move_to(replacement).await;
        }
        for gallery in writer.galleries().await? {
            writer.delete_gallery(GalleryId(gallery.id)).await?;
        }
        Ok(())
    }

    /// Makes a change durable, with `entry` as its record, and tells the other replicas. With SQLite,
    /// it also erases from the disk whatever the change removed.
    pub async fn commit(&self, writer: Writer, entry: &rows::AuditEntry) -> Result<(), StoreError> {
        match &self.backend {
            Backend::Sqlite(file) => file.commit(&self.pool, writer, entry).await,
            Backend::Postgres(server) => server.commit(writer, entry).await,
        }
    }

    /// Completes an erasure that a backup in progress, a failing disk or a crash has held up. The
    /// daemon calls this every second, between changes.
    pub async fn finish_erasing(&self) {
        if let Backend::Sqlite(file) = &self.backend {
            _ = file.spare.erase().await;
            _ = file.empty_log(&*self.pool.read().await).await;
        }
    }

    /// Calls `changed` whenever any replica commits. Notices sent while the connection is down
    /// are lost. With SQLite, this never calls it.
    pub async fn listen(&self, changed: impl Fn()) -> Result<std::convert::Infallible, StoreError> {
        match &self.backend {
            Backend::Sqlite(_) => std::future::pending().await,
            Backend::Postgres(server) => server.listen(changed).await,
        }
    }

    /// Waits for the calls in progress and closes the database.
    pub async fn close(&self) {
        self.pool.read().await.close().await;
    }
}

/// What the pools of both databases have in common. Each new connection runs `settings`.
fn pool_options(settings: &'static str) -> AnyPoolOptions {
    AnyPoolOptions::new()
        .max_connections(MAX_CONNECTIONS)
        .acquire_timeout(ANSWER_TIMEOUT)
        .test_before_acquire(false)
        .after_connect(move |connection, _| {
            Box::pin(async move { sqlx::raw_sql(settings).execute(connection).await.map(drop) })
        })
}

/// Gives up on a database that does not answer within `limit`.
pub async fn within<T, E: Into<StoreError>>(
    limit: Duration,
    answer: impl Future<Output = Result<T, E>>,
) -> Result<T, StoreError> {
    tokio::time::timeout(limit, answer).await.or(Err(StoreError::Silent))?.map_err(Into::into)
}
