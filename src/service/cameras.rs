//! The cameras that are connected or lately were, with their health and their previews.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit};
use tokio_util::sync::CancellationToken;

use super::Error;
use super::limits::{self, Limit, at_most};
use super::replica::Replica;
use super::request::GalleryFilter;
use crate::access::Caller;
use crate::gallery::{Galleries, Gallery};
use crate::id::GalleryId;
use crate::name::Name;
use crate::pipeline::{Faces, LivenessRule};

/// A live camera stays listed this long after it goes, so that its silence can raise an alert.
const REMEMBERED_FOR: Duration = Duration::from_secs(60 * 60);
/// This bounds the metrics' camera label when ids keep changing.
const MAX_REMEMBERED: usize = 1_024;
/// Rates are averages over about this many seconds.
const AVERAGE_OVER: f32 = 2.0;
/// A camera makes previews for this long after each request for them.
const PREVIEW_REQUEST_LIFETIME: Duration = Duration::from_secs(2);
/// The least time between two previews of one camera.
const PREVIEW_PAUSE: Duration = Duration::from_millis(90);

/// A camera at one moment.
#[derive(Clone)]
pub struct CameraReport {
    /// The gallery that it uses.
    pub gallery_id: GalleryId,
    /// That gallery's name, which never changes.
    pub gallery: Name,
    /// Its id.
    pub id: Name,
    /// Whether its stream is live, as opposed to a recording.
    pub live: bool,
    /// The rule that its faces are named under.
    pub liveness: LivenessRule,
    /// Whether a stream is open.
    pub connected: bool,
    /// When its last frame arrived, or else when it connected.
    pub last_frame: Instant,
    /// Frames that got a result.
    pub processed: u64,
    /// Frames that were passed over.
    pub dropped: u64,
    /// Seconds from a frame's arrival to its result, lately.
    pub latency: f32,
    /// A recent frame, while someone asks for them.
    pub preview: Option<Arc<Preview>>,
    /// Frames a second, as it was at the last result.
    rate: (f32, Instant),
}

/// A reduced frame, and what was found in it.
pub struct Preview {
    /// The picture.
    pub jpeg: Bytes,
    /// In the pixels of the whole frame.
    pub faces: Faces,
}

impl CameraReport {
    /// Frames processed a second, lately.
    pub fn frame_rate(&self) -> f32 {
        self.rate.0 * (-self.rate.1.elapsed().as_secs_f32() / AVERAGE_OVER).exp()
    }
}

/// The cameras of this daemon. Clones share them.
#[derive(Clone)]
pub struct Cameras {
    replica: Arc<Replica>,
    entries: Arc<Mutex<CameraEntries>>,
}

/// Each camera, by its gallery and its id.
type CameraEntries = BTreeMap<(GalleryId, Name), Arc<CameraEntry>>;

struct CameraEntry {
    state: Mutex<CameraState>,
    /// Held by the open stream, so that its last events come before its successor's first.
    turn: Arc<tokio::sync::Mutex<()>>,
}

struct CameraState {
    report: CameraReport,
    /// Ends the latest stream.
    replaced: CancellationToken,
    /// The camera's place among the open streams, which a stream passes on to the one that replaces it.
    slot: Weak<OwnedSemaphorePermit>,
    previews_asked: Option<Instant>,
    preview_made: Option<Instant>,
}

/// An open stream's hold on its camera id.
pub(super) struct CameraLease {
    camera: Arc<CameraEntry>,
    /// Cancelled when a newer stream takes the id.
    pub replaced: CancellationToken,
    _slot: Arc<OwnedSemaphorePermit>,
    _turn: OwnedMutexGuard<()>,
}

impl Cameras {
    pub(super) fn new(replica: Arc<Replica>) -> Self {
        Self { replica, entries: Arc::default() }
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
        let report = |camera: &Arc<CameraEntry>| {
            let mut state = camera.state.lock();
            let mut report = state.report.clone();
            if !galleries.covers(report.gallery_id, &report.gallery) || !(report.connected || report.live) {
                return None;
            }
            if previews.iter().any(|id| **id == *report.id) {
                state.previews_asked = Some(Instant::now());
            } else {
                report.preview = None;
            }
            Some(report)
        };
        let reports = self.entries.lock().values().filter_map(report).collect();
        Ok((reports, self.replica.snapshot().galleries.clone()))
    }

    /// Ends the camera's open stream, if any, and waits for it to go. A camera that has none takes a
    /// place in `open`.
    pub(super) async fn connect(
        &self,
        gallery: &Gallery,
        id: &Name,
        live: bool,
        liveness: LivenessRule,
        open: &Limit,
    ) -> Result<CameraLease, Error> {
        let new = || Arc::new(CameraEntry::new(gallery, id.clone()));
        let camera = self.entries.lock().entry((gallery.id, id.clone())).or_insert_with(new).clone();
        let replaced = CancellationToken::new();
        let slot = {
            let mut state = camera.state.lock();
            let slot = state.slot.upgrade().map_or_else(|| open.take().map(Arc::new), Ok)?;
            state.slot = Arc::downgrade(&slot);
            std::mem::replace(&mut state.replaced, replaced.clone()).cancel();
            slot
        };
        let turn = camera.turn.clone().lock_owned().await;
        let mut state = camera.state.lock();
        (state.report.connected, state.report.live, state.report.liveness) = (true, live, liveness);
        drop(state);
        Ok(CameraLease { camera, replaced, _slot: slot, _turn: turn })
    }

    /// Drops the previews that nobody asks for, and the cameras that have been gone for long or whose
    /// gallery has been deleted.
    pub(super) fn expire(&self) {
        let mut remembered = 0;
        let snapshot = self.replica.snapshot();
        self.entries.lock().retain(|&(gallery, _), camera| {
            let mut state = camera.state.lock();
            if !state.previews_wanted() {
                state.report.preview = None;
            }
            let in_use = Arc::strong_count(camera) > 1;
            let recent = !in_use && state.report.live && state.report.last_frame.elapsed() < REMEMBERED_FOR;
            remembered += usize::from(recent);
            in_use || recent && snapshot.galleries.get(gallery).is_some() && remembered <= MAX_REMEMBERED
        });
    }

    /// The live cameras, for the metrics. A recording's id could be a file's name, and so a person's.
    pub(super) fn live(&self) -> Vec<CameraReport> {
        self.entries
            .lock()
            .values()
            .map(|camera| camera.state.lock().report.clone())
            .filter(|report| report.live)
            .collect()
    }
}

impl CameraEntry {
    fn new(gallery: &Gallery, id: Name) -> Self {
        let report = CameraReport {
            gallery_id: gallery.id,
            gallery: gallery.name.clone(),
            id,
            live: false,
            liveness: LivenessRule::Off,
            connected: false,
            last_frame: Instant::now(),
            processed: 0,
            dropped: 0,
            latency: 0.0,
            preview: None,
            rate: (0.0, Instant::now()),
        };
        let state = CameraState {
            report,
            replaced: CancellationToken::new(),
            slot: Weak::new(),
            previews_asked: None,
            preview_made: None,
        };
        Self { state: Mutex::new(state), turn: Arc::default() }
    }
}

impl CameraState {
    fn previews_wanted(&self) -> bool {
        self.previews_asked.is_some_and(|asked| asked.elapsed() < PREVIEW_REQUEST_LIFETIME)
    }
}

impl CameraLease {
    pub fn note_arrival(&self, at: Instant) {
        self.camera.state.lock().report.last_frame = at;
    }

    pub fn note_result(&self, latency: Duration, dropped: u32, preview: Option<Preview>) {
        let state = &mut *self.camera.state.lock();
        let report = &mut state.report;
        report.rate = (report.frame_rate() + 1.0 / AVERAGE_OVER, Instant::now());
        report.latency += (latency.as_secs_f32() - report.latency) / (report.rate.0 * AVERAGE_OVER);
        report.processed += 1;
        report.dropped += u64::from(dropped);
        if let Some(preview) = preview {
            (report.preview, state.preview_made) = (Some(Arc::new(preview)), Some(Instant::now()));
        }
    }

    pub fn wants_preview(&self) -> bool {
        let state = self.camera.state.lock();
        state.previews_wanted() && state.preview_made.is_none_or(|made| made.elapsed() >= PREVIEW_PAUSE)
    }
}

impl Drop for CameraLease {
    fn drop(&mut self) {
        let report = &mut self.camera.state.lock().report;
        (report.connected, report.preview) = (false, None);
    }
}
