//! Where a stream's frames come from.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Instant;

use tokio_util::sync::CancellationToken;

use super::address::{Address, AddressError};
use super::network::{NetworkCamera, NetworkError};
use super::video::{USUAL_RATE, Video, VideoFileError, frame_time};
use crate::folders::{self, FolderError};
use crate::proto::Frame;

/// A source cannot be opened or read.
#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    #[error(transparent)]
    Folder(#[from] FolderError),
    #[error("{} holds no images", .0.display())]
    Empty(PathBuf),
    #[error(transparent)]
    Video(#[from] VideoFileError),
    #[error(transparent)]
    Network(#[from] NetworkError),
}

/// A source that has not been opened.
#[derive(Clone)]
pub enum Origin {
    /// A video file, or a folder of images.
    Recording(PathBuf),
    /// A camera of this machine, by its index.
    Device(u8),
    /// A camera on the network.
    Network(Address),
}

impl FromStr for Origin {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let exists = Path::new(text).exists();
        match text.strip_prefix("/dev/video").unwrap_or(text).parse() {
            Ok(index) if !exists || text.starts_with('/') => Ok(Self::Device(index)),
            // A mistyped URL must not be repeated as the name of a missing file.
            _ if !exists && (text.contains(":/") || text.contains('@')) => text.parse().map(Self::Network),
            _ => Ok(Self::Recording(text.into())),
        }
    }
}

impl Origin {
    /// Whether frames come in their own time, and cannot be waited for.
    pub fn is_live(&self) -> bool {
        !matches!(self, Self::Recording(_))
    }

    /// A camera's id is the same at every start. A recording's is random, since its name could be a
    /// person's, and two runs must not replace each other.
    pub fn default_id(&self) -> String {
        match self {
            Self::Recording(_) => format!("stream-{:08x}", rand::random::<u32>()),
            Self::Device(index) => format!("{}-video{index}", host_name()),
            Self::Network(address) => address.camera_id(),
        }
    }

    /// Opens the source, which blocks until `stop` at the latest. `rate` overrules a recording's
    /// own, and a camera's times count from `start`.
    pub fn open(
        &self,
        rate: Option<f64>,
        start: Instant,
        stop: CancellationToken,
    ) -> Result<FrameSource, SourceError> {
        match self {
            Self::Recording(path) if path.is_dir() => FrameSource::folder(path, rate.unwrap_or(USUAL_RATE)),
            Self::Recording(path) => Ok(FrameSource::video(Video::file(path)?, rate, None)),
            Self::Device(index) => Ok(FrameSource::video(Video::device((*index).into())?, None, Some(start))),
            Self::Network(address) => Ok(FrameSource::network(NetworkCamera::open(address, start, stop)?)),
        }
    }
}

/// This machine's name.
pub fn host_name() -> String {
    std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_owned()
}

/// An open source. Reading it blocks.
pub struct FrameSource {
    /// Frames a second.
    pub rate: f64,
    /// How many frames there are, if that is known.
    pub length: Option<u64>,
    /// The frames, numbered from zero.
    pub frames: Box<dyn Iterator<Item = Result<Frame, SourceError>> + Send>,
}

impl FrameSource {
    fn folder(path: &Path, rate: f64) -> Result<Self, SourceError> {
        let files = folders::files(path)?;
        if files.is_empty() {
            return Err(SourceError::Empty(path.to_owned()));
        }
        let length = Some(files.len() as u64);
        let frames = (0..).zip(files).map(move |(index, path)| {
            let bytes = std::fs::read(&path).map_err(|cause| VideoFileError::File { path, cause })?;
            Ok(Frame::encoded(index, frame_time(index, rate), bytes))
        });
        Ok(Self { rate, length, frames: Box::new(frames) })
    }

    fn video(mut video: Video, rate: Option<f64>, live_since: Option<Instant>) -> Self {
        let (rate, length) = (rate.unwrap_or_else(|| video.rate()), video.length());
        let frames = (0..).map_while(move |index| {
            let jpeg = video.advance().and_then(|more| more.then(|| video.jpeg()).transpose()).transpose()?;
            let time = live_since.map_or_else(|| frame_time(index, rate), |start| start.elapsed());
            Some(jpeg.map(|jpeg| Frame::encoded(index, time, jpeg)).map_err(SourceError::from))
        });
        Self { rate, length, frames: Box::new(frames) }
    }

    fn network(mut camera: NetworkCamera) -> Self {
        let frames = (0..).map(move |id| {
            let (time, content) = camera.read()?;
            Ok(Frame { id, timestamp_micros: Some(time.as_micros() as u64), content: Some(content) })
        });
        Self { rate: USUAL_RATE, length: None, frames: Box::new(frames) }
    }
}
