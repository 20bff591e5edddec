//! Makes a large restore in a new SQLite file, the *replacement*, which then takes the database's place.
//!
//! Before SQLite adds a page to its log, it looks for that page in all that the transaction has logged. So the
//! time of one transaction grows as the square of its size. A file that nobody else uses yet needs no log.
//!
//! The two files exchange their names in one step. Whenever the process is killed, the file with the database's
//! name is therefore whole, and the *spare* file, which has the other name, is to be erased.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{CWD, RenameFlags, renameat_with};
use sqlx::{AnyPool, AssertSqlSafe};
use tempfile::NamedTempFile;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::files::{blocking, private_file, sync_folder_of, with_suffix};
use super::{Location, Reader, StoreError, schema, sqlite};

/// Up to this many bytes of database and backup together, one transaction is about as quick.
const MAX_BYTES_IN_PLACE: u64 = 32 << 20;
/// The spare file is overwritten this many bytes at a time.
const ZEROS_BYTES: usize = 1 << 20;

/// The tables whose rows belong to no gallery, such as the tokens and the audit log.
const TABLES_TO_KEEP: &str = "
    SELECT entry.name FROM sqlite_schema AS entry
    WHERE entry.type = 'table' AND entry.name NOT IN ('galleries', 'rlrc_schema')
    AND NOT EXISTS (SELECT 1 FROM pragma_foreign_key_list(entry.name))";

/// The name beside a database under which a replacement is written, and the replaced file is erased.
#[derive(Clone)]
pub struct SpareFile {
    database: PathBuf,
    path: PathBuf,
    /// Held while a replacement is there, and while the file is being erased.
    in_use: Arc<Mutex<()>>,
}

/// A replacement that is being written. If it is dropped, the next [`SpareFile::erase`] erases it.
pub struct Replacement {
    spare: SpareFile,
    file: File,
    pool: AnyPool,
    _in_use: OwnedMutexGuard<()>,
}

impl SpareFile {
    /// `database` must be the file itself, and not a symbolic link to it.
    pub fn beside(database: &Path) -> Self {
        Self {
            database: database.to_owned(),
            path: with_suffix(database, ".restore-spare"),
            in_use: Arc::default(),
        }
    }

    /// Overwrites the file and removes it, if there is one and it is no replacement in progress.
    pub async fn erase(&self) -> Result<(), StoreError> {
        if !self.path.exists() {
            return Ok(());
        }
        let (Ok(in_use), path) = (self.in_use.clone().try_lock_owned(), self.path.clone()) else {
            return Ok(());
        };
        let erased = blocking(move || {
            let _in_use = in_use;
            erase(&path)
        });
        erased.await.map_err(StoreError::from_disk)
    }

    /// Starts a replacement that holds all of the database but its galleries. `None` if a restore of
    /// `backup_bytes` is too small to gain from one, or the file system cannot exchange two files.
    pub async fn begin_replacement(&self, backup_bytes: u64) -> Result<Option<Replacement>, StoreError> {
        let (in_use, spare) = (self.in_use.clone().lock_owned().await, self.clone());
        let created = blocking(move || Ok(spare.create(backup_bytes)?.map(|file| (file, in_use))));
        let Some((file, in_use)) = created.await.map_err(StoreError::from_disk)? else { return Ok(None) };

        let location = Location::Sqlite(self.path.clone());
        let options = sqlite::pool_options().min_connections(0).max_connections(1).idle_timeout(None);
        let pool = options.connect_with(location.options()).await?;
        sqlx::raw_sql("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF").execute(&pool).await?;
        schema::migrate(&pool, &location, schema::MIGRATIONS).await?;
        copy_all_but_galleries(&self.database, &pool).await?;
        Ok(Some(Replacement { spare: self.clone(), file, pool, _in_use: in_use }))
    }

    fn create(&self, backup_bytes: u64) -> io::Result<Option<File>> {
        let database = self.database.metadata()?;
        if database.len() + backup_bytes <= MAX_BYTES_IN_PLACE || !can_exchange_beside(&self.database)? {
            return Ok(None);
        }
        erase(&self.path)?;
        let file = private_file(&self.path)?;
        file.set_permissions(database.permissions())?;
        Ok(Some(file))
    }
}

impl Replacement {
    /// Starts the one transaction that fills it.
    pub async fn begin(&self) -> Result<Reader, StoreError> {
        Ok(Reader::new(self.pool.begin().await?))
    }

    /// Makes the file durable, once that transaction is committed.
    pub async fn finish(self) -> Result<Self, StoreError> {
        sqlx::raw_sql("PRAGMA journal_mode = WAL").execute(&self.pool).await?;
        self.pool.close().await;
        blocking(move || self.file.sync_all().map(|()| self)).await.map_err(StoreError::from_disk)
    }

    /// Makes the finished file the database, and returns it. This process must have no connection to either.
    pub async fn take_over(self) -> Result<File, StoreError> {
        blocking(move || {
            let SpareFile { database, path, .. } = &self.spare;
            // The last connection to close removes the log. One that stayed would be read as the new file's.
            if with_suffix(database, "-wal").try_exists().map_err(StoreError::from_disk)? {
                let cause = "its file cannot be replaced while another program has it open";
                return Err(StoreError::Unavailable(cause.to_owned()));
            }
            sync_folder_of(database)
                .and_then(|()| exchange(database, path))
                .map_err(StoreError::from_disk)?;
            drop(self._in_use);
            Ok(self.file)
        })
        .await
    }
}

async fn copy_all_but_galleries(database: &Path, replacement: &AnyPool) -> sqlx::Result<()> {
    let connection = &mut *replacement.acquire().await?;
    let tables: Vec<String> = sqlx::query_scalar(TABLES_TO_KEEP).fetch_all(&mut *connection).await?;
    let attach = sqlx::query("ATTACH $1 AS old").bind(database.to_string_lossy().into_owned());
    attach.execute(&mut *connection).await?;
    for table in tables {
        let copy = format!("DELETE FROM main.{table}; INSERT INTO main.{table} SELECT * FROM old.{table}");
        sqlx::raw_sql(AssertSqlSafe(copy)).execute(&mut *connection).await?;
    }
    sqlx::raw_sql("DETACH old; DELETE FROM galleries").execute(connection).await.map(drop)
}

fn exchange(first: &Path, second: &Path) -> io::Result<()> {
    Ok(renameat_with(CWD, first, CWD, second, RenameFlags::EXCHANGE)?)
}

fn can_exchange_beside(file: &Path) -> io::Result<bool> {
    let folder = file.parent().unwrap_or(file);
    Ok(exchange(NamedTempFile::new_in(folder)?.path(), NamedTempFile::new_in(folder)?.path()).is_ok())
}

fn erase(path: &Path) -> io::Result<()> {
    let file = match File::options().write(true).open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    };
    // Until an exchange is durable, a power failure could make this file the database again.
    sync_folder_of(path)?;
    // A full disk that copies on write refuses this, and only removing the file makes room on it.
    if let Err(error) = overwrite(&file) {
        tracing::warn!(%error, "{} is removed without being overwritten", path.display());
    }
    fs::remove_file(path)
}

fn overwrite(file: &File) -> io::Result<()> {
    let mut writer = BufWriter::with_capacity(ZEROS_BYTES, file);
    io::copy(&mut io::repeat(0).take(file.metadata()?.len()), &mut writer)?;
    writer.into_inner()?.sync_data()
}
