//! How a camera is doing, and what is wrong with it if anything is.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::ingest::{FrameError, SourceError};
use crate::pipeline::LivenessRule;
use crate::vision::Fault;
use crate::vision::video::VideoError;

/// A camera is failing once its frames have all been unusable for this long.
const UNUSABLE_AFTER: Duration = Duration::from_secs(2);
/// Video that only waits for a key frame gets longer, since some cameras send few of them.
const NO_KEY_FRAME_AFTER: Duration = Duration::from_secs(10);

/// A camera at one moment. Replicas pass this to each other as JSON.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CameraStatus {
    /// What it is doing.
    pub state: CameraState,
    /// Whether a stream is open.
    pub connected: bool,
    /// The rule that its faces are named under.
    pub liveness: LivenessRule,
    /// The time since its last frame arrived, or else since it became known.
    pub last_frame_age: Duration,
    /// Frames that got a result.
    pub processed: u64,
    /// Frames that were passed over.
    pub dropped: u64,
    /// Usable frames processed a second, lately.
    pub frame_rate: f32,
    /// Seconds from a frame's arrival to its result, lately.
    pub latency: f32,
}

/// What a camera is doing.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub enum CameraState {
    /// A managed camera has neither sent a usable frame nor failed yet.
    #[default]
    Connecting,
    /// Its frames are being looked at.
    Running,
    /// The daemon sees nothing through it.
    Failing(Problem),
    /// An admin has paused a managed camera.
    Paused,
    /// Its client has ended its stream.
    Disconnected,
}

/// What is wrong with a camera.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    /// Its kind.
    pub fault: CameraFault,
    /// It in words, which hold no part of a URL that could be a password.
    pub message: String,
}

/// A kind of problem.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum CameraFault {
    /// The camera cannot be reached, or the connection broke.
    Unreachable,
    /// It refused the user name or password.
    Login,
    /// It asks for a kind of digest authentication that FFmpeg lacks.
    Digest,
    /// Its TLS certificate is not accepted.
    Certificate,
    /// It answers, but sends no video.
    NoVideo,
    /// Its frames cannot be decoded.
    Undecodable,
    /// The cause is on the daemon's side.
    Daemon,
}

impl CameraFault {
    /// Its name in metrics and logs.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unreachable => "unreachable",
            Self::Login => "login",
            Self::Digest => "digest",
            Self::Certificate => "certificate",
            Self::NoVideo => "no_video",
            Self::Undecodable => "undecodable",
            Self::Daemon => "daemon",
        }
    }

    /// A problem of this kind.
    pub(super) fn because(self, message: impl ToString) -> Problem {
        Problem { fault: self, message: message.to_string() }
    }
}

impl From<SourceError> for Problem {
    fn from(error: SourceError) -> Self {
        let fault = match error.kind() {
            "login" => CameraFault::Login,
            "digest" => CameraFault::Digest,
            "certificate" => CameraFault::Certificate,
            "no_video" | "silent" | "unreadable" => CameraFault::NoVideo,
            _ => CameraFault::Unreachable,
        };
        fault.because(error)
    }
}

/// The unusable frames that a camera has sent since its last usable one.
#[derive(Default)]
pub(super) struct Failures {
    /// When the first and the latest of them came.
    span: Option<(Instant, Instant)>,
    /// What was wrong with the latest that was not merely waiting for a key frame.
    cause: Option<Problem>,
}

impl Failures {
    pub fn add(&mut self, error: &FrameError, now: Instant) {
        self.span = Some((self.span.map_or(now, |(first, _)| first), now));
        let is_own_fault = match error {
            FrameError::Video(VideoError::AwaitingKeyFrame) => return,
            FrameError::Vision(error) => error.fault() == Fault::Internal,
            FrameError::OverBudget(_) | FrameError::Panicked => true,
            FrameError::Video(_) | FrameError::Malformed(_) => false,
        };
        self.cause = Some(if is_own_fault {
            CameraFault::Daemon.because(format!("the daemon cannot process the camera's frames: {error}"))
        } else {
            CameraFault::Undecodable.because(format!("the camera's frames cannot be decoded: {error}"))
        });
    }

    /// What is wrong, if the failures have gone on for too long to be a passing fault.
    pub fn problem(&self) -> Option<Problem> {
        let lasted = self.span.map(|(first, latest)| latest - first)?;
        match &self.cause {
            Some(cause) => (lasted >= UNUSABLE_AFTER).then(|| cause.clone()),
            None => (lasted >= NO_KEY_FRAME_AFTER).then(|| {
                CameraFault::Undecodable.because(
                    "the camera's frames cannot be decoded, because no key frame comes: set it to send one \
                     every second or two",
                )
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The problem after a failure at each of these seconds.
    fn problem_after(failures: &[(u64, FrameError)]) -> Option<String> {
        let (start, mut seen) = (Instant::now(), Failures::default());
        failures.iter().for_each(|(second, error)| seen.add(error, start + Duration::from_secs(*second)));
        seen.problem().map(|problem| problem.message)
    }

    #[test]
    fn only_lasting_failures_are_a_problem_and_a_wait_for_a_key_frame_hides_no_cause() {
        let (bad, waiting) = (|| FrameError::Malformed("bad"), || VideoError::AwaitingKeyFrame.into());
        assert_eq!(problem_after(&[(0, bad()), (1, bad())]), None);
        assert!(problem_after(&[(0, bad()), (2, waiting())]).unwrap().ends_with("bad"));
        assert_eq!(problem_after(&[(0, waiting()), (9, waiting())]), None);
        assert!(problem_after(&[(0, waiting()), (10, waiting())]).unwrap().contains("no key frame"));
    }
}
