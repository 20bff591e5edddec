//! The visits that are open or have yet to be written.
//!
//! Cameras only ever touch this, so a slow database never slows them. It is bounded: while the database
//! takes nothing, the oldest finished visits are dropped, and counted.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::visit::{MAX_GAP, OpenVisit, RUN_BITS, first_id_at};
use crate::gallery::Galleries;
use crate::id::{SubjectId, VisitId};
use crate::pipeline::Liveness;
use crate::pipeline::camera::Portrait;
use crate::store::rows;
use crate::store::visits::Visit;

/// About 40 MB of crops. Visits with an open track are never dropped, and may come on top of this.
const MAX_VISITS: usize = 2_048;

/// The open and unwritten visits of every gallery.
pub struct VisitBuffer {
    state: Mutex<State>,
}

struct State {
    entries: BTreeMap<VisitId, Entry>,
    /// Visits that turned out to be part of others, and may have reached the database.
    withdrawn: Vec<i64>,
    last_id: i64,
    clearings: u64,
}

struct Entry {
    visit: OpenVisit,
    /// How it was when it was last written, or last passed over because its gallery keeps nothing.
    written: Option<Revision>,
    /// Its group, once it is known to be in the database.
    group: Option<i64>,
    /// A batch has taken it, so it may be in the database.
    sent: bool,
}

/// What can change in a visit.
#[derive(Clone, Copy, PartialEq)]
struct Revision {
    ended: i64,
    pictured: i64,
    verdict: (Option<SubjectId>, Option<SubjectId>, Option<Liveness>),
}

/// A visit that differs from what the database holds.
pub struct UnwrittenVisit {
    /// As it is now.
    pub visit: OpenVisit,
    /// Its group, if it is known to be in the database.
    pub group: Option<i64>,
    /// An earlier batch has taken it, though that batch may have failed.
    pub sent_before: bool,
    /// It has a portrait that is not stored.
    pub new_face: bool,
    /// More than its end has changed.
    pub revised: bool,
}

impl Revision {
    fn of(visit: &OpenVisit) -> Self {
        let verdict = (visit.subject, visit.erased_with, visit.liveness);
        Self { ended: visit.ended, pictured: visit.pictured, verdict }
    }
}

impl Entry {
    fn is_written(&self) -> bool {
        self.written == Some(Revision::of(&self.visit))
    }

    fn has_track(&self) -> bool {
        Arc::strong_count(&self.visit.hold) > 1
    }
}

impl Default for VisitBuffer {
    fn default() -> Self {
        let last_id = rand::random_range(0..1 << RUN_BITS);
        Self {
            state: Mutex::new(State {
                entries: BTreeMap::new(),
                withdrawn: Vec::new(),
                last_id,
                clearings: 0,
            }),
        }
    }
}

impl VisitBuffer {
    /// The visit with this id, and whether the database is known to have it.
    pub fn get(&self, id: VisitId) -> Option<(OpenVisit, bool)> {
        self.state.lock().entries.get(&id).map(|entry| (entry.visit.clone(), entry.group.is_some()))
    }

    /// Changes a visit, if it is here.
    pub fn update<T>(&self, id: VisitId, change: impl FnOnce(&mut OpenVisit) -> T) -> Option<T> {
        self.state.lock().entries.get_mut(&id).map(|entry| change(&mut entry.visit))
    }

    /// Whether a batch would have anything to do.
    pub fn has_unwritten(&self) -> bool {
        let state = self.state.lock();
        !state.withdrawn.is_empty() || !state.entries.values().all(Entry::is_written)
    }

    /// The unwritten visits, oldest first, and the ids of those to remove from the database.
    pub fn unwritten(&self) -> (Vec<UnwrittenVisit>, Vec<i64>) {
        let state = &mut *self.state.lock();
        let unwritten = state.entries.values_mut().filter(|entry| !entry.is_written()).map(|entry| {
            let (now, stored) = (Revision::of(&entry.visit), entry.written.filter(|_| entry.group.is_some()));
            UnwrittenVisit {
                visit: entry.visit.clone(),
                group: entry.group,
                sent_before: std::mem::replace(&mut entry.sent, true),
                new_face: stored.is_none_or(|stored| stored.pictured != now.pictured),
                revised: stored.is_none_or(|stored| Revision { ended: now.ended, ..stored } != now),
            }
        });
        (unwritten.collect(), state.withdrawn.clone())
    }

    /// Notes that `visit` has been dealt with. `row` is what the database now has, if it was to be stored.
    /// An admin may have confirmed the visit through another replica.
    pub fn mark_written(&self, visit: &OpenVisit, row: Option<&Visit>) {
        let mut state = self.state.lock();
        let Some(entry) = state.entries.get_mut(&visit.id()) else { return };
        (entry.written, entry.group) = (Some(Revision::of(visit)), row.map(|row| row.group_id));
        if let Some(row) = row.filter(|row| row.confirmed) {
            entry.visit.set_subject(row.linked_id.filter(|_| row.named).map(SubjectId));
            entry.visit.confirmed = true;
        }
    }

    /// Takes in a visit that the database has, so that a track here can continue it.
    pub fn reopen(&self, row: &Visit, portrait: Portrait) {
        let visit = OpenVisit::reopened(row, portrait);
        let (written, group) = (Some(Revision::of(&visit)), Some(row.group_id));
        let mut state = self.state.lock();
        let entry = state.entries.entry(visit.id()).or_insert(Entry { visit, written, group, sent: true });
        entry.visit.ended = entry.visit.ended.max(row.ended);
    }

    /// Forgets visits that the database does not have, or no longer has.
    pub fn forget(&self, ids: &[i64]) {
        let mut state = self.state.lock();
        state.withdrawn.retain(|id| !ids.contains(id));
        ids.iter().for_each(|&id| _ = state.entries.remove(&VisitId(id)));
    }

    /// Forgets every visit, because a restore has replaced all that they refer to.
    pub fn clear(&self) {
        let mut state = self.state.lock();
        state.entries.clear();
        state.clearings += 1;
    }

    /// How many times it has been cleared.
    pub fn clearings(&self) -> u64 {
        self.state.lock().clearings
    }

    /// Forgets the visits of the galleries and the `people` that were deleted between two snapshots, and
    /// the nameless visits that match those people. A face that a correction said was not theirs stays.
    pub fn erase_deleted(&self, before: &Galleries, after: &Galleries, people: &[SubjectId]) {
        for mut visit in self.matching(|_| true) {
            let (id, portrait) = (visit.id(), visit.portrait.clone());
            let (earlier, face) = (before.get(visit.gallery), portrait.features.view());
            let corrected = earlier.zip(visit.subject).is_some_and(|(gallery, was)| gallery.bars(was, face));
            if corrected && visit.subject.is_some_and(|was| people.contains(&was)) {
                (visit.subject, visit.erased_with) = (None, None);
                self.update(id, |kept| (kept.subject, kept.erased_with) = (None, None));
            }
            let matches = visit.subject.is_none()
                && earlier.is_some_and(|gallery| people.iter().any(|&person| gallery.accepts(person, face)));
            if matches || !after.get(visit.gallery).is_some_and(|gallery| visit.belongs_to(gallery)) {
                // The change itself has dealt with the stored visit, which it may have given to somebody else.
                self.state.lock().entries.remove(&id);
            }
        }
    }

    /// Lets go of the written visits that no track can continue any more.
    pub fn release_finished(&self) {
        let earliest = rows::now() - MAX_GAP.as_micros() as i64;
        self.state.lock().entries.retain(|_, entry| {
            let may_continue = entry.visit.last_frame.is_some() && entry.visit.ended > earliest;
            may_continue || entry.has_track() || !entry.is_written()
        });
    }

    /// Copies of the visits that are `wanted`, oldest first.
    pub(super) fn matching(&self, wanted: impl Fn(&OpenVisit) -> bool) -> Vec<OpenVisit> {
        let state = self.state.lock();
        state.entries.values().map(|entry| &entry.visit).filter(|visit| wanted(visit)).cloned().collect()
    }

    /// Adds the visit that `build` makes with a new id, and returns a copy.
    pub(super) fn add(&self, build: impl FnOnce(VisitId) -> OpenVisit) -> OpenVisit {
        let state = &mut *self.state.lock();
        let run = state.last_id & ((1 << RUN_BITS) - 1);
        state.last_id = (state.last_id + (1 << RUN_BITS)).max(first_id_at(rows::now()) | run);
        if state.entries.len() >= MAX_VISITS {
            let finished = || state.entries.iter().filter(|(_, entry)| !entry.has_track());
            let spare = finished().find(|(_, entry)| entry.is_written()).or_else(|| finished().next());
            let dropped = spare.map(|(&id, _)| id).and_then(|id| state.entries.remove(&id));
            let lost = dropped.is_some_and(|entry| !entry.is_written());
            metrics::counter!("rlrc_visits_dropped_total").increment(lost.into());
        }
        let visit = build(VisitId(state.last_id));
        state
            .entries
            .insert(visit.id(), Entry { visit: visit.clone(), written: None, group: None, sent: false });
        visit
    }

    /// Takes a visit back, from the database too.
    pub(super) fn remove(&self, id: VisitId) {
        let mut state = self.state.lock();
        if state.entries.remove(&id).is_some_and(|entry| entry.sent) && state.withdrawn.len() < MAX_VISITS {
            state.withdrawn.push(id.0);
        }
    }
}

/// Gives the history's metrics their help texts.
pub fn describe_metrics() {
    for (name, help) in [
        ("rlrc_visits_stored_total", "Visits that were written to the database."),
        (
            "rlrc_visits_dropped_total",
            "Visits that were lost, whole or in part, because the database took none.",
        ),
        ("rlrc_visits_expired_total", "Visits that were erased for their age, or to make room."),
        ("rlrc_visit_write_failures_total", "Batches of visits that the database did not take."),
    ] {
        metrics::describe_counter!(name, help);
        metrics::counter!(name).increment(0);
    }
}
