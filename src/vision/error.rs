//! What can go wrong with a picture, and whose fault it is.

use super::picture::{LayoutError, MAX_PIXELS, MAX_SIDE};
use super::pixels::PixelsError;
use crate::models::PackError;

const ACCEPTED: &str = "JPEG, HEIC, PNG, WebP, BMP, TIFF or PNM";

/// A picture cannot be used, or the models failed.
#[derive(Debug, thiserror::Error)]
pub enum VisionError {
    /// There are no bytes, or the image has no pixels.
    #[error("the image is empty")]
    Empty,
    /// The bytes start like no known image.
    #[error("not an image in a known format: use {ACCEPTED}")]
    UnknownFormat,
    /// The format is recognised, but not read.
    #[error("{format} images are not supported: convert to {ACCEPTED}, for example with `{command}`")]
    Unsupported { format: &'static str, command: &'static str },
    /// The file starts well, but cannot be decoded.
    #[error("the {0} image is damaged or cut short")]
    Damaged(&'static str),
    /// The header declares more pixels than are decoded.
    #[error(
        "the image is {width}x{height}: the limit is {} megapixels, and {MAX_SIDE} pixels a side",
        MAX_PIXELS / 1_000_000
    )]
    TooLarge { width: u64, height: u64 },
    /// A raw frame's description does not fit its bytes.
    #[error(transparent)]
    Layout(#[from] LayoutError),
    /// A face's box is empty or misses the picture.
    #[error("the face's box lies outside the image")]
    Outside,
    /// The pack cannot be read.
    #[error(transparent)]
    Pack(#[from] PackError),
    /// ONNX Runtime cannot be loaded, or cannot run a network.
    #[error("ONNX Runtime: {0}")]
    Runtime(String),
    /// Pixel features cannot be computed.
    #[error(transparent)]
    Pixels(#[from] PixelsError),
    /// The library that reads the rarer formats is missing or damaged. It holds the loader's message.
    #[error("OpenCV's image codecs cannot be loaded, so only JPEG and HEIC are read: {0}")]
    NoCodecs(String),
    /// Pixels cannot be written in this format.
    #[error("the picture cannot be saved as {0}")]
    Unencodable(&'static str),
    /// OpenCV raised an exception.
    #[error("OpenCV: {0}")]
    OpenCv(#[from] opencv::Error),
}

/// Who can put an error right.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Fault {
    /// The client sent something malformed.
    BadInput,
    /// The client passed a stated limit.
    TooLarge,
    /// The daemon or its models failed.
    Internal,
}

impl VisionError {
    /// Who can put this error right.
    pub fn fault(&self) -> Fault {
        match self {
            Self::Empty
            | Self::UnknownFormat
            | Self::Unsupported { .. }
            | Self::Damaged(_)
            | Self::Layout(_)
            | Self::Outside => Fault::BadInput,
            Self::TooLarge { .. } => Fault::TooLarge,
            Self::Pack(_)
            | Self::Runtime(_)
            | Self::Pixels(_)
            | Self::NoCodecs(_)
            | Self::Unencodable(_)
            | Self::OpenCv(_) => Fault::Internal,
        }
    }
}

impl<R> From<ort::Error<R>> for VisionError {
    fn from(error: ort::Error<R>) -> Self {
        Self::Runtime(error.to_string())
    }
}

pub(super) type Result<T> = std::result::Result<T, VisionError>;
