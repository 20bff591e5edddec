//! Names the people whom the Frigate video recorder tracks.
//!
//! Frigate announces each person and their best frame so far over MQTT. That *snapshot* is fetched from its
//! HTTP API and judged by [`crate::service::person_tracks`], and the name goes back as the person's *sub label*.

mod api;
mod health;
mod label;
mod message;
mod person;

use std::collections::HashMap;
use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;

use anyhow::ensure;
use parking_lot::Mutex;
use rumqttc::{AsyncClient, Event, MqttOptions, Packet, QoS, SubscribeReasonCode};
use tokio::sync::{Semaphore, watch};
use tokio::task::{JoinHandle, JoinSet};
use tokio_util::sync::CancellationToken;

use self::api::Api;
use self::health::{Link, MESSAGES};
use self::message::TrackedObject;
use crate::backoff::Backoff;
use crate::events::sinks::{SinkError, mqtt};
use crate::service::person_tracks::PersonSource;
use crate::vision::Bounds;

/// The most people who are followed at once. Messages about any more are dropped.
const MAX_PEOPLE: usize = 256;
/// The most snapshots that are being fetched or judged at once, which bounds their memory.
const MAX_SNAPSHOTS: usize = 4;
/// What the ids of Frigate's cameras start with here, so that they differ from those of its restreams.
const CAMERA_PREFIX: &str = "frigate:";

/// The settings cannot be used. No message repeats a URL.
#[derive(Debug, thiserror::Error)]
pub enum FrigateError {
    #[error(
        "Frigate's URL must look like http://HOST:5000 or https://USER:PASSWORD@HOST:8971, with the password percent-encoded"
    )]
    Url,
    #[error(transparent)]
    Connection(#[from] SinkError),
}

/// What an operator chooses.
pub struct FrigateConfig<'a> {
    /// Frigate's own URL, with any user and password.
    pub url: &'a str,
    /// The certificates to trust for it, in place of the system's.
    pub authority: Option<&'a Path>,
    /// How to reach the broker that Frigate publishes to.
    pub broker: MqttOptions,
    /// What Frigate's topics start with.
    pub topic_prefix: &'a str,
    /// The cameras to follow, as Frigate names them. Empty means all.
    pub cameras: Vec<String>,
}

/// The running work for one Frigate.
pub struct Frigate {
    task: JoinHandle<()>,
    stop: CancellationToken,
}

/// What the tasks of all people use.
struct Shared {
    api: Api,
    snapshot_turns: Semaphore,
    /// The latest message about each person who is followed, by Frigate's id.
    people: Mutex<HashMap<String, watch::Sender<TrackedObject>>>,
}

/// Reads the broker's messages, and gives each person a task.
struct Listener {
    broker: MqttOptions,
    topic: String,
    cameras: Vec<String>,
    source: PersonSource,
    shared: Arc<Shared>,
    tasks: JoinSet<()>,
    broker_link: Link,
    gallery_link: Link,
}

impl Frigate {
    /// Checks the settings, and starts to follow Frigate's people.
    pub fn start(config: FrigateConfig, source: PersonSource) -> Result<Self, FrigateError> {
        health::describe_metrics();
        let api = Api::new(config.url, config.authority)?;
        let listener = Listener {
            broker: config.broker,
            topic: format!("{}/events", mqtt::topic("prefix of Frigate", config.topic_prefix)?),
            cameras: config.cameras,
            source,
            shared: Arc::new(Shared {
                api,
                snapshot_turns: Semaphore::new(MAX_SNAPSHOTS),
                people: Mutex::default(),
            }),
            tasks: JoinSet::new(),
            broker_link: Link::new("broker"),
            gallery_link: Link::new("gallery"),
        };
        let stop = CancellationToken::new();
        Ok(Self { task: tokio::spawn(listener.run(stop.clone())), stop })
    }

    /// Ends every person's track, and stops.
    pub async fn stop(self) {
        self.stop.cancel();
        _ = self.task.await;
    }
}

impl Shared {
    /// Where the other people at the camera of `object` may be in the frame of `time`.
    fn boxes_beside(&self, object: &TrackedObject, time: f64) -> Vec<Bounds> {
        let people = self.people.lock();
        let latest = people.values().filter(|updates| !updates.is_closed()).map(watch::Sender::borrow);
        let others = latest.filter(|other| other.camera == object.camera && other.id != object.id);
        others.flat_map(|other| other.boxes_at(time)).collect()
    }
}

impl Listener {
    async fn run(mut self, stop: CancellationToken) {
        let shared = self.shared.clone();
        self.tasks.spawn(async move { shared.api.greet().await });
        self.gallery_link.worked();
        let listen = async {
            let mut pauses = Backoff::default();
            loop {
                let Err(error) = self.session(&mut pauses).await;
                self.broker_link.failed(&error, "--mqtt-ca-cert");
                tokio::time::sleep(pauses.pause()).await;
            }
        };
        stop.run_until_cancelled(listen).await;
        self.tasks.shutdown().await;
    }

    /// Reads messages until the connection fails.
    async fn session(&mut self, pauses: &mut Backoff) -> anyhow::Result<Infallible> {
        let (client, mut events) = AsyncClient::new(self.broker.clone(), 1);
        client.try_subscribe(&self.topic, QoS::AtLeastOnce)?;
        loop {
            match events.poll().await? {
                Event::Incoming(Packet::SubAck(answer)) => {
                    let refused = answer.return_codes.contains(&SubscribeReasonCode::Failure);
                    ensure!(!refused, "the broker does not let this user read {}", self.topic);
                    pauses.reset();
                    self.broker_link.worked();
                }
                // A retained message is about the past.
                Event::Incoming(Packet::Publish(message)) if !message.retain => {
                    MESSAGES.count(self.pass_on(&message.payload));
                }
                _ => {}
            }
        }
    }

    /// Gives a message to its person's task. Returns its outcome, for the metrics.
    fn pass_on(&mut self, payload: &[u8]) -> &'static str {
        let Some(object) = TrackedObject::parse(payload) else { return "malformed" };
        if !object.is_person() || !(self.cameras.is_empty() || self.cameras.contains(&object.camera)) {
            return "ignored";
        }
        while self.tasks.try_join_next().is_some() {}
        let mut people = self.shared.people.lock();
        people.retain(|_, updates| !updates.is_closed());
        if let Some(updates) = people.get(&object.id) {
            updates.send_replace(object);
            return "followed";
        }
        if object.has_ended() {
            return "ignored";
        }
        if people.len() >= MAX_PEOPLE {
            return "dropped";
        }
        match self.source.follow(&format!("{CAMERA_PREFIX}{}", object.camera)) {
            Ok(followed) => {
                self.gallery_link.worked();
                let (id, (sender, updates)) = (object.id.clone(), watch::channel(object));
                people.insert(id, sender);
                self.tasks.spawn(person::follow(self.shared.clone(), followed, updates));
                "followed"
            }
            Err(error) => {
                self.gallery_link.failed(&error.into(), "");
                "dropped"
            }
        }
    }
}
