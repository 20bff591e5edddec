//! `rlrc cameras`: lists the cameras that the daemon knows, with their health.

use serde_json::json;

use super::connection::Connection;
use super::faces::word;
use super::output::Format;
use crate::proto::{Camera, ListCamerasRequest};

/// The arguments of `rlrc cameras`.
#[derive(clap::Args)]
pub struct Args {
    /// Only this gallery's cameras [default: all that the token may see]
    #[arg(long, value_name = "NAME")]
    gallery: Option<String>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    connection: Connection,
}

/// Runs `rlrc cameras`.
pub async fn run(args: Args) -> anyhow::Result<()> {
    let request = ListCamerasRequest { gallery: args.gallery.unwrap_or_default(), previews: Vec::new() };
    let cameras = args.connection.client()?.events().list_cameras(request).await?.into_inner().cameras;
    let row = |camera: Camera| {
        json!({
            "camera": camera.id,
            "gallery": camera.gallery,
            "connected": camera.connected,
            "liveness": word(camera.liveness().as_str_name(), "LIVENESS_RULE_"),
            "fps": camera.frame_rate,
            "latency_ms": camera.latency_seconds * 1e3,
            "frames": camera.frames_processed,
            "dropped": camera.frames_dropped,
            "silent_s": camera.last_frame_age_seconds,
        })
    };
    let keys =
        ["camera", "gallery", "connected", "fps", "latency_ms", "frames", "dropped", "silent_s", "liveness"];
    Ok(args.format.rows(&keys, cameras.into_iter().map(row))?)
}
