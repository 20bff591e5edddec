//! The ways in which a face could get the wrong name, tried on the sample faces.

use std::time::Duration;

use opencv::core::{self, Mat, Scalar, Size};
use opencv::imgproc;
use rlrc::proto::{
    EnrollRequest, Event, EventKind, Face, FaceChoice, FaceState, Frame, IdentifyRequest, Image, Outcome,
    WatchEventsRequest,
};
use rlrc::vision::Extractor;

use crate::streams::events_until_disconnect;
use crate::support::faces::{self, A, B, C, PROBE};
use crate::support::{Camera, Daemon, text};

const RESIDENTS: [u32; 10] = [5, 6, 10, 11, 12, 16, 18, 22, 26, 27];
const VISITORS: [u32; 3] = [34, 35, 40];

async fn with_a_and_b() -> Daemon {
    let daemon = Daemon::start();
    daemon.enroll("a", A).await;
    daemon.enroll("b", B).await;
    daemon
}

async fn outcomes(daemon: &Daemon, name: &str, photos: Vec<Vec<u8>>) -> Vec<Outcome> {
    daemon.try_enroll(name, photos).await.unwrap().verdicts.iter().map(|verdict| verdict.outcome()).collect()
}

/// The events of a camera that shows `frames` and disconnects.
async fn story(daemon: &Daemon, frames: impl Iterator<Item = Vec<u8>>) -> Vec<Event> {
    let request = WatchEventsRequest::default();
    let mut events = daemon.client().events().watch_events(request).await.unwrap().into_inner();
    let mut camera = Camera::open(&daemon.client(), "door").await;
    for frame in frames {
        assert_eq!(camera.show(frame).await.error, None);
    }
    camera.finish();
    events_until_disconnect(&mut events).await
}

fn left_edge(face: &Face) -> i32 {
    face.r#box.unwrap().x as i32
}

#[tokio::test]
async fn strangers_stay_unknown_in_small_galleries_of_every_kind() {
    let daemon = Daemon::start();
    let client = daemon.client();
    let kinds =
        Extractor::ALL.into_iter().flat_map(|kind| [(kind, FaceChoice::Center), (kind, FaceChoice::Cropped)]);
    for (kind, choice) in kinds.filter(|&kind| kind != (Extractor::Embedding, FaceChoice::Cropped)) {
        let gallery = format!("{kind}-{}", choice as i32);
        daemon.json(&["gallery", "create", &gallery, "--features", kind.name()]);
        let image = |person, photo| match choice {
            FaceChoice::Cropped => Image::encoded(std::fs::read(faces::file(person, photo)).unwrap()),
            _ => Image::encoded(faces::photo(person, photo)),
        };
        let name_of = async |person, photo| {
            let request = IdentifyRequest {
                gallery: gallery.clone(),
                image: Some(image(person, photo)),
                face: choice.into(),
                ..Default::default()
            };
            let found = client.recognition().identify(request).await.unwrap().into_inner().faces.pop();
            found.map(|face| face.subject).filter(|name| !name.is_empty())
        };
        for (size, person) in (1..).zip(RESIDENTS) {
            let images = (1..=5).map(|photo| image(person, photo)).collect();
            let (gallery, subject) = (gallery.clone(), person.to_string());
            let request =
                EnrollRequest { gallery, subject, images, face: choice.into(), ..Default::default() };
            client.gallery().enroll(request).await.unwrap();
            if [1, 2, 10].contains(&size) {
                for (visitor, photo) in
                    VISITORS.into_iter().flat_map(|visitor| (1..=10).map(move |photo| (visitor, photo)))
                {
                    assert_eq!(
                        name_of(visitor, photo).await,
                        None,
                        "{visitor}/{photo} among {size}, {kind}, {choice:?}"
                    );
                }
            }
        }
        let mut named = 0;
        for (person, photo) in
            RESIDENTS.into_iter().flat_map(|person| (6..=10).map(move |photo| (person, photo)))
        {
            let Some(name) = name_of(person, photo).await else { continue };
            assert_eq!(name, person.to_string(), "{kind}, {choice:?}");
            named += 1;
        }
        assert_eq!(name_of(A, 1).await, Some(A.to_string()), "{kind}, {choice:?}");
        let least = match (kind, choice) {
            (Extractor::Embedding, _) => 45,
            (_, FaceChoice::Cropped) => 10,
            _ => 0,
        };
        assert!(named >= least, "{named} of 50 named by {kind}, {choice:?}");
    }
}

#[tokio::test]
async fn one_lucky_frame_names_nobody() {
    let daemon = with_a_and_b().await;
    for lucky in [0, 1, 2, 3, 7, 15] {
        let mut camera = Camera::open(&daemon.client(), "door").await;
        let mut states = Vec::new();
        for index in 0..25 {
            let person = if index == lucky { A } else { C };
            states.extend(camera.show(faces::frame(&[person], index)).await.faces.iter().map(Face::state));
        }
        assert!(!states.contains(&FaceState::Known), "lucky frame {lucky}: {states:?}");
        assert!(states.contains(&FaceState::Unknown));
    }
}

#[tokio::test]
async fn a_stranger_is_still_unknown_after_ten_minutes() {
    const INTERVAL: Duration = Duration::from_millis(250);
    let daemon = with_a_and_b().await;
    let poses: Vec<_> = (1..=10).map(|photo| faces::photo(C, photo)).collect();
    let mut camera = Camera::open(&daemon.client(), "door").await;
    let mut unknown = 0;
    for index in 0..2400 {
        let pose = poses[index as usize / 20 % poses.len()].clone();
        camera.send_frame(Frame::encoded(index.into(), INTERVAL * index, pose)).await;
        for face in camera.next().await.unwrap().unwrap().faces {
            assert_eq!(face.subject, "", "frame {index}");
            unknown += usize::from(face.state() == FaceState::Unknown);
        }
    }
    assert!(unknown > 1800, "judged in only {unknown} frames");
}

#[tokio::test]
async fn no_name_moves_when_two_people_cross() {
    /// A box this close to where a photo was pasted is that photo's face.
    const REACH: i32 = 30;
    let daemon = with_a_and_b().await;
    for (front, name_in_front) in [(B, "b"), (C, "")] {
        let mut camera = Camera::open(&daemon.client(), "door").await;
        let mut faces = Vec::new();
        for step in 0..60 {
            let (behind_at, front_at) = (100 + 6 * step, 454 - 6 * step);
            faces = camera
                .show(faces::scene(&[(A, PROBE, behind_at, 160), (front, PROBE, front_at, 166)]))
                .await
                .faces;
            for face in faces.iter().filter(|face| !face.subject.is_empty()) {
                let owner_at = if face.subject == "a" { behind_at } else { front_at };
                assert!(face.subject == "a" || face.subject == name_in_front);
                assert!((left_edge(face) - owner_at).abs() < REACH, "step {step}: {face:?}");
                assert!(
                    face.subject != "a" || (behind_at - front_at).abs() > REACH,
                    "step {step}: a is hidden"
                );
            }
        }
        faces.sort_by_key(left_edge);
        assert_eq!(Vec::from_iter(faces.iter().map(|face| &face.subject)), [name_in_front, "a"]);
    }
}

#[tokio::test]
async fn whoever_takes_the_spot_does_not_get_the_name() {
    let daemon = with_a_and_b().await;
    for (empty_frames, (next, name)) in
        [0, 1, 3].into_iter().flat_map(|gap| [(gap, (B, "b")), (gap, (C, ""))])
    {
        let mut camera = Camera::open(&daemon.client(), "door").await;
        assert_eq!(camera.watch(&[A]).await, ["a"]);
        for index in 10..20 {
            let people: &[u32] = if index < 10 + empty_frames { &[] } else { &[next] };
            let faces = camera.show(faces::frame(people, index)).await.faces;
            assert!(people.is_empty() || faces.iter().all(|face| face.subject != "a"), "frame {index}");
        }
        assert_eq!(camera.watch(&[next]).await, [name]);
    }
}

#[tokio::test]
async fn a_name_that_no_longer_fits_is_withdrawn_by_an_event() {
    let daemon = with_a_and_b().await;
    let story =
        story(&daemon, (0..20).map(|index| faces::frame(&[if index < 10 { A } else { C }], index))).await;
    let names =
        story.iter().filter(|event| [EventKind::Identified, EventKind::Corrected].contains(&event.kind()));
    let changes: Vec<_> =
        names.map(|event| (event.kind(), &*event.previous_subject, &*event.subject)).collect();
    assert_eq!(changes, [(EventKind::Identified, "", "a"), (EventKind::Corrected, "a", "")]);
}

#[tokio::test]
async fn two_faces_each_get_their_own_name_and_enrolment_asks_which() {
    let daemon = with_a_and_b().await;
    let picture = faces::scene(&[(B, PROBE, 40, 160), (C, PROBE, 270, 180), (A, PROBE, 500, 160)]);
    let mut found = daemon.identify(picture.clone()).await.unwrap();
    found.sort_by_key(left_edge);
    assert_eq!(Vec::from_iter(found.iter().map(|face| &face.subject)), ["b", "", "a"]);

    let file = daemon.path("group.jpg");
    std::fs::write(&file, picture).unwrap();
    assert!(daemon.refusal(&["enroll", "c", text(&file)]).contains("--face"));
    assert_eq!(daemon.subjects().await.len(), 2);
    daemon.json(&["enroll", "c", text(&file), "--face", "center"]);
    assert_eq!(daemon.name_of(C).await, "c");
}

#[tokio::test]
async fn a_tiny_or_blurred_face_is_refused_with_the_reason() {
    let daemon = Daemon::start();
    let photo = faces::canvas(440, 480, &[(A, 1, 170, 180)]);
    let (mut tiny, mut blurred) = (Mat::default(), Mat::default());
    imgproc::resize(&photo, &mut tiny, Size::default(), 0.4, 0.4, imgproc::INTER_AREA).unwrap();
    imgproc::gaussian_blur_def(&photo, &mut blurred, Size::default(), 4.0).unwrap();
    let photos = vec![faces::jpeg(&tiny), faces::jpeg(&blurred)];
    assert_eq!(outcomes(&daemon, "a", photos).await, [Outcome::TooSmall, Outcome::Blurred]);
    assert_eq!(daemon.subjects().await, []);
}

#[tokio::test]
async fn another_persons_photo_is_refused_by_name_unless_forced() {
    let daemon = Daemon::start();
    daemon.enroll("Ada", A).await;
    daemon.enroll("Bo", B).await;
    let file = daemon.path("photo.jpg");
    std::fs::write(&file, faces::photo(A, PROBE)).unwrap();
    for name in ["Bo", "Cy"] {
        assert!(daemon.refusal(&["enroll", name, text(&file)]).contains("Ada"));
    }
    assert_eq!(daemon.json(&["enroll", "Cy", text(&file), "--force"])[0]["added"], 1);
}

#[tokio::test]
async fn a_photo_enrolled_twice_is_one_sample() {
    let daemon = Daemon::start();
    let (photo, resaved) =
        (faces::photo(A, 1), faces::encode(&faces::canvas(220, 240, &[(A, 1, 64, 64)]), ".png"));
    assert_eq!(outcomes(&daemon, "a", vec![photo.clone(), photo.clone()]).await[0], Outcome::Accepted);
    assert_eq!(
        outcomes(&daemon, "a", vec![photo.clone(), resaved]).await,
        [Outcome::AlreadyEnrolled, Outcome::Duplicate]
    );
    assert_eq!(daemon.subjects().await, [("a".to_owned(), 1)]);
    assert_eq!(daemon.identify(photo).await.unwrap()[0].subject, "a");
    assert_eq!(daemon.name_of(C).await, "");
}

#[tokio::test]
async fn sensor_noise_raises_no_events() {
    let mut scene = faces::canvas(640, 480, &[]);
    let noise = (0..100).map(|_| {
        core::randn(&mut scene, &Scalar::all(60.0), &Scalar::all(15.0)).unwrap();
        faces::jpeg(&scene)
    });
    let kinds: Vec<_> = story(&with_a_and_b().await, noise).await.iter().map(Event::kind).collect();
    assert_eq!(kinds, [EventKind::CameraConnected, EventKind::CameraDisconnected]);
}
