//! `rlrc enroll` and `rlrc import`: adding people from photos and videos.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use futures_util::{StreamExt, stream};
use indicatif::ProgressBar;
use serde_json::json;

use super::advice;
use super::connection::{InGallery, concerns_item};
use super::faces::{BYTES_A_REQUEST, FaceFlags, read_photo, requests_at_once, word};
use super::output::{self, Format};
use crate::client::Client;
use crate::client::video::Video;
use crate::folders;
use crate::proto::{EnrollRequest, Image, Outcome, Verdict};
use crate::service::limits::MAX_IMAGES_PER_REQUEST;

/// How many frames of a video the daemon chooses from, at most.
const FRAMES_PER_VIDEO: usize = 48;
/// Photos are sent in requests of about this size, which bounds the memory that an import takes.
const BYTES_PER_BATCH: u64 = 32 << 20;

/// The arguments of `rlrc enroll`.
#[derive(clap::Args)]
pub struct EnrollArgs {
    /// The person's name
    name: String,
    /// Photos, videos, or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

/// The arguments of `rlrc import`.
#[derive(clap::Args)]
pub struct ImportArgs {
    /// A folder with one folder of photos or videos for each person, named after them
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Args)]
struct Flags {
    #[command(flatten)]
    face: FaceFlags,
    /// Accept a face even if it looks like another enrolled person, or unlike this one
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    place: InGallery,
}

/// What became of one file: the verdicts on it, or on each of its frames.
struct FileReport {
    file: PathBuf,
    verdicts: Vec<Verdict>,
}

/// Runs `rlrc enroll`.
pub async fn enroll(args: EnrollArgs) -> anyhow::Result<()> {
    let mut files = Vec::new();
    for path in args.files {
        files.extend(if path.is_dir() { folders::media(&path)? } else { vec![path] });
    }
    ensure!(!files.is_empty(), "there are no photos or videos in that folder");
    add_all(vec![(args.name, files)], &args.flags).await
}

/// Runs `rlrc import`.
pub async fn import(args: ImportArgs) -> anyhow::Result<()> {
    let mut people = Vec::new();
    for person in folders::people(&args.folder)? {
        match folders::media(&person.folder)? {
            files if files.is_empty() => eprintln!("warning: {} holds no photos", person.folder.display()),
            files => people.push((person.name, files)),
        }
    }
    ensure!(!people.is_empty(), "{} must hold a folder of photos for each person", args.folder.display());
    if let loose @ 1.. = folders::media(&args.folder)?.len() {
        eprintln!("warning: passing over {loose} pictures that are in no person's folder");
    }
    add_all(people, &args.flags).await
}

async fn add_all(people: Vec<(String, Vec<PathBuf>)>, flags: &Flags) -> anyhow::Result<()> {
    let client = flags.place.connection.client()?;
    let total = people.iter().map(|(_, files)| files.len()).sum::<usize>();
    let bar = output::progress("Enrolling", total as u64);
    let mut results = stream::iter(&people)
        .map(async |(name, files)| (name, add_person(&client, name, files, flags, &bar).await))
        .buffered(requests_at_once());
    let (mut added, mut enlarged, mut failed) = (0, 0, 0);
    while let Some((name, reports)) = results.next().await {
        let before = added;
        for report in reports? {
            let (verdict, file) = (report.verdict(), report.file.to_string_lossy());
            let samples =
                report.verdicts.iter().filter(|verdict| verdict.outcome() == Outcome::Accepted).count();
            let message = advice::for_verdict(verdict);
            let error = (!is_success(verdict)).then_some(&message);
            (added, failed) = (added + samples, failed + usize::from(error.is_some()));
            if flags.format.json {
                let outcome = word(verdict.outcome().as_str_name(), "OUTCOME_");
                let mut row = json!({ "file": file, "subject": name, "outcome": outcome, "added": samples });
                error.inspect(|&error| row["error"] = json!(error));
                bar.suspend(|| output::line(row))?;
            } else if verdict.outcome() != Outcome::Accepted {
                bar.suspend(|| eprintln!("{file}: {message}"));
            }
        }
        enlarged += usize::from(added > before);
    }
    bar.finish_and_clear();
    if !flags.format.json {
        let whom = if let [(name, _)] = &people[..] { name.clone() } else { format!("{enlarged} people") };
        output::line(format_args!("Added {added} sample{} of {whom}", if added == 1 { "" } else { "s" }))?;
    }
    ensure!(failed == 0, "{failed} of {total} files were not enrolled");
    Ok(())
}

/// Sends one person's files in order: each video alone, and photos in batches.
async fn add_person(
    client: &Client,
    name: &str,
    mut files: &[PathBuf],
    flags: &Flags,
    bar: &ProgressBar,
) -> anyhow::Result<Vec<FileReport>> {
    let mut reports = Vec::new();
    while let Some(first) = files.first() {
        let from_video = folders::is_video(first);
        let batch =
            files.split_off(..if from_video { 1 } else { batch_length(files) }).unwrap_or_default().to_vec();
        let contents = tokio::task::spawn_blocking(move || {
            batch.into_iter().map(|file| (read(&file, from_video), file)).collect::<Vec<_>>()
        });
        let contents = contents.await?;
        let request = EnrollRequest {
            gallery: flags.place.gallery.clone(),
            subject: name.to_owned(),
            images: contents.iter().flat_map(|(images, _)| images).flatten().cloned().collect(),
            face: flags.face.choice(),
            from_video,
            force: flags.force,
        };
        let mut verdicts = send(client, request).await?.into_iter();
        bar.inc(contents.len() as u64);
        reports.extend(contents.into_iter().map(|(images, file)| match images {
            Ok(images) => FileReport { file, verdicts: verdicts.by_ref().take(images.len()).collect() },
            Err(error) => FileReport { file, verdicts: vec![unreadable(format!("{error:#}"))] },
        }));
    }
    Ok(reports)
}

/// A verdict for each image of the request.
async fn send(client: &Client, request: EnrollRequest) -> anyhow::Result<Vec<Verdict>> {
    let count = request.images.len();
    if count == 0 {
        return Ok(Vec::new());
    }
    match client.gallery().enroll(request).await {
        Ok(response) => Ok(response.into_inner().verdicts),
        Err(status) if concerns_item(&status) => Ok(vec![unreadable(status.message().to_owned()); count]),
        Err(status) => Err(status.into()),
    }
}

/// How many of the photos at the start of `files` go in one request.
fn batch_length(files: &[PathBuf]) -> usize {
    let mut bytes = 0;
    let fits = |file: &&PathBuf| {
        bytes += file.metadata().map_or(0, |metadata| metadata.len());
        bytes <= BYTES_PER_BATCH && !folders::is_video(file)
    };
    files.iter().take(MAX_IMAGES_PER_REQUEST).take_while(fits).count().max(1)
}

fn read(file: &Path, is_video: bool) -> anyhow::Result<Vec<Image>> {
    if is_video {
        Ok(Video::file(file)?
            .sample(FRAMES_PER_VIDEO, BYTES_A_REQUEST)?
            .into_iter()
            .map(Image::encoded)
            .collect())
    } else {
        Ok(vec![Image::encoded(read_photo(file)?)])
    }
}

fn unreadable(message: String) -> Verdict {
    Verdict { outcome: Outcome::Unreadable.into(), message, sample_id: 0 }
}

/// Whether the picture is enrolled now.
pub fn is_success(verdict: &Verdict) -> bool {
    matches!(verdict.outcome(), Outcome::Accepted | Outcome::AlreadyEnrolled)
}

impl FileReport {
    /// The verdict on the file. For a video that is a success if any frame had one, or else the
    /// commonest refusal of a frame with a face.
    fn verdict(&self) -> &Verdict {
        let mut counts = BTreeMap::<_, usize>::new();
        self.verdicts.iter().for_each(|verdict| *counts.entry(verdict.outcome).or_default() += 1);
        let weight = |verdict: &&Verdict| {
            let outcome = verdict.outcome();
            let telling = !matches!(outcome, Outcome::PassedOver | Outcome::NoFace);
            (outcome == Outcome::Accepted, is_success(verdict), telling, counts[&verdict.outcome])
        };
        self.verdicts.iter().max_by_key(weight).expect("every file has a verdict")
    }
}
