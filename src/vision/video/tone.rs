//! Maps a picture of high dynamic range (HDR) to the standard range that the networks were trained on.
//!
//! Read as if it were standard, such a picture is grey and flat. So each pixel is turned into light, in
//! nits (candelas a square metre), moved to the standard primaries, exposed, and given the standard
//! gamma. The curves are those of ITU-R BT.2100.

use std::sync::LazyLock;

use ffmpeg_next::{color, frame};

use crate::vision::{PixelFormat, Source};

/// The light of a sheet of white paper in HDR video, by ITU-R BT.2408.
const REFERENCE_WHITE_NITS: f32 = 203.0;
/// A picture whose mean is above this share of white is darkened, as a camera would expose it.
const BRIGHTEST_MEAN: f32 = 0.3;
/// Light up to this share of white keeps its value. What is brighter is pressed into the rest.
const KNEE: f32 = 0.6;
const STANDARD_GAMMA: f32 = 2.4;
/// Linear light in the primaries of BT.709, from that in those of BT.2020.
const TO_STANDARD_PRIMARIES: [[f32; 3]; 3] =
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]];
const SAME_PRIMARIES: [[f32; 3]; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

/// The curves are looked up in tables of this many entries.
const STEPS: usize = 2048;
/// The table of output levels goes by the square root of light, with white at this entry.
const WHITE_STEP: f32 = 400.0;
/// The mean is taken of one pixel in this many, along each side.
const MEAN_SPACING: usize = 16;

static PQ_NITS: LazyLock<[f32; STEPS]> = LazyLock::new(|| tabulate(pq_nits));
static HLG_NITS: LazyLock<[f32; STEPS]> = LazyLock::new(|| tabulate(hlg_nits));
static LEVELS: LazyLock<[u8; STEPS]> =
    LazyLock::new(|| std::array::from_fn(|step| level((step as f32 / WHITE_STEP).powi(2))));

/// How an HDR signal stands for light.
#[derive(Clone, Copy)]
pub(super) enum Transfer {
    /// The perceptual quantiser of HDR10.
    Pq,
    /// Hybrid log-gamma, which iPhones record.
    Hlg,
}

impl Transfer {
    /// The picture's transfer, if it is HDR.
    pub fn of(picture: &frame::Video) -> Option<Self> {
        match picture.color_transfer_characteristic() {
            color::TransferCharacteristic::SMPTE2084 => Some(Self::Pq),
            color::TransferCharacteristic::ARIB_STD_B67 => Some(Self::Hlg),
            _ => None,
        }
    }
}

/// `planes`, which are 10-bit 4:2:0, as BGR. `original` says what their colours mean.
pub(super) fn to_standard_range(
    planes: &frame::Video,
    original: &frame::Video,
    transfer: Transfer,
    full_range: bool,
) -> Source {
    let table: &[f32; STEPS] = match transfer {
        Transfer::Pq => &PQ_NITS,
        Transfer::Hlg => &HLG_NITS,
    };
    let nits = |signal: f32| table[((signal * (STEPS - 1) as f32 + 0.5) as usize).min(STEPS - 1)];
    let (black, luma_step, chroma_step) =
        if full_range { (0.0, 1.0 / 1023.0, 1.0 / 1023.0) } else { (64.0, 1.0 / 876.0, 1.0 / 896.0) };
    let luma = |sample: &[u8; 2]| (f32::from(u16::from_le_bytes(*sample)) - black) * luma_step;
    let chroma = |sample: &[u8; 2]| (f32::from(u16::from_le_bytes(*sample)) - 512.0) * chroma_step;
    let (red_share, blue_share) =
        if original.color_space() == color::Space::BT709 { (0.2126, 0.0722) } else { (0.2627, 0.0593) };
    let green_per_share = 1.0 / (1.0 - red_share - blue_share);

    let (width, height) = (planes.width() as usize, planes.height() as usize);
    let row = |plane: usize, y: usize| planes.data(plane)[y * planes.stride(plane)..].as_chunks::<2>().0;
    let spread =
        (0..height).step_by(MEAN_SPACING).flat_map(|y| row(0, y)[..width].iter().step_by(MEAN_SPACING));
    let (sum, count) =
        spread.fold((0.0, 0.0), |(sum, count), sample| (sum + nits(luma(sample)), count + 1.0));
    let white = REFERENCE_WHITE_NITS.max(sum / count / BRIGHTEST_MEAN);
    let wide = original.color_primaries() != color::Primaries::BT709;
    let mix = if wide { TO_STANDARD_PRIMARIES } else { SAME_PRIMARIES };
    let [to_red, to_green, to_blue] = mix.map(|weights| weights.map(|weight| weight / white));

    let levels = &*LEVELS;
    let mut data = vec![[0; 3]; width * height];
    for (y, pixels) in data.chunks_mut(width).enumerate() {
        let (lumas, blues, reds) = (row(0, y), row(1, y / 2), row(2, y / 2));
        for (x, pixel) in pixels.iter_mut().enumerate() {
            let red = 2.0 * (1.0 - red_share) * chroma(&reds[x / 2]);
            let blue = 2.0 * (1.0 - blue_share) * chroma(&blues[x / 2]);
            let green = -(red_share * red + blue_share * blue) * green_per_share;
            let grey = luma(&lumas[x]);
            let light = [nits(grey + red), nits(grey + green), nits(grey + blue)];
            let level = |weights: [f32; 3]| {
                let share = weights[0] * light[0] + weights[1] * light[1] + weights[2] * light[2];
                levels[((share.max(0.0).sqrt() * WHITE_STEP + 0.5) as usize).min(STEPS - 1)]
            };
            *pixel = [level(to_blue), level(to_green), level(to_red)];
        }
    }
    let data = data.into_flattened().into();
    Source::Raw { format: PixelFormat::Bgr, width: planes.width(), height: planes.height(), stride: 0, data }
}

fn tabulate(curve: fn(f32) -> f32) -> [f32; STEPS] {
    std::array::from_fn(|step| curve(step as f32 / (STEPS - 1) as f32))
}

fn pq_nits(signal: f32) -> f32 {
    let (m1, m2) = (2610.0 / 16384.0, 2523.0 / 32.0);
    let (c1, c2, c3) = (3424.0 / 4096.0, 2413.0 / 128.0, 2392.0 / 128.0);
    let root = signal.powf(1.0 / m2);
    10_000.0 * ((root - c1).max(0.0) / (c2 - c3 * root)).powf(1.0 / m1)
}

/// On a display of 1,000 nits, whose gamma of 1.2 is applied to each colour by itself.
fn hlg_nits(signal: f32) -> f32 {
    let (a, b, c) = (0.178_832_77, 0.284_668_92, 0.559_910_7);
    let scene = if signal <= 0.5 { signal * signal / 3.0 } else { (((signal - c) / a).exp() + b) / 12.0 };
    1000.0 * scene.powf(1.2)
}

/// The 8-bit level of light that is `share` of white.
fn level(share: f32) -> u8 {
    let (excess, room) = ((share - KNEE).max(0.0), 1.0 - KNEE);
    let pressed = share.min(KNEE) + room * excess / (excess + room);
    (255.0 * pressed.powf(STANDARD_GAMMA.recip())).round() as u8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_curves_give_the_standards_whites_and_peaks() {
        // BT.2408 puts reference white at 58% of a PQ signal and 75% of an HLG one.
        for (nits, expected) in
            [(pq_nits(0.58), 203.0), (hlg_nits(0.75), 203.0), (pq_nits(1.0), 1e4), (hlg_nits(1.0), 1e3)]
        {
            assert!((nits / expected - 1.0).abs() < 0.01, "{nits} for {expected}");
        }
        assert!(LEVELS.is_sorted() && LEVELS[0] == 0 && LEVELS[STEPS - 1] >= 253);
    }
}
