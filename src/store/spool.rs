//! Holds a backup file while it arrives, so that a slow sender holds up no other change.
//!
//! A large file goes to a temporary file that has no name. It is encrypted with a key that exists only
//! in this process's memory, so no face can be read from the disk's free blocks afterwards.

use std::io::{self, Read, Seek, Write};
use std::path::Path;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use tempfile::SpooledTempFile;

/// Up to this many bytes are kept in memory.
const MAX_IN_MEMORY: usize = 8 << 20;

/// Blocks of bytes that are all written, and then all read back in the same order.
pub struct Spool {
    file: SpooledTempFile,
    key: LessSafeKey,
    /// The stored length of each block. A block's place in this list is its nonce.
    lengths: Vec<usize>,
    blocks_read: usize,
}

impl Spool {
    /// An empty spool, whose file would be on the file system of `folder`.
    pub fn new(folder: &Path) -> Self {
        let key = UnboundKey::new(&AES_256_GCM, &rand::random::<[u8; 32]>()).expect("the key has 256 bits");
        let file = SpooledTempFile::new_in(MAX_IN_MEMORY, folder);
        Self { file, key: LessSafeKey::new(key), lengths: Vec::new(), blocks_read: 0 }
    }

    /// Appends a block. It may wait for the disk.
    pub fn write(&mut self, mut block: Vec<u8>) -> io::Result<()> {
        let nonce = nonce(self.lengths.len());
        self.key.seal_in_place_append_tag(nonce, Aad::empty(), &mut block).map_err(io::Error::other)?;
        self.lengths.push(block.len());
        self.file.write_all(&block)
    }

    /// About how many bytes it holds.
    pub fn bytes(&self) -> u64 {
        self.lengths.iter().map(|&length| length as u64).sum()
    }

    /// The next block, from the first on, or `None` after the last. It may wait for the disk.
    pub fn read(&mut self) -> io::Result<Option<Vec<u8>>> {
        let Some(&length) = self.lengths.get(self.blocks_read) else { return Ok(None) };
        if self.blocks_read == 0 {
            self.file.rewind()?;
        }
        let mut block = vec![0; length];
        self.file.read_exact(&mut block)?;
        let opened = self.key.open_in_place(nonce(self.blocks_read), Aad::empty(), &mut block);
        let plain_length = opened.map_err(io::Error::other)?.len();
        block.truncate(plain_length);
        self.blocks_read += 1;
        Ok(Some(block))
    }
}

fn nonce(block: usize) -> Nonce {
    let mut bytes = [0; 12];
    bytes[..8].copy_from_slice(&(block as u64).to_le_bytes());
    Nonce::assume_unique_for_key(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_file_reads_back_and_is_neither_named_nor_readable_on_the_disk() {
        const NAME: &[u8] = b"Ada Lovelace";
        let folder = tempfile::tempdir().unwrap();
        let blocks = Vec::from_iter((0..10).map(|extra| NAME.repeat(100_000 + extra)));
        let mut spool = Spool::new(folder.path());
        blocks.iter().for_each(|block| spool.write(block.clone()).unwrap());
        assert!(spool.file.is_rolled() && folder.path().read_dir().unwrap().count() == 0);

        let mut stored = Vec::new();
        spool.file.rewind().and_then(|()| spool.file.read_to_end(&mut stored)).unwrap();
        assert!(stored.len() > MAX_IN_MEMORY && memchr::memmem::find(&stored, NAME).is_none());
        assert!(std::iter::from_fn(|| spool.read().unwrap()).eq(blocks));
    }
}
