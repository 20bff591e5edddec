//! Runs YuNet and reads faces off its outputs.

use std::path::{Path, PathBuf};

use ndarray::ArrayView3;

use crate::models::{Channels, YUNET_SIDE_MULTIPLE, YUNET_STRIDES};
#[cfg(target_arch = "x86_64")]
use crate::vision::cnn::ByteCnn;
use crate::vision::error::Result;
use crate::vision::runtime::{InputFormat, Network, Runtime};
use crate::vision::{Bounds, Detection, Precision, View, VisionError};

pub(in crate::vision) const FEED: InputFormat =
    InputFormat { channels: Channels::Bgr, mean: 0.0, std: 1.0, multiple: YUNET_SIDE_MULTIPLE };
/// Weaker responses are dropped.
const FAINTEST: f32 = 0.5;
/// A score is the root of a product of two probabilities, so each must reach `FAINTEST²`, whose logit is above this.
const FAINTEST_LOGIT: f32 = -1.1;

/// The network, for one thread at a time.
pub(in crate::vision) struct Yunet {
    #[cfg(target_arch = "x86_64")]
    in_bytes: Option<ByteCnn>,
    /// It is opened at its first use.
    exact: Option<Network>,
    runtime: Runtime,
    file: PathBuf,
}

impl Yunet {
    pub fn open(runtime: &Runtime, file: &Path) -> Result<Self> {
        Ok(Self {
            #[cfg(target_arch = "x86_64")]
            in_bytes: crate::models::ChannelRanges::shipped_for(file)?
                .and_then(|(model, ranges)| ByteCnn::new(&model.graph, &ranges)),
            exact: None,
            runtime: runtime.clone(),
            file: file.to_owned(),
        })
    }

    /// Every response in the view, in the view's coordinates. One face gives several.
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables, reason = "there is only f32"))]
    pub fn detect(&mut self, view: &View, precision: Precision) -> Result<Vec<Detection>> {
        #[cfg(target_arch = "x86_64")]
        if let (Some(network), Precision::Int8) = (&mut self.in_bytes, precision) {
            let heads = network.run(view.pixels(), view.sides()[0]);
            return Ok(heads
                .iter()
                .zip(YUNET_STRIDES)
                .flat_map(|(head, stride)| responses(head.view(), stride))
                .collect());
        }
        let network = self.exact.take().map_or_else(|| self.runtime.open(&self.file), Ok)?;
        let (outputs, mut faces) = (self.exact.insert(network).run(view, FEED)?, Vec::new());
        for (index, stride) in YUNET_STRIDES.into_iter().enumerate() {
            let (shape, values) = outputs[index].try_extract_tensor::<f32>()?;
            let head = ArrayView3::from_shape([1, 2, 3].map(|axis| shape[axis] as usize), values)
                .map_err(|error| VisionError::Runtime(error.to_string()))?;
            faces.extend(responses(head.permuted_axes([1, 2, 0]), stride));
        }
        Ok(faces)
    }
}

/// The responses in one output, which is indexed by row, column and channel.
fn responses(head: ArrayView3<f32>, stride: usize) -> Vec<Detection> {
    let ((rows, columns, _), stride, mut faces) = (head.dim(), stride as f32, Vec::new());
    for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
        let channel = |channel: usize| head[[row, column, channel]];
        if channel(0).min(channel(1)) <= FAINTEST_LOGIT {
            continue;
        }
        let confidence = (sigmoid(channel(0)) * sigmoid(channel(1))).sqrt().min(1f32.next_down());
        let point = |first: usize| {
            [(column as f32 + channel(first)) * stride, (row as f32 + channel(first + 1)) * stride]
        };
        if confidence >= FAINTEST {
            let bounds = Bounds::around(point(2), channel(4).exp() * stride, channel(5).exp() * stride);
            faces.push(Detection { bounds, landmarks: [6, 8, 10, 12, 14].map(point), confidence });
        }
    }
    faces
}

fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}
