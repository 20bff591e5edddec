//! The stored formats. Each pair of files in `tests/formats` is named after its schema, and never changes.
//! They hold made-up people, and no face.

use serde_json::json;
use tempfile::TempDir;

use crate::rig::project;
use crate::support::postgres::on_both_databases;
use crate::support::quick_gallery::samples;
use crate::support::{Daemon, eventually, text};

on_both_databases!(
    a_first_format_backup_opens_whole,
    a_second_format_backup_opens_whole,
    a_backup_with_visits_and_ids_opens_whole,
    a_backup_with_cameras_opens_whole
);

/// The token that is limited to the gallery "lab".
const LAB_VIEWER: &str = "rlrc_96bbb33e0f4c4236f8f58ed473a5853066c6b823a80b6837aa1e8276c4481932";
/// The token of an earlier gallery of that name.
const FORMER_LAB_VIEWER: &str = "rlrc_e3ff27158c9bc19805eaf47715a43880e7c6f36542dc04cd43b0805adeb62fef";

/// A daemon on a copy of a stored database, and the folder that holds the copy.
fn daemon_on_copy_of(file: &str) -> (Daemon, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("rlrc.db");
    std::fs::copy(project(file), &copy).unwrap();
    (Daemon::with(&["--database", text(&copy), "--reset-admin-token"]), folder)
}

async fn assert_first_format_is_whole(daemon: &Daemon) {
    const VIEWER: &str = "rlrc_65ef1b28aec47e020be5f17204e363520ba545eb100c849f1823838d83a53f8b";
    let listed = daemon.json(&["subjects", "list", "--token", VIEWER]);
    let listed = listed.iter().map(|row| (row["name"].as_str().unwrap(), row["samples"].as_u64().unwrap()));
    assert!(listed.eq([("Person 000000", 2), ("李雷", 2)]));
    let crops = samples(&daemon.client_as(VIEWER), "", "李雷").await.unwrap();
    assert!(crops.iter().all(|sample| sample.crop.starts_with(b"P5 8 8") && sample.quality == 1.0));
    let moved = async || Some(daemon.json(&["gallery", "list"])).filter(|rows| rows[0]["to_upgrade"] == 0);
    let galleries = eventually("the gallery is on the daemon's network", moved).await;
    assert!(galleries[0]["needs_refit"] == false && galleries[1]["features"] == "pixels");
    assert!(daemon.json(&["audit"]).iter().any(|entry| entry["action"] == "rename-subject"));
}

async fn a_first_format_backup_opens_whole(daemon: Daemon) {
    daemon.json(&["restore", text(&project("tests/formats/1.rlrc"))]);
    assert_first_format_is_whole(&daemon).await;
}

#[tokio::test]
async fn a_first_format_database_opens_whole() {
    let (daemon, _folder) = daemon_on_copy_of("tests/formats/1.db");
    assert_first_format_is_whole(&daemon).await;
}

fn assert_second_format_is_whole(daemon: &Daemon) {
    let samples = || {
        json!(Vec::from_iter(
            daemon
                .json(&["subjects", "list"])
                .iter()
                .map(|row| [row["name"].clone(), row["samples"].clone()])
        ))
    };
    assert_eq!(samples(), json!([["Person 000000", 4], ["李雷", 2]]));
    let visible = daemon.json(&["gallery", "list", "--token", LAB_VIEWER]);
    assert!(visible.len() == 1 && visible[0]["name"] == "lab" && visible[0]["own_stranger_rate"] == 0.001);
    assert!(
        daemon.refusal(&["gallery", "list", "--token", FORMER_LAB_VIEWER]).contains("deleted or replaced")
    );
    assert!(daemon.json(&["audit"]).iter().any(|entry| entry["action"] == "rename-subject"));

    let corrections = daemon.json(&["corrections", "list", "李雷"]);
    assert!(corrections.len() == 1 && corrections[0]["samples_set_aside"] == 1);
    daemon.json(&["corrections", "undo", "李雷", &corrections[0]["id"].to_string()]);
    assert_eq!(samples()[1][1], 3);
}

async fn a_second_format_backup_opens_whole(daemon: Daemon) {
    daemon.json(&["restore", text(&project("tests/formats/2.rlrc"))]);
    assert_second_format_is_whole(&daemon);
}

#[test]
fn a_second_format_database_opens_whole() {
    assert_second_format_is_whole(&daemon_on_copy_of("tests/formats/2.db").0);
}

/// The site of schema 4 is that of schema 2, with a person's details, a token that expires, and a history.
fn assert_fourth_schema_is_whole(daemon: &Daemon) {
    let person = &daemon.json(&["subjects", "show", "李雷"])[0];
    assert_eq!(
        json!([person["external_id"], person["metadata"], person["expires"]]),
        json!(["007", {"team": "Sales"}, "2100-01-01T00:00:00Z"])
    );
    let tokens = daemon.json(&["tokens", "list"]);
    assert!(tokens.iter().any(|row| row["name"] == "guest" && row["expires"] == "2100-01-01T00:00:00Z"));

    let retention = &daemon.json(&["history", "retention", "--gallery", "hall"])[0];
    assert!(retention["max_age_seconds"] == 36_500u64 * 86_400 && retention["max_bytes"] == 5u64 << 30);
    let crops = tempfile::tempdir().unwrap();
    let visits = daemon.json(&["history", "--gallery", "hall", "--save", text(crops.path())]);
    assert_eq!(
        json!(Vec::from_iter(visits.iter().map(|row| [&row["camera"], &row["subject"]]))),
        json!([["yard", null], ["door", "Noise"]])
    );
    assert_eq!(std::fs::read_dir(crops.path()).unwrap().count(), 2);
    assert_second_format_is_whole(daemon);
}

async fn a_backup_with_visits_and_ids_opens_whole(daemon: Daemon) {
    daemon.json(&["restore", text(&project("tests/formats/4.rlrc"))]);
    assert_fourth_schema_is_whole(&daemon);
}

#[test]
fn a_database_of_the_fourth_schema_opens_whole() {
    assert_fourth_schema_is_whole(&daemon_on_copy_of("tests/formats/4.db").0);
}

/// The site of schema 5 is that of schema 4, with two managed cameras. Between them they have most settings.
fn assert_fifth_schema_is_whole(daemon: &Daemon) {
    let cameras = daemon.json(&["cameras", "show"]);
    let door = json!({
        "camera": "door", "gallery": "hall", "address": "rtsp://127.0.0.1:1", "paused": true, "rotation": 90,
        "min_face": 60, "zones": [[0.25, 0.0, 0.5, 1.0]], "ignore": [[0.5, 0.5, 0.25, 0.25]], "liveness": "off",
        "every_frame": true, "rtsp_transport": "udp", "pixel_aspect": "12:11", "snapshot_rate": 5.0,
        "pin_certificate": "ab".repeat(32),
    });
    let webcam = json!({
        "camera": "webcam", "gallery": "default", "address": "/dev/v4l/by-id/made-up", "paused": false,
        "replica_host": "porch", "video_size": "1280x720", "cropped": true,
    });
    assert_eq!(cameras.len(), 2);
    for (camera, expected) in cameras.iter().zip([door, webcam]) {
        expected
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(key, value)| assert_eq!(camera[key], *value, "{key}"));
    }
    // Only a backup shows that the password is whole.
    let backup = daemon.path("again.rlrc");
    daemon.json(&["backup", text(&backup)]);
    let source = b"rtsp://viewer:made-up@127.0.0.1:1/main";
    assert!(memchr::memmem::find(&std::fs::read(backup).unwrap(), source).is_some());
    assert_fourth_schema_is_whole(daemon);
}

async fn a_backup_with_cameras_opens_whole(daemon: Daemon) {
    daemon.json(&["restore", text(&project("tests/formats/5.rlrc"))]);
    assert_fifth_schema_is_whole(&daemon);
}

#[test]
fn a_database_of_the_fifth_schema_opens_whole() {
    assert_fifth_schema_is_whole(&daemon_on_copy_of("tests/formats/5.db").0);
}
