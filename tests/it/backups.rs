//! A backup and a restore are each whole or absent, and move a site between the databases.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::rig::Process;
use crate::rig::process::send_signal;
use crate::support::faces::{self, A, B, C};
use crate::support::postgres::{Postgres, on_both_databases};
use crate::support::quick_gallery::{GALLERY, samples};
use crate::support::{Camera, Daemon, eventually, text};

on_both_databases!(a_restore_is_whole_or_absent);

#[tokio::test]
async fn an_interrupted_backup_leaves_the_earlier_one_and_nothing_else() {
    let daemon = Daemon::start();
    let folder = daemon.path("backups");
    let file = folder.join("site.rlrc");
    fs::create_dir(&folder).unwrap();
    fs::write(&file, "earlier").unwrap();
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGKILL] {
        // The backup waits for this daemon, with its file open.
        send_signal(daemon.pid(), libc::SIGSTOP);
        let mut backup = Process::start(&mut daemon.command(&["backup", text(&file)]));
        let writes_there = async || {
            let descriptors = fs::read_dir(format!("/proc/{}/fd", backup.pid())).ok()?.flatten();
            descriptors
                .filter_map(|entry| fs::read_link(entry.path()).ok())
                .find(|open| open.starts_with(&folder))
        };
        eventually("the backup has begun", writes_there).await;
        backup.signal(signal);
        assert!(!backup.ended().await.success());
        send_signal(daemon.pid(), libc::SIGCONT);
        assert_eq!((folder.read_dir().unwrap().count(), fs::read(&file).unwrap()), (1, b"earlier".to_vec()));
    }
    daemon.json(&["backup", text(&file)]);
    daemon.json(&["restore", text(&file)]);
    assert_eq!(folder.read_dir().unwrap().count(), 1);
}

async fn a_restore_is_whole_or_absent(daemon: Daemon) {
    daemon.enroll("a", A).await;
    let leaked = daemon.create_token("leaked", &["--role", "viewer"]);
    let (file, cut) = (daemon.path("backup"), daemon.path("cut"));
    daemon.json(&["backup", text(&file)]);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let then = samples(&daemon.client(), "", "a").await.unwrap();

    daemon.json(&["subjects", "delete", "a"]);
    daemon.json(&["tokens", "revoke", "leaked"]);
    daemon.enroll("b", B).await;
    let mut camera = Camera::open(&daemon.client(), "door").await;
    let bytes = fs::read(&file).unwrap();
    fs::write(&cut, &bytes[..bytes.len() - 1]).unwrap();
    assert!(daemon.refusal(&["restore", text(&file)]).contains("replace"));
    assert!(daemon.refusal(&["restore", text(&cut), "--replace"]).contains("cut short"));
    assert!(
        daemon.refusal(&["restore", text(&faces::file(A, 1)), "--replace"]).contains("not an rlrc backup")
    );
    assert_eq!(camera.watch(&[A, B]).await, ["", "b"]);

    daemon.json(&["restore", text(&file), "--replace"]);
    assert_eq!(camera.watch(&[A, B]).await, ["a", ""]);
    assert_eq!(samples(&daemon.client(), "", "a").await.unwrap(), then);
    assert!(daemon.refusal(&["subjects", "list", "--token", &leaked]).contains("not valid"));
    daemon.enroll("c", C).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_backup_moves_a_site_from_sqlite_to_postgres() {
    let old = Daemon::start();
    old.enroll("a", A).await;
    old.json(&["gallery", "create", GALLERY, "--features", "pixels-robust"]);
    let camera = old.create_token("door", &["--role", "camera", "--camera", "door"]);
    old.json(&["backup", text(&old.path("backup"))]);

    let server = Postgres::start();
    let new = server.daemon(&[]);
    new.json(&["restore", text(&old.path("backup"))]);
    for listing in [&["gallery", "list"][..], &["subjects", "list"], &["samples", "list", "a"]] {
        assert_eq!(new.json(&[listing, &["--token", &old.token]].concat()), old.json(listing));
    }
    assert!(old.json(&["audit"]).iter().all(|entry| new.json(&["audit"]).contains(entry)));
    assert_eq!(Camera::open(&new.client_as(&camera), "door").await.watch(&[A]).await, ["a"]);
}
