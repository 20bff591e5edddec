//! The schema's version, and the steps from each version to the next.

use sqlx::{AnyPool, AssertSqlSafe};

use super::{Location, StoreError, sqlite};

/// Step `n` takes a database from version `n` to `n + 1`.
pub const MIGRATIONS: &[&str] = &[
    include_str!("migrations/0001_start.sql"),
    include_str!("migrations/0002_ids_and_rates.sql"),
    include_str!("migrations/0003_visits.sql"),
    include_str!("migrations/0004_people.sql"),
    include_str!("migrations/0005_cameras.sql"),
];

pub const VERSION: &str = "SELECT COALESCE(MAX(version), 0) FROM rlrc_schema";

/// The steps that a database at `version` has yet to take.
pub fn pending<'a>(version: i64, steps: &'a [&'a str]) -> Result<&'a [&'a str], StoreError> {
    steps.get(version as usize..).ok_or(StoreError::Newer { found: version, known: steps.len() as i64 })
}

/// Takes all the pending steps, or none.
pub async fn migrate(pool: &AnyPool, location: &Location, steps: &[&str]) -> Result<(), StoreError> {
    let mut tx = pool.begin().await?;
    let (id, blob, padding) = match location {
        Location::Sqlite(_) => ("INTEGER PRIMARY KEY", "BLOB", sqlite::PADDING),
        Location::Postgres(_) => {
            // Replicas that start together take turns. The number is "rlrc" in ASCII.
            sqlx::raw_sql("SELECT 1 FROM pg_advisory_xact_lock(1919709795)").execute(&mut *tx).await?;
            ("BIGINT PRIMARY KEY", "BYTEA", "")
        }
    };
    sqlx::raw_sql("CREATE TABLE IF NOT EXISTS rlrc_schema (version BIGINT NOT NULL)")
        .execute(&mut *tx)
        .await?;
    let mut version: i64 = sqlx::query_scalar(VERSION).fetch_one(&mut *tx).await?;
    for step in pending(version, steps)? {
        let sql = step.replace("{id}", id).replace("{blob}", blob).replace("{padding}", padding);
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut *tx).await?;
        version += 1;
        sqlx::query("INSERT INTO rlrc_schema (version) VALUES ($1)").bind(version).execute(&mut *tx).await?;
    }
    Ok(tx.commit().await?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Store;

    #[tokio::test]
    async fn a_migration_is_whole_or_absent_and_closes_the_file_to_older_releases() {
        let folder = tempfile::tempdir().unwrap();
        let location = Location::Sqlite(folder.path().join("a b?c#%.db"));
        let store = Store::open(location.clone()).await.unwrap();
        let pool = store.pool.read().await.clone();
        let version = async || sqlx::query_scalar::<_, i64>(VERSION).fetch_one(&pool).await.unwrap();
        let known = MIGRATIONS.len() as i64;
        let good = "ALTER TABLE galleries ADD COLUMN note TEXT";

        let failing = [MIGRATIONS, &[good, "ALTER TABLE missing ADD COLUMN note TEXT"]].concat();
        assert!(migrate(&pool, &location, &failing).await.is_err());
        assert_eq!(version().await, known);

        migrate(&pool, &location, &[MIGRATIONS, &[good]].concat()).await.unwrap();
        assert_eq!(version().await, known + 1);
        assert_eq!(store.read().await.unwrap().galleries().await.unwrap()[0].name, "default");

        store.close().await;
        drop(store);
        assert!(matches!(Store::open(location).await, Err(StoreError::Newer { .. })));
    }
}
