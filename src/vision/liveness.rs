//! Whether a face is a person's own or a picture of one, from one frame.
//!
//! The networks see the face with its surroundings, and go by colour, fine texture and the edges of the paper.
//! Where those are missing they take real faces for prints, so such a picture is not allowed to accuse anybody.

use opencv::core::{self, Mat, MatTraitConst, Size};
use opencv::imgproc;

use super::error::Result;
use super::network::{Precision, SharedNetwork};
use super::quality::fine_detail;
use super::runtime::{InputFormat, Runtime};
use super::{Bounds, Detection, Flaw, Picture, Quality, View, VisionError};
use crate::models::{Channels, LIVENESS_SIDE, LivenessModel, LivenessNetwork, LivenessThresholds};

const FEED: InputFormat = InputFormat { channels: Channels::Bgr, mean: 0.0, std: 1.0, multiple: 1 };
/// The place of a real face among the networks' classes.
const REAL_CLASS: usize = 1;
/// Width over height of the box that is enlarged. A detector's own box narrows as the head turns, which would
/// stretch the face in the networks' square input.
const BOX_SHAPE: f32 = 0.9;
/// The surroundings are read at no more than this many pixels a side, so that blur is measured against the
/// face's size, whatever the camera's resolution.
const MAX_VIEW_SIDE: f32 = 320.0;
/// A picture that is less than this many faces wide and high is a crop, with no surroundings.
const MIN_ROOM: f32 = 1.7;
/// A darker input is brightened to this mean level. In the dark, the networks take prints for real faces.
const TARGET_BRIGHTNESS: f32 = 100.0;
/// A picture is grey below this [`colourfulness`], which rounding alone can nearly reach...
const MIN_COLOUR: f32 = 0.5;
/// ...or below this once it is brightened.
const MIN_BRIGHTENED_COLOUR: f32 = 1.5;
/// A picture that needs more brightening than this has too few levels left to show a spoof.
const MAX_ACCUSING_GAIN: f32 = 8.0;
/// The [`fine_detail`] that it takes to show a spoof: that of a blur of under one pixel.
const ACCUSING_DETAIL: f32 = 0.7;
/// The [`fine_detail`] that it takes to show a real face: that of a blur of about one and a half pixels. Less
/// will do for this, because blur only ever makes a face look more like a print.
const VOUCHING_DETAIL: f32 = 0.5;

/// What one check of a face found.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Finding {
    /// It looks real.
    Real,
    /// It does not look like a print, but that is all that can be said.
    Inconclusive,
    /// It looks like a print, but not clearly so, or in a picture too poor to be sure of.
    Suspect,
    /// It is clearly a print, in a clear picture.
    Spoof,
    /// The networks were not asked: the picture is grey or a crop, or the face too poor to name.
    Unjudgeable,
}

/// The liveness networks, for any number of threads.
pub(super) struct LivenessChecker {
    /// Each network, with the size of the area that it sees as a multiple of the face's box.
    networks: [(SharedNetwork, f32); 2],
    thresholds: LivenessThresholds,
}

impl LivenessChecker {
    pub fn new(runtime: &Runtime, model: &LivenessModel) -> Result<Self> {
        let open = |LivenessNetwork { file, context }: &LivenessNetwork| -> Result<_> {
            let own = SharedNetwork::own(file, Precision::F32)?;
            Ok((own.unwrap_or_else(|| SharedNetwork::onnx(runtime, file)), *context as f32))
        };
        let [near, wide] = &model.networks;
        Ok(Self { networks: [open(near)?, open(wide)?], thresholds: model.thresholds })
    }

    /// Checks a face, given the quality of a look at it in the same picture.
    pub fn check(&self, picture: &mut Picture, face: &Detection, quality: &Quality) -> Result<Finding> {
        let (face, frame) = (reshaped(&face.bounds), picture.bounds());
        let room = (frame.width / face.width).max(frame.height / face.height);
        if !quality.judgeable || room < MIN_ROOM {
            return Ok(Finding::Unjudgeable);
        }
        let [(near_network, near_context), (wide_network, wide_context)] = &self.networks;
        let near = surroundings(picture, &face, *near_context)?;
        let input = sampled(&near)?;
        let (gain, colour) = (brightening(&input), colourfulness(&input));
        if colour < MIN_COLOUR || colour * gain < MIN_BRIGHTENED_COLOUR {
            return Ok(Finding::Unjudgeable);
        }

        let mut score = real_probability(near_network, &input, gain)?;
        if score < self.thresholds.certain {
            let wide = sampled(&surroundings(picture, &face, *wide_context)?)?;
            score = score.midpoint(real_probability(wide_network, &wide, gain)?);
        }

        let detail = fine_detail(&near.grey()?)?;
        let clear = quality.flaw.is_none() && detail >= ACCUSING_DETAIL && gain <= MAX_ACCUSING_GAIN;
        let blurred = quality.flaw == Some(Flaw::Blurred) || detail < VOUCHING_DETAIL;
        let LivenessThresholds { spoof, suspect, real, .. } = self.thresholds;
        Ok(match score {
            _ if score < spoof && clear => Finding::Spoof,
            _ if score < if clear { suspect } else { spoof.midpoint(suspect) } => Finding::Suspect,
            _ if score >= real && !blurred => Finding::Real,
            _ => Finding::Inconclusive,
        })
    }
}

/// A box of the same middle and area, in [`BOX_SHAPE`].
fn reshaped(face: &Bounds) -> Bounds {
    let height = (face.area() / BOX_SHAPE).sqrt();
    Bounds::around(face.center(), BOX_SHAPE * height, height)
}

/// The box enlarged `context` times, or as far as fits in the picture, and moved inside it.
fn surroundings(picture: &mut Picture, face: &Bounds, context: f32) -> Result<View> {
    let frame = picture.bounds();
    let zoom = context.min(frame.width / face.width).min(frame.height / face.height);
    let area = Bounds::around(face.center(), zoom * face.width, zoom * face.height);
    let x = area.x.min(frame.width - area.width).max(0.0);
    let y = area.y.min(frame.height - area.height).max(0.0);
    picture.view(&Bounds { x, y, ..area }, (MAX_VIEW_SIDE / area.size()).min(1.0))
}

/// A view at the networks' size. It is sampled without smoothing, as their training pictures were: a smooth
/// reduction loses the grain of real skin.
fn sampled(view: &View) -> Result<View> {
    let (mut image, side) = (Mat::default(), LIVENESS_SIDE as i32);
    imgproc::resize(&view.image, &mut image, Size::new(side, side), 0.0, 0.0, imgproc::INTER_LINEAR)?;
    Ok(View { image, area: view.area })
}

/// The factor, one or more, that brings the view up to [`TARGET_BRIGHTNESS`].
fn brightening(view: &View) -> f32 {
    let levels = view.pixels().as_flattened();
    let mean = levels.iter().map(|&level| u32::from(level)).sum::<u32>() as f32 / levels.len() as f32;
    (TARGET_BRIGHTNESS / mean.max(1.0)).max(1.0)
}

/// How far the colours are from what their brightness alone predicts, as a root mean square in levels. It is
/// near zero for a grey picture, and also for a tinted one, as many night cameras give.
fn colourfulness(view: &View) -> f32 {
    // Each colour is regressed on the brightness, which takes only the colours' covariances.
    let (mut sums, mut products) = ([0u64; 3], [[0u64; 3]; 3]);
    for pixel in view.pixels().iter().map(|pixel| pixel.map(u64::from)) {
        for a in 0..3 {
            sums[a] += pixel[a];
            (0..3).for_each(|b| products[a][b] += pixel[a] * pixel[b]);
        }
    }
    let count = view.pixels().len() as f64;
    let scatter = |a: usize, b: usize| products[a][b] as f64 - (sums[a] * sums[b]) as f64 / count;
    let with_brightness = [0, 1, 2].map(|a| (0..3).map(|b| scatter(a, b)).sum::<f64>());
    let brightness = with_brightness.iter().sum::<f64>().max(1.0);
    let unexplained: f64 = (0..3).map(|a| scatter(a, a) - with_brightness[a].powi(2) / brightness).sum();
    (unexplained.max(0.0) / (3.0 * count)).sqrt() as f32
}

fn real_probability(network: &SharedNetwork, input: &View, gain: f32) -> Result<f64> {
    let mut image = Mat::default();
    input.image.convert_to(&mut image, core::CV_8U, gain.into(), 0.0)?;
    let classes = network.run(&View { image, area: input.area }, FEED)?;
    let probability =
        classes.get(REAL_CLASS).map(|&value| f64::from(value)).filter(|value| (0.0..=1.0).contains(value));
    probability.ok_or_else(|| VisionError::Runtime("the liveness network gives no probability".into()))
}
