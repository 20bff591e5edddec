//! Sources of frames: cameras on the network, webcams, video files and folders of images.
//!
//! FFmpeg takes the video apart, but never speaks HTTP or TLS. Version 5.1 cannot be told to check the
//! certificate of an RTSP server or of an HLS segment, and a playlist could name a file to it.

mod address;
mod bitstream;
mod clock;
mod demuxer;
mod device;
mod error;
mod feed;
mod ffmpeg_log;
mod file;
mod http;
mod input;
mod logins;
mod pacer;
mod passage;
mod pictures;
mod recording;
mod rtmp;
mod rtsp;
mod settings;
mod socket;
mod tunnel;
mod turn;
mod watchdog;

use std::time::Duration;

pub use address::{Address, AddressError, CameraSource, Device, host_name};
pub use error::SourceError;
pub use feed::{CameraFeed, LOGIN_PAUSE};
pub use file::{FileError, USUAL_RATE, VideoFile, VideoPicture};
pub use pictures::to_image_file;
pub use recording::{Origin, Recording};
pub use settings::{SettingError, SourceOptions, SourceSettings};

use super::FrameContent;

/// A frame as its source gives it.
pub struct SourceFrame {
    /// When it was taken, from the source's start.
    pub time: Duration,
    pub content: FrameContent,
}

/// An open connection to a camera.
trait Connection: Send {
    /// Waits for the next frame.
    fn read(&mut self) -> Result<Received, SourceError>;
}

/// A frame as a camera sends it.
struct Received {
    /// Seconds on the camera's own clock, if it has one.
    stamp: Option<f64>,
    content: FrameContent,
}
