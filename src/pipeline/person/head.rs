//! Which face belongs to a box around a whole person.
//!
//! A box often holds other people's faces too: a passer-by's, a child's, or one printed on a shirt. A person's
//! own face is at the top of their box, near its middle, and of a size that suits it.

use super::PassedOver;
use crate::vision::{Bounds, Detection};

/// At least this share of a person's face lies in their box.
const MIN_SHARE_INSIDE: f32 = 0.7;
/// Hair or a hat above a face is no taller than this many of the face's heights.
const MAX_HEADROOM: f32 = 0.8;
/// A person is no wider than this many of their face's widths, and no taller than the other many of its heights.
const MAX_BODY_WIDTH: f32 = 7.0;
const MAX_BODY_HEIGHT: f32 = 13.0;
/// The middle of a face is no further from the middle of its person's box than this share of the box's width.
const MAX_OFFSET: f32 = 0.35;

/// The face of the person in the box `person`. `others` are the boxes of the other people in the picture.
pub fn own_face(faces: &[Detection], person: &Bounds, others: &[Bounds]) -> Result<Detection, PassedOver> {
    let at_top = Vec::from_iter(faces.iter().filter(|face| is_at_top(&face.bounds, person)));
    match at_top[..] {
        [face] if !could_be_head(&face.bounds, person) => Err(PassedOver::NoFace),
        [face] if !others.iter().any(|other| could_be_head(&face.bounds, other)) => Ok(*face),
        [] => Err(PassedOver::NoFace),
        _ => Err(PassedOver::Ambiguous),
    }
}

fn is_at_top(face: &Bounds, person: &Bounds) -> bool {
    person.contains(face.center()) && face.y - person.y <= MAX_HEADROOM * face.height
}

fn could_be_head(face: &Bounds, person: &Bounds) -> bool {
    is_at_top(face, person)
        && face.intersection(person).is_some_and(|inside| inside.area() >= MIN_SHARE_INSIDE * face.area())
        && person.width <= MAX_BODY_WIDTH * face.width
        && person.height <= MAX_BODY_HEIGHT * face.height
        && (face.center()[0] - person.center()[0]).abs() <= MAX_OFFSET * person.width
}
