//! Who is in front of each live camera now, worked out from the feed.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::FutureExt;
use serde_json::json;
use tokio::task::unconstrained;

use crate::events::{Feed, FeedItem, Kind, Subscription};
use crate::id::{GalleryId, SubjectId, TrackId};
use crate::name::Name;
use crate::pipeline::Liveness;

/// A gallery and a camera id.
pub type CameraKey = (Name, Name);

/// The live cameras that are connected, and those whose disconnection has yet to be published.
pub struct Presence {
    events: Subscription,
    cameras: BTreeMap<CameraKey, CameraPresence>,
    changed: BTreeSet<CameraKey>,
}

#[derive(Default)]
struct CameraPresence {
    connected: bool,
    announced: bool,
    tracks: BTreeMap<TrackId, PresentFace>,
}

struct PresentFace {
    subject: Option<(GalleryId, SubjectId)>,
    is_spoof: bool,
    is_stranger: bool,
}

/// A camera's state, to be published.
pub struct PresenceUpdate {
    pub place: CameraKey,
    /// The broker has not heard of the camera since either of them connected.
    pub new: bool,
    pub state: String,
}

impl Presence {
    pub fn new(feed: &Feed) -> Self {
        Self { events: feed.subscribe(None), cameras: BTreeMap::new(), changed: BTreeSet::new() }
    }

    /// Counts every camera as changed, and also as new if the broker may have forgotten it.
    pub fn repeat(&mut self, as_new: bool) {
        self.changed.extend(self.cameras.keys().cloned());
        self.cameras.values_mut().for_each(|camera| camera.announced &= !as_new);
    }

    /// Waits for something that changes a camera's state and is sent to nobody as an event. Cancelling
    /// this loses nothing.
    pub async fn changed_quietly(&mut self) {
        while let Some(item) = self.events.next(|event| event.live).await {
            let internal = item.event.internal;
            self.apply(item);
            if internal {
                return;
            }
        }
        std::future::pending().await
    }

    /// The cameras whose state has changed, as they are now, so that an outage is never replayed.
    pub fn changes(&mut self) -> Vec<PresenceUpdate> {
        while let Some(Some(item)) = unconstrained(self.events.next(|event| event.live)).now_or_never() {
            self.apply(item);
        }
        std::mem::take(&mut self.changed).into_iter().filter_map(|place| self.change(place)).collect()
    }

    fn change(&mut self, place: CameraKey) -> Option<PresenceUpdate> {
        let camera = self.cameras.get_mut(&place)?;
        let subjects = camera.tracks.values().filter_map(|face| face.subject);
        let names = subjects.filter_map(|(gallery, subject)| self.events.name_of(gallery, subject));
        let people: BTreeSet<String> = names.map(|name| name.to_string()).collect();
        let (faces, spoofs) =
            (camera.tracks.len(), camera.tracks.values().filter(|face| face.is_spoof).count());
        let strangers = camera.tracks.values().filter(|face| face.is_stranger).count();
        let state = json!({ "connected": camera.connected, "faces": faces, "people": people, "spoofs": spoofs, "strangers": strangers });
        let new = !std::mem::replace(&mut camera.announced, true);
        if !camera.connected {
            self.cameras.remove(&place);
        }
        Some(PresenceUpdate { place, new, state: state.to_string() })
    }

    fn apply(&mut self, FeedItem { event, missed, .. }: FeedItem) {
        if missed {
            // Anyone may have left meanwhile.
            self.cameras.values_mut().for_each(|camera| camera.tracks.clear());
            self.repeat(false);
        }
        let place = (event.gallery, event.camera);
        let camera = self.cameras.entry(place.clone()).or_default();
        camera.connected = event.kind != Kind::CameraDisconnected;
        match (event.kind, event.track) {
            (_, None) => camera.tracks.clear(),
            (Kind::Left, Some(track)) => _ = camera.tracks.remove(&track),
            (_, Some(track)) => {
                let subject = event.subject.map(|matched| (event.gallery_id, matched.subject));
                let is_spoof = event.liveness == Some(Liveness::Spoof);
                camera.tracks.insert(
                    track,
                    PresentFace { subject, is_spoof, is_stranger: event.kind == Kind::Unknown },
                );
            }
        }
        self.changed.insert(place);
    }
}
