//! Where each convention wants a face's landmarks in its chip.

use opencv::core::{Mat, MatTraitConst, Rect};

use super::error::Result;
use super::geometry::{midline, nose_offset};
use super::{Bounds, Picture, Point, Similarity, View};
use crate::models::Convention;
use crate::models::dlib::Shape;

const DLIB_SIDE: usize = 150;
/// The margin around the face in a dlib chip, as a share of the face.
const DLIB_PADDING: f32 = 0.25;
/// dlib's landmarks in a chip without padding, in shares of its side.
const DLIB_TEMPLATE: Shape = [
    [0.859_567_5, 0.213_498_15],
    [0.646_060_5, 0.228_967_44],
    [0.120_575_06, 0.213_727_45],
    [0.334_085_06, 0.229_064_24],
    [0.490_112_3, 0.627_797_5],
];

const ARCFACE_SIDE: usize = 112;
/// A detector's landmarks in an ArcFace chip, with whole coordinates at the middles of pixels.
const ARCFACE_TEMPLATE: [Point; 5] =
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]];

/// A face is aligned by all five landmarks up to the first of these [`nose_offset`]s, and by its midline
/// alone from the second.
const TURNING: (f32, f32) = (0.25, 0.6);
/// How far, in pixels of the chip, a profile is moved away from its nose and upwards. The detector puts a
/// profile's landmarks too near the front of the face.
const PROFILE_SHIFT: Point = [3.0, 2.0];

/// A detector's landmarks on a face that looks at the camera, in shares of its box.
const TYPICAL: [Point; 5] = [[0.28, 0.39], [0.72, 0.39], [0.5, 0.58], [0.31, 0.73], [0.69, 0.73]];
/// The same in the frame of [`DLIB_TEMPLATE`].
const TYPICAL_IN_DLIB_TEMPLATE: [Point; 5] =
    [[0.23, 0.21], [0.75, 0.21], [0.49, 0.53], [0.27, 0.77], [0.71, 0.77]];

/// The chip that dlib cuts for these five landmarks.
pub fn dlib_chip(picture: &mut Picture, shape: &Shape) -> Result<View> {
    let side = DLIB_SIDE as f32;
    let padded = |value: f32| (DLIB_PADDING + value) / (2.0 * DLIB_PADDING + 1.0) * side;
    let fitted = Similarity::fit(&DLIB_TEMPLATE.map(|point| point.map(padded)), shape);
    // dlib stretches between the middles of the corner pixels, which changes the scale slightly.
    let span = side * fitted.scale();
    let zoom = (span - 1.0) / (side - 1.0) / fitted.scale();
    let middle = [side / 2.0; 2];
    picture.chip(&fitted.zoomed(zoom).pinned(middle, fitted.apply(middle)), DLIB_SIDE)
}

/// The chip that ArcFace-style networks expect, from a detector's landmarks. With a `width` above one, it
/// shows that much more of the picture.
pub(super) fn arcface_chip(picture: &mut Picture, landmarks: &[Point; 5], width: f32) -> Result<View> {
    let template = ARCFACE_TEMPLATE.map(|point| point.map(|value| value + 0.5));
    let placement = Similarity::fit(&template, &as_if_frontal(landmarks, &template));
    let nose = template[2];
    picture.chip(&placement.zoomed(width).pinned(nose, placement.apply(nose)), ARCFACE_SIDE)
}

/// As a head turns, its eyes draw together, and a fit to them would enlarge it. The line from the eyes to
/// the mouth keeps its length, so the landmarks give way to a template that is placed on that line.
fn as_if_frontal(landmarks: &[Point; 5], template: &[Point; 5]) -> [Point; 5] {
    let offset = nose_offset(landmarks);
    let turn = ((offset.abs() - TURNING.0) / (TURNING.1 - TURNING.0)).clamp(0.0, 1.0);
    let by_midline = Similarity::fit(&midline(template), &midline(landmarks));
    std::array::from_fn(|index| {
        let [x, y] = template[index];
        let placed = by_midline.apply([x + PROFILE_SHIFT[0].copysign(offset), y + PROFILE_SHIFT[1]]);
        [0, 1].map(|axis| landmarks[index][axis] + turn * (placed[axis] - landmarks[index][axis]))
    })
}

/// The side of a convention's chip, in pixels.
pub(super) fn chip_side(convention: Convention) -> usize {
    match convention {
        Convention::Dlib => DLIB_SIDE,
        Convention::Arcface => ARCFACE_SIDE,
    }
}

/// The part of a chip from the eyebrows to below the mouth, in grey. It is the same in either convention.
pub(super) fn inner_face(chip: &View, convention: Convention) -> Result<Mat> {
    let inner = match convention {
        Convention::Dlib => Rect::new(25, 25, 100, 100),
        Convention::Arcface => Rect::new(22, 37, 68, 68),
    };
    Ok(chip.grey()?.roi(inner)?.try_clone()?)
}

/// A detector's landmarks, guessed from a box alone.
pub(super) fn typical_landmarks(face: &Bounds) -> [Point; 5] {
    TYPICAL.map(|[x, y]| [face.x + x * face.width, face.y + y * face.height])
}

/// A detector's landmarks, estimated from dlib's.
pub(super) fn detector_landmarks(shape: &Shape) -> [Point; 5] {
    let placement = Similarity::fit(&DLIB_TEMPLATE, shape);
    TYPICAL_IN_DLIB_TEMPLATE.map(|point| placement.apply(point))
}
