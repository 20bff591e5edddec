//! Where the database is, as an operator gives it.

use std::path::{self, PathBuf};
use std::str::FromStr;

use sqlx::ConnectOptions;
use sqlx::any::AnyConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;
use url::Url;

/// Where the database is. It has no `Debug` or `Display`, since a URL may hold a password.
#[derive(Clone)]
pub enum Location {
    /// A file, by its absolute path.
    Sqlite(PathBuf),
    /// A server.
    Postgres(Url),
}

/// The text names no database.
#[derive(Debug, thiserror::Error)]
#[error("the database must be given as postgres://USER@HOST/NAME, sqlite://PATH or a path")]
pub struct LocationError;

impl Location {
    pub(super) fn options(&self) -> AnyConnectOptions {
        let url = match self {
            Self::Sqlite(path) => SqliteConnectOptions::new().filename(path).to_url_lossy(),
            Self::Postgres(url) => url.clone(),
        };
        AnyConnectOptions::from_url(&url).expect("any URL is accepted").disable_statement_logging()
    }
}

impl FromStr for Location {
    type Err = LocationError;

    fn from_str(text: &str) -> Result<Self, LocationError> {
        let path = match text.split_once("://") {
            Some(("postgres" | "postgresql", _)) => {
                return text.parse().map(Self::Postgres).map_err(|_| LocationError);
            }
            Some(("sqlite", path)) => path,
            Some(_) => return Err(LocationError),
            None => text.strip_prefix("sqlite:").unwrap_or(text),
        };
        // The file is always created if missing, which is all that `mode=rwc` asks for.
        path::absolute(path.trim_end_matches("?mode=rwc")).map(Self::Sqlite).map_err(|_| LocationError)
    }
}
