//! Sightings: the best look at each face that the cameras saw lately.
//!
//! A [`SightingRecorder`] for each stream files portraits in the daemon's one [`SightingLog`].

mod log;
mod recorder;

pub use log::{Sighting, SightingLog};
pub use recorder::SightingRecorder;
