//! `rlrc calibrate`: fits a pack's background and thresholds to folders of photos.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, ensure};

use super::output;
use super::paths::ModelsDir;
use crate::classify::open_set::{Calibration, Margins, StrangerRate};
use crate::eval::open_set::{Corpus, PhotoReader, recipe_for};
use crate::models::Pack;
use crate::vision::{Extractor, Models};

/// Fits a pack's background and thresholds to photos. A running daemon uses them after a restart.
#[derive(clap::Args)]
#[group(id = "calibrate")]
pub struct Args {
    #[command(flatten)]
    photos: Photos,
    /// Write the calibration to this file, and leave the pack as it is
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

/// The flags that name labelled photos and the features to take from them.
#[derive(clap::Args)]
pub struct Photos {
    /// A folder for each group of people. It holds enroll/ and probes/, each with one folder a person, and
    /// strangers/, with one photo each of other people. The face nearest a photo's centre is used
    #[arg(required = true, value_name = "PHOTOS")]
    groups: Vec<PathBuf>,
    /// embedding, pixels, pixels-normalized, pixels-robust or pixels-normalized-robust
    #[arg(long, default_value_t)]
    pub features: Extractor,
    /// The photos are cropped faces: skip detection
    #[arg(long)]
    cropped: bool,
    /// Also make the thresholds safe within this folder of cropped faces, one folder a person
    #[arg(long, value_name = "DIR")]
    also_cropped: Vec<PathBuf>,
    /// Fit the margins for look-alikes to these people, one folder each, whom one camera photographed
    #[arg(long, value_name = "DIR")]
    same_camera: Vec<PathBuf>,
    /// Fit the margin for turned faces to these people, one folder each, who are seen from the side
    #[arg(long, value_name = "DIR")]
    profiles: Vec<PathBuf>,
    #[command(flatten)]
    models: ModelsDir,
}

impl Photos {
    /// Opens the chosen pack.
    pub fn pack(&self) -> anyhow::Result<Pack> {
        Ok(self.models.pack()?)
    }

    /// Reads the groups, and all else that a calibration needs if one is `to_be_fitted`. Warns of photos
    /// without a usable face.
    pub fn read(&self, models: &Arc<Models>, to_be_fitted: bool) -> anyhow::Result<Corpus> {
        let progress = output::progress("Reading photos", 0);
        let reader =
            PhotoReader { models, extractor: self.features, cropped: self.cropped, progress: &progress };
        let mut corpus = Corpus::default();
        for folder in &self.groups {
            let study = reader.study(folder)?;
            let name = &study.name;
            ensure!(
                corpus.studies.iter().all(|other| other.name != *name),
                "two groups' folders are named {name}"
            );
            corpus.studies.push(study);
        }
        if to_be_fitted {
            corpus.studies.iter_mut().try_for_each(|study| reader.impair(study))?;
            let sets = |reader: PhotoReader, folders: &[PathBuf]| {
                folders.iter().map(|folder| reader.people(folder)).collect::<Result<Vec<_>, _>>()
            };
            corpus.other_sets = sets(PhotoReader { cropped: true, ..reader }, &self.also_cropped)?;
            corpus.same_camera = sets(reader, &self.same_camera)?;
            corpus.profiles = sets(reader, &self.profiles)?;
        }
        progress.finish_and_clear();
        warn_of_unusable_photos(&corpus);
        Ok(corpus)
    }
}

fn warn_of_unusable_photos(corpus: &Corpus) {
    let people = corpus.studies.iter().flat_map(|study| &study.people);
    let known = people.flat_map(|person| person.enrolment.iter().chain(&person.probes));
    let strangers = corpus.studies.iter().flat_map(|study| &study.strangers);
    let unusable: Vec<_> = known.chain(strangers).filter(|photo| photo.look.is_none()).collect();
    if let Some(first) = unusable.first() {
        eprintln!(
            "warning: photos with no usable face: {}, such as {}",
            unusable.len(),
            first.path.display()
        );
    }
}

/// Fits the calibration and saves it.
pub fn run(args: Args) -> anyhow::Result<()> {
    let (pack, extractor) = (args.photos.pack()?, args.photos.features);
    let corpus = args.photos.read(&Models::load(&pack)?, true)?;
    let calibration = corpus.calibrate(recipe_for(&pack, extractor)?, None)?;
    match &args.out {
        Some(file) => std::fs::write(file, calibration.to_json())
            .with_context(|| format!("cannot write {}", file.display()))?,
        None => pack.save_calibration(extractor.name(), &calibration.to_json())?,
    }
    Ok(report(&corpus, extractor, &calibration)?)
}

fn report(corpus: &Corpus, extractor: Extractor, calibration: &Calibration) -> std::io::Result<()> {
    let rows = corpus.studies.iter().map(|study| {
        let threshold = format!("{:.3}", calibration.group_thresholds()[&study.name]);
        vec![study.name.clone(), study.people.len().to_string(), study.strangers.len().to_string(), threshold]
    });
    output::table(&["Group", "People", "Strangers", "Threshold it needs"], rows)?;
    let (rate, Margins { sitting, single_sample, look_alike }) =
        (StrangerRate::default(), calibration.margins());
    let poor =
        calibration.poor_face_margins().map(|(kind, margin)| format!(", two {kind} faces {margin:.3}"));
    output::line(format_args!(
        "Calibrated {extractor} features, with {} background vectors.\n\
         At a stranger rate of {rate}, a name needs a score of {:.3} in a small gallery and {:.3} among 100,000 people.\n\
         Margins: one sitting {sitting:.3}, one sample {single_sample:.3}, a camera's track {look_alike:.3}{}.",
        calibration.common_faces(),
        calibration.threshold(rate, 1),
        calibration.threshold(rate, 100_000),
        poor.collect::<String>(),
    ))
}
