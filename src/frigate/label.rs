//! Keeps one object's sub label in step with its name, unless somebody else has set the label.

use super::api::{Api, Failed};
use super::health::LABELS;
use super::message::{SubLabel, TrackedObject};

/// Frigate refuses a longer sub label.
const MAX_LABEL_CHARS: usize = 100;

/// What has been written to one object's sub label.
pub struct LabelWriter {
    /// Every text that has been sent. Frigate applies and reports them late, so any of them may come back.
    sent: Vec<String>,
    /// The text that needs no more work. There is none after a failed call, which may have taken effect.
    settled: Option<String>,
}

impl LabelWriter {
    pub fn new() -> Self {
        Self { sent: Vec::new(), settled: Some(String::new()) }
    }

    /// Sets the label to `name`, or clears it, if that is a change.
    pub async fn write(
        &mut self,
        api: &Api,
        object: &TrackedObject,
        name: Option<&str>,
    ) -> Result<(), Failed> {
        let wanted = name.map(shortened).unwrap_or_default();
        if self.settled.as_ref() == Some(&wanted) {
            return Ok(());
        }
        // A label that was typed a moment ago is in no message yet.
        let present = api.stored_sub_label(&object.id).await?.flatten().or_else(|| object.sub_label.clone());
        let is_own = |text: &str| self.sent.iter().any(|sent| sent == text);
        if present.as_ref().and_then(SubLabel::text).is_none_or(is_own) {
            self.settled = None;
            if !self.sent.contains(&wanted) {
                self.sent.push(wanted.clone());
            }
            LABELS.count(match api.set_sub_label(&object.id, &wanted).await? {
                None => "lost",
                Some(_) if wanted.is_empty() => "cleared",
                Some(_) => "written",
            });
        } else {
            LABELS.count("left_alone");
        }
        self.settled = Some(wanted);
        Ok(())
    }
}

/// A name that is too long ends in an ellipsis, so that it cannot pass for a shorter one.
fn shortened(name: &str) -> String {
    if name.chars().count() <= MAX_LABEL_CHARS {
        return name.to_owned();
    }
    name.chars().take(MAX_LABEL_CHARS - 1).chain(['…']).collect()
}
