//! `rlrc enroll`, and the work that `rlrc import` shares with it.

mod person;
mod photos;
mod summary;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::ensure;
use futures_util::{StreamExt, stream};
pub use photos::is_success;
use prost_types::Timestamp;
pub use summary::Summary;

use super::connection::InGallery;
use super::faces::{FaceFlags, requests_at_once};
use super::output::{self, Format};
use super::who::{self, By, Who};
use crate::folders;

/// The arguments of `rlrc enroll`.
#[derive(clap::Args)]
pub struct EnrollArgs {
    /// The person's name
    name: String,
    /// Photos, videos, or folders of them
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// What NAME is. Only a name creates a person
    #[arg(long, value_name = "KIND", default_value = "name")]
    by: By,
    /// What their organisation knows them by. It lets two people share a name
    #[arg(long, value_name = "ID", conflicts_with = "by")]
    external_id: Option<String>,
    /// An entry of metadata; repeat for several
    #[arg(long, value_name = "KEY=VALUE", value_parser = who::entry)]
    meta: Vec<(String, String)>,
    /// Erase them after this date, time or span, such as 2030-12-31 or 90d
    #[arg(long, value_name = "WHEN", value_parser = who::expiry)]
    expires: Option<Timestamp>,
    #[command(flatten)]
    flags: EnrollFlags,
}

/// The flags of both commands.
#[derive(clap::Args)]
pub struct EnrollFlags {
    #[command(flatten)]
    face: FaceFlags,
    /// Accept a face even if it looks like another enrolled person, or unlike this one
    #[arg(long)]
    force: bool,
    /// Show what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    pub place: InGallery,
}

/// One person, as the command line, a folder or a sheet gives them.
#[derive(Default)]
pub struct Entry {
    /// Who they are.
    pub who: Who,
    /// If their external id is enrolled under another name, that name is to change. Otherwise it is an error.
    pub may_rename: bool,
    /// Entries to set. An empty value removes its key.
    pub metadata: BTreeMap<String, String>,
    /// The expiry to set, or `Some(None)` to remove it.
    pub expires: Option<Option<Timestamp>>,
    /// Their photos and videos. There is at least one.
    pub files: Vec<MediaFile>,
}

/// A photo or a video to enrol.
#[derive(Clone)]
pub struct MediaFile {
    /// Where it is.
    pub path: PathBuf,
    /// The line of the sheet that lists it, if one does.
    pub line: Option<usize>,
}

impl Entry {
    /// A person who is known only by name.
    pub fn named(name: String, files: Vec<PathBuf>) -> Self {
        let files = files.into_iter().map(|path| MediaFile { path, line: None }).collect();
        Self { who: Who { subject: name, ..Who::default() }, files, ..Self::default() }
    }
}

/// Runs `rlrc enroll`.
pub async fn enroll(args: EnrollArgs) -> anyhow::Result<()> {
    let mut files = Vec::new();
    for path in args.files {
        files.extend(if path.is_dir() { folders::media(&path)? } else { vec![path] });
    }
    ensure!(!files.is_empty(), "there are no photos or videos in that folder");
    let mut who = args.by.who(&args.name)?;
    who.external_id = args.external_id.unwrap_or(who.external_id);
    let (metadata, expires) = (args.meta.into_iter().collect(), args.expires.map(Some));
    let entry = Entry { who, metadata, expires, ..Entry::named(String::new(), files) };
    add_all(&[entry], Summary::new(&args.flags), &args.flags).await?.end_for_one(&args.name)
}

/// Enrols several people at once, and adds what became of each to `summary`, in order.
pub async fn add_all(
    entries: &[Entry],
    mut summary: Summary,
    flags: &EnrollFlags,
) -> anyhow::Result<Summary> {
    let client = flags.place.connection.client()?;
    let bar = output::progress("Enrolling", entries.iter().map(|entry| entry.files.len() as u64).sum());
    let mut results = stream::iter(entries)
        .map(async |entry| (entry, person::bring_up_to_date(&client, entry, flags, &bar).await))
        .buffered(requests_at_once());
    while let Some((entry, report)) = results.next().await {
        let report = report?;
        bar.suspend(|| summary.add(entry, report))?;
    }
    bar.finish_and_clear();
    Ok(summary)
}
