//! The thread that reads a camera. Reading blocks, so each camera has one.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::entry::CameraEntry;
use super::settings::ManagedCamera;
use super::status::{CameraFault, CameraState, Problem};
use crate::ingest::{CameraFeed, FrameContent, SourceFrame};

/// Frames that may wait for whoever takes them. A camera sends in bursts.
const BACKLOG: usize = 32;
/// Frames that change nothing are passed on several at a time, since waking their stream costs more than they do. A batch
/// ends at this many frames, or with the first frame after this time.
const BATCH_FRAMES: usize = 8;
const BATCH_TIME: Duration = Duration::from_millis(400);

/// Takes a camera's frames, and a problem each time that the camera is lost or cannot be reached.
pub(super) type FrameSender = mpsc::Sender<Result<SourceFrame, Problem>>;

/// A camera's frames, for as long as this lives.
pub(super) struct FrameReader {
    frames: mpsc::Receiver<Result<SourceFrame, Problem>>,
    _stops_thread: Option<DropGuard>,
}

impl FrameReader {
    /// Connects to a camera, and does so again after each problem. A camera that is run, and not only tested, has an `entry`.
    pub fn start(camera: &ManagedCamera, entry: Option<Arc<CameraEntry>>) -> Result<Self, Problem> {
        let (source, options) = camera.source().map_err(|error| CameraFault::Daemon.because(error))?;
        let ((sender, frames), stop) = (mpsc::channel(BACKLOG), CancellationToken::new());
        let stops_thread = stop.clone().drop_guard();
        let read = move || {
            let feed = CameraFeed::new(source, options, Instant::now(), stop);
            let harmless_bytes =
                || entry.as_ref().map_or(0, |entry| entry.harmless_bytes.load(Ordering::Relaxed));
            pass_on(feed.map(|item| item.map_err(Problem::from)), harmless_bytes, &sender);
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

/// Sends each frame and problem in order, until nobody takes them. All go at once but predicted frames of up to `harmless_bytes`.
fn pass_on(
    items: impl Iterator<Item = Result<SourceFrame, Problem>>,
    harmless_bytes: impl Fn() -> usize,
    sender: &FrameSender,
) {
    let (mut batch, mut sent) = (Vec::new(), Instant::now());
    for item in items {
        let is_harmless = matches!(
            &item,
            Ok(SourceFrame { content: FrameContent::Video(unit), .. })
                if !unit.key_frame && !unit.after_gap && unit.data.len() <= harmless_bytes()
        );
        batch.push(item);
        if is_harmless && batch.len() < BATCH_FRAMES && sent.elapsed() < BATCH_TIME {
            continue;
        }
        if batch.drain(..).any(|item| sender.blocking_send(item).is_err()) {
            return;
        }
        sent = Instant::now();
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vision::video::{AccessUnit, Codec};

    fn unit(bytes: usize, key_frame: bool) -> Result<SourceFrame, Problem> {
        let unit =
            AccessUnit { codec: Codec::H264, data: vec![0; bytes].into(), key_frame, after_gap: false };
        Ok(SourceFrame { time: Duration::ZERO, content: FrameContent::Video(unit) })
    }

    /// Whether everything up to `last` has been sent before the camera is read again, if 100 bytes are harmless.
    fn is_sent_at_once(harmless_frames: usize, last: Result<SourceFrame, Problem>) -> bool {
        let (sender, received) = mpsc::channel(BACKLOG);
        pass_on((0..harmless_frames).map(|_| unit(100, false)).chain([last]), || 100, &sender);
        received.len() == harmless_frames + 1
    }

    #[test]
    fn only_harmless_frames_wait_and_only_a_few() {
        assert!(!is_sent_at_once(2, unit(100, false)));
        assert!(is_sent_at_once(2, unit(101, false)));
        assert!(is_sent_at_once(2, unit(50, true)));
        assert!(is_sent_at_once(2, Err(CameraFault::NoVideo.because("it is silent"))));
        assert!(is_sent_at_once(BATCH_FRAMES - 1, unit(100, false)));
    }
}
