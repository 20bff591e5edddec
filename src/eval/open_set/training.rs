//! Gathers the features that a calibration is fitted to.

use ndarray::Axis;

use super::study::features;
use super::{Fold, LabelledPerson, Study};
use crate::classify::open_set::{Calibration, FitError, Group, PeopleFeatures, ScoreRecipe, Training};
use crate::models::{Convention, Pack, PackError};
use crate::vision::{Extractor, Impairment};

/// All the photos of a calibration. The fields are those of [`Training`].
#[derive(Default)]
pub struct Corpus {
    /// The groups.
    pub studies: Vec<Study>,
    /// Further sets within which the thresholds must be safe.
    pub other_sets: Vec<Vec<LabelledPerson>>,
    /// Sets that were each taken by one camera.
    pub same_camera: Vec<Vec<LabelledPerson>>,
    /// People seen from the side.
    pub profiles: Vec<Vec<LabelledPerson>>,
}

impl Corpus {
    /// Fits a calibration to everybody but the fold `without`.
    pub fn calibrate(&self, recipe: ScoreRecipe, without: Option<Fold>) -> Result<Calibration, FitError> {
        let people = |set: &Vec<LabelledPerson>| -> PeopleFeatures {
            kept(set, without).map(LabelledPerson::features).filter(|photos| !photos.is_empty()).collect()
        };
        let group = |study: &Study| Group {
            name: study.name.clone(),
            people: people(&study.people),
            strangers: features(kept(&study.strangers, without)),
        };
        let mut training = Training {
            groups: self.studies.iter().map(group).collect(),
            other_sets: self.other_sets.iter().map(people).collect(),
            same_camera: self.same_camera.iter().map(people).collect(),
            poor_faces: [("turned".to_owned(), self.profiles.iter().map(people).collect())].into(),
        };
        for (index, impairment) in Impairment::ALL.into_iter().enumerate() {
            let impaired = |study: &Study| -> PeopleFeatures {
                let copies = kept(&study.people, without).filter_map(|person| person.impaired.get(index));
                copies.map(|features| features.clone().insert_axis(Axis(0))).collect()
            };
            training.poor_faces.insert(impairment.name().into(), self.studies.iter().map(impaired).collect());
        }
        Calibration::fit(recipe, &training)
    }
}

/// The recipe that suits a pack's features.
pub fn recipe_for(pack: &Pack, extractor: Extractor) -> Result<ScoreRecipe, PackError> {
    Ok(match (extractor, pack.embedding()?.convention) {
        (Extractor::Pixels { robust, .. }, _) => ScoreRecipe::pixels(robust),
        (Extractor::Embedding, Convention::Arcface) => ScoreRecipe::arcface(),
        (Extractor::Embedding, Convention::Dlib) => ScoreRecipe::dlib(),
    })
}

fn kept<T>(items: &[T], without: Option<Fold>) -> impl Iterator<Item = &T> {
    let used = move |&(position, _): &(usize, &T)| without.is_none_or(|fold| !fold.holds(position));
    items.iter().enumerate().filter(used).map(|(_, item)| item)
}
