//! Puts one stream's events in the feed.

use std::sync::Arc;
use std::time::SystemTime;

use super::{Event, Feed, Kind};
use crate::gallery::Gallery;
use crate::name::Name;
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
        };
        feed.publish(connected.clone());
        Self { feed, connected }
    }

    /// Publishes what happened to the stream's tracks.
    pub fn publish(&self, events: &[TrackEvent]) {
        for &TrackEvent { track, change } in events {
            let (kind, subject, previous) = match change {
                TrackChange::Appeared => (Kind::Appeared, None, None),
                TrackChange::Identified(matched) => (Kind::Identified, Some(matched), None),
                TrackChange::Corrected { now, was } => (Kind::Corrected, now, Some(was)),
                TrackChange::Left(matched) => (Kind::Left, matched, None),
            };
            self.feed.publish(Event { track: Some(track), subject, previous, ..self.event(kind) });
        }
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
