//! Decides when a track's face is nobody's surely enough for an `unknown` event.
//!
//! A verdict of "unknown" comes within three looks, and the next look may still overturn it. So the event
//! waits, and waits longer for a face that has any claim to a name.

use std::time::Duration;

use ndarray::Axis;

use super::OpenVisit;
use crate::gallery::Gallery;
use crate::id::VisitId;

/// How long a well seen face must stay unknown. Five looks fall within this.
const DELAY: Duration = Duration::from_secs(1);
/// How long if it may yet be somebody's. A name that is in doubt is settled within this.
const DOUBTFUL_DELAY: Duration = Duration::from_secs(5);
/// A face may yet be somebody's if it is within this many steps of the threshold.
const NEAR_STEPS: f32 = 1.5;

/// How far one track is with its event.
#[derive(Clone, Copy, Default)]
pub(super) enum StrangerAlert {
    #[default]
    Idle,
    /// The event is due at this frame time. Unless it is `doubtful`, it is also due when the track ends.
    Waiting { due: Duration, doubtful: bool },
    /// The track has been reported with this visit.
    Raised(VisitId),
}

impl StrangerAlert {
    /// Starts the wait at `now`. A cropped frame has no later looks to wait for.
    pub fn start(now: Duration, doubtful: bool, cropped: bool) -> Self {
        let delay = if doubtful { DOUBTFUL_DELAY } else { DELAY * u32::from(!cropped) };
        Self::Waiting { due: now.saturating_add(delay), doubtful }
    }
}

/// Whether a visit is nameless, and shows a person's own face well enough to be enrolled.
pub(super) fn is_well_seen_stranger(visit: &OpenVisit, gallery: &Gallery) -> bool {
    visit.judged
        && visit.portrait.quality.flaw.is_none()
        && !visit.is_spoof()
        && visit.subject_in(gallery).is_none()
}

/// Whether a visit's track has had a name, or its face nearly earns one.
pub(super) fn is_nearly_named(visit: &OpenVisit, gallery: &Gallery) -> bool {
    let Ok(recognizer) = gallery.recognizer() else { return true };
    let least = recognizer.threshold() - NEAR_STEPS * recognizer.step();
    let near = || {
        let rankings = recognizer.identify(visit.portrait.features.view().insert_axis(Axis(0)));
        rankings.iter().flat_map(|ranking| &ranking.candidates).any(|candidate| candidate.score > least)
    };
    visit.erased_with.is_some() || near()
}
