//! Enrol everybody, then try each probe and stranger with a calibration that has not seen them.

use std::fmt;
use std::sync::Arc;

use ndarray::{Array2, ArrayView1, Axis};
use serde::Serialize;

use super::study::features;
use super::{Answer, Curve, Photo, Study};
use crate::classify::open_set::{Calibration, Recognizer, StrangerRate};
use crate::classify::{ClassId, unit};
use crate::eval::plot::{Chart, Series};

/// A way to choose a name and to score it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    /// The daemon's.
    Rlrc,
    /// The cosine to the mean of a person's samples.
    ClassMean,
    /// The cosine to the nearest sample.
    NearestSample,
}

impl fmt::Display for Rule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Rlrc => "RLRC, open-set score",
            Self::ClassMean => "Class mean",
            Self::NearestSample => "Nearest sample",
        })
    }
}

/// Every `of`-th person and stranger, beginning with number `index`.
#[derive(Debug, Clone, Copy)]
pub struct Fold {
    /// From zero.
    pub index: usize,
    /// The number of folds.
    pub of: usize,
}

impl Fold {
    /// Whether the person or stranger at `position` is in this fold.
    pub fn holds(self, position: usize) -> bool {
        position % self.of == self.index
    }
}

/// How one rule did.
pub struct RuleResult {
    /// The group that was tried.
    pub group: String,
    /// The rule.
    pub rule: Rule,
    /// The most photos that were enrolled for a person.
    pub photos: usize,
    /// Its answers.
    pub curve: Curve,
}

impl Study {
    /// Enrols the first `photos` of each person, less those too poor to enrol, and tries every rule.
    /// There are as many folds as `calibrations`, and each is scored with its own.
    pub fn evaluate(
        &self,
        photos: usize,
        calibrations: &[Arc<Calibration>],
        rate: StrangerRate,
    ) -> [RuleResult; 3] {
        let flawless = |photo: &&Photo| photo.look.as_ref().is_some_and(|look| look.quality.flaw.is_none());
        let samples: Vec<(ClassId, Array2<f32>)> = (0..)
            .zip(&self.people)
            .map(|(id, person)| (id, features(person.enrolment.iter().take(photos).filter(flawless))))
            .filter(|(_, samples)| !samples.is_empty())
            .collect();
        let mean = |samples: &Array2<f32>| unit(samples.sum_axis(Axis(0))).insert_axis(Axis(0));
        let means: Vec<_> = samples.iter().map(|(id, samples)| (*id, mean(samples))).collect();
        let gallery = |calibration: &Arc<Calibration>| {
            let mut gallery = Recognizer::new(calibration.clone(), rate);
            samples.iter().for_each(|(id, samples)| gallery.insert(*id, gallery.fit(samples.view())));
            gallery
        };
        let galleries: Vec<_> = calibrations.iter().map(gallery).collect();

        [Rule::Rlrc, Rule::ClassMean, Rule::NearestSample].map(|rule| {
            let answer = |position: usize, truth: Option<ClassId>, photo: &Photo| {
                let probe = photo.look.as_ref()?.features.view();
                let (class, score, named) = match rule {
                    Rule::Rlrc => {
                        let ranking = galleries[position % galleries.len()]
                            .identify(probe.insert_axis(Axis(0)))
                            .pop()?;
                        ranking.candidates.first().map(|first| (first.class, first.score, ranking.named))?
                    }
                    Rule::ClassMean => nearest(&means, probe)?,
                    Rule::NearestSample => nearest(&samples, probe)?,
                };
                Some(Answer { right: Some(class) == truth, score, named })
            };
            let mut curve = Curve::default();
            for (position, person) in self.people.iter().enumerate() {
                let answers =
                    person.probes.iter().map(|photo| answer(position, Some(position as ClassId), photo));
                curve.probes.extend(answers.map(|answer| answer.unwrap_or(Answer::NONE)));
            }
            for (position, photo) in self.strangers.iter().enumerate() {
                curve.strangers.push(answer(position, None, photo).unwrap_or(Answer::NONE));
            }
            RuleResult { group: self.name.clone(), rule, photos, curve }
        })
    }
}

/// The class with the vector of highest cosine, and that cosine. These rules have no threshold of their own.
fn nearest(classes: &[(ClassId, Array2<f32>)], probe: ArrayView1<f32>) -> Option<(ClassId, f32, bool)> {
    let cosines = classes
        .iter()
        .flat_map(|(id, vectors)| vectors.outer_iter().map(|vector| (*id, vector.dot(&probe), false)));
    cosines.max_by(|a, b| a.1.total_cmp(&b.1))
}

/// One chart for each group and number of photos, with a line for each rule. A group with no probes has none.
pub fn charts(outcomes: &[RuleResult]) -> Vec<Chart> {
    let chart = |outcomes: &[RuleResult]| Chart {
        title: match outcomes[0].photos {
            1 => format!("{}: 1 photo a person", outcomes[0].group),
            photos => format!("{}: {photos} photos a person", outcomes[0].group),
        },
        x_label: "Strangers named (FPIR, %)".into(),
        y_label: "Enrolled people named rightly (TPIR, %)".into(),
        log_x: true,
        series: outcomes
            .iter()
            .map(|outcome| Series { label: outcome.rule.to_string(), points: outcome.curve.points() })
            .collect(),
    };
    let trials = outcomes.chunk_by(|a, b| (&a.group, a.photos) == (&b.group, b.photos));
    trials.filter(|outcomes| !outcomes[0].curve.probes.is_empty()).map(chart).collect()
}
