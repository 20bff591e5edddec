//! A video of a stream with its boxes and names drawn in.

use std::path::{Path, PathBuf};
use std::time::Duration;

use ffmpeg_next::frame;
use opencv::core::{Mat, Point, Rect, Scalar, Vec3b};
use opencv::imgproc;
use opencv::prelude::*;

use super::video_writer::VideoWriter;
use crate::proto::{Face, FaceState, Liveness};
use crate::vision::video::convert;
use crate::vision::{Picture, Rotation, Source, VisionError};

const FONT: i32 = imgproc::FONT_HERSHEY_SIMPLEX;
/// The height of frame at which text and lines have their basic size.
const BASIC_HEIGHT: f64 = 480.0;
/// A longer time without frames is cut to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The video cannot be written.
#[derive(Debug, thiserror::Error)]
pub enum AnnotateError {
    #[error(
        "cannot write a video to {} ({cause}): check the folder, and end the name in .mp4, .mkv or .avi",
        path.display()
    )]
    Output { path: PathBuf, cause: ffmpeg_next::Error },
    #[error("OpenCV: {0}")]
    OpenCv(#[from] opencv::Error),
    #[error(transparent)]
    Picture(#[from] VisionError),
}

/// Writes frames to a video file, which takes the size of the first. Dropping it completes the file.
pub struct Annotator {
    path: PathBuf,
    rate: f64,
    rotation: Rotation,
    output: Option<VideoWriter>,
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
    pub fn write(&mut self, source: Source, time: Duration, faces: &[Face]) -> Result<(), AnnotateError> {
        let place = (time.as_secs_f64() * self.rate).round() as u64;
        let due = self.place.replace(place).map_or(1, |previous| place.saturating_sub(previous));
        let repeats = due.min((LONGEST_PAUSE.as_secs_f64() * self.rate).ceil() as u64);

        let mut picture = Picture::open(source, self.rotation)?;
        let view = picture.view(&picture.bounds(), 1.0)?;
        let [columns, rows] = view.sides().map(|side| side as i32);
        let mut frame = Mat::new_rows_cols_with_bytes::<Vec3b>(rows, columns, view.pixels().as_flattened())?
            .try_clone()?;
        faces.iter().try_for_each(|face| mark(&mut frame, face))?;
        let marked = convert::from_bgr(frame.data_bytes()?, view.sides());
        self.append(&marked, repeats)
            .map_err(|cause| AnnotateError::Output { path: self.path.clone(), cause })
    }

    /// Completes the file, and says if that fails.
    pub fn finish(self) -> Result<(), AnnotateError> {
        let outcome = self.output.map_or(Ok(()), |mut writer| writer.finish());
        outcome.map_err(|cause| AnnotateError::Output { path: self.path, cause })
    }

    fn append(&mut self, picture: &frame::Video, repeats: u64) -> Result<(), ffmpeg_next::Error> {
        let writer = match &mut self.output {
            Some(writer) => writer,
            none => {
                none.insert(VideoWriter::create(&self.path, self.rate, [picture.width(), picture.height()])?)
            }
        };
        writer.write(picture, repeats)
    }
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
