//! Finding the visits in a span of time.
//!
//! The indexes order visits by their start. A visit that began before a span can still reach into it, so
//! each search reads from [`LONG_VISIT`] before the span, and takes the few longer visits from an index
//! of their own.

use std::cmp::Reverse;
use std::ops::Range;

use sqlx::Row;

use super::read::{COLUMNS, visit};
use super::{Outcome, Visit, VisitTables, sql};
use crate::id::{GalleryId, SubjectId};
use crate::store::StoreError;
use crate::store::read::Statement;

/// Ten minutes. It must equal the number in the index `long_visits`.
const LONG_VISIT: i64 = 600_000_000;

/// Which visits of a gallery to find.
#[derive(Clone)]
pub struct VisitFilter {
    /// The gallery.
    pub gallery: GalleryId,
    /// A visit must overlap this.
    pub span: Range<i64>,
    /// Only this camera's.
    pub camera: Option<String>,
    /// A visit must be of one of these, which must not overlap.
    pub who: Vec<Who>,
}

/// Whose visits to find. Each kind has an index.
#[derive(Clone, Copy, PartialEq)]
pub enum Who {
    /// Everybody's with this outcome.
    Outcome(Outcome),
    /// One subject of the filter's gallery.
    Subject(SubjectId),
    /// One unknown face, by its group.
    Stranger(i64),
}

/// Some visits of one subject, taken together.
pub struct Presence {
    /// Who.
    pub subject: SubjectId,
    /// The earliest start.
    pub first: i64,
    /// The latest end.
    pub last: i64,
    /// How many visits.
    pub visits: i64,
}

/// The unknown visits of one face, taken together.
pub struct Stranger {
    /// Their group.
    pub group: i64,
    /// The earliest start.
    pub first: i64,
    /// The latest start.
    pub last: i64,
    /// How many visits.
    pub visits: i64,
}

impl Who {
    /// The visits that are of both, unless there can be none.
    pub fn and(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::Outcome(Outcome::Known), Self::Subject(_))
            | (Self::Outcome(Outcome::Unknown), Self::Stranger(_)) => Some(other),
            (Self::Subject(_), Self::Outcome(Outcome::Known))
            | (Self::Stranger(_), Self::Outcome(Outcome::Unknown)) => Some(self),
            _ => (self == other).then_some(self),
        }
    }
}

impl VisitFilter {
    /// Every visit of a gallery.
    pub fn all(gallery: GalleryId) -> Self {
        Self { gallery, span: 0..i64::MAX, camera: None, who: Outcome::ALL.map(Who::Outcome).into() }
    }

    fn condition(&self, who: Who) -> String {
        let (gallery, camera) = (self.gallery, self.on_camera());
        // Adding zero keeps the planner from an index that starts with the gallery.
        match who {
            Who::Outcome(outcome) => {
                format!("gallery_id = {gallery} AND outcome = '{}'{camera}", outcome.name())
            }
            Who::Subject(subject) => format!("subject_id = {subject}{camera}"),
            Who::Stranger(group) => {
                format!("group_id = {group} AND outcome = 'unknown' AND gallery_id + 0 = {gallery}{camera}")
            }
        }
    }

    /// The joining of nothing keeps the planner from the index of cameras, where another is narrower.
    fn on_camera(&self) -> &'static str {
        let by_outcome = self.who.iter().all(|who| matches!(who, Who::Outcome(_)));
        match self.camera {
            Some(_) if by_outcome => " AND camera = $1",
            Some(_) => " AND camera || '' = $1",
            None => "",
        }
    }

    /// The condition for the visits that began within the span or shortly before it.
    fn near_span(&self) -> String {
        let Range { start, end } = self.span;
        format!("started >= {} AND started < {end} AND ended >= {start}", start - LONG_VISIT)
    }

    /// The condition for the rest, of which `also` must hold. `CASE` hides that from the planner.
    fn long_before_span(&self, also: &str) -> String {
        let (gallery, start) = (self.gallery, self.span.start);
        format!(
            "gallery_id = {gallery} AND ended - started > {LONG_VISIT} AND ended >= {start}
             AND CASE WHEN started < {} AND ({also}) THEN 1 ELSE 0 END = 1",
            start - LONG_VISIT
        )
    }

    fn statement(&self, text: String) -> Statement {
        self.camera.iter().fold(sql(text), |statement, camera| statement.bind(camera.clone()))
    }
}

impl VisitTables<'_> {
    /// Up to `limit` visits, the latest start first. With `before`, only those after the visit with that
    /// start and id.
    pub async fn find(
        &mut self,
        filter: &VisitFilter,
        before: Option<(i64, i64)>,
        limit: usize,
    ) -> Result<Vec<Visit>, StoreError> {
        let (started, id) = before.unwrap_or((i64::MAX, i64::MAX));
        // The planner ends its range at only one of two upper bounds, so they are made into one.
        let end = filter.span.end.min(started.saturating_add(1));
        let filter = VisitFilter { span: filter.span.start..end, ..filter.clone() };
        let mut conditions = Vec::from_iter(filter.who.iter().map(|&who| filter.condition(who)));
        let long = (filter.span.start > 0 && !conditions.is_empty()).then(|| {
            filter.long_before_span(&format!("started < {end} AND (({}))", conditions.join(") OR (")))
        });
        conditions.iter_mut().for_each(|condition| *condition += &format!(" AND {}", filter.near_span()));

        let mut found = Vec::new();
        for condition in conditions.into_iter().chain(long) {
            let query = format!(
                "SELECT {COLUMNS} FROM visits WHERE {condition} AND (started <> {started} OR id < {id})
                 ORDER BY started DESC, id DESC LIMIT {limit}"
            );
            found.extend(self.all(filter.statement(query), visit).await?);
        }
        found.sort_by_key(|visit| Reverse((visit.started, visit.id)));
        found.truncate(limit);
        Ok(found)
    }

    /// Up to `limit` unknown faces that have `min_visits` within the filter's span and on its camera, the latest
    /// start first. With `before`, only those after the face with that latest start and group.
    pub async fn strangers(
        &mut self,
        filter: &VisitFilter,
        min_visits: u32,
        before: Option<(i64, i64)>,
        limit: usize,
    ) -> Result<Vec<Stranger>, StoreError> {
        let (last, group) = before.unwrap_or((i64::MAX, i64::MAX));
        let (gallery, Range { start, end }) = (filter.gallery, filter.span.clone());
        // Without these two conditions, the index of groups holds all that the query needs.
        let mut also = if start > 0 { format!(" AND ended >= {start}") } else { String::new() };
        also.extend(filter.camera.as_ref().map(|_| " AND camera || '' = $1"));
        let query = format!(
            "SELECT group_id, MIN(started), MAX(started), COUNT(*) FROM visits
             WHERE outcome = 'unknown' AND gallery_id + 0 = {gallery} AND started < {end}{also}
             GROUP BY group_id
             HAVING COUNT(*) >= {min_visits} AND (MAX(started), group_id) < ({last}, {group})
             ORDER BY MAX(started) DESC, group_id DESC LIMIT {limit}"
        );
        self.all(filter.statement(query), |row| {
            let (first, last) = (row.try_get(1)?, row.try_get(2)?);
            Ok(Stranger { group: row.try_get(0)?, first, last, visits: row.try_get(3)? })
        })
        .await
    }

    /// The visits of each subject, or only of `subject`, within the filter's span and on its camera. A
    /// subject may be listed twice.
    pub async fn presence(
        &mut self,
        filter: &VisitFilter,
        subject: Option<SubjectId>,
    ) -> Result<Vec<Presence>, StoreError> {
        let mut also = "subject_id IS NOT NULL".to_owned();
        also.extend(subject.map(|subject| format!(" AND subject_id = {subject}")));
        also.extend(filter.camera.as_ref().map(|_| " AND camera || '' = $1"));
        let totals = "MIN(started), MAX(ended), COUNT(*)";
        // SQLite keeps the order of a cross join, and so reads each subject's visits from one index.
        let near = format!(
            "SELECT subjects.id, {totals} FROM subjects CROSS JOIN visits
             WHERE subjects.gallery_id = {} AND subject_id = subjects.id AND {} AND {also} GROUP BY subjects.id",
            filter.gallery,
            filter.near_span()
        );
        let long = filter.long_before_span(&also);
        let long =
            format!("SELECT subject_id + 0, {totals} FROM visits WHERE {long} GROUP BY subject_id + 0");
        self.all(filter.statement(format!("{near} UNION ALL {long}")), |row| {
            let subject = SubjectId(row.try_get(0)?);
            Ok(Presence { subject, first: row.try_get(1)?, last: row.try_get(2)?, visits: row.try_get(3)? })
        })
        .await
    }
}
