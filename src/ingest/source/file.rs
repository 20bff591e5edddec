//! A video file's pictures, each with its own time.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr;
use std::time::Duration;

use bytes::Bytes;
use ffmpeg_next::format::context::Input;
use ffmpeg_next::{Error, Packet, Rational, ffi, frame, media};

use super::input::{self, Target};
use super::pictures::{PictureDecoder, Shape, to_image_file};
use crate::folders::FolderError;
use crate::vision::{Source, VisionError};

/// The frame rate assumed where none is known.
pub const USUAL_RATE: f64 = 30.0;

/// Frames cannot be had from a file or a folder.
#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: std::io::Error },
    #[error("{} holds no video that can be read", .0.display())]
    NotVideo(PathBuf),
    #[error("{} holds no images", .0.display())]
    NoImages(PathBuf),
    #[error(transparent)]
    Folder(#[from] FolderError),
    #[error("cannot convert a picture of the video: {0}")]
    Conversion(#[from] Error),
    #[error(transparent)]
    Picture(#[from] VisionError),
}

/// An open video.
pub struct VideoFile {
    input: Input,
    stream: usize,
    decoder: PictureDecoder,
    seconds_a_tick: f64,
    rate: f64,
    length: Option<u64>,
    /// The first picture, which was decoded to see that there is one.
    first: Option<frame::Video>,
    /// The previous picture's timestamp, and its time in seconds.
    previous: Option<(Option<i64>, f64)>,
    input_ended: bool,
}

/// A picture that has been decoded. Converting it costs as much again, and is left until it is wanted.
pub struct VideoPicture {
    /// When it is shown, from the first picture.
    pub time: Duration,
    decoded: frame::Video,
    shape: Shape,
}

impl VideoFile {
    /// Opens a file that has at least one picture.
    pub fn open(path: &Path) -> Result<Self, FileError> {
        Self::with_pixel_aspect(path, None)
    }

    /// The same, with the file's own flag overruled.
    pub(super) fn with_pixel_aspect(path: &Path, pixel_aspect: Option<f64>) -> Result<Self, FileError> {
        let unreadable = |cause| FileError::Unreadable { path: path.to_owned(), cause };
        // An absolute path cannot be taken for one of FFmpeg's protocols.
        let absolute = path.metadata().and_then(|_| std::path::absolute(path)).map_err(unreadable)?;
        Self::start(&absolute, pixel_aspect).map_err(|error| match error {
            Error::Other { errno: errno @ libc::EACCES } => {
                unreadable(std::io::Error::from_raw_os_error(errno))
            }
            _ => FileError::NotVideo(path.to_owned()),
        })
    }

    fn start(path: &Path, pixel_aspect: Option<f64>) -> Result<Self, Error> {
        let target = Target::Located { location: path.as_os_str().as_bytes(), protocols: "file" };
        let mut input = input::open(target, None, &[], None)?;
        // SAFETY: the context is open. If this fails, so does the decoder.
        unsafe { ffi::avformat_find_stream_info(input.as_mut_ptr(), ptr::null_mut()) };
        let stream = input.streams().best(media::Type::Video).ok_or(Error::StreamNotFound)?;
        // SAFETY: the stream belongs to the context, and neither is changed.
        let rate = unsafe {
            ffi::av_guess_frame_rate(input.as_ptr().cast_mut(), stream.as_ptr().cast_mut(), ptr::null_mut())
        };
        let rate = Some(f64::from(Rational::from(rate))).filter(|rate| (0.01..=1000.0).contains(rate));
        let rate = rate.unwrap_or(USUAL_RATE);
        let estimate = (input.duration() as f64 / f64::from(ffi::AV_TIME_BASE) * rate).round() as i64;
        let length = [stream.frames(), estimate].into_iter().find(|&count| count > 0);
        let mut video = Self {
            stream: stream.index(),
            decoder: PictureDecoder::for_file(&stream, pixel_aspect)?,
            seconds_a_tick: stream.time_base().into(),
            rate,
            length: length.map(i64::unsigned_abs),
            first: None,
            previous: None,
            input_ended: false,
            input,
        };
        video.first = Some(video.decode().ok_or(Error::Eof)?);
        Ok(video)
    }

    /// Frames a second. Where that varies, it is the rate of the fastest part.
    pub fn rate(&self) -> f64 {
        self.rate
    }

    /// How many frames the file says it has.
    pub fn length(&self) -> Option<u64> {
        self.length
    }

    /// The next picture. One that cannot be decoded is passed over.
    pub fn next_picture(&mut self) -> Option<VideoPicture> {
        let decoded = self.first.take().or_else(|| self.decode())?;
        let ticks = decoded.timestamp();
        let seconds = self.previous.map_or(0.0, |(previous, seconds)| {
            // Timestamps may be missing, or start again where two recordings were joined.
            let step = ticks.zip(previous).map(|(ticks, previous)| ticks.saturating_sub(previous));
            let step = step.map(|step| step as f64 * self.seconds_a_tick).filter(|&step| step > 0.0);
            seconds + step.unwrap_or(self.rate.recip())
        });
        self.previous = Some((ticks, seconds));
        let time = Duration::from_micros((seconds * 1e6).round() as u64);
        Some(VideoPicture { time, decoded, shape: self.decoder.shape() })
    }

    fn decode(&mut self) -> Option<frame::Video> {
        loop {
            let picture = self.decoder.receive();
            if picture.is_some() || self.input_ended {
                return picture;
            }
            let mut packet = Packet::empty();
            match packet.read(&mut self.input) {
                Ok(()) if packet.stream() == self.stream => _ = self.decoder.send(&packet),
                Ok(()) | Err(Error::Other { errno: libc::EAGAIN }) => {}
                Err(_) => {
                    self.input_ended = true;
                    self.decoder.finish();
                }
            }
        }
    }

    /// Evenly spaced frames of the whole video as JPEG, within both limits. A file's stated length may
    /// be wrong, so every other frame is let go whenever there are too many.
    pub fn sample(mut self, most_frames: usize, most_bytes: usize) -> Result<Vec<Bytes>, FileError> {
        let (mut frames, mut step, mut index) = (Vec::new(), 1, 0u64);
        while let Some(picture) = self.next_picture() {
            if index % step == 0 {
                frames.push(picture.jpeg()?);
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

impl VideoPicture {
    /// The picture as a player shows it.
    pub fn pixels(&self) -> Result<Source, FileError> {
        Ok(self.shape.show(&self.decoded)?)
    }

    /// The same, as a JPEG file.
    pub fn jpeg(&self) -> Result<Bytes, FileError> {
        Ok(to_image_file(self.pixels()?)?)
    }
}
