//! Whether a face is a person's own or a picture of one, from several checks, and whether it may have a name.
//!
//! One check can hold a name back, because a wrong name costs more than a late one. It takes more than one to
//! call a face in a stream a spoof.

use std::collections::VecDeque;
use std::time::Duration;

use super::Verdict;
use crate::vision::Finding;

/// A face is real if at least half of this many latest checks say so.
const WINDOW: usize = 3;
/// A face is a spoof once this many checks in one spell of doubt have clearly shown a print.
const CHECKS_TO_ACCUSE: u32 = 2;
/// A spell of doubt ends after this many checks in a row that find nothing suspect.
const CHECKS_TO_CLEAR: u32 = 2;
/// A spoof stays one until this many checks in a row find a real face. So shaking, tilting or shading the
/// picture until it cannot be judged gains nothing.
const CHECKS_TO_ACQUIT: u32 = 3;
/// Inconclusive checks allow a name under `reject` only once they have gone on for this long. A print that is
/// being raised is often blurred or in shadow for a moment, and then shows itself.
const PROBATION: Duration = Duration::from_millis(500);
/// While the verdict is open, this many checks follow each other at [`QUICK_PAUSE`], and the rest at
/// [`SLOW_PAUSE`].
const QUICK_CHECKS: u32 = 4;
const QUICK_PAUSE: Duration = Duration::from_millis(30);
const SLOW_PAUSE: Duration = Duration::from_millis(390);
/// A face that was plainly real, and has not been disturbed, need not be checked again for this long.
const REAL_FOR: Duration = Duration::from_secs(4);

/// Which faces may be named.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LivenessRule {
    /// Any face. Nothing is checked.
    #[default]
    Off,
    /// Any face but a spoof.
    Reject,
    /// Only a real face.
    Require,
}

/// Whether a face is a person's own.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Liveness {
    /// It is.
    Real,
    /// It is a picture of a face.
    Spoof,
    /// It cannot be told.
    Unsure,
}

impl Liveness {
    /// Every verdict.
    pub const ALL: [Self; 3] = [Self::Real, Self::Spoof, Self::Unsure];

    /// Its name in JSON and in metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Real => "real",
            Self::Spoof => "spoof",
            Self::Unsure => "unsure",
        }
    }
}

/// The checks of one face under one rule.
#[derive(Default)]
pub struct LivenessEvidence {
    rule: LivenessRule,
    /// The latest findings since the track was last disturbed, oldest first.
    recent: VecDeque<Finding>,
    /// It outlasts disturbances, which whoever holds a picture can cause at will.
    doubt: Option<Doubt>,
    checked_at: Duration,
    /// When the checks began to be inconclusive, if the latest one is.
    inconclusive_since: Option<Duration>,
    /// How many checks in a row have left the verdict open.
    open_checks: u32,
}

/// A spell in which the face is under suspicion.
#[derive(Clone, Copy, Default)]
struct Doubt {
    /// The checks that clearly showed a print.
    against: u32,
    /// The latest checks in a row that count towards ending the spell.
    in_favour: u32,
}

impl LivenessEvidence {
    /// The evidence of a face that has not been checked.
    pub fn new(rule: LivenessRule) -> Self {
        Self { rule, ..Self::default() }
    }

    /// The evidence of a still, whose one check is all there will be.
    pub fn of_still(rule: LivenessRule, finding: Finding) -> Self {
        let mut evidence = Self::new(rule);
        evidence.add(finding, Duration::ZERO);
        evidence.inconclusive_since = None;
        evidence.doubt.iter_mut().for_each(|doubt| doubt.against *= CHECKS_TO_ACCUSE);
        evidence
    }

    /// The verdict so far. There is none if the rule is off.
    pub fn liveness(&self) -> Option<Liveness> {
        let real = self.recent.iter().filter(|&&finding| finding == Finding::Real).count();
        (self.rule != LivenessRule::Off).then_some(match self.doubt {
            Some(doubt) if doubt.against >= CHECKS_TO_ACCUSE => Liveness::Spoof,
            None if real > 0 && 2 * real >= self.recent.len() => Liveness::Real,
            _ => Liveness::Unsure,
        })
    }

    /// Whether the verdict is that the face is a picture.
    pub fn is_spoof(&self) -> bool {
        self.liveness() == Some(Liveness::Spoof)
    }

    /// Whether the face may be a picture, but is not yet called a spoof.
    pub fn is_suspect(&self) -> bool {
        self.doubt.is_some() && !self.is_spoof()
    }

    /// What the rule leaves of a verdict on who the face is.
    pub fn apply_rule(&self, verdict: Verdict) -> Verdict {
        match verdict {
            _ if self.is_spoof() => Verdict::Unknown,
            Verdict::Known(_) if !self.allows_name() => Verdict::Pending,
            _ => verdict,
        }
    }

    /// Notes that the face may be another one now, which must be checked before it has a name.
    pub fn disturb(&mut self) {
        self.recent.clear();
    }

    /// Whether the verdict is open, and it is time to try to settle it.
    pub fn wants_check(&self, now: Duration) -> bool {
        let pause = if self.open_checks <= QUICK_CHECKS { QUICK_PAUSE } else { SLOW_PAUSE };
        self.is_open() && now - self.checked_at >= pause
    }

    /// Whether every check since the last disturbance found a real face, and the latest is recent.
    pub fn was_lately_real(&self, now: Duration) -> bool {
        self.liveness() == Some(Liveness::Real)
            && self.recent.iter().all(|&finding| finding == Finding::Real)
            && now - self.checked_at < REAL_FOR
    }

    /// Takes in a check that was made at `now`.
    pub fn add(&mut self, finding: Finding, now: Duration) {
        if self.recent.len() == WINDOW {
            self.recent.pop_front();
        }
        self.recent.push_back(finding);
        self.doubt = self.doubt_after(finding);
        self.inconclusive_since =
            (finding == Finding::Inconclusive).then(|| self.inconclusive_since.unwrap_or(now));
        self.checked_at = now;
        self.open_checks = if self.is_open() { self.open_checks.saturating_add(1) } else { 0 };
    }

    fn doubt_after(&self, finding: Finding) -> Option<Doubt> {
        let Doubt { against, in_favour } = self.doubt.unwrap_or_default();
        match finding {
            Finding::Unjudgeable => self.doubt,
            Finding::Spoof => Some(Doubt { against: (against + 1).min(CHECKS_TO_ACCUSE), in_favour: 0 }),
            Finding::Suspect => Some(Doubt { against, in_favour: 0 }),
            Finding::Inconclusive if self.is_spoof() => Some(Doubt { against, in_favour: 0 }),
            Finding::Inconclusive | Finding::Real => {
                let needed = if self.is_spoof() { CHECKS_TO_ACQUIT } else { CHECKS_TO_CLEAR };
                self.doubt
                    .and(Some(Doubt { against, in_favour: in_favour + 1 }))
                    .filter(|_| in_favour + 1 < needed)
            }
        }
    }

    /// Whether the rule lets the face have a name now.
    pub fn allows_name(&self) -> bool {
        match self.rule {
            LivenessRule::Off => true,
            LivenessRule::Reject => {
                self.doubt.is_none() && !self.recent.is_empty() && !self.is_on_probation()
            }
            LivenessRule::Require => self.liveness() == Some(Liveness::Real),
        }
    }

    fn is_on_probation(&self) -> bool {
        !self.recent.contains(&Finding::Real)
            && self.inconclusive_since.is_some_and(|since| self.checked_at - since < PROBATION)
    }

    /// Whether a name is being held back that the next few checks may allow or rule out.
    fn is_open(&self) -> bool {
        let settled_as_spoof = self.is_spoof() && self.doubt.is_some_and(|doubt| doubt.in_favour == 0);
        !self.allows_name() && !settled_as_spoof
    }
}
