//! What operators see of the work for Frigate: its metrics, and its failures in the log.

use metrics::{Counter, Gauge, counter, describe_counter, describe_gauge, gauge};
use parking_lot::Mutex;

use crate::tls;

/// A counter, and the outcomes that it is labelled with.
pub struct Outcomes {
    name: &'static str,
    help: &'static str,
    all: &'static [&'static str],
}

pub const MESSAGES: Outcomes = Outcomes {
    name: "rlrc_frigate_messages_total",
    help: "Messages on Frigate's events topic, by outcome.",
    all: &["followed", "ignored", "malformed", "dropped"],
};
pub const SNAPSHOTS: Outcomes = Outcomes {
    name: "rlrc_frigate_snapshots_total",
    help: "Frigate's snapshots of people, by outcome.",
    all: &["judged", "no_face", "too_poor", "ambiguous", "mismatched", "gone", "unreadable"],
};
pub const LABELS: Outcomes = Outcomes {
    name: "rlrc_frigate_labels_total",
    help: "Changes that were due to sub labels in Frigate, by outcome.",
    all: &["written", "cleared", "left_alone", "lost"],
};

impl Outcomes {
    pub fn count(&self, outcome: &'static str) {
        debug_assert!(self.all.contains(&outcome));
        counter!(self.name, "outcome" => outcome).increment(1);
    }
}

pub fn describe_metrics() {
    for Outcomes { name, help, all } in [MESSAGES, SNAPSHOTS, LABELS] {
        describe_counter!(name, help);
        all.iter().for_each(|&outcome| counter!(name, "outcome" => outcome).increment(0));
    }
    describe_gauge!("rlrc_frigate_up", "One while each link that following Frigate needs is working.");
    describe_counter!("rlrc_frigate_failures_total", "Failed attempts on each of those links.");
}

/// One of the things that following Frigate depends on.
pub struct Link {
    name: &'static str,
    up: Gauge,
    failures: Counter,
    /// The cause of the latest failure, so that the same cause is logged only once.
    last_failure: Mutex<Option<String>>,
}

impl Link {
    /// A link that counts as down until it first works.
    pub fn new(name: &'static str) -> Self {
        let (up, failures) = (
            gauge!("rlrc_frigate_up", "link" => name),
            counter!("rlrc_frigate_failures_total", "link" => name),
        );
        Self { name, up, failures, last_failure: Mutex::default() }
    }

    pub fn worked(&self) {
        self.up.set(1);
        if self.last_failure.lock().take().is_some() {
            tracing::info!(link = self.name, "the link to Frigate works again");
        }
    }

    /// Notes a failure. `trust_flag` is the flag that names the certificates which this link trusts.
    pub fn failed(&self, error: &anyhow::Error, trust_flag: &str) {
        self.up.set(0);
        self.failures.increment(1);
        let cause =
            tls::explain(error.as_ref(), trust_flag).unwrap_or_else(|| error.root_cause().to_string());
        if self.last_failure.lock().replace(cause.clone()).as_ref() != Some(&cause) {
            tracing::warn!(link = self.name, cause, "cannot follow Frigate");
        }
    }
}
