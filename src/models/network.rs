//! The two embedding networks that the installer knows, and the calibrations that this release has for them.

use super::manifest::{Channels, Convention, Embedding};

pub(super) const EMBEDDING_FILE: &str = "embedding.onnx";
pub(super) const INT8_FILE: &str = "embedding.int8.onnx";

macro_rules! calibration {
    ($name:literal) => {
        include_bytes!(concat!("../../assets/calibration/", $name, ".json"))
    };
}

/// The calibrations of the pixel features, by extractor. They do not depend on the network.
pub(super) const PIXEL_CALIBRATIONS: [(&str, &[u8]); 4] = [
    ("pixels", calibration!("pixels")),
    ("pixels-normalized", calibration!("pixels-normalized")),
    ("pixels-robust", calibration!("pixels-robust")),
    ("pixels-normalized-robust", calibration!("pixels-normalized-robust")),
];

/// A network that `rlrc models install` can put in the default pack.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum BuiltInNetwork {
    /// Espressif's MobileFaceNet: the default.
    MobileFaceNet,
    /// dlib's ResNet-29: the fallback for machines that cannot download the default.
    ResNet29,
}

impl BuiltInNetwork {
    /// The network whose converted file has this [`Pack::embedding_id`](super::Pack::embedding_id).
    pub fn with_id(id: &str) -> Option<Self> {
        [Self::MobileFaceNet, Self::ResNet29].into_iter().find(|network| network.id() == id)
    }

    /// The id that is stored with its features. A converter whose output changes makes a new one.
    pub fn id(self) -> &'static str {
        match self {
            Self::MobileFaceNet => "128d4fe9abba5936",
            Self::ResNet29 => "7d8374cdece9503d",
        }
    }

    /// The network whose galleries move to this one without being asked to. Nothing moves the other way.
    pub fn predecessor(self) -> Option<Self> {
        (self == Self::MobileFaceNet).then_some(Self::ResNet29)
    }

    pub(super) fn calibration(self) -> &'static [u8] {
        match self {
            Self::MobileFaceNet => calibration!("mobilefacenet"),
            Self::ResNet29 => calibration!("resnet-29"),
        }
    }

    /// Its section of the manifest.
    pub(super) fn description(self) -> Embedding {
        let (convention, int8_file, mean, std) = match self {
            Self::MobileFaceNet => (Convention::Arcface, None, 127.5, 127.5),
            Self::ResNet29 => (Convention::Dlib, Some(INT8_FILE.into()), 0.0, 1.0),
        };
        Embedding { file: EMBEDDING_FILE.into(), int8_file, convention, channels: Channels::Rgb, mean, std }
    }
}
