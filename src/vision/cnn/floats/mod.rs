//! Layers that pass floats to each other. They run MobileFaceNet and MiniFASNet.

mod dense;
mod depthwise;
mod plan;
mod stretches;
mod tensor;
mod whole;

use std::cell::RefCell;

use self::plan::Operation;
use self::tensor::Tensor;
use super::instructions::{Instructions, Kernel};
use super::layer::Layer;
use super::simd::Simd;
use crate::models::onnx::Graph;
use crate::vision::Precision;

thread_local! {
    static MEMORY: RefCell<Memory> = RefCell::default();
}

/// What a thread keeps from one run to the next.
#[derive(Default)]
struct Memory {
    /// Tensors that are not in use, the latest last.
    spare: Vec<Tensor>,
    /// For use within a layer.
    scratch: [Tensor; 3],
}

/// A network, for any number of threads at once.
pub struct FloatCnn {
    layers: Vec<Layer<Operation>>,
    instructions: Instructions,
}

impl FloatCnn {
    /// `None` if the processor is too old, or the graph has an operator that the layers lack.
    pub fn new(graph: &Graph, precision: Precision) -> Option<Self> {
        Self::with(Instructions::available().next()?, graph, precision)
    }

    fn with(instructions: Instructions, graph: &Graph, precision: Precision) -> Option<Self> {
        Some(Self { layers: plan::layers(graph, precision, instructions)?, instructions })
    }

    /// The network's output. `fill` writes the input's pixels, row by row.
    pub fn run(&self, [columns, rows]: [usize; 2], fill: impl FnOnce(&mut [[f32; 3]])) -> Vec<f32> {
        MEMORY.with_borrow_mut(|memory| {
            let mut input = memory.spare.pop().unwrap_or_default();
            input.reshape(rows, columns, 3);
            fill(input.values.as_chunks_mut().0);
            self.instructions.run(Pass { layers: &self.layers, input, memory })
        })
    }
}

/// One run of a network.
struct Pass<'a> {
    layers: &'a [Layer<Operation>],
    input: Tensor,
    memory: &'a mut Memory,
}

impl Kernel for Pass<'_> {
    type Output = Vec<f32>;

    /// MobileFaceNet's sides are all multiples of seven pixels. AVX2's sixteen registers hold the sums of six at
    /// most, and without VNNI the products need registers of their own.
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) -> Vec<f32> {
        match (S::LANES, S::HAS_VNNI) {
            (16, _) => self.run_layers::<S, 7>(simd),
            (_, true) => self.run_layers::<S, 6>(simd),
            (_, false) => self.run_layers::<S, 5>(simd),
        }
    }
}

impl Pass<'_> {
    /// Runs every layer on tiles of `PIXELS` pixels.
    #[inline(always)]
    fn run_layers<S: Simd, const PIXELS: usize>(self, simd: S) -> Vec<f32> {
        let Self { layers, input, memory: Memory { spare, scratch } } = self;
        let mut values = vec![input];
        for layer in layers {
            let (input, mut output) = (&values[layer.inputs[0]], spare.pop().unwrap_or_default());
            match &layer.operation {
                Operation::Dense(dense) => dense.run::<S, PIXELS>(simd, input, &mut output, &mut scratch[0]),
                Operation::Separable(dense, depthwise) => {
                    depthwise.run_after::<S, PIXELS>(simd, dense, input, &mut output, scratch)
                }
                Operation::Add => output.add(input, &values[layer.inputs[1]]),
                Operation::Scale => output.scale(input, &values[layer.inputs[1]]),
                Operation::Whole(layer) => layer.run(input, &mut output),
            }
            values.push(output);
            layer.release(&mut values, spare);
        }
        let last = values.pop().unwrap_or_default();
        let output = last.values.to_vec();
        spare.push(last);
        output
    }
}

#[cfg(test)]
mod tests;
