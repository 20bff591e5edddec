//! Turns YuNet's graph into layers.

use std::collections::HashMap;

use ndarray::{Array1, Array2, Array3, s};

use super::block::{Block, SHAPES, SIDE, STEM_RUN};
use super::map::{GAIN_BITS, MERGED_CHANNELS};
use super::rounding::{Convolution, FloatBlock, larger};
use crate::models::ChannelRanges;
use crate::models::onnx::{Graph, Node};
use crate::vision::cnn::layer::{self, Layer};

pub struct Plan {
    pub layers: Vec<Layer<Operation>>,
    pub outputs: Vec<Value>,
}

pub enum Operation {
    Block(Box<Block>),
    Pool,
    Merge(Box<[[u32; MERGED_CHANNELS]; 2]>),
}

/// What is known of a value before the network runs.
#[derive(Clone)]
pub struct Value {
    pub number: usize,
    /// The step of each channel.
    pub steps: Vec<f32>,
}

struct Planner<'a> {
    graph: &'a Graph,
    ranges: &'a ChannelRanges,
    highest_weight: f32,
    values: HashMap<&'a str, Value>,
    layers: Vec<Layer<Operation>>,
}

impl Plan {
    /// `ranges` must have been measured on this very graph, since the operators' attributes are taken on trust.
    pub fn new(graph: &Graph, ranges: &ChannelRanges, highest_weight: f32) -> Option<Self> {
        let input = (graph.inputs.first()?.name.as_str(), Value { number: 0, steps: vec![1.0; 3] });
        let mut planner =
            Planner { graph, ranges, highest_weight, values: [input].into(), layers: Vec::new() };
        for node in &graph.nodes {
            // What follows a block's first convolution has become part of the block.
            if let Some(input) = planner.values.get(node.inputs.first()?.as_str()) {
                let (name, value) = planner.add(node, input.clone())?;
                planner.values.insert(name, value);
            }
        }
        let outputs = graph.outputs.iter().map(|port| planner.values.remove(port.name.as_str()));
        Some(Self { outputs: outputs.collect::<Option<_>>()?, layers: planner.layers })
    }
}

impl<'a> Planner<'a> {
    /// Adds the layer that starts with `node`, and returns its output with that output's name.
    fn add(&mut self, node: &'a Node, input: Value) -> Option<(&'a str, Value)> {
        let (mut output, mut inputs) = (node.outputs.first()?, vec![input.number]);
        let (operation, steps) = match node.operator.as_str() {
            "Conv" => {
                let block;
                (block, output) = self.block(node, &input.steps)?;
                let (block, steps) = block.rounded(self.highest_weight);
                (Operation::Block(Box::new(block)), steps.to_vec())
            }
            "MaxPool" => (Operation::Pool, input.steps),
            // The sum that follows doubles the size as it goes.
            "Resize" => return Some((output, input)),
            "Add" => {
                let coarse = self.values.get(node.inputs.get(1)?.as_str())?;
                inputs.push(coarse.number);
                let addends = [input.steps, coarse.steps.clone()].map(Array1::from);
                let steps = addends.iter().fold(self.ranges.of(output)? / f32::from(u8::MAX), larger);
                let [fine, coarse] = addends.map(|addend| {
                    let gains =
                        (addend / &steps).mapv(|gain| (gain * (1 << GAIN_BITS) as f32).round() as u32);
                    gains.to_vec().try_into().ok()
                });
                (Operation::Merge(Box::new([fine?, coarse?])), steps.to_vec())
            }
            _ => return None,
        };
        Some((output, Value { number: layer::append(&mut self.layers, operation, inputs), steps }))
    }

    /// The block that starts with `first`, and the name of its output.
    fn block(&self, first: &'a Node, input_steps: &[f32]) -> Option<(FloatBlock, &'a String)> {
        let mut product = self.convolution(first)?;
        let (halves, channels) = (first.outputs.first()?, product.biases.len());
        let shape = Some([input_steps.len(), channels]).filter(|shape| SHAPES.contains(shape))?;
        let (filter, sums) = if shape == SHAPES[0] {
            product.weights = in_order_of_pixels(product.weights)?;
            (Convolution { weights: Array2::ones((channels, 1)), biases: Array1::zeros(channels) }, halves)
        } else {
            product.weights *= &ndarray::aview1(input_steps);
            let second = self.graph.only_user(halves)?;
            (self.convolution(second)?, second.outputs.first()?)
        };
        let (output, output_ranges) = match self.graph.only_user(sums) {
            Some(relu) => (relu.outputs.first()?, Some(self.ranges.of(relu.outputs.first()?)?)),
            None => (sums, None),
        };
        Some((
            FloatBlock { shape, product, half_ranges: self.ranges.of(halves)?, filter, output_ranges },
            output,
        ))
    }

    fn convolution(&self, node: &Node) -> Option<Convolution> {
        let (weights, biases) =
            (self.graph.input_of(node, 1)?.floats(), self.graph.input_of(node, 2)?.floats());
        let weights = Array2::from_shape_vec((biases.len(), weights.len() / biases.len()), weights).ok()?;
        Some(Convolution { weights, biases: biases.into() })
    }
}

/// ONNX keeps each colour's pixels together. The stem reads each row of its window as it lies in the picture.
fn in_order_of_pixels(weights: Array2<f32>) -> Option<Array2<f32>> {
    let channels = weights.nrows();
    let by_pixel = weights.into_shape_with_order((channels, 3, SIDE, SIDE)).ok()?.permuted_axes([0, 2, 3, 1]);
    let mut runs = Array3::zeros((channels, SIDE, STEM_RUN));
    runs.slice_mut(s![.., .., ..3 * SIDE]).assign(&by_pixel.to_shape((channels, SIDE, 3 * SIDE)).ok()?);
    runs.into_shape_with_order((channels, SIDE * STEM_RUN)).ok()
}
