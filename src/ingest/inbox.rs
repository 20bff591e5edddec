//! One stream's frames, between their arrival and a worker's turn. This is where the delivery
//! modes differ.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::{DeliveryMode, FrameBatch, FrameContent, FrameStamp};
use crate::memory::{MemoryBudget, Reservation};
use crate::vision::video::AccessUnit;

/// In complete mode, one frame is at hand while the one before it is worked on.
const COMPLETE_BACKLOG: usize = 1;
/// Live video waits for its decoder up to this many units and bytes.
const VIDEO_BACKLOG: usize = 32;
const VIDEO_BACKLOG_BYTES: usize = 16 << 20;

/// The frames that wait.
pub struct Inbox {
    delivery: DeliveryMode,
    state: Mutex<Backlog>,
    changed: watch::Sender<()>,
}

struct Backlog {
    frames: VecDeque<(FrameStamp, FrameContent)>,
    dropped: u32,
    closed: bool,
    /// For the live video that waits behind the newest unit. A single frame is counted as a message.
    memory: Reservation,
}

impl Inbox {
    /// An empty inbox. Live video waits in it only as far as `budget` allows.
    pub fn new(delivery: DeliveryMode, budget: &Arc<MemoryBudget>) -> Self {
        let memory = budget.reservation("video that waits");
        let backlog = Backlog { frames: VecDeque::new(), dropped: 0, closed: false, memory };
        Self { delivery, state: Mutex::new(backlog), changed: watch::Sender::new(()) }
    }

    /// Waits until [`Inbox::put`] would not overfill the inbox. In live mode that is always.
    pub async fn room(&self) {
        self.until(|state| self.delivery == DeliveryMode::Live || state.frames.len() < COMPLETE_BACKLOG)
            .await;
    }

    /// Adds a frame. Returns how many older ones it displaced.
    pub fn put(&self, stamp: FrameStamp, mut content: FrameContent) -> u32 {
        let mut state = self.state.lock();
        let displaced = match (self.delivery, &mut content) {
            (DeliveryMode::Complete, _) => 0,
            (DeliveryMode::Live, FrameContent::Video(unit)) => state.make_room_for(unit),
            (DeliveryMode::Live, _) => state.frames.drain(..).count(),
        } as u32;
        state.dropped = state.dropped.saturating_add(displaced);
        state.frames.push_back((stamp, content));
        drop(state);
        self.changed.send_replace(());
        displaced
    }

    /// Says that no frame will follow.
    pub fn close(&self) {
        self.state.lock().closed = true;
        self.changed.send_replace(());
    }

    /// Waits until there is a frame or the inbox is closed.
    pub async fn ready(&self) {
        self.until(|state| state.closed || !state.frames.is_empty()).await;
    }

    /// Takes all that waits.
    pub fn take(&self) -> FrameBatch {
        let mut state = self.state.lock();
        let (frames, dropped) = (std::mem::take(&mut state.frames), std::mem::take(&mut state.dropped));
        self.note_room();
        FrameBatch { frames, dropped, last: state.closed }
    }

    /// Takes the first frame, if it is a unit of video and none was dropped before it.
    pub fn take_first_unit(&self) -> Option<(FrameStamp, AccessUnit)> {
        let mut state = self.state.lock();
        let first = match (state.frames.front(), state.dropped) {
            (Some((stamp, FrameContent::Video(unit))), 0) => (*stamp, unit.clone()),
            _ => return None,
        };
        state.frames.pop_front();
        self.note_room();
        Some(first)
    }

    fn note_room(&self) {
        if self.delivery == DeliveryMode::Complete {
            self.changed.send_replace(());
        }
    }

    async fn until(&self, holds: impl Fn(&Backlog) -> bool) {
        let mut changes = self.changed.subscribe();
        while !holds(&self.state.lock()) {
            _ = changes.changed().await;
        }
    }
}

impl Backlog {
    /// If the queue is full, drops the units before the newest key frame, or all if that is not enough.
    /// Returns how many.
    fn make_room_for(&mut self, unit: &mut AccessUnit) -> usize {
        if self.has_room_for_video() {
            return 0;
        }
        let before = self.frames.len();
        let key = self
            .frames
            .iter()
            .rposition(|frame| matches!(&frame.1, FrameContent::Video(unit) if unit.key_frame));
        self.frames.drain(..key.filter(|_| !unit.key_frame).unwrap_or(before));
        if !self.has_room_for_video() {
            self.frames.clear();
        }
        match self.frames.front_mut() {
            Some((_, FrameContent::Video(first))) => first.after_gap = true,
            _ => unit.after_gap = true,
        }
        before - self.frames.len()
    }

    fn has_room_for_video(&mut self) -> bool {
        let sizes = self.frames.iter().map(|(_, content)| match content {
            FrameContent::Video(unit) => unit.data.len(),
            _ => 0,
        });
        let bytes: usize = sizes.sum();
        // A worker may still hold the batch before, which can be as large.
        self.frames.len() < VIDEO_BACKLOG
            && bytes < VIDEO_BACKLOG_BYTES
            && self.memory.grow_to(2 * bytes).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use bytes::Bytes;
    use futures_util::FutureExt;

    use super::*;
    use crate::vision::Source;
    use crate::vision::video::Codec;

    fn stamp(id: u64) -> FrameStamp {
        FrameStamp { id, time: Duration::ZERO, arrived: Instant::now() }
    }

    fn image() -> FrameContent {
        FrameContent::Image(Source::Encoded(Bytes::new()))
    }

    #[test]
    fn the_newest_live_frame_wins() {
        let inbox = Inbox::new(DeliveryMode::Live, &MemoryBudget::unlimited());
        (0..5).for_each(|id| _ = inbox.put(stamp(id), image()));
        let taken = inbox.take();
        assert_eq!((taken.frames.len(), taken.frames[0].0.id, taken.dropped), (1, 4, 4));
    }

    #[test]
    fn a_complete_stream_waits_for_room() {
        let inbox = Inbox::new(DeliveryMode::Complete, &MemoryBudget::unlimited());
        inbox.put(stamp(0), image());
        assert!(inbox.room().now_or_never().is_none());
        inbox.take();
        assert!(inbox.room().now_or_never().is_some());
    }

    #[test]
    fn live_video_overflows_sooner_if_memory_is_short() {
        let budget = MemoryBudget::new(10_000);
        let inbox = Inbox::new(DeliveryMode::Live, &budget);
        let unit =
            AccessUnit { codec: Codec::H264, data: vec![0; 1000].into(), key_frame: false, after_gap: false };
        let displaced = [0, 1, 2, 3, 4].map(|id| inbox.put(stamp(id), FrameContent::Video(unit.clone())));
        assert_eq!((displaced, budget.reserved()), ([0, 0, 0, 0, 4], 6_000));
    }

    #[test]
    fn live_video_waits_for_its_decoder_until_it_overflows_into_a_gap() {
        let inbox = Inbox::new(DeliveryMode::Live, &MemoryBudget::unlimited());
        let unit = AccessUnit { codec: Codec::H264, data: Bytes::new(), key_frame: false, after_gap: false };
        let displaced: Vec<_> = (0..=VIDEO_BACKLOG)
            .map(|id| inbox.put(stamp(id as u64), FrameContent::Video(unit.clone())))
            .collect();
        assert_eq!(displaced, [vec![0; VIDEO_BACKLOG], vec![VIDEO_BACKLOG as u32]].concat());
        assert!(matches!(&inbox.take().frames[0].1, FrameContent::Video(unit) if unit.after_gap));
    }
}
