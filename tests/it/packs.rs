//! Installing the default pack, and packs with a user's own network.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::{self, JoinHandle};

use rlrc::models::{BuiltInNetwork, Pack};
use rlrc::pipeline::tracker::{Tracker, TrackerConfig};
use rlrc::vision::{Effort, Extractor, Models, Vision};
use tempfile::TempDir;

use crate::support::fallback::{self, MINIFASNETS, NO_SERVER, YUNET};
use crate::support::footage::{self, default_pack, jpeg, open, pasted, wall};
use crate::support::own_pack;

const MOBILEFACENET: &str = "human_face_feat_mbf_s8_v1.espdl";

/// A models folder with a copy of the installed pack, less its detector, so that only that is fetched.
struct ModelsFolder(TempDir);

impl ModelsFolder {
    fn new() -> Self {
        let models = Self::copy_of(&default_pack());
        let _ = fs::remove_file(models.pack().join("detector.onnx"));
        models
    }

    fn copy_of(pack: &Path) -> Self {
        let models = Self(tempfile::tempdir().unwrap());
        assert!(Command::new("cp").arg("-RL").arg(pack).arg(models.pack()).status().unwrap().success());
        models
    }

    fn pack(&self) -> PathBuf {
        self.0.path().join("default")
    }

    fn command(&self, hub: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rlrc"));
        command.args(["models", "install", "--hub", hub, "--models-dir"]).arg(self.0.path());
        command.env("NO_PROXY", "127.0.0.1").env("RLRC_GITHUB", NO_SERVER).env_remove("RLRC_FROM");
        command
    }

    /// Everything that a successful installation prints.
    fn install(&self, hub: &str) -> String {
        printed(&mut self.command(hub), true)
    }
}

fn printed(command: &mut Command, succeeds: bool) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.success(), succeeds, "{text}");
    text
}

/// A hub that redirects, as the real one does, and then answers once. It returns the first request's line.
fn mock_hub(status: &'static str, body: Vec<u8>) -> (String, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let answer = move |head: &str, body: &[u8]| {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        write!(stream, "HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len())
            .unwrap();
        stream.write_all(body).unwrap();
        request[0].clone()
    };
    let server = thread::spawn(move || {
        let request = answer("302 Found\r\nlocation: /blob", &[]);
        answer(status, &body);
        request
    });
    (address, server)
}

fn vision_of(pack: &Path) -> Vision {
    Vision::new(&Models::load(&Pack::open(pack).unwrap()).unwrap()).unwrap()
}

#[test]
fn a_hub_that_refuses_or_sends_other_bytes_leaves_the_cascade_and_says_so() {
    let models = ModelsFolder::new();
    for (status, cause) in [("403 Forbidden", "403"), ("200 OK", "SHA-256")] {
        let text = models.install(&mock_hub(status, b"not a network".to_vec()).0);
        assert!(text.contains(cause) && text.contains("rlrc models install --from"), "{text}");
    }
    let pack = Pack::open(&models.pack()).unwrap();
    assert!(pack.notices()[0].contains("cascade"));
    assert_eq!(pack.embedding_id(), Pack::open(&default_pack()).unwrap().embedding_id());
}

#[test]
#[ignore = "needs ../shared"]
fn installing_again_upgrades_the_cascade_and_then_downloads_nothing() {
    let models = ModelsFolder::new();
    models.install(NO_SERVER);
    let (hub, request) = mock_hub("200 OK", fs::read(footage::data("../models").join(YUNET)).unwrap());
    assert!(!models.install(&hub).contains("warning"));
    assert_eq!(
        request.join().unwrap(),
        format!("GET /opencv/face_detection_yunet/resolve/main/{YUNET} HTTP/1.1")
    );
    assert!(models.install(NO_SERVER).starts_with("Already installed"));
    assert!(Pack::open(&models.pack()).unwrap().notices().is_empty());
}

#[test]
#[ignore = "needs ../shared"]
fn the_cascade_finds_and_follows_faces_and_gives_the_same_embeddings() {
    // The least cosine that counts as alike is an eighth of the way to two people's, for either network.
    for (pack, alike) in [(default_pack(), 0.87), (fallback::pack().dir().to_owned(), 0.98)] {
        assert_the_cascade_works(&pack, alike);
    }
}

fn assert_the_cascade_works(pack: &Path, alike: f32) {
    let models = ModelsFolder::copy_of(pack);
    fs::remove_file(models.pack().join("detector.onnx")).unwrap();
    models.install(NO_SERVER);
    let (mut cascade, mut yunet) = (vision_of(&models.pack()), vision_of(pack));
    let mut embedded_alike = 0;
    for person in footage::photos("att") {
        let [ours, theirs] = [&mut cascade, &mut yunet].map(|vision| {
            let mut picture = open(&person[0]);
            let face = *vision.detect(&mut picture).unwrap().first()?;
            let look = vision.look(&mut picture, &face, Extractor::Embedding, Effort::Video).unwrap();
            look.quality.flaw.is_none().then_some(look.features)
        });
        embedded_alike += usize::from(ours.is_some_and(|ours| ours.dot(&theirs.unwrap()) > alike));
    }
    assert!(embedded_alike >= 37, "{embedded_alike} of 40");

    let (face, mut tracker) =
        (footage::read(&footage::data("att/s5/1.pgm")), Tracker::new(TrackerConfig::default()));
    for step in 0..20 {
        let mut picture = jpeg(&pasted(wall(640, 480), &face, [200 + 5 * step, 240]));
        let time = std::time::Duration::from_millis(40) * step.unsigned_abs();
        let faces = tracker.advance(&mut cascade, &mut picture, time).unwrap().faces;
        assert_eq!(
            faces.iter().map(|face| (face.track.0, face.disturbed)).collect::<Vec<_>>(),
            [(1, false)],
            "{step}"
        );
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_hubs_address_comes_from_hf_endpoint() {
    let models = ModelsFolder::new();
    let (hub, request) = mock_hub("200 OK", fs::read(footage::data("../models").join(YUNET)).unwrap());
    let mut command = Command::new(env!("CARGO_BIN_EXE_rlrc"));
    command
        .args(["models", "install", "--strict", "--github", NO_SERVER, "--models-dir"])
        .arg(models.0.path());
    printed(command.env("HF_ENDPOINT", hub).env("NO_PROXY", "127.0.0.1").env_remove("RLRC_HUB"), true);
    assert!(request.join().unwrap().contains(YUNET));
}

#[test]
#[ignore = "needs ../shared"]
fn the_fallback_network_is_announced_refused_when_strict_and_replaced_once_the_default_can_be_had() {
    let models = ModelsFolder::copy_of(fallback::pack().dir());
    let network = || Pack::open(&models.pack()).unwrap().built_in_network();
    assert!(models.install(NO_SERVER).contains("fallback network"));
    assert!(printed(models.command(NO_SERVER).arg("--strict"), false).contains(MOBILEFACENET));
    assert_eq!(network(), Some(BuiltInNetwork::ResNet29));
    Pack::open(&models.pack()).unwrap().save_calibration("embedding", b"mine").unwrap();

    let (github, request) =
        mock_hub("200 OK", fs::read(footage::data("../models").join(MOBILEFACENET)).unwrap());
    let text = printed(models.command(NO_SERVER).args(["--strict", "--github", &github]), true);
    assert!(
        request
            .join()
            .unwrap()
            .starts_with("GET /espressif/esp-dl/d1717f70b0d817a0e85966810d314d223ce45930/")
    );
    assert_eq!(network(), Some(BuiltInNetwork::MobileFaceNet));
    // The operator's calibration cannot serve the new network, but is not lost.
    let calibration = |pack: &Path| Pack::open(pack).unwrap().calibration("embedding").unwrap();
    assert_eq!(calibration(&models.pack()), calibration(&default_pack()));
    let retired = text.split_once("kept as ").unwrap().1.split_once(',').unwrap().0;
    assert!(models.install(NO_SERVER).starts_with("Already installed"));
    assert_eq!(fs::read(models.pack().join(retired)).unwrap(), b"mine");

    // A repair without the download must not go back to the fallback.
    fs::write(models.pack().join("embedding.onnx"), "rot").unwrap();
    assert!(printed(&mut models.command(NO_SERVER), false).contains(MOBILEFACENET));
}

#[test]
#[ignore = "needs ../shared"]
fn the_liveness_networks_are_left_out_with_a_notice_until_they_can_be_had() {
    let (models, folder) = (ModelsFolder::copy_of(&default_pack()), tempfile::tempdir().unwrap());
    let has_networks = || Pack::open(&models.pack()).unwrap().liveness().unwrap().is_some();
    // A repair without the download must not turn the check off.
    fs::write(models.pack().join("liveness-wide.onnx"), "rot").unwrap();
    assert!(printed(&mut models.command(NO_SERVER), false).contains(MINIFASNETS[0]));

    let receipt = models.pack().join("receipt.json");
    fs::write(&receipt, fs::read_to_string(&receipt).unwrap().replace("liveness-", "never-had-")).unwrap();
    assert!(printed(models.command(NO_SERVER).arg("--strict"), false).contains(MINIFASNETS[0]));
    assert!(models.install(NO_SERVER).contains("cameras are unchecked") && !has_networks());

    let [near, wide] = MINIFASNETS.map(|file| fs::read(footage::data("../models").join(file)).unwrap());
    fs::write(folder.path().join(MINIFASNETS[0]), near).unwrap();
    let (github, request) = mock_hub("200 OK", wide);
    let text =
        printed(models.command(NO_SERVER).args(["--github", &github, "--from"]).arg(folder.path()), true);
    assert!(!text.contains("warning") && has_networks(), "{text}");
    let commit = "minivision-ai/Silent-Face-Anti-Spoofing/b6d5f04ad78778917853b25c778acef6d5626d15";
    let path = format!("/{commit}/resources/anti_spoof_models/{}", MINIFASNETS[1]);
    assert_eq!(request.join().unwrap(), format!("GET {path} HTTP/1.1"));
    assert!(models.install(NO_SERVER).starts_with("Already installed"));
}

#[test]
fn a_calibration_that_an_earlier_release_installed_gives_way_to_this_ones() {
    use sha2::{Digest, Sha256};
    let (models, file) = (ModelsFolder::copy_of(&default_pack()), "calibration/embedding.json");
    let (receipt_file, current) =
        (models.pack().join("receipt.json"), fs::read(models.pack().join(file)).unwrap());
    let mut receipt: serde_json::Value = serde_json::from_slice(&fs::read(&receipt_file).unwrap()).unwrap();
    receipt[file]["sha256"] = hex::encode(Sha256::digest("earlier")).into();
    fs::write(receipt_file, receipt.to_string()).unwrap();
    fs::write(models.pack().join(file), "earlier").unwrap();
    assert_eq!(Pack::open(&models.pack()).unwrap().calibration("embedding").unwrap(), current);
}

#[test]
fn a_wrong_source_file_is_named_and_changes_nothing() {
    let (models, folder) = (ModelsFolder::new(), tempfile::tempdir().unwrap());
    models.install(NO_SERVER);
    let before = fs::read(models.pack().join("receipt.json")).unwrap();
    fs::write(folder.path().join(YUNET), "version https://git-lfs").unwrap();
    let text = printed(models.command(NO_SERVER).arg("--from").arg(folder.path()), false);
    assert!(text.contains(YUNET) && text.contains("SHA-256"), "{text}");
    assert_eq!(fs::read(models.pack().join("receipt.json")).unwrap(), before);
}

#[test]
fn a_failed_first_installation_leaves_no_pack() {
    let models = ModelsFolder(tempfile::tempdir().unwrap());
    let text = printed(models.command(NO_SERVER).env("PATH", models.0.path()), false);
    assert!(text.contains("pip is not installed"), "{text}");
    assert!(Pack::open(&models.pack()).unwrap_err().to_string().contains("run `rlrc models install`"));
    assert!(!models.pack().exists() && !models.0.path().join(".partial").exists());
}

#[test]
fn an_interrupted_installation_is_finished_and_own_calibration_survives() {
    let models = ModelsFolder::new();
    Pack::open(&models.pack()).unwrap().save_calibration("embedding", b"mine").unwrap();
    // As after a kill between the two renames that swap the packs.
    fs::rename(models.pack(), models.0.path().join(".previous")).unwrap();
    fs::create_dir(models.0.path().join(".partial")).unwrap();
    fs::write(models.0.path().join(".partial/embedding.onnx"), "half").unwrap();
    printed(models.command(NO_SERVER).env("PATH", models.0.path()), true);
    assert_eq!(Pack::open(&models.pack()).unwrap().calibration("embedding").unwrap(), b"mine");
    vision_of(&models.pack());
    assert!(!models.0.path().join(".partial").exists() && !models.0.path().join(".previous").exists());
}

#[test]
fn a_damaged_file_is_named_with_the_command_that_repairs_it() {
    let models = ModelsFolder::new();
    models.install(NO_SERVER);
    fs::write(models.pack().join("landmarks.dat"), "rot").unwrap();
    let error = Models::load(&Pack::open(&models.pack()).unwrap()).err().unwrap().to_string();
    assert!(error.contains("landmarks.dat") && error.contains("rlrc models install"), "{error}");
}

#[test]
fn an_own_pack_needs_calibrating_and_again_when_its_network_changes() {
    let dir = tempfile::tempdir().unwrap();
    own_pack::write(dir.path(), &default_pack(), 1);
    let (first, default) = (Pack::open(dir.path()).unwrap(), Pack::open(&default_pack()).unwrap());
    assert_ne!(first.embedding_id(), default.embedding_id());
    assert!(first.calibration("embedding").unwrap_err().to_string().contains("rlrc calibrate"));
    assert_eq!(first.calibration("pixels").unwrap(), default.calibration("pixels").unwrap());
    first.save_calibration("embedding", b"fitted").unwrap();
    assert_eq!(first.calibration("embedding").unwrap(), b"fitted");

    own_pack::write(dir.path(), &default_pack(), 2);
    let second = Pack::open(dir.path()).unwrap();
    assert_ne!(second.embedding_id(), first.embedding_id());
    assert!(second.calibration("embedding").is_err());
}

#[test]
fn a_network_of_another_size_is_refused_at_the_start() {
    let dir = tempfile::tempdir().unwrap();
    own_pack::write(dir.path(), &default_pack(), 1);
    let manifest = dir.path().join("pack.toml");
    fs::write(&manifest, fs::read_to_string(&manifest).unwrap().replace("arcface", "dlib")).unwrap();
    let error = Models::load(&Pack::open(dir.path()).unwrap()).err().unwrap().to_string();
    assert!(error.contains("network.onnx") && error.contains("1x3x150x150"), "{error}");
}

#[test]
#[ignore = "needs ../shared"]
fn an_own_network_sees_aligned_faces() {
    let dir = tempfile::tempdir().unwrap();
    own_pack::write(dir.path(), &default_pack(), 1);
    let mut vision = vision_of(dir.path());
    let mut embed = |image: &_, effort| {
        let mut picture = jpeg(image);
        let face = vision.detect(&mut picture).unwrap()[0];
        vision.look(&mut picture, &face, Extractor::Embedding, effort).unwrap().features
    };
    let photos = footage::portraits(6);
    let enrolled: Vec<_> = photos.iter().map(|photo| embed(photo, Effort::Still)).collect();
    for (person, photo) in photos.iter().enumerate() {
        let probe =
            embed(&pasted(wall(900, 700), &footage::resized(photo, 420, 420), [600, 300]), Effort::Video);
        let nearest =
            (0..enrolled.len()).max_by(|&a, &b| enrolled[a].dot(&probe).total_cmp(&enrolled[b].dot(&probe)));
        assert_eq!((probe.len(), nearest), (own_pack::DIMENSIONS, Some(person)));
    }
}
