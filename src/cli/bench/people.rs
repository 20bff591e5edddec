//! `rlrc bench people`: a large gallery without a large collection of faces.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;

use crate::cli::output::{self, PrivateFile};
use crate::cli::paths::ModelsDir;
use crate::eval::synthetic::{Population, Spread};
use crate::gallery::{self, Recipes};
use crate::store::backup::BackupEncoder;
use crate::store::rows::{self, Record};
use crate::vision::Extractor;

/// The arguments of `rlrc bench people`.
#[derive(clap::Args)]
pub struct Args {
    /// The backup file to write
    file: PathBuf,
    /// How many people
    #[arg(long, value_name = "N", default_value_t = 100_000)]
    people: u32,
    /// How many samples each has
    #[arg(long, value_name = "N", default_value_t = 5)]
    samples: u32,
    /// The side in pixels of each sample's grey stand-in for a crop; 120 is as heavy as a real one
    #[arg(long, value_name = "PIXELS", default_value_t = 8)]
    crop_side: u8,
    #[command(flatten)]
    models: ModelsDir,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let recipe = Recipes::load(&args.models.pack()?, Default::default()).get(Extractor::Embedding);
    let recipe = recipe.map_err(anyhow::Error::msg)?;
    let spread = Spread::with_dimensions(recipe.dimensions)
        .context("made-up people need a pack whose embeddings have 128 or 512 numbers")?;
    let (population, created, side) = (Population::new(spread, 1), rows::now(), usize::from(args.crop_side));
    let image = [format!("P5 {side} {side} 255\n").into_bytes(), vec![128; side * side]].concat();
    let geometry = [[0.0, 0.0, side as f32, side as f32].as_slice(), &[0.0; 11]].concat();

    let (mut file, mut encoder, mut id) = (PrivateFile::create(&args.file)?, BackupEncoder::default(), 1);
    let (gallery_id, extractor) = (id, Extractor::Embedding.to_string());
    encoder.push(Record::Gallery(rows::Gallery {
        id,
        name: gallery::DEFAULT.to_owned(),
        extractor,
        ..Default::default()
    }));
    for person in output::progress("Writing", args.people.into()).wrap_iter(0..args.people) {
        id += 1;
        let (subject_id, name) = (id, format!("Person {person:06}"));
        encoder.push(Record::Subject(rows::Subject { id, gallery_id, created, name, ..Default::default() }));
        for features in population.photos(person, 0..args.samples).outer_iter() {
            id += 1;
            let (model, features) = (recipe.model.to_string(), features.to_vec());
            let sample =
                rows::Sample { id, subject_id, created, quality: 1.0, model, features, ..Default::default() };
            encoder.push(Record::Sample(sample));
            encoder.push(Record::Crop(rows::Crop {
                sample_id: id,
                geometry: geometry.clone(),
                image: image.clone(),
            }));
        }
        file.write_all(&encoder.take())?;
    }
    file.write_all(&encoder.finish())?;
    file.finish()
}
