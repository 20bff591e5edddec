//! Turns a camera's timestamps, which may be missing or jump, into an unbroken time.

use std::time::{Duration, Instant};

/// A step in a camera's timestamps that is longer, either way, is a jump of its clock.
pub const LONGEST_STEP_SECONDS: f64 = 3.0;

pub struct Clock {
    /// The previous frame's timestamp, its time in seconds, and when it arrived.
    previous: (Option<f64>, f64, Instant),
}

impl Clock {
    pub fn new(origin: Instant) -> Self {
        Self { previous: (None, 0.0, origin) }
    }

    /// A new connection's timestamps have nothing to do with the last one's.
    pub fn forget_stamp(&mut self) {
        self.previous.0 = None;
    }

    /// The time of a frame that arrives `now`.
    pub fn time(&mut self, stamp: Option<f64>, now: Instant) -> Duration {
        let (previous_stamp, previous_time, arrived) = self.previous;
        let step = stamp.zip(previous_stamp).map(|(stamp, previous)| stamp - previous);
        let step = step.filter(|step| *step != 0.0 && step.abs() < LONGEST_STEP_SECONDS);
        let time = previous_time + step.unwrap_or_else(|| (now - arrived).as_secs_f64());
        self.previous = (stamp, time, now);
        Duration::from_secs_f64(time.max(0.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_follows_the_camera_but_not_its_jumps() {
        let origin = Instant::now();
        let mut clock = Clock::new(origin);
        // A reordered pair, a jump, a missing timestamp and a stuck one. Frames arrive a second apart.
        let stamps = [Some(50.0), Some(50.5), Some(50.25), Some(9000.0), None, Some(7.0), Some(7.0)];
        let times = (1..).zip(stamps).map(|(n, stamp)| clock.time(stamp, origin + Duration::from_secs(n)));
        assert_eq!(
            Vec::from_iter(times.map(|time| time.as_secs_f64())),
            [1.0, 1.5, 1.25, 2.25, 3.25, 4.25, 5.25]
        );
    }
}
