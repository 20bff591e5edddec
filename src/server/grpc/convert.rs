//! Conversions that several services share.

use std::time::{Duration, SystemTime};

use prost_types::Timestamp;

use crate::gallery::{Gallery, Match, Subject};
use crate::id::TrackId;
use crate::ingest::FrameError;
use crate::pipeline::still::Selection;
use crate::pipeline::{Face, Liveness, LivenessRule, Verdict};
use crate::proto::{self, image};
use crate::service::corrections::Correction;
use crate::service::enroll::{EnrollOutcome, Enrolled};
use crate::service::{BadRequest, Error};
use crate::vision::{Bounds, Choice, Flaw, PixelFormat, Source};

/// An enum's value. Its getter would turn a value from a newer client into the default.
pub fn known<E: TryFrom<i32>>(field: &'static str, value: i32) -> Result<E, Error> {
    E::try_from(value).map_err(|_| BadRequest::UnknownValue { field, value }.into())
}

pub fn source(image: Option<proto::Image>) -> Result<Source, FrameError> {
    let raw = match image.and_then(|image| image.content) {
        Some(image::Content::Encoded(bytes)) => return Ok(Source::Encoded(bytes)),
        Some(image::Content::Raw(raw)) => raw,
        None => return Err(FrameError::Malformed("the image is missing")),
    };
    let format = match raw.format() {
        proto::PixelFormat::Grey => PixelFormat::Grey,
        proto::PixelFormat::Bgr => PixelFormat::Bgr,
        proto::PixelFormat::Rgb => PixelFormat::Rgb,
        proto::PixelFormat::Nv12 => PixelFormat::Nv12,
        proto::PixelFormat::I420 => PixelFormat::I420,
        proto::PixelFormat::Unspecified => {
            return Err(FrameError::Malformed("the pixel format is missing or unknown"));
        }
    };
    Ok(Source::Raw { format, width: raw.width, height: raw.height, stride: raw.stride, data: raw.data })
}

pub fn selection(face: i32) -> Result<Selection, Error> {
    Ok(match known("face", face)? {
        proto::FaceChoice::Unspecified => Selection::All,
        proto::FaceChoice::Center => Selection::One(Choice::Center),
        proto::FaceChoice::Largest => Selection::One(Choice::Largest),
        proto::FaceChoice::Cropped => Selection::Cropped,
    })
}

/// The rule that a request asks for, if it does.
pub fn liveness_rule(rule: i32) -> Result<Option<LivenessRule>, Error> {
    Ok(match known("liveness", rule)? {
        proto::LivenessRule::Unspecified => None,
        proto::LivenessRule::Off => Some(LivenessRule::Off),
        proto::LivenessRule::Reject => Some(LivenessRule::Reject),
        proto::LivenessRule::Require => Some(LivenessRule::Require),
    })
}

pub fn liveness(liveness: Option<Liveness>) -> i32 {
    let value = match liveness {
        None => proto::Liveness::Unspecified,
        Some(Liveness::Real) => proto::Liveness::Real,
        Some(Liveness::Spoof) => proto::Liveness::Spoof,
        Some(Liveness::Unsure) => proto::Liveness::Unsure,
    };
    value.into()
}

/// A face, with the names that `gallery` has now. A person who is no longer there is unknown.
pub fn face(face: &Face, gallery: Option<&Gallery>) -> proto::Face {
    let Bounds { x, y, width, height } = face.detection.bounds;
    let candidate = |&Match { subject, score }: &Match| {
        Some(proto::Candidate { subject: gallery?.subject(subject)?.name.to_string(), score })
    };
    let named = face.verdict.known().as_ref().and_then(candidate);
    let state = match (face.verdict, &named) {
        (Verdict::Pending, _) => proto::FaceState::Pending,
        (_, None) => proto::FaceState::Unknown,
        (_, Some(_)) => proto::FaceState::Known,
    };
    let proto::Candidate { subject, score } = named.unwrap_or_default();
    proto::Face {
        track: track(face.track),
        r#box: Some(proto::Box { x, y, width, height }),
        landmarks: face.detection.landmarks.map(|[x, y]| proto::Point { x, y }).into(),
        quality: face.quality,
        state: state.into(),
        liveness: liveness(face.liveness),
        subject,
        score,
        candidates: face.candidates.iter().filter_map(candidate).collect(),
    }
}

/// The number of a track, or zero for none.
pub fn track(track: Option<TrackId>) -> u64 {
    track.map_or(0, |id| id.0)
}

pub fn subject(subject: &Subject) -> proto::Subject {
    proto::Subject {
        id: subject.id.0,
        name: subject.name.to_string(),
        sample_count: subject.samples as u32,
        create_time: stored_time(subject.created),
    }
}

pub fn correction(Correction { face, samples_set_aside }: Correction) -> proto::Correction {
    proto::Correction {
        id: face.row.id,
        create_time: stored_time(face.row.created),
        crop: face.crop.into(),
        samples_set_aside: samples_set_aside as u32,
    }
}

pub fn enrolled(enrolled: Enrolled) -> (Option<proto::Subject>, Vec<proto::Verdict>) {
    (enrolled.subject.as_deref().map(subject), enrolled.outcomes.iter().map(verdict).collect())
}

fn verdict(outcome: &EnrollOutcome) -> proto::Verdict {
    let sample_id = outcome.sample().map_or(0, |id| id.0);
    let kind = match outcome {
        EnrollOutcome::Accepted(_) => proto::Outcome::Accepted,
        EnrollOutcome::AlreadyEnrolled(_) => proto::Outcome::AlreadyEnrolled,
        EnrollOutcome::PassedOver => proto::Outcome::PassedOver,
        EnrollOutcome::Unreadable(_) => proto::Outcome::Unreadable,
        EnrollOutcome::NoFace => proto::Outcome::NoFace,
        EnrollOutcome::SeveralFaces(_) => proto::Outcome::SeveralFaces,
        EnrollOutcome::Flawed(Flaw::TooSmall) => proto::Outcome::TooSmall,
        EnrollOutcome::Flawed(Flaw::Blurred) => proto::Outcome::Blurred,
        EnrollOutcome::Flawed(Flaw::TurnedAway) => proto::Outcome::TurnedAway,
        EnrollOutcome::Spoof => proto::Outcome::Spoof,
        EnrollOutcome::Duplicate => proto::Outcome::Duplicate,
        EnrollOutcome::Unlike => proto::Outcome::Unlike,
        EnrollOutcome::OtherPerson(_) => proto::Outcome::OtherPerson,
    };
    proto::Verdict { outcome: kind.into(), message: outcome.to_string(), sample_id }
}

pub fn stored_time(micros: i64) -> Option<Timestamp> {
    Some((SystemTime::UNIX_EPOCH + Duration::from_micros(micros.try_into().ok()?)).into())
}

/// Text for a field that is empty when there is none.
pub fn text(name: Option<&crate::name::Name>) -> String {
    name.map(ToString::to_string).unwrap_or_default()
}
