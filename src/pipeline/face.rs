//! What the pipeline gives back for a picture. It holds ids, and no names.

use super::Liveness;
use crate::gallery::Match;
use crate::id::TrackId;
use crate::vision::Detection;

/// Who a face is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Verdict {
    /// It has not been seen well enough to judge.
    #[default]
    Pending,
    /// Nobody in the gallery, as far as can be told.
    Unknown,
    /// An enrolled person.
    Known(Match),
}

/// One face in a frame or a still.
#[derive(Clone)]
pub struct Face {
    /// Its track. A face in a still has none.
    pub track: Option<TrackId>,
    /// Where it is.
    pub detection: Detection,
    /// From 0 to 1.
    pub quality: f32,
    /// Who it is.
    pub verdict: Verdict,
    /// Whether it is a person's own, unless the check is off.
    pub liveness: Option<Liveness>,
    /// For a still, whom it resembles, in the classifier's order.
    pub candidates: Vec<Match>,
}

/// The faces in a picture.
#[derive(Clone)]
pub struct Faces {
    /// The upright picture's width and height.
    pub size: (u32, u32),
    /// The faces.
    pub faces: Vec<Face>,
}

impl Verdict {
    /// The person, if the face is known.
    pub fn known(self) -> Option<Match> {
        match self {
            Self::Known(matched) => Some(matched),
            Self::Pending | Self::Unknown => None,
        }
    }
}

const OUTCOMES: [&str; 3] = ["pending", "unknown", "known"];

impl Faces {
    /// Counts the faces by verdict, in the metrics.
    pub fn count(&self) {
        for face in &self.faces {
            let outcome = match face.verdict {
                Verdict::Pending => OUTCOMES[0],
                Verdict::Unknown => OUTCOMES[1],
                Verdict::Known(_) => OUTCOMES[2],
            };
            metrics::counter!("rlrc_faces_total", "outcome" => outcome).increment(1);
            if let Some(liveness) = face.liveness {
                metrics::counter!("rlrc_liveness_faces_total", "verdict" => liveness.name()).increment(1);
            }
        }
    }
}

pub(super) fn describe_metrics() {
    metrics::describe_counter!("rlrc_faces_total", "Faces in results, by outcome.");
    for outcome in OUTCOMES {
        metrics::counter!("rlrc_faces_total", "outcome" => outcome).increment(0);
    }
    metrics::describe_counter!(
        "rlrc_liveness_faces_total",
        "Faces in results that were checked, by liveness."
    );
    for liveness in Liveness::ALL {
        metrics::counter!("rlrc_liveness_faces_total", "verdict" => liveness.name()).increment(0);
    }
}
