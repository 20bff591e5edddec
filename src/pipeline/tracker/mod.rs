//! Follows faces from frame to frame, running the detector on as few pixels as it can.
//!
//! A known face is sought in a small window, or not at all if its pixels are unchanged. New faces are sought a
//! few times a second, and only where the frame has changed.

mod appearance;
mod config;
mod followed;
mod motion;
mod scans;

use std::time::Duration;

pub use config::TrackerConfig;

use self::followed::{Continuity, FollowedFace, FoundFace, seek};
use self::motion::Thumbnail;
use self::scans::{DueFrame, Scan, ScanSchedule};
use crate::id::TrackId;
use crate::stage::Stage;
use crate::vision::{Bounds, Detection, MAX_FACES, Picture, Vision, VisionError, same_face};

/// The time taken to pass when timestamps stand still or go backwards.
const ASSUMED_INTERVAL: Duration = Duration::from_millis(100);
/// After a longer pause between frames, anyone may have taken anyone's place.
pub(super) const LONGEST_SMOOTH_INTERVAL: Duration = Duration::from_millis(1100);
/// No pause between frames counts for more than this.
const LONGEST_INTERVAL: Duration = Duration::from_secs(60);
/// A window can miss a tilted head that the scan, with more around it, is sure of. The scan's answer
/// stands if it has this confidence and the face is large enough.
const TRUSTED: f32 = 0.8;
/// The size that is large enough for that, in pixels of the scan.
const TRUSTED_SIZE: f32 = 48.0;
/// Two faces are crossing while this much of one's box lies in the other's.
const CROSSING: f32 = 0.3;
/// A followed face may shrink to this share of the smallest wanted width, so that it does not flicker there.
const SHRINKAGE: f32 = 0.8;
/// A face is found reliably from this multiple of the least width that the detector finds at all.
const RELIABLE_SIZE: f32 = 1.3;

/// What is known of a stream apart from its pictures.
#[derive(Clone, Copy, Debug)]
pub struct Conditions {
    /// The sizes of its video's frames say that nothing is happening.
    pub quiet: bool,
    /// The daemon is nearly overloaded, so scans are to be this many times rarer. It is one otherwise.
    pub strain: f32,
    /// The daemon is overloaded, so scans and looks are to be this many times rarer. It is one otherwise.
    pub slowdown: f32,
}

impl Default for Conditions {
    fn default() -> Self {
        Self { quiet: false, strain: 1.0, slowdown: 1.0 }
    }
}

/// What one frame showed.
#[derive(Debug, Default)]
pub struct TrackedFrame {
    /// The faces in view, oldest track first.
    pub faces: Vec<TrackedFace>,
    /// The tracks that ended. Each was in `faces` before.
    pub ended: Vec<TrackId>,
    /// When the frame was taken.
    pub time: FrameTime,
}

/// A frame's place in its stream's time, which runs forwards whatever the timestamps do.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameTime {
    /// The time since the stream's first frame.
    pub now: Duration,
    /// The time since the previous frame. It is zero for the first.
    pub interval: Duration,
}

/// A face in view.
#[derive(Clone, Copy, Debug)]
pub struct TrackedFace {
    /// Counts from 1, and is never reused by one tracker.
    pub track: TrackId,
    /// Where the face is.
    pub detection: Detection,
    /// It may be another person now: after a crossing, a gap, a jump, a cut or an abrupt change of appearance.
    pub disturbed: bool,
    /// Its pixels are as in the previous frame, but for noise.
    pub unchanged: bool,
}

/// One camera's tracks. Its answers depend on the frames, their timestamps and the [`Conditions`] alone.
pub struct Tracker {
    config: TrackerConfig,
    tracks: Vec<FollowedFace>,
    last_id: u64,
    /// The previous frame's timestamp and extent.
    previous: Option<(Duration, Bounds)>,
    /// Frames have been lost since then.
    interrupted: bool,
    /// Video time, made to run forwards.
    now: Duration,
    scans: ScanSchedule,
}

impl Tracker {
    /// A tracker that has seen nothing.
    pub fn new(config: TrackerConfig) -> Self {
        let (now, scans) = (Duration::ZERO, ScanSchedule::default());
        Self { config, tracks: Vec::new(), last_id: 0, previous: None, interrupted: false, now, scans }
    }

    /// Takes the next frame. One that cannot be decoded leaves every track in place.
    pub fn advance(
        &mut self,
        vision: &mut Vision,
        picture: &mut Picture,
        time: Duration,
    ) -> Result<TrackedFrame, VisionError> {
        let (frame, scale) =
            (picture.bounds(), self.config.scan_scale(&picture.bounds(), vision.smallest_face()));
        let before = self.now;
        let smooth = self.tick(time, frame) & !std::mem::take(&mut self.interrupted);
        let scan_due = self.config.every_frame || !smooth || self.scans.is_due(self.now);
        self.decode(picture, scale, scan_due)?;
        let mut found = self.follow(vision, picture, smooth)?;
        let lost_one = found.len() < self.tracks.iter().filter(|track| track.is_visible()).count();
        if scan_due || lost_one {
            for (area, scale) in self.plan_scans(vision, picture, scale, &found)? {
                discover(vision, picture, &area, scale, &mut found)?;
            }
        }
        self.update(picture, &found, smooth)?;
        if self
            .tracks
            .iter()
            .any(|track| matches!(track.continuity, Continuity::Moved | Continuity::Doubtful))
        {
            self.scans.note_movement(self.now);
        }
        Ok(self.report(before))
    }

    /// Takes a frame that shows what the previous one showed.
    pub fn repeat(&mut self, time: Duration) -> TrackedFrame {
        let before = self.now;
        if let Some((_, frame)) = self.previous {
            self.tick(time, frame);
        }
        self.tracks.iter_mut().for_each(|track| track.stay(self.now));
        self.report(before)
    }

    /// Notes that nothing could be seen up to `time`. Every face counts as hidden, so it is in doubt if it comes
    /// back, and its track ends if that takes too long.
    pub fn lose_sight(&mut self, time: Duration) -> TrackedFrame {
        let before = self.now;
        if let Some((_, frame)) = self.previous.filter(|&(previous, _)| time > previous) {
            self.tick(time, frame);
        }
        self.interrupted = true;
        self.tracks.iter_mut().for_each(FollowedFace::hide);
        self.scans.note_movement(self.now);
        self.report(before)
    }

    /// Whether nothing has moved for a while, so that frames need be seen only if they change.
    pub fn is_still(&self) -> bool {
        !self.config.every_frame && !self.interrupted && self.scans.is_still(self.now)
    }

    /// Sets the conditions of the frames that follow.
    pub fn set_conditions(&mut self, conditions: Conditions) {
        self.scans.conditions = conditions;
    }

    /// Decodes in one pass what this frame is expected to need. Without that hint, each view decodes its own part.
    fn decode(&self, picture: &mut Picture, scale: f32, scan_due: bool) -> Result<(), VisionError> {
        let corners: Vec<_> = self.tracks.iter().flat_map(|track| track.face.bounds.corners()).collect();
        match self.tracks.len() {
            // The first pixel shows whether the file can be read at all.
            0 if !scan_due => {
                picture.decode(&Bounds::spanning(&[[0.0; 2], [1.0; 2]]), Thumbnail::scale(scale))
            }
            0 if self.scans.has_scanned() => Ok(()),
            _ if scan_due => picture.decode(&picture.bounds(), scale),
            1 => Ok(()),
            _ => picture.decode(&Bounds::spanning(&corners), scale),
        }
    }

    /// Advances the clock, and says whether this frame follows smoothly on the previous one.
    fn tick(&mut self, time: Duration, frame: Bounds) -> bool {
        let Some((before, previous_frame)) = self.previous.replace((time, frame)) else { return false };
        let elapsed = time.checked_sub(before);
        self.now +=
            elapsed.filter(|elapsed| !elapsed.is_zero()).unwrap_or(ASSUMED_INTERVAL).min(LONGEST_INTERVAL);
        if frame != previous_frame {
            self.tracks.iter_mut().for_each(|track| track.rescale(&previous_frame, &frame));
            self.scans.forget();
        }
        frame == previous_frame && elapsed.is_some_and(|elapsed| elapsed <= LONGEST_SMOOTH_INTERVAL)
    }

    /// Each track's face near its old place. A face that two tracks find is listed once.
    fn follow(
        &mut self,
        vision: &mut Vision,
        picture: &mut Picture,
        smooth: bool,
    ) -> Result<Vec<FoundFace>, VisionError> {
        let _timer = (!self.tracks.is_empty()).then(|| Stage::Follow.timer());
        let mut found = Vec::new();
        for track in &mut self.tracks {
            let followed = track.follow(vision, picture, smooth && !self.config.every_frame)?;
            found.extend(followed.filter(|followed| !is_found(&found, &followed.face)));
        }
        Ok(found)
    }

    fn plan_scans(
        &mut self,
        vision: &Vision,
        picture: &mut Picture,
        scale: f32,
        found: &[FoundFace],
    ) -> Result<Vec<Scan>, VisionError> {
        let bounds = picture.bounds();
        if self.config.every_frame {
            return Ok(vec![(bounds, scale)]);
        }
        let _timer = Stage::Motion.timer();
        let (thumbnail, reliable_size) =
            (Thumbnail::of(picture, scale)?, RELIABLE_SIZE * vision.smallest_face());
        let faces = &Vec::from_iter(found.iter().map(|seen| seen.face.bounds));
        let frame = DueFrame { bounds, thumbnail, scale, reliable_size, faces, now: self.now };
        Ok(self.scans.plan(frame, &self.config))
    }

    /// Gives each found face to a track, old or new.
    fn update(
        &mut self,
        picture: &mut Picture,
        found: &[FoundFace],
        smooth: bool,
    ) -> Result<(), VisionError> {
        let frame = picture.bounds();
        let wanted: Vec<_> =
            found.iter().filter(|seen| self.config.wants(&seen.face, &frame, SHRINKAGE)).collect();
        let matches = assign(&self.tracks, &wanted);
        for (track, matched) in self.tracks.iter_mut().zip(&matches) {
            track.see(picture, matched.map(|index| wanted[index]), smooth, self.now)?;
        }
        for (_, seen) in wanted.iter().enumerate().filter(|&(index, _)| !matches.contains(&Some(index))) {
            if self.tracks.len() < MAX_FACES && self.config.wants(&seen.face, &frame, 1.0) {
                self.tracks.push(FollowedFace::start(picture, seen.face, self.now)?);
            }
        }
        Ok(())
    }

    /// Ends the tracks that are over, gives ids to those that the detector is now sure of, and lists the faces in view.
    /// The previous frame's time was `before`.
    fn report(&mut self, before: Duration) -> TrackedFrame {
        let ended = self
            .tracks
            .extract_if(.., |track| track.is_over(self.now))
            .filter_map(|track| track.id)
            .collect();
        for track in self.tracks.iter_mut().filter(|track| track.id.is_none() && track.is_believed()) {
            self.last_id += 1;
            (track.id, track.continuity) = (Some(TrackId(self.last_id)), Continuity::Moved);
        }
        let tracked = |track: &FollowedFace| {
            let covers = |other: &&FollowedFace| other.face.bounds.enclosure(&track.face.bounds) > CROSSING;
            let crossing =
                self.tracks.iter().filter(covers).any(|other| other.id.is_some() && other.id != track.id);
            let unchanged = track.continuity == Continuity::Unchanged;
            let disturbed = track.continuity == Continuity::Doubtful || (crossing && !unchanged);
            let detection =
                Detection { bounds: track.face.bounds.intersection(&self.previous?.1)?, ..track.face };
            Some(TrackedFace { track: track.id?, detection, disturbed, unchanged })
        };
        let mut faces: Vec<_> =
            self.tracks.iter().filter(|track| track.is_visible()).filter_map(tracked).collect();
        faces.sort_by_key(|face| face.track);
        TrackedFrame { faces, ended, time: FrameTime { now: self.now, interval: self.now - before } }
    }
}

/// Adds the faces in `area` that are not found yet, each checked in a window of its own.
fn discover(
    vision: &mut Vision,
    picture: &mut Picture,
    area: &Bounds,
    scale: f32,
    found: &mut Vec<FoundFace>,
) -> Result<(), VisionError> {
    let _timer = Stage::Detect.timer();
    for candidate in vision.scan(picture, area, scale)? {
        if found.len() < MAX_FACES && !is_found(found, &candidate) {
            let agrees =
                |face: &Detection| same_face(&face.bounds, &candidate.bounds).then_some(-face.confidence);
            let checked = seek(vision, picture, &candidate.bounds, false, agrees)?;
            let trusted = candidate.confidence >= TRUSTED && candidate.bounds.size() * scale >= TRUSTED_SIZE;
            let views = checked.into_iter().chain(trusted.then_some(candidate));
            let best = views.max_by(|a, b| a.confidence.total_cmp(&b.confidence));
            let new = best.filter(|face| !is_found(found, face));
            found.extend(new.map(|face| FoundFace { face, unchanged: false }));
        }
    }
    Ok(())
}

fn is_found(found: &[FoundFace], face: &Detection) -> bool {
    found.iter().any(|seen| same_face(&seen.face.bounds, &face.bounds))
}

/// For each track, the index of its found face. The closest pairs are matched first, and tracks that
/// are hidden or not yet reported count as a little further away.
fn assign(tracks: &[FollowedFace], found: &[&FoundFace]) -> Vec<Option<usize>> {
    const HANDICAP: f32 = 0.2;
    let mut pairs = Vec::new();
    for (track_index, track) in tracks.iter().enumerate() {
        let handicap = if track.is_visible() && track.id.is_some() { 0.0 } else { HANDICAP };
        for (index, seen) in
            found.iter().enumerate().filter(|(_, seen)| !seen.unchanged || seen.face == track.face)
        {
            pairs.extend(
                track.distance_to(&seen.face).map(|distance| (distance + handicap, track_index, index)),
            );
        }
    }
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut matches = vec![None; tracks.len()];
    for (_, track_index, index) in pairs {
        if matches[track_index].is_none() && !matches.contains(&Some(index)) {
            matches[track_index] = Some(index);
        }
    }
    matches
}
