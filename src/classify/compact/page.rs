//! Classes of one rank, interleaved so that each takes one lane of the processor's vectors.

use ndarray::ArrayView2;

use crate::classify::ClassId;
use crate::classify::simd::{prefetch, vectorized};

/// Classes on a page: one cache line of codes for each number of the basis.
pub(super) const LANES: usize = 64;

/// The margin on a projection, in quantisation steps. Rounding is uniform over one step, so it
/// moves the product with a unit probe by `step / √12` at one standard deviation. This is 5.2 of them.
const MARGIN_STEPS: f32 = 1.5;

/// How far ahead of the scan memory is asked for. Hardware prefetchers stop at every 4 KB boundary.
const PREFETCH_LINES: usize = 64;

/// One class's basis, rounded: `basis[row][column] ≈ steps[row] · codes[row][column]`.
pub(super) struct Lane {
    pub id: ClassId,
    steps: Vec<f32>,
    codes: Vec<i8>,
}

impl Lane {
    pub fn quantize(id: ClassId, basis: ArrayView2<f64>) -> Self {
        let mut lane = Self { id, steps: Vec::new(), codes: Vec::with_capacity(basis.len()) };
        for row in basis.outer_iter() {
            let largest = row.fold(0.0, |largest, value| value.abs().max(largest));
            let step = largest / f64::from(i8::MAX);
            lane.steps.push(step as f32);
            let per_step = step.recip();
            lane.codes.extend(row.iter().map(|value| (value * per_step + 0.5f64.copysign(*value)) as i8));
        }
        lane
    }
}

/// One number of the basis, for every lane.
type Line = [i8; LANES];

#[derive(Clone)]
pub(super) struct CodePage {
    ids: Vec<ClassId>,
    margins: [f32; LANES],
    steps: Vec<[f32; LANES]>,
    codes: Vec<Line>,
}

impl CodePage {
    pub fn new(rank: usize, dimensions: usize) -> Self {
        Self {
            ids: Vec::with_capacity(LANES),
            margins: [0.0; LANES],
            steps: vec![[0.0; LANES]; rank],
            codes: vec![[0; LANES]; rank * dimensions],
        }
    }

    /// The classes in the lanes that are in use, which come first.
    pub fn ids(&self) -> &[ClassId] {
        &self.ids
    }

    /// How far each lane's projection of a unit probe may be off.
    pub fn margins(&self) -> &[f32; LANES] {
        &self.margins
    }

    /// Overwrites a lane in use, or fills the first free one.
    pub fn set(&mut self, index: usize, lane: &Lane) {
        match self.ids.get_mut(index) {
            Some(id) => *id = lane.id,
            None => self.ids.push(lane.id),
        }
        self.margins[index] = MARGIN_STEPS * lane.steps.iter().copied().fold(0.0, f32::max);
        self.steps.iter_mut().zip(&lane.steps).for_each(|(steps, &step)| steps[index] = step);
        self.codes.iter_mut().zip(&lane.codes).for_each(|(line, &code)| line[index] = code);
    }

    /// Takes out the last lane in use, and wipes it.
    pub fn pop(&mut self) -> Lane {
        let id = self.ids.pop().expect("empty pages are dropped");
        let index = self.ids.len();
        Lane {
            id,
            steps: self.steps.iter_mut().map(|steps| std::mem::take(&mut steps[index])).collect(),
            codes: self.codes.iter_mut().map(|line| std::mem::take(&mut line[index])).collect(),
        }
    }

    /// Asks memory for what a scan of this page reads first.
    pub fn prefetch(&self) {
        self.codes.iter().take(PREFETCH_LINES).for_each(|line| prefetch(line));
        let numbers = self.steps.iter().chain([&self.margins]).flatten();
        numbers.step_by(size_of::<Line>() / size_of::<f32>()).for_each(|number| prefetch(number));
    }

    /// The length of each probe's projection on each lane's class.
    pub fn projections<const N: usize>(&self, probes: &[Vec<f32>; N]) -> [[f32; LANES]; N] {
        vectorized(
            #[inline(always)]
            |fused| {
                let mut energies = [[0.0f32; LANES]; N];
                for (lines, steps) in self.codes.chunks_exact(probes[0].len()).zip(&self.steps) {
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
}

/// The product of each probe with one row of each lane's codes.
#[inline(always)]
fn products<const N: usize>(lines: &[Line], probes: &[Vec<f32>; N], fused: bool) -> [[f32; LANES]; N] {
    let probes = probes.each_ref().map(|probe| &probe[..lines.len()]);
    let mut sums = [[0.0; LANES]; N];
    for (column, line) in lines.iter().enumerate() {
        prefetch(std::ptr::from_ref(line).wrapping_add(PREFETCH_LINES));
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
