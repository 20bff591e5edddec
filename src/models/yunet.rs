//! Rewrites the published YuNet so that it takes any size and answers with one tensor for each stride.

use super::PackError;
use super::onnx::{Graph, Model, Node, Port};

/// The sides, in input pixels, of the cells of the three outputs.
pub const YUNET_STRIDES: [usize; 3] = [8, 16, 32];

/// The input's width and height are multiples of this.
pub const YUNET_SIDE_MULTIPLE: usize = 32;

/// Each output holds two logits (class, object), a box (x, y, log width, log height) and five points.
const YUNET_HEAD_CHANNELS: usize = 16;

const HEADS: [&str; 4] = ["cls", "obj", "bbox", "kps"];

/// Frees the input's height and width, and joins each stride's four heads into one.
///
/// A head is a pointwise and a depthwise convolution. Joined, they have sixteen channels, which suits
/// vector instructions, and the reshaping after them goes: in a small window those are much of the cost.
pub(super) fn convert(published: &[u8]) -> Result<Vec<u8>, PackError> {
    let mut model = Model::from_bytes(published)?;
    let graph = &mut model.graph;
    graph.inputs = vec![Port::new("input", &[Some(1), Some(3), None, None])];
    graph.outputs.clear();
    for stride in YUNET_STRIDES {
        let (mut pointwise, mut depthwise) = (Vec::new(), Vec::new());
        for head in HEADS {
            let last = remove_through_convolution(graph, &format!("{head}_{stride}"))?;
            pointwise.push(remove_through_convolution(graph, &last.inputs[0])?);
            depthwise.push(last);
        }
        let (mixed, output) = (format!("mixed_{stride}"), format!("head_{stride}"));
        let first = join(graph, &pointwise, &pointwise[0].inputs[0], &mixed)?;
        let mut second = join(graph, &depthwise, &mixed, &output)?;
        second.set("group", YUNET_HEAD_CHANNELS);
        graph.nodes.extend([first, second]);
        graph.outputs.push(Port::new(&output, &[Some(1), Some(YUNET_HEAD_CHANNELS), None, None]));
    }
    graph.constants.retain(|constant| graph.nodes.iter().any(|node| node.inputs.contains(&constant.name)));
    Ok(model.to_bytes())
}

/// Removes the nodes that lead to `value`, back to and including the nearest convolution, which it returns.
fn remove_through_convolution(graph: &mut Graph, value: &str) -> Result<Node, PackError> {
    let index = graph.nodes.iter().position(|node| node.outputs[0] == value).ok_or_else(|| missing(value))?;
    let node = graph.nodes.remove(index);
    if node.operator == "Conv" { Ok(node) } else { remove_through_convolution(graph, &node.inputs[0]) }
}

/// One convolution whose output channels are those of all `parts`.
fn join(graph: &mut Graph, parts: &[Node], input: &str, output: &str) -> Result<Node, PackError> {
    let mut joined = parts[0].clone();
    joined.inputs[0] = input.into();
    joined.outputs[0] = output.into();
    for (slot, role) in [(1, "weights"), (2, "biases")] {
        let (mut values, mut shape) = (Vec::new(), Vec::new());
        for name in parts.iter().map(|part| &part.inputs[slot]) {
            let tensor =
                graph.constants.iter().find(|tensor| &tensor.name == name).ok_or_else(|| missing(name))?;
            values.extend(tensor.floats());
            shape = tensor.shape.iter().map(|&side| side as usize).collect();
        }
        shape[0] = YUNET_HEAD_CHANNELS;
        joined.inputs[slot] = graph.constant(&format!("{output}.{role}"), &shape, &values);
    }
    Ok(joined)
}

fn missing(name: &str) -> PackError {
    PackError::Model(format!("YuNet has no value named {name}"))
}
