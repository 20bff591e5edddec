//! What can go wrong with the database.

use std::io;
use std::path::PathBuf;

use libsqlite3_sys as ffi;

/// Why the database could not be opened, read or changed. Nothing was changed, except after
/// [`NotErased`](Self::NotErased).
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot open {} for writing: {cause}", path.display())]
    Open { path: PathBuf, cause: io::Error },
    #[error("another rlrc daemon is using {}; to run several, use PostgreSQL", .0.display())]
    InUse(PathBuf),
    #[error("{} is another program's database", .0.display())]
    Foreign(PathBuf),
    #[error("the database is from a newer release (schema {found}; this one knows {known}): upgrade rlrc")]
    Newer { found: i64, known: i64 },
    #[error("the database is damaged ({0})")]
    Damaged(String),
    #[error(
        "the database is damaged ({} has been emptied)",
        .0.display()
    )]
    Emptied(PathBuf),
    #[error(
        "the change is made, but what it removed is not yet erased from the database's files, because {0}. \
         The daemon erases it as soon as the disk allows"
    )]
    NotErased(Box<StoreError>),
    #[error("the database server is read-only, as in a failover: try again")]
    ReadOnlyServer,
    #[error("the database's disk is full")]
    Full,
    #[error("the database cannot be written: its disk is read-only, full or failing ({0})")]
    Unwritable(String),
    #[error("the database does not answer")]
    Silent,
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    #[error("two records conflict, or one refers to another that is missing")]
    Inconsistent,
}

impl StoreError {
    /// The error for a file beside the database that could not be written.
    pub(super) fn from_disk(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::Full,
            _ => Self::Unwritable(error.to_string()),
        }
    }

    /// The error that one of SQLite's result codes stands for.
    pub(super) fn from_sqlite(code: i32, message: String) -> Self {
        // An extended result code holds the primary one in its low byte.
        match code & 0xff {
            ffi::SQLITE_FULL => Self::Full,
            ffi::SQLITE_READONLY | ffi::SQLITE_IOERR | ffi::SQLITE_CANTOPEN => Self::Unwritable(message),
            ffi::SQLITE_CORRUPT | ffi::SQLITE_NOTADB => Self::Damaged(message),
            _ => Self::Unavailable(message),
        }
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        let reported = match &error {
            sqlx::Error::Database(reported) => reported,
            sqlx::Error::PoolTimedOut => return Self::Silent,
            sqlx::Error::ColumnDecode { .. } | sqlx::Error::Decode(_) | sqlx::Error::RowNotFound => {
                return Self::Damaged(error.to_string());
            }
            _ => return Self::Unavailable(error.to_string()),
        };
        if reported.is_unique_violation() || reported.is_foreign_key_violation() {
            return Self::Inconsistent;
        }
        let (code, message) = (reported.code().unwrap_or_default(), reported.message().to_owned());
        if reported.try_downcast_ref::<sqlx::sqlite::SqliteError>().is_none() {
            // PostgreSQL's `disk_full` and `read_only_sql_transaction`.
            return match &*code {
                "53100" => Self::Full,
                "25006" => Self::ReadOnlyServer,
                _ => Self::Unavailable(message),
            };
        }
        Self::from_sqlite(code.parse().unwrap_or_default(), message)
    }
}
