//! Model packs: folders that hold a manifest, the networks and their calibration.
//!
//! [`install`] is the only code that downloads anything. Everything else reads a [`Pack`].

mod channel_ranges;
mod checkpoint;
pub mod dlib;
mod error;
mod fetch;
mod flatbuffer;
mod install;
mod manifest;
mod minifasnet;
mod mobilefacenet;
mod network;
pub mod onnx;
mod pack;
mod ranges;
mod receipt;
mod resnet;
mod staging;
mod yunet;

pub use channel_ranges::ChannelRanges;
pub use error::PackError;
pub use fetch::Sources;
pub use install::{Fallbacks, INSTALL_STEPS, Installed, install};
pub use manifest::{
    Channels, Convention, DetectorKind, Embedding, LivenessModel, LivenessNetwork, LivenessThresholds,
};
pub use minifasnet::LIVENESS_SIDE;
pub use network::BuiltInNetwork;
pub use pack::{DEFAULT_PACK, FallbacksInUse, Pack};
pub use ranges::ActivationRanges;
pub use resnet::with_activations_exposed;
pub use yunet::{YUNET_SIDE_MULTIPLE, YUNET_STRIDES};
