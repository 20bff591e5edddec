//! The messages by which Home Assistant discovers a camera: a device with several entities, and a person: one entity.
//!
//! Templates are fixed text. Camera ids and names reach Home Assistant only as JSON values.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::mqtt::STATE_PERIOD;
use super::outbox::kind_name;
use crate::events::Kind;

/// Home Assistant refuses a state of more than 255 characters.
const PEOPLE: &str = "{{ (value_json.people | join(', '))[:255] or 'nobody' }}";
const EVENT: &str = "{{ {'event_type': value_json.kind, 'subject': value_json.subject, 'track': value_json.track, \
                     'time': value_json.time, 'liveness': value_json.liveness, \
                     'pictured_subject': value_json.pictured_subject, 'visit_id': value_json.visit_id, \
                     'subject_id': value_json.subject_id, 'external_id': value_json.external_id, \
                     'picture_url': value_json.picture_url, \
                     'repeat': value_json.repeat, 'live': value_json.live} | tojson }}";

/// The topic and payload of each entity of the camera whose topics start with `base`. Without
/// `pictures`, the payload for the picture is empty, which removes an entity that an earlier run announced.
pub fn discovery(
    prefix: &str,
    camera: &str,
    base: &str,
    daemon_status: &str,
    pictures: bool,
) -> [(String, String); 7] {
    let node = node_id(base);
    let (state, version) = (format!("{base}/state"), env!("CARGO_PKG_VERSION"));
    let of_state = |name: &str, template: &str| {
        let expire_after = 3 * STATE_PERIOD.as_secs();
        json!({ "name": name, "state_topic": state, "value_template": template, "expire_after": expire_after })
    };
    let mut occupancy = of_state("Occupancy", "{{ 'ON' if value_json.faces else 'OFF' }}");
    occupancy["device_class"] = json!("occupancy");
    let mut spoof = of_state("Spoof", "{{ 'ON' if value_json.spoofs else 'OFF' }}");
    spoof["device_class"] = json!("tamper");
    let mut stranger = of_state("Stranger", "{{ 'ON' if value_json.strangers else 'OFF' }}");
    stranger["device_class"] = json!("occupancy");
    let picture =
        json!({ "name": "Picture", "image_topic": format!("{base}/picture"), "content_type": "image/jpeg" });
    let kinds = [
        Kind::Appeared,
        Kind::Identified,
        Kind::Unknown,
        Kind::Corrected,
        Kind::Spoof,
        Kind::Left,
        Kind::CameraConnected,
        Kind::CameraDisconnected,
    ];
    let event = json!({
        "name": "Face",
        "state_topic": format!("{base}/event"),
        "value_template": EVENT,
        "event_types": kinds.map(kind_name),
    });
    let entities = [
        ("sensor", "people", of_state("People", PEOPLE)),
        ("sensor", "faces", of_state("Faces", "{{ value_json.faces }}")),
        ("binary_sensor", "occupancy", occupancy),
        ("binary_sensor", "spoof", spoof),
        ("binary_sensor", "stranger", stranger),
        ("image", "picture", picture),
        ("event", "face", event),
    ];
    entities.map(|(component, object, mut entity)| {
        entity["unique_id"] = json!(format!("{node}_{object}"));
        entity["device"] =
            json!({ "identifiers": [node], "name": camera, "model": "rlrc", "sw_version": version });
        entity["origin"] = json!({ "name": "rlrc", "sw_version": version });
        entity["availability_mode"] = json!("all");
        entity["availability"] = json!([
            { "topic": daemon_status },
            { "topic": state, "value_template": "{{ 'online' if value_json.connected else 'offline' }}" },
        ]);
        let payload = if component == "image" && !pictures { String::new() } else { entity.to_string() };
        (format!("{prefix}/{component}/{node}/{object}/config"), payload)
    })
}

/// The topic and payload of the entity of the person whose state comes on the topic `state`. With no
/// `name` the payload is empty, which removes the entity.
pub fn person_discovery(prefix: &str, name: Option<&str>, state: &str) -> (String, String) {
    let node = node_id(state);
    let entity = |name| {
        json!({
            "name": "Last seen",
            "unique_id": format!("{node}_last_seen"),
            "device_class": "timestamp",
            "state_topic": state,
            "value_template": "{{ value_json.time }}",
            "json_attributes_topic": state,
            "device": { "identifiers": [node], "name": name, "model": "rlrc person" },
            "origin": { "name": "rlrc", "sw_version": env!("CARGO_PKG_VERSION") },
        })
    };
    (
        format!("{prefix}/sensor/{node}/last_seen/config"),
        name.map(|name| entity(name).to_string()).unwrap_or_default(),
    )
}

/// A node id takes only letters, digits, underscores and hyphens.
fn node_id(topic: &str) -> String {
    format!("rlrc_{}", hex::encode(&Sha256::digest(topic)[..8]))
}
