//! One track: its identity, its best look, and the events that tell listeners about it.

use std::time::Duration;

use super::allowance::LookAllowance;
use super::identity::Identity;
use super::portrait::{PortraitPicker, PortraitUpdate};
use crate::classify::open_set::Ranking;
use crate::gallery::{Gallery, Match};
use crate::id::{SubjectId, TrackId};
use crate::pipeline::announced::AnnouncedName;
use crate::pipeline::{Face, Liveness, LivenessRule, Verdict};
use crate::vision::Detection;

/// The event for a spoof waits no longer than this to learn whose picture it is.
const SPOOF_EVENT_DELAY: Duration = Duration::from_secs(1);

/// Something that happened to a track.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TrackEvent {
    /// To which track.
    pub track: TrackId,
    /// What happened.
    pub change: TrackChange,
    /// The track's liveness at the time. There is none if the check is off, or the track has only just appeared.
    pub liveness: Option<Liveness>,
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
    /// It was found to be a picture, of this person if it is anybody enrolled. This happens once to a track.
    Spoof(Option<SubjectId>),
    /// It ended, with this name if any.
    Left(Option<Match>),
}

/// One face over time. Results, events and sightings all read its verdict from `identity`, so
/// whatever must keep a name from a face belongs there.
pub(super) struct Track {
    id: TrackId,
    pub identity: Identity,
    pub portraits: PortraitPicker,
    pub allowance: LookAllowance,
    /// The quality of the latest look.
    pub quality: f32,
    announced: AnnouncedName,
    spoof_event: SpoofEvent,
}

/// How far a track is with its one event for being a spoof.
#[derive(Clone, Copy)]
enum SpoofEvent {
    NotNeeded,
    WaitingSince(Duration),
    Raised,
}

impl Track {
    pub fn new(id: TrackId, rule: LivenessRule) -> Self {
        let (identity, portraits) = (Identity::new(rule), PortraitPicker::new(id));
        Self {
            id,
            identity,
            portraits,
            allowance: LookAllowance::default(),
            quality: 0.0,
            announced: AnnouncedName::default(),
            spoof_event: SpoofEvent::NotNeeded,
        }
    }

    /// Updates the verdict. `ranking` answers the identity's probe, if it had one.
    pub fn judge(&mut self, gallery: Option<&Gallery>, ranking: Option<&Ranking>) -> Vec<PortraitUpdate> {
        let withdrawn = self.identity.update(gallery, ranking);
        self.portraits.update(&self.identity, withdrawn)
    }

    /// The event that brings listeners up to date with the track's name, if they are not.
    pub fn announce(&mut self, gallery: Option<&Gallery>) -> Option<TrackEvent> {
        let change = self.announced.update(self.identity.held_name(), gallery)?;
        Some(self.event(change))
    }

    /// The event that says that the track is a spoof, if it is due at `now`.
    pub fn announce_spoof(&mut self, now: Duration) -> Option<TrackEvent> {
        let is_spoof = self.identity.liveness().is_spoof();
        if is_spoof && matches!(self.spoof_event, SpoofEvent::NotNeeded) {
            self.spoof_event = SpoofEvent::WaitingSince(now);
        }
        let SpoofEvent::WaitingSince(since) = self.spoof_event else { return None };
        let likeness = self.identity.likeness();
        if is_spoof && likeness == Verdict::Pending && now - since < SPOOF_EVENT_DELAY {
            return None;
        }
        self.spoof_event = SpoofEvent::Raised;
        Some(self.spoof_event_for(likeness.known().filter(|_| is_spoof).map(|matched| matched.subject)))
    }

    /// The track as a result lists it.
    pub fn face(&self, detection: Detection) -> Face {
        let (track, verdict) = (Some(self.id), self.identity.verdict());
        let liveness = self.identity.liveness().liveness();
        Face { track, detection, quality: self.quality, verdict, liveness, candidates: Vec::new() }
    }

    /// The track's last events.
    pub fn leave(self) -> impl Iterator<Item = TrackEvent> {
        let waiting = matches!(self.spoof_event, SpoofEvent::WaitingSince(_));
        let left = self.event(TrackChange::Left(self.announced.matched()));
        waiting.then(|| self.spoof_event_for(None)).into_iter().chain([left])
    }

    fn spoof_event_for(&self, pictured: Option<SubjectId>) -> TrackEvent {
        TrackEvent { liveness: Some(Liveness::Spoof), ..self.event(TrackChange::Spoof(pictured)) }
    }

    fn event(&self, change: TrackChange) -> TrackEvent {
        TrackEvent { track: self.id, change, liveness: self.identity.liveness().liveness() }
    }
}
