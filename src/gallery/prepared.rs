//! The slow half of putting a person in a gallery. It changes nothing, so several threads can do it at once.

use super::corrections::Corrections;
use super::{Recipe, Subject, feature_matrix};
use crate::classify::open_set::PreparedPerson;
use crate::id::{GalleryId, SubjectId};
use crate::name::{self, Name};
use crate::store::rows;

/// A subject who has been fitted, and is ready to be added to their gallery.
pub struct PreparedSubject {
    pub(super) gallery: GalleryId,
    pub(super) subject: Subject,
    pub(super) features: Features,
}

/// What a subject's features are good for.
pub(super) enum Features {
    /// They have none, or the pack has no recipe for them.
    Missing,
    /// Another model made some.
    Foreign,
    /// Likewise, and that model is the predecessor of the gallery's.
    Outdated,
    Fitted(PreparedPerson),
}

impl PreparedSubject {
    /// Fits `person` with the recipe of their gallery, if the pack has one.
    pub(super) fn new(person: &rows::Person, recipe: Option<&Recipe>) -> Self {
        let features = recipe.map_or(Features::Missing, |recipe| Features::of(person, recipe));
        let comparable = recipe.filter(|_| !matches!(features, Features::Foreign | Features::Outdated));
        let subject = Subject {
            id: SubjectId(person.subject.id),
            name: Name::stored(&person.subject.name),
            folded_name: name::folded(&person.subject.name).into(),
            external_id: person.subject.external_id.as_deref().map(Name::stored),
            metadata: person.subject.metadata.clone(),
            expires: person.subject.expires,
            created: person.subject.created,
            samples: own_samples(person).count(),
            corrections: comparable.and_then(|recipe| Corrections::of(person, recipe.dimensions)),
            former_name: None,
        };
        Self { gallery: GalleryId(person.subject.gallery_id), subject, features }
    }
}

impl Features {
    fn of(person: &rows::Person, Recipe { model, predecessor, dimensions, recognizer }: &Recipe) -> Self {
        let fits = |sample: &rows::Sample| {
            sample.model == **model && [0, *dimensions].contains(&sample.features.len())
        };
        if !person.samples.iter().all(fits) {
            let can_move = |sample: &rows::Sample| fits(sample) || Some(&*sample.model) == *predecessor;
            return if person.samples.iter().all(can_move) { Self::Outdated } else { Self::Foreign };
        }
        if !own_samples(person).any(rows::Sample::has_features) {
            return Self::Missing;
        }
        let fitted = recognizer.fit(feature_matrix(own_samples(person), *dimensions).view());
        Self::Fitted(recognizer.prepare(person.subject.id, fitted))
    }
}

fn own_samples(person: &rows::Person) -> impl Iterator<Item = &rows::Sample> {
    person.samples.iter().filter(|sample| !sample.rejected)
}
