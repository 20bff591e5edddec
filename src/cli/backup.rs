//! `rlrc backup` and `rlrc restore`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use futures_util::StreamExt;
use serde_json::json;
use tokio_util::io::ReaderStream;

use super::connection::Connection;
use super::long_running::stop_signal;
use super::output::{self, Format, PrivateFile};
use crate::client::Client;
use crate::proto::{BackupRequest, ListGalleriesRequest, RestoreRequest};
use crate::store::backup::BackupDecoder;

/// The size in bytes of each message of a restore.
const PIECE: usize = 1 << 20;
/// How often a move to the new network is asked for its progress.
const PROGRESS_PERIOD: Duration = Duration::from_millis(200);

/// The arguments of `rlrc backup`.
#[derive(clap::Args)]
pub struct BackupArgs {
    /// The file to write. It holds names and faces, and only its owner can read it
    file: PathBuf,
    /// Also save the visits, with their pictures
    #[arg(long)]
    history: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    connection: Connection,
}

/// The arguments of `rlrc restore`.
#[derive(clap::Args)]
pub struct RestoreArgs {
    /// The file that `rlrc backup` wrote
    file: PathBuf,
    /// Erase the people who are enrolled now, and their visits
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    connection: Connection,
}

/// Runs `rlrc backup`. An earlier file of the same name stays until the new one has been checked.
pub async fn backup(BackupArgs { file, history, format, connection }: BackupArgs) -> anyhow::Result<()> {
    // A signal returns from here, and so drops the unfinished file, in place of ending the process.
    let stop = stop_signal()?;
    let mut draft = PrivateFile::create(&file)?;
    let download = async {
        let mut pieces = connection.client()?.backup().backup(BackupRequest { history }).await?.into_inner();
        let (mut check, mut bytes) = (BackupDecoder::default(), 0);
        while let Some(piece) = pieces.message().await? {
            check.push(&piece.data)?;
            draft.write_all(&piece.data).with_context(|| format!("cannot write {}", file.display()))?;
            bytes += piece.data.len() as u64;
        }
        check.finish()?;
        anyhow::Ok(bytes)
    };
    let bytes = stop.run_until_cancelled(download).await.context("interrupted: no backup was written")??;
    draft.finish()?;
    let object = json!({ "file": file.to_string_lossy(), "bytes": bytes });
    Ok(format.done(object, format_args!("Wrote {} to {}", indicatif::DecimalBytes(bytes), file.display()))?)
}

/// Runs `rlrc restore`.
pub async fn restore(RestoreArgs { file, replace, format, connection }: RestoreArgs) -> anyhow::Result<()> {
    let opened =
        tokio::fs::File::open(&file).await.with_context(|| format!("cannot read {}", file.display()))?;
    let bar = output::progress("Restoring", opened.metadata().await?.len());
    let shown = bar.clone();
    // A file that stops being readable reaches the daemon cut short, and is refused there.
    let pieces = ReaderStream::with_capacity(opened, PIECE).filter_map(move |piece| {
        let request = piece.ok().map(|data| RestoreRequest { data, replace });
        std::future::ready(request.inspect(|request| shown.inc(request.data.len() as u64)))
    });
    let client = connection.client()?;
    let restored = client.backup().restore(pieces).await?.into_inner();
    bar.finish_and_clear();
    follow_upgrade(&client).await?;
    let (subjects, samples) = (restored.subject_count, restored.sample_count);
    let object = json!({ "subjects": subjects, "samples": samples });
    Ok(format.done(object, format_args!("Restored {subjects} people with {samples} samples"))?)
}

/// Shows the daemon's progress in moving restored people to its network. The move goes on if this is stopped.
async fn follow_upgrade(client: &Client) -> anyhow::Result<()> {
    let bar = output::progress("Moving to the new network", 0);
    loop {
        let galleries =
            client.gallery().list_galleries(ListGalleriesRequest {}).await?.into_inner().galleries;
        let left: u64 = galleries.iter().map(|gallery| gallery.subjects_to_upgrade).sum();
        if left == 0 {
            bar.finish_and_clear();
            return Ok(());
        }
        let all = bar.length().unwrap_or_default().max(left);
        bar.set_length(all);
        bar.set_position(all - left);
        tokio::time::sleep(PROGRESS_PERIOD).await;
    }
}
