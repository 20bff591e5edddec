//! Closed-set accuracy for every combination of some settings.

use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use ndarray::{Array1, Array2, Axis};
use rayon::prelude::*;

use super::algorithm::{Model, Setting, Training};
use super::dataset::{Dataset, Partition};
use super::features::PixelSettings;
use super::report::Row;
use super::{Algorithm, Covering, EvalError, PixelMode};
use crate::classify::{Ridge, ShortlistSize};
use crate::vision::Extractor;

/// The settings to combine. `shortlists` apply to RLRC only, and `epsilons` to SRC only.
#[derive(Debug, Clone)]
pub struct Sweep {
    /// The kinds of pixel feature.
    pub modes: Vec<PixelMode>,
    /// The sides of the square that faces are shrunk to.
    pub sizes: Vec<u32>,
    /// The methods.
    pub algorithms: Vec<Algorithm>,
    /// The values of `K`. With none, it is 10, or the number of people if they are fewer.
    pub shortlists: Vec<ShortlistSize>,
    /// The residuals that SRC may leave.
    pub epsilons: Vec<f64>,
    /// The ridge of LRC and RLRC.
    pub ridge: Ridge,
    /// The size of each baseline's projection, if not its default.
    pub components: Option<usize>,
    /// What covers the test images.
    pub covering: Option<Covering>,
    /// Trial `t` draws its random numbers from `seed + t`.
    pub seed: u64,
}

/// The features of a dataset's images, to train on and to test.
struct Features {
    plain: Array2<f32>,
    covered: Option<Array2<f32>>,
}

impl Sweep {
    /// One row for each setting, averaged over `trials`, on the current rayon pool.
    pub fn run(
        &self,
        dataset: &Dataset,
        trials: &[Partition],
        progress: &ProgressBar,
    ) -> Result<Vec<Row>, EvalError> {
        let people = dataset.names.len();
        let settings =
            self.modes.iter().map(|mode| self.settings(*mode, people)).collect::<Result<Vec<_>, _>>()?;
        let probes: usize = trials.iter().map(|trial| trial.test.len()).sum();
        let reads = dataset.images.len() * (1 + usize::from(self.covering.is_some()));
        let steps: usize = settings.iter().map(|settings| reads + settings.len() * probes).sum();
        progress.set_length((steps * self.sizes.len()) as u64);

        let mut rows = Vec::new();
        for (&mode, settings) in self.modes.iter().zip(&settings) {
            for &size in &self.sizes {
                let extract = |covering| {
                    PixelSettings { size, normalized: mode.normalized, covering }.extract(dataset, progress)
                };
                let covered = self.covering.map(|covering| extract(Some(covering))).transpose()?;
                let features = Features { plain: extract(None)?, covered };
                for &setting in settings {
                    let (accuracies, spent) = self.measure(setting, dataset, &features, trials, progress)?;
                    rows.push(Row {
                        features: Extractor::from(mode).name(),
                        size,
                        method: setting.algorithm,
                        k: setting.shortlist.map(ShortlistSize::get),
                        epsilon: setting.epsilon,
                        synthetic_occlusion: self.covering,
                        trials: trials.len(),
                        probes,
                        accuracy: accuracies.mean().unwrap_or_default(),
                        deviation: (trials.len() > 1).then(|| accuracies.std(1.0)),
                        micros_per_probe: spent.as_secs_f64() * 1e6 / probes as f64,
                    });
                }
            }
        }
        Ok(rows)
    }

    fn settings(&self, mode: PixelMode, people: usize) -> Result<Vec<Setting>, EvalError> {
        let mut settings = Vec::new();
        for &algorithm in &self.algorithms {
            let plain =
                Setting { algorithm, shortlist: None, epsilon: None, ridge: self.ridge, robust: mode.robust };
            match algorithm {
                _ if mode.robust && algorithm.is_baseline() => return Err(EvalError::NotRobust(algorithm)),
                Algorithm::Rlrc1 | Algorithm::Rlrc2 => {
                    settings.extend(
                        self.shortlists(people)?.into_iter().map(|k| Setting { shortlist: Some(k), ..plain }),
                    );
                }
                Algorithm::Src => {
                    settings.extend(
                        self.epsilons.iter().map(|&epsilon| Setting { epsilon: Some(epsilon), ..plain }),
                    );
                }
                _ => settings.push(plain),
            }
        }
        Ok(settings)
    }

    fn shortlists(&self, people: usize) -> Result<Vec<ShortlistSize>, EvalError> {
        match self.shortlists.iter().max().map(|longest| longest.get()) {
            Some(k) if k > people => Err(EvalError::ShortlistTooLong { k, people }),
            Some(_) => Ok(self.shortlists.clone()),
            None => Ok(vec![ShortlistSize::new(people).unwrap_or_default().min(ShortlistSize::default())]),
        }
    }

    /// Each trial's accuracy, and the time that all their probes took. Every trial starts with cold caches.
    fn measure(
        &self,
        setting: Setting,
        dataset: &Dataset,
        features: &Features,
        trials: &[Partition],
        progress: &ProgressBar,
    ) -> Result<(Array1<f64>, Duration), EvalError> {
        let probes = features.covered.as_ref().unwrap_or(&features.plain);
        let mut accuracies = Vec::new();
        let mut spent = Duration::ZERO;
        for (trial, partition) in (0..).zip(trials) {
            let model: Box<dyn Model> = setting.train(&Training {
                samples: features.plain.select(Axis(0), &partition.train),
                labels: partition.train.iter().map(|&image| dataset.images[image].person).collect(),
                people: dataset.names.len(),
                components: self.components,
                seed: self.seed.wrapping_add(trial),
            })?;
            let outcomes: Vec<(bool, Duration)> = (partition.test.par_iter())
                .map(|&image| {
                    progress.inc(1);
                    let start = Instant::now();
                    (model.classify(probes.row(image)) == Some(dataset.images[image].person), start.elapsed())
                })
                .collect();
            accuracies
                .push(outcomes.iter().filter(|(right, _)| *right).count() as f64 / outcomes.len() as f64);
            spent += outcomes.iter().map(|(_, time)| time).sum();
        }
        Ok((accuracies.into(), spent))
    }
}
