//! A pack under construction, which replaces the installed one whole or not at all.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use super::PackError;
use super::error::at;
use super::pack::{CALIBRATION_DIR, DEFAULT_PACK};
use super::receipt::{Entry, RECEIPT_FILE, Receipt, sha256};

const LOCK: &str = ".install.lock";
const PARTIAL: &str = ".partial";
const PREVIOUS: &str = ".previous";

/// Collects files in memory and writes them on [`Staging::commit`]. One exists at a time for a models folder.
pub(super) struct Staging {
    models_dir: PathBuf,
    target: PathBuf,
    installed: Receipt,
    receipt: Receipt,
    files: Vec<(String, Vec<u8>)>,
    changed: bool,
    _lock: File,
}

impl Staging {
    /// Waits for any other installer, then clears up after one that was interrupted.
    pub fn begin(models_dir: &Path) -> Result<Self, PackError> {
        fs::create_dir_all(models_dir).map_err(at(models_dir))?;
        let lock = File::create(models_dir.join(LOCK)).map_err(at(models_dir))?;
        lock.lock().map_err(at(models_dir))?;
        let (target, previous) = (models_dir.join(DEFAULT_PACK), models_dir.join(PREVIOUS));
        if previous.exists() && !target.exists() {
            fs::rename(&previous, &target).map_err(at(&target))?;
        }
        let staging = Self {
            models_dir: models_dir.to_owned(),
            installed: Receipt::read(&target),
            target,
            receipt: Receipt::default(),
            files: Vec::new(),
            changed: false,
            _lock: lock,
        };
        staging.clear()?;
        fs::create_dir(staging.scratch()).map_err(at(models_dir))?;
        Ok(staging)
    }

    /// A folder for downloads, on the pack's own file system.
    pub fn scratch(&self) -> PathBuf {
        self.models_dir.join(PARTIAL)
    }

    /// Keeps the installed `files` if all of them are intact and were made by this recipe.
    pub fn keep(&mut self, files: &[&str], recipe: &str) -> bool {
        let current =
            |file: &&str| self.installed.intact(&self.target, file).filter(|_| self.had(file, recipe));
        let Some(contents) = files.iter().map(current).collect::<Option<Vec<_>>>() else { return false };
        files.iter().zip(contents).for_each(|(file, bytes)| self.record(file, recipe, bytes));
        true
    }

    /// Adds a new or changed file.
    pub fn add(&mut self, file: &str, recipe: &str, bytes: Vec<u8>) {
        self.changed = true;
        self.record(file, recipe, bytes);
    }

    /// Adds a file that costs nothing to make.
    pub fn ensure(&mut self, file: &str, bytes: &[u8]) {
        let recipe = sha256(bytes);
        if !self.keep(&[file], &recipe) {
            self.add(file, &recipe, bytes.to_vec());
        }
    }

    /// Whether the installed pack had `file` by this recipe, intact or not.
    pub fn had(&self, file: &str, recipe: &str) -> bool {
        self.installed.0.get(file).is_some_and(|entry| entry.recipe == recipe)
    }

    /// The calibration files that the operator wrote or replaced, by their paths in the pack.
    pub fn own_calibration_files(&self) -> Result<BTreeMap<String, Vec<u8>>, PackError> {
        let mut own = BTreeMap::new();
        for entry in fs::read_dir(self.target.join(CALIBRATION_DIR)).into_iter().flatten().flatten() {
            let file = format!("{CALIBRATION_DIR}/{}", entry.file_name().to_string_lossy());
            if entry.path().is_file() && self.installed.intact(&self.target, &file).is_none() {
                own.insert(file, fs::read(entry.path()).map_err(at(&entry.path()))?);
            }
        }
        Ok(own)
    }

    /// Adds files of the operator's, which the receipt does not list.
    pub fn carry_over(&mut self, files: BTreeMap<String, Vec<u8>>) {
        self.files.extend(files);
    }

    /// Puts the new pack in place, and says whether it differs from the old one.
    pub fn commit(mut self) -> Result<bool, PackError> {
        if !self.changed {
            return Ok(false);
        }
        let receipt = serde_json::to_vec_pretty(&self.receipt).expect("a map with string keys serialises");
        self.files.push((RECEIPT_FILE.into(), receipt));
        let (partial, previous) = (self.scratch(), self.models_dir.join(PREVIOUS));
        fs::create_dir(partial.join(CALIBRATION_DIR)).map_err(at(&partial))?;
        for (file, bytes) in &self.files {
            let path = partial.join(file);
            let write = |mut file: File| file.write_all(bytes).and_then(|()| file.sync_all());
            File::create(&path).and_then(write).map_err(at(&path))?;
        }
        sync(&partial.join(CALIBRATION_DIR))?;
        sync(&partial)?;
        if self.target.exists() {
            fs::rename(&self.target, previous).map_err(at(&self.target))?;
        }
        fs::rename(partial, &self.target).map_err(at(&self.target))?;
        sync(&self.models_dir)?;
        Ok(true)
    }

    fn record(&mut self, file: &str, recipe: &str, bytes: Vec<u8>) {
        self.receipt.0.insert(file.into(), Entry { sha256: sha256(&bytes), recipe: recipe.into() });
        self.files.push((file.into(), bytes));
    }

    /// Removes the unfinished pack, and the replaced one once its successor is in place.
    fn clear(&self) -> Result<(), PackError> {
        let replaced = self.target.exists().then(|| self.models_dir.join(PREVIOUS));
        let mut leftovers = replaced.into_iter().chain([self.scratch()]).filter(|dir| dir.exists());
        leftovers.try_for_each(|dir| fs::remove_dir_all(&dir).map_err(at(&dir)))
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // Whatever stays is removed by the next installation.
        let _ = self.clear();
    }
}

fn sync(dir: &Path) -> Result<(), PackError> {
    File::open(dir).and_then(|dir| dir.sync_all()).map_err(at(dir))
}
