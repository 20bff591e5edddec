//! The fallback network: landmarks, chips and embeddings against dlib's own, and int8 against f32.

use std::path::{Path, PathBuf};
use std::process::Command;

use ndarray::Array1;
use rlrc::vision::{Bounds, Effort, Picture, PixelFormat, Precision, Rotation, Source, dlib_chip};

use crate::support::fallback::{self, vision};
use crate::support::footage::{open, photos};
use crate::support::provided;

/// A square that fits the face of any LFW photo.
const LEFT: u16 = 73;
const TOP: u16 = 83;
const SIDE: u16 = 104;
const CHIP_SIDE: u32 = 150;

#[derive(serde::Deserialize)]
struct Answer {
    landmarks: [[f32; 2]; 5],
    chip: String,
    embedding: Vec<f32>,
}

fn square() -> Bounds {
    Bounds { x: LEFT.into(), y: TOP.into(), width: SIDE.into(), height: SIDE.into() }
}

fn python() -> Command {
    Command::new(provided("RLRC_TEST_PYTHON"))
}

fn ask_dlib(photos: &[PathBuf]) -> Vec<Answer> {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/oracles/dlib_faces.py");
    // The pack holds only our conversion of the network, so dlib is given the original.
    let archive = fallback::sources().join("face_recognition_models-0.3.0.tar.gz");
    let square = [LEFT, TOP, SIDE].map(|value| value.to_string());
    let output = python().arg(script).arg(archive).args(square).args(photos).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
}

#[test]
#[ignore = "needs ../shared"]
fn landmarks_chips_and_embeddings_agree_with_dlib() {
    let photos: Vec<_> = photos("lfw/enroll").into_iter().take(20).map(|person| person[0].clone()).collect();
    let (answers, vision) = (ask_dlib(&photos), vision());
    assert_eq!(answers.len(), photos.len());
    let mut worst = [0f32; 3];
    for (photo, answer) in photos.iter().zip(answers) {
        let mut picture = open(photo);
        // dlib rounds to the nearest pixel, and puts whole coordinates at the middles of pixels.
        let theirs = answer.landmarks.map(|point| point.map(|value| value + 0.5));
        let ours = vision.landmarks(&mut picture, &square(), Effort::Video).unwrap();
        let offsets = ours.as_flattened().iter().zip(theirs.as_flattened()).map(|(a, b)| (a - b).abs());

        let their_chip = hex::decode(&answer.chip).unwrap();
        let our_chip = dlib_chip(&mut picture, &theirs).unwrap();
        let levels =
            our_chip.pixels().as_flattened().iter().zip(&their_chip).map(|(a, b)| f32::from(a.abs_diff(*b)));
        let chip_error = levels.sum::<f32>() / their_chip.len() as f32;

        let (format, data) = (PixelFormat::Bgr, their_chip.into());
        let source = Source::Raw { format, width: CHIP_SIDE, height: CHIP_SIDE, stride: 0, data };
        let mut chip = Picture::open(source, Rotation::None).unwrap();
        let embedding = vision.embed(&chip.view(&chip.bounds(), 1.0).unwrap(), Precision::F32).unwrap();
        let expected = Array1::from(answer.embedding);
        let errors = (&expected / expected.dot(&expected).sqrt() - embedding).mapv(f32::abs);

        let found = [offsets.fold(0.0, f32::max), chip_error, errors.into_iter().fold(0.0, f32::max)];
        worst = [0, 1, 2].map(|index| worst[index].max(found[index]));
    }
    println!("worst landmark {} px, chip {} levels, embedding {:e}", worst[0], worst[1], worst[2]);
    // dlib truncates a chip's levels where OpenCV rounds them, which alone differs by half a level.
    assert!(worst[0] <= 0.501 && worst[1] < 0.8 && worst[2] < 1e-5, "{worst:?}");
}

/// Runs itself again on an emulated processor with AVX2 and no VNNI, where careless int8 products saturate.
#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs ../shared and qemu-user"]
fn int8_embeddings_are_the_same_without_vnni() {
    const EXPECTED: &str = "RLRC_TEST_EXPECTED_EMBEDDING";
    let (vision, mut picture) = (vision(), open(&photos("lfw/probes")[0][0]));
    let shape = vision.landmarks(&mut picture, &square(), Effort::Video).unwrap();
    let embedding = vision.embed(&dlib_chip(&mut picture, &shape).unwrap(), Precision::Int8).unwrap();
    if let Ok(expected) = std::env::var(EXPECTED) {
        assert!(is_x86_feature_detected!("avx2") && !is_x86_feature_detected!("avxvnni"));
        let cosine = Array1::from(serde_json::from_str::<Vec<f32>>(&expected).unwrap()).dot(&embedding);
        println!("cosine {cosine}");
        return assert!(cosine > 0.9998);
    }
    let output = Command::new("qemu-x86_64")
        .args(["-cpu", "Haswell"])
        .arg(std::env::current_exe().unwrap())
        .args(["--ignored", "--nocapture", "--exact", "dlib::int8_embeddings_are_the_same_without_vnni"])
        .env(EXPECTED, serde_json::to_string(&embedding.to_vec()).unwrap())
        .output()
        .expect("qemu-user is installed");
    let report = String::from_utf8_lossy(&output.stdout);
    println!("{report}");
    assert!(
        output.status.success() && report.contains("cosine"),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
