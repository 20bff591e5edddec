//! Kills, full disks, damaged files, erasure and backups.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use futures_util::future::join_all;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rlrc::client::Client;
use rlrc::proto::{
    DeleteSubjectRequest, EnrollRequest, FaceChoice, Image, ListSamplesRequest, RenameSubjectRequest, Sample,
};
use sqlx::Connection;
use tonic::{Code, Status};

use crate::rig::Process;
use crate::rig::disk::SmallDisk;
use crate::rig::process::send_signal;
use crate::support::faces::{self, A, B, C};
use crate::support::postgres::{Postgres, on_both_databases};
use crate::support::{Camera, Daemon, amount, assert_refused, eventually, text};

on_both_databases!(
    a_kill_loses_nothing_acknowledged,
    a_restore_is_whole_or_absent,
    a_first_format_backup_opens_whole
);

/// Pixel features cost so little that most of an enrolment is its transaction.
const GALLERY: &str = "quick";

/// Enrols cropped faces, and returns the subject's number of samples.
async fn enroll(client: &Client, name: &str, images: Vec<Vec<u8>>) -> Result<u32, Status> {
    let request = EnrollRequest {
        gallery: GALLERY.to_owned(),
        subject: name.to_owned(),
        images: images.into_iter().map(Image::encoded).collect(),
        face: FaceChoice::Cropped.into(),
        force: true,
        from_video: false,
        ..Default::default()
    };
    Ok(client.gallery().enroll(request).await?.into_inner().subject.unwrap().sample_count)
}

async fn delete(client: &Client, name: &str) -> Result<(), Status> {
    let request =
        DeleteSubjectRequest { gallery: GALLERY.to_owned(), subject: name.to_owned(), ..Default::default() };
    client.gallery().delete_subject(request).await.map(drop)
}

async fn samples(client: &Client, gallery: &str, name: &str) -> Result<Vec<Sample>, Status> {
    let (gallery, subject) = (gallery.to_owned(), name.to_owned());
    let request = ListSamplesRequest { gallery, subject, crops: true, ..Default::default() };
    Ok(client.gallery().list_samples(request).await?.into_inner().samples)
}

fn crops() -> Vec<Vec<u8>> {
    [A, B, C].map(|person| fs::read(faces::file(person, 1)).unwrap()).into()
}

/// A PGM file with its pixels changed a little.
fn with_noise(mut image: Vec<u8>, random: &mut StdRng) -> Vec<u8> {
    image[20..].iter_mut().for_each(|pixel| *pixel = pixel.saturating_add(random.random_range(0..9)));
    image
}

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

/// Which of `needles`, all equally long, are in any file of a folder.
fn found_on_disk<'a>(folder: &Path, needles: &BTreeSet<&'a [u8]>) -> BTreeSet<&'a [u8]> {
    let files = folder.read_dir().unwrap().map(|entry| fs::read(entry.unwrap().path()).unwrap());
    let search = |file: Vec<u8>| -> Vec<_> {
        file.windows(PIECE)
            .filter(|window| window[0] != 0)
            .filter_map(|window| needles.get(window).copied())
            .collect()
    };
    files.flat_map(search).collect()
}

pub const PIECE: usize = 16;

#[tokio::test]
async fn deleting_erases_names_crops_and_features_from_the_disk() {
    let daemon = Daemon::start();
    daemon.json(&["gallery", "create", GALLERY, "--features", "pixels"]);
    let (client, mut random) = (daemon.client(), StdRng::seed_from_u64(1));
    // Enough rows of uneven sizes, deleted out of order, for SQLite to move them between pages.
    let mut people = Vec::new();
    for _ in 0..150 {
        let name = format!("{:016x}{}", random.random::<u64>(), "x".repeat(random.random_range(0..200)));
        let image = with_noise(crops().swap_remove(0), &mut random);
        enroll(&client, &name, vec![image]).await.unwrap();
        people.push(name);
    }
    let file = daemon.path("backup");
    daemon.json(&["backup", text(&file)]);
    let mut traces: Vec<Vec<Vec<u8>>> = Vec::new();
    for record in rlrc::store::backup::BackupDecoder::default().push(&fs::read(file).unwrap()).unwrap() {
        use rlrc::store::rows::Record;
        let bytes = match record {
            Record::Subject(subject) => {
                traces.push(Vec::new());
                subject.name.as_bytes()[..PIECE].to_vec()
            }
            Record::Sample(sample) => sample.features.iter().flat_map(|x| x.to_le_bytes()).collect(),
            // A PNG starts and ends as every other does.
            Record::Crop(crop) => crop.image[200..crop.image.len() - 50].to_vec(),
            _ => continue,
        };
        traces.last_mut().unwrap().extend(bytes.chunks_exact(PIECE).step_by(9).map(<[u8]>::to_vec));
    }
    let mut people = Vec::from_iter(people.into_iter().zip(traces));
    people.shuffle(&mut random);
    let (kept, gone) = people.split_at(30);
    let [kept_traces, mut gone_traces] = [kept, gone]
        .map(|people| BTreeSet::from_iter(people.iter().flat_map(|person| &person.1).map(Vec::as_slice)));
    // A piece is missed only where it straddles two pages.
    assert!(found_on_disk(&daemon.path("data"), &gone_traces).len() > gone_traces.len() * 8 / 10);

    for (name, _) in gone {
        delete(&client, name).await.unwrap();
    }
    let rename = RenameSubjectRequest {
        gallery: GALLERY.into(),
        subject: kept[0].0.clone(),
        new_name: "new".into(),
        ..Default::default()
    };
    client.gallery().rename_subject(rename).await.unwrap();
    gone_traces.retain(|trace| !kept_traces.contains(trace));
    gone_traces.insert(&kept[0].1[0]);
    assert_eq!(found_on_disk(&daemon.path("data"), &gone_traces), BTreeSet::new());
    assert!(found_on_disk(&daemon.path("data"), &kept_traces).len() > kept_traces.len() * 8 / 10);
}

/// Enrols a person whose name and crops are like no other's. Returns the name, and pieces of both.
async fn enroll_traceable(client: &Client, person: u32) -> (String, Vec<Vec<u8>>) {
    let name = format!("{person:02} is a name to erase");
    let mut random = StdRng::seed_from_u64(person.into());
    let images = (1..=10).map(|photo| with_noise(fs::read(faces::file(A, photo)).unwrap(), &mut random));
    enroll(client, &name, images.collect()).await.unwrap();
    let crops = samples(client, GALLERY, &name).await.unwrap().into_iter().map(|sample| sample.crop);
    let pieces = crops.map(|crop| crop[crop.len() / 2..][..PIECE].to_vec());
    let traces = pieces.chain([name.as_bytes()[..PIECE].to_vec()]).collect();
    (name, traces)
}

pub fn count_on_disk(folder: &Path, traces: &[Vec<u8>]) -> usize {
    found_on_disk(folder, &traces.iter().map(Vec::as_slice).collect()).len()
}

#[tokio::test]
#[ignore = "needs root, to mount a small file system"]
async fn deleting_erases_from_a_disk_that_is_nearly_or_wholly_full() {
    let disk = SmallDisk::mount();
    let folder = disk.path().join("data");
    let mut daemon = Daemon::with(&["--database", text(&folder.join("rlrc.db"))]);
    daemon.json(&["gallery", "create", GALLERY, "--features", "pixels"]);
    let mut people = Vec::new();
    for person in 1..=20 {
        people.push(enroll_traceable(&daemon.client(), person).await);
    }
    for (free_bytes, (name, traces)) in [400_000, 0, 0].into_iter().zip(people.drain(..3)) {
        disk.leave_free(free_bytes);
        assert!(count_on_disk(&folder, &traces) > traces.len() / 2);
        delete(&daemon.client(), &name).await.unwrap();
        assert_eq!(count_on_disk(&folder, &traces), 0, "with {free_bytes} bytes free");
    }

    // Enrolments cannot use up the room that erasure needs, and neither can a restart.
    disk.leave_free(0);
    assert_refused(enroll(&daemon.client(), "late", crops()).await, Code::ResourceExhausted, "full");
    daemon.terminate();
    daemon.wait();
    disk.leave_free(0);
    daemon.restart();
    let (name, traces) = people.remove(0);
    delete(&daemon.client(), &name).await.unwrap();
    assert_eq!(count_on_disk(&folder, &traces), 0);
    for (name, _) in people {
        assert_eq!(samples(&daemon.client(), GALLERY, &name).await.unwrap().len(), 10);
    }
}

#[tokio::test]
async fn a_deletion_that_the_disk_keeps_from_being_erased_says_so() {
    let daemon = Daemon::start();
    let (client, folder) = (daemon.client(), daemon.path("data"));
    daemon.json(&["gallery", "create", GALLERY, "--features", "pixels"]);
    for person in 1..=10 {
        enroll_traceable(&client, person).await;
    }
    // Any deletion moves the log into the database.
    delete(&client, &enroll_traceable(&client, 11).await.0).await.unwrap();
    enroll_traceable(&client, 12).await;
    let (name, traces) = enroll_traceable(&client, 13).await;

    // The log has room under this limit, and the database has none.
    daemon.limit(libc::RLIMIT_FSIZE, folder.join("rlrc.db").metadata().unwrap().len());
    let delete_once = async || {
        let mut request = tonic::Request::new(DeleteSubjectRequest {
            gallery: GALLERY.into(),
            subject: name.clone(),
            ..Default::default()
        });
        request.metadata_mut().insert("idempotency-key", "once".parse().unwrap());
        client.gallery().delete_subject(request).await
    };
    assert_refused(delete_once().await, Code::Unavailable, "not yet erased");
    assert_refused(samples(&client, GALLERY, &name).await, Code::NotFound, "no subject");
    assert_refused(delete_once().await, Code::Unavailable, "cannot be written");
    assert!(count_on_disk(&folder, &traces) > 0);

    daemon.limit(libc::RLIMIT_FSIZE, libc::RLIM_INFINITY);
    eventually("it is erased", async || (count_on_disk(&folder, &traces) == 0).then_some(())).await;
    delete_once().await.unwrap();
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

/// The files in `tests/formats` never change. They hold two made-up people, and no face.
async fn assert_first_format_is_whole(daemon: &Daemon) {
    const VIEWER: &str = "rlrc_65ef1b28aec47e020be5f17204e363520ba545eb100c849f1823838d83a53f8b";
    let listed = daemon.json(&["subjects", "list", "--token", VIEWER]);
    let listed = listed.iter().map(|row| (row["name"].as_str().unwrap(), row["samples"].as_u64().unwrap()));
    assert!(listed.eq([("Person 000000", 2), ("李雷", 2)]));
    let crops = samples(&daemon.client_as(VIEWER), "", "李雷").await.unwrap();
    assert!(crops.iter().all(|sample| sample.crop.starts_with(b"P5 8 8") && sample.quality == 1.0));
    let moved = async || Some(daemon.json(&["gallery", "list"])).filter(|rows| rows[0]["to_upgrade"] == 0);
    let galleries = crate::support::eventually("the gallery is on the daemon's network", moved).await;
    assert!(galleries[0]["needs_refit"] == false && galleries[1]["features"] == "pixels");
    assert!(daemon.json(&["audit"]).iter().any(|entry| entry["action"] == "rename-subject"));
}

async fn a_first_format_backup_opens_whole(daemon: Daemon) {
    daemon.json(&["restore", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/1.rlrc")]);
    assert_first_format_is_whole(&daemon).await;
}

#[tokio::test]
async fn a_first_format_database_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("rlrc.db");
    fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/1.db"), &copy).unwrap();
    assert_first_format_is_whole(&Daemon::with(&["--database", text(&copy), "--reset-admin-token"])).await;
}
