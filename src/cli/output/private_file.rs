//! Writes a file that only its owner can read, and that appears whole or not at all.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use anyhow::Context;
use rustix::fs::{AtFlags, CWD, Mode, OFlags};
use tempfile::{NamedTempFile, TempPath};

/// A file that is being written. It has no name until it is finished, so not even a killed process
/// leaves a part of it behind.
///
/// On a file system without nameless files, such as NFS or FAT, it has a temporary name, which is
/// removed when this is dropped.
pub struct PrivateFile {
    file: File,
    temporary_name: Option<TempPath>,
    path: PathBuf,
}

impl PrivateFile {
    /// Starts a file that will replace whatever is at `path`.
    pub fn create(path: &Path) -> anyhow::Result<Self> {
        let path = std::path::absolute(path)?;
        let (file, temporary_name) = match nameless_file(folder_of(&path)) {
            Some(file) => (file, None),
            None => {
                let named = NamedTempFile::new_in(folder_of(&path));
                let (file, name) = named.with_context(|| cannot_write(&path))?.into_parts();
                (file, Some(name))
            }
        };
        Ok(Self { file, temporary_name, path })
    }

    /// Puts the file in its place, durably.
    pub fn finish(self) -> anyhow::Result<()> {
        let Self { file, temporary_name, path } = self;
        let save = || {
            file.sync_all()?;
            match temporary_name {
                Some(name) => name.persist(&path)?,
                None => give_name(&file, &path)?,
            }
            File::open(folder_of(&path))?.sync_all()
        };
        save().with_context(|| cannot_write(&path))
    }
}

impl Write for PrivateFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

fn nameless_file(folder: &Path) -> Option<File> {
    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(folder, flags, Mode::RUSR | Mode::WUSR).ok()?);
    // It can be given a name only by way of /proc.
    descriptor_path(&file).exists().then_some(file)
}

fn give_name(file: &File, path: &Path) -> io::Result<()> {
    let link = |name: &Path| -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, descriptor_path(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    };
    match link(path) {
        // A link cannot replace a file, but a rename can.
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            Ok(tempfile::Builder::new().make_in(folder_of(path), link)?.persist(path)?)
        }
        outcome => outcome,
    }
}

fn descriptor_path(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
