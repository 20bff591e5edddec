//! Tells when the workers are too busy for a live stream, and by how much it should then slow down.
//!
//! Under *strain*, frames keep waiting for a worker, and scans become rarer so that none need be dropped. If frames
//! are dropped all the same, looks become rarer too. Drops alone tell nothing, since some sources send in bursts.

use std::time::{Duration, Instant};

/// The strain is how many times this its latest frames have all waited, up to a limit. One burst is no strain.
const EASY_WAIT: Duration = Duration::from_millis(10);
const STRAINED_FRAMES: usize = 3;
const MAX_STRAIN: f32 = 3.0;
/// A stream slows down by how many times this it has waited for a worker, up to a limit.
const BEARABLE_WAIT: Duration = Duration::from_millis(40);
const MAX_SLOWDOWN: f32 = 8.0;
/// It does so only within this time of a dropped frame.
const DROP_MEMORY: Duration = Duration::from_secs(1);

/// One stream's recent waits and losses.
#[derive(Default)]
pub struct Overload {
    waits: [Duration; STRAINED_FRAMES],
    dropped_at: Option<Instant>,
}

impl Overload {
    /// How many times rarer scans should be for a frame that has `waited` for a worker.
    pub fn strain(&mut self, waited: Duration) -> f32 {
        self.waits.rotate_right(1);
        self.waits[0] = waited;
        let shortest = self.waits.into_iter().fold(waited, Duration::min);
        shortest.div_duration_f32(EASY_WAIT).clamp(1.0, MAX_STRAIN)
    }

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
    fn strain_takes_several_waits_in_a_row_and_ends_with_one_short_wait() {
        let mut overload = Overload::default();
        let strains =
            [90, 90, 2, 90, 20, 90, 90, 90, 2].map(|wait| overload.strain(Duration::from_millis(wait)));
        assert_eq!(strains.map(f32::round), [1.0, 1.0, 1.0, 1.0, 1.0, 2.0, 2.0, MAX_STRAIN, 1.0]);
    }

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
