//! The models, and one thread's use of them.

use std::path::PathBuf;
use std::sync::Arc;

use ndarray::Array1;
use opencv::core::Mat;

use super::align;
use super::detect::{Detector, Search, same_face};
use super::embed::Embedder;
use super::error::Result;
use super::liveness::LivenessChecker;
use super::picture::load_codecs;
use super::runtime::Runtime;
use super::surroundings::{Surroundings, mirrored};
use super::{
    Bounds, Detection, Extractor, Finding, Flaw, Picture, Point, Precision, Quality, Rotation, View,
    VisionError, landmarks, pixels,
};
use crate::models::dlib::ShapePredictor;
use crate::models::{Convention, DetectorKind, Pack, PackError};
use crate::stage::Stage;

/// A client's crop is searched for its face at this size, and its pixels are read at no more than the other.
const CROP_SEARCH_SIZE: f32 = 96.0;
const CROP_PIXELS_SIZE: f32 = 1024.0;
/// The detector is never this sure of a face that is sideways or upside down.
const SURELY_UPRIGHT: f32 = 0.92;
/// A photo is turned only if the detector is then this sure, which it never is of an upright face turned.
const SURE_WHEN_TURNED: f32 = 0.9;
/// The mirror image's chip shows this much more of the face, which helps with masks.
const MIRROR_CHIP_WIDTH: f32 = 1.06;

/// How much to spend on a look.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Effort {
    /// The most accurate: the face is turned upright if need be, and averaged with its mirror image.
    Still,
    /// The cheapest: one pass of the network.
    Video,
}

/// What one look at a face gives.
#[derive(Clone, Debug)]
pub struct Look {
    /// Of unit length.
    pub features: Array1<f32>,
    /// How far they can be trusted.
    pub quality: Quality,
}

/// The parts of a pack that all threads share.
pub struct Models {
    runtime: Runtime,
    detector: (DetectorKind, PathBuf),
    landmarks: ShapePredictor,
    embedder: Embedder,
    liveness: Option<LivenessChecker>,
}

impl Models {
    /// Verifies the pack's files and loads ONNX Runtime. It also confines OpenCV to the calling thread.
    pub fn load(pack: &Pack) -> Result<Arc<Self>> {
        opencv::core::set_num_threads(0)?;
        opencv::core::set_use_opencl(false)?;
        opencv::core::set_log_level(opencv::core::LogLevel::LOG_LEVEL_SILENT)?;
        // Otherwise the first PNG would hold up a worker, and the cameras behind it.
        load_codecs()?;
        let runtime = Runtime::load(pack)?;
        Ok(Arc::new(Self {
            detector: pack.detector()?,
            landmarks: ShapePredictor::read(&pack.landmarks()?).map_err(PackError::from)?,
            embedder: Embedder::new(&runtime, pack)?,
            liveness: pack.liveness()?.map(|model| LivenessChecker::new(&runtime, &model)).transpose()?,
            runtime,
        }))
    }

    /// Whether the pack has the liveness networks.
    pub fn checks_liveness(&self) -> bool {
        self.liveness.is_some()
    }
}

/// One thread's use of the models.
pub struct Vision {
    models: Arc<Models>,
    detector: Detector,
}

impl Vision {
    /// Opens a detector for use by one thread at a time.
    pub fn new(models: &Arc<Models>) -> Result<Self> {
        let (kind, file) = &models.detector;
        Ok(Self { detector: Detector::open(&models.runtime, *kind, file)?, models: Arc::clone(models) })
    }

    /// The faces in a photo of any size, largest first.
    pub fn detect(&mut self, picture: &mut Picture) -> Result<Vec<Detection>> {
        let _timer = Stage::Detect.timer();
        Ok(self.detector.still(picture)?.iter().filter_map(|face| face.within(picture)).collect())
    }

    /// The width of the smallest face that [`Vision::scan`] finds at a scale of one.
    pub fn smallest_face(&self) -> f32 {
        self.detector.smallest_face()
    }

    /// Every possible face in `area`, faint ones included, searching from `scale` downwards.
    pub fn scan(&mut self, picture: &mut Picture, area: &Bounds, scale: f32) -> Result<Vec<Detection>> {
        self.detector.scan(picture, area, scale)
    }

    /// Every possible face around `place` and of about its size, most confident first.
    pub fn near(&mut self, picture: &mut Picture, place: &Bounds, search: Search) -> Result<Vec<Detection>> {
        self.detector.near(picture, place, search)
    }

    /// A face's features and quality.
    pub fn look(
        &mut self,
        picture: &mut Picture,
        face: &Detection,
        extractor: Extractor,
        effort: Effort,
    ) -> Result<Look> {
        let _timer = Stage::Embed.timer();
        let face = match extractor {
            _ if !(face.bounds.area() > 0.0 && face.bounds.area().is_finite()) => {
                return Err(VisionError::Outside);
            }
            _ if !face.is_whole(picture) => *face,
            Extractor::Embedding => self.face_in_crop(picture, face)?,
            Extractor::Pixels { normalized, .. } => return look_as_given(picture, normalized),
        };
        let size = face.bounds.size();
        if effort == Effort::Video {
            let mut look = self.look_upright(picture, &face, size, extractor, effort)?;
            // A photo is all there will be, but a video shows more of the face a moment earlier or later.
            look.quality.judgeable &= !face.is_cut_off(picture);
            return Ok(look);
        }
        match self.better_when_turned(picture, &face)? {
            Some((mut turned, face)) if face.confidence >= SURE_WHEN_TURNED => {
                self.look_upright(&mut turned, &face, size, extractor, effort)
            }
            doubt => {
                let mut look = self.look_upright(picture, &face, size, extractor, effort)?;
                look.quality.flaw = look.quality.flaw.or(doubt.map(|_| Flaw::TurnedAway));
                Ok(look)
            }
        }
    }

    /// Whether a face is a person's own, given the quality of a look at it in the same picture. Without the
    /// liveness networks, no face can be judged.
    pub fn check_liveness(
        &self,
        picture: &mut Picture,
        face: &Detection,
        quality: &Quality,
    ) -> Result<Finding> {
        let _timer = Stage::Liveness.timer();
        let checker = self.models.liveness.as_ref();
        checker.map_or(Ok(Finding::Unjudgeable), |checker| checker.check(picture, face, quality))
    }

    /// dlib's five landmarks for the face in a square box.
    pub fn landmarks(&self, picture: &mut Picture, square: &Bounds, effort: Effort) -> Result<[Point; 5]> {
        landmarks::locate(&self.models.landmarks, picture, square, effort == Effort::Still)
    }

    /// The aligned picture of a face that the embedding network takes.
    pub fn chip(&mut self, picture: &mut Picture, face: &Detection) -> Result<View> {
        let face = if face.is_whole(picture) { self.face_in_crop(picture, face)? } else { *face };
        Ok(self.align(picture, &face, self.models.embedder.convention, Effort::Video)?.0)
    }

    /// The precision in which looks of this effort are embedded.
    pub fn precision(&self, effort: Effort) -> Precision {
        self.models.embedder.precision(effort)
    }

    /// One pass of the embedding network over an aligned chip.
    pub fn embed(&self, chip: &View, precision: Precision) -> Result<Array1<f32>> {
        self.models.embedder.embed(std::slice::from_ref(chip), precision)
    }

    /// The look at a face that is taken to be upright. `size` is its size in the original picture.
    fn look_upright(
        &mut self,
        picture: &mut Picture,
        face: &Detection,
        size: f32,
        extractor: Extractor,
        effort: Effort,
    ) -> Result<Look> {
        let convention = match extractor {
            Extractor::Embedding => self.models.embedder.convention,
            Extractor::Pixels { .. } => Convention::Dlib,
        };
        let (chip, face) = self.align(picture, face, convention, effort)?;
        let grey = align::inner_face(&chip, convention)?;
        let precision = self.precision(effort);
        let features = match (extractor, effort) {
            (Extractor::Pixels { normalized, .. }, _) => pixel_features(&grey, normalized)?,
            (Extractor::Embedding, Effort::Video) => self.embed(&chip, precision)?,
            (Extractor::Embedding, Effort::Still) => {
                let mirror_chip = self.mirror_chip(picture, &face, &chip)?;
                self.models.embedder.embed(&[chip, mirror_chip], precision)?
            }
        };
        Ok(Look { features, quality: Quality::of_face(&face, size, &grey)? })
    }

    /// A face's chip, and the face with the best landmarks that are known for it.
    fn align(
        &mut self,
        picture: &mut Picture,
        face: &Detection,
        convention: Convention,
        effort: Effort,
    ) -> Result<(View, Detection)> {
        Ok(match convention {
            Convention::Dlib => {
                let shape = self.landmarks(picture, &landmarks::square(&face.bounds), effort)?;
                (align::dlib_chip(picture, &shape)?, *face)
            }
            Convention::Arcface => {
                let landmarks = self.exact_landmarks(picture, face, effort)?;
                (align::arcface_chip(picture, &landmarks, 1.0)?, Detection { landmarks, ..*face })
            }
        })
    }

    /// The chip of the face's mirror image. The detector's landmarks are noisy, so an ArcFace chip is aligned
    /// afresh in the mirror, and the mean of the two cancels some of that noise.
    fn mirror_chip(&mut self, picture: &mut Picture, face: &Detection, chip: &View) -> Result<View> {
        if self.models.embedder.convention == Convention::Dlib {
            return Ok(View { image: mirrored(&chip.image)?, area: chip.area });
        }
        let (mut mirror, face) = Surroundings::cut(picture, face)?.mirrored()?;
        let landmarks = self.exact_landmarks(&mut mirror, &face, Effort::Still)?;
        align::arcface_chip(&mut mirror, &landmarks, MIRROR_CHIP_WIDTH)
    }

    /// The face's surroundings in the rotation that the detector likes best, unless that is the given one.
    ///
    /// YuNet finds many sideways and upside-down faces, but marks them as if they were upright. The network
    /// then gives nearly the same embedding for all of them.
    fn better_when_turned(
        &mut self,
        picture: &mut Picture,
        face: &Detection,
    ) -> Result<Option<(Picture, Detection)>> {
        if face.confidence >= SURELY_UPRIGHT && !face.is_whole(picture) {
            return Ok(None);
        }
        let surroundings = Surroundings::cut(picture, face)?;
        let (mut best, mut best_confidence) = (None, 0.0);
        for rotation in [Rotation::None, Rotation::Quarter, Rotation::Half, Rotation::ThreeQuarters] {
            let (mut turned, place) = surroundings.turned(rotation)?;
            if let Some(found) = self.closer_look(&mut turned, &place, Effort::Still)?
                && found.confidence > best_confidence
            {
                best_confidence = found.confidence;
                best = (rotation != Rotation::None).then_some((turned, found));
            }
        }
        Ok(best)
    }

    /// Where exactly the face lies in a client's crop, whose margins are unknown.
    fn face_in_crop(&mut self, picture: &mut Picture, whole: &Detection) -> Result<Detection> {
        let faces = self.detector.scan(picture, &whole.bounds, CROP_SEARCH_SIZE / whole.bounds.size())?;
        let fills_the_crop = |face: &&Detection| face.bounds.size() > whole.bounds.size() / 3.0;
        Ok(*faces.iter().find(fills_the_crop).unwrap_or(whole))
    }

    /// Landmarks to align by. A tracker's are rough, and the cascade has none.
    fn exact_landmarks(
        &mut self,
        picture: &mut Picture,
        face: &Detection,
        effort: Effort,
    ) -> Result<[Point; 5]> {
        if let Some(found) = self.closer_look(picture, &face.bounds, effort)? {
            return Ok(found.landmarks);
        }
        if matches!(self.detector, Detector::Yunet(_)) && !face.is_whole(picture) {
            return Ok(face.landmarks);
        }
        Ok(align::detector_landmarks(&self.landmarks(picture, &landmarks::square(&face.bounds), effort)?))
    }

    /// YuNet's finest answer for the face at `place`. The cascade has nothing finer to give.
    fn closer_look(
        &mut self,
        picture: &mut Picture,
        place: &Bounds,
        effort: Effort,
    ) -> Result<Option<Detection>> {
        let search = if effort == Effort::Still { Search::Exact } else { Search::Close };
        let near = match self.detector {
            Detector::Yunet(_) => self.detector.near(picture, place, search)?,
            Detector::Cascade(_) => Vec::new(),
        };
        Ok(near.into_iter().find(|found| same_face(&found.bounds, place)))
    }
}

/// The paper's features: of the whole crop, unaligned.
fn look_as_given(picture: &mut Picture, normalized: bool) -> Result<Look> {
    let whole = picture.bounds();
    let grey = picture.view(&whole, (CROP_PIXELS_SIZE / whole.size()).min(1.0))?.grey()?;
    let quality = Quality::of_crop(whole.width.min(whole.height), &grey)?;
    Ok(Look { features: pixel_features(&grey, normalized)?, quality })
}

fn pixel_features(grey: &Mat, normalized: bool) -> Result<Array1<f32>> {
    Ok(pixels::features(grey, pixels::GALLERY_SIZE, normalized)?)
}
