//! Builds the default pack from its sources.

use std::fs;
use std::path::Path;

use super::dlib::{Network, ShapePredictor};
use super::error::at;
use super::fetch::{DLIB_MODELS, DlibModels, MINIFASNETS, MOBILEFACENET, RuntimeWheel, Sources, YUNET};
use super::manifest::{Common, DetectorKind, FORMAT, LivenessModel, MANIFEST_FILE, Manifest};
use super::network::{BuiltInNetwork, EMBEDDING_FILE, INT8_FILE, PIXEL_CALIBRATIONS};
use super::pack::{CALIBRATED_FOR_FILE, DEFAULT_PACK, EMBEDDING, calibration_file, own_runtime};
use super::ranges::{self, ActivationRanges};
use super::receipt::sha256;
use super::staging::Staging;
use super::{Pack, PackError, minifasnet, mobilefacenet, resnet, yunet};

/// How many times [`install`] reports a step.
pub const INSTALL_STEPS: u64 = 6;

/// Raise this when a converter's output changes, so that installing again rewrites the graphs.
const CONVERTERS: u32 = 1;

const YUNET_FILE: &str = "detector.onnx";
const CASCADE_FILE: &str = "detector.xml";
const LANDMARKS_FILE: &str = "landmarks.dat";
const RUNTIME_LICENCE_FILE: &str = "LICENSE-onnxruntime";

/// What to do when the default detector or a network cannot be downloaded.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fallbacks {
    /// Install the weaker one that needs no such download. The liveness networks have none, and are left out.
    Allowed,
    /// Fail, and change nothing.
    Refused,
}

/// The outcome of [`install`].
#[derive(Debug)]
pub struct Installed {
    /// The pack, ready for use.
    pub pack: Pack,
    /// False if it was already complete and current.
    pub changed: bool,
    /// The failed downloads for which the pack holds a fallback, or nothing.
    pub failures: Vec<PackError>,
    /// The file in the pack to which the operator's calibration of an earlier network was moved.
    pub retired_calibration: Option<String>,
}

/// Installs, repairs or upgrades the default pack under `models_dir`, calling `step` as each step begins.
///
/// Intact, current files are kept, and so is any calibration of the operator's own. It blocks, so it must
/// not run on an async runtime's thread.
pub fn install(
    models_dir: &Path,
    sources: &Sources,
    fallbacks: Fallbacks,
    step: &dyn Fn(&'static str),
) -> Result<Installed, PackError> {
    if let Some(folder) = &sources.folder {
        fs::read_dir(folder).map_err(at(folder))?;
    }
    let (staging, pack_dir) = (Staging::begin(models_dir)?, models_dir.join(DEFAULT_PACK));
    let earlier_network = Pack::open(&pack_dir).ok().map(|pack| pack.embedding_id().to_owned());
    let mut installer = Installer { staging, sources, fallbacks, failures: Vec::new(), dlib: None };
    step("face detector");
    let detector = installer.add_detector()?;
    step("embedding network");
    let network = installer.add_network()?;
    step("liveness networks");
    let liveness = installer.add_liveness()?;
    step("ONNX Runtime (28 MB)");
    let runtime = installer.add_runtime()?;
    step("landmarks (100 MB)");
    installer.add_landmarks()?;
    step("writing the pack");
    let Installer { mut staging, failures, .. } = installer;
    let retired_calibration = add_calibrations(&mut staging, network, earlier_network)?;
    staging.ensure(MANIFEST_FILE, manifest(detector, network, liveness, runtime).as_bytes());
    let changed = staging.commit()?;
    Ok(Installed { pack: Pack::open(&pack_dir)?, changed, failures, retired_calibration })
}

struct Installer<'a> {
    staging: Staging,
    sources: &'a Sources,
    fallbacks: Fallbacks,
    failures: Vec<PackError>,
    /// The landmarks and the fallback network come in one large download.
    dlib: Option<DlibModels>,
}

impl Installer<'_> {
    /// Adds YuNet, or else the cascade.
    fn add_detector(&mut self) -> Result<DetectorKind, PackError> {
        let recipe = format!("{} {CONVERTERS}", YUNET.sha256);
        if self.staging.keep(&[YUNET_FILE], &recipe) {
            return Ok(DetectorKind::Yunet);
        }
        match self.sources.local(&YUNET)?.map_or_else(|| self.sources.download_yunet(), Ok) {
            Ok(published) => {
                self.staging.add(YUNET_FILE, &recipe, yunet::convert(&published)?);
                Ok(DetectorKind::Yunet)
            }
            Err(failure) => {
                let no_detector = PackError::NoDetector(failure.to_string());
                self.fall_back(failure)?;
                self.staging.ensure(CASCADE_FILE, &self.sources.cascade().ok_or(no_detector)?);
                Ok(DetectorKind::Cascade)
            }
        }
    }

    /// Adds MobileFaceNet, or else ResNet-29.
    fn add_network(&mut self) -> Result<BuiltInNetwork, PackError> {
        let recipe = format!("{} {CONVERTERS}", MOBILEFACENET.sha256);
        if self.staging.keep(&[EMBEDDING_FILE], &recipe) {
            return Ok(BuiltInNetwork::MobileFaceNet);
        }
        match self.sources.local(&MOBILEFACENET)?.map_or_else(|| self.sources.download_mobilefacenet(), Ok) {
            Ok(published) => {
                self.staging.add(EMBEDDING_FILE, &recipe, mobilefacenet::convert(&published)?);
                Ok(BuiltInNetwork::MobileFaceNet)
            }
            // A repair must not swap the network under the galleries that were enrolled with it.
            Err(failure) if self.staging.had(EMBEDDING_FILE, &recipe) => Err(failure),
            Err(failure) => {
                self.fall_back(failure)?;
                self.add_resnet()?;
                Ok(BuiltInNetwork::ResNet29)
            }
        }
    }

    fn add_resnet(&mut self) -> Result<(), PackError> {
        let recipe = dlib_recipe();
        if !self.staging.keep(&[EMBEDDING_FILE, INT8_FILE], &recipe) {
            let network = Network::read(&self.dlib()?.network)?;
            let ranges = ActivationRanges::shipped()?;
            self.staging.add(EMBEDDING_FILE, &recipe, resnet::convert(&network, None)?);
            self.staging.add(INT8_FILE, &recipe, resnet::convert(&network, Some(&ranges))?);
        }
        Ok(())
    }

    /// Adds both of MiniFASNet's networks, or neither.
    fn add_liveness(&mut self) -> Result<Option<LivenessModel>, PackError> {
        let recipe = format!("{} {} {CONVERTERS}", MINIFASNETS[0].sha256, MINIFASNETS[1].sha256);
        if !self.staging.keep(&minifasnet::FILES, &recipe) {
            let mut graphs = Vec::new();
            for network in &MINIFASNETS {
                match self
                    .sources
                    .local(network)?
                    .map_or_else(|| self.sources.download_minifasnet(network), Ok)
                {
                    Ok(published) => graphs.push(minifasnet::convert(&published)?),
                    // A repair must not turn the check off for cameras that rely on it.
                    Err(failure) if self.staging.had(minifasnet::FILES[0], &recipe) => return Err(failure),
                    Err(failure) => return self.fall_back(failure).map(|()| None),
                }
            }
            minifasnet::FILES
                .iter()
                .zip(graphs)
                .for_each(|(file, graph)| self.staging.add(file, &recipe, graph));
        }
        Ok(Some(minifasnet::description()))
    }

    /// Returns the library's file, unless the operator brings their own.
    fn add_runtime(&mut self) -> Result<Option<&'static str>, PackError> {
        let wheel = RuntimeWheel::for_this_machine();
        if let Ok(wheel) = &wheel
            && self.staging.keep(&[wheel.library, RUNTIME_LICENCE_FILE], wheel.pinned.sha256)
        {
            return Ok(Some(wheel.library));
        }
        if own_runtime().is_some() {
            return Ok(None);
        }
        let wheel = wheel?;
        let [library, licence] = self.sources.runtime(&wheel, &self.staging.scratch())?;
        self.staging.add(wheel.library, wheel.pinned.sha256, library);
        self.staging.add(RUNTIME_LICENCE_FILE, wheel.pinned.sha256, licence);
        Ok(Some(wheel.library))
    }

    /// MobileFaceNet does not use these. Pixel galleries, the cascade and dlib-style networks do.
    fn add_landmarks(&mut self) -> Result<(), PackError> {
        let recipe = dlib_recipe();
        if !self.staging.keep(&[LANDMARKS_FILE], &recipe) {
            let landmarks = self.dlib()?.landmarks.clone();
            ShapePredictor::read(&landmarks)?;
            self.staging.add(LANDMARKS_FILE, &recipe, landmarks);
        }
        Ok(())
    }

    fn dlib(&mut self) -> Result<&DlibModels, PackError> {
        let models =
            self.dlib.take().map_or_else(|| self.sources.dlib_models(&self.staging.scratch()), Ok)?;
        Ok(self.dlib.insert(models))
    }

    fn fall_back(&mut self, failure: PackError) -> Result<(), PackError> {
        if self.fallbacks == Fallbacks::Refused {
            return Err(failure);
        }
        self.failures.push(failure);
        Ok(())
    }
}

fn dlib_recipe() -> String {
    format!("{} {CONVERTERS} {}", DLIB_MODELS.sha256, sha256(ranges::SHIPPED.as_bytes()))
}

/// Adds this release's calibrations wherever the operator has none of their own. One that they fitted to
/// another network is kept under a new name, which is returned.
fn add_calibrations(
    staging: &mut Staging,
    network: BuiltInNetwork,
    earlier_network: Option<String>,
) -> Result<Option<String>, PackError> {
    let mut own = staging.own_calibration_files()?;
    let marked = own.get(CALIBRATED_FOR_FILE).map(|id| String::from_utf8_lossy(id).into_owned());
    let mut retired = None;
    if marked.or(earlier_network).is_some_and(|id| id != network.id()) {
        own.remove(CALIBRATED_FOR_FILE);
        if let Some(bytes) = own.remove(&calibration_file(EMBEDDING)) {
            let file = calibration_file(&format!("{EMBEDDING}-retired-{:.8}", sha256(&bytes)));
            own.insert(retired.insert(file).clone(), bytes);
        }
    }
    for (extractor, bytes) in PIXEL_CALIBRATIONS.into_iter().chain([(EMBEDDING, network.calibration())]) {
        let file = calibration_file(extractor);
        if !own.contains_key(&file) {
            staging.ensure(&file, bytes);
        }
    }
    staging.carry_over(own);
    Ok(retired)
}

fn manifest(
    detector_kind: DetectorKind,
    network: BuiltInNetwork,
    liveness: Option<LivenessModel>,
    runtime: Option<&str>,
) -> String {
    let detector = if detector_kind == DetectorKind::Yunet { YUNET_FILE } else { CASCADE_FILE };
    let common = Common {
        detector_kind,
        detector: detector.into(),
        landmarks: LANDMARKS_FILE.into(),
        runtime: runtime.map(Into::into),
        liveness,
    };
    let manifest =
        Manifest { format: FORMAT, base: None, common: Some(common), embedding: network.description() };
    toml::to_string(&manifest).expect("the manifest holds only strings, numbers and tables")
}
