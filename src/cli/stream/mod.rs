//! `rlrc stream`: sends the frames of cameras or recordings to the daemon and prints who is in them.

mod report;
mod run;
pub(super) mod settings;

use std::path::PathBuf;

use anyhow::ensure;
use futures_util::future::join_all;

use super::connection::{InGallery, explain};
use super::long_running;
use super::output::Format;
use report::Report;
use run::Run;
use settings::{CameraPlan, StreamOptions};

/// The arguments of `rlrc stream`.
#[derive(clap::Args)]
pub struct Args {
    /// A video file, a folder of JPEGs, a webcam's index or path, or an RTSP, RTMP or HTTP URL
    #[arg(required_unless_present = "cameras")]
    source: Vec<String>,
    /// Stream every [[camera]] of this TOML file
    #[arg(long, value_name = "FILE")]
    cameras: Option<PathBuf>,
    /// Frames a second, for the timestamps of a file or folder [default: the file's own times, or 30]
    #[arg(long, value_name = "N", value_parser = frame_rate)]
    fps: Option<f64>,
    /// Write a video with boxes and names to this file
    #[arg(long, value_name = "OUT")]
    annotate: Option<PathBuf>,
    /// Print no results, so that no name reaches a service's log
    #[arg(long)]
    quiet: bool,
    /// The camera's id in events and metrics [default: made from its address; random for a recording]
    #[arg(long, value_name = "ID")]
    camera: Option<String>,
    #[command(flatten)]
    settings: StreamOptions,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    place: InGallery,
}

/// Runs `rlrc stream`.
pub async fn run(mut args: Args) -> anyhow::Result<()> {
    args.settings.id = args.camera.take();
    let mut cameras = args.settings.cameras(args.cameras.as_deref(), &args.source, &args.place.gallery)?;
    ensure!(args.annotate.is_none() || cameras.len() == 1, "--annotate takes one source");
    let labelled = args.cameras.is_some() || cameras.len() > 1;
    let stop = long_running::stop_signal()?;
    let start = |camera: CameraPlan| Run {
        report: (!args.quiet)
            .then(|| Report::new(args.format, labelled.then(|| camera.setup.camera.clone()))),
        camera,
        connection: &args.place.connection,
        fps: args.fps,
        annotate: args.annotate.as_deref(),
        stop: &stop,
    };
    if !labelled {
        return start(cameras.remove(0)).run().await;
    }
    // One camera's failure leaves the others running.
    let outcomes = join_all(cameras.into_iter().map(async |camera| {
        let id = camera.setup.camera.clone();
        start(camera).run().await.map_err(|error| eprintln!("{id}: {}", explain(&error)))
    }));
    let failed = outcomes.await.into_iter().filter(Result::is_err).count();
    ensure!(failed == 0, "{failed} of the cameras failed");
    Ok(())
}

fn frame_rate(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|rate| (0.001..=1000.0).contains(rate))
        .ok_or("expected a number from 0.001 to 1000")
}
