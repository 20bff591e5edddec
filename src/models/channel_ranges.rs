//! The largest magnitude of each channel inside the detector, which sets that channel's int8 step.

use std::collections::BTreeMap;
use std::path::Path;

use ndarray::Array1;
use serde::{Deserialize, Serialize};

use super::PackError;
use super::error::at;
use super::onnx::Model;
use super::receipt::sha256;

/// `rlrc models ranges --detector` regenerates them.
const SHIPPED: &str = include_str!("../../assets/detector-ranges.json");

/// A range is this many times the most that was measured. Clipping costs the detector far more than a coarse step.
const HEADROOM: f32 = 1.25;
const DECIMALS: f32 = 1e3;

/// Each channel's range, by the name of its value in the graph.
#[derive(Debug, Deserialize, Serialize)]
pub struct ChannelRanges {
    /// Of the file that they were measured on.
    sha256: String,
    ranges: BTreeMap<String, Vec<f32>>,
}

impl ChannelRanges {
    /// Fits the ranges to the largest `magnitudes` that were seen in the network in `file`.
    pub fn fit(file: &[u8], mut magnitudes: BTreeMap<String, Vec<f32>>) -> Self {
        let widen = |magnitude: &mut f32| *magnitude = (*magnitude * HEADROOM * DECIMALS).ceil() / DECIMALS;
        magnitudes.values_mut().flatten().for_each(widen);
        Self { sha256: sha256(file), ranges: magnitudes }
    }

    /// The network in `file` with this release's ranges, unless they were measured on another.
    pub fn shipped_for(file: &Path) -> Result<Option<(Model, Self)>, PackError> {
        let shipped: Self =
            serde_json::from_str(SHIPPED).map_err(|error| PackError::Model(error.to_string()))?;
        let bytes = std::fs::read(file).map_err(at(file))?;
        (shipped.sha256 == sha256(&bytes)).then(|| Ok((Model::from_bytes(&bytes)?, shipped))).transpose()
    }

    /// The ranges of one value's channels.
    pub fn of(&self, value: &str) -> Option<Array1<f32>> {
        self.ranges.get(value).cloned().map(Array1::from)
    }
}
