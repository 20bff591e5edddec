//! A camera's recent frames a second.

use std::time::Instant;

/// Each of the two averages is over about this many seconds.
const AVERAGE_OVER: f32 = 1.0;

/// A running average of a running average, which stays even when frames come in batches.
#[derive(Clone, Copy)]
pub(super) struct FrameRate {
    quick: f32,
    even: f32,
    as_of: Instant,
}

impl FrameRate {
    pub fn new(now: Instant) -> Self {
        Self { quick: 0.0, even: 0.0, as_of: now }
    }

    /// Counts a frame, and returns its share of the recent ones.
    pub fn count(&mut self, now: Instant) -> f32 {
        *self = self.aged(now);
        self.quick += 1.0 / AVERAGE_OVER;
        1.0 / (self.quick * AVERAGE_OVER)
    }

    pub fn at(&self, now: Instant) -> f32 {
        self.aged(now).even
    }

    fn aged(&self, now: Instant) -> Self {
        let age = (now - self.as_of).as_secs_f32() / AVERAGE_OVER;
        let left = (-age).exp();
        Self { quick: self.quick * left, even: (self.even + self.quick * age) * left, as_of: now }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_rate_is_even_between_batches_and_falls_when_they_stop() {
        let start = Instant::now();
        let (mut rate, at) = (FrameRate::new(start), |millis| start + Duration::from_millis(millis));
        for frame in 0..300 {
            rate.count(at(frame / 6 * 400));
        }
        for millis in (19_600..=20_000).step_by(50) {
            assert!((rate.at(at(millis)) - 15.0).abs() < 0.25, "{millis}");
        }
        assert!(rate.at(at(30_000)) < 0.05);
    }
}
