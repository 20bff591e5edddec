//! Whether a face shows enough of itself to be enrolled, or to be named.

use std::fmt;

use opencv::core::{Mat, MatTraitConst, MatTraitConstManual, Size};

use super::Detection;
use super::error::Result;
use super::geometry::nose_offset;
use super::picture::resize;

/// Sharpness is measured at this side, about the least at which a face is still worth enrolling.
const SHARPNESS_SIDE: usize = 40;

/// Where a measure stops being good enough for each purpose.
struct Scale {
    judgeable: f32,
    enrollable: f32,
    ideal: f32,
}

/// The face's size in pixels, from forehead to chin.
const SIZE: Scale = Scale { judgeable: 32.0, enrollable: 50.0, ideal: 110.0 };
/// The same for pixel features of a face that the client cropped, which are useful far smaller.
const CROP_SIZE: Scale = Scale { judgeable: 8.0, enrollable: 15.0, ideal: 40.0 };
/// See [`sharpness`].
const SHARPNESS: Scale = Scale { judgeable: 0.36, enrollable: 0.52, ideal: 0.85 };
/// One, less the size of the [`nose_offset`].
const FRONTALITY: Scale = Scale { judgeable: -0.1, enrollable: 0.4, ideal: 0.9 };
/// The same for a face that the detector is sure of, which may be enrolled up to a full profile. Among turned
/// faces, its confidence tells how well the network will know the person again, and the angle does not.
const FRONTALITY_IF_SURE: Scale = Scale { enrollable: 0.0, ..FRONTALITY };
/// The confidence that counts as sure there. About one profile in three reaches it.
const SURE: f32 = 0.91;
/// The detector's confidence, which falls for the back of a head, a covered face or a thing that is no face.
const CLARITY: Scale = Scale { judgeable: 0.65, enrollable: 0.8, ideal: 0.92 };

/// Why a face is too poor to enrol.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Flaw {
    /// It has too few pixels.
    TooSmall,
    /// It lacks fine detail.
    Blurred,
    /// It is seen from the side, or covered.
    TurnedAway,
}

impl fmt::Display for Flaw {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::TooSmall => "the face is too small",
            Self::Blurred => "the face is blurred",
            Self::TurnedAway => "the face is turned away or covered",
        })
    }
}

/// How far a look at a face can be trusted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quality {
    /// From 0 to 1.
    pub score: f32,
    /// Set if the face is too poor to enrol.
    pub flaw: Option<Flaw>,
    /// Whether it is good enough to be named, which asks much less.
    pub judgeable: bool,
}

impl Quality {
    /// A face that is smaller than this, in pixels, is never judgeable.
    pub const LEAST_JUDGEABLE_SIZE: f32 = SIZE.judgeable;

    /// Judges a detected face, given its size in the original picture and its aligned grey pixels.
    pub(super) fn of_face(face: &Detection, size: f32, grey: &Mat) -> Result<Self> {
        let frontality = if face.confidence >= SURE { FRONTALITY_IF_SURE } else { FRONTALITY };
        Ok(Self::weigh(&[
            (Flaw::TooSmall, SIZE, size),
            (Flaw::TurnedAway, frontality, 1.0 - nose_offset(&face.landmarks).abs()),
            (Flaw::Blurred, SHARPNESS, sharpness(grey)?),
            (Flaw::TurnedAway, CLARITY, face.confidence),
        ]))
    }

    /// Judges a face that the client cropped, whose pixels are used as they are.
    pub(super) fn of_crop(size: f32, grey: &Mat) -> Result<Self> {
        // A crop smaller than the measuring side is smooth there for that reason alone.
        let allowance = (SHARPNESS_SIDE as f32 / size).max(1.0);
        Ok(Self::weigh(&[
            (Flaw::TooSmall, CROP_SIZE, size),
            (Flaw::Blurred, SHARPNESS, allowance * sharpness(grey)?),
        ]))
    }

    /// The score is the geometric mean of how far each measure has come from unjudgeable to ideal.
    fn weigh(measures: &[(Flaw, Scale, f32)]) -> Self {
        let progress = |(_, scale, value): &(Flaw, Scale, f32)| {
            ((value - scale.judgeable) / (scale.ideal - scale.judgeable)).clamp(0.0, 1.0)
        };
        Self {
            score: measures.iter().map(progress).product::<f32>().powf((measures.len() as f32).recip()),
            flaw: measures
                .iter()
                .find(|(_, scale, value)| *value < scale.enrollable)
                .map(|measure| measure.0),
            judgeable: measures.iter().all(|(_, scale, value)| *value >= scale.judgeable),
        }
    }
}

/// The [`detail`] of a face at [`SHARPNESS_SIDE`].
fn sharpness(grey: &Mat) -> Result<f32> {
    detail(&resize(grey, Size::new(SHARPNESS_SIDE as i32, SHARPNESS_SIDE as i32))?, 1)
}

/// The [`detail`] of a picture at its own size: about 0.9 from a camera in focus, and 0.4 after a Gaussian
/// blur of two pixels.
pub(super) fn fine_detail(grey: &Mat) -> Result<f32> {
    /// A sample of the rows is enough. An odd step meets every row of a JPEG's blocks.
    const ROW_STEP: usize = 5;
    detail(grey, ROW_STEP)
}

/// The energy of the second differences over that of the first, in whichever direction has least, as a root.
///
/// It does not depend on contrast, falls with blur, and is zero for a blank image.
fn detail(grey: &Mat, row_step: usize) -> Result<f32> {
    /// The energy that rounding to whole grey levels alone gives a second difference.
    const ROUNDING: f32 = 0.5;
    let (rows, columns, levels) = (grey.rows() as usize, grey.cols() as usize, grey.data_bytes()?);
    // Each direction's step, and how much higher a sharp face measures along it: eyes and lips lie across
    // the face, and a diagonal step is longer.
    let directions = [(1, 1.0), (columns, 1.12), (columns - 1, 1.2), (columns + 1, 1.2)];
    let along = |step: usize| {
        let (mut slope, mut bend, mut count) = (0, 0, 0);
        for start in (1..rows - 1).step_by(row_step).map(|row| row * columns + 1) {
            let [before, here, after] =
                [start - step, start, start + step].map(|start| &levels[start..][..columns - 2]);
            for ((&before, &here), &after) in before.iter().zip(here).zip(after) {
                let [before, here, after] = [before, here, after].map(i32::from);
                slope += i64::from((after - here).pow(2));
                bend += i64::from((before - 2 * here + after).pow(2));
            }
            count += columns - 2;
        }
        ((bend as f32 - ROUNDING * count as f32).max(0.0) / slope.max(1) as f32).sqrt()
    };
    Ok(directions.into_iter().map(|(step, usual)| along(step) / usual).fold(f32::INFINITY, f32::min))
}
