//! Turns an ONNX graph into layers, if it holds nothing else than they compute.

use std::collections::HashMap;

use ndarray::{Array1, Array2, ArrayView};

use super::Precision;
use super::dense::{Dense, Window};
use super::depthwise::Depthwise;
use super::tensor::{Floats, LINE};
use super::whole::Whole;
use crate::models::onnx::{Graph, Node, Tensor};

/// The layers in order. Value zero is the input, and value `n` is the output of the `n`th layer.
/// The last value is the network's output.
pub struct Plan {
    pub layers: Vec<Layer>,
}

pub struct Layer {
    pub operation: Operation,
    pub inputs: Vec<usize>,
}

pub enum Operation {
    Dense(Dense),
    Depthwise(Depthwise),
    Whole(Whole),
    Add,
    Scale,
}

/// What is known of a value before the network runs.
#[derive(Clone, Copy)]
struct Value {
    number: usize,
    channels: usize,
}

struct Planner<'a> {
    graph: &'a Graph,
    precision: Precision,
    lanes: usize,
    values: HashMap<&'a str, Value>,
    layers: Vec<Layer>,
}

impl Plan {
    /// Lays the weights out for vectors of `lanes` floats.
    pub fn new(graph: &Graph, precision: Precision, lanes: usize) -> Option<Self> {
        let input = (graph.inputs.first()?.name.as_str(), Value { number: 0, channels: 3 });
        let mut planner = Planner { graph, precision, lanes, values: [input].into(), layers: Vec::new() };
        for node in &graph.nodes {
            // An activation has become part of the layer before it.
            if !planner.values.contains_key(node.outputs.first()?.as_str()) {
                planner.add(node)?;
            }
        }
        let output = planner.values.get(graph.outputs.first()?.name.as_str())?;
        (output.number == planner.layers.len()).then_some(Self { layers: planner.layers })
    }

    /// Whether any layer needs a value once `done` of them have run.
    pub fn needs(&self, value: usize, done: usize) -> bool {
        self.layers[done..].iter().any(|layer| layer.inputs.contains(&value))
    }
}

impl<'a> Planner<'a> {
    fn add(&mut self, node: &'a Node) -> Option<()> {
        let inputs = Vec::from_iter(node.inputs.iter().map_while(|name| self.values.get(name.as_str())));
        let (&input, numbers) = (*inputs.first()?, inputs.iter().map(|value| value.number).collect());
        let (mut output, mut channels) = (node.outputs.first()?, input.channels);
        let operation = match node.operator.as_str() {
            "Identity" | "Flatten" => {
                self.values.insert(output, input);
                return Some(());
            }
            "Gemm" if node.integers("transB") != [1] => {
                let (weights, biases) =
                    (self.constant(node, 1)?, Array1::from(self.constant(node, 2)?.floats()));
                let weights = Array2::from_shape_vec((channels, biases.len()), weights.floats()).ok()?;
                channels = biases.len();
                Operation::Whole(Whole::Linear { weights, biases })
            }
            "Conv" | "Gemm" => {
                let biases: Floats = self.constant(node, 2)?.floats().into_iter().collect();
                channels = Some(biases.len()).filter(|channels| channels.is_multiple_of(LINE))?;
                let slopes;
                (output, slopes) = self.activation(output, channels)?;
                self.convolution(node, input.channels, [biases, slopes])?
            }
            "Add" if inputs.len() == 2 => Operation::Add,
            "Mul" if inputs.len() == 2 => Operation::Scale,
            "GlobalAveragePool" => Operation::Whole(Whole::Mean),
            "Sigmoid" => Operation::Whole(Whole::Sigmoid),
            "Softmax" => Operation::Whole(Whole::Softmax),
            _ => return None,
        };
        self.layers.push(Layer { operation, inputs: numbers });
        self.values.insert(output, Value { number: self.layers.len(), channels });
        Some(())
    }

    fn convolution(&self, node: &Node, inputs: usize, biases_and_slopes: [Floats; 2]) -> Option<Operation> {
        let weights = self.constant(node, 1)?;
        let shape = Vec::from_iter(weights.shape.iter().map(|&side| side as usize));
        let (window, [outputs, seen, pixels]) = match shape[..] {
            [outputs, seen, side, _] => {
                let (stride, border) = (*node.integers("strides").first()?, *node.integers("pads").first()?);
                (Window { side, stride, border }, [outputs, seen, side * side])
            }
            [outputs, depth] => (Window::POINT, [outputs, inputs, depth / inputs]),
            _ => return None,
        };
        // ONNX keeps each channel's pixels together, and the layers each pixel's channels.
        let values = weights.floats();
        let reordered =
            ArrayView::from_shape([outputs, seen, pixels], &values).ok()?.permuted_axes([0, 2, 1]);
        let weights =
            Array2::from_shape_vec((outputs, seen * pixels), reordered.iter().copied().collect()).ok()?;
        Some(if seen == inputs {
            Operation::Dense(Dense::new(
                window,
                weights.view(),
                biases_and_slopes,
                self.precision,
                self.lanes,
            ))
        } else if window.border == 0 {
            let [biases, slopes] = biases_and_slopes;
            let layer =
                Whole::WeightedSum { weights: weights.reversed_axes(), biases: biases.to_vec().into() };
            slopes.iter().all(|&slope| slope == 1.0).then_some(Operation::Whole(layer))?
        } else {
            Operation::Depthwise(Depthwise::new(window, weights.view(), biases_and_slopes, self.lanes)?)
        })
    }

    /// The name of a convolution's `output` after any activation, and the slope that gives its negative values.
    fn activation(&self, output: &'a String, channels: usize) -> Option<(&'a String, Floats)> {
        let level = |slope| std::iter::repeat_n(slope, channels).collect();
        let users = Vec::from_iter(self.graph.nodes.iter().filter(|node| node.inputs.contains(output)));
        Some(match users[..] {
            [user] if user.operator == "Relu" => (user.outputs.first()?, level(0.0)),
            [user] if user.operator == "PRelu" => {
                (user.outputs.first()?, self.constant(user, 1)?.floats().into_iter().collect())
            }
            _ => (output, level(1.0)),
        })
    }

    fn constant(&self, node: &Node, input: usize) -> Option<&'a Tensor> {
        let name = node.inputs.get(input)?;
        self.graph.constants.iter().find(|constant| constant.name == *name)
    }
}
