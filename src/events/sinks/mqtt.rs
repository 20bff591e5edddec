//! Publishes events, and who is in front of each camera, to an MQTT broker.
//!
//! No message that can hold a name or a face is retained, so the broker keeps no name after its person is
//! deleted or the daemon crashes. States are repeated instead, for subscribers that come later.

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use futures_util::future::BoxFuture;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rumqttc::{AsyncClient, Event, EventLoop, LastWill, MqttOptions, Outgoing, Packet, QoS, Transport};
use tokio::time::{Instant, MissedTickBehavior, interval, timeout};
use url::Url;

use super::last_seen::LastSeen;
use super::outbox::{self, Outbox, SinkOutcome};
use super::presence::{Presence, PresenceUpdate};
use super::{SinkError, home_assistant};
use crate::backoff::Backoff;
use crate::id::VisitId;
use crate::tls::ServerTrust;

/// How often each camera's state is published while it does not change.
pub(super) const STATE_PERIOD: Duration = Duration::from_secs(10);
/// How often each person is announced again, for a Home Assistant that has restarted.
const PEOPLE_PERIOD: Duration = Duration::from_secs(60);
/// How long the broker may take to acknowledge a message.
const ACK_TIMEOUT: Duration = Duration::from_secs(10);
/// Each refused discovery message costs a reconnection, so the attempts slow down to this.
const MAX_DISCOVERY_PAUSE: Duration = Duration::from_secs(60 * 60);
const KEEP_ALIVE: Duration = Duration::from_secs(30);
/// Room for a hundred of the longest names.
const MAX_PACKET_BYTES: usize = 1 << 20;
/// What is percent-encoded in a level of a topic, where `/`, `+` and `#` have meanings.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b':');

/// Gives the picture of a visit, unless it has been erased.
pub type Pictures = Box<dyn Fn(VisitId) -> BoxFuture<'static, Option<Vec<u8>>> + Send + Sync>;

/// What an operator chooses.
pub struct BrokerConfig<'a> {
    /// `mqtt://` or `mqtts://`, with any user name and password.
    pub url: &'a str,
    /// The certificates to trust in place of the system's.
    pub authority: Option<&'a Path>,
    /// This daemon's name, which no other client of the broker may have.
    pub client_id: &'a str,
    /// What every topic starts with.
    pub prefix: &'a str,
    /// Home Assistant's discovery prefix, or empty for no discovery.
    pub discovery_prefix: &'a str,
}

/// A broker, and what to publish there.
pub struct Broker {
    options: MqttOptions,
    prefix: String,
    discovery: Option<Discovery>,
    status_topic: String,
    /// Set if pictures are to be published.
    pub pictures: Option<Pictures>,
    /// Set if each person is to have an entity.
    pub last_seen: Option<LastSeen>,
}

impl Broker {
    /// Checks the settings.
    pub fn new(settings: &BrokerConfig) -> Result<Self, SinkError> {
        let mut options = connection_options(settings.url, settings.authority, settings.client_id)?;
        let prefix = topic("prefix", settings.prefix)?;
        let status_topic = format!("{prefix}/{}/status", level(&topic("client id", settings.client_id)?));
        let discovery_prefix = Some(settings.discovery_prefix).filter(|prefix| !prefix.is_empty());
        let discovery =
            discovery_prefix.map(|prefix| topic("discovery prefix", prefix)).transpose()?.map(Discovery::new);

        options.set_last_will(LastWill::new(&status_topic, "offline", QoS::AtLeastOnce, true));
        Ok(Self { options, prefix, discovery, status_topic, pictures: None, last_seen: None })
    }

    pub(super) async fn run(mut self, mut outbox: Outbox, mut presence: Presence) {
        while let Err(error) = self.session(&mut outbox, &mut presence).await {
            outbox.unreachable(&error, "--mqtt-ca-cert");
            if !outbox.pause().await {
                return;
            }
        }
    }

    /// Publishes until the daemon stops or the connection fails.
    async fn session(&mut self, outbox: &mut Outbox, presence: &mut Presence) -> anyhow::Result<()> {
        let mut link = Link::new(self.options.clone());
        link.publish(&self.status_topic, "online", true).await?;
        outbox.reached();
        presence.repeat(true);
        let mut period = interval(STATE_PERIOD);
        period.set_missed_tick_behavior(MissedTickBehavior::Delay);
        period.reset();
        let mut people_period = interval(PEOPLE_PERIOD);
        people_period.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            self.publish_states(&mut link, presence).await?;
            // One person at a time, so that events never wait for a round of them.
            let more_people = self.publish_person(&mut link).await?;
            tokio::select! {
                next = outbox.peek() => {
                    let Some(item) = next else { break };
                    let base = self.base(&item.event.gallery, &item.event.camera);
                    // The picture goes first, so that it is there when an automation acts on the event.
                    if let (Some(pictures), Some(visit)) = (&self.pictures, item.event.pictured_visit())
                        && let Some(picture) = pictures(visit.id).await
                        && picture.len() <= MAX_PACKET_BYTES / 2
                    {
                        link.publish(&format!("{base}/picture"), picture, false).await?;
                    }
                    link.publish(&format!("{base}/event"), outbox::body(&item), false).await?;
                    outbox.settle(&item, SinkOutcome::Delivered);
                }
                _ = period.tick() => presence.repeat(self.discovery.as_mut().is_some_and(Discovery::resume)),
                () = presence.changed_quietly() => {}
                () = std::future::ready(()), if more_people => {}
                () = LastSeen::changed(&self.last_seen) => {}
                _ = people_period.tick() => self.last_seen.iter_mut().for_each(LastSeen::repeat),
                // Polling keeps the connection alive, and finds out when it is not.
                polled = link.events.poll(), if !more_people => drop(polled?),
            }
        }
        link.publish(&self.status_topic, "offline", true).await?;
        link.client.try_disconnect()?;
        link.until(|event| matches!(event, Event::Outgoing(Outgoing::Disconnect))).await
    }

    async fn publish_states(&mut self, link: &mut Link, presence: &mut Presence) -> anyhow::Result<()> {
        for PresenceUpdate { place: (gallery, camera), new, state } in presence.changes() {
            let base = self.base(&gallery, &camera);
            if let (true, Some(discovery)) = (new, &mut self.discovery) {
                let pictures = self.pictures.is_some();
                let entities = home_assistant::discovery(
                    &discovery.prefix,
                    &camera,
                    &base,
                    &self.status_topic,
                    pictures,
                );
                discovery.announce(link, entities, true).await?;
            }
            link.publish(&format!("{base}/state"), state, false).await?;
        }
        Ok(())
    }

    /// Publishes what is due for one person. Returns whether anything was.
    async fn publish_person(&mut self, link: &mut Link) -> anyhow::Result<bool> {
        let Some(last_seen) = &mut self.last_seen else { return Ok(false) };
        let Some(update) = last_seen.due() else { return Ok(false) };
        let topic =
            format!("{}/{}/people/{}/last_seen", self.prefix, level(&update.entry.gallery), update.subject);
        if let (true, Some(discovery)) = (update.announce, &mut self.discovery) {
            if update.gone && discovery.suspended_until.is_some() {
                return Ok(false);
            }
            let name = (!update.gone).then_some(&*update.entry.name);
            let entity = home_assistant::person_discovery(&discovery.prefix, name, &topic);
            discovery.announce(link, [entity], false).await?;
        }
        if let Some(state) = update.entry.state().filter(|_| !update.gone) {
            link.publish(&topic, state, false).await?;
        }
        last_seen.mark_told(update);
        Ok(true)
    }

    fn base(&self, gallery: &str, camera: &str) -> String {
        format!("{}/{}/{}", self.prefix, level(gallery), level(camera))
    }
}

/// Announces cameras and people to Home Assistant, unless the broker has lately refused that.
///
/// MQTT 3.1.1 has no answer that refuses a message, so many brokers close the connection when a topic
/// is forbidden. Announcing again on each new connection would then keep every event from being sent.
struct Discovery {
    prefix: String,
    suspended_until: Option<Instant>,
    pauses: Backoff,
}

impl Discovery {
    fn new(prefix: String) -> Self {
        Self { prefix, suspended_until: None, pauses: Backoff::new(STATE_PERIOD, MAX_DISCOVERY_PAUSE) }
    }

    async fn announce(
        &mut self,
        link: &mut Link,
        entities: impl IntoIterator<Item = (String, String)>,
        retain: bool,
    ) -> anyhow::Result<()> {
        if self.suspended_until.is_some() {
            return Ok(());
        }
        for (topic, entity) in entities {
            if let Err(error) = link.publish(&topic, entity, retain).await {
                self.suspended_until = Some(Instant::now() + self.pauses.pause());
                tracing::warn!(
                    "the broker did not take a discovery message, so discovery is put off while events go on: \
                     let this user publish under {}/, or set --mqtt-discovery-prefix to nothing",
                    self.prefix
                );
                return Err(error);
            }
        }
        Ok(())
    }

    /// Ends a suspension whose time is up. Returns whether it did, and so every camera is to be announced.
    fn resume(&mut self) -> bool {
        self.suspended_until.take_if(|until| *until <= Instant::now()).is_some()
    }
}

/// One connection, with one message on its way at a time.
struct Link {
    client: AsyncClient,
    events: EventLoop,
}

impl Link {
    fn new(options: MqttOptions) -> Self {
        let (client, mut events) = AsyncClient::new(options, 1);
        events.network_options.set_tcp_nodelay(true);
        Self { client, events }
    }

    /// Returns once the broker has the message.
    async fn publish(
        &mut self,
        topic: &str,
        payload: impl Into<Vec<u8>>,
        retain: bool,
    ) -> anyhow::Result<()> {
        self.client.try_publish(topic, QoS::AtLeastOnce, retain, payload)?;
        self.until(|event| matches!(event, Event::Incoming(Packet::PubAck(_)))).await
    }

    async fn until(&mut self, wanted: fn(&Event) -> bool) -> anyhow::Result<()> {
        let wait = async {
            while !wanted(&self.events.poll().await?) {}
            Ok(())
        };
        timeout(ACK_TIMEOUT, wait).await.ok().context("the broker does not answer")?
    }
}

/// How to connect to the broker at `url`. The arguments are as in [`BrokerConfig`].
pub fn connection_options(
    url: &str,
    authority: Option<&Path>,
    client_id: &str,
) -> Result<MqttOptions, SinkError> {
    let url = Url::parse(url).or(Err(SinkError::BrokerUrl))?;
    let (transport, usual_port) = match url.scheme() {
        "mqtt" => (Transport::tcp(), 1883),
        "mqtts" => {
            let tls = ServerTrust::new(authority)?.client_config();
            (Transport::tls_with_config(tls.into()), 8883)
        }
        _ => return Err(SinkError::BrokerUrl),
    };
    let host = url.host_str().filter(|_| ["", "/"].contains(&&url[url::Position::BeforePath..]));
    let port = url.port().unwrap_or(usual_port);
    let mut options = MqttOptions::new(client_id, host.ok_or(SinkError::BrokerUrl)?, port);
    options
        .set_transport(transport)
        .set_keep_alive(KEEP_ALIVE)
        .set_max_packet_size(MAX_PACKET_BYTES, MAX_PACKET_BYTES);
    if !url.username().is_empty() {
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
        options.set_credentials(decoded(url.username()), decoded(url.password().unwrap_or_default()));
    }
    Ok(options)
}

/// Any text as one level of a topic.
fn level(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, ESCAPED)
}

/// Checks a setting that becomes a part of topics.
pub fn topic(what: &'static str, text: &str) -> Result<String, SinkError> {
    let special = |c: char| c.is_control() || "+#".contains(c);
    let refused = text.is_empty() || text.starts_with('$') || text.ends_with('/') || text.contains(special);
    if refused { Err(SinkError::Topic(what)) } else { Ok(text.to_owned()) }
}
