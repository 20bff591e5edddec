//! `rlrc eval liveness`: how often the liveness check is wrong, with no daemon.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use rayon::prelude::*;

use super::output::{self, Format};
use super::paths::ModelsDir;
use crate::eval::liveness::{Outcome, check_largest_face};
use crate::folders;
use crate::ingest::VideoFile;
use crate::pipeline::Liveness;
use crate::vision::{Finding, Models, Picture, Rotation, Source, Vision};

/// At most this many evenly spaced frames of each video are judged.
const FRAMES_PER_VIDEO: usize = 30;

/// The arguments of `rlrc eval liveness`.
#[derive(clap::Args)]
#[group(id = "liveness", required = true, multiple = true, args = ["real", "spoof"])]
pub struct Args {
    /// A folder of photos or videos of people in front of the camera, with any folders in it
    #[arg(long, value_name = "DIR")]
    real: Option<PathBuf>,
    /// The same, of pictures held up to the camera
    #[arg(long, value_name = "DIR")]
    spoof: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    models: ModelsDir,
}

/// Judges the largest face of each picture, and prints one row for each folder.
pub fn run(args: Args) -> anyhow::Result<()> {
    let models = Models::load(&args.models.pack()?)?;
    ensure!(models.checks_liveness(), "the pack has no liveness networks: run `rlrc models install`");
    let mut outcomes = Vec::new();
    for (truth, folder) in [(Liveness::Real, &args.real), (Liveness::Spoof, &args.spoof)] {
        let Some(folder) = folder else { continue };
        let outcome = Outcome::new(truth, &check_folder(&models, folder)?);
        outcomes.push(outcome.with_context(|| format!("no picture of a face in {}", folder.display()))?);
    }
    if args.format.json {
        return Ok(outcomes.iter().try_for_each(output::json_line)?);
    }
    let header = ["Truth", "No face", "Real", "Unsure", "Spoof", "Wrong under reject", "under require"];
    output::table(&header, outcomes.iter().map(cells))?;
    Ok(output::line("A real face counts as wrong if it could get no name, and a spoof if it could get one.")?)
}

fn check_folder(models: &Arc<Models>, folder: &Path) -> anyhow::Result<Vec<Option<Finding>>> {
    let files = media_within(folder)?;
    let bar = output::progress("Checking", files.len() as u64);
    let check = |vision: &mut Result<Vision, _>, file: &PathBuf| {
        let vision = vision.as_mut().map_err(|error| anyhow::anyhow!("{error}"))?;
        bar.inc(1);
        check_file(vision, file).with_context(|| file.display().to_string())
    };
    let checks: Vec<_> =
        files.par_iter().map_init(|| Vision::new(models), check).collect::<Result<_, _>>()?;
    Ok(checks.concat())
}

fn check_file(vision: &mut Vision, file: &Path) -> anyhow::Result<Vec<Option<Finding>>> {
    let pictures = if folders::is_video(file) {
        VideoFile::open(file)?.sample(FRAMES_PER_VIDEO, usize::MAX)?
    } else {
        vec![std::fs::read(file)?.into()]
    };
    let check =
        |bytes| check_largest_face(vision, &mut Picture::open(Source::Encoded(bytes), Rotation::None)?);
    Ok(pictures.into_iter().map(check).collect::<Result<_, _>>()?)
}

/// The photos and videos in a folder and in all the folders within it.
fn media_within(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let mut files = folders::media(folder)?;
    for inner in folders::people(folder)? {
        files.extend(media_within(&inner.folder)?);
    }
    Ok(files)
}

fn cells(outcome: &Outcome) -> Vec<String> {
    let counts =
        [outcome.no_face, outcome.real, outcome.unsure, outcome.spoof].map(|count| count.to_string());
    let errors = [outcome.reject_error, outcome.require_error].map(|share| format!("{:.1}%", 100.0 * share));
    [outcome.truth.to_owned()].into_iter().chain(counts).chain(errors).collect()
}
