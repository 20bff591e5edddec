//! One change to the database: checked against the latest snapshot, whole or absent, audited,
//! and visible to recognition before it is acknowledged.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OwnedMutexGuard;

use super::site::{Site, Snapshot};
use super::{Error, Service};
use crate::access::{Action, Caller, Hash};
use crate::gallery::Gallery;
use crate::pipeline::FrameError;
use crate::store::rows::{self, AuditEntry};
use crate::store::{StoreError, Writer, within};

/// How long a change waits for those before it, on this replica and then on the others.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// A change in progress. Dropping it undoes it.
pub(super) struct Change {
    pub writer: Writer,
    /// The latest snapshot. Nothing else can change it meanwhile.
    pub before: Arc<Snapshot>,
    /// The record of this very request, if it has been carried out before.
    pub earlier: Option<AuditEntry>,
    entry: AuditEntry,
    site: Arc<Site>,
    turn: OwnedMutexGuard<()>,
}

impl Service {
    /// Starts a change that `caller` makes to the gallery or token named `target`.
    pub(super) async fn change(
        &self,
        caller: &Caller,
        action: Action,
        target: &str,
    ) -> Result<Change, Error> {
        let mut change = self.change_by(&caller.token.name, action, target).await?;
        // The token may have been revoked while the request waited.
        change.before.keyring.get(&caller.token.hash).ok_or(Error::BadToken)?;
        if let Some(key) = &caller.request_key {
            let key = Hash::of([&caller.token.hash.0, action.name(), target, &key.0].join("\n")).0;
            change.earlier = change.writer.change_by_key(&key).await?;
            change.entry.request_key = key;
        }
        Ok(change)
    }

    /// Starts a change in the name of `actor`.
    pub(super) async fn change_by(&self, actor: &str, action: Action, target: &str) -> Result<Change, Error> {
        let site = self.site.clone();
        let turn = tokio::time::timeout(LONGEST_WAIT, site.writing.clone().lock_owned()).await;
        let turn = turn.or(Err(Error::Busy))?;
        let writer = within(LONGEST_WAIT, site.store.write()).await?;
        let mut before = site.snapshot();
        if site.store.is_shared() || before.version != writer.base_version() {
            before = site.catch_up().await?;
        }
        let entry = AuditEntry {
            time: rows::now(),
            id: rand::random(),
            actor: actor.to_owned(),
            action: action.name().to_owned(),
            target: target.to_owned(),
            ..AuditEntry::default()
        };
        Ok(Change { writer, before, earlier: None, entry, site, turn })
    }
}

impl Change {
    /// The latest state of a gallery that the request has already worked with.
    pub fn still(&self, gallery: &Gallery) -> Result<Arc<Gallery>, Error> {
        let latest = self.before.gallery(&gallery.name)?;
        let same = latest.id == gallery.id && latest.extractor == gallery.extractor;
        if same { Ok(latest) } else { Err(Error::Raced("the gallery")) }
    }

    /// Commits the change, which concerns `subject` if any, and returns a snapshot that has it.
    pub async fn commit(self, subject: Option<i64>) -> Result<Arc<Snapshot>, Error> {
        let Self { writer, mut entry, site, turn, .. } = self;
        entry.subject_id = subject.unwrap_or_default();
        // A task of its own, so that a caller who hangs up cannot part the two steps.
        let steps = tokio::spawn(async move {
            let _turn = turn;
            // A change that could not be erased from the disk has still been made.
            let erased = match site.store.commit(writer, &entry).await {
                Err(error) if !matches!(error, StoreError::NotErased(_)) => return Err(error.into()),
                outcome => outcome,
            };
            tracing::debug!(entry.actor, entry.action, entry.target, entry.subject_id, "changed");
            let snapshot = site.catch_up().await?;
            erased?;
            Ok(snapshot)
        });
        steps.await.unwrap_or(Err(FrameError::Panicked.into()))
    }
}
