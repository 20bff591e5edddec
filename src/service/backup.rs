//! Everything that a site stores, to and from one file.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;

use super::change::Change;
use super::limits::Limit;
use super::replica::Replica;
use super::tasks::{ResponseSender, Tasks};
use super::{Error, Precondition, Responses};
use crate::access::{Action, Caller, Permission};
use crate::gallery;
use crate::id::{SampleId, SubjectId};
use crate::name::Name;
use crate::store::backup::{BackupError, Decoder, Encoder};
use crate::store::rows::Record;
use crate::store::{Reader, StoreError};
use crate::vision::Extractor;

/// Well within the 4 MiB that gRPC clients accept by default.
const PIECE: usize = 1 << 20;
const AUDIT_PAGE: i64 = 1_000;
/// A restore blocks other changes and a backup delays erasure, so neither waits long for its client.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(30);

/// A backup file in pieces. Each says whether enrolled people may be replaced.
pub type RestorePieces = BoxStream<'static, Result<(Bytes, bool), Error>>;

/// The operations on backup files.
pub struct Backups {
    replica: Arc<Replica>,
    tasks: Tasks,
    in_progress: Limit,
}

impl Backups {
    pub(super) fn new(replica: Arc<Replica>, tasks: Tasks) -> Self {
        Self { replica, tasks, in_progress: Limit::new(2, "backups at once") }
    }

    /// The pieces of a backup file of this moment.
    pub async fn backup(&self, caller: &Caller) -> Result<Responses<Bytes>, Error> {
        caller.token.may(Permission::Manage)?;
        let (slot, reader) = (self.in_progress.take()?, self.replica.store.read().await?);
        Ok(self.tasks.respond(&caller.token.revoked, CLIENT_TIMEOUT, async move |responses| {
            let _slot = slot;
            write_backup(reader, &responses).await
        }))
    }

    /// Replaces all galleries with those in a backup file, and adds its tokens and audit log. Each
    /// piece says whether enrolled people may be replaced. Returns the counts of subjects and samples.
    pub async fn restore(&self, caller: &Caller, mut pieces: RestorePieces) -> Result<(usize, usize), Error> {
        caller.token.may(Permission::Manage)?;
        let mut piece = next_piece(&mut pieces).await?;
        let replace = piece.as_ref().is_some_and(|&(_, replace)| replace);

        let restored = self.replica.change(caller, Action::Restore, "", async |change| {
            let before = change.before.clone();
            if before.galleries.iter().any(|gallery| gallery.subject_count() > 0) && !replace {
                return Err(Precondition::PeopleEnrolled.into());
            }
            for id in Vec::from_iter(before.galleries.iter().map(|gallery| gallery.id)) {
                change.writer.delete_gallery(id).await?;
            }
            let mut decoder = Decoder::default();
            while let Some((bytes, _)) = piece {
                restore_records(change, decoder.push(&bytes)?).await?;
                piece = next_piece(&mut pieces).await?;
            }
            decoder.finish()?;
            if !change.writer.galleries().await?.iter().any(|row| row.name == gallery::DEFAULT) {
                return Err(BackupError::Damaged("it has no default gallery").into());
            }
            Ok(())
        });
        let snapshot = restored.await?.after;
        let counts =
            snapshot.galleries.iter().map(|gallery| (gallery.subject_count(), gallery.sample_count()));
        Ok(counts.fold((0, 0), |sum, counts| (sum.0 + counts.0, sum.1 + counts.1)))
    }
}

async fn next_piece(pieces: &mut RestorePieces) -> Result<Option<(Bytes, bool)>, Error> {
    let piece = tokio::time::timeout(CLIENT_TIMEOUT, pieces.next()).await;
    piece.or(Err(Error::ClientNotSending(CLIENT_TIMEOUT)))?.transpose()
}

async fn write_backup(mut reader: Reader, responses: &ResponseSender<Bytes>) -> Result<(), Error> {
    let mut file = Encoder::default();
    file.extend(reader.galleries().await?.into_iter().map(Record::Gallery));
    file.extend(reader.tokens().await?.into_iter().map(Record::Token));
    let mut after = 0;
    while let Some(people) = reader.next_people(&mut after).await? {
        for person in people {
            let crops = reader.crops(SubjectId(person.subject.id), SampleId::ALL).await?;
            file.push(Record::Subject(person.subject));
            file.extend(person.samples.into_iter().map(Record::Sample));
            file.extend(crops.into_iter().map(Record::Crop));
            send(responses, file.take()).await?;
        }
    }
    let mut before = (i64::MAX, 0);
    while let entries = reader.audit(before, AUDIT_PAGE).await?
        && let Some(last) = entries.last()
    {
        before = (last.time, last.id);
        file.extend(entries.into_iter().map(Record::Audit));
        send(responses, file.take()).await?;
    }
    reader.end().await?;
    send(responses, file.finish()).await
}

async fn send(responses: &ResponseSender<Bytes>, bytes: Vec<u8>) -> Result<(), Error> {
    let mut bytes = Bytes::from(bytes);
    while !bytes.is_empty() {
        responses.send(bytes.split_to(bytes.len().min(PIECE))).await?;
    }
    Ok(())
}

async fn restore_records(change: &mut Change, mut records: Vec<Record>) -> Result<(), Error> {
    let unsound = BackupError::Damaged("a record is not valid");
    if !records.iter().all(is_sound) {
        return Err(unsound.into());
    }
    for record in &mut records {
        // The site's own token keeps its name. Its namesake in the backup still works, renamed.
        if let Record::Token(row) = record
            && change.before.keyring.named(&row.name).is_some()
        {
            row.name = format!("{}-{}", row.name, row.hash.chars().take(8).collect::<String>());
        }
    }
    change.writer.insert(records).await.map_err(|error| match error {
        StoreError::Inconsistent => unsound.into(),
        other => other.into(),
    })
}

/// Whether loading would accept a record. By the time it is loaded, it has been committed.
fn is_sound(record: &Record) -> bool {
    let is_id = |id| (1..i64::MAX / 2).contains(&id);
    let is_name = |text: &str| Name::parse("name", text).is_ok_and(|name| &*name == text);
    match record {
        Record::Gallery(row) => {
            is_id(row.id) && is_name(&row.name) && row.extractor.parse::<Extractor>().is_ok()
        }
        Record::Subject(row) => is_id(row.id) && is_name(&row.name),
        Record::Sample(row) => is_id(row.id) && row.is_intact(),
        Record::Audit(row) => row.subject_id.is_none_or(is_id),
        Record::Crop(_) | Record::Token(_) => true,
    }
}
