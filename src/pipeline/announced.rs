//! The name that listeners were last given for a track.

use super::camera::TrackChange;
use crate::gallery::{Gallery, Match};

/// What the latest event said of a track. It serves only to tell when the next one is due.
#[derive(Default)]
pub(super) struct AnnouncedName(Option<Announcement>);

#[derive(Clone, Copy)]
struct Announcement {
    matched: Match,
    /// Shows that the subject has been renamed since, without keeping a copy of the name.
    name_digest: u64,
}

impl AnnouncedName {
    /// The person whom listeners take the track to be.
    pub fn matched(&self) -> Option<Match> {
        self.0.map(|said| said.matched)
    }

    /// The change that brings listeners up to date with the name that the track `holds`, if they are not.
    pub fn update(&mut self, holds: Option<Match>, gallery: Option<&Gallery>) -> Option<TrackChange> {
        let announcement = holds.and_then(|matched| {
            Some(Announcement { matched, name_digest: gallery?.subject(matched.subject)?.name_digest() })
        });
        let key = |said: Announcement| (said.matched.subject, said.name_digest);
        if announcement.map(key) == self.0.map(key) {
            return None;
        }
        let now = announcement.map(|said| said.matched);
        Some(match std::mem::replace(&mut self.0, announcement) {
            Some(before) => TrackChange::Corrected { now, was: before.matched.subject },
            None => TrackChange::Identified(now?),
        })
    }
}
