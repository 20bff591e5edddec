//! Writing everything that a site stores to one file.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::history::HistoryKeeper;
use super::limits::Limit;
use super::replica::Replica;
use super::tasks::{ResponseSender, Tasks};
use super::{Error, Responses};
use crate::access::{Caller, Permission};
use crate::id::{SampleId, SubjectId};
use crate::store::Reader;
use crate::store::backup::BackupEncoder;
use crate::store::rows::Record;
use crate::store::visits::Visit;

/// Well within the 4 MiB that gRPC clients accept by default.
const PIECE: usize = 1 << 20;
const AUDIT_PAGE: i64 = 1_000;
/// A backup delays erasure and a restore takes room, so neither waits long for its client.
pub(super) const CLIENT_TIMEOUT: Duration = Duration::from_secs(30);

/// The operations on backup files.
pub struct Backups {
    pub(super) replica: Arc<Replica>,
    pub(super) tasks: Tasks,
    history: Arc<HistoryKeeper>,
    backups: Limit,
    pub(super) restores: Limit,
}

impl Backups {
    pub(super) fn new(replica: Arc<Replica>, history: Arc<HistoryKeeper>, tasks: Tasks) -> Self {
        Self {
            replica,
            tasks,
            history,
            backups: Limit::new(2, "backups at once"),
            restores: Limit::new(4, "restores at once"),
        }
    }

    /// The pieces of a backup file of this moment. It holds the visits only if `history` is set.
    pub async fn backup(&self, caller: &Caller, history: bool) -> Result<Responses<Bytes>, Error> {
        caller.token.may(Permission::Manage)?;
        if history {
            self.history.settle().await;
        }
        let (slot, reader) = (self.backups.take()?, self.replica.store.read().await?);
        Ok(self.tasks.respond(&caller.token.revoked, CLIENT_TIMEOUT, async move |responses| {
            let _slot = slot;
            write_backup(reader, history, &responses).await
        }))
    }
}

async fn write_backup(
    mut reader: Reader,
    history: bool,
    responses: &ResponseSender<Bytes>,
) -> Result<(), Error> {
    let mut file = BackupEncoder::default();
    file.extend(reader.galleries().await?.into_iter().map(Record::Gallery));
    file.extend(reader.visits().retentions().await?.into_iter().map(Record::Retention));
    file.extend(reader.tokens().await?.into_iter().map(Record::Token));
    file.extend(reader.cameras().await?.into_iter().map(Record::Camera));
    let mut after = 0;
    while let Some(people) = reader.next_people(&mut after).await? {
        for mut person in people {
            // A correction goes before the samples that it set aside, since those refer to it.
            person.samples.sort_by_key(|row| row.set_aside_by.is_some());
            let crops = reader.crops(SubjectId(person.subject.id), SampleId::ALL).await?;
            file.push(Record::Subject(person.subject));
            file.extend(person.samples.into_iter().map(Record::Sample));
            file.extend(crops.into_iter().map(Record::Crop));
            send(responses, file.take()).await?;
        }
    }
    let mut after = 0;
    while history
        && let visits = reader.visits().next(after).await?
        && let Some(last) = visits.last()
    {
        after = last.id;
        let faces = reader.visits().faces(&Vec::from_iter(visits.iter().map(|visit| visit.id))).await?;
        // The keys that sign links stay on the site.
        file.extend(visits.into_iter().map(|visit| Record::Visit(Visit { link_key: Vec::new(), ..visit })));
        file.extend(faces.into_iter().map(Record::VisitFace));
        send(responses, file.take()).await?;
    }
    // The last change goes first, whatever the clock said. A restore knows the site's own backups by it.
    let last_change = reader.last_change().await?;
    file.extend(last_change.clone().into_iter().map(Record::Audit));
    let mut before = (i64::MAX, 0);
    while let entries = reader.audit(before, AUDIT_PAGE).await?
        && let Some(last) = entries.last()
    {
        before = (last.time, last.id);
        file.extend(
            entries.into_iter().filter(|entry| Some(entry) != last_change.as_ref()).map(Record::Audit),
        );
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
