//! A class's samples, as given or at two bytes a number.

use ndarray::{Array2, ArrayView2, CowArray, Ix2};

use super::simd;

/// Vectors of one length, one a row.
#[derive(Debug)]
pub(super) enum Samples {
    Exact(Array2<f32>),
    /// Each number is `step` times its code.
    Rounded {
        codes: Array2<i16>,
        step: f32,
    },
}

impl Samples {
    pub fn exact(samples: ArrayView2<f32>) -> Self {
        Self::Exact(samples.as_standard_layout().into_owned())
    }

    /// Rounds each number to one of 65,535 levels between the largest and its negative.
    pub fn rounded(samples: ArrayView2<f32>) -> Self {
        let samples = samples.as_standard_layout();
        // Positive numbers have the order of their bits. A NaN has the highest, and so is not lost.
        let largest = f32::from_bits(samples.fold(0, |largest, value| value.abs().to_bits().max(largest)));
        let step = largest / f32::from(i16::MAX);
        let per_step = step.recip();
        Self::Rounded { codes: samples.mapv(|value| simd::nearest_integer(value * per_step)), step }
    }

    /// The number of samples, and their length.
    pub fn dim(&self) -> (usize, usize) {
        match self {
            Self::Exact(samples) => samples.dim(),
            Self::Rounded { codes, .. } => codes.dim(),
        }
    }

    /// The samples in single precision.
    pub fn to_array(&self) -> CowArray<'_, f32, Ix2> {
        match self {
            Self::Exact(samples) => samples.view().into(),
            Self::Rounded { codes, step } => codes.mapv(|code| f32::from(code) * step).into(),
        }
    }

    /// Sets `out` to the product of each sample with `vector`. `next` is asked of memory meanwhile.
    pub fn products(&self, vector: &[f64], out: &mut [f64], next: &Self) {
        let next = match next {
            Self::Exact(samples) => samples.as_ptr().cast(),
            Self::Rounded { codes, .. } => codes.as_ptr().cast(),
        };
        match self {
            Self::Exact(samples) => simd::products_before(numbers(samples), vector, out, next),
            Self::Rounded { codes, step } => {
                simd::products_before(numbers(codes), vector, out, next);
                out.iter_mut().for_each(|product| *product *= f64::from(*step));
            }
        }
    }

    /// The product of each of these samples with each of `other`'s.
    pub fn cross_products(&self, other: &Self) -> Array2<f64> {
        let widened = match self {
            Self::Exact(samples) => samples.mapv(f64::from),
            Self::Rounded { codes, step } => codes.mapv(|code| f64::from(code) * f64::from(*step)),
        };
        let mut products = Array2::zeros((widened.nrows(), other.dim().0));
        for (sample, mut out) in
            numbers(&widened).chunks_exact(widened.ncols()).zip(products.outer_iter_mut())
        {
            other.products(sample, out.as_slice_mut().expect("stored by rows"), other);
        }
        products
    }
}

fn numbers<T>(rows: &Array2<T>) -> &[T] {
    rows.as_slice().expect("stored by rows")
}
