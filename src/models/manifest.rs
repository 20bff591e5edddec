//! `pack.toml`: which file is which part, and how to feed the embedding network.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::PackError;
use super::error::at;

pub(super) const MANIFEST_FILE: &str = "pack.toml";
pub(super) const FORMAT: u32 = 1;

/// Paths are relative to the pack's folder.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Manifest {
    pub format: u32,
    /// The pack that supplies [`Manifest::common`] when this one has none.
    pub base: Option<PathBuf>,
    pub common: Option<Common>,
    pub embedding: Embedding,
}

/// The parts that every embedding network is used with.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Common {
    pub detector_kind: DetectorKind,
    pub detector: PathBuf,
    pub landmarks: PathBuf,
    pub runtime: Option<PathBuf>,
    /// Absent if the networks could not be downloaded, or an earlier release installed the pack.
    pub liveness: Option<LivenessModel>,
}

/// The networks that tell a face from a picture of one. A face's score is the mean of the probabilities that
/// they give it of being real.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct LivenessModel {
    /// The second is asked only if the first is not certain.
    pub networks: [LivenessNetwork; 2],
    /// What the scores mean.
    pub thresholds: LivenessThresholds,
}

/// One liveness network.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct LivenessNetwork {
    /// The ONNX graph.
    pub file: PathBuf,
    /// The size of the area that it sees, as a multiple of the face's box.
    pub context: f64,
}

/// Scores from 0 to 1, in rising order.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct LivenessThresholds {
    /// A lower score in a clear picture shows a print.
    pub spoof: f64,
    /// A lower score suggests a print. In a poor picture, it must be nearer to `spoof` than to this.
    pub suspect: f64,
    /// This score or more shows a real face.
    pub real: f64,
    /// The first network's probability stands as the score if it is this high.
    pub certain: f64,
}

/// Which face detector a pack holds.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DetectorKind {
    /// The default.
    Yunet,
    /// OpenCV's Haar cascade, for machines that cannot obtain YuNet.
    Cascade,
}

/// An embedding network, and the input that it expects: `(pixel - mean) / std`, as `1 x 3 x side x side`.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Embedding {
    /// The ONNX graph.
    pub file: PathBuf,
    /// A quantised copy for video.
    pub int8_file: Option<PathBuf>,
    /// How faces are aligned.
    pub convention: Convention,
    /// The order of the colour planes.
    pub channels: Channels,
    /// Subtracted from pixel values of 0 to 255.
    pub mean: f32,
    /// Divides the difference.
    pub std: f32,
}

/// The size of a network's input, and where the face lies in it.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Convention {
    /// 150x150, by dlib's five landmarks at padding 0.25.
    Dlib,
    /// 112x112, by the eyes, the nose and the corners of the mouth.
    Arcface,
}

/// The order of a network's colour planes.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Channels {
    /// Red first.
    Rgb,
    /// Blue first.
    Bgr,
}

impl Manifest {
    /// Reads and checks the manifest of the pack in `dir`.
    pub fn read(dir: &Path) -> Result<Self, PackError> {
        let path = dir.join(MANIFEST_FILE);
        let text = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Err(PackError::Missing(dir.to_owned()));
            }
            other => other.map_err(at(&path))?,
        };
        Self::parse(&text).map_err(|reason| PackError::Manifest { path, reason })
    }

    fn parse(text: &str) -> Result<Self, String> {
        let manifest: Self = toml::from_str(text).map_err(|error| error.to_string())?;
        let Embedding { mean, std, .. } = manifest.embedding;
        if manifest.format != FORMAT {
            Err(format!("its format is {}, and this release reads format {FORMAT}", manifest.format))
        } else if !(mean.is_finite() && std.is_finite() && std > 0.0) {
            Err(format!("`mean` must be a number and `std` a positive one, but they are {mean} and {std}"))
        } else if manifest.base.is_some() && manifest.common.is_some() {
            Err("give either `base` or [common], not both".into())
        } else {
            Ok(manifest)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OWN: &str = "format = 1\n[embedding]\nfile = 'net.onnx'\nconvention = 'arcface'\n\
                       channels = 'rgb'\nmean = 127.5\nstd = 128\n";

    #[test]
    fn reads_a_manifest_saved_on_windows() {
        let manifest = Manifest::parse(&format!("\u{feff}{}", OWN.replace('\n', "\r\n"))).unwrap();
        assert_eq!((manifest.embedding.convention, manifest.embedding.std), (Convention::Arcface, 128.0));
    }

    #[test]
    fn each_refusal_names_its_cause() {
        for (text, cause) in [
            (format!("{OWN}colour = 'rgb'"), "colour"),
            (format!("version = 2\n{OWN}"), "version"),
            (OWN.replace("mean = 127.5\n", ""), "mean"),
            (OWN.replace("128", "0"), "std"),
            (OWN.replace("format = 1", "format = 2"), "format is 2"),
            (OWN.replace("arcface", "facenet"), "facenet"),
        ] {
            let error = Manifest::parse(&text).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
