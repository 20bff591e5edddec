//! Turns one stream's tracks into visits, and gives its events their visits.
//!
//! A track gives one visit for each person that it clearly showed, which is nearly always one. A nameless
//! portrait on a track that has had a name gets a visit of its own only if it clearly shows somebody else.
//! A picture held up to the camera gets one too, which is never mixed with the others. Once a track is
//! judged, its visit joins any that the same person made on this camera a moment before.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::stranger_alert::{StrangerAlert, is_nearly_named, is_well_seen_stranger};
use super::visit::MAX_GAP;
use super::{OpenVisit, VisitBuffer};
use crate::events::{EventPublisher, VisitRef};
use crate::gallery::Gallery;
use crate::id::{SubjectId, TrackId, VisitId};
use crate::name::Name;
use crate::pipeline::camera::{
    Conclusion, Judgement, Portrait, PortraitUpdate, TrackChange, TrackEvent, could_be,
};
use crate::pipeline::{Face, Liveness, Verdict};
use crate::store::rows;

/// A new portrait is compared with at most this many of its track's visits...
const MAX_VISITS_PER_TRACK: usize = 8;
/// ...and a nameless one with this many of its camera's, those most like it.
const MAX_EARLIER_VISITS: usize = 2;

/// What a stream's frames are.
#[derive(Clone, Copy)]
pub struct StreamKind {
    /// They show the present, as opposed to a recording.
    pub live: bool,
    /// Each is one cropped face.
    pub cropped: bool,
}

/// Records the visits of one stream, and publishes its events.
pub struct VisitRecorder {
    buffer: Arc<VisitBuffer>,
    events: EventPublisher,
    camera: Name,
    kind: StreamKind,
    /// Tells this stream from the camera's others, whose frames have other clocks.
    stream: u64,
    /// The time of the frame in hand.
    now: Duration,
    tracks: BTreeMap<TrackId, TrackRecord>,
}

struct TrackRecord {
    /// When it came into view, until its first visit has started then.
    appeared: Option<i64>,
    /// Its visits. The last is the one that it shows now.
    visits: Vec<TrackVisit>,
    alert: StrangerAlert,
}

struct TrackVisit {
    id: VisitId,
    /// The stretch of this track that is known to show the visit's face.
    stretch: Option<u32>,
    _hold: Arc<()>,
}

impl VisitRecorder {
    /// A recorder for a stream of `camera`.
    pub fn new(buffer: Arc<VisitBuffer>, events: EventPublisher, camera: Name, kind: StreamKind) -> Self {
        Self {
            buffer,
            events,
            camera,
            kind,
            stream: rand::random(),
            now: Duration::ZERO,
            tracks: BTreeMap::new(),
        }
    }

    /// Moves on to the frame that was taken at `time`.
    pub fn start_frame(&mut self, time: Duration) {
        self.now = time;
    }

    /// Records and publishes what the frame brought. A gallery that is not `trusted` names nobody, so it
    /// calls nobody a stranger either.
    pub fn record(&mut self, gallery: &Gallery, trusted: bool, conclusion: &Conclusion) {
        for event in conclusion.events.iter().filter(|event| event.change == TrackChange::Appeared) {
            let record =
                TrackRecord { appeared: Some(rows::now()), visits: Vec::new(), alert: StrangerAlert::Idle };
            self.tracks.insert(event.track, record);
        }
        for update in &conclusion.portraits {
            match *update {
                PortraitUpdate::Best { ref portrait, stretch, judgement } => {
                    self.file(gallery, portrait, stretch, judgement);
                    if self.present_visit(portrait.track).is_some_and(|visit| visit.judged) {
                        self.join_earlier(gallery, portrait.track);
                    }
                }
                PortraitUpdate::Withdrawn { track, subject } => self.withdraw(gallery, track, subject),
            }
        }
        for event in &conclusion.events {
            let ends = matches!(event.change, TrackChange::Left(_));
            if ends && self.present_visit(event.track).is_some_and(|visit| !visit.judged) {
                self.join_earlier(gallery, event.track);
            }
            self.publish(event);
        }
        conclusion.faces.iter().for_each(|face| self.follow(gallery, trusted, face));
    }

    /// Publishes the stream's last events. A recording's visits are then over.
    pub fn finish(&mut self, events: &[TrackEvent]) {
        events.iter().for_each(|event| self.publish(event));
        let is_own = |visit: &OpenVisit| visit.last_frame.is_some_and(|(stream, _)| stream == self.stream);
        for visit in self.buffer.matching(|visit| !visit.live && is_own(visit)) {
            self.buffer.update(visit.id(), |kept| kept.last_frame = None);
        }
    }

    fn publish(&mut self, event: &TrackEvent) {
        let ends = matches!(event.change, TrackChange::Left(_));
        let alert = self.tracks.get(&event.track).map(|record| record.alert);
        if ends && matches!(alert, Some(StrangerAlert::Waiting { doubtful: false, .. })) {
            self.raise_alert(event.track, event.liveness);
        }
        // Until a visit is judged, it may turn out to be part of another.
        let settled = |visit: &OpenVisit| event.change != TrackChange::Appeared && (ends || visit.judged);
        self.events
            .publish(event, self.present_visit(event.track).filter(settled).map(|visit| visit.reference));
        if ends {
            self.tracks.remove(&event.track);
        }
    }

    /// Extends the visit of a face that is in view, and raises its alert when that is due.
    fn follow(&mut self, gallery: &Gallery, trusted: bool, face: &Face) {
        let Some((track, record)) = face.track.and_then(|track| Some((track, self.tracks.get(&track)?)))
        else {
            return;
        };
        let (now, last_frame) = (rows::now(), self.frame_mark());
        let extend = |kept: &mut OpenVisit| {
            (kept.ended, kept.last_frame) = (kept.ended.max(now), last_frame);
            kept.clone()
        };
        let visit = record.visits.last().and_then(|present| self.buffer.update(present.id, extend));
        let alert = match (visit, face.verdict, record.alert) {
            _ if !trusted || face.liveness == Some(Liveness::Spoof) => StrangerAlert::Idle,
            (_, Verdict::Pending, alert) => alert,
            (Some(visit), Verdict::Unknown, alert) if is_well_seen_stranger(&visit, gallery) => match alert {
                StrangerAlert::Waiting { .. } => alert,
                StrangerAlert::Raised(id) if id == visit.id() => alert,
                _ if visit.announced => StrangerAlert::Waiting { due: self.now, doubtful: false },
                _ => StrangerAlert::start(self.now, self.is_doubtful(gallery, &visit), self.kind.cropped),
            },
            _ => StrangerAlert::Idle,
        };
        self.tracks.entry(track).and_modify(|record| record.alert = alert);
        if face.verdict == Verdict::Unknown
            && matches!(alert, StrangerAlert::Waiting { due, .. } if due <= self.now)
        {
            self.raise_alert(track, face.liveness);
        }
    }

    /// Whether a nameless face nearly earns a name, or may be a person whom this camera has just lost.
    fn is_doubtful(&self, gallery: &Gallery, visit: &OpenVisit) -> bool {
        let just_lost = |earlier: &OpenVisit| {
            earlier.ended <= visit.started
                && earlier
                    .subject
                    .is_some_and(|subject| gallery.accepts(subject, visit.portrait.features.view()))
        };
        is_nearly_named(visit, gallery) || self.recent_visits(visit).iter().any(just_lost)
    }

    fn raise_alert(&mut self, track: TrackId, liveness: Option<Liveness>) {
        let Some(record) = self.tracks.get_mut(&track) else { return };
        let announce = |kept: &mut OpenVisit| (kept.reference, std::mem::replace(&mut kept.announced, true));
        if let Some((visit, again)) =
            record.visits.last().and_then(|last| self.buffer.update(last.id, announce))
        {
            record.alert = StrangerAlert::Raised(visit.id);
            self.events.publish_unknown(track, liveness, visit, again);
        }
    }

    fn file(&mut self, gallery: &Gallery, portrait: &Arc<Portrait>, stretch: u32, judgement: Judgement) {
        let Judgement { verdict, liveness, shows } = judgement;
        let (subject, is_spoof) =
            (verdict.known().map(|matched| matched.subject), liveness == Some(Liveness::Spoof));
        let (held, others): (Vec<_>, Vec<_>) = self
            .visits_of(gallery, portrait.track)
            .into_iter()
            .partition(|(kept, _)| kept.is_spoof() == is_spoof);
        let of_stretch = held.iter().find(|(_, shown_in)| *shown_in == Some(stretch));
        if of_stretch.is_some_and(|(visit, _)| visit.confirmed) {
            return;
        }
        let same_person = match subject {
            Some(_) => held.iter().find(|(visit, _)| visit.subject == subject).or(of_stretch),
            None if of_stretch.is_some() => of_stretch,
            None if held.iter().any(|(named, _)| may_show_subject_of(gallery, portrait, named)) => return,
            None => held
                .iter()
                .find(|(other, _)| other.subject.is_none() && alike(gallery, &other.portrait, portrait)),
        };
        let (visit, mut shown_in) = same_person.cloned().unwrap_or_else(|| {
            let named_before = held.iter().rev().find_map(|(earlier, _)| earlier.subject);
            (self.start_visit(gallery, portrait, liveness, named_before), Some(stretch))
        });
        let filed = self.buffer.update(visit.id(), |kept| {
            kept.judged |= verdict != Verdict::Pending;
            if !kept.confirmed {
                shown_in = kept.offer(portrait).then_some(stretch).or(shown_in);
                kept.set_subject(subject);
                kept.erased_with = subject.or(shows).or(kept.erased_with);
                kept.liveness = liveness.filter(|&found| found == Liveness::Real).or(kept.liveness);
            }
            kept.clone()
        });
        let Some(filed) = filed else { return };

        // What the track showed before it was found to be a picture was most likely the same picture.
        let same_picture = others
            .iter()
            .filter(|(earlier, _)| is_spoof && (earlier.liveness != Some(Liveness::Real) || !earlier.judged));
        // A name accounts for the track's nameless visits too, unless they were judged to show somebody else.
        let accounted_for = held.iter().filter(|(other, other_stretch)| {
            subject.is_some()
                && other.id() != filed.id()
                && other.subject.is_none()
                && (*other_stretch == Some(stretch)
                    || !other.judged
                    || may_show_subject_of(gallery, &other.portrait, &filed))
        });
        for (earlier, _) in same_picture.chain(accounted_for) {
            if earlier.subject.is_none() && !earlier.confirmed {
                self.buffer.remove(earlier.id());
            }
        }
        self.make_present(portrait.track, &filed, shown_in);
    }

    fn start_visit(
        &mut self,
        gallery: &Gallery,
        portrait: &Arc<Portrait>,
        liveness: Option<Liveness>,
        erased_with: Option<SubjectId>,
    ) -> OpenVisit {
        let (appeared, now) =
            (self.tracks.get_mut(&portrait.track).and_then(|record| record.appeared.take()), rows::now());
        self.buffer.add(|id| OpenVisit {
            reference: VisitRef { id, link_key: rand::random() },
            gallery: gallery.id,
            camera: self.camera.clone(),
            live: self.kind.live,
            started: appeared.unwrap_or(now).min(now),
            ended: now,
            portrait: portrait.clone(),
            pictured: now,
            subject: None,
            erased_with,
            liveness,
            confirmed: false,
            judged: false,
            announced: false,
            last_frame: self.frame_mark(),
            hold: Arc::default(),
        })
    }

    /// Merges a track's present visit into one that the same person made a moment before, if there is one.
    fn join_earlier(&mut self, gallery: &Gallery, track: TrackId) {
        let Some((visit, shown_in)) = self.visits_of(gallery, track).pop() else { return };
        // Listeners have been given the id of a stranger's visit once it is announced.
        if visit.confirmed || (visit.announced && visit.subject.is_none()) {
            return;
        }
        let (face, mut recent) = (visit.portrait.features.view(), self.recent_visits(&visit));
        recent.retain(|earlier| earlier.id() < visit.id() && earlier.is_spoof() == visit.is_spoof());
        recent.iter_mut().for_each(|earlier| earlier.subject = earlier.subject_in(gallery));
        let earlier = if visit.subject.is_some() {
            recent.iter().rfind(|earlier| earlier.subject == visit.subject)
        } else {
            let likeness = |earlier: &OpenVisit| earlier.portrait.features.dot(&face);
            recent.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
            recent.iter().take(MAX_EARLIER_VISITS).find(|earlier| match earlier.subject {
                None => alike(gallery, &earlier.portrait, &visit.portrait),
                Some(subject) => !visit.judged && gallery.accepts(subject, face),
            })
        };
        let Some(earlier) = earlier else { return };
        if self.buffer.update(earlier.id(), |kept| kept.absorb(&visit)).is_some() {
            self.buffer.remove(visit.id());
            // The earlier tracks earned a named visit its name, so this one's stretch cannot take that away.
            self.make_present(track, earlier, shown_in.filter(|_| earlier.subject.is_none()));
        }
    }

    /// The other visits to this camera that a track may still continue.
    fn recent_visits(&self, visit: &OpenVisit) -> Vec<OpenVisit> {
        self.buffer.matching(|other| {
            let gap = match other.last_frame {
                Some((stream, time)) if stream == self.stream => self.now.abs_diff(time),
                Some(_)
                    if other.live
                        && visit.live
                        && (other.gallery, &other.camera) == (visit.gallery, &visit.camera) =>
                {
                    Duration::from_micros((visit.started - other.ended).max(0) as u64)
                }
                _ => return false,
            };
            gap <= MAX_GAP && other.id() != visit.id()
        })
    }

    /// Where in this stream a visit was last seen. Recorded crops are separate photos, and continue nothing.
    fn frame_mark(&self) -> Option<(u64, Duration)> {
        (self.kind.live || !self.kind.cropped).then_some((self.stream, self.now))
    }

    fn make_present(&mut self, track: TrackId, visit: &OpenVisit, stretch: Option<u32>) {
        let Some(TrackRecord { visits, .. }) = self.tracks.get_mut(&track) else { return };
        visits.retain(|held| held.id != visit.id() && self.buffer.get(held.id).is_some());
        visits.push(TrackVisit { id: visit.id(), stretch, _hold: visit.hold.clone() });
        visits.drain(..visits.len().saturating_sub(MAX_VISITS_PER_TRACK));
    }

    /// The track's visit keeps a withdrawn name only if its portrait, taken alone, is accepted as them.
    fn withdraw(&self, gallery: &Gallery, track: TrackId, subject: SubjectId) {
        for (visit, _) in self.visits_of(gallery, track) {
            let features = visit.portrait.features.view();
            if visit.subject == Some(subject) && !visit.confirmed && !gallery.accepts(subject, features) {
                self.buffer.update(visit.id(), |kept| kept.set_subject(None));
            }
        }
    }

    fn present_visit(&self, track: TrackId) -> Option<OpenVisit> {
        Some(self.buffer.get(self.tracks.get(&track)?.visits.last()?.id)?.0)
    }

    /// Copies of a track's visits, without the names that corrections hide, each with its stretch.
    fn visits_of(&self, gallery: &Gallery, track: TrackId) -> Vec<(OpenVisit, Option<u32>)> {
        let copy = |held: &TrackVisit| {
            let (visit, _) = self.buffer.get(held.id)?;
            Some((OpenVisit { subject: visit.subject_in(gallery), ..visit }, held.stretch))
        };
        self.tracks.get(&track).into_iter().flat_map(|record| &record.visits).filter_map(copy).collect()
    }
}

/// Whether `portrait` may be of the person in a `named` visit of the same track. A flawed look beside a
/// sound one proves nothing, since a turned or blurred face resembles nobody.
fn may_show_subject_of(gallery: &Gallery, portrait: &Portrait, named: &OpenVisit) -> bool {
    let Some(subject) = named.subject else { return false };
    let poorer = portrait.quality.flaw.is_some() && named.portrait.quality.flaw.is_none();
    poorer || could_be(gallery, subject, portrait.features.view())
}

fn alike(gallery: &Gallery, a: &Portrait, b: &Portrait) -> bool {
    gallery.recognizer().is_ok_and(|recognizer| recognizer.alike(a.features.view(), b.features.view()))
}
