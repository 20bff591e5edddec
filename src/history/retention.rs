//! How long a gallery keeps its visits.

use std::time::Duration;

use crate::store::visits;

/// A new gallery's.
const DEFAULT_AGE: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// That of a gallery from before visits were stored, when they lasted this long in memory.
const UPGRADED_AGE: Duration = Duration::from_secs(60 * 60);
/// Room for about 50,000 visits.
const DEFAULT_BYTES: u64 = 1 << 30;

/// What an operator chooses for the whole daemon.
#[derive(Clone, Copy, Default)]
pub struct HistoryConfig {
    /// The most visits of all galleries together. With zero, this daemon stores and lists none.
    pub max_count: Option<usize>,
    /// The age for galleries that have none of their own.
    pub default_age: Option<Duration>,
}

impl HistoryConfig {
    /// Whether this daemon stores and lists visits.
    pub fn is_enabled(&self) -> bool {
        self.max_count != Some(0)
    }
}

/// The limits in force for one gallery. The oldest visits go first.
#[derive(Clone, Copy)]
pub struct Retention {
    /// A visit is erased this long after its end.
    pub max_age: Duration,
    /// The room that all its visits may take.
    pub max_bytes: u64,
}

impl Retention {
    /// The limits of a gallery with these stored settings, if it has any.
    pub fn new(own: Option<&visits::Retention>, config: HistoryConfig) -> Self {
        let initial = if own.is_some_and(|own| own.upgraded) { UPGRADED_AGE } else { DEFAULT_AGE };
        let own_age = own.and_then(|own| own.max_age).map(|micros| Duration::from_micros(micros as u64));
        Self {
            max_age: own_age.or(config.default_age).unwrap_or(initial),
            max_bytes: own.and_then(|own| own.max_bytes).map_or(DEFAULT_BYTES, |bytes| bytes as u64),
        }
    }

    /// Whether any visit is stored.
    pub fn keeps_any(&self) -> bool {
        !self.max_age.is_zero() && self.max_bytes > 0
    }

    /// The time, in microseconds since 1970, before which visits have expired at `now`.
    pub fn cutoff(&self, now: i64) -> i64 {
        now - self.max_age.as_micros().min(now as u128) as i64
    }
}
