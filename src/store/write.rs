//! The queries that change things.

use std::ops::{Deref, DerefMut};

use serde_json::json;

use super::insert::{self, blob};
use super::read::{Reader, Statement};
use super::replacement::Replacement;
use super::rows::{AuditEntry, Record, Subject, Token};
use super::{StoreError, WRITE_TIMEOUT, within};
use crate::id::{GalleryId, SampleId, SubjectId};

/// The version of audit entries that a restore brings in, which no replica need catch up with.
const RESTORED: i64 = 0;

/// A change in progress. No other runs meanwhile, on any replica. It reads its own writes.
pub struct Writer {
    reader: Reader,
    version: i64,
    next_id: i64,
    erases: bool,
    /// The new SQLite file that the change is made in, if it is not made in place.
    pub(super) replacement: Option<Replacement>,
}

impl Writer {
    pub(super) async fn begin(mut reader: Reader) -> Result<Self, StoreError> {
        let query = sqlx::query_as("UPDATE site SET version = version + 1 RETURNING version, next_id");
        let (version, next_id) = query.fetch_one(reader.connection()).await?;
        Ok(Self { reader, version, next_id, erases: false, replacement: None })
    }

    /// Makes the rest of the change in `replacement`, and leaves the database as it was.
    pub(super) async fn move_to(&mut self, replacement: Replacement) -> Result<(), StoreError> {
        std::mem::replace(&mut self.reader, replacement.begin().await?).end().await?;
        self.replacement = Some(replacement);
        self.run(sqlx::query("UPDATE site SET version = $1").bind(self.version)).await.map(drop)
    }

    /// The version that this change starts from.
    pub fn base_version(&self) -> i64 {
        self.version - 1
    }

    /// An id that no gallery, subject or sample has had.
    pub fn new_id(&mut self) -> i64 {
        self.next_id += 1;
        self.next_id - 1
    }

    /// The id that [`Writer::new_id`] would give.
    pub(super) fn next_id(&self) -> i64 {
        self.next_id
    }

    /// Keeps [`Writer::new_id`] from giving any id up to `largest`.
    pub(super) fn reserve_ids_through(&mut self, largest: i64) {
        self.next_id = self.next_id.max(largest.saturating_add(1));
    }

    /// Adds records, which may refer to each other. A token or an audit entry that is there
    /// already stays as it is.
    pub async fn insert(&mut self, records: Vec<Record>) -> Result<(), StoreError> {
        self.reserve_ids_through(records.iter().filter_map(Record::id).max().unwrap_or_default());
        for statement in insert::statements(records, RESTORED, self.reader.connection()) {
            self.run(statement).await?;
        }
        Ok(())
    }

    /// Erases a gallery and all in it.
    pub async fn delete_gallery(&mut self, id: GalleryId) -> Result<(), StoreError> {
        self.erase(sqlx::query("DELETE FROM galleries WHERE id = $1").bind(id.0)).await.map(drop)
    }

    /// Gives a gallery its own stranger rate, or the daemon's.
    pub async fn set_stranger_rate(&mut self, id: GalleryId, rate: Option<f64>) -> Result<(), StoreError> {
        let statement = sqlx::query("UPDATE galleries SET stranger_rate = $1 WHERE id = $2");
        self.run(statement.bind(rate).bind(id.0)).await.map(drop)
    }

    /// Erases a subject and its samples.
    pub async fn delete_subject(&mut self, id: SubjectId) -> Result<(), StoreError> {
        self.erase(sqlx::query("DELETE FROM subjects WHERE id = $1").bind(id.0)).await.map(drop)
    }

    /// Erases a subject's sample. Returns whether there was one.
    pub async fn delete_sample(&mut self, subject: SubjectId, id: SampleId) -> Result<bool, StoreError> {
        self.erase(
            sqlx::query("DELETE FROM samples WHERE id = $1 AND subject_id = $2 AND rejected = 0")
                .bind(id.0)
                .bind(subject.0),
        )
        .await
    }

    /// Takes a face out of the samples until `correction` is deleted.
    pub async fn set_aside(&mut self, sample: SampleId, correction: SampleId) -> Result<(), StoreError> {
        let statement = sqlx::query("UPDATE samples SET rejected = 1, set_aside_by = $1 WHERE id = $2");
        self.run(statement.bind(correction.0).bind(sample.0)).await.map(drop)
    }

    /// Erases a subject's correction, and puts back the samples that it set aside. Returns whether there
    /// was one.
    pub async fn delete_correction(&mut self, subject: SubjectId, id: SampleId) -> Result<bool, StoreError> {
        let erase =
            "DELETE FROM samples WHERE id = $1 AND subject_id = $2 AND rejected = 1 AND set_aside_by IS NULL";
        let found = self.erase(sqlx::query(erase).bind(id.0).bind(subject.0)).await?;
        let put_back = "UPDATE samples SET rejected = 0, set_aside_by = NULL WHERE set_aside_by = $1 AND subject_id = $2";
        self.run(sqlx::query(put_back).bind(id.0).bind(subject.0)).await?;
        Ok(found)
    }

    /// Gives a subject the name, external id, metadata and expiry of `row`, and erases the old ones.
    pub async fn update_subject(&mut self, row: Subject) -> Result<(), StoreError> {
        let update =
            "UPDATE subjects SET name = $1, external_id = $2, metadata = $3, expires = $4 WHERE id = $5";
        let statement = sqlx::query(update).bind(row.name).bind(row.external_id);
        self.erase(statement.bind(json!(row.metadata).to_string()).bind(row.expires).bind(row.id))
            .await
            .map(drop)
    }

    /// Gives all of one subject's samples and corrections to another, and erases the first.
    pub async fn merge_subjects(&mut self, from: SubjectId, into: SubjectId) -> Result<(), StoreError> {
        let statement = sqlx::query("UPDATE samples SET subject_id = $1 WHERE subject_id = $2");
        self.run(statement.bind(into.0).bind(from.0)).await?;
        self.delete_subject(from).await
    }

    /// Replaces a sample's features, if the sample still exists.
    pub async fn set_features(
        &mut self,
        id: SampleId,
        model: &str,
        features: &[f32],
    ) -> Result<(), StoreError> {
        let statement = sqlx::query("UPDATE samples SET model = $1, features = $2 WHERE id = $3");
        self.erase(statement.bind(model.to_owned()).bind(blob(features)).bind(id.0)).await.map(drop)
    }

    /// If the site holds this very token, binds it to the gallery that `token` is bound to, if any.
    pub async fn rebind_token(&mut self, token: &Token) -> Result<(), StoreError> {
        let Some(gallery) = token.gallery_id else { return Ok(()) };
        let statement = sqlx::query("UPDATE tokens SET gallery_id = $1 WHERE hash = $2");
        self.run(statement.bind(gallery).bind(token.hash.clone())).await.map(drop)
    }

    /// Revokes the token with this hash.
    pub async fn revoke_token(&mut self, hash: &str) -> Result<(), StoreError> {
        self.run(sqlx::query("UPDATE tokens SET revoked = 1 WHERE hash = $1").bind(hash.to_owned()))
            .await
            .map(drop)
    }

    pub(super) fn erases(&self) -> bool {
        self.erases
    }

    pub(super) async fn commit(mut self, entry: &AuditEntry) -> Result<(), StoreError> {
        let records = vec![Record::Audit(entry.clone())];
        for statement in insert::statements(records, self.version, self.reader.connection()) {
            self.run(statement).await?;
        }
        self.run(sqlx::query("UPDATE site SET next_id = $1").bind(self.next_id)).await?;
        within(WRITE_TIMEOUT, self.reader.tx.commit()).await
    }

    pub(super) async fn erase(&mut self, statement: Statement) -> Result<bool, StoreError> {
        self.erases = true;
        self.run(statement).await
    }

    /// Returns whether any row changed.
    pub(super) async fn run(&mut self, statement: Statement) -> Result<bool, StoreError> {
        Ok(within(WRITE_TIMEOUT, statement.execute(self.reader.connection())).await?.rows_affected() > 0)
    }
}

impl Deref for Writer {
    type Target = Reader;

    fn deref(&self) -> &Reader {
        &self.reader
    }
}

impl DerefMut for Writer {
    fn deref_mut(&mut self) -> &mut Reader {
        &mut self.reader
    }
}
