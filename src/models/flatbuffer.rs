//! Reads the tables of a FlatBuffer by field number, checking every offset.
//!
//! The `flatbuffers` crate needs code generated from a schema, or else unchecked reads.

/// One table. Every method gives `None` if the field is absent or lies outside the buffer.
#[derive(Clone, Copy)]
pub(super) struct Table<'a> {
    buffer: &'a [u8],
    start: usize,
}

impl<'a> Table<'a> {
    /// The table that the buffer starts by pointing to.
    pub fn root(buffer: &'a [u8]) -> Option<Self> {
        Self { buffer, start: 0 }.table_at(0)
    }

    /// The bytes of a number that is stored in the table itself. Writers leave out a zero.
    pub fn scalar<const N: usize>(self, field: usize) -> Option<[u8; N]> {
        self.bytes_at(self.position(field)?)
    }

    /// The bytes of a vector whose items take `width` bytes each.
    pub fn vector(self, field: usize, width: usize) -> Option<&'a [u8]> {
        self.vector_at(self.position(field)?, width)
    }

    /// A vector of 64-bit integers.
    pub fn integers(self, field: usize) -> Option<Vec<i64>> {
        let bytes = self.vector(field, size_of::<i64>())?;
        Some(bytes.as_chunks().0.iter().copied().map(i64::from_le_bytes).collect())
    }

    pub fn text(self, field: usize) -> Option<&'a str> {
        self.text_at(self.position(field)?)
    }

    pub fn texts(self, field: usize) -> Option<Vec<&'a str>> {
        self.pointers(field)?.map(|pointer| self.text_at(pointer)).collect()
    }

    pub fn table(self, field: usize) -> Option<Self> {
        self.table_at(self.position(field)?)
    }

    pub fn tables(self, field: usize) -> Option<Vec<Self>> {
        self.pointers(field)?.map(|pointer| self.table_at(pointer)).collect()
    }

    /// Where a field is. A table starts with the distance back to a list of its fields' offsets, which
    /// follow the list's own length and the table's.
    fn position(self, field: usize) -> Option<usize> {
        let back = i32::from_le_bytes(self.bytes_at(self.start)?);
        let list = self.start.checked_add_signed(-(back as isize))?;
        let entry = |index: usize| self.bytes_at(list + 2 * index).map(u16::from_le_bytes).map(usize::from);
        let listed = 2 * (field + 2) < entry(0)?;
        entry(field + 2).filter(|&offset| listed && offset > 0).map(|offset| self.start + offset)
    }

    /// The positions of the items of a vector of pointers.
    fn pointers(self, field: usize) -> Option<impl Iterator<Item = usize>> {
        let first = self.follow(self.position(field)?)? + size_of::<u32>();
        let length = self.vector(field, size_of::<u32>())?.len();
        Some((first..first + length).step_by(size_of::<u32>()))
    }

    fn table_at(self, pointer: usize) -> Option<Self> {
        Some(Self { start: self.follow(pointer)?, ..self })
    }

    fn text_at(self, pointer: usize) -> Option<&'a str> {
        str::from_utf8(self.vector_at(pointer, 1)?).ok()
    }

    fn vector_at(self, pointer: usize, width: usize) -> Option<&'a [u8]> {
        let start = self.follow(pointer)?;
        let count = u32::from_le_bytes(self.bytes_at(start)?) as usize;
        self.buffer.get(start + size_of::<u32>()..)?.get(..count.checked_mul(width)?)
    }

    /// A pointer holds the distance from itself to its target.
    fn follow(self, pointer: usize) -> Option<usize> {
        pointer.checked_add(u32::from_le_bytes(self.bytes_at(pointer)?) as usize)
    }

    fn bytes_at<const N: usize>(self, position: usize) -> Option<[u8; N]> {
        self.buffer.get(position..)?.first_chunk().copied()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// A table whose field 0 is absent, field 1 is the number 7, and field 2 is the text "hi".
    const SAMPLE: [u8; 34] = [
        16, 0, 0, 0, // The root pointer.
        10, 0, 12, 0, 0, 0, 4, 0, 8, 0, 0, 0, // The list of offsets.
        12, 0, 0, 0, 7, 0, 0, 0, 4, 0, 0, 0, // The table.
        2, 0, 0, 0, b'h', b'i',
    ];

    #[test]
    fn reads_present_and_absent_fields() {
        let table = Table::root(&SAMPLE).unwrap();
        assert_eq!([0, 1, 3].map(|field| table.scalar(field).map(i32::from_le_bytes)), [None, Some(7), None]);
        assert_eq!(table.text(2), Some("hi"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_damaged_buffer_never_gives_more_than_it_holds(at in 0..SAMPLE.len(), byte: u8, length in 4..=SAMPLE.len()) {
            let mut damaged = SAMPLE;
            damaged[at] = byte;
            let table = Table::root(&damaged[..length]).unwrap();
            for field in 0..4 {
                prop_assert!(table.text(field).is_none_or(|text| text.len() < length));
                prop_assert!(table.tables(field).is_none_or(|tables| tables.len() < length));
            }
        }
    }
}
