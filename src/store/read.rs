//! The queries that read.

use std::ops::RangeInclusive;

use sqlx::any::{AnyArguments, AnyRow};
use sqlx::query::Query;
use sqlx::{Any, AnyConnection, Row, Transaction};

use super::bulk::{self, Columns};
use super::rows::{AuditEntry, Crop, Gallery, Person, Sample, Subject, Token};
use super::{READ_TIMEOUT, StoreError, within};
use crate::id::{GalleryId, SampleId, SubjectId};

pub(super) type Statement = Query<'static, Any, AnyArguments>;

macro_rules! select_audit {
    ($rest:literal) => {
        sqlx::query(concat!(
            "SELECT time, id, actor, action, target, subject_id, request_key, merged_id FROM audit ",
            $rest
        ))
    };
}

/// A view of the database at one moment.
pub struct Reader {
    pub(super) tx: Transaction<'static, Any>,
}

impl Reader {
    pub(super) fn new(tx: Transaction<'static, Any>) -> Self {
        Self { tx }
    }

    pub(super) fn connection(&mut self) -> &mut AnyConnection {
        &mut self.tx
    }

    /// Ends the view now. Dropping it does so a little later.
    pub async fn end(self) -> Result<(), StoreError> {
        within(READ_TIMEOUT, self.tx.rollback()).await
    }

    /// The number of changes made so far.
    pub async fn version(&mut self) -> Result<i64, StoreError> {
        within(READ_TIMEOUT, sqlx::query_scalar("SELECT version FROM site").fetch_one(self.connection()))
            .await
    }

    /// The change that made `version` and those after it, in order, `limit` at most.
    pub async fn changes_from(&mut self, version: i64, limit: i64) -> Result<Vec<AuditEntry>, StoreError> {
        let query = select_audit!("WHERE version >= $1 AND version > 0 ORDER BY version LIMIT $2");
        self.all(query.bind(version).bind(limit), audit_entry).await
    }

    /// Whether a change has been made here with this idempotency key.
    pub async fn has_request_key(&mut self, request_key: &str) -> Result<bool, StoreError> {
        let query = select_audit!("WHERE request_key = $1 AND version > 0 LIMIT 1");
        Ok(!self.all(query.bind(request_key.to_owned()), audit_entry).await?.is_empty())
    }

    /// Whether the change that `entry` records was made on this site, and not brought in by a restore.
    pub(super) async fn made_here(&mut self, entry: &AuditEntry) -> Result<bool, StoreError> {
        let query = select_audit!("WHERE time = $1 AND id = $2 AND version > 0");
        Ok(!self.all(query.bind(entry.time).bind(entry.id), audit_entry).await?.is_empty())
    }

    /// The last change that was made on this site.
    pub async fn last_change(&mut self) -> Result<Option<AuditEntry>, StoreError> {
        let version = self.version().await?;
        Ok(self.changes_from(version, 1).await?.pop())
    }

    /// The id and the time of creation of every subject and sample.
    pub(super) async fn creation_times(&mut self) -> Result<Vec<(i64, i64)>, StoreError> {
        let query = "SELECT id, created FROM subjects UNION ALL SELECT id, created FROM samples";
        bulk::all(self.connection(), query.to_owned(), Vec::new(), pair).await
    }

    /// Up to `limit` audit entries before the given time and id, newest first.
    pub async fn audit(&mut self, before: (i64, i64), limit: i64) -> Result<Vec<AuditEntry>, StoreError> {
        let query = select_audit!("WHERE (time, id) < ($1, $2) ORDER BY time DESC, id DESC LIMIT $3");
        self.all(query.bind(before.0).bind(before.1).bind(limit), audit_entry).await
    }

    /// The audit entries that concern a subject, oldest first.
    pub async fn audit_of(&mut self, subject: SubjectId) -> Result<Vec<AuditEntry>, StoreError> {
        self.all(select_audit!("WHERE subject_id = $1 ORDER BY time, id").bind(subject.0), audit_entry).await
    }

    /// The subject who has this sample, in whichever gallery.
    pub async fn owner_of(&mut self, sample: SampleId) -> Result<Option<SubjectId>, StoreError> {
        let query = sqlx::query("SELECT subject_id FROM samples WHERE id = $1 AND rejected = 0");
        Ok(self.all(query.bind(sample.0), |row| row.try_get(0).map(SubjectId)).await?.pop())
    }

    /// Every gallery.
    pub async fn galleries(&mut self) -> Result<Vec<Gallery>, StoreError> {
        self.all(
            sqlx::query("SELECT id, name, extractor, stranger_rate, created FROM galleries ORDER BY id"),
            |row| {
                Ok(Gallery {
                    id: row.try_get(0)?,
                    name: row.try_get(1)?,
                    extractor: row.try_get(2)?,
                    stranger_rate: row.try_get(3)?,
                    created: row.try_get(4)?,
                })
            },
        )
        .await
    }

    /// Every token, revoked ones included.
    pub async fn tokens(&mut self) -> Result<Vec<Token>, StoreError> {
        let query = "SELECT hash, name, role, gallery, cameras, created, revoked, gallery_id, expires
                     FROM tokens ORDER BY created";
        self.all(sqlx::query(query), |row| {
            Ok(Token {
                hash: row.try_get(0)?,
                name: row.try_get(1)?,
                role: row.try_get(2)?,
                gallery: row.try_get(3)?,
                cameras: row.try_get::<String, _>(4)?.lines().map(str::to_owned).collect(),
                created: row.try_get(5)?,
                revoked: row.try_get::<i64, _>(6)? != 0,
                gallery_id: row.try_get(7)?,
                expires: row.try_get(8)?,
            })
        })
        .await
    }

    /// The subject with this id.
    pub async fn person(&mut self, id: SubjectId) -> Result<Option<Person>, StoreError> {
        Ok(self.people_in(id.0..=id.0).await?.pop())
    }

    /// The next few subjects of all galleries, in order of id. `after` moves on past them, and the
    /// result is `None` at the end.
    pub async fn next_people(&mut self, after: &mut i64) -> Result<Option<Vec<Person>>, StoreError> {
        let people = self.people_in(after.saturating_add(1)..=i64::MAX).await?;
        let Some(last) = people.last() else { return Ok(None) };
        *after = last.subject.id;
        Ok(Some(people))
    }

    async fn people_in(&mut self, ids: RangeInclusive<i64>) -> Result<Vec<Person>, StoreError> {
        let query = "SELECT id, gallery_id, created, name, external_id, metadata, expires FROM subjects
                     WHERE id BETWEEN $1 AND $2 ORDER BY id LIMIT 256";
        let mut people =
            bulk::all(self.connection(), query.to_owned(), vec![*ids.start(), *ids.end()], person).await?;
        let Some(last) = people.last() else { return Ok(people) };

        let query =
            "SELECT id, subject_id, created, rejected, quality, model, features, set_aside_by FROM samples
                     WHERE subject_id BETWEEN $1 AND $2 ORDER BY subject_id, id";
        let owners = vec![*ids.start(), last.subject.id];
        for sample in bulk::all(self.connection(), query.to_owned(), owners, sample).await? {
            match people.binary_search_by_key(&sample.subject_id, |person| person.subject.id) {
                Ok(owner) if sample.is_intact() => people[owner].samples.push(sample),
                _ => return Err(StoreError::Damaged(format!("sample {} cannot be read", sample.id))),
            }
        }
        Ok(people)
    }

    /// The crops of those samples of a subject whose ids are in a range, in order of id.
    pub async fn crops(
        &mut self,
        subject: SubjectId,
        samples: RangeInclusive<SampleId>,
    ) -> Result<Vec<Crop>, StoreError> {
        let query = "SELECT sample_id, geometry, image FROM samples JOIN crops ON sample_id = id
                     WHERE subject_id = $1 AND id BETWEEN $2 AND $3 ORDER BY id";
        self.all(sqlx::query(query).bind(subject.0).bind(samples.start().0).bind(samples.end().0), |row| {
            Ok(Crop { sample_id: row.try_get(0)?, geometry: row.floats(1)?, image: row.try_get(2)? })
        })
        .await
    }

    /// Whether any sample in a gallery has features from a model other than `model`.
    pub async fn mixes_models(&mut self, gallery: GalleryId, model: &str) -> Result<bool, StoreError> {
        let query = "SELECT samples.id FROM samples JOIN subjects ON subject_id = subjects.id
                     WHERE gallery_id = $1 AND model <> $2 LIMIT 1";
        let found =
            sqlx::query(query).bind(gallery.0).bind(model.to_owned()).fetch_optional(self.connection());
        Ok(within(READ_TIMEOUT, found).await?.is_some())
    }

    pub(super) async fn all<T>(
        &mut self,
        query: Statement,
        convert: fn(&AnyRow) -> sqlx::Result<T>,
    ) -> Result<Vec<T>, StoreError> {
        let rows = within(READ_TIMEOUT, query.fetch_all(self.connection())).await?;
        Ok(rows.iter().map(convert).collect::<Result<_, _>>()?)
    }
}

fn person(row: &dyn Columns) -> sqlx::Result<Person> {
    let subject = Subject {
        id: row.integer(0)?,
        gallery_id: row.integer(1)?,
        created: row.integer(2)?,
        name: row.text(3)?,
        external_id: row.optional_text(4)?,
        metadata: serde_json::from_str(&row.text(5)?)
            .map_err(|_| sqlx::Error::Decode("the metadata is not JSON".into()))?,
        expires: row.optional_integer(6)?,
    };
    Ok(Person { subject, samples: Vec::new() })
}

fn sample(row: &dyn Columns) -> sqlx::Result<Sample> {
    Ok(Sample {
        id: row.integer(0)?,
        subject_id: row.integer(1)?,
        created: row.integer(2)?,
        rejected: row.integer(3)? != 0,
        quality: row.real(4)? as f32,
        model: row.text(5)?,
        features: row.floats(6)?,
        set_aside_by: row.optional_integer(7)?,
    })
}

fn audit_entry(row: &AnyRow) -> sqlx::Result<AuditEntry> {
    Ok(AuditEntry {
        time: row.try_get(0)?,
        id: row.try_get(1)?,
        actor: row.try_get(2)?,
        action: row.try_get(3)?,
        target: row.try_get(4)?,
        subject_id: Some(row.try_get(5)?).filter(|&id| id != 0),
        request_key: row.try_get(6)?,
        merged_id: row.try_get(7)?,
    })
}

/// A row of two integers.
pub(super) fn pair(row: &dyn Columns) -> sqlx::Result<(i64, i64)> {
    Ok((row.integer(0)?, row.integer(1)?))
}
