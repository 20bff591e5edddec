//! Our side of the large-gallery benchmark. `benches/gallery.py` runs it beside FAISS.
//!
//! Prints its timings as JSON. Given a folder, it also leaves there the vectors and its answers.

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Context;
use ndarray::{Array2, ArrayView2, Axis};
use rlrc::classify::{Class, Classifier, Method, Ridge, Settings, ShortlistSize};
use rlrc::eval::synthetic::{Population, Spread};

const DIMENSIONS: usize = Spread::MOBILEFACENET.dimensions;
const PEOPLE: u32 = 100_000;
const FEW_PEOPLE: u32 = 100;
const PHOTOS: u32 = 5;
const PROBES: usize = 4000;
const TIMED_PROBES: usize = 320;
const BATCH: usize = 16;

fn main() -> anyhow::Result<()> {
    let population = Population::new(Spread::MOBILEFACENET, 1);
    let settings = Settings {
        method: Method::Rlrc2,
        shortlist: ShortlistSize::default(),
        ridge: Ridge::new(0.03)?,
        robust: false,
    };
    // Even rows are new photos of people in the gallery, and odd rows are strangers.
    let mut probes = Array2::zeros((0, DIMENSIONS));
    for probe in 0..PROBES as u32 {
        let person = if probe % 2 == 0 { probe * (PEOPLE / PROBES as u32) } else { PEOPLE + probe };
        probes.append(Axis(0), population.photos(person, PHOTOS..PHOTOS + 1).view())?;
    }

    let before = resident_megabytes()?;
    let (large, build_time) = build(&population, PEOPLE, settings);
    let megabytes = resident_megabytes()? - before;
    let (small, _) = build(&population, FEW_PEOPLE, settings);
    let search = |gallery: &Classifier, batch: usize| {
        let batches = probes.axis_chunks_iter(Axis(0), batch).take(TIMED_PROBES / batch);
        median_micros(batches.map(|probes| timed(|| gallery.rank(probes)))) / batch as f64
    };
    let add_person = |gallery| change_micros(gallery, &population, PEOPLE..PEOPLE + FEW_PEOPLE, PHOTOS);
    let add_sample = |gallery: &Classifier| {
        let spread = (0..gallery.len() as u32).step_by(gallery.len() / FEW_PEOPLE as usize);
        change_micros(gallery, &population, spread, PHOTOS + 1)
    };
    let figures = serde_json::json!({
        "build_seconds": build_time.as_secs_f64(),
        "megabytes": megabytes,
        "probe_micros": search(&large, 1),
        "batched_probe_micros": search(&large, BATCH),
        "few_probe_micros": search(&small, 1),
        "person_micros": [add_person(&small), add_person(&large)],
        "sample_micros": [add_sample(&small), add_sample(&large)],
    });
    println!("{figures}");

    // Cargo passes `--bench` too.
    match std::env::args().skip(1).find(|argument| !argument.starts_with("--")).map(PathBuf::from) {
        Some(folder) => export(&folder, &large, probes.view()),
        None => Ok(()),
    }
}

/// A gallery, and the time that fitting and inserting took.
fn build(population: &Population, people: u32, settings: Settings) -> (Classifier, Duration) {
    let mut gallery = Classifier::new(DIMENSIONS, settings);
    let times = (0..people).map(|person| {
        let photos = population.photos(person, 0..PHOTOS);
        timed(|| gallery.insert(person.into(), Class::fit(photos.view(), settings.ridge)))
    });
    let time = times.sum();
    (gallery, time)
}

/// A change as the daemon makes it: clone the snapshot, fit, insert, and drop the old snapshot.
fn change_micros(
    gallery: &Classifier,
    population: &Population,
    people: impl Iterator<Item = u32>,
    photos: u32,
) -> f64 {
    let mut snapshot = gallery.clone();
    median_micros(people.map(|person| {
        let photos = population.photos(person, 0..photos);
        timed(|| {
            let mut next = snapshot.clone();
            next.insert(person.into(), Class::fit(photos.view(), gallery.settings().ridge));
            snapshot = next;
        })
    }))
}

fn export(folder: &Path, gallery: &Classifier, probes: ArrayView2<f32>) -> anyhow::Result<()> {
    let classes = (0..PEOPLE).filter_map(|person| gallery.get(person.into()));
    let samples: Vec<f32> = classes.flat_map(Class::samples).copied().collect();
    let rankings = probes.axis_chunks_iter(Axis(0), BATCH).flat_map(|batch| gallery.rank(batch));
    let answers: Vec<i64> = rankings.flatten().map(|ranked| ranked.class).collect();
    std::fs::write(folder.join("samples"), bytemuck::cast_slice(&samples))?;
    std::fs::write(
        folder.join("probes"),
        bytemuck::cast_slice(probes.as_slice().context("probes are contiguous")?),
    )?;
    Ok(std::fs::write(folder.join("answers"), bytemuck::cast_slice(&answers))?)
}

fn timed<T>(work: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    black_box(work());
    start.elapsed()
}

fn median_micros(times: impl Iterator<Item = Duration>) -> f64 {
    let mut times: Vec<_> = times.collect();
    times.sort_unstable();
    times[times.len() / 2].as_secs_f64() * 1e6
}

fn resident_megabytes() -> anyhow::Result<f64> {
    let bytes = metrics_process::collector::collect().resident_memory_bytes;
    Ok(bytes.context("resident memory is unknown on this platform")? as f64 / 1e6)
}
