//! The first pass over a large gallery: every class's basis at one byte a number.
//!
//! A scan is bound by memory, so a quarter of the bytes takes a quarter of the time. It estimates
//! the length `‖WXy‖` of the probe's projection on each class, within a margin for rounding, and
//! passes on only the classes that the margin leaves in the running.

mod page;

use std::sync::Arc;

use imbl::{OrdMap, Vector};
use ndarray::ArrayView2;

use self::page::{CodePage, LANES, Lane};
use super::ClassId;

/// Probes that share each conversion of a byte; their sums fill half of AVX-512's registers.
const GROUP: usize = 4;

/// Classes shelved by their number of samples, so that no page needs padding.
#[derive(Clone, Default)]
pub(super) struct Compact {
    shelves: OrdMap<usize, Shelf>,
    places: OrdMap<ClassId, Place>,
}

/// Pages of one rank. All but the last are full.
type Shelf = Vector<Arc<CodePage>>;

#[derive(Clone, Copy)]
struct Place {
    rank: usize,
    page: usize,
    lane: usize,
}

/// A class that may belong on the shortlist.
pub(super) struct Contender {
    pub id: ClassId,
    /// The most that the length of the probe's projection on it can be.
    pub reach: f32,
}

impl Compact {
    /// Adds or replaces a class, given [`Class::basis`](super::Class::basis).
    pub fn insert(&mut self, id: ClassId, basis: ArrayView2<f64>) {
        self.remove(id);
        let rank = basis.nrows();
        let shelf = self.shelves.entry(rank).or_default();
        if shelf.back().is_none_or(|page| page.ids().len() == LANES) {
            shelf.push_back(Arc::new(CodePage::new(rank, basis.ncols())));
        }
        let page = shelf.len() - 1;
        let last = Arc::make_mut(&mut shelf[page]);
        let lane = last.ids().len();
        last.set(lane, &Lane::quantize(id, basis));
        self.places.insert(id, Place { rank, page, lane });
    }

    /// Removes a class, and moves the last of its shelf into the gap.
    pub fn remove(&mut self, id: ClassId) {
        let Some(gap) = self.places.remove(&id) else { return };
        let shelf = self.shelves.get_mut(&gap.rank).expect("every place is on a shelf");
        let last = Arc::make_mut(shelf.back_mut().expect("every place is on a page"));
        let moved = last.pop();
        if last.ids().is_empty() {
            shelf.pop_back();
        }
        if moved.id != id {
            Arc::make_mut(&mut shelf[gap.page]).set(gap.lane, &moved);
            self.places.insert(moved.id, gap);
        }
    }

    /// For each probe, the classes that may be among its `size` nearest, longest reach first.
    pub fn contenders(&self, probes: ArrayView2<f32>, size: usize) -> Vec<Vec<Contender>> {
        let probes: Vec<Vec<f32>> = probes.outer_iter().map(|probe| probe.to_vec()).collect();
        let mut races: Vec<Race> = probes.iter().map(|probe| Race::new(probe, size)).collect();
        let (groups, singles) = probes.as_chunks::<GROUP>();
        let mut pages = self.shelves.values().flatten().peekable();
        while let Some(page) = pages.next() {
            pages.peek().inspect(|next| next.prefetch());
            let grouped = groups.iter().flat_map(|group| page.projections(group));
            let alone = singles.iter().flat_map(|probe| page.projections(std::array::from_ref(probe)));
            for (race, projections) in races.iter_mut().zip(grouped.chain(alone)) {
                race.enter(page, &projections);
            }
        }
        races.into_iter().map(Race::finish).collect()
    }
}

/// One probe's contenders so far.
struct Race {
    probe_length: f32,
    /// The largest lower bounds on a projection, descending. No class short of the last can be listed.
    assured: Vec<f32>,
    contenders: Vec<Contender>,
}

impl Race {
    fn new(probe: &[f32], size: usize) -> Self {
        let probe_length = probe.iter().map(|value| value * value).sum::<f32>().sqrt();
        Self { probe_length, assured: vec![f32::NEG_INFINITY; size], contenders: Vec::new() }
    }

    fn bar(&self) -> f32 {
        self.assured[self.assured.len() - 1]
    }

    fn enter(&mut self, page: &CodePage, projections: &[f32; LANES]) {
        let margins = page.margins().map(|margin| margin * self.probe_length);
        let bar = self.bar();
        // Counting has no branch, and nearly every page ends here.
        if projections.iter().zip(&margins).filter(|&(length, margin)| length + margin >= bar).count() == 0 {
            return;
        }
        for ((&id, length), margin) in page.ids().iter().zip(projections).zip(margins) {
            if length + margin >= self.bar() {
                self.contenders.push(Contender { id, reach: length + margin });
                let place = self.assured.partition_point(|&other| other >= length - margin);
                self.assured.insert(place, length - margin);
                self.assured.pop();
            }
        }
    }

    fn finish(mut self) -> Vec<Contender> {
        let bar = self.bar();
        self.contenders.retain(|contender| contender.reach >= bar);
        self.contenders.sort_by(|a, b| b.reach.total_cmp(&a.reach).then(a.id.cmp(&b.id)));
        self.contenders
    }
}
