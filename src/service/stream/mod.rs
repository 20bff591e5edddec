//! A camera's stream: frames in, results out in the same order.

mod camera_stream;
mod overload;

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{Stream, StreamExt};

use self::camera_stream::CameraStream;
use super::cameras::{Cameras, Sender};
use super::history::HistoryKeeper;
use super::limits::{self, Limit, at_most};
use super::liveness::LivenessPolicy;
use super::replica::Replica;
use super::tasks::{ResponseSender, Tasks};
use super::{BadRequest, Error, Responses, ServiceConfig};
use crate::access::{Caller, Permission};
use crate::events::Feed;
use crate::gallery::Gallery;
use crate::id::GalleryId;
use crate::ingest::{DeliveryMode, FrameContent, FrameError, FrameStamp};
use crate::memory::MemoryBudget;
use crate::name::Name;
use crate::pipeline::tracker::TrackerConfig;
use crate::pipeline::{Faces, LivenessRule, Pool, Searcher};
use crate::vision::{Bounds, Models, Rotation};

/// How long a new stream may take to say what it is.
const SETUP_TIMEOUT: Duration = Duration::from_secs(10);
/// However few streams may be open, this many may be about to say what they are.
const MIN_STARTING_STREAMS: usize = 256;
/// The time between a recording's frames if it does not say.
const ASSUMED_INTERVAL: Duration = Duration::from_millis(100);

/// What a client sends.
pub enum StreamMessage {
    /// The first message, which comes only once.
    Setup(StreamSetup),
    /// Every later message.
    Frame(Frame),
}

/// What a stream is.
pub struct StreamSetup {
    /// The camera's id.
    pub camera: String,
    /// The gallery to search.
    pub gallery: String,
    /// What happens when frames come too fast.
    pub delivery: DeliveryMode,
    /// Each frame is one cropped face.
    pub cropped: bool,
    /// What turns a frame upright.
    pub rotation: Rotation,
    /// Where and how hard to look.
    pub tracker: TrackerConfig,
    /// Which faces may be named, if the client says.
    pub liveness: Option<LivenessRule>,
}

/// One frame as the client sent it.
pub struct Frame {
    /// The client's own number.
    pub id: u64,
    /// When it was taken, if the client says.
    pub time: Option<Duration>,
    /// What it holds.
    pub content: FrameContent,
}

/// The answer to one frame.
pub struct FrameResult {
    /// Which frame.
    pub stamp: FrameStamp,
    /// How many frames were passed over since the previous result.
    pub dropped: u32,
    /// The gallery that its faces were sought in.
    pub gallery: GalleryId,
    /// Who is in it.
    pub faces: Result<Faces, FrameError>,
}

/// A result, and its gallery as it is when the result is read, which has the names. A gallery that has
/// been deleted since is `None`.
pub type ResultWithGallery = (FrameResult, Option<Arc<Gallery>>);

/// The cameras' streams, and the threads that work on their frames.
pub struct Streams {
    replica: Arc<Replica>,
    cameras: Cameras,
    feed: Arc<Feed>,
    pub(super) history: Arc<HistoryKeeper>,
    tasks: Tasks,
    pub(super) frames: Pool,
    searcher: Searcher,
    liveness: LivenessPolicy,
    pub(super) open: Limit,
    /// Streams that have yet to name their camera. Only then is it known whether they need a place in `open`.
    starting: Limit,
    memory: Arc<MemoryBudget>,
    idle_timeout: Duration,
    max_age: Option<Duration>,
}

impl Streams {
    /// Starts the threads, and checks that they can use the models.
    pub(super) async fn start(
        replica: &Arc<Replica>,
        cameras: &Cameras,
        feed: &Arc<Feed>,
        history: &Arc<HistoryKeeper>,
        tasks: &Tasks,
        models: &Arc<Models>,
        config: &ServiceConfig,
    ) -> Result<Arc<Self>, Error> {
        let frames = Pool::start("frames", config.workers, 0, models);
        frames.run(|worker| worker.vision().map(drop)).await?;
        Ok(Arc::new(Self {
            replica: replica.clone(),
            cameras: cameras.clone(),
            feed: feed.clone(),
            history: history.clone(),
            tasks: tasks.clone(),
            frames,
            searcher: Searcher::new(Pool::start("search", config.workers.div_ceil(2), 0, models)),
            liveness: LivenessPolicy::new(models),
            open: Limit::new(config.max_streams, "open camera streams"),
            starting: Limit::new(config.max_streams.max(MIN_STARTING_STREAMS), "camera streams starting"),
            memory: MemoryBudget::new(config.stream_memory),
            idle_timeout: config.idle_timeout,
            max_age: config.max_stream_age,
        }))
    }

    /// The memory that all streams share. A transport counts the messages that it buffers here too.
    pub fn memory(&self) -> &Arc<MemoryBudget> {
        &self.memory
    }

    /// Opens a stream.
    ///
    /// The call returns before the set-up message is read, since some clients wait for the response's
    /// headers before they send anything.
    pub fn recognize<M: Stream<Item = Result<StreamMessage, Error>> + Send + 'static>(
        self: &Arc<Self>,
        caller: &Caller,
        messages: M,
    ) -> Result<impl Stream<Item = Result<ResultWithGallery, Error>> + use<M>, Error> {
        caller.token.may(Permission::Stream)?;
        self.tasks.check_running()?;
        self.replica.check_fresh()?;
        let (starting, streams, author) = (self.starting.take()?, self.clone(), caller.clone());
        let results: Responses<FrameResult> =
            self.tasks.respond(&caller.token.revoked, self.idle_timeout, async move |results| {
                let mut messages = pin!(messages);
                let stream = match streams.next_message(&mut messages, SETUP_TIMEOUT).await? {
                    Some(StreamMessage::Setup(setup)) => streams.connect(&author, setup).await?,
                    _ => return Err(BadRequest::NoSetup.into()),
                };
                drop(starting);
                let ending = streams.serve(&stream, messages, Some(&results)).await;
                // The client may ask another replica for this stream's visits next.
                if ending.is_ok() && streams.replica.store.is_shared() {
                    drop(stream);
                    streams.history.settle().await;
                }
                ending
            });
        let replica = self.replica.clone();
        Ok(results.map(move |result| {
            let result = result?;
            let gallery = replica.snapshot().galleries.get(result.gallery).cloned();
            Ok((result, gallery))
        }))
    }

    /// Runs one connection of a camera that the daemon reads itself, until its frames end.
    pub(super) async fn recognize_managed(
        &self,
        setup: StreamSetup,
        frames: impl Stream<Item = Frame>,
    ) -> Result<(), Error> {
        let gallery = self.replica.snapshot().gallery(&Name::stored(&setup.gallery))?;
        gallery.recipe()?;
        let stream = self.open_stream(&gallery, Name::stored(&setup.camera), setup, Sender::Daemon).await?;
        self.serve(&stream, pin!(frames.map(|frame| Ok(StreamMessage::Frame(frame)))), None).await
    }

    /// Checks a set-up's zones, and settles its liveness rule.
    pub(super) fn check(&self, setup: &StreamSetup) -> Result<LivenessRule, Error> {
        let zones = [&setup.tracker.zones[..], &setup.tracker.ignore].concat();
        at_most(limits::MAX_ZONES, "zones", zones.len())?;
        if let Some(zone) = zones.into_iter().find(|zone| !is_within_frame(zone)) {
            return Err(BadRequest::Zone(zone).into());
        }
        self.liveness.rule(setup.liveness, setup.delivery == DeliveryMode::Live)
    }

    async fn connect(&self, caller: &Caller, setup: StreamSetup) -> Result<Arc<CameraStream>, Error> {
        let gallery = self.replica.usable_gallery(caller, Permission::Stream, &setup.gallery).await?;
        let camera = Name::parse("camera id", &setup.camera)?;
        caller.token.may_stream_as(&camera)?;
        self.open_stream(&gallery, camera, setup, Sender::Client).await
    }

    async fn open_stream(
        &self,
        gallery: &Gallery,
        camera: Name,
        setup: StreamSetup,
        sender: Sender,
    ) -> Result<Arc<CameraStream>, Error> {
        let (liveness, live) = (self.check(&setup)?, setup.delivery == DeliveryMode::Live);
        let lease = self.cameras.connect(gallery, &camera, sender, live, liveness, &self.open).await?;
        Ok(Arc::new(CameraStream::new(self, gallery, camera, lease, setup, liveness)?))
    }

    /// Takes in a stream's frames and answers them, until either side ends it.
    async fn serve(
        &self,
        stream: &Arc<CameraStream>,
        mut messages: impl Stream<Item = Result<StreamMessage, Error>> + Unpin,
        results: Option<&ResponseSender<FrameResult>>,
    ) -> Result<(), Error> {
        let receive = async {
            let ending = self.receive(stream, &mut messages).await;
            stream.inbox.close();
            Ok(ending)
        };
        let answer = stream.answer(&self.frames, &self.searcher, results);
        tokio::select! {
            biased;
            () = stream.lease.replaced.cancelled() => Err(Error::Replaced),
            // However the frames end, those already received are answered first.
            ending = async { tokio::try_join!(biased; receive, answer) } => ending?.0,
        }
    }

    /// Moves frames to the inbox until the client ends the stream, or it is too old.
    async fn receive(
        &self,
        stream: &CameraStream,
        messages: &mut (impl Stream<Item = Result<StreamMessage, Error>> + Unpin),
    ) -> Result<(), Error> {
        let (opened, mut played) = (Instant::now(), Duration::ZERO);
        // Streams that began together, after a restart, must not all end together.
        let max_age = self.max_age.filter(|_| stream.is_live() && stream.lease.sender == Sender::Client);
        let max_age = max_age.map(|age| age.mul_f32(rand::random_range(0.8..=1.0)));
        while max_age.is_none_or(|max_age| opened.elapsed() < max_age) {
            stream.inbox.room().await;
            let frame = match self.next_message(messages, self.idle_timeout).await? {
                Some(StreamMessage::Frame(frame)) => frame,
                Some(StreamMessage::Setup(_)) => {
                    return Err(BadRequest::SecondSetup.into());
                }
                None => return Ok(()),
            };
            let arrived = Instant::now();
            let time = frame.time.unwrap_or(if stream.is_live() { arrived - opened } else { played });
            played += ASSUMED_INTERVAL;
            metrics::counter!("rlrc_frames_received_total").increment(1);
            stream.lease.note_arrival(arrived);
            count_dropped(stream.inbox.put(FrameStamp { id: frame.id, time, arrived }, frame.content));
        }
        Ok(())
    }

    async fn next_message(
        &self,
        messages: &mut (impl Stream<Item = Result<StreamMessage, Error>> + Unpin),
        timeout: Duration,
    ) -> Result<Option<StreamMessage>, Error> {
        let next =
            tokio::time::timeout(timeout, self.tasks.stopping.run_until_cancelled(messages.next())).await;
        next.or(Err(Error::ClientNotSending(timeout)))?.ok_or(Error::Stopping)?.transpose()
    }
}

/// The rotation of so many degrees clockwise.
pub fn rotation(degrees: u32) -> Result<Rotation, BadRequest> {
    match degrees {
        0 => Ok(Rotation::None),
        90 => Ok(Rotation::Quarter),
        180 => Ok(Rotation::Half),
        270 => Ok(Rotation::ThreeQuarters),
        other => Err(BadRequest::Rotation(other)),
    }
}

/// Whether a zone, in fractions of the frame, is not empty and lies inside it.
pub fn is_within_frame(zone: &Bounds) -> bool {
    /// Fractions that are meant to sum to one may not, once rounded.
    const EDGE: f32 = 1.001;
    let fits = |start: f32, length: f32| start >= 0.0 && length > 0.0 && start + length <= EDGE;
    fits(zone.x, zone.width) && fits(zone.y, zone.height)
}

fn count_dropped(frames: u32) {
    if frames > 0 {
        metrics::counter!("rlrc_frames_dropped_total").increment(frames.into());
    }
}

pub(super) fn describe_metrics() {
    for (name, help) in [
        ("rlrc_frames_received_total", "Frames received from cameras."),
        ("rlrc_frames_processed_total", "Frames that got a result, error results included."),
        ("rlrc_frames_dropped_total", "Frames of live streams that were passed over for newer ones."),
        (
            "rlrc_frames_quiet_total",
            "Frames of video that were answered as unchanged, without being decoded.",
        ),
    ] {
        metrics::describe_counter!(name, help);
        metrics::counter!(name).increment(0);
    }
    metrics::describe_histogram!("rlrc_frame_latency_seconds", "Time from a frame's arrival to its result.");
}
