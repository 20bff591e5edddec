//! Sources that only the command line may read: a video file, or a folder of images.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use super::pictures::stretch_image_file;
use super::{
    AddressError, CameraSource, Device, FileError, SourceFrame, SourceOptions, USUAL_RATE, VideoFile,
};
use crate::folders;
use crate::ingest::FrameContent;
use crate::vision::Source;

/// A source of any kind that has not been opened.
#[derive(Clone)]
pub enum Origin {
    /// A video file, or a folder of images.
    Recording(PathBuf),
    Camera(CameraSource),
}

impl FromStr for Origin {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let exists = Path::new(text).exists();
        match Device::parse(text) {
            // A folder of frames may have a number for its name.
            Some(device) if !exists || text.starts_with('/') => {
                Ok(Self::Camera(CameraSource::Device(device)))
            }
            // A mistyped URL must not be repeated as the name of a missing file.
            _ if !exists && (text.contains(":/") || text.contains('@')) => text.parse().map(Self::Camera),
            _ => Ok(Self::Recording(text.into())),
        }
    }
}

impl Origin {
    /// Whether frames come in their own time, and cannot be waited for.
    pub fn is_live(&self) -> bool {
        matches!(self, Self::Camera(_))
    }

    /// A camera's id is the same at every start. A recording's is random, since its name could be a
    /// person's, and two runs must not replace each other.
    pub fn default_id(&self) -> String {
        match self {
            Self::Recording(_) => format!("stream-{:08x}", rand::random::<u32>()),
            Self::Camera(source) => source.default_id(),
        }
    }
}

/// An open recording. Reading it blocks.
pub struct Recording {
    /// Frames a second.
    pub rate: f64,
    /// How many frames there are, if that is known.
    pub length: Option<u64>,
    pub frames: Box<dyn Iterator<Item = Result<SourceFrame, FileError>> + Send>,
}

impl Recording {
    /// Opens a file or a folder. A `rate` in frames a second overrules a file's own times.
    pub fn open(path: &Path, rate: Option<f64>, options: &SourceOptions) -> Result<Self, FileError> {
        if path.is_dir() {
            return Self::folder(path, rate.unwrap_or(USUAL_RATE), options.pixel_aspect);
        }
        let mut video = VideoFile::with_pixel_aspect(path, options.pixel_aspect)?;
        let (own_rate, length) = (video.rate(), video.length());
        let frames = (0..).map_while(move |index| {
            let picture = video.next_picture()?;
            let time = rate.map_or(picture.time, |rate| frame_time(index, rate));
            Some(picture.pixels().map(|pixels| SourceFrame { time, content: FrameContent::Image(pixels) }))
        });
        Ok(Self { rate: rate.unwrap_or(own_rate), length, frames: Box::new(frames) })
    }

    fn folder(path: &Path, rate: f64, pixel_aspect: Option<f64>) -> Result<Self, FileError> {
        let files = folders::files(path)?;
        if files.is_empty() {
            return Err(FileError::NoImages(path.to_owned()));
        }
        let length = Some(files.len() as u64);
        let frames = (0..).zip(files).map(move |(index, path)| {
            let bytes = std::fs::read(&path).map_err(|cause| FileError::Unreadable { path, cause })?;
            let content =
                stretch_image_file(FrameContent::Image(Source::Encoded(bytes.into())), pixel_aspect);
            Ok(SourceFrame { time: frame_time(index, rate), content })
        });
        Ok(Self { rate, length, frames: Box::new(frames) })
    }
}

/// When frame `index` is shown at `rate` frames a second.
fn frame_time(index: u64, rate: f64) -> Duration {
    Duration::from_secs_f64(index as f64 / rate)
}
