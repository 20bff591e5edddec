//! `rlrc events`: prints what the cameras see as it happens.

use serde_json::json;
use tonic::Status;

use super::connection::{Connection, explain};
use super::faces::{liveness_word, word};
use super::long_running::is_transient;
use super::output::{self, Format};
use crate::backoff::Backoff;
use crate::proto::{Event, WatchEventsRequest};

/// The arguments of `rlrc events`.
#[derive(clap::Args)]
pub struct Args {
    /// Only this gallery's events [default: all that the token may see]
    #[arg(long, value_name = "NAME")]
    gallery: Option<String>,
    /// Only this camera's events
    #[arg(long, value_name = "ID")]
    camera: Option<String>,
    /// Resume after the event that `--json` printed with this cursor
    #[arg(long)]
    cursor: Option<String>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    connection: Connection,
}

/// Runs `rlrc events` until it is interrupted. Once it has reached the daemon, it outlasts restarts.
pub async fn run(args: Args) -> anyhow::Result<()> {
    let mut client = args.connection.client()?.events();
    let mut request = WatchEventsRequest {
        gallery: args.gallery.unwrap_or_default(),
        camera: args.camera.unwrap_or_default(),
        cursor: args.cursor.unwrap_or_default(),
        heartbeat: false,
    };
    let (mut backoff, mut reached, mut watching) = (Backoff::default(), false, false);
    loop {
        let watch = async {
            let mut responses = client.watch_events(request.clone()).await?.into_inner();
            while let Some(response) = responses.message().await? {
                if !std::mem::replace(&mut watching, true) {
                    eprintln!("Watching for events.");
                    (reached, backoff) = (true, Backoff::default());
                }
                if response.missed {
                    let row = json!({ "kind": "missed" });
                    args.format.done(
                        row,
                        "Events were missed here: the daemon restarted, or no longer holds them.",
                    )?;
                }
                response
                    .event
                    .map(|event| print(args.format, &event, &response.cursor, response.missed))
                    .transpose()?;
                request.cursor = response.cursor;
            }
            anyhow::Ok(())
        };
        if let Err(error) = watch.await {
            if !(reached && error.downcast_ref::<Status>().is_some_and(is_transient)) {
                return Err(error);
            } else if watching {
                eprintln!("{} (will keep trying)", explain(&error));
            }
        }
        watching = false;
        tokio::time::sleep(backoff.pause()).await;
    }
}

fn print(format: Format, event: &Event, cursor: &str, missed: bool) -> std::io::Result<()> {
    let kind = word(event.kind().as_str_name(), "EVENT_KIND_");
    let [subject, previous, pictured] = [&event.subject, &event.previous_subject, &event.pictured_subject]
        .map(|name| Some(name).filter(|name| !name.is_empty()));
    let track = (event.track > 0).then_some(event.track);
    let sentence = [
        output::time(event.time).map(|time| format!("{time}  {}:", event.camera)),
        track.map(|track| format!(" track {track}")),
        Some(format!(" {}", kind.replace('_', " "))),
        subject.map(|name| format!(": {name}")),
        previous.map(|name| format!(" (was {name})")),
        pictured.map(|name| format!(" (a picture of {name})")),
    ];
    let time = event.time.and_then(|time| std::time::SystemTime::try_from(time).ok());
    let row = json!({
        "id": cursor,
        "kind": kind,
        "time": time.map(|time| humantime::format_rfc3339_millis(time).to_string()),
        "gallery": event.gallery,
        "camera": event.camera,
        "track": track,
        "subject": subject,
        "score": subject.map(|_| event.score),
        "previous_subject": previous,
        "liveness": liveness_word(event.liveness()),
        "pictured_subject": pictured,
        "live": event.live,
        "visit_id": (event.visit_id != 0).then_some(event.visit_id),
        "external_id": output::text(&event.external_id),
        "subject_id": subject.map(|_| event.subject_id),
        "picture_url": Some(&event.picture_url).filter(|url| !url.is_empty()),
        "repeat": event.repeat,
        "missed": missed,
        "cursor": cursor,
    });
    format.done(row, String::from_iter(sentence.into_iter().flatten()))
}
