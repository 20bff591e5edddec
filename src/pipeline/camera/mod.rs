//! One stream's tracks, and who each of them is.
//!
//! A frame takes three steps, so that the searches of several cameras can be batched in between:
//!
//! 1. [`Camera::see`] finds the faces, and takes a look at those that need one.
//! 2. [`Camera::probes`] gives the features to search the gallery for, if there are any.
//! 3. [`Camera::conclude`] takes the rankings, and says who is who and what has changed.

mod allowance;
mod evidence;
mod identity;
mod portrait;
mod track;

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use ndarray::{Array2, Axis};

pub use self::identity::could_be;
pub use self::portrait::{Judgement, Portrait, PortraitUpdate};
use self::track::Track;
pub use self::track::{TrackChange, TrackEvent};
use super::tracker::{Conditions, TrackedFace, TrackedFrame, Tracker, TrackerConfig};
use super::{Face, LivenessRule};
use crate::classify::open_set::Ranking;
use crate::gallery::Gallery;
use crate::id::TrackId;
use crate::ingest::{FrameError, Scene};
use crate::vision::{Crop, Detection, Effort, Extractor, Finding, Look, Picture, Quality, Vision};

/// How a stream's frames are to be read.
#[derive(Clone)]
pub struct CameraConfig {
    /// Where and how hard to look for faces.
    pub tracker: TrackerConfig,
    /// Each frame is one cropped face, and a track of its own.
    pub cropped: bool,
    /// Cut out the best look at each track.
    pub portraits: bool,
    /// The gallery's kind of features.
    pub extractor: Extractor,
    /// Which faces may be named. Unless it is off, each look comes with a liveness check.
    pub liveness: LivenessRule,
}

/// One stream's tracks. Its answers depend on the frames, their timestamps and the gallery.
pub struct Camera {
    config: CameraConfig,
    tracker: Tracker,
    cropped_frames: u64,
    /// See [`Conditions::slowdown`].
    slowdown: f32,
    tracks: BTreeMap<TrackId, Track>,
    /// The time of the frame in hand.
    now: Duration,
    /// Its faces.
    in_view: Vec<TrackedFace>,
    /// The gallery that all tracks were last brought up to date with.
    searched: Weak<Gallery>,
    /// Events that the next conclusion will report.
    events: Vec<TrackEvent>,
}

/// What one frame showed and changed.
pub struct Conclusion {
    /// The faces in view.
    pub faces: Vec<Face>,
    /// What happened to tracks, in order.
    pub events: Vec<TrackEvent>,
    /// The tracks whose best look, or whose person, has changed.
    pub portraits: Vec<PortraitUpdate>,
}

impl Camera {
    /// A camera that has seen nothing.
    pub fn new(config: CameraConfig) -> Self {
        Self {
            tracker: Tracker::new(config.tracker.clone()),
            config,
            cropped_frames: 0,
            slowdown: 1.0,
            tracks: BTreeMap::new(),
            now: Duration::ZERO,
            in_view: Vec::new(),
            searched: Weak::new(),
            events: Vec::new(),
        }
    }

    /// Finds the faces in a frame, and takes a look at those that need one.
    pub fn see(
        &mut self,
        vision: &mut Vision,
        picture: &mut Picture,
        time: Duration,
    ) -> Result<(), FrameError> {
        let (frame, effort) = if self.config.cropped {
            (self.next_cropped_frame(picture), Effort::Still)
        } else {
            (self.tracker.advance(vision, picture, time)?, Effort::Video)
        };
        let skips = !self.config.cropped && !self.config.tracker.every_frame;
        for face in self.start_frame(frame) {
            let hopeless = face.detection.bounds.size() < Quality::LEAST_JUDGEABLE_SIZE
                || face.detection.is_cut_off(picture);
            let identity =
                &mut self.tracks.get_mut(&face.track).expect("every face in view has a track").identity;
            if skips && hopeless && identity.waive_look() {
                continue;
            }
            let look = vision.look(picture, &face.detection, self.config.extractor, effort)?;
            let checks = self.config.liveness != LivenessRule::Off
                && (self.config.tracker.every_frame || self.tracks[&face.track].identity.needs_check());
            let finding = checks.then(|| vision.check_liveness(picture, &face.detection, &look.quality));
            self.observe(face.track, look, finding.transpose()?, || {
                Ok(Crop::cut(picture, &face.detection)?)
            })?;
        }
        Ok(())
    }

    /// Takes a frame that shows what the previous one showed. Looks that are due wait for a picture.
    pub fn see_again(&mut self, time: Duration) {
        let frame = self.tracker.repeat(time);
        self.start_frame(frame);
    }

    /// Notes that nothing could be seen up to `time`. No face is in view, and the tracks soon end.
    pub fn lose_sight(&mut self, time: Duration) {
        let frame = self.tracker.lose_sight(time);
        self.start_frame(frame);
    }

    /// Whether the next frames need be seen only if they change.
    pub fn scene(&self) -> Scene {
        let settled = self.in_view.iter().all(|face| self.tracks[&face.track].identity.is_settled());
        match settled && self.tracker.is_still() {
            true if self.tracks.is_empty() => Scene::Empty,
            true => Scene::Still,
            false => Scene::Busy,
        }
    }

    /// Sets the conditions of the frames that follow.
    pub fn set_conditions(&mut self, conditions: Conditions) {
        self.slowdown = conditions.slowdown;
        self.tracker.set_conditions(conditions);
    }

    /// The features to search `gallery` for, one track a row, if any verdict is out of date.
    pub fn probes(&mut self, gallery: &Arc<Gallery>) -> Option<Array2<f32>> {
        if !std::ptr::eq(self.searched.as_ptr(), Arc::as_ptr(gallery)) {
            self.searched = Arc::downgrade(gallery);
            self.tracks.values_mut().for_each(|track| track.identity.catch_up_with(gallery));
        }
        let probes: Vec<_> = self.tracks.values().filter_map(|track| track.identity.probe()).collect();
        ndarray::stack(Axis(0), &probes).ok()
    }

    /// Judges the tracks, given a ranking for each row of [`Camera::probes`]. Without a gallery that
    /// can be trusted, every face is unknown.
    pub fn conclude(&mut self, gallery: Option<&Gallery>, rankings: Vec<Ranking>) -> Conclusion {
        let (mut rankings, mut portraits) = (rankings.into_iter(), Vec::new());
        for track in self.tracks.values_mut() {
            let ranking = track.identity.probe().and_then(|_| rankings.next());
            portraits.extend(track.judge(gallery, ranking.as_ref()));
            self.events.extend(track.announce(gallery));
            self.events.extend(track.announce_spoof(self.now));
        }
        let faces = self.in_view.iter().map(|face| self.tracks[&face.track].face(face.detection)).collect();
        Conclusion { faces, events: std::mem::take(&mut self.events), portraits }
    }

    /// Ends every track, because the stream has ended. Returns the events not yet reported.
    pub fn finish(&mut self) -> Vec<TrackEvent> {
        self.events.extend(std::mem::take(&mut self.tracks).into_values().flat_map(Track::leave));
        std::mem::take(&mut self.events)
    }

    /// A cropped frame ends the previous frame's track, and starts its own.
    fn next_cropped_frame(&mut self, picture: &Picture) -> TrackedFrame {
        self.cropped_frames += 1;
        let (track, detection) = (TrackId(self.cropped_frames), Detection::whole(picture));
        TrackedFrame {
            faces: vec![TrackedFace { track, detection, disturbed: false, unchanged: false }],
            ended: self.tracks.keys().copied().collect(),
            ..TrackedFrame::default()
        }
    }

    /// Brings every track up to date with a frame, and returns the faces that need a look. No look is
    /// taken before this, because a look may fail.
    fn start_frame(&mut self, frame: TrackedFrame) -> Vec<TrackedFace> {
        self.events.extend(frame.ended.iter().filter_map(|id| self.tracks.remove(id)).flat_map(Track::leave));
        let mut to_look_at = Vec::new();
        for face in &frame.faces {
            let track = self.tracks.entry(face.track).or_insert_with(|| {
                self.events.push(TrackEvent {
                    track: face.track,
                    change: TrackChange::Appeared,
                    liveness: None,
                });
                Track::new(face.track, self.config.liveness)
            });
            track.identity.start_frame(frame.time, face);
            track.allowance.earn(frame.time.interval, self.slowdown);
            if self.config.tracker.every_frame
                || track.identity.wants_look(face.unchanged) && track.allowance.spend()
            {
                to_look_at.push(*face);
            }
        }
        (self.now, self.in_view) = (frame.time.now, frame.faces);
        to_look_at
    }

    /// Gives a track a new look, and its check. `cut_out` is called only if the look makes a better portrait.
    fn observe(
        &mut self,
        id: TrackId,
        look: Look,
        finding: Option<Finding>,
        cut_out: impl FnOnce() -> Result<Crop, FrameError>,
    ) -> Result<(), FrameError> {
        let track = self.tracks.get_mut(&id).expect("every face in view has a track");
        finding.into_iter().for_each(|finding| track.identity.observe_liveness(finding));
        if self.config.portraits && track.portraits.wants(&look, track.identity.stretch()) {
            track.portraits.offer(&look, cut_out()?);
        }
        track.quality = look.quality.score;
        if self.config.cropped {
            track.identity.observe_only(look);
        } else {
            track.identity.observe(look);
        }
        Ok(())
    }
}

#[cfg(test)]
pub(super) mod tests;
