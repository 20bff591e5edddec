//! Where a frame's time goes.

use std::time::Instant;

/// A step of the work on a frame or a photo.
#[derive(Clone, Copy, Debug)]
pub enum Stage {
    /// Waiting for a worker.
    Queue,
    /// Bytes to pixels.
    Decode,
    /// Finding what changed since the previous frame.
    Motion,
    /// Finding known faces again, near where they were.
    Follow,
    /// Looking for new faces.
    Detect,
    /// Aligning a face and computing its features.
    Embed,
    /// Checking that a face is not a picture of one.
    Liveness,
    /// Searching the gallery.
    Classify,
}

impl Stage {
    /// Starts timing this stage. The time is recorded when the timer is dropped.
    pub fn timer(self) -> StageTimer {
        StageTimer { stage: self, start: Instant::now() }
    }

    fn label(self) -> &'static str {
        match self {
            Self::Queue => "queue",
            Self::Decode => "decode",
            Self::Motion => "motion",
            Self::Follow => "follow",
            Self::Detect => "detect",
            Self::Embed => "embed",
            Self::Liveness => "liveness",
            Self::Classify => "classify",
        }
    }
}

/// Records the time since [`Stage::timer`] when dropped.
#[must_use]
pub struct StageTimer {
    stage: Stage,
    start: Instant,
}

impl Drop for StageTimer {
    fn drop(&mut self) {
        metrics::histogram!("rlrc_stage_duration_seconds", "stage" => self.stage.label())
            .record(self.start.elapsed());
    }
}

/// Gives the stages' metric its help text.
pub fn describe_metrics() {
    metrics::describe_histogram!("rlrc_stage_duration_seconds", "Time spent in each stage of the pipeline.");
}
