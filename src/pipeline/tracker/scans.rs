//! When and where to scan for new faces, and whether anything in the frame is moving.

use std::time::Duration;

use super::motion::{Thumbnail, absorb};
use super::{Conditions, TrackerConfig};
use crate::vision::Bounds;

/// How often changed areas are scanned for new faces.
const SCAN_INTERVAL: Duration = Duration::from_millis(150);
/// How often all of the frame is, for faces too faint to count as a change.
const SWEEP_INTERVAL: Duration = Duration::from_secs(3);
/// The same while the video's encoder finds nothing to report either.
const QUIET_SWEEP_INTERVAL: Duration = Duration::from_secs(20);
/// A followed person's head and trunk, from the middle of the face and in face sizes.
const BODY: Bounds = Bounds { x: -1.4, y: -0.9, width: 2.8, height: 7.0 };
/// A face in front of that body is nearer to the camera, so it is at least this share of the person's own face.
const FRONT_FACE_SHARE: f32 = 0.7;
/// Smaller faces are sought there this often, for those that look over a shoulder.
const BODY_INTERVAL: Duration = Duration::from_millis(900);
/// Two changes within this time are movement. One alone may be a clock drawn on the picture.
const MOVEMENT_TIME: Duration = Duration::from_millis(600);

/// A part of the frame to scan, and the scale to scan it at.
pub(super) type Scan = (Bounds, f32);

/// What has been scanned, and when.
#[derive(Default)]
pub(super) struct ScanSchedule {
    pub conditions: Conditions,
    /// Each part of the frame as it was when last scanned.
    scanned: Option<Thumbnail>,
    scanned_at: Duration,
    swept_at: Duration,
    /// Parts of followed people that have been scanned for large faces only, and since when.
    put_off: (Vec<Bounds>, Duration),
    changed_at: Duration,
    moved_at: Duration,
}

/// A frame for which a scan is due.
pub(super) struct DueFrame<'a> {
    pub bounds: Bounds,
    pub thumbnail: Thumbnail,
    /// The scale that finds the smallest face wanted.
    pub scale: f32,
    /// The size of the smallest face that the detector finds reliably, in pixels of its input.
    pub reliable_size: f32,
    /// The faces that have been followed into it.
    pub faces: &'a [Bounds],
    pub now: Duration,
}

impl ScanSchedule {
    pub fn is_due(&self, now: Duration) -> bool {
        now - self.scanned_at >= self.slowed(SCAN_INTERVAL)
    }

    fn slowed(&self, interval: Duration) -> Duration {
        interval.mul_f32(self.conditions.strain.max(self.conditions.slowdown))
    }

    /// Whether there is a scanned frame to compare with.
    pub fn has_scanned(&self) -> bool {
        self.scanned.is_some()
    }

    /// Makes the next scan cover the whole frame.
    pub fn forget(&mut self) {
        self.scanned = None;
    }

    pub fn note_movement(&mut self, now: Duration) {
        self.moved_at = now;
    }

    /// Whether nothing has moved lately, and no scan is owed.
    pub fn is_still(&self, now: Duration) -> bool {
        now - self.moved_at >= MOVEMENT_TIME && self.put_off.0.is_empty() && self.has_scanned()
    }

    /// The scans that bring the frame up to date.
    pub fn plan(&mut self, frame: DueFrame, config: &TrackerConfig) -> Vec<Scan> {
        let DueFrame { bounds, thumbnail, scale, reliable_size, faces, now } = frame;
        self.scanned_at = now;
        let sweep_interval =
            if self.conditions.quiet { QUIET_SWEEP_INTERVAL } else { self.slowed(SWEEP_INTERVAL) };
        let body_interval = self.slowed(BODY_INTERVAL);
        let is_cut = self.scanned.as_ref().is_none_or(|scanned| scanned.is_cut_by(&thumbnail));
        if is_cut {
            self.moved_at = now;
        }
        let sweep_due = is_cut || now - self.swept_at >= sweep_interval;
        let Some(scanned) = self.scanned.as_mut().filter(|_| !sweep_due) else {
            (self.scanned, self.swept_at) = (Some(thumbnail), now);
            self.put_off.0.clear();
            return vec![(bounds, scale)];
        };

        // Each body that hides small faces, with the scale that finds those in front of it.
        let coarse_scale = |face: &Bounds| reliable_size / (FRONT_FACE_SHARE * face.size());
        let bodies = faces.iter().map(|face| (body(face), coarse_scale(face).log2().ceil().exp2()));
        let bodies: Vec<Scan> = bodies.filter(|&(_, coarse)| coarse < scale).collect();
        let matters = |block: &Bounds| {
            !faces.iter().any(|face| face.contains(block.center())) && config.cares_about(block, &bounds)
        };
        let (on_bodies, elsewhere): (Vec<_>, Vec<_>) = scanned
            .catch_up(&thumbnail, matters)
            .into_iter()
            .partition(|block| bodies.iter().any(|(body, _)| body.contains(block.center())));
        if !(on_bodies.is_empty() && elsewhere.is_empty()) {
            let is_repeated = now - std::mem::replace(&mut self.changed_at, now) < MOVEMENT_TIME;
            self.moved_at = if is_repeated { now } else { self.moved_at };
        }

        let (put_off, since) = &mut self.put_off;
        *since = if put_off.is_empty() { now } else { *since };
        on_bodies.iter().for_each(|&block| absorb(put_off, block));
        let (mut fine, mut coarse) = (Vec::new(), Vec::new());
        if now - *since >= body_interval || bodies.is_empty() {
            fine = std::mem::take(put_off);
        } else {
            on_bodies.into_iter().for_each(|block| absorb(&mut coarse, block));
        }
        elsewhere.into_iter().for_each(|block| absorb(&mut fine, block));

        let finest_for = |area: &Bounds| {
            let touched = bodies.iter().filter(|(body, _)| body.intersection(area).is_some());
            touched.map(|&(_, coarse)| coarse).fold(0.0, f32::max)
        };
        coarse.retain(|area| !fine.iter().any(|fine| area.corners().iter().all(|&at| fine.contains(at))));
        let scans =
            fine.iter().map(|area| (area, scale)).chain(coarse.iter().map(|area| (area, finest_for(area))));
        scans.filter_map(|(area, scale)| Some((area.intersection(&bounds)?, scale))).collect()
    }
}

fn body(face: &Bounds) -> Bounds {
    let ([x, y], size) = (face.center(), face.size());
    Bounds::spanning(&BODY.corners().map(|[across, down]| [x + across * size, y + down * size]))
}
