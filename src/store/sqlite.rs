//! What only the SQLite file needs: one owner, a check before the first write, and erasure.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sqlx::any::AnyPoolOptions;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AnyConnection, AnyPool, ConnectOptions, Connection, Database, Sqlite};
use tokio::sync::{RwLock, RwLockWriteGuard};

use super::disk::DiskSpace;
use super::files::{blocking, private_file, sync_folder_of, with_suffix};
use super::replacement::{Replacement, SpareFile};
use super::rows::AuditEntry;
use super::{Location, StoreError, WRITE_TIMEOUT, Writer, schema, within};

/// Run on each new connection. The page size counts only for a new file; see [`PADDING`].
///
/// `cache_spill` keeps a change of up to 16 MiB in memory until its commit, which is when disk space
/// is found for it.
const SETTINGS: &str = "
    PRAGMA page_size = 512;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA secure_delete = ON;
    PRAGMA busy_timeout = 2000;
    PRAGMA cache_spill = 32768;
    PRAGMA temp_store = MEMORY;
    PRAGMA wal_autocheckpoint = 8000;
    PRAGMA journal_size_limit = 8388608";

/// A column that stands before every personal one.
///
/// `secure_delete` zeroes a deleted row, but not the copies that rebalancing the tree left in the
/// unused part of other pages. Overflow pages are never copied. A 512-byte page holds at most
/// 477 bytes of a row, so all that follows this column lives in overflow pages only. For the same
/// reason no index covers a personal column.
pub const PADDING: &str = "padding BLOB NOT NULL DEFAULT (zeroblob(480)),";

/// Larger files skip the page-by-page check, which would delay the start by more than a second
/// or two. Loading them still reads and checks every subject and feature.
const MAX_CHECKED_BYTES: u64 = 256 << 20;
/// The least that SQLite allows. It takes a file of one byte for a new database.
const PAGE_BYTES: u64 = 512;
/// More than the audit entry, which is the last thing that a change writes, can add to the file.
const AUDIT_ENTRY_BYTES: u64 = 16 << 10;
/// How long new readers are held back so that the others can end, and then how long they are let through.
const DRAIN_PERIOD: Duration = Duration::from_millis(500);
/// How often the readers are counted meanwhile.
const DRAIN_POLL_PERIOD: Duration = Duration::from_millis(5);

/// A pool whose connections are all opened at the start and stay, since a disk that has become full or
/// read-only allows no new ones.
pub fn pool_options() -> AnyPoolOptions {
    super::pool_options(SETTINGS).min_connections(super::MAX_CONNECTIONS).max_lifetime(None)
}

/// Whether `connection` leads to SQLite.
pub fn is_connection(connection: &AnyConnection) -> bool {
    connection.backend_name() == Sqlite::NAME
}

/// A database file that this process alone uses, for as long as this lives.
pub struct DatabaseFile {
    pub spare: SpareFile,
    location: Location,
    /// This file exists from before the database does until the database has its tables. It tells a
    /// first start that was cut short from a database that has lost its content.
    creation_marker: PathBuf,
    space: Arc<DiskSpace>,
    log: Mutex<Log>,
    _lock: File,
}

/// What SQLite's write-ahead log holds.
#[derive(Clone, Copy, PartialEq)]
enum Log {
    /// Nothing that has been deleted.
    Clean,
    /// Perhaps something that has been deleted.
    HoldsDeleted,
    /// Likewise, and the disk failed the last attempt to empty it.
    Stuck,
}

impl DatabaseFile {
    /// Takes sole ownership of the file at `path`, creating it if it is missing. A file that is
    /// emptied, damaged, another program's or a newer release's is refused before anything is
    /// written to it.
    pub async fn claim(path: &Path) -> Result<Self, StoreError> {
        let open_error = |cause| StoreError::Open { path: path.to_owned(), cause };
        let creation_marker = with_suffix(path, ".creating");
        if !path.try_exists().map_err(open_error)? {
            private_file(&creation_marker).and_then(|_| sync_folder_of(path)).map_err(open_error)?;
        }
        // SQLite gives its log the permissions of the database.
        let database = private_file(path).map_err(open_error)?;
        let real_path = path.canonicalize().map_err(open_error)?;
        let lock = private_file(&with_suffix(&real_path, ".lock")).map_err(open_error)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => StoreError::InUse(path.to_owned()),
            TryLockError::Error(cause) => open_error(cause),
        })?;
        let reserve = private_file(&with_suffix(&real_path, ".reserve")).map_err(open_error)?;
        let size = database.metadata().map_err(open_error)?.len();
        let space = Arc::new(DiskSpace { database: Mutex::new(database), reserve });
        // Opening a database takes a little room too.
        _ = space.release_reserve();
        // SQLite must not open an empty file: it would delete the log, which may hold all that is left.
        let has_tables = size >= PAGE_BYTES && inspect(path, size <= MAX_CHECKED_BYTES).await?;
        if !has_tables && !creation_marker.exists() {
            return Err(StoreError::Emptied(path.to_owned()));
        }
        // The previous run may have been killed between a deletion and the emptying of the log.
        let log = Mutex::new(if has_tables { Log::HoldsDeleted } else { Log::Clean });
        let (spare, location) = (SpareFile::beside(&real_path), Location::Sqlite(path.to_owned()));
        Ok(Self { spare, location, creation_marker, space, log, _lock: lock })
    }

    /// Notes that the database has its tables, so that it is never again taken for a new one.
    pub fn mark_created(&self) -> Result<(), StoreError> {
        let marker = &self.creation_marker;
        if !marker.exists() {
            return Ok(());
        }
        let removed = fs::remove_file(marker).and_then(|()| sync_folder_of(marker));
        removed.map_err(|cause| StoreError::Open { path: marker.clone(), cause })
    }

    /// Commits a change, and erases from the disk whatever it removed.
    pub async fn commit(
        &self,
        pool: &RwLock<AnyPool>,
        mut writer: Writer,
        entry: &AuditEntry,
    ) -> Result<(), StoreError> {
        if let Some(replacement) = writer.replacement.take() {
            writer.commit(entry).await?;
            self.replace(pool, replacement.finish().await?).await?;
            return self.spare.erase().await.map_err(|cause| StoreError::NotErased(Box::new(cause)));
        }
        let erases = writer.erases();
        self.prepare_commit(writer.connection(), erases).await?;
        writer.commit(entry).await?;
        self.finish_commit(&*pool.read().await, erases).await
    }

    /// Closes the database, puts a finished replacement in its place, and opens whichever is there then.
    async fn replace(&self, pool: &RwLock<AnyPool>, replacement: Replacement) -> Result<(), StoreError> {
        let mut pool =
            within(WRITE_TIMEOUT, async { Ok::<_, StoreError>(lock_when_idle(pool).await) }).await?;
        pool.close().await;
        let outcome = replacement.take_over().await.map(|file| *self.space.database.lock() = file);
        // If the disk fails just now, each later call tries to connect, and reports why it cannot.
        let connected = pool_options().connect_with(self.location.options()).await;
        *pool = connected.unwrap_or_else(|_| pool_options().connect_lazy_with(self.location.options()));
        outcome
    }

    /// Finds the disk space for the transaction on `connection`, which is about to be committed.
    pub async fn prepare_commit(
        &self,
        connection: &mut AnyConnection,
        erases: bool,
    ) -> Result<(), StoreError> {
        let query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        let bytes: i64 = sqlx::query_scalar(query).fetch_one(connection).await?;
        if erases {
            // Set first, so that the reserve is filled again even if the commit fails.
            *self.log.lock() = Log::HoldsDeleted;
            _ = self.with_space(DiskSpace::release_reserve).await;
        }
        self.with_space(move |space| space.claim(bytes as u64 + AUDIT_ENTRY_BYTES)).await
    }

    /// Erases from the disk whatever the transaction that was just committed removed.
    pub async fn finish_commit(&self, pool: &AnyPool, erases: bool) -> Result<(), StoreError> {
        if erases {
            return self.empty_log(pool).await.map_err(|cause| StoreError::NotErased(Box::new(cause)));
        }
        _ = self.with_space(DiskSpace::fill_reserve).await;
        Ok(())
    }

    /// Fails while the disk keeps something that was deleted in the log or in the spare file.
    pub async fn retry_failed_erasure(&self, pool: &AnyPool) -> Result<(), StoreError> {
        self.spare.erase().await?;
        let stuck = *self.log.lock() == Log::Stuck;
        if stuck { self.empty_log(pool).await } else { Ok(()) }
    }

    /// If the log may hold anything deleted, moves it into the database and cuts it to nothing. A
    /// backup that is still reading from the log puts that off, which is no error.
    pub async fn empty_log(&self, pool: &AnyPool) -> Result<(), StoreError> {
        let before = *self.log.lock();
        if before == Log::Clean {
            return Ok(());
        }
        // If the log holds more than there was room claimed for, the reserve may make up for it.
        if before == Log::Stuck {
            _ = self.with_space(DiskSpace::release_reserve).await;
        }
        let busy = sqlx::query_scalar::<_, i64>("PRAGMA wal_checkpoint(TRUNCATE)").fetch_one(pool).await;
        let after = match busy {
            Ok(0) => Log::Clean,
            Ok(_) => Log::HoldsDeleted,
            Err(_) => Log::Stuck,
        };
        *self.log.lock() = after;
        if after == Log::Clean {
            _ = self.with_space(DiskSpace::fill_reserve).await;
        }
        match (before, &busy) {
            (Log::Stuck, Ok(0)) => tracing::info!("the database's log is emptied"),
            (Log::HoldsDeleted, Err(error)) => {
                tracing::error!(%error, "cannot empty the database's log, which may hold deleted data");
            }
            _ => {}
        }
        Ok(busy.map(drop)?)
    }

    async fn with_space<T: Send + 'static>(&self, work: impl FnOnce(&DiskSpace) -> T + Send + 'static) -> T {
        let space = self.space.clone();
        blocking(move || work(&space)).await
    }
}

/// Locks the pool at a moment when none of its connections is in use. A long reader, such as a backup, does not
/// keep the others waiting until it ends.
async fn lock_when_idle(pool: &RwLock<AnyPool>) -> RwLockWriteGuard<'_, AnyPool> {
    loop {
        let locked = pool.write().await;
        let drained = async {
            while locked.num_idle() < locked.size() as usize {
                tokio::time::sleep(DRAIN_POLL_PERIOD).await;
            }
        };
        if tokio::time::timeout(DRAIN_PERIOD, drained).await.is_ok() {
            return locked;
        }
        drop(locked);
        tokio::time::sleep(DRAIN_PERIOD).await;
    }
}

/// Checks that a database is sound and is ours. Returns whether it has any table.
async fn inspect(path: &Path, every_page: bool) -> Result<bool, StoreError> {
    let mut db = SqliteConnectOptions::new().filename(path).disable_statement_logging().connect().await?;
    let verdict = async {
        let tables: Vec<String> =
            sqlx::query_scalar("SELECT name FROM sqlite_schema").fetch_all(&mut db).await?;
        if tables.is_empty() {
            return Ok(false);
        }
        if !tables.iter().any(|table| table == "rlrc_schema") {
            return Err(StoreError::Foreign(path.to_owned()));
        }
        let version = sqlx::query_scalar(schema::VERSION).fetch_one(&mut db).await?;
        schema::pending(version, schema::MIGRATIONS)?;
        if every_page {
            let finding: String = sqlx::query_scalar("PRAGMA quick_check(1)").fetch_one(&mut db).await?;
            if finding != "ok" {
                return Err(StoreError::Damaged(finding.replace('\n', " ")));
            }
        }
        Ok(true)
    }
    .await;
    db.close().await?;
    verdict
}
