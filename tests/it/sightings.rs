//! What cameras saw: listing it, enrolling from it and correcting it.

use rlrc::proto::{
    Delivery, EnrollSightingsRequest, ListSightingsRequest, Outcome, RejectSightingRequest, SightingGroup,
    StreamSetup,
};
use tonic::{Code, Status};

use crate::support::faces::{self, A, B, C};
use crate::support::{Camera, Daemon, camera, eventually, text};

async fn list(daemon: &Daemon, request: ListSightingsRequest) -> Result<Vec<SightingGroup>, Status> {
    Ok(daemon.client().sightings().list_sightings(request).await?.into_inner().groups)
}

async fn groups(daemon: &Daemon) -> Vec<SightingGroup> {
    list(daemon, Default::default()).await.unwrap()
}

/// Each group as "subject: its cameras", newest first.
async fn summary(daemon: &Daemon) -> Vec<String> {
    let line = |group: SightingGroup| {
        let cameras = Vec::from_iter(group.sightings.into_iter().map(|seen| seen.camera));
        format!("{}: {}", group.subject, cameras.join(" "))
    };
    groups(daemon).await.into_iter().map(line).collect()
}

fn ids(group: &SightingGroup) -> Vec<i64> {
    group.sightings.iter().map(|seen| seen.id).collect()
}

/// One person passes one camera. Returns the name that they were given.
async fn pass(daemon: &Daemon, camera: &str, person: u32) -> String {
    Camera::open(&daemon.client(), camera).await.watch(&[person]).await.remove(0)
}

async fn enroll(daemon: &Daemon, name: &str, ids: Vec<i64>, force: bool) -> Result<Vec<Outcome>, Status> {
    let request = EnrollSightingsRequest {
        subject: name.into(),
        sighting_ids: ids,
        force,
        gallery: "".into(),
        ..Default::default()
    };
    let verdicts = daemon.client().sightings().enroll_sightings(request).await?.into_inner().verdicts;
    Ok(verdicts.iter().map(|verdict| verdict.outcome()).collect())
}

async fn reject(daemon: &Daemon, sighting_id: i64) -> Result<(), Status> {
    let request = RejectSightingRequest { sighting_id, ..Default::default() };
    daemon.client().sightings().reject_sighting(request).await.map(drop)
}

#[tokio::test]
async fn one_unknown_face_is_one_group_and_is_erased_with_the_person_it_became() {
    let daemon = Daemon::start();
    for (camera, person) in [("door", A), ("hall", B), ("yard", A)] {
        pass(&daemon, camera, person).await;
    }
    assert_eq!(summary(&daemon).await, [": yard door", ": hall"]);

    let mut open = Camera::open(&daemon.client(), "desk").await;
    assert_eq!(open.watch(&[A]).await, [""]);
    let ann = ids(&groups(&daemon).await[0]);
    assert_eq!(enroll(&daemon, "Ann", ann.clone(), false).await.unwrap()[0], Outcome::Accepted);
    assert_eq!(open.watch(&[A]).await, ["Ann"]);
    assert_eq!(summary(&daemon).await, ["Ann: desk yard door", ": hall"]);

    daemon.json(&["subjects", "delete", "Ann"]);
    assert_eq!(open.watch(&[A]).await, [""]);
    assert_eq!(summary(&daemon).await, [": hall"]);
    assert_eq!(enroll(&daemon, "Ann", ann, false).await.unwrap_err().code(), Code::NotFound);
}

#[tokio::test]
async fn another_persons_sighting_is_enrolled_only_by_force() {
    let daemon = Daemon::start();
    daemon.enroll("Ann", A).await;
    assert_eq!(pass(&daemon, "door", A).await, "Ann");
    let seen = ids(&groups(&daemon).await[0]);
    assert_eq!(enroll(&daemon, "Twin", seen.clone(), false).await.unwrap(), [Outcome::OtherPerson]);
    assert_eq!(summary(&daemon).await, ["Ann: door"]);
    assert_eq!(enroll(&daemon, "Twin", seen, true).await.unwrap(), [Outcome::Accepted]);
    assert_eq!(summary(&daemon).await, ["Twin: door"]);
}

#[tokio::test]
async fn not_this_person_holds_in_open_tracks_and_after_a_restart() {
    let mut daemon = Daemon::start();
    daemon.enroll("Ann", A).await;
    daemon.enroll("Bob", B).await;
    let mut open = Camera::open(&daemon.client(), "door").await;
    assert_eq!(open.watch(&[A, B]).await, ["Ann", "Bob"]);
    let wrong = ids(groups(&daemon).await.iter().find(|group| group.subject == "Ann").unwrap())[0];
    let samples = daemon.subjects().await;

    reject(&daemon, wrong).await.unwrap();
    assert_eq!(open.watch(&[A, B]).await, ["", "Bob"]);
    assert!(summary(&daemon).await.contains(&": door".to_owned()));
    assert_eq!(reject(&daemon, wrong).await.unwrap_err().code(), Code::FailedPrecondition);
    assert_eq!(daemon.subjects().await, samples, "a correction is not a sample");

    daemon.restart();
    assert!(summary(&daemon).await.contains(&": door".to_owned()), "the visit is kept, and stays nameless");
    assert_eq!([pass(&daemon, "door", A).await, pass(&daemon, "hall", B).await], ["", "Bob"]);
    assert_eq!(daemon.name_of(A).await, "");
    assert_eq!(reject(&daemon, wrong).await.unwrap_err().code(), Code::FailedPrecondition);
}

#[tokio::test]
async fn whoever_takes_a_named_persons_place_does_not_take_their_name() {
    let daemon = Daemon::start();
    daemon.enroll("Ann", A).await;
    for frames in 1..=3 {
        let mut camera = Camera::open(&daemon.client(), "door").await;
        assert_eq!(camera.watch(&[A]).await, ["Ann"]);
        for _ in 0..frames {
            camera.show(faces::frame(&[C], camera.sent)).await;
        }
    }
    let mut listed = summary(&daemon).await;
    listed.sort();
    assert_eq!(listed, [": door door door", "Ann: door door door"]);
}

#[tokio::test]
async fn a_track_that_keeps_losing_its_face_is_still_one_sighting() {
    let daemon = Daemon::start();
    daemon.enroll("Ann", A).await;
    let mut camera = Camera::open(&daemon.client(), "door").await;
    for _ in 0..4 {
        assert_eq!(camera.watch(&[A, B]).await, ["Ann", ""]);
        camera.show(faces::scene(&[])).await;
    }
    let mut listed = summary(&daemon).await;
    listed.sort();
    assert_eq!(listed, [": door", "Ann: door"]);
}

#[tokio::test]
async fn sightings_are_bounded_in_count() {
    let daemon = Daemon::with(&["--sightings", "2"]);
    for camera in ["first", "second", "third"] {
        pass(&daemon, camera, A).await;
    }
    assert_eq!(summary(&daemon).await, [": third second"]);
}

#[tokio::test]
async fn sightings_are_bounded_in_age() {
    let daemon = Daemon::with(&["--sighting-age", "1s"]);
    eventually("a sighting is listed", async || {
        pass(&daemon, "door", A).await;
        groups(&daemon).await.pop()
    })
    .await;
    eventually("it expires", async || groups(&daemon).await.is_empty().then_some(())).await;
}

#[tokio::test]
async fn sightings_can_be_turned_off() {
    let daemon = Daemon::with(&["--sightings", "0"]);
    daemon.enroll("Ann", A).await;
    assert_eq!(pass(&daemon, "door", A).await, "Ann");
    assert_eq!(groups(&daemon).await, []);
    assert!(daemon.refusal(&["sightings", "list"]).contains("--sightings 0"));
}

#[tokio::test]
async fn a_sighting_belongs_to_its_gallery() {
    let daemon = Daemon::start();
    daemon.json(&["gallery", "create", "annex"]);
    let setup = StreamSetup { gallery: "annex".into(), ..camera::setup("door", Delivery::Complete) };
    Camera::with(&daemon.client(), setup).await.unwrap().watch(&[A]).await;
    let annex = || list(&daemon, ListSightingsRequest { gallery: "annex".into(), ..Default::default() });
    let seen = ids(&annex().await.unwrap()[0]);
    assert_eq!(groups(&daemon).await, []);
    assert_eq!(enroll(&daemon, "Ann", seen, false).await.unwrap_err().code(), Code::NotFound);

    daemon.json(&["gallery", "delete", "annex"]);
    daemon.json(&["gallery", "create", "annex"]);
    assert_eq!(annex().await.unwrap(), []);
}

#[tokio::test]
async fn one_response_holds_a_bounded_number_of_crops() {
    const SEEN: usize = 130;
    let daemon = Daemon::start();
    let setup = StreamSetup { cropped: true, ..camera::setup("door", Delivery::Complete) };
    let mut camera = Camera::with(&daemon.client(), setup).await.unwrap();
    for _ in 0..SEEN {
        camera.show(std::fs::read(faces::file(A, 1)).unwrap()).await;
    }
    let with_crops = |sighting_ids| ListSightingsRequest { crops: true, sighting_ids, gallery: "".into() };
    let all = list(&daemon, with_crops(vec![])).await.unwrap().remove(0);
    let cropless =
        Vec::from_iter(all.sightings.iter().filter(|seen| seen.crop.is_empty()).map(|seen| seen.id));
    assert_eq!(cropless, ids(&all)[128..]);
    let rest = list(&daemon, with_crops(cropless)).await.unwrap().remove(0).sightings;
    assert_eq!(Vec::from_iter(rest.iter().map(|seen| seen.crop.starts_with(b"\x89PNG"))), [true, true]);
    assert_eq!(list(&daemon, with_crops(ids(&all))).await.unwrap_err().code(), Code::ResourceExhausted);

    let folder = daemon.path("seen");
    daemon.json(&["sightings", "list", "--save", text(&folder)]);
    assert_eq!(std::fs::read_dir(folder).unwrap().count(), SEEN);
}

#[tokio::test]
async fn the_command_line_lists_enrols_and_corrects() {
    let daemon = Daemon::start();
    pass(&daemon, "door", A).await;
    let folder = daemon.path("seen");
    let row = daemon.json(&["sightings", "list", "--save", text(&folder)]).remove(0);
    assert!(row["subject"].is_null() && row["camera"] == "door", "{row}");
    let id = row["id"].to_string();

    assert_eq!(daemon.json(&["sightings", "enroll", "Ann", &id])[0]["outcome"], "accepted");
    assert_eq!(daemon.json(&["sightings", "list"])[0]["subject"], "Ann");
    let saved = std::fs::read(folder.join(format!("{id}.jpg"))).unwrap();
    assert_eq!(daemon.identify(saved).await.unwrap()[0].subject, "Ann");
    assert!(daemon.refusal(&["sightings", "enroll", "Bob", &id]).contains("not every sighting"));

    daemon.json(&["sightings", "reject", &id]);
    assert_eq!(pass(&daemon, "door", A).await, "");
    assert!(daemon.refusal(&["sightings", "reject", "0"]).contains("no sighting"));
}
