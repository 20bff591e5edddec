//! Puts one stream's events in the feed.

use std::sync::Arc;
use std::time::SystemTime;

use super::{Event, Feed, Kind, VisitRef};
use crate::gallery::Gallery;
use crate::id::TrackId;
use crate::name::Name;
use crate::pipeline::Liveness;
use crate::pipeline::camera::{TrackChange, TrackEvent};

/// Announces that a camera has connected when it is made, and that it has gone when it is dropped.
pub struct EventPublisher {
    feed: Arc<Feed>,
    /// The stream's first event, which the others copy their gallery and camera from.
    connected: Event,
}

impl EventPublisher {
    /// Starts the events of a stream of `camera`.
    pub fn connect(feed: Arc<Feed>, gallery: &Gallery, camera: Name, live: bool) -> Self {
        let connected = Event {
            kind: Kind::CameraConnected,
            time: SystemTime::now(),
            gallery_id: gallery.id,
            gallery: gallery.name.clone(),
            camera,
            live,
            track: None,
            subject: None,
            previous: None,
            liveness: None,
            pictured: None,
            visit: None,
            repeat: false,
            internal: false,
        };
        feed.publish(connected.clone());
        Self { feed, connected }
    }

    /// Publishes what happened to one of the stream's tracks, which belongs to `visit`.
    pub fn publish(&self, &TrackEvent { track, change, liveness }: &TrackEvent, visit: Option<VisitRef>) {
        let of_track = |kind| Event { track: Some(track), liveness, visit, ..self.event(kind) };
        self.feed.publish(match change {
            TrackChange::Appeared => of_track(Kind::Appeared),
            TrackChange::Identified(matched) => {
                Event { subject: Some(matched), ..of_track(Kind::Identified) }
            }
            TrackChange::Corrected { now, was } => {
                Event { subject: now, previous: Some(was), ..of_track(Kind::Corrected) }
            }
            TrackChange::Spoof(pictured) => {
                metrics::counter!("rlrc_spoofs_total").increment(1);
                Event { pictured, ..of_track(Kind::Spoof) }
            }
            TrackChange::Left(subject) => Event { subject, ..of_track(Kind::Left) },
        });
    }

    /// Publishes that a track is a stranger. If its visit has been announced before, nobody is told `again`.
    pub fn publish_unknown(&self, track: TrackId, liveness: Option<Liveness>, visit: VisitRef, again: bool) {
        let (track, visit) = (Some(track), Some(visit));
        self.feed.publish(Event { track, liveness, visit, internal: again, ..self.event(Kind::Unknown) });
    }

    fn event(&self, kind: Kind) -> Event {
        Event { kind, time: SystemTime::now(), ..self.connected.clone() }
    }
}

impl Drop for EventPublisher {
    fn drop(&mut self) {
        self.feed.publish(self.event(Kind::CameraDisconnected));
    }
}

/// Gives this module's metric its help text.
pub fn describe_metrics() {
    metrics::describe_counter!(
        "rlrc_spoofs_total",
        "Tracks that were found to be pictures held up to a camera."
    );
    metrics::counter!("rlrc_spoofs_total").increment(0);
}
