//! The events that one sink has yet to deliver, with its retries and its metrics.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use metrics::{Counter, Gauge, counter, describe_counter, describe_gauge, gauge};
use serde_json::json;
use tokio::task::unconstrained;
use tokio_util::sync::CancellationToken;

use crate::backoff::Backoff;
use crate::events::{Cursor, Feed, FeedItem, Kind};
use crate::pipeline::Liveness;
use crate::tls;

/// An older event is not sent, since nobody can act on it any more.
const MAX_EVENT_AGE: Duration = Duration::from_secs(10 * 60);

/// What became of an event.
#[derive(Clone, Copy, PartialEq)]
pub enum SinkOutcome {
    Delivered,
    /// The receiver answered that it does not take this event.
    Refused,
    /// It waited for longer than [`MAX_EVENT_AGE`].
    Expired,
}

/// One sink's position in the feed. An event is *settled* once it has an [`SinkOutcome`]. Until then each
/// attempt reads it from the feed again, so a name that is erased meanwhile is not sent.
pub struct Outbox {
    feed: Arc<Feed>,
    name: String,
    stop: CancellationToken,
    settled: Cursor,
    /// Events have been lost since the last one that was delivered.
    missed: bool,
    backoff: Backoff,
    /// The cause of the latest failure, so that the same cause is logged only once.
    last_failure: Option<String>,
    /// In the order of [`SinkOutcome`].
    outcomes: [Counter; 3],
    overruns: Counter,
    failures: Counter,
    up: Gauge,
}

impl Outbox {
    pub fn new(feed: Arc<Feed>, name: String, stop: CancellationToken) -> Self {
        describe_counter!("rlrc_sink_events_total", "Events that each sink is done with, by outcome.");
        describe_counter!(
            "rlrc_sink_overruns_total",
            "Times that a sink fell so far behind that it lost events."
        );
        describe_counter!("rlrc_sink_failures_total", "Failed attempts to reach each sink's receiver.");
        describe_gauge!("rlrc_sink_up", "Zero from a sink's failed attempt until its next success.");
        let outcome =
            |outcome| counter!("rlrc_sink_events_total", "sink" => name.clone(), "outcome" => outcome);
        let up = gauge!("rlrc_sink_up", "sink" => name.clone());
        up.set(1);
        Self {
            settled: feed.subscribe(None).position().0,
            missed: false,
            backoff: Backoff::default(),
            last_failure: None,
            outcomes: ["delivered", "refused", "expired"].map(outcome),
            overruns: counter!("rlrc_sink_overruns_total", "sink" => name.clone()),
            failures: counter!("rlrc_sink_failures_total", "sink" => name.clone()),
            up,
            feed,
            name,
            stop,
        }
    }

    /// Waits for the oldest event that is not settled. Returns `None` once the daemon is stopping and
    /// there is none. Cancelling this loses nothing.
    pub async fn peek(&mut self) -> Option<FeedItem> {
        loop {
            let mut events = self.feed.subscribe(Some(self.settled));
            let mut item = tokio::select! {
                biased;
                // Tokio makes a busy task yield now and then, which must not pass for an empty feed.
                item = unconstrained(events.next(|event| !event.internal)) => item?,
                () = self.stop.cancelled() => return None,
            };
            if item.event.time.elapsed().is_ok_and(|age| age > MAX_EVENT_AGE) {
                self.settle(&item, SinkOutcome::Expired);
            } else {
                self.overruns.increment((item.missed && !self.missed).into());
                self.missed |= item.missed;
                item.missed = self.missed;
                return Some(item);
            }
        }
    }

    /// Moves past an event.
    pub fn settle(&mut self, item: &FeedItem, outcome: SinkOutcome) {
        (self.settled, self.missed) = (item.cursor, outcome != SinkOutcome::Delivered);
        self.outcomes[outcome as usize].increment(1);
        if outcome == SinkOutcome::Delivered {
            self.backoff.reset();
            self.reached();
        }
    }

    /// Notes that the receiver answers.
    pub fn reached(&mut self) {
        self.up.set(1);
        if self.last_failure.take().is_some() {
            tracing::info!(sink = self.name, "the receiver is back");
        }
    }

    /// Notes an attempt that did not reach the receiver. `trust_flag` is the flag that names the
    /// certificates which this sink trusts.
    pub fn unreachable(&mut self, error: &anyhow::Error, trust_flag: &str) {
        self.failed(
            tls::explain(error.as_ref(), trust_flag).unwrap_or_else(|| error.root_cause().to_string()),
        );
    }

    /// Notes a failed attempt.
    pub fn failed(&mut self, cause: impl Display) {
        self.up.set(0);
        self.failures.increment(1);
        let cause = cause.to_string();
        if self.last_failure.as_ref() != Some(&cause) {
            tracing::warn!(sink = self.name, cause, "cannot deliver events");
        }
        self.last_failure = Some(cause);
    }

    /// Waits until the next attempt is due. A daemon that is stopping makes one last attempt at once,
    /// and after that this returns false.
    pub async fn pause(&mut self) -> bool {
        let stopping = self.stop.is_cancelled();
        self.stop.run_until_cancelled(tokio::time::sleep(self.backoff.pause())).await;
        !stopping
    }
}

/// An event as every sink sends it.
pub fn body(item: &FeedItem) -> String {
    let FeedItem { event, subject, external_id, previous_name, pictured_name, picture_url, cursor, missed } =
        item;
    json!({
        "id": cursor.to_string(),
        "kind": kind_name(event.kind),
        "time": humantime::format_rfc3339_millis(event.time).to_string(),
        "gallery": &*event.gallery,
        "camera": &*event.camera,
        "live": event.live,
        "track": event.track.map(|id| id.0),
        "subject": subject.as_ref().map(|(name, _)| &**name),
        "score": subject.as_ref().map(|(_, score)| score),
        "previous_subject": previous_name.as_deref(),
        "liveness": event.liveness.map(Liveness::name),
        "pictured_subject": pictured_name.as_deref(),
        "visit_id": event.visit.map(|visit| visit.id.0),
        "external_id": external_id.as_deref(),
        "subject_id": item.subject_id().map(|id| id.0),
        "picture_url": picture_url,
        "repeat": event.repeat,
        "missed": missed,
    })
    .to_string()
}

pub fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Appeared => "appeared",
        Kind::Identified => "identified",
        Kind::Unknown => "unknown",
        Kind::Corrected => "corrected",
        Kind::Spoof => "spoof",
        Kind::Left => "left",
        Kind::CameraConnected => "camera_connected",
        Kind::CameraDisconnected => "camera_disconnected",
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;
    use crate::events::Event;

    #[tokio::test]
    async fn old_events_expire_and_a_stopping_sink_gets_all_the_rest() {
        let (feed, stop) = (Arc::new(Feed::default()), CancellationToken::new());
        let mut outbox = Outbox::new(feed.clone(), "test".to_owned(), stop.clone());
        for track in 0..500 {
            let time = SystemTime::now() - if track < 2 { 2 * MAX_EVENT_AGE } else { Duration::ZERO };
            feed.publish(Event { time, ..Event::example(track) });
        }
        stop.cancel();
        let mut sent = Vec::new();
        while let Some(item) = outbox.peek().await {
            outbox.settle(&item, SinkOutcome::Delivered);
            sent.push((item.event.track.unwrap().0, item.missed));
        }
        assert_eq!(sent, Vec::from_iter((2..500).map(|track| (track, track == 2))));
    }
}
