//! A large restore on SQLite, which is made in a new file that then takes the database's place.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use rlrc::proto::BackupRequest;
use rlrc::store::backup::{BackupDecoder, BackupEncoder};
use rlrc::store::rows::{Crop, Record};
use sqlx::Connection;

use crate::rig::Process;
use crate::support::faces::{A, B};
use crate::support::visits::{pass, summary};
use crate::support::{Daemon, eventually, text};

/// With crops as heavy as real ones, so many people make a backup of 37 MB.
const PEOPLE: usize = 450;
const DATABASE: &str = "data/rlrc.db";
const SPARE: &str = "data/rlrc.db.restore-spare";

/// A daemon that knows only Ann, and a large backup of other people.
async fn site_and_backup() -> (Daemon, String) {
    let daemon = Daemon::start();
    daemon.enroll("Ann", A).await;
    let (file, people) = (text(&daemon.path("people")).to_owned(), PEOPLE.to_string());
    assert!(
        daemon.run(&["bench", "people", &file, "--people", &people, "--crop-side", "120"]).status.success()
    );
    (daemon, file)
}

async fn spare_is_erased(daemon: &Daemon) {
    eventually("the spare file is erased", async || (!daemon.path(SPARE).exists()).then_some(())).await;
}

#[tokio::test]
async fn it_keeps_the_sites_tokens_and_audit_log_and_overwrites_its_people() {
    let (mut daemon, file) = site_and_backup().await;
    pass(&daemon, "door", A).await;
    let [viewer, leaked] = ["viewer", "leaked"].map(|name| daemon.create_token(name, &["--role", "viewer"]));
    daemon.json(&["tokens", "revoke", "leaked"]);
    let (audit, ann) = (daemon.json(&["audit"]), daemon.json(&["subjects", "list"])[0]["id"].clone());
    fs::set_permissions(daemon.path(DATABASE), fs::Permissions::from_mode(0o640)).unwrap();
    // A second name shows what becomes of the old file's blocks.
    fs::hard_link(daemon.path(DATABASE), daemon.path("old")).unwrap();

    daemon.json(&["restore", &file, "--replace"]);
    let old = fs::read(daemon.path("old")).unwrap();
    assert!(!old.is_empty() && old.iter().all(|&byte| byte == 0) && !daemon.path(SPARE).exists());
    assert_eq!(daemon.path(DATABASE).metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!([daemon.name_of(A).await, summary(&daemon, &[])], ["", ""]);

    daemon.enroll("Bob", B).await;
    daemon.restart();
    let people = daemon.json(&["subjects", "list", "--token", &viewer]);
    assert!(people.len() == PEOPLE + 1 && people.iter().all(|person| person["id"] != ann));
    assert_eq!(daemon.name_of(B).await, "Bob");
    assert!(daemon.refusal(&["subjects", "list", "--token", &leaked]).contains("not valid"));
    let entries = daemon.json(&["audit"]);
    assert!(entries[1]["action"] == "restore" && entries[2..] == audit);
}

#[tokio::test]
async fn one_that_fails_changes_nothing() {
    let (daemon, file) = site_and_backup().await;
    let mut unsound = BackupEncoder::default();
    unsound.extend(BackupDecoder::default().push(&fs::read(&file).unwrap()).unwrap().into_iter());
    unsound.push(Record::Crop(Crop { sample_id: 1 << 40, ..Default::default() }));
    fs::write(daemon.path("unsound"), unsound.finish()).unwrap();
    assert!(daemon.refusal(&["restore", text(&daemon.path("unsound")), "--replace"]).contains("not valid"));
    spare_is_erased(&daemon).await;

    daemon.limit(libc::RLIMIT_FSIZE, fs::metadata(&file).unwrap().len() + (1 << 20));
    assert!(daemon.refusal(&["restore", &file, "--replace"]).contains("cannot be written"));
    daemon.limit(libc::RLIMIT_FSIZE, libc::RLIM_INFINITY);

    let mut other = sqlx::SqliteConnection::connect(text(&daemon.path(DATABASE))).await.unwrap();
    sqlx::raw_sql("SELECT version FROM site").execute(&mut other).await.unwrap();
    assert!(daemon.refusal(&["restore", &file, "--replace"]).contains("another program has it open"));
    daemon.enroll("Bob", B).await;
    assert!(!daemon.path(SPARE).exists());
    assert_eq!((daemon.subjects().await.len(), daemon.name_of(A).await), (2, "Ann".to_owned()));
}

#[tokio::test]
async fn one_that_is_killed_is_whole_or_absent() {
    let (mut daemon, file) = site_and_backup().await;
    let mut restore = Process::start(&mut daemon.command(&["restore", &file, "--replace"]));
    let has_begun = async || {
        let is_written = daemon.path(SPARE).metadata().is_ok_and(|spare| spare.len() > 1 << 20);
        (is_written || !restore.printed().is_empty()).then_some(())
    };
    eventually("people are written to the new file", has_begun).await;
    daemon.kill();
    restore.ended().await;
    daemon.restart();
    let found = (daemon.subjects().await.len(), daemon.name_of(A).await);
    assert!(matches!((found.0, &*found.1), (1, "Ann") | (PEOPLE, "")), "{found:?}");
    spare_is_erased(&daemon).await;
}

#[tokio::test]
async fn it_waits_for_a_backup_in_progress_while_other_calls_are_answered() {
    let (daemon, file) = site_and_backup().await;
    daemon.json(&["backup", text(&daemon.path("small"))]);
    daemon.json(&["restore", &file, "--replace"]);
    let request = BackupRequest::default();
    let mut pieces = daemon.client().backup().backup(request).await.unwrap().into_inner();
    let mut restore =
        Process::start(&mut daemon.command(&["restore", text(&daemon.path("small")), "--replace"]));
    let has_begun = async || daemon.path(SPARE).exists().then_some(());
    eventually("the new file is there", has_begun).await;
    assert_eq!(daemon.json(&["samples", "list", "Person 000000"]).len(), 5);

    let (mut backup, mut people) = (BackupDecoder::default(), 0);
    while let Some(piece) = pieces.message().await.unwrap() {
        let records = backup.push(&piece.data).unwrap();
        people += records.iter().filter(|record| matches!(record, Record::Subject(_))).count();
    }
    assert_eq!((backup.finish(), people), (Ok(()), PEOPLE));
    assert!(restore.ended().await.success());
    assert_eq!((daemon.subjects().await.len(), daemon.name_of(A).await), (1, "Ann".to_owned()));
}
