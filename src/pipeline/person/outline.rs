//! Whether a box belongs to a picture.
//!
//! A recorder announces a person's box and serves their picture separately, and by the time that the picture
//! is fetched it may be a later one, with somebody else in that box. So the recorder is also asked for the
//! picture with the box drawn on it, and the difference between the two must lie along the announced box.

use crate::vision::{Bounds, Picture, VisionError};

/// A line changes some colour of a pixel by at least this much, of 255. Compression changes less.
const MIN_CHANGE: u8 = 16;
/// At least this share of each side shows the line. The rest may lie on a background of the line's colour.
const MIN_DRAWN_SHARE: f32 = 0.7;

/// Whether `outlined` is `plain` with `area` drawn on it. The right and bottom lines lie just outside the area.
pub fn is_drawn(area: &Bounds, plain: &mut Picture, outlined: &mut Picture) -> Result<bool, VisionError> {
    let [start, [right, bottom]] = area.corners();
    let whole = plain.bounds();
    let fits = area.area() > 0.0 && whole.contains(start) && whole.contains([right + 1.0, bottom + 1.0]);
    if !fits || whole != outlined.bounds() {
        return Ok(false);
    }
    let with_lines = Bounds { width: area.width + 1.0, height: area.height + 1.0, ..*area };
    plain.decode(&with_lines, 1.0)?;
    outlined.decode(&with_lines, 1.0)?;
    let (row, column) = (Bounds { height: 1.0, ..*area }, Bounds { width: 1.0, ..*area });
    for side in [row, Bounds { y: bottom, ..row }, column, Bounds { x: right, ..column }] {
        let (before, after) = (plain.view(&side, 1.0)?, outlined.view(&side, 1.0)?);
        let differs =
            |(a, b): &(&[u8; 3], &[u8; 3])| a.iter().zip(*b).any(|(a, b)| a.abs_diff(*b) >= MIN_CHANGE);
        let drawn = before.pixels().iter().zip(after.pixels()).filter(differs).count();
        if (drawn as f32) < MIN_DRAWN_SHARE * before.pixels().len() as f32 {
            return Ok(false);
        }
    }
    Ok(true)
}
