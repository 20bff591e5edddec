//! How an [`ErrorReason`] travels with a gRPC status.

use tonic::Status;
use tonic::metadata::MetadataValue;

use super::ErrorReason;

const TRAILER: &str = "rlrc-reason";

impl ErrorReason {
    /// Gives `status` this reason.
    pub fn attach_to(self, status: &mut Status) {
        status.metadata_mut().insert(TRAILER, MetadataValue::from_static(self.as_str_name()));
    }

    /// The reason that `status` carries, if it has one that this release knows.
    pub fn of(status: &Status) -> Option<Self> {
        Self::from_str_name(status.metadata().get(TRAILER)?.to_str().ok()?)
    }
}
