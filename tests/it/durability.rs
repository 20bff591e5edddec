//! Kills, full disks and damaged files: no acknowledged change is lost, and no bad file is used.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use futures_util::future::join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rlrc::client::Client;
use sqlx::Connection;
use tonic::Code;

use crate::rig::Process;
use crate::support::faces::{self, A, B};
use crate::support::postgres::on_both_databases;
use crate::support::quick_gallery::{GALLERY, crops, delete, enroll, samples};
use crate::support::{Camera, Daemon, amount, assert_refused, text};

on_both_databases!(a_kill_loses_nothing_acknowledged);

/// Enrols and deletes a few names until the daemon dies. Returns the name whose change got no answer.
async fn churn(client: Client, enrolled: &mut BTreeMap<String, bool>, seed: u64) -> String {
    let mut random = StdRng::seed_from_u64(seed);
    loop {
        let place = random.random_range(0..enrolled.len());
        let (name, present) = enrolled.iter_mut().nth(place).unwrap();
        let outcome = if *present {
            delete(&client, name).await
        } else {
            enroll(&client, name, crops()).await.map(drop)
        };
        match outcome {
            Ok(()) => *present = !*present,
            Err(status) => {
                assert!(std::error::Error::source(&status).is_some(), "the daemon itself said {status}");
                return name.clone();
            }
        }
    }
}

/// `RLRC_TEST_KILLS=200` runs the long form.
async fn a_kill_loses_nothing_acknowledged(mut daemon: Daemon) {
    daemon.json(&["gallery", "create", GALLERY, "--features", "pixels"]);
    let mut random = StdRng::seed_from_u64(1);
    let mut admins =
        [0, 1, 2].map(|admin| BTreeMap::from_iter((0..4).map(|n| (format!("{admin}-{n}"), false))));
    for _ in 0..amount("RLRC_TEST_KILLS", 10) {
        let work = join_all(admins.iter_mut().map(|names| churn(daemon.client(), names, random.random())));
        let (in_doubt, ()) = tokio::join!(work, async {
            tokio::time::sleep(Duration::from_micros(random.random_range(0..200_000))).await;
            daemon.kill();
        });
        daemon.restart();
        let client = daemon.client();
        for (name, present) in admins.iter_mut().flatten() {
            let found = samples(&client, GALLERY, name).await;
            if in_doubt.contains(name) {
                *present = found.is_ok();
            }
            match found {
                Ok(samples) => {
                    assert!(*present && samples.len() == 3 && samples.iter().all(|s| !s.crop.is_empty()))
                }
                Err(status) => assert!(!*present && status.code() == Code::NotFound, "{name}: {status}"),
            }
        }
    }
    let changes = daemon.json(&["audit", "--limit", "1000000"]);
    assert!(changes.iter().any(|change| change["action"] == "delete-subject"), "no change was ever made");
    println!("{} changes were made between the kills", changes.len());
}

#[tokio::test]
async fn an_emptied_database_is_refused_and_its_log_is_kept() {
    let mut daemon = Daemon::start();
    daemon.enroll("a", A).await;
    daemon.json(&["backup", text(&daemon.path("backup"))]);
    daemon.kill();
    let [path, log_path] = ["data/rlrc.db", "data/rlrc.db-wal"].map(|name| daemon.path(name));
    let log = fs::read(&log_path).unwrap();
    for length in [1, 0] {
        fs::File::options().write(true).open(&path).unwrap().set_len(length).unwrap();
        let refusal = daemon.beside(&[]).err().unwrap();
        assert!(
            refusal.contains("rlrc.db has been emptied") && refusal.contains("rlrc restore"),
            "{refusal}"
        );
        assert!(path.metadata().unwrap().len() == length && fs::read(&log_path).unwrap() == log);
    }

    fs::rename(&path, daemon.path("aside")).unwrap();
    daemon.restart();
    daemon.json(&["restore", text(&daemon.path("backup"))]);
    assert_eq!(daemon.name_of(A).await, "a");
}

#[tokio::test]
async fn a_first_start_that_is_killed_at_any_point_starts_the_next_time() {
    let mut without_tables = 0;
    for grown_bytes in [0, 0, 0, 512, 512, 2048] {
        let home = tempfile::tempdir().unwrap();
        let path = home.path().join("rlrc.db");
        let mut command = crate::support::daemon::program(home.path());
        command.args([
            "serve",
            "--listen",
            "127.0.0.1:0",
            "--http",
            "127.0.0.1:0",
            "--database",
            text(&path),
        ]);
        let mut first = Process::start(&mut command);
        let size = |name| home.path().join(name).metadata().map(|metadata| metadata.len());
        let has_grown =
            || size("rlrc.db").is_ok_and(|bytes| bytes + size("rlrc.db-wal").unwrap_or(0) >= grown_bytes);
        while !has_grown() {
            assert!(!first.printed().contains("error"), "{}", first.printed());
        }
        first.signal(libc::SIGKILL);
        first.ended().await;
        without_tables += usize::from(size("rlrc.db-wal").unwrap_or(0) == 0);
        assert_eq!(Daemon::with(&["--database", text(&path), "--reset-admin-token"]).subjects().await, []);
    }
    assert!(without_tables > 0, "no kill came early enough");
}

#[tokio::test]
async fn a_disk_that_takes_no_more_refuses_changes_while_recognition_goes_on() {
    let mut daemon = Daemon::start();
    daemon.enroll("a", A).await;
    daemon.limit(libc::RLIMIT_FSIZE, 0);
    assert_refused(daemon.try_enroll("b", vec![faces::photo(B, 1)]).await, Code::Unavailable, "full");
    assert!(daemon.refusal(&["subjects", "delete", "a"]).contains("cannot be written"));
    assert_eq!(Camera::open(&daemon.client(), "door").await.watch(&[A, B]).await, ["a", ""]);
    daemon.json(&["backup", text(&daemon.path("rescue"))]);

    daemon.limit(libc::RLIMIT_FSIZE, libc::RLIM_INFINITY);
    daemon.enroll("b", B).await;
    daemon.restart();
    assert_eq!([daemon.name_of(A).await, daemon.name_of(B).await], ["a", "b"]);
}

#[tokio::test]
async fn a_database_that_is_in_use_damaged_foreign_or_newer_is_refused_unharmed() {
    let mut daemon = Daemon::start();
    daemon.enroll("a", A).await;
    assert!(daemon.beside(&[]).err().unwrap().contains("another rlrc daemon"));
    assert_eq!(daemon.name_of(A).await, "a");
    daemon.terminate();
    daemon.wait();

    let path = daemon.path("data/rlrc.db");
    let good = fs::read(&path).unwrap();
    let changed = async |start: &[u8], sql: &'static str| {
        fs::write(&path, start).unwrap();
        let mut db = sqlx::SqliteConnection::connect(text(&path)).await.unwrap();
        sqlx::raw_sql(sql).execute(&mut db).await.unwrap();
        db.close().await.unwrap();
        fs::read(&path).unwrap()
    };
    let mut scribbled = good.clone();
    scribbled[good.len() / 2..][..4096].fill(0xAA);
    for (content, cause) in [
        (b"this is a letter, and not a database of any kind".repeat(20), "damaged"),
        (good[..good.len() / 2].to_vec(), "damaged"),
        (Vec::new(), "emptied"),
        (scribbled, "damaged"),
        (changed(&good, "UPDATE samples SET features = zeroblob(512)").await, "damaged"),
        (changed(&good, "INSERT INTO rlrc_schema VALUES (999)").await, "newer release"),
        (changed(&[], "CREATE TABLE recipes (name TEXT)").await, "another program"),
    ] {
        fs::write(&path, &content).unwrap();
        let refusal = daemon.beside(&[]).err().unwrap();
        assert!(refusal.contains(cause), "{refusal}");
        assert!(fs::read(&path).unwrap() == content, "refusing it as {cause} changed it");
    }
    fs::write(&path, good).unwrap();
    daemon.restart();
    assert_eq!(daemon.name_of(A).await, "a");
}
