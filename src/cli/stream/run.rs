//! One camera's streams to the daemon: one for a recording, and as many as it takes for a live source.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{anyhow, ensure};
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use super::report::Report;
use super::settings::CameraPlan;
use crate::backoff::Backoff;
use crate::cli::connection::{Connection, explain};
use crate::cli::long_running::is_transient;
use crate::client::annotate::Annotator;
use crate::client::replay::Replay;
use crate::client::source::{FrameSource, SourceError};
use crate::client::throttle::Throttle;
use crate::proto::{Frame, RecognizeRequest};

/// Frames that may wait for the connection. A camera sends in bursts.
const LIVE_BACKLOG: usize = 32;
const RECORDING_BACKLOG: usize = 2;
/// A stream that lasted this long was sound, so the next one need not wait.
const SOUND_AFTER: Duration = Duration::from_secs(10);

/// A camera at work.
pub struct Run<'a> {
    pub camera: CameraPlan,
    pub connection: &'a Connection,
    pub fps: Option<f64>,
    pub annotate: Option<&'a Path>,
    pub report: Option<Report>,
    pub stop: &'a CancellationToken,
}

/// What lasts from one stream to the next.
struct Progress {
    start: Instant,
    annotator: Option<Annotator>,
    opened: bool,
    failed_frames: u64,
    /// What went wrong last, until results come again.
    trouble: Option<String>,
}

/// What the thread that reads a source shares with the task that reads its results.
struct Sent {
    throttle: Option<Throttle>,
    /// Frames that the annotator has yet to take, if there is one.
    frames: Option<Vec<Frame>>,
}

impl Run<'_> {
    /// Streams until a recording ends, `stop` is cancelled, or trying again would be of no use.
    pub async fn run(mut self) -> anyhow::Result<()> {
        let mut progress = Progress {
            start: Instant::now(),
            annotator: None,
            opened: false,
            failed_frames: 0,
            trouble: None,
        };
        let (live, stop) = (self.camera.origin.is_live(), self.stop);
        let outcome = if live {
            stop.run_until_cancelled(self.persist(&mut progress)).await.unwrap_or(Ok(()))
        } else {
            stop.run_until_cancelled(self.stream(&mut progress)).await.unwrap_or(Err(anyhow!("interrupted")))
        };
        if outcome.is_ok() {
            self.report.map(Report::finish).transpose()?;
        }
        outcome?;
        ensure!(live || progress.failed_frames == 0, "{} frames could not be used", progress.failed_frames);
        Ok(())
    }

    async fn persist(&mut self, progress: &mut Progress) -> anyhow::Result<()> {
        let mut backoff = Backoff::default();
        loop {
            let began = Instant::now();
            let trouble = match self.stream(progress).await {
                Ok(()) => "the stream ended".to_owned(),
                Err(error) if is_worth_retrying(&error, progress.opened) => explain(&error),
                Err(error) => return Err(error),
            };
            // Only results clear the trouble, so a long wait for a timeout does not count as sound.
            if progress.trouble.is_none() && began.elapsed() > SOUND_AFTER {
                backoff.reset();
            }
            if progress.trouble.as_ref() != Some(&trouble) {
                eprintln!("{}: {trouble} (will keep trying)", self.camera.setup.camera);
            }
            progress.trouble = Some(trouble);
            tokio::time::sleep(backoff.pause()).await;
        }
    }

    async fn stream(&mut self, progress: &mut Progress) -> anyhow::Result<()> {
        // A connection of its own for each stream lets a TCP load balancer spread the cameras.
        let client = self.connection.client()?;
        let over = CancellationToken::new();
        let _ends_reading = over.clone().drop_guard();
        let (origin, fps, start) = (self.camera.origin.clone(), self.fps, progress.start);
        let live = origin.is_live();
        let source = spawn_blocking(move || origin.open(fps, start, over)).await??;
        progress.opened = true;
        self.report.iter_mut().for_each(|report| report.begin(source.length));
        if let Some(path) = self.annotate {
            progress.annotator.get_or_insert_with(|| Annotator::new(path, source.rate, self.camera.rotation));
        }

        let (sender, receiver) = mpsc::channel(if live { LIVE_BACKLOG } else { RECORDING_BACKLOG });
        let sent = Sent { throttle: live.then(Throttle::default), frames: self.annotate.map(|_| Vec::new()) };
        let sent = Arc::new(Mutex::new(sent));
        let reader = spawn_blocking({
            let sent = sent.clone();
            move || send_frames(source, &sender, &sent)
        });
        let requests = stream::iter([self.camera.setup.clone().into()]).chain(ReceiverStream::new(receiver));
        let mut results = client.recognition().recognize(requests).await?.into_inner();
        let mut replay = Replay::default();
        while let Some(result) = results.message().await? {
            if progress.trouble.take().is_some() {
                eprintln!("{}: streaming", self.camera.setup.camera);
            }
            progress.failed_frames += u64::from(result.error.is_some());
            self.report.iter_mut().try_for_each(|report| report.add(&result))?;
            replay.extend(sent.lock().answered(result.frame_id));
            if let (Some(annotator), None) = (&mut progress.annotator, &result.error)
                && let Some(picture) = replay.picture(&result)
            {
                annotator.write(picture, Duration::from_micros(result.timestamp_micros), &result.faces)?;
            }
        }
        // The daemon may end a live stream by itself, while the reader still runs.
        if !live || sent.lock().throttle.is_none() {
            reader.await??;
        }
        Ok(())
    }
}

impl Sent {
    fn answered(&mut self, id: u64) -> Vec<Frame> {
        self.throttle.iter_mut().for_each(|throttle| throttle.answered(id));
        self.frames.as_mut().map(std::mem::take).unwrap_or_default()
    }
}

/// Sends until the source or the stream ends. A live source never waits, and its throttle goes with it.
fn send_frames(
    source: FrameSource,
    sender: &mpsc::Sender<RecognizeRequest>,
    sent: &Mutex<Sent>,
) -> Result<(), SourceError> {
    let mut frames = source.frames;
    let outcome = loop {
        let mut frame = match frames.next() {
            Some(Ok(frame)) if !sender.is_closed() => frame,
            Some(Err(error)) => break Err(error),
            _ => break Ok(()),
        };
        let mut sent = sent.lock();
        let room = sender.capacity() > 0;
        if sent.throttle.as_mut().is_none_or(|throttle| throttle.admit(&mut frame, room, Instant::now())) {
            sent.frames.iter_mut().for_each(|frames| frames.push(frame.clone()));
            drop(sent);
            _ = sender.blocking_send(frame.into());
        }
    };
    sent.lock().throttle = None;
    outcome
}

/// A network camera may be starting up, but a device that was never there is a mistake.
fn is_worth_retrying(error: &anyhow::Error, opened: bool) -> bool {
    match error.downcast_ref::<SourceError>() {
        Some(error) => opened || matches!(error, SourceError::Network(_)),
        None => error.downcast_ref::<Status>().is_some_and(is_transient),
    }
}
