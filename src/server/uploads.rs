//! The upload policy: how large a request to each method may be, and which methods carry photos.
//!
//! The gRPC router, the gate and the JSON API all take it from here.

use crate::access::Permission;
use crate::proto::{LARGEST_FRAME, LARGEST_REQUEST, LARGEST_UPLOAD};

/// What a request to one method may hold.
#[derive(Clone, Copy)]
pub struct UploadPolicy {
    /// The most bytes in one message.
    pub max_message_size: usize,
    /// What the request carries.
    pub payload: Payload,
}

/// What a request carries, which decides how its body is read.
#[derive(Clone, Copy)]
pub enum Payload {
    /// Nothing large.
    Small,
    /// A camera's frames, which count against the memory for streams.
    Frames,
    /// Photos, which pass through the upload queue, and only from a caller who has this permission.
    Photos(Permission),
}

/// The methods that take more than an ordinary request, by their gRPC paths.
pub const LARGE_REQUESTS: [(&str, UploadPolicy); 7] = [
    (
        "/rlrc.v1.RecognitionService/Recognize",
        UploadPolicy { max_message_size: LARGEST_FRAME, payload: Payload::Frames },
    ),
    ("/rlrc.v1.RecognitionService/Identify", UploadPolicy::photos(Permission::Identify)),
    ("/rlrc.v1.RecognitionService/Verify", UploadPolicy::photos(Permission::View)),
    ("/rlrc.v1.HistoryService/SearchVisits", UploadPolicy::photos(Permission::View)),
    ("/rlrc.v1.RecognitionService/Detect", UploadPolicy::photos(Permission::Identify)),
    ("/rlrc.v1.RecognitionService/Compare", UploadPolicy::photos(Permission::Identify)),
    ("/rlrc.v1.GalleryService/Enroll", UploadPolicy::photos(Permission::Edit)),
];

impl UploadPolicy {
    /// The policy of every method that is not in [`LARGE_REQUESTS`].
    pub const ORDINARY: Self = Self { max_message_size: LARGEST_REQUEST, payload: Payload::Small };

    /// The policy of the method at a gRPC path.
    pub fn of(path: &str) -> Self {
        LARGE_REQUESTS
            .iter()
            .find(|(method, _)| *method == path)
            .map_or(Self::ORDINARY, |&(_, policy)| policy)
    }

    /// The policy of a request with photos, from a caller who must have `permission`.
    pub const fn photos(permission: Permission) -> Self {
        Self { max_message_size: LARGEST_UPLOAD, payload: Payload::Photos(permission) }
    }
}
