//! Who has changed in a gallery lately, so that an earlier search can be brought up to date.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::classify::ClassId;

/// Scoring more people than this one by one takes as long as a search.
const MAX_REMEMBERED: usize = 512;

/// Stands for one state of one gallery, and for no other in this process.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Revision(u64);

impl Default for Revision {
    /// A new one.
    fn default() -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Self(MADE.fetch_add(1, Ordering::Relaxed))
    }
}

/// The latest changes. A clone shares them.
#[derive(Clone, Default)]
pub(super) struct ChangeLog {
    pub revision: Revision,
    /// Each class that was added, replaced or removed, with the revision before that. The oldest is first.
    entries: imbl::Vector<(Revision, ClassId)>,
}

impl ChangeLog {
    pub fn note(&mut self, class: ClassId) {
        self.entries.push_back((std::mem::take(&mut self.revision), class));
        if self.entries.len() > MAX_REMEMBERED {
            self.entries.pop_front();
        }
    }

    /// The classes that have changed since `earlier`. `None` if that is too long ago, or another gallery's.
    pub fn since(&self, earlier: Revision) -> Option<Vec<ClassId>> {
        if earlier == self.revision {
            return Some(Vec::new());
        }
        let count = 1 + self.entries.iter().rev().position(|&(before, _)| before == earlier)?;
        Some(self.entries.iter().rev().take(count).map(|&(_, class)| class).collect())
    }
}
