//! Classes shelved by their rank, so that no page needs padding.

use std::sync::Arc;

use imbl::{OrdMap, Vector};

use super::page::{LANES, Lane, Page};
use crate::classify::ClassId;
use crate::classify::simd::prefetch_all;

/// Pages of codes. A clone shares them, and a change copies at most two.
#[derive(Clone, Default)]
pub(in crate::classify) struct Shelves<C> {
    /// For each rank, its pages. All but the last are full.
    shelves: OrdMap<usize, Vector<Arc<Page<C>>>>,
    places: OrdMap<ClassId, Place>,
}

#[derive(Clone, Copy)]
struct Place {
    rank: usize,
    page: usize,
    lane: usize,
}

impl<C: Copy + Default> Shelves<C> {
    /// The number of classes.
    pub(super) fn len(&self) -> usize {
        self.places.len()
    }

    /// Adds or replaces a class.
    pub(super) fn insert(&mut self, class: &Lane<C>) {
        self.remove(class.id);
        let rank = class.steps.len();
        let shelf = self.shelves.entry(rank).or_default();
        if shelf.back().is_none_or(|page| page.ids.len() == LANES) {
            shelf.push_back(Arc::new(Page::new(rank, class.codes.len())));
        }
        let page = shelf.len() - 1;
        let last = Arc::make_mut(&mut shelf[page]);
        let lane = last.ids.len();
        last.set(lane, class);
        self.places.insert(class.id, Place { rank, page, lane });
    }

    /// Removes a class, and moves the last of its shelf into the gap.
    pub(super) fn remove(&mut self, id: ClassId) {
        let Some(gap) = self.places.remove(&id) else { return };
        let shelf = self.shelves.get_mut(&gap.rank).expect("every place is on a shelf");
        let last = Arc::make_mut(shelf.back_mut().expect("every place is on a page"));
        let moved = last.pop();
        if last.ids.is_empty() {
            shelf.pop_back();
        }
        if moved.id != id {
            Arc::make_mut(&mut shelf[gap.page]).set(gap.lane, &moved);
            self.places.insert(moved.id, gap);
        }
    }

    /// Visits every page, with the one that comes next so that memory can be asked for its lines.
    pub(super) fn scan(&self, mut visit: impl FnMut(&Page<C>, &Page<C>)) {
        let pages = Vec::from_iter(self.shelves.values().flatten().map(|page| &**page));
        let later = |place: usize| pages[place.min(pages.len() - 1)];
        for (place, page) in pages.iter().enumerate() {
            prefetch_all(std::slice::from_ref(later(place + 2)));
            prefetch_all(later(place + 1).steps.as_slice());
            visit(page, later(place + 1));
        }
    }
}
