//! One track: its identity, its best look, and the events that tell listeners about it.

use super::identity::Identity;
use super::portrait::{PortraitPicker, PortraitUpdate};
use crate::classify::open_set::Ranking;
use crate::gallery::{Gallery, Match};
use crate::id::{SubjectId, TrackId};
use crate::pipeline::Face;
use crate::vision::Detection;

/// Something that happened to a track.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TrackEvent {
    /// To which track.
    pub track: TrackId,
    /// What happened.
    pub change: TrackChange,
}

/// What can happen to a track.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TrackChange {
    /// It came into view.
    Appeared,
    /// It got a name.
    Identified(Match),
    /// Its name was withdrawn or changed. If both are the same subject, that subject was renamed.
    Corrected { now: Option<Match>, was: SubjectId },
    /// It ended, with this name if any.
    Left(Option<Match>),
}

/// One face over time. Results, events and sightings all read its verdict from `identity`, so
/// whatever must keep a name from a face belongs there.
pub(super) struct Track {
    id: TrackId,
    pub identity: Identity,
    pub portraits: PortraitPicker,
    /// The quality of the latest look.
    pub quality: f32,
    /// What the latest event said of the track. It serves only to tell when the next one is due.
    announced: Option<Announcement>,
}

#[derive(Clone, Copy)]
struct Announcement {
    matched: Match,
    /// Shows that the subject has been renamed since, without keeping a copy of the name.
    name_digest: u64,
}

impl Track {
    pub fn new(id: TrackId) -> Self {
        let portraits = PortraitPicker::new(id);
        Self { id, identity: Identity::default(), portraits, quality: 0.0, announced: None }
    }

    /// Updates the verdict. `ranking` answers the identity's probe, if it had one.
    pub fn judge(&mut self, gallery: Option<&Gallery>, ranking: Option<&Ranking>) -> Vec<PortraitUpdate> {
        let withdrawn = self.identity.update(gallery, ranking);
        self.portraits.update(&self.identity, withdrawn)
    }

    /// The event that brings listeners up to date with the track's name, if they are not.
    pub fn announce(&mut self, gallery: Option<&Gallery>) -> Option<TrackEvent> {
        let announcement = self.identity.held_name().and_then(|matched| {
            Some(Announcement { matched, name_digest: gallery?.subject(matched.subject)?.name_digest() })
        });
        let key = |said: Announcement| (said.matched.subject, said.name_digest);
        if announcement.map(key) == self.announced.map(key) {
            return None;
        }
        let now = announcement.map(|said| said.matched);
        let change = match std::mem::replace(&mut self.announced, announcement) {
            Some(before) => TrackChange::Corrected { now, was: before.matched.subject },
            None => TrackChange::Identified(now?),
        };
        Some(TrackEvent { track: self.id, change })
    }

    /// The track as a result lists it.
    pub fn face(&self, detection: Detection) -> Face {
        let (track, verdict) = (Some(self.id), self.identity.verdict());
        Face { track, detection, quality: self.quality, verdict, candidates: Vec::new() }
    }

    pub fn leave(self) -> TrackEvent {
        TrackEvent { track: self.id, change: TrackChange::Left(self.announced.map(|said| said.matched)) }
    }
}
