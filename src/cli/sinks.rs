//! The flags of `rlrc serve` that say where events are sent.

use std::path::PathBuf;
use std::sync::Arc;

use crate::client::source::host_name;
use crate::events::Feed;
use crate::events::sinks::webhook::Webhook;
use crate::events::sinks::{SinkError, Sinks, mqtt};

/// URLs and secrets are checked after parsing, since the parser's errors repeat the value.
#[derive(clap::Args)]
#[command(next_help_heading = "Integrations")]
pub struct Integrations {
    /// Publish events to this broker: mqtt://USER:PASSWORD@HOST:PORT, or mqtts:// for TLS
    #[arg(long, value_name = "URL")]
    mqtt: Option<String>,
    /// What every topic starts with
    #[arg(long, value_name = "TOPIC", default_value = "rlrc")]
    mqtt_prefix: String,
    /// Home Assistant's discovery prefix; empty turns discovery off
    #[arg(long, value_name = "TOPIC", default_value = "homeassistant")]
    mqtt_discovery_prefix: String,
    /// This daemon's name at the broker [default: rlrc-HOSTNAME]
    #[arg(long, value_name = "ID")]
    mqtt_client_id: Option<String>,
    /// Trust this PEM certificate for the broker, in place of the system's
    #[arg(long, value_name = "FILE")]
    mqtt_ca_cert: Option<PathBuf>,
    /// Post each event to this URL; may be repeated
    #[arg(long, value_name = "URL", value_delimiter = ' ')]
    webhook: Vec<String>,
    /// The key that signs webhooks, from `openssl rand -base64 32`
    #[arg(long, value_name = "SECRET")]
    webhook_secret: Option<String>,
    /// Trust this PEM certificate for webhooks, in place of the system's
    #[arg(long, value_name = "FILE")]
    webhook_ca_cert: Option<PathBuf>,
}

impl Integrations {
    /// Starts the sinks that are configured, if any.
    pub fn start(&self, feed: &Arc<Feed>) -> Result<Sinks, SinkError> {
        let client_id = self.mqtt_client_id.clone().unwrap_or_else(|| format!("rlrc-{}", host_name()));
        let broker = self.mqtt.as_deref().filter(|url| !url.is_empty()).map(|url| {
            mqtt::Broker::new(&mqtt::BrokerConfig {
                url,
                authority: self.mqtt_ca_cert.as_deref(),
                client_id: &client_id,
                prefix: &self.mqtt_prefix,
                discovery_prefix: &self.mqtt_discovery_prefix,
            })
        });
        let (secret, authority) =
            (self.webhook_secret.as_deref().unwrap_or_default(), self.webhook_ca_cert.as_deref());
        let webhooks =
            self.webhook.iter().filter(|url| !url.is_empty()).map(|url| Webhook::new(url, secret, authority));
        Ok(Sinks::start(feed, broker.transpose()?, webhooks.collect::<Result<_, _>>()?))
    }
}
