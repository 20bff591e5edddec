//! H.264 counts its reference pictures in `frame_num`, so a lost one leaves a gap in the count.
//! Section numbers are those of ITU-T H.264.

use std::collections::BTreeMap;

use super::UnitOutline;
use super::bits::{Bits, nal_units};

const SLICE: u8 = 1;
const IDR_SLICE: u8 = 5;
const SEQUENCE_PARAMETERS: u8 = 7;
const PICTURE_PARAMETERS: u8 = 8;
/// The profiles whose sequence parameters give a colour format.
const HIGH_PROFILES: [u32; 13] = [44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244];

/// One stream's parameter sets, and how far its count has come.
#[derive(Default)]
pub struct Numbering {
    sequences: BTreeMap<u32, Sequence>,
    pictures: BTreeMap<u32, PictureParameters>,
    /// The `frame_num` of the latest reference picture.
    latest: Option<u32>,
    /// That picture's number is zero because the count has come round, and not because it began there.
    wrapped: bool,
    /// Whether the count has had no gap since the last IDR picture, and whether it had none in the group before.
    unbroken: bool,
    was_unbroken: bool,
}

/// What a slice's header needs from the sequence parameter set.
struct Sequence {
    separate_planes: bool,
    has_chroma: bool,
    number_bits: u32,
    order: OrderField,
    allows_gaps: bool,
    frames_only: bool,
}

/// How a slice's header gives its picture's place in the order of showing.
enum OrderField {
    Bits(u32),
    Deltas,
    Absent,
}

/// What a slice's header needs from the picture parameter set.
struct PictureParameters {
    sequence: u32,
    has_bottom_order: bool,
    list_lengths: [u32; 2],
    /// Whether P slices, and whether B slices, carry a table of weights.
    weighted: [bool; 2],
    has_redundancy_count: bool,
}

struct Slice {
    number: u32,
    modulus: u32,
    allows_gaps: bool,
    is_first: bool,
    is_field: bool,
    /// The count starts again from zero after this picture.
    resets_count: bool,
}

impl Numbering {
    pub fn restart(&mut self) {
        self.latest = None;
    }

    /// `after_hole` says that the timestamps suggest one missing frame.
    pub fn check(&mut self, unit: &[u8], after_hole: bool) -> UnitOutline {
        let mut outline = UnitOutline::default();
        for (&header, body) in nal_units(unit).filter_map(<[u8]>::split_first) {
            let (kind, is_reference, mut bits) = (header & 0x1f, header & 0x60 != 0, Bits::new(body));
            match kind {
                SEQUENCE_PARAMETERS => self.sequences.extend(Sequence::read(&mut bits)),
                PICTURE_PARAMETERS => self.pictures.extend(PictureParameters::read(&mut bits)),
                SLICE | IDR_SLICE => {
                    let is_idr = kind == IDR_SLICE;
                    let Some(slice) = self.read_slice(&mut bits, is_reference && !is_idr) else { continue };
                    if outline.slices == 0 || slice.is_first {
                        outline.follows_loss |= self.count(&slice, is_idr, is_reference, after_hole);
                        outline.starts_afresh |= is_idr;
                    }
                    outline.slices += 1;
                }
                _ => {}
            }
        }
        outline
    }

    /// Counts a picture, and says whether one is missing before it (7.4.3).
    fn count(&mut self, slice: &Slice, is_idr: bool, is_reference: bool, after_hole: bool) -> bool {
        if is_idr {
            (self.was_unbroken, self.unbroken) = (self.unbroken, true);
        }
        let latest = self.latest.filter(|_| !is_idr);
        let may_repeat = slice.is_field || !slice.is_first || !is_reference;
        let gap = latest.is_some_and(|latest| {
            slice.number != (latest + 1) % slice.modulus && !(may_repeat && slice.number == latest)
        });
        // A lost IDR picture is number zero, so it leaves no gap if the count had just come round to zero.
        let hidden_gap = latest.is_some() && self.wrapped && after_hole;
        self.unbroken &= !gap;

        self.wrapped = is_reference && slice.number == 0 && latest.is_some_and(|latest| latest > 0);
        self.latest = Some(match (slice.resets_count, is_reference) {
            (true, _) => 0,
            (false, true) => slice.number,
            (false, false) if !gap && latest == Some(slice.number) => slice.number,
            (false, false) => (slice.number + slice.modulus - 1) % slice.modulus,
        });
        // A stream may allow gaps, so that its temporal layers can be left out. Many that do have none.
        (gap || hidden_gap) && (!slice.allows_gaps || self.was_unbroken)
    }

    /// 7.3.3. The rest of the header is read only if it `may_reset` the count.
    fn read_slice(&self, bits: &mut Bits, may_reset: bool) -> Option<Slice> {
        let (is_first, kind) = (bits.code()? == 0, bits.code()? % 5);
        let picture = self.pictures.get(&bits.code()?)?;
        let sequence = self.sequences.get(&picture.sequence)?;
        bits.skip(if sequence.separate_planes { 2 } else { 0 })?;
        let number = bits.number(sequence.number_bits)?;
        let is_field = !sequence.frames_only && bits.flag()?;
        let resets_count = may_reset && resets_count(bits, sequence, picture, kind, is_field) == Some(true);
        let (modulus, allows_gaps) = (1 << sequence.number_bits, sequence.allows_gaps);
        Some(Slice { number, modulus, allows_gaps, is_first, is_field, resets_count })
    }
}

/// Reads on from `field_pic_flag` to the marking of references (7.3.3.3), where operation 5 resets the count.
fn resets_count(
    bits: &mut Bits,
    sequence: &Sequence,
    picture: &PictureParameters,
    slice_kind: u32,
    is_field: bool,
) -> Option<bool> {
    let lists = match slice_kind {
        0 | 3 => 1,
        1 => 2,
        _ => 0,
    };
    bits.skip(is_field.into())?;
    let bottom_order = u32::from(picture.has_bottom_order && !is_field);
    match sequence.order {
        OrderField::Bits(width) => bits.skip(width).and_then(|()| bits.skip_codes(bottom_order))?,
        OrderField::Deltas => bits.skip_codes(1 + bottom_order)?,
        OrderField::Absent => {}
    }
    bits.skip_codes(picture.has_redundancy_count.into())?;
    bits.skip((lists == 2).into())?;
    let mut lengths = picture.list_lengths;
    if lists > 0 && bits.flag()? {
        for length in &mut lengths[..lists] {
            *length = bits.code_up_to(31)? + 1;
        }
    }
    for _ in 0..lists {
        // Each change to the list is an operation and a number, until operation 3.
        let is_changed = bits.flag()?;
        while is_changed && bits.code()? != 3 {
            bits.code()?;
        }
    }
    if lists > 0 && picture.weighted[lists - 1] {
        bits.skip_codes(1 + u32::from(sequence.has_chroma))?;
        for _ in 0..lengths[..lists].iter().sum::<u32>() {
            bits.skip_optional_codes(2)?;
            if sequence.has_chroma {
                bits.skip_optional_codes(4)?;
            }
        }
    }
    if !bits.flag()? {
        return Some(false);
    }
    loop {
        match bits.code()? {
            0 => return Some(false),
            5 => return Some(true),
            operation => bits.skip_codes(if operation == 3 { 2 } else { 1 })?,
        }
    }
}

impl Sequence {
    /// 7.3.2.1.1. Gives the set's id too.
    fn read(bits: &mut Bits) -> Option<(u32, Self)> {
        let profile = bits.number(8)?;
        bits.skip(16)?;
        let id = bits.code_up_to(31)?;
        let (mut colour_format, mut separate_planes) = (1, false);
        if HIGH_PROFILES.contains(&profile) {
            colour_format = bits.code()?;
            separate_planes = colour_format == 3 && bits.flag()?;
            bits.skip_codes(2)?;
            bits.skip(1)?;
            if bits.flag()? {
                skip_scaling_lists(bits, if colour_format == 3 { 12 } else { 8 })?;
            }
        }
        let number_bits = bits.code_up_to(12)? + 4;
        let order = match bits.code()? {
            0 => OrderField::Bits(bits.code_up_to(12)? + 4),
            1 => {
                let always_zero = bits.flag()?;
                bits.skip_codes(2)?;
                let cycle = bits.code_up_to(255)?;
                bits.skip_codes(cycle)?;
                if always_zero { OrderField::Absent } else { OrderField::Deltas }
            }
            _ => OrderField::Absent,
        };
        bits.skip_codes(1)?;
        let allows_gaps = bits.flag()?;
        bits.skip_codes(2)?;
        let (frames_only, has_chroma) = (bits.flag()?, colour_format != 0 && !separate_planes);
        Some((id, Self { separate_planes, has_chroma, number_bits, order, allows_gaps, frames_only }))
    }
}

/// 7.3.2.1.1.1. A list is coded as differences, and ends early at a value of zero.
fn skip_scaling_lists(bits: &mut Bits, count: usize) -> Option<()> {
    for list in 0..count {
        if bits.flag()? {
            let mut value = 8;
            for _ in 0..if list < 6 { 16 } else { 64 } {
                value = (value + bits.signed_code()?).rem_euclid(256);
                if value == 0 {
                    break;
                }
            }
        }
    }
    Some(())
}

impl PictureParameters {
    /// 7.3.2.2. Gives the set's id too. FFmpeg cannot decode slice groups, so they are not read either.
    fn read(bits: &mut Bits) -> Option<(u32, Self)> {
        let (id, sequence) = (bits.code_up_to(255)?, bits.code()?);
        bits.skip(1)?;
        let has_bottom_order = bits.flag()?;
        bits.code_up_to(0)?;
        let list_lengths = [bits.code_up_to(31)? + 1, bits.code_up_to(31)? + 1];
        let weighted = [bits.flag()?, bits.number(2)? == 1];
        bits.skip_codes(3)?;
        bits.skip(2)?;
        let has_redundancy_count = bits.flag()?;
        Some((id, Self { sequence, has_bottom_order, list_lengths, weighted, has_redundancy_count }))
    }
}
