//! Obtains the pinned source files: from a folder, from Hugging Face or GitHub, or through the user's pip.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::PackError;
use super::error::at;
use super::receipt::sha256;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(120);
/// Far above the size of any file that is not pip's to fetch.
const DOWNLOAD_LIMIT: u64 = 16 << 20;

/// A file, known by its name and checksum.
pub(super) struct Pinned {
    pub file: &'static str,
    pub sha256: &'static str,
}

pub(super) const YUNET: Pinned = Pinned {
    file: "face_detection_yunet_2023mar.onnx",
    sha256: "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
};
const YUNET_REPOSITORY: &str = "opencv/face_detection_yunet";

pub(super) const MOBILEFACENET: Pinned = Pinned {
    file: "human_face_feat_mbf_s8_v1.espdl",
    sha256: "0cd2629f7111b821f419531d0d3ff33d81018391fa57039acd1022a4531cfd48",
};
const MOBILEFACENET_FOLDER: &str =
    "espressif/esp-dl/d1717f70b0d817a0e85966810d314d223ce45930/models/human_face_recognition/models/p4";

/// The network that sees a face's near surroundings, and the one that sees more of them.
pub(super) const MINIFASNETS: [Pinned; 2] = [
    Pinned {
        file: "2.7_80x80_MiniFASNetV2.pth",
        sha256: "a5eb02e1843f19b5386b953cc4c9f011c3f985d0ee2bb9819eea9a142099bec0",
    },
    Pinned {
        file: "4_0_0_80x80_MiniFASNetV1SE.pth",
        sha256: "84ee1d37d96894d5e82de5a57df044ef80a58be2b218b5ed7cdfd875ec2f5990",
    },
];
const MINIFASNET_FOLDER: &str = "minivision-ai/Silent-Face-Anti-Spoofing/b6d5f04ad78778917853b25c778acef6d5626d15/resources/anti_spoof_models";

pub(super) const DLIB_MODELS: Pinned = Pinned {
    file: "face_recognition_models-0.3.0.tar.gz",
    sha256: "b79bd200a88c87c9a9d446c990ae71c5a626d1f3730174e6d570157ff1d896cf",
};
const DLIB_REQUIREMENT: &str = "face_recognition_models==0.3.0";
const DLIB_NETWORK: &str = "dlib_face_recognition_resnet_model_v1.dat";
const DLIB_LANDMARKS: &str = "shape_predictor_5_face_landmarks.dat";

const CASCADE: &str = "haarcascade_frontalface_alt2.xml";
const SYSTEM_PREFIXES: [&str; 3] = ["/usr", "/usr/local", "/opt/homebrew"];

const RUNTIME_REQUIREMENT: &str = "onnxruntime==1.32.0";
/// Only the wheel's C library is used, so one Python version serves whichever the user has.
const RUNTIME_PYTHON: &str = "3.11";

/// Microsoft's build of ONNX Runtime for one platform.
pub(super) struct RuntimeWheel {
    pub pinned: Pinned,
    platform: &'static str,
    pub library: &'static str,
}

impl RuntimeWheel {
    pub fn for_this_machine() -> Result<Self, PackError> {
        let (platform, library, file, sha256) = match (OS, ARCH) {
            ("linux", "x86_64") => (
                "manylinux_2_28_x86_64",
                "libonnxruntime.so.1.32.0",
                "onnxruntime-1.32.0-cp311-cp311-manylinux_2_28_x86_64.whl",
                "5a34fc4dfeb5a7b4a74c95dcba1e773d722abda720b474edf1b0c419dc6d163d",
            ),
            ("linux", "aarch64") => (
                "manylinux_2_28_aarch64",
                "libonnxruntime.so.1.32.0",
                "onnxruntime-1.32.0-cp311-cp311-manylinux_2_28_aarch64.whl",
                "2303372a85299b6757b0e11e1cbf13e410ddf7e10c37f4b37e99d1c90e7daf7c",
            ),
            ("macos", "aarch64") => (
                "macosx_14_0_arm64",
                "libonnxruntime.1.32.0.dylib",
                "onnxruntime-1.32.0-cp311-cp311-macosx_14_0_arm64.whl",
                "366b9e53d07812cc5c92822cecf7563b76a8a0f32ba3bb8dd232a206ac3bcb6c",
            ),
            _ => return Err(PackError::UnsupportedPlatform(format!("{OS} on {ARCH}"))),
        };
        Ok(Self { pinned: Pinned { file, sha256 }, platform, library })
    }
}

/// The two files of the dlib archive that the pack uses.
pub(super) struct DlibModels {
    pub network: Vec<u8>,
    pub landmarks: Vec<u8>,
}

/// Where the installer looks for files.
#[derive(Clone, Debug)]
pub struct Sources {
    /// Files present here are not downloaded.
    pub folder: Option<PathBuf>,
    /// The address of Hugging Face, or of a mirror.
    pub hub: String,
    /// The address that serves GitHub's raw files, or of a mirror.
    pub github: String,
}

impl Sources {
    /// The file from the user's folder, if it is there. One with the wrong contents is an error.
    pub(super) fn local(&self, pinned: &Pinned) -> Result<Option<Vec<u8>>, PackError> {
        let path = self.folder.as_ref().map(|folder| folder.join(pinned.file)).filter(|path| path.exists());
        path.map(|path| pinned.read(&path)).transpose()
    }

    pub(super) fn download_yunet(&self) -> Result<Vec<u8>, PackError> {
        YUNET.download(&self.hub, &format!("{YUNET_REPOSITORY}/resolve/main"))
    }

    pub(super) fn download_mobilefacenet(&self) -> Result<Vec<u8>, PackError> {
        MOBILEFACENET.download(&self.github, MOBILEFACENET_FOLDER)
    }

    pub(super) fn download_minifasnet(&self, network: &Pinned) -> Result<Vec<u8>, PackError> {
        network.download(&self.github, MINIFASNET_FOLDER)
    }

    /// OpenCV's cascade, from the user's folder or the system.
    pub(super) fn cascade(&self) -> Option<Vec<u8>> {
        let system = SYSTEM_PREFIXES.map(|prefix| Path::new(prefix).join("share/opencv4/haarcascades"));
        self.folder.iter().chain(&system).find_map(|folder| fs::read(folder.join(CASCADE)).ok())
    }

    pub(super) fn dlib_models(&self, scratch: &Path) -> Result<DlibModels, PackError> {
        let archive = self.package(&DLIB_MODELS, DLIB_REQUIREMENT, &[], scratch)?;
        let mut models = DlibModels { network: Vec::new(), landmarks: Vec::new() };
        let mut unpack = || -> io::Result<()> {
            for entry in tar::Archive::new(flate2::read::GzDecoder::new(&archive[..])).entries()? {
                let mut entry = entry?;
                if entry.path()?.ends_with(DLIB_NETWORK) {
                    entry.read_to_end(&mut models.network)?;
                } else if entry.path()?.ends_with(DLIB_LANDMARKS) {
                    entry.read_to_end(&mut models.landmarks)?;
                }
                if !models.network.is_empty() && !models.landmarks.is_empty() {
                    break;
                }
            }
            Ok(())
        };
        unpack().map_err(at(Path::new(DLIB_MODELS.file)))?;
        Ok(models)
    }

    /// The library and its licence.
    pub(super) fn runtime(&self, wheel: &RuntimeWheel, scratch: &Path) -> Result<[Vec<u8>; 2], PackError> {
        let options =
            ["--only-binary=:all:", "--platform", wheel.platform, "--python-version", RUNTIME_PYTHON];
        let archive = self.package(&wheel.pinned, RUNTIME_REQUIREMENT, &options, scratch)?;
        let member = |name: &str| {
            let unpack = || -> io::Result<Vec<u8>> {
                let mut bytes = Vec::new();
                zip::ZipArchive::new(Cursor::new(&archive))?.by_name(name)?.read_to_end(&mut bytes)?;
                Ok(bytes)
            };
            unpack().map_err(at(Path::new(wheel.pinned.file)))
        };
        Ok([member(&format!("onnxruntime/capi/{}", wheel.library))?, member("onnxruntime/LICENSE")?])
    }

    /// pip is given the checksum too, because it runs a source package's build script after downloading it.
    fn package(
        &self,
        pinned: &Pinned,
        requirement: &str,
        options: &[&str],
        scratch: &Path,
    ) -> Result<Vec<u8>, PackError> {
        if let Some(bytes) = self.local(pinned)? {
            return Ok(bytes);
        }
        let scratch = tempfile::tempdir_in(scratch).map_err(at(scratch))?;
        let list = scratch.path().join("requirements.txt");
        fs::write(&list, format!("{requirement} --hash=sha256:{}\n", pinned.sha256)).map_err(at(&list))?;
        let no_pip = || failed(pinned.file, "pip is not installed (Debian package python3-pip)".into());
        let output = pip()
            .ok_or_else(no_pip)?
            .args([
                "download",
                "--quiet",
                "--no-input",
                "--disable-pip-version-check",
                "--no-deps",
                "--require-hashes",
            ])
            .args(options)
            .arg("--requirement")
            .arg(&list)
            .arg("--dest")
            .arg(scratch.path())
            .output()
            .map_err(at(Path::new("pip")))?;
        if !output.status.success() {
            return Err(failed(
                pinned.file,
                format!("pip says: {}", String::from_utf8_lossy(&output.stderr).trim()),
            ));
        }
        pinned.read(&scratch.path().join(pinned.file))
    }
}

impl Pinned {
    fn download(&self, server: &str, folder: &str) -> Result<Vec<u8>, PackError> {
        let url = format!("{}/{folder}/{}", server.trim_end_matches('/'), self.file);
        self.verify(download(&url).map_err(|error| failed(self.file, format!("{error:#}")))?)
    }

    fn read(&self, path: &Path) -> Result<Vec<u8>, PackError> {
        self.verify(fs::read(path).map_err(at(path))?)
    }

    fn verify(&self, bytes: Vec<u8>) -> Result<Vec<u8>, PackError> {
        let actual = sha256(&bytes);
        if actual == self.sha256 {
            Ok(bytes)
        } else {
            Err(PackError::Checksum { file: self.file.into(), expected: self.sha256, actual })
        }
    }
}

/// The first way of calling pip that works here.
fn pip() -> Option<Command> {
    let calls: [(&str, &[&str]); 3] = [("pip", &[]), ("pip3", &[]), ("python3", &["-m", "pip"])];
    let command = |(program, arguments): (&str, &[&str])| {
        let mut command = Command::new(program);
        command.args(arguments);
        command
    };
    let works = |call| command(call).arg("--version").output().is_ok_and(|output| output.status.success());
    calls.into_iter().find(|&call| works(call)).map(command)
}

fn download(url: &str) -> anyhow::Result<Vec<u8>> {
    let client =
        reqwest::blocking::Client::builder().connect_timeout(CONNECT_TIMEOUT).timeout(DOWNLOAD_TIMEOUT);
    let mut bytes = Vec::new();
    client.build()?.get(url).send()?.error_for_status()?.take(DOWNLOAD_LIMIT).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn failed(file: &str, reason: String) -> PackError {
    PackError::Download { what: file.into(), reason }
}
