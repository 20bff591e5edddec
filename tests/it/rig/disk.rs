//! A real file system, small enough to fill.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::process::output_of;

/// A tmpfs of 32 MiB, which only root can mount.
pub struct SmallDisk(TempDir);

impl SmallDisk {
    pub fn mount() -> Self {
        let folder = TempDir::new().unwrap();
        output_of(
            Command::new("mount").args(["-t", "tmpfs", "-o", "size=32m", "rlrc-test"]).arg(folder.path()),
        );
        Self(folder)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Fills all but `bytes` of it with another program's file.
    pub fn leave_free(&self, bytes: u64) {
        let path = self.path().join("filler");
        let mut filler = File::options().create(true).append(true).open(&path).unwrap();
        let full = std::iter::repeat_with(|| filler.write_all(&[0; 4096])).find_map(Result::err).unwrap();
        assert_eq!(full.kind(), ErrorKind::StorageFull);
        filler.set_len(fs::metadata(path).unwrap().len() - bytes).unwrap();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        _ = Command::new("umount").arg("--lazy").arg(self.path()).status();
    }
}
