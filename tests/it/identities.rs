//! Names over time: they lapse, they follow the gallery, and no copy of one outlives the truth.

use std::sync::Arc;
use std::time::Duration;

use opencv::core::{self, Mat, Size};
use opencv::imgproc;
use rlrc::gallery::{Gallery, Recipes};
use rlrc::id::GalleryId;
use rlrc::ingest::FrameError;
use rlrc::models::Pack;
use rlrc::name::Name;
use rlrc::pipeline::{Pool, Searcher};
use rlrc::proto::{
    DeleteGalleryRequest, Delivery, EnrollRequest, ErrorReason, EventKind, FaceChoice, Frame, Image,
    ListCamerasRequest, StreamSetup,
};
use rlrc::vision::{Extractor, Models};
use serde_json::Value;

use crate::rig::receiver::Receiver;
use crate::streams::{events_until_disconnect, watch_events};
use crate::support::faces::{self, A, B, C, PROBE};
use crate::support::{Camera, Daemon, camera, eventually, footage, text};

pub fn blurred(image: &Mat, radius: f64) -> Mat {
    let mut result = Mat::default();
    imgproc::gaussian_blur_def(image, &mut result, Size::default(), radius).unwrap();
    result
}

fn faded(from: &Mat, to: &Mat, share: f64) -> Mat {
    let mut result = Mat::default();
    core::add_weighted_def(from, 1.0 - share, to, share, 0.0, &mut result).unwrap();
    result
}

/// The subject of each sighting in a gallery, sorted, with "" for none.
fn sightings(daemon: &Daemon, gallery: &str) -> Vec<String> {
    let rows = daemon.json(&["sightings", "list", "--gallery", gallery]);
    let mut subjects =
        Vec::from_iter(rows.iter().map(|row| row["subject"].as_str().unwrap_or("").to_owned()));
    subjects.sort();
    subjects
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn a_name_lapses_when_a_blurred_face_fades_into_a_blurred_stranger() {
    const PEOPLE: usize = 20;
    let (daemon, photos) = (Daemon::start(), footage::portraits(2 * PEOPLE));
    let mut carried_over = 0;
    for (number, (person, stranger)) in photos[..PEOPLE].iter().zip(&photos[PEOPLE..]).enumerate() {
        let (subject, images) = (number.to_string(), vec![Image::encoded(faces::jpeg(person))]);
        let face = FaceChoice::Center.into();
        let request = EnrollRequest { subject, images, face, force: true, ..Default::default() };
        daemon.client().gallery().enroll(request).await.unwrap();

        let mut frames = vec![person.clone(); 10];
        frames.extend((1..=3).map(|step| blurred(person, 7.0 * f64::from(step) / 3.0)));
        let (person, stranger) = (blurred(person, 7.0), blurred(stranger, 7.0));
        frames.extend((1..=20).map(|step| faded(&person, &stranger, f64::from(step) / 20.0)));
        frames.extend(vec![stranger; 50]);

        let (mut events, _) = watch_events(&daemon, "").await;
        let (mut camera, mut named) = (Camera::open(&daemon.client(), "door").await, Vec::new());
        for frame in &frames {
            named.push(
                camera.show(faces::jpeg(frame)).await.faces.iter().any(|face| !face.subject.is_empty()),
            );
        }
        carried_over += usize::from(named[33]);
        assert!(!named[65..].contains(&true), "the stranger keeps the name of person {number}");
        let last = camera.show(faces::jpeg(&frames[frames.len() - 1])).await.faces;
        let last_track = last.first().map_or(0, |face| face.track);
        camera.finish();
        let story = events_until_disconnect(&mut events).await;
        let mut left =
            story.iter().filter(|event| event.kind() == EventKind::Left && event.track == last_track);
        assert!(left.all(|event| event.subject.is_empty()), "{story:?}");
    }
    println!("{carried_over} of {PEOPLE} names were still shown when the fade ended");
}

#[tokio::test]
async fn a_camera_that_sends_a_frame_every_two_seconds_names_people() {
    let daemon = Daemon::start();
    daemon.enroll("Ann", A).await;
    let mut camera = Camera::open(&daemon.client(), "door").await;
    let mut names = Vec::new();
    // Ann stands, then walks further in each frame than a track can follow. A stranger takes her place.
    for (person, x) in [(A, 60), (A, 64), (A, 60), (A, 260), (A, 460), (C, 460), (C, 464), (C, 460)] {
        let time = Duration::from_secs(2 * camera.sent);
        camera.send_frame(Frame::encoded(camera.sent, time, faces::scene(&[(person, PROBE, x, 160)]))).await;
        names.push(camera.next().await.unwrap().unwrap().faces.remove(0).subject);
    }
    assert_eq!(names[1..], ["Ann", "Ann", "Ann", "Ann", "", "", ""]);
}

#[tokio::test]
async fn a_stalled_cameras_last_events_carry_no_erased_or_former_name() {
    let mut receiver = Receiver::start().await;
    let daemon = Daemon::with(&receiver.flags());
    daemon.enroll("Ann", A).await;
    daemon.enroll("Bob", B).await;
    let (mut events, _) = watch_events(&daemon, "").await;
    let mut camera = Camera::open(&daemon.client(), "door").await;
    assert_eq!(camera.watch(&[A, B]).await, ["Ann", "Bob"]);
    daemon.json(&["subjects", "delete", "Ann"]);
    daemon.json(&["subjects", "rename", "Bob", "Robert"]);
    camera.finish();

    let story = events_until_disconnect(&mut events).await;
    let left = story.iter().filter(|event| event.kind() == EventKind::Left);
    let mut names = Vec::from_iter(left.map(|event| &*event.subject));
    names.sort();
    assert_eq!(names, ["", "Robert"]);
    let posted = receiver.accepted_until("camera_disconnected").await;
    let left =
        Vec::from_iter(posted.iter().filter(|event| event["kind"] == "left").map(|event| &event["subject"]));
    assert!(left.len() == 2 && left.contains(&&Value::Null) && left.contains(&&"Robert".into()), "{left:?}");
}

#[tokio::test]
async fn a_stalled_cameras_preview_loses_an_erased_name() {
    let daemon = Daemon::start();
    daemon.enroll("Ann", A).await;
    let mut camera = Camera::open(&daemon.client(), "door").await;
    let previewed = async || {
        let request = ListCamerasRequest { previews: vec!["door".into()], ..Default::default() };
        let mut cameras = daemon.client().events().list_cameras(request).await.unwrap().into_inner().cameras;
        Some(cameras.pop()?.preview?.faces.pop()?.subject)
    };
    eventually("a preview shows the name", async || {
        camera.watch(&[A]).await;
        previewed().await.filter(|name| name == "Ann")
    })
    .await;
    daemon.json(&["subjects", "delete", "Ann"]);
    assert_ne!(previewed().await.as_deref(), Some("Ann"));
}

#[tokio::test]
async fn a_sighting_that_enrolment_refuses_is_not_filed_under_that_person() {
    let daemon = Daemon::start();
    daemon.enroll("Ann", A).await;
    let far_away = footage::resized(&faces::canvas(640, 480, &[(C, PROBE, 200, 160)]), 290, 218);
    let mut camera = Camera::open(&daemon.client(), "door").await;
    for _ in 0..10 {
        camera.show(faces::jpeg(&far_away)).await;
    }
    let id = daemon.json(&["sightings", "list"])[0]["id"].to_string();
    let output = daemon.run(&["sightings", "enroll", "Ann", &id]);
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stdout).contains("too small"));
    assert_eq!(sightings(&daemon, "default"), [""]);
}

#[tokio::test]
async fn a_named_track_that_is_seen_badly_after_a_gap_gives_no_unknown_sighting() {
    let daemon = Daemon::start();
    daemon.enroll("Ann", A).await;
    let clear = faces::canvas(640, 480, &[(A, PROBE, 70, 160)]);
    let stranger = faces::canvas(640, 480, &[(C, PROBE, 70, 160)]);
    let poor_looks = [blurred(&clear, 2.0), blurred(&clear, 3.0), faded(&clear, &stranger, 0.35)];
    for poor in &poor_looks {
        let mut camera = Camera::open(&daemon.client(), "door").await;
        assert_eq!(camera.watch(&[A]).await, ["Ann"]);
        camera.show(faces::scene(&[])).await;
        assert_eq!(camera.show(faces::jpeg(poor)).await.faces[0].track, 1);
        camera.show(faces::scene(&[])).await;
        assert_eq!(camera.watch(&[A]).await, ["Ann"]);
    }
    assert_eq!(sightings(&daemon, "default"), ["Ann"; 3]);
}

#[tokio::test]
async fn refitting_a_gallery_leaves_every_gallerys_sightings() {
    let daemon = Daemon::start();
    daemon.json(&["gallery", "create", "annex"]);
    daemon.json(&["enroll", "Bob", text(&faces::file(B, 1)), "--cropped", "--gallery", "annex"]);
    for gallery in ["default", "annex"] {
        let setup = StreamSetup { gallery: gallery.into(), ..camera::setup("door", Delivery::Complete) };
        Camera::with(&daemon.client(), setup).await.unwrap().watch(&[A]).await;
    }
    assert_eq!(daemon.json(&["gallery", "refit", "annex"])[0]["samples"], 1);
    assert_eq!([sightings(&daemon, "default").len(), sightings(&daemon, "annex").len()], [1, 1]);
}

#[tokio::test]
async fn the_api_gives_a_reason_and_only_the_command_line_names_a_flag() {
    let daemon = Daemon::start();
    daemon.json(&["gallery", "create", "annex"]);
    daemon.json(&["enroll", "Bob", text(&faces::file(B, 1)), "--cropped", "--gallery", "annex"]);
    let request = DeleteGalleryRequest { gallery: "annex".into(), force: false };
    let status = daemon.client().gallery().delete_gallery(request).await.unwrap_err();
    assert_eq!(ErrorReason::of(&status), Some(ErrorReason::GalleryNotEmpty));
    assert!(daemon.refusal(&["gallery", "delete", "annex"]).contains("--force"));

    let (crowd, file) = (faces::frame(&[A, B], 0), daemon.path("crowd.jpg"));
    let verdict = daemon.try_enroll("Ann", vec![crowd.clone()]).await.unwrap().verdicts.remove(0);
    assert!(!verdict.message.contains("--") && !status.message().contains("--"));
    std::fs::write(&file, crowd).unwrap();
    let output = daemon.run(&["verify", "Bob", text(&file), "--gallery", "annex"]);
    assert!(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).contains("--face center"));
}

#[tokio::test]
async fn a_panic_while_concluding_a_frame_costs_that_frame_only() {
    let pack = Pack::open(&footage::default_pack()).unwrap();
    let recipe = Recipes::load(&pack, Default::default()).get(Extractor::Embedding);
    let dimensions = recipe.as_ref().unwrap().dimensions;
    let gallery = Arc::new(Gallery::new(GalleryId(1), Name::stored("test"), Extractor::Embedding, recipe));
    let probes = ndarray::Array2::from_elem((1, dimensions), (dimensions as f32).sqrt().recip());
    let searcher = Searcher::new(Pool::start("search", 1, 0, &Models::load(&pack).unwrap()));
    let (faulty, sound) = tokio::join!(
        searcher.search(gallery.clone(), probes.clone(), |rankings| rankings[1].named),
        searcher.search(gallery, probes, |rankings| rankings.len()),
    );
    assert!(matches!((faulty, sound), (Err(FrameError::Panicked), Ok(1))));
}
