//! What Frigate publishes on its `events` topic, as far as it is needed here.

use serde::Deserialize;

use crate::vision::Bounds;

/// Frigate's ids are a time and six letters, such as `1607123955.475377-mxklsc`.
const MAX_ID_BYTES: usize = 64;
/// Another person's snapshot shows where they were for this many seconds before and after it.
const SNAPSHOT_SPAN: f64 = 2.0;

#[derive(Deserialize)]
struct Message {
    after: TrackedObject,
}

/// Something that Frigate tracks, as it is now. Times are seconds on Frigate's clock.
#[derive(Clone, Deserialize)]
pub struct TrackedObject {
    pub id: String,
    pub camera: String,
    label: String,
    #[serde(default)]
    false_positive: bool,
    pub sub_label: Option<SubLabel>,
    #[serde(rename = "box")]
    area: Corners,
    /// The best frame so far.
    pub snapshot: Option<Snapshot>,
    end_time: Option<f64>,
}

/// One frame, and where the object is in it.
#[derive(Clone, Copy, Deserialize)]
pub struct Snapshot {
    pub frame_time: f64,
    #[serde(rename = "box")]
    pub area: Corners,
}

/// Left, top, right and bottom, in pixels of the frames that Frigate detects in.
#[derive(Clone, Copy, Deserialize)]
pub struct Corners([f32; 4]);

/// Messages give a sub label with its score, and the API gives it alone.
#[derive(Clone, Deserialize)]
#[serde(untagged)]
pub enum SubLabel {
    Scored(Option<String>, serde::de::IgnoredAny),
    Alone(String),
}

impl TrackedObject {
    /// Reads a message, unless it is not one of Frigate's.
    pub fn parse(payload: &[u8]) -> Option<Self> {
        let object = serde_json::from_slice::<Message>(payload).ok()?.after;
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        let id = &object.id;
        let fits_in_url =
            id.len() <= MAX_ID_BYTES && id.starts_with(char::is_alphanumeric) && id.chars().all(is_plain);
        fits_in_url.then_some(object)
    }

    pub fn is_person(&self) -> bool {
        self.label == "person" && !self.false_positive
    }

    pub fn has_ended(&self) -> bool {
        self.end_time.is_some()
    }

    /// Where the object may be in the frame of `time`. Frigate gives only its latest box and its snapshot's.
    pub fn boxes_at(&self, time: f64) -> impl Iterator<Item = Bounds> + use<> {
        let latest = self.end_time.is_none_or(|ended| ended >= time).then_some(self.area);
        let pictured = self.snapshot.filter(|snapshot| (snapshot.frame_time - time).abs() <= SNAPSHOT_SPAN);
        latest.into_iter().chain(pictured.map(|snapshot| snapshot.area)).map(Bounds::from)
    }
}

impl SubLabel {
    /// Its text. One that has been cleared has none.
    pub fn text(&self) -> Option<&str> {
        let text = match self {
            Self::Scored(text, _) => text.as_deref()?,
            Self::Alone(text) => text,
        };
        (!text.is_empty()).then_some(text)
    }
}

impl From<Corners> for Bounds {
    fn from(Corners([left, top, right, bottom]): Corners) -> Self {
        Self::spanning(&[[left, top], [right, bottom]])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn parse(id: &str, sub_label: Value) -> Option<TrackedObject> {
        let after = json!({"id": id, "camera": "door", "label": "person", "sub_label": sub_label, "box": [1, 2, 3, 4]});
        TrackedObject::parse(json!({"type": "new", "after": after}).to_string().as_bytes())
    }

    #[test]
    fn a_sub_label_is_read_in_each_of_its_forms() {
        for (form, text) in [
            (json!(null), None),
            (json!([null, null]), None),
            (json!(""), None),
            (json!(["Ada", 0.79]), Some("Ada")),
            (json!(["Ada", null]), Some("Ada")),
            (json!("Ada"), Some("Ada")),
        ] {
            assert_eq!(parse("1.5-a", form).unwrap().sub_label.as_ref().and_then(SubLabel::text), text);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn an_id_that_is_taken_stays_one_level_of_a_url(id in "[a1./?#%é-]{0,4}") {
            if parse(&id, json!(null)).is_some() {
                let url = url::Url::parse(&format!("http://localhost/events/{id}/sub_label")).unwrap();
                prop_assert_eq!(Vec::from_iter(url.path_segments().unwrap()), ["events", id.as_str(), "sub_label"]);
            }
        }
    }
}
