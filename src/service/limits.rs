//! The limits on requests. Each is above real use; `docs/security.md` lists them.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{BadRequest, Error};

/// Images in one enrolment.
pub const MAX_IMAGES_PER_REQUEST: usize = 128;
/// Samples of one subject, corrections included.
pub const MAX_SAMPLES_PER_SUBJECT: usize = 2_000;
/// Entries in one subject's metadata, and the bytes of all their keys and values. Every replica holds them.
pub const MAX_METADATA_ENTRIES: usize = 64;
pub const MAX_METADATA_BYTES: usize = 4_096;
/// Galleries of one site.
pub const MAX_GALLERIES: usize = 1_000;
/// Live tokens of one site.
pub const MAX_TOKENS: usize = 10_000;
/// Camera ids bound to one token, or previewed by one request.
pub const MAX_CAMERAS_PER_REQUEST: usize = 1_024;
/// Cameras that the daemons of one site run themselves. Each takes a thread.
pub const MAX_MANAGED_CAMERAS: usize = 500;
/// The bytes of such a camera's source, and of its other settings. Every replica holds them.
pub const MAX_SOURCE_BYTES: usize = 2_048;
pub const MAX_CAMERA_SETTINGS_BYTES: usize = 32 << 10;
/// Tests of cameras at once.
pub const MAX_CAMERA_TESTS: usize = 16;
/// Zones to watch or ignore in one stream.
pub const MAX_ZONES: usize = 64;
/// Items on one page of a listing.
pub const MAX_PAGE_SIZE: usize = 10_000;

/// Refuses `count` things if that is over `limit`.
pub(super) fn at_most(limit: usize, things: &'static str, count: usize) -> Result<(), Error> {
    if count > limit { Err(Error::TooMany(things, limit)) } else { Ok(()) }
}

/// Refuses a request that holds no pictures, or too many. `things` says what they are to the caller.
pub(super) fn check_picture_count(things: &'static str, count: usize) -> Result<(), Error> {
    if count == 0 {
        return Err(BadRequest::Empty(things).into());
    }
    at_most(MAX_IMAGES_PER_REQUEST, "pictures in one request", count)
}

/// A bounded number of things in progress.
pub(super) struct Limit {
    free: Arc<Semaphore>,
    things: &'static str,
    max: usize,
}

impl Limit {
    pub fn new(max: usize, things: &'static str) -> Self {
        Self { free: Arc::new(Semaphore::new(max)), things, max }
    }

    /// Takes a place, or refuses at once.
    pub fn take(&self) -> Result<OwnedSemaphorePermit, Error> {
        self.free.clone().try_acquire_owned().map_err(|_| Error::TooMany(self.things, self.max))
    }

    pub fn in_use(&self) -> usize {
        self.max - self.free.available_permits()
    }
}
