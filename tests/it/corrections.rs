//! "Not this person": listing it, undoing it, overruling it, and whom it holds for.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rlrc::proto::{ErrorReason, RejectSightingRequest};
use serde_json::Value;
use tonic::Code;

use crate::support::daemon::rows;
use crate::support::faces::{self, A, B, C, PROBE};
use crate::support::postgres::on_both_databases;
use crate::support::{Camera, Daemon, footage, text};

// The fallback network cannot tell that two poses of the intruder are one person.
on_both_databases!(
    #[ignore = "needs the default network"]
    a_correction_sets_an_enrolled_face_aside_and_its_undo_puts_all_back
);

/// One person passes a camera. Returns the name that they were given, and the id of their sighting.
async fn pass(daemon: &Daemon, camera: &str, person: u32) -> (String, String) {
    let name = Camera::open(&daemon.client(), camera).await.watch(&[person]).await.remove(0);
    (name, newest_sighting(daemon, camera)["id"].to_string())
}

fn newest_sighting(daemon: &Daemon, camera: &str) -> Value {
    let rows = daemon.json(&["sightings", "list"]).into_iter().filter(|row| row["camera"] == camera);
    rows.max_by_key(|row| row["id"].as_i64()).unwrap_or_default()
}

async fn a_correction_sets_an_enrolled_face_aside_and_its_undo_puts_all_back(mut daemon: Daemon) {
    daemon.enroll("Ann", A).await;
    let own_samples = daemon.json(&["samples", "list", "Ann"]).len();
    let (_, intruder) = pass(&daemon, "door", C).await;
    daemon.json(&["sightings", "enroll", "Ann", &intruder, "--force"]);
    daemon.json(&["enroll", "Ann", text(&faces::file(C, 1)), "--cropped", "--force"]);
    assert_eq!(pass(&daemon, "hall", C).await.0, "Ann");
    let samples = daemon.json(&["samples", "list", "Ann"]);

    let made = daemon.json(&["sightings", "reject", &intruder, "Ann"]).remove(0);
    assert_eq!(made["samples_set_aside"], 2);
    assert_eq!(daemon.json(&["samples", "list", "Ann"]).len(), own_samples);
    assert!(newest_sighting(&daemon, "hall")["subject"].is_null(), "the earlier visit keeps the name");
    assert_eq!([pass(&daemon, "yard", C).await.0, pass(&daemon, "yard", A).await.0], ["", "Ann"]);
    let (id, folder) = (made["correction"].to_string(), daemon.path("faces"));
    let listed = daemon.json(&["corrections", "list", "Ann", "--save", text(&folder)]);
    assert!(
        listed.len() == 1 && listed[0]["id"] == made["correction"] && listed[0]["samples_set_aside"] == 2
    );
    assert!(folder.join(format!("{id}.jpg")).exists());
    assert!(daemon.refusal(&["samples", "delete", "Ann", &id]).contains("no sample"));

    // On another site, whose ids are taken, the correction still knows its samples.
    let (file, elsewhere) = (daemon.path("backup"), Daemon::start());
    daemon.json(&["backup", text(&file)]);
    elsewhere.enroll("Bob", B).await;
    elsewhere.enroll("Cy", C).await;
    elsewhere.json(&["restore", text(&file), "--replace"]);
    assert_eq!(elsewhere.name_of(C).await, "");
    elsewhere.json(&[
        "corrections",
        "undo",
        "Ann",
        &elsewhere.json(&["corrections", "list", "Ann"])[0]["id"].to_string(),
    ]);
    assert_eq!(elsewhere.json(&["samples", "list", "Ann"]).len(), samples.len());

    daemon.json(&["corrections", "undo", "Ann", &id]);
    assert_eq!(daemon.json(&["audit"])[0]["action"], "undo-correction");
    assert!(["door", "hall"].iter().all(|camera| newest_sighting(&daemon, camera)["subject"] == "Ann"));
    assert!(daemon.refusal(&["corrections", "undo", "Ann", &id]).contains("no correction"));
    daemon.restart();
    assert_eq!(daemon.json(&["samples", "list", "Ann"]), samples);
    assert_eq!(
        (daemon.json(&["corrections", "list", "Ann"]).len(), daemon.name_of(C).await),
        (0, "Ann".into())
    );
}

#[tokio::test]
async fn enrolling_the_face_again_overrules_a_slip_and_no_other_correction() {
    let daemon = Daemon::start();
    daemon.enroll("Ann", A).await;
    daemon.json(&["sightings", "reject", &pass(&daemon, "door", A).await.1]);
    let (_, intruder) = pass(&daemon, "hall", C).await;
    daemon.json(&["sightings", "enroll", "Ann", &intruder, "--force"]);
    let kept = daemon.json(&["sightings", "reject", &intruder]).remove(0);
    assert_eq!(pass(&daemon, "door", A).await.0, "");

    daemon.try_enroll("Ann", vec![faces::photo(A, PROBE)]).await.unwrap();
    let left = daemon.json(&["corrections", "list", "Ann"]);
    assert!(left.len() == 1 && left[0]["id"] == kept["correction"], "{left:?}");
    assert_eq!([pass(&daemon, "door", A).await.0, pass(&daemon, "hall", C).await.0], ["Ann", ""]);

    // The sample that was set aside comes back, and is not stored a second time.
    let count = daemon.subjects().await[0].1;
    assert_eq!(
        daemon.json(&["sightings", "enroll", "Ann", &intruder, "--force"])[0]["outcome"],
        "already_enrolled"
    );
    assert_eq!(
        (daemon.subjects().await[0].1, daemon.json(&["corrections", "list", "Ann"]).len()),
        (count + 1, 0)
    );
}

#[tokio::test]
async fn a_correction_is_refused_if_the_name_is_not_the_one_that_the_caller_saw() {
    let daemon = Daemon::start();
    daemon.enroll("Ann", A).await;
    let (_, id) = pass(&daemon, "door", A).await;
    daemon.json(&["sightings", "enroll", "Twin", &id, "--force"]);
    let request = RejectSightingRequest {
        sighting_id: id.parse().unwrap(),
        subject: "Ann".into(),
        ..Default::default()
    };
    let status = daemon.client().sightings().reject_sighting(request).await.unwrap_err();
    assert_eq!(
        (status.code(), ErrorReason::of(&status)),
        (Code::FailedPrecondition, Some(ErrorReason::SightingChanged))
    );
    assert!(daemon.refusal(&["sightings", "reject", &id, "Ann"]).contains("\"Twin\""));
    assert!(["Ann", "Twin"].iter().all(|name| daemon.json(&["corrections", "list", name]).is_empty()));
}

/// The name that each photo gets as a still, or "".
fn names(daemon: &Daemon, photos: &[PathBuf]) -> Vec<String> {
    let output = daemon.command(&["identify", "--json", "--face", "center"]).args(photos).output().unwrap();
    rows(&output).iter().map(|row| row["faces"][0]["subject"].as_str().unwrap_or("").to_owned()).collect()
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn a_correction_holds_for_the_look_alikes_other_photos_and_spares_the_real_person() {
    // At the loosest rate, a few strangers are named as look-alikes. Others are named because one photo of
    // them has been filed under somebody else.
    const MISFILED: usize = 20;
    let daemon = Daemon::with(&["--stranger-rate", "10%"]);
    let (mut enrolments, probes) = (footage::photos("lfw/enroll"), footage::photos("lfw/probes"));
    let half = enrolments.len() / 2;
    for (number, photos) in enrolments[..half].iter().enumerate() {
        daemon.command(&["enroll", &number.to_string(), "--face", "center"]).args(photos).output().unwrap();
    }
    for (number, photos) in enrolments[half..][..MISFILED].iter_mut().enumerate() {
        let misfiled = photos.remove(0);
        daemon.run(&["enroll", &number.to_string(), text(&misfiled), "--face", "center", "--force"]);
    }
    let (mut repeats, mut still_named, mut wronged) = (0, 0, BTreeMap::new());
    for photos in enrolments.iter().zip(&probes).skip(half).map(|(some, more)| [&some[..], more].concat()) {
        let before = names(&daemon, &photos);
        let mut rejected = Vec::new();
        for (index, name) in before.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            if rejected.contains(&name) {
                repeats += 1;
                still_named += usize::from(names(&daemon, &photos[index..=index])[0] == *name);
            } else if before[index + 1..].contains(name) {
                let own = &probes[name.parse::<usize>().unwrap()];
                let named = names(&daemon, own);
                let mut camera = Camera::open(&daemon.client(), "door").await;
                let frame = faces::jpeg(&footage::middle(&footage::read(&photos[index]), 170, 220));
                for _ in 0..6 {
                    camera.show(frame.clone()).await;
                }
                let id = newest_sighting(&daemon, "door")["id"].to_string();
                if daemon.run(&["sightings", "reject", &id, name]).status.success() {
                    rejected.push(name);
                    wronged.entry(name.clone()).or_insert((own, named));
                }
            }
        }
    }
    let (mut named_before, mut named_after) = (0, 0);
    for (name, (own, before)) in &wronged {
        named_before += before.iter().filter(|given| *given == name).count();
        named_after += names(&daemon, own).iter().filter(|given| *given == name).count();
    }
    println!(
        "{still_named} of {repeats} other photos kept the name; the real people keep {named_after} of {named_before}"
    );
    assert!(repeats >= 5 && still_named * 10 <= repeats);
    assert!(named_after * 100 >= named_before * 98);
}
