//! Pauses between attempts to reach something that is down.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

/// A connection that worked for this long was sound, so the next one starts from the shortest pause.
pub const SOUND_AFTER: Duration = Duration::from_secs(10);

/// Pauses that double up to a bound. Each is between half of its full length and all of it, at
/// random, so that clients that lost the same server do not all return at once.
pub struct Backoff {
    policy: ExponentialBuilder,
    pauses: ExponentialBackoff,
}

impl Backoff {
    /// Pauses whose full length grows from `first` to `longest`.
    pub fn new(first: Duration, longest: Duration) -> Self {
        // The jitter lengthens a pause by up to its own length.
        let policy = ExponentialBuilder::new().with_min_delay(first / 2).with_max_delay(longest / 2);
        let policy = policy.with_jitter().without_max_times();
        Self { policy, pauses: policy.build() }
    }

    /// How long to wait after one more failure.
    pub fn pause(&mut self) -> Duration {
        self.pauses.next().expect("the attempts are not limited")
    }

    /// Starts again from the shortest pause.
    pub fn reset(&mut self) {
        self.pauses = self.policy.build();
    }
}

impl Default for Backoff {
    /// The pauses for reconnecting: from a quarter of a second to 15 seconds.
    fn default() -> Self {
        Self::new(Duration::from_millis(250), Duration::from_secs(15))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: Duration = Duration::from_millis(250);
    const LONGEST: Duration = Duration::from_secs(15);

    #[test]
    fn pauses_grow_to_a_bound_and_start_again() {
        let mut backoff = Backoff::default();
        let pauses: Vec<_> = (0..100).map(|_| backoff.pause()).collect();
        assert!(pauses[0] <= FIRST && pauses[2] >= 2 * FIRST);
        assert!(pauses[10..].iter().all(|pause| (LONGEST / 2..=LONGEST).contains(pause)));
        backoff.reset();
        assert!(backoff.pause() <= FIRST);
    }
}
