//! The pack that a machine gets when it cannot download the default network.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};

use rlrc::models::{DEFAULT_PACK, Pack};
use rlrc::vision::{Models, Vision};

use super::{provided, shared};

/// An address that no client accepts, so that nothing is contacted.
pub const NO_SERVER: &str = "no-server";
pub const YUNET: &str = "face_detection_yunet_2023mar.onnx";
pub const MINIFASNETS: [&str; 2] = ["2.7_80x80_MiniFASNetV2.pth", "4_0_0_80x80_MiniFASNetV1SE.pth"];

/// A folder that holds YuNet, the liveness networks and dlib's archive, which is downloaded once.
pub fn sources() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fallback-sources");
        if !folder.join(YUNET).exists() {
            let mut pip = Command::new(provided("RLRC_TEST_PYTHON"));
            pip.args(["-m", "pip", "download", "--quiet", "--no-deps", "face_recognition_models==0.3.0"]);
            assert!(pip.arg("--dest").arg(&folder).status().unwrap().success());
            std::fs::copy(shared("models").join(YUNET), folder.join(YUNET)).unwrap();
        }
        for file in MINIFASNETS {
            std::fs::write(folder.join(file), std::fs::read(shared("models").join(file)).unwrap()).unwrap();
        }
        folder
    });
    &FOLDER
}

/// A models folder whose default pack has YuNet and ResNet-29.
pub fn models_dir() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fallback-models");
        let mut install = Command::new(env!("CARGO_BIN_EXE_rlrc"));
        install.args(["models", "install", "--github", NO_SERVER, "--from"]).arg(sources());
        let output = install.arg("--models-dir").arg(&folder).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        folder
    });
    &FOLDER
}

pub fn pack() -> Pack {
    Pack::open(&models_dir().join(DEFAULT_PACK)).unwrap()
}

pub fn vision() -> Vision {
    static MODELS: LazyLock<Arc<Models>> = LazyLock::new(|| Models::load(&pack()).unwrap());
    Vision::new(&MODELS).unwrap()
}
