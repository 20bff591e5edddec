//! Reads many rows at a time, such as every sample at the start.
//!
//! With SQLite, sqlx hands each row to another thread and copies it three times, which costs several times
//! what finding the row does. So here the whole query runs on the connection's own thread, within the same
//! transaction, and only the finished list is handed over. With PostgreSQL it is an ordinary query.

mod columns;
mod connection;
mod jobs;
mod read_ahead;

use sqlx::{AnyConnection, AssertSqlSafe};

pub(super) use self::columns::Columns;
pub(super) use self::jobs::allow_on_new_connections;
use super::{READ_TIMEOUT, StoreError, sqlite, within};

/// Every row of a query that changes nothing. `numbers` are its `$1`, `$2` and so on, which must first
/// appear in that order. No user's text may be written into `query`.
pub(super) async fn all<T: Send + 'static>(
    connection: &mut AnyConnection,
    query: String,
    numbers: Vec<i64>,
    convert: fn(&dyn Columns) -> sqlx::Result<T>,
) -> Result<Vec<T>, StoreError> {
    if sqlite::is_connection(connection) {
        let rows = jobs::run(connection, move |raw| raw.all(&query, &numbers, convert));
        return within(READ_TIMEOUT, rows).await?;
    }
    // A query without parameters has its numbers in its text, and will not come again.
    let query = sqlx::query(AssertSqlSafe(query)).persistent(!numbers.is_empty());
    let query = numbers.into_iter().fold(query, |query, number| query.bind(number));
    let rows = within(READ_TIMEOUT, query.fetch_all(connection)).await?;
    Ok(rows.iter().map(|row| convert(row)).collect::<Result<_, _>>()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{Location, Store};

    async fn open(folder: &tempfile::TempDir) -> Store {
        Store::open(Location::Sqlite(folder.path().join("rlrc.db"))).await.unwrap()
    }

    #[tokio::test]
    async fn a_query_sees_what_its_transaction_sees() {
        let folder = tempfile::tempdir().unwrap();
        let store = open(&folder).await;
        let version = async |connection: &mut AnyConnection| {
            let query = "SELECT version + $1 FROM site".to_owned();
            all(connection, query, vec![10], |row| row.integer(0)).await.unwrap()
        };
        let (mut earlier, mut writer) = (store.read().await.unwrap(), store.write().await.unwrap());
        assert_eq!([version(earlier.connection()).await, version(writer.connection()).await], [[10], [11]]);
        store.commit(writer, &Default::default()).await.unwrap();
        let mut later = store.read().await.unwrap();
        assert_eq!([version(earlier.connection()).await, version(later.connection()).await], [[10], [11]]);
    }

    #[tokio::test]
    async fn a_bad_query_or_value_is_an_error_and_the_connection_goes_on() {
        let folder = tempfile::tempdir().unwrap();
        let store = open(&folder).await;
        let mut reader = store.read().await.unwrap();
        let mut texts = async |query: &str| {
            all(reader.connection(), query.to_owned(), Vec::new(), |row| row.text(0)).await
        };
        assert!(matches!(texts("SELECT name FROM missing").await, Err(StoreError::Unavailable(_))));
        for value in ["1", "NULL", "x'61'", "CAST(x'ff' AS TEXT)"] {
            assert!(
                matches!(texts(&format!("SELECT {value}")).await, Err(StoreError::Damaged(_))),
                "{value}"
            );
        }
        assert_eq!(texts("SELECT '' UNION ALL SELECT name FROM galleries").await.unwrap(), ["", "default"]);
    }
}
