//! Spoils good faces on purpose, so that a calibration can measure how alike poor faces look to a network.

use opencv::core::{self, Mat, MatTraitConst, Point, Scalar, Size, Vector};
use opencv::imgproc;

use super::View;
use super::error::Result;

/// The share of its brightness that a darkened face keeps.
const DARK_GAIN: f64 = 0.1;
/// The deviation of the blur as a share of the chip's side: about the worst that can still be enrolled.
const BLUR: f64 = 0.025;
/// A mask from the bridge of the nose to the chin, in shares of the chip's side.
const MASK_OUTLINE: [[f32; 2]; 7] =
    [[0.13, 0.57], [0.5, 0.52], [0.87, 0.57], [0.82, 0.85], [0.63, 1.0], [0.37, 1.0], [0.18, 0.85]];
/// Blue, green and red of common masks: pale blue, white and black.
const MASK_COLOURS: [[f64; 3]; 3] = [[225.0, 195.0, 145.0], [235.0; 3], [30.0; 3]];

/// A way in which a face can be poor.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Impairment {
    /// Badly underexposed.
    Dark,
    /// Out of focus.
    Blurred,
    /// Behind a mask.
    Covered,
    /// Upside down, which also stands for things that are no face.
    UpsideDown,
}

impl Impairment {
    /// Every impairment.
    pub const ALL: [Self; 4] = [Self::Dark, Self::Blurred, Self::Covered, Self::UpsideDown];

    /// Its name in a calibration.
    pub fn name(self) -> &'static str {
        match self {
            Self::Dark => "dark",
            Self::Blurred => "blurred",
            Self::Covered => "covered",
            Self::UpsideDown => "upside down",
        }
    }

    /// A spoilt copy of an aligned face. `variant` is any number, and chooses a mask's colour.
    pub fn apply(self, chip: &View, variant: usize) -> Result<View> {
        let (side, mut image) = (chip.sides()[0] as f32, Mat::default());
        match self {
            Self::Dark => chip.image.convert_to(&mut image, core::CV_8U, DARK_GAIN, 0.0)?,
            Self::Blurred => {
                imgproc::gaussian_blur_def(&chip.image, &mut image, Size::default(), BLUR * f64::from(side))?;
            }
            Self::Covered => {
                let corners = MASK_OUTLINE.map(|[x, y]| Point::new((x * side) as i32, (y * side) as i32));
                let [blue, green, red] = MASK_COLOURS[variant % MASK_COLOURS.len()];
                image = chip.image.try_clone()?;
                let colour = Scalar::new(blue, green, red, 0.0);
                imgproc::fill_convex_poly_def(&mut image, &Vector::from_slice(&corners), colour)?;
            }
            Self::UpsideDown => core::rotate(&chip.image, &mut image, core::ROTATE_180)?,
        }
        Ok(View { image, area: chip.area })
    }
}
