//! The messages by which Home Assistant discovers a camera: one device with five entities.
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
                     'pictured_subject': value_json.pictured_subject} | tojson }}";

/// The topic and payload of each entity of the camera whose topics start with `base`.
pub fn discovery(prefix: &str, camera: &str, base: &str, daemon_status: &str) -> [(String, String); 5] {
    // A node id takes only letters, digits, underscores and hyphens.
    let node = format!("rlrc_{}", hex::encode(&Sha256::digest(base)[..8]));
    let (state, version) = (format!("{base}/state"), env!("CARGO_PKG_VERSION"));
    let of_state = |name: &str, template: &str| {
        let expire_after = 3 * STATE_PERIOD.as_secs();
        json!({ "name": name, "state_topic": state, "value_template": template, "expire_after": expire_after })
    };
    let mut occupancy = of_state("Occupancy", "{{ 'ON' if value_json.faces else 'OFF' }}");
    occupancy["device_class"] = json!("occupancy");
    let mut spoof = of_state("Spoof", "{{ 'ON' if value_json.spoofs else 'OFF' }}");
    spoof["device_class"] = json!("tamper");
    let kinds = [
        Kind::Appeared,
        Kind::Identified,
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
        (format!("{prefix}/{component}/{node}/{object}/config"), entity.to_string())
    })
}
