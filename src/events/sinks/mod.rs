//! Sends events to an MQTT broker and to webhooks.
//!
//! Each sink reads the feed in a task of its own, so a slow receiver holds up nothing but itself.

mod home_assistant;
pub mod last_seen;
pub mod mqtt;
mod outbox;
mod presence;
pub mod webhook;

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::Feed;
use crate::tls::TlsError;
use outbox::Outbox;

/// How long the last events get to reach their receivers when the daemon stops.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);

/// A sink's settings cannot be used. No message repeats a URL or a secret.
#[derive(Debug, thiserror::Error)]
pub enum SinkError {
    #[error(
        "the broker's URL must look like mqtt://USER:PASSWORD@HOST:PORT or mqtts://..., with the password percent-encoded"
    )]
    BrokerUrl,
    #[error("the MQTT {0} must not be empty, start with $, end with /, or hold + or #")]
    Topic(&'static str),
    #[error(
        "the URL for pictures must look like https://HOST:PORT, with no password and nothing after a ? or #"
    )]
    PictureUrl,
    #[error("a webhook's URL must start with http:// or https://")]
    WebhookUrl,
    #[error("webhooks need a secret of 24 bytes or more in base64: make one with `openssl rand -base64 32`")]
    Secret,
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error("cannot set up an HTTP client")]
    Http(#[from] reqwest::Error),
}

/// The running sinks.
pub struct Sinks {
    tasks: JoinSet<()>,
    stop: CancellationToken,
}

impl Sinks {
    /// Starts sending the events that `feed` gets from now on.
    pub fn start(feed: &Arc<Feed>, broker: Option<mqtt::Broker>, webhooks: Vec<webhook::Webhook>) -> Self {
        let (mut tasks, stop) = (JoinSet::new(), CancellationToken::new());
        let outbox = |name| Outbox::new(feed.clone(), name, stop.clone());
        if let Some(broker) = broker {
            tasks.spawn(broker.run(outbox("mqtt".to_owned()), presence::Presence::new(feed)));
        }
        for (number, webhook) in (1..).zip(webhooks) {
            tasks.spawn(webhook.run(outbox(format!("webhook-{number}"))));
        }
        Self { tasks, stop }
    }

    /// Sends what is left, and stops.
    pub async fn finish(self) {
        self.stop.cancel();
        if tokio::time::timeout(FLUSH_TIMEOUT, self.tasks.join_all()).await.is_err() {
            tracing::warn!("some events were not delivered before the daemon stopped");
        }
    }
}
