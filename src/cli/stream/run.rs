//! One camera's streams to the daemon: one for a recording, and as many as it takes for a live source.

use std::path::{Path, PathBuf};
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
use crate::backoff::{Backoff, SOUND_AFTER};
use crate::cli::connection::{Connection, explain};
use crate::cli::long_running::is_transient;
use crate::client::annotate::Annotator;
use crate::client::replay::Replay;
use crate::client::throttle::Throttle;
use crate::ingest::{CameraFeed, CameraSource, Origin, Recording, SourceError, SourceFrame, USUAL_RATE};
use crate::proto::{Frame, RecognizeRequest};

/// Frames that may wait for the connection. A camera sends in bursts.
const LIVE_BACKLOG: usize = 32;
const RECORDING_BACKLOG: usize = 2;

/// A source's frames, which one blocking thread after another reads.
type Frames = Arc<Mutex<dyn Iterator<Item = anyhow::Result<SourceFrame>> + Send>>;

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
#[derive(Default)]
struct Progress {
    annotator: Option<Annotator>,
    opened: bool,
    failed_frames: u64,
    /// What went wrong last, until results come again.
    trouble: Option<String>,
}

/// What the thread that reads a source shares with the task that reads its results.
struct Sent {
    /// A live source has one, until its reader ends.
    throttle: Option<Throttle>,
    /// Frames that the annotator has yet to take, if there is one.
    frames: Option<Vec<Frame>>,
}

impl Run<'_> {
    /// Streams until a recording ends, `stop` is cancelled, or trying again would be of no use.
    pub async fn run(mut self) -> anyhow::Result<()> {
        let mut progress = Progress::default();
        let (live, stop) = (self.camera.origin.is_live(), self.stop);
        match self.camera.origin.clone() {
            Origin::Camera(source) => {
                stop.run_until_cancelled(self.follow(source, &mut progress)).await.unwrap_or(Ok(()))?;
            }
            Origin::Recording(path) => {
                let outcome = stop.run_until_cancelled(self.play(path, &mut progress)).await;
                outcome.unwrap_or(Err(anyhow!("interrupted")))?;
            }
        }
        progress.annotator.map(Annotator::finish).transpose()?;
        self.report.map(Report::finish).transpose()?;
        ensure!(live || progress.failed_frames == 0, "{} frames could not be used", progress.failed_frames);
        Ok(())
    }

    async fn play(&mut self, path: PathBuf, progress: &mut Progress) -> anyhow::Result<()> {
        let (fps, options) = (self.fps, self.camera.options.clone());
        let Recording { rate, length, frames } =
            spawn_blocking(move || Recording::open(&path, fps, &options)).await??;
        progress.annotator = self.annotator(rate);
        self.stream(share(frames), length, progress).await
    }

    /// The camera's feed reconnects to the camera, and this reconnects to the daemon.
    async fn follow(&mut self, source: CameraSource, progress: &mut Progress) -> anyhow::Result<()> {
        progress.annotator = self.annotator(USUAL_RATE);
        let (start, mut backoff) = (Instant::now(), Backoff::default());
        // A network camera may be starting up, but a device that was never there is a mistake.
        let on_network = matches!(source, CameraSource::Network(_));
        loop {
            let (began, over) = (Instant::now(), CancellationToken::new());
            let reading = over.clone().drop_guard();
            let frames = share(CameraFeed::new(source.clone(), self.camera.options.clone(), start, over));
            let trouble = loop {
                match self.stream(frames.clone(), None, progress).await {
                    Err(error) if error.is::<SourceError>() && (on_network || progress.opened) => {
                        self.report_trouble(explain(&error), progress);
                    }
                    Err(error) if error.downcast_ref::<Status>().is_some_and(is_transient) => {
                        break explain(&error);
                    }
                    Err(error) => return Err(error),
                    Ok(()) => break "the stream ended".to_owned(),
                }
            };
            // Video that waited in the camera's connection for the daemon's return would be stale.
            drop(reading);
            spawn_blocking(move || drop(frames));
            // Only results clear the trouble, so a long wait for a timeout does not count as sound.
            if progress.trouble.is_none() && began.elapsed() > SOUND_AFTER {
                backoff.reset();
            }
            self.report_trouble(trouble, progress);
            tokio::time::sleep(backoff.pause()).await;
        }
    }

    fn report_trouble(&self, trouble: String, progress: &mut Progress) {
        if progress.trouble.as_ref() != Some(&trouble) {
            eprintln!("{}: {trouble} (will keep trying)", self.camera.setup.camera);
        }
        progress.trouble = Some(trouble);
    }

    fn annotator(&self, rate: f64) -> Option<Annotator> {
        self.annotate.map(|path| Annotator::new(path, rate, self.camera.rotation))
    }

    /// Opens a stream at the first of `frames`, and ends it at their end or their first error.
    async fn stream(
        &mut self,
        frames: Frames,
        length: Option<u64>,
        progress: &mut Progress,
    ) -> anyhow::Result<()> {
        // A connection of its own for each stream lets a TCP load balancer spread the cameras.
        let client = self.connection.client()?;
        let live = self.camera.origin.is_live();
        let (first, frames) = spawn_blocking(move || {
            let first = frames.lock().next();
            (first, frames)
        })
        .await?;
        let first = first.transpose()?;
        progress.opened = true;
        self.report.iter_mut().for_each(|report| report.begin(length));

        let (sender, receiver) = mpsc::channel(if live { LIVE_BACKLOG } else { RECORDING_BACKLOG });
        let sent = Sent { throttle: live.then(Throttle::default), frames: self.annotate.map(|_| Vec::new()) };
        let sent = Arc::new(Mutex::new(sent));
        let reader = spawn_blocking({
            let sent = sent.clone();
            move || {
                let outcome =
                    send_frames(first.map(Ok).into_iter().chain(&mut *frames.lock()), &sender, &sent);
                sent.lock().throttle = None;
                outcome
            }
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

fn share<E>(frames: impl Iterator<Item = Result<SourceFrame, E>> + Send + 'static) -> Frames
where
    E: std::error::Error + Send + Sync + 'static,
{
    Arc::new(Mutex::new(frames.map(|frame| frame.map_err(anyhow::Error::from))))
}

/// Sends until the source or the stream ends. A live source never waits.
fn send_frames(
    frames: impl Iterator<Item = anyhow::Result<SourceFrame>>,
    sender: &mpsc::Sender<RecognizeRequest>,
    sent: &Mutex<Sent>,
) -> anyhow::Result<()> {
    for (id, frame) in (0..).zip(frames) {
        let mut frame = Frame::from_source(id, frame?)?;
        if sender.is_closed() {
            break;
        }
        let mut sent = sent.lock();
        let room = sender.capacity() > 0;
        if sent.throttle.as_mut().is_none_or(|throttle| throttle.admit(&mut frame, room, Instant::now())) {
            sent.frames.iter_mut().for_each(|frames| frames.push(frame.clone()));
            drop(sent);
            _ = sender.blocking_send(frame.into());
        }
    }
    Ok(())
}
