//! One face for each unknown person who has visited, so that a returning stranger is found again.
//!
//! A face is compared with the first visit of each group only. That keeps a chain of look-alikes from
//! merging two people.

use std::collections::BTreeMap;

use ndarray::{Array1, ArrayView1};

use crate::classify::open_set::Recognizer;

/// The most memory that one gallery's faces take. The oldest groups beyond it are not found again.
const MAX_BYTES: usize = 128 << 20;

/// The groups of one gallery's unknown visits. All its features are of one model.
#[derive(Default)]
pub struct StrangerIndex {
    /// For each group, the visit that stands for it and that visit's features.
    groups: BTreeMap<i64, (i64, Array1<f32>)>,
}

impl StrangerIndex {
    /// How many groups it can hold, if a face has this many features.
    pub fn capacity(dimensions: usize) -> usize {
        MAX_BYTES / (dimensions * size_of::<f32>())
    }

    /// Whether `visit` stands for `group`.
    pub fn has(&self, group: i64, visit: i64) -> bool {
        self.groups.get(&group).is_some_and(|&(held, _)| held == visit)
    }

    /// Makes `visit` stand for `group`.
    pub fn insert(&mut self, group: i64, visit: i64, features: Array1<f32>) {
        if self.groups.len() >= Self::capacity(features.len()) {
            self.groups.pop_first();
        }
        self.groups.insert(group, (visit, features));
    }

    /// Keeps only the groups for which `keep` holds, given the group and its visit.
    pub fn retain(&mut self, keep: impl Fn(i64, i64) -> bool) {
        self.groups.retain(|&group, &mut (visit, _)| keep(group, visit));
    }

    /// The group of a visit that has none but its own so far: an earlier one with this face, or else its own.
    pub fn assign(&mut self, visit: i64, face: ArrayView1<f32>, recognizer: &Recognizer) -> i64 {
        self.groups.remove(&visit);
        match self.nearest(face, 1).pop().filter(|(_, first)| recognizer.alike(first.view(), face)) {
            Some((group, _)) => group,
            None => {
                self.insert(visit, visit, face.to_owned());
                visit
            }
        }
    }

    /// The `count` groups whose faces are most like `face`, with those faces.
    pub fn nearest(&self, face: ArrayView1<f32>, count: usize) -> Vec<(i64, Array1<f32>)> {
        let mut likeness =
            Vec::from_iter(self.groups.iter().map(|(&group, (_, first))| (first.dot(&face), group)));
        if likeness.len() > count {
            likeness.select_nth_unstable_by(count, |a, b| b.0.total_cmp(&a.0));
        }
        likeness.into_iter().take(count).map(|(_, group)| (group, self.groups[&group].1.clone())).collect()
    }
}
