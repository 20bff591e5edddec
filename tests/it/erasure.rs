//! What is deleted or expires leaves no trace in the SQLite database's files.

use std::collections::BTreeSet;
use std::fs;

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rlrc::client::Client;
use rlrc::proto::{DeleteSubjectRequest, RenameSubjectRequest, VisitQuery};
use tonic::Code;

use crate::rig::disk::SmallDisk;
use crate::support::faces::{self, A, B, C};
use crate::support::quick_gallery::{GALLERY, crops, delete, enroll, samples};
use crate::support::traces::{PIECE, count_on_disk, found_on_disk};
use crate::support::visits::{history, page, pass, summary};
use crate::support::{Daemon, assert_refused, eventually, text};

/// A PGM file with its pixels changed a little.
fn with_noise(mut image: Vec<u8>, random: &mut StdRng) -> Vec<u8> {
    image[20..].iter_mut().for_each(|pixel| *pixel = pixel.saturating_add(random.random_range(0..9)));
    image
}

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
        traces.last_mut().unwrap().extend(bytes.as_chunks::<PIECE>().0.iter().step_by(9).map(Vec::from));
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

/// Pieces from all over the crops of the visits to `camera`.
async fn traces(daemon: &Daemon, camera: &str) -> Vec<Vec<u8>> {
    let (visits, _) =
        page(daemon, VisitQuery { camera: camera.into(), crops: true, ..Default::default() }).await;
    // Pieces of a JPEG's header, and of a plain background, are the same in every crop.
    let pieces = visits
        .iter()
        .flat_map(|visit| visit.crop[visit.crop.len() / 3..][..visit.crop.len() / 3].as_chunks::<PIECE>().0);
    let traces = Vec::from_iter(pieces.map(Vec::from));
    assert!(count_on_disk(&daemon.path("data"), &traces) > traces.len() / 2);
    traces
}

/// The `traces` that no stored visit's crop holds. The others are rightly on the disk until that crop goes.
async fn unshared(daemon: &Daemon, traces: &[Vec<u8>]) -> Vec<Vec<u8>> {
    let (kept, _) = page(daemon, VisitQuery { crops: true, ..Default::default() }).await;
    let is_kept = |piece: &Vec<u8>| kept.iter().any(|visit| visit.crop.windows(PIECE).any(|at| at == piece));
    let own = Vec::from_iter(traces.iter().filter(|piece| !is_kept(piece)).cloned());
    assert!(own.len() * 10 > traces.len() * 9, "only {} of {} pieces are gone", own.len(), traces.len());
    own
}

#[tokio::test]
async fn deletion_and_expiry_leave_neither_name_nor_crop_on_the_disk() {
    const NAME: &str = "Annabel Traceabl";
    let (daemon, mut all) = (Daemon::start(), Vec::new());
    pass(&daemon, "before", A).await;
    daemon.enroll(NAME, A).await;
    for (camera, person) in [("after", A), ("deleted", B), ("expired", C)] {
        pass(&daemon, camera, person).await;
    }
    for camera in ["before", "after", "deleted", "expired"] {
        all.push(traces(&daemon, camera).await);
    }
    let left = |traces: &[Vec<u8>]| count_on_disk(&daemon.path("data"), traces);
    assert_eq!((summary(&daemon, &["--camera", "before"]), left(&[NAME.into()])), ("?@before".into(), 1));

    daemon.json(&["subjects", "delete", NAME]);
    let (before, after) = (unshared(&daemon, &all[0]).await, unshared(&daemon, &all[1]).await);
    assert_eq!([left(&[NAME.into()]), left(&before), left(&after)], [0; 3]);
    assert_eq!(summary(&daemon, &[]), "?@expired ?@deleted");
    history(&daemon, &["delete", &history(&daemon, &["--camera", "deleted"])[0]["id"].to_string()]);
    assert!(left(&unshared(&daemon, &all[2]).await) == 0 && left(&all[3]) > 0);
    history(&daemon, &["retention", "--max-age", "1s"]);
    eventually("the last visit expires", async || (left(&all[3]) == 0).then_some(())).await;
    assert_eq!(left(&all.concat()), 0);
    assert_eq!(summary(&daemon, &[]), "");

    history(&daemon, &["retention", "--max-age", "0s"]);
    pass(&daemon, "unkept", B).await;
    assert_eq!(summary(&daemon, &[]), "");
}
