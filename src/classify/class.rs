//! One class: its samples, factored once so that a residual is one pass over them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, CowArray, Ix2};

use super::samples::Samples;
use super::{Ridge, linalg, simd};

/// The span of one person's samples. Immutable, and cheap to clone.
///
/// For `p` samples as the rows of `X`, it keeps the `p × p` matrix `W` with
/// `WᵀW = (XXᵀ + λI)⁻¹`, so that `r² = yᵀy − ‖WXy‖²`.
///
/// ```
/// use ndarray::array;
/// use rlrc::classify::{Class, Ridge};
///
/// let plane = Class::fit(array![[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]].view(), Ridge::PAPER);
/// assert!((plane.residual(array![0.0, 0.8, 0.6].view()) - 0.6).abs() < 1e-6);
/// ```
#[derive(Debug, Clone)]
pub struct Class(Arc<Factored>);

#[derive(Debug)]
struct Factored {
    serial: u64,
    ridge: Ridge,
    samples: Samples,
    whitener: Array2<f64>,
}

impl Class {
    /// Factors `samples`, one a row, each of unit length.
    pub fn fit(samples: ArrayView2<f32>, ridge: Ridge) -> Self {
        Self::factor(Samples::exact(samples), ridge)
    }

    /// As [`Class::fit`], in half the memory: each number is rounded to 16 bits. That moves a product with a
    /// unit probe by about 2e-6, which only a tiny ridge would magnify.
    pub fn fit_rounded(samples: ArrayView2<f32>, ridge: Ridge) -> Self {
        Self::factor(Samples::rounded(samples), ridge)
    }

    fn factor(samples: Samples, ridge: Ridge) -> Self {
        static FITTED: AtomicU64 = AtomicU64::new(0);
        let mut gram = samples.cross_products(&samples);
        gram.diag_mut().map_inplace(|square| *square += ridge.get());
        let whitener = linalg::whitener(gram.view());
        Self(Arc::new(Factored { serial: FITTED.fetch_add(1, Ordering::Relaxed), ridge, samples, whitener }))
    }

    /// The samples, one a row.
    pub fn samples(&self) -> CowArray<'_, f32, Ix2> {
        self.0.samples.to_array()
    }

    /// The length of each sample.
    pub fn dimensions(&self) -> usize {
        self.0.samples.dim().1
    }

    /// The ridge it was fitted with.
    pub fn ridge(&self) -> Ridge {
        self.0.ridge
    }

    /// The residual `r` of `probe` on this class; infinite if either holds a NaN.
    ///
    /// # Panics
    /// If the probe and the samples differ in length.
    pub fn residual(&self, probe: ArrayView1<f32>) -> f32 {
        assert_eq!(probe.len(), self.dimensions(), "the probe's length");
        self.regress(&Probe::new(probe)).squared_residual.sqrt() as f32
    }

    pub(super) fn regress(&self, probe: &Probe) -> Regression {
        self.regress_before(probe, self)
    }

    /// As [`Class::regress`], while memory is asked for the class that comes `next`.
    pub(super) fn regress_before(&self, probe: &Probe, next: &Self) -> Regression {
        simd::prefetch_all(next.0.whitener.as_slice().expect("stored by rows"));
        let mut products = vec![0.0; self.len()];
        self.0.samples.products(&probe.values, &mut products, &next.0.samples);
        let whitener = self.0.whitener.as_slice().expect("stored by rows");
        let explained: f64 = (whitener.chunks_exact(self.len().max(1)).zip(1..))
            .map(|(row, filled)| row[..filled].iter().zip(&products).map(|(w, c)| w * c).sum::<f64>().powi(2))
            .sum();
        Regression { products, squared_residual: remainder(probe.energy, explained) }
    }

    /// `Xᵀb` at the best `b`: the probe as this class would draw it. `regression` may come from a
    /// class that holds only some of the columns of `samples`.
    pub(super) fn predict(&self, regression: &Regression, samples: ArrayView2<f32>) -> Array1<f32> {
        let whitener = &self.0.whitener;
        let coefficients = whitener.t().dot(&whitener.dot(&ArrayView1::from(&regression.products)));
        let mut prediction = Array1::zeros(samples.ncols());
        for (sample, &coefficient) in samples.outer_iter().zip(&coefficients) {
            prediction.scaled_add(coefficient as f32, &sample);
        }
        prediction
    }

    /// `WX`, whose rows `q` give `r² = yᵀy − Σ (q·y)²`.
    pub(super) fn basis(&self) -> Array2<f64> {
        linalg::product(self.0.whitener.view(), self.samples().mapv(f64::from).view())
    }

    /// The longest rows of a [`basis`](Self::basis) whose rows are at right angles: the first, and any other
    /// whose squared length is above `least_weight`. It also returns the sum of the squared lengths of the rest.
    pub(super) fn leading_basis(&self, least_weight: f64) -> (Array2<f32>, f64) {
        // If `v` is an eigenvector of `WᵀW` with the eigenvalue `μ`, then `√μ vᵀX` is a row, of squared length `1 − λμ`.
        let (samples, whitener) = (self.samples(), self.0.whitener.view());
        let Some((values, vectors)) = linalg::eigen(linalg::product(whitener.t(), whitener).view()) else {
            return (Array2::from_elem((1, self.dimensions()), f32::NAN), 0.0);
        };
        let weights = values.mapv(|value| 1.0 - self.ridge().get() * value);
        let kept = weights.iter().filter(|&&weight| weight > least_weight).count().max(1);
        let mut basis = Array2::zeros((kept, self.dimensions()));
        for (mut row, rank) in basis.outer_iter_mut().zip((0..self.len()).rev()) {
            for (sample, coefficient) in samples.outer_iter().zip(vectors.row(rank)) {
                row.scaled_add((coefficient * values[rank].sqrt()) as f32, &sample);
            }
        }
        (basis, weights.iter().rev().skip(kept).sum())
    }

    /// Asks memory for the place that says where the class's numbers are.
    pub(super) fn prefetch(&self) {
        simd::prefetch_all(std::slice::from_ref(&*self.0));
    }

    /// The product of each of these samples with each of `other`'s.
    pub(super) fn cross_products(&self, other: &Self) -> Array2<f64> {
        self.0.samples.cross_products(&other.0.samples)
    }

    /// The number of samples.
    pub(super) fn len(&self) -> usize {
        self.0.samples.dim().0
    }

    /// Tells this fit from every other that the process has made.
    pub(super) fn serial(&self) -> u64 {
        self.0.serial
    }
}

/// A feature vector `y`, widened once for all the classes that it meets.
pub(super) struct Probe {
    values: Vec<f64>,
    /// `yᵀy`.
    pub energy: f64,
}

impl Probe {
    pub fn new(features: ArrayView1<f32>) -> Self {
        let values: Vec<f64> = features.iter().copied().map(f64::from).collect();
        let view = ArrayView1::from(&values);
        Self { energy: view.dot(&view), values }
    }
}

/// What regressing a probe on one class leaves behind.
pub(super) struct Regression {
    /// `Xy`.
    pub products: Vec<f64>,
    /// `r²`.
    pub squared_residual: f64,
}

/// `energy − explained`, never below zero. A NaN becomes the worst fit, where `max` would make it the best.
pub(super) fn remainder(energy: f64, explained: f64) -> f64 {
    let left = energy - explained;
    if left.is_nan() { f64::INFINITY } else { left.max(0.0) }
}
