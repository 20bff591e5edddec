//! Readers for dlib's serialised models. They depend on nothing else in the crate, so that they fuzz alone.

mod network;
mod reader;
mod shape;

pub use network::{Convolution, Network};
pub use reader::DlibError;
pub use shape::{Forest, LANDMARKS, Shape, ShapePredictor, Split};
