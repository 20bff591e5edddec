//! Each H.265 picture lists the pictures that it is predicted from, by their place in the order of showing. So
//! a lost one shows when it is asked for. Section numbers are those of ITU-T H.265.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::UnitOutline;
use super::bits::{Bits, nal_units};

/// Pictures that follow a key frame but are shown before it. The second kind is predicted from before it too.
const LEADING: RangeInclusive<u32> = 6..=9;
const SKIPPED_LEADING: RangeInclusive<u32> = 8..=9;
const KEY_FRAME: RangeInclusive<u32> = 16..=21;
const IDR: RangeInclusive<u32> = 19..=20;
/// The only kind of key frame that keeps earlier pictures.
const CLEAN_RANDOM_ACCESS: u32 = 21;
const SEQUENCE_PARAMETERS: u32 = 33;
const PICTURE_PARAMETERS: u32 = 34;
const END_OF_SEQUENCE: u32 = 36;
/// A decoder keeps at most this many pictures.
const MAX_REFERENCES: u32 = 16;
const MAX_DISTANCE: u32 = 1 << 15;

/// One stream's parameter sets, and the pictures that its decoder would be holding.
#[derive(Default)]
pub struct References {
    sequences: BTreeMap<u32, Sequence>,
    pictures: BTreeMap<u32, PictureParameters>,
    /// The picture order counts of those pictures.
    kept: Vec<i64>,
    /// The count that the next picture's low bits are relative to.
    anchor: Option<i64>,
    /// Decoding began at the latest key frame, so FFmpeg passes over the pictures that reach back before it.
    skips_leading: bool,
}

/// What a slice's header needs from the sequence parameter set.
struct Sequence {
    reorders: bool,
    separate_planes: bool,
    order_bits: u32,
    short_term_sets: Vec<Vec<Reference>>,
    /// The long-term pictures that slices can choose from, if they may have any.
    long_term: Option<Vec<Reference>>,
}

/// What a slice's header needs from the picture parameter set.
struct PictureParameters {
    sequence: u32,
    has_output_flag: bool,
    extra_bits: u32,
}

/// A picture that must be kept.
#[derive(Clone, Copy)]
struct Reference {
    /// For a short-term picture, its distance from the present one. For a long-term one, its count's low bits.
    place: i64,
    /// The present picture may be predicted from it. Otherwise it is kept for later ones.
    used: bool,
}

#[derive(Default)]
struct PictureHeader {
    low_bits: i64,
    modulus: i64,
    reorders: bool,
    short_term: Vec<Reference>,
    long_term: Vec<Reference>,
}

impl References {
    pub fn restart(&mut self) {
        self.anchor = None;
    }

    pub fn check(&mut self, unit: &[u8]) -> UnitOutline {
        let (mut outline, mut has_first_slice) = (UnitOutline::default(), false);
        for mut bits in nal_units(unit).map(Bits::new) {
            let (Some(kind), Some(0), Some(layer)) = (bits.number(7), bits.number(6), bits.number(3)) else {
                continue;
            };
            match kind {
                SEQUENCE_PARAMETERS => self.sequences.extend(Sequence::read(&mut bits)),
                PICTURE_PARAMETERS => self.pictures.extend(PictureParameters::read(&mut bits)),
                END_OF_SEQUENCE => self.restart(),
                0..=9 | 16..=21 if bits.flag() == Some(true) => {
                    has_first_slice = true;
                    let Some(header) = self.read_header(&mut bits, kind) else { continue };
                    outline.follows_loss |= self.admit(&header, kind, layer == 1);
                    outline.starts_afresh |=
                        KEY_FRAME.contains(&kind) && (kind != CLEAN_RANDOM_ACCESS || !header.reorders);
                    outline.slices += 1;
                }
                0..=9 | 16..=21 => {
                    outline.follows_loss |= !has_first_slice;
                    outline.slices += usize::from(outline.slices > 0);
                }
                _ => {}
            }
        }
        outline
    }

    /// Keeps a picture and those that it lists (8.3.1 and 8.3.2). Says whether it needs one that is missing.
    fn admit(&mut self, header: &PictureHeader, kind: u32, in_base_layer: bool) -> bool {
        let is_key_frame = KEY_FRAME.contains(&kind);
        let anchor = self.anchor.filter(|_| !is_key_frame || kind == CLEAN_RANDOM_ACCESS);
        if !LEADING.contains(&kind) {
            self.skips_leading = anchor.is_none() && !IDR.contains(&kind);
        }
        let PictureHeader { low_bits, modulus, .. } = *header;
        let Some(anchor) = anchor else {
            (self.kept, self.anchor) = (vec![low_bits], is_key_frame.then_some(low_bits));
            return false;
        };
        // The count is the one nearest to the anchor that has these low bits.
        let count = anchor + modulus / 2 - (anchor + modulus / 2 - low_bits).rem_euclid(modulus);
        let is_referred_to_in_its_layer = is_key_frame || kind % 2 == 1;
        if in_base_layer && is_referred_to_in_its_layer && !LEADING.contains(&kind) {
            self.anchor = Some(count);
        }

        let find = |wanted: &dyn Fn(i64) -> bool| self.kept.iter().copied().find(|&kept| wanted(kept));
        let short_term =
            header.short_term.iter().map(|listed| (listed.used, find(&|kept| kept == count + listed.place)));
        let long_term = header
            .long_term
            .iter()
            .map(|listed| (listed.used, find(&|kept| kept.rem_euclid(modulus) == listed.place)));
        let listed: Vec<_> = short_term.chain(long_term).collect();
        // A count comes twice if the key frame that started it again was lost.
        let is_broken = self.kept.contains(&count) || listed.contains(&(true, None));
        self.kept = listed.into_iter().filter_map(|(_, found)| found).chain([count]).collect();
        is_broken && !(self.skips_leading && SKIPPED_LEADING.contains(&kind))
    }

    /// 7.3.6.1, for a picture's first slice, from after the flag that says so.
    fn read_header(&self, bits: &mut Bits, kind: u32) -> Option<PictureHeader> {
        bits.skip(KEY_FRAME.contains(&kind).into())?;
        let picture = self.pictures.get(&bits.code()?)?;
        let sequence = self.sequences.get(&picture.sequence)?;
        let (modulus, reorders) = (1 << sequence.order_bits, sequence.reorders);
        let mut header = PictureHeader { modulus, reorders, ..PictureHeader::default() };
        if IDR.contains(&kind) {
            return Some(header);
        }
        bits.skip(picture.extra_bits)?;
        bits.skip_codes(1)?;
        bits.skip(u32::from(picture.has_output_flag) + 2 * u32::from(sequence.separate_planes))?;
        header.low_bits = bits.number(sequence.order_bits)?.into();
        header.short_term = if bits.flag()? {
            choose(bits, &sequence.short_term_sets)?.clone()
        } else {
            read_short_term_set(bits, &sequence.short_term_sets, true)?
        };
        if let Some(offered) = &sequence.long_term {
            let chosen = if offered.is_empty() { 0 } else { bits.code_up_to(MAX_REFERENCES)? };
            for index in 0..chosen + bits.code_up_to(MAX_REFERENCES)? {
                header.long_term.push(if index < chosen {
                    *choose(bits, offered)?
                } else {
                    read_long_term(bits, sequence.order_bits)?
                });
                bits.skip_optional_codes(1)?;
            }
        }
        Some(header)
    }
}

/// Reads an index into `items`, which takes as few bits as can be.
fn choose<'a, T>(bits: &mut Bits, items: &'a [T]) -> Option<&'a T> {
    items.get(bits.number(items.len().next_power_of_two().ilog2())? as usize)
}

fn read_long_term(bits: &mut Bits, order_bits: u32) -> Option<Reference> {
    Some(Reference { place: bits.number(order_bits)?.into(), used: bits.flag()? })
}

/// 7.3.7. A set is written out, or is one of the `earlier` sets, shifted. It lists the pictures before the
/// present one and then those after it, nearest first.
fn read_short_term_set(
    bits: &mut Bits,
    earlier: &[Vec<Reference>],
    in_slice: bool,
) -> Option<Vec<Reference>> {
    let mut set = Vec::new();
    if !earlier.is_empty() && bits.flag()? {
        let model = earlier.iter().nth_back(if in_slice { bits.code()? as usize } else { 0 })?;
        let sign = if bits.flag()? { -1 } else { 1 };
        let shift = sign * i64::from(bits.code_up_to(MAX_DISTANCE)? + 1);
        for place in model.iter().map(|reference| reference.place + shift).chain([shift]) {
            let used = bits.flag()?;
            if (used || bits.flag()?) && place != 0 {
                set.push(Reference { place, used });
            }
        }
        set.sort_by_key(|reference| (reference.place > 0, reference.place.abs()));
    } else {
        for (count, sign) in [(bits.code_up_to(MAX_REFERENCES)?, -1), (bits.code_up_to(MAX_REFERENCES)?, 1)] {
            let mut place = 0;
            for _ in 0..count {
                place += sign * i64::from(bits.code_up_to(MAX_DISTANCE)? + 1);
                set.push(Reference { place, used: bits.flag()? });
            }
        }
    }
    Some(set)
}

impl Sequence {
    /// 7.3.2.2. Gives the set's id too.
    fn read(bits: &mut Bits) -> Option<(u32, Self)> {
        bits.skip(4)?;
        let upper_layers = bits.number(3)?;
        bits.skip(1)?;
        skip_profiles(bits, upper_layers)?;
        let id = bits.code_up_to(15)?;
        let separate_planes = bits.code()? == 3 && bits.flag()?;
        // The size, the cropping and the bit depths.
        bits.skip_codes(2)?;
        bits.skip_optional_codes(4)?;
        bits.skip_codes(2)?;
        let order_bits = bits.code_up_to(12)? + 4;
        // Each layer may have three limits on buffering. The second of the top layer's is for reordering.
        bits.skip_optional_codes(3 * upper_layers)?;
        bits.skip_codes(1)?;
        let reorders = bits.code()? > 0;
        // The third limit, and the sizes of blocks.
        bits.skip_codes(7)?;
        let uses_scaling_lists = bits.flag()?;
        if uses_scaling_lists && bits.flag()? {
            skip_scaling_lists(bits)?;
        }
        bits.skip(2)?;
        let has_raw_blocks = bits.flag()?;
        if has_raw_blocks {
            bits.skip(8)?;
            bits.skip_codes(2)?;
            bits.skip(1)?;
        }
        let mut short_term_sets = Vec::new();
        for _ in 0..bits.code_up_to(64)? {
            short_term_sets.push(read_short_term_set(bits, &short_term_sets, false)?);
        }
        let mut long_term = None;
        if bits.flag()? {
            let offered = 0..bits.code_up_to(32)?;
            long_term = Some(offered.map(|_| read_long_term(bits, order_bits)).collect::<Option<_>>()?);
        }
        Some((id, Self { reorders, separate_planes, order_bits, short_term_sets, long_term }))
    }
}

/// 7.3.3. The stream has a profile and a level, and so may each lower temporal layer.
fn skip_profiles(bits: &mut Bits, layers: u32) -> Option<()> {
    const PROFILE_BITS: u32 = 88;
    const LEVEL_BITS: u32 = 8;
    bits.skip(PROFILE_BITS + LEVEL_BITS)?;
    let mut length = if layers > 0 { 2 * (8 - layers) } else { 0 };
    for _ in 0..layers {
        length += PROFILE_BITS * bits.number(1)? + LEVEL_BITS * bits.number(1)?;
    }
    bits.skip(length)
}

/// 7.3.4. Each list names another that it equals, or is written out.
fn skip_scaling_lists(bits: &mut Bits) -> Option<()> {
    for (lists, values) in [(6, 16), (6, 64), (6, 65), (2, 65)] {
        for _ in 0..lists {
            let is_written_out = bits.flag()?;
            bits.skip_codes(if is_written_out { values } else { 1 })?;
        }
    }
    Some(())
}

impl PictureParameters {
    /// 7.3.2.3. Gives the set's id too.
    fn read(bits: &mut Bits) -> Option<(u32, Self)> {
        let (id, sequence) = (bits.code_up_to(63)?, bits.code()?);
        bits.skip(1)?;
        Some((id, Self { sequence, has_output_flag: bits.flag()?, extra_bits: bits.number(3)? }))
    }
}
