//! Adding, testing, changing, storing and removing cameras.

use rlrc::proto::{CameraState, Delivery};
use rlrc::store::backup::{BackupDecoder, BackupEncoder};
use rlrc::store::rows::Record;
use serde_json::{Value, json};
use tonic::Code;

use super::{SnapshotCamera, listed, until_it_sees, until_state};
use crate::rig::project;
use crate::rig::servers::{PASSWORD, PASSWORD_START};
use crate::support::camera::setup;
use crate::support::daemon::http_client;
use crate::support::faces::{self, A, B};
use crate::support::postgres::on_both_databases;
use crate::support::{Camera, Daemon, assert_refused, eventually, free_port, text};

on_both_databases!(
    a_camera_is_changed_paused_removed_and_restored_and_its_password_stays_secret,
    a_camera_goes_with_its_gallery_and_outlasts_a_restore_that_does_not_know_it,
);

/// The answer to a call of the JSON API.
async fn call(daemon: &Daemon, method: &str, request: Value) -> String {
    let post = http_client().post(format!("{}/api/rlrc.v1.{method}", daemon.http)).bearer_auth(&daemon.token);
    let post = post.header("content-type", "application/json").body(request.to_string());
    post.send().await.unwrap().text().await.unwrap()
}

fn ids(daemon: &Daemon) -> Vec<String> {
    let id = |row: &Value| format!("{}/{}", row["gallery"], row["camera"]).replace('"', "");
    daemon.json(&["cameras"]).iter().map(id).collect()
}

fn is_on_disk(daemon: &Daemon, secret: &str) -> bool {
    let mut files = daemon.path("data").read_dir().unwrap().map(|file| file.unwrap().path());
    files.any(|file| memchr::memmem::find(&std::fs::read(file).unwrap(), secret.as_bytes()).is_some())
}

async fn a_camera_is_changed_paused_removed_and_restored_and_its_password_stays_secret(daemon: Daemon) {
    daemon.enroll("a", A).await;
    daemon.enroll("b", B).await;
    let camera = SnapshotCamera::start(faces::frame(&[A, B], 0));
    let mut printed = daemon.json(&["cameras", "add", "door", &camera.url(), "--snapshot-rate", "5"]);
    until_it_sees(&daemon, "door", &["a", "b"]).await;
    printed.extend(daemon.json(&["cameras"]));
    assert_eq!(json!([printed[1]["camera"], printed[1]["connected"]]), json!(["door", true]));
    assert!(daemon.refusal(&["cameras", "add", "door", &camera.url()]).contains("already a managed camera"));

    // Neither change needs the password, and the second leaves the first as it is.
    printed.extend(daemon.json(&["cameras", "set", "door", "--zone", "0,0,0.33,1"]));
    let change = json!({ "id": "door", "settings": { "minFace": 40 } });
    let changed = call(&daemon, "CameraService/UpdateCamera", change).await;
    until_it_sees(&daemon, "door", &["a"]).await;
    let shown = daemon.json(&["cameras", "show", "door"]).remove(0);
    assert_eq!(
        json!([shown["address"], shown["zones"], shown["min_face"], shown["snapshot_rate"]]),
        json!([format!("http://{}", camera.server.host), [[0.0, 0.0, 0.33, 1.0]], 40, 5.0])
    );

    let paused = daemon.json(&["cameras", "pause", "door"]).remove(0);
    assert!(paused["state"] == "paused" && paused["connected"] == false);
    let series = r#"rlrc_camera_connected{gallery="default",camera="door"}"#;
    eventually("it stops", async || (daemon.metric("rlrc_open_streams").await == Some(0.0)).then_some(()))
        .await;
    assert_eq!(daemon.metric(series).await, None);
    printed.extend(daemon.json(&["cameras", "resume", "door"]));
    until_it_sees(&daemon, "door", &["a"]).await;
    assert_eq!(daemon.metric(series).await, Some(1.0));

    let backup = daemon.path("site.rlrc");
    daemon.json(&["backup", text(&backup)]);
    assert_eq!(is_on_disk(&daemon, PASSWORD_START), daemon.flags.is_empty());
    daemon.json(&["cameras", "remove", "door"]);
    assert!(ids(&daemon).is_empty() && !is_on_disk(&daemon, PASSWORD_START));
    assert!(daemon.refusal(&["cameras", "remove", "door"]).contains("there is no managed camera"));
    daemon.json(&["restore", text(&backup), "--replace"]);
    until_it_sees(&daemon, "door", &["a"]).await;
    daemon.json(&["cameras", "set", "door", "--reset", "zones"]);
    until_it_sees(&daemon, "door", &["a", "b"]).await;

    let audit = daemon.json(&["audit"]);
    for action in ["add-camera", "update-camera", "remove-camera"] {
        assert!(audit.iter().any(|entry| entry["action"] == action && entry["target"] == "door"), "{action}");
    }
    let stored = call(&daemon, "CameraService/ListManagedCameras", json!({})).await;
    assert!(changed.contains(&camera.server.host) && stored.contains(&camera.server.host));
    let metrics = daemon.get("/metrics").await.1;
    for seen in [json!([printed, shown, audit]).to_string(), changed, stored, daemon.log(), metrics] {
        assert!(!seen.contains(PASSWORD_START), "{seen}");
    }
}

async fn a_camera_goes_with_its_gallery_and_outlasts_a_restore_that_does_not_know_it(daemon: Daemon) {
    let camera = SnapshotCamera::start(faces::frame(&[], 0));
    let url = camera.url();
    for gallery in ["lab", "shed", "yard"] {
        daemon.json(&["gallery", "create", gallery]);
        daemon.json(&["cameras", "add", gallery, &url, "--gallery", gallery]);
    }
    let viewer = daemon.create_token("yard", &["--role", "viewer", "--gallery", "yard"]);
    assert_eq!(daemon.json(&["cameras", "--token", &viewer]).len(), 1);
    assert!(daemon.refusal(&["gallery", "delete", "shed"]).contains("runs 1 of the gallery's cameras"));
    daemon.json(&["gallery", "delete", "shed", "--force"]);
    daemon.json(&["gallery", "create", "shed"]);
    assert_eq!(ids(&daemon), ["lab/lab", "yard/yard"]);

    // This backup is from before there were managed cameras. It has a gallery "lab", and none named "yard".
    daemon.json(&["restore", text(&project("tests/formats/2.rlrc"))]);
    assert_eq!(ids(&daemon), ["lab/lab"]);
    until_state(&daemon, "lab", CameraState::Running).await;
    // Its default gallery was enrolled with MobileFaceNet, which the installed pack may lack.
    daemon.json(&["gallery", "refit"]);
    daemon.json(&["cameras", "set", "lab", "--new-gallery", "default"]);
    until_state(&daemon, "lab", CameraState::Running).await;
    assert_eq!(ids(&daemon), ["default/lab"]);
    assert_eq!(daemon.metric("rlrc_open_streams").await, Some(1.0));
}

#[tokio::test]
async fn a_stored_password_goes_to_no_other_server() {
    let daemon = Daemon::start();
    let (own, other) =
        (SnapshotCamera::start(faces::frame(&[], 0)), SnapshotCamera::start(faces::frame(&[], 0)));
    let password = daemon.path("password");
    std::fs::write(&password, format!("{PASSWORD}\n")).unwrap();
    let login = ["--user", "admin", "--password-file", text(&password)];
    daemon.json(
        &[&["cameras", "add", "door", &format!("http://{}/main", own.server.host)][..], &login].concat(),
    );
    until_state(&daemon, "door", CameraState::Running).await;
    daemon.json(&["cameras", "set", "door", "--new-source", &format!("http://{}/sub", own.server.host)]);
    until_state(&daemon, "door", CameraState::Running).await;

    let elsewhere = format!("http://{}/sub", other.server.host);
    let test = json!({ "id": "door", "settings": { "source": elsewhere } });
    assert!(call(&daemon, "CameraService/TestCamera", test).await.contains("CAMERA_FAULT_LOGIN"));
    daemon.json(&["cameras", "set", "door", "--new-source", &elsewhere]);
    until_state(&daemon, "door", CameraState::Failing).await;
    assert!(other.server.logins() == 0 && !other.server.requests().is_empty());

    daemon.json(&[&["cameras", "set", "door"][..], &login].concat());
    until_state(&daemon, "door", CameraState::Running).await;
}

#[tokio::test]
async fn a_test_gives_an_upright_picture_or_the_reason_and_stores_nothing() {
    let daemon = Daemon::start();
    daemon.enroll("a", A).await;
    let (camera, picture) = (SnapshotCamera::start(faces::frame(&[A], 0)), daemon.path("test.jpg"));
    let tested = daemon.json(&["cameras", "test", &camera.url(), "--save", text(&picture)]);
    assert_eq!(tested, [json!({ "width": 640, "height": 480 })]);
    assert_eq!(daemon.identify(std::fs::read(&picture).unwrap()).await.unwrap()[0].subject, "a");
    assert!(ids(&daemon).is_empty() && !is_on_disk(&daemon, PASSWORD_START));

    // Running or paused, a stored camera is tested with the request's settings over its own.
    daemon.json(&["cameras", "add", "door", &camera.url()]);
    until_state(&daemon, "door", CameraState::Running).await;
    for _ in 0..2 {
        let turned = daemon.json(&["cameras", "test", "door", "--rotation", "90"]);
        assert_eq!(turned, [json!({ "width": 480, "height": 640 })]);
        daemon.json(&["cameras", "pause", "door"]);
    }
    assert_eq!(daemon.json(&["cameras", "show"])[0]["rotation"], Value::Null);

    camera.picture.lock().truncate(200);
    for (tested, cause) in [
        ("door".to_owned(), "frames cannot be decoded"),
        (camera.url().replace("admin:", "guest:"), "refused the user name or password"),
        (format!("rtsp://admin:{PASSWORD_START}@127.0.0.1:{}/", free_port()), "cannot reach the camera"),
        ("/dev/v4l/by-id/absent".to_owned(), "cannot open the video device"),
        ("hall".to_owned(), "there is no managed camera"),
    ] {
        let refusal = daemon.refusal(&["cameras", "test", &tested]);
        assert!(refusal.contains(cause) && !refusal.contains(PASSWORD_START), "{refusal}");
    }
}

#[tokio::test]
async fn a_file_or_a_mistake_is_refused_without_the_password() {
    let daemon = Daemon::start();
    let url = format!("rtsp://admin:{PASSWORD_START}@127.0.0.1:{}/live", free_port());
    let file = daemon.path("face.jpg");
    std::fs::write(&file, faces::frame(&[A], 0)).unwrap();
    let (as_url, too_long) = (format!("file://{}", text(&file)), format!("{url}{}", "x".repeat(3000)));
    for (arguments, cause) in [
        (&["door", text(&file)][..], "a camera is a URL"),
        (&["door", &as_url], "a camera is a URL"),
        (&["door", &format!("/dev/v4l/by-id/../../..{}", text(&file))], "a camera is a URL"),
        (&[&url, "door"], "the camera id is a URL"),
        (&["door", &url.replace("@127", "/x@127")], "write / as %2F"),
        (&["door", &too_long], "the limit is 2048"),
        (&["door", &url, "--rotation", "45"], "the rotation is 45"),
        (&["door", &url, "--rtsp-transport", "quic"], "rtsp-transport"),
        (&["door", &url, "--gallery", "absent"], "there is no gallery"),
        (&["door", "/dev/v4l/by-id/absent", "--user", "admin"], "a device takes no user"),
    ] {
        let refusal = daemon.refusal(&[&["cameras", "add"], arguments].concat());
        assert!(refusal.contains(cause) && !refusal.contains(PASSWORD_START), "{refusal}");
    }
    assert!(ids(&daemon).is_empty());

    // Nor can a backup bring in a file as a camera.
    let backup = daemon.path("site.rlrc");
    daemon.json(&["cameras", "add", "door", &url]);
    daemon.json(&["backup", text(&backup)]);
    let mut forged = BackupEncoder::default();
    for mut record in BackupDecoder::default().push(&std::fs::read(&backup).unwrap()).unwrap() {
        if let Record::Camera(camera) = &mut record {
            camera.source = as_url.clone();
        }
        forged.push(record);
    }
    std::fs::write(&backup, forged.finish()).unwrap();
    assert!(daemon.refusal(&["restore", text(&backup)]).contains("a record is not valid"));
}

#[tokio::test]
async fn an_imported_camera_takes_its_id_from_a_client_until_it_is_removed() {
    let daemon = Daemon::with(&["--max-stream-age", "100ms"]);
    let open = async || Camera::with(&daemon.client(), setup("door", Delivery::Complete)).await.unwrap();
    let mut client = open().await;
    client.show(faces::frame(&[], 0)).await;

    let camera = SnapshotCamera::start(faces::frame(&[], 0));
    let url = camera.url();
    let file = format!(
        "[[camera]]\nid = 'door'\nsource = '{url}'\nrotation = 180\nmin-face = 50\nliveness = 'off'\n\
         ignore = [[0, 0, 0.5, 0.5]]\nevery-frame = true\npixel-aspect = 1.5\nsnapshot-rate = 10\n"
    );
    std::fs::write(daemon.path("cameras.toml"), file).unwrap();
    daemon.json(&["cameras", "import", text(&daemon.path("cameras.toml"))]);
    let shown = daemon.json(&["cameras", "show"]).remove(0);
    let keys = ["rotation", "min_face", "liveness", "ignore", "every_frame", "pixel_aspect"];
    assert_eq!(
        json!(keys.map(|key| &shown[key])),
        json!([180, 50, "off", [[0.0, 0.0, 0.5, 0.5]], true, "1.5"])
    );

    assert_eq!(client.ending().await.code(), Code::AlreadyExists);
    assert_refused(open().await.next().await, Code::AlreadyExists, "runs a camera \"door\" itself");
    until_state(&daemon, "door", CameraState::Running).await;
    assert_eq!(listed(&daemon, &[]).await.len(), 1);
    // The limit on a stream's age is for spreading clients, and does not cut the daemon's own.
    super::until_camera(&daemon, "door", "goes on", |camera| camera.frames_processed > 10).await;
    assert!(!daemon.log().contains("\"fault\""), "{}", daemon.log());

    daemon.json(&["cameras", "remove", "door"]);
    assert!(open().await.show(faces::frame(&[], 0)).await.error.is_none());
}
