//! Finds lost pictures from the headers of those that arrive, without decoding anything.
//!
//! FFmpeg puts an older picture in the place of a lost one and reports nothing, which can leave a person in
//! view who has gone. Only a picture that others are predicted from counts as lost.
//!
//! Only the start of each header is read, so that a camera's mistakes further on do not matter. A header
//! that cannot be read raises no alarm.

mod bits;
mod h264;
mod h265;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use bits::{START_CODE, nal_units};

use super::{AccessUnit, Codec};

/// Frames come at a steady rate once this many intervals in a row agree, to within this share.
const STEADY_INTERVALS: usize = 8;
const STEADY_SHARE: f64 = 0.2;

/// What the headers of one access unit say.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct UnitOutline {
    /// It needs data that has not arrived.
    pub follows_loss: bool,
    /// Neither it nor any later unit is predicted from an earlier one.
    pub starts_afresh: bool,
    /// How many slices it has. It is zero if their headers cannot be read.
    pub slices: usize,
}

/// Follows one stream's headers. It must be shown every unit that arrives, in decoding order.
#[derive(Default)]
pub struct LossDetector {
    h264: h264::Numbering,
    h265: h265::References,
    previous_time: Duration,
    /// The latest interval between units, and how many before it were the same.
    interval: (Duration, usize),
}

impl LossDetector {
    /// Forgets the pictures so far, because decoding starts again at the next unit.
    pub fn restart(&mut self) {
        self.h264.restart();
        self.h265.restart();
    }

    /// Reads the next unit, whose picture was taken at `time`.
    pub fn check(&mut self, unit: &AccessUnit, time: Duration) -> UnitOutline {
        let after_hole = self.is_one_frame_late(time);
        match unit.codec {
            Codec::H264 => self.h264.check(&unit.data, after_hole),
            Codec::H265 => self.h265.check(&unit.data),
        }
    }

    /// Whether a steady stream's timestamps leave room for exactly one more frame before `time`.
    fn is_one_frame_late(&mut self, time: Duration) -> bool {
        let interval = time.saturating_sub(std::mem::replace(&mut self.previous_time, time));
        let (usual, repeats) = self.interval;
        let is_about = |frames: f64| (interval.div_duration_f64(usual) - frames).abs() <= STEADY_SHARE;
        self.interval = (interval, if is_about(1.0) { repeats + 1 } else { 0 });
        repeats >= STEADY_INTERVALS && is_about(2.0)
    }
}
