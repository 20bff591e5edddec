//! One change to the database. It is checked against the latest snapshot, whole or absent, audited,
//! carried out once however often it is asked for, and visible to recognition before it is acknowledged.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::OwnedMutexGuard;

use super::Error;
use super::replica::{Replica, Snapshot};
use crate::access::{Action, Caller, Hash};
use crate::gallery::Gallery;
use crate::id::SubjectId;
use crate::ingest::FrameError;
use crate::store::rows::{self, AuditEntry};
use crate::store::{StoreError, Writer, within};

/// How long a change waits for those before it, on this replica and then on the others.
const TURN_TIMEOUT: Duration = Duration::from_secs(30);

/// A change in progress. Dropping it undoes it.
pub(super) struct Change {
    pub writer: Writer,
    /// The latest snapshot. Nothing else can change it meanwhile.
    pub before: Arc<Snapshot>,
    entry: AuditEntry,
    needless: bool,
    replica: Arc<Replica>,
    turn: OwnedMutexGuard<()>,
}

/// What a request for a change came to.
pub(super) struct Changed<T> {
    /// A snapshot that has the change.
    pub after: Arc<Snapshot>,
    /// What the change returned, or `None` if an earlier copy of the request had already made it.
    pub result: Option<T>,
}

impl Replica {
    /// Runs `apply` as one change that `caller` makes to the gallery or token named `target`, and commits
    /// it. A request whose idempotency key has been used for this change before is not applied again.
    pub(super) async fn change<T>(
        self: &Arc<Self>,
        caller: &Caller,
        action: Action,
        target: &str,
        apply: impl AsyncFnOnce(&mut Change) -> Result<T, Error>,
    ) -> Result<Changed<T>, Error> {
        let mut change = self.begin_change(&caller.token.name, action, target).await?;
        // The token may have been revoked while the request waited.
        change.before.keyring.get(&caller.token.hash).ok_or(Error::BadToken)?;
        change.before.check_scope(&caller.token)?;
        if let Some(key) = &caller.request_key {
            let key = Hash::of([&caller.token.hash.0, action.name(), target, &key.0].join("\n")).0;
            if change.writer.has_request_key(&key).await? {
                return Ok(Changed { after: change.before, result: None });
            }
            change.entry.request_key = key;
        }
        let result = Some(apply(&mut change).await?);
        Ok(Changed { after: change.commit().await?, result })
    }

    /// Starts a change in the name of `actor`. The daemon's own changes start here.
    pub(super) async fn begin_change(
        self: &Arc<Self>,
        actor: &str,
        action: Action,
        target: &str,
    ) -> Result<Change, Error> {
        let turn = tokio::time::timeout(TURN_TIMEOUT, self.writing.clone().lock_owned()).await;
        let turn = turn.or(Err(Error::Busy))?;
        let writer = within(TURN_TIMEOUT, self.store.write()).await?;
        let mut before = self.snapshot();
        if self.store.is_shared() || before.version != writer.base_version() {
            before = self.catch_up().await?;
        }
        let entry = AuditEntry {
            time: rows::now(),
            id: rand::random(),
            actor: actor.to_owned(),
            action: action.name().to_owned(),
            target: target.to_owned(),
            ..AuditEntry::default()
        };
        Ok(Change { writer, before, entry, needless: false, replica: self.clone(), turn })
    }

    async fn commit_and_catch_up(&self, writer: Writer, entry: &AuditEntry) -> Result<Arc<Snapshot>, Error> {
        // A change that could not be erased from the disk has still been made.
        let erased = match self.store.commit(writer, entry).await {
            Err(error) if !matches!(error, StoreError::NotErased(_)) => return Err(error.into()),
            outcome => outcome,
        };
        tracing::debug!(entry.actor, entry.action, entry.target, entry.subject_id, "changed");
        let snapshot = self.catch_up().await?;
        erased?;
        Ok(snapshot)
    }
}

impl Change {
    /// The latest state of a gallery that the request has already worked with.
    pub fn latest(&self, gallery: &Gallery) -> Result<Arc<Gallery>, Error> {
        self.before.same_gallery(gallery.id, &gallery.name)
    }

    /// Says which subject the change is to. Every replica reads that subject again afterwards.
    pub fn concerns(&mut self, subject: SubjectId) {
        self.entry.subject_id = Some(subject.0);
    }

    /// Says which subject has become part of the one that the change concerns.
    pub fn merges(&mut self, subject: SubjectId) {
        self.entry.merged_id = Some(subject.0);
    }

    /// Says that there turned out to be nothing to change, so nothing is committed or audited.
    pub fn discard(&mut self) {
        self.needless = true;
    }

    /// Commits the change, and returns a snapshot that has it.
    pub async fn commit(self) -> Result<Arc<Snapshot>, Error> {
        let Self { writer, before, entry, needless, replica, turn } = self;
        if needless {
            return Ok(before);
        }
        // This is a task of its own, so that a caller who hangs up cannot stop it between the two steps.
        let steps = tokio::spawn(async move {
            let _turn = turn;
            let outcome = AssertUnwindSafe(replica.commit_and_catch_up(writer, &entry)).catch_unwind().await;
            // Whatever failed, the change may have been made after all.
            outcome.unwrap_or(Err(FrameError::Panicked.into())).inspect_err(|_| replica.notice.notify_one())
        });
        steps.await.unwrap_or(Err(FrameError::Panicked.into()))
    }
}
