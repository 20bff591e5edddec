//! Layers that pass bytes to each other. They run YuNet, whose layers are too narrow to gain from rounding each
//! pixel as it comes.
//!
//! Each channel has a fixed *step*, the value of one unit, which follows from its measured range. A value beyond
//! that range is clipped to it.

mod block;
mod map;
mod plan;
mod rounding;

use ndarray::Array3;

use self::map::Map;
use self::plan::{Operation, Plan};
use super::aligned::Aligned;
use super::instructions::{Instructions, Kernel};
use super::simd::Simd;
use crate::models::onnx::Graph;
use crate::models::{ChannelRanges, YUNET_SIDE_MULTIPLE};

/// A network, for one thread at a time.
pub struct ByteCnn {
    plan: Plan,
    instructions: Instructions,
    /// Maps that are not in use, the latest last.
    spare: Vec<Map>,
    ring: Aligned<i16>,
}

impl ByteCnn {
    /// `None` if the processor is too old, or the graph is not of YuNet's form.
    pub fn new(graph: &Graph, ranges: &ChannelRanges) -> Option<Self> {
        Self::with(Instructions::available().next()?, graph, ranges)
    }

    fn with(instructions: Instructions, graph: &Graph, ranges: &ChannelRanges) -> Option<Self> {
        let highest_weight = if instructions.has_vnni() { 127.0 } else { 64.0 };
        let plan = Plan::new(graph, ranges, highest_weight)?;
        Some(Self { plan, instructions, spare: Vec::new(), ring: Aligned::default() })
    }

    /// The network's outputs, each by row, column and channel, for rows of `columns` pixels.
    pub fn run(&mut self, pixels: &[[u8; 3]], columns: usize) -> Vec<Array3<f32>> {
        let mut input = self.spare.pop().unwrap_or_default();
        input.frame(pixels, columns, YUNET_SIDE_MULTIPLE);
        self.instructions.run(Pass { network: self, input })
    }
}

/// One run of a network.
struct Pass<'a> {
    network: &'a mut ByteCnn,
    input: Map,
}

impl Kernel for Pass<'_> {
    type Output = Vec<Array3<f32>>;

    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Self::Output {
        let ByteCnn { plan, spare, ring, .. } = self.network;
        let mut values = vec![self.input];
        for layer in &plan.layers {
            let (input, mut output) = (&values[layer.inputs[0]], spare.pop().unwrap_or_default());
            match &layer.operation {
                Operation::Block(block) => block.run(simd, input, &mut output, ring),
                Operation::Pool => output.pool(input),
                Operation::Merge(gains) => output.merge(input, &values[layer.inputs[1]], gains),
            }
            values.push(output);
            layer.release(&mut values, spare);
        }
        let mut outputs = Vec::new();
        for output in &plan.outputs {
            outputs.push(values[output.number].to_floats(&output.steps));
            // The outputs are small, and the next run starts with its largest maps.
            spare.insert(0, std::mem::take(&mut values[output.number]));
        }
        outputs
    }
}

#[cfg(test)]
mod tests;
