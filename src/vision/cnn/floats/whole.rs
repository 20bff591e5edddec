//! Layers that sum a picture up in one pixel, and those that use such a pixel. They take little time.

use ndarray::{Array1, Array2, ArrayView2, Axis};

use super::tensor::Tensor;

pub enum Whole {
    /// The mean of the pixels.
    Mean,
    /// A depthwise convolution whose window is the whole picture. The weights have a row for each pixel.
    WeightedSum {
        weights: Array2<f32>,
        biases: Array1<f32>,
    },
    /// A fully connected layer of few outputs. The weights have a column for each.
    Linear {
        weights: Array2<f32>,
        biases: Array1<f32>,
    },
    Sigmoid,
    Softmax,
}

impl Whole {
    pub fn run(&self, input: &Tensor, output: &mut Tensor) {
        let shape = (input.rows * input.columns, input.channels);
        let pixels = ArrayView2::from_shape(shape, &input.values).expect("the shape gave the length");
        let result = match self {
            Self::Mean => pixels.sum_axis(Axis(0)) / pixels.nrows() as f32,
            Self::WeightedSum { weights, biases } => (weights * &pixels).sum_axis(Axis(0)) + biases,
            Self::Linear { weights, biases } => pixels.row(0).dot(weights) + biases,
            Self::Sigmoid => (1.0 + (-&pixels.row(0)).exp()).recip(),
            Self::Softmax => {
                let highest = pixels.fold(f32::MIN, |highest, &value| highest.max(value));
                let powers = (&pixels.row(0) - highest).exp();
                &powers / powers.sum()
            }
        };
        output.reshape(1, 1, result.len());
        output.values.copy_from_slice(&result.to_vec());
    }
}
