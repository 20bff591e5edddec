//! Runs MobileFaceNet and MiniFASNet on x86-64.
//!
//! ONNX Runtime cannot fuse their activations into their convolutions, and in int8 it rounds a whole layer to one
//! scale, which blurs an embedding. These layers do both better. They know only the forms of the operators
//! that those graphs use, so every other network, and every other processor, is left to ONNX Runtime.

mod dense;
mod depthwise;
mod plan;
mod simd;
mod tensor;
mod whole;

use std::cell::RefCell;

use self::plan::{Operation, Plan};
use self::simd::{Avx2, Avx512, Simd};
use self::tensor::Tensor;
use super::Precision;
use crate::models::onnx::Graph;

thread_local! {
    /// Tensors that are not in use, the latest last. Taking that one again keeps the work in the cache.
    static SPARE: RefCell<Vec<Tensor>> = RefCell::default();
}

/// A network, for any number of threads at once.
pub struct Cnn {
    plan: Plan,
    instructions: Instructions,
}

#[derive(Clone, Copy, Debug)]
enum Instructions {
    Avx512(Avx512),
    Avx2Vnni(Avx2<true>),
    Avx2(Avx2<false>),
}

impl Instructions {
    /// Those that this processor has, the fastest first.
    fn available() -> impl Iterator<Item = Self> {
        let (vnni, plain) = (Avx2::detect().map(Self::Avx2Vnni), Avx2::detect().map(Self::Avx2));
        [Avx512::detect().map(Self::Avx512), vnni, plain].into_iter().flatten()
    }
}

impl Cnn {
    /// `None` if the processor is too old, or the graph has an operator that the layers lack.
    pub fn new(graph: &Graph, precision: Precision) -> Option<Self> {
        Self::with(Instructions::available().next()?, graph, precision)
    }

    fn with(instructions: Instructions, graph: &Graph, precision: Precision) -> Option<Self> {
        let lanes = match instructions {
            Instructions::Avx512(_) => Avx512::LANES,
            Instructions::Avx2Vnni(_) | Instructions::Avx2(_) => Avx2::<false>::LANES,
        };
        Some(Self { plan: Plan::new(graph, precision, lanes)?, instructions })
    }

    /// Whether inputs are rounded to all 256 values of a byte. Without VNNI, they get half as many.
    pub fn uses_whole_bytes(&self) -> bool {
        !matches!(self.instructions, Instructions::Avx2(_))
    }

    /// The network's output. `fill` writes the input's pixels, row by row.
    pub fn run(&self, [columns, rows]: [usize; 2], fill: impl FnOnce(&mut [[f32; 3]])) -> Vec<f32> {
        SPARE.with_borrow_mut(|spare| {
            let mut input = spare.pop().unwrap_or_default();
            input.reshape(rows, columns, 3);
            fill(input.values.as_chunks_mut().0);
            // SAFETY: each value proves that the processor has the features that its function is compiled for.
            unsafe {
                match self.instructions {
                    Instructions::Avx512(simd) => run_avx512(simd, &self.plan, input, spare),
                    Instructions::Avx2Vnni(simd) => run_avx2_vnni(simd, &self.plan, input, spare),
                    Instructions::Avx2(simd) => run_avx2(simd, &self.plan, input, spare),
                }
            }
        })
    }
}

/// MobileFaceNet's sides are all multiples of seven pixels.
#[target_feature(enable = "avx512f,avx512vnni")]
fn run_avx512(simd: Avx512, plan: &Plan, input: Tensor, spare: &mut Vec<Tensor>) -> Vec<f32> {
    run_layers::<_, 7>(simd, plan, input, spare)
}

/// AVX2's sixteen registers hold the sums of six pixels at most.
#[target_feature(enable = "avx2,fma,avxvnni")]
fn run_avx2_vnni(simd: Avx2<true>, plan: &Plan, input: Tensor, spare: &mut Vec<Tensor>) -> Vec<f32> {
    run_layers::<_, 6>(simd, plan, input, spare)
}

/// Without VNNI, the products need registers of their own.
#[target_feature(enable = "avx2,fma")]
fn run_avx2(simd: Avx2<false>, plan: &Plan, input: Tensor, spare: &mut Vec<Tensor>) -> Vec<f32> {
    run_layers::<_, 5>(simd, plan, input, spare)
}

/// Runs every layer on tiles of `PIXELS` pixels.
#[inline(always)]
fn run_layers<S: Simd, const PIXELS: usize>(
    simd: S,
    plan: &Plan,
    input: Tensor,
    spare: &mut Vec<Tensor>,
) -> Vec<f32> {
    let (mut values, mut scratch) = (vec![input], spare.pop().unwrap_or_default());
    for layer in &plan.layers {
        let (input, mut output) = (&values[layer.inputs[0]], spare.pop().unwrap_or_default());
        match &layer.operation {
            Operation::Dense(dense) => dense.run::<S, PIXELS>(simd, input, &mut output, &mut scratch),
            Operation::Depthwise(layer) => layer.run::<S, PIXELS>(simd, input, &mut output, &mut scratch),
            Operation::Add => output.add(input, &values[layer.inputs[1]]),
            Operation::Scale => output.scale(input, &values[layer.inputs[1]]),
            Operation::Whole(layer) => layer.run(input, &mut output),
        }
        values.push(output);
        for &used in &layer.inputs {
            if !plan.needs(used, values.len() - 1) {
                spare.push(std::mem::take(&mut values[used]));
            }
        }
    }
    let last = values.pop().unwrap_or_default();
    let output = last.values.to_vec();
    spare.extend([last, scratch]);
    output
}

#[cfg(test)]
mod tests;
