//! An enrolled person, as a snapshot holds them.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use ndarray::Array2;

use super::corrections::Corrections;
use crate::classify::open_set::Candidate;
use crate::id::{GalleryId, SubjectId};
use crate::name::{Name, Search};
use crate::store::rows;

/// An enrolled person.
pub struct Subject {
    /// Opaque, and never reused.
    pub id: SubjectId,
    /// Others in the gallery have the same name only if their external ids differ.
    pub name: Name,
    /// The name as it is searched and sorted.
    pub(super) folded_name: Arc<str>,
    /// What their organisation knows them by, such as an employee number. It is unique in the gallery.
    pub external_id: Option<Name>,
    /// Whatever else an admin has noted.
    pub metadata: BTreeMap<String, String>,
    /// When they are erased, in microseconds since 1970.
    pub expires: Option<i64>,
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

    /// Whether `search` finds their name, or is their external id.
    pub fn is_found_by(&self, search: &Search) -> bool {
        search.finds(&self.name, &self.folded_name) || self.external_id.as_ref() == Some(search.typed())
    }

    /// The subject as it is stored.
    pub fn row(&self, gallery: GalleryId) -> rows::Subject {
        rows::Subject {
            id: self.id.0,
            gallery_id: gallery.0,
            created: self.created,
            name: self.name.to_string(),
            external_id: self.external_id.as_ref().map(Name::to_string),
            metadata: self.metadata.clone(),
            expires: self.expires,
        }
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
