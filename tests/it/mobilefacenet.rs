//! The default network against an independent conversion of the same published file.

use std::path::Path;
use std::process::Command;

use ndarray::Array1;
use rlrc::classify::unit;
use rlrc::models::{BuiltInNetwork, Pack};
use rlrc::vision::{Choice, Precision};

use crate::support::footage::{default_pack, open, photos, vision};
use crate::support::{provided, shared};

#[test]
#[ignore = "needs ../shared"]
fn embeddings_agree_with_an_independent_conversion() {
    assert_eq!(Pack::open(&default_pack()).unwrap().built_in_network(), Some(BuiltInNetwork::MobileFaceNet));
    let (folder, mut vision) = (tempfile::tempdir().unwrap(), vision());
    let (python, network) =
        (|| Command::new(provided("RLRC_TEST_PYTHON")), folder.path().join("oracle.onnx"));
    let sources = ["oracles/espdl_to_onnx.py", "models/human_face_feat_mbf_s8_v1.espdl"].map(shared);
    assert!(python().args(sources).arg(&network).status().unwrap().success());

    let (mut files, mut ours) = (Vec::new(), Vec::new());
    for (number, person) in photos("lfw/enroll").iter().take(20).enumerate() {
        let mut picture = open(&person[0]);
        let face = Choice::Center.pick(&vision.detect(&mut picture).unwrap(), &picture).unwrap();
        let chip = vision.chip(&mut picture, &face).unwrap();
        std::fs::write(files.push_mut(folder.path().join(format!("{number}.png"))), chip.png().unwrap())
            .unwrap();
        ours.push(vision.embed(&chip, Precision::F32).unwrap());
    }
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/oracles/embed_chips.py");
    let output = python().arg(script).arg(network).args(files).output().unwrap();
    let theirs: Vec<Vec<f32>> =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect();
    assert_eq!(theirs.len(), ours.len(), "{}", String::from_utf8_lossy(&output.stderr));
    let errors = theirs.into_iter().zip(ours).flat_map(|(theirs, ours)| unit(Array1::from(theirs)) - ours);
    let worst = errors.map(f32::abs).fold(0.0, f32::max);
    println!("worst difference {worst:e}");
    assert!(worst < 1e-5);
}
