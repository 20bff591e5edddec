//! Measures the embedding network's activations on real faces, for quantising it.

use std::collections::BTreeMap;
use std::fs;

use super::View;
use super::embed::feed;
use super::error::Result;
use super::runtime::{InputFormat, Network, Runtime};
use crate::models::{ActivationRanges, Pack, PackError, with_activations_exposed};

/// Collects each activation's extremes, chip by chip.
pub struct RangeSurvey {
    network: Network,
    feed: InputFormat,
    extremes: BTreeMap<String, Vec<[f32; 2]>>,
}

impl RangeSurvey {
    /// Starts a survey of the default pack's network.
    pub fn new(pack: &Pack) -> Result<Self> {
        let embedding = pack.embedding()?;
        let graph = fs::read(&embedding.file)
            .map_err(|cause| PackError::Io { path: embedding.file.clone(), cause })?;
        let network = Runtime::load(pack)?.parse(&with_activations_exposed(&graph)?)?;
        Ok(Self { network, feed: feed(&embedding), extremes: BTreeMap::new() })
    }

    /// Adds a chip from [`Vision::chip`](super::Vision::chip).
    pub fn add(&mut self, chip: &View) -> Result<()> {
        for (name, output) in self.network.run(chip, self.feed)?.iter() {
            let values = output.try_extract_tensor::<f32>()?.1;
            let extremes =
                values.iter().fold([0f32; 2], |[low, high], &value| [low.min(value), high.max(value)]);
            self.extremes.entry(name.into()).or_default().push(extremes);
        }
        Ok(())
    }

    /// The ranges that fit the chips seen.
    pub fn finish(self) -> ActivationRanges {
        ActivationRanges::fit(self.extremes)
    }
}
