//! `rlrc bench`: how many cameras a daemon holds.

mod people;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};

use super::connection::InGallery;
use super::output::{self, Format};
use crate::client::load::{Clip, Figures, Load};
use crate::folders;
use crate::ingest::{USUAL_RATE, VideoFile};
use crate::proto::{Delivery, StreamSetup};

/// A load holds if fewer frames than this are dropped.
const MOST_DROPPED: f64 = 0.01;
/// Only this much of each source is played, since it is held in memory.
const FRAMES_A_CLIP: usize = 600;
/// The search ends once the answer is known to within this share.
const PRECISION: f64 = 0.05;

/// The arguments of `rlrc bench`.
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Args {
    #[command(subcommand)]
    other: Option<Other>,
    /// Videos or folders of JPEGs (at 30 a second), which the cameras play in loops as JPEG frames
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,
    /// How many cameras to simulate [default: search for the most that hold]
    #[arg(long, value_name = "N")]
    cameras: Option<NonZeroUsize>,
    /// Frames a second that each camera sends
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=1000))]
    fps: u32,
    /// How long to measure each number of cameras for
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    seconds: u32,
    /// A load holds if under 1% is dropped and 99% of results come within this time
    #[arg(long, value_name = "TIME", default_value = "50ms")]
    max_p99: humantime::Duration,
    /// Search no further than this many cameras
    #[arg(long, value_name = "N", default_value = "1000")]
    max_cameras: NonZeroUsize,
    /// Have the daemon skip nothing
    #[arg(long)]
    every_frame: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    place: InGallery,
}

#[derive(clap::Subcommand)]
enum Other {
    /// Write a backup file of made-up people, for `rlrc restore` to fill a test daemon with
    People(people::Args),
}

/// Runs `rlrc bench`.
pub async fn run(args: Args) -> anyhow::Result<()> {
    if let Some(Other::People(args)) = args.other {
        return people::run(&args);
    }
    let load = Load {
        clips: args.sources.iter().map(|source| clip(source).map(Arc::new)).collect::<Result<_, _>>()?,
        rate: args.fps.into(),
        duration: Duration::from_secs(args.seconds.into()),
        setup: StreamSetup {
            camera: "bench".to_owned(),
            gallery: args.place.gallery.clone(),
            delivery: Delivery::Live.into(),
            every_frame: args.every_frame,
            ..Default::default()
        },
    };
    crate::server::process::allow_all_descriptors();
    if !args.format.json {
        output::line(
            "cameras  frames/s  CPU ms/frame   p50 ms   p99 ms  dropped  evenness  memory MB  holds",
        )?;
    }
    let holds = async |cameras| {
        let clients = (0..cameras).map(|_| args.place.connection.client()).collect::<Result<Vec<_>, _>>()?;
        let figures = load.run(&clients).await?;
        let holds = figures.dropped < MOST_DROPPED && figures.p99_ms < args.max_p99.as_secs_f64() * 1e3;
        print(&figures, holds, args.format)?;
        Ok(holds)
    };
    match args.cameras {
        Some(cameras) => holds(cameras.get()).await.map(drop),
        None => {
            let most = largest(args.max_cameras.get(), holds).await?;
            let sentence = format_args!("\nThe most cameras that hold: {most}");
            Ok(args.format.done(serde_json::json!({ "most_cameras": most }), sentence)?)
        }
    }
}

/// The largest count up to `limit` that `holds`, by doubling and then halving.
async fn largest(limit: usize, holds: impl AsyncFn(usize) -> anyhow::Result<bool>) -> anyhow::Result<usize> {
    let (mut good, mut bad) = (0, limit + 1);
    while (bad - good) as f64 > (PRECISION * good as f64).max(1.0) {
        let next = if bad > limit { (2 * good).max(16).min(limit) } else { good.midpoint(bad) };
        *(if holds(next).await? { &mut good } else { &mut bad }) = next;
    }
    Ok(good)
}

fn clip(source: &Path) -> anyhow::Result<Clip> {
    if source.is_dir() {
        let read =
            |file: PathBuf| Ok(std::fs::read(&file).with_context(|| file.display().to_string())?.into());
        let frames = folders::files(source)?.into_iter().take(FRAMES_A_CLIP).map(read);
        let frames = frames.collect::<anyhow::Result<Vec<_>>>()?;
        ensure!(!frames.is_empty(), "{} holds no images", source.display());
        return Ok(Clip { frames, rate: USUAL_RATE });
    }
    let (mut video, mut frames) = (VideoFile::open(source)?, Vec::new());
    while frames.len() < FRAMES_A_CLIP
        && let Some(picture) = video.next_picture()
    {
        frames.push(picture.jpeg()?);
    }
    Ok(Clip { frames, rate: video.rate() })
}

fn print(figures: &Figures, holds: bool, format: Format) -> anyhow::Result<()> {
    let mut object = serde_json::to_value(figures)?;
    object["holds"] = holds.into();
    let Figures {
        cameras,
        frames_per_second,
        cpu_ms_per_frame,
        p50_ms,
        p99_ms,
        dropped,
        evenness,
        memory_mb,
    } = figures;
    let row = format!(
        "{cameras:7}  {frames_per_second:8.0}  {cpu_ms_per_frame:12.2}  {p50_ms:7.1}  {p99_ms:7.1}  {:6.1}%  \
         {evenness:8.2}  {memory_mb:9.0}  {}",
        100.0 * dropped,
        if holds { "yes" } else { "no" },
    );
    Ok(format.done(object, row)?)
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn the_search_ends_just_below_the_true_answer() {
        for capacity in 0..400 {
            let found =
                largest(300, async |cameras| Ok(cameras <= capacity)).now_or_never().unwrap().unwrap();
            let truth = capacity.min(300);
            assert!(
                found <= truth && found as f64 * (1.0 + PRECISION) >= truth as f64,
                "{found} for {capacity}"
            );
        }
    }
}
