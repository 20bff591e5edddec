//! The list of cameras: those that stream to this daemon or lately did, and the site's managed ones.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::entry::{CameraEntry, CameraLease, Preview, Sender};
use super::settings::ManagedCamera;
use super::status::{CameraState, CameraStatus};
use crate::access::Caller;
use crate::gallery::{Galleries, Gallery};
use crate::id::GalleryId;
use crate::name::Name;
use crate::pipeline::LivenessRule;
use crate::service::Error;
use crate::service::limits::{self, Limit, at_most};
use crate::service::replica::{Replica, Snapshot};
use crate::service::request::GalleryFilter;

/// A live camera stays listed this long after it goes, so that its silence can raise an alert.
const REMEMBERED_FOR: Duration = Duration::from_secs(60 * 60);
/// This bounds the metrics' camera label when ids keep changing.
const MAX_REMEMBERED: usize = 1_024;

/// A camera in the list.
pub struct CameraReport {
    /// The gallery that it uses.
    pub gallery_id: GalleryId,
    /// That gallery's name.
    pub gallery: Name,
    /// Its id.
    pub id: Name,
    /// Whether its stream is live, as opposed to a recording.
    pub live: bool,
    /// Whether a daemon runs it itself.
    pub managed: bool,
    /// Whether its frames go to this daemon.
    pub here: bool,
    /// With replicas, the host of the one that runs a managed camera. Otherwise it is empty.
    pub replica: String,
    /// How it is doing.
    pub status: CameraStatus,
    /// A recent frame, if it was asked for.
    pub preview: Option<Arc<Preview>>,
}

/// What a replica says of a managed camera.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct RunReport {
    /// Which of the camera's settings this is about: see [`ManagedCamera::changed`].
    pub changed: i64,
    /// The host of the replica that runs it, if one does.
    pub replica: String,
    pub status: CameraStatus,
}

/// The reports on managed cameras, by their ids.
pub(super) type RunReports = BTreeMap<String, RunReport>;

/// The cameras of this daemon. Clones share them.
#[derive(Clone)]
pub struct Cameras {
    replica: Arc<Replica>,
    entries: Arc<Mutex<CameraEntries>>,
    /// What the replicas last said of the managed cameras.
    shared: Arc<Mutex<RunReports>>,
}

/// Each camera, by its gallery and its id.
type CameraEntries = BTreeMap<(GalleryId, Name), Arc<CameraEntry>>;

impl Cameras {
    pub(in crate::service) fn new(replica: Arc<Replica>) -> Self {
        Self { replica, entries: Arc::default(), shared: Arc::default() }
    }

    /// The cameras that the caller may see. Those named in `previews` make previews for a while.
    /// The galleries come with them, for the names of the faces in the previews.
    pub fn list(
        &self,
        caller: &Caller,
        gallery: &str,
        previews: &[String],
    ) -> Result<(Vec<CameraReport>, Galleries), Error> {
        let galleries = GalleryFilter::new(caller, gallery)?;
        self.replica.check_fresh()?;
        at_most(limits::MAX_CAMERAS_PER_REQUEST, "previews", previews.len())?;
        let mut reports = self.reports();
        reports.retain(|report| galleries.covers(report.gallery_id, &report.gallery));
        for report in reports.iter_mut().filter(|report| previews.iter().any(|id| **id == *report.id)) {
            if let Some(camera) = self.entries.lock().get(&(report.gallery_id, report.id.clone())) {
                let mut record = camera.record.lock();
                record.previews_asked = Some(Instant::now());
                report.preview = record.preview.clone();
            }
        }
        Ok((reports, self.replica.snapshot().galleries.clone()))
    }

    /// Every camera, by gallery and then by id, without previews.
    pub(super) fn reports(&self) -> Vec<CameraReport> {
        let snapshot = self.replica.snapshot();
        let mut reports =
            Vec::from_iter(snapshot.cameras.iter().filter_map(|camera| self.managed(camera, &snapshot)));
        for ((gallery_id, id), camera) in self.entries.lock().iter() {
            let record = camera.record.lock();
            let is_listed = record.live || record.sender == Some(Sender::Client);
            if is_listed && !snapshot.cameras.has(*gallery_id, id) {
                reports.push(CameraReport {
                    gallery_id: *gallery_id,
                    gallery: camera.gallery.clone(),
                    id: id.clone(),
                    live: record.live,
                    managed: false,
                    here: true,
                    replica: String::new(),
                    status: record.status(),
                    preview: None,
                });
            }
        }
        reports.sort_by(|a, b| (a.gallery_id, &a.id).cmp(&(b.gallery_id, &b.id)));
        reports
    }

    /// A report on earlier settings does not count, so a camera is connecting from the moment it is changed.
    fn managed(&self, camera: &ManagedCamera, snapshot: &Snapshot) -> Option<CameraReport> {
        let own = self.running(camera).map(|entry| entry.record.lock().status());
        let shared = self.shared.lock().get(&*camera.id).filter(|run| run.changed == camera.changed).cloned();
        let RunReport { replica, status, .. } = shared.unwrap_or_default();
        let here = own.is_some();
        let mut status = own.unwrap_or(status);
        if camera.is_paused() {
            status = CameraStatus { state: CameraState::Paused, ..CameraStatus::default() };
        }
        if !status.connected {
            status.liveness = camera.settings.liveness.flatten().unwrap_or(LivenessRule::Reject);
        }
        Some(CameraReport {
            gallery_id: camera.gallery,
            gallery: snapshot.galleries.get(camera.gallery)?.name.clone(),
            id: camera.id.clone(),
            live: true,
            managed: true,
            here,
            replica,
            status,
            preview: None,
        })
    }

    /// A managed camera's entry, if this daemon runs it with these very settings.
    pub(super) fn running(&self, camera: &ManagedCamera) -> Option<Arc<CameraEntry>> {
        let entry = self.entries.lock().get(&(camera.gallery, camera.id.clone()))?.clone();
        let is_current = entry.record.lock().run.as_ref().is_some_and(|run| *run.camera == *camera);
        is_current.then_some(entry)
    }

    /// A camera's entry, which is made if need be. It is kept for as long as anything holds it.
    pub(super) fn entry(&self, gallery: &Gallery, id: &Name) -> Arc<CameraEntry> {
        let new = || Arc::new(CameraEntry::new(gallery.name.clone()));
        self.entries.lock().entry((gallery.id, id.clone())).or_insert_with(new).clone()
    }

    pub(super) fn set_shared(&self, reports: RunReports) {
        *self.shared.lock() = reports;
    }

    /// Gives a new stream its camera id. A client cannot take that of a managed camera.
    pub(in crate::service) async fn connect(
        &self,
        gallery: &Gallery,
        id: &Name,
        sender: Sender,
        live: bool,
        liveness: LivenessRule,
        open: &Limit,
    ) -> Result<CameraLease, Error> {
        if sender == Sender::Client && self.replica.snapshot().cameras.has(gallery.id, id) {
            return Err(Error::ManagedCameraId(id.clone()));
        }
        self.entry(gallery, id).lease(sender, live, liveness, open).await
    }

    /// Drops the previews that nobody asks for, and the cameras that have been gone for long or whose
    /// gallery has been deleted. Ends a client's stream whose id a managed camera has taken, on any replica.
    pub(in crate::service) fn expire(&self) {
        let mut remembered = 0;
        let snapshot = self.replica.snapshot();
        self.entries.lock().retain(|(gallery, id), camera| {
            let mut record = camera.record.lock();
            if !record.previews_wanted() {
                record.preview = None;
            }
            if snapshot.cameras.has(*gallery, id) {
                record.live = false;
                if record.sender == Some(Sender::Client) {
                    record.replaced.cancel();
                }
            }
            let in_use = Arc::strong_count(camera) > 1;
            let recent = !in_use && record.live && record.last_frame.elapsed() < REMEMBERED_FOR;
            remembered += usize::from(recent);
            in_use || recent && snapshot.galleries.get(*gallery).is_some() && remembered <= MAX_REMEMBERED
        });
    }
}
