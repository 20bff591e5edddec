//! Spreads over time the frames of a video that arrives all at once, such as an HLS segment. Of frames
//! that come together, a live stream keeps only the newest.

use std::time::{Duration, Instant};

use super::clock::LONGEST_STEP_SECONDS;

/// Frames go out this much faster than they were taken, to make up for the time that downloads take.
const SPEED: f64 = 1.25;

#[derive(Default)]
pub struct Pacer {
    /// The latest timestamp so far, and when its frame was due.
    latest: Option<(f64, Instant)>,
}

impl Pacer {
    /// When a frame with this timestamp, in seconds, is due.
    pub fn due(&mut self, stamp: f64, now: Instant) -> Instant {
        let latest = self.latest.filter(|(latest, _)| (stamp - latest).abs() < LONGEST_STEP_SECONDS);
        let (latest, due) = latest.unwrap_or((stamp, now));
        // A frame that is sent out of order goes straight after the one before it.
        let due = due + Duration::from_secs_f64((stamp - latest).max(0.0) / SPEED);
        self.latest = Some((stamp.max(latest), due));
        due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_wait_for_their_time_but_not_for_a_jump_of_the_clock() {
        let (mut pacer, now) = (Pacer::default(), Instant::now());
        let waits =
            [50.0, 51.25, 50.5, 52.5, 9000.0].map(|stamp| (pacer.due(stamp, now) - now).as_secs_f64());
        assert_eq!(waits, [0.0, 1.0, 1.0, 2.0, 0.0]);
    }
}
