//! The one mapping from errors to gRPC codes and reasons.

use tonic::{Code, Status};

use crate::gallery::Unusable;
use crate::ingest::FrameError;
use crate::proto;
use crate::proto::ErrorReason;
use crate::service::enroll::EnrollOutcome;
use crate::service::{BadRequest, Error, Precondition};
use crate::store::StoreError;
use crate::vision::Fault;

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let code = code(&error);
        // Only these errors are the operator's business, and none of them holds a name.
        if matches!(error, Error::Store(_)) || code == Code::Internal {
            tracing::error!(%error, "a call failed");
        }
        count(code);
        let mut status = Self::new(code, error.to_string());
        reason(&error).inspect(|reason| reason.attach_to(&mut status));
        status
    }
}

/// The error result for one frame of a stream that goes on.
pub fn frame_error(error: FrameError) -> proto::Error {
    let status = Status::from(Error::Frame(error));
    proto::Error { code: status.code().into(), message: status.message().to_owned() }
}

/// Why the next message of a client's stream could not be read.
pub fn receive_error(status: Status, limit: usize) -> Error {
    match status.code() {
        Code::OutOfRange => Error::TooLarge(limit),
        Code::ResourceExhausted => Error::MessageRefused(status.message().to_owned()),
        Code::Unauthenticated => Error::BadToken,
        _ => Error::Transport(status.message().to_owned()),
    }
}

fn code(error: &Error) -> Code {
    match error {
        Error::NoToken | Error::BadToken | Error::NoCertificate => Code::Unauthenticated,
        Error::Denied(_) => Code::PermissionDenied,
        Error::Name(_) | Error::Cursor(_) | Error::BadRequest(_) | Error::Backup(_) => Code::InvalidArgument,
        Error::NotFound(..) => Code::NotFound,
        Error::Exists(..) | Error::SimilarName { .. } | Error::Replaced | Error::ManagedCameraId(_) => {
            Code::AlreadyExists
        }
        Error::Unusable(Unusable::Upgrading { .. }) => Code::Unavailable,
        Error::Precondition(_) | Error::Unusable(_) => Code::FailedPrecondition,
        Error::TooMany(..) | Error::TooLarge(_) | Error::MessageRefused(_) => Code::ResourceExhausted,
        Error::OverBudget(_) | Error::Frame(FrameError::OverBudget(_)) => Code::ResourceExhausted,
        Error::Raced(_) => Code::Aborted,
        Error::ClientNotSending(_)
        | Error::ClientNotReading(_)
        | Error::TimedOut(_)
        | Error::UploadTooSlow => Code::DeadlineExceeded,
        Error::Stopping | Error::Stale(_) | Error::Busy => Code::Unavailable,
        Error::Transport(_) => Code::Cancelled,
        Error::Frame(FrameError::Vision(error)) => match error.fault() {
            Fault::BadInput => Code::InvalidArgument,
            Fault::TooLarge => Code::ResourceExhausted,
            Fault::Internal => Code::Internal,
        },
        Error::Frame(FrameError::Video(_) | FrameError::Malformed(_)) => Code::InvalidArgument,
        Error::Frame(FrameError::Panicked) | Error::Store(StoreError::Inconsistent) => Code::Internal,
        Error::Store(StoreError::Full) => Code::ResourceExhausted,
        Error::Store(StoreError::Damaged(_)) => Code::DataLoss,
        Error::Store(_) => Code::Unavailable,
    }
}

/// The cause, for the errors that a client can give its user advice on.
fn reason(error: &Error) -> Option<ErrorReason> {
    Some(match error {
        Error::BadRequest(
            BadRequest::Picture(EnrollOutcome::SeveralFaces(_))
            | BadRequest::ComparedPicture(_, EnrollOutcome::SeveralFaces(_)),
        ) => ErrorReason::SeveralFaces,
        Error::Precondition(Precondition::AmbiguousName { .. }) => ErrorReason::AmbiguousName,
        Error::Precondition(Precondition::UnlikeSubjects) => ErrorReason::UnlikeSubjects,
        Error::Exists("subject", _) | Error::SimilarName { .. } => ErrorReason::NameTaken,
        Error::Precondition(Precondition::NoLivenessNetworks) => ErrorReason::NoLivenessNetworks,
        Error::Precondition(Precondition::GalleryNotEmpty(_) | Precondition::GalleryHasCameras(_)) => {
            ErrorReason::GalleryNotEmpty
        }
        Error::Precondition(Precondition::PeopleEnrolled) => ErrorReason::PeopleEnrolled,
        Error::Precondition(
            Precondition::SightingChanged { .. }
            | Precondition::SightingOfAnother(_)
            | Precondition::UnnamedSighting,
        ) => ErrorReason::SightingChanged,
        Error::NotFound("sighting or visit", _) => ErrorReason::NoSuchVisit,
        Error::NotFound("subject with the id", _) => ErrorReason::NoSuchSubjectId,
        Error::Unusable(Unusable::OtherPack(_)) => ErrorReason::NeedsRefit,
        Error::Unusable(Unusable::Uncalibrated(_)) => ErrorReason::NeedsCalibration,
        Error::Store(StoreError::Damaged(_)) => ErrorReason::DatabaseDamaged,
        _ => return None,
    })
}

fn count(code: Code) {
    metrics::counter!("rlrc_errors_total", "code" => format!("{code:?}")).increment(1);
}

pub fn describe_metrics() {
    metrics::describe_counter!("rlrc_errors_total", "Failed calls and frames, by gRPC code.");
    for code in (1..=16).map(Code::from_i32) {
        metrics::counter!("rlrc_errors_total", "code" => format!("{code:?}")).increment(0);
    }
}
