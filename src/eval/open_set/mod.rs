//! Open-set accuracy: how many enrolled people are named, for each share of strangers that is named too.

mod curve;
mod protocol;
mod study;
mod training;

pub use curve::{Answer, Curve};
pub use protocol::{Fold, Rule, RuleResult, charts};
pub use study::{LabelledPerson, Photo, PhotoReader, Study, features};
pub use training::{Corpus, recipe_for};
