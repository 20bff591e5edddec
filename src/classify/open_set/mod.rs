//! Telling enrolled people from strangers.
//!
//! The classifier says which class a probe `y` is nearest to. The open-set score says whether it is
//! near enough:
//!
//! ```text
//! score = s · (−ln r + a · (ln b(y) + ln b(m))) + allowance − poor
//! ```
//!
//! - `r` is the residual of `y` on the class, and `m` the mean of the class's samples.
//! - `b(v)` is the residual of `v` on a background of common faces, as a geometric mean over the
//!   three nearest. Common faces are close to many people, so closeness says less about them.
//! - The allowance belongs to the class. It makes up for having few samples, and takes away a margin
//!   when they all come from one sitting.
//! - `poor` is a margin for a probe and a class that share a flaw, such as a mask.
//!
//! A [`Calibration`] holds the background, and how high strangers score. From that a [`Recognizer`]
//! sets the threshold that keeps to a [`StrangerRate`] at the gallery's present size.

mod calibration;
mod changes;
mod clusters;
mod fitting;
mod margins;
mod person;
mod poor_faces;
mod rate;
mod recipe;
mod recognizer;
mod space;
mod tail;
#[cfg(test)]
pub(crate) mod tests;
mod trials;
mod vectors;

pub use calibration::{Calibration, CalibrationError};
pub use fitting::{FitError, Group, PeopleFeatures, Training};
pub use margins::Margins;
pub use person::{FittedPerson, MAX_RANK, PreparedPerson};
pub use rate::{RateError, StrangerRate};
pub use recipe::ScoreRecipe;
pub use recognizer::{Candidate, Ranking, Recognizer, Shortlist};
