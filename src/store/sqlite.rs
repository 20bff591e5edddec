//! What only the SQLite file needs: one owner, a check before the first write, and erasure.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use sqlx::any::AnyPoolOptions;
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AnyConnection, AnyPool, ConnectOptions, Connection};

use super::disk::DiskSpace;
use super::rows::AuditEntry;
use super::{StoreError, Writer, schema};

/// Run on each new connection. The page size counts only for a new file; see [`PADDING`].
///
/// `cache_spill` keeps a change of up to 16 MiB in memory until its commit, which is when disk space
/// is found for it.
pub const SETTINGS: &str = "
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

/// A pool whose connections are all opened at the start and stay, since a disk that has become full or
/// read-only allows no new ones.
pub fn pool_options() -> AnyPoolOptions {
    AnyPoolOptions::new().min_connections(super::MAX_CONNECTIONS).max_lifetime(None)
}

/// A database file that this process alone uses, for as long as this lives.
pub struct DatabaseFile {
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
        let space = Arc::new(DiskSpace { database, reserve });
        // Opening a database takes a little room too.
        _ = space.release_reserve();
        // SQLite must not open an empty file: it would delete the log, which may hold all that is left.
        let has_tables = size >= PAGE_BYTES && inspect(path, size <= MAX_CHECKED_BYTES).await?;
        if !has_tables && !creation_marker.exists() {
            return Err(StoreError::Emptied(path.to_owned()));
        }
        // The previous run may have been killed between a deletion and the emptying of the log.
        let log = Mutex::new(if has_tables { Log::HoldsDeleted } else { Log::Clean });
        Ok(Self { creation_marker, space, log, _lock: lock })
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
        pool: &AnyPool,
        mut writer: Writer,
        entry: &AuditEntry,
    ) -> Result<(), StoreError> {
        let erases = writer.erases();
        self.prepare_commit(writer.connection(), erases).await?;
        writer.commit(entry).await?;
        self.finish_commit(pool, erases).await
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

    /// Fails while the disk keeps something that was deleted in the log.
    pub async fn retry_failed_erasure(&self, pool: &AnyPool) -> Result<(), StoreError> {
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

    /// Calls the file system on a thread that may block.
    async fn with_space<T: Send + 'static>(&self, work: impl FnOnce(&DiskSpace) -> T + Send + 'static) -> T {
        let space = self.space.clone();
        tokio::task::spawn_blocking(move || work(&space))
            .await
            .expect("calls to the file system do not panic")
    }
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn private_file(path: &Path) -> io::Result<File> {
    OpenOptions::new().create(true).append(true).mode(0o600).open(path)
}

fn sync_folder_of(path: &Path) -> io::Result<()> {
    File::open(path.parent().unwrap_or(path))?.sync_all()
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
