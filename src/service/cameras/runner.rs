//! One managed camera at work. Each of its connections is a stream like a client's.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};

use super::Cameras;
use super::entry::{CameraEntry, ManagedRun};
use super::reader::{FrameReader, copy_to_taps};
use super::settings::ManagedCamera;
use super::sharing::Term;
use super::status::{CameraFault, CameraState, Problem};
use crate::backoff::Backoff;
use crate::ingest::{LOGIN_PAUSE, SourceError, SourceFrame};
use crate::service::Error;
use crate::service::replica::Replica;
use crate::service::stream::{Frame, Streams};
use crate::store::rows;

/// A camera waits this long at most for its last visits to be read. Without them, a visit is cut in two.
const REOPEN_TIMEOUT: Duration = Duration::from_secs(2);

/// All that running a camera takes. Clones share it.
#[derive(Clone)]
pub(super) struct Runner {
    pub replica: Arc<Replica>,
    pub cameras: Cameras,
    pub streams: Arc<Streams>,
}

/// A camera that this daemon runs, which its entry says for as long as this lives.
struct Run {
    runner: Runner,
    camera: Arc<ManagedCamera>,
    entry: Arc<CameraEntry>,
    term: Term,
}

impl Runner {
    /// Runs a camera until `term` is over.
    pub async fn run(self, camera: Arc<ManagedCamera>, term: Term) {
        let Some(gallery) = self.replica.snapshot().galleries.get(camera.gallery).cloned() else { return };
        let entry = self.cameras.entry(&gallery, &camera.id);
        entry.record.lock().run =
            Some(ManagedRun { camera: camera.clone(), state: CameraState::Connecting, taps: Vec::new() });
        let run = Run { runner: self, camera, entry, term };
        tokio::select! {
            biased;
            () = run.term.over() => {}
            never = run.keep_trying() => match never {},
        }
    }
}

impl Run {
    /// The reader reconnects to the camera by itself. This tries again after a problem on the daemon's side.
    async fn keep_trying(&self) -> Infallible {
        let Streams { history, frames, .. } = &*self.runner.streams;
        let reopened = history.reopen_visits(self.camera.gallery, &self.camera.id, frames);
        _ = tokio::time::timeout(REOPEN_TIMEOUT, reopened).await;
        self.wait_after_refusal().await;
        let mut backoff = Backoff::default();
        loop {
            let Err(problem) = self.read().await;
            self.report(problem);
            tokio::time::sleep(backoff.pause()).await;
        }
    }

    /// Cameras lock a host out after a few wrong passwords, so neither a restart nor a change of another
    /// setting cuts the pause short.
    async fn wait_after_refusal(&self) {
        let Ok(Some(refused)) = self.runner.replica.store.last_refusal(&self.camera.id).await else { return };
        let since = Duration::from_micros(rows::now().saturating_sub(refused).max(0) as u64);
        if let Some(rest) = LOGIN_PAUSE.checked_sub(since) {
            self.report(SourceError::Login.into());
            tokio::time::sleep(rest).await;
        }
    }

    async fn read(&self) -> Result<Infallible, Problem> {
        let mut reader = FrameReader::start(&self.camera, Some(self.entry.clone()))?;
        loop {
            let lost = match reader.next().await {
                Some(Ok(first)) => self.stream(first, &mut reader).await.map_err(|error| {
                    CameraFault::Daemon.because(format!("the daemon cannot run the camera: {error}"))
                })?,
                Some(Err(problem)) => Some(problem),
                None => None,
            };
            let problem =
                lost.ok_or_else(|| CameraFault::Daemon.because("the camera's reader has stopped"))?;
            if problem.fault == CameraFault::Login {
                self.store_refusal().await;
            }
            self.report(problem);
        }
    }

    /// Streams one connection's frames, and returns the problem that ended it.
    async fn stream(&self, first: SourceFrame, reader: &mut FrameReader) -> Result<Option<Problem>, Error> {
        let mut lost = None;
        let rest = stream::unfold((reader, &mut lost), |(reader, lost)| async move {
            // A daemon that was frozen finds frames waiting, which another replica has seen by now.
            let item = reader.next().await.filter(|_| !self.term.is_over())?;
            copy_to_taps(&self.entry, &item);
            match item {
                Ok(frame) => Some((frame, (reader, lost))),
                Err(problem) => {
                    *lost = Some(problem);
                    None
                }
            }
        });
        let frames = stream::iter([first]).chain(rest).enumerate().map(|(id, frame)| Frame {
            id: id as u64,
            time: Some(frame.time),
            content: frame.content,
        });
        let setup = self.camera.setup(&self.entry.gallery)?;
        match self.runner.streams.recognize_managed(setup, frames.boxed()).await {
            // That is no fault of the camera's, and the supervisor is about to stop it.
            Err(Error::Stopping) => std::future::pending().await,
            ending => ending?,
        }
        Ok(lost)
    }

    /// If this fails, a restart costs the camera one more wrong password, and no more than that.
    async fn store_refusal(&self) {
        let Replica { store, writing, .. } = &*self.runner.replica;
        let _turn = if store.is_shared() { None } else { Some(writing.lock().await) };
        _ = store.note_refusal(&self.camera.id, self.camera.changed, rows::now()).await;
    }

    fn report(&self, problem: Problem) {
        if self.entry.record.lock().note_problem(problem.clone()) {
            tracing::warn!(camera = %self.camera.id, fault = problem.fault.name(), "{}", problem.message);
        }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.entry.record.lock().run = None;
    }
}
