//! What happens in front of the cameras, for those who follow it.
//!
//! An event holds ids. The [`Feed`] looks the names up each time an event is read, so no reader gets
//! the name of a person who has been deleted, or a name that has been changed.

mod cooldown;
mod feed;
mod picture;
mod publisher;
pub mod sinks;

use std::time::SystemTime;

pub use feed::{BadCursor, Cursor, Feed, FeedConfig, FeedItem, LatestEvents, Subscription};
pub use picture::{LinkProof, VisitRef};
pub use publisher::{EventPublisher, describe_metrics};

use crate::gallery::Match;
use crate::id::{GalleryId, SubjectId, TrackId};
use crate::name::Name;
use crate::pipeline::Liveness;

/// Something that happened to a track or a camera.
#[derive(Clone, Debug)]
pub struct Event {
    /// What happened.
    pub kind: Kind,
    /// When the daemon saw it happen.
    pub time: SystemTime,
    /// The gallery that the camera uses.
    pub gallery_id: GalleryId,
    /// That gallery's name. It never changes, and the last events of a deleted gallery still need it.
    pub gallery: Name,
    /// The camera's id.
    pub camera: Name,
    /// Whether the stream is live, as opposed to a recording.
    pub live: bool,
    /// The track. A camera's own events have none.
    pub track: Option<TrackId>,
    /// Who the track is after the event.
    pub subject: Option<Match>,
    /// Whose name a correction takes back.
    pub previous: Option<SubjectId>,
    /// The track's liveness at the time, if it has been checked.
    pub liveness: Option<Liveness>,
    /// Whom a spoof is a picture of. They are not taken to be there.
    pub pictured: Option<SubjectId>,
    /// The visit that the track belongs to, once that is settled.
    pub visit: Option<VisitRef>,
    /// It announces an arrival that was announced a moment ago. The feed sets this.
    pub repeat: bool,
    /// It only keeps the daemon's own account of who is in view, and is sent to nobody.
    pub internal: bool,
}

/// A kind of event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Appeared,
    Identified,
    /// A face has been seen well, and is nobody's.
    Unknown,
    /// A track's name was withdrawn or changed.
    Corrected,
    /// A track is a picture held up to the camera.
    Spoof,
    Left,
    CameraConnected,
    CameraDisconnected,
}

impl Event {
    /// The visit whose picture goes with this event, if it is one that a notification would show.
    pub fn pictured_visit(&self) -> Option<VisitRef> {
        self.visit.filter(|_| [Kind::Identified, Kind::Unknown, Kind::Spoof].contains(&self.kind))
    }
}

#[cfg(test)]
impl Event {
    /// The appearance of a track at a door.
    pub(crate) fn example(track: u64) -> Self {
        Self {
            kind: Kind::Appeared,
            time: SystemTime::now(),
            gallery_id: GalleryId(1),
            gallery: Name::stored("default"),
            camera: Name::stored("door"),
            live: true,
            track: Some(TrackId(track)),
            subject: None,
            previous: None,
            liveness: None,
            pictured: None,
            visit: None,
            repeat: false,
            internal: false,
        }
    }
}
