//! Tells from the size of a predicted frame, without decoding it, that nothing has happened in it.
//!
//! An encoder spends bytes only on what changes. So a camera's frames are measured while its picture is seen to
//! be still, and later frames that are no larger are *quiet*. Where a still scene's frames are large or uneven, as
//! at a constant bit rate or with much sensor noise, a distant face would not stand out, and no frame is quiet.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

/// Sizes are learnt from this many still frames, and are not trusted before there are the fewer.
const REMEMBERED: usize = 256;
const LEAST_REMEMBERED: usize = 16;
/// A still frame may take a byte for this many pixels, or in a small picture the number of bytes below.
const PIXELS_PER_STILL_BYTE: f32 = 1000.0;
const SMALL_STILL_BYTES: f32 = 200.0;
/// What the smallest head that can be named adds to a frame. That much is always a change.
const SMALLEST_HEAD_BYTES: f32 = 500.0;
/// The standard deviation of still frames' sizes, in bytes, is taken to be at least the first of these. Above the
/// second, such a head is lost in it.
const DEVIATION_BYTES: (f32, f32) = (30.0, 150.0);
/// Noise now and then doubles a small frame, which a measure of the usual spread misses. So the deviation is also taken to
/// be at least this share of the usual size, up to this many bytes.
const RARE_NOISE: (f32, f32) = (0.33, 60.0);
/// Whatever a frame takes beyond the first of these numbers of deviations is added up, and the second in all is a
/// change. So a slow entry is noticed as well as a sudden one.
const CHANGE_DEVIATIONS: (f32, f32) = (1.25, 3.0);
/// The frames after a key frame mend its flaws, each less than the one before, until about this many have passed.
const MENDING_FRAMES: usize = 14;
/// The first may exceed its usual size by this share, the second by half of it, and so on.
const MENDING_SHARE: f32 = 0.25;
/// A clock drawn on the picture changes once a second, give or take a frame.
const TICK_PERIOD: Duration = Duration::from_secs(1);
const TICK_JITTER: Duration = Duration::from_millis(105);
/// A tick stands out by this many deviations...
const TICK_DEVIATIONS: f32 = 2.5;
/// ...in one of this many seconds, at least. Key frames can hide every other tick.
const SECONDS_PER_SEEN_TICK: usize = 3;
/// A tick may take this multiple of the bytes of earlier ones, up to a limit.
const TICK_FACTOR: f32 = 2.0;
const MAX_TICK_BYTES: f32 = 3000.0;
/// After a change, frames are decoded for this long, so that the pictures can show what it was.
const ALERT_TIME: Duration = Duration::from_millis(500);

/// What has been made of a stream's latest pictures.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Scene {
    /// Something moves, or every picture is wanted for another reason.
    #[default]
    Busy,
    /// Nothing moves.
    Still,
    /// Nothing moves, and no face is being followed.
    Empty,
}

/// The sizes of one stream's frames.
#[derive(Default)]
pub struct FrameSizes {
    still_frames: VecDeque<StillFrame>,
    since_key_frame: usize,
    /// The bytes that recent frames have taken beyond what was expected.
    surplus: f32,
    harmless_bytes: usize,
    changed_at: Option<Duration>,
    ticked_at: Option<Duration>,
}

struct StillFrame {
    bytes: f32,
    time: Duration,
    since_key_frame: usize,
}

/// The size of a still scene's ordinary frames.
#[derive(Clone, Copy)]
struct Baseline {
    bytes: f32,
    deviation: f32,
}

impl FrameSizes {
    /// Notes a key frame, whose size says nothing.
    pub fn note_key_frame(&mut self) {
        self.since_key_frame = 0;
    }

    /// Whether the next predicted frame is quiet. Its picture has `pixels`, and was taken at `time`.
    pub fn is_quiet(&mut self, bytes: usize, pixels: usize, time: Duration, scene: Scene) -> bool {
        self.since_key_frame += 1;
        if scene == Scene::Busy {
            self.surplus = 0.0;
            return false;
        }
        let frame = StillFrame { bytes: bytes as f32, time, since_key_frame: self.since_key_frame };
        let baseline = self.baseline(pixels);
        self.harmless_bytes =
            baseline.map_or(0, |usual| (usual.bytes + CHANGE_DEVIATIONS.0 * usual.deviation) as usize);
        if baseline.is_some_and(|baseline| self.shows_change(&frame, baseline)) {
            (self.changed_at, self.surplus) = (Some(time), 0.0);
        }
        if self.still_frames.len() == REMEMBERED {
            self.still_frames.pop_front();
        }
        self.still_frames.push_back(frame);
        baseline.is_some() && self.changed_at.is_none_or(|changed| changed.abs_diff(time) > ALERT_TIME)
    }

    /// The size up to which a frame adds nothing towards a change, as of the latest frame of a still scene.
    pub fn harmless_bytes(&self) -> usize {
        self.harmless_bytes
    }

    /// There is none while sizes say nothing.
    fn baseline(&self, pixels: usize) -> Option<Baseline> {
        /// These turn the median distance from the median, and between neighbours, into a standard deviation.
        const NORMAL_SCALES: (f32, f32) = (1.48, 1.05);
        if self.still_frames.len() < LEAST_REMEMBERED {
            return None;
        }
        let sizes = || self.still_frames.iter().rev().map(|frame| frame.bytes);
        let usual = median(sizes())?;
        // A drift inflates the first measure, and alternating kinds of frame the second.
        let spread = median(sizes().map(|bytes| (bytes - usual).abs()))?;
        let step = median(sizes().zip(sizes().skip(1)).map(|(bytes, before)| (bytes - before).abs()))?;
        let deviation = (NORMAL_SCALES.0 * spread).min(NORMAL_SCALES.1 * step);
        let largest = (pixels as f32 / PIXELS_PER_STILL_BYTE).max(SMALL_STILL_BYTES);
        // When the noise falls, as when a light comes on, the baseline must not lag behind.
        let bytes = usual.min(median(sizes().take(LEAST_REMEMBERED))? + deviation);
        let least_deviation = (RARE_NOISE.0 * bytes).clamp(DEVIATION_BYTES.0, RARE_NOISE.1);
        (usual <= largest && deviation <= DEVIATION_BYTES.1)
            .then_some(Baseline { bytes, deviation: deviation.max(least_deviation) })
    }

    fn shows_change(&mut self, frame: &StillFrame, baseline: Baseline) -> bool {
        let added = frame.bytes - self.mending_bytes(frame).max(baseline.bytes);
        let may_tick = self.ticked_at.is_none_or(|ticked| ticked.abs_diff(frame.time) > TICK_PERIOD / 2);
        let allowed = CHANGE_DEVIATIONS.0 * baseline.deviation;
        if added > TICK_DEVIATIONS * baseline.deviation
            && may_tick
            && added - allowed <= self.tick_bytes(frame.time, baseline)
        {
            self.ticked_at = Some(frame.time);
            return false;
        }
        self.surplus = (self.surplus + added - allowed).max(0.0);
        self.surplus > CHANGE_DEVIATIONS.1 * baseline.deviation || added >= SMALLEST_HEAD_BYTES
    }

    /// What a frame may take for being so soon after a key frame.
    fn mending_bytes(&self, frame: &StillFrame) -> f32 {
        let place = frame.since_key_frame;
        if place > MENDING_FRAMES {
            return 0.0;
        }
        let is_alike = |other: usize| 2 * other.max(place) < 3 * other.min(place);
        let alike = self.still_frames.iter().filter(|still| is_alike(still.since_key_frame));
        (1.0 + MENDING_SHARE / place as f32) * median(alike.map(|still| still.bytes)).unwrap_or(0.0)
    }

    /// What a clock may add to a frame. It is zero unless frames have stood out at this point of many seconds.
    fn tick_bytes(&self, time: Duration, baseline: Baseline) -> f32 {
        // The most that a frame added at this point of each earlier second.
        let mut added = BTreeMap::new();
        for still in &self.still_frames {
            let apart = still.time.abs_diff(time).saturating_add(TICK_JITTER).as_millis();
            let (seconds, rest) = (apart / TICK_PERIOD.as_millis(), apart % TICK_PERIOD.as_millis());
            if seconds > 0 && rest <= 2 * TICK_JITTER.as_millis() {
                let most: &mut f32 = added.entry(seconds).or_default();
                *most = most.max(still.bytes - self.mending_bytes(still).max(baseline.bytes));
            }
        }
        let stands_out = |&added: &f32| added > TICK_DEVIATIONS * baseline.deviation;
        let ticks: Vec<_> = added.values().copied().filter(stands_out).collect();
        if ticks.len() < added.len().div_ceil(SECONDS_PER_SEEN_TICK).max(2) {
            return 0.0;
        }
        median(ticks.into_iter()).map_or(0.0, |usual| (TICK_FACTOR * usual).min(MAX_TICK_BYTES))
    }
}

/// The lower of the middle two, if the count is even.
fn median(values: impl Iterator<Item = f32>) -> Option<f32> {
    let mut values: Vec<_> = values.collect();
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f32::total_cmp).1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const LEARNT: u32 = 90;

    /// The predicted frames after the first six seconds that are not quiet, in 1080p at 15 frames a second with a key
    /// frame every 30.
    fn decoded(scene: Scene, bytes: impl Fn(u32) -> usize) -> Vec<u32> {
        let mut sizes = FrameSizes::default();
        let is_decoded = |&frame: &u32| {
            if frame % 30 == 0 {
                sizes.note_key_frame();
                return false;
            }
            !sizes.is_quiet(bytes(frame), 1920 * 1080, Duration::from_secs(1) * frame / 15, scene)
                && frame >= LEARNT
        };
        (0..300).filter(is_decoded).collect()
    }

    /// A little noise, a clock, and the mending after each key frame.
    fn empty_room(frame: u32) -> usize {
        let mending = if frame % 30 == 1 { 700 } else { 0 };
        let clock = if frame % 15 == 9 { 400 + frame % 7 * 50 } else { 0 };
        (120 + frame * 37 % 40 + mending + clock) as usize
    }

    #[test]
    fn an_empty_room_is_quiet_unless_something_is_seen_to_move() {
        assert!(decoded(Scene::Still, empty_room).is_empty());
        assert_eq!(decoded(Scene::Busy, empty_room).len(), 203);
    }

    #[test]
    fn one_frame_that_noise_has_doubled_is_no_change() {
        assert!(
            decoded(Scene::Still, |frame| empty_room(frame) * if frame == 200 { 2 } else { 1 }).is_empty()
        );
    }

    #[test]
    fn an_arrival_is_not_taken_for_a_clock_because_another_came_at_that_point_of_a_second() {
        let arrivals = |frame| if [108, 109, 138, 228].contains(&frame) { 900 } else { 0 };
        assert!(decoded(Scene::Still, |frame| empty_room(frame) + arrivals(frame)).contains(&228));
    }

    /// Sensor noise that takes 600 to 940 bytes a frame, and mending that dies away slowly.
    fn noisy_room(frame: u32) -> usize {
        let clock = if frame.is_multiple_of(15) { 400 } else { 0 };
        (600 + frame * frame * 89 % 341 + 900 / (frame % 30).max(1) + clock) as usize
    }

    #[test]
    fn a_noisy_room_is_quiet_until_the_smallest_head_comes() {
        assert_eq!(decoded(Scene::Still, noisy_room), [0; 0]);
        let with_head =
            |frame| noisy_room(frame) + if frame >= 200 { SMALLEST_HEAD_BYTES as usize } else { 0 };
        assert!((200..202).contains(&decoded(Scene::Still, with_head)[0]));
    }

    #[test]
    fn large_or_uneven_frames_are_never_quiet() {
        assert_eq!(decoded(Scene::Still, |_| 8000).len(), 203);
        assert_eq!(decoded(Scene::Still, |frame| (500 + frame * 371 % 1000) as usize).len(), 203);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_small_lasting_change_is_noticed_within_four_frames(start in LEARNT..290, added in 130..3000usize) {
            let decoded = decoded(Scene::Still, |frame| empty_room(frame) + if frame >= start { added } else { 0 });
            prop_assert!((start..start + 4).contains(&decoded[0]));
        }
    }
}
