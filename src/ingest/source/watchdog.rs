//! Ends every wait for a camera, when it falls silent or is no longer wanted.
//!
//! A socket's timeout would not do: a camera whose encoder has hung still sends its reports and audio.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::SourceError;

/// A camera that sends no video for this long is taken to be gone.
pub const SILENCE_TIMEOUT: Duration = Duration::from_secs(10);
/// How often a waiting thread looks up. FFmpeg's own waits have the same period.
pub const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// A deadline that video puts off. Clones share it.
#[derive(Clone)]
pub struct Watchdog {
    deadline: Arc<Mutex<Instant>>,
    stop: CancellationToken,
}

impl Watchdog {
    pub fn new(stop: CancellationToken) -> Self {
        Self { deadline: Arc::new(Mutex::new(Instant::now() + SILENCE_TIMEOUT)), stop }
    }

    /// Starts the wait anew.
    pub fn reset(&self) {
        self.expect_after(Duration::ZERO);
    }

    /// Starts the wait anew, for a frame that is not due until after `delay`.
    pub fn expect_after(&self, delay: Duration) {
        *self.deadline.lock() = Instant::now() + delay + SILENCE_TIMEOUT;
    }

    /// Whether the camera is no longer wanted.
    pub fn is_stopped(&self) -> bool {
        self.stop.is_cancelled()
    }

    /// Fails once the wait is over.
    pub fn check(&self) -> Result<(), SourceError> {
        if self.is_stopped() || Instant::now() > *self.deadline.lock() {
            Err(SourceError::Silent)
        } else {
            Ok(())
        }
    }

    /// What made FFmpeg fail. It reports an interrupted wait as any of several errors.
    pub fn blame(&self, error: ffmpeg_next::Error) -> SourceError {
        self.check().err().unwrap_or_else(|| error.into())
    }

    /// Sleeps until `end`, or until the camera is no longer wanted.
    pub fn sleep_until(&self, end: Instant) {
        while let Some(left) = end.checked_duration_since(Instant::now())
            && !self.is_stopped()
        {
            std::thread::sleep(left.min(POLL_INTERVAL));
        }
    }
}
