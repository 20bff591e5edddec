//! What notifications take from the history: a visit's picture, and when each person was last seen.

use std::time::{Duration, SystemTime};

use tokio::sync::watch;

use super::History;
use crate::events::LinkProof;
use crate::events::sinks::last_seen::{Roster, RosterEntry};
use crate::id::VisitId;
use crate::service::Error;
use crate::store::{StoreError, within};

/// How long an event waits for the database before it takes its picture from memory, or goes without.
const PICTURE_TIMEOUT: Duration = Duration::from_millis(500);
/// How often the people and their last visits are read.
const ROSTER_PERIOD: Duration = Duration::from_secs(2);
/// Only this many people get an entity of their own, since Home Assistant is not made for more.
const MAX_ROSTER: usize = 1_000;

impl History {
    /// The picture that a link opens, unless the link is forged or old, or the visit has been erased.
    pub async fn linked_picture(&self, id: VisitId, proof: &LinkProof) -> Result<Option<Vec<u8>>, Error> {
        if !proof.is_current() {
            return Ok(None);
        }
        Ok(self.picture_if(id, |key| proof.is_signed_for(id, key)).await?)
    }

    /// A visit's picture, for a sink that the operator has told to send pictures.
    pub async fn picture(&self, id: VisitId) -> Option<Vec<u8>> {
        let in_memory = |_| Some(self.keeper.replica.visits.get(id)?.0.portrait.crop.image.clone());
        within(PICTURE_TIMEOUT, self.picture_if(id, |_| true)).await.unwrap_or_else(in_memory)
    }

    /// Once a visit is stored the database has the last word, because another replica may have erased it.
    async fn picture_if(
        &self,
        id: VisitId,
        accepts_key: impl Fn(&[u8]) -> bool,
    ) -> Result<Option<Vec<u8>>, StoreError> {
        if let Some((open, false)) = self.keeper.replica.visits.get(id) {
            return Ok(accepts_key(&open.reference.link_key).then(|| open.portrait.crop.image.clone()));
        }
        let mut reader = self.keeper.replica.store.read().await?;
        if !reader.visits().get(&[id.0]).await?.iter().any(|visit| accepts_key(&visit.link_key)) {
            return Ok(None);
        }
        Ok(reader.visits().faces(&[id.0]).await?.pop().map(|face| face.image))
    }

    /// The people and their last visits, kept up to date for as long as the receiver lives.
    pub fn follow_people(&self) -> watch::Receiver<Roster> {
        let ((sender, receiver), history) = (watch::channel(Roster::new()), self.clone());
        tokio::spawn(async move {
            while !sender.is_closed() {
                if let Ok(roster) = history.roster().await {
                    sender.send_if_modified(|held| std::mem::replace(held, roster) != *held);
                }
                tokio::time::sleep(ROSTER_PERIOD).await;
            }
        });
        receiver
    }

    async fn roster(&self) -> Result<Roster, Error> {
        let (snapshot, mut roster) = (self.keeper.replica.snapshot(), Roster::new());
        for gallery in snapshot.galleries.iter() {
            for subject in gallery.subjects().iter().take(MAX_ROSTER - roster.len()) {
                let entry = RosterEntry {
                    gallery: gallery.name.clone(),
                    name: subject.name.clone(),
                    last_seen: None,
                };
                roster.insert(subject.id, entry);
            }
        }
        let ids = Vec::from_iter(roster.keys().map(|id| id.0));
        for visit in self.keeper.replica.store.read().await?.visits().last_visits(&ids).await? {
            let time = SystemTime::UNIX_EPOCH + Duration::from_micros(visit.ended as u64);
            roster.entry(visit.subject).and_modify(|entry| entry.last_seen = Some((time, visit.camera)));
        }
        Ok(roster)
    }
}
