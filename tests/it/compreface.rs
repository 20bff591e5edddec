//! CompreFace's API, as its own SDK and Double Take call it.

use std::process::Command;

use reqwest::{Method, RequestBuilder};
use serde_json::json;

use crate::people::photo_file;
use crate::rest::{send, with_form};
use crate::rig::process::output_of;
use crate::rig::project;
use crate::support::daemon::http_client;
use crate::support::faces::{self, A, B, PROBE};
use crate::support::{Daemon, provided};

fn request(daemon: &Daemon, method: Method, path: &str) -> RequestBuilder {
    http_client().request(method, format!("{}/api/v1/{path}", daemon.http))
}

#[test]
fn the_stock_sdk_passes_every_call() {
    let daemon = Daemon::start();
    let photos =
        [(A, 1), (A, 2), (A, PROBE), (B, 1)].map(|(person, photo)| photo_file(&daemon, person, photo));
    let mut script = Command::new(provided("RLRC_TEST_PYTHON"));
    script.arg(project("tests/oracles/compreface_calls.py")).args([&daemon.http, &daemon.token]).args(photos);
    assert_eq!(output_of(script.env("NO_PROXY", "*")).trim(), "passed");
}

#[tokio::test]
async fn double_take_trains_recognises_and_removes_in_its_tokens_gallery() {
    let daemon = Daemon::start();
    daemon.json(&["gallery", "create", "home"]);
    let key = daemon.create_token("double-take", &["--role", "admin", "--gallery", "home"]);
    let call = |method, path: &str| request(&daemon, method, path).header("x-api-key", &key);
    let upload = async |path: &str, photo: Vec<u8>| {
        send(with_form(call(Method::POST, path), &[("file", &photo)])).await
    };
    let (train, recognize) = (
        "recognition/faces?subject=ann+lee",
        "recognition/recognize?face_plugins=undefined&det_prob_threshold=0.8",
    );

    // It removes a person before it first trains them.
    assert_eq!(send(call(Method::DELETE, train)).await, (200, json!({ "deleted": 0 })));
    for photo in 1..=3 {
        assert_eq!(upload(train, faces::photo(A, photo)).await.1["subject"], "ann lee");
    }
    assert_eq!(daemon.subjects().await, []);
    let two = faces::scene(&[(A, PROBE, 60, 160), (B, PROBE, 400, 160)]);
    let found = upload(recognize, two.clone()).await.1;
    assert_eq!(found["result"].as_array().unwrap().len(), 2);
    for face in found["result"].as_array().unwrap() {
        if face["box"]["x_max"].as_i64().unwrap() < 300 {
            let subject = &face["subjects"][0];
            assert!(
                subject["subject"] == "ann lee"
                    && (0.95..=1.0).contains(&subject["similarity"].as_f64().unwrap())
            );
        } else {
            assert_eq!(face["subjects"], json!([]));
        }
    }
    for (path, photo, code, cause) in [
        (recognize, faces::scene(&[]), 28, "no face"),
        (train, faces::scene(&[]), 28, "no face"),
        (train, two, 31, "2 faces"),
        (train, faces::photo(B, 1), 36, "does not look like"),
        (recognize, b"words".to_vec(), 21, "not an image"),
        ("recognition/faces", faces::photo(A, 4), 33, "subject"),
        ("verification/verify", faces::photo(A, 4), 34, "source_image"),
        ("recognition/recognize?face_plugins=landmarks,age", faces::photo(A, 4), 36, "no `age` plug-in"),
    ] {
        let (status, answer) = upload(path, photo).await;
        assert!(
            status == 400 && answer["code"] == code && answer["message"].as_str().unwrap().contains(cause),
            "{path}: {answer}"
        );
    }
    assert_eq!(send(call(Method::DELETE, train)).await, (200, json!({ "deleted": 3 })));
    assert_eq!(upload(recognize, faces::photo(A, PROBE)).await.1["result"][0]["subjects"], json!([]));
}

#[tokio::test]
async fn every_route_refuses_a_missing_wrong_or_weak_token() {
    let daemon = Daemon::start();
    daemon.enroll("a", A).await;
    daemon.json(&["gallery", "create", "shop"]);
    let [camera, viewer] = ["camera", "viewer"].map(|role| daemon.create_token(role, &["--role", role]));
    let elsewhere = daemon.create_token("s", &["--role", "admin", "--gallery", "shop"]);
    let listed =
        send(request(&daemon, Method::GET, "recognition/faces").header("x-api-key", &viewer)).await.1;
    let (id, before) = (listed["faces"][0]["image_id"].as_str().unwrap(), daemon.subjects().await);
    let photo = faces::photo(A, PROBE);
    let call = |method: &str, path: &str| {
        let parts = ["file", "source_image", "target_image"].map(|name| (name, &photo[..]));
        with_form(request(&daemon, method.parse().unwrap(), &path.replace("ID", id)), &parts)
    };
    for (method, path, allowed) in [
        ("GET", "recognition/subjects/", "viewer"),
        ("POST", "recognition/subjects", ""),
        ("DELETE", "recognition/subjects", ""),
        ("PUT", "recognition/subjects/a", ""),
        ("DELETE", "recognition/subjects/a", ""),
        ("GET", "recognition/faces", "viewer"),
        ("POST", "recognition/faces?subject=a", ""),
        ("DELETE", "recognition/faces", ""),
        ("POST", "recognition/faces/delete", ""),
        ("DELETE", "recognition/faces/ID", ""),
        ("GET", "recognition/faces/ID/img", "viewer"),
        ("POST", "recognition/faces/ID/verify", "viewer"),
        ("POST", "recognition/recognize", "camera viewer"),
        ("POST", "recognition/recognize?face_plugins=calculator", ""),
        ("POST", "detection/detect", "camera viewer"),
        ("POST", "detection/detect?face_plugins=calculator", ""),
        ("POST", "verification/verify", "camera viewer"),
        ("POST", "verification/verify?face_plugins=calculator", ""),
    ] {
        let (missing, wrong) =
            (send(call(method, path)).await, send(call(method, path).header("x-api-key", "wrong")).await);
        assert!(
            missing.0 == 401 && missing.1["code"] == 20 && wrong.0 == 401 && wrong.1["code"] == 10,
            "{path}"
        );
        for (role, key) in [("camera", &camera), ("viewer", &viewer)] {
            let status = send(call(method, path).header("x-api-key", key)).await.0;
            assert_eq!(status, if allowed.contains(role) { 200 } else { 403 }, "{method} {path} as {role}");
        }
    }
    for (key, status, has_picture) in
        [("wrong", 401, false), (&camera, 403, false), (&elsewhere, 200, false), (&viewer, 200, true)]
    {
        let response =
            request(&daemon, Method::GET, &format!("static/{key}/images/{id}")).send().await.unwrap();
        assert_eq!(
            (response.status().as_u16(), response.bytes().await.unwrap().starts_with(b"\xff\xd8")),
            (status, has_picture)
        );
    }
    assert_eq!(send(call("DELETE", "recognition/faces/ID").header("x-api-key", &elsewhere)).await.0, 404);
    assert_eq!(daemon.subjects().await, before);
}
