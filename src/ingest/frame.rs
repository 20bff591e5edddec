//! A frame as it arrives.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::memory::OverBudget;
use crate::vision::video::{AccessUnit, VideoError};
use crate::vision::{Source, VisionError};

/// What happens to frames that arrive faster than they are processed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeliveryMode {
    /// Older frames are dropped in favour of the newest.
    Live,
    /// No frame is dropped, and the sender has to wait.
    Complete,
}

/// What identifies a frame.
#[derive(Clone, Copy, Debug)]
pub struct FrameStamp {
    /// The client's own number.
    pub id: u64,
    /// When it was taken, from any origin.
    pub time: Duration,
    /// When the daemon received it.
    pub arrived: Instant,
}

/// What a frame holds.
pub enum FrameContent {
    /// A picture that stands alone.
    Image(Source),
    /// A part of a compressed video.
    Video(AccessUnit),
    /// Nothing usable, and why.
    Invalid(FrameError),
}

/// The frames that a worker takes in one turn.
pub struct FrameBatch {
    /// In order of arrival. Only live video has several.
    pub frames: VecDeque<(FrameStamp, FrameContent)>,
    /// How many frames were dropped since the previous batch.
    pub dropped: u32,
    /// No frame will follow.
    pub last: bool,
}

/// Why one frame or photo has no result.
#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    #[error(transparent)]
    Vision(#[from] VisionError),
    #[error(transparent)]
    Video(#[from] VideoError),
    #[error(transparent)]
    OverBudget(#[from] OverBudget),
    #[error("{0}")]
    Malformed(&'static str),
    #[error("an internal fault stopped the work on this picture")]
    Panicked,
}
