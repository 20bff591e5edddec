//! The history's tables.
//!
//! Cameras' visits are written in batches of their own, which take no version and leave no audit entry.
//! What an admin does to visits is part of an ordinary change. Both use the queries of [`VisitTables`].

mod find;
mod read;
mod rows;
mod write;

use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AssertSqlSafe};

pub use self::find::{Presence, Stranger, VisitFilter, Who};
pub use self::read::{LastVisit, OldestVisits};
pub use self::rows::{Outcome, Retention, Visit, VisitFace};
use super::read::Statement;
use super::{Backend, READ_TIMEOUT, Reader, Store, StoreError, WRITE_TIMEOUT, Writer, within};

/// The PostgreSQL lock that batches share, and that a change takes alone. It is "rlrv" in ASCII.
const BATCH_LOCK: i64 = 1_919_709_814;

/// The queries on the history, within a view, a change or a batch.
pub struct VisitTables<'a>(&'a mut AnyConnection);

/// A batch of writes to the history. Dropping it undoes it.
pub struct VisitBatch {
    /// What the batch reads and writes through.
    pub reader: Reader,
    /// It removes something that must not stay on the disk.
    pub erases: bool,
}

impl Reader {
    /// The history, as this view or change has it.
    pub fn visits(&mut self) -> VisitTables<'_> {
        VisitTables(self.connection())
    }
}

impl Store {
    /// Starts a batch. With SQLite, no change may be in progress.
    pub async fn begin_visits(&self) -> Result<VisitBatch, StoreError> {
        let mut reader = self.begin_writing().await?;
        if self.is_shared() {
            reader
                .visits()
                .run(sql(format!("SELECT 1 FROM pg_advisory_xact_lock_shared({BATCH_LOCK})")))
                .await?;
        }
        Ok(VisitBatch { reader, erases: false })
    }

    /// Makes a batch durable.
    pub async fn commit_visits(
        &self,
        VisitBatch { mut reader, erases }: VisitBatch,
    ) -> Result<(), StoreError> {
        let Backend::Sqlite(file) = &self.backend else {
            return within(WRITE_TIMEOUT, reader.tx.commit()).await;
        };
        file.prepare_commit(reader.connection(), erases).await?;
        within(WRITE_TIMEOUT, reader.tx.commit()).await?;
        file.finish_commit(&*self.pool.read().await, erases).await
    }

    /// Makes a change wait for the batches of other replicas, and keeps new ones out until it ends.
    pub async fn exclude_visit_batches(&self, writer: &mut Writer) -> Result<(), StoreError> {
        if self.is_shared() {
            writer.run(sql(format!("SELECT 1 FROM pg_advisory_xact_lock({BATCH_LOCK})"))).await?;
        }
        Ok(())
    }
}

impl VisitTables<'_> {
    async fn all<T>(
        &mut self,
        query: Statement,
        convert: fn(&AnyRow) -> sqlx::Result<T>,
    ) -> Result<Vec<T>, StoreError> {
        let rows = within(READ_TIMEOUT, query.fetch_all(&mut *self.0)).await?;
        Ok(rows.iter().map(convert).collect::<Result<_, _>>()?)
    }

    /// Returns how many rows changed.
    async fn run(&mut self, statement: Statement) -> Result<u64, StoreError> {
        Ok(within(WRITE_TIMEOUT, statement.execute(&mut *self.0)).await?.rows_affected())
    }
}

/// A statement that is planned for its own numbers, and used once. Only numbers and this module's own
/// words are written into `text`; a user's text is always bound.
fn sql(text: String) -> Statement {
    sqlx::query(AssertSqlSafe(text)).persistent(false)
}

/// Ids as a list for `IN`. No visit has the id zero, which keeps the list from being empty.
fn list(ids: &[i64]) -> String {
    ids.iter().fold("(0".to_owned(), |list, id| list + &format!(", {id}")) + ")"
}
