//! Keeps a live source from queueing frames in front of a slow daemon or network.
//!
//! Flow control would let seconds of video pile up in buffers. Results say how far the daemon has
//! come, so frames are dropped here instead, and a video resumes at a key frame.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::proto::{Frame, frame};

/// The daemon is behind when a frame has waited this long, and more frames wait than a decoder
/// would hold back to put them in order.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
const USUALLY_HELD: usize = 8;

/// The frames of one stream that are on their way.
pub struct Throttle {
    unanswered: VecDeque<(u64, Instant)>,
    after_gap: bool,
}

impl Default for Throttle {
    fn default() -> Self {
        Self { unanswered: VecDeque::new(), after_gap: true }
    }
}

impl Throttle {
    /// Whether to send `frame`, given whether the way out has `room`. Marks the end of a gap in it.
    pub fn admit(&mut self, frame: &mut Frame, room: bool, now: Instant) -> bool {
        let stale = |sent: Option<&(u64, Instant)>| sent.is_some_and(|&(_, at)| now - at > LONGEST_WAIT);
        let behind = self.unanswered.len() > USUALLY_HELD && stale(self.unanswered.front());
        // The frames that wait may never get a result, so one goes now and then to draw a new one.
        let probe = stale(self.unanswered.back());
        let mut stands_alone = true;
        if let Some(frame::Content::Video(unit)) = &mut frame.content {
            // The source may have lost data itself.
            self.after_gap |= unit.after_gap;
            (stands_alone, unit.after_gap) = (unit.key_frame, self.after_gap);
        }
        let admitted = room && (stands_alone || !self.after_gap) && (!behind || probe);
        self.after_gap = !admitted;
        if admitted {
            self.unanswered.push_back((frame.id, now));
        }
        admitted
    }

    /// Notes a result, which settles the earlier frames too.
    pub fn answered(&mut self, id: u64) {
        self.unanswered.retain(|&(sent, _)| sent > id);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::proto::AccessUnit;

    const INTERVAL: Duration = Duration::from_millis(100);

    /// Offers unit `id` of a video with a key frame every 20. Returns `after_gap` if it is sent.
    fn offer(throttle: &mut Throttle, start: Instant, id: u64, room: bool) -> Option<bool> {
        let unit = AccessUnit { key_frame: id.is_multiple_of(20), ..Default::default() };
        let mut frame = Frame { id, timestamp_micros: None, content: Some(frame::Content::Video(unit)) };
        let sent = throttle.admit(&mut frame, room, start + INTERVAL * id as u32);
        sent.then_some(matches!(frame.content, Some(frame::Content::Video(unit)) if unit.after_gap))
    }

    #[test]
    fn a_stalled_daemon_gets_a_second_of_video_and_then_only_key_frames() {
        let (mut throttle, start) = (Throttle::default(), Instant::now());
        let sent: Vec<_> = (0..100).filter(|&id| offer(&mut throttle, start, id, true).is_some()).collect();
        assert_eq!(sent, [Vec::from_iter(0..=10), vec![40, 60, 80]].concat());
        throttle.answered(80);
        assert!((100..108).all(|id| offer(&mut throttle, start, id, true).is_some()));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_gap_is_marked_and_ends_at_a_key_frame(steps in prop::collection::vec((0..20, 0..10), 200)) {
            let (mut throttle, start, mut previous) = (Throttle::default(), Instant::now(), None);
            for (id, (room, answer)) in (1..).zip(steps) {
                if let Some(after_gap) = offer(&mut throttle, start, id, room > 0) {
                    prop_assert_eq!(after_gap, previous.replace(id) != Some(id - 1));
                    prop_assert!(!after_gap || id.is_multiple_of(20));
                }
                if answer == 0 {
                    throttle.answered(id);
                }
            }
        }
    }
}
