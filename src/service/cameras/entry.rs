//! What this daemon knows of one camera, and the hold that an open stream has on it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit};
use tokio_util::sync::CancellationToken;

use super::rate::FrameRate;
use super::reader::FrameSender;
use super::settings::ManagedCamera;
use super::status::{CameraFault, CameraState, CameraStatus, Failures, Problem};
use crate::ingest::FrameError;
use crate::name::Name;
use crate::pipeline::{Faces, LivenessRule};
use crate::service::Error;
use crate::service::limits::Limit;

/// A camera makes previews for this long after each request for them.
const PREVIEW_REQUEST_LIFETIME: Duration = Duration::from_secs(2);
/// The least time between two previews of one camera.
const PREVIEW_PAUSE: Duration = Duration::from_millis(90);
/// A client's live stream is failing once it has sent nothing for this long.
const SILENT_AFTER: Duration = Duration::from_secs(15);

/// A reduced frame, and what was found in it.
pub struct Preview {
    /// The picture.
    pub jpeg: Bytes,
    /// In the pixels of the whole frame.
    pub faces: Faces,
}

/// Who gives a stream its frames.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::service) enum Sender {
    /// A client, over gRPC.
    Client,
    /// The daemon itself, for a managed camera.
    Daemon,
}

/// One camera.
pub(super) struct CameraEntry {
    /// Its gallery's name, which never changes.
    pub gallery: Name,
    pub record: Mutex<CameraRecord>,
    /// While its scene is empty and its video quiet, a predicted frame of up to this size changes nothing. It is zero otherwise.
    pub harmless_bytes: AtomicUsize,
    /// Held by the open stream, so that its last events come before its successor's first.
    turn: Arc<tokio::sync::Mutex<()>>,
}

/// The part of an entry that changes.
pub(super) struct CameraRecord {
    /// Whether its latest stream is live, as opposed to a recording.
    pub live: bool,
    /// Whose stream is open, if one is.
    pub sender: Option<Sender>,
    /// Set while this daemon runs the camera itself.
    pub run: Option<ManagedRun>,
    /// When its last frame arrived, or else when it became known.
    pub last_frame: Instant,
    /// Whether its last usable frame had a face.
    pub sees_faces: bool,
    /// A recent frame, while someone asks for them.
    pub preview: Option<Arc<Preview>>,
    pub previews_asked: Option<Instant>,
    /// Ends the latest stream.
    pub replaced: CancellationToken,
    /// The camera's place among the open streams, which a stream passes on to the one that replaces it.
    slot: Weak<OwnedSemaphorePermit>,
    opened: Instant,
    liveness: LivenessRule,
    processed: u64,
    dropped: u64,
    latency: f32,
    /// Of its usable frames.
    rate: FrameRate,
    failures: Failures,
    preview_made: Option<Instant>,
}

/// What is known of a managed camera beyond its streams.
pub(super) struct ManagedRun {
    /// The settings that it runs with.
    pub camera: Arc<ManagedCamera>,
    /// Its state, but for unusable frames.
    pub state: CameraState,
    /// Tests that wait for a copy of its frames.
    pub taps: Vec<FrameSender>,
}

/// An open stream's hold on its camera id.
pub(in crate::service) struct CameraLease {
    camera: Arc<CameraEntry>,
    pub sender: Sender,
    /// Cancelled when a newer stream, or a managed camera, takes the id.
    pub replaced: CancellationToken,
    _slot: Arc<OwnedSemaphorePermit>,
    _turn: OwnedMutexGuard<()>,
}

impl CameraEntry {
    pub fn new(gallery: Name) -> Self {
        let record = CameraRecord {
            live: false,
            sender: None,
            run: None,
            last_frame: Instant::now(),
            sees_faces: false,
            preview: None,
            previews_asked: None,
            replaced: CancellationToken::new(),
            slot: Weak::new(),
            opened: Instant::now(),
            liveness: LivenessRule::Off,
            processed: 0,
            dropped: 0,
            latency: 0.0,
            rate: FrameRate::new(Instant::now()),
            failures: Failures::default(),
            preview_made: None,
        };
        Self {
            gallery,
            record: Mutex::new(record),
            harmless_bytes: AtomicUsize::new(0),
            turn: Arc::default(),
        }
    }

    /// Ends the camera's open stream, if any, and waits for it to go. A camera that has none takes a
    /// place in `open`.
    pub async fn lease(
        self: Arc<Self>,
        sender: Sender,
        live: bool,
        liveness: LivenessRule,
        open: &Limit,
    ) -> Result<CameraLease, Error> {
        let replaced = CancellationToken::new();
        let slot = {
            let mut record = self.record.lock();
            let slot = record.slot.upgrade().map_or_else(|| open.take().map(Arc::new), Ok)?;
            record.slot = Arc::downgrade(&slot);
            std::mem::replace(&mut record.replaced, replaced.clone()).cancel();
            slot
        };
        let turn = self.turn.clone().lock_owned().await;
        let mut record = self.record.lock();
        // A managed camera is listed and measured through its run, and is forgotten when that ends.
        record.live = live && sender == Sender::Client;
        (record.sender, record.liveness, record.opened) = (Some(sender), liveness, Instant::now());
        drop(record);
        Ok(CameraLease { camera: self, sender, replaced, _slot: slot, _turn: turn })
    }
}

impl CameraRecord {
    pub fn status(&self) -> CameraStatus {
        CameraStatus {
            state: self.state(),
            connected: self.sender.is_some(),
            liveness: self.liveness,
            last_frame_age: self.last_frame.elapsed(),
            processed: self.processed,
            dropped: self.dropped,
            frame_rate: self.rate.at(Instant::now()),
            latency: self.latency,
        }
    }

    pub fn previews_wanted(&self) -> bool {
        self.previews_asked.is_some_and(|asked| asked.elapsed() < PREVIEW_REQUEST_LIFETIME)
    }

    /// Notes why a managed camera has no stream. Returns whether that is news.
    pub fn note_problem(&mut self, problem: Problem) -> bool {
        let failing = CameraState::Failing(problem);
        self.run.as_mut().is_some_and(|run| std::mem::replace(&mut run.state, failing.clone()) != failing)
    }

    /// The last preview goes, since it would keep showing names.
    fn note_failure(&mut self, error: &FrameError) {
        self.failures.add(error, Instant::now());
        self.preview = None;
    }

    fn state(&self) -> CameraState {
        let silence = self.last_frame.max(self.opened).elapsed();
        match (self.failures.problem(), &self.run) {
            (_, None) if self.sender.is_none() => CameraState::Disconnected,
            (_, None) if self.live && silence > SILENT_AFTER => CameraState::Failing(
                CameraFault::NoVideo.because("the camera's stream is open, but no frames come"),
            ),
            (Some(problem), _) => CameraState::Failing(problem),
            (None, Some(run)) => run.state.clone(),
            (None, None) => CameraState::Running,
        }
    }
}

impl CameraLease {
    pub fn note_arrival(&self, at: Instant) {
        self.camera.record.lock().last_frame = at;
    }

    pub fn note_result(
        &self,
        latency: Duration,
        dropped: u32,
        outcome: &Result<Faces, FrameError>,
        preview: Option<Preview>,
    ) {
        let record = &mut *self.camera.record.lock();
        record.processed += 1;
        record.dropped += u64::from(dropped);
        match outcome {
            Ok(found) => record.sees_faces = !found.faces.is_empty(),
            Err(error) => return record.note_failure(error),
        }
        record.failures = Failures::default();
        record.latency += (latency.as_secs_f32() - record.latency) * record.rate.count(Instant::now());
        if let (Some(run), Sender::Daemon) = (&mut record.run, self.sender) {
            run.state = CameraState::Running;
        }
        if let Some(preview) = preview {
            (record.preview, record.preview_made) = (Some(Arc::new(preview)), Some(Instant::now()));
        }
    }

    /// Notes a frame that was unusable and gets no result.
    pub fn note_failure(&self, error: &FrameError) {
        self.camera.record.lock().note_failure(error);
    }

    /// Sets [`CameraEntry::harmless_bytes`].
    pub fn set_harmless_bytes(&self, bytes: usize) {
        self.camera.harmless_bytes.store(bytes, Ordering::Relaxed);
    }

    /// Whether somebody is watching the camera's previews.
    pub fn is_previewed(&self) -> bool {
        self.camera.record.lock().previews_wanted()
    }

    pub fn wants_preview(&self) -> bool {
        let record = self.camera.record.lock();
        record.previews_wanted() && record.preview_made.is_none_or(|made| made.elapsed() >= PREVIEW_PAUSE)
    }
}

impl Drop for CameraLease {
    fn drop(&mut self) {
        let record = &mut *self.camera.record.lock();
        (record.sender, record.preview, record.sees_faces) = (None, None, false);
        record.failures = Failures::default();
    }
}
