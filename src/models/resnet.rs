//! Writes dlib's ResNet-29 as ONNX, in f32 or quantised to int8.
//!
//! Both graphs take a `1 x 3 x 150 x 150` RGB chip with values from 0 to 255. The int8 graph brackets every
//! operator with `DequantizeLinear` and `QuantizeLinear`, which ONNX Runtime fuses into integer kernels.

use super::PackError;
use super::dlib::{Convolution, Network};
use super::onnx::{Graph, Model, Port};
use super::ranges::ActivationRanges;

const INPUT: &str = "chip";
const OUTPUT: &str = "embedding";
/// Starts the name of every value that has a range of its own.
const ACTIVATION: &str = "activation";
/// dlib divides its centred input by this.
const INPUT_DIVISOR: f32 = 256.0;

/// Builds the graph: in int8 if `ranges` are given.
pub(super) fn convert(network: &Network, ranges: Option<&ActivationRanges>) -> Result<Vec<u8>, PackError> {
    let Some((stem, blocks)) = network.convolutions.split_first().filter(|(stem, _)| stem.padding == 0)
    else {
        return Err(PackError::Model("the embedding network lacks an unpadded first convolution".into()));
    };
    let mut builder = Builder { graph: Graph { name: "resnet29".into(), ..Graph::default() }, ranges };
    let input = builder.store(INPUT, 3, network.side, ranges.map(|_| Scale { step: 1.0, zero: 0 }));
    let stem = builder.convolve(&input, &on_raw_pixels(stem, network.mean), "stem", true)?;
    let mut value = builder.pool("MaxPool", &stem, 3);
    for (index, [first, second]) in blocks.as_chunks().0.iter().enumerate() {
        value = builder.block(&value, first, second, &format!("block{:02}", index + 1))?;
    }
    let features = builder.load(&value);
    let mut graph = builder.graph;
    let pooled = graph.apply("GlobalAveragePool", &[&features], "pooled", &[]);
    let flat = graph.apply("Flatten", &[&pooled], "flat", &[]);
    let projection = graph.constant("projection", &[value.channels, network.dimensions], &network.projection);
    graph.apply("MatMul", &[&flat, &projection], OUTPUT, &[]);
    graph.inputs = vec![Port::new(INPUT, &[1, 3, network.side, network.side].map(Some))];
    graph.outputs = vec![Port::new(OUTPUT, &[1, network.dimensions].map(Some))];
    Ok(Model::new(graph).to_bytes())
}

/// The f32 graph, changed to output every activation that needs a range instead of the embedding.
pub fn with_activations_exposed(f32_graph: &[u8]) -> Result<Vec<u8>, PackError> {
    let mut model = Model::from_bytes(f32_graph)?;
    let values = model.graph.nodes.iter().flat_map(|node| &node.outputs);
    let activations = values.filter(|name| name.starts_with(ACTIVATION));
    model.graph.outputs = activations.map(|name| Port::new(name, &[None; 4])).collect();
    if model.graph.outputs.is_empty() {
        return Err(PackError::Model("only the fallback network, ResNet-29, is quantised".into()));
    }
    Ok(model.to_bytes())
}

/// Folds the input's normalisation into the first convolution, which is exact because that has no padding.
fn on_raw_pixels(stem: &Convolution, mean: [f32; 3]) -> Convolution {
    let [_, inputs, height, width] = stem.shape;
    let weights: Vec<f32> = stem.weights.iter().map(|weight| weight / INPUT_DIVISOR).collect();
    let response_to_mean = |filter: &[f32]| -> f32 {
        filter.chunks(height * width).zip(mean).map(|(plane, mean)| plane.iter().sum::<f32>() * mean).sum()
    };
    let filters = weights.chunks(inputs * height * width);
    let biases = filters.zip(&stem.biases).map(|(filter, bias)| bias - response_to_mean(filter)).collect();
    Convolution { weights, biases, ..*stem }
}

/// A byte `q` stands for `step * (q - zero)`.
#[derive(Clone, Copy)]
struct Scale {
    step: f32,
    zero: u8,
}

/// A square feature map: bytes if it has a scale, floats otherwise.
#[derive(Clone)]
struct Value {
    name: String,
    channels: usize,
    side: usize,
    scale: Option<Scale>,
}

struct Builder<'a> {
    graph: Graph,
    ranges: Option<&'a ActivationRanges>,
}

impl Builder<'_> {
    fn block(
        &mut self,
        input: &Value,
        first: &Convolution,
        second: &Convolution,
        name: &str,
    ) -> Result<Value, PackError> {
        let inner = self.convolve(input, first, &format!("{name}.inner"), true)?;
        let branch = self.convolve(&inner, second, &format!("{name}.branch"), false)?;
        let shortcut = if first.stride == 1 { input.clone() } else { self.pool("AveragePool", input, 2) };
        let (channels, side) = (branch.channels.max(shortcut.channels), branch.side.max(shortcut.side));
        let [left, right] = [branch, shortcut].map(|operand| {
            let padded = self.pad(operand, channels, side);
            self.load(&padded)
        });
        let sum = self.unique("sum");
        self.graph.apply("Add", &[&left, &right], &sum, &[]);
        self.activate(&sum, &format!("{name}.sum"), true, channels, side)
    }

    fn convolve(
        &mut self,
        input: &Value,
        layer: &Convolution,
        name: &str,
        relu: bool,
    ) -> Result<Value, PackError> {
        let [channels, _, kernel, _] = layer.shape;
        let source = self.load(input);
        let [weights, biases] = match input.scale {
            Some(scale) => self.quantised_parameters(layer, scale.step, name),
            None => [
                self.graph.constant(&format!("{name}.weights"), &layer.shape, &layer.weights),
                self.graph.constant(&format!("{name}.biases"), &[channels], &layer.biases),
            ],
        };
        let geometry: [(&str, &[usize]); 3] =
            [("kernel_shape", &[kernel; 2]), ("strides", &[layer.stride; 2]), ("pads", &[layer.padding; 4])];
        let response = self.unique("response");
        self.graph.apply("Conv", &[&source, &weights, &biases], &response, &geometry);
        let side = (input.side + 2 * layer.padding - kernel) / layer.stride + 1;
        self.activate(&response, name, relu, channels, side)
    }

    /// Symmetric int8 weights with a step for each filter, and biases in the unit of the products.
    fn quantised_parameters(&mut self, layer: &Convolution, input_step: f32, name: &str) -> [String; 2] {
        /// Keeps the bias of a filter that training switched off within 32 bits.
        const FINEST_STEP: f32 = 1e-6;
        let channels = layer.biases.len();
        let filters = layer.weights.chunks(layer.weights.len() / channels);
        let peak = |filter: &[f32]| filter.iter().fold(0f32, |peak, weight| peak.max(weight.abs()));
        let steps: Vec<f32> =
            filters.clone().map(|filter| (peak(filter) / f32::from(i8::MAX)).max(FINEST_STEP)).collect();
        let weights: Vec<i8> = filters
            .zip(&steps)
            .flat_map(|(filter, step)| filter.iter().map(move |weight| (weight / step).round() as i8))
            .collect();
        let units: Vec<f32> = steps.iter().map(|step| step * input_step).collect();
        let biases: Vec<i32> =
            layer.biases.iter().zip(&units).map(|(bias, unit)| (bias / unit).round() as i32).collect();
        let graph = &mut self.graph;
        let weights = [
            graph.constant(&format!("{name}.weights"), &layer.shape, &weights),
            graph.constant(&format!("{name}.weights.steps"), &[channels], &steps),
            graph.constant(&format!("{name}.weights.zeros"), &[channels], &vec![0i8; channels]),
        ];
        let biases = [
            graph.constant(&format!("{name}.biases"), &[channels], &biases),
            graph.constant(&format!("{name}.biases.steps"), &[channels], &units),
            graph.constant(&format!("{name}.biases.zeros"), &[channels], &vec![0i32; channels]),
        ];
        [weights, biases].map(|[values, steps, zeros]| {
            graph.apply("DequantizeLinear", &[&values, &steps, &zeros], &format!("{values}.float"), &[]);
            graph.nodes.last_mut().expect("a node was just added").set("axis", 0);
            format!("{values}.float")
        })
    }

    /// Names an activation. In int8 its range starts at zero if it is rectified, so quantising rectifies it.
    fn activate(
        &mut self,
        float: &str,
        name: &str,
        relu: bool,
        channels: usize,
        side: usize,
    ) -> Result<Value, PackError> {
        let name = format!("{ACTIVATION}.{name}");
        Ok(match self.ranges {
            Some(ranges) => {
                let (step, zero) = ranges.quantisation(&name)?;
                self.store(float, channels, side, Some(Scale { step, zero }))
            }
            None => {
                self.graph.apply(if relu { "Relu" } else { "Identity" }, &[float], &name, &[]);
                Value { name, channels, side, scale: None }
            }
        })
    }

    /// Pools with a stride of two and no padding.
    fn pool(&mut self, operator: &str, input: &Value, kernel: usize) -> Value {
        let (source, pooled) = (self.load(input), self.unique("pool"));
        self.graph.apply(
            operator,
            &[&source],
            &pooled,
            &[("kernel_shape", &[kernel; 2]), ("strides", &[2; 2])],
        );
        self.store(&pooled, input.channels, (input.side - kernel) / 2 + 1, input.scale)
    }

    /// Appends zeros to each axis, as dlib does to the smaller operand of a sum.
    fn pad(&mut self, value: Value, channels: usize, side: usize) -> Value {
        if (value.channels, value.side) == (channels, side) {
            return value;
        }
        let name = self.unique("padded");
        let widths = [0, 0, 0, 0, 0, channels - value.channels, side - value.side, side - value.side];
        let widths = self.graph.constant(
            &format!("{name}.widths"),
            &[widths.len()],
            &widths.map(|width| width as i64),
        );
        let filler = match value.scale {
            Some(scale) => self.graph.constant(&format!("{name}.filler"), &[], &[scale.zero]),
            None => self.graph.constant(&format!("{name}.filler"), &[], &[0f32]),
        };
        self.graph.apply("Pad", &[&value.name, &widths, &filler], &name, &[]);
        Value { name, channels, side, ..value }
    }

    /// The name of `value` as floats.
    fn load(&mut self, value: &Value) -> String {
        self.rescale("DequantizeLinear", &value.name, value.scale)
    }

    fn store(&mut self, float: &str, channels: usize, side: usize, scale: Option<Scale>) -> Value {
        Value { name: self.rescale("QuantizeLinear", float, scale), channels, side, scale }
    }

    fn rescale(&mut self, operator: &str, input: &str, scale: Option<Scale>) -> String {
        let Some(scale) = scale else { return input.into() };
        let output = self.unique(operator);
        let step = self.graph.constant(&format!("{output}.step"), &[], &[scale.step]);
        let zero = self.graph.constant(&format!("{output}.zero"), &[], &[scale.zero]);
        self.graph.apply(operator, &[input, &step, &zero], &output, &[])
    }

    /// A name for the output of the next node.
    fn unique(&self, role: &str) -> String {
        format!("{role}{}", self.graph.nodes.len())
    }
}
