//! Scores labelled faces against each other, to measure how high strangers reach.

use std::sync::Arc;

use ndarray::{ArrayView2, Axis, s};

use super::tail::{Estimate, Tail};
use super::{Calibration, FitError, Recognizer, StrangerRate};
use crate::classify::ClassId;

/// A draft calibration in several folds. Stranger number `n` is left out of the background of fold
/// `n % folds`, so that no face is scored against a background that it helped to make.
pub(super) struct Trials {
    folds: Vec<Recognizer>,
}

impl Trials {
    pub fn new(folds: impl Iterator<Item = Calibration>) -> Self {
        let empty = |calibration| Recognizer::new(Arc::new(calibration), StrangerRate::default());
        Self { folds: folds.map(empty).collect() }
    }

    /// The tail of `strangers` against `people`, each enrolled from their first `samples` photos.
    pub fn strangers_against(
        &self,
        people: &[ArrayView2<f32>],
        samples: usize,
        strangers: ArrayView2<f32>,
    ) -> Result<Tail, FitError> {
        let mut scores = Vec::new();
        for (fold, empty) in self.folds.iter().enumerate() {
            let mut gallery = empty.clone();
            for (id, photos) in (0..).zip(people) {
                gallery.insert(id, empty.fit(first(photos, samples)));
            }
            scores.extend(shortlisted(&gallery, strangers.slice(s![fold..;self.folds.len(), ..]), None));
        }
        Tail::fit(scores, strangers.nrows() * people.len(), Estimate::Mean).ok_or(FitError::Uniform)
    }

    /// The tail of every photo of `people` against each of the others, enrolled from their first `samples`.
    pub fn among(
        &self,
        people: &[ArrayView2<f32>],
        samples: usize,
        estimate: Estimate,
    ) -> Result<Tail, FitError> {
        let fold_of = |person: usize| person % self.folds.len();
        let mut galleries = self.folds.clone();
        for (position, photos) in people.iter().enumerate() {
            let person = self.folds[fold_of(position)].fit(first(photos, samples));
            galleries.iter_mut().for_each(|gallery| gallery.insert(position as ClassId, person.clone()));
        }
        let scores = people.iter().enumerate().flat_map(|(position, photos)| {
            shortlisted(&galleries[fold_of(position)], *photos, Some(position as ClassId))
        });
        let pairs = people.iter().map(|photos| photos.nrows() * (people.len() - 1)).sum();
        Tail::fit(scores.collect(), pairs, estimate).ok_or(FitError::Uniform)
    }

    /// The scores of each person's later photos against their first.
    pub fn own_scores(&self, people: &[ArrayView2<f32>]) -> Vec<f32> {
        let recognizer = &self.folds[0];
        let mut scores = Vec::new();
        for photos in people {
            let person = recognizer.fit(first(photos, 1));
            scores.extend(photos.outer_iter().skip(1).map(|photo| recognizer.compare(&person, photo)));
        }
        scores
    }
}

/// Each row as a person of one photo.
pub(super) fn one_each<'a>(photos: &'a ArrayView2<f32>) -> impl Iterator<Item = ArrayView2<'a, f32>> {
    photos.axis_chunks_iter(Axis(0), 1)
}

fn first<'a>(photos: &ArrayView2<'a, f32>, count: usize) -> ArrayView2<'a, f32> {
    photos.slice_move(s![..count.min(photos.nrows()), ..])
}

/// The scores of `photos` against the classes on their shortlists, which hold the highest, but for their `own`.
fn shortlisted(gallery: &Recognizer, photos: ArrayView2<f32>, own: Option<ClassId>) -> Vec<f32> {
    let candidates = gallery.identify(photos).into_iter().flat_map(|ranking| ranking.candidates);
    candidates.filter(|found| Some(found.class) != own).map(|found| found.score).collect()
}
