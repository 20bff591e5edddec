//! A visit while a camera may still add to it.

use std::sync::Arc;
use std::time::Duration;

use crate::events::VisitRef;
use crate::gallery::Gallery;
use crate::id::{GalleryId, SubjectId, VisitId};
use crate::name::Name;
use crate::pipeline::Liveness;
use crate::pipeline::camera::Portrait;
use crate::store::rows;
use crate::store::visits::Visit;

/// Tracks of one person on one camera are one visit if they are no further apart than this.
pub const MAX_GAP: Duration = Duration::from_secs(30);

/// A visit's id is the milliseconds since this moment, which is the start of 2025...
const ID_EPOCH_MICROS: i64 = 1_735_689_600_000_000;
/// ...followed by this many bits that each run of a daemon picks at random. So replicas need not agree on
/// ids, and ids stay below 2⁵³, where JSON numbers are exact, until 2059.
pub(super) const RUN_BITS: u32 = 13;

/// The least id that a visit can have if it began at `time`, in microseconds since 1970.
pub fn first_id_at(time: i64) -> i64 {
    ((time - ID_EPOCH_MICROS) / 1000).max(0) << RUN_BITS
}

/// A visit as its camera knows it. Times are microseconds since 1970.
#[derive(Clone)]
pub struct OpenVisit {
    /// Its id, and the key to its picture.
    pub reference: VisitRef,
    /// The gallery that the camera used.
    pub gallery: GalleryId,
    /// The camera's id.
    pub camera: Name,
    /// Whether the stream was live, as opposed to a recording.
    pub live: bool,
    /// When the face came into view.
    pub started: i64,
    /// When it was last in view.
    pub ended: i64,
    /// The best look at it.
    pub portrait: Arc<Portrait>,
    /// When that was taken.
    pub pictured: i64,
    /// The subject that it was named as. A correction can hide that: see [`OpenVisit::subject_in`].
    pub subject: Option<SubjectId>,
    /// The last subject that it or its track was taken for. It may show their face, so it is erased
    /// when they are.
    pub erased_with: Option<SubjectId>,
    /// Whether it is a person's own face, if its camera checked.
    pub liveness: Option<Liveness>,
    /// An admin has said who it is, so its tracks no longer change its subject or its portrait.
    pub confirmed: bool,
    /// A track was seen well enough for a verdict while it showed this face.
    pub(super) judged: bool,
    /// Its `unknown` event has been raised.
    pub(super) announced: bool,
    /// The stream that last saw it and that frame's time, if a later track may continue it.
    pub(super) last_frame: Option<(u64, Duration)>,
    /// Each open track that has this visit holds a clone, which keeps the visit in the buffer.
    pub(super) hold: Arc<()>,
}

impl OpenVisit {
    /// A live camera's stored visit, as one that a new track may continue. It is not known whether its `unknown`
    /// event was raised, and a second one does less harm than none.
    pub(super) fn reopened(row: &Visit, portrait: Portrait) -> Self {
        let link_key = row.link_key[..].try_into().unwrap_or_else(|_| rand::random());
        Self {
            reference: VisitRef { id: VisitId(row.id), link_key },
            gallery: GalleryId(row.gallery_id),
            camera: Name::stored(&row.camera),
            live: true,
            started: row.started,
            ended: row.ended,
            portrait: Arc::new(portrait),
            pictured: row.pictured,
            subject: row.linked_id.filter(|_| row.named).map(SubjectId),
            erased_with: row.linked_id.map(SubjectId),
            liveness: Liveness::ALL.into_iter().find(|liveness| liveness.name() == row.liveness),
            confirmed: row.confirmed,
            judged: true,
            announced: false,
            // It is of no open stream, so the clock on the wall measures the gap.
            last_frame: Some((rand::random(), Duration::ZERO)),
            hold: Arc::default(),
        }
    }

    /// Its id.
    pub fn id(&self) -> VisitId {
        self.reference.id
    }

    /// Whose name it has in `gallery`. It has none while a correction says that its face is not theirs.
    pub fn subject_in(&self, gallery: &Gallery) -> Option<SubjectId> {
        self.subject.filter(|&subject| !gallery.bars(subject, self.portrait.features.view()))
    }

    /// Files it under a subject, or as unknown.
    pub fn set_subject(&mut self, subject: Option<SubjectId>) {
        (self.subject, self.erased_with) = (subject, subject.or(self.erased_with));
    }

    /// Whether it shows a picture that was held up to the camera. It then has no subject.
    pub fn is_spoof(&self) -> bool {
        self.liveness == Some(Liveness::Spoof)
    }

    /// Whether it is of `gallery`, and of nobody who has been deleted from there.
    pub fn belongs_to(&self, gallery: &Gallery) -> bool {
        gallery.id == self.gallery && self.erased_with.is_none_or(|id| gallery.subject(id).is_some())
    }

    /// Takes `portrait` if it is better than the one it has, and says whether it did.
    pub(super) fn offer(&mut self, portrait: &Arc<Portrait>) -> bool {
        let better = portrait.merit() > self.portrait.merit();
        if better {
            (self.portrait, self.pictured) = (portrait.clone(), rows::now().max(self.pictured + 1));
        }
        better
    }

    /// Takes in a later visit of the same person.
    pub(super) fn absorb(&mut self, later: &Self) {
        (self.ended, self.last_frame) = (self.ended.max(later.ended), later.last_frame);
        self.judged |= later.judged;
        // An unjudged look may be of anybody, so it does not become a named visit's picture.
        if !self.confirmed && (later.judged || self.subject.is_none()) {
            self.offer(&later.portrait);
            self.erased_with = self.erased_with.or(later.erased_with);
            self.liveness = later.liveness.filter(|&found| found == Liveness::Real).or(self.liveness);
        }
    }
}
