//! Measures accuracy on folders of faces, with the daemon's own features and classifier.

mod algorithm;
mod baselines;
mod covering;
pub mod dataset;
mod error;
mod features;
pub mod liveness;
pub mod open_set;
pub mod plot;
pub mod report;
mod sweep;
pub mod synthetic;

pub use algorithm::Algorithm;
pub use covering::Covering;
pub use error::EvalError;
pub use features::PixelMode;
pub use sweep::Sweep;
