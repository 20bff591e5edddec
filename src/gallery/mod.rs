//! Immutable snapshots of who is enrolled.
//!
//! A change clones a snapshot, which shares nearly all of its memory, refits the one subject
//! concerned and publishes the result. Readers never wait.

mod corrections;
mod directory;
mod prepared;
mod recipe;
mod snapshot;
mod subject;

use std::sync::Arc;

pub use corrections::samples_of_rejected_face;
pub use directory::Directory;
pub use prepared::PreparedSubject;
pub use recipe::{Recipe, Recipes};
pub use snapshot::{Gallery, Unusable};
pub use subject::{Match, Subject, feature_matrix};

use crate::classify::open_set::StrangerRate;
use crate::id::{GalleryId, SubjectId};
use crate::name::Name;
use crate::store::{StoreError, rows};

/// The gallery that always exists, and is used where none is named.
pub const DEFAULT: &str = "default";

/// Every gallery at one moment.
#[derive(Clone, Default)]
pub struct Galleries {
    by_id: imbl::OrdMap<GalleryId, Arc<Gallery>>,
    ids: imbl::OrdMap<Name, GalleryId>,
}

impl Galleries {
    /// The gallery with this id.
    pub fn get(&self, id: GalleryId) -> Option<&Arc<Gallery>> {
        self.by_id.get(&id)
    }

    /// The gallery with this name.
    pub fn named(&self, name: &str) -> Option<&Arc<Gallery>> {
        self.by_id.get(self.ids.get(name)?)
    }

    /// The galleries in order of name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Arc<Gallery>> {
        self.ids.values().map(|id| &self.by_id[id])
    }

    /// The galleries that `rows` list, with the settings that the rows give. They hold the subjects that
    /// they hold here, and none if they are new.
    pub fn listed(&self, rows: &[rows::Gallery], recipes: &Recipes) -> Result<Self, StoreError> {
        let mut listed = Self::default();
        for row in rows {
            let mut gallery = match self.get(GalleryId(row.id)) {
                Some(gallery) => gallery.clone(),
                None => Arc::new(Gallery::from_row(row, recipes)?),
            };
            let rate = row.stranger_rate.map(StrangerRate::try_from).transpose();
            let rate =
                rate.map_err(|error| StoreError::Damaged(format!("in gallery {}, {error}", row.id)))?;
            if gallery.own_rate != rate {
                Arc::make_mut(&mut gallery).set_own_rate(rate, recipes);
            }
            listed.ids.insert(gallery.name.clone(), gallery.id);
            listed.by_id.insert(gallery.id, gallery);
        }
        Ok(listed)
    }

    /// Takes a subject out of whichever gallery holds it.
    pub fn remove(&mut self, subject: SubjectId) {
        let holder = self.by_id.values().find(|gallery| gallery.subject(subject).is_some());
        if let Some(id) = holder.map(|gallery| gallery.id) {
            Arc::make_mut(&mut self.by_id[&id]).remove(subject);
        }
    }

    /// Fits a subject and puts it in its gallery, in place of its earlier state if any.
    pub fn insert(&mut self, person: &rows::Person) {
        if let Some(subject) = self.prepare(person) {
            self.add(subject);
        }
    }

    /// The slow half of [`Galleries::insert`]. `None` if the person's gallery is not here.
    pub fn prepare(&self, person: &rows::Person) -> Option<PreparedSubject> {
        Some(self.get(GalleryId(person.subject.gallery_id))?.prepare(person))
    }

    /// The other half.
    pub fn add(&mut self, subject: PreparedSubject) {
        if let Some(gallery) = self.by_id.get_mut(&subject.gallery) {
            Arc::make_mut(gallery).add(subject);
        }
    }
}
