//! What the commands that send pictures share: choosing a face, reading a photo, printing a face.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::output::PrivateFile;
use crate::proto::{self, FaceChoice, FaceState, LARGEST_UPLOAD, Liveness, LivenessRule};

/// The most bytes of pictures in one request, which leaves room for its other fields.
pub const BYTES_A_REQUEST: usize = LARGEST_UPLOAD - (1 << 20);

/// The flags that say which face of a picture is meant.
#[derive(Clone, Copy, clap::Args)]
pub struct FaceFlags {
    /// Take only this face of each picture: center, largest, its number from `detect`, or a box X,Y,WIDTH,HEIGHT
    #[arg(long, value_name = "WHICH", value_parser = which_face)]
    face: Option<WhichFace>,
    /// Each picture is one face, already cropped: detect nothing
    #[arg(long, conflicts_with = "face")]
    cropped: bool,
}

impl FaceFlags {
    /// The value of a request's `face` field.
    pub fn choice(self) -> i32 {
        let choice = match self.face {
            _ if self.cropped => FaceChoice::Cropped,
            Some(WhichFace::Rule(rule)) => rule,
            _ => FaceChoice::Unspecified,
        };
        choice.into()
    }

    /// The value of a request's `face_index` field.
    pub fn index(self) -> Option<u32> {
        if let Some(WhichFace::Index(index)) = self.face { Some(index) } else { None }
    }

    /// The value of a request's `face_box` field.
    pub fn area(self) -> Option<proto::Box> {
        if let Some(WhichFace::In(area)) = self.face { Some(area) } else { None }
    }

    /// Like [`FaceFlags::choice`], for a request that has no other way to choose a face.
    pub fn rule_only(self) -> anyhow::Result<i32> {
        ensure!(self.index().is_none() && self.area().is_none(), "here --face must be center or largest");
        Ok(self.choice())
    }
}

#[derive(Clone, Copy)]
enum WhichFace {
    Rule(FaceChoice),
    Index(u32),
    In(proto::Box),
}

fn which_face(text: &str) -> anyhow::Result<WhichFace> {
    let which = match text {
        "center" => Some(WhichFace::Rule(FaceChoice::Center)),
        "largest" => Some(WhichFace::Rule(FaceChoice::Largest)),
        _ => text.parse().ok().map(WhichFace::Index).or_else(|| proto::Box::parse(text).map(WhichFace::In)),
    };
    which.context("give center, largest, a number from 0, or X,Y,WIDTH,HEIGHT")
}

/// A box as `--json` prints it.
pub fn box_json(proto::Box { x, y, width, height }: proto::Box) -> Value {
    let [x, y, width, height] = [x, y, width, height].map(|pixels| pixels.round() as i32);
    json!({ "x": x, "y": y, "width": width, "height": height })
}

/// A box as people read it.
pub fn box_text(at: proto::Box) -> String {
    format!("{:.0}x{:.0} at {:.0},{:.0}", at.width, at.height, at.x, at.y)
}

/// A liveness rule, as a flag or a file of cameras gives it.
#[derive(Clone, Copy, clap::ValueEnum, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LivenessFlag {
    /// Check nothing
    Off,
    /// Give no name to a picture that is held up to the camera
    Reject,
    /// Give a name only to a face that is seen to be real
    Require,
}

impl LivenessFlag {
    /// The value of a request's `liveness` field. Without a flag, the daemon's default applies.
    pub fn field(flag: Option<Self>) -> i32 {
        let rule = match flag {
            None => LivenessRule::Unspecified,
            Some(Self::Off) => LivenessRule::Off,
            Some(Self::Reject) => LivenessRule::Reject,
            Some(Self::Require) => LivenessRule::Require,
        };
        rule.into()
    }
}

/// How many requests to keep in progress, so that every core of the daemon has work.
pub fn requests_at_once() -> usize {
    std::thread::available_parallelism().map_or(8, |cores| (2 * cores.get()).clamp(8, 64))
}

/// A photo's bytes.
pub fn read_photo(path: &Path) -> anyhow::Result<Vec<u8>> {
    let size = std::fs::metadata(path)?.len();
    ensure!(size <= BYTES_A_REQUEST as u64, "the file is over the limit of {} MB", BYTES_A_REQUEST >> 20);
    Ok(std::fs::read(path)?)
}

/// Makes sure that there is a folder to save faces in.
pub fn create_folder(folder: &Path) -> anyhow::Result<()> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))
}

/// Writes the picture of a face to a file in `folder` that is named by its id, and returns that name.
pub fn save_crop(folder: &Path, id: i64, crop: &[u8]) -> anyhow::Result<String> {
    let extension = if crop.starts_with(b"\x89PNG") { "png" } else { "jpg" };
    let name = format!("{id}.{extension}");
    let mut file = PrivateFile::create(&folder.join(&name))?;
    file.write_all(crop)?;
    file.finish().map(|()| name)
}

/// A face as `--json` prints it.
pub fn face_json(face: &proto::Face) -> Value {
    let known = face.state() == FaceState::Known;
    json!({
        "box": box_json(face.r#box.unwrap_or_default()),
        "state": word(face.state().as_str_name(), "FACE_STATE_"),
        "subject": known.then_some(&face.subject),
        "subject_id": known.then_some(face.subject_id),
        "external_id": super::output::text(&face.external_id),
        "score": known.then_some(face.score),
        "quality": face.quality,
        "liveness": liveness_word(face.liveness()),
    })
}

/// `real`, `spoof` or `unsure`, unless there was no check.
pub fn liveness_word(liveness: Liveness) -> Option<String> {
    (liveness != Liveness::Unspecified).then(|| word(liveness.as_str_name(), "LIVENESS_"))
}

/// A face's name, or else why it has none.
pub fn who(face: &proto::Face) -> String {
    match face.state() {
        FaceState::Known => face.subject.clone(),
        _ if face.liveness() == Liveness::Spoof => "(spoof)".to_owned(),
        state => format!("({})", word(state.as_str_name(), "FACE_STATE_")),
    }
}

/// The word for a protobuf enum's value: `OUTCOME_NO_FACE` is `no_face`.
pub fn word(value: &str, prefix: &str) -> String {
    value.trim_start_matches(prefix).to_lowercase()
}
