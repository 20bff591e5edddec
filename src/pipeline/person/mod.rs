//! A person whom a video recorder tracks, and who they are from the few pictures that it offers.
//!
//! A camera's track has many looks to average. Here each picture is judged alone, as a still is, but against
//! a threshold that rises with each one, so that a stranger gains nothing by being pictured often.

mod head;
mod outline;

use std::sync::{Arc, Weak};

use super::announced::AnnouncedName;
use super::camera::{Conclusion, Judgement, Portrait, PortraitUpdate, TrackChange, TrackEvent, could_be};
use super::still::{self, ExaminedFace};
use super::{Face, Liveness, LivenessRule, Verdict};
use crate::gallery::{Gallery, Match};
use crate::id::{SubjectId, TrackId};
use crate::ingest::FrameError;
use crate::vision::{Bounds, Crop, Extractor, Picture, Rotation, Source, Vision};

/// One picture of a tracked person.
pub struct PersonPicture {
    /// The whole frame.
    pub plain: Source,
    /// The same frame with the person's box drawn on it, fetched after `plain`.
    pub outlined: Source,
    /// The box around the person's body, in pixels.
    pub person: Bounds,
    /// The boxes of the other people who may be in the frame.
    pub others: Vec<Bounds>,
}

/// Why a picture says nothing about who its person is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PassedOver {
    /// The box is not this picture's.
    Mismatched,
    /// No face is where the person's head is.
    NoFace,
    /// The face there may be somebody else's.
    Ambiguous,
    /// The face is too poor to judge.
    TooPoor,
}

/// One tracked person's verdict and its grounds. Its size is bounded.
pub struct PersonTrack {
    id: TrackId,
    rule: LivenessRule,
    latest: Option<SeenFace>,
    /// How many faces have been judged.
    tries: u32,
    /// Whose face it is, be it their own or a picture of it, and the look that earned the name.
    likeness: Option<(Match, Arc<Portrait>)>,
    /// The subject whose name the liveness rule has let through.
    cleared: Option<SubjectId>,
    /// Some face so far may have been a picture, so only a real one can earn a name.
    suspected: bool,
    /// Some face so far was a picture. Nothing undoes that.
    is_spoof: bool,
    /// The gallery that `latest` was judged in, if it has been.
    judged_in: Weak<Gallery>,
    /// The try that was last filed as a visit, and with whose name.
    filed: (u32, Option<SubjectId>),
    announced: AnnouncedName,
    spoof_announced: bool,
    /// Events that the next conclusion will report.
    events: Vec<TrackEvent>,
}

struct SeenFace {
    face: ExaminedFace,
    portrait: Arc<Portrait>,
}

impl PersonTrack {
    /// A person who has not been pictured yet.
    pub fn new(id: TrackId, rule: LivenessRule) -> Self {
        Self {
            id,
            rule,
            latest: None,
            tries: 0,
            likeness: None,
            cleared: None,
            suspected: false,
            is_spoof: false,
            judged_in: Weak::new(),
            filed: (0, None),
            announced: AnnouncedName::default(),
            spoof_announced: false,
            events: Vec::new(),
        }
    }

    /// Takes a look at the person's face in `picture`, or says why not.
    pub fn see(
        &mut self,
        vision: &mut Vision,
        picture: PersonPicture,
        extractor: Extractor,
    ) -> Result<Option<PassedOver>, FrameError> {
        let mut plain = Picture::open(picture.plain, Rotation::default())?;
        let mut outlined = Picture::open(picture.outlined, Rotation::default())?;
        if !outline::is_drawn(&picture.person, &mut plain, &mut outlined)? {
            return Ok(Some(PassedOver::Mismatched));
        }
        let detection = match head::own_face(&vision.detect(&mut plain)?, &picture.person, &picture.others) {
            Ok(detection) => detection,
            Err(reason) => return Ok(Some(reason)),
        };
        let face = ExaminedFace::new(vision, &mut plain, detection, extractor, self.rule)?;
        if !face.look.quality.judgeable {
            return Ok(Some(PassedOver::TooPoor));
        }
        self.observe(face, Crop::cut(&mut plain, &detection)?);
        Ok(None)
    }

    fn observe(&mut self, face: ExaminedFace, crop: Crop) {
        let (quality, features) = (face.look.quality, face.look.features.clone());
        let portrait = Arc::new(Portrait { track: self.id, crop, quality, features });
        if self.latest.is_none() {
            self.events.push(self.event(TrackChange::Appeared));
        }
        self.suspected |= face.liveness.is_suspect();
        self.is_spoof |= face.liveness.is_spoof();
        self.tries += 1;
        (self.latest, self.judged_in) = (Some(SeenFace { face, portrait }), Weak::new());
    }

    /// Says who the person is now, and what has changed. Without a gallery that can be trusted, they are unknown.
    pub fn conclude(&mut self, gallery: Option<&Arc<Gallery>>) -> Conclusion {
        let before = self.name();
        match gallery {
            Some(gallery) if std::ptr::eq(self.judged_in.as_ptr(), Arc::as_ptr(gallery)) => {}
            Some(gallery) => (self.likeness, self.judged_in) = (self.judge(gallery), Arc::downgrade(gallery)),
            None => (self.likeness, self.judged_in) = (None, Weak::new()),
        }
        let shows = self.likeness.as_ref().map(|(matched, _)| matched.subject);
        self.cleared = shows.filter(|&subject| self.liveness_allows(subject));
        let (name, verdict, liveness) = (self.name(), self.verdict(), self.liveness());

        let mut portraits = Vec::new();
        if let Some(subject) = before.filter(|_| before != name) {
            portraits.push(PortraitUpdate::Withdrawn { track: self.id, subject });
        }
        let mut faces = Vec::new();
        if let Some(SeenFace { face, portrait }) = &self.latest {
            if verdict != Verdict::Pending && self.filed != (self.tries, name) {
                self.filed = (self.tries, name);
                // The recorder's track may pass to another person between any two pictures.
                let (stretch, judgement) = (self.tries, Judgement { verdict, liveness, shows });
                portraits.push(PortraitUpdate::Best { portrait: portrait.clone(), stretch, judgement });
            }
            let (track, detection, quality) = (Some(self.id), face.detection, face.look.quality.score);
            faces.push(Face { track, detection, quality, verdict, liveness, candidates: Vec::new() });
        }

        if let Some(change) = self.announced.update(verdict.known(), gallery.map(Arc::as_ref)) {
            self.events.push(self.event(change));
        }
        if self.is_spoof && !std::mem::replace(&mut self.spoof_announced, true) {
            self.events.push(self.event(TrackChange::Spoof(shows)));
        }
        Conclusion { faces, events: std::mem::take(&mut self.events), portraits }
    }

    /// The person's name, as of the latest conclusion.
    pub fn name(&self) -> Option<SubjectId> {
        self.cleared
    }

    /// The track's last event, if it has had any and has not ended before.
    pub fn leave(&mut self) -> Option<TrackEvent> {
        let left = self.event(TrackChange::Left(self.announced.matched()));
        self.latest.take().map(|_| left)
    }

    /// Whom the latest face earns the name of, or else leaves the earlier name with.
    fn judge(&self, gallery: &Gallery) -> Option<(Match, Arc<Portrait>)> {
        let (SeenFace { face, portrait }, recognizer) = (self.latest.as_ref()?, gallery.recognizer().ok()?);
        let ranking = still::rank(std::slice::from_ref(face), recognizer).pop()?;
        let needed = recognizer.threshold() + margin_in_steps(self.tries) * recognizer.step();
        let earned =
            still::verdict(&face.look, &ranking, gallery).known().filter(|found| found.score > needed);
        let stands = |(matched, earned_by): &(Match, Arc<Portrait>)| {
            gallery.accepts(matched.subject, earned_by.features.view())
                && agrees(gallery, matched.subject, portrait)
        };
        earned.map(|matched| (matched, portrait.clone())).or_else(|| self.likeness.clone().filter(stands))
    }

    fn liveness_allows(&self, subject: SubjectId) -> bool {
        let Some(SeenFace { face: ExaminedFace { liveness: latest, .. }, .. }) = &self.latest else {
            return false;
        };
        let earns =
            if self.suspected { latest.liveness() == Some(Liveness::Real) } else { latest.allows_name() };
        !self.is_spoof && !latest.is_suspect() && (earns || self.cleared == Some(subject))
    }

    fn verdict(&self) -> Verdict {
        let is_suspect = self.latest.as_ref().is_some_and(|seen| seen.face.liveness.is_suspect());
        match &self.likeness {
            _ if self.is_spoof => Verdict::Unknown,
            Some((matched, _)) if self.cleared.is_some() => Verdict::Known(*matched),
            None if !is_suspect => Verdict::Unknown,
            _ => Verdict::Pending,
        }
    }

    fn liveness(&self) -> Option<Liveness> {
        if self.is_spoof { Some(Liveness::Spoof) } else { self.latest.as_ref()?.face.liveness.liveness() }
    }

    fn event(&self, change: TrackChange) -> TrackEvent {
        TrackEvent { track: self.id, change, liveness: self.liveness() }
    }
}

/// How far above the threshold the face of try `n` must score. It gets the share `1 / (2 n (n + 1))` of the
/// stranger rate. However many tries there are, those add up to less than a half, which leaves room for the
/// error in a step's size.
fn margin_in_steps(n: u32) -> f32 {
    (2.0 * n as f32 * (n as f32 + 1.0)).ln()
}

/// Whether a later face leaves a name in place. A sound one must be accepted as the person. A flawed one
/// resembles nobody well, so it need only not be far off.
fn agrees(gallery: &Gallery, subject: SubjectId, later: &Portrait) -> bool {
    match later.quality.flaw {
        None => gallery.accepts(subject, later.features.view()),
        Some(_) => could_be(gallery, subject, later.features.view()),
    }
}

#[cfg(test)]
mod tests;
