//! Which liveness rule a stream or a still gets.

use super::{Error, Precondition};
use crate::pipeline::LivenessRule;
use crate::vision::Models;

/// Settles a request's rule by what the daemon's pack can do.
#[derive(Clone, Copy)]
pub(super) struct LivenessPolicy {
    has_networks: bool,
}

impl LivenessPolicy {
    pub fn new(models: &Models) -> Self {
        Self { has_networks: models.checks_liveness() }
    }

    /// The rule for a request that `asked` for one or not. Only a `live` camera is checked unasked, since a
    /// recording or a still is a picture by its nature.
    pub fn rule(self, asked: Option<LivenessRule>, live: bool) -> Result<LivenessRule, Error> {
        match asked.unwrap_or(if live { LivenessRule::Reject } else { LivenessRule::Off }) {
            rule if self.has_networks => Ok(rule),
            LivenessRule::Require => Err(Precondition::NoLivenessNetworks.into()),
            LivenessRule::Off | LivenessRule::Reject => Ok(LivenessRule::Off),
        }
    }
}
