//! How many looks a track may have while the daemon is overloaded.
//!
//! The more frames are dropped, the more often a face seems to jump, and each jump calls for new looks. Without a
//! limit, an overloaded daemon would spend ever more on each frame. A face that has to wait stays pending.

use std::time::Duration;

/// A track earns one look in this time, multiplied by the slowdown.
const LOOK_INTERVAL: Duration = Duration::from_millis(300);
/// It can save up this many, which is enough to name a new face without waiting.
const MOST_SAVED: f32 = 2.0;

/// The looks that one track has earned and not yet taken.
pub(super) struct LookAllowance(f32);

impl Default for LookAllowance {
    fn default() -> Self {
        Self(MOST_SAVED)
    }
}

impl LookAllowance {
    /// Lets `interval` pass. Without a slowdown there is no limit.
    pub fn earn(&mut self, interval: Duration, slowdown: f32) {
        let earned =
            if slowdown > 1.0 { interval.div_duration_f32(LOOK_INTERVAL) / slowdown } else { MOST_SAVED };
        self.0 = (self.0 + earned).min(MOST_SAVED);
    }

    /// Takes one look, if there is one to take.
    pub fn spend(&mut self) -> bool {
        let affordable = self.0 >= 1.0;
        self.0 -= f32::from(affordable);
        affordable
    }
}
