//! One gallery: its subjects, and the recognizer that holds them.

use std::sync::Arc;

use ndarray::ArrayView1;

use super::corrections::Corrections;
use super::prepared::{Features, PreparedSubject};
use super::{Directory, Recipe, Recipes, Subject};
use crate::classify::open_set::{Recognizer, StrangerRate};
use crate::id::{GalleryId, SampleId, SubjectId};
use crate::name::Name;
use crate::store::{StoreError, rows};
use crate::vision::Extractor;

/// One gallery at one moment.
#[derive(Clone)]
pub struct Gallery {
    /// Never reused, so it tells a gallery from an earlier one of the same name.
    pub id: GalleryId,
    /// Unique.
    pub name: Name,
    /// The kind of features, fixed when the gallery is created.
    pub extractor: Extractor,
    /// The share of strangers that it may name, if that is not the daemon's.
    pub own_rate: Option<StrangerRate>,
    /// Its recognizer holds this gallery's subjects.
    recipe: Result<Recipe, Arc<str>>,
    subjects: Directory,
    samples: usize,
    /// The subjects with features of another model, who are left out of the recognizer.
    foreign: imbl::OrdSet<SubjectId>,
    /// Those of them whose features are of the model's predecessor.
    outdated: imbl::OrdSet<SubjectId>,
}

/// Why a gallery can be listed and pruned but cannot recognise or enrol anyone.
#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    /// It holds the reason, which is for the operator, since it names the pack's folder.
    #[error("the daemon's pack has no usable calibration for this kind of features")]
    Uncalibrated(Arc<str>),
    #[error("gallery {0:?} was enrolled with another model pack, and needs a refit")]
    OtherPack(String),
    #[error(
        "gallery {gallery:?} is moving to the new network, with {left} of {of} people to go: try again soon"
    )]
    Upgrading { gallery: String, left: usize, of: usize },
}

impl Gallery {
    /// A gallery with nobody in it. `recipe` is the pack's for `extractor`, or why the pack has none.
    pub fn new(id: GalleryId, name: Name, extractor: Extractor, recipe: Result<Recipe, Arc<str>>) -> Self {
        let subjects = Directory::default();
        let (foreign, outdated) = (imbl::OrdSet::new(), imbl::OrdSet::new());
        Self { id, name, extractor, own_rate: None, recipe, subjects, samples: 0, foreign, outdated }
    }

    pub(super) fn from_row(row: &rows::Gallery, recipes: &Recipes) -> Result<Self, StoreError> {
        let unknown = |_| StoreError::Damaged(format!("gallery {} has features of an unknown kind", row.id));
        let extractor = row.extractor.parse().map_err(unknown)?;
        Ok(Self::new(GalleryId(row.id), Name::stored(&row.name), extractor, recipes.get(extractor)))
    }

    /// Gives it a stranger rate of its own, or with `None` that of `recipes`.
    pub(super) fn set_own_rate(&mut self, rate: Option<StrangerRate>, recipes: &Recipes) {
        self.own_rate = rate;
        if let (Ok(own), Ok(usual)) = (&mut self.recipe, recipes.get(self.extractor)) {
            own.recognizer.set_rate(rate.unwrap_or(usual.recognizer.rate()));
        }
    }

    /// The share of strangers that it may name, unless the pack cannot recognise its kind of features.
    pub fn stranger_rate(&self) -> Option<StrangerRate> {
        self.recipe.as_ref().ok().map(|recipe| recipe.recognizer.rate())
    }

    /// The gallery's model and recognizer. Features of different models are never compared, so a
    /// gallery that holds another's has none.
    pub fn recipe(&self) -> Result<&Recipe, Unusable> {
        let recipe = self.recipe.as_ref().map_err(|reason| Unusable::Uncalibrated(reason.clone()))?;
        if self.is_upgrading() {
            let (left, of) = (self.outdated.len(), self.subject_count());
            return Err(Unusable::Upgrading { gallery: self.name.to_string(), left, of });
        }
        if self.needs_refit() { Err(Unusable::OtherPack(self.name.to_string())) } else { Ok(recipe) }
    }

    /// The recognizer that holds this gallery's subjects.
    pub fn recognizer(&self) -> Result<&Recognizer, Unusable> {
        Ok(&self.recipe()?.recognizer)
    }

    /// Whether it holds features that the daemon's pack did not compute.
    pub fn needs_refit(&self) -> bool {
        !self.foreign.is_empty()
    }

    /// The subjects who have such features.
    pub fn foreign_subjects(&self) -> &imbl::OrdSet<SubjectId> {
        &self.foreign
    }

    /// Those of them whom the daemon moves to its network by itself.
    pub fn subjects_to_upgrade(&self) -> &imbl::OrdSet<SubjectId> {
        &self.outdated
    }

    /// Whether the daemon has subjects left to move.
    pub fn is_upgrading(&self) -> bool {
        !self.outdated.is_empty()
    }

    /// How many people it holds.
    pub fn subject_count(&self) -> usize {
        self.subjects.iter().len()
    }

    /// How many samples they have in all.
    pub fn sample_count(&self) -> usize {
        self.samples
    }

    /// The subject with this id.
    pub fn subject(&self, id: SubjectId) -> Option<&Arc<Subject>> {
        self.subjects.get(id)
    }

    /// Everyone in it.
    pub fn subjects(&self) -> &Directory {
        &self.subjects
    }

    /// Whether an admin has said that the face in `probe` is not this subject.
    pub fn bars(&self, subject: SubjectId, probe: ArrayView1<f32>) -> bool {
        self.corrections(subject).is_some_and(|(faces, recognizer)| faces.bar(probe, recognizer))
    }

    /// The corrections that say that the face in `probe` is not this subject. One may be listed twice.
    pub fn corrections_against(&self, subject: SubjectId, probe: ArrayView1<f32>) -> Vec<SampleId> {
        let corrections = self.corrections(subject);
        corrections.map_or(Vec::new(), |(faces, recognizer)| faces.against(probe, recognizer))
    }

    fn corrections(&self, subject: SubjectId) -> Option<(&Corrections, &Recognizer)> {
        Some((self.subject(subject)?.corrections.as_deref()?, self.recognizer().ok()?))
    }

    /// Whether a face, compared with this subject alone, is accepted as them.
    pub fn accepts(&self, subject: SubjectId, probe: ArrayView1<f32>) -> bool {
        let verified = self.recognizer().ok().and_then(|recognizer| recognizer.verify(subject.0, probe));
        verified.is_some_and(|(_, accepted)| accepted) && !self.bars(subject, probe)
    }

    /// Fits a subject and adds it, in place of its earlier state if any.
    pub fn insert(&mut self, person: &rows::Person) {
        self.add(self.prepare(person));
    }

    /// The slow half of [`Gallery::insert`]. The result does not depend on who is enrolled.
    pub(super) fn prepare(&self, person: &rows::Person) -> PreparedSubject {
        PreparedSubject::new(person, self.recipe.as_ref().ok())
    }

    /// The other half.
    pub(super) fn add(&mut self, PreparedSubject { mut subject, features, .. }: PreparedSubject) {
        if let Some(earlier) = self.remove(subject.id) {
            let renamed = earlier.name != subject.name;
            subject.former_name =
                if renamed { Some(earlier.name.clone()) } else { earlier.former_name.clone() };
        }
        match (features, &mut self.recipe) {
            (Features::Fitted(person), Ok(recipe)) => recipe.recognizer.add(person),
            (Features::Foreign, _) => _ = self.foreign.insert(subject.id),
            (Features::Outdated, _) => {
                self.foreign.insert(subject.id);
                self.outdated.insert(subject.id);
            }
            _ => {}
        }
        self.samples += subject.samples;
        self.subjects.insert(Arc::new(subject));
    }

    /// Takes a subject out, and returns it if it was there.
    pub fn remove(&mut self, id: SubjectId) -> Option<Arc<Subject>> {
        let subject = self.subjects.remove(id)?;
        self.samples -= subject.samples;
        self.foreign.remove(&id);
        self.outdated.remove(&id);
        if let Ok(recipe) = &mut self.recipe {
            recipe.recognizer.remove(id.0);
        }
        Some(subject)
    }
}
