//! Turns what a stream sends into pictures in the order they were taken.
//!
//! Each unit of a video refers to earlier ones, so a live stream that is behind drops pictures only after decoding
//! them. The exception is a still scene. Its [quiet](super::quiet) units are held back and answered as unchanged.
//! They are decoded after all if a change follows, and are thrown away if a key frame comes first. An empty
//! scene's key frames get only a *glance*, which is cheaper, and are held back too.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::held::HeldUnits;
use super::output::{Output, Ready};
use super::quiet::FrameSizes;
use super::{DecodedFrame, DeliveryMode, FrameBatch, FrameContent, FrameStamp, Outcome, Scene};
use crate::memory::{MemoryBudget, OverBudget};
use crate::stage::Stage;
use crate::vision::video::{
    AccessUnit, Codec, Decoded, DecoderMemory, LossDetector, UnitOutline, VideoDecoder, VideoError,
};

/// H.264 and H.265 reorder 16 pictures at most. A unit that is older gave no picture.
const MAX_REORDERED_UNITS: i64 = 32;

/// One stream's decoder, and the pictures that have come out of it.
pub struct FrameDecoder {
    delivery: DeliveryMode,
    decoder: Option<(Codec, VideoDecoder)>,
    /// This outlasts each decoder, so that a camera keeps its share through a gap in its video.
    memory: DecoderMemory,
    budget: Arc<MemoryBudget>,
    losses: LossDetector,
    sizes: FrameSizes,
    scene: Scene,
    /// The number of the latest unit, and how many slices the latest predicted one had.
    units: i64,
    slices: usize,
    /// The units that are inside the decoder or held back, and have not been passed on, by their numbers.
    unanswered: BTreeMap<i64, Unanswered>,
    held: HeldUnits,
    /// A unit that [`FrameDecoder::skim`] could not hold back.
    skimmed: Option<(AccessUnit, Unanswered)>,
    /// Units have been held back, and the sizes have shown no change since.
    quiet: bool,
    /// A damaged picture has come since the last key frame. Pictures that refer to it inherit the
    /// damage, but FFmpeg does not flag them.
    damaged: bool,
    /// The time of the latest picture that came out, and how many in a row have come in the order of their times.
    /// If the client gives no timestamps, reordered frames do not, and could not be answered in order if held back.
    shown: (Duration, i64),
    output: Output,
}

struct Unanswered {
    stamp: FrameStamp,
    key_frame: bool,
    quiet: bool,
    /// It is a key frame that follows on quiet video of an empty scene.
    needs_only_a_glance: bool,
}

impl FrameDecoder {
    /// A decoder that has been given no frames, and takes its memory from `budget`.
    pub fn new(delivery: DeliveryMode, budget: &Arc<MemoryBudget>) -> Self {
        Self {
            delivery,
            decoder: None,
            memory: DecoderMemory::new(budget),
            budget: budget.clone(),
            losses: LossDetector::default(),
            sizes: FrameSizes::default(),
            scene: Scene::Busy,
            units: 0,
            slices: 0,
            unanswered: BTreeMap::new(),
            held: HeldUnits::new(budget),
            skimmed: None,
            quiet: false,
            damaged: false,
            shown: (Duration::ZERO, 0),
            output: Output::new(delivery),
        }
    }

    /// Says what the pictures so far have shown. Until a scene is said to be still, every unit is decoded.
    pub fn set_scene(&mut self, scene: Scene) {
        self.scene = scene;
    }

    /// Whether only key frames are being decoded, because nothing happens between them.
    pub fn is_quiet(&self) -> bool {
        self.quiet
    }

    /// While the video is quiet, a predicted frame of up to this size will not end that.
    pub fn harmless_bytes(&self) -> usize {
        self.sizes.harmless_bytes()
    }

    /// Decodes what a worker took from the inbox. Returns how many pictures that displaced. Fails if
    /// the budget has no room for the video, which then cannot go on.
    pub fn load(&mut self, batch: FrameBatch) -> Result<u32, OverBudget> {
        let before = self.output.dropped;
        if let Some((unit, unanswered)) = self.skimmed.take() {
            self.decode_or_fail(&unit, unanswered)?;
        }
        for (stamp, content) in batch.frames {
            match content {
                FrameContent::Image(source) => self.interrupt(stamp, Outcome::Picture(Ready::Image(source))),
                FrameContent::Invalid(error) => self.interrupt(stamp, Outcome::Failed(error)),
                FrameContent::Video(unit) => {
                    if let Some(unanswered) = self.admit(stamp, &unit) {
                        self.decode_or_fail(&unit, unanswered)?;
                    }
                }
            }
        }
        if batch.last {
            self.flush();
        }
        let displaced = self.output.dropped.wrapping_sub(before);
        self.output.dropped = self.output.dropped.wrapping_add(batch.dropped);
        Ok(displaced)
    }

    /// Takes a unit of quiet video as far as it can go without being decoded, which takes microseconds. Returns the
    /// frame that is thereby answered as unchanged. Anything else is left to the next [`FrameDecoder::load`].
    pub fn skim(&mut self, stamp: FrameStamp, unit: AccessUnit) -> Option<DecodedFrame> {
        self.skimmed = self.admit(stamp, &unit).map(|unanswered| (unit, unanswered));
        self.output.pop_if_unchanged()
    }

    /// Whether it has nothing to give, and nothing to decode.
    pub fn is_idle(&self) -> bool {
        self.is_empty() && self.skimmed.is_none()
    }

    /// Whether [`FrameDecoder::pop`] has nothing to give.
    pub fn is_empty(&self) -> bool {
        self.output.is_empty()
    }

    /// Why live video has given no picture since the last call, if that is so. Such units get no result.
    pub fn take_loss(&mut self) -> Option<VideoError> {
        self.output.loss.take()
    }

    /// The next frame, in the order in which they were taken.
    pub fn pop(&mut self) -> Option<DecodedFrame> {
        self.output.pop()
    }

    /// Passes on a frame that is not video. No unit after it can be unchanged from it.
    fn interrupt(&mut self, stamp: FrameStamp, outcome: Outcome<Ready>) {
        (self.scene, self.quiet) = (Scene::Busy, false);
        self.output.offer(stamp, outcome);
    }

    /// Reads a unit's headers, and holds it back if it is quiet. Returns its record if it has to be decoded.
    fn admit(&mut self, stamp: FrameStamp, unit: &AccessUnit) -> Option<Unanswered> {
        if self.decoder.as_ref().is_some_and(|(codec, _)| unit.after_gap || *codec != unit.codec) {
            self.break_off(stamp);
        }
        if self.decoder.is_none() {
            self.losses.restart();
        }
        let outline = self.losses.check(unit, stamp.time);
        if outline.follows_loss && self.decoder.is_some() {
            self.break_off(stamp);
            if !unit.key_frame {
                self.output.offer(stamp, Outcome::Failed(VideoError::Lost.into()));
                return None;
            }
            self.losses.restart();
            self.losses.check(unit, stamp.time);
        }

        let quiet = self.judge(unit, outline, stamp.time);
        let skips_ahead = outline.starts_afresh && !self.held.is_empty();
        if skips_ahead {
            self.drop_held();
            self.decoder.iter_mut().for_each(|(_, decoder)| decoder.skip_to_key_frame());
        }
        self.units += 1;
        let needs_only_a_glance = skips_ahead && self.quiet && self.scene == Scene::Empty;
        let unanswered = Unanswered { stamp, key_frame: unit.key_frame, quiet, needs_only_a_glance };
        if !(quiet && self.hold(unit)) {
            return Some(unanswered);
        }
        self.unanswered.insert(self.units, unanswered);
        self.quiet = true;
        self.answer_as_unchanged(self.decoder.as_ref().map_or(0, |(_, decoder)| decoder.reordering()));
        None
    }

    /// Decodes the latest unit, or passes on why it cannot be.
    fn decode_or_fail(&mut self, unit: &AccessUnit, unanswered: Unanswered) -> Result<(), OverBudget> {
        let stamp = unanswered.stamp;
        match self.decode(unit, unanswered) {
            Ok(()) => {}
            Err(VideoError::OverBudget(refusal)) => {
                // All is given back at once, so that the next stream is not refused because of this one.
                *self = Self::new(self.delivery, &self.budget);
                return Err(refusal);
            }
            Err(error @ VideoError::AwaitingKeyFrame) => {
                self.output.note_gap(stamp);
                self.output.lose(stamp, error);
            }
            Err(error) => {
                self.break_off(stamp);
                self.output.offer(stamp, Outcome::Failed(error.into()));
            }
        }
        Ok(())
    }

    /// Whether a unit is a predicted frame in which nothing happens.
    fn judge(&mut self, unit: &AccessUnit, outline: UnitOutline, time: Duration) -> bool {
        if unit.key_frame || outline.starts_afresh {
            self.sizes.note_key_frame();
            return false;
        }
        let pixels = self.decoder.as_ref().map_or(0, |(_, decoder)| decoder.pixels());
        let is_small = self.sizes.is_quiet(unit.data.len(), pixels, time, self.scene);
        // A frame is small too if it has lost a slice.
        let is_whole = outline.slices >= std::mem::replace(&mut self.slices, outline.slices).max(1);
        let quiet = is_small && is_whole;
        self.quiet &= quiet;
        quiet
    }

    /// Holds the latest unit back, if it can be.
    fn hold(&mut self, unit: &AccessUnit) -> bool {
        let Some((_, decoder)) = &self.decoder else { return false };
        // A picture that has to be seen comes out only when later units go in.
        self.unanswered.values().all(|unit| unit.quiet)
            && !self.damaged
            && (decoder.reordering() == 0 || self.shown.1 >= MAX_REORDERED_UNITS)
            && self.held.push(self.units, unit, decoder.pixels())
    }

    /// Passes on the earliest frames, as the decoder would have, until only `kept` are left.
    fn answer_as_unchanged(&mut self, kept: usize) {
        while self.unanswered.len() > kept {
            let earliest = self.unanswered.iter().min_by_key(|(_, unit)| unit.stamp.time);
            let Some((&number, &Unanswered { stamp, .. })) = earliest else { return };
            self.unanswered.remove(&number);
            self.output.offer(stamp, Outcome::Unchanged);
        }
    }

    fn drop_held(&mut self) {
        if !self.held.take().is_empty() {
            self.answer_as_unchanged(0);
        }
    }

    /// Catches up on the units that were held back, and decodes this one.
    fn decode(&mut self, unit: &AccessUnit, unanswered: Unanswered) -> Result<(), VideoError> {
        if self.decoder.is_none() && unit.key_frame {
            self.decoder = Some((unit.codec, VideoDecoder::new(unit.codec, self.memory.clone())?));
        }
        for (number, held) in self.held.take() {
            if held.key_frame {
                self.video_decoder()?.skip_to_key_frame();
            }
            let pictures = self.feed(&held.data, number, true)?;
            self.release(pictures);
        }
        // Where pictures are reordered, a key frame would come out only after the units that are predicted from it.
        let is_glance =
            unanswered.needs_only_a_glance && self.video_decoder()?.reordering() == 0 && self.hold(unit);
        let pictures = self.feed(&unit.data, self.units, !is_glance)?;
        self.unanswered.insert(self.units, unanswered);
        self.release(pictures);
        Ok(())
    }

    fn feed(&mut self, data: &[u8], number: i64, smooths: bool) -> Result<Vec<Decoded>, VideoError> {
        let (decoder, _timer) = (self.video_decoder()?, Stage::Decode.timer());
        decoder.set_smoothing(smooths);
        decoder.decode(data, number)
    }

    fn video_decoder(&mut self) -> Result<&mut VideoDecoder, VideoError> {
        self.decoder.as_mut().map(|(_, decoder)| decoder).ok_or(VideoError::AwaitingKeyFrame)
    }

    /// Ends the video before the unit with `stamp`, because something is missing there.
    fn break_off(&mut self, stamp: FrameStamp) {
        self.flush();
        self.output.note_gap(stamp);
    }

    /// Empties the decoder and lets it go, so that decoding resumes at a key frame.
    fn flush(&mut self) {
        self.drop_held();
        (self.scene, self.quiet) = (Scene::Busy, false);
        let pictures = self.decoder.take().map(|(_, decoder)| decoder.finish()).unwrap_or_default();
        self.release(pictures);
    }

    /// Passes on `pictures`, and gives up on the units that can no longer give one.
    fn release(&mut self, pictures: Vec<Decoded>) {
        for picture in pictures {
            let unit = self.unanswered.remove(&picture.number());
            let inherits = self.damaged && !unit.as_ref().is_some_and(|unit| unit.key_frame);
            self.damaged = picture.is_damaged() || inherits;
            let Some(Unanswered { stamp, .. }) = unit else { continue };
            self.shown = (stamp.time, if stamp.time > self.shown.0 { self.shown.1 + 1 } else { 0 });
            if self.damaged {
                self.output.note_gap(stamp);
            }
            match (self.damaged, inherits) {
                (false, _) => self.output.offer(stamp, Outcome::Picture(Ready::Video(picture))),
                (true, false) => self.output.offer(stamp, Outcome::Failed(VideoError::Damaged.into())),
                (true, true) => self.output.lose(stamp, VideoError::Damaged),
            }
        }
        let oldest = if self.decoder.is_some() { self.units - MAX_REORDERED_UNITS } else { i64::MAX };
        let kept = self.unanswered.split_off(&oldest);
        for unit in std::mem::replace(&mut self.unanswered, kept).into_values() {
            self.output.lose(unit.stamp, VideoError::NoPicture);
        }
    }
}
