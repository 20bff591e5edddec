//! Galleries of the previous default network move to the present one by themselves.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use rlrc::folders;
use rlrc::models::BuiltInNetwork;
use rlrc::store::backup::{BackupDecoder, BackupEncoder};
use rlrc::store::rows::{Record, Sample};
use serde_json::Value;

use crate::support::{Daemon, eventually, fallback, shared, text};

const RELEASED_TOKEN: &str = "throwaway-throwaway-throwaway-throwaway-throwaway-";

fn records(file: &Path) -> Vec<Record> {
    BackupDecoder::default().push(&fs::read(file).unwrap()).unwrap()
}

fn samples(file: &Path) -> Vec<Sample> {
    let sample = |record| if let Record::Sample(sample) = record { Some(sample) } else { None };
    records(file).into_iter().filter_map(sample).collect()
}

fn left_to_move(daemon: &Daemon) -> u64 {
    daemon.json(&["gallery", "list"]).iter().map(|gallery| gallery["to_upgrade"].as_u64().unwrap()).sum()
}

/// The names that a command gives, in any of its rows.
fn names(daemon: &Daemon, command: &[&str]) -> Vec<String> {
    let rows = daemon.json(command);
    let faces = rows.iter().flat_map(|row| row["faces"].as_array().unwrap());
    let mut names: Vec<_> = faces.filter_map(|face| Some(face["subject"].as_str()?.to_owned())).collect();
    names.dedup();
    names
}

/// Checks the site that the first release wrote, straight after the start or the restore.
async fn assert_released_site_names_its_people(daemon: &Daemon) {
    let listed: Value =
        serde_json::from_slice(&fs::read(shared("data/site-a178851/subjects.json")).unwrap()).unwrap();
    let in_office = daemon.json(&["subjects", "list", "--gallery", "office"]);
    for name in listed.as_object().unwrap().keys() {
        let gallery = if in_office.iter().any(|row| row["name"] == *name) { "office" } else { "default" };
        let (photos, clips) = (shared("data/lfw/probes").join(name), shared("data/clips/signers").join(name));
        let mut command = vec!["identify", "--face", "center"];
        let files =
            if photos.exists() { folders::files(&photos).unwrap() } else { folders::media(&clips).unwrap() };
        if photos.exists() {
            command.extend(files.iter().map(|file| text(file)));
        } else {
            command = vec!["stream", text(files.last().unwrap())];
        }
        assert_eq!(names(daemon, &[&command[..], &["--gallery", gallery]].concat()), [name.as_str()]);
    }
    eventually("every gallery has moved", async || (left_to_move(daemon) == 0).then_some(())).await;

    daemon.json(&["backup", text(&daemon.path("moved"))]);
    let (before, after) = (samples(&shared("data/site-a178851/site.rlrc")), samples(&daemon.path("moved")));
    let kept =
        |samples: &[Sample]| Vec::from_iter(samples.iter().map(|sample| (sample.created, sample.rejected)));
    assert_eq!(kept(&after), kept(&before));
    assert!(after.iter().any(|sample| sample.rejected));
    assert!(
        after
            .iter()
            .all(|sample| sample.model == BuiltInNetwork::MobileFaceNet.id() && sample.has_features())
    );
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn the_released_database_names_its_people_after_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("rlrc.db");
    fs::write(&copy, fs::read(shared("data/site-a178851/rlrc.db")).unwrap()).unwrap();
    let daemon = Daemon::with(&["--database", text(&copy)]);
    fs::create_dir_all(daemon.path("data")).unwrap();
    fs::write(daemon.path("data/admin.token"), RELEASED_TOKEN).unwrap();
    assert_released_site_names_its_people(&daemon).await;
    assert!(
        daemon.log().contains("moving people to the new network") && !daemon.log().contains("gallery refit")
    );
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn the_released_backup_names_its_people_after_a_restore() {
    let daemon = Daemon::start();
    daemon.json(&["restore", text(&shared("data/site-a178851/site.rlrc"))]);
    assert_released_site_names_its_people(&daemon).await;
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn a_sample_whose_crop_is_damaged_is_kept_and_holds_nobody_up() {
    let (daemon, mut records) = (Daemon::start(), records(&shared("data/site-a178851/site.rlrc")));
    let mut crops = records
        .iter_mut()
        .filter_map(|record| if let Record::Crop(crop) = record { Some(crop) } else { None });
    crops.next().unwrap().image.truncate(100);
    let mut file = BackupEncoder::default();
    file.extend(records.into_iter());
    fs::write(daemon.path("damaged"), file.finish()).unwrap();
    daemon.json(&["restore", text(&daemon.path("damaged"))]);
    eventually("every gallery has moved", async || (left_to_move(&daemon) == 0).then_some(())).await;

    daemon.json(&["backup", text(&daemon.path("moved"))]);
    let moved = samples(&daemon.path("moved"));
    assert_eq!(moved.len(), samples(&daemon.path("damaged")).len());
    assert_eq!(moved.iter().filter(|sample| !sample.has_features()).count(), 1);
    daemon.json(&["restore", text(&daemon.path("moved")), "--replace"]);
    for person in daemon.json(&["subjects", "list"]) {
        assert_eq!(daemon.json(&["samples", "list", person["name"].as_str().unwrap()]).len(), 5);
    }
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn a_move_survives_a_kill_lets_a_token_be_revoked_and_never_runs_backwards() {
    const PEOPLE: usize = 80;
    let old_pack = ["--models-dir", text(fallback::models_dir())];
    let mut daemon = Daemon::with(&old_pack);
    assert!(daemon.log().contains("fallback network"));
    let people = folders::people(&shared("data/lfw/enroll")).unwrap();
    fs::create_dir(daemon.path("people")).unwrap();
    for person in &people[..PEOPLE] {
        symlink(&person.folder, daemon.path("people").join(&person.name)).unwrap();
    }
    daemon.run(&["import", text(&daemon.path("people")), "--face", "center", "--force"]);
    daemon.create_token("leaked", &["--role", "viewer"]);
    let before = daemon.subjects().await;
    assert_eq!(before.len(), PEOPLE);

    daemon.flags = vec!["--workers".into(), "1".into()];
    daemon.restart();
    let partly = async || Some(left_to_move(&daemon)).filter(|&left| left < PEOPLE as u64);
    let left = eventually("some people have moved", partly).await;
    daemon.json(&["tokens", "revoke", "leaked"]);
    assert!(left_to_move(&daemon) > 0, "the revocation waited for the move");
    daemon.restart();
    assert!(left_to_move(&daemon) <= left, "the move started again");
    eventually("everybody has moved", async || (left_to_move(&daemon) == 0).then_some(())).await;
    assert_eq!(daemon.subjects().await, before);
    for person in [&people[0], &people[PEOPLE - 1]] {
        let probe = &folders::files(&shared("data/lfw/probes").join(&person.name)).unwrap()[0];
        assert_eq!(names(&daemon, &["identify", text(probe), "--face", "center"]), [person.name.as_str()]);
    }

    let changes = daemon.json(&["audit"]);
    daemon.flags = old_pack.map(String::from).into();
    daemon.restart();
    assert!(daemon.refusal(&["identify", text(&people[0].folder.join("01.jpg"))]).contains("gallery refit"));
    assert_eq!((left_to_move(&daemon), daemon.json(&["audit"])), (0, changes));
}
