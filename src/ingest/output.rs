//! The frames that have come out of a stream's decoder and wait to be looked at. In live mode, only the newest does.

use std::collections::VecDeque;

use super::{DeliveryMode, FrameError, FrameStamp};
use crate::vision::Source;
use crate::vision::video::{Decoded, VideoError};

/// One frame, ready to be looked at.
pub struct DecodedFrame {
    /// Which frame it is.
    pub stamp: FrameStamp,
    /// How many frames were dropped just before it.
    pub dropped: u32,
    /// What came of it.
    pub outcome: Outcome,
}

/// What decoding made of a frame. Until it is taken, a picture may be in another form than a [`Source`].
pub enum Outcome<P = Source> {
    /// Its picture.
    Picture(P),
    /// It was not decoded, since it shows what the frame before it showed.
    Unchanged,
    /// Why it has no picture.
    Failed(FrameError),
    /// This is no frame and gets no result. It says that video has been lost, up to the stamp's time.
    Gap,
}

/// A picture that is converted only if it is not dropped.
pub(super) enum Ready {
    Image(Source),
    Video(Decoded),
}

pub(super) struct Output {
    delivery: DeliveryMode,
    queue: VecDeque<(FrameStamp, Outcome<Ready>)>,
    /// The frames that have been dropped since one was last taken.
    pub dropped: u32,
    /// Why a live video's latest unit gave no picture, unless a frame has come since.
    pub loss: Option<VideoError>,
}

impl Output {
    pub fn new(delivery: DeliveryMode) -> Self {
        Self { delivery, queue: VecDeque::new(), dropped: 0, loss: None }
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn pop(&mut self) -> Option<DecodedFrame> {
        let (stamp, outcome) = self.queue.pop_front()?;
        let outcome = match outcome {
            Outcome::Gap => return Some(DecodedFrame { stamp, dropped: 0, outcome: Outcome::Gap }),
            Outcome::Picture(Ready::Image(source)) => Outcome::Picture(source),
            Outcome::Picture(Ready::Video(picture)) => {
                picture.to_source().map_or_else(|error| Outcome::Failed(error.into()), Outcome::Picture)
            }
            Outcome::Unchanged => Outcome::Unchanged,
            Outcome::Failed(error) => Outcome::Failed(error),
        };
        Some(DecodedFrame { stamp, dropped: std::mem::take(&mut self.dropped), outcome })
    }

    pub fn pop_if_unchanged(&mut self) -> Option<DecodedFrame> {
        matches!(self.queue.front(), Some((_, Outcome::Unchanged))).then(|| self.pop()).flatten()
    }

    /// Adds a frame, which in live mode takes the place of the one that waits.
    pub fn offer(&mut self, stamp: FrameStamp, mut outcome: Outcome<Ready>) {
        if self.delivery == DeliveryMode::Live
            && let Some(index) = self.queue.iter().position(|(_, waiting)| !matches!(waiting, Outcome::Gap))
            && let Some((_, displaced)) = self.queue.remove(index)
        {
            self.dropped = self.dropped.wrapping_add(1);
            // A picture that nobody has seen yet is also that of an unchanged frame after it.
            if matches!((&displaced, &outcome), (Outcome::Picture(_), Outcome::Unchanged)) {
                outcome = displaced;
            }
        }
        self.loss = None;
        self.queue.push_back((stamp, outcome));
    }

    /// Notes that video has been lost up to `stamp`.
    pub fn note_gap(&mut self, stamp: FrameStamp) {
        self.queue.pop_back_if(|(_, last)| matches!(last, Outcome::Gap));
        self.queue.push_back((stamp, Outcome::Gap));
    }

    /// A frame that gives no picture is a drop in live mode, and an error in complete mode.
    pub fn lose(&mut self, stamp: FrameStamp, why: VideoError) {
        match self.delivery {
            DeliveryMode::Live => (self.dropped, self.loss) = (self.dropped.wrapping_add(1), Some(why)),
            DeliveryMode::Complete => self.offer(stamp, Outcome::Failed(why.into())),
        }
    }
}
