//! The rules for a subject's name, external id, metadata and expiry, whether they are new or changed.

use std::collections::BTreeMap;

use super::expiry::in_future;
use super::limits::{MAX_METADATA_BYTES, MAX_METADATA_ENTRIES, at_most};
use super::{Error, SubjectRef};
use crate::gallery::Gallery;
use crate::name::Name;
use crate::store::rows;

/// What a request sets. Whatever it leaves out stays as it is.
#[derive(Clone, Default)]
pub struct SubjectEdit {
    /// The name.
    pub name: Option<String>,
    /// The external id. An empty one removes it.
    pub external_id: Option<String>,
    /// Entries of the metadata. An empty value removes its key.
    pub metadata: BTreeMap<String, String>,
    /// When the subject is erased, in microseconds since 1970, or `Some(None)` for never.
    pub expires: Option<Option<i64>>,
}

impl SubjectEdit {
    /// The row, still without an id, of a new subject who has these details and is called as `subject` says.
    pub(super) fn new_row(&self, subject: SubjectRef, gallery: &Gallery) -> Result<rows::Subject, Error> {
        let (name, external_id) = (Some(subject.name.to_owned()), Some(subject.external_id.to_owned()));
        let blank = rows::Subject { gallery_id: gallery.id.0, created: rows::now(), ..Default::default() };
        Self { name, external_id, ..self.clone() }.applied_to(&blank, gallery)
    }

    /// `old` with the edit made, if `gallery` allows the result.
    pub(super) fn applied_to(self, old: &rows::Subject, gallery: &Gallery) -> Result<rows::Subject, Error> {
        let mut row = old.clone();
        if let Some(name) = self.name {
            row.name = Name::parse("subject's name", &name)?.to_string();
        }
        if let Some(external_id) = self.external_id {
            row.external_id = Name::optional("external id", &external_id)?.map(|id| id.to_string());
        }
        if let Some(expires) = self.expires {
            row.expires = in_future(expires)?;
        }
        for (key, value) in self.metadata {
            row.metadata.insert(Name::parse("metadata key", &key)?.to_string(), value);
        }
        row.metadata.retain(|_, value| !value.is_empty());
        check_metadata(&row.metadata)?;
        if (&row.name, &row.external_id) != (&old.name, &old.external_id) {
            check_distinct(&row, gallery)?;
        }
        Ok(row)
    }
}

pub(super) fn check_metadata(metadata: &BTreeMap<String, String>) -> Result<(), Error> {
    at_most(MAX_METADATA_ENTRIES, "entries of metadata", metadata.len())?;
    let bytes = metadata.iter().map(|(key, value)| key.len() + value.len()).sum();
    at_most(MAX_METADATA_BYTES, "bytes of metadata", bytes)
}

/// Refuses a subject who could not be told from another: by an external id, or else by their name.
fn check_distinct(row: &rows::Subject, gallery: &Gallery) -> Result<(), Error> {
    if let Some(external_id) = &row.external_id {
        return match gallery.subjects().with_external_id(external_id).filter(|other| other.id.0 != row.id) {
            Some(_) => Err(Error::Exists("subject with the external id", external_id.clone())),
            None => Ok(()),
        };
    }
    let others = gallery.subjects().named_like(&row.name).into_iter().filter(|other| other.id.0 != row.id);
    match others.max_by_key(|other| *other.name == row.name) {
        Some(other) if *other.name == row.name => Err(Error::Exists("subject", row.name.clone())),
        Some(other) => Err(Error::SimilarName { existing: other.name.clone(), new: Name::stored(&row.name) }),
        None => Ok(()),
    }
}
