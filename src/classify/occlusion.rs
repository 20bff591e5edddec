//! Finds the part of a pixel probe that something covers, so that it can be left out.
//!
//! A least-squares fit to the whole face bends towards the scarf, and then cannot tell it from the
//! face. So each half of the picture is fitted alone. The half that some class fits best is trusted,
//! that class predicts the rest, and connected regions that it predicts badly are dropped.

use ndarray::{Array1, Array2, ArrayView1, ArrayViewMut1, Axis};

use super::subspaces::Subspaces;
use super::{Class, ClassId, FirstPass};

/// The picture is judged in up to this many regions a side.
const GRID: usize = 8;
/// A region fits badly when its mean squared error is this many times the trusted half's.
const BAD_FIT: f32 = 4.0;
/// A region is dropped when at least this many of the nine around and including it fit badly.
const BAD_NEIGHBOURS: usize = 4;
/// A half of a unit-length probe with less variation than this is flat, and says nothing.
const MIN_CONTRAST: f64 = 1e-7;
/// A mean squared error, in a unit-length probe, that is never a bad fit.
const NEGLIGIBLE_ERROR: f32 = 1e-8;

/// Every class again, on the top, bottom, left and right halves of the picture.
#[derive(Clone)]
pub(super) struct Halves {
    side: usize,
    halves: [Half; 4],
}

#[derive(Clone)]
struct Half {
    pixels: Vec<usize>,
    subspaces: Subspaces,
}

/// The pixels of one probe that count: never fewer than the trusted half.
pub(super) struct Uncovered {
    pixels: Vec<usize>,
    suggested: Vec<ClassId>,
}

impl Halves {
    pub fn new(dimensions: usize) -> Self {
        let side = dimensions.isqrt();
        assert!(side > 1 && side * side == dimensions, "the robust mode needs a square picture");
        let half = |holds: &dyn Fn(usize) -> bool| Half {
            pixels: (0..dimensions).filter(|&pixel| holds(pixel)).collect(),
            subspaces: Subspaces::new(FirstPass::WholeBasis, dimensions),
        };
        let middle = side / 2;
        let halves = [
            half(&|pixel| pixel / side < middle),
            half(&|pixel| pixel / side >= middle),
            half(&|pixel| pixel % side < middle),
            half(&|pixel| pixel % side >= middle),
        ];
        Self { side, halves }
    }

    pub fn insert(&mut self, id: ClassId, class: &Class) {
        for half in &mut self.halves {
            let samples = columns(class, &half.pixels);
            half.subspaces.add(half.subspaces.prepare(id, Class::fit(samples.view(), class.ridge())));
        }
    }

    pub fn remove(&mut self, id: ClassId) {
        self.halves.iter_mut().for_each(|half| half.subspaces.remove(id));
    }

    /// What is left of `probe` without its covered regions, with the `size` classes nearest to its
    /// trusted half. `None` if nothing is covered.
    pub fn uncovered(&self, probe: ArrayView1<f32>, whole: &Subspaces, size: usize) -> Option<Uncovered> {
        let fits = self.halves.iter().filter_map(|half| {
            // Against contrast and not energy: any class fits a flat or black half well.
            let contrast =
                Some(self.contrast(probe, &half.pixels)).filter(|&contrast| contrast > MIN_CONTRAST)?;
            let part = probe.select(Axis(0), &half.pixels).insert_axis(Axis(0));
            let (_, listed) = half.subspaces.shortlists(part.view(), size).pop()?;
            Some((listed.first()?.regression.squared_residual / contrast, half, listed))
        });
        let (_, trusted, listed) = fits.min_by(|a, b| a.0.total_cmp(&b.0))?;

        let best = &listed[0];
        let prediction =
            best.class.predict(&best.regression, whole.classes().get(&best.id)?.samples().view());
        let errors = (prediction - probe).mapv_into(|error| error * error);
        let usual = errors.select(Axis(0), &trusted.pixels).mean()?.max(NEGLIGIBLE_ERROR);
        let region_errors = self.region_means(errors.view(), 0..probe.len());
        let covered = self.connected(&region_errors.map(|error| error > BAD_FIT * usual));

        let counts =
            |pixel: &usize| !covered[self.region(*pixel)] || trusted.pixels.binary_search(pixel).is_ok();
        let pixels: Vec<usize> = (0..probe.len()).filter(counts).collect();
        let suggested = listed.iter().map(|entry| entry.id).collect();
        (pixels.len() < probe.len()).then_some(Uncovered { pixels, suggested })
    }

    fn grid(&self) -> usize {
        // A region of one pixel would have no contrast.
        GRID.min(self.side / 2)
    }

    fn region(&self, pixel: usize) -> usize {
        let cell = |position| position * self.grid() / self.side;
        cell(pixel / self.side) * GRID + cell(pixel % self.side)
    }

    fn region_means(
        &self,
        values: ArrayView1<f32>,
        pixels: impl Iterator<Item = usize>,
    ) -> [f32; GRID * GRID] {
        let mut totals = [(0.0f32, 0.0f32); GRID * GRID];
        for pixel in pixels {
            let (sum, count) = &mut totals[self.region(pixel)];
            *sum += values[pixel];
            *count += 1.0;
        }
        totals.map(|(sum, count)| sum / count.max(1.0))
    }

    /// The energy of `pixels` about the means of their regions.
    fn contrast(&self, probe: ArrayView1<f32>, pixels: &[usize]) -> f64 {
        let means = self.region_means(probe, pixels.iter().copied());
        pixels.iter().map(|&pixel| f64::from(probe[pixel] - means[self.region(pixel)]).powi(2)).sum()
    }

    /// Clears lone bad regions and fills gaps among them: what covers a face is in one piece.
    fn connected(&self, bad: &[bool; GRID * GRID]) -> [bool; GRID * GRID] {
        let around =
            |cell: usize| [cell.saturating_sub(1), cell, cell + 1].map(|cell| cell.min(self.grid() - 1));
        std::array::from_fn(|region| {
            let rows = around(region / GRID).into_iter();
            let neighbours =
                rows.flat_map(|row| around(region % GRID).map(|column| bad[row * GRID + column]));
            neighbours.filter(|&bad| bad).count() >= BAD_NEIGHBOURS
        })
    }
}

impl Uncovered {
    /// The classes nearest to the trusted half, which the covering may have kept off the shortlist.
    pub fn suggested(&self) -> impl Iterator<Item = ClassId> {
        self.suggested.iter().copied()
    }

    /// `class` on these pixels alone.
    pub fn class(&self, class: &Class) -> Class {
        let mut samples = columns(class, &self.pixels);
        samples.outer_iter_mut().for_each(|sample| scale_to(1.0, sample));
        Class::fit(samples.view(), class.ridge())
    }

    /// `probe` on these pixels alone, at length `√(all / kept)`. That raises all its residuals alike:
    /// part of a face is weaker evidence than the whole, and must not pass a threshold more easily.
    pub fn probe(&self, probe: ArrayView1<f32>) -> Array1<f32> {
        let mut part = probe.select(Axis(0), &self.pixels);
        scale_to((probe.len() as f32 / self.pixels.len() as f32).sqrt(), part.view_mut());
        part
    }
}

/// `select` would copy column by column, and store the result that way.
fn columns(class: &Class, pixels: &[usize]) -> Array2<f32> {
    let samples = class.samples();
    Array2::from_shape_fn((samples.nrows(), pixels.len()), |(row, column)| samples[[row, pixels[column]]])
}

fn scale_to(length: f32, mut vector: ArrayViewMut1<f32>) {
    let current = vector.dot(&vector).sqrt();
    if current > 0.0 {
        vector *= length / current;
    }
}
