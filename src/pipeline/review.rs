//! Which of the faces offered for enrolment become samples.

use std::collections::BTreeMap;

use ndarray::{Array2, ArrayView1, ArrayView2, Axis};

use crate::classify::open_set::{Candidate, MAX_RANK, Ranking, Recognizer, Shortlist};
use crate::classify::{ClassId, squared_distance};
use crate::vision::{Flaw, Look};

/// The share of a video's good frames, nearest to its typical one, that samples are chosen from.
/// The others hold the hands, the blinks and the passers-by.
const TYPICAL_SHARE: f32 = 0.5;

/// Why a face does not become a sample.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Refusal {
    /// It is too poor.
    Flaw(Flaw),
    /// It adds nothing to a sample that the person has, or to an earlier face of the same request.
    Duplicate,
    /// It would be named as this other person.
    OtherPerson(ClassId),
    /// It does not look like the person's other photos.
    Unlike,
    /// It is a frame of a video that has better ones.
    PassedOver,
}

/// How to review.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Accept a face even if it looks like another enrolled person, or unlike this one.
    pub force: bool,
    /// The faces are frames of one video: keep one person's few best and most varied.
    pub from_video: bool,
}

/// The searches that a review needs, made ahead of it. The review then scores only the people who have changed
/// since, so it is quick enough to run while other changes wait.
#[derive(Clone, Default)]
pub struct EarlySearches(BTreeMap<usize, Shortlist>);

impl EarlySearches {
    /// Searches `gallery` for those of `looks` that may become samples.
    pub fn new(looks: &[Look], gallery: &Recognizer, options: Options) -> Self {
        let wanted = if options.force { Vec::new() } else { wanted(looks, gallery, options) };
        let rankings = search(looks, &wanted, gallery);
        Self(wanted.into_iter().zip(rankings.iter().map(|ranking| gallery.shortlist(ranking))).collect())
    }

    /// The ranking of each of the `chosen` looks in `gallery` as it is now.
    fn rankings(&self, looks: &[Look], chosen: &[usize], gallery: &Recognizer) -> Vec<Ranking> {
        let again = |index: &usize| gallery.identify_again(looks[*index].features.view(), self.0.get(index)?);
        chosen.iter().map(again).collect::<Option<_>>().unwrap_or_else(|| search(looks, chosen, gallery))
    }
}

/// A refusal for each of `looks`, or `None` to accept it. `existing` holds the samples, one a row,
/// of the person `own` if they are already in `gallery`.
pub fn review(
    looks: &[Look],
    searches: &EarlySearches,
    existing: ArrayView2<f32>,
    own: Option<ClassId>,
    gallery: &Recognizer,
    options: Options,
) -> Vec<Option<Refusal>> {
    let unwanted = |look: &Look| Some(look.quality.flaw.map_or(Refusal::PassedOver, Refusal::Flaw));
    let mut refusals = Vec::from_iter(looks.iter().map(unwanted));
    let (mut fresh, mut features) = (Vec::new(), Vec::new());
    for index in wanted(looks, gallery, options) {
        let face = looks[index].features.view();
        if existing.outer_iter().any(|known| gallery.repeats(known, face))
            || features.iter().any(|&earlier| gallery.repeats(earlier, face))
        {
            refusals[index] = Some(Refusal::Duplicate);
        } else {
            refusals[index] = None;
            fresh.push(index);
            features.push(face);
        }
    }

    if options.force {
        return refusals;
    }
    let others = searches.rankings(looks, &fresh, gallery).into_iter();
    let others = others.map(|ranking| ranking.name().filter(|named| Some(named.class) != own)).collect();
    for (&index, other) in fresh.iter().zip(conflicts(&features, others, existing, gallery)) {
        refusals[index] = other.map(Refusal::OtherPerson);
    }
    fresh.retain(|&index| refusals[index].is_none());
    for index in strays(looks, fresh, existing, gallery) {
        refusals[index] = Some(Refusal::Unlike);
    }
    refusals
}

/// The looks that are good enough, and of a video only the best of those.
fn wanted(looks: &[Look], gallery: &Recognizer, options: Options) -> Vec<usize> {
    let mut good = Vec::from_iter((0..looks.len()).filter(|&index| looks[index].quality.flaw.is_none()));
    if options.from_video {
        good = best_frames(looks, &good, gallery);
        good.sort_unstable();
    }
    good
}

fn search(looks: &[Look], chosen: &[usize], gallery: &Recognizer) -> Vec<Ranking> {
    let faces = Vec::from_iter(chosen.iter().map(|&index| looks[index].features.view()));
    ndarray::stack(Axis(0), &faces).map_or(Vec::new(), |faces| gallery.identify(faces.view()))
}

/// Those of the `offered` looks that do not show the person, who is known by their `existing` samples.
///
/// A new person is whoever most of the faces show. If no one person is in more than half of them, there is
/// no telling who was meant, and all are strays.
fn strays(
    looks: &[Look],
    offered: Vec<usize>,
    existing: ArrayView2<f32>,
    gallery: &Recognizer,
) -> Vec<usize> {
    let face = |index: usize| looks[index].features.view();
    let likeness_to_all = |index| offered.iter().map(|&other| face(index).dot(&face(other))).sum();
    let (Some(least_score), Some(typical)) = (gallery.least_own_score(), highest(&offered, likeness_to_all))
    else {
        return Vec::new();
    };
    let (mut known, mut unmatched): (Vec<_>, _) = (existing.outer_iter().collect(), offered.clone());
    if known.is_empty() {
        known.push(face(typical));
        unmatched.retain(|&index| index != typical);
    }
    // A hard photo may fit only once the easier ones have been added.
    for _ in 0..2 {
        let person = gallery.fit(ndarray::stack(Axis(0), &known).expect("one extractor made all").view());
        let matched = unmatched.extract_if(.., |index| gallery.compare(&person, face(*index)) >= least_score);
        known.extend(matched.map(face));
    }
    if existing.is_empty() && 2 * known.len() <= offered.len() { offered } else { unmatched }
}

/// For each face, the other person whom it clearly shows: the one among `others` that it would be named
/// as, if it fits them better than it fits the new person's undisputed photos.
fn conflicts(
    faces: &[ArrayView1<f32>],
    others: Vec<Option<Candidate>>,
    existing: ArrayView2<f32>,
    gallery: &Recognizer,
) -> Vec<Option<ClassId>> {
    let Ok(faces) = ndarray::stack(Axis(0), faces) else { return Vec::new() };
    if others.iter().all(Option::is_none) {
        return vec![None; others.len()];
    }
    let mut undisputed = Array2::zeros((0, faces.ncols()));
    existing.outer_iter().for_each(|sample| undisputed.push_row(sample).expect("one extractor made both"));
    for (face, _) in faces.outer_iter().zip(&others).filter(|(_, other)| other.is_none()) {
        undisputed.push_row(face).expect("one extractor made all");
    }
    let person = (!undisputed.is_empty()).then(|| gallery.fit(undisputed.view()));
    let conflict = |(face, other): (ArrayView1<f32>, Option<Candidate>)| {
        let other = other?;
        person
            .as_ref()
            .is_none_or(|person| gallery.compare(person, face) < other.score)
            .then_some(other.class)
    };
    faces.outer_iter().zip(others).map(conflict).collect()
}

/// Up to [`MAX_RANK`] of the `good` frames, all of the person who is seen most.
fn best_frames(looks: &[Look], good: &[usize], gallery: &Recognizer) -> Vec<usize> {
    let face = |index: usize| looks[index].features.view();
    let distance = |a: usize, b: usize| squared_distance(face(a), face(b)).max(0.0).sqrt();
    let Some(typical) = highest(good, |frame| -good.iter().map(|&other| distance(frame, other)).sum::<f32>())
    else {
        return Vec::new();
    };
    let mut pool = good.to_vec();
    pool.sort_by(|&a, &b| distance(a, typical).total_cmp(&distance(b, typical)));
    pool.truncate(MAX_RANK.max((good.len() as f32 * TYPICAL_SHARE) as usize));
    pool.retain(|&frame| frame == typical || gallery.alike(face(typical), face(frame)));

    let mut chosen: Vec<usize> = Vec::new();
    while chosen.len() < MAX_RANK {
        let novelty = |frame| chosen.iter().map(|&taken| distance(frame, taken)).fold(1.0, f32::min);
        let Some(next) = highest(&pool, |frame| looks[frame].quality.score * novelty(frame)) else { break };
        chosen.push(next);
        pool.retain(|&frame| !gallery.repeats(face(next), face(frame)));
    }
    chosen
}

fn highest(frames: &[usize], merit: impl Fn(usize) -> f32) -> Option<usize> {
    frames
        .iter()
        .map(|&frame| (frame, merit(frame)))
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map(|(frame, _)| frame)
}

#[cfg(test)]
mod tests;
