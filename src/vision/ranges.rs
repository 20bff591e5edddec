//! Measures the values inside the networks on real faces, for quantising them.

use std::collections::BTreeMap;
use std::path::Path;

use super::detect::yunet;
use super::embed::feed;
use super::error::Result;
use super::runtime::{InputFormat, Network, Runtime};
use super::{Picture, View};
use crate::models::onnx::{Model, Node, Port};
use crate::models::{
    ActivationRanges, ChannelRanges, DetectorKind, Pack, PackError, with_activations_exposed,
};

/// The detector is shown each photo at these sizes, in pixels. Faces of each size excite channels of their own.
const SURVEYED_SIZES: [f32; 6] = [40.0, 62.0, 125.0, 250.0, 500.0, 750.0];

/// Collects the extremes of each activation of the embedding network, chip by chip.
pub struct RangeSurvey {
    network: Network,
    feed: InputFormat,
    extremes: BTreeMap<String, Vec<[f32; 2]>>,
}

impl RangeSurvey {
    /// Starts a survey of the default pack's network.
    pub fn new(pack: &Pack) -> Result<Self> {
        let embedding = pack.embedding()?;
        let graph = read(&embedding.file)?;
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

/// Collects the largest magnitude of each channel inside YuNet, photo by photo.
pub struct DetectorSurvey {
    file: Vec<u8>,
    network: Network,
    magnitudes: BTreeMap<String, Vec<f32>>,
}

impl DetectorSurvey {
    /// Starts a survey of the pack's detector.
    pub fn new(pack: &Pack) -> Result<Self> {
        let (DetectorKind::Yunet, path) = pack.detector()? else {
            return Err(
                PackError::Model("only YuNet is quantised, and this pack has the cascade".into()).into()
            );
        };
        let file = read(&path)?;
        let mut model = Model::from_bytes(&file)?;
        // Those that the integer layers keep: the rectified values, the sums, and the products of channels.
        let is_kept =
            |node: &&Node| matches!(&*node.operator, "Relu" | "Add") || node.integers("group") == [1];
        let kept = model.graph.nodes.iter().filter(is_kept).flat_map(|node| &node.outputs);
        model.graph.outputs = kept.map(|name| Port::new(name, &[None; 4])).collect();
        let network = Runtime::load(pack)?.parse(&model.to_bytes())?;
        Ok(Self { file, network, magnitudes: BTreeMap::new() })
    }

    /// Adds a photo in which a face is about half as high as the whole.
    pub fn add(&mut self, photo: &mut Picture) -> Result<()> {
        let whole = photo.bounds();
        for size in SURVEYED_SIZES {
            for (name, output) in
                self.network.run(&photo.view(&whole, size / whole.size())?, yunet::FEED)?.iter()
            {
                let (shape, values) = output.try_extract_tensor::<f32>()?;
                let magnitudes =
                    self.magnitudes.entry(name.into()).or_insert_with(|| vec![0.0; shape[1] as usize]);
                let planes = values.chunks(values.len() / magnitudes.len());
                for (largest, plane) in magnitudes.iter_mut().zip(planes) {
                    *largest = plane.iter().fold(*largest, |largest, value| largest.max(value.abs()));
                }
            }
        }
        Ok(())
    }

    /// The ranges that fit the photos seen.
    pub fn finish(self) -> ChannelRanges {
        ChannelRanges::fit(&self.file, self.magnitudes)
    }
}

fn read(file: &Path) -> Result<Vec<u8>> {
    Ok(std::fs::read(file).map_err(|cause| PackError::Io { path: file.into(), cause })?)
}
