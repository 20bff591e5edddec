//! A video of a stream with its boxes and names drawn in.

use std::path::{Path, PathBuf};
use std::time::Duration;

use opencv::core::{Mat, Point, Rect, Scalar, Size, Vec3b};
use opencv::prelude::*;
use opencv::{imgproc, videoio};

use super::video::VideoFileError;
use crate::proto::{Face, FaceState, Liveness};
use crate::vision::{Picture, Rotation, Source};

const FONT: i32 = imgproc::FONT_HERSHEY_SIMPLEX;
/// The height of frame at which text and lines have their basic size.
const BASIC_HEIGHT: f64 = 480.0;
/// A longer time without frames is cut to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Writes frames to a video file, which takes the size of the first. Dropping it completes the file.
pub struct Annotator {
    path: PathBuf,
    rate: f64,
    rotation: Rotation,
    output: Option<(videoio::VideoWriter, Size)>,
    /// The place of the last frame, in frames since the origin of the stream's time.
    place: Option<u64>,
}

impl Annotator {
    /// Prepares to write at `rate` frames a second, turning each by `rotation`.
    pub fn new(path: &Path, rate: f64, rotation: Rotation) -> Self {
        Self { path: path.to_owned(), rate, rotation, output: None, place: None }
    }

    /// Appends a picture with its faces marked, as often as it takes to reach `time`, so that the
    /// video plays at its true speed whatever was dropped.
    pub fn write(&mut self, source: Source, time: Duration, faces: &[Face]) -> Result<(), VideoFileError> {
        let place = (time.as_secs_f64() * self.rate).round() as u64;
        let due = self.place.replace(place).map_or(1, |previous| place.saturating_sub(previous));
        let repeats = due.min((LONGEST_PAUSE.as_secs_f64() * self.rate).ceil() as u64);

        let mut picture = Picture::open(source, self.rotation)?;
        let view = picture.view(&picture.bounds(), 1.0)?;
        let [columns, rows] = view.sides().map(|side| side as i32);
        let mut frame = Mat::new_rows_cols_with_bytes::<Vec3b>(rows, columns, view.pixels().as_flattened())?
            .try_clone()?;
        faces.iter().try_for_each(|face| mark(&mut frame, face))?;
        let (writer, size) = match &mut self.output {
            Some(output) => output,
            none => none.insert(create(&self.path, self.rate, frame.size()?)?),
        };
        if frame.size()? != *size {
            imgproc::resize(&std::mem::take(&mut frame), &mut frame, *size, 0.0, 0.0, imgproc::INTER_AREA)?;
        }
        Ok((0..repeats).try_for_each(|_| writer.write(&frame))?)
    }
}

fn create(path: &Path, rate: f64, size: Size) -> Result<(videoio::VideoWriter, Size), VideoFileError> {
    let refused = || VideoFileError::Output(path.to_owned());
    let absolute = std::path::absolute(path).map_err(|_| refused())?;
    let codec = videoio::VideoWriter::fourcc('a', 'v', 'c', '1')?;
    let writer =
        videoio::VideoWriter::new_with_backend(absolute, videoio::CAP_FFMPEG, codec, rate, size, true)?;
    if writer.is_opened()? { Ok((writer, size)) } else { Err(refused()) }
}

fn mark(frame: &mut Mat, face: &Face) -> opencv::Result<()> {
    let (label, colour) = match face.state() {
        // OpenCV's fonts have ASCII only.
        FaceState::Known => (deunicode::deunicode(&face.subject), Scalar::new(90.0, 210.0, 70.0, 0.0)),
        _ if face.liveness() == Liveness::Spoof => ("spoof".to_owned(), Scalar::new(80.0, 80.0, 255.0, 0.0)),
        FaceState::Unknown => ("unknown".to_owned(), Scalar::new(40.0, 170.0, 255.0, 0.0)),
        _ => ("...".to_owned(), Scalar::all(200.0)),
    };
    let zoom = (f64::from(frame.rows()) / BASIC_HEIGHT).max(1.0);
    let (scale, stroke) = (0.55 * zoom, zoom as i32);
    let bounds = face.r#box.unwrap_or_default();
    let outline = Rect::new(bounds.x as i32, bounds.y as i32, bounds.width as i32, bounds.height as i32);
    imgproc::rectangle(frame, outline, colour, 2 * stroke, imgproc::LINE_8, 0)?;

    let mut descent = 0;
    let text = imgproc::get_text_size(&label, FONT, scale, stroke, &mut descent)?;
    let (width, height) = (text.width + 2 * descent, text.height + 2 * descent);
    let corner =
        Point::new((outline.x - stroke).min(frame.cols() - width).max(0), (outline.y - height).max(0));
    imgproc::rectangle(
        frame,
        Rect::new(corner.x, corner.y, width, height),
        colour,
        imgproc::FILLED,
        imgproc::LINE_8,
        0,
    )?;
    let baseline = corner + Point::new(descent, height - descent);
    imgproc::put_text(frame, &label, baseline, FONT, scale, Scalar::all(0.0), stroke, imgproc::LINE_AA, false)
}
