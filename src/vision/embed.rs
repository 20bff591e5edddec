//! The embedding network.

use std::path::PathBuf;

use ndarray::Array1;
use opencv::core::{self, Mat, Scalar};

use super::align::chip_side;
use super::error::Result;
use super::runtime::{InputFormat, Runtime, SessionPool};
use super::{Bounds, Effort, View, VisionError};
use crate::classify::unit;
use crate::models::{Convention, Embedding};

/// The network, for any number of threads.
pub(super) struct Embedder {
    pub convention: Convention,
    feed: InputFormat,
    exact: SessionPool,
    quantised: Option<SessionPool>,
}

impl Embedder {
    /// Tries the network for video on a blank chip, so that an unsuitable one is refused at the start.
    pub fn new(runtime: &Runtime, description: &Embedding) -> Result<Self> {
        let sessions = |file: &PathBuf| SessionPool::new(runtime, file);
        let embedder = Self {
            convention: description.convention,
            feed: feed(description),
            exact: sessions(&description.file),
            quantised: description.int8_file.as_ref().map(sessions),
        };
        let side = chip_side(embedder.convention);
        let image =
            Mat::new_rows_cols_with_default(side as i32, side as i32, core::CV_8UC3, Scalar::default())?;
        match embedder.output(&View { image, area: Bounds::default() }, Effort::Video) {
            Err(VisionError::Runtime(cause)) => Err(VisionError::Runtime(format!(
                "{} does not turn a 1x3x{side}x{side} input into an embedding: {cause}",
                embedder.sessions(Effort::Video).file.display()
            ))),
            other => other.map(|_| embedder),
        }
    }

    /// The mean of the chips' embeddings, at unit length. Video uses the pack's int8 copy, if it has one.
    pub fn embed(&self, chips: &[View], effort: Effort) -> Result<Array1<f32>> {
        let each = chips.iter().map(|chip| checked_unit(self.output(chip, effort)?));
        let sum = each.reduce(|sum, next| Ok(sum? + next?)).expect("a look has a chip");
        checked_unit(sum?)
    }

    fn output(&self, chip: &View, effort: Effort) -> Result<Array1<f32>> {
        Ok(self.sessions(effort).first_output(chip, self.feed)?.into())
    }

    fn sessions(&self, effort: Effort) -> &SessionPool {
        self.quantised.as_ref().filter(|_| effort == Effort::Video).unwrap_or(&self.exact)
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
