//! A Home Assistant entity for each person, which says when and where they were last seen.
//!
//! Its discovery message holds a name, so the broker does not retain it. It is repeated instead.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde_json::json;
use tokio::sync::watch;

use crate::id::SubjectId;
use crate::name::Name;

/// Each person who has an entity.
pub type Roster = BTreeMap<SubjectId, RosterEntry>;

/// One person.
#[derive(Clone, PartialEq)]
pub struct RosterEntry {
    /// Their gallery's name.
    pub gallery: Name,
    /// Their name.
    pub name: Name,
    /// When and by which live camera they were last seen, if the history has that.
    pub last_seen: Option<(SystemTime, String)>,
}

/// What the broker has been told of each person, beside what is so.
pub struct LastSeen {
    roster: watch::Receiver<Roster>,
    told: Roster,
    /// Everybody up to this person has been repeated in the present round.
    repeated_through: Option<SubjectId>,
}

/// What is due for one person.
pub(super) struct PersonUpdate {
    pub subject: SubjectId,
    pub entry: RosterEntry,
    /// They have been deleted, so their entity is to be removed.
    pub gone: bool,
    /// Their entity is to be announced, and not only its state.
    pub announce: bool,
}

impl LastSeen {
    /// Follows `roster`.
    pub fn new(roster: watch::Receiver<Roster>) -> Self {
        Self { roster, told: Roster::new(), repeated_through: None }
    }

    /// Waits until the roster differs from when [`LastSeen::due`] last looked, if there is a roster.
    pub(super) async fn changed(this: &Option<Self>) {
        let Some(this) = this else { return std::future::pending().await };
        if this.roster.clone().changed().await.is_err() {
            std::future::pending().await
        }
    }

    /// Starts a round in which everybody is announced again.
    pub(super) fn repeat(&mut self) {
        self.repeated_through.get_or_insert(SubjectId(0));
    }

    /// The next thing to publish. It is due until [`LastSeen::mark_told`], so an outage loses no removal.
    pub(super) fn due(&mut self) -> Option<PersonUpdate> {
        let roster = self.roster.borrow_and_update();
        let update = |(&subject, entry): (&SubjectId, &RosterEntry), gone, announce| PersonUpdate {
            subject,
            entry: entry.clone(),
            gone,
            announce,
        };
        if let Some(gone) = self.told.iter().find(|(id, _)| !roster.contains_key(id)) {
            return Some(update(gone, true, true));
        }
        if let Some(changed) = roster.iter().find(|&(id, entry)| self.told.get(id) != Some(entry)) {
            return Some(update(
                changed,
                false,
                self.told.get(changed.0).is_none_or(|told| told.name != changed.1.name),
            ));
        }
        let next = roster.range(SubjectId(self.repeated_through?.0 + 1)..).next();
        self.repeated_through = next.map(|(&id, _)| id);
        next.map(|person| update(person, false, true))
    }

    pub(super) fn mark_told(&mut self, PersonUpdate { subject, entry, gone, .. }: PersonUpdate) {
        _ = if gone { self.told.remove(&subject) } else { self.told.insert(subject, entry) };
    }
}

impl RosterEntry {
    /// The message on the entity's state topic, if they have been seen.
    pub(super) fn state(&self) -> Option<String> {
        let (time, camera) = self.last_seen.as_ref()?;
        Some(
            json!({ "time": humantime::format_rfc3339_seconds(*time).to_string(), "camera": camera })
                .to_string(),
        )
    }
}
