//! The flags of `rlrc serve` that say where events are sent.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::FutureExt;
use url::Url;

use crate::events::FeedConfig;
use crate::events::sinks::last_seen::LastSeen;
use crate::events::sinks::webhook::Webhook;
use crate::events::sinks::{SinkError, Sinks, mqtt};
use crate::ingest::host_name;
use crate::service::Service;

/// URLs and secrets are checked after parsing, since the parser's errors repeat the value.
#[derive(clap::Args)]
#[command(next_help_heading = "Integrations")]
pub struct Integrations {
    /// Publish events to this broker: mqtt://USER:PASSWORD@HOST:PORT, or mqtts:// for TLS
    #[arg(long, value_name = "URL")]
    pub(super) mqtt: Option<String>,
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
    pub(super) mqtt_ca_cert: Option<PathBuf>,
    /// Publish the picture of each face that arrives, as an image entity of Home Assistant
    #[arg(long)]
    mqtt_pictures: bool,
    /// Give each person an entity that says when they were last seen
    #[arg(long)]
    mqtt_last_seen: bool,
    /// Put a signed link to the face in events. Give the --http address as receivers reach it
    #[arg(long, value_name = "URL")]
    picture_url: Option<String>,
    /// Mark a person's arrivals at a camera as repeats for this long after one that was not
    #[arg(long, value_name = "TIME", default_value = "1m")]
    cooldown: humantime::Duration,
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
    /// What events are to carry.
    pub fn feed_config(&self) -> Result<FeedConfig, SinkError> {
        let is_plain = |url: &Url| {
            ["http", "https"].contains(&url.scheme())
                && url.password().is_none()
                && url.query().or(url.fragment()).is_none()
        };
        let given = self.picture_url.as_deref().filter(|url| !url.is_empty());
        let picture_url =
            given.map(|url| Url::parse(url).ok().filter(is_plain).map(Arc::new).ok_or(SinkError::PictureUrl));
        Ok(FeedConfig { cooldown: self.cooldown.into(), picture_url: picture_url.transpose()? })
    }

    /// This daemon's name at a broker.
    pub fn client_id(&self) -> String {
        self.mqtt_client_id.clone().unwrap_or_else(|| format!("rlrc-{}", host_name()))
    }

    /// Starts the sinks that are configured, if any.
    pub fn start(&self, service: &Service) -> Result<Sinks, SinkError> {
        let client_id = self.client_id();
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
        let mut broker = broker.transpose()?;
        if let Some(broker) = &mut broker {
            let history = service.history.clone();
            broker.last_seen = self.mqtt_last_seen.then(|| LastSeen::new(history.follow_people()));
            let pictures: mqtt::Pictures = Box::new(move |visit| {
                let history = history.clone();
                async move { history.picture(visit).await }.boxed()
            });
            broker.pictures = self.mqtt_pictures.then_some(pictures);
        }
        Ok(Sinks::start(service.feed(), broker, webhooks.collect::<Result<_, _>>()?))
    }
}
