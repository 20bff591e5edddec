//! Stored visits: what is kept, for how long, and how it is found.

use std::time::Duration;

use futures_util::future::join_all;
use rlrc::proto::{self, Delivery, Frame, VisitQuery};
use rlrc::store::backup::{BackupDecoder, BackupEncoder};
use rlrc::store::rows::Record;
use rlrc::store::visits;
use serde_json::{Value, json};
use sqlx::Connection;

use crate::replicas::replicas;
use crate::rig::project;
use crate::support::camera::setup;
use crate::support::faces::{self, A, B, C};
use crate::support::postgres::{Postgres, on_both_databases};
use crate::support::visits::{history, page, pass, summary};
use crate::support::{Camera, Daemon, eventually, fallback, text};

on_both_databases!(
    visits_are_found_by_time_camera_person_outcome_and_photo,
    a_returning_stranger_is_one_group_whose_visits_can_be_named,
    strangers_are_counted_and_the_history_says_what_it_covers,
    attendance_is_right_across_midnight_and_a_change_of_the_clocks,
    a_backup_holds_the_history_only_when_asked,
    the_oldest_visits_make_room,
);

fn records(daemon: &Daemon, flags: &[&str]) -> Vec<Record> {
    daemon.json(&[&["backup", text(&daemon.path("backup"))], flags].concat());
    BackupDecoder::default().push(&std::fs::read(daemon.path("backup")).unwrap()).unwrap()
}

/// Replaces the history with visits of the first subject to "door", each from one time to another.
fn invent_visits(daemon: &Daemon, spans: &[(&str, &str)]) {
    daemon.json(&["history", "retention", "--max-age", "100y"]);
    let (mut file, subject) =
        (BackupEncoder::default(), daemon.json(&["subjects", "list"])[0]["id"].as_i64());
    file.extend(records(daemon, &[]).into_iter());
    let micros = |time: &str| time.parse::<jiff::Timestamp>().unwrap().as_microsecond();
    file.extend((1..).zip(spans).map(|(id, (start, end))| {
        let (started, ended, camera) = (micros(start), micros(end), "door".to_owned());
        let visit =
            visits::Visit { id, gallery_id: 1, camera, started, ended, group_id: id, ..Default::default() };
        Record::Visit(visits::Visit { subject_id: subject, linked_id: subject, named: true, ..visit })
    }));
    std::fs::write(daemon.path("invented"), file.finish()).unwrap();
    daemon.json(&["restore", text(&daemon.path("invented")), "--replace"]);
}

async fn visits_are_found_by_time_camera_person_outcome_and_photo(mut daemon: Daemon) {
    daemon.enroll("Ann", A).await;
    for (camera, person) in [("door", A), ("hall", B), ("hall", A), ("door", C)] {
        pass(&daemon, camera, person).await;
    }
    let all = history(&daemon, &[]);
    daemon.restart();
    assert_eq!(history(&daemon, &["--since", "1h"]), all);
    assert_eq!(summary(&daemon, &[]), "?@door Ann@hall ?@hall Ann@door");
    assert!(all.iter().all(|row| row["start"].as_str() < row["end"].as_str()));

    let (ann, bob) = (daemon.path("ann.jpg"), daemon.path("bob.jpg"));
    std::fs::write(&ann, faces::photo(A, faces::PROBE)).unwrap();
    std::fs::write(&bob, faces::photo(B, faces::PROBE)).unwrap();
    let second_start = all[2]["start"].as_str().unwrap();
    for (flags, expected) in [
        (&["--subject", "Ann"][..], "Ann@hall Ann@door"),
        (&["--camera", "hall"], "Ann@hall ?@hall"),
        (&["--camera", "hall", "--subject", "Ann"], "Ann@hall"),
        (&["--outcome", "unknown"], "?@door ?@hall"),
        (&["--outcome", "unknown", "--subject", "Ann"], ""),
        (&["--outcome", "spoof"], ""),
        (&["--limit", "1"], "?@door"),
        (&["--until", second_start], "Ann@door"),
        (&["--since", second_start], "?@door Ann@hall ?@hall"),
        (&["--until", "1h"], ""),
        (&["--photo", text(&ann)], "Ann@hall Ann@door"),
        (&["--photo", text(&ann), "--camera", "door", "--since", "1h"], "Ann@door"),
        (&["--photo", text(&bob)], "?@hall"),
    ] {
        assert_eq!(summary(&daemon, flags), expected, "{flags:?}");
    }
    let (mut paged, mut page_token) = (Vec::new(), String::new());
    for _ in &all {
        let visits;
        (visits, page_token) =
            page(&daemon, VisitQuery { page_size: 1, page_token, ..Default::default() }).await;
        paged.extend(visits.iter().map(|visit| json!(visit.id)));
    }
    assert_eq!((paged, page_token), (all.iter().map(|row| row["id"].clone()).collect(), String::new()));

    daemon.json(&["subjects", "rename", "Ann", "=1+1"]);
    let sheet = String::from_utf8(daemon.run(&["history", "--csv", "--subject", "=1+1"]).stdout).unwrap();
    assert!(sheet.starts_with("subject,camera,start,end,") && sheet.contains("\n'=1+1,hall,20"), "{sheet}");
    assert!(daemon.refusal(&["history", "--since", "soon"]).contains("not a date"));
    assert!(daemon.refusal(&["history", "--since", "1h", "--until", "2h"]).contains("ends before"));
    assert!(daemon.refusal(&["history", "--subject", "Ann"]).contains("no subject"));
}

#[tokio::test]
async fn tracks_within_a_short_gap_are_one_visit() {
    let daemon = Daemon::start();
    daemon.enroll("Ann", A).await;
    let (mut camera, mut tracks) = (Camera::open(&daemon.client(), "door").await, Vec::new());
    for (start, visits) in [(0, 2), (15, 2), (60, 4)] {
        for index in 0..25 {
            let time = Duration::from_secs(start) + Duration::from_millis(200 * index);
            let image = if index < 6 { faces::frame(&[A, B], index) } else { faces::scene(&[]) };
            camera.send_frame(Frame::encoded(camera.sent, time, image)).await;
            tracks.extend(camera.next().await.unwrap().unwrap().faces.iter().map(|face| face.track));
        }
        assert_eq!(history(&daemon, &[]).len(), visits, "after {start} seconds");
    }
    assert_eq!(tracks.iter().max(), Some(&6));

    // A live camera's visit also outlasts its reconnection.
    for _ in 0..2 {
        Camera::with(&daemon.client(), setup("yard", Delivery::Live)).await.unwrap().watch(&[A]).await;
    }
    assert_eq!(summary(&daemon, &["--camera", "yard"]), "Ann@yard");
}

#[tokio::test]
async fn a_visit_that_nobody_has_asked_for_survives_a_kill() {
    let mut daemon = Daemon::start();
    let mut camera = Camera::open(&daemon.client(), "door").await;
    camera.watch(&[A]).await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    daemon.restart();
    assert_eq!(summary(&daemon, &[]), "?@door");
}

async fn strangers_are_counted_and_the_history_says_what_it_covers(daemon: Daemon) {
    let describe = async |gallery: &str| {
        let request = proto::DescribeHistoryRequest { gallery: gallery.into() };
        daemon.client().history().describe_history(request).await.unwrap().into_inner()
    };
    let empty = describe("default").await;
    assert!(empty.recording && empty.oldest_start_time.is_none() && empty.cameras.is_empty());
    daemon.enroll("Ann", A).await;
    daemon.json(&["subjects", "set", "Ann", "--external-id", "007"]);
    for (camera, person) in [("door", B), ("yard", A), ("hall", B), ("door", C)] {
        pass(&daemon, camera, person).await;
    }
    let (visits, _) = page(&daemon, VisitQuery::default()).await;
    let [once, again, ann, first] = &visits[..] else { panic!("{visits:?}") };
    assert_eq!(ann.external_id, "007");

    let strangers = async |request: proto::ListStrangersRequest| {
        daemon.client().history().list_strangers(request).await.unwrap().into_inner()
    };
    let all = proto::ListStrangersRequest::default;
    let returning = strangers(proto::ListStrangersRequest { min_visits: 2, ..all() }).await.strangers;
    let (first_start_time, last_start_time) = (first.start_time, again.start_time);
    assert_eq!(
        returning,
        [proto::Stranger { group: first.group, visit_count: 2, first_start_time, last_start_time }]
    );
    let page_token = strangers(proto::ListStrangersRequest { page_size: 1, ..all() }).await.next_page_token;
    for (request, expected) in [
        (all(), vec![(once.group, 1), (first.group, 2)]),
        (proto::ListStrangersRequest { page_token, ..all() }, vec![(first.group, 2)]),
        (proto::ListStrangersRequest { camera: "hall".into(), ..all() }, vec![(first.group, 1)]),
        (proto::ListStrangersRequest { since: once.start_time, ..all() }, vec![(once.group, 1)]),
        (proto::ListStrangersRequest { until: again.start_time, ..all() }, vec![(first.group, 1)]),
    ] {
        let found = strangers(request.clone()).await.strangers;
        assert_eq!(
            Vec::from_iter(found.iter().map(|row| (row.group, row.visit_count))),
            expected,
            "{request:?}"
        );
    }

    let covered = describe("default").await;
    assert_eq!(covered.cameras, ["door", "hall", "yard"]);
    assert_eq!(covered.oldest_start_time, first.start_time);
    daemon.json(&["gallery", "create", "annex"]);
    daemon.json(&["history", "retention", "--max-age", "0s", "--gallery", "annex"]);
    let annex = describe("annex").await;
    assert!(!annex.recording && annex.oldest_start_time.is_none() && annex.cameras.is_empty());

    let subject_id = ann.subject_id + 1;
    let request = proto::RejectSightingRequest { sighting_id: ann.id, subject_id, ..Default::default() };
    let status = daemon.client().sightings().reject_sighting(request).await.unwrap_err();
    assert_eq!(proto::ErrorReason::of(&status), Some(proto::ErrorReason::SightingChanged));
}

async fn a_returning_stranger_is_one_group_whose_visits_can_be_named(mut daemon: Daemon) {
    pass(&daemon, "door", A).await;
    pass(&daemon, "door", B).await;
    history(&daemon, &[]);
    daemon.restart();
    pass(&daemon, "hall", A).await;
    let rows = history(&daemon, &[]);
    let [latest, other, first] = [0, 1, 2].map(|place| rows[place]["id"].to_string());
    assert_eq!(summary(&daemon, &["--group", &rows[0]["group"].to_string()]), "?@hall ?@door");

    let enrolled = daemon.json(&["sightings", "enroll", "Ann", &latest]);
    assert_eq!(enrolled[0]["earlier_visits"], json!([rows[2]["id"]]));
    assert_eq!(summary(&daemon, &[]), "Ann@hall ?@door ?@door");
    let suggestions =
        |flags| Vec::from_iter(history(&daemon, flags).iter().map(|row| row["suggestion"].clone()));
    assert_eq!(json!(suggestions(&[])), json!([null, null, "Ann"]));
    let viewer = daemon.create_token("viewer", &["--role", "viewer"]);
    assert_eq!(history(&daemon, &["--token", &viewer])[2]["suggestion"], Value::Null);

    daemon.json(&["sightings", "enroll", "Ann", &latest, "--name-earlier"]);
    assert_eq!(summary(&daemon, &[]), "Ann@hall ?@door Ann@door");
    history(&daemon, &["unname", &first]);
    assert_eq!(summary(&daemon, &[]), "Ann@hall ?@door ?@door");
    history(&daemon, &["name", "Ann", &first]);
    assert!(daemon.refusal(&["history", "delete", &other, "1"]).contains("no sighting or visit \"1\""));
    history(&daemon, &["delete", &other]);
    assert_eq!(summary(&daemon, &[]), "Ann@hall Ann@door");
    assert_eq!(daemon.json(&["audit"])[0]["action"], "delete-visits");
}

async fn attendance_is_right_across_midnight_and_a_change_of_the_clocks(daemon: Daemon) {
    daemon.enroll("Ann", A).await;
    // Berlin's clocks went forward on 29 March 2026, and back on 25 October.
    invent_visits(
        &daemon,
        &[
            ("2026-03-28T08:00+01", "2026-03-28T08:01+01"),
            ("2026-03-28T23:58+01", "2026-03-29T00:03+01"),
            ("2026-03-29T23:30+02", "2026-03-29T23:31+02"),
            ("2026-03-30T00:30+02", "2026-03-30T00:31+02"),
            ("2026-10-24T22:00+02", "2026-10-25T02:30+01"),
            ("2026-10-25T23:30+01", "2026-10-25T23:31+01"),
        ],
    );
    let sheet = |flags: &[&str]| {
        let common = ["history", "attendance", "--csv", "--since", "2025-06-01", "--until", "2026-12-31"];
        String::from_utf8(daemon.run(&[&common, flags].concat()).stdout).unwrap()
    };
    let expected = "date,subject,first_seen,last_seen,visits
2026-03-28,Ann,2026-03-28T08:00:00+01:00,2026-03-28T23:59:59+01:00,2
2026-03-29,Ann,2026-03-29T00:00:00+01:00,2026-03-29T23:31:00+02:00,2
2026-03-30,Ann,2026-03-30T00:30:00+02:00,2026-03-30T00:31:00+02:00,1
2026-10-24,Ann,2026-10-24T22:00:00+02:00,2026-10-24T23:59:59+02:00,1
2026-10-25,Ann,2026-10-25T00:00:00+02:00,2026-10-25T23:31:00+01:00,2
";
    assert_eq!(sheet(&["--time-zone", "Europe/Berlin"]), expected);
    assert_eq!(sheet(&["--time-zone", "Europe/Berlin", "--camera", "door", "--subject", "Ann"]), expected);
    assert_eq!(sheet(&["--time-zone", "UTC", "--camera", "hall"]).lines().count(), 1);
    assert!(
        sheet(&["--time-zone", "UTC"])
            .contains("2026-03-29,Ann,2026-03-29T21:30:00+00:00,2026-03-29T22:31:00+00:00,2")
    );
    assert!(
        daemon.refusal(&["history", "attendance", "--time-zone", "Mars/Base"]).contains("not a time zone")
    );

    // A visit is listed on every day that it reaches into, however long before it began.
    let on = |day| history(&daemon, &["--time-zone", "Europe/Berlin", "--since", day, "--until", day]).len();
    assert_eq!(["2026-03-29", "2026-10-24", "2026-10-25", "2026-10-26"].map(on), [2, 1, 2, 0]);
}

async fn the_oldest_visits_make_room(daemon: Daemon) {
    for camera in ["first", "second", "third"] {
        pass(&daemon, camera, A).await;
    }
    let used = history(&daemon, &["retention"])[0]["used_bytes"].as_u64().unwrap();
    let set = history(&daemon, &["retention", "--max-size", &format!("{}B", used * 5 / 6)]).remove(0);
    assert_eq!(set["max_age_seconds"], 7 * 24 * 3600);
    eventually("one visit goes", async || (summary(&daemon, &[]) == "?@third ?@second").then_some(())).await;
    assert_eq!(history(&daemon, &["retention", "--reset"])[0]["max_bytes"], 1 << 30);
    assert!(daemon.refusal(&["history", "retention", "--max-size", "500"]).contains("with its unit"));
}

#[test]
fn an_upgraded_gallery_keeps_its_hour_and_a_new_one_a_week() {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("rlrc.db");
    std::fs::copy(project("tests/formats/1.db"), &copy).unwrap();
    let (upgraded, restored) =
        (Daemon::with(&["--database", text(&copy), "--reset-admin-token"]), Daemon::start());
    restored.json(&["restore", text(&project("tests/formats/1.rlrc"))]);
    for daemon in [upgraded, restored] {
        let hours = |flags: &[&str]| {
            history(&daemon, &[&["retention"], flags].concat())[0]["max_age_seconds"].as_u64().unwrap() / 3600
        };
        daemon.json(&["gallery", "create", "new"]);
        assert_eq!([hours(&[]), hours(&["--max-size", "2GiB"]), hours(&["--gallery", "new"])], [1, 1, 168]);
        assert_eq!([hours(&["--max-age", "30d"]), hours(&[]), hours(&["--reset"])], [720, 720, 168]);
    }
}

async fn a_backup_holds_the_history_only_when_asked(daemon: Daemon) {
    daemon.enroll("Ann", A).await;
    pass(&daemon, "door", A).await;
    pass(&daemon, "hall", B).await;
    history(&daemon, &["retention", "--max-age", "2d"]);
    let is_history = |record: &&Record| matches!(record, Record::Visit(_) | Record::VisitFace(_));
    assert_eq!(
        [&[][..], &["--history"]].map(|flags| records(&daemon, flags).iter().filter(is_history).count()),
        [0, 4]
    );

    // On another site, where Ann's id is taken.
    let elsewhere = Daemon::start();
    elsewhere.enroll("Cy", C).await;
    pass(&elsewhere, "yard", C).await;
    elsewhere.json(&["restore", text(&daemon.path("backup")), "--replace"]);
    assert_eq!(summary(&elsewhere, &[]), "?@hall Ann@door");
    assert_eq!(history(&elsewhere, &["retention"]), history(&daemon, &["retention"]));
    let with_crops = || VisitQuery { crops: true, ..Default::default() };
    assert_eq!(page(&elsewhere, with_crops()).await.0[1].crop, page(&daemon, with_crops()).await.0[1].crop);
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn visits_move_to_a_new_network_with_their_gallery() {
    let mut daemon = Daemon::with(&["--models-dir", text(fallback::models_dir())]);
    daemon.enroll("Ann", A).await;
    pass(&daemon, "door", A).await;
    pass(&daemon, "hall", B).await;
    history(&daemon, &[]);
    daemon.flags.clear();
    daemon.restart();
    let photo = daemon.path("bob.jpg");
    std::fs::write(&photo, faces::photo(B, faces::PROBE)).unwrap();
    eventually("the stranger is found", async || {
        (summary(&daemon, &["--photo", text(&photo)]) == "?@hall").then_some(())
    })
    .await;
    assert_eq!(summary(&daemon, &[]), "?@hall Ann@door");
    let models = records(&daemon, &["--history"]).into_iter().filter_map(|record| match record {
        Record::Sample(row) => Some(row.model),
        Record::Visit(row) => Some(row.model),
        _ => None,
    });
    assert_eq!(std::collections::BTreeSet::from_iter(models).len(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn two_replicas_have_one_history() {
    let server = Postgres::start();
    let [first, second] = replicas(&server, &[]);
    let through =
        |daemon: &Daemon, flags: &[&str]| history(daemon, &[flags, &["--token", &first.token]].concat());
    pass(&first, "door", B).await;
    pass(&second, "hall", B).await;
    let rows = through(&first, &[]);
    assert!(
        rows.len() == 2 && rows[0]["group"] == rows[1]["group"] && rows == through(&second, &[]),
        "{rows:?}"
    );

    // A visit that is deleted through one replica does not come back from the other's open track.
    let mut open = Camera::open(&second.client(), "yard").await;
    open.watch(&[C]).await;
    through(&first, &["delete", &through(&second, &[])[0]["id"].to_string()]);
    open.show(faces::frame(&[C], open.sent)).await;
    assert_eq!(through(&second, &[]), rows);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn cameras_go_on_while_the_database_takes_no_visits_and_the_lost_ones_are_counted() {
    const CAMERAS: usize = 4;
    const FRAMES: usize = 520;
    let server = Postgres::start();
    let daemon = server.daemon(&[]);
    daemon.json(&["gallery", "create", "crops", "--features", "pixels"]);
    let mut other = sqlx::PgConnection::connect(&server.url()).await.unwrap();
    sqlx::raw_sql("BEGIN; LOCK TABLE visits").execute(&mut other).await.unwrap();

    let crop = bytes::Bytes::from(std::fs::read(faces::file(A, 1)).unwrap());
    let show = async |number: usize| {
        let setup = rlrc::proto::StreamSetup {
            cropped: true,
            gallery: "crops".into(),
            ..setup(&number.to_string(), Delivery::Complete)
        };
        let mut camera = Camera::with(&daemon.client(), setup).await.unwrap();
        for _ in 0..FRAMES {
            assert_eq!(camera.show(crop.clone()).await.faces.len(), 1);
        }
    };
    join_all((0..CAMERAS).map(show)).await;
    let dropped = daemon.metric("rlrc_visits_dropped_total").await.unwrap() as usize;
    assert!(dropped > 0);
    other.close().await.unwrap();
    let kept =
        || history(&daemon, &["retention", "--gallery", "crops"])[0]["visits"].as_u64().unwrap() as usize;
    eventually("the rest are stored", async || (kept() + dropped == CAMERAS * FRAMES).then_some(())).await;
}
