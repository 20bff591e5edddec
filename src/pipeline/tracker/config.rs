//! What a camera is asked to config.

use crate::vision::{Bounds, Detection};

/// The default scan's scale, by the longest side of the frames that it applies to.
const DEFAULT_SCALES: [(f32, f32); 3] = [(512.0, 1.0), (2048.0, 0.5), (4096.0, 0.25)];
/// A face that is asked for is scanned at this multiple of the detector's limit, where it is found reliably.
const HEADROOM: f32 = 1.2;
/// Frames are never scanned at less than this size.
const SMALLEST_SCAN: f32 = 96.0;

/// A camera's settings.
#[derive(Clone, Debug, Default)]
pub struct TrackerConfig {
    /// Scans all of every frame, and skips nothing.
    pub every_frame: bool,
    /// The width in pixels below which faces are left out. By default, faces are sought from about 24 pixels:
    /// from 12 in frames up to 512 pixels long, and from 48 in frames over 2,048.
    pub min_face: Option<u32>,
    /// If any, only faces whose middle lies in one of these count. In fractions of the upright frame.
    pub zones: Vec<Bounds>,
    /// Faces whose middle lies in one of these do not count. In fractions of the upright frame.
    pub ignore: Vec<Bounds>,
}

impl TrackerConfig {
    /// The scale at which a detector that finds faces from `smallest_face` pixels scans this frame.
    pub(super) fn scan_scale(&self, frame: &Bounds, smallest_face: f32) -> f32 {
        let scale = match self.min_face {
            Some(width) => HEADROOM * smallest_face / width as f32,
            None => {
                DEFAULT_SCALES.iter().find(|(side, _)| frame.size() <= *side).map_or(0.125, |entry| entry.1)
            }
        };
        scale.max(SMALLEST_SCAN / frame.size()).min(1.0)
    }

    /// Whether the face counts, if it may be `leniency` times the smallest width.
    pub(super) fn wants(&self, face: &Detection, frame: &Bounds, leniency: f32) -> bool {
        let holds = |zone: &Bounds| in_pixels(zone, frame).contains(face.bounds.center());
        face.bounds.width >= leniency * self.min_face.unwrap_or(0) as f32
            && (self.zones.is_empty() || self.zones.iter().any(holds))
            && !self.ignore.iter().any(holds)
    }

    /// Whether a change in `area` could be a face that counts.
    pub(super) fn cares_about(&self, area: &Bounds, frame: &Bounds) -> bool {
        let touches = |zone: &Bounds| in_pixels(zone, frame).intersection(area).is_some();
        let hides =
            |zone: &Bounds| area.corners().iter().all(|&corner| in_pixels(zone, frame).contains(corner));
        (self.zones.is_empty() || self.zones.iter().any(touches)) && !self.ignore.iter().any(hides)
    }
}

fn in_pixels(zone: &Bounds, frame: &Bounds) -> Bounds {
    Bounds::spanning(&zone.corners().map(|[x, y]| [x * frame.width, y * frame.height]))
}
