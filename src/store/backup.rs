//! The backup file: the same from either database, written and read a piece at a time.
//!
//! After the line `rlrc backup 3`, each record is a little-endian `u32` length and that many bytes
//! of protobuf. A length of zero ends them, and the SHA-256 of all before it ends the file.
//!
//! Format 2 differs only in having no cameras, and format 1 also lacks some fields of the records. Both
//! are read too.

use bytes::{Buf, BytesMut};
use prost::Message;
use sha2::{Digest, Sha256};

use super::rows::Record;

const MAGIC: &[u8] = b"rlrc backup 3\n";
const SECOND_MAGIC: &[u8] = b"rlrc backup 2\n";
const FIRST_MAGIC: &[u8] = b"rlrc backup 1\n";
/// The part of [`MAGIC`] that later versions of the format will share.
const FAMILY: &[u8] = b"rlrc backup ";
const LARGEST_RECORD: usize = 16 << 20;
const LENGTH_BYTES: usize = 4;
const CHECKSUM_BYTES: usize = 32;

/// Why a file cannot be restored.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BackupError {
    #[error("this is not an rlrc backup file")]
    NotABackup,
    #[error("this backup is from a newer release: upgrade rlrc")]
    Newer,
    #[error("the backup file is cut short")]
    Truncated,
    #[error("the backup file is damaged: {0}")]
    Damaged(&'static str),
}

#[derive(Message)]
struct Envelope {
    #[prost(oneof = "Record", tags = "1, 2, 3, 4, 5, 6, 7, 8, 9, 10")]
    record: Option<Record>,
}

/// Turns records into the file's bytes.
pub struct BackupEncoder {
    pending: Vec<u8>,
    checksum: Sha256,
}

impl Default for BackupEncoder {
    fn default() -> Self {
        Self { pending: MAGIC.to_vec(), checksum: Sha256::new() }
    }
}

impl BackupEncoder {
    /// Appends a record. It must follow those that it refers to.
    pub fn push(&mut self, record: Record) {
        self.pending.extend((record.encoded_len() as u32).to_le_bytes());
        record.encode(&mut self.pending);
    }

    /// Appends several records.
    pub fn extend(&mut self, records: impl Iterator<Item = Record>) {
        records.for_each(|record| self.push(record));
    }

    /// The bytes written since the last call.
    pub fn take(&mut self) -> Vec<u8> {
        self.checksum.update(&self.pending);
        std::mem::take(&mut self.pending)
    }

    /// The rest of the file.
    pub fn finish(mut self) -> Vec<u8> {
        self.pending.extend([0; LENGTH_BYTES]);
        let mut rest = self.take();
        rest.extend(self.checksum.finalize());
        rest
    }
}

/// Turns the file's bytes into records. They can be trusted only once [`BackupDecoder::finish`] succeeds.
#[derive(Default)]
pub struct BackupDecoder {
    unread: BytesMut,
    checksum: Sha256,
    part: FileSection,
    first_format: bool,
}

#[derive(Default, PartialEq)]
enum FileSection {
    #[default]
    Magic,
    Records,
    Checksum,
}

impl BackupDecoder {
    /// Takes the next piece of the file, and returns the records that it completes.
    pub fn push(&mut self, piece: &[u8]) -> Result<Vec<Record>, BackupError> {
        self.unread.extend_from_slice(piece);
        if self.part == FileSection::Magic && self.unread.len() >= MAGIC.len() {
            match &self.consume(MAGIC.len())[..] {
                MAGIC | SECOND_MAGIC => self.part = FileSection::Records,
                FIRST_MAGIC => (self.part, self.first_format) = (FileSection::Records, true),
                other if other.starts_with(FAMILY) => return Err(BackupError::Newer),
                _ => return Err(BackupError::NotABackup),
            }
        }
        let mut records = Vec::new();
        while self.part == FileSection::Records && self.unread.len() >= LENGTH_BYTES {
            let length = (&self.unread[..]).get_u32_le() as usize;
            if length > LARGEST_RECORD {
                return Err(BackupError::Damaged("a record is too long"));
            }
            if self.unread.len() < LENGTH_BYTES + length {
                break;
            }
            let bytes = self.consume(LENGTH_BYTES + length);
            if length == 0 {
                self.part = FileSection::Checksum;
            } else {
                let record = Envelope::decode(&bytes[LENGTH_BYTES..]).ok().and_then(|found| found.record);
                records.push(record.ok_or(BackupError::Damaged("a record cannot be read"))?);
            }
        }
        if self.part == FileSection::Checksum && self.unread.len() > CHECKSUM_BYTES {
            return Err(BackupError::Damaged("it goes on past its end"));
        }
        Ok(records)
    }

    /// Whether the file is of format 1.
    pub fn is_first_format(&self) -> bool {
        self.first_format
    }

    /// Checks that the file was whole.
    pub fn finish(self) -> Result<(), BackupError> {
        match self.part {
            FileSection::Magic => Err(BackupError::NotABackup),
            FileSection::Checksum if self.unread[..] == self.checksum.finalize()[..] => Ok(()),
            FileSection::Checksum if self.unread.len() == CHECKSUM_BYTES => {
                Err(BackupError::Damaged("its checksum does not match"))
            }
            _ => Err(BackupError::Truncated),
        }
    }

    fn consume(&mut self, length: usize) -> BytesMut {
        let bytes = self.unread.split_to(length);
        self.checksum.update(&bytes);
        bytes
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::rows::{Crop, Subject};
    use super::*;

    fn records() -> impl Strategy<Value = Vec<Record>> {
        let subject = (any::<i64>(), ".{0,20}")
            .prop_map(|(id, name)| Record::Subject(Subject { id, name, ..Default::default() }));
        let crop = any::<Vec<u8>>().prop_map(|image| Record::Crop(Crop { image, ..Default::default() }));
        prop::collection::vec(prop_oneof![subject, crop], 0..10)
    }

    fn encode(records: &[Record]) -> Vec<u8> {
        let (mut encoder, mut file) = (BackupEncoder::default(), Vec::new());
        for record in records {
            encoder.push(record.clone());
            file.extend(encoder.take());
        }
        [file, encoder.finish()].concat()
    }

    fn decode(file: &[u8], piece: usize) -> Result<Vec<Record>, BackupError> {
        let mut decoder = BackupDecoder::default();
        let records = file.chunks(piece).map(|piece| decoder.push(piece)).collect::<Result<Vec<_>, _>>()?;
        decoder.finish().map(|()| records.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_file_reads_back_in_pieces_of_any_size(records in records(), piece in 1..200usize) {
            prop_assert_eq!(decode(&encode(&records), piece), Ok(records));
        }

        #[test]
        fn a_cut_or_changed_file_is_refused(records in records(), at: prop::sample::Index, flip in 1..=255u8) {
            let mut file = encode(&records);
            let at = at.index(file.len());
            prop_assert!(decode(&file[..at], 64).is_err());
            file[at] ^= flip;
            prop_assert!(decode(&file, 64).is_err());
        }
    }
}
