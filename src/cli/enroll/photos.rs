//! Sends one person's photos and videos to be enrolled.

use std::collections::BTreeMap;
use std::path::Path;

use indicatif::ProgressBar;
use tonic::{Code, Status};

use super::{EnrollFlags, Entry, MediaFile};
use crate::cli::advice;
use crate::cli::connection::concerns_item;
use crate::cli::faces::{BYTES_A_REQUEST, read_photo};
use crate::cli::who::{Who, about};
use crate::client::Client;
use crate::folders;
use crate::ingest::VideoFile;
use crate::proto::{self, EnrollRequest, EnrollResponse, ErrorReason, Image, Outcome, Subject, Verdict};
use crate::service::limits::MAX_IMAGES_PER_REQUEST;

/// How many frames of a video the daemon chooses from, at most.
const FRAMES_PER_VIDEO: usize = 48;
/// Photos are sent in requests of about this size, which bounds the memory that an import takes.
const BYTES_PER_BATCH: u64 = 32 << 20;

/// What became of one file: the verdicts on it, or on each of its frames.
pub struct FileReport {
    pub file: MediaFile,
    pub verdicts: Vec<Verdict>,
}

/// Sends the entry's files in order: each video alone, and photos in batches. Returns the person too, if
/// they exist afterwards.
pub async fn send_all(
    client: &Client,
    who: Who,
    entry: &Entry,
    flags: &EnrollFlags,
    bar: &ProgressBar,
) -> anyhow::Result<(Option<Subject>, Vec<FileReport>)> {
    let (mut files, mut subject, mut reports) = (&entry.files[..], None, Vec::new());
    while let Some(first) = files.first() {
        let from_video = folders::is_video(&first.path);
        let batch =
            files.split_off(..if from_video { 1 } else { batch_length(files) }).unwrap_or_default().to_vec();
        let contents = tokio::task::spawn_blocking(move || {
            batch.into_iter().map(|file| (read(&file.path, from_video), file)).collect::<Vec<_>>()
        });
        let contents = contents.await?;
        let request = EnrollRequest {
            gallery: flags.place.gallery.clone(),
            images: contents.iter().flat_map(|(images, _)| images).flatten().cloned().collect(),
            face: flags.face.choice(),
            face_index: flags.face.index(),
            face_box: flags.face.area(),
            force: flags.force,
            dry_run: flags.dry_run,
            metadata: entry.metadata.clone(),
            expire_time: entry.expires.flatten(),
            ..about!(who.clone(), proto::EnrollRequest { from_video })
        };
        let response = send(client, request).await?;
        subject = response.subject.or(subject);
        let mut verdicts = response.verdicts.into_iter();
        bar.inc(contents.len() as u64);
        reports.extend(contents.into_iter().map(|(images, file)| match images {
            Ok(images) => FileReport { file, verdicts: verdicts.by_ref().take(images.len()).collect() },
            Err(error) => FileReport { file, verdicts: vec![unreadable(format!("{error:#}"))] },
        }));
    }
    Ok((subject, reports))
}

/// The response, with a verdict for each image of the request.
async fn send(client: &Client, request: EnrollRequest) -> Result<EnrollResponse, Status> {
    let count = request.images.len();
    if count == 0 {
        return Ok(EnrollResponse::default());
    }
    match client.gallery().enroll(request).await {
        Err(status) if concerns_person(&status) => Ok(EnrollResponse {
            subject: None,
            verdicts: vec![unreadable(advice::for_status(&status)); count],
        }),
        other => Ok(other?.into_inner()),
    }
}

/// Whether a call failed because of the one person that it was about, so that other people may succeed.
pub fn concerns_person(status: &Status) -> bool {
    concerns_item(status)
        || status.code() == Code::AlreadyExists
        || ErrorReason::of(status) == Some(ErrorReason::AmbiguousName)
}

/// How many of the photos at the start of `files` go in one request.
fn batch_length(files: &[MediaFile]) -> usize {
    let mut bytes = 0;
    let fits = |file: &&MediaFile| {
        bytes += file.path.metadata().map_or(0, |metadata| metadata.len());
        bytes <= BYTES_PER_BATCH && !folders::is_video(&file.path)
    };
    files.iter().take(MAX_IMAGES_PER_REQUEST).take_while(fits).count().max(1)
}

fn read(file: &Path, is_video: bool) -> anyhow::Result<Vec<Image>> {
    if is_video {
        Ok(VideoFile::open(file)?
            .sample(FRAMES_PER_VIDEO, BYTES_A_REQUEST)?
            .into_iter()
            .map(Image::encoded)
            .collect())
    } else {
        Ok(vec![Image::encoded(read_photo(file)?)])
    }
}

fn unreadable(message: String) -> Verdict {
    Verdict { outcome: Outcome::Unreadable.into(), message, ..Default::default() }
}

/// Whether the picture is enrolled now.
pub fn is_success(verdict: &Verdict) -> bool {
    matches!(verdict.outcome(), Outcome::Accepted | Outcome::AlreadyEnrolled)
}

impl FileReport {
    /// The verdict on the file. For a video that is a success if any frame had one, or else the
    /// commonest refusal of a frame with a face.
    pub fn verdict(&self) -> &Verdict {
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
