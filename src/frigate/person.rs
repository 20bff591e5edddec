//! Follows one person from Frigate's first message about them until their label is right.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::Shared;
use super::api::Failed;
use super::health::{LABELS, SNAPSHOTS};
use super::label::LabelWriter;
use super::message::{Snapshot, TrackedObject};
use crate::backoff::Backoff;
use crate::pipeline::person::{PassedOver, PersonPicture};
use crate::service::person_tracks::FollowedPerson;
use crate::vision::Source;

/// How often a person's visit is extended, and their name checked against the gallery.
const PERIOD: Duration = Duration::from_secs(1);
/// Frigate reports on each object once a minute at least. After this long, its last message was lost.
const MAX_SILENCE: Duration = Duration::from_secs(90);
/// How long after a person has left their label is still tried.
const MAX_LABEL_DELAY: Duration = Duration::from_secs(10 * 60);

/// `updates` holds only the latest message, so a person's messages never queue up.
pub async fn follow(
    shared: Arc<Shared>,
    person: FollowedPerson,
    mut updates: watch::Receiver<TrackedObject>,
) {
    let (mut label, mut pauses) = (LabelWriter::new(), Backoff::default());
    let (mut heard, mut seen_frame) = (Instant::now(), None);
    let mut object = updates.borrow_and_update().clone();
    while !object.has_ended() && heard.elapsed() < MAX_SILENCE {
        let mut looked = Ok(());
        if let Some(snapshot) = object.snapshot.filter(|snapshot| Some(snapshot.frame_time) != seen_frame) {
            looked = look(&shared, &person, &object, snapshot).await.map(|outcome| {
                SNAPSHOTS.count(outcome);
                seen_frame = Some(snapshot.frame_time);
            });
        }
        // This fails only if the gallery has been deleted, and then the person has no name.
        _ = person.stay().await;
        let written = label.write(&shared.api, &object, person.name().as_deref()).await;
        let pause = if looked.and(written).is_ok() {
            pauses.reset();
            PERIOD
        } else {
            pauses.pause()
        };
        if let Ok(Ok(())) = timeout(pause, updates.changed()).await {
            (object, heard) = (updates.borrow_and_update().clone(), Instant::now());
        }
    }

    person.leave();
    let left = Instant::now();
    while label.write(&shared.api, &object, person.name().as_deref()).await.is_err() {
        if left.elapsed() > MAX_LABEL_DELAY {
            return LABELS.count("lost");
        }
        sleep(pauses.pause()).await;
    }
}

/// Fetches the snapshot and has it judged. Returns its outcome, for the metrics.
async fn look(
    shared: &Shared,
    person: &FollowedPerson,
    object: &TrackedObject,
    snapshot: Snapshot,
) -> Result<&'static str, Failed> {
    let _turn = shared.snapshot_turns.acquire().await;
    // Snapshots only move forwards. So if the second still has the announced box, the first had it too.
    let plain = shared.api.snapshot(&object.id, false).await?;
    let Some((plain, outlined)) = plain.zip(shared.api.snapshot(&object.id, true).await?) else {
        return Ok("gone");
    };
    let picture = PersonPicture {
        plain: Source::Encoded(plain),
        outlined: Source::Encoded(outlined),
        person: snapshot.area.into(),
        others: shared.boxes_beside(object, snapshot.frame_time),
    };
    Ok(match person.see(picture).await {
        Ok(None) => "judged",
        Ok(Some(PassedOver::Mismatched)) => "mismatched",
        Ok(Some(PassedOver::NoFace)) => "no_face",
        Ok(Some(PassedOver::Ambiguous)) => "ambiguous",
        Ok(Some(PassedOver::TooPoor)) => "too_poor",
        Err(error) => {
            tracing::debug!(%error, "cannot judge a snapshot from Frigate");
            "unreadable"
        }
    })
}
