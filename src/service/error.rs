//! Why an operation fails. No message names a command or a flag: each client adds its own advice.

use std::time::Duration;

use super::enroll::EnrollOutcome;
use crate::access::Denied;
use crate::classify::open_set::RateError;
use crate::events::BadCursor;
use crate::gallery::Unusable;
use crate::history::CalendarError;
use crate::ingest::{AddressError, FrameError, SettingError};
use crate::memory::OverBudget;
use crate::name::{Name, NameError};
use crate::store::StoreError;
use crate::store::backup::BackupError;
use crate::vision::{Bounds, UnknownExtractor, VisionError};

/// Why an operation failed. Messages may hold names, so they go to the caller and not to the log.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this call needs a token: send `authorization: Bearer TOKEN`")]
    NoToken,
    #[error("the token is not valid: it is mistyped, revoked or expired")]
    BadToken,
    #[error("this daemon takes tokens only from clients that show a certificate")]
    NoCertificate,
    #[error(transparent)]
    Denied(#[from] Denied),
    #[error(transparent)]
    Name(#[from] NameError),
    #[error(transparent)]
    Cursor(#[from] BadCursor),
    #[error(transparent)]
    BadRequest(#[from] BadRequest),
    #[error("there is no {0} {1:?}")]
    NotFound(&'static str, String),
    #[error("there is already a {0} {1:?}")]
    Exists(&'static str, String),
    #[error("there is already a subject {:?}, and {:?} differs from that only by case, spaces or invisible characters", &**existing, &**new)]
    SimilarName { existing: Name, new: Name },
    #[error(transparent)]
    Precondition(#[from] Precondition),
    #[error(transparent)]
    Unusable(#[from] Unusable),
    #[error("too many {0}: the limit is {1}")]
    TooMany(&'static str, usize),
    #[error("{0} changed during the call: try again")]
    Raced(&'static str),
    #[error("an earlier change is taking long: try again")]
    Busy,
    #[error("a newer stream with the same camera id has replaced this one")]
    Replaced,
    #[error("the daemon runs a camera {:?} itself, so a stream needs another id", &**.0)]
    ManagedCameraId(Name),
    #[error("the client sent nothing for {} seconds", .0.as_secs())]
    ClientNotSending(Duration),
    #[error("the client read nothing for {} seconds", .0.as_secs())]
    ClientNotReading(Duration),
    #[error("the call did not complete in {} seconds", .0.as_secs())]
    TimedOut(Duration),
    #[error("the request arrived too slowly, while others were waiting for the memory that it held")]
    UploadTooSlow,
    #[error(transparent)]
    OverBudget(#[from] OverBudget),
    /// The transport has refused a message for a limit of its own.
    #[error("{0}")]
    MessageRefused(String),
    #[error("the daemon is shutting down")]
    Stopping,
    #[error("this replica has not reached its database for {} seconds, and may have missed a change", .0.as_secs())]
    Stale(Duration),
    #[error("{0}")]
    Transport(String),
    #[error("a message is over the limit of {0} bytes")]
    TooLarge(usize),
    #[error(transparent)]
    Frame(#[from] FrameError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Backup(#[from] BackupError),
}

/// What is wrong with a request, whatever the daemon holds.
#[derive(Debug, thiserror::Error)]
pub enum BadRequest {
    #[error("the request has no {0}")]
    Empty(&'static str),
    #[error("{value} is not a value of `{field}`")]
    UnknownValue { field: &'static str, value: i32 },
    #[error("the page token is not one that this call returned")]
    PageToken,
    #[error(transparent)]
    Features(#[from] UnknownExtractor),
    #[error(transparent)]
    Rate(#[from] RateError),
    #[error(transparent)]
    Calendar(#[from] CalendarError),
    #[error("the span of time ends before it starts")]
    BackwardSpan,
    #[error("the age must not be negative")]
    NegativeAge,
    #[error("the expiry must be in the future, and before the year 10000")]
    Expiry,
    #[error("the request gives both {0}")]
    Both(&'static str),
    #[error("a subject cannot be merged into itself")]
    MergeIntoItself,
    #[error("in the {0} picture, {1}")]
    ComparedPicture(&'static str, EnrollOutcome),
    #[error("the role must be camera, viewer or admin")]
    NoRole,
    #[error("only a camera token can be bound to camera ids")]
    CamerasOnOtherRole,
    #[error(transparent)]
    Picture(EnrollOutcome),
    #[error("a stream must start with its set-up message")]
    NoSetup,
    #[error("a stream has one set-up message")]
    SecondSetup,
    #[error("a message holds neither a set-up nor a frame")]
    EmptyMessage,
    #[error("the rotation is {0}: it must be 0, 90, 180 or 270")]
    Rotation(u32),
    #[error(
        "the zone {},{},{},{} is not within the frame: give x, y, width and height as fractions from 0 to 1",
        .0.x, .0.y, .0.width, .0.height
    )]
    Zone(Bounds),
    #[error(transparent)]
    Source(#[from] AddressError),
    #[error(transparent)]
    SourceSetting(#[from] SettingError),
    #[error("the camera id is a URL, which could put a password in the metrics")]
    CameraIdIsUrl,
    #[error("a device takes no user name or password")]
    DeviceLogin,
    #[error("the content type must be {0}")]
    ContentType(&'static str),
    #[error("the request is not valid: {0}")]
    Json(String),
    #[error("the form is not valid: {0:.300}")]
    Form(String),
}

/// Why a sound request cannot be carried out as things stand.
#[derive(Debug, thiserror::Error)]
pub enum Precondition {
    #[error("the default gallery cannot be deleted")]
    DefaultGallery,
    #[error("the gallery has {0} subjects, and the request does not force their erasure")]
    GalleryNotEmpty(usize),
    #[error("the daemon runs {0} of the gallery's cameras, and the request does not force their erasure")]
    GalleryHasCameras(usize),
    #[error("people are enrolled here, and the request does not say to replace them")]
    PeopleEnrolled,
    #[error("{:?} has no samples to compare with", &**.0)]
    NoSamples(Name),
    #[error("several people are called {:?}: {people}", &**name)]
    AmbiguousName { name: Name, people: String },
    #[error("the request's name and ids are not of one person: it finds {0}")]
    OtherSubject(String),
    #[error("the two subjects do not look like one person")]
    UnlikeSubjects,
    #[error("the sighting has no name to take back")]
    UnnamedSighting,
    #[error("the sighting is now filed under {:?}, and not under {:?}", &**now, &**expected)]
    SightingChanged { expected: Name, now: Name },
    #[error("the sighting is now filed under another person, {:?}", &**.0)]
    SightingOfAnother(Name),
    #[error("a real face cannot be required, because the daemon's pack has no liveness networks")]
    NoLivenessNetworks,
    #[error("visit {0} shows a picture that was held up to the camera, so it can have no name")]
    SpoofVisit(i64),
    #[error("this is the only admin token that never expires: create another first")]
    OnlyAdminToken,
    #[error("the given admin token has been revoked: choose a new one")]
    RevokedAdminToken,
    #[error("{0}")]
    AdminTokenNotSaved(String),
    #[error("{0}")]
    UnusablePack(std::sync::Arc<str>),
}

impl From<VisionError> for Error {
    fn from(error: VisionError) -> Self {
        Self::Frame(error.into())
    }
}
