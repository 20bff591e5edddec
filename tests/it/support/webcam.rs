//! Real faces and printed photos in front of a webcam, and the ways in which a camera can spoil its frames.

use std::path::{Path, PathBuf};
use std::time::Duration;

use opencv::core::{self, Mat, Size, Vector};
use opencv::prelude::*;
use opencv::{imgcodecs, imgproc};
use rlrc::folders;
use rlrc::proto::{Delivery, Face, Frame, LivenessRule, StreamSetup};

use super::camera::setup;
use super::{Camera, Daemon, footage, text};

/// One person's frames from one sitting.
pub struct Take {
    pub person: String,
    pub path: PathBuf,
}

/// The takes of a `kind`, which is `live` or `print`.
pub fn takes(kind: &str) -> Vec<Take> {
    let of_person = |person: folders::Person| {
        let takes = folders::people(&person.folder).unwrap().into_iter();
        takes.map(move |take| Take { person: person.name.clone(), path: take.folder })
    };
    folders::people(&footage::data("webcam").join(kind)).unwrap().into_iter().flat_map(of_person).collect()
}

impl Take {
    pub fn frames(&self) -> Vec<Mat> {
        if self.path.is_dir() {
            self.files().iter().map(|file| footage::read(file)).collect()
        } else {
            footage::clip(&self.path).0.collect()
        }
    }

    pub fn files(&self) -> Vec<PathBuf> {
        folders::files(&self.path).unwrap()
    }

    /// Enrols every `step`th frame that can be, whomever else it resembles.
    pub fn enroll(&self, daemon: &Daemon, step: usize) {
        let mut command = daemon.command(&["enroll", &self.person, "--face", "largest", "--force"]);
        command.args(self.files().iter().step_by(step)).output().unwrap();
    }
}

/// What is done to frames before they are sent.
#[derive(Clone, Copy, Debug)]
pub enum Treatment {
    None,
    Grey,
    /// Keeps this share of the brightness.
    Dark(f64),
    /// A Gaussian of this deviation, in pixels.
    Blur(f64),
    /// JPEG at this quality.
    Jpeg(i32),
    /// H.264 at 300 kbit/s and 30 frames a second.
    H264,
}

impl Treatment {
    /// The frames as JPEG files.
    pub fn apply(self, frames: &[Mat]) -> Vec<Vec<u8>> {
        match self {
            Self::H264 => Self::None.apply(&through_h264(frames)),
            _ => frames.iter().map(|frame| self.apply_to(frame).unwrap()).collect(),
        }
    }

    fn apply_to(self, frame: &Mat) -> opencv::Result<Vec<u8>> {
        let (mut treated, mut file) = (Mat::default(), Vector::new());
        match self {
            Self::Grey => imgproc::cvt_color_def(frame, &mut treated, imgproc::COLOR_BGR2GRAY)?,
            Self::Dark(share) => frame.convert_to(&mut treated, core::CV_8U, share, 0.0)?,
            Self::Blur(deviation) => {
                imgproc::gaussian_blur_def(frame, &mut treated, Size::default(), deviation)?
            }
            _ => treated = frame.try_clone()?,
        }
        let quality = if let Self::Jpeg(quality) = self { quality } else { 90 };
        let settings = Vector::from_slice(&[imgcodecs::IMWRITE_JPEG_QUALITY, quality]);
        imgcodecs::imencode(".jpg", &treated, &mut file, &settings)?;
        Ok(file.to_vec())
    }
}

fn through_h264(frames: &[Mat]) -> Vec<Mat> {
    let folder = tempfile::tempdir().unwrap();
    write_frames(folder.path(), &Treatment::None.apply(frames));
    let (input, output) = (folder.path().join("%d.jpg"), folder.path().join("clip.mp4"));
    let mut ffmpeg = std::process::Command::new("ffmpeg");
    ffmpeg.args(["-nostdin", "-loglevel", "error", "-r", "30", "-i", text(&input)]);
    ffmpeg.args("-vf crop=trunc(iw/2)*2:trunc(ih/2)*2 -c:v libx264 -preset veryfast -b:v 300k".split(' '));
    assert!(ffmpeg.arg(&output).status().unwrap().success());
    footage::clip(&output).0.collect()
}

pub fn write_frames(folder: &Path, frames: &[Vec<u8>]) {
    std::fs::create_dir_all(folder).unwrap();
    for (index, frame) in frames.iter().enumerate() {
        std::fs::write(folder.join(format!("{index}.jpg")), frame).unwrap();
    }
}

/// The faces in each frame of a new stream, whose frames are `interval` apart.
pub async fn play(
    daemon: &Daemon,
    rule: LivenessRule,
    frames: &[Vec<u8>],
    interval: Duration,
) -> Vec<Vec<Face>> {
    let setup = StreamSetup { liveness: rule.into(), ..setup("door", Delivery::Complete) };
    let (mut camera, mut results) = (Camera::with(&daemon.client(), setup).await.unwrap(), Vec::new());
    for (index, frame) in (0..).zip(frames) {
        camera.send_frame(Frame::encoded(index.into(), interval * index, frame.clone())).await;
        results.push(camera.next().await.unwrap().unwrap().faces);
    }
    results
}
