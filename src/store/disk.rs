//! Sets disk space aside, so that erasing from a SQLite database works on a full disk.
//!
//! An erasure needs space twice. It first writes zeroed pages to the log, for which the *reserve*, a
//! file of empty blocks, is given up. Then the whole log is copied into the database file, for which
//! every earlier change has claimed the room before it was committed.
//!
//! A file system that copies on write, or cannot allocate ahead, promises neither.

use std::fs::File;
use std::io;

use parking_lot::Mutex;
use rustix::fs::{FallocateFlags, fallocate, fstatvfs};
use rustix::io::Errno;

use super::StoreError;

/// Enough to erase a person with some hundreds of samples.
const RESERVE_BYTES: u64 = 16 << 20;
/// On a small file system, the reserve is at most one part in this many.
const RESERVE_SHARE: u64 = 16;
/// The reserve grows in steps, so that a nearly full disk gives what it has.
const STEP_BYTES: u64 = 64 << 10;

/// The space that is set aside for one database.
pub struct DiskSpace {
    /// Closing any descriptor of a file drops the process's locks on it, SQLite's among them, so
    /// this one stays open as long as the database does.
    pub database: Mutex<File>,
    pub reserve: File,
}

impl DiskSpace {
    /// Makes sure that the database file can grow to `bytes`.
    pub fn claim(&self, bytes: u64) -> Result<(), StoreError> {
        let database = self.database.lock();
        let size = database.metadata().map_or(0, |metadata| metadata.len());
        if bytes <= size {
            return Ok(());
        }
        match fallocate(&*database, FallocateFlags::KEEP_SIZE, size, bytes - size) {
            Err(Errno::NOSPC | Errno::DQUOT) => Err(StoreError::Full),
            // SQLite meets and reports any other fault of the disk when it writes.
            _ => Ok(()),
        }
    }

    /// Gives the reserve back to the file system, if that has little else to give.
    pub fn release_reserve(&self) -> io::Result<()> {
        let disk = fstatvfs(&self.reserve)?;
        if disk.f_bavail * disk.f_frsize < RESERVE_BYTES { self.reserve.set_len(0) } else { Ok(()) }
    }

    /// Makes the reserve whole, or as large as the disk allows.
    pub fn fill_reserve(&self) -> io::Result<()> {
        let disk = fstatvfs(&self.reserve)?;
        let wanted = RESERVE_BYTES.min(disk.f_blocks * disk.f_frsize / RESERVE_SHARE);
        for offset in (self.reserve.metadata()?.len()..wanted).step_by(STEP_BYTES as usize) {
            fallocate(&self.reserve, FallocateFlags::empty(), offset, STEP_BYTES)?;
        }
        Ok(())
    }
}
