//! Any backup file, in pieces of any size. The size of the pieces must not change the outcome, and
//! records that were read must survive being written again.
#![no_main]

#[allow(dead_code)]
#[path = "../../src/store/backup.rs"]
mod backup;
#[allow(dead_code)]
#[path = "../../src/store/rows.rs"]
mod rows;

use backup::{BackupError, BackupDecoder, BackupEncoder};

/// The records that come before any error, written as a file of their own, and the error.
fn rewrite(file: &[u8], piece: usize) -> (Vec<u8>, Result<(), BackupError>) {
    let (mut decoder, mut encoder) = (BackupDecoder::default(), BackupEncoder::default());
    let read = file.chunks(piece).try_for_each(|piece| Ok(encoder.extend(decoder.push(piece)?.into_iter())));
    (encoder.finish(), read.and_then(|()| decoder.finish()))
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let (copy, outcome) = rewrite(file, 1 + file.len() % 61);
    assert_eq!(rewrite(file, file.len() + 1).1, outcome);
    assert_eq!(rewrite(&copy, 7), (copy, Ok(())));
});
