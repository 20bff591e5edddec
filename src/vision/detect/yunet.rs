//! Runs YuNet and reads faces off its outputs.

use crate::models::{Channels, YUNET_HEAD_CHANNELS, YUNET_STRIDES};
use crate::vision::error::Result;
use crate::vision::runtime::{InputFormat, Network};
use crate::vision::{Bounds, Detection, View};

const FEED: InputFormat = InputFormat { channels: Channels::Bgr, mean: 0.0, std: 1.0, multiple: 32 };
/// Weaker responses are dropped.
const FAINTEST: f32 = 0.5;
/// A score is the root of a product of two probabilities, so each must reach `FAINTEST²`, whose logit is above this.
const FAINTEST_LOGIT: f32 = -1.1;

/// Every response in the view, in the view's coordinates. One face gives several.
pub(super) fn detect(network: &mut Network, view: &View) -> Result<Vec<Detection>> {
    let outputs = network.run(view, FEED)?;
    let mut faces = Vec::new();
    for (index, stride) in YUNET_STRIDES.into_iter().enumerate() {
        let (shape, values) = outputs[index].try_extract_tensor::<f32>()?;
        let (columns, cells, stride) = (shape[3] as usize, values.len() / YUNET_HEAD_CHANNELS, stride as f32);
        for cell in (0..cells).filter(|&cell| values[cell].min(values[cells + cell]) > FAINTEST_LOGIT) {
            let channel = |channel: usize| values[channel * cells + cell];
            let confidence = (sigmoid(channel(0)) * sigmoid(channel(1))).sqrt().min(1f32.next_down());
            let point = |first: usize| {
                [
                    ((cell % columns) as f32 + channel(first)) * stride,
                    ((cell / columns) as f32 + channel(first + 1)) * stride,
                ]
            };
            if confidence >= FAINTEST {
                let bounds = Bounds::around(point(2), channel(4).exp() * stride, channel(5).exp() * stride);
                faces.push(Detection { bounds, landmarks: [6, 8, 10, 12, 14].map(point), confidence });
            }
        }
    }
    Ok(faces)
}

fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}
