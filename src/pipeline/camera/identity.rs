//! Who a track is, from a few looks spread over its time. This is the one owner of a track's verdict.
//!
//! Margins are counted in steps: one [`Recognizer::step`] makes a stranger `e` times less likely to pass.
//! `docs/architecture.md` has a diagram of the states.

use std::time::Duration;

use ndarray::{Array1, ArrayView1};

use super::evidence::{Evidence, WINDOW};
use crate::classify::open_set::{Ranking, Recognizer, Shortlist};
use crate::gallery::{Gallery, Match};
use crate::id::SubjectId;
use crate::pipeline::tracker::{FrameTime, LONGEST_SMOOTH_INTERVAL, TrackedFace};
use crate::pipeline::{LivenessEvidence, LivenessRule, Verdict, still};
use crate::vision::{Finding, Look};

/// The pauses between looks, in milliseconds, from a track's start or a doubt. The last one repeats.
/// A track's *pace* is its place in this list.
const PAUSES: [u64; 7] = [0, 30, 90, 190, 290, 790, 1490];
/// The slowest pace for a face that may soon be good enough, as when it comes closer or turns round.
const ATTENTIVE_PACE: usize = 4;
/// An unknown face keeps that pace while it is within this many steps of the threshold.
const NEAR_STEPS: f32 = 2.0;
/// A look this far above the threshold, on a track whose earlier looks were poor, is promising.
/// It names nobody by itself.
const PROMISING_STEPS: f32 = 3.0;
/// The pace at which a promising look is followed up.
const CHECKING_PACE: usize = 2;
/// A name this far above the threshold gains nothing from more early looks...
const SURE_STEPS: f32 = 6.0;
/// ...so its track goes straight to this pace.
const SURE_PACE: usize = 5;
/// A judged face whose pixels do not change is looked at this many times less often.
const UNCHANGED_SLOWDOWN: u32 = 4;
/// A new name takes at least this many looks, unless frames come too seldom to wait for another.
const LOOKS_TO_NAME: usize = 2;
/// No track is called unknown on fewer looks.
const LOOKS_TO_SETTLE: usize = 3;
/// A name on fewer than [`LOOKS_TO_SETTLE`] looks needs this many steps more.
const HASTE_STEPS: f32 = 2.0;
/// A name is kept until the score falls this far below the threshold.
const HOLD_STEPS: f32 = 1.0;
/// No name is shown while the latest look is this far below the threshold.
const DOUBT_STEPS: f32 = 6.0;
/// Looks that gave no name raise the threshold up to this many, which is about a quarter of an hour's.
const MAX_FAILED_LOOKS: usize = 600;
/// A name lapses when no look has confirmed it for this long. So does evidence that no look has added to.
const LAPSE_AFTER: Duration = Duration::from_secs(5);
/// When frames are this far apart, ordinary movement disturbs the track in most of them.
const SPARSE_INTERVAL: Duration = Duration::from_millis(400);

/// One track's verdict and its grounds. It depends on the looks, their times and the gallery alone, and
/// its size is bounded.
///
/// A *stretch* is a time in which the track is taken to show one face. A new one starts when the track
/// is disturbed, when its name lapses or is withdrawn, and when it becomes a spoof or ceases to be one.
#[derive(Default)]
pub(super) struct Identity {
    /// Whose face the looks show, be it their own or a picture of it. The liveness rule stands between this
    /// and everything outside.
    verdict: Verdict,
    /// The last name in that verdict. It outlasts a pending verdict, until it lapses.
    held: Option<Match>,
    liveness: LivenessEvidence,
    /// The held name, if the liveness rule has let it through, and when it last did.
    cleared: Option<(Match, Duration)>,
    /// When a look last bore that name out.
    confirmed: Duration,
    /// The subject whom the evidence supports. A doubt hides the name, but leaves this.
    earned: Option<SubjectId>,
    /// The subject that the track had earned when it was disturbed. One strong look gives the name back.
    former: Option<SubjectId>,
    /// In sparse frames, the subject whom the stretches just before this one matched, and their number.
    streak: Option<(SubjectId, usize)>,
    /// The subject whom this stretch matches, leaving aside the margin for haste.
    matches: Option<SubjectId>,
    /// The number of different looks since the track last had a name, through any disturbance. Each was
    /// a chance for a stranger to be lucky.
    failed_looks: usize,
    evidence: Option<Evidence>,
    /// The gallery's [`Recognizer::same_look_distance`], as of the latest search.
    same_look: f32,
    /// For a cropped frame, the only look that there will be. It takes the place of the evidence.
    only_look: Option<Look>,
    /// The gallery or the evidence has changed since the last search.
    needs_search: bool,
    /// Whom the last search found.
    shortlist: Option<Shortlist>,
    /// That search, brought up to date with a change to the gallery and not yet judged.
    caught_up: Option<Ranking>,
    /// The latest look was too poor to judge.
    blind: bool,
    /// That look's features, until they have been compared with the name.
    poor_look: Option<Array1<f32>>,
    /// A poor look since the last good one was nothing like the named person. It cannot name anybody, but
    /// it is enough to hide a name.
    poor_look_disagreed: bool,
    /// The face's pixels have changed since the latest look, however still they are now.
    changed_since_look: bool,
    stretch: u32,
    time: FrameTime,
    /// When the last scheduled look was taken.
    looked: Option<Duration>,
    pace: usize,
}

impl Identity {
    pub fn new(rule: LivenessRule) -> Self {
        Self { liveness: LivenessEvidence::new(rule), ..Self::default() }
    }

    /// Who the face is now.
    pub fn verdict(&self) -> Verdict {
        self.liveness.apply_rule(self.verdict)
    }

    /// Whether the face is a person's own.
    pub fn liveness(&self) -> &LivenessEvidence {
        &self.liveness
    }

    /// Whose face it is or is a picture of, whatever the liveness rule says. This must never name the track.
    pub fn likeness(&self) -> Verdict {
        self.verdict
    }

    /// The name that events give the track. Unlike the verdict's, it lasts through a short doubt.
    pub fn held_name(&self) -> Option<Match> {
        self.cleared.map(|(matched, _)| matched)
    }

    /// Whether the latest look speaks against a name that the earlier ones still support, or may be of a
    /// picture.
    pub fn is_in_doubt(&self) -> bool {
        self.liveness.is_suspect() || (self.earned.is_some() && self.verdict == Verdict::Pending)
    }

    /// The number of the present stretch.
    pub fn stretch(&self) -> u32 {
        self.stretch
    }

    /// Moves on to a frame in which the face is in view.
    pub fn start_frame(&mut self, time: FrameTime, face: &TrackedFace) {
        self.time = time;
        if face.disturbed {
            self.liveness.disturb();
            self.disturb();
        } else if !face.unchanged {
            self.changed_since_look = true;
        } else if !self.changed_since_look && !self.blind && self.verdict.known().is_some() {
            self.confirmed = time.now;
        }
    }

    /// Whether a look is due. `unchanged` says that the face's pixels are as in the previous frame.
    pub fn wants_look(&self, unchanged: bool) -> bool {
        self.is_look_scheduled(unchanged) || self.liveness.wants_check(self.time.now)
    }

    /// Whether a look needs a liveness check with it. A face that has its name and was lately found real does not:
    /// if the look shows anybody else, the name goes, and every look is checked until there is a new one.
    pub fn needs_check(&self) -> bool {
        self.verdict().known().is_none() || !self.liveness.was_lately_real(self.time.now)
    }

    /// Whether the face need not be seen again until it changes. One that has a name always must, since it can
    /// vanish from a video at no cost in bytes.
    pub fn is_settled(&self) -> bool {
        let is_unknown =
            self.verdict() == Verdict::Unknown && !self.changed_since_look && self.pace > CHECKING_PACE;
        self.held_name().is_none() && (self.blind || is_unknown)
    }

    /// Does without a look that would be too poor to judge, unless it could speak against earlier ones. The next
    /// one stays due, so a face that walks in or comes closer is looked at as soon as that is of use.
    pub fn waive_look(&mut self) -> bool {
        let waived = self.evidence.is_none() && self.held.is_none();
        self.blind |= waived;
        waived
    }

    fn is_look_scheduled(&self, unchanged: bool) -> bool {
        let as_judged = unchanged && !self.changed_since_look && self.verdict != Verdict::Pending;
        let slowdown = if as_judged { UNCHANGED_SLOWDOWN } else { 1 };
        let pause = Duration::from_millis(PAUSES[self.pace]) * slowdown;
        self.looked.is_none_or(|looked| self.time.now - looked >= pause)
    }

    /// Takes in a look. One that was not due can hide a name, but does not count towards one.
    pub fn observe(&mut self, look: Look) {
        let (now, due) = (self.time.now, self.is_look_scheduled(false));
        if due {
            self.looked = Some(now);
            self.pace = (self.pace + 1).min(PAUSES.len() - 1);
        }
        (self.blind, self.changed_since_look) = (!look.quality.judgeable, false);
        if self.blind {
            if self.evidence.as_ref().is_some_and(|evidence| now - evidence.latest_time > LAPSE_AFTER) {
                self.disturb();
            }
            (self.pace, self.poor_look) = (self.pace.min(ATTENTIVE_PACE), Some(look.features));
            return;
        }
        self.poor_look_disagreed = false;
        let new = if let Some(evidence) = &mut self.evidence {
            let new = due && evidence.add(&look, self.same_look);
            (evidence.latest, evidence.latest_time) = (look.features, now);
            new
        } else {
            self.evidence = Some(Evidence::new(look, now));
            (self.looked, self.pace) = (Some(now), 1);
            true
        };
        self.failed_looks = (self.failed_looks + usize::from(new)).min(MAX_FAILED_LOOKS);
        self.needs_search = true;
    }

    /// Takes in the liveness check that came with a look.
    pub fn observe_liveness(&mut self, finding: Finding) {
        let was_spoof = self.liveness.is_spoof();
        self.liveness.add(finding, self.time.now);
        self.stretch += u32::from(self.liveness.is_spoof() != was_spoof);
    }

    /// Takes in the only look at a cropped frame, which is judged as a still is.
    pub fn observe_only(&mut self, look: Look) {
        (self.only_look, self.needs_search) = (Some(look), true);
    }

    /// Scores the face against the people who have changed in `gallery`, or else asks for a search.
    pub fn catch_up_with(&mut self, gallery: &Gallery) {
        let again = |earlier| gallery.recognizer().ok()?.identify_again(self.features()?, earlier);
        self.caught_up = self.shortlist.as_ref().filter(|_| !self.needs_search).and_then(again);
        self.needs_search = self.caught_up.is_none();
    }

    /// The features to search the gallery for, if the verdict is out of date.
    pub fn probe(&self) -> Option<ArrayView1<'_, f32>> {
        self.features().filter(|_| self.needs_search)
    }

    fn features(&self) -> Option<ArrayView1<'_, f32>> {
        let only = self.only_look.as_ref().map(|look| &look.features);
        let features = only.or(self.evidence.as_ref().map(|evidence| &evidence.mean));
        features.map(|features| features.view())
    }

    /// Settles the verdict for this frame, given the gallery's `ranking` of the probe if there was one.
    /// Returns the subject whose name the evidence has turned against, if it has.
    pub fn update(&mut self, gallery: Option<&Gallery>, ranking: Option<&Ranking>) -> Option<SubjectId> {
        let (withdrawn, now) = (self.update_likeness(gallery, ranking), self.time.now);
        let lasts = |&(cleared, since): &(Match, Duration)| {
            let lapsed = !self.liveness.allows_name() && now - since > LAPSE_AFTER;
            self.held.is_some_and(|held| held.subject == cleared.subject)
                && !self.liveness.is_spoof()
                && !lapsed
        };
        self.cleared = self.verdict().known().map(|matched| (matched, now)).or(self.cleared.filter(lasts));
        withdrawn
    }

    fn update_likeness(&mut self, gallery: Option<&Gallery>, ranking: Option<&Ranking>) -> Option<SubjectId> {
        let caught_up = self.caught_up.take();
        let Some(gallery) = gallery else {
            (self.verdict, self.held, self.needs_search) = (Verdict::Unknown, None, true);
            return None;
        };
        // A deleted person loses their name whatever the evidence says.
        if self.held.is_some_and(|held| gallery.subject(held.subject).is_none()) {
            (self.verdict, self.held, self.earned) = (Verdict::Unknown, None, None);
        }
        let earned_before = self.earned;
        if let Some(ranking) = ranking.or(caught_up.as_ref()) {
            self.judge(gallery, ranking);
        }
        let withdrawn = earned_before.filter(|&subject| self.earned != Some(subject));
        self.stretch += u32::from(withdrawn.is_some());
        if let (Some(features), Some(subject)) = (self.poor_look.take(), self.earned) {
            self.poor_look_disagreed |= !could_be(gallery, subject, features.view());
        }
        if self.poor_look_disagreed && self.verdict.known().is_some() {
            self.verdict = Verdict::Pending;
        }

        let unconfirmed = self.blind || self.verdict == Verdict::Pending;
        if self.held.is_some() && unconfirmed && self.time.now - self.confirmed > LAPSE_AFTER {
            self.disturb();
            (self.held, self.former, self.streak) = (None, None, None);
        }
        withdrawn
    }

    /// The face may be somebody else's now, so it is pending until new looks say who it is.
    fn disturb(&mut self) {
        let matched = self.matches.filter(|_| self.time.interval >= SPARSE_INTERVAL);
        *self = Self {
            former: self.earned.or(self.former),
            streak: matched.map(|subject| (subject, self.streak_for(subject) + 1)),
            stretch: self.stretch + 1,
            held: self.held,
            liveness: std::mem::take(&mut self.liveness),
            cleared: self.cleared,
            confirmed: self.confirmed,
            failed_looks: self.failed_looks,
            time: self.time,
            ..Self::default()
        };
    }

    fn judge(&mut self, gallery: &Gallery, ranking: &Ranking) {
        self.needs_search = false;
        self.shortlist = gallery.recognizer().ok().map(|recognizer| recognizer.shortlist(ranking));
        let verdict = match (&self.only_look, gallery.recognizer()) {
            (Some(look), _) => still::verdict(look, ranking, gallery),
            (None, Ok(recognizer)) => self.weigh_evidence(gallery, recognizer, ranking),
            (None, Err(_)) => Verdict::Unknown,
        };
        match verdict {
            Verdict::Known(matched) => {
                (self.held, self.failed_looks) = (Some(matched), 0);
                let looked = self.evidence.as_ref().map(|evidence| evidence.latest_time);
                self.confirmed = self.confirmed.max(looked.unwrap_or_default());
            }
            Verdict::Unknown => self.held = None,
            Verdict::Pending => {}
        }
        self.verdict = verdict;
    }

    /// The verdict that the evidence supports. It also sets the pace of the next looks.
    fn weigh_evidence(&mut self, gallery: &Gallery, recognizer: &Recognizer, ranking: &Ranking) -> Verdict {
        let Some(evidence) = &self.evidence else { return Verdict::Pending };
        let first = ranking.candidates.first().map(Match::from);
        let threshold = first.map_or(f32::MAX, |first| recognizer.track_threshold(first.subject.0));
        let steps_above = |score: f32| (score - threshold) / recognizer.step();
        self.same_look = recognizer.same_look_distance();

        // The first candidate with the score of the looks, and the latest look's score, if it passes.
        let matching = first.and_then(|Match { subject, score: mean_score }| {
            let needed = self.margin(subject, evidence.count);
            if steps_above(mean_score) <= needed || gallery.bars(subject, evidence.mean.view()) {
                return None;
            }
            let (score, latest) = evidence.scores(recognizer, subject.0)?;
            let lead = steps_above(score.min(mean_score)) - needed;
            (lead > 0.0).then_some((Match { subject, score }, latest, lead))
        });
        let earned = matching.filter(|&(matched, _, lead)| {
            let looks = evidence.count + self.streak_for(matched.subject);
            looks >= LOOKS_TO_SETTLE || (lead > HASTE_STEPS && self.may_hasten(matched.subject, looks))
        });
        let near = first.is_some_and(|first| steps_above(first.score) > -NEAR_STEPS);
        let settled = evidence.count >= LOOKS_TO_SETTLE || (self.failed_looks >= LOOKS_TO_SETTLE && !near);
        let verdict = match earned {
            Some((matched, latest, _)) if steps_above(latest) > -DOUBT_STEPS => Verdict::Known(matched),
            None if settled => Verdict::Unknown,
            _ => Verdict::Pending,
        };

        let promising = |first: Match| {
            let latest = evidence.latest.view();
            let alone = recognizer.verify(first.subject.0, latest);
            alone.is_some_and(|(look, _)| steps_above(look.score) > PROMISING_STEPS)
                && !gallery.bars(first.subject, latest)
        };
        self.pace = match (self.verdict, verdict) {
            (_, Verdict::Known(matched)) if steps_above(matched.score) > SURE_STEPS => {
                self.pace.max(SURE_PACE)
            }
            (_, Verdict::Known(_)) => self.pace,
            (Verdict::Known(_), _) => 1,
            _ if first.is_some_and(promising) => self.pace.min(CHECKING_PACE),
            _ if near => self.pace.min(ATTENTIVE_PACE),
            _ => self.pace,
        };
        self.matches = matching.map(|(matched, ..)| matched.subject);
        self.earned = earned.map(|(matched, ..)| matched.subject);
        self.former = None;
        verdict
    }

    /// How many steps above the threshold the track must score to match `subject`.
    fn margin(&self, subject: SubjectId, looks: usize) -> f32 {
        if self.earned == Some(subject) && looks >= LOOKS_TO_SETTLE {
            return -HOLD_STEPS;
        }
        // Each window of failed looks was one more try, and `n` tries call for `ln n` steps.
        (self.failed_looks as f32 / WINDOW as f32).max(1.0).ln()
    }

    /// Whether so few looks may give the name of `subject`, provided that they are strong.
    fn may_hasten(&self, subject: SubjectId, looks: usize) -> bool {
        // The next frame is seconds away and the face may be gone by then, so this look is taken as a
        // still would be. Earlier looks that gave no name count against that.
        let stands_alone = self.time.interval > LONGEST_SMOOTH_INTERVAL
            && (self.failed_looks <= 1 || self.held.is_some_and(|held| held.subject == subject));
        looks >= LOOKS_TO_NAME || self.earned.or(self.former) == Some(subject) || stands_alone
    }

    /// How many stretches in a row, just before this one, matched `subject`. Each counts as one look.
    fn streak_for(&self, subject: SubjectId) -> usize {
        self.streak.filter(|&(matched, _)| matched == subject).map_or(0, |(_, length)| length)
    }
}

/// Whether a face is like enough to `subject` that it would not put their name in doubt.
pub fn could_be(gallery: &Gallery, subject: SubjectId, features: ArrayView1<f32>) -> bool {
    let Ok(recognizer) = gallery.recognizer() else { return false };
    let least = recognizer.track_threshold(subject.0) - DOUBT_STEPS * recognizer.step();
    recognizer.verify(subject.0, features).is_some_and(|(look, _)| look.score > least)
        && !gallery.bars(subject, features)
}
