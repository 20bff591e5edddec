//! Our side of the large-gallery benchmark. `benches/gallery.py` runs it beside FAISS, in two steps.
//!
//! `make-up FOLDER PEOPLE` writes the embeddings of made-up people and probes. `search FOLDER` enrols what the folder
//! holds by then with the default pack's calibration, writes its answers there, and prints its timings as JSON.

use std::fs::{self, File};
use std::hint::black_box;
use std::io::{BufWriter, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use ndarray::{Array2, ArrayView2, Axis};
use rlrc::classify::open_set::{Calibration, Recognizer, StrangerRate};
use rlrc::eval::synthetic::{Population, Spread};
use rlrc::models::{DEFAULT_PACK, Pack};

/// As in the daemon.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

const DIMENSIONS: usize = Spread::MOBILEFACENET.dimensions;
const FEW_PEOPLE: u32 = 100;
const PHOTOS: u32 = 5;
const PROBES: u32 = 4000;
const TIMED_PROBES: usize = 320;
const BATCH: usize = 16;

/// One person's part of the file of samples.
type Samples = [f32; PHOTOS as usize * DIMENSIONS];

fn main() -> anyhow::Result<()> {
    let population = Population::new(Spread::MOBILEFACENET, 1);
    // Cargo passes `--bench` too.
    match &Vec::from_iter(std::env::args().skip(1).filter(|argument| !argument.starts_with("--")))[..] {
        [step, folder, people] if step == "make-up" => {
            make_up(&population, Path::new(folder), people.parse()?)
        }
        [step, folder] if step == "search" => search(&population, Path::new(folder)),
        _ => bail!("run `make bench-gallery`"),
    }
}

fn make_up(population: &Population, folder: &Path, people: u32) -> anyhow::Result<()> {
    write_rows(&folder.join("samples"), (0..people).map(|person| population.photos(person, 0..PHOTOS)))?;
    // Even rows are new photos of people in the gallery, and odd rows are strangers.
    let person = |probe| if probe % 2 == 0 { probe * (people / PROBES) } else { people + probe };
    write_rows(
        &folder.join("probes"),
        (0..PROBES).map(|probe| population.photos(person(probe), PHOTOS..PHOTOS + 1)),
    )
}

fn write_rows(path: &Path, blocks: impl Iterator<Item = Array2<f32>>) -> anyhow::Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    for block in blocks {
        file.write_all(bytemuck::cast_slice(block.as_slice().context("new arrays are contiguous")?))?;
    }
    Ok(file.flush()?)
}

fn read_numbers<T: bytemuck::Pod>(path: &Path) -> anyhow::Result<Vec<T>> {
    Ok(fs::read(path)?.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect())
}

fn search(population: &Population, folder: &Path) -> anyhow::Result<()> {
    let pack = Pack::open(&Path::new(&std::env::var("RLRC_MODELS_DIR")?).join(DEFAULT_PACK))?;
    let calibration = Arc::new(Calibration::from_json(&pack.calibration("embedding")?)?);
    let empty = Recognizer::new(calibration, StrangerRate::default());
    let probes = read_numbers::<f32>(&folder.join("probes"))?;
    let probes = ArrayView2::from_shape((probes.len() / DIMENSIONS, DIMENSIONS), &probes)?;

    let people = (fs::metadata(folder.join("samples"))?.len() / size_of::<Samples>() as u64) as u32;
    let before = resident_megabytes()?;
    let (large, build_time) = build(&empty, folder, people)?;
    let megabytes = resident_megabytes()? - before;
    let (small, _) = build(&empty, folder, FEW_PEOPLE)?;
    let search = |gallery: &Recognizer, batch: usize| {
        let batches = probes.axis_chunks_iter(Axis(0), batch).take(TIMED_PROBES / batch);
        median_micros(batches.map(|probes| timed(|| gallery.identify(probes)))) / batch as f64
    };
    let add_person = |gallery| change_micros(gallery, population, people..people + FEW_PEOPLE, PHOTOS);
    let add_sample = |gallery: &Recognizer| {
        let spread = (0..gallery.len() as u32).step_by(gallery.len() / FEW_PEOPLE as usize);
        change_micros(gallery, population, spread, PHOTOS + 1)
    };
    let figures = serde_json::json!({
        "build_seconds": build_time.as_secs_f64(),
        "megabytes": megabytes,
        "probe_micros": search(&large, 1),
        "batched_probe_micros": search(&large, BATCH),
        "few_probe_micros": search(&small, 1),
        "catch_up_micros": catch_up_micros(&large, population, probes),
        "person_micros": [add_person(&small), add_person(&large)],
        "sample_micros": [add_sample(&small), add_sample(&large)],
    });
    println!("{figures}");
    write_answers(folder, &large, probes)
}

/// A gallery of the folder's first `people`, and the time that fitting and inserting took. A row of zeros
/// stands for a sample that the person lacks.
fn build(empty: &Recognizer, folder: &Path, people: u32) -> anyhow::Result<(Recognizer, Duration)> {
    let (mut gallery, mut time, mut file) =
        (empty.clone(), Duration::ZERO, File::open(folder.join("samples"))?);
    let mut numbers: Samples = [0.0; _];
    for person in 0..people {
        file.read_exact(bytemuck::cast_slice_mut(&mut numbers[..]))?;
        let count =
            numbers.chunks(DIMENSIONS).take_while(|row| row.iter().any(|&number| number != 0.0)).count();
        let photos = ArrayView2::from_shape((count, DIMENSIONS), &numbers[..count * DIMENSIONS])?;
        time += timed(|| gallery.insert(person.into(), gallery.fit(photos)));
    }
    Ok((gallery, time))
}

/// A change as the daemon makes it: clone the snapshot, fit, insert, and drop the old snapshot.
fn change_micros(
    gallery: &Recognizer,
    population: &Population,
    people: impl Iterator<Item = u32>,
    photos: u32,
) -> f64 {
    let mut snapshot = gallery.clone();
    median_micros(people.map(|person| {
        let photos = population.photos(person, 0..photos);
        timed(|| {
            let mut next = snapshot.clone();
            next.insert(person.into(), next.fit(photos.view()));
            snapshot = next;
        })
    }))
}

/// What an open track costs when somebody is enrolled.
fn catch_up_micros(gallery: &Recognizer, population: &Population, probes: ArrayView2<f32>) -> f64 {
    let (mut changed, newcomer) = (gallery.clone(), gallery.len() as u32);
    changed.insert(newcomer.into(), changed.fit(population.photos(newcomer, 0..PHOTOS).view()));
    median_micros(probes.axis_chunks_iter(Axis(0), 1).take(TIMED_PROBES).map(|probe| {
        let earlier = gallery.shortlist(&gallery.identify(probe)[0]);
        timed(|| changed.identify_again(probe.row(0), &earlier).expect("only one person has changed"))
    }))
}

/// For each probe: whether we name it, whether the exact method's choice passes the threshold, and our shortlist.
fn write_answers(folder: &Path, gallery: &Recognizer, probes: ArrayView2<f32>) -> anyhow::Result<()> {
    let rankings = probes.axis_chunks_iter(Axis(0), BATCH).flat_map(|batch| gallery.identify(batch));
    let mut answers: Vec<i64> = Vec::new();
    for ((ranking, probe), choice) in
        rankings.zip(probes.outer_iter()).zip(read_numbers(&folder.join("exact"))?)
    {
        let (exact, _) = gallery.verify(choice, probe).context("the exact choice is enrolled")?;
        answers.extend([ranking.named, exact.score > gallery.threshold()].map(i64::from));
        answers.extend(ranking.candidates.iter().map(|candidate| candidate.class));
    }
    Ok(fs::write(folder.join("answers"), bytemuck::cast_slice(&answers))?)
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
