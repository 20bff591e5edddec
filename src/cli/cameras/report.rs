//! Printing cameras' states.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::cli::faces::word;
use crate::cli::output::{self, Format};
use crate::client::Client;
use crate::proto::{Camera, CameraState, ListCamerasRequest, ManagedCamera};

/// How long a command waits to say how a camera has started.
const START_TIMEOUT: Duration = Duration::from_secs(5);
const POLL_PERIOD: Duration = Duration::from_millis(100);

/// Prints every camera of a gallery, or of all if that is empty. A problem is too long for the table.
pub async fn list(client: &Client, gallery: String, format: Format) -> anyhow::Result<()> {
    let cameras = cameras(client, gallery).await?;
    let mut keys = vec![
        "camera",
        "gallery",
        "state",
        "connected",
        "fps",
        "latency_ms",
        "frames",
        "dropped",
        "silent_s",
        "liveness",
        "managed",
    ];
    keys.extend(cameras.iter().any(|camera| !camera.replica.is_empty()).then_some("replica"));
    format.rows(&keys, cameras.iter().map(row))?;
    for camera in cameras.iter().filter(|camera| !format.json && !camera.problem.is_empty()) {
        output::line(format_args!("{}: {}", camera.id, camera.problem))?;
    }
    Ok(())
}

/// Says what was `done` to a managed camera, and what has come of it. A camera that fails is still stored, and
/// the daemon keeps trying it, so that is no error.
pub async fn outcome(
    client: &Client,
    done: &str,
    stored: &ManagedCamera,
    format: Format,
) -> anyhow::Result<()> {
    let began = Instant::now();
    let camera = loop {
        let mut listed = cameras(client, String::new()).await?.into_iter();
        let camera = listed.find(|camera| camera.managed && camera.id == stored.id).unwrap_or_default();
        if camera.state() != CameraState::Connecting || began.elapsed() > START_TIMEOUT {
            break camera;
        }
        tokio::time::sleep(POLL_PERIOD).await;
    };
    let state = match camera.state() {
        CameraState::Running => ", and it is running".to_owned(),
        CameraState::Connecting => ", and it is still connecting: see `rlrc cameras`".to_owned(),
        CameraState::Failing => format!(", but {} (the daemon will keep trying)", camera.problem),
        _ => String::new(),
    };
    Ok(format.done(row(&camera), format_args!("{done} {}{state}", stored.id))?)
}

async fn cameras(client: &Client, gallery: String) -> anyhow::Result<Vec<Camera>> {
    let request = ListCamerasRequest { gallery, previews: Vec::new() };
    Ok(client.events().list_cameras(request).await?.into_inner().cameras)
}

fn row(camera: &Camera) -> Value {
    let fault = (!camera.problem.is_empty()).then(|| word(camera.fault().as_str_name(), "CAMERA_FAULT_"));
    json!({
        "camera": camera.id,
        "gallery": camera.gallery,
        "state": word(camera.state().as_str_name(), "CAMERA_STATE_"),
        "fault": fault,
        "problem": output::text(&camera.problem),
        "connected": camera.connected,
        "managed": camera.managed,
        "replica": output::text(&camera.replica),
        "liveness": word(camera.liveness().as_str_name(), "LIVENESS_RULE_"),
        "fps": camera.frame_rate,
        "latency_ms": camera.latency_seconds * 1e3,
        "frames": camera.frames_processed,
        "dropped": camera.frames_dropped,
        "silent_s": camera.last_frame_age_seconds,
    })
}
