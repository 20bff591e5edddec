//! Ids across deletions and restores: tokens, tracks, the feed and the audit log never confuse two things.

use std::collections::BTreeSet;
use std::fs;

use rlrc::access::Hash;
use rlrc::proto::{Delivery, EventKind, RestoreRequest, StreamSetup, WatchEventsRequest};
use rlrc::store::backup::BackupEncoder;
use rlrc::store::rows::{self, Record};
use sha2::{Digest, Sha256};
use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Code;

use crate::streams::{events_until_disconnect, watch_events};
use crate::support::faces::{A, B};
use crate::support::postgres::{Postgres, on_both_databases};
use crate::support::{Camera, Daemon, assert_refused, camera, text};

on_both_databases!(
    a_token_opens_its_own_gallery_and_no_later_one_of_that_name,
    another_sites_people_never_take_the_ids_of_this_sites,
    a_slow_restore_holds_up_nothing_and_ends_with_its_token,
);

fn backup(daemon: &Daemon, name: &str) -> String {
    let file = daemon.path(name);
    daemon.json(&["backup", text(&file)]);
    text(&file).to_owned()
}

fn opens(daemon: &Daemon, token: &str, gallery: &str) -> bool {
    let output = daemon.run(&["subjects", "list", "--gallery", gallery, "--token", token]);
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() || complaint.contains("deleted or replaced"), "{complaint}");
    output.status.success()
}

fn create_lab(daemon: &Daemon, token: &str) -> String {
    daemon.json(&["gallery", "create", "lab"]);
    daemon.create_token(token, &["--role", "admin", "--gallery", "lab"])
}

async fn a_token_opens_its_own_gallery_and_no_later_one_of_that_name(daemon: Daemon) {
    let first = create_lab(&daemon, "first");
    let own = backup(&daemon, "own");
    let (_, start) = watch_events(&daemon, "").await;
    let setup = StreamSetup { gallery: "lab".into(), ..camera::setup("old door", Delivery::Complete) };
    Camera::with(&daemon.client_as(&first), setup.clone()).await.unwrap().watch(&[A]).await;

    daemon.json(&["gallery", "delete", "lab"]);
    let second = create_lab(&daemon, "second");
    assert_eq!([&first, &second].map(|token| opens(&daemon, token, "lab")), [false, true]);
    assert_refused(
        Camera::with(&daemon.client_as(&first), setup.clone()).await,
        Code::PermissionDenied,
        "lab",
    );
    let gone = Vec::from_iter(daemon.json(&["tokens", "list"]).iter().map(|row| row["gallery_gone"] == true));
    assert_eq!(gone, [false, true, false]);

    // The new gallery's token is not told what the old one's cameras saw.
    let request = WatchEventsRequest { cursor: start.cursor, ..Default::default() };
    let mut events = daemon.client_as(&second).events().watch_events(request).await.unwrap().into_inner();
    let setup = StreamSetup { camera: "new door".into(), ..setup };
    Camera::with(&daemon.client(), setup).await.unwrap().watch(&[]).await;
    assert!(events_until_disconnect(&mut events).await.iter().all(|event| event.camera == "new door"));

    // The other site's gallery has the same name as both, and the same id as the first.
    let elsewhere = Daemon::start();
    let third = create_lab(&elsewhere, "third");
    let foreign = backup(&elsewhere, "foreign");
    let who_opens = || [&first, &second, &third].map(|token| opens(&daemon, token, "lab"));
    for _ in 0..2 {
        daemon.json(&["restore", &foreign]);
        assert_eq!(who_opens(), [false, false, true]);
        daemon.json(&["restore", &own]);
        assert_eq!(who_opens(), [true, false, false]);
    }

    // A standby that is restored from one site again and again keeps the tokens that it made itself.
    daemon.json(&["restore", &foreign]);
    let fourth = daemon.create_token("fourth", &["--role", "viewer", "--gallery", "lab"]);
    elsewhere.json(&["gallery", "create", "annex"]);
    daemon.json(&["restore", &backup(&elsewhere, "later")]);
    assert!(opens(&daemon, &fourth, "lab"));
}

async fn another_sites_people_never_take_the_ids_of_this_sites(daemon: Daemon) {
    let id = |daemon: &Daemon| daemon.json(&["subjects", "list"])[0]["id"].as_i64().unwrap();
    let sample_ids = |name| {
        BTreeSet::from_iter(daemon.json(&["samples", "list", name]).iter().map(|row| row["id"].as_i64()))
    };
    let elsewhere = Daemon::start();
    elsewhere.enroll("Bob", B).await;
    daemon.enroll("Ann", A).await;
    let (ann, anns_samples, own) = (id(&daemon), sample_ids("Ann"), backup(&daemon, "own"));
    assert_eq!(ann, id(&elsewhere));

    let (_, start) = watch_events(&daemon, "").await;
    let mut camera = Camera::open(&daemon.client(), "door").await;
    assert_eq!(camera.watch(&[A]).await, ["Ann"]);
    daemon.json(&["restore", &backup(&elsewhere, "foreign"), "--replace"]);
    let bob = id(&daemon);
    assert!(bob != ann && sample_ids("Bob").is_disjoint(&anns_samples));
    assert_eq!(daemon.name_of(B).await, "Bob");
    camera.finish();
    let story = events_until_disconnect(&mut watch_events(&daemon, &start.cursor).await.0).await;
    assert!(story.iter().any(|event| event.kind() == EventKind::Identified));
    assert!(story.iter().all(|event| event.subject.is_empty()), "{story:?}");
    assert_eq!(daemon.json(&["sightings", "list"]).len(), 0);
    let entries = daemon.json(&["audit"]);
    let enrolled = entries.iter().filter(|entry| entry["action"] == "enroll");
    assert_eq!(
        BTreeSet::from_iter(enrolled.map(|entry| entry["subject_id"].as_i64().unwrap())),
        [ann, bob].into()
    );

    // The site's own backup brings its people back as they were.
    daemon.json(&["restore", &own, "--replace"]);
    assert_eq!((id(&daemon), sample_ids("Ann")), (ann, anns_samples));
    daemon.enroll("Aaron", B).await;
    assert!(id(&daemon) > bob);
}

async fn a_slow_restore_holds_up_nothing_and_ends_with_its_token(daemon: Daemon) {
    daemon.enroll("Ann", A).await;
    let file = fs::read(backup(&daemon, "own")).unwrap();
    let client = daemon.client_as(&daemon.create_token("slow", &["--role", "admin"]));
    let (pieces, queue) = mpsc::channel(1);
    let restore = tokio::spawn(async move { client.backup().restore(ReceiverStream::new(queue)).await });
    for &byte in &file[..2000] {
        pieces.send(RestoreRequest { data: vec![byte].into(), replace: true }).await.unwrap();
    }
    daemon.enroll("Bob", B).await;
    assert!(!restore.is_finished());
    daemon.json(&["tokens", "revoke", "slow"]);
    assert_refused(restore.await.unwrap(), Code::Unauthenticated, "revoked");
    assert_eq!(daemon.subjects().await.len(), 2);
}

/// Limited tokens as the first release stored them: the secret, the gallery, when it was made, and whether
/// that gallery is still the one that it was made for.
const OLD_TOKENS: [(&str, &str, i64, bool); 4] = [
    ("early", "lab", 20, false),
    ("late", "lab", 50, true),
    ("orphan", "gone", 20, false),
    ("main", "default", 20, true),
];
const OLD_CHANGES: [(i64, &str); 3] =
    [(10, "create-gallery"), (30, "delete-gallery"), (40, "create-gallery")];

fn assert_old_tokens_are_bound(daemon: &Daemon) {
    daemon.json(&["gallery", "create", "gone"]);
    for (secret, gallery, _, valid) in OLD_TOKENS {
        assert_eq!(opens(daemon, secret, gallery), valid, "{secret}");
    }
}

/// Makes a database of the first schema, whose words in braces are `[id, blob]`, and starts a daemon on it.
async fn assert_migration_binds_tokens(url: &str, [id, blob]: [&str; 2]) {
    let schema = fs::read_to_string(crate::rig::project("src/store/migrations/0001_start.sql")).unwrap();
    let mut sql = schema.replace("{id}", id).replace("{blob}", blob).replace("{padding}", "");
    sql += "CREATE TABLE rlrc_schema (version BIGINT NOT NULL); INSERT INTO rlrc_schema VALUES (1);";
    sql += "INSERT INTO galleries VALUES (3, 'lab', 'embedding'); UPDATE site SET next_id = 4;";
    for (secret, gallery, time, _) in OLD_TOKENS {
        let hash = Hash::of(secret).0;
        sql += &format!(
            "INSERT INTO tokens VALUES ('{hash}', '{secret}', 'viewer', '{gallery}', '', {time}, 0);"
        );
    }
    for (time, action) in OLD_CHANGES {
        sql += &format!("INSERT INTO audit VALUES ({time}, 1, 0, 'admin', '{action}', 'lab', 0, '');");
    }
    sqlx::any::install_default_drivers();
    let mut database = AnyConnection::connect(url).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut database).await.unwrap();
    database.close().await.unwrap();
    assert_old_tokens_are_bound(&Daemon::with(&["--database", url]));
}

#[tokio::test]
async fn the_first_releases_tokens_are_bound_to_their_galleries_in_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let url = format!("sqlite://{}?mode=rwc", text(&folder.path().join("rlrc.db")));
    assert_migration_binds_tokens(&url, ["INTEGER PRIMARY KEY", "BLOB"]).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_first_releases_tokens_are_bound_to_their_galleries_in_postgres() {
    let server = Postgres::start();
    assert_migration_binds_tokens(&server.url(), ["BIGINT PRIMARY KEY", "BYTEA"]).await;
}

#[tokio::test]
async fn the_tokens_in_a_first_format_backup_are_bound_to_their_galleries() {
    let mut encoder = BackupEncoder::default();
    for (id, name) in [(1, "default"), (3, "lab")] {
        let row =
            rows::Gallery { id, name: name.into(), extractor: "embedding".into(), ..Default::default() };
        encoder.push(Record::Gallery(row));
    }
    for (secret, gallery, created, _) in OLD_TOKENS {
        let (hash, name, role, gallery) =
            (Hash::of(secret).0, secret.into(), "viewer".into(), gallery.into());
        encoder.push(Record::Token(rows::Token { hash, name, role, gallery, created, ..Default::default() }));
    }
    for (time, action) in OLD_CHANGES {
        let entry =
            rows::AuditEntry { time, action: action.into(), target: "lab".into(), ..Default::default() };
        encoder.push(Record::Audit(entry));
    }
    let mut file = encoder.finish();
    file.truncate(file.len() - Sha256::output_size());
    file[..14].copy_from_slice(b"rlrc backup 1\n");
    file.extend(Sha256::digest(&file));

    let daemon = Daemon::start();
    fs::write(daemon.path("old"), file).unwrap();
    daemon.json(&["restore", text(&daemon.path("old"))]);
    assert_old_tokens_are_bound(&daemon);
}
