//! A small picture of a head, which tells in microseconds whether it has moved or been replaced.

use crate::vision::{Bounds, Picture, Similarity, VisionError};

/// The patch's side, and the part of it that the face's size spans.
const SIDE: usize = 36;
const FACE_SIZE: usize = 24;
/// How far the patches of two frames are slid over each other, to make up for the jitter of the box.
const SLACK: usize = 2;

/// A central part of the patch, and how much it may differ between one person's consecutive frames:
/// the mean absolute difference, as a share of the part's own mean absolute deviation.
struct Region {
    width: usize,
    height: usize,
    tolerance: f32,
}

/// Hair and neck tell look-alikes apart, where the face alone does not.
const HEAD: Region = Region { width: 26, height: 32, tolerance: 0.28 };
/// The face alone is unaffected by a busy background.
const FACE: Region = Region { width: 18, height: 24, tolerance: 0.4 };

/// Stillness is judged on means over squares of this side, which sensor noise barely moves.
const POOL: usize = 3;
const POOLS: usize = FACE_SIZE / POOL;
/// The root mean square change of a still face: at most this many grey levels, and this share of its contrast.
const STILL_LEVELS: f32 = 4.0;
const STILL_SHARE: f32 = 0.1;

/// The colours around a face's box, row by row.
pub(super) struct Appearance(Vec<[u8; 3]>);

impl Appearance {
    pub fn of(picture: &mut Picture, face: &Bounds) -> Result<Self, VisionError> {
        let placement = Similarity::scaling(face.size() / FACE_SIZE as f32, [0.0; 2]);
        let chip = picture.chip(&placement.pinned([SIDE as f32 / 2.0; 2], face.center()), SIDE)?;
        Ok(Self(chip.pixels().to_vec()))
    }

    /// Whether `now`, taken at the same place, differs by no more than noise.
    pub fn is_still_in(&self, now: &Self) -> bool {
        let (before, after) = (self.pooled(), now.pooled());
        let mean = before.iter().sum::<f32>() / before.len() as f32;
        let distance = |other: &[f32]| {
            (before.iter().zip(other).map(|(a, b)| (a - b).powi(2)).sum::<f32>() / before.len() as f32).sqrt()
        };
        distance(&after) <= STILL_LEVELS.min(STILL_SHARE * distance(&[mean; POOLS * POOLS]))
    }

    /// Whether `now` could be the same person a moment later.
    pub fn continues_as(&self, now: &Self) -> bool {
        [HEAD, FACE].iter().all(|region| {
            let allowed = region.tolerance * self.deviation(region);
            let mut shifts = (0..=2 * SLACK).flat_map(|y| (0..=2 * SLACK).map(move |x| [x, y]));
            shifts.any(|shift| {
                let rows = self.rows(region, [SLACK; 2]).zip(now.rows(region, shift));
                rows.map(|(a, b)| difference(a.as_flattened(), b.as_flattened())).sum::<u32>() as f32
                    <= allowed
            })
        })
    }

    /// The region's rows. A `shift` of [`SLACK`] centres it.
    fn rows(&self, region: &Region, [x, y]: [usize; 2]) -> impl Iterator<Item = &[[u8; 3]]> {
        let (left, top) = ((SIDE - region.width) / 2 + x - SLACK, (SIDE - region.height) / 2 + y - SLACK);
        self.0
            .as_chunks::<SIDE>()
            .0
            .iter()
            .skip(top)
            .take(region.height)
            .map(move |row| &row[left..][..region.width])
    }

    /// The summed absolute difference between the region and its mean colour.
    fn deviation(&self, region: &Region) -> f32 {
        let pixels = || self.rows(region, [SLACK; 2]).flatten();
        let sums = pixels().fold([0; 3], |sums, pixel| [0, 1, 2].map(|i| sums[i] + usize::from(pixel[i])));
        let mean = sums.map(|sum| (sum / (region.width * region.height)) as u8);
        pixels().map(|pixel| difference(pixel, &mean)).sum::<u32>() as f32
    }

    fn pooled(&self) -> [f32; POOLS * POOLS] {
        let mut means = [0.0; POOLS * POOLS];
        let square = Region { width: FACE_SIZE, height: FACE_SIZE, tolerance: 0.0 };
        for (y, row) in self.rows(&square, [SLACK; 2]).enumerate() {
            for (x, &pixel) in row.iter().enumerate() {
                means[y / POOL * POOLS + x / POOL] += f32::from(luma(pixel)) / (POOL * POOL) as f32;
            }
        }
        means
    }
}

fn luma([blue, green, red]: [u8; 3]) -> u8 {
    ((29 * u16::from(blue) + 150 * u16::from(green) + 77 * u16::from(red) + 128) >> 8) as u8
}

fn difference(a: &[u8], b: &[u8]) -> u32 {
    a.iter().zip(b).map(|(a, b)| u32::from(a.abs_diff(*b))).sum()
}
