//! The way of one stream's frames through the workers.
//!
//! A worker decodes a frame and looks at its faces. If no track needs a search, the same worker
//! concludes the frame. Otherwise the thread that searches does. The stream's task passes results on,
//! and answers the quiet video of an empty scene, for which waking a worker would cost more than the work.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use ndarray::Array2;
use parking_lot::Mutex;

use super::overload::Overload;
use super::{FrameResult, StreamSetup, Streams, count_dropped};
use crate::classify::open_set::Ranking;
use crate::events::EventPublisher;
use crate::gallery::Gallery;
use crate::history::{StreamKind, VisitRecorder};
use crate::id::GalleryId;
use crate::ingest::{
    DecodedFrame, DeliveryMode, FrameDecoder, FrameError, FrameStamp, Inbox, Outcome, Scene,
};
use crate::memory::{MemoryBudget, OverBudget, Reservation};
use crate::name::Name;
use crate::pipeline::camera::{Camera, CameraConfig};
use crate::pipeline::tracker::Conditions;
use crate::pipeline::{Faces, LivenessRule, Pool, Searcher, Worker, catch_panic};
use crate::service::Error;
use crate::service::cameras::{CameraLease, Preview};
use crate::service::replica::Replica;
use crate::service::tasks::ResponseSender;
use crate::stage::Stage;
use crate::vision::video::VideoError;
use crate::vision::{Picture, Rotation, Source};

/// The longer side of a preview, in pixels.
const PREVIEW_SIDE: u32 = 640;
/// What any stream may hold: the mebibyte that its client may send ahead, its tracks and its results.
const BASE_BYTES: usize = 3 << 19;
/// A worker decodes an image file of up to this many pixels, which is 4K, in memory of its own. So an
/// ordinary camera never asks the budget for that, and cannot be refused.
const WORKER_PIXELS: usize = 4096 * 2160;
/// The most that decoding takes, which is for a progressive JPEG: its coefficients, a part and the whole.
const DECODED_BYTES_PER_PIXEL: usize = 12;

/// An open stream. Queued jobs hold it weakly, so it ends as soon as no thread is working on it.
pub struct CameraStream {
    /// Only one worker uses this at a time. It is dropped before `lease`, so that the stream's last
    /// events come before those of the next stream with its camera id.
    state: Mutex<StreamState>,
    _base_memory: Reservation,
    pub inbox: Inbox,
    pub lease: CameraLease,
    replica: Arc<Replica>,
    gallery_id: GalleryId,
    gallery_name: Name,
    delivery: DeliveryMode,
}

struct StreamState {
    decoder: FrameDecoder,
    memory: Arc<MemoryBudget>,
    rotation: Rotation,
    camera: Camera,
    recorder: VisitRecorder,
    overload: Overload,
    /// The width and height of the latest picture.
    size: (u32, u32),
    /// The client's last frame has been taken from the inbox.
    ended: bool,
}

/// A frame that a worker has looked at.
struct SeenFrame {
    stamp: FrameStamp,
    dropped: u32,
    preview: Option<Vec<u8>>,
    progress: Result<FrameProgress, FrameError>,
}

enum FrameProgress {
    Concluded(Faces),
    NeedsSearch { gallery: Arc<Gallery>, probes: Array2<f32>, size: (u32, u32) },
}

impl CameraStream {
    pub fn new(
        streams: &Streams,
        gallery: &Gallery,
        id: Name,
        lease: CameraLease,
        setup: StreamSetup,
        liveness: LivenessRule,
    ) -> Result<Self, OverBudget> {
        let base_memory = streams.memory.reserve("another stream", BASE_BYTES)?;
        let StreamSetup { delivery, cropped, rotation, tracker, .. } = setup;
        let (live, extractor) = (delivery == DeliveryMode::Live, gallery.extractor);
        let events = EventPublisher::connect(streams.feed.clone(), gallery, id.clone(), live);
        let state = StreamState {
            decoder: FrameDecoder::new(delivery, &streams.memory),
            memory: streams.memory.clone(),
            rotation,
            camera: Camera::new(CameraConfig { tracker, cropped, portraits: true, extractor, liveness }),
            recorder: VisitRecorder::new(
                streams.replica.visits.clone(),
                events,
                id,
                StreamKind { live, cropped },
            ),
            overload: Overload::default(),
            size: (0, 0),
            ended: false,
        };
        Ok(Self {
            state: Mutex::new(state),
            _base_memory: base_memory,
            inbox: Inbox::new(delivery, &streams.memory),
            lease,
            replica: streams.replica.clone(),
            gallery_id: gallery.id,
            gallery_name: gallery.name.clone(),
            delivery,
        })
    }

    pub fn is_live(&self) -> bool {
        self.delivery == DeliveryMode::Live
    }

    /// Answers frames until the inbox is closed and empty.
    pub async fn answer(
        self: &Arc<Self>,
        frames: &Pool,
        searcher: &Searcher,
        results: Option<&ResponseSender<FrameResult>>,
    ) -> Result<(), Error> {
        while self.has_more_frames().await {
            let seen = match self.skim_quiet_video()? {
                Some(seen) => Some(seen),
                None => {
                    self.lease.set_harmless_bytes(0);
                    self.await_worker(frames).await?
                }
            };
            let Some(SeenFrame { stamp, dropped, preview, progress }) = seen else { continue };
            let faces = match progress {
                Ok(FrameProgress::Concluded(faces)) => Ok(faces),
                Ok(FrameProgress::NeedsSearch { gallery, probes, size }) => {
                    Self::search(Arc::downgrade(self), searcher, gallery, probes, size).await
                }
                Err(error) => Err(error),
            };
            let preview = preview.zip(faces.as_ref().ok());
            let preview = preview.map(|(jpeg, faces)| Preview { jpeg: jpeg.into(), faces: faces.clone() });
            let latency = stamp.arrived.elapsed();
            self.lease.note_result(latency, dropped, &faces, preview);
            metrics::counter!("rlrc_frames_processed_total").increment(1);
            metrics::histogram!("rlrc_frame_latency_seconds").record(latency);
            if let Some(results) = results {
                results.send(FrameResult { stamp, dropped, gallery: self.gallery_id, faces }).await?;
            }
        }
        Ok(())
    }

    /// Waits until a worker would have something to do. Returns false if it never will.
    async fn has_more_frames(&self) -> bool {
        let (decoded_all, ended) = {
            let state = self.state.lock();
            (state.decoder.is_idle(), state.ended)
        };
        if decoded_all && !ended {
            self.inbox.ready().await;
        }
        !(decoded_all && ended)
    }

    /// Answers the next frame at once, if it is quiet video of an empty scene.
    fn skim_quiet_video(&self) -> Result<Option<SeenFrame>, Error> {
        let state = &mut *self.state.lock();
        let may_skim = state.decoder.is_quiet()
            && state.decoder.is_idle()
            && state.camera.scene() == Scene::Empty
            && !self.lease.is_previewed();
        let Some((stamp, unit)) = may_skim.then(|| self.inbox.take_first_unit()).flatten() else {
            return Ok(None);
        };
        state.decoder.set_scene(Scene::Empty);
        let Some(DecodedFrame { stamp, dropped, .. }) = state.decoder.skim(stamp, unit) else {
            return Ok(None);
        };
        self.lease.set_harmless_bytes(state.decoder.harmless_bytes());
        state.recorder.start_frame(stamp.time);
        state.see_again(stamp.time);
        self.carry_on(state, stamp, dropped, Some(Ok(None)))
    }

    async fn await_worker(self: &Arc<Self>, frames: &Pool) -> Result<Option<SeenFrame>, Error> {
        let (stream, queued, asked) = (Arc::downgrade(self), Stage::Queue.timer(), Instant::now());
        // The frame is chosen when the worker's turn comes, so a live one is as fresh as can be.
        let turn = frames.run(move |worker| {
            drop(queued);
            stream.upgrade().map_or(Ok(None), |stream| stream.work_on_next_frame(worker, asked))
        });
        turn.await
    }

    /// Takes the next frame as far as it can go without a search. The worker was `asked` for at that time. An
    /// error ends the stream.
    fn work_on_next_frame(&self, worker: &mut Worker, asked: Instant) -> Result<Option<SeenFrame>, Error> {
        let (state, waited) = (&mut *self.state.lock(), asked.elapsed());
        let next = state.next_frame(&self.inbox, self.lease.is_previewed())?;
        state.decoder.take_loss().into_iter().for_each(|loss| self.lease.note_failure(&loss.into()));
        let Some(DecodedFrame { stamp, dropped, outcome }) = next else { return Ok(None) };
        let slowdown = state.overload.slowdown(waited, dropped, stamp.arrived);
        let strain = if self.is_live() { state.overload.strain(waited) } else { 1.0 };
        state.camera.set_conditions(Conditions { quiet: state.decoder.is_quiet(), strain, slowdown });
        state.recorder.start_frame(stamp.time);
        // A gap gets no result.
        let seen = match outcome {
            Outcome::Picture(source) => {
                Some(catch_panic(|| state.see(worker, source, stamp.time, &self.lease)))
            }
            Outcome::Unchanged => {
                state.see_again(stamp.time);
                Some(Ok(None))
            }
            Outcome::Failed(error) => Some(Err(error)),
            Outcome::Gap => None,
        };
        self.carry_on(state, stamp, dropped, seen)
    }

    /// Concludes a frame, or prepares its search. `seen` holds any preview, and is `None` for a gap.
    fn carry_on(
        &self,
        state: &mut StreamState,
        stamp: FrameStamp,
        dropped: u32,
        seen: Option<Result<Option<Vec<u8>>, FrameError>>,
    ) -> Result<Option<SeenFrame>, Error> {
        let gallery = self.replica.snapshot().same_gallery(self.gallery_id, &self.gallery_name)?;
        gallery.recipe()?;
        let (size, trusted) = (state.size, self.replica.check_fresh().is_ok());
        let preview = match seen {
            Some(Ok(preview)) => preview,
            failure => {
                // Some streams give no picture for every other unit, and lose nothing by it.
                if !matches!(failure, Some(Err(FrameError::Video(VideoError::NoPicture)))) {
                    state.camera.lose_sight(stamp.time);
                    state.conclude(&gallery, trusted, Vec::new(), size);
                }
                let failed = |error| SeenFrame { stamp, dropped, preview: None, progress: Err(error) };
                return Ok(failure.and_then(Result::err).map(failed));
            }
        };
        let progress = catch_panic(|| {
            Ok(match trusted.then(|| state.camera.probes(&gallery)).flatten() {
                Some(probes) => FrameProgress::NeedsSearch { gallery, probes, size },
                None => FrameProgress::Concluded(state.conclude(&gallery, trusted, Vec::new(), size)),
            })
        });
        Ok(Some(SeenFrame { stamp, dropped, preview, progress }))
    }

    /// Has the gallery searched and the frame concluded. If that fails, the next frame searches again.
    async fn search(
        stream: Weak<Self>,
        searcher: &Searcher,
        gallery: Arc<Gallery>,
        probes: Array2<f32>,
        size: (u32, u32),
    ) -> Result<Faces, FrameError> {
        let searched = gallery.clone();
        let conclude =
            move |rankings| Some(stream.upgrade()?.state.lock().conclude(&searched, true, rankings, size));
        searcher.search(gallery, probes, conclude).await?.ok_or(FrameError::Panicked)
    }
}

impl StreamState {
    fn next_frame(&mut self, inbox: &Inbox, previewed: bool) -> Result<Option<DecodedFrame>, OverBudget> {
        if self.decoder.is_empty() {
            self.decoder.set_scene(if previewed { Scene::Busy } else { self.camera.scene() });
            let batch = inbox.take();
            self.ended = batch.last;
            count_dropped(self.decoder.load(batch)?);
        }
        Ok(self.decoder.pop())
    }

    /// Shows the camera a picture. Gives a preview of it, if one is wanted.
    fn see(
        &mut self,
        worker: &mut Worker,
        source: Source,
        time: Duration,
        lease: &CameraLease,
    ) -> Result<Option<Vec<u8>>, FrameError> {
        let (_memory, mut picture) = self.open(source)?;
        self.camera.see(worker.vision()?, &mut picture, time)?;
        self.size = (picture.width(), picture.height());
        Ok(lease.wants_preview().then(|| picture.preview(PREVIEW_SIDE)).transpose()?)
    }

    fn see_again(&mut self, time: Duration) {
        metrics::counter!("rlrc_frames_quiet_total").increment(1);
        self.camera.see_again(time);
    }

    /// Reads a frame's header, and reserves the memory that its pixels will take. Raw pixels are used
    /// where they lie.
    fn open(&self, source: Source) -> Result<(Reservation, Picture), FrameError> {
        let is_encoded = matches!(source, Source::Encoded(_));
        let picture = Picture::open(source, self.rotation)?;
        let pixels = if is_encoded { picture.width() as usize * picture.height() as usize } else { 0 };
        let bytes = DECODED_BYTES_PER_PIXEL * pixels.saturating_sub(WORKER_PIXELS);
        Ok((self.memory.reserve("this frame's pixels", bytes)?, picture))
    }

    /// Judges the frame in hand, and records its visits and events. A gallery that is not `trusted`
    /// may have missed a deletion, so it names nobody.
    fn conclude(
        &mut self,
        gallery: &Gallery,
        trusted: bool,
        rankings: Vec<Ranking>,
        size: (u32, u32),
    ) -> Faces {
        let conclusion = self.camera.conclude(trusted.then_some(gallery), rankings);
        self.recorder.record(gallery, trusted, &conclusion);
        let faces = Faces { size, faces: conclusion.faces };
        faces.count();
        faces
    }
}

impl Drop for StreamState {
    fn drop(&mut self) {
        self.recorder.finish(&self.camera.finish());
    }
}
