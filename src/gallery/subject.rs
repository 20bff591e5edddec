//! An enrolled person, as a snapshot holds them.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use ndarray::Array2;

use super::corrections::Corrections;
use crate::classify::open_set::Candidate;
use crate::id::SubjectId;
use crate::name::Name;
use crate::store::rows;

/// An enrolled person.
pub struct Subject {
    /// Opaque, and never reused.
    pub id: SubjectId,
    /// Unique in its gallery.
    pub name: Name,
    /// The name before its latest renaming in this run of the daemon, for the event that takes it back.
    pub former_name: Option<Name>,
    /// Microseconds since 1970.
    pub created: i64,
    /// How many samples it has.
    pub samples: usize,
    pub(super) corrections: Option<Box<Corrections>>,
}

impl Subject {
    /// Whether an admin has said of any face that it is not theirs.
    pub fn has_corrections(&self) -> bool {
        self.corrections.is_some()
    }

    /// A number that changes when the name does.
    pub fn name_digest(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(&self.name)
    }
}

/// A subject whom a face matches or resembles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Match {
    /// Who.
    pub subject: SubjectId,
    /// The open-set score. Higher is better.
    pub score: f32,
}

impl From<&Candidate> for Match {
    fn from(candidate: &Candidate) -> Self {
        Self { subject: SubjectId(candidate.class), score: candidate.score }
    }
}

/// The samples' features, one a row. Each must have `dimensions` of them, or none and so no row.
pub fn feature_matrix<'a>(samples: impl Iterator<Item = &'a rows::Sample>, dimensions: usize) -> Array2<f32> {
    let values = samples.map(|sample| &sample.features[..]).collect::<Vec<_>>().concat();
    Array2::from_shape_vec((values.len() / dimensions, dimensions), values)
        .expect("the rows are equally long")
}
