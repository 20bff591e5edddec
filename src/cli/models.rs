//! `rlrc models`: installs the default pack, and regenerates what is fitted for it.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::output;
use super::paths::ModelsDir;
use crate::folders;
use crate::models::{self, Fallbacks, INSTALL_STEPS, Pack, Sources};
use crate::vision::{
    Choice, Detection, DetectorSurvey, Models, Picture, RangeSurvey, Rotation, Source, Vision, VisionError,
};

/// The arguments of `rlrc models`.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Install, repair or upgrade the default pack
    Install {
        /// Take the source files that are in this folder instead of downloading them
        #[arg(long, value_name = "DIR")]
        from: Option<PathBuf>,
        /// The address of Hugging Face, or of a mirror [default: HF_ENDPOINT, or https://huggingface.co]
        #[arg(long, value_name = "URL")]
        hub: Option<String>,
        /// The address that serves GitHub's raw files, or of a mirror
        #[arg(long, value_name = "URL", default_value = "https://raw.githubusercontent.com")]
        github: String,
        /// Fail if a model cannot be downloaded, instead of installing a weaker fallback or going without
        #[arg(long)]
        strict: bool,
        #[command(flatten)]
        models: ModelsDir,
    },
    /// Print the activation ranges that the fallback network is quantised with, measured on photos of faces
    Ranges {
        /// A folder of photos, or of folders of photos
        photos: PathBuf,
        /// Print the detector's ranges instead
        #[arg(long)]
        detector: bool,
        #[command(flatten)]
        models: ModelsDir,
    },
}

/// Runs `rlrc models`.
pub fn run(args: Args) -> anyhow::Result<()> {
    match args.action {
        Action::Install { from, hub, github, strict, models } => {
            let endpoint = std::env::var("HF_ENDPOINT").ok().filter(|address| !address.is_empty());
            let hub = hub.or(endpoint).unwrap_or_else(|| "https://huggingface.co".into());
            let fallbacks = if strict { Fallbacks::Refused } else { Fallbacks::Allowed };
            install(&models, &Sources { folder: from, hub, github }, fallbacks)
        }
        Action::Ranges { photos, detector: false, models } => embedding_ranges(&models.pack()?, &photos),
        Action::Ranges { photos, detector: true, models } => detector_ranges(&models.pack()?, &photos),
    }
}

fn install(place: &ModelsDir, sources: &Sources, fallbacks: Fallbacks) -> anyhow::Result<()> {
    ensure!(
        place.pack == Path::new(models::DEFAULT_PACK),
        "only the default pack can be installed: drop --pack"
    );
    let bar = output::progress("", INSTALL_STEPS);
    let step = |name| {
        bar.inc(u64::from(!bar.message().is_empty()));
        bar.set_message(name);
    };
    let installed = models::install(&place.models_dir, sources, fallbacks, &step)?;
    drop(bar);
    let state = if installed.changed { "Installed" } else { "Already installed:" };
    output::line(format_args!("{state} the default pack in {}", installed.pack.dir().display()))?;
    installed.failures.iter().for_each(|cause| eprintln!("warning: {cause}"));
    installed.pack.notices().iter().for_each(|notice| eprintln!("warning: {notice}"));
    if let Some(file) = installed.retired_calibration {
        eprintln!(
            "warning: your calibration was fitted to the previous network, so the shipped one replaces it; \
             yours is kept as {file}, and `rlrc calibrate` fits a new one"
        );
    }
    Ok(())
}

fn embedding_ranges(pack: &Pack, folder: &Path) -> anyhow::Result<()> {
    let (mut vision, mut survey) = (Vision::new(&Models::load(pack)?)?, RangeSurvey::new(pack)?);
    measure_faces(&mut vision, folder, |vision, photo, face| survey.add(&vision.chip(photo, face)?))?;
    Ok(output::json_line(&survey.finish())?)
}

fn detector_ranges(pack: &Pack, folder: &Path) -> anyhow::Result<()> {
    let (mut vision, mut survey) = (Vision::new(&Models::load(pack)?)?, DetectorSurvey::new(pack)?);
    measure_faces(&mut vision, folder, |_, photo, _| survey.add(photo))?;
    Ok(output::json_line(&survey.finish())?)
}

/// Calls `measure` for each photo in `folder` that shows a face.
fn measure_faces(
    vision: &mut Vision,
    folder: &Path,
    mut measure: impl FnMut(&mut Vision, &mut Picture, &Detection) -> Result<(), VisionError>,
) -> anyhow::Result<()> {
    let mut photos = folders::files(folder)?;
    for person in folders::people(folder)? {
        photos.extend(folders::files(&person.folder)?);
    }
    let mut add = |photo: &Path| -> anyhow::Result<bool> {
        let mut picture = Picture::open(Source::Encoded(std::fs::read(photo)?.into()), Rotation::None)?;
        let Some(face) = Choice::Center.pick(&vision.detect(&mut picture)?, &picture) else {
            return Ok(false);
        };
        measure(vision, &mut picture, &face)?;
        Ok(true)
    };
    let mut any_face = false;
    for photo in output::progress("Measuring", photos.len() as u64).wrap_iter(photos.iter()) {
        any_face |= add(photo).with_context(|| photo.display().to_string())?;
    }
    ensure!(any_face, "no photo of a face in {}", folder.display());
    Ok(())
}
