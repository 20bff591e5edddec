//! The sightings that are kept: in memory only, and bounded in count and age.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;

use crate::gallery::{Galleries, Gallery};
use crate::id::{GalleryId, SightingId, SubjectId};
use crate::name::Name;
use crate::pipeline::Liveness;
use crate::pipeline::camera::Portrait;

/// A face that a camera saw.
#[derive(Clone)]
pub struct Sighting {
    /// Rises with each new sighting.
    pub id: SightingId,
    /// The gallery that the camera used.
    pub gallery: GalleryId,
    /// The camera's id.
    pub camera: Name,
    /// When its portrait was taken.
    pub time: SystemTime,
    /// The best look at it.
    pub portrait: Arc<Portrait>,
    /// The subject that its track was named as, or that it was enrolled as. A correction can hide that:
    /// see [`Sighting::subject_in`].
    pub subject: Option<SubjectId>,
    /// Whether it is a person's own face, if its camera checked.
    pub liveness: Option<Liveness>,
    /// An admin enrolled it, so its track no longer changes its subject or its portrait.
    pub enrolled: bool,
    /// The last subject that it or its track was taken for. It may show their face, so it is erased
    /// when they are.
    pub erased_with: Option<SubjectId>,
    /// The first sighting of the same unknown face. It is worked out when sightings are first listed.
    pub group: Option<SightingId>,
    /// The stretch of its track that its portrait comes from.
    pub(super) stretch: u32,
    /// Its track was seen well enough for a verdict while it showed this face.
    pub(super) judged: bool,
}

impl Sighting {
    /// Whose name it has in `gallery`. It has none while a correction says that its face is not theirs.
    pub fn subject_in(&self, gallery: &Gallery) -> Option<SubjectId> {
        self.subject.filter(|&subject| !gallery.bars(subject, self.portrait.features.view()))
    }

    /// Files it under a subject, or as unknown.
    pub fn set_subject(&mut self, subject: Option<SubjectId>) {
        (self.subject, self.erased_with) = (subject, subject.or(self.erased_with));
    }

    /// Whether it shows a picture that was held up to the camera. It then has no subject, and cannot be enrolled.
    pub fn is_spoof(&self) -> bool {
        self.liveness == Some(Liveness::Spoof)
    }

    /// Whether it is of `gallery`, and of nobody who has been deleted from there.
    pub fn belongs_to(&self, gallery: &Gallery) -> bool {
        gallery.id == self.gallery && self.erased_with.is_none_or(|id| gallery.subject(id).is_some())
    }
}

/// The sightings of every gallery.
pub struct SightingLog {
    sightings: Mutex<BTreeMap<SightingId, Sighting>>,
    next_id: AtomicI64,
    max_count: usize,
    max_age: Duration,
}

impl SightingLog {
    /// An empty log. A `max_count` of zero turns sightings off.
    pub fn new(max_count: usize, max_age: Duration) -> Self {
        // An id from before a restart, or from another replica, must not pick out some other face.
        let next_id = AtomicI64::new(rand::random_range(1..1 << 40));
        Self { sightings: Mutex::default(), next_id, max_count, max_age }
    }

    /// Whether any sightings are kept.
    pub fn is_enabled(&self) -> bool {
        self.max_count > 0
    }

    /// The sighting with this id, if it is still kept.
    pub fn get(&self, id: SightingId) -> Option<Sighting> {
        self.sightings.lock().get(&id).cloned()
    }

    /// Changes a sighting, if it is still kept.
    pub fn update(&self, id: SightingId, change: impl FnOnce(&mut Sighting)) {
        self.sightings.lock().get_mut(&id).map(change);
    }

    /// Copies of the sightings of a gallery, oldest first, without the names that corrections hide.
    pub fn of(&self, gallery: &Gallery) -> Vec<Sighting> {
        let mut found =
            Vec::from_iter(self.sightings.lock().values().filter(|seen| seen.belongs_to(gallery)).cloned());
        found.iter_mut().for_each(|sighting| sighting.subject = sighting.subject_in(gallery));
        found
    }

    /// Erases the sightings that `keep` does not accept.
    pub fn retain(&self, keep: impl Fn(&Sighting) -> bool) {
        self.sightings.lock().retain(|_, sighting| keep(sighting));
    }

    /// Erases the sightings of the galleries and people that were deleted between two snapshots. A face
    /// that a correction said was not the deleted person's is somebody else's, and stays as unknown.
    pub fn erase_deleted(&self, before: &Galleries, after: &Galleries) {
        self.sightings.lock().retain(|_, sighting| {
            let Some(gallery) = after.get(sighting.gallery) else { return false };
            if sighting.belongs_to(gallery) {
                return true;
            }
            let linked = before.get(sighting.gallery).zip(sighting.erased_with);
            (sighting.subject, sighting.erased_with, sighting.enrolled) = (None, None, false);
            linked.is_some_and(|(gallery, subject)| gallery.bars(subject, sighting.portrait.features.view()))
        });
    }

    /// Erases the sightings that are too old.
    pub fn expire(&self) {
        self.retain(|sighting| sighting.time.elapsed().unwrap_or_default() < self.max_age);
    }

    /// Adds the sighting that `build` makes with a new id. If the log is full, the oldest makes room.
    pub(super) fn add(&self, build: impl FnOnce(SightingId) -> Sighting) -> SightingId {
        let id = SightingId(self.next_id.fetch_add(1, Ordering::Relaxed));
        let mut sightings = self.sightings.lock();
        sightings.insert(id, build(id));
        if sightings.len() > self.max_count {
            sightings.pop_first();
        }
        id
    }

    pub(super) fn remove(&self, id: SightingId) {
        self.sightings.lock().remove(&id);
    }
}
