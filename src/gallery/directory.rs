//! The ways to find a gallery's subjects: by id, by name, by external id, in order, by expiry, and by
//! whether they have corrections.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Bound;
use std::sync::Arc;

use super::Subject;
use crate::id::SubjectId;
use crate::name::{self, Name};

/// A place in the order of names: the folded name first, so that Ángel stands among the A's.
type SortKey = (Arc<str>, Name, SubjectId);

/// A gallery's subjects. A clone shares its memory.
#[derive(Clone, Default)]
pub struct Directory {
    by_id: imbl::HashMap<SubjectId, Arc<Subject>>,
    in_order: imbl::OrdMap<SortKey, Arc<Subject>>,
    /// A hash of each name's skeleton, so that names that are easily confused stand together.
    by_skeleton: imbl::OrdSet<(u64, SubjectId)>,
    by_external_id: imbl::OrdMap<Name, SubjectId>,
    by_expiry: imbl::OrdSet<(i64, SubjectId)>,
    corrected: imbl::OrdSet<SubjectId>,
}

impl Directory {
    /// Everyone, in order of name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Arc<Subject>> {
        self.in_order.values()
    }

    /// Those who sort after a subject with this name and id, who need not exist any more.
    pub fn after(&self, name: &str, id: SubjectId) -> impl Iterator<Item = &Arc<Subject>> + use<'_> {
        let place: SortKey = (name::folded(name).into(), Name::stored(name), id);
        self.in_order.range((Bound::Excluded(place), Bound::Unbounded)).map(|(_, subject)| subject)
    }

    /// The subject with this id.
    pub fn get(&self, id: SubjectId) -> Option<&Arc<Subject>> {
        self.by_id.get(&id)
    }

    /// The subject with this external id.
    pub fn with_external_id(&self, external_id: &str) -> Option<&Arc<Subject>> {
        self.get(*self.by_external_id.get(external_id)?)
    }

    /// Those whose names are `name`, or differ from it only by case, spaces or invisible characters.
    pub fn named_like(&self, name: &str) -> Vec<&Arc<Subject>> {
        let (hash, skeleton) = (skeleton_hash(name), name::skeleton(name));
        let found = self.by_skeleton.range((hash, SubjectId(i64::MIN))..=(hash, SubjectId(i64::MAX)));
        found.map(|(_, id)| &self.by_id[id]).filter(|other| name::skeleton(&other.name) == skeleton).collect()
    }

    /// Those whose time is up at `now`.
    pub fn expired(&self, now: i64) -> impl Iterator<Item = SubjectId> {
        self.by_expiry.iter().take_while(move |(expires, _)| *expires <= now).map(|&(_, id)| id)
    }

    /// Those who have corrections.
    pub fn corrected(&self) -> impl Iterator<Item = SubjectId> {
        self.corrected.iter().copied()
    }

    /// Adds a subject whose id is not here.
    pub(super) fn insert(&mut self, subject: Arc<Subject>) {
        self.in_order.insert(sort_key(&subject), subject.clone());
        self.by_skeleton.insert((skeleton_hash(&subject.name), subject.id));
        self.by_external_id.extend(subject.external_id.clone().map(|external_id| (external_id, subject.id)));
        self.by_expiry.extend(subject.expires.map(|expires| (expires, subject.id)));
        self.corrected.extend(subject.has_corrections().then_some(subject.id));
        self.by_id.insert(subject.id, subject);
    }

    pub(super) fn remove(&mut self, id: SubjectId) -> Option<Arc<Subject>> {
        let subject = self.by_id.remove(&id)?;
        self.in_order.remove(&sort_key(&subject));
        self.by_skeleton.remove(&(skeleton_hash(&subject.name), id));
        // Catching up on several changes at once may already have given the external id to another subject.
        if let Some(external_id) = &subject.external_id
            && self.by_external_id.get(external_id) == Some(&id)
        {
            self.by_external_id.remove(external_id);
        }
        if let Some(expires) = subject.expires {
            self.by_expiry.remove(&(expires, id));
        }
        self.corrected.remove(&id);
        Some(subject)
    }
}

fn sort_key(subject: &Subject) -> SortKey {
    (subject.folded_name.clone(), subject.name.clone(), subject.id)
}

fn skeleton_hash(name: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(name::skeleton(name))
}
