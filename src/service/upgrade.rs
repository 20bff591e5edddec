//! Moving galleries from the previous default network to the daemon's, without being asked.
//!
//! The move is made in small changes, each of a few subjects in order of id. So other changes take their
//! turns in between, and whatever is left after a kill or a restore is simply found and moved next.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Error;
use super::galleries::GalleryAdmin;
use super::replica::Replica;
use crate::access::{Action, Caller, Permission};
use crate::gallery::{Gallery, Unusable};

/// A change holds whole subjects, and is closed once it has this many samples: about a second's work.
const SAMPLES_PER_CHANGE: usize = 100;
/// How often a call that waits for a move looks whether it is over.
const POLL_PERIOD: Duration = Duration::from_millis(100);
/// How long to wait after a failure, such as a full disk.
const RETRY_PAUSE: Duration = Duration::from_secs(5);
/// How often progress is logged.
const LOG_PERIOD: Duration = Duration::from_secs(5);
/// How long a call waits for its gallery's move, which for a home or a small office is all that it takes.
const MAX_WAIT: Duration = Duration::from_secs(15);

impl GalleryAdmin {
    /// Moves every gallery that needs it, now or later. It works until it is dropped.
    pub(super) async fn upgrade_galleries(self) {
        loop {
            let next =
                self.replica.snapshot().galleries.iter().find(|gallery| gallery.is_upgrading()).cloned();
            let Some(gallery) = next else {
                self.replica.published.notified().await;
                continue;
            };
            if let Err(error) = self.upgrade(gallery).await {
                tracing::warn!(%error, "the move to the new network is held up, and will be tried again");
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
    }

    async fn upgrade(&self, mut gallery: Arc<Gallery>) -> Result<(), Error> {
        let (name, mut logged) = (gallery.name.to_string(), None::<Instant>);
        while gallery.is_upgrading() {
            if logged.is_none_or(|logged| logged.elapsed() >= LOG_PERIOD) {
                let (left, of) = (gallery.subjects_to_upgrade().len(), gallery.subject_count());
                tracing::info!(gallery = name, left, of, "moving people to the new network");
                logged = Some(Instant::now());
            }
            self.upgrade_some(&gallery).await?;
            let Ok(latest) = self.replica.snapshot().same_gallery(gallery.id, &gallery.name) else {
                return Ok(());
            };
            gallery = latest;
        }
        tracing::info!(gallery = name, "moved everybody to the new network");
        Ok(())
    }

    /// Moves the first few subjects that are left.
    async fn upgrade_some(&self, gallery: &Gallery) -> Result<(), Error> {
        let (mut subjects, mut refitted) = (Vec::new(), Vec::new());
        for &subject in gallery.subjects_to_upgrade() {
            subjects.push(subject);
            refitted.extend(self.fresh_features(subject, gallery.extractor).await?);
            if refitted.len() >= SAMPLES_PER_CHANGE {
                break;
            }
        }
        let model = self.replica.recipes.get(gallery.extractor).map_err(Unusable::Uncalibrated)?.model;
        let mut change =
            self.replica.begin_change("rlrc serve", Action::UpgradeGallery, &gallery.name).await?;
        // Another replica may have moved these subjects meanwhile, or an admin may have deleted them.
        let still_needed =
            |latest: Arc<Gallery>| subjects.iter().any(|id| latest.subjects_to_upgrade().contains(id));
        match subjects.last() {
            Some(&last) if change.latest(gallery).is_ok_and(still_needed) => change.concerns(last),
            _ => return Ok(()),
        }
        for (id, features) in refitted {
            change.writer.set_features(id, &model, &features).await?;
        }
        change.commit().await.map(drop)
    }
}

impl Replica {
    /// Like [`Replica::gallery`], for a call that needs the recognizer. It waits a while for a move to end.
    pub(super) async fn usable_gallery(
        &self,
        caller: &Caller,
        permission: Permission,
        name: &str,
    ) -> Result<Arc<Gallery>, Error> {
        let began = Instant::now();
        loop {
            let gallery = self.gallery(caller, permission, name)?;
            if !gallery.is_upgrading() || began.elapsed() > MAX_WAIT {
                gallery.recipe()?;
                return Ok(gallery);
            }
            tokio::time::sleep(POLL_PERIOD).await;
        }
    }
}
