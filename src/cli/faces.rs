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
    /// Take only this face of each picture
    #[arg(long, value_name = "WHICH")]
    face: Option<crate::vision::Choice>,
    /// Each picture is one face, already cropped: detect nothing
    #[arg(long, conflicts_with = "face")]
    cropped: bool,
}

impl FaceFlags {
    /// The value of a request's `face` field.
    pub fn choice(self) -> i32 {
        let choice = match self.face {
            _ if self.cropped => FaceChoice::Cropped,
            Some(crate::vision::Choice::Center) => FaceChoice::Center,
            Some(crate::vision::Choice::Largest) => FaceChoice::Largest,
            None => FaceChoice::Unspecified,
        };
        choice.into()
    }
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

/// Writes the picture of a face to a file in `folder` that is named by its id.
pub fn save_crop(folder: &Path, id: i64, crop: &[u8]) -> anyhow::Result<()> {
    let extension = if crop.starts_with(b"\x89PNG") { "png" } else { "jpg" };
    let mut file = PrivateFile::create(&folder.join(format!("{id}.{extension}")))?;
    file.write_all(crop)?;
    file.finish()
}

/// A face as `--json` prints it.
pub fn face_json(face: &proto::Face) -> Value {
    let proto::Box { x, y, width, height } = face.r#box.unwrap_or_default();
    let [x, y, width, height] = [x, y, width, height].map(|pixels| pixels.round() as i32);
    let known = face.state() == FaceState::Known;
    json!({
        "box": { "x": x, "y": y, "width": width, "height": height },
        "state": word(face.state().as_str_name(), "FACE_STATE_"),
        "subject": known.then_some(&face.subject),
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
