//! Rounds a block's weights to integers, and chooses the steps of its halves and its outputs.

use ndarray::{Array1, Array2, ArrayView1, Axis};

use super::block::{Block, Filter, PERIOD, Product, WORD};
use crate::vision::cnn::simd::FRACTION_BITS;

/// A filter's weights are fractions of this.
const HALF_RANGE: f32 = 32768.0;
const HIGHEST_HALF: f32 = i16::MAX as f32;
/// A channel that never changes gets this step.
const LEAST_STEP: f32 = 1e-12;
/// A sum loses no more bits than this, so that its bias fits beside it.
const MAX_SHIFT: f32 = 12.0;

/// A convolution in floats. The weights have a row for each output channel.
pub struct Convolution {
    pub weights: Array2<f32>,
    pub biases: Array1<f32>,
}

/// A block in floats, with the largest magnitude that each channel must hold.
pub struct FloatBlock {
    pub shape: [usize; 2],
    /// Its weights are for inputs in steps.
    pub product: Convolution,
    pub half_ranges: Array1<f32>,
    pub filter: Convolution,
    /// There are none if the output is not rectified.
    pub output_ranges: Option<Array1<f32>>,
}

impl FloatBlock {
    /// The block in integers, and the step of each of its output channels.
    pub fn rounded(&self, highest_weight: f32) -> (Block, Array1<f32>) {
        let (product, half_steps) = self.rounded_product(highest_weight);
        let (filter, steps) = self.rounded_filter(&half_steps);
        (Block { shape: self.shape, product, filter }, steps)
    }

    fn rounded_product(&self, highest_weight: f32) -> (Product, Array1<f32>) {
        let Convolution { weights, biases } = &self.product;
        let least_half_steps = (&self.half_ranges / HIGHEST_HALF).mapv(|step| step.max(LEAST_STEP));
        let sum_steps = larger(
            weights.map_axis(Axis(1), magnitude) / highest_weight,
            &(&least_half_steps / MAX_SHIFT.exp2()),
        );
        let shifts = (least_half_steps / &sum_steps).mapv(|ratio| ratio.log2().ceil().max(0.0));
        // Half of what a shift drops is added first, so that it rounds.
        let biases = (biases / &sum_steps).round() + (&shifts - 1.0).exp2().floor();
        let weights = (weights / &sum_steps.view().insert_axis(Axis(1))).round();
        let words = weights.axis_chunks_iter(Axis(1), WORD).flatten();
        let product = Product {
            weights: words.map(|&weight| weight as i8).collect(),
            biases: biases.iter().map(|&bias| bias as i32).collect(),
            shifts: shifts.iter().map(|&shift| shift as i32).collect(),
        };
        (product, sum_steps * shifts.exp2())
    }

    fn rounded_filter(&self, half_steps: &Array1<f32>) -> (Filter, Array1<f32>) {
        let Convolution { weights, biases } = &self.filter;
        let fraction = self.output_ranges.as_ref().map_or(1.0, |_| (FRACTION_BITS as f32).exp2());
        // No partial sum may overflow, and no weight may reach one.
        let largest_sums = weights.abs().sum_axis(Axis(1)) * &self.half_ranges + biases.abs();
        let largest_weights = weights.map_axis(Axis(1), magnitude) * half_steps * HALF_RANGE;
        let mut sum_steps =
            (larger(largest_sums, &largest_weights) / HIGHEST_HALF).mapv(|step| step.max(LEAST_STEP));
        if let Some(ranges) = &self.output_ranges {
            sum_steps = larger(sum_steps, &(ranges / f32::from(u8::MAX) / fraction));
        }
        let weights = &weights.t() * &(half_steps / &sum_steps * HALF_RANGE);
        let repeated = |values: ArrayView1<f32>| {
            Vec::from_iter(values.iter().cycle().take(PERIOD).map(|value| value.round() as i16))
        };
        let filter = Filter {
            weights: weights.outer_iter().flat_map(repeated).collect(),
            biases: repeated((biases / &sum_steps + (fraction / 2.0).floor()).view()).into_iter().collect(),
            rectifies: self.output_ranges.is_some(),
        };
        (filter, sum_steps * fraction)
    }
}

fn magnitude(values: ArrayView1<f32>) -> f32 {
    values.fold(0.0, |largest, value| value.abs().max(largest))
}

/// The larger of each pair.
pub fn larger(mut values: Array1<f32>, others: &Array1<f32>) -> Array1<f32> {
    values.zip_mut_with(others, |value, &other| *value = value.max(other));
    values
}
