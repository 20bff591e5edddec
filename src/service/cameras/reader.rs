//! The thread that reads a camera. Reading blocks, so each camera has one.

use std::time::Instant;

use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::entry::CameraEntry;
use super::settings::ManagedCamera;
use super::status::{CameraFault, CameraState, Problem};
use crate::ingest::{CameraFeed, FrameContent, SourceFrame};

/// Frames that may wait for whoever takes them. A camera sends in bursts.
const BACKLOG: usize = 32;

/// Takes a camera's frames, and a problem each time that the camera is lost or cannot be reached.
pub(super) type FrameSender = mpsc::Sender<Result<SourceFrame, Problem>>;

/// A camera's frames, for as long as this lives.
pub(super) struct FrameReader {
    frames: mpsc::Receiver<Result<SourceFrame, Problem>>,
    _stops_thread: Option<DropGuard>,
}

impl FrameReader {
    /// Connects to a camera, and does so again after each problem.
    pub fn start(camera: &ManagedCamera) -> Result<Self, Problem> {
        let (source, options) = camera.source().map_err(|error| CameraFault::Daemon.because(error))?;
        let ((sender, frames), stop) = (mpsc::channel(BACKLOG), CancellationToken::new());
        let stops_thread = stop.clone().drop_guard();
        let read = move || {
            let mut feed = CameraFeed::new(source, options, Instant::now(), stop);
            _ = feed.try_for_each(|item| sender.blocking_send(item.map_err(Problem::from)).map_err(drop));
        };
        let started = std::thread::Builder::new().name("camera".to_owned()).spawn(read);
        started.map_err(|error| CameraFault::Daemon.because(format!("cannot start a thread: {error}")))?;
        Ok(Self { frames, _stops_thread: Some(stops_thread) })
    }

    /// Copies of the frames of a camera that is running, until they are not taken quickly enough.
    pub fn tap(entry: &CameraEntry) -> Option<Self> {
        let mut record = entry.record.lock();
        let run = record.run.as_mut().filter(|run| run.state == CameraState::Running)?;
        let (sender, frames) = mpsc::channel(BACKLOG);
        run.taps.push(sender);
        Some(Self { frames, _stops_thread: None })
    }

    /// The next frame or problem. It is `None` if no more will come.
    pub async fn next(&mut self) -> Option<Result<SourceFrame, Problem>> {
        self.frames.recv().await
    }
}

/// Gives each tap on a running camera its copy of a frame or a problem.
pub(super) fn copy_to_taps(entry: &CameraEntry, item: &Result<SourceFrame, Problem>) {
    let copy = || match item {
        Ok(SourceFrame { time, content }) => {
            let content = match content {
                FrameContent::Image(source) => FrameContent::Image(source.clone()),
                FrameContent::Video(unit) => FrameContent::Video(unit.clone()),
                FrameContent::Invalid(_) => return None,
            };
            Some(Ok(SourceFrame { time: *time, content }))
        }
        Err(problem) => Some(Err(problem.clone())),
    };
    if let Some(run) = &mut entry.record.lock().run {
        run.taps.retain(|tap| copy().is_none_or(|copy| tap.try_send(copy).is_ok()));
    }
}
