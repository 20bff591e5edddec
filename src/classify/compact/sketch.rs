//! The first pass on a *sketch* of every class: its leading directions, at four bits a number.
//!
//! Along the principal direction `u` of a class with the eigenvalue `e`, the ridge lets the class explain
//! `w(u·y)²`, where `w = e / (e + λ)`. When the samples are close together, one direction has `w` near one and
//! the others far less. The sketch holds the directions of high weight, and counts the rest at their average.
//! A class with an odd sample has a second such direction, so a probe like that sample still finds it.

use ndarray::{ArrayView1, ArrayView2};

use super::Contender;
use super::page::{LANES, Lane, Page};
use super::shelves::Shelves;
use crate::classify::simd::{nearest_integer, prefetch_all, vectorized};
use crate::classify::{Class, ClassId};

/// For each place on the shortlist, this many of the best estimates are regressed exactly. The gap between
/// the last of those and the shortlist hardly depends on the gallery's size, so neither does this.
const FINALISTS_PER_PLACE: usize = 40;
/// In a smaller gallery every class is regressed, which takes about as long.
pub(super) const MIN_CLASSES: usize = 1024;
/// A longer probe would be rounded too coarsely; see [`RoundedProbe::new`].
pub(super) const MAX_DIMENSIONS: usize = 2048;

/// A direction is in the sketch if its weight `w` is above this.
const LEAST_WEIGHT: f64 = 0.45;
/// Sixteen evenly spaced levels round a normal variable best when they are this many standard deviations apart.
const STEP: f32 = 0.335;
/// The level that stands for the numbers from zero up to one step.
const ZERO_LEVEL: i16 = 8;
/// Four levels are packed in one code, the first in its lowest bits.
const LEVELS_PER_CODE: usize = 4;

/// A class's sketch. Its allowance is what the other directions explain of a random unit probe.
pub(super) fn lane(id: ClassId, class: &Class) -> Lane<u16> {
    let (basis, other_weights) = class.leading_basis(LEAST_WEIGHT);
    let (mut steps, mut codes) = (Vec::new(), Vec::new());
    for row in basis.outer_iter() {
        let row = rotated(row);
        let row_view = ArrayView1::from(&row);
        let energy = row_view.dot(&row_view);
        let per_step = (row.len() as f32 / energy).sqrt() / STEP;
        let level = |value: f32| nearest_integer(value * per_step - 0.5).clamp(-ZERO_LEVEL, ZERO_LEVEL - 1);
        let levels = row_view.mapv(level);
        // This step makes the row's product with itself exact, so that estimates lean neither way.
        steps.push(energy / row_view.dot(&levels.mapv(|level| f32::from(level) + 0.5)));
        let pack = |four: &[i16]| four.iter().rfold(0, |code, level| code << 4 | (level + ZERO_LEVEL) as u16);
        codes.extend(levels.as_slice().expect("new arrays are contiguous").chunks(LEVELS_PER_CODE).map(pack));
    }
    Lane { id, allowance: other_weights as f32 / basis.ncols() as f32, steps, codes }
}

/// For each probe, the classes with the best estimates. A sketch sets no limit to their reach.
pub(super) fn contenders(
    shelves: &Shelves<u16>,
    probes: ArrayView2<f32>,
    size: usize,
) -> Vec<Vec<Contender>> {
    let race = |probe| (RoundedProbe::new(probe), Finalists::new(size * FINALISTS_PER_PLACE));
    let mut races: Vec<_> = probes.outer_iter().map(race).collect();
    shelves.scan(|page, next| {
        races.iter_mut().for_each(|(probe, finalists)| finalists.enter(page, &probe.estimates(page, next)))
    });
    races.into_iter().map(|(_, finalists)| finalists.finish()).collect()
}

/// `vector` under one fixed rotation, which flips signs at random and then applies the Hadamard transform.
/// Products stay as they were, and the numbers come out close to normal, whatever network made them.
fn rotated(vector: ArrayView1<f32>) -> Vec<f32> {
    let length = vector.len().next_power_of_two().max(LEVELS_PER_CODE);
    let scale = (length as f32).sqrt().recip();
    let flipped = vector.iter().zip(1u32..).map(|(value, place)| {
        let hash = place.wrapping_mul(0x9e37_79b9);
        if (hash ^ hash >> 15).wrapping_mul(0x85eb_ca6b) >> 31 == 0 { value * scale } else { -value * scale }
    });
    let (mut values, mut next) = (Vec::from_iter(flipped), vec![0.0; length]);
    values.resize(length, 0.0);
    for _ in 0..length.ilog2() {
        let (sums, differences) = next.split_at_mut(length / 2);
        for (([a, b], sum), difference) in values.as_chunks::<2>().0.iter().zip(sums).zip(differences) {
            (*sum, *difference) = (a + b, a - b);
        }
        std::mem::swap(&mut values, &mut next);
    }
    values
}

/// A probe as small integers `p`, whose product with a row of levels `n` is summed in 16 bits.
///
/// A code is `c = n₀ + 16n₁ + 16²n₂ + 16³n₃`, so `Σ pₖnₖ = Σ (pₖ − 16pₖ₋₁)(c >> 4k)`, and no level needs
/// unpacking. The terms overflow, but the whole product fits, and so comes out right.
pub(super) struct RoundedProbe {
    /// `pₖ − 16pₖ₋₁`, for each code of a row.
    factors: Vec<[u16; LEVELS_PER_CODE]>,
    /// `Σp`.
    total: i32,
    /// What a unit of `p` is worth in the probe at unit length.
    step: f32,
}

impl RoundedProbe {
    pub fn new(probe: ArrayView1<f32>) -> Self {
        // About zero, a row's levels have a root mean square under `1 / STEP + 1`, and rounding adds at most
        // a half to each number of the probe. By Cauchy and Schwarz, a probe of this length cannot overflow.
        let (values, length) = (rotated(probe), probe.dot(&probe).sqrt());
        let root = (values.len() as f32).sqrt();
        let scale = f32::from(i16::MAX) / (root * (STEP.recip() + 1.0)) - 0.5 * root;
        let rounded = Vec::from_iter(values.iter().map(|value| nearest_integer(value * scale / length)));
        let factors = |&[a, b, c, d]: &[i16; LEVELS_PER_CODE]| {
            [(a, 0), (b, a), (c, b), (d, c)]
                .map(|(own, before)| own.wrapping_sub(before << 4).cast_unsigned())
        };
        Self {
            factors: rounded.as_chunks().0.iter().map(factors).collect(),
            total: rounded.iter().copied().map(i32::from).sum(),
            step: length
                / values.iter().zip(&rounded).map(|(value, &own)| value * f32::from(own)).sum::<f32>(),
        }
    }

    /// What each lane's class explains of the probe at unit length. Memory is asked for `next` meanwhile.
    pub fn estimates(&self, page: &Page<u16>, next: &Page<u16>) -> [f32; LANES] {
        let ahead = next.lines.as_ptr().addr().wrapping_sub(page.lines.as_ptr().addr());
        vectorized(
            #[inline(always)]
            |_| {
                let mut estimates = page.allowances;
                for (lines, steps) in page.lines.chunks_exact(self.factors.len()).zip(&page.steps) {
                    let products = self.products(lines, ahead);
                    for lane in 0..LANES {
                        // A level stands for the middle of its step.
                        let product = f32::from(products[lane].cast_signed()) + 0.5 * self.total as f32;
                        estimates[lane] += (product * steps[lane] * self.step).powi(2);
                    }
                }
                estimates
            },
        )
    }

    /// `Σ p(n − ZERO_LEVEL)` for one row of each lane.
    #[inline(always)]
    fn products(&self, lines: &[[u16; LANES]], ahead: usize) -> [u16; LANES] {
        let mut sums = [(-i32::from(ZERO_LEVEL) * self.total) as u16; LANES];
        for (line, factors) in lines.iter().zip(&self.factors) {
            prefetch_all(std::ptr::from_ref(line.as_slice()).wrapping_byte_add(ahead));
            for (place, factor) in factors.iter().enumerate() {
                for lane in 0..LANES {
                    sums[lane] = sums[lane].wrapping_add(factor.wrapping_mul(line[lane] >> (4 * place)));
                }
            }
        }
        sums
    }
}

/// The classes with the best estimates so far. Ties go to the smaller id, so the order of the pages does not matter.
struct Finalists {
    wanted: usize,
    /// No lower estimate is among the best.
    bar: f32,
    entries: Vec<(f32, ClassId)>,
}

impl Finalists {
    fn new(wanted: usize) -> Self {
        Self { wanted, bar: f32::NEG_INFINITY, entries: Vec::with_capacity(2 * wanted + LANES) }
    }

    fn enter(&mut self, page: &Page<u16>, estimates: &[f32; LANES]) {
        // Counting has no branch, and nearly every run of eight ends there.
        for (estimates, ids) in estimates.as_chunks::<8>().0.iter().zip(page.ids.chunks(8)) {
            if estimates.iter().filter(|&&estimate| estimate >= self.bar).count() > 0 {
                let passing = estimates.iter().zip(ids).filter(|&(&estimate, _)| estimate >= self.bar);
                self.entries.extend(passing.map(|(&estimate, &id)| (estimate, id)));
            }
        }
        if self.entries.len() >= 2 * self.wanted {
            self.keep_best();
        }
    }

    fn keep_best(&mut self) {
        if self.entries.len() > self.wanted {
            let best_first = |a: &(f32, ClassId), b: &(f32, ClassId)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
            self.bar = self.entries.select_nth_unstable_by(self.wanted, best_first).1.0;
            self.entries.truncate(self.wanted);
        }
    }

    fn finish(mut self) -> Vec<Contender> {
        self.keep_best();
        self.entries.into_iter().map(|(_, id)| Contender { id, reach: f32::INFINITY }).collect()
    }
}
