//! Each camera's metrics, which are read from the list when the daemon is scraped.

use metrics::{counter, describe_counter, describe_gauge, gauge};

use super::{CameraState, Cameras};
use crate::pipeline::LivenessRule;

impl Cameras {
    /// Records the live cameras with the current recorder. A recording's id could be a file's name, and so a
    /// person's.
    pub(in crate::service) fn record_metrics(&self) {
        describe_gauge!("rlrc_camera_managed", "One for each camera that a daemon runs itself.");
        describe_gauge!("rlrc_camera_failing", "One for each camera that shows nothing, by its fault.");
        describe_gauge!("rlrc_camera_last_frame_age_seconds", "Time since each live camera's last frame.");
        describe_gauge!("rlrc_camera_connected", "Whether each live camera has an open stream.");
        describe_gauge!("rlrc_camera_liveness_checked", "Whether each live camera's faces are checked.");
        describe_counter!(
            "rlrc_camera_frames_processed_total",
            "Frames of each live camera that got a result."
        );
        describe_counter!(
            "rlrc_camera_frames_dropped_total",
            "Frames of each live camera that were passed over."
        );
        for camera in self.reports().into_iter().filter(|camera| camera.live) {
            let labels = [("gallery", camera.gallery.to_string()), ("camera", camera.id.to_string())];
            let status = camera.status;
            if camera.managed {
                gauge!("rlrc_camera_managed", &labels).set(1.0);
            }
            if let CameraState::Failing(problem) = status.state {
                let labels = [&labels[..], &[("fault", problem.fault.name().to_owned())]].concat();
                gauge!("rlrc_camera_failing", &labels).set(1.0);
            }
            // Only the replica that gets a camera's frames counts them, so that a sum over replicas is right.
            if camera.here {
                gauge!("rlrc_camera_last_frame_age_seconds", &labels).set(status.last_frame_age);
                gauge!("rlrc_camera_connected", &labels).set(f64::from(status.connected));
                gauge!("rlrc_camera_liveness_checked", &labels)
                    .set(f64::from(status.liveness != LivenessRule::Off));
                counter!("rlrc_camera_frames_processed_total", &labels).absolute(status.processed);
                counter!("rlrc_camera_frames_dropped_total", &labels).absolute(status.dropped);
            }
        }
    }
}
