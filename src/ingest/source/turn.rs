//! Turns a video's pictures upright. A phone stores them as its sensor lies, with a *display matrix*
//! that says how to show them.

use crate::vision::{PixelFormat, Source};

/// Stored pixels become upright by transposing, then mirroring along each axis.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Turn {
    transposed: bool,
    mirrored: [bool; 2],
}

impl Turn {
    /// The nearest quarter turn, with any mirroring. FFmpeg's matrix has three rows of three integers,
    /// and shows the point (x, y) at (ax + cy, bx + dy), where its first two rows start with a, b and c, d.
    pub fn from_display_matrix(matrix: &[u8]) -> Self {
        let &[a, b, _, c, d, ..] = matrix.as_chunks::<4>().0 else { return Self::default() };
        let [a, b, c, d] = [a, b, c, d].map(i32::from_ne_bytes);
        let transposed = b.unsigned_abs() > a.unsigned_abs();
        Self { transposed, mirrored: if transposed { [c < 0, b < 0] } else { [a < 0, d < 0] } }
    }

    /// Turns a converted picture, which is I420 or BGR without padding.
    pub fn apply(self, source: Source) -> Source {
        match source {
            Source::Raw { format, width, height, data, .. } if self != Self::default() => {
                let (columns, rows) = (width as usize, height as usize);
                let mut turned = Vec::with_capacity(data.len());
                if matches!(format, PixelFormat::Bgr) {
                    self.append::<3>(&data, [columns, rows], &mut turned);
                } else {
                    for step in [1, 2, 2] {
                        self.append::<1>(&data[turned.len()..], [columns / step, rows / step], &mut turned);
                    }
                }
                let (width, height) = if self.transposed { (height, width) } else { (width, height) };
                Source::Raw { format, width, height, stride: 0, data: turned.into() }
            }
            upright => upright,
        }
    }

    /// Appends the plane at the start of `stored`, which has `N` bytes a pixel.
    fn append<const N: usize>(self, stored: &[u8], [columns, rows]: [usize; 2], turned: &mut Vec<u8>) {
        let pixels = stored.as_chunks::<N>().0;
        let (sides, steps) =
            if self.transposed { ([rows, columns], [columns, 1]) } else { ([columns, rows], [1, columns]) };
        let offset = |axis: usize, at: usize| {
            steps[axis] * if self.mirrored[axis] { sides[axis] - 1 - at } else { at }
        };
        for y in 0..sides[1] {
            turned.extend((0..sides[0]).flat_map(|x| pixels[offset(0, x) + offset(1, y)]));
        }
    }
}
