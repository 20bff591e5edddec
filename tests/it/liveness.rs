//! What users see of the liveness check: rules, results, events, sightings and the pack without its networks.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use opencv::core::{self, Mat};
use rlrc::models::Pack;
use rlrc::proto::{Delivery, EventKind, Face, Liveness, LivenessRule, StreamSetup, WatchEventsRequest};
use rlrc::vision::{Effort, Extractor, Finding};
use serde_json::{Value, json};

use crate::rig::receiver::Receiver;
use crate::streams::events_until_disconnect;
use crate::support::camera::setup;
use crate::support::faces::{self, A};
use crate::support::fallback::MINIFASNETS;
use crate::support::webcam::{Take, Treatment, play, takes, write_frames};
use crate::support::{Camera, Daemon, footage, provided, shared, text};

const FRAME: Duration = Duration::from_millis(100);

/// Enrols one person from a live take and from a print of them, and returns those two takes.
pub fn enroll_with_print(daemon: &Daemon) -> (Take, Take) {
    let live = takes("live").remove(0);
    let print = takes("print").into_iter().find(|print| print.person == live.person).unwrap();
    live.enroll(daemon, 8);
    print.enroll(daemon, 1);
    (live, print)
}

/// A second of a take's first frame.
fn second_of(take: &Take) -> Vec<Vec<u8>> {
    vec![std::fs::read(&take.files()[0]).unwrap(); 10]
}

fn outcome(face: &Face) -> (&str, Liveness) {
    (&face.subject, face.liveness())
}

#[tokio::test]
#[ignore = "needs the liveness networks"]
async fn a_grey_face_is_unsure_and_so_is_named_under_every_rule_but_require() {
    let daemon = Daemon::start();
    daemon.enroll("Ada", A).await;
    let (folder, photo) = (daemon.path("frames"), daemon.path("frames/0.jpg"));
    faces::write_frames(&folder, &[A], 10);
    for (flags, expected) in [
        (&[][..], json!(["Ada", null])),
        (&["--liveness", "off"], json!(["Ada", null])),
        (&["--liveness", "reject"], json!(["Ada", "unsure"])),
        (&["--liveness", "require"], json!([null, "unsure"])),
    ] {
        for command in [["stream", text(&folder)], ["identify", text(&photo)]] {
            let rows = daemon.json(&[&command, flags].concat());
            let face = rows.last().unwrap()["faces"][0].as_object().unwrap();
            assert_eq!(json!([face["subject"], face["liveness"]]), expected, "{command:?} {flags:?}");
        }
    }
    daemon.json(&["verify", "Ada", text(&photo), "--liveness", "reject"]);
    daemon.refusal(&["verify", "Ada", text(&photo), "--liveness", "require"]);

    let file = daemon.path("cameras.toml");
    std::fs::write(&file, format!("[[camera]]\nsource = {folder:?}\nliveness = 'require'\n")).unwrap();
    let rows = daemon.json(&["stream", "--cameras", text(&file), "--liveness", "off"]);
    assert_eq!(rows[9]["faces"][0]["liveness"], "unsure");
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn a_live_camera_rejects_a_print_unasked_and_tells_everyone_once() {
    let mut receiver = Receiver::start().await;
    let daemon = Daemon::with(&receiver.flags());
    let (_, print) = enroll_with_print(&daemon);
    let mut camera = Camera::with(&daemon.client(), setup("door", Delivery::Live)).await.unwrap();
    let mut seen = Vec::new();
    for frame in [second_of(&print), second_of(&print), second_of(&print)].concat() {
        seen.extend(camera.show(frame).await.faces);
    }
    assert!(seen.iter().all(|face| face.subject.is_empty()));
    assert_eq!(seen.last().unwrap().liveness(), Liveness::Spoof);
    assert_eq!(daemon.json(&["cameras"])[0]["liveness"], "reject");
    camera.finish();

    let events = receiver.accepted_until("left").await;
    let told =
        |event: &Value| json!(["kind", "subject", "liveness", "pictured_subject"].map(|key| &event[key]));
    assert_eq!(
        Vec::from_iter(events[1..].iter().map(told)),
        [
            json!(["appeared", null, null, null]),
            json!(["spoof", null, "spoof", print.person]),
            json!(["left", null, "spoof", null])
        ]
    );
    assert_eq!(daemon.metric("rlrc_spoofs_total").await, Some(1.0));
    assert!(daemon.metric("rlrc_liveness_faces_total{verdict=\"spoof\"}").await.unwrap() > 20.0);
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn a_photo_raised_in_front_of_a_named_face_loses_the_name_and_is_never_enrolled() {
    let daemon = Daemon::start();
    let (live, print) = enroll_with_print(&daemon);
    let watch = daemon.client().events().watch_events(WatchEventsRequest::default()).await;
    // The print is moved to where the face was, so that the track carries on.
    let centre = |take: &Take| {
        footage::vision().detect(&mut footage::open(&take.files()[0])).unwrap()[0].bounds.center()
    };
    let raised = shifted(&print.frames()[0], [0, 1].map(|axis| centre(&live)[axis] - centre(&print)[axis]));
    let frames = [second_of(&live), vec![Treatment::None.apply(&[raised]).remove(0); 10], second_of(&live)];
    let results = play(&daemon, LivenessRule::Reject, &frames.concat(), FRAME).await;

    assert!(results.iter().all(|faces| faces[0].track == 1));
    assert!(results[10..20].iter().all(|faces| faces[0].subject.is_empty()));
    assert_eq!(
        [9, 19, 29].map(|frame| outcome(&results[frame][0])),
        [(&*live.person, Liveness::Real), ("", Liveness::Spoof), (&*live.person, Liveness::Real)]
    );
    let events = events_until_disconnect(&mut watch.unwrap().into_inner()).await;
    let kinds = Vec::from_iter(events.iter().filter(|event| event.track == 1).map(|event| event.kind()));
    let between = [EventKind::Identified, EventKind::Corrected, EventKind::Spoof, EventKind::Identified];
    assert_eq!(kinds, [&[EventKind::Appeared], &between[..], &[EventKind::Left]].concat());

    let sightings_of_the_track =
        || Vec::from_iter(daemon.json(&["sightings", "list"]).into_iter().filter(|seen| seen["track"] == 1));
    let mut sightings = sightings_of_the_track();
    sightings.sort_by_key(|sighting| sighting["liveness"].to_string());
    let filed = Vec::from_iter(sightings.iter().map(|seen| json!([seen["subject"], seen["liveness"]])));
    assert_eq!(filed, [json!([live.person, "real"]), json!([null, "spoof"])]);
    let refused = daemon.run(&["sightings", "enroll", "Eve", &sightings[1]["id"].to_string(), "--force"]);
    assert!(!refused.status.success() && String::from_utf8_lossy(&refused.stdout).contains("held up"));
    assert_eq!(daemon.subjects().await.len(), 1);

    // The picture shows their face too, so it goes when they do.
    daemon.json(&["subjects", "delete", &live.person]);
    assert!(sightings_of_the_track().is_empty());
}

fn shifted(image: &Mat, [x, y]: [f32; 2]) -> Mat {
    use opencv::imgproc::{INTER_NEAREST, warp_affine};
    use opencv::prelude::*;
    let (matrix, mut moved) = (Mat::from_slice_2d(&[[1.0, 0.0, x], [0.0, 1.0, y]]).unwrap(), Mat::default());
    let size = image.size().unwrap();
    warp_affine(image, &mut moved, &matrix, size, INTER_NEAREST, core::BORDER_REPLICATE, Default::default())
        .unwrap();
    moved
}

#[test]
#[ignore = "needs ../shared"]
fn a_still_or_a_recording_is_checked_only_on_request() {
    let daemon = Daemon::start();
    let (live, print) = enroll_with_print(&daemon);
    let folder = daemon.path("frames");
    write_frames(&folder, &second_of(&print));
    let (real, printed) = (live.files().remove(0), print.files().remove(0));
    for (command, rule, expected) in [
        (["stream", text(&folder)], None, json!([live.person, null])),
        (["stream", text(&folder)], Some("reject"), json!([null, "spoof"])),
        (["identify", text(&printed)], None, json!([live.person, null])),
        (["identify", text(&printed)], Some("reject"), json!([null, "spoof"])),
        (["identify", text(&real)], Some("require"), json!([live.person, "real"])),
    ] {
        let flags = rule.into_iter().flat_map(|rule| ["--liveness", rule]);
        let rows = daemon.json(&Vec::from_iter(command.into_iter().chain(flags)));
        let face = &rows.last().unwrap()["faces"][0];
        assert_eq!(json!([face["subject"], face["liveness"]]), expected, "{command:?} {rule:?}");
    }
    daemon.refusal(&["verify", &live.person, text(&printed), "--liveness", "reject"]);
}

#[test]
#[ignore = "needs ../shared"]
fn a_print_that_the_networks_cannot_judge_is_not_called_a_spoof() {
    let mut vision = footage::vision();
    let print = takes("print")[0].frames().remove(0);
    let face = vision.detect(&mut footage::raw(&print)).unwrap()[0].bounds;
    let [x, y] = face.center();
    let side = (1.3 * face.size()) as i32;
    let crop = footage::middle(&shifted(&print, [320.0 - x, 240.0 - y]), side, side);
    let shrunk = |length: f32| (length * 24.0 / face.size()) as i32;
    let tiny = footage::resized(&print, shrunk(640.0), shrunk(480.0));
    let decoded = |treatment: Treatment| {
        let file = treatment.apply(std::slice::from_ref(&print)).remove(0);
        opencv::imgcodecs::imdecode(&&file[..], opencv::imgcodecs::IMREAD_COLOR).unwrap()
    };
    let mut tinted = Mat::default();
    core::multiply_def(&decoded(Treatment::Grey), &core::Scalar::new(1.0, 0.7, 0.9, 0.0), &mut tinted)
        .unwrap();
    for (what, image, expected) in [
        ("as it is", print.clone(), Finding::Spoof),
        ("grey", decoded(Treatment::Grey), Finding::Unjudgeable),
        ("tinted", tinted, Finding::Unjudgeable),
        ("cropped", crop, Finding::Unjudgeable),
        ("tiny", tiny, Finding::Unjudgeable),
        ("blurred", decoded(Treatment::Blur(2.0)), Finding::Suspect),
    ] {
        let mut picture = footage::raw(&image);
        let face = vision.detect(&mut picture).unwrap()[0];
        let look = vision.look(&mut picture, &face, Extractor::Embedding, Effort::Still).unwrap();
        assert_eq!(vision.check_liveness(&mut picture, &face, &look.quality).unwrap(), expected, "{what}");
    }
}

#[tokio::test]
async fn without_the_networks_require_is_refused_and_the_daemon_says_that_cameras_are_unchecked() {
    // The manifest as the first release wrote it.
    let models = tempfile::tempdir().unwrap();
    let pack = models.path().join("default");
    assert!(
        Command::new("cp").arg("-RL").arg(footage::default_pack()).arg(&pack).status().unwrap().success()
    );
    let mut manifest: toml::Table = std::fs::read_to_string(pack.join("pack.toml")).unwrap().parse().unwrap();
    manifest["common"].as_table_mut().unwrap().remove("liveness");
    std::fs::write(pack.join("pack.toml"), manifest.to_string()).unwrap();

    let daemon = Daemon::with(&["--models-dir", text(models.path())]);
    assert!(daemon.log().contains("cameras are unchecked"), "{}", daemon.log());
    daemon.enroll("Ada", A).await;
    let setup = StreamSetup { liveness: LivenessRule::Reject.into(), ..setup("door", Delivery::Live) };
    let mut camera = Camera::with(&daemon.client(), setup).await.unwrap();
    assert_eq!(camera.watch(&[A]).await, ["Ada"]);
    assert_eq!(camera.show(faces::frame(&[A], 10)).await.faces[0].liveness(), Liveness::Unspecified);
    assert_eq!(daemon.json(&["cameras"])[0]["liveness"], "off");

    let (folder, photo) = (daemon.path("frames"), daemon.path("frames/0.jpg"));
    faces::write_frames(&folder, &[A], 2);
    for command in [["stream", text(&folder)], ["identify", text(&photo)]] {
        let refusal = daemon.refusal(&[&command[..], &["--liveness", "require"]].concat());
        assert!(
            refusal.contains("no liveness networks") && refusal.contains("rlrc models install"),
            "{refusal}"
        );
    }
}

#[test]
#[ignore = "needs ../shared"]
fn the_converted_networks_agree_with_an_independent_conversion() {
    let (folder, python) = (tempfile::tempdir().unwrap(), || Command::new(provided("RLRC_TEST_PYTHON")));
    let ours = Pack::open(&footage::default_pack()).unwrap().liveness().unwrap().unwrap().networks;
    let pictures =
        Vec::from_iter(takes("live").iter().chain(&takes("print")[..10]).map(|take| take.files().remove(0)));
    for (published, ours) in MINIFASNETS.iter().zip(ours) {
        let theirs = folder.path().join("oracle.onnx");
        let sources = [shared("oracles/minifasnet_to_onnx.py"), shared("models").join(published)];
        assert!(python().args(sources).arg(&theirs).status().unwrap().success());
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/oracles/compare_networks.py");
        let output = python().arg(script).args([ours.file, theirs]).args(&pictures).output().unwrap();
        let worst: f64 = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        println!("{published}: worst difference {worst:e}");
        assert!(worst < 1e-4);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn eval_liveness_gives_both_error_rates() {
    let (home, webcam) = (tempfile::tempdir().unwrap(), footage::data("webcam"));
    let eval = |real: &Path| {
        let mut command = crate::support::daemon::program(home.path());
        command.args(["eval", "liveness", "--json", "--real"]).arg(real);
        command.arg("--spoof").arg(webcam.join("print/n02")).output().unwrap()
    };
    let rows = crate::support::daemon::rows(&eval(&webcam.join("live/n02")));
    let number = |row: usize, key: &str| rows[row][key].as_f64().unwrap();
    assert_eq!([&rows[0]["truth"], &rows[1]["truth"]], ["real", "spoof"]);
    assert!(number(0, "real") > 20.0 && number(0, "reject_error") < 0.05, "{rows:?}");
    assert!(number(1, "spoof") > 40.0 && number(1, "reject_error") < 0.05, "{rows:?}");
    assert!(String::from_utf8_lossy(&eval(home.path()).stderr).contains("no picture of a face"));
}
