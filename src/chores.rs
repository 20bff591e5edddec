//! When the daemon's regular chores are done.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::time::Instant;

static FIRST_ROUND: LazyLock<Instant> = LazyLock::new(Instant::now);

/// The next whole multiple of `period`, on a clock that all chores share. So one waking of the thread serves many
/// of them. Waking it costs more than most chores do.
pub fn next_round(period: Duration) -> Instant {
    *FIRST_ROUND + period * (FIRST_ROUND.elapsed().div_duration_f64(period) as u32 + 1)
}

/// Waits for the [`next_round`], which takes `period` at most.
pub async fn await_round(period: Duration) {
    tokio::time::sleep_until(next_round(period)).await;
}
