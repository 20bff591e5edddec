//! What to do about a refusal, in the command line's own terms. The daemon's messages name no flags.

use tonic::Status;

use super::faces::box_text;
use crate::proto::{ErrorReason, Outcome, Verdict};

const CHOOSE_A_FACE: &str = "use --face center or --face largest";

/// A failed call's message, with advice if there is any.
pub fn for_status(status: &Status) -> String {
    with_advice(status.message(), ErrorReason::of(status).and_then(for_reason))
}

/// What became of a picture that was offered for enrolment, with advice if there is any.
pub fn for_verdict(verdict: &Verdict) -> String {
    let advice = match verdict.outcome() {
        Outcome::SeveralFaces => {
            let listed =
                verdict.faces.iter().enumerate().map(|(index, &at)| format!("{index} ({})", box_text(at)));
            let listed = Vec::from_iter(listed).join(", ");
            return format!(
                "{}: {CHOOSE_A_FACE}, or give --face one of these numbers: {listed}",
                verdict.message
            );
        }
        Outcome::OtherPerson => Some("use --force if it is not"),
        Outcome::Unlike => Some("use --force if it is the same person"),
        _ => None,
    };
    with_advice(&verdict.message, advice)
}

/// The advice for an error's reason.
pub fn for_reason(reason: ErrorReason) -> Option<&'static str> {
    Some(match reason {
        ErrorReason::SeveralFaces => CHOOSE_A_FACE,
        ErrorReason::GalleryNotEmpty => "use --force to erase them",
        ErrorReason::PeopleEnrolled => "use --replace to erase them",
        ErrorReason::NeedsRefit => "run `rlrc gallery refit` on it, or start the daemon with that pack",
        ErrorReason::NeedsCalibration => "run `rlrc calibrate` for that kind of features",
        ErrorReason::DatabaseDamaged => "move it aside, start the daemon again and run `rlrc restore`",
        ErrorReason::SightingChanged => "look at `rlrc sightings list` again",
        ErrorReason::NoSuchVisit => "it may have expired or been erased",
        ErrorReason::NoSuchSubjectId => "they may have been deleted or merged into someone else",
        ErrorReason::NoLivenessNetworks => "run `rlrc models install` on its machine, and restart it",
        ErrorReason::AmbiguousName => "choose one with --by id or --by external-id",
        ErrorReason::NameTaken => "use that name for the same person, or give another person an external id",
        ErrorReason::UnlikeSubjects => "use --force if they are",
        ErrorReason::Unspecified => return None,
    })
}

/// A message, followed by advice if there is any.
pub fn with_advice(message: impl std::fmt::Display, advice: Option<&str>) -> String {
    advice.map_or_else(|| message.to_string(), |advice| format!("{message}: {advice}"))
}
