//! Runs the default pack's networks on x86-64.
//!
//! ONNX Runtime cannot fuse their activations into their convolutions, and in int8 it rounds a whole layer to one
//! scale, which blurs the result. These layers do both better. They know only the forms of the operators
//! that those graphs use, so every other network, and every other processor, is left to ONNX Runtime.

mod aligned;
mod bytes;
mod floats;
mod instructions;
mod layer;
mod simd;

pub use bytes::ByteCnn;
pub use floats::FloatCnn;
