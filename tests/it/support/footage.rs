//! Pictures and clips for tests and benchmarks of vision, made from the evaluation data.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use opencv::core::{self, CV_8UC3, CV_16SC3, Mat, Rect, Scalar, Size, Vector};
use opencv::prelude::*;
use opencv::{imgcodecs, imgproc};
use rlrc::folders;
use rlrc::ingest::VideoFile;
use rlrc::models::{DEFAULT_PACK, Pack};
use rlrc::vision::{Models, Picture, PixelFormat, Rotation, Source, Vision};

/// The side of an LFW photo, whose middle is the middle of a face about 95 pixels wide.
pub const PORTRAIT_SIDE: i32 = 250;

/// A path in the evaluation data.
pub fn data(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data").join(path)
}

/// The installed default pack's folder.
pub fn default_pack() -> PathBuf {
    let models = std::env::var_os("RLRC_MODELS_DIR").expect("RLRC_MODELS_DIR holds an installed pack");
    Path::new(&models).join(DEFAULT_PACK)
}

/// Vision with the default pack.
pub fn vision() -> Vision {
    static MODELS: LazyLock<Arc<Models>> =
        LazyLock::new(|| Models::load(&Pack::open(&default_pack()).unwrap()).unwrap());
    Vision::new(&MODELS).unwrap()
}

/// The photos under a folder of the evaluation data, person by person.
pub fn photos(folder: &str) -> Vec<Vec<PathBuf>> {
    folders::people(&data(folder))
        .unwrap()
        .iter()
        .map(|person| folders::files(&person.folder).unwrap())
        .collect()
}

/// An image file as BGR.
pub fn read(path: &Path) -> Mat {
    imgcodecs::imread_def(path.to_str().unwrap()).unwrap()
}

/// One LFW photo each of `count` people, all of which show one face only.
pub fn portraits(count: usize) -> Vec<Mat> {
    let mut vision = vision();
    let firsts = photos("lfw/enroll").into_iter().map(|person| read(&person[0]));
    firsts.filter(|photo| vision.detect(&mut raw(photo)).unwrap().len() == 1).take(count).collect()
}

/// A clip's frames, and their rate.
pub fn clip(path: &Path) -> (impl Iterator<Item = Mat> + use<>, f64) {
    let mut video = VideoFile::open(path).unwrap();
    let rate = video.rate();
    let frames = std::iter::from_fn(move || {
        let mut picture = Picture::open(video.next_picture()?.pixels().unwrap(), Rotation::None).unwrap();
        let view = picture.view(&picture.bounds(), 1.0).unwrap();
        let [columns, rows] = view.sides().map(|side| side as i32);
        let bytes = view.pixels().as_flattened();
        Some(Mat::new_rows_cols_with_bytes::<core::Vec3b>(rows, columns, bytes).unwrap().try_clone().unwrap())
    });
    (frames, rate)
}

/// The signers' clips, person by person.
pub fn signers() -> Vec<Vec<PathBuf>> {
    let people = folders::people(&data("clips/signers")).unwrap();
    people.iter().map(|person| folders::media(&person.folder).unwrap()).collect()
}

/// A plain grey picture.
pub fn wall(width: i32, height: i32) -> Mat {
    Mat::new_rows_cols_with_default(height, width, CV_8UC3, Scalar::all(120.0)).unwrap()
}

/// `image`, stretched to a size.
pub fn resized(image: &Mat, width: i32, height: i32) -> Mat {
    let filter = if width < image.cols() { imgproc::INTER_AREA } else { imgproc::INTER_LINEAR };
    let mut result = Mat::default();
    imgproc::resize(image, &mut result, Size::new(width, height), 0.0, 0.0, filter).unwrap();
    result
}

/// The middle of `image`.
pub fn middle(image: &Mat, width: i32, height: i32) -> Mat {
    let part = Rect::new((image.cols() - width) / 2, (image.rows() - height) / 2, width, height);
    image.roi(part).unwrap().try_clone().unwrap()
}

/// `scene`, with `image` pasted around a point.
pub fn pasted(mut scene: Mat, image: &Mat, [x, y]: [i32; 2]) -> Mat {
    let place = Rect::new(x - image.cols() / 2, y - image.rows() / 2, image.cols(), image.rows());
    image.copy_to(&mut scene.roi_mut(place).unwrap()).unwrap();
    scene
}

/// `image` with Gaussian sensor noise, from OpenCV's seeded generator.
pub fn noisy(image: &Mat, deviation: f64) -> Mat {
    let mut noise = Mat::new_size_with_default(image.size().unwrap(), CV_16SC3, Scalar::default()).unwrap();
    core::randn(&mut noise, &Scalar::all(0.0), &Scalar::all(deviation)).unwrap();
    let mut result = Mat::default();
    core::add(image, &noise, &mut result, &core::no_array(), CV_8UC3).unwrap();
    result
}

/// `image` as a JPEG file of quality 90.
pub fn jpeg_source(image: &Mat) -> Source {
    let (mut file, settings) = (Vector::new(), Vector::from_slice(&[imgcodecs::IMWRITE_JPEG_QUALITY, 90]));
    imgcodecs::imencode(".jpg", image, &mut file, &settings).unwrap();
    Source::Encoded(file.to_vec().into())
}

/// `image`, whose sides must be even, as a raw I420 frame.
pub fn i420_source(image: &Mat) -> Source {
    let mut planes = Mat::default();
    imgproc::cvt_color_def(image, &mut planes, imgproc::COLOR_BGR2YUV_I420).unwrap();
    raw_source(PixelFormat::I420, image, &planes)
}

/// `image`, as a camera would send it in JPEG.
pub fn jpeg(image: &Mat) -> Picture {
    Picture::open(jpeg_source(image), Rotation::None).unwrap()
}

/// `image`, exactly.
pub fn raw(image: &Mat) -> Picture {
    Picture::open(raw_source(PixelFormat::Bgr, image, image), Rotation::None).unwrap()
}

/// An image file.
pub fn open(path: &Path) -> Picture {
    Picture::open(Source::Encoded(std::fs::read(path).unwrap().into()), Rotation::None).unwrap()
}

fn raw_source(format: PixelFormat, image: &Mat, pixels: &Mat) -> Source {
    let data = pixels.data_bytes().unwrap().to_vec().into();
    Source::Raw { format, width: image.cols() as u32, height: image.rows() as u32, stride: 0, data }
}
