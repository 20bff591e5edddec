//! The queries that change the history.

use super::read::{COLUMNS, visit};
use super::{Retention, Visit, VisitBatch, VisitFace, VisitTables, list, sql};
use crate::id::SubjectId;
use crate::store::insert::{self, blob};
use crate::store::rows::Record;
use crate::store::{StoreError, Writer};

impl VisitTables<'_> {
    /// Adds visits. One that is there already stays as it is.
    pub async fn insert(&mut self, visits: Vec<(Visit, VisitFace)>) -> Result<(), StoreError> {
        let records =
            visits.into_iter().flat_map(|(row, face)| [Record::Visit(row), Record::VisitFace(face)]);
        for statement in insert::statements(records.collect(), 0, self.0) {
            self.run(statement).await?;
        }
        Ok(())
    }

    /// Moves a visit's end, but never back. Returns the visit as it is stored, unless it has been erased.
    pub async fn extend(&mut self, id: i64, ended: i64) -> Result<Option<Visit>, StoreError> {
        let query = format!(
            "UPDATE visits SET ended = CASE WHEN ended > $1 THEN ended ELSE $1 END WHERE id = $2 RETURNING {COLUMNS}"
        );
        Ok(self.all(sql(query).persistent(true).bind(ended).bind(id), visit).await?.pop())
    }

    /// Stores what a camera now takes a visit for, and its better `face` if there is one. A visit that an
    /// admin has confirmed stays as it is.
    pub async fn revise(&mut self, row: &Visit, face: Option<VisitFace>) -> Result<(), StoreError> {
        let query =
            "UPDATE visits SET outcome = $1, subject_id = $2, linked_id = $3, named = $4, liveness = $5,
                     pictured = $6, quality = $7, model = $8, bytes = $9, group_id = $10
                     WHERE id = $11 AND confirmed = 0";
        let statement = sqlx::query(query)
            .bind(row.outcome().name())
            .bind(row.subject_id)
            .bind(row.linked_id)
            .bind(i64::from(row.named))
            .bind(row.liveness.clone())
            .bind(row.pictured)
            .bind(f64::from(row.quality))
            .bind(row.model.clone())
            .bind(row.bytes)
            .bind(row.group_id)
            .bind(row.id);
        if let (1, Some(face)) = (self.run(statement).await?, face) {
            let query = "UPDATE visit_faces SET features = $1, geometry = $2, image = $3 WHERE visit_id = $4";
            let statement = sqlx::query(query).bind(blob(&face.features)).bind(blob(&face.geometry));
            self.run(statement.bind(face.image).bind(row.id)).await?;
        }
        Ok(())
    }

    /// Replaces a visit's features, unless `model` has computed them meanwhile.
    pub async fn set_features(&mut self, id: i64, model: &str, features: &[f32]) -> Result<(), StoreError> {
        let statement = sqlx::query("UPDATE visits SET model = $1 WHERE id = $2 AND model <> $1");
        if self.run(statement.bind(model.to_owned()).bind(id)).await? > 0 {
            let statement = sqlx::query("UPDATE visit_faces SET features = $1 WHERE visit_id = $2");
            self.run(statement.bind(blob(features)).bind(id)).await?;
        }
        Ok(())
    }

    /// Files visits under a subject, or as unknown, on an admin's word. A spoof stays a spoof.
    pub async fn confirm(&mut self, ids: &[i64], subject: Option<SubjectId>) -> Result<(), StoreError> {
        let change = match subject {
            Some(id) => format!("outcome = 'known', subject_id = {id}, linked_id = {id}, named = 1"),
            None => "outcome = 'unknown', subject_id = NULL, named = 0".to_owned(),
        };
        self.update(&format!("{change}, confirmed = 1"), ids, "outcome <> 'spoof'").await
    }

    /// Hides a subject's name on these visits of theirs, or shows it again.
    pub async fn hide_name(&mut self, ids: &[i64], subject: SubjectId, hide: bool) -> Result<(), StoreError> {
        let change = match hide {
            true => "outcome = 'unknown', subject_id = NULL",
            false => "outcome = 'known', subject_id = linked_id",
        };
        self.update(change, ids, &format!("named = 1 AND linked_id + 0 = {subject}")).await
    }

    /// Frees visits of every tie to a subject, so that they outlast the subject's deletion as unknown.
    pub async fn unlink(&mut self, ids: &[i64]) -> Result<(), StoreError> {
        let change = "outcome = 'unknown', subject_id = NULL, linked_id = NULL, named = 0";
        self.update(change, ids, "named = 1").await
    }

    /// Gives all of one subject's visits to another subject of the same gallery.
    pub async fn move_to(&mut self, from: SubjectId, to: SubjectId) -> Result<(), StoreError> {
        let statement = format!(
            "UPDATE visits SET linked_id = {to}, subject_id = CASE WHEN subject_id IS NOT NULL THEN {to} END
             WHERE linked_id = {from}"
        );
        self.run(sql(statement)).await.map(drop)
    }

    /// Stores a gallery's settings.
    pub async fn set_retention(&mut self, row: Retention) -> Result<(), StoreError> {
        self.run(sql(format!("DELETE FROM retentions WHERE gallery_id = {}", row.gallery_id))).await?;
        for statement in insert::statements(vec![Record::Retention(row)], 0, self.0) {
            self.run(statement).await?;
        }
        Ok(())
    }

    async fn update(&mut self, change: &str, ids: &[i64], condition: &str) -> Result<(), StoreError> {
        if !ids.is_empty() {
            self.run(sql(format!("UPDATE visits SET {change} WHERE id IN {} AND {condition}", list(ids))))
                .await?;
        }
        Ok(())
    }
}

impl VisitBatch {
    /// Erases visits.
    pub async fn delete(&mut self, ids: &[i64]) -> Result<(), StoreError> {
        if !ids.is_empty() {
            self.erases = true;
            self.reader.visits().run(deletion(ids)).await?;
        }
        Ok(())
    }
}

impl Writer {
    /// Erases visits.
    pub async fn delete_visits(&mut self, ids: &[i64]) -> Result<(), StoreError> {
        self.erase(deletion(ids)).await.map(drop)
    }
}

fn deletion(ids: &[i64]) -> crate::store::read::Statement {
    sql(format!("DELETE FROM visits WHERE id IN {}", list(ids)))
}
