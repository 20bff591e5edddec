//! Finding faces: all over an area, or again near where one was.

mod cascade;
pub(super) mod yunet;

use std::path::Path;

use opencv::objdetect::CascadeClassifier;

use self::yunet::Yunet;
use super::error::Result;
use super::runtime::Runtime;
use super::{Bounds, Detection, Picture, Precision};
use crate::models::DetectorKind;

/// The most faces that are reported for one picture or followed in one stream. The largest are kept.
pub const MAX_FACES: usize = 100;
/// The most that a scan offers for a closer look, which not all of them survive.
const MAX_CANDIDATES: usize = 2 * MAX_FACES;

/// The detector's largest input. Larger areas go in tiles, which bounds its memory.
const TILE: f32 = 636.0;
/// Tiles share this much, so that a face of up to this size is whole in one of them.
const TILE_OVERLAP: f32 = 64.0;
/// The largest face that the detector is sure to find. Larger ones are found at the next scale.
const LARGEST_FACE: f32 = 288.0;
const SCALE_STEP: f32 = 4.0;

/// A photo is searched at no more than this size, and a tiny one is enlarged to the other.
const STILL_SIZES: (f32, f32) = (96.0, 1920.0);
/// The confidence that a face in a photo needs. Hands and prints stay below it.
const STILL_SURE: f32 = 0.8;
/// The confidence that will do in a photo with no sure face, so that a poor face is refused for its flaw.
const STILL_FAINT: f32 = 0.72;

/// Two boxes show one face if they overlap this much, or if this much of one lies in the other.
const SAME_OVERLAP: f32 = 0.35;
const SAME_ENCLOSURE: f32 = 0.75;
/// Responses that overlap the strongest by this much are averaged with it, which steadies the box.
const AGREEING_OVERLAP: f32 = 0.6;

/// How hard to look for a face near a known place.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Search {
    /// For a face that has barely moved.
    Quick,
    /// Wider and finer, for one that has moved or is hard to see.
    Wide,
    /// Finest, for landmarks to align by.
    Close,
    /// The same in f32, for a photo.
    Exact,
}

pub(super) enum Detector {
    Yunet(Box<Yunet>),
    Cascade(CascadeClassifier),
}

impl Detector {
    pub fn open(runtime: &Runtime, kind: DetectorKind, file: &Path) -> Result<Self> {
        Ok(match kind {
            DetectorKind::Yunet => Self::Yunet(Box::new(Yunet::open(runtime, file)?)),
            DetectorKind::Cascade => Self::Cascade(cascade::open(file)?),
        })
    }

    /// The width of the smallest face that it finds, in pixels of its input.
    pub fn smallest_face(&self) -> f32 {
        match self {
            Self::Yunet(_) => 10.0,
            Self::Cascade(_) => 20.0,
        }
    }

    /// The faces of a photo, largest first, each checked and placed by a closer look.
    pub fn still(&mut self, picture: &mut Picture) -> Result<Vec<Detection>> {
        let whole = picture.bounds();
        let scale = whole.size().clamp(STILL_SIZES.0, STILL_SIZES.1) / whole.size();
        let mut faces = Vec::new();
        for candidate in self.scan(picture, &whole, convenient(scale))? {
            let near = self.near(picture, &candidate.bounds, Search::Exact)?;
            let confirmed = near.into_iter().filter(|face| same_face(&face.bounds, &candidate.bounds));
            faces.extend(confirmed.chain([candidate]).find(|face| face.confidence >= STILL_FAINT));
        }
        if faces.iter().any(|face| face.confidence >= STILL_SURE) {
            faces.retain(|face| face.confidence >= STILL_SURE);
        }
        Ok(largest(MAX_FACES, distinct(faces)))
    }

    /// Every possible face in `area`, from the smallest that `scale` shows to one that fills the area.
    pub fn scan(&mut self, picture: &mut Picture, area: &Bounds, mut scale: f32) -> Result<Vec<Detection>> {
        picture.decode(area, scale)?;
        let mut faces = Vec::new();
        loop {
            let (side, shared) = (TILE / scale, TILE_OVERLAP / scale);
            for (y, height) in tiles(area.y, area.height, side, shared) {
                for (x, width) in tiles(area.x, area.width, side, shared) {
                    faces.extend(self.detect(
                        picture,
                        &Bounds { x, y, width, height },
                        scale,
                        Precision::Int8,
                    )?);
                }
            }
            let largest_found = if area.size() <= side { LARGEST_FACE } else { TILE_OVERLAP };
            if area.width.min(area.height) * scale <= largest_found {
                return Ok(largest(MAX_CANDIDATES, distinct(faces)));
            }
            scale /= SCALE_STEP;
        }
    }

    /// Every possible face of about the size of `place`, in a window around it, most confident first.
    pub fn near(&mut self, picture: &mut Picture, place: &Bounds, search: Search) -> Result<Vec<Detection>> {
        /// Enlarging further shows the detector nothing new.
        const MAX_SCALE: f32 = 2.0;
        // Windows fall just short of multiples of 32, to allow for rounding.
        let (face, window) = match (&self, search) {
            (Self::Yunet(_), Search::Quick) => (36.0, 62.0),
            (Self::Cascade(_), Search::Quick) => (44.0, 78.0),
            (_, Search::Wide) => (52.0, 126.0),
            (_, Search::Close | Search::Exact) => (80.0, 158.0),
        };
        let scale = convenient((face / place.size()).min(MAX_SCALE));
        let precision = if search == Search::Exact { Precision::F32 } else { Precision::Int8 };
        match Bounds::around(place.center(), window / scale, window / scale).intersection(&picture.bounds()) {
            Some(window) => self.detect(picture, &window, scale, precision),
            None => Ok(Vec::new()),
        }
    }

    fn detect(
        &mut self,
        picture: &mut Picture,
        area: &Bounds,
        scale: f32,
        precision: Precision,
    ) -> Result<Vec<Detection>> {
        let view = picture.view(area, scale)?;
        let responses = match self {
            Self::Yunet(network) => network.detect(&view, precision)?,
            Self::Cascade(cascade) => cascade::detect(cascade, &view)?,
        };
        let placed = |face: Detection| steadied(face, &responses).mapped(|point| view.to_picture(point));
        let faces = distinct(responses.clone()).into_iter().map(placed);
        Ok(faces.filter(|face| picture.bounds().contains(face.bounds.center())).collect())
    }
}

/// Whether two boxes show the same face.
pub fn same_face(a: &Bounds, b: &Bounds) -> bool {
    a.overlap(b) > SAME_OVERLAP || a.enclosure(b) > SAME_ENCLOSURE
}

/// Rounds a scale down to a power of two if one is near, since a JPEG decodes to those without resizing.
fn convenient(scale: f32) -> f32 {
    const NEAR: f32 = 0.72;
    let power = scale.log2().floor().exp2();
    if power >= NEAR * scale { power } else { scale }
}

/// The starts and the common length of the fewest tiles that cover a span.
fn tiles(start: f32, length: f32, longest: f32, shared: f32) -> impl Iterator<Item = (f32, f32)> {
    let count = ((length - shared) / (longest - shared)).ceil().max(1.0);
    let step = (length - shared) / count;
    (0..count as usize).map(move |index| (start + index as f32 * step, step + shared))
}

/// The most confident box of each face, most confident first.
fn distinct(mut faces: Vec<Detection>) -> Vec<Detection> {
    faces.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
    let mut kept: Vec<Detection> = Vec::new();
    for face in faces {
        if !kept.iter().any(|other| same_face(&other.bounds, &face.bounds)) {
            kept.push(face);
        }
    }
    kept
}

fn largest(count: usize, mut faces: Vec<Detection>) -> Vec<Detection> {
    faces.sort_by(|a, b| b.bounds.area().total_cmp(&a.bounds.area()));
    faces.truncate(count);
    faces
}

/// `face`, with the confidence-weighted mean of the boxes and landmarks that agree with it.
fn steadied(face: Detection, responses: &[Detection]) -> Detection {
    let (mut corners, mut landmarks, mut total) = ([[0.0; 2]; 2], [[0.0; 2]; 5], 0.0);
    for other in responses.iter().filter(|other| other.bounds.overlap(&face.bounds) > AGREEING_OVERLAP) {
        let weight = other.confidence.powi(4);
        let points = other.bounds.corners().into_iter().chain(other.landmarks);
        for (sum, [x, y]) in corners.iter_mut().chain(&mut landmarks).zip(points) {
            *sum = [sum[0] + weight * x, sum[1] + weight * y];
        }
        total += weight;
    }
    Detection { bounds: Bounds::spanning(&corners), landmarks, ..face }
        .mapped(|sum| sum.map(|value| value / total))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_small_face_is_whole_in_some_tile(length in 1f32..8000.0, position in 0f32..1.0) {
            let size = TILE_OVERLAP.min(length);
            let face = 7.0 + position * (length - size);
            let tiles: Vec<_> = tiles(7.0, length, TILE, TILE_OVERLAP).collect();
            prop_assert!(tiles.iter().all(|&(_, side)| side <= TILE + 0.01));
            prop_assert!(tiles.iter().any(|&(start, side)| start <= face + 0.01 && face + size <= start + side + 0.01));
        }
    }
}
