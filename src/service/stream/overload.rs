//! Tells when a live stream loses frames because the workers are busy, and by how much it should then slow down.
//!
//! Dropped frames alone do not tell, since some sources send in bursts.

use std::time::{Duration, Instant};

/// A stream slows down by how many times this it has waited for a worker, up to a limit.
const BEARABLE_WAIT: Duration = Duration::from_millis(40);
const MAX_SLOWDOWN: f32 = 8.0;
/// It does so only within this time of a dropped frame.
const DROP_MEMORY: Duration = Duration::from_secs(1);

/// One stream's recent losses.
#[derive(Default)]
pub struct Overload {
    dropped_at: Option<Instant>,
}

impl Overload {
    /// How many times rarer scans and looks should be for a frame that has `waited` for a worker, and comes after
    /// `dropped` others.
    pub fn slowdown(&mut self, waited: Duration, dropped: u32, now: Instant) -> f32 {
        self.dropped_at = if dropped > 0 { Some(now) } else { self.dropped_at };
        let is_dropping = self.dropped_at.is_some_and(|dropped_at| now - dropped_at < DROP_MEMORY);
        if is_dropping { waited.div_duration_f32(BEARABLE_WAIT).clamp(1.0, MAX_SLOWDOWN) } else { 1.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_takes_both_waiting_and_dropping_and_ends_with_either() {
        let (mut overload, start) = (Overload::default(), Instant::now());
        let frames = [(160, 0, 0), (0, 30, 100), (160, 1, 200), (80, 0, 300), (9000, 0, 400), (160, 0, 1300)];
        let slowdowns = frames.map(|(waited, dropped, at)| {
            overload.slowdown(Duration::from_millis(waited), dropped, start + Duration::from_millis(at))
        });
        assert_eq!(slowdowns.map(f32::round), [1.0, 1.0, 4.0, 2.0, MAX_SLOWDOWN, 1.0]);
    }
}
