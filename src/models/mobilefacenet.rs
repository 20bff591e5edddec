//! Writes Espressif's MobileFaceNet as ONNX in f32.
//!
//! The published file is a short header and a FlatBuffer whose tables mirror ONNX's messages. Its tensors hold
//! integers, each to be multiplied by a power of two. The graph takes a `1 x 3 x 112 x 112` chip.

use super::PackError;
use super::flatbuffer::Table;
use super::onnx::{Graph, Model, Port};

const HEADER_BYTES: usize = 16;
const INPUT_SHAPE: [usize; 4] = [1, 3, 112, 112];
const OUTPUT_SHAPE: [usize; 2] = [1, 512];
/// Filters are stored interleaved, this many at a time.
const FILTER_BLOCK: usize = 16;
/// A tensor's bytes are stored in blocks of this size.
const DATA_BLOCK_BYTES: usize = 16;

// Field numbers, from `espdl.fbs` in Espressif's esp-dl.
const MODEL_GRAPH: usize = 7;
const GRAPH_NODES: usize = 0;
const GRAPH_TENSORS: usize = 2;
const NODE_INPUTS: usize = 0;
const NODE_OUTPUTS: usize = 1;
const NODE_OPERATOR: usize = 3;
const NODE_ATTRIBUTES: usize = 5;
const ATTRIBUTE_NAME: usize = 0;
const ATTRIBUTE_INTEGER: usize = 5;
const ATTRIBUTE_INTEGERS: usize = 11;
const TENSOR_SHAPE: usize = 0;
const TENSOR_TYPE: usize = 1;
const TENSOR_NAME: usize = 6;
const TENSOR_DATA: usize = 8;
const TENSOR_EXPONENTS: usize = 13;

// The values of `TENSOR_TYPE` that the file uses.
const INT8: i32 = 3;
const INT32: i32 = 6;

/// Converts the published file.
pub(super) fn convert(published: &[u8]) -> Result<Vec<u8>, PackError> {
    let graph = published.get(HEADER_BYTES..).and_then(Table::root).and_then(read_graph);
    let graph = graph.ok_or_else(|| PackError::Model("MobileFaceNet's file cannot be read".into()))?;
    Ok(Model::new(graph).to_bytes())
}

fn read_graph(model: Table) -> Option<Graph> {
    let source = model.table(MODEL_GRAPH)?;
    let tensors = source.tables(GRAPH_TENSORS)?;
    let mut graph = Graph { name: "mobilefacenet".into(), ..Graph::default() };
    for node in source.tables(GRAPH_NODES)? {
        add_node(&mut graph, node, &tensors)?;
    }
    graph.inputs = vec![Port::new(graph.nodes.first()?.inputs.first()?, &INPUT_SHAPE.map(Some))];
    graph.outputs = vec![Port::new(graph.nodes.last()?.outputs.first()?, &OUTPUT_SHAPE.map(Some))];
    Some(graph)
}

fn add_node(graph: &mut Graph, node: Table, tensors: &[Table]) -> Option<()> {
    let (inputs, output) = (node.texts(NODE_INPUTS)?, *node.texts(NODE_OUTPUTS)?.first()?);
    let tensor = |input: usize| {
        let name = *inputs.get(input)?;
        Tensor::read(name, *tensors.iter().find(|tensor| tensor.text(TENSOR_NAME) == Some(name))?)
    };
    let attribute = |name| {
        node.tables(NODE_ATTRIBUTES)?.into_iter().find(|found| found.text(ATTRIBUTE_NAME) == Some(name))
    };
    match node.text(NODE_OPERATOR)? {
        "Conv" => {
            let groups = i64::from_le_bytes(attribute("group")?.scalar(ATTRIBUTE_INTEGER)?) as usize;
            tensor(1)?.into_filters(groups > 1)?.add_to(graph);
            tensor(2)?.add_to(graph);
            let list = |name| Some(sizes(attribute(name)?.integers(ATTRIBUTE_INTEGERS)?));
            let (kernel, strides, pads) = (list("kernel_shape")?, list("strides")?, list("pads")?);
            let geometry = [("kernel_shape", &kernel[..]), ("strides", &strides), ("pads", &pads)];
            graph.apply("Conv", &inputs, output, &geometry);
            graph.nodes.last_mut()?.set("group", groups);
        }
        "Gemm" => {
            let mut weights = tensor(1)?.into_filters(false)?;
            weights.shape.truncate(2);
            weights.add_to(graph);
            tensor(2)?.add_to(graph);
            graph.apply("Gemm", &inputs, output, &[]);
            graph.nodes.last_mut()?.set("transB", 1);
        }
        "PRelu" => {
            tensor(1)?.add_to(graph);
            graph.apply("PRelu", &inputs, output, &[]);
        }
        // Espressif's kernels keep channels last, and this node puts them first, where ONNX always has them.
        "Transpose" => _ = graph.apply("Identity", &inputs, output, &[]),
        operator @ ("Add" | "Flatten") => _ = graph.apply(operator, &inputs, output, &[]),
        _ => return None,
    }
    Some(())
}

/// A constant of the network, as real numbers.
struct Tensor<'a> {
    name: &'a str,
    shape: Vec<usize>,
    values: Vec<f32>,
}

impl<'a> Tensor<'a> {
    fn read(name: &'a str, table: Table) -> Option<Self> {
        let shape = sizes(table.integers(TENSOR_SHAPE)?);
        let bytes = table.vector(TENSOR_DATA, DATA_BLOCK_BYTES)?;
        let integers: Vec<i32> = match i32::from_le_bytes(table.scalar(TENSOR_TYPE)?) {
            INT8 => bytes.iter().map(|byte| byte.cast_signed().into()).collect(),
            INT32 => bytes.as_chunks().0.iter().copied().map(i32::from_le_bytes).collect(),
            _ => return None,
        };
        let step = 2f32.powi(*table.integers(TENSOR_EXPONENTS)?.first()? as i32);
        let values = integers.get(..shape.iter().product())?.iter().map(|&value| value as f32 * step);
        Some(Self { name, shape, values: values.collect() })
    }

    /// Reorders weights from `[filter / 16][row][column][channel][filter % 16]` to ONNX's
    /// `[filter][channel][row][column]`. The shape of a `depthwise` layer lists its filters as channels.
    fn into_filters(self, depthwise: bool) -> Option<Self> {
        let [rows, columns, third, fourth] = self.shape[..] else { return None };
        let (channels, filters) = if depthwise { (fourth, third) } else { (third, fourth) };
        let blocks = [filters / FILTER_BLOCK, rows, columns, channels, FILTER_BLOCK];
        let stored = ndarray::ArrayView::from_shape(blocks, &self.values).ok()?;
        let values = stored.permuted_axes([0, 4, 3, 1, 2]).iter().copied().collect();
        Some(Self { name: self.name, shape: vec![filters, channels, rows, columns], values })
    }

    fn add_to(&self, graph: &mut Graph) {
        graph.constant(self.name, &self.shape, &self.values);
    }
}

fn sizes(integers: Vec<i64>) -> Vec<usize> {
    integers.into_iter().map(|size| size as usize).collect()
}
