//! Video files and local cameras, read through OpenCV and sent as JPEG.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use opencv::core::{Mat, Vector};
use opencv::prelude::*;
use opencv::{imgcodecs, videoio};

/// High enough that a face's features hardly move.
pub(super) const JPEG_QUALITY: i32 = 95;
/// The frame rate assumed where none is known.
pub const USUAL_RATE: f64 = 30.0;

/// Frames cannot be had from a source.
#[derive(Debug, thiserror::Error)]
pub enum VideoFileError {
    #[error("cannot read {}: {cause}", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    #[error("{} holds no video that can be read", .0.display())]
    NotVideo(PathBuf),
    #[error("camera {0} cannot be opened")]
    Device(i32),
    #[error("cannot write a video to {}: check the folder, and end the name in .mp4, .mkv or .avi", .0.display())]
    Output(PathBuf),
    #[error("OpenCV: {0}")]
    OpenCv(#[from] opencv::Error),
    #[error(transparent)]
    Picture(#[from] crate::vision::VisionError),
}

/// An open video.
pub struct Video {
    capture: videoio::VideoCapture,
    /// The first frame was grabbed to see that there is one.
    grabbed: bool,
}

impl Video {
    /// Opens a file that has at least one frame.
    pub fn file(path: &Path) -> Result<Self, VideoFileError> {
        // An absolute path cannot be taken for one of FFmpeg's protocols.
        let absolute =
            path.canonicalize().map_err(|cause| VideoFileError::File { path: path.to_owned(), cause })?;
        let capture = videoio::VideoCapture::from_file(absolute, videoio::CAP_FFMPEG)?;
        Self::start(capture)?.ok_or_else(|| VideoFileError::NotVideo(path.to_owned()))
    }

    /// Opens a camera of this machine.
    pub fn device(index: i32) -> Result<Self, VideoFileError> {
        Self::start(videoio::VideoCapture::new(index, videoio::CAP_V4L2)?)?
            .ok_or(VideoFileError::Device(index))
    }

    fn start(mut capture: videoio::VideoCapture) -> Result<Option<Self>, VideoFileError> {
        Ok((capture.is_opened()? && capture.grab()?).then_some(Self { capture, grabbed: true }))
    }

    /// Frames a second, as the source states them.
    pub fn rate(&self) -> f64 {
        self.capture
            .get(videoio::CAP_PROP_FPS)
            .ok()
            .filter(|rate| (0.01..=1000.0).contains(rate))
            .unwrap_or(USUAL_RATE)
    }

    /// How many frames the file says it has.
    pub fn length(&self) -> Option<u64> {
        self.capture
            .get(videoio::CAP_PROP_FRAME_COUNT)
            .ok()
            .filter(|&count| count > 0.0)
            .map(|count| count as u64)
    }

    /// Moves to the next frame. Returns false at the end.
    pub fn advance(&mut self) -> Result<bool, VideoFileError> {
        Ok(std::mem::take(&mut self.grabbed) || self.capture.grab()?)
    }

    /// The present frame.
    pub fn jpeg(&mut self) -> Result<Bytes, VideoFileError> {
        let (mut frame, mut jpeg) = (Mat::default(), Vector::new());
        self.capture.retrieve(&mut frame, 0)?;
        let settings = Vector::from_slice(&[imgcodecs::IMWRITE_JPEG_QUALITY, JPEG_QUALITY]);
        imgcodecs::imencode(".jpg", &frame, &mut jpeg, &settings)?;
        Ok(Bytes::copy_from_slice(jpeg.as_slice()))
    }

    /// Evenly spaced frames of the whole video, within both limits. A file's stated length may be
    /// wrong, so every other frame is let go whenever there are too many.
    pub fn sample(mut self, most_frames: usize, most_bytes: usize) -> Result<Vec<Bytes>, VideoFileError> {
        let (mut frames, mut step, mut index) = (Vec::new(), 1, 0u64);
        while self.advance()? {
            if index % step == 0 {
                frames.push(self.jpeg()?);
            }
            if frames.len() > most_frames || frames.iter().map(Bytes::len).sum::<usize>() > most_bytes {
                frames = frames.into_iter().step_by(2).collect();
                step = step.saturating_mul(2);
            }
            index += 1;
        }
        Ok(frames)
    }
}

/// When frame `index` is shown at `rate` frames a second.
pub fn frame_time(index: u64, rate: f64) -> Duration {
    Duration::from_secs_f64(index as f64 / rate)
}
