//! From pictures to identities: worker pools, tracks, identity over time and enrolment review.

mod announced;
pub mod camera;
mod face;
mod liveness;
pub mod person;
mod pool;
pub mod review;
mod search;
pub mod still;
pub mod tracker;

pub use face::{Face, Faces, Verdict};
pub use liveness::{Liveness, LivenessEvidence, LivenessRule};
pub use pool::{Pool, Worker, catch_panic};
pub use search::Searcher;

/// Gives this module's metrics their help texts.
pub fn describe_metrics() {
    face::describe_metrics();
    pool::describe_metrics();
    crate::stage::describe_metrics();
}
