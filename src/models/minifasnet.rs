//! Writes Minivision's two MiniFASNet checkpoints as ONNX.
//!
//! A checkpoint holds weights and no graph, so the layers are listed here. Each batch normalisation is folded
//! into the layer before it. The graph takes a `1 x 3 x 80 x 80` BGR picture with values from 0 to 255, and
//! gives the probabilities of three classes.

use std::collections::BTreeMap;

use ndarray::{Array1, Array2, Array4, ArrayD, Axis, Dimension, Ix1, Ix2, Ix4, Slice};

use super::PackError;
use super::checkpoint::{self, Tensor};
use super::manifest::{LivenessModel, LivenessNetwork, LivenessThresholds};
use super::onnx::{Graph, Model, Port};

/// The side of the networks' input, in pixels.
pub const LIVENESS_SIDE: usize = 80;

/// The files that they are installed as, in the order of the published ones.
pub(super) const FILES: [&str; 2] = ["liveness-near.onnx", "liveness-wide.onnx"];
/// The multiples of a face's box that they were trained on.
const CONTEXTS: [f64; 2] = [2.7, 4.0];
/// In clear pictures, prints seldom score over 0.02 and real faces seldom under 0.2. From `certain`, the mean
/// would reach `real` whatever the second network said.
const THRESHOLDS: LivenessThresholds =
    LivenessThresholds { spoof: 0.03, suspect: 0.15, real: 0.45, certain: 0.9 };

const INPUT: &str = "input";
const COLOURS: usize = 3;
const CLASSES: usize = 3;
/// PyTorch's default, which is added to each variance.
const EPSILON: f32 = 1e-5;
/// The networks were pruned to odd numbers of channels. Filling each layer up to a multiple of this with
/// zeros changes no result, and lets ONNX Runtime use its vector kernels, which saves a third of the time.
const CHANNEL_MULTIPLE: usize = 16;
/// Each stage's layer that halves the picture, and its residual blocks with their number.
const STAGES: [(&str, &str, usize); 3] =
    [("conv_23", "conv_3", 4), ("conv_34", "conv_4", 6), ("conv_45", "conv_5", 2)];

/// The networks' section of the manifest.
pub(super) fn description() -> LivenessModel {
    let networks =
        [0, 1].map(|index| LivenessNetwork { file: FILES[index].into(), context: CONTEXTS[index] });
    LivenessModel { networks, thresholds: THRESHOLDS }
}

/// Converts either published file.
pub(super) fn convert(published: &[u8]) -> Result<Vec<u8>, PackError> {
    let graph = Graph { name: "minifasnet".into(), ..Graph::default() };
    let graph = checkpoint::read(published).and_then(|weights| Converter { weights, graph }.finish());
    let graph = graph.ok_or_else(|| PackError::Model("MiniFASNet's file cannot be read".into()))?;
    Ok(Model::new(graph).to_bytes())
}

/// Each method that adds layers takes the name of its input, and returns the name of its output.
struct Converter<'a> {
    weights: BTreeMap<&'a str, Tensor<'a>>,
    graph: Graph,
}

impl Converter<'_> {
    fn finish(mut self) -> Option<Graph> {
        let mut value = self.block(INPUT, "conv1", 2)?;
        value = self.block(&value, "conv2_dw", 1)?;
        for (halving, residuals, count) in STAGES {
            value = self.bottleneck(&value, halving, 2)?;
            for index in 0..count {
                value = self.residual(&value, &format!("{residuals}.model.{index}"))?;
            }
        }
        value = self.block(&value, "conv_6_sep", 1)?;
        value = self.block(&value, "conv_6_dw", 1)?;
        let output = self.classifier(&value)?;
        self.graph.inputs = vec![Port::new(INPUT, &[1, COLOURS, LIVENESS_SIDE, LIVENESS_SIDE].map(Some))];
        self.graph.outputs = vec![Port::new(&output, &[1, CLASSES].map(Some))];
        Some(self.graph)
    }

    /// A bottleneck whose output is added to its input. In some, a gate first weighs each channel.
    fn residual(&mut self, input: &str, name: &str) -> Option<String> {
        let mut branch = self.bottleneck(input, name, 1)?;
        let gate = |part| format!("{name}.se_module.{part}");
        if self.tensor::<Ix4>(&gate("fc1.weight")).is_some() {
            let mut weights = self.apply("GlobalAveragePool", &[&branch]);
            for (layer, normalisation, activation) in [("fc1", "bn1", "Relu"), ("fc2", "bn2", "Sigmoid")] {
                weights = self.convolution(&weights, &gate(layer), &gate(normalisation), 1)?;
                weights = self.apply(activation, &[&weights]);
            }
            branch = self.apply("Mul", &[&branch, &weights]);
        }
        Some(self.apply("Add", &[input, &branch]))
    }

    fn bottleneck(&mut self, input: &str, name: &str, stride: usize) -> Option<String> {
        let mixed = self.block(input, &format!("{name}.conv"), 1)?;
        let filtered = self.block(&mixed, &format!("{name}.conv_dw"), stride)?;
        self.block(&filtered, &format!("{name}.project"), 1)
    }

    /// A convolution with its normalisation, and its activation if it has one.
    fn block(&mut self, input: &str, name: &str, stride: usize) -> Option<String> {
        let output = self.convolution(input, &format!("{name}.conv"), &format!("{name}.bn"), stride)?;
        let Some(slopes) = self.tensor::<Ix1>(&format!("{name}.prelu.weight")) else { return Some(output) };
        let slopes = self.constant(slopes.insert_axis(Axis(1)).insert_axis(Axis(2)), 1);
        Some(self.apply("PRelu", &[&output, &slopes]))
    }

    fn convolution(
        &mut self,
        input: &str,
        layer: &str,
        normalisation: &str,
        stride: usize,
    ) -> Option<String> {
        let mut filters: Array4<f32> = self.tensor(&format!("{layer}.weight"))?;
        let (gains, biases) = self.normalisation(normalisation)?;
        filters.outer_iter_mut().zip(&gains).for_each(|(mut filter, &gain)| filter *= gain);
        let (count, channels, side, _) = filters.dim();
        let groups = if channels == 1 { count.next_multiple_of(CHANNEL_MULTIPLE) } else { 1 };
        // A 3x3 filter keeps the picture's size. The one larger filter covers all that is left of the picture.
        let padding = usize::from(side == 3);
        let filters = self.constant(filters, if channels > COLOURS { 2 } else { 1 });
        let (biases, output) = (self.constant(biases, 1), self.next_name());
        let geometry = [("strides", &[stride; 2][..]), ("pads", &[padding; 4])];
        self.graph.apply("Conv", &[input, &filters, &biases], &output, &geometry);
        self.graph.nodes.last_mut()?.set("group", groups);
        Some(output)
    }

    /// Two linear layers with a normalisation between them, which together are one.
    fn classifier(&mut self, input: &str) -> Option<String> {
        let first: Array2<f32> = self.tensor("linear.weight")?;
        let second = self.tensor::<Ix2>("prob.weight")?;
        let (gains, biases) = self.normalisation("bn")?;
        let weights = self.constant((&second * &gains).dot(&first).reversed_axes(), 0);
        let biases = self.constant(second.dot(&biases), 0);
        let features = self.apply("Flatten", &[input]);
        let logits = self.apply("Gemm", &[&features, &weights, &biases]);
        Some(self.apply("Softmax", &[&logits]))
    }

    /// A batch normalisation as a gain and a bias for each channel.
    fn normalisation(&self, name: &str) -> Option<(Array1<f32>, Array1<f32>)> {
        let part = |part| self.tensor::<Ix1>(&format!("{name}.{part}"));
        let gains = part("weight")? / (part("running_var")? + EPSILON).sqrt();
        let biases = part("bias")? - &gains * part("running_mean")?;
        Some((gains, biases))
    }

    fn tensor<D: Dimension>(&self, name: &str) -> Option<ndarray::Array<f32, D>> {
        let tensor = self.weights.get(&*format!("module.{name}"))?;
        ArrayD::from_shape_vec(&tensor.shape[..], tensor.values()).ok()?.into_dimensionality().ok()
    }

    /// Adds a constant whose first `channel_axes` axes are filled up to [`CHANNEL_MULTIPLE`].
    fn constant<D: Dimension>(&mut self, values: ndarray::Array<f32, D>, channel_axes: usize) -> String {
        let mut shape = values.shape().to_vec();
        shape[..channel_axes].iter_mut().for_each(|side| *side = side.next_multiple_of(CHANNEL_MULTIPLE));
        let mut padded = ArrayD::zeros(&shape[..]);
        padded.slice_each_axis_mut(|axis| Slice::from(..values.len_of(axis.axis))).assign(&values);
        let name = format!("constant_{}", self.graph.constants.len());
        self.graph.constant::<f32>(&name, &shape, &Vec::from_iter(padded))
    }

    fn apply(&mut self, operator: &str, inputs: &[&str]) -> String {
        let output = self.next_name();
        self.graph.apply(operator, inputs, &output, &[])
    }

    fn next_name(&self) -> String {
        format!("value_{}", self.graph.nodes.len())
    }
}
