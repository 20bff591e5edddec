//! Naming the people whom a video recorder tracks. Their events and visits are recorded as a camera's are.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::Error;
use super::limits::at_most;
use super::liveness::LivenessPolicy;
use super::replica::Replica;
use crate::events::{EventPublisher, Feed};
use crate::gallery::Gallery;
use crate::history::{StreamKind, VisitRecorder};
use crate::id::{GalleryId, TrackId};
use crate::name::Name;
use crate::pipeline::person::{PassedOver, PersonPicture, PersonTrack};
use crate::pipeline::{LivenessRule, Pool};
use crate::vision::Models;

/// The most cameras of one recorder.
const MAX_CAMERAS: usize = 256;

/// The operations on tracked people. They are for the daemon's own use, and so take no caller.
#[derive(Clone)]
pub struct PersonTracks {
    replica: Arc<Replica>,
    feed: Arc<Feed>,
    stills: Pool,
    liveness: LivenessPolicy,
}

/// The cameras of one recorder. Each counts as connected from its first person until this is dropped.
pub struct PersonSource {
    service: PersonTracks,
    gallery: Name,
    rule: LivenessRule,
    cameras: BTreeMap<Name, Arc<CameraRecord>>,
    last_track: u64,
}

/// One person in front of one of those cameras. They leave when this is dropped, if not before.
pub struct FollowedPerson {
    stills: Pool,
    state: Arc<PersonState>,
}

struct CameraRecord {
    replica: Arc<Replica>,
    gallery_id: GalleryId,
    gallery_name: Name,
    connected: Instant,
    recorder: Mutex<VisitRecorder>,
}

struct PersonState {
    camera: Arc<CameraRecord>,
    track: Mutex<PersonTrack>,
}

impl PersonTracks {
    pub(super) fn new(replica: Arc<Replica>, feed: Arc<Feed>, stills: Pool, models: &Models) -> Self {
        Self { replica, feed, stills, liveness: LivenessPolicy::new(models) }
    }

    /// A recorder whose people are sought in `gallery`, which need not exist yet.
    pub fn source(&self, gallery: &str, rule: LivenessRule) -> Result<PersonSource, Error> {
        Ok(PersonSource {
            service: self.clone(),
            gallery: Name::parse("gallery name", gallery)?,
            rule: self.liveness.rule(Some(rule), true)?,
            cameras: BTreeMap::new(),
            last_track: 0,
        })
    }
}

impl PersonSource {
    /// Starts to follow a new person.
    pub fn follow(&mut self, camera: &str) -> Result<FollowedPerson, Error> {
        let id = Name::parse("camera id", camera)?;
        let gallery = self.service.replica.snapshot().gallery(&self.gallery)?;
        self.cameras.retain(|_, camera| camera.gallery_id == gallery.id);
        if !self.cameras.contains_key(&id) {
            at_most(MAX_CAMERAS, "cameras of one recorder", self.cameras.len() + 1)?;
            self.cameras.insert(id.clone(), Arc::new(CameraRecord::connect(&self.service, &gallery, &id)));
        }
        self.last_track += 1;
        let track = Mutex::new(PersonTrack::new(TrackId(self.last_track), self.rule));
        let state = Arc::new(PersonState { camera: self.cameras[&id].clone(), track });
        Ok(FollowedPerson { stills: self.service.stills.clone(), state })
    }
}

impl FollowedPerson {
    /// Takes in a picture of the person, or says why it shows nothing.
    pub async fn see(&self, picture: PersonPicture) -> Result<Option<PassedOver>, Error> {
        let (state, extractor) = (self.state.clone(), self.state.camera.gallery()?.extractor);
        self.stills
            .run(move |worker| {
                let passed_over = state.track.lock().see(worker.vision()?, picture, extractor)?;
                state.conclude()?;
                Ok(passed_over)
            })
            .await
    }

    /// Notes that the person is still there, and brings their verdict up to date with the gallery.
    pub async fn stay(&self) -> Result<(), Error> {
        let state = self.state.clone();
        self.stills.run(move |_| state.conclude()).await
    }

    /// Ends the person's track. They keep their name.
    pub fn leave(&self) {
        self.state.leave();
    }

    /// The person's name as the gallery now spells it, unless they are unknown or have been deleted.
    pub fn name(&self) -> Option<Name> {
        let subject = self.state.track.lock().name()?;
        Some(self.state.camera.gallery().ok()?.subject(subject)?.name.clone())
    }
}

impl CameraRecord {
    fn connect(service: &PersonTracks, gallery: &Gallery, id: &Name) -> Self {
        let events = EventPublisher::connect(service.feed.clone(), gallery, id.clone(), true);
        let kind = StreamKind { live: true, cropped: false };
        Self {
            replica: service.replica.clone(),
            gallery_id: gallery.id,
            gallery_name: gallery.name.clone(),
            connected: Instant::now(),
            recorder: Mutex::new(VisitRecorder::new(
                service.replica.visits.clone(),
                events,
                id.clone(),
                kind,
            )),
        }
    }

    fn gallery(&self) -> Result<Arc<Gallery>, Error> {
        self.replica.snapshot().same_gallery(self.gallery_id, &self.gallery_name)
    }
}

impl PersonState {
    fn conclude(&self) -> Result<(), Error> {
        let gallery = self.camera.gallery()?;
        let trusted = self.camera.replica.check_fresh().is_ok() && gallery.recipe().is_ok();
        let conclusion = self.track.lock().conclude(trusted.then_some(&gallery));
        let mut recorder = self.camera.recorder.lock();
        recorder.start_frame(self.camera.connected.elapsed());
        recorder.record(&gallery, trusted, &conclusion);
        Ok(())
    }

    fn leave(&self) {
        let left = self.track.lock().leave();
        self.camera.recorder.lock().finish(left.as_slice());
    }
}

impl Drop for PersonState {
    fn drop(&mut self) {
        self.leave();
    }
}
