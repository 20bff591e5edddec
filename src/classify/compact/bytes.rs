//! The first pass on every class's whole basis, at one byte a number.
//!
//! Each estimate has a margin for rounding, and only the classes that it leaves in the running are passed on.

use ndarray::ArrayView2;

use super::Contender;
use super::page::{LANES, Lane, Page};
use super::shelves::Shelves;
use crate::classify::simd::{prefetch_all, vectorized};
use crate::classify::{Class, ClassId};

/// Below this many classes, regressing on each is as quick.
pub(super) const MIN_CLASSES: usize = 128;

/// Probes that share each conversion of a byte; their sums fill half of AVX-512's registers.
const GROUP: usize = 4;

/// The margin on a projection, in quantisation steps. Rounding is uniform over one step, so it
/// moves the product with a unit probe by `step / √12` at one standard deviation. This is 5.2 of them.
const MARGIN_STEPS: f32 = 1.5;

/// How far ahead of the scan memory is asked for. Hardware prefetchers stop at every 4 KB boundary.
const PREFETCH_LINES: usize = 64;

/// A class's basis, rounded: `basis[row][column] ≈ steps[row] · codes[row][column]`. The allowance is the margin.
pub(super) fn lane(id: ClassId, class: &Class) -> Lane<i8> {
    let basis = class.basis();
    let (mut steps, mut codes) = (Vec::new(), Vec::with_capacity(basis.len()));
    for row in basis.outer_iter() {
        let largest = row.fold(0.0, |largest, value| value.abs().max(largest));
        let step = largest / f64::from(i8::MAX);
        steps.push(step as f32);
        let per_step = step.recip();
        codes.extend(row.iter().map(|value| (value * per_step + 0.5f64.copysign(*value)) as i8));
    }
    Lane { id, allowance: MARGIN_STEPS * steps.iter().copied().fold(0.0, f32::max), steps, codes }
}

/// For each probe, the classes that may be among its `size` nearest, longest reach first.
pub(super) fn contenders(shelves: &Shelves<i8>, probes: ArrayView2<f32>, size: usize) -> Vec<Vec<Contender>> {
    let probes: Vec<Vec<f32>> = probes.outer_iter().map(|probe| probe.to_vec()).collect();
    let mut races: Vec<Race> = probes.iter().map(|probe| Race::new(probe, size)).collect();
    let (groups, singles) = probes.as_chunks::<GROUP>();
    shelves.scan(|page, next| {
        prefetch_all(&next.lines[..next.lines.len().min(PREFETCH_LINES)]);
        let grouped = groups.iter().flat_map(|group| projections(page, group));
        let alone = singles.iter().flat_map(|probe| projections(page, std::array::from_ref(probe)));
        for (race, projections) in races.iter_mut().zip(grouped.chain(alone)) {
            race.enter(page, &projections);
        }
    });
    races.into_iter().map(Race::finish).collect()
}

/// The length of each probe's projection on each lane's class.
fn projections<const N: usize>(page: &Page<i8>, probes: &[Vec<f32>; N]) -> [[f32; LANES]; N] {
    vectorized(
        #[inline(always)]
        |fused| {
            let mut energies = [[0.0f32; LANES]; N];
            for (lines, steps) in page.lines.chunks_exact(probes[0].len()).zip(&page.steps) {
                let products = products(lines, probes, fused);
                for (energy, product) in energies.iter_mut().zip(&products) {
                    for lane in 0..LANES {
                        energy[lane] += (product[lane] * steps[lane]).powi(2);
                    }
                }
            }
            for energy in energies.as_flattened_mut() {
                *energy = energy.sqrt();
            }
            energies
        },
    )
}

/// The product of each probe with one row of each lane's codes.
#[inline(always)]
fn products<const N: usize>(lines: &[[i8; LANES]], probes: &[Vec<f32>; N], fused: bool) -> [[f32; LANES]; N] {
    let probes = probes.each_ref().map(|probe| &probe[..lines.len()]);
    let mut sums = [[0.0; LANES]; N];
    for (column, line) in lines.iter().enumerate() {
        prefetch_all(std::ptr::from_ref(line.as_slice()).wrapping_byte_add(PREFETCH_LINES * LANES));
        for (sum, probe) in sums.iter_mut().zip(probes) {
            let value = probe[column];
            for (sum, &code) in sum.iter_mut().zip(line) {
                let code = f32::from(code);
                *sum = if fused { code.mul_add(value, *sum) } else { code * value + *sum };
            }
        }
    }
    sums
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

    fn enter(&mut self, page: &Page<i8>, projections: &[f32; LANES]) {
        let margins = page.allowances.map(|margin| margin * self.probe_length);
        let bar = self.bar();
        // Counting has no branch, and nearly every page ends here.
        if projections.iter().zip(&margins).filter(|&(length, margin)| length + margin >= bar).count() == 0 {
            return;
        }
        for ((&id, length), margin) in page.ids.iter().zip(projections).zip(margins) {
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
