//! How often a stranger scores high against one enrolled person.

use serde::{Deserialize, Serialize};

/// The share of pairs that the fit rests on, if that makes [`LEAST_SCORES`] or more.
const FITTED_SHARE: f64 = 1e-3;
const LEAST_SCORES: usize = 50;

/// An exponential tail: `P(score > t) = share · exp(−(t − start) / step)`.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Tail {
    pub start: f32,
    pub share: f64,
    pub step: f32,
}

/// How the step is taken from the highest scores' excess over the start.
#[derive(Debug, Clone, Copy)]
pub(super) enum Estimate {
    /// From the mean, where every pair is known to be two people.
    Mean,
    /// From the median, which a few pairs of one person do not move.
    Median,
}

impl Tail {
    /// Fits the highest `scores`, out of `pairs` in all. `None` if they are too few or all alike.
    pub fn fit(mut scores: Vec<f32>, pairs: usize, estimate: Estimate) -> Option<Self> {
        let count = LEAST_SCORES.max((pairs as f64 * FITTED_SHARE) as usize);
        scores.sort_by(|a, b| b.total_cmp(a));
        let start = *scores.get(count)?;
        let step = match estimate {
            Estimate::Mean => scores[..count].iter().map(|score| score - start).sum::<f32>() / count as f32,
            Estimate::Median => (scores[count / 2] - start) / std::f32::consts::LN_2,
        };
        Some(Self { start, share: count as f64 / pairs as f64, step }).filter(Self::is_sound)
    }

    pub fn is_sound(&self) -> bool {
        self.start.is_finite()
            && self.step.is_finite()
            && self.step > 0.0
            && 0.0 < self.share
            && self.share < 1.0
    }

    /// The score that a pair exceeds with that `chance`.
    pub fn exceeded_with(&self, chance: f64) -> f32 {
        self.start + self.step * (self.share / chance).ln() as f32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recovers_an_exponential_distribution() {
        let pairs = 200_000;
        let mut scores: Vec<_> = (1..=pairs).map(|rank| -0.03 * (rank as f32 / pairs as f32).ln()).collect();
        let error = |scores: &[f32], estimate| {
            (Tail::fit(scores.to_vec(), pairs, estimate).unwrap().exceeded_with(1e-6) + 0.03 * 1e-6f32.ln())
                .abs()
        };
        assert!(error(&scores, Estimate::Mean) < 0.005 && error(&scores, Estimate::Median) < 0.005);
        // Four pairs of one person spoil only the mean.
        scores.extend([1.0; 4]);
        assert!(error(&scores, Estimate::Mean) > 0.1 && error(&scores, Estimate::Median) < 0.01);
    }

    #[test]
    fn needs_enough_different_scores() {
        assert!(Tail::fit((0..50).map(|score| score as f32).collect(), 1000, Estimate::Mean).is_none());
        assert!(Tail::fit(vec![0.5; 1000], 1000, Estimate::Mean).is_none());
    }
}
