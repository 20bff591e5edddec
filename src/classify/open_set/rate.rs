//! The one setting that governs naming.

use std::fmt;
use std::str::FromStr;

/// The share of strangers that may be given a name: counted by photo for stills, and by track for streams.
///
/// ```
/// use rlrc::classify::open_set::StrangerRate;
///
/// assert_eq!("0.005".parse::<StrangerRate>(), "0.5%".parse());
/// assert_eq!(StrangerRate::default().to_string(), "0.25%");
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct StrangerRate(f64);

/// The text is not a share within the accepted range.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("the stranger rate must be from 0.0001% to 10%, written like `0.5%` or `0.005`, not `{0}`")]
pub struct RateError(String);

impl StrangerRate {
    /// The rate as a fraction of one.
    pub fn get(self) -> f64 {
        self.0
    }
}

impl Default for StrangerRate {
    fn default() -> Self {
        Self(0.0025)
    }
}

impl TryFrom<f64> for StrangerRate {
    type Error = RateError;

    fn try_from(share: f64) -> Result<Self, RateError> {
        if (1e-6..=0.1).contains(&share) { Ok(Self(share)) } else { Err(RateError(share.to_string())) }
    }
}

impl FromStr for StrangerRate {
    type Err = RateError;

    fn from_str(text: &str) -> Result<Self, RateError> {
        let (number, whole) = text.trim().strip_suffix('%').map_or((text, 1.0), |percent| (percent, 100.0));
        let share = number.trim().parse::<f64>().ok().map(|number| number / whole);
        share.and_then(|share| Self::try_from(share).ok()).ok_or_else(|| RateError(text.into()))
    }
}

impl fmt::Display for StrangerRate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Single precision drops the noise that the multiplication leaves in the last digit.
        write!(formatter, "{}%", (self.0 * 100.0) as f32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_as_it_was_written() {
        for text in ["0.0001%", "0.07%", "1%", "10%"] {
            assert_eq!(text.parse::<StrangerRate>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn refuses_what_is_not_a_small_share() {
        for text in ["", "%", "0", "-1%", "0.5", "11%", "NaN", "inf%", "one"] {
            assert_eq!(text.parse::<StrangerRate>(), Err(RateError(text.into())));
        }
    }
}
