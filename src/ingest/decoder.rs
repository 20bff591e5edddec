//! Turns what a stream sends into pictures in the order they were taken.
//!
//! Every unit of a video must be decoded, since later ones refer to it. So a live stream that is
//! behind drops pictures here, after decoding.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::{DeliveryMode, FrameBatch, FrameContent, FrameError, FrameStamp};
use crate::memory::{MemoryBudget, OverBudget};
use crate::stage::Stage;
use crate::vision::Source;
use crate::vision::video::{AccessUnit, Codec, Decoded, DecoderMemory, VideoDecoder, VideoError};

/// H.264 and H.265 hold back 16 pictures at most. A unit that is older gave no picture.
const MAX_HELD_UNITS: i64 = 32;

/// One stream's decoder, and the pictures that have come out of it.
pub struct FrameDecoder {
    delivery: DeliveryMode,
    decoder: Option<(Codec, VideoDecoder)>,
    /// This outlasts each decoder, so that a camera keeps its share through a gap in its video.
    memory: DecoderMemory,
    budget: Arc<MemoryBudget>,
    /// The units inside the decoder, by their number in the stream, and whether each is a key frame.
    held: BTreeMap<i64, (FrameStamp, bool)>,
    /// A damaged picture has come since the last key frame. Pictures that refer to it inherit the
    /// damage, but FFmpeg does not flag them.
    damaged: bool,
    units: i64,
    ready: VecDeque<(FrameStamp, Result<Ready, FrameError>)>,
    dropped: u32,
    /// Why a live video's latest unit gave no picture, unless a picture has come since.
    loss: Option<VideoError>,
}

/// One frame, ready to be looked at.
pub struct DecodedFrame {
    /// Which frame it is.
    pub stamp: FrameStamp,
    /// How many frames were dropped just before it.
    pub dropped: u32,
    /// Its picture, or why it has none.
    pub source: Result<Source, FrameError>,
}

enum Ready {
    Image(Source),
    Video(Decoded),
}

impl FrameDecoder {
    /// A decoder that has been given no frames, and takes its memory from `budget`.
    pub fn new(delivery: DeliveryMode, budget: &Arc<MemoryBudget>) -> Self {
        Self {
            delivery,
            decoder: None,
            memory: DecoderMemory::new(budget),
            budget: budget.clone(),
            held: BTreeMap::new(),
            damaged: false,
            units: 0,
            ready: VecDeque::new(),
            dropped: 0,
            loss: None,
        }
    }

    /// Decodes what a worker took from the inbox. Returns how many pictures that displaced. Fails if
    /// the budget has no room for the video, which then cannot go on.
    pub fn load(&mut self, batch: FrameBatch) -> Result<u32, OverBudget> {
        let before = self.dropped;
        for (stamp, content) in batch.frames {
            match content {
                FrameContent::Image(source) => self.offer(stamp, Ok(Ready::Image(source))),
                FrameContent::Invalid(error) => self.offer(stamp, Err(error)),
                FrameContent::Video(unit) => self.decode(stamp, &unit)?,
            }
        }
        if batch.last {
            self.flush();
        }
        let displaced = self.dropped.wrapping_sub(before);
        self.dropped = self.dropped.wrapping_add(batch.dropped);
        Ok(displaced)
    }

    /// Whether [`FrameDecoder::pop`] has nothing to give.
    pub fn is_empty(&self) -> bool {
        self.ready.is_empty()
    }

    /// Why live video has given no picture since the last call, if that is so. Such units get no result.
    pub fn take_loss(&mut self) -> Option<VideoError> {
        self.loss.take()
    }

    /// The next frame, in the order in which they were taken.
    pub fn pop(&mut self) -> Option<DecodedFrame> {
        let (stamp, ready) = self.ready.pop_front()?;
        let source = ready.and_then(|ready| match ready {
            Ready::Image(source) => Ok(source),
            Ready::Video(picture) => Ok(picture.to_source()?),
        });
        Some(DecodedFrame { stamp, dropped: std::mem::take(&mut self.dropped), source })
    }

    fn decode(&mut self, stamp: FrameStamp, unit: &AccessUnit) -> Result<(), OverBudget> {
        if unit.after_gap || self.decoder.as_ref().is_some_and(|(codec, _)| *codec != unit.codec) {
            self.flush();
        }
        self.units += 1;
        let decoder = match self.decoder.take() {
            Some((_, decoder)) => Ok(decoder),
            None if unit.key_frame => VideoDecoder::new(unit.codec, self.memory.clone()),
            None => {
                self.lose(stamp, VideoError::AwaitingKeyFrame);
                return Ok(());
            }
        };
        let _timer = Stage::Decode.timer();
        match decoder.and_then(|new| self.decoder.insert((unit.codec, new)).1.decode(&unit.data, self.units))
        {
            Ok(pictures) => {
                self.held.insert(self.units, (stamp, unit.key_frame));
                self.release(pictures);
            }
            Err(VideoError::OverBudget(refusal)) => {
                // All is given back at once, so that the next stream is not refused because of this one.
                *self = Self::new(self.delivery, &self.budget);
                return Err(refusal);
            }
            Err(error) => {
                self.flush();
                self.offer(stamp, Err(error.into()));
            }
        }
        Ok(())
    }

    /// Empties the decoder and lets it go, so that decoding resumes at a key frame.
    fn flush(&mut self) {
        let pictures = self.decoder.take().map(|(_, decoder)| decoder.finish()).unwrap_or_default();
        self.release(pictures);
    }

    /// Passes on `pictures`, and gives up on the held units that can no longer give one.
    fn release(&mut self, pictures: Vec<Decoded>) {
        for picture in pictures {
            let Some((stamp, key_frame)) = self.held.remove(&picture.number()) else { continue };
            self.damaged = picture.is_damaged() || self.damaged && !key_frame;
            if self.damaged {
                self.lose(stamp, VideoError::Damaged);
            } else {
                self.offer(stamp, Ok(Ready::Video(picture)));
            }
        }
        let oldest = if self.decoder.is_some() { self.units - MAX_HELD_UNITS } else { i64::MAX };
        let kept = self.held.split_off(&oldest);
        for (stamp, _) in std::mem::replace(&mut self.held, kept).into_values() {
            self.lose(stamp, VideoError::NoPicture);
        }
    }

    /// A frame that gives no picture is a drop in live mode, and an error in complete mode.
    fn lose(&mut self, stamp: FrameStamp, why: VideoError) {
        match self.delivery {
            DeliveryMode::Live => (self.dropped, self.loss) = (self.dropped.wrapping_add(1), Some(why)),
            DeliveryMode::Complete => self.ready.push_back((stamp, Err(why.into()))),
        }
    }

    fn offer(&mut self, stamp: FrameStamp, ready: Result<Ready, FrameError>) {
        if self.delivery == DeliveryMode::Live {
            self.dropped = self.dropped.wrapping_add(self.ready.drain(..).count() as u32);
        }
        self.loss = None;
        self.ready.push_back((stamp, ready));
    }
}
