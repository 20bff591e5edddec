//! What a camera's state says when something is wrong.

use std::time::Duration;

use rlrc::proto::{CameraFault, CameraState, Delivery};

use super::{SnapshotCamera, listed, until_camera, until_it_sees, until_state};
use crate::rig::mock_camera::MockCamera;
use crate::rig::servers::{Broker, PASSWORD_START};
use crate::rig::video::{GROUP, H264, unit, units};
use crate::support::camera::setup;
use crate::support::faces::{self, A};
use crate::support::{Camera, Daemon, eventually, free_port};

const INTERVAL: Duration = Duration::from_millis(100);

fn corrupt_jpeg() -> Vec<u8> {
    faces::frame(&[A], 0)[..200].to_vec()
}

async fn is_failing(daemon: &Daemon, id: &str, fault: &str) -> bool {
    let series = format!(r#"rlrc_camera_failing{{gallery="default",camera="{id}",fault="{fault}"}}"#);
    daemon.metric(&series).await == Some(1.0)
}

#[tokio::test]
async fn each_fault_of_a_managed_camera_is_named_in_the_list_and_the_metrics() {
    let daemon = Daemon::start();
    let corrupt = SnapshotCamera::start(corrupt_jpeg());
    let login = format!("admin:{PASSWORD_START}");
    let sha256 = MockCamera::start(None, |request| {
        request.challenge(r#"Digest realm="camera", nonce="1", algorithm="SHA-256""#)
    });
    let page = MockCamera::start(None, |request| request.reply("200 OK", &[], b"<html>Welcome</html>"));
    let cameras = [
        ("login", corrupt.url().replace("admin:", "guest:"), "refused the user name or password"),
        ("digest", format!("rtsp://{login}@{}/", sha256.host), "choose MD5"),
        ("no_video", format!("http://{login}@{}/", page.host), "no video"),
        ("unreachable", format!("rtsp://{login}@127.0.0.1:{}/", free_port()), "cannot reach the camera"),
        ("undecodable", corrupt.url(), "frames cannot be decoded: the JPEG image is damaged"),
    ];
    for (fault, url, words) in &cameras {
        daemon.json(&["cameras", "add", fault, url]);
        let camera = until_state(&daemon, fault, CameraState::Failing).await;
        assert_eq!(camera.fault().as_str_name(), format!("CAMERA_FAULT_{}", fault.to_uppercase()));
        assert!(camera.problem.contains(words) && camera.frame_rate == 0.0, "{camera:?}");
        assert!(is_failing(&daemon, fault, fault).await, "{fault}");
    }
    let table = String::from_utf8(daemon.run(&["cameras"]).stdout).unwrap();
    assert!(cameras.iter().all(|(_, _, words)| table.contains(words)), "{table}");
    assert!(!table.contains(PASSWORD_START) && !daemon.log().contains(PASSWORD_START));

    *corrupt.picture.lock() = faces::frame(&[], 0);
    assert_eq!(until_state(&daemon, "undecodable", CameraState::Running).await.problem, "");
    assert!(!is_failing(&daemon, "undecodable", "undecodable").await);
}

#[tokio::test]
async fn neither_a_restart_nor_another_setting_tries_a_refused_password_again() {
    let mut daemon = Daemon::start();
    let camera = SnapshotCamera::start(faces::frame(&[], 0));
    daemon.json(&["cameras", "add", "door", &format!("http://admin:wrong@{}/", camera.server.host)]);
    until_state(&daemon, "door", CameraState::Failing).await;
    for rotation in ["90", "180"] {
        daemon.restart();
        daemon.json(&["cameras", "set", "door", "--rotation", rotation]);
        assert_eq!(until_state(&daemon, "door", CameraState::Failing).await.fault(), CameraFault::Login);
    }
    assert_eq!(camera.server.logins(), 1);

    daemon.json(&["cameras", "pause", "door"]);
    daemon.json(&["cameras", "resume", "door"]);
    eventually("it is tried on demand", async || (camera.server.logins() == 2).then_some(())).await;
    daemon.json(&["cameras", "set", "door", "--new-source", &camera.url()]);
    until_it_sees(&daemon, "door", &[]).await;
}

#[tokio::test]
async fn a_client_that_sends_only_corrupt_jpegs_or_video_is_failing_until_it_recovers() {
    let daemon = Daemon::start();
    let open = async |id| Camera::with(&daemon.client(), setup(id, Delivery::Live)).await.unwrap();
    let (mut jpegs, mut video) = (open("jpegs").await, open("video").await);
    let mut key_frame = units(&[], GROUP, H264, 0).remove(0);
    unit(&mut key_frame).data = vec![0, 0, 1, 0x65, 0xff, 0xff, 0xff].into();
    let failing = async || {
        video.send_frame(key_frame.clone()).await;
        assert!(jpegs.show(corrupt_jpeg()).await.error.is_some());
        // Any result is an error, and the daemon must not be kept waiting with it.
        _ = tokio::time::timeout(INTERVAL, video.next()).await;
        let cameras = listed(&daemon, &[]).await;
        (cameras.len() == 2 && cameras.iter().all(|camera| camera.state() == CameraState::Failing))
            .then_some(cameras)
    };
    for camera in eventually("both are failing", failing).await {
        assert!(camera.fault() == CameraFault::Undecodable && camera.frame_rate == 0.0, "{camera:?}");
        assert!(camera.connected && is_failing(&daemon, &camera.id, "undecodable").await);
    }

    jpegs.show(faces::frame(&[], 0)).await;
    until_state(&daemon, "jpegs", CameraState::Running).await;
    drop(video);
    until_camera(&daemon, "video", "goes", |camera| camera.state() == CameraState::Disconnected).await;
}

#[tokio::test]
#[ignore = "needs Mosquitto"]
async fn a_camera_that_turns_to_corrupt_jpegs_loses_its_name_in_mqtt() {
    let broker = Broker::start().await;
    let daemon = Daemon::with(&["--mqtt", &broker.url("mqtt")]);
    daemon.enroll("a", A).await;
    let mut subscriber = broker.subscriber(&[]);
    subscriber.line(&["/status online"]).await;
    let mut camera = Camera::with(&daemon.client(), setup("door", Delivery::Live)).await.unwrap();
    assert_eq!(camera.watch(&[A]).await, ["a"]);
    subscriber.line(&["rlrc/default/door/state", r#""people":["a"]"#]).await;

    let send = async {
        loop {
            camera.show(corrupt_jpeg()).await;
            tokio::time::sleep(INTERVAL).await;
        }
    };
    let parts = ["rlrc/default/door/state", r#""connected":true"#, r#""faces":0"#, r#""people":[]"#];
    tokio::select! {
        _ = subscriber.line(&parts) => {}
        () = send => {}
    }
}
