//! The latest visits in groups, as faces to enrol people from.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::capture::{Capture, stored_crop};
use super::enroll::{EnrollOutcome, EnrollTarget, Enrolled, Enrollment};
use super::history::{History, ListedVisit, crop_row, find_visits, numbers};
use super::limits::{self, at_most, check_picture_count};
use super::{Error, SubjectRef};
use crate::access::{Caller, Permission};
use crate::gallery::Gallery;
use crate::id::VisitId;
use crate::pipeline::review::Options;
use crate::store::visits::{Outcome, Visit, VisitFace, VisitFilter};

/// How many of the latest visits are listed, unless the daemon keeps a set number.
const USUAL_COUNT: usize = 500;

/// The operations on the faces of visits.
pub struct Sightings {
    pub(super) history: History,
    enrollment: Enrollment,
}

impl Sightings {
    pub(super) fn new(history: History, enrollment: Enrollment) -> Self {
        Self { history, enrollment }
    }

    /// A gallery's latest visits, or `None` if the daemon keeps none. Each group is of one subject or one
    /// unknown face, and the most recently seen come first. Unless `only` is empty, it says which to list.
    pub async fn list(
        &self,
        caller: &Caller,
        gallery: &str,
        only: Vec<VisitId>,
        crops: bool,
    ) -> Result<Option<Vec<Vec<ListedVisit>>>, Error> {
        let (gallery, keeper) =
            (self.history.gallery(caller, Permission::View, gallery).await?, &self.history.keeper);
        at_most(limits::MAX_IMAGES_PER_REQUEST, "sightings in one request", only.len())?;
        if !keeper.config.is_enabled() {
            return Ok(None);
        }
        let mut reader = keeper.replica.store.read().await?;
        let mut rows = if only.is_empty() {
            let count = keeper.config.max_count.unwrap_or(USUAL_COUNT);
            reader.visits().find(&VisitFilter::all(gallery.id), None, count).await?
        } else {
            reader.visits().get(&numbers(&only)).await?
        };
        rows.retain(|row| row.gallery_id == gallery.id.0);
        rows.sort_by_key(|row| Reverse(row.pictured));
        let crops = if crops { limits::MAX_IMAGES_PER_REQUEST } else { 0 };
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for visit in ListedVisit::of(&mut reader, &gallery, rows, crops).await? {
            groups.entry(visit.row.subject_id.ok_or(visit.row.group_id)).or_default().push(visit);
        }
        let mut groups = Vec::from_iter(groups.into_values());
        groups.sort_by_key(|group| Reverse(group[0].row.pictured));
        Ok(Some(groups))
    }

    /// Enrols the faces of visits as samples of a new or existing subject. It also returns the other
    /// unknown visits of the same face, which the caller may want to name.
    pub async fn enroll(
        &self,
        caller: &Caller,
        gallery: &str,
        subject: SubjectRef<'_>,
        ids: &[VisitId],
        force: bool,
    ) -> Result<(Enrolled, Vec<i64>), Error> {
        let (gallery, keeper) =
            (self.history.gallery(caller, Permission::Edit, gallery).await?, &self.history.keeper);
        let (target, extractor) = (EnrollTarget { subject, ..EnrollTarget::default() }, gallery.extractor);
        check_picture_count("sightings", ids.len())?;
        let mut crops = Vec::new();
        for (visit, face) in self.faces(&gallery, ids).await? {
            crops.push((visit.outcome() != Outcome::Spoof).then_some(stored_crop(crop_row(face))?));
        }
        let captures = keeper.stills.run_each(crops, move |worker, crop| {
            Ok(Capture::of_crop(worker, crop.ok_or(EnrollOutcome::Spoof)?, extractor)?)
        });
        let options = Options { force, from_video: false };
        let enrolled = self.enrollment.admit(caller, &gallery, &target, captures.await, options).await?;

        // From now on these visits are the subject's, and are erased with them. A duplicate was left out
        // only because the subject has this very picture already.
        let is_theirs = |outcome: &EnrollOutcome| {
            outcome.sample().is_some() || matches!(outcome, EnrollOutcome::Duplicate)
        };
        let theirs = ids.iter().zip(&enrolled.outcomes).filter(|(_, outcome)| is_theirs(outcome));
        let theirs = Vec::from_iter(theirs.map(|(&id, _)| id));
        let Some(subject) = enrolled.subject.as_ref().filter(|_| !theirs.is_empty()) else {
            return Ok((enrolled, Vec::new()));
        };
        let mut earlier = self.history.file_enrolled(&theirs, subject.id).await?;
        earlier.truncate(limits::MAX_PAGE_SIZE);
        Ok((enrolled, earlier))
    }

    /// The visits with these ids and their faces, in that order.
    pub(super) async fn faces(
        &self,
        gallery: &Gallery,
        ids: &[VisitId],
    ) -> Result<Vec<(Visit, VisitFace)>, Error> {
        let mut reader = self.history.keeper.replica.store.read().await?;
        let visits = find_visits(&mut reader, gallery, ids).await?;
        let faces = reader.visits().faces(&numbers(ids)).await?;
        let with_face = |visit: Visit| {
            let face = faces.iter().find(|face| face.visit_id == visit.id).cloned().unwrap_or_default();
            (visit, face)
        };
        Ok(visits.into_iter().map(with_face).collect())
    }
}
