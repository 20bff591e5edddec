//! Marks the events that only say again what listeners were told a moment ago.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use super::{Event, Kind};
use crate::id::{GalleryId, SubjectId, VisitId};
use crate::name::Name;

/// Beyond this many arrivals, all are forgotten. That costs each one more event that is not a repeat.
const MAX_ARRIVALS: usize = 10_000;

/// A gallery, a camera, whether it is live, and a subject. All strangers count as one.
type Arrival = (GalleryId, Name, bool, Option<SubjectId>);

/// The latest arrivals at each camera.
#[derive(Default)]
pub(super) struct Cooldown {
    period: Duration,
    latest: HashMap<Arrival, Announcement>,
}

struct Announcement {
    /// The time of the last event that was not a repeat.
    time: SystemTime,
    /// The visit of the last event.
    visit: Option<VisitId>,
}

impl Cooldown {
    pub fn new(period: Duration) -> Self {
        Self { period, latest: HashMap::new() }
    }

    /// Whether `event` announces a visit again, or announces somebody within the period of the last time.
    pub fn is_repeat(&mut self, event: &Event) -> bool {
        if ![Kind::Identified, Kind::Unknown].contains(&event.kind) || event.internal {
            return false;
        }
        if self.latest.len() >= MAX_ARRIVALS {
            self.latest.clear();
        }
        let who = event.subject.map(|matched| matched.subject);
        let (arrival, visit) =
            ((event.gallery_id, event.camera.clone(), event.live, who), event.visit.map(|visit| visit.id));
        let repeated = self.latest.get(&arrival).filter(|last| {
            let age = event.time.duration_since(last.time).unwrap_or_default();
            age < self.period || (visit.is_some() && visit == last.visit)
        });
        let (is_repeat, time) = (repeated.is_some(), repeated.map_or(event.time, |last| last.time));
        self.latest.insert(arrival, Announcement { time, visit });
        is_repeat
    }
}
