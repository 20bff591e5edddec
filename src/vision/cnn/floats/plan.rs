//! Turns an ONNX graph into layers, if it holds nothing else than they compute.

use std::collections::HashMap;

use ndarray::{Array1, Array2, ArrayView};

use super::dense::{Dense, Window};
use super::depthwise::Depthwise;
use super::tensor::{Floats, LINE};
use super::whole::Whole;
use crate::models::onnx::{Graph, Node};
use crate::vision::Precision;
use crate::vision::cnn::instructions::Instructions;
use crate::vision::cnn::layer::{self, Layer};

pub enum Operation {
    Dense(Dense),
    /// A dense layer, and the depthwise one that alone takes its output.
    Separable(Dense, Depthwise),
    Whole(Whole),
    Add,
    Scale,
}

enum Convolution {
    Dense(Dense),
    Depthwise(Depthwise),
    Whole(Whole),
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
    instructions: Instructions,
    values: HashMap<&'a str, Value>,
    layers: Vec<Layer<Operation>>,
}

/// The layers, with their weights laid out for `instructions`. The last gives the network's output.
pub fn layers(
    graph: &Graph,
    precision: Precision,
    instructions: Instructions,
) -> Option<Vec<Layer<Operation>>> {
    let input = (graph.inputs.first()?.name.as_str(), Value { number: 0, channels: 3 });
    let mut planner = Planner { graph, precision, instructions, values: [input].into(), layers: Vec::new() };
    for node in &graph.nodes {
        // An activation or a depthwise convolution has become part of the layer before it, so its input is no value.
        if planner.values.contains_key(node.inputs.first()?.as_str()) {
            planner.add(node)?;
        }
    }
    let output = planner.values.get(graph.outputs.first()?.name.as_str())?;
    (output.number == planner.layers.len()).then_some(planner.layers)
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
                    (self.graph.input_of(node, 1)?, Array1::from(self.graph.input_of(node, 2)?.floats()));
                let weights = Array2::from_shape_vec((channels, biases.len()), weights.floats()).ok()?;
                channels = biases.len();
                Operation::Whole(Whole::Linear { weights, biases })
            }
            "Conv" | "Gemm" => {
                let first;
                (first, output, channels) = self.convolution(node, channels)?;
                let next = self
                    .graph
                    .only_user(output)
                    .filter(|user| user.operator == "Conv" && user.integers("group") == [channels]);
                match (first, next.and_then(|next| self.convolution(next, channels))) {
                    (Convolution::Dense(dense), Some((Convolution::Depthwise(depthwise), last, _))) => {
                        output = last;
                        Operation::Separable(dense, depthwise)
                    }
                    (Convolution::Dense(dense), _) => Operation::Dense(dense),
                    (Convolution::Whole(layer), _) => Operation::Whole(layer),
                    (Convolution::Depthwise(_), _) => return None,
                }
            }
            "Add" if inputs.len() == 2 => Operation::Add,
            "Mul" if inputs.len() == 2 => Operation::Scale,
            "GlobalAveragePool" => Operation::Whole(Whole::Mean),
            "Sigmoid" => Operation::Whole(Whole::Sigmoid),
            "Softmax" => Operation::Whole(Whole::Softmax),
            _ => return None,
        };
        let number = layer::append(&mut self.layers, operation, numbers);
        self.values.insert(output, Value { number, channels });
        Some(())
    }

    /// A convolution with its activation, and the name and the channels of their output.
    fn convolution(&self, node: &'a Node, inputs: usize) -> Option<(Convolution, &'a String, usize)> {
        let biases: Floats = self.graph.input_of(node, 2)?.floats().into_iter().collect();
        let channels = Some(biases.len()).filter(|channels| channels.is_multiple_of(LINE))?;
        let (output, slopes) = self.activation(node.outputs.first()?, channels)?;
        Some((self.weighted(node, inputs, [biases, slopes])?, output, channels))
    }

    fn weighted(&self, node: &Node, inputs: usize, biases_and_slopes: [Floats; 2]) -> Option<Convolution> {
        let weights = self.graph.input_of(node, 1)?;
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
            Convolution::Dense(Dense::new(
                window,
                weights.view(),
                biases_and_slopes,
                self.precision,
                self.instructions,
            ))
        } else if window.border == 0 {
            let [biases, slopes] = biases_and_slopes;
            let layer =
                Whole::WeightedSum { weights: weights.reversed_axes(), biases: biases.to_vec().into() };
            slopes.iter().all(|&slope| slope == 1.0).then_some(Convolution::Whole(layer))?
        } else {
            Convolution::Depthwise(Depthwise::new(
                window,
                weights.view(),
                biases_and_slopes,
                self.instructions.lanes(),
            )?)
        })
    }

    /// The name of a convolution's `output` after any activation, and the slope that gives its negative values.
    fn activation(&self, output: &'a String, channels: usize) -> Option<(&'a String, Floats)> {
        let level = |slope| std::iter::repeat_n(slope, channels).collect();
        Some(match self.graph.only_user(output) {
            Some(user) if user.operator == "Relu" => (user.outputs.first()?, level(0.0)),
            Some(user) if user.operator == "PRelu" => {
                (user.outputs.first()?, self.graph.input_of(user, 1)?.floats().into_iter().collect())
            }
            _ => (output, level(1.0)),
        })
    }
}
