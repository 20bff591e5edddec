//! The models, and one thread's use of them.

use std::path::PathBuf;
use std::sync::Arc;

use ndarray::Array1;
use opencv::core::{Mat, MatTraitConst, Rect};

use super::align::{self, DLIB_SIDE};
use super::detect::{Detector, Search, same_face};
use super::embed::Embedder;
use super::error::Result;
use super::runtime::Runtime;
use super::{Bounds, Detection, Extractor, Picture, Point, Quality, View, VisionError, landmarks, pixels};
use crate::models::dlib::ShapePredictor;
use crate::models::{Convention, DetectorKind, Pack, PackError};
use crate::stage::Stage;

/// What is trimmed from each edge of a dlib chip to leave only the face.
const CHIP_MARGIN: i32 = 25;
/// A client's crop is searched for its face at this size, and its pixels are read at no more than the other.
const CROP_SEARCH_SIZE: f32 = 96.0;
const CROP_PIXELS_SIZE: f32 = 1024.0;

/// How much to spend on a look.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Effort {
    /// The most accurate: steadied landmarks, f32, and the mean of the face and its mirror image.
    Still,
    /// The cheapest: one int8 pass.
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
}

impl Models {
    /// Verifies the pack's files and loads ONNX Runtime. It also confines OpenCV to the calling thread.
    pub fn load(pack: &Pack) -> Result<Arc<Self>> {
        opencv::core::set_num_threads(0)?;
        opencv::core::set_use_opencl(false)?;
        opencv::core::set_log_level(opencv::core::LogLevel::LOG_LEVEL_SILENT)?;
        let runtime = Runtime::load(pack)?;
        Ok(Arc::new(Self {
            detector: pack.detector()?,
            landmarks: ShapePredictor::read(&pack.landmarks()?).map_err(PackError::from)?,
            embedder: Embedder::new(&runtime, &pack.embedding()?)?,
            runtime,
        }))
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
        let shape = self.landmarks(picture, &landmarks::square(&face.bounds), effort)?;
        let chip = align::dlib_chip(picture, &shape)?;
        let grey = inner_face(&chip)?;
        let features = match (extractor, self.models.embedder.convention) {
            (Extractor::Pixels { normalized, .. }, _) => pixel_features(&grey, normalized)?,
            (Extractor::Embedding, Convention::Dlib) => self.models.embedder.embed(&chip, effort)?,
            (Extractor::Embedding, Convention::Arcface) => {
                let landmarks = self.exact_landmarks(picture, &face, &shape)?;
                self.models.embedder.embed(&align::arcface_chip(picture, &landmarks)?, effort)?
            }
        };
        let mut quality = Quality::of_face(&face, &grey)?;
        // A photo is all there will be, but a video shows more of the face a moment earlier or later.
        quality.judgeable &= effort == Effort::Still || !face.is_cut_off(picture);
        Ok(Look { features, quality })
    }

    /// dlib's five landmarks for the face in a square box.
    pub fn landmarks(&self, picture: &mut Picture, square: &Bounds, effort: Effort) -> Result<[Point; 5]> {
        landmarks::locate(&self.models.landmarks, picture, square, effort == Effort::Still)
    }

    /// The aligned 150x150 picture of a face, as dlib cuts it.
    pub fn chip(&self, picture: &mut Picture, face: &Detection) -> Result<View> {
        let shape = self.landmarks(picture, &landmarks::square(&face.bounds), Effort::Video)?;
        align::dlib_chip(picture, &shape)
    }

    /// One pass of the embedding network over an aligned chip, in the precision that `effort` uses.
    pub fn embed(&self, chip: &View, effort: Effort) -> Result<Array1<f32>> {
        self.models.embedder.once(chip, effort)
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
        shape: &[Point; 5],
    ) -> Result<[Point; 5]> {
        let near = match self.detector {
            Detector::Yunet(_) => self.detector.near(picture, &face.bounds, Search::Close)?,
            Detector::Cascade(_) => Vec::new(),
        };
        let found = near.iter().find(|other| same_face(&other.bounds, &face.bounds));
        Ok(found.map_or_else(|| align::detector_landmarks(shape), |found| found.landmarks))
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

fn inner_face(chip: &View) -> Result<Mat> {
    let side = DLIB_SIDE as i32 - 2 * CHIP_MARGIN;
    Ok(chip.grey()?.roi(Rect::new(CHIP_MARGIN, CHIP_MARGIN, side, side))?.try_clone()?)
}
