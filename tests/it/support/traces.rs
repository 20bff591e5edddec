//! Searching a folder's files for pieces of what should have been erased.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// The length in bytes of each piece that is searched for.
pub const PIECE: usize = 16;

/// Which of `needles`, all equally long, are in any file of a folder.
pub fn found_on_disk<'a>(folder: &Path, needles: &BTreeSet<&'a [u8]>) -> BTreeSet<&'a [u8]> {
    let files = folder.read_dir().unwrap().map(|entry| fs::read(entry.unwrap().path()).unwrap());
    let search = |file: Vec<u8>| -> Vec<_> {
        file.windows(PIECE)
            .filter(|window| window[0] != 0)
            .filter_map(|window| needles.get(window).copied())
            .collect()
    };
    files.flat_map(search).collect()
}

pub fn count_on_disk(folder: &Path, traces: &[Vec<u8>]) -> usize {
    found_on_disk(folder, &traces.iter().map(Vec::as_slice).collect()).len()
}
