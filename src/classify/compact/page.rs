//! Classes of one rank, interleaved so that each takes one lane of the processor's vectors.

use crate::classify::ClassId;

/// Classes on a page. Their codes for one place in a basis make a *line*, which fills whole cache lines.
pub(super) const LANES: usize = 64;

/// One class's basis, rounded to codes of type `C`.
pub(in crate::classify) struct Lane<C> {
    pub id: ClassId,
    /// What is added to the estimate for a unit probe, to allow for what the codes lack.
    pub allowance: f32,
    /// For each row of the basis, what a difference of one between two codes is worth.
    pub steps: Vec<f32>,
    /// Row after row.
    pub codes: Vec<C>,
}

/// The fields of up to [`LANES`] lanes. Those in use come first.
#[derive(Clone)]
pub(super) struct Page<C> {
    pub ids: Vec<ClassId>,
    pub allowances: [f32; LANES],
    pub steps: Vec<[f32; LANES]>,
    pub lines: Vec<[C; LANES]>,
}

impl<C: Copy + Default> Page<C> {
    pub fn new(rank: usize, lines: usize) -> Self {
        Self {
            ids: Vec::with_capacity(LANES),
            allowances: [0.0; LANES],
            steps: vec![[0.0; LANES]; rank],
            lines: vec![[C::default(); LANES]; lines],
        }
    }

    /// Overwrites a lane in use, or fills the first free one.
    pub fn set(&mut self, index: usize, lane: &Lane<C>) {
        match self.ids.get_mut(index) {
            Some(id) => *id = lane.id,
            None => self.ids.push(lane.id),
        }
        self.allowances[index] = lane.allowance;
        self.steps.iter_mut().zip(&lane.steps).for_each(|(steps, &step)| steps[index] = step);
        self.lines.iter_mut().zip(&lane.codes).for_each(|(line, &code)| line[index] = code);
    }

    /// Takes out the last lane in use, and wipes it.
    pub fn pop(&mut self) -> Lane<C> {
        let id = self.ids.pop().expect("empty pages are dropped");
        let index = self.ids.len();
        Lane {
            id,
            allowance: std::mem::take(&mut self.allowances[index]),
            steps: self.steps.iter_mut().map(|steps| std::mem::take(&mut steps[index])).collect(),
            codes: self.lines.iter_mut().map(|line| std::mem::take(&mut line[index])).collect(),
        }
    }
}
