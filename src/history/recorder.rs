//! Turns one stream's portraits into sightings.
//!
//! A track gives one sighting for each person that it clearly showed, which is nearly always one. A
//! nameless portrait on a track that has had a name gets a sighting of its own only if it clearly shows
//! somebody else. A picture held up to the camera gets one too, which is never mixed with the others.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use super::{Sighting, SightingLog};
use crate::gallery::Gallery;
use crate::id::{SightingId, SubjectId, TrackId};
use crate::name::Name;
use crate::pipeline::camera::{Conclusion, Judgement, Portrait, PortraitUpdate, TrackChange, could_be};
use crate::pipeline::{Liveness, Verdict};

/// A new portrait is compared with at most this many of its track's sightings.
const MAX_SIGHTINGS_PER_TRACK: usize = 8;

/// Files the portraits of one stream.
pub struct SightingRecorder {
    log: Arc<SightingLog>,
    camera: Name,
    /// The sightings of each open track, oldest first.
    tracks: BTreeMap<TrackId, Vec<SightingId>>,
}

impl SightingRecorder {
    /// A recorder for a stream of `camera`.
    pub fn new(log: Arc<SightingLog>, camera: Name) -> Self {
        Self { log, camera, tracks: BTreeMap::new() }
    }

    /// Files what one frame brought.
    pub fn record(&mut self, gallery: &Gallery, conclusion: &Conclusion) {
        for update in &conclusion.portraits {
            match *update {
                PortraitUpdate::Best { ref portrait, stretch, judgement } => {
                    self.file(gallery, portrait, stretch, judgement);
                }
                PortraitUpdate::Withdrawn { track, subject } => self.withdraw(gallery, track, subject),
            }
        }
        for event in conclusion.events.iter().filter(|event| matches!(event.change, TrackChange::Left(_))) {
            self.tracks.remove(&event.track);
        }
    }

    fn file(&mut self, gallery: &Gallery, portrait: &Arc<Portrait>, stretch: u32, judgement: Judgement) {
        let Judgement { verdict, liveness, shows } = judgement;
        let (subject, is_spoof) =
            (verdict.known().map(|matched| matched.subject), liveness == Some(Liveness::Spoof));
        let (held, others): (Vec<_>, Vec<_>) = self
            .sightings_of(gallery, portrait.track)
            .into_iter()
            .partition(|kept| kept.is_spoof() == is_spoof);
        let of_stretch = held.iter().find(|sighting| sighting.stretch == stretch);
        if of_stretch.is_some_and(|sighting| sighting.enrolled) {
            return;
        }
        let same_person = match subject {
            Some(_) => held.iter().find(|sighting| sighting.subject == subject).or(of_stretch),
            None if of_stretch.is_some() => of_stretch,
            None if held.iter().any(|named| may_show_subject_of(gallery, portrait, named)) => return,
            None => {
                held.iter().find(|other| other.subject.is_none() && alike(gallery, &other.portrait, portrait))
            }
        };
        let id = match same_person {
            Some(sighting) => {
                self.log.update(sighting.id, |kept| improve(kept, portrait, stretch, subject));
                sighting.id
            }
            None => self.log.add(|id| Sighting {
                id,
                gallery: gallery.id,
                camera: self.camera.clone(),
                time: SystemTime::now(),
                portrait: portrait.clone(),
                subject,
                liveness,
                enrolled: false,
                erased_with: subject.or(held.iter().rev().find_map(|earlier| earlier.subject)),
                group: None,
                judged: false,
                stretch,
            }),
        };

        self.log.update(id, |kept| {
            kept.judged |= verdict != Verdict::Pending;
            kept.erased_with = kept.subject.or(shows).or(kept.erased_with);
            kept.liveness = liveness.filter(|&found| found == Liveness::Real).or(kept.liveness);
        });

        // What the track showed before it was found out was most likely the same picture.
        for earlier in others.iter().filter(|other| is_spoof && other.subject.is_none()) {
            if earlier.liveness != Some(Liveness::Real) || !earlier.judged {
                self.log.remove(earlier.id);
            }
        }

        // A name accounts for the track's nameless sightings too, unless they were judged to show somebody else.
        if let Some(named) = self.log.get(id).filter(|_| subject.is_some()) {
            for nameless in held.iter().filter(|other| other.id != id && other.subject.is_none()) {
                if nameless.stretch == stretch
                    || !nameless.judged
                    || may_show_subject_of(gallery, &nameless.portrait, &named)
                {
                    self.log.remove(nameless.id);
                }
            }
        }
        let ids = self.tracks.entry(portrait.track).or_default();
        *ids = others
            .iter()
            .chain(&held)
            .map(|sighting| sighting.id)
            .filter(|&other| other != id)
            .chain([id])
            .collect();
        ids.drain(..ids.len().saturating_sub(MAX_SIGHTINGS_PER_TRACK));
    }

    /// The track's sighting keeps a withdrawn name only if its portrait, taken alone, is accepted as them.
    fn withdraw(&self, gallery: &Gallery, track: TrackId, subject: SubjectId) {
        for sighting in self.sightings_of(gallery, track) {
            let features = sighting.portrait.features.view();
            if sighting.subject == Some(subject) && !sighting.enrolled && !gallery.accepts(subject, features)
            {
                self.log.update(sighting.id, |kept| kept.set_subject(None));
            }
        }
    }

    /// Copies of a track's sightings, without the names that corrections hide.
    fn sightings_of(&self, gallery: &Gallery, track: TrackId) -> Vec<Sighting> {
        let kept = self.tracks.get(&track).into_iter().flatten().filter_map(|&id| self.log.get(id));
        kept.map(|sighting| Sighting { subject: sighting.subject_in(gallery), ..sighting }).collect()
    }
}

/// Gives a sighting its track's subject, and the portrait if that is the better one.
fn improve(sighting: &mut Sighting, portrait: &Arc<Portrait>, stretch: u32, subject: Option<SubjectId>) {
    if sighting.enrolled {
        return;
    }
    if portrait.merit() > sighting.portrait.merit() {
        (sighting.portrait, sighting.stretch, sighting.time) = (portrait.clone(), stretch, SystemTime::now());
    }
    sighting.set_subject(subject);
}

/// Whether `portrait` may be of the person in a `named` sighting of the same track. A flawed look
/// beside a sound one proves nothing, since a turned or blurred face resembles nobody.
fn may_show_subject_of(gallery: &Gallery, portrait: &Portrait, named: &Sighting) -> bool {
    let Some(subject) = named.subject else { return false };
    let poorer = portrait.quality.flaw.is_some() && named.portrait.quality.flaw.is_none();
    poorer || could_be(gallery, subject, portrait.features.view())
}

fn alike(gallery: &Gallery, a: &Portrait, b: &Portrait) -> bool {
    gallery.recognizer().is_ok_and(|recognizer| recognizer.alike(a.features.view(), b.features.view()))
}
