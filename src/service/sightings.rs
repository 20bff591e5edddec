//! Listing what cameras saw, and enrolling people from it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::Error;
use super::capture::Capture;
use super::enroll::{EnrollOutcome, Enrolled, Enrollment};
use super::limits::{self, at_most, check_picture_count};
use super::replica::Replica;
use super::request::subject_name;
use crate::access::{Caller, Permission};
use crate::classify::open_set::Recognizer;
use crate::gallery::Gallery;
use crate::history::{Sighting, SightingLog};
use crate::id::SightingId;
use crate::name::Name;
use crate::pipeline::Pool;
use crate::pipeline::camera::Portrait;
use crate::pipeline::review::Options;

/// The sightings of one subject, or of one unknown face, newest first.
pub struct SightingGroup {
    /// Who it is, if known.
    pub subject: Option<Name>,
    /// Never empty.
    pub sightings: Vec<ListedSighting>,
}

/// One sighting in a listing.
pub struct ListedSighting {
    /// As it was when listed.
    pub sighting: Sighting,
    /// Whether the response holds its picture.
    pub with_crop: bool,
}

/// The operations on sightings.
pub struct Sightings {
    pub(super) replica: Arc<Replica>,
    pub(super) stills: Pool,
    log: Arc<SightingLog>,
    enrollment: Enrollment,
}

impl Sightings {
    pub(super) fn new(
        replica: Arc<Replica>,
        stills: Pool,
        log: Arc<SightingLog>,
        enrollment: Enrollment,
    ) -> Self {
        Self { replica, stills, log, enrollment }
    }

    /// A gallery's sightings in groups, the most recently seen first, or `None` if none are kept.
    /// Unless `only` is empty, it says which to list.
    pub async fn list(
        &self,
        caller: &Caller,
        gallery: &str,
        only: Vec<SightingId>,
        crops: bool,
    ) -> Result<Option<Vec<SightingGroup>>, Error> {
        let gallery = self.replica.gallery(caller, Permission::View, gallery)?;
        at_most(limits::MAX_IMAGES_PER_REQUEST, "sightings in one request", only.len())?;
        if !self.log.is_enabled() {
            return Ok(None);
        }
        let log = self.log.clone();
        let work = move |_: &mut _| {
            let mut sightings = log.of(&gallery);
            group_unknown(&mut sightings, gallery.recognizer()?, &log);
            sightings.retain(|sighting| only.is_empty() || only.contains(&sighting.id));
            sightings.sort_by_key(|sighting| Reverse(sighting.time));
            let mut groups = BTreeMap::<_, Vec<_>>::new();
            for (place, sighting) in sightings.into_iter().enumerate() {
                let with_crop = crops && place < limits::MAX_IMAGES_PER_REQUEST;
                let key = sighting.subject.ok_or(sighting.group);
                groups.entry(key).or_default().push(ListedSighting { sighting, with_crop });
            }
            let name = |id| Some(gallery.subject(id)?.name.clone());
            let mut groups: Vec<_> = groups
                .into_iter()
                .map(|(key, sightings)| SightingGroup { subject: key.ok().and_then(name), sightings })
                .collect();
            groups.sort_by_key(|group| Reverse(group.sightings[0].sighting.time));
            Ok(Some(groups))
        };
        self.stills.run(work).await
    }

    /// Enrols sightings as samples of a new or existing subject.
    pub async fn enroll(
        &self,
        caller: &Caller,
        gallery: &str,
        subject: &str,
        ids: &[SightingId],
        force: bool,
    ) -> Result<Enrolled, Error> {
        let (gallery, subject) =
            (self.replica.gallery(caller, Permission::Edit, gallery)?, subject_name(subject)?);
        check_picture_count("sightings", ids.len())?;
        let sightings = ids.iter().map(|&id| self.find(&gallery, id)).collect::<Result<_, _>>()?;
        let extractor = gallery.extractor;
        let capture = move |worker: &mut _, sighting: Sighting| {
            if sighting.is_spoof() {
                return Err(EnrollOutcome::Spoof);
            }
            Ok(Capture::of_crop(worker, sighting.portrait.crop.clone(), extractor)?)
        };
        let captures = self.stills.run_each(sightings, capture).await;
        let enrolled = self
            .enrollment
            .admit(caller, &gallery, &subject, captures, Options { force, from_video: false })
            .await?;
        // From now on, the sightings that became samples are the subject's, and are erased with them.
        let subject = enrolled.subject.as_ref().map(|subject| subject.id);
        for (&id, outcome) in ids.iter().zip(&enrolled.outcomes) {
            if outcome.sample().is_some() {
                self.log.update(id, |kept| {
                    kept.set_subject(subject);
                    kept.enrolled = true;
                });
            } else if matches!(outcome, EnrollOutcome::Duplicate) {
                // It was left out only because the subject has this very picture already.
                self.log.update(id, |kept| kept.set_subject(subject.or(kept.subject)));
            }
        }
        Ok(enrolled)
    }

    pub(super) fn find(&self, gallery: &Gallery, id: SightingId) -> Result<Sighting, Error> {
        let found = self.log.get(id).filter(|sighting| sighting.belongs_to(gallery));
        found.ok_or_else(|| Error::NotFound("sighting", id.to_string()))
    }
}

/// Puts each new unknown sighting in the group whose first member it is most like, or in its own.
/// Comparing with first members only keeps a chain of look-alikes from merging two people.
fn group_unknown(sightings: &mut [Sighting], recognizer: &Recognizer, log: &SightingLog) {
    let mut firsts: BTreeMap<SightingId, Arc<Portrait>> = BTreeMap::new();
    for sighting in sightings.iter_mut().filter(|sighting| sighting.subject.is_none()) {
        let portrait = sighting.portrait.clone();
        let features = portrait.features.view();
        let group = *sighting.group.get_or_insert_with(|| {
            let likeness = |first: &Portrait| first.features.dot(&features);
            let nearest = firsts.iter().max_by(|a, b| likeness(a.1).total_cmp(&likeness(b.1)));
            let group = nearest
                .filter(|(_, first)| recognizer.alike(first.features.view(), features))
                .map_or(sighting.id, |(&id, _)| id);
            log.update(sighting.id, |kept| kept.group = Some(group));
            group
        });
        firsts.entry(group).or_insert(portrait);
    }
}
