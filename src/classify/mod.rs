//! Classification by linear regression: LRC, RLRC 1 and RLRC 2. Pure maths, with no I/O.
//!
//! A class is the span of its samples `X`. The residual of a probe `y` on it is the root of the
//! ridge objective:
//!
//! ```text
//! r² = min_b ‖y − Xb‖² + λ‖b‖² = yᵀy − yᵀX(XᵀX + λI)⁻¹Xᵀy
//! ```
//!
//! The `K` classes with the smallest `r` form the shortlist. The leave-one-class-out residual `l`
//! of a shortlisted class is the residual of `y` on all the other shortlisted classes together.
//! A [`Method`] orders the shortlist by `r`, by `l` or by both.

mod class;
mod classifier;
mod compact;
mod gram;
mod leave_out;
pub(crate) mod linalg;
mod occlusion;
pub mod open_set;
mod samples;
mod settings;
mod simd;
mod subspaces;
#[cfg(test)]
mod tests;
mod vectors;

pub use class::Class;
pub use classifier::{Classifier, Ranked};
pub use compact::FirstPass;
pub use settings::{Method, Ridge, Settings, SettingsError, ShortlistSize};
pub use vectors::{normalize, squared_distance, unit};

/// The caller's name for a class. Ties between classes go to the smaller one.
pub type ClassId = i64;
