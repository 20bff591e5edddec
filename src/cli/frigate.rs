//! The flags of `rlrc serve` that make it name the people whom Frigate tracks.

use std::path::PathBuf;

use anyhow::Context;

use super::faces::LivenessFlag;
use super::sinks::Integrations;
use crate::events::sinks::mqtt;
use crate::frigate::{Frigate, FrigateConfig};
use crate::pipeline::LivenessRule;
use crate::service::Service;

/// URLs are checked after parsing, since the parser's errors repeat the value.
#[derive(clap::Args)]
#[command(next_help_heading = "Frigate")]
pub struct FrigateFlags {
    /// Name the people whom this Frigate tracks: http://HOST:5000, or https://USER:PASSWORD@HOST:8971
    #[arg(long, value_name = "URL")]
    frigate: Option<String>,
    /// Trust this PEM certificate for Frigate, in place of the system's
    #[arg(long, value_name = "FILE")]
    frigate_ca_cert: Option<PathBuf>,
    /// The broker that Frigate publishes to [default: that of --mqtt]
    #[arg(long, value_name = "URL")]
    frigate_mqtt: Option<String>,
    /// What Frigate's topics start with
    #[arg(long, value_name = "TOPIC", default_value = "frigate")]
    frigate_prefix: String,
    /// Follow only this camera of Frigate's; may be repeated [default: all]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    frigate_camera: Vec<String>,
    /// The gallery to seek Frigate's people in
    #[arg(long, value_name = "NAME", default_value = crate::gallery::DEFAULT)]
    frigate_gallery: String,
    /// Which faces in Frigate's snapshots may be named
    #[arg(long, value_name = "RULE", default_value = "reject")]
    frigate_liveness: LivenessFlag,
}

impl FrigateFlags {
    /// Starts to follow Frigate, if one is given.
    pub fn start(&self, service: &Service, integrations: &Integrations) -> anyhow::Result<Option<Frigate>> {
        let Some(url) = given(&self.frigate) else { return Ok(None) };
        let broker_url = given(&self.frigate_mqtt)
            .or(given(&integrations.mqtt))
            .context("--frigate needs the broker that Frigate publishes to: give --frigate-mqtt or --mqtt")?;
        let client_id = format!("{}-frigate", integrations.client_id());
        let config = FrigateConfig {
            url,
            authority: self.frigate_ca_cert.as_deref(),
            broker: mqtt::connection_options(broker_url, integrations.mqtt_ca_cert.as_deref(), &client_id)?,
            topic_prefix: &self.frigate_prefix,
            cameras: self.frigate_camera.iter().filter(|name| !name.is_empty()).cloned().collect(),
        };
        let rule = match self.frigate_liveness {
            LivenessFlag::Off => LivenessRule::Off,
            LivenessFlag::Reject => LivenessRule::Reject,
            LivenessFlag::Require => LivenessRule::Require,
        };
        Ok(Some(Frigate::start(config, service.person_tracks.source(&self.frigate_gallery, rule)?)?))
    }
}

/// An empty variable counts as none.
fn given(url: &Option<String>) -> Option<&str> {
    url.as_deref().filter(|url| !url.is_empty())
}
