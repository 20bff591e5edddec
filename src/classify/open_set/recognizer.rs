//! A classifier that may answer "nobody".

use std::sync::Arc;

use ndarray::{ArrayView1, ArrayView2, Axis};

use super::changes::{ChangeLog, Revision};
use super::person::Terms;
use super::poor_faces::{Poorness, poorness, shared_margin};
use super::{Calibration, FittedPerson, PreparedPerson, ScoreRecipe, StrangerRate};
use crate::classify::{ClassId, Classifier, Ranked, Settings, ShortlistSize, squared_distance};

/// Two vectors are one picture within this share of the calibrated spread of one sitting.
const SAME_PICTURE: f32 = 0.05;
/// Two looks at a track are one piece of evidence within this share of it.
const SAME_LOOK: f32 = 0.025;
/// Two sightings are grouped this many steps above the threshold.
const GROUPING_STEPS: f32 = 2.0;

/// An enrolled person whom a probe resembles.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Candidate {
    /// Who.
    pub class: ClassId,
    /// The open-set score. Higher is better, and it compares across probes and classes.
    pub score: f32,
}

/// The answer for one probe.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ranking {
    /// The shortlist: first the classifier's choice, and then the others by falling score.
    pub candidates: Vec<Candidate>,
    /// Whether the first candidate passes the threshold. No other is ever named.
    pub named: bool,
}

impl Ranking {
    /// The candidate that is named, if one is.
    pub fn name(&self) -> Option<Candidate> {
        self.candidates.first().copied().filter(|_| self.named)
    }
}

/// Whom a search shortlisted, and in which state of the gallery. It holds no name and no features.
#[derive(Debug, Clone)]
pub struct Shortlist {
    revision: Revision,
    classes: Vec<ClassId>,
}

/// What a probe adds to each of its scores.
struct ProbeTerms {
    /// `ln b(y)`.
    rarity: f32,
    poorness: Poorness,
}

/// A gallery that names probes or leaves them unknown. A clone is a cheap snapshot.
///
/// Every method takes unit-length features as the extractor gives them, and panics if their length
/// is not the calibration's.
#[derive(Clone)]
pub struct Recognizer {
    calibration: Arc<Calibration>,
    rate: StrangerRate,
    classifier: Classifier,
    terms: imbl::OrdMap<ClassId, Terms>,
    changes: ChangeLog,
}

impl Recognizer {
    /// An empty gallery that will name at most `rate` of strangers.
    pub fn new(calibration: Arc<Calibration>, rate: StrangerRate) -> Self {
        let ScoreRecipe { method, ridge, robust, .. } = calibration.recipe;
        let settings = Settings { method, shortlist: ShortlistSize::default(), ridge, robust };
        let classifier =
            Classifier::with_first_pass(calibration.dimensions(), settings, calibration.recipe.first_pass());
        Self { calibration, rate, classifier, terms: imbl::OrdMap::new(), changes: ChangeLog::default() }
    }

    /// The share of strangers that it may name.
    pub fn rate(&self) -> StrangerRate {
        self.rate
    }

    /// Changes that share. Nobody needs to be fitted again.
    pub fn set_rate(&mut self, rate: StrangerRate) {
        self.rate = rate;
    }

    /// Fits one person from their samples, one a row. The result does not depend on who is enrolled.
    pub fn fit(&self, samples: ArrayView2<f32>) -> FittedPerson {
        FittedPerson::fit(samples, &self.calibration)
    }

    /// Adds a person, or replaces the one with that id.
    pub fn insert(&mut self, id: ClassId, person: FittedPerson) {
        self.add(self.prepare(id, person));
    }

    /// The slow half of [`Recognizer::insert`]. It changes nothing, so several threads can do it at once.
    pub fn prepare(&self, id: ClassId, person: FittedPerson) -> PreparedPerson {
        PreparedPerson { class: self.classifier.prepare(id, person.class), terms: person.terms }
    }

    /// The other half, for a person whom a recognizer with the same calibration has prepared.
    pub fn add(&mut self, PreparedPerson { class, terms }: PreparedPerson) {
        self.terms.insert(class.id, terms);
        self.changes.note(class.id);
        self.classifier.add(class);
    }

    /// Removes a person, if they are there.
    pub fn remove(&mut self, id: ClassId) {
        if self.terms.remove(&id).is_some() {
            self.classifier.remove(id);
            self.changes.note(id);
        }
    }

    /// The number of people.
    pub fn len(&self) -> usize {
        self.terms.len()
    }

    /// Whether nobody is enrolled.
    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    /// The score that a name needs. It rises as the gallery grows.
    pub fn threshold(&self) -> f32 {
        self.calibration.threshold(self.rate, self.len())
    }

    /// The score that a camera's track needs to be called `class`. It includes the margin for look-alikes.
    pub fn track_threshold(&self, class: ClassId) -> f32 {
        let paid = self.terms.get(&class).map_or(0.0, |terms| terms.margin);
        self.threshold() + (self.calibration.margins().look_alike - paid).max(0.0)
    }

    /// The score that a claim to be one person needs. That is one chance and not one for each person, so the
    /// gallery's size does not raise it.
    pub fn claim_threshold(&self) -> f32 {
        self.calibration.threshold(self.rate, 1)
    }

    /// The score that all but a few photos of a person reach against their others, if the calibration says.
    pub fn least_own_score(&self) -> Option<f32> {
        self.calibration.least_own_score.map(|score| score.min(self.claim_threshold()))
    }

    /// The squared distance within which two looks at a track are one piece of evidence.
    pub fn same_look_distance(&self) -> f32 {
        SAME_LOOK * self.calibration.sitting_spread
    }

    /// The rise in score that makes a stranger `e` times less likely to reach it: the unit for margins.
    pub fn step(&self) -> f32 {
        self.calibration.strangers.step
    }

    /// Ranks the gallery for each row of `probes`.
    pub fn identify(&self, probes: ArrayView2<f32>) -> Vec<Ranking> {
        let placed = self.calibration.space.place(probes);
        let shortlists = self.classifier.rank(placed.view());
        placed.outer_iter().zip(shortlists).map(|(probe, shortlist)| self.ranking(probe, shortlist)).collect()
    }

    /// What [`Recognizer::identify_again`] needs of a `ranking` that this gallery has just given.
    pub fn shortlist(&self, ranking: &Ranking) -> Shortlist {
        let classes = ranking.candidates.iter().map(|candidate| candidate.class).collect();
        Shortlist { revision: self.changes.revision, classes }
    }

    /// Ranks the gallery for a probe that had the shortlist `earlier`, by scoring only those people and the
    /// ones who have changed since. `None` if it takes a search: too many have changed, or one of the
    /// shortlist has, whose place anybody might take.
    pub fn identify_again(&self, probe: ArrayView1<f32>, earlier: &Shortlist) -> Option<Ranking> {
        let mut classes = self.changes.since(earlier.revision)?;
        if classes.iter().any(|changed| earlier.classes.contains(changed)) {
            return None;
        }
        classes.sort_unstable();
        classes.dedup();
        classes.extend(&earlier.classes);
        let placed = self.calibration.space.place(probe.insert_axis(Axis(0)));
        Some(self.ranking(placed.row(0), self.classifier.rank_among(&classes, placed.row(0))?))
    }

    /// The score of each row of `probes` against one person, with no search. `None` if they are not enrolled.
    pub fn scores(&self, class: ClassId, probes: ArrayView2<f32>) -> Option<Vec<f32>> {
        let (space, terms) = (&self.calibration.space, self.terms.get(&class)?);
        let score =
            |probe| Some(self.combine(self.classifier.residual(class, probe)?, &self.terms_of(probe), terms));
        space.place(probes).outer_iter().map(score).collect()
    }

    /// Whether `probe` is accepted as one person, as [`Recognizer::verify`] would say. This is quicker for
    /// a probe that is nothing like them.
    pub fn accepts(&self, class: ClassId, probe: ArrayView1<f32>) -> bool {
        let placed = self.calibration.space.place(probe.insert_axis(Axis(0)));
        let Some(residual) = self.classifier.residual(class, placed.row(0)) else { return false };
        let passes =
            |probe: &ProbeTerms| self.combine(residual, probe, &self.terms[&class]) > self.claim_threshold();
        // No probe has better terms than these, and its own cost far more than the residual.
        let at_best = ProbeTerms { rarity: 0.0, poorness: Poorness::default() };
        passes(&at_best) && passes(&self.terms_of(placed.row(0)))
    }

    /// Compares `probe` with one person, and says whether it is accepted as them.
    pub fn verify(&self, class: ClassId, probe: ArrayView1<f32>) -> Option<(Candidate, bool)> {
        let score = self.scores(class, probe.insert_axis(Axis(0)))?[0];
        Some((Candidate { class, score }, score > self.claim_threshold()))
    }

    /// The score that `probe` would get against `person`, enrolled or not.
    pub fn compare(&self, person: &FittedPerson, probe: ArrayView1<f32>) -> f32 {
        let placed = self.calibration.space.place(probe.insert_axis(Axis(0)));
        let probe = placed.row(0);
        self.combine(person.class.residual(probe), &self.terms_of(probe), &person.terms)
    }

    /// Whether two faces from cameras probably are one person's.
    pub fn alike(&self, a: ArrayView1<f32>, b: ArrayView1<f32>) -> bool {
        let mut person = self.fit(a.insert_axis(Axis(0)));
        person.terms.allowance = -GROUPING_STEPS * self.step();
        self.compare(&person, b) > self.claim_threshold()
    }

    /// Whether two vectors are so close that the second tells nothing new, as of a photo saved again.
    pub fn repeats(&self, a: ArrayView1<f32>, b: ArrayView1<f32>) -> bool {
        squared_distance(a, b) < SAME_PICTURE * self.calibration.sitting_spread
    }

    fn ranking(&self, placed: ArrayView1<f32>, shortlist: Vec<Ranked>) -> Ranking {
        let probe = self.terms_of(placed);
        let candidate = |Ranked { class, residual, .. }| Candidate {
            class,
            score: self.combine(residual, &probe, &self.terms[&class]),
        };
        let mut candidates: Vec<_> = shortlist.into_iter().map(candidate).collect();
        if let Some(others) = candidates.get_mut(1..) {
            others.sort_by(|a, b| b.score.total_cmp(&a.score));
        }
        Ranking { named: candidates.first().is_some_and(|first| first.score > self.threshold()), candidates }
    }

    fn terms_of(&self, placed: ArrayView1<f32>) -> ProbeTerms {
        let Calibration { space, poor_faces, .. } = &*self.calibration;
        ProbeTerms { rarity: space.rarity(placed), poorness: poorness(poor_faces, placed) }
    }

    fn combine(&self, residual: f32, probe: &ProbeTerms, class: &Terms) -> f32 {
        let Calibration { recipe, poor_faces, .. } = &*self.calibration;
        let rarity = probe.rarity.min(class.rarity + recipe.rarity_headroom) + class.rarity;
        let score = recipe.scale * (recipe.background_weight * rarity - residual.ln()) + class.allowance
            - shared_margin(poor_faces, &probe.poorness, &class.poorness);
        // Features that are not numbers match nobody.
        if score.is_finite() { score } else { f32::MIN }
    }
}
