//! Fitting a calibration to labelled features.

use std::collections::BTreeMap;

use ndarray::{Array2, ArrayView2, Axis};

use super::calibration::least_one_sitting_share;
use super::margins::Margins;
use super::person::spread;
use super::poor_faces::{MAX_POOR_KINDS, PoorKind};
use super::space::Space;
use super::tail::{Estimate, Tail};
use super::trials::{Trials, one_each};
use super::vectors::quantile;
use super::{Calibration, MAX_RANK, ScoreRecipe, StrangerRate};

const LEAST_PEOPLE: usize = 10;
const LEAST_STRANGERS: usize = 100;
/// Strangers are scored in this many folds, each against a background of the others.
const FOLDS: usize = 4;
/// The share of people whose photos are close enough together to begin to count as one sitting.
const SITTING_SHARE: f32 = 0.15;
/// One sitting counts in full up to the spread that this share of one camera's people stay within...
const ONE_CAMERA_SHARE: f32 = 0.85;
/// ...but some way short of where it begins to count, so that the margin sets in gradually.
const MOST_ONE_SITTING_SHARE: f32 = 0.9;
/// The share of true photos that may be taken for somebody else's, when compared with just one other.
const UNLIKE_SHARE: f32 = 0.01;

/// Some people's features: for each person, one photo a row.
pub type PeopleFeatures = Vec<Array2<f32>>;

/// The features that a calibration is fitted to.
#[derive(Default)]
pub struct Training {
    /// The stranger rate is kept within each of these. At least one needs people with five photos each.
    pub groups: Vec<Group>,
    /// Further sets of people, each photographed in a way of its own. The thresholds are made safe
    /// within each set too, and the sets add nothing to the background.
    pub other_sets: Vec<PeopleFeatures>,
    /// Sets of people who were each photographed by one camera. They give the [`Margins`].
    pub same_camera: Vec<PeopleFeatures>,
    /// For each kind of poor face, by name, sets of people whose photos are all poor in that way.
    pub poor_faces: BTreeMap<String, Vec<PeopleFeatures>>,
}

/// People who may all pass one camera, such as those of one country.
pub struct Group {
    /// For reports.
    pub name: String,
    /// People to enrol, with one photo each or more.
    pub people: PeopleFeatures,
    /// One photo each of other people. The background is made from these alone.
    pub strangers: Array2<f32>,
}

/// There is too little to fit a calibration to.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum FitError {
    /// How many people of a set had enough photos.
    #[error(
        "calibration needs at least {LEAST_PEOPLE} people with {MAX_RANK} usable photos each, and has {0}"
    )]
    TooFewPeople(usize),
    /// A group, and how many strangers it had.
    #[error("calibration needs usable photos of at least {LEAST_STRANGERS} strangers, and {0} has {1}")]
    TooFewStrangers(String, usize),
    /// More kinds of poor face were given than a calibration holds.
    #[error("a calibration holds at most {MAX_POOR_KINDS} kinds of poor face")]
    TooManyPoorKinds,
    /// The features hardly vary.
    #[error(
        "the photos' features are all alike: check that the photos differ and that the network suits its manifest"
    )]
    Uniform,
}

/// How high strangers score within one set of people.
#[derive(Clone, Copy)]
struct Reach {
    /// Against classes of full rank.
    full: Tail,
    /// Against classes of one sample.
    single: Tail,
}

impl Calibration {
    /// Fits the background, sets the threshold by the hardest group, and fits the margins.
    pub fn fit(recipe: ScoreRecipe, training: &Training) -> Result<Self, FitError> {
        let Training { groups, other_sets, same_camera, poor_faces } = training;
        if let Some(group) = groups.iter().find(|group| group.strangers.nrows() < LEAST_STRANGERS) {
            return Err(FitError::TooFewStrangers(group.name.clone(), group.strangers.nrows()));
        }
        if poor_faces.len() > MAX_POOR_KINDS {
            return Err(FitError::TooManyPoorKinds);
        }
        // What is learnt from several photos of a person comes from the group that has most such people.
        let main = groups.iter().max_by_key(|group| of_full_rank(&group.people).len());
        let main = main.ok_or(FitError::TooFewPeople(0))?;
        let enrolled = enough_of_full_rank(&main.people)?;
        let other_sets: Vec<_> = other_sets.iter().map(enough_of_full_rank).collect::<Result<_, _>>()?;

        let space = fit_space(&recipe, groups, None);
        let spreads =
            other_sets.iter().chain([&enrolled]).map(|set| spread_quantile(&space, set, SITTING_SHARE));
        let sitting_spread = Some(spreads.fold(f32::INFINITY, f32::min)).filter(|&spread| spread > 0.0);
        let mut fitted = Self::draft(recipe, sitting_spread.ok_or(FitError::Uniform)?, space);
        let spaces: Vec<_> = (0..FOLDS).map(|fold| fit_space(&recipe, groups, Some(fold))).collect();
        let trials_of = |draft: &Self| {
            Trials::new(spaces.iter().map(|space| Self { space: space.clone(), ..draft.clone() }))
        };

        let plain = trials_of(&fitted);
        let usual = Reach::of_strangers(&plain, &enrolled, main)?;
        let mut reaches = Vec::new();
        for group in groups {
            let reach = match enough_of_full_rank(&group.people) {
                _ if std::ptr::eq(group, main) => usual,
                Ok(people) => Reach::of_strangers(&plain, &people, group)?,
                Err(_) => Reach::of_single_photos(
                    &plain,
                    group,
                    fitted.level(usual.full) - fitted.level(usual.single),
                )?,
            };
            fitted.group_thresholds.insert(group.name.clone(), fitted.level(reach.full));
            reaches.push(reach);
        }
        for set in &other_sets {
            reaches.push(Reach::among(&plain, set)?);
        }
        fitted.keep_to_the_hardest(&reaches);

        let mut margins = Margins::default();
        for set in same_camera {
            let people = enough_of_full_rank(set)?;
            margins = fitted.widened_for(margins, Reach::among(&plain, &people)?, usual);
            let share = spread_quantile(&fitted.space, &people, ONE_CAMERA_SHARE) / fitted.sitting_spread;
            fitted.one_sitting_share = share.clamp(fitted.one_sitting_share, MOST_ONE_SITTING_SHARE);
        }
        // Poor faces are measured before any margin is taken, since such classes may be spared the others.
        let allowed = trials_of(&fitted);
        for (name, sets) in poor_faces {
            fitted.poor_faces.extend(fitted.poor_kind(name, sets, groups, &allowed)?);
        }
        (fitted.recipe, fitted.margins) = (recipe, margins);
        fitted.least_own_score = quantile(trials_of(&fitted).own_scores(&enrolled), UNLIKE_SHARE);
        Ok(fitted)
    }

    /// A calibration that gives plain scores, with no allowance and no margin.
    fn draft(recipe: ScoreRecipe, sitting_spread: f32, space: Space) -> Self {
        Self {
            recipe: ScoreRecipe { sitting_margin: 0.0, single_sample_margin: 0.0, ..recipe },
            sitting_spread,
            one_sitting_share: least_one_sitting_share(),
            single_sample_gain: 0.0,
            // Scores do not depend on the tail, so any will do until it is measured.
            strangers: Tail { start: 0.0, share: 1.0, step: 0.0 },
            group_thresholds: BTreeMap::new(),
            margins: Margins::default(),
            least_own_score: None,
            poor_faces: Vec::new(),
            space,
        }
    }

    /// The threshold that `tail` calls for at the default rate in a small gallery. Tails are compared by it.
    fn level(&self, tail: Tail) -> f32 {
        tail.exceeded_with(StrangerRate::default().get() / self.recipe.least_crowd as f64)
    }

    fn keep_to_the_hardest(&mut self, reaches: &[Reach]) {
        let hardest = |tail: fn(&Reach) -> Tail| {
            let tails = reaches.iter().map(tail);
            tails.max_by(|a, b| self.level(*a).total_cmp(&self.level(*b))).expect("there is a group")
        };
        let (full, single) = (hardest(|reach| reach.full), hardest(|reach| reach.single));
        self.single_sample_gain = (self.level(full) - self.level(single)).max(0.0);
        self.strangers = full;
    }

    /// `margins`, raised to cover a set that one camera took. How far that set reaches above the `usual`
    /// photos is the camera's doing, and comes on top of whatever the hardest group adds.
    fn widened_for(&self, margins: Margins, camera: Reach, usual: Reach) -> Margins {
        // Such a set has few people, so its own step would be a guess. It is taken to fall off as the usual do.
        let camera = Reach {
            full: Tail { step: usual.full.step, ..camera.full },
            single: Tail { step: usual.single.step, ..camera.single },
        };
        let sitting = self.level(camera.full) - self.level(usual.full);
        let single_threshold = self.level(self.strangers) - self.single_sample_gain;
        Margins {
            sitting: margins.sitting.max(sitting),
            single_sample: margins.single_sample.max(self.level(camera.single) - single_threshold),
            look_alike: margins
                .look_alike
                .max(sitting)
                .max(self.level(camera.single) - self.level(usual.single)),
        }
    }

    /// A kind of poor face, with the margin that brings its hardest set down to the threshold. `None` if the
    /// features do not show the flaw, or it needs no margin.
    fn poor_kind(
        &self,
        name: &str,
        sets: &[PeopleFeatures],
        groups: &[Group],
        trials: &Trials,
    ) -> Result<Option<PoorKind>, FitError> {
        let mut margin = 0f32;
        for set in sets.iter().filter(|set| set.len() >= LEAST_PEOPLE) {
            let tail = trials.among(&views(set), MAX_RANK, Estimate::Mean)?;
            margin = margin.max(self.level(tail) - self.level(self.strangers));
        }
        if margin == 0.0 {
            return Ok(None);
        }
        let good = self.space.place(joined(groups.iter().map(|group| &group.strangers)).view());
        let poor = self.space.place(joined(sets.iter().flatten()).view());
        Ok(PoorKind::fit(name, good.view(), poor.view(), margin))
    }
}

impl Reach {
    fn of_strangers(trials: &Trials, people: &[ArrayView2<f32>], group: &Group) -> Result<Self, FitError> {
        let against = |samples| trials.strangers_against(people, samples, group.strangers.view());
        Ok(Self { full: against(MAX_RANK)?, single: against(1)? })
    }

    fn among(trials: &Trials, people: &[ArrayView2<f32>]) -> Result<Self, FitError> {
        let among = |samples| trials.among(people, samples, Estimate::Mean);
        Ok(Self { full: among(MAX_RANK)?, single: among(1)? })
    }

    /// For a group with one photo a person, where every face is tried against every other. Such collections
    /// hold a few people twice, and cannot show classes of full rank, which are taken to reach `gain` higher.
    fn of_single_photos(trials: &Trials, group: &Group, gain: f32) -> Result<Self, FitError> {
        let strangers = group.strangers.view();
        let people = group.people.iter().map(|photos| photos.view());
        // The strangers come first, so that each keeps the number by which it was left out of a background.
        let everybody: Vec<_> = one_each(&strangers).chain(people).collect();
        let single = trials.among(&everybody, 1, Estimate::Median)?;
        Ok(Self { full: Tail { start: single.start + gain, ..single }, single })
    }
}

/// The space of all the groups' faces, less the strangers of the fold that is left `without`.
fn fit_space(recipe: &ScoreRecipe, groups: &[Group], without: Option<usize>) -> Space {
    let kept = |group: &Group| {
        let rows: Vec<_> = (0..group.strangers.nrows()).filter(|row| Some(row % FOLDS) != without).collect();
        group.strangers.select(Axis(0), &rows)
    };
    let strangers: Vec<_> = groups.iter().map(kept).collect();
    let people: Vec<_> = groups.iter().flat_map(|group| views(&group.people)).collect();
    Space::fit(&people, &views(&strangers), recipe.nuisance_directions, recipe.common_faces)
}

/// The spread of one person's photos that `share` of `people` stay within.
fn spread_quantile(space: &Space, people: &[ArrayView2<f32>], share: f32) -> f32 {
    let spreads = people.iter().filter_map(|photos| spread(space.place(*photos).view())).collect();
    quantile(spreads, share).unwrap_or_default()
}

fn of_full_rank(people: &PeopleFeatures) -> Vec<ArrayView2<'_, f32>> {
    people.iter().filter(|photos| photos.nrows() >= MAX_RANK).map(|photos| photos.view()).collect()
}

fn enough_of_full_rank(people: &PeopleFeatures) -> Result<Vec<ArrayView2<'_, f32>>, FitError> {
    let enough = of_full_rank(people);
    if enough.len() < LEAST_PEOPLE { Err(FitError::TooFewPeople(enough.len())) } else { Ok(enough) }
}

fn views(matrices: &[Array2<f32>]) -> Vec<ArrayView2<'_, f32>> {
    matrices.iter().map(|matrix| matrix.view()).collect()
}

fn joined<'a>(matrices: impl Iterator<Item = &'a Array2<f32>>) -> Array2<f32> {
    let views: Vec<_> = matrices.map(|matrix| matrix.view()).collect();
    ndarray::concatenate(Axis(0), &views).expect("one extractor made them all")
}

#[cfg(test)]
mod tests;
