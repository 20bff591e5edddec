//! Replacing what a site stores with a backup file.
//!
//! The whole file is received and checked first, with no lock held. Only then does the change begin, so
//! its length depends on the daemon alone.

use std::io;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;

use super::backup::{Backups, CLIENT_TIMEOUT};
use super::cameras::{ManagedCamera, keep_cameras};
use super::change::Change;
use super::replica::Snapshot;
use super::tasks::compute;
use super::{Error, Precondition};
use crate::access::{Action, Caller, Permission};
use crate::classify::open_set::StrangerRate;
use crate::gallery;
use crate::name::Name;
use crate::store::backup::{BackupDecoder, BackupError};
use crate::store::rows::Record;
use crate::store::visits::Retention;
use crate::store::{BackupSurvey, Renumbering, Spool, Store, StoreError};
use crate::vision::Extractor;

/// What arrives is checked and spooled in blocks of at least this many bytes.
const BLOCK_BYTES: usize = 1 << 20;
const UNSOUND: BackupError = BackupError::Damaged("a record is not valid");

/// A backup file in pieces. The first says whether enrolled people may be replaced.
pub type RestorePieces = BoxStream<'static, Result<(Bytes, bool), Error>>;

/// A backup file on its way in, and then on its way to the database.
struct IncomingBackup {
    decoder: BackupDecoder,
    survey: BackupSurvey,
    spool: Spool,
}

impl Backups {
    /// Replaces all galleries with those in a backup file, and adds its tokens, cameras and audit log.
    /// Returns the counts of subjects and samples.
    pub async fn restore(&self, caller: &Caller, pieces: RestorePieces) -> Result<(usize, usize), Error> {
        caller.token.may(Permission::Manage)?;
        let _slot = self.restores.take()?;
        let (backup, replace) = tokio::select! {
            biased;
            () = caller.token.revoked.cancelled() => Err(Error::BadToken),
            () = self.tasks.stopping.cancelled() => Err(Error::Stopping),
            received = self.receive(caller, pieces) => received,
        }?;
        let restored = self.replica.change(caller, Action::Restore, "", async |change| {
            check_replaceable(&change.before, replace)?;
            backup.store(&self.replica.store, change).await
        });
        let galleries = &restored.await?.after.galleries;
        let subjects = galleries.iter().map(|gallery| gallery.subject_count()).sum();
        Ok((subjects, galleries.iter().map(|gallery| gallery.sample_count()).sum()))
    }

    /// Takes in the whole file, and says whether it may replace enrolled people.
    async fn receive(
        &self,
        caller: &Caller,
        mut pieces: RestorePieces,
    ) -> Result<(IncomingBackup, bool), Error> {
        let mut piece = next_piece(&mut pieces).await?;
        let replace = piece.as_ref().is_some_and(|&(_, replace)| replace);
        // This spares the sender a long upload. A retry may find the people that it restored itself.
        if caller.request_key.is_none() {
            check_replaceable(&self.replica.snapshot(), replace)?;
        }
        let spool = Spool::new(self.replica.store.scratch_folder());
        let mut backup =
            IncomingBackup { decoder: BackupDecoder::default(), survey: BackupSurvey::default(), spool };
        let mut block = Vec::new();
        while let Some((bytes, _)) = piece {
            block.extend_from_slice(&bytes);
            if block.len() >= BLOCK_BYTES {
                backup = backup.add_block(std::mem::take(&mut block)).await?;
            }
            piece = next_piece(&mut pieces).await?;
        }
        backup = backup.add_block(block).await?;
        backup.survey.first_format = backup.decoder.is_first_format();
        std::mem::take(&mut backup.decoder).finish()?;
        if !backup.survey.galleries().iter().any(|row| row.name == gallery::DEFAULT) {
            return Err(BackupError::Damaged("it has no default gallery").into());
        }
        Ok((backup, replace))
    }
}

impl IncomingBackup {
    async fn add_block(mut self, block: Vec<u8>) -> Result<Self, Error> {
        compute(move || {
            for record in self.decoder.push(&block)? {
                if !is_sound(&record) {
                    return Err(UNSOUND.into());
                }
                self.survey.add(&record);
            }
            self.spool.write(block).map_err(spool_error)?;
            Ok(self)
        })
        .await?
    }

    async fn store(self, store: &Store, change: &mut Change) -> Result<(), Error> {
        let Self { decoder, survey, spool } = self;
        let first_format = survey.first_format;
        let mut renumbering = Renumbering::new(survey, &mut change.writer, gallery::DEFAULT).await?;
        store.clear_galleries(&mut change.writer, spool.bytes()).await?;
        // Each block is decoded while the one before it is stored.
        let mut next = read_block(decoder, spool).await?;
        while let Some((records, decoder, spool)) = next {
            let (read, inserted) =
                tokio::join!(read_block(decoder, spool), insert(change, &mut renumbering, records));
            inserted.map_err(|error| match error {
                StoreError::Inconsistent => Error::from(UNSOUND),
                other => other.into(),
            })?;
            next = read?;
        }
        keep_cameras(change).await?;
        // The release that wrote such a file kept faces for an hour, and its galleries go on doing so.
        for gallery in change.writer.galleries().await?.iter().filter(|_| first_format) {
            let retention = Retention { gallery_id: gallery.id, upgraded: true, ..Retention::default() };
            change.writer.visits().set_retention(retention).await?;
        }
        Ok(())
    }
}

/// The records that the spool's next block completes, with what it takes to read on. `None` at the end.
async fn read_block(
    mut decoder: BackupDecoder,
    mut spool: Spool,
) -> Result<Option<(Vec<Record>, BackupDecoder, Spool)>, Error> {
    compute(move || {
        let Some(block) = spool.read().map_err(spool_error)? else { return Ok(None) };
        Ok(Some((decoder.push(&block)?, decoder, spool)))
    })
    .await?
}

async fn insert(
    change: &mut Change,
    renumbering: &mut Renumbering,
    mut records: Vec<Record>,
) -> Result<(), StoreError> {
    for record in &mut records {
        renumbering.apply(record, &mut change.writer)?;
        if let Record::Visit(row) = record {
            // Links to the picture from before it was erased stay dead.
            row.link_key = rand::random::<[u8; 16]>().to_vec();
        }
        let Record::Token(row) = record else { continue };
        // The site may hold this very token already, from when its gallery had another id here.
        change.writer.rebind_token(row).await?;
        // The site's own token keeps its name. Its namesake in the backup still works, renamed.
        if change.before.keyring.named(&row.name).is_some() {
            row.name = format!("{}-{}", row.name, row.hash.chars().take(8).collect::<String>());
        }
    }
    change.writer.insert(records).await
}

async fn next_piece(pieces: &mut RestorePieces) -> Result<Option<(Bytes, bool)>, Error> {
    let piece = tokio::time::timeout(CLIENT_TIMEOUT, pieces.next()).await;
    piece.or(Err(Error::ClientNotSending(CLIENT_TIMEOUT)))?.transpose()
}

fn check_replaceable(site: &Snapshot, replace: bool) -> Result<(), Error> {
    let anyone = site.galleries.iter().any(|gallery| gallery.subject_count() > 0);
    if anyone && !replace { Err(Precondition::PeopleEnrolled.into()) } else { Ok(()) }
}

fn spool_error(error: io::Error) -> StoreError {
    match error.kind() {
        io::ErrorKind::StorageFull => StoreError::Full,
        _ => StoreError::Unwritable(format!("no temporary file can hold the backup: {error}")),
    }
}

/// Whether loading would accept a record. By the time it is loaded, it has been committed.
fn is_sound(record: &Record) -> bool {
    let is_id = |id| (1..i64::MAX / 2).contains(&id);
    let is_name = |text: &str| Name::parse("name", text).is_ok_and(|name| &*name == text);
    let fields_are_sound = match record {
        Record::Gallery(row) => {
            is_name(&row.name)
                && row.extractor.parse::<Extractor>().is_ok()
                && row.stranger_rate.is_none_or(|rate| StrangerRate::try_from(rate).is_ok())
        }
        Record::Subject(row) => is_name(&row.name),
        Record::Sample(row) => row.is_intact() && (row.rejected || row.set_aside_by.is_none()),
        Record::Retention(row) => [row.max_age, row.max_bytes].iter().flatten().all(|&limit| limit >= 0),
        Record::Visit(row) => row.is_intact() && is_name(&row.camera),
        Record::Camera(row) => is_name(&row.name) && ManagedCamera::is_sound(row),
        Record::Audit(_) | Record::Crop(_) | Record::Token(_) | Record::VisitFace(_) => true,
    };
    fields_are_sound && record.id().is_none_or(is_id)
}
