//! An installed pack, opened for reading.

use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::PackError;
use super::error::at;
use super::fetch::{MINIFASNETS, MOBILEFACENET, YUNET};
use super::manifest::{Common, DetectorKind, Embedding, LivenessModel, MANIFEST_FILE, Manifest};
use super::network::BuiltInNetwork;
use super::receipt::{Receipt, sha256};

/// The folder, under the models folder, that `rlrc models install` writes.
pub const DEFAULT_PACK: &str = "default";

pub(super) const CALIBRATION_DIR: &str = "calibration";
/// The one extractor whose calibration depends on the pack's network.
pub(super) const EMBEDDING: &str = "embedding";
/// Holds the id of the network that `rlrc calibrate` last ran on.
pub(super) const CALIBRATED_FOR_FILE: &str = "calibration/embedding.id";
const ID_DIGITS: usize = 16;

/// Which parts of a pack are the weaker ones that stand in for a failed download.
#[derive(Clone, Copy, Debug)]
pub struct FallbacksInUse {
    /// OpenCV's cascade, for YuNet.
    pub detector: bool,
    /// ResNet-29, for MobileFaceNet.
    pub network: bool,
}

/// A detector, a landmark model, an embedding network and their calibration.
#[derive(Clone, Debug)]
pub struct Pack {
    dir: PathBuf,
    /// The folder that `common` is relative to: `dir`, or that of the base pack.
    common_dir: PathBuf,
    common: Common,
    embedding: Embedding,
    embedding_id: String,
}

impl Pack {
    /// Opens the pack in `dir`. One that holds only a network takes the rest from the default pack beside it.
    pub fn open(dir: &Path) -> Result<Self, PackError> {
        Self::open_over(dir, &dir.join("..").join(DEFAULT_PACK))
    }

    /// Like [`Pack::open`], with the default pack in `default_dir`.
    pub fn open_over(dir: &Path, default_dir: &Path) -> Result<Self, PackError> {
        let Manifest { base, common, embedding, .. } = Manifest::read(dir)?;
        let (common_dir, common) = match common {
            Some(common) => (dir.to_owned(), common),
            None => {
                let base = base.map_or_else(|| default_dir.to_owned(), |base| dir.join(base));
                let common = Manifest::read(&base)?.common.ok_or_else(|| PackError::Manifest {
                    path: base.join(MANIFEST_FILE),
                    reason: "a base pack needs a [common] section".into(),
                })?;
                (base, common)
            }
        };
        let Embedding { file, convention, channels, mean, std, .. } = &embedding;
        let network = sha256(&read_checked(dir, file)?);
        let mut embedding_id =
            sha256(format!("{network} {convention:?} {channels:?} {mean} {std}").as_bytes());
        embedding_id.truncate(ID_DIGITS);
        Ok(Self { dir: dir.to_owned(), common_dir, common, embedding, embedding_id })
    }

    /// The pack's folder.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Equal for two packs only if their embeddings can be compared. The detector and int8 make no difference.
    pub fn embedding_id(&self) -> &str {
        &self.embedding_id
    }

    /// Which of the installer's networks the pack holds, unless it is the operator's own.
    pub fn built_in_network(&self) -> Option<BuiltInNetwork> {
        BuiltInNetwork::with_id(&self.embedding_id)
    }

    /// Which of its parts are fallbacks.
    pub fn fallbacks(&self) -> FallbacksInUse {
        FallbacksInUse {
            detector: self.common.detector_kind == DetectorKind::Cascade,
            network: self.built_in_network() == Some(BuiltInNetwork::ResNet29),
        }
    }

    /// A sentence for each fallback in use or part missing, which the operator should be told at every start.
    pub fn notices(&self) -> Vec<String> {
        let cascade = self.fallbacks().detector.then_some((
            "faces are found by the fallback detector, OpenCV's cascade, which is slower and misses more",
            "Hugging Face",
            YUNET.file,
        ));
        let resnet = self.fallbacks().network.then_some((
            "faces are named by the fallback network, ResNet-29, which leaves many enrolled people unknown",
            "GitHub",
            MOBILEFACENET.file,
        ));
        let liveness_files = format!("{} and {}", MINIFASNETS[0].file, MINIFASNETS[1].file);
        let unchecked = self.common.liveness.is_none().then_some((
            "the liveness networks are not installed, so cameras are unchecked: a photo held up to one is named",
            "GitHub",
            liveness_files.as_str(),
        ));
        let notice = |(what, source, file)| {
            format!(
                "{what}; to upgrade, run `rlrc models install` where {source} can be reached, or \
                 `rlrc models install --from DIR` with {file} in DIR, and restart the daemon"
            )
        };
        cascade.into_iter().chain(resnet).chain(unchecked).map(notice).collect()
    }

    /// The detector's kind and file.
    pub fn detector(&self) -> Result<(DetectorKind, PathBuf), PackError> {
        Ok((self.common.detector_kind, checked_path(&self.common_dir, &self.common.detector)?))
    }

    /// The five-point landmark model, in dlib's format.
    pub fn landmarks(&self) -> Result<Vec<u8>, PackError> {
        read_checked(&self.common_dir, &self.common.landmarks)
    }

    /// The embedding network, with paths that can be opened.
    pub fn embedding(&self) -> Result<Embedding, PackError> {
        let int8_file =
            self.embedding.int8_file.as_ref().map(|file| checked_path(&self.dir, file)).transpose()?;
        Ok(Embedding { file: self.dir.join(&self.embedding.file), int8_file, ..self.embedding })
    }

    /// The liveness networks, with paths that can be opened, if the pack has them.
    pub fn liveness(&self) -> Result<Option<LivenessModel>, PackError> {
        let mut model = self.common.liveness.clone();
        for network in model.iter_mut().flat_map(|model| &mut model.networks) {
            network.file = checked_path(&self.common_dir, &network.file)?;
        }
        Ok(model)
    }

    /// The ONNX Runtime library: the operator's `ORT_DYLIB_PATH`, or else the pack's.
    pub fn runtime(&self) -> Result<PathBuf, PackError> {
        if let Some(path) = own_runtime() {
            return Ok(path);
        }
        let path = checked_path(&self.common_dir, self.common.runtime.as_ref().ok_or(PackError::NoRuntime)?)?;
        std::path::absolute(&path).map_err(at(&path))
    }

    /// The calibration for an extractor. Those of pixel features may come from the base pack.
    pub fn calibration(&self, extractor: &str) -> Result<Vec<u8>, PackError> {
        let file = calibration_file(extractor);
        let found = if extractor == EMBEDDING {
            self.embedding_calibration(&file)?
        } else {
            read_if_present(&self.dir.join(&file))?.or(read_if_present(&self.common_dir.join(&file))?)
        };
        found.ok_or_else(|| PackError::Uncalibrated { dir: self.dir.clone(), extractor: extractor.into() })
    }

    /// Replaces the calibration for an extractor. It lapses if the network is later changed.
    pub fn save_calibration(&self, extractor: &str, bytes: &[u8]) -> Result<(), PackError> {
        let dir = self.dir.join(CALIBRATION_DIR);
        fs::create_dir_all(&dir).map_err(at(&dir))?;
        replace(&self.dir, &calibration_file(extractor), bytes)?;
        if extractor == EMBEDDING {
            replace(&self.dir, CALIBRATED_FOR_FILE, self.embedding_id.as_bytes())?;
        }
        Ok(())
    }

    fn embedding_calibration(&self, file: &str) -> Result<Option<Vec<u8>>, PackError> {
        // A file that an earlier release installed gives way to this release's, so that upgrading the
        // program is enough to get safer thresholds.
        if let Some(network) = self.built_in_network()
            && Receipt::read(&self.dir).intact(&self.dir, file).is_some()
        {
            return Ok(Some(network.calibration().to_vec()));
        }
        let fitted_to = read_if_present(&self.dir.join(CALIBRATED_FOR_FILE))?;
        let fits = fitted_to.is_none_or(|id| id == self.embedding_id.as_bytes());
        Ok(read_if_present(&self.dir.join(file))?.filter(|_| fits))
    }
}

/// The path, within a pack, of an extractor's calibration.
pub(super) fn calibration_file(extractor: &str) -> String {
    format!("{CALIBRATION_DIR}/{extractor}.json")
}

/// The ONNX Runtime library that the operator chose, if any.
pub(super) fn own_runtime() -> Option<PathBuf> {
    env::var_os("ORT_DYLIB_PATH").filter(|path| !path.is_empty()).map(PathBuf::from)
}

/// Reads a file of the pack, which must match its checksum if the installer wrote it.
fn read_checked(dir: &Path, file: &Path) -> Result<Vec<u8>, PackError> {
    let (path, receipt) = (dir.join(file), Receipt::read(dir));
    match (fs::read(&path), receipt.0.get(&*file.to_string_lossy())) {
        (Ok(bytes), Some(entry)) if sha256(&bytes) != entry.sha256 => Err(PackError::Damaged(path)),
        (Err(error), Some(_)) if error.kind() == ErrorKind::NotFound => Err(PackError::Damaged(path)),
        (contents, _) => contents.map_err(at(&path)),
    }
}

fn checked_path(dir: &Path, file: &Path) -> Result<PathBuf, PackError> {
    read_checked(dir, file).map(|_| dir.join(file))
}

fn read_if_present(path: &Path) -> Result<Option<Vec<u8>>, PackError> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some).map_err(at(path)),
    }
}

/// Writes a file whole or not at all, readable by a daemon that runs as another user.
fn replace(dir: &Path, file: &str, bytes: &[u8]) -> Result<(), PackError> {
    let path = dir.join(file);
    let write = || {
        let mut partial =
            tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o644)).tempfile_in(dir)?;
        partial.write_all(bytes)?;
        partial.as_file().sync_all()?;
        partial.persist(&path)?;
        Ok(())
    };
    write().map_err(at(&path))
}
