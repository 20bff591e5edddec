//! The other queries that read the history.

use sqlx::Row;
use sqlx::any::AnyRow;

use super::{Outcome, Retention, Visit, VisitFace, VisitTables, list, sql};
use crate::id::{GalleryId, SubjectId};
use crate::store::StoreError;
use crate::store::bulk::{self, Columns};
use crate::store::read::pair;

pub(super) const COLUMNS: &str = "id, gallery_id, camera, track, live, started, ended, subject_id, linked_id, \
    named, confirmed, group_id, liveness, pictured, quality, model, bytes, link_key";
/// How many visits one step of a walk through the table reads.
const WALK_STEP: usize = 256;

/// How far back a gallery's history goes.
pub struct OldestVisits {
    /// The gallery.
    pub gallery: GalleryId,
    /// The earliest start, if it has any visit.
    pub started: Option<i64>,
}

/// A subject's latest visit to a live camera.
pub struct LastVisit {
    /// Who.
    pub subject: SubjectId,
    /// When it ended.
    pub ended: i64,
    /// Where it was.
    pub camera: String,
}

impl VisitTables<'_> {
    /// Those of these visits that are kept, in order of id.
    pub async fn get(&mut self, ids: &[i64]) -> Result<Vec<Visit>, StoreError> {
        let query = format!("SELECT {COLUMNS} FROM visits WHERE id IN {} ORDER BY id", list(ids));
        self.all(sql(query), visit).await
    }

    /// The faces of these visits, in order of id.
    pub async fn faces(&mut self, ids: &[i64]) -> Result<Vec<VisitFace>, StoreError> {
        let query = format!(
            "SELECT visit_id, features, geometry, image FROM visit_faces WHERE visit_id IN {} ORDER BY visit_id",
            list(ids)
        );
        self.all(sql(query), |row| {
            let (features, geometry) = (row.floats(1)?, row.floats(2)?);
            Ok(VisitFace { visit_id: row.try_get(0)?, features, geometry, image: row.try_get(3)? })
        })
        .await
    }

    /// The ids and features of those of these visits whose features `model` computed.
    pub async fn features(&mut self, ids: &[i64], model: &str) -> Result<Vec<(i64, Vec<f32>)>, StoreError> {
        let query = format!(
            "SELECT id, features, model FROM visits JOIN visit_faces ON visit_id = id WHERE id IN {}",
            list(ids)
        );
        let face = |row: &dyn Columns| Ok(((row.integer(0)?, row.floats(1)?), row.text(2)?));
        let faces = bulk::all(self.0, query, Vec::new(), face).await?;
        Ok(faces.into_iter().filter(|(_, made_by)| made_by == model).map(|(face, _)| face).collect())
    }

    /// The next few visits of all galleries after the id `after`.
    pub async fn next(&mut self, after: i64) -> Result<Vec<Visit>, StoreError> {
        let query = format!("SELECT {COLUMNS} FROM visits WHERE id > {after} ORDER BY id LIMIT {WALK_STEP}");
        self.all(sql(query), visit).await
    }

    /// The ids of the next few visits of a gallery whose features `model` did not compute.
    pub async fn next_of_other_models(
        &mut self,
        gallery: GalleryId,
        model: &str,
        after: i64,
    ) -> Result<Vec<i64>, StoreError> {
        let query = format!(
            "SELECT id FROM visits WHERE id > {after} AND gallery_id + 0 = {gallery} AND model <> $1
             ORDER BY id LIMIT 32"
        );
        self.all(sql(query).bind(model.to_owned()), number).await
    }

    /// The id of each of a gallery's visits that show no name, and when its picture was taken.
    pub async fn nameless(&mut self, gallery: GalleryId) -> Result<Vec<(i64, i64)>, StoreError> {
        let query = format!(
            "SELECT id, pictured FROM visits WHERE gallery_id = {gallery} AND outcome IN ('unknown', 'spoof')"
        );
        bulk::all(self.0, query, Vec::new(), pair).await
    }

    /// The ids of the unknown visits that are in one group with any of these, the latest first.
    pub async fn grouped_with(&mut self, ids: &[i64]) -> Result<Vec<i64>, StoreError> {
        let query = format!(
            "SELECT id FROM visits WHERE outcome = 'unknown'
             AND group_id IN (SELECT group_id FROM visits WHERE id IN {}) ORDER BY started DESC",
            list(ids)
        );
        self.all(sql(query), number).await
    }

    /// The id of each of a gallery's latest `limit` groups of unknown visits, with that of its first visit
    /// that is still kept. Only groups whose id is above `after` are listed.
    pub async fn groups(
        &mut self,
        gallery: GalleryId,
        after: i64,
        limit: usize,
    ) -> Result<Vec<(i64, i64)>, StoreError> {
        let query = format!(
            "SELECT group_id, MIN(id) FROM visits
             WHERE outcome = 'unknown' AND gallery_id + 0 = {gallery} AND group_id > {after}
             GROUP BY group_id ORDER BY group_id DESC LIMIT {limit}"
        );
        bulk::all(self.0, query, Vec::new(), pair).await
    }

    /// The id of each visit that was given a subject's name, and whether a correction hides that name now.
    pub async fn named_as(&mut self, subject: SubjectId) -> Result<Vec<(i64, bool)>, StoreError> {
        let query = format!("SELECT id, subject_id FROM visits WHERE linked_id = {subject} AND named = 1");
        self.all(sql(query), |row| Ok((row.try_get(0)?, row.try_get::<Option<i64>, _>(1)?.is_none()))).await
    }

    /// The subjects whose name a correction hides on some visit.
    pub async fn corrected_subjects(&mut self) -> Result<Vec<i64>, StoreError> {
        let query = "SELECT DISTINCT linked_id FROM visits WHERE named = 1 AND subject_id IS NULL";
        self.all(sqlx::query(query), number).await
    }

    /// Each subject's latest visit to a live camera, for those of these subjects who have one.
    pub async fn last_visits(&mut self, subjects: &[i64]) -> Result<Vec<LastVisit>, StoreError> {
        let query = format!(
            "SELECT subject_id, ended, camera FROM visits WHERE id IN (
                 SELECT (SELECT id FROM visits WHERE subject_id = subjects.id AND live = 1 ORDER BY started DESC LIMIT 1)
                 FROM subjects WHERE subjects.id IN {}
             )",
            list(subjects)
        );
        self.all(sql(query), |row| {
            Ok(LastVisit {
                subject: SubjectId(row.try_get(0)?),
                ended: row.try_get(1)?,
                camera: row.try_get(2)?,
            })
        })
        .await
    }

    /// The settings of the galleries that have any.
    pub async fn retentions(&mut self) -> Result<Vec<Retention>, StoreError> {
        self.all(sqlx::query("SELECT gallery_id, upgraded, max_age, max_bytes FROM retentions"), |row| {
            let (max_age, max_bytes) = (row.try_get(2)?, row.try_get(3)?);
            Ok(Retention { gallery_id: row.try_get(0)?, upgraded: flag(row, 1)?, max_age, max_bytes })
        })
        .await
    }

    /// How many visits a gallery has, and how many bytes they take.
    pub async fn totals(&mut self, gallery: GalleryId) -> Result<(i64, i64), StoreError> {
        let query = format!(
            "SELECT COUNT(*), CAST(COALESCE(SUM(bytes), 0) AS BIGINT) FROM visits WHERE gallery_id = {gallery}"
        );
        Ok(bulk::all(self.0, query, Vec::new(), pair).await?.pop().unwrap_or_default())
    }

    /// How far back each gallery's history goes.
    pub async fn oldest(&mut self) -> Result<Vec<OldestVisits>, StoreError> {
        let earliest = Outcome::ALL.map(|outcome| {
            let outcome = outcome.name();
            format!(
                "(SELECT MIN(started) FROM visits WHERE gallery_id = galleries.id AND outcome = '{outcome}')"
            )
        });
        self.all(sql(format!("SELECT id, {} FROM galleries", earliest.join(", "))), |row| {
            let starts: [Option<i64>; 3] = [row.try_get(1)?, row.try_get(2)?, row.try_get(3)?];
            Ok(OldestVisits {
                gallery: GalleryId(row.try_get(0)?),
                started: starts.into_iter().flatten().min(),
            })
        })
        .await
    }

    /// The ids of up to `limit` cameras that have a visit in a gallery.
    pub async fn cameras(&mut self, gallery: GalleryId, limit: usize) -> Result<Vec<String>, StoreError> {
        // This leaps from each camera to the next in their index, where DISTINCT would read every visit.
        let query = format!(
            "WITH RECURSIVE seen (id) AS (
                 SELECT MIN(camera) FROM visits
                 UNION ALL
                 SELECT (SELECT MIN(camera) FROM visits WHERE camera > seen.id) FROM seen WHERE seen.id IS NOT NULL
             )
             SELECT id FROM seen
             WHERE (SELECT MIN(outcome) FROM visits WHERE camera = seen.id AND gallery_id = {gallery}) IS NOT NULL
             LIMIT {limit}"
        );
        self.all(sql(query), |row| row.try_get(0)).await
    }

    /// The ids and sizes of a gallery's oldest visits that ended before `time`, oldest first.
    pub async fn ended_before(
        &mut self,
        gallery: GalleryId,
        time: i64,
    ) -> Result<Vec<(i64, i64)>, StoreError> {
        let mut found = Vec::new();
        for outcome in Outcome::ALL.map(Outcome::name) {
            let query = format!(
                "SELECT started, id, bytes FROM visits
                 WHERE gallery_id = {gallery} AND outcome = '{outcome}' AND started < {time} AND ended < {time}
                 ORDER BY started LIMIT {WALK_STEP}"
            );
            found.extend(self.all(sql(query), |row| Ok((pair(row)?, row.try_get::<i64, _>(2)?))).await?);
        }
        found.sort_unstable();
        Ok(found.into_iter().take(WALK_STEP).map(|((_, id), bytes)| (id, bytes)).collect())
    }

    /// The ids of some of the visits that are older than the site's newest `count`.
    pub async fn beyond_newest(&mut self, count: usize) -> Result<Vec<i64>, StoreError> {
        let query = format!("SELECT id FROM visits ORDER BY id DESC LIMIT {WALK_STEP} OFFSET {count}");
        self.all(sql(query), number).await
    }
}

pub(super) fn visit(row: &AnyRow) -> sqlx::Result<Visit> {
    Ok(Visit {
        id: row.try_get(0)?,
        gallery_id: row.try_get(1)?,
        camera: row.try_get(2)?,
        track: row.try_get(3)?,
        live: flag(row, 4)?,
        started: row.try_get(5)?,
        ended: row.try_get(6)?,
        subject_id: row.try_get(7)?,
        linked_id: row.try_get(8)?,
        named: flag(row, 9)?,
        confirmed: flag(row, 10)?,
        group_id: row.try_get(11)?,
        liveness: row.try_get(12)?,
        pictured: row.try_get(13)?,
        quality: row.try_get::<f64, _>(14)? as f32,
        model: row.try_get(15)?,
        bytes: row.try_get(16)?,
        link_key: row.try_get(17)?,
    })
}

fn flag(row: &AnyRow, column: usize) -> sqlx::Result<bool> {
    Ok(row.try_get::<i64, _>(column)? != 0)
}

fn number(row: &AnyRow) -> sqlx::Result<i64> {
    row.try_get(0)
}
