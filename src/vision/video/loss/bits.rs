//! The two layers that H.264 and H.265 share: NAL units between start codes, and the bits inside one.

/// What comes before each NAL unit in Annex B form.
pub const START_CODE: &[u8] = &[0, 0, 1];

/// The NAL units of an access unit in Annex B form. Each starts with its header.
pub fn nal_units(unit: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut starts = memchr::memmem::find_iter(unit, START_CODE).peekable();
    std::iter::from_fn(move || {
        let start = starts.next()? + START_CODE.len();
        Some(&unit[start..starts.peek().copied().unwrap_or(unit.len())])
    })
}

/// Reads a NAL unit's bits, leaving out the bytes that keep it from imitating a start code. Every method
/// gives `None` if the unit ends first.
pub struct Bits<'a> {
    rest: &'a [u8],
    /// How many zero bytes in a row have just been read.
    zeros: usize,
    byte: u8,
    bits_left: u32,
}

impl<'a> Bits<'a> {
    pub fn new(nal_unit: &'a [u8]) -> Self {
        Self { rest: nal_unit, zeros: 0, byte: 0, bits_left: 0 }
    }

    pub fn flag(&mut self) -> Option<bool> {
        if self.bits_left == 0 {
            if self.zeros >= 2 && self.rest.first() == Some(&3) {
                (self.rest, self.zeros) = (&self.rest[1..], 0);
            }
            self.byte = *self.rest.split_off_first()?;
            self.zeros = if self.byte == 0 { self.zeros + 1 } else { 0 };
            self.bits_left = 8;
        }
        self.bits_left -= 1;
        Some((self.byte >> self.bits_left) & 1 == 1)
    }

    /// An unsigned number of `width` bits, at most 32.
    pub fn number(&mut self, width: u32) -> Option<u32> {
        (0..width).try_fold(0, |number, _| Some((number << 1) | u32::from(self.flag()?)))
    }

    /// An unsigned Exp-Golomb code.
    pub fn code(&mut self) -> Option<u32> {
        for width in 0..32 {
            if self.flag()? {
                return Some((1 << width) - 1 + self.number(width)?);
            }
        }
        None
    }

    /// The same, if it is no more than `most`.
    pub fn code_up_to(&mut self, most: u32) -> Option<u32> {
        self.code().filter(|&code| code <= most)
    }

    /// A signed Exp-Golomb code.
    pub fn signed_code(&mut self) -> Option<i64> {
        self.code().map(i64::from).map(|code| if code % 2 == 1 { code / 2 + 1 } else { -code / 2 })
    }

    pub fn skip(&mut self, bits: u32) -> Option<()> {
        (0..bits).try_for_each(|_| self.flag().map(drop))
    }

    /// Passes over Exp-Golomb codes, signed or not.
    pub fn skip_codes(&mut self, count: u32) -> Option<()> {
        (0..count).try_for_each(|_| self.code().map(drop))
    }

    /// Reads a flag, and passes over the codes that follow if it is set.
    pub fn skip_optional_codes(&mut self, count: u32) -> Option<()> {
        if self.flag()? { self.skip_codes(count) } else { Some(()) }
    }
}
