//! Cameras and their streams.

use futures_util::future::join_all;
use opencv::core::{self, Mat};
use opencv::prelude::*;
use rlrc::proto::{
    self, DeleteSubjectRequest, Delivery, Event, EventKind, FaceState, Frame, Image, PixelFormat, RawImage,
    StreamSetup, WatchEventsRequest, WatchEventsResponse, frame, image,
};
use tonic::{Code, Streaming};

use crate::support::camera::setup;
use crate::support::faces::{self, A, B, C, PROBE};
use crate::support::{Camera, Daemon, eventually, text};

fn raw(format: PixelFormat, width: u32, height: u32, data: Vec<u8>) -> Frame {
    let raw = RawImage { format: format.into(), width, height, stride: 0, data: data.into() };
    Frame {
        content: Some(frame::Content::Image(Image { content: Some(image::Content::Raw(raw)) })),
        ..Default::default()
    }
}

pub async fn watch_events(
    daemon: &Daemon,
    cursor: &str,
) -> (Streaming<WatchEventsResponse>, WatchEventsResponse) {
    let request = WatchEventsRequest { cursor: cursor.to_owned(), ..Default::default() };
    let mut events = daemon.client().events().watch_events(request).await.unwrap().into_inner();
    let first = events.message().await.unwrap().unwrap();
    (events, first)
}

pub async fn events_until_disconnect(events: &mut Streaming<WatchEventsResponse>) -> Vec<Event> {
    let mut seen: Vec<Event> = Vec::new();
    while seen.last().is_none_or(|event| event.kind() != EventKind::CameraDisconnected) {
        seen.extend(events.message().await.unwrap().unwrap().event);
    }
    seen
}

#[tokio::test]
async fn an_open_stream_follows_the_gallery_and_a_restart_keeps_it() {
    let mut daemon = Daemon::start();
    let mut camera = Camera::open(&daemon.client(), "door").await;
    assert_eq!(camera.watch(&[A, B]).await, ["", ""]);
    assert_eq!(camera.show(faces::frame(&[A, B], 10)).await.faces[0].state(), FaceState::Unknown);

    daemon.enroll("first", A).await;
    assert_eq!(camera.watch(&[A, B]).await, ["first", ""]);
    daemon.json(&["subjects", "rename", "first", "renamed"]);
    assert_eq!(camera.watch(&[A, B]).await, ["renamed", ""]);

    daemon.restart();
    let mut camera = Camera::open(&daemon.client(), "door").await;
    assert_eq!(camera.watch(&[A, B]).await, ["renamed", ""]);

    daemon.json(&["subjects", "delete", "renamed"]);
    let next = camera.show(faces::frame(&[A, B], 10)).await;
    assert!(next.error.is_none() && next.faces.iter().all(|face| face.state() == FaceState::Unknown));
}

#[tokio::test]
async fn eight_streams_at_once_give_what_each_gives_alone() {
    let daemon = Daemon::start();
    daemon.enroll("a", A).await;
    daemon.enroll("b", B).await;
    let casts: [&[u32]; 8] = [&[A], &[B], &[C], &[A, B], &[B, A], &[C, A], &[A, C, B], &[]];
    let play = async |(number, cast): (usize, &&[u32])| {
        let mut camera = Camera::open(&daemon.client(), &format!("camera {number}")).await;
        let mut results = Vec::new();
        for index in 0..15 {
            let faces = camera.show(faces::frame(cast, index)).await.faces;
            results
                .push(Vec::from_iter(faces.into_iter().map(|face| (face.track, face.state, face.subject))));
        }
        results
    };
    let together = join_all(casts.iter().enumerate().map(&play)).await;
    for (cast, together) in casts.iter().enumerate().zip(together) {
        let named = together[14].iter().filter(|face| !face.2.is_empty()).count();
        assert_eq!(named, cast.1.iter().filter(|&&person| person != C).count());
        assert_eq!(play(cast).await, together);
    }
}

#[tokio::test]
async fn a_bad_frame_gets_an_error_and_the_stream_goes_on() {
    let daemon = Daemon::start();
    daemon.enroll("a", A).await;
    let mut camera = Camera::open(&daemon.client(), "door").await;
    let good = faces::frame(&[A], 0);
    for (frame, cause) in [
        (Frame::encoded(0, Default::default(), b"not a picture at all".to_vec()), "known format"),
        (Frame::encoded(0, Default::default(), good[..good.len() / 2].to_vec()), "cut short"),
        (raw(PixelFormat::Bgr, 640, 480, vec![0; 1000]), "1000"),
        (raw(PixelFormat::Unspecified, 2, 2, vec![0; 4]), "pixel format"),
        (Frame::default(), "neither"),
    ] {
        camera.send_frame(Frame { id: 77, ..frame }).await;
        let result = camera.next().await.unwrap().unwrap();
        let error = result.error.unwrap();
        assert_eq!((result.frame_id, Code::from(error.code)), (77, Code::InvalidArgument));
        assert!(error.message.contains(cause), "{}", error.message);
    }
    assert_eq!(camera.watch(&[A]).await, ["a"]);
    assert_eq!(daemon.metric(r#"rlrc_errors_total{code="InvalidArgument"}"#).await, Some(5.0));
}

#[tokio::test]
async fn a_bad_set_up_is_refused_with_its_cause() {
    let daemon = Daemon::start();
    let good = setup("door", Delivery::Live);
    let pixels = proto::Box { x: 10.0, y: 10.0, width: 100.0, height: 100.0 };
    for (setup, code, cause) in [
        (StreamSetup { camera: String::new(), ..good.clone() }, Code::InvalidArgument, "camera id is empty"),
        (StreamSetup { gallery: "other".into(), ..good.clone() }, Code::NotFound, "no gallery \"other\""),
        (StreamSetup { rotation: 45, ..good.clone() }, Code::InvalidArgument, "rotation is 45"),
        (StreamSetup { zones: vec![pixels], ..good.clone() }, Code::InvalidArgument, "fractions"),
    ] {
        let status = Camera::with(&daemon.client(), setup).await.unwrap().ending().await;
        assert!(status.code() == code && status.message().contains(cause), "{status}");
    }
}

#[tokio::test]
async fn a_camera_on_its_side_sending_raw_pixels_is_named_upright() {
    let daemon = Daemon::start();
    daemon.enroll("a", A).await;
    let sideways = StreamSetup { rotation: 90, ..setup("door", Delivery::Complete) };
    let mut camera = Camera::with(&daemon.client(), sideways).await.unwrap();
    let mut turned = Mat::default();
    core::rotate(
        &faces::canvas(640, 480, &[(A, PROBE, 400, 100)]),
        &mut turned,
        core::ROTATE_90_COUNTERCLOCKWISE,
    )
    .unwrap();
    let mut last = Default::default();
    for _ in 0..10 {
        camera.send_frame(raw(PixelFormat::Bgr, 480, 640, turned.data_bytes().unwrap().to_vec())).await;
        last = camera.next().await.unwrap().unwrap();
    }
    let at = last.faces[0].r#box.unwrap();
    assert_eq!((last.width, last.height, &*last.faces[0].subject), (640, 480, "a"));
    assert!((380.0..430.0).contains(&at.x) && (85.0..150.0).contains(&at.y), "{at:?}");
}

#[tokio::test]
async fn someone_who_walks_in_and_out_at_the_edges_is_never_called_unknown() {
    let daemon = Daemon::start();
    daemon.enroll("a", A).await;
    let mut camera = Camera::open(&daemon.client(), "door").await;
    let (room, mut states) = (faces::canvas(1000, 300, &[(A, PROBE, 450, 100)]), Vec::new());
    for left in (50..540).rev().step_by(4) {
        let view = room.roi(core::Rect::new(left, 0, 400, 300)).unwrap().try_clone().unwrap();
        states.extend(camera.show(faces::jpeg(&view)).await.faces.iter().map(|face| face.state()));
    }
    assert!(!states.contains(&FaceState::Unknown), "{states:?}");
    assert!(states.iter().filter(|&&state| state == FaceState::Known).count() > 60, "{states:?}");
}

#[tokio::test]
async fn zones_choose_which_faces_are_reported() {
    let daemon = Daemon::start();
    daemon.enroll("a", A).await;
    daemon.enroll("b", B).await;
    let left = vec![proto::Box { x: 0.0, y: 0.0, width: 0.33, height: 1.0 }];
    let plain = setup("door", Delivery::Complete);
    for (setup, expected) in [
        (StreamSetup { zones: left.clone(), ..plain.clone() }, "a"),
        (StreamSetup { ignore: left, ..plain }, "b"),
    ] {
        assert_eq!(Camera::with(&daemon.client(), setup).await.unwrap().watch(&[A, B]).await, [expected]);
    }
}

#[tokio::test]
async fn a_live_stream_drops_frames_and_accounts_for_every_one() {
    const FRAMES: u64 = 200;
    let daemon = Daemon::start();
    let slow = StreamSetup { every_frame: true, ..setup("door", Delivery::Live) };
    let mut camera = Camera::with(&daemon.client(), slow).await.unwrap();
    let image = bytes::Bytes::from(faces::frame(&[A, B, C], 0));
    for _ in 0..FRAMES {
        camera.send(image.clone()).await;
    }
    camera.finish();
    let (mut next_id, mut dropped) = (0, 0);
    while let Some(result) = camera.next().await.unwrap() {
        assert_eq!(result.frame_id, next_id + u64::from(result.dropped));
        (next_id, dropped) = (result.frame_id + 1, dropped + result.dropped);
    }
    assert!(next_id == FRAMES && dropped > 0);
    assert_eq!(daemon.metric("rlrc_frames_dropped_total").await, Some(dropped.into()));
    assert_eq!(daemon.metric("rlrc_frames_received_total").await, Some(FRAMES as f64));
    assert!(
        daemon
            .metric(r#"rlrc_camera_last_frame_age_seconds{gallery="default",camera="door"}"#)
            .await
            .is_some()
    );
}

#[tokio::test]
async fn events_tell_a_tracks_story_and_resume_from_a_cursor() {
    let mut daemon = Daemon::start();
    daemon.enroll("a", A).await;
    let (mut events, start) = watch_events(&daemon, "").await;
    let mut camera = Camera::open(&daemon.client(), "door").await;
    camera.watch(&[A]).await;
    daemon.json(&["subjects", "rename", "a", "z"]);
    camera.watch(&[A]).await;
    camera.finish();

    let story = events_until_disconnect(&mut events).await;
    let told =
        Vec::from_iter(story.iter().map(|event| (event.kind(), &*event.subject, &*event.previous_subject)));
    let expected = [
        (EventKind::CameraConnected, "", ""),
        (EventKind::Appeared, "", ""),
        (EventKind::Identified, "a", ""),
        (EventKind::Corrected, "z", "a"),
        (EventKind::Left, "z", ""),
        (EventKind::CameraDisconnected, "", ""),
    ];
    assert_eq!(told, expected);

    let (mut resumed, first) = watch_events(&daemon, &start.cursor).await;
    assert!(!first.missed);
    let mut story_now = story;
    story_now[2].subject = "z".into();
    assert_eq!(events_until_disconnect(&mut resumed).await, story_now, "a replay gives today's names");

    let request = DeleteSubjectRequest { subject: "z".into(), ..Default::default() };
    daemon.client().gallery().delete_subject(request).await.unwrap();
    let replayed = events_until_disconnect(&mut watch_events(&daemon, &start.cursor).await.0).await;
    assert!(replayed.iter().all(|event| event.subject.is_empty() && event.previous_subject.is_empty()));

    daemon.restart();
    assert!(watch_events(&daemon, &start.cursor).await.1.missed);
}

#[tokio::test]
async fn a_camera_that_reconnects_replaces_its_old_stream() {
    let daemon = Daemon::start();
    let mut old = Camera::open(&daemon.client(), "door").await;
    old.show(faces::scene(&[])).await;
    let mut new = Camera::open(&daemon.client(), "door").await;
    assert_eq!(old.ending().await.code(), Code::AlreadyExists);
    assert!(new.show(faces::scene(&[])).await.error.is_none());
    assert_eq!(daemon.metric("rlrc_open_streams").await, Some(1.0));
}

#[tokio::test]
async fn sigterm_answers_the_frames_in_hand_and_exits_cleanly() {
    let mut daemon = Daemon::start();
    assert_eq!((daemon.get("/healthz").await.0, daemon.get("/readyz").await.0), (200, 200));
    let mut camera = Camera::open(&daemon.client(), "door").await;
    camera.send(faces::jpeg(&faces::canvas(3840, 2160, &[(A, PROBE, 900, 900)]))).await;
    eventually("the frame arrives", async || {
        daemon.metric("rlrc_frames_received_total").await.filter(|&n| n > 0.0)
    })
    .await;
    daemon.terminate();
    assert_eq!(camera.next().await.unwrap().unwrap().frame_id, 0);
    assert_eq!(camera.ending().await.code(), Code::Unavailable);
    assert!(daemon.wait().success());
}

#[tokio::test]
async fn the_stream_command_prints_every_frame_and_annotates_a_video() {
    let daemon = Daemon::start();
    daemon.enroll("Sánchez", A).await;
    let (folder, video) = (daemon.path("frames"), daemon.path("annotated.mp4"));
    faces::write_frames(&folder, &[A, C], 20);
    std::fs::write(folder.join("20.jpg"), faces::scene(&[])).unwrap();

    for source in [vec![text(&folder), "--fps", "10", "--annotate", text(&video)], vec![text(&video)]] {
        let rows = daemon.json(&[&["stream"], &source[..]].concat());
        assert!(rows.iter().map(|row| row["frame"].as_u64().unwrap()).eq(0..21));
        let faces = rows[19]["faces"].as_array().unwrap();
        assert!(
            faces.len() == 2
                && faces.iter().all(|face| face["track"].is_u64() && face["box"]["width"].is_u64())
        );
        assert_eq!(rows[20]["faces"], serde_json::json!([]));
        if source.len() > 1 {
            assert_eq!(
                faces.iter().filter_map(|face| face["subject"].as_str()).collect::<Vec<_>>(),
                ["Sánchez"]
            );
        }
    }

    std::fs::write(folder.join("5.jpg"), "spoilt").unwrap();
    assert!(daemon.refusal(&["stream", text(&folder)]).contains("frame 5"));
}
