//! The recent looks at one face, and their score against one person.
//!
//! Looks are averaged and never added up, so a good one cannot outvote poor ones, and a stranger
//! gains nothing by staying in view.

use std::collections::VecDeque;
use std::time::Duration;

use ndarray::{Array1, Axis};

use crate::classify::open_set::Recognizer;
use crate::classify::{ClassId, squared_distance, unit};
use crate::vision::Look;

/// How many different looks are remembered.
pub(super) const WINDOW: usize = 8;
/// The weight of a look of the lowest quality. The best look weighs one.
const LEAST_WEIGHT: f32 = 0.1;
/// The share of the score that comes from the looks one by one; the rest comes from their average.
/// Averaging takes noise away from a stranger too, so the average does not decide alone.
const SINGLE_LOOK_SHARE: f32 = 0.25;

/// The looks at a face since it was last disturbed.
pub(super) struct Evidence {
    /// Different looks with their weights, oldest first.
    window: VecDeque<(Array1<f32>, f32)>,
    /// Their weighted mean.
    pub mean: Array1<f32>,
    /// The newest look, even if it was not scheduled and so is not in the window.
    pub latest: Array1<f32>,
    /// When the newest look was taken.
    pub latest_time: Duration,
    /// The number of scheduled looks.
    pub count: usize,
}

impl Evidence {
    pub fn new(look: Look, time: Duration) -> Self {
        let window = VecDeque::from([(look.features.clone(), weight(&look))]);
        Self { window, mean: look.features.clone(), latest: look.features, latest_time: time, count: 1 }
    }

    /// Adds a look in place of one that it repeats, or else of the oldest. Says whether it was new.
    /// A repeat is nearer than the squared distance `same_look`.
    pub fn add(&mut self, look: &Look, same_look: f32) -> bool {
        let repeats = |old: &Array1<f32>| squared_distance(old.view(), look.features.view()) < same_look;
        let repeated = self.window.iter().position(|(old, _)| repeats(old));
        if let Some(replaced) = repeated.or((self.window.len() == WINDOW).then_some(0)) {
            self.window.remove(replaced);
        }
        self.window.push_back((look.features.clone(), weight(look)));
        self.count += 1;
        self.mean = weighted_mean(self.window.iter(), look.features.len());
        repeated.is_none()
    }

    /// The score of all the looks against `class`, and that of the latest look. The first leaves out
    /// the best look, so that no single frame can earn a name.
    pub fn scores(&self, recognizer: &Recognizer, class: ClassId) -> Option<(f32, f32)> {
        let looks = self.window.iter().map(|(look, _)| look).chain([&self.latest]);
        let looks = ndarray::stack(Axis(0), &looks.map(|look| look.view()).collect::<Vec<_>>()).ok()?;
        let mut scores = recognizer.scores(class, looks.view())?;
        let latest = scores.pop()?;

        let mut counted: Vec<_> = self.window.iter().zip(scores).collect();
        counted.sort_by(|a, b| a.1.total_cmp(&b.1));
        counted.truncate((counted.len() - 1).max(1));
        let total: f32 = counted.iter().map(|((_, weight), score)| weight * score).sum();
        let one_by_one = total / counted.iter().map(|((_, weight), _)| weight).sum::<f32>();
        let mean = weighted_mean(counted.iter().map(|&(look, _)| look), self.mean.len());
        let together = recognizer.verify(class, mean.view())?.0.score;
        Some((together + SINGLE_LOOK_SHARE * (one_by_one - together), latest))
    }
}

fn weight(look: &Look) -> f32 {
    look.quality.score.max(LEAST_WEIGHT)
}

/// The weighted mean of `looks`, at unit length.
fn weighted_mean<'a>(looks: impl Iterator<Item = &'a (Array1<f32>, f32)>, dimensions: usize) -> Array1<f32> {
    let mut sum = Array1::zeros(dimensions);
    looks.for_each(|(look, weight)| sum.scaled_add(*weight, look));
    unit(sum)
}
