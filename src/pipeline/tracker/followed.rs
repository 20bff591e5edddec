//! Where one face is, from frame to frame. Who it is belongs to the camera.

use std::time::Duration;

use super::appearance::Appearance;
use crate::id::TrackId;
use crate::vision::{Bounds, Detection, Picture, Point, Search, Vision, VisionError};

/// The detector's confidence at which a face is followed.
const FOLLOWED: f32 = 0.6;
/// The confidence at which a face is reported at once.
const CERTAIN: f32 = 0.85;
/// The confidence at which a face is reported once it has lasted for [`LIKELY_FOR`].
const LIKELY: f32 = 0.78;
const LIKELY_FOR: Duration = Duration::from_millis(150);
/// A face found with this confidence needs only the smallest window.
const EASY: f32 = 0.87;
/// A face found with less confidence in the wide window is not searched for more closely.
const PROMISING: f32 = 0.55;

/// How long a reported face may stay hidden and keep its track.
const MAX_HIDDEN_TIME: Duration = Duration::from_millis(1000);
/// How far a face may be from where it was expected and keep its track, as a share of its size.
const REACH: f32 = 0.9;
/// How far it may be without disturbing the track.
const SMOOTH_REACH: f32 = 0.35;
/// By what factor a face's size may change between frames and keep its track.
const GROWTH: f32 = 2.0;
/// By what factor it may change without disturbing the track.
const SMOOTH_GROWTH: f32 = 1.35;

/// A face found in this frame, not yet given to a track.
pub(super) struct FoundFace {
    pub face: Detection,
    /// Copied from a track whose pixels have not changed.
    pub unchanged: bool,
}

/// How a track's face relates to the previous frame.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(super) enum Continuity {
    /// It was not found.
    Hidden,
    /// Its pixels are the same.
    Unchanged,
    /// It is plainly the same face, or is new.
    Moved,
    /// It could be another face.
    Doubtful,
}

pub(super) struct FollowedFace {
    /// Given once the face is believed to be one.
    pub id: Option<TrackId>,
    /// Where it was last seen.
    pub face: Detection,
    /// As of the latest frame.
    pub continuity: Continuity,
    /// Its latest step from frame to frame.
    step: Point,
    seen: Duration,
    likely_since: Option<Duration>,
    /// What was at `face` when the detector last looked there.
    appearance: Appearance,
}

impl FollowedFace {
    pub fn start(picture: &mut Picture, face: Detection, now: Duration) -> Result<Self, VisionError> {
        let appearance = Appearance::of(picture, &face.bounds)?;
        let likely_since = (face.confidence >= LIKELY).then_some(now);
        Ok(Self {
            id: None,
            face,
            continuity: Continuity::Moved,
            step: [0.0; 2],
            seen: now,
            likely_since,
            appearance,
        })
    }

    /// Looks for the face near where it should be. If `lazy`, unchanged pixels get the previous answer.
    pub fn follow(
        &mut self,
        vision: &mut Vision,
        picture: &mut Picture,
        lazy: bool,
    ) -> Result<Option<FoundFace>, VisionError> {
        if lazy {
            let here = Appearance::of(picture, &self.face.bounds)?;
            if self.appearance.is_still_in(&here) {
                return Ok(self.is_visible().then_some(FoundFace { face: self.face, unchanged: true }));
            }
            if !self.is_visible() {
                self.appearance = here;
            }
        }
        let easy = self.is_visible() && self.face.confidence >= EASY;
        let found = seek(vision, picture, &self.expected(), easy, |face| self.distance_to(face))?;
        Ok(found.map(|face| FoundFace { face, unchanged: false }))
    }

    /// How far `face` is from the expected place, in face sizes, if it could be this track's at all.
    pub fn distance_to(&self, face: &Detection) -> Option<f32> {
        let ([x, y], [to_x, to_y]) = (self.expected().center(), face.bounds.center());
        let distance = (to_x - x).hypot(to_y - y) / self.face.bounds.size();
        (distance <= REACH && self.growth(face) <= GROWTH).then_some(distance)
    }

    /// Takes this frame's face, if it was found. `smooth` says that the frame follows on the previous one.
    pub fn see(
        &mut self,
        picture: &mut Picture,
        found: Option<&FoundFace>,
        smooth: bool,
        now: Duration,
    ) -> Result<(), VisionError> {
        let Some(&FoundFace { face, unchanged }) = found else {
            self.hide();
            return Ok(());
        };
        let adjacent = smooth && self.is_visible();
        self.continuity = if unchanged {
            Continuity::Unchanged
        } else {
            let before = std::mem::replace(&mut self.appearance, Appearance::of(picture, &face.bounds)?);
            let plain = adjacent
                && self.distance_to(&face).is_some_and(|distance| distance <= SMOOTH_REACH)
                && self.growth(&face) <= SMOOTH_GROWTH
                && (before.continues_as(&self.appearance)
                    || self.is_only_reframed(picture, &before, &face)?);
            if plain { Continuity::Moved } else { Continuity::Doubtful }
        };
        let (from, to) = (self.face.bounds.center(), face.bounds.center());
        self.step = if adjacent { [to[0] - from[0], to[1] - from[1]] } else { [0.0; 2] };
        self.likely_since = (face.confidence >= LIKELY).then(|| self.likely_since.unwrap_or(now));
        (self.face, self.seen) = (face, now);
        Ok(())
    }

    /// Takes a frame in which the face was not found.
    pub fn hide(&mut self) {
        (self.continuity, self.step) = (Continuity::Hidden, [0.0; 2]);
    }

    /// Takes a frame that is the same as the previous one.
    pub fn stay(&mut self, now: Duration) {
        if self.is_visible() {
            (self.continuity, self.step, self.seen) = (Continuity::Unchanged, [0.0; 2], now);
        }
    }

    pub fn is_visible(&self) -> bool {
        self.continuity != Continuity::Hidden
    }

    /// Whether the face has been hidden for too long, or went before it was believed.
    pub fn is_over(&self, now: Duration) -> bool {
        !self.is_visible() && (self.id.is_none() || now - self.seen > MAX_HIDDEN_TIME)
    }

    /// Whether the detector has been sure enough, or fairly sure for long enough, to report the face.
    pub fn is_believed(&self) -> bool {
        self.face.confidence >= CERTAIN
            || self.likely_since.is_some_and(|since| self.seen - since >= LIKELY_FOR)
    }

    /// Moves the track into a frame of another size.
    pub fn rescale(&mut self, from: &Bounds, to: &Bounds) {
        self.face = self.face.mapped(|[x, y]| [x * to.width / from.width, y * to.height / from.height]);
        self.step = [0.0; 2];
    }

    /// Whether the head looks as it did `before` once the detector's change of the box's size or place is undone.
    fn is_only_reframed(
        &self,
        picture: &mut Picture,
        before: &Appearance,
        face: &Detection,
    ) -> Result<bool, VisionError> {
        let Bounds { width, height, .. } = self.face.bounds;
        for center in [face.bounds.center(), self.face.bounds.center()] {
            if before.continues_as(&Appearance::of(picture, &Bounds::around(center, width, height))?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn expected(&self) -> Bounds {
        /// Part of a step is the detector's jitter, so only part is expected again.
        const MOMENTUM: f32 = 0.7;
        let bounds = self.face.bounds;
        Bounds { x: bounds.x + MOMENTUM * self.step[0], y: bounds.y + MOMENTUM * self.step[1], ..bounds }
    }

    fn growth(&self, face: &Detection) -> f32 {
        let ratio = face.bounds.size() / self.face.bounds.size();
        ratio.max(ratio.recip())
    }
}

/// The face near `place` with the least `distance_to`, sought no harder than it takes to be sure of it.
///
/// The smaller the window, the less confident the detector is of any face but a frontal, well-lit one.
pub(super) fn seek(
    vision: &mut Vision,
    picture: &mut Picture,
    place: &Bounds,
    easy: bool,
    distance_to: impl Fn(&Detection) -> Option<f32>,
) -> Result<Option<Detection>, VisionError> {
    let mut best: Option<Detection> = None;
    for search in [Search::Quick, Search::Wide, Search::Close].into_iter().skip(usize::from(!easy)) {
        let faces = vision.near(picture, place, search)?;
        let ranked = faces.into_iter().filter_map(|face| Some((distance_to(&face)?, face)));
        let found = ranked.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, face)| face);
        best = best.into_iter().chain(found).max_by(|a, b| a.confidence.total_cmp(&b.confidence));
        let settled = match search {
            Search::Quick => best.is_some_and(|face| face.confidence >= EASY),
            _ => best.is_none_or(|face| !(PROMISING..CERTAIN).contains(&face.confidence)),
        };
        if settled {
            break;
        }
    }
    Ok(best.filter(|face| face.confidence >= FOLLOWED))
}
