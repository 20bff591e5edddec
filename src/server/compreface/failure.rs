//! Errors with the numbers that CompreFace's clients look for.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use serde_json::json;
use tonic::{Code, Status};

use crate::server::json_api::http_status;
use crate::service::enroll::EnrollOutcome;
use crate::service::{BadRequest, Error};

/// CompreFace's number for each kind of failure.
#[derive(Clone, Copy)]
pub enum Kind {
    Other = 0,
    UnknownKey = 10,
    NoKey = 20,
    UnreadablePicture = 21,
    NoFace = 28,
    SeveralFaces = 31,
    NotAllowed = 32,
    MissingParameter = 33,
    MissingPart = 34,
    BadArgument = 36,
    ServerFault = 41,
    NoSuchSubject = 42,
    SubjectExists = 43,
    NoSuchImage = 44,
}

/// A failed call.
pub struct Failure {
    status: StatusCode,
    kind: Kind,
    message: String,
}

impl Failure {
    /// A request that is refused for what it holds.
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        let status =
            if matches!(kind, Kind::NoKey) { StatusCode::UNAUTHORIZED } else { StatusCode::BAD_REQUEST };
        Self { status, kind, message: message.into() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let kind = match &error {
            Error::BadRequest(BadRequest::Picture(outcome) | BadRequest::ComparedPicture(_, outcome)) => {
                Some(match outcome {
                    EnrollOutcome::NoFace => Kind::NoFace,
                    EnrollOutcome::SeveralFaces(_) => Kind::SeveralFaces,
                    EnrollOutcome::Unreadable(_) => Kind::UnreadablePicture,
                    _ => Kind::BadArgument,
                })
            }
            Error::NotFound("sample", _) => Some(Kind::NoSuchImage),
            Error::NotFound(..) => Some(Kind::NoSuchSubject),
            _ => None,
        };
        let is_of_picture = matches!(error, Error::Frame(_));
        let status = Status::from(error);
        let kind = kind.unwrap_or(match status.code() {
            Code::Unauthenticated => Kind::UnknownKey,
            Code::PermissionDenied => Kind::NotAllowed,
            Code::AlreadyExists => return Self::new(Kind::SubjectExists, status.message()),
            Code::InvalidArgument if is_of_picture => Kind::UnreadablePicture,
            Code::InvalidArgument | Code::FailedPrecondition => Kind::BadArgument,
            Code::Internal | Code::DataLoss | Code::Unavailable => Kind::ServerFault,
            _ => Kind::Other,
        });
        Self { status: http_status(status.code()), kind, message: status.message().to_owned() }
    }
}

impl From<BadRequest> for Failure {
    fn from(error: BadRequest) -> Self {
        Error::from(error).into()
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, Json(json!({ "message": self.message, "code": self.kind as u8 }))).into_response()
    }
}
