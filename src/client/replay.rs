//! Finds the picture that a result is about, among the frames that were sent.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::ingest::{
    DecodedFrame, DeliveryMode, FrameBatch, FrameContent, FrameDecoder, FrameStamp, Outcome,
};
use crate::memory::MemoryBudget;
use crate::proto::{self, Frame, Image, RecognizeResponse, frame, image};
use crate::vision::Source;
use crate::vision::video::{AccessUnit, Codec};

/// Decodes one stream as the daemon does, no further than results ask for.
pub struct Replay {
    sent: VecDeque<Frame>,
    decoder: FrameDecoder,
    /// The next picture in the order of showing.
    next: Option<(FrameStamp, Source)>,
}

impl Default for Replay {
    fn default() -> Self {
        Self {
            sent: VecDeque::new(),
            decoder: FrameDecoder::new(DeliveryMode::Complete, &MemoryBudget::unlimited()),
            next: None,
        }
    }
}

impl Replay {
    /// Takes frames in the order they were sent.
    pub fn extend(&mut self, frames: impl IntoIterator<Item = Frame>) {
        self.sent.extend(frames);
    }

    /// The picture of `result`, if it has one. Earlier pictures are let go.
    pub fn picture(&mut self, result: &RecognizeResponse) -> Option<Source> {
        let time = Duration::from_micros(result.timestamp_micros);
        loop {
            let (stamp, source) = self.next.take().or_else(|| self.advance())?;
            if stamp.id == result.frame_id {
                return Some(source);
            } else if stamp.time > time {
                self.next = Some((stamp, source));
                return None;
            }
        }
    }

    fn advance(&mut self) -> Option<(FrameStamp, Source)> {
        let mut last = false;
        loop {
            match self.decoder.pop() {
                Some(DecodedFrame { stamp, outcome: Outcome::Picture(source), .. }) => {
                    return Some((stamp, source));
                }
                Some(_) => {}
                None if last => return None,
                None => {
                    // The daemon had no more frames than these, so its own decoder has been emptied.
                    last = self.sent.is_empty();
                    let frames = self.sent.pop_front().and_then(content).into_iter().collect();
                    self.decoder.load(FrameBatch { frames, dropped: 0, last }).ok()?;
                }
            }
        }
    }
}

fn content(frame: Frame) -> Option<(FrameStamp, FrameContent)> {
    let time = Duration::from_micros(frame.timestamp_micros?);
    let content = match frame.content? {
        frame::Content::Image(Image { content: Some(image::Content::Encoded(file)) }) => {
            FrameContent::Image(Source::Encoded(file))
        }
        frame::Content::Image(_) => return None,
        frame::Content::Video(unit) => FrameContent::Video(AccessUnit {
            codec: if unit.codec() == proto::Codec::H265 { Codec::H265 } else { Codec::H264 },
            data: unit.data,
            key_frame: unit.key_frame,
            after_gap: unit.after_gap,
        }),
    };
    Some((FrameStamp { id: frame.id, time, arrived: Instant::now() }, content))
}
