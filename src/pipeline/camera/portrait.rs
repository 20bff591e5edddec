//! The best look at each face that a track has had.
//!
//! A track can pass from one person to another, so its time is divided into *stretches* (see
//! [`Identity`]), and portraits are compared only within one stretch.

use std::sync::Arc;

use ndarray::Array1;

use super::identity::Identity;
use crate::id::{SubjectId, TrackId};
use crate::pipeline::{Liveness, Verdict};
use crate::vision::{Crop, Look, Quality};

/// A portrait is replaced by a look whose merit is higher by this much.
const BETTER_MERIT: f32 = 0.05;

/// A face cut out of a frame.
pub struct Portrait {
    /// Its track.
    pub track: TrackId,
    /// The picture.
    pub crop: Crop,
    /// How good the look was.
    pub quality: Quality,
    /// As the gallery's extractor gives them.
    pub features: Array1<f32>,
}

impl Portrait {
    /// How good a portrait it is. Higher is better.
    pub fn merit(&self) -> f32 {
        merit(&self.quality)
    }
}

/// News for whoever keeps portraits.
pub enum PortraitUpdate {
    /// The best look of a stretch has improved, or the stretch has been judged.
    Best { portrait: Arc<Portrait>, stretch: u32, judgement: Judgement },
    /// The evidence turned against the name that a track had, so the name may have been wrong.
    Withdrawn { track: TrackId, subject: SubjectId },
}

/// What a track was taken to be while it showed a portrait.
#[derive(Clone, Copy, Default)]
pub struct Judgement {
    /// Who it is.
    pub verdict: Verdict,
    /// Whether it is a person's own face, unless the check is off.
    pub liveness: Option<Liveness>,
    /// Whose face it shows, even if the liveness rule keeps the name from it.
    pub shows: Option<SubjectId>,
}

/// Keeps the best look of a track's present stretch.
pub(super) struct PortraitPicker {
    track: TrackId,
    stretch: u32,
    best: Option<Arc<Portrait>>,
    /// A better look from the frame in hand. The verdict on that frame decides whose it is.
    offered: Option<Portrait>,
    /// What `best` was last reported with.
    reported_as: Judgement,
}

impl PortraitPicker {
    pub fn new(track: TrackId) -> Self {
        Self { track, stretch: 0, best: None, offered: None, reported_as: Judgement::default() }
    }

    /// Whether `look`, taken in `stretch`, is worth cutting out.
    pub fn wants(&self, look: &Look, stretch: u32) -> bool {
        let best = self.best.as_ref().filter(|_| stretch == self.stretch);
        look.quality.judgeable && best.is_none_or(|best| merit(&look.quality) > best.merit() + BETTER_MERIT)
    }

    pub fn offer(&mut self, look: &Look, crop: Crop) {
        let (quality, features) = (look.quality, look.features.clone());
        self.offered = Some(Portrait { track: self.track, crop, quality, features });
    }

    /// Takes in the verdict on the frame in hand, which withdrew the name of `withdrawn` if any.
    pub fn update(&mut self, identity: &Identity, withdrawn: Option<SubjectId>) -> Vec<PortraitUpdate> {
        let track = self.track;
        let mut updates =
            Vec::from_iter(withdrawn.map(|subject| PortraitUpdate::Withdrawn { track, subject }));
        if identity.stretch() != self.stretch {
            (self.stretch, self.best, self.reported_as) = (identity.stretch(), None, Judgement::default());
        }
        // The look that put a name in doubt may show somebody else, or a picture.
        let improved = self.offered.take().filter(|_| !identity.is_in_doubt()).map(Arc::new);
        let judgement = Judgement {
            verdict: identity.verdict(),
            liveness: identity.liveness().liveness(),
            shows: identity.likeness().known().map(|matched| matched.subject),
        };
        let judged = match (self.reported_as.verdict, judgement.verdict) {
            (Verdict::Known(before), Verdict::Known(now)) => before.subject != now.subject,
            (_, Verdict::Known(_)) | (Verdict::Pending, Verdict::Unknown) => true,
            _ => false,
        };
        let found_real =
            judgement.liveness == Some(Liveness::Real) && self.reported_as.liveness != judgement.liveness;
        let recognised = judgement.shows.is_some() && self.reported_as.shows != judgement.shows;
        let changed = improved.is_some() || judged || found_real || recognised;
        self.best = improved.or(self.best.take());
        if let Some(portrait) = self.best.as_ref().filter(|_| changed) {
            self.reported_as = judgement;
            updates.push(PortraitUpdate::Best {
                portrait: portrait.clone(),
                stretch: self.stretch,
                judgement,
            });
        }
        updates
    }
}

/// Any look that could be enrolled makes a better portrait than one that could not.
fn merit(quality: &Quality) -> f32 {
    quality.score + if quality.flaw.is_none() { 1.0 } else { 0.0 }
}
