//! The embedding network.

use ndarray::Array1;
use opencv::core::{self, Mat, Scalar};

use super::align::chip_side;
use super::error::Result;
use super::network::{Precision, SharedNetwork};
use super::runtime::{InputFormat, Runtime};
use super::{Bounds, Effort, View, VisionError};
use crate::classify::unit;
use crate::models::{BuiltInNetwork, Convention, Embedding, Pack};

/// The network, for any number of threads.
pub(super) struct Embedder {
    pub convention: Convention,
    feed: InputFormat,
    exact: SharedNetwork,
    quantised: Option<SharedNetwork>,
}

impl Embedder {
    /// Tries the network for video on a blank chip, so that an unsuitable one is refused at the start.
    pub fn new(runtime: &Runtime, pack: &Pack) -> Result<Self> {
        let description = pack.embedding()?;
        let quantised = match (pack.built_in_network(), &description.int8_file) {
            (_, Some(file)) => Some(SharedNetwork::onnx(runtime, file)),
            (Some(BuiltInNetwork::MobileFaceNet), _) => {
                SharedNetwork::own(&description.file, Precision::Int8)?
            }
            _ => None,
        };
        let exact = SharedNetwork::onnx(runtime, &description.file);
        let embedder =
            Self { convention: description.convention, feed: feed(&description), exact, quantised };
        let side = chip_side(embedder.convention);
        let image =
            Mat::new_rows_cols_with_default(side as i32, side as i32, core::CV_8UC3, Scalar::default())?;
        match embedder.output(&View { image, area: Bounds::default() }, Precision::Int8) {
            Err(VisionError::Runtime(cause)) => Err(VisionError::Runtime(format!(
                "{} does not turn a 1x3x{side}x{side} input into an embedding: {cause}",
                description.int8_file.as_ref().unwrap_or(&description.file).display()
            ))),
            other => other.map(|_| embedder),
        }
    }

    /// Video always takes the fastest form of the network. Stills do on our own layers, which round so
    /// finely that it costs them no accuracy.
    pub fn precision(&self, effort: Effort) -> Precision {
        let fine = self.quantised.as_ref().is_some_and(SharedNetwork::is_own);
        if effort == Effort::Video || fine { Precision::Int8 } else { Precision::F32 }
    }

    /// The mean of the chips' embeddings, at unit length.
    pub fn embed(&self, chips: &[View], precision: Precision) -> Result<Array1<f32>> {
        let each = chips.iter().map(|chip| checked_unit(self.output(chip, precision)?));
        let sum = each.reduce(|sum, next| Ok(sum? + next?)).expect("a look has a chip");
        checked_unit(sum?)
    }

    fn output(&self, chip: &View, precision: Precision) -> Result<Array1<f32>> {
        let network = self.quantised.as_ref().filter(|_| precision == Precision::Int8).unwrap_or(&self.exact);
        Ok(network.run(chip, self.feed)?.into())
    }
}

pub(super) fn feed(&Embedding { channels, mean, std, .. }: &Embedding) -> InputFormat {
    InputFormat { channels, mean, std, multiple: 1 }
}

/// A network that gives zeros or NaN has failed, and must not go on to match anybody.
fn checked_unit(vector: Array1<f32>) -> Result<Array1<f32>> {
    if vector.dot(&vector).is_normal() {
        Ok(unit(vector))
    } else {
        Err(VisionError::Runtime("the network's output is zero or not a number".into()))
    }
}
