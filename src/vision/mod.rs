//! Pixels to features: decode, detect, align, judge quality, embed, check liveness.

mod align;
#[cfg(target_arch = "x86_64")]
mod cnn;
mod crop;
mod detect;
mod embed;
mod engine;
mod error;
mod extractor;
mod geometry;
mod impairment;
mod landmarks;
mod liveness;
mod network;
mod picture;
pub mod pixels;
mod quality;
mod ranges;
mod runtime;
mod surroundings;
pub mod video;

pub use align::dlib_chip;
pub use crop::Crop;
pub use detect::{MAX_FACES, Search, same_face};
pub use engine::{Effort, Look, Models, Vision};
pub use error::{Fault, VisionError};
pub use extractor::{Extractor, UnknownExtractor};
pub use geometry::{Bounds, Choice, Detection, Point, Similarity};
pub use impairment::Impairment;
pub use liveness::Finding;
pub use network::Precision;
pub use picture::{MAX_PIXELS, MAX_SIDE, Picture, PixelFormat, Planes, Rotation, Source, View};
pub use quality::{Flaw, Quality};
pub use ranges::{DetectorSurvey, RangeSurvey};
