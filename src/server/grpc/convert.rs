//! Conversions that several services share.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use prost_types::Timestamp;

use crate::gallery::{Gallery, Match, Subject};
use crate::id::{SubjectId, TrackId};
use crate::ingest::FrameError;
use crate::pipeline::still::Selection;
use crate::pipeline::{Face, Liveness, LivenessRule, Verdict};
use crate::proto::{self, image};
use crate::service::corrections::Correction;
use crate::service::enroll::{EnrollOutcome, Enrolled};
use crate::service::limits::MAX_ZONES;
use crate::service::{BadRequest, Error, SubjectEdit, SubjectRef};
use crate::store::rows;
use crate::vision::{Bounds, Choice, Detection, Flaw, PixelFormat, Source};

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

/// Whom a request is about, from its `subject`, `subject_id` and `external_id`.
macro_rules! subject_of {
    ($request:expr) => {
        convert::subject_ref(&$request.subject, $request.subject_id, &$request.external_id)
    };
}
pub(super) use subject_of;

pub fn subject_ref<'a>(name: &'a str, id: i64, external_id: &'a str) -> SubjectRef<'a> {
    SubjectRef { id: (id != 0).then_some(SubjectId(id)), name, external_id }
}

/// The edit that sets this metadata, and this expiry if there is one.
pub fn details(metadata: BTreeMap<String, String>, expire_time: Option<Timestamp>) -> SubjectEdit {
    SubjectEdit { metadata, expires: expire_time.map(|time| Some(micros(time))), ..SubjectEdit::default() }
}

/// A moment as it is stored.
pub fn micros(time: Timestamp) -> i64 {
    time.seconds.saturating_mul(1_000_000).saturating_add(i64::from(time.nanos / 1_000))
}

/// The selection that a request's `face`, `face_index` or `face_box` makes.
pub fn chosen_face(face: i32, index: Option<u32>, area: Option<proto::Box>) -> Result<Selection, Error> {
    match (face, index, area) {
        (_, None, None) => selection(face),
        (0, Some(index), None) => Ok(Selection::Index(index as usize)),
        (0, None, Some(proto::Box { x, y, width, height })) => {
            Ok(Selection::In(Bounds { x, y, width, height }))
        }
        _ => Err(BadRequest::Both("of two ways to choose a face").into()),
    }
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

pub fn rule_field(rule: Option<LivenessRule>) -> i32 {
    let value = match rule {
        None => proto::LivenessRule::Unspecified,
        Some(LivenessRule::Off) => proto::LivenessRule::Off,
        Some(LivenessRule::Reject) => proto::LivenessRule::Reject,
        Some(LivenessRule::Require) => proto::LivenessRule::Require,
    };
    value.into()
}

pub fn zones(zones: &[proto::Box]) -> Vec<Bounds> {
    // One more than the limit is enough to be refused.
    let zones = zones.iter().take(MAX_ZONES + 1);
    zones.map(|&proto::Box { x, y, width, height }| Bounds { x, y, width, height }).collect()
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
    let candidate = |&Match { subject, score }: &Match| Some(candidate(gallery?.subject(subject)?, score));
    let named = face.verdict.known().as_ref().and_then(candidate);
    let state = match (face.verdict, &named) {
        (Verdict::Pending, _) => proto::FaceState::Pending,
        (_, None) => proto::FaceState::Unknown,
        (_, Some(_)) => proto::FaceState::Known,
    };
    let proto::Candidate { subject, score, subject_id, external_id } = named.unwrap_or_default();
    proto::Face {
        track: track(face.track),
        subject_id,
        external_id,
        quality: face.quality,
        state: state.into(),
        liveness: liveness(face.liveness),
        subject,
        score,
        candidates: face.candidates.iter().filter_map(candidate).collect(),
        ..detection(&face.detection)
    }
}

/// A person whom a face resembles, and how closely.
pub fn candidate(Subject { id, name, external_id, .. }: &Subject, score: f32) -> proto::Candidate {
    proto::Candidate {
        subject: name.to_string(),
        score,
        subject_id: id.0,
        external_id: text(external_id.as_ref()),
    }
}

/// A face that has only been found.
pub fn detection(face: &Detection) -> proto::Face {
    proto::Face {
        r#box: Some(area(&face.bounds)),
        landmarks: face.landmarks.map(|[x, y]| proto::Point { x, y }).into(),
        confidence: face.confidence,
        ..Default::default()
    }
}

fn area(&Bounds { x, y, width, height }: &Bounds) -> proto::Box {
    proto::Box { x, y, width, height }
}

pub fn audit_entry(entry: rows::AuditEntry) -> proto::AuditEntry {
    proto::AuditEntry {
        time: stored_time(entry.time),
        actor: entry.actor,
        action: entry.action,
        target: entry.target,
        subject_id: entry.subject_id.unwrap_or_default(),
        merged_subject_id: entry.merged_id.unwrap_or_default(),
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
        external_id: text(subject.external_id.as_ref()),
        metadata: subject.metadata.clone(),
        expire_time: subject.expires.and_then(stored_time),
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
        EnrollOutcome::Accepted(_) | EnrollOutcome::WouldBeAccepted => proto::Outcome::Accepted,
        EnrollOutcome::AlreadyEnrolled(_) => proto::Outcome::AlreadyEnrolled,
        EnrollOutcome::PassedOver => proto::Outcome::PassedOver,
        EnrollOutcome::Unreadable(_) => proto::Outcome::Unreadable,
        EnrollOutcome::NoFace | EnrollOutcome::NoSuchFace => proto::Outcome::NoFace,
        EnrollOutcome::SeveralFaces(_) => proto::Outcome::SeveralFaces,
        EnrollOutcome::Flawed(Flaw::TooSmall) => proto::Outcome::TooSmall,
        EnrollOutcome::Flawed(Flaw::Blurred) => proto::Outcome::Blurred,
        EnrollOutcome::Flawed(Flaw::TurnedAway) => proto::Outcome::TurnedAway,
        EnrollOutcome::Spoof => proto::Outcome::Spoof,
        EnrollOutcome::Duplicate => proto::Outcome::Duplicate,
        EnrollOutcome::Unlike => proto::Outcome::Unlike,
        EnrollOutcome::OtherPerson(_) => proto::Outcome::OtherPerson,
    };
    let faces = match outcome {
        EnrollOutcome::SeveralFaces(faces) => faces.iter().map(area).collect(),
        _ => Vec::new(),
    };
    proto::Verdict { outcome: kind.into(), message: outcome.to_string(), sample_id, faces }
}

pub fn stored_time(micros: i64) -> Option<Timestamp> {
    Some((SystemTime::UNIX_EPOCH + Duration::from_micros(micros.try_into().ok()?)).into())
}

/// Text for a field that is empty when there is none.
pub fn text(name: Option<&crate::name::Name>) -> String {
    name.map(ToString::to_string).unwrap_or_default()
}
