//! Telling somebody who is at the door: the `unknown` event, pictures, and Home Assistant's entities.

use std::time::Duration;

use rlrc::proto::{Delivery, Frame};
use serde_json::{Value, json};

use crate::identities::blurred;
use crate::rig::Process;
use crate::rig::process::output_of;
use crate::rig::receiver::Receiver;
use crate::rig::servers::{Broker, Rtsp};
use crate::rig::video::ffmpeg;
use crate::support::camera::setup;
use crate::support::faces::{self, A, B, C};
use crate::support::{Camera, Daemon, shared, text};

/// Stands for the daemon's address in links. The tests put the real one in its place, and never call this.
const PUBLIC_URL: &str = "https://rlrc.invalid";

async fn live_camera(daemon: &Daemon) -> Camera {
    Camera::with(&daemon.client(), setup("door", Delivery::Live)).await.unwrap()
}

/// Shows an empty scene for long enough that every track ends.
async fn empty_the_scene(camera: &mut Camera) {
    for _ in 0..6 {
        camera.sent += 4;
        camera
            .send_frame(Frame::encoded(
                camera.sent,
                Duration::from_millis(100 * camera.sent),
                faces::scene(&[]),
            ))
            .await;
        camera.next().await.unwrap();
    }
}

fn of_kind<'a>(events: &'a [Value], kind: &str) -> Vec<&'a Value> {
    events.iter().filter(|event| event["kind"] == kind).collect()
}

fn path_of(event: &Value) -> &str {
    event["picture_url"].as_str().unwrap().strip_prefix(PUBLIC_URL).unwrap()
}

#[tokio::test]
async fn a_stranger_is_announced_once_a_visit_and_events_carry_ids() {
    let mut receiver = Receiver::start().await;
    receiver.status.send_replace(Some(204));
    let daemon = Daemon::with(&receiver.flags());
    daemon.enroll("Ann", A).await;
    let mut printed = Process::start(&mut daemon.command(&["events", "--json"]));
    printed.line(&["Watching"]).await;
    let mut camera = live_camera(&daemon).await;
    for people in [&[A, B][..], &[A, B], &[C]] {
        camera.watch(people).await;
        camera.watch(people).await;
        empty_the_scene(&mut camera).await;
    }
    drop(camera);
    let events = receiver.accepted_until("camera_disconnected").await;
    let (visits, ann) = (daemon.json(&["history"]), daemon.json(&["subjects", "list"]).remove(0));
    let of_ann = visits.iter().find(|visit| visit["subject"] == "Ann").unwrap();
    assert_eq!((of_kind(&events, "appeared").len(), visits.len()), (5, 3));

    let told = |kind| {
        json!(Vec::from_iter(
            of_kind(&events, kind).iter().map(|event| json!([event["subject_id"], event["repeat"]]))
        ))
    };
    assert_eq!(told("identified"), json!([[ann["id"], false], [ann["id"], true]]));
    assert_eq!(told("unknown"), json!([[null, false], [null, true]]), "the second falls within the cooldown");
    assert!(of_kind(&events, "identified").iter().all(|event| event["visit_id"] == of_ann["id"]));
    assert_eq!(of_kind(&events, "unknown")[1]["visit_id"], visits[0]["id"]);
    assert!(events.iter().all(|event| event["picture_url"].is_null()), "pictures are off");
    assert_eq!(daemon.get(&format!("/pictures/{}", of_ann["id"])).await.0, 404);

    let mut row = printed.row(&[r#""kind":"unknown""#]).await;
    row.as_object_mut().unwrap().remove("cursor");
    assert_eq!(&row, of_kind(&events, "unknown")[0]);
}

#[tokio::test]
async fn nobody_is_announced_as_unknown_who_is_named_moments_later_or_briefly_in_doubt() {
    let mut receiver = Receiver::start().await;
    receiver.status.send_replace(Some(204));
    let daemon = Daemon::with(&receiver.flags());
    daemon.enroll("Ann", A).await;
    let mut camera = live_camera(&daemon).await;
    let blur = faces::jpeg(&blurred(&faces::canvas(640, 480, &[(A, faces::PROBE, 70, 160)]), 5.0));
    for _ in 0..2 {
        for _ in 0..20 {
            camera.show(blur.clone()).await;
        }
        camera.watch(&[A]).await;
        assert_eq!(camera.watch(&[A]).await, ["Ann"]);
    }
    empty_the_scene(&mut camera).await;

    // This face is called unknown, and has a name within the second.
    let mut states = Vec::new();
    for _ in 0..7 {
        states
            .extend(camera.show(faces::frame(&[B], camera.sent)).await.faces.iter().map(|face| face.state()));
    }
    assert!(states.contains(&rlrc::proto::FaceState::Unknown), "{states:?}");
    daemon.enroll("Bob", B).await;
    camera.watch(&[B]).await;
    assert_eq!(camera.watch(&[B]).await, ["Bob"]);
    drop(camera);
    let events = receiver.accepted_until("camera_disconnected").await;
    assert_eq!(of_kind(&events, "unknown"), Vec::<&Value>::new());
}

#[tokio::test]
async fn a_link_opens_one_picture_until_that_is_erased() {
    let mut receiver = Receiver::start().await;
    receiver.status.send_replace(Some(204));
    let mut daemon = Daemon::with(&[&receiver.flags()[..], &["--picture-url", PUBLIC_URL]].concat());
    daemon.enroll("Ann", A).await;
    let mut camera = live_camera(&daemon).await;
    camera.watch(&[A, B]).await;
    camera.watch(&[A, B]).await;
    // The event is there after two seconds of frames, with the face still in view.
    let events = receiver.accepted_until("unknown").await;
    let (ann, stranger) = (of_kind(&events, "identified")[0], of_kind(&events, "unknown")[0]);
    let client = crate::support::daemon::http_client();
    let picture = client.get(format!("{}{}", daemon.http, path_of(ann))).send().await.unwrap();
    assert_eq!(picture.headers()["content-type"], "image/jpeg");
    assert_eq!(daemon.identify(picture.bytes().await.unwrap().into()).await.unwrap()[0].subject, "Ann");

    let [anns_id, strangers_id] = [ann, stranger].map(|event| event["visit_id"].to_string());
    for forged in [
        path_of(ann).replace(&anns_id, &strangers_id),
        path_of(ann).replace("expires=", "expires=1"),
        format!("/pictures/{anns_id}"),
    ] {
        assert_eq!(daemon.get(&forged).await.0, 404, "{forged}");
    }
    daemon.json(&["subjects", "delete", "Ann"]);
    assert_eq!(daemon.get(path_of(ann)).await.0, 404);
    daemon.json(&["history"]);
    daemon.restart();
    assert_eq!(daemon.get(path_of(stranger)).await.0, 200);
    daemon.json(&["history", "delete", &strangers_id]);
    assert_eq!(daemon.get(path_of(stranger)).await.0, 404);
    assert!(Daemon::try_with(&["--picture-url", "rlrc.lan:8551"]).err().unwrap().contains("https://HOST"));
}

#[tokio::test]
#[ignore = "needs Mosquitto"]
async fn home_assistant_gets_a_stranger_sensor_and_an_entity_that_goes_with_its_person() {
    let broker = Broker::start().await;
    let daemon = Daemon::with(&["--mqtt", &broker.url("mqtt"), "--mqtt-last-seen"]);
    let mut subscriber = broker.subscriber(&[]);
    subscriber.line(&["/status online"]).await;
    daemon.enroll("Ann {{ 7*7 }}", A).await;
    let announced = subscriber.line(&["/last_seen/config", "Ann"]).await;
    let (topic, entity) = announced.split_once(' ').unwrap();
    let entity: Value = serde_json::from_str(entity).unwrap();
    assert_eq!(
        (&entity["device"]["name"], &entity["value_template"]),
        (&json!("Ann {{ 7*7 }}"), &json!("{{ value_json.time }}"))
    );

    let mut camera = live_camera(&daemon).await;
    // The stranger's return is the same visit, with no event, and still turns the sensor on.
    for _ in 0..2 {
        camera.watch(&[B]).await;
        camera.watch(&[B]).await;
        subscriber.line(&["door/state", r#""strangers":1"#]).await;
        empty_the_scene(&mut camera).await;
        subscriber.line(&["door/state", r#""strangers":0"#]).await;
    }
    camera.watch(&[A]).await;
    let state = format!("{} {{", entity["state_topic"].as_str().unwrap());
    assert_eq!(subscriber.row(&[&state]).await["camera"], "door");
    let retained = broker.retained().await;
    assert!(
        retained.contains("/stranger/config") && !retained.contains("Ann") && !retained.contains("/image/")
    );
    assert!(!subscriber.printed().contains("door/picture"), "pictures are off");

    daemon.json(&["subjects", "delete", "Ann {{ 7*7 }}"]);
    subscriber.line(&[&format!("{topic} (null)")]).await;
}

#[tokio::test]
#[ignore = "needs ../shared, MediaMTX and Mosquitto"]
async fn a_looped_stranger_on_rtsp_gives_one_event_with_a_picture_and_a_signer_gives_none() {
    let broker = Broker::start().await;
    let daemon =
        Daemon::with(&["--mqtt", &broker.url("mqtt"), "--mqtt-pictures", "--picture-url", PUBLIC_URL]);
    let signer = |clip: &str| shared(&format!("data/clips/signers/{clip}.mkv"));
    daemon.json(&["enroll", "a", text(&signer("a/again")), "--face", "largest"]);
    let clips = [("signer", "a/yes"), ("stranger", "c/book")].map(|(camera, clip)| {
        let (file, camera_like) = (
            daemon.path(&format!("{camera}.mp4")),
            "-an -c:v libx264 -preset veryfast -crf 20 -g 30 -pix_fmt yuv420p",
        );
        output_of(ffmpeg().arg("-i").arg(signer(clip)).args(camera_like.split(' ')).arg(&file));
        file
    });
    let server = Rtsp::start(&clips).await;
    let mut subscriber = broker.subscriber(&["-F", "%t %p", "-T", "rlrc/+/+/picture"]);
    let mut pictures = broker.subscriber(&["-F", "%t %x"]);
    subscriber.line(&["/status online"]).await;
    pictures.line(&["/status"]).await;

    let mut cameras = ["signer", "stranger"].map(|id| {
        Process::start(&mut daemon.command(&["stream", &server.url(id), "--camera", id, "--json"]))
    });
    let appeared = subscriber.row(&["stranger/event {", "appeared"]).await;
    let unknown = subscriber.row(&["stranger/event {", r#""kind":"unknown""#]).await;
    let time = |event: &Value| humantime::parse_rfc3339(event["time"].as_str().unwrap()).unwrap();
    let delay = time(&unknown).duration_since(time(&appeared)).unwrap();
    println!("the event came {delay:?} after the face");
    pictures.line(&["rlrc/default/stranger/picture ffd8"]).await;
    assert_eq!(daemon.get(path_of(&unknown)).await.0, 200);

    // Each clip lasts two or three seconds, so this is several loops.
    for camera in &mut cameras {
        for _ in 0..240 {
            camera.line(&["faces"]).await;
        }
    }
    drop(cameras);
    for _ in 0..2 {
        subscriber.line(&["/event {", "camera_disconnected\","]).await;
    }
    let printed = subscriber.printed();
    let count = |kind: &str| {
        printed
            .lines()
            .filter(|line| line.contains("/event {") && line.contains(&format!("\"kind\":\"{kind}\"")))
            .count()
    };
    assert!(count("unknown") == 1 && count("identified") >= 1, "{printed}");
    assert_eq!(daemon.json(&["history"]).len(), 2);
    assert!(
        broker.retained().await.contains("rlrc/default/stranger/picture\""),
        "the image entity is announced"
    );
}
