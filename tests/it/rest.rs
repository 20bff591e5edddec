//! Photos by raw body and multipart form, and the OpenAPI document.

use std::process::Command;

use reqwest::RequestBuilder;
use serde_json::Value;

use crate::support::daemon::http_client;
use crate::support::faces::{self, A, B, PROBE};
use crate::support::{Daemon, provided};

/// Gives a request a multipart body of these parts.
pub fn with_form(request: RequestBuilder, parts: &[(&str, &[u8])]) -> RequestBuilder {
    let mut body = Vec::new();
    for (name, content) in parts {
        body.extend(format!("--edge\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n").bytes());
        body.extend([content, &b"\r\n"[..]].concat());
    }
    body.extend(b"--edge--\r\n");
    request.header("content-type", "multipart/form-data; boundary=edge").body(body)
}

/// The status and the JSON of a request's answer.
pub async fn send(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), serde_json::from_slice(&response.bytes().await.unwrap()).unwrap_or_default())
}

fn post(daemon: &Daemon, method: &str) -> RequestBuilder {
    http_client().post(format!("{}/api/rlrc.v1.{method}", daemon.http))
}

#[tokio::test]
async fn a_photo_goes_as_the_body_or_in_a_form() {
    let daemon = Daemon::start();
    let call = |method: &str| post(&daemon, method).bearer_auth(&daemon.token);
    let [first, second, probe] = [1, 2, PROBE].map(|photo| faces::photo(A, photo));
    let parts: [(&str, &[u8]); 4] = [
        ("images", &first),
        ("subject", "Søren".as_bytes()),
        ("images", &second),
        ("metadata", br#"{"team": "IT"}"#),
    ];
    let (_, enrolled) = send(with_form(call("GalleryService/Enroll?external_id=007"), &parts)).await;
    let subject = &enrolled["subject"];
    assert!(
        subject["sampleCount"] == 2 && subject["externalId"] == "007" && subject["metadata"]["team"] == "IT",
        "{enrolled}"
    );

    let (status, raw) = send(call("RecognitionService/Identify?face=largest").body(probe.clone())).await;
    assert!(status == 200 && raw["faces"][0]["subject"] == "Søren", "{raw}");
    for name in ["image", "file"] {
        assert_eq!(send(with_form(call("RecognitionService/Identify"), &[(name, &probe)])).await.1, raw);
    }
    let large = faces::encode(&faces::canvas(900, 700, &[(B, 1, 50, 50), (A, PROBE, 700, 500)]), ".bmp");
    let verify = "RecognitionService/Verify?externalId=007&faceBox=650,450,250,250";
    assert_eq!(send(with_form(call(verify), &[("image", &large)])).await.1["accepted"], true);
    let compared =
        send(with_form(call("RecognitionService/Compare"), &[("first", &first), ("second", &probe)])).await;
    assert_eq!(compared.1["accepted"], true);

    for (request, cause) in [
        (call("RecognitionService/Identify?galery=shop").body(probe.clone()), "no field `galery`"),
        (call("RecognitionService/Identify?face=left").body(probe.clone()), "cannot be \"left\""),
        (call("RecognitionService/Identify").body("words"), "not an image"),
        (call("RecognitionService/Compare").body(probe.clone()), "multipart"),
        (
            with_form(call("RecognitionService/Identify"), &[("image", &first), ("image", &second)]),
            "one photo",
        ),
        (with_form(call("RecognitionService/Identify"), &[]), "missing"),
        (with_form(call("RecognitionService/Identify"), &[]).body("--edge\r\ncut"), "form is not valid"),
    ] {
        let (status, answer) = send(request).await;
        assert!(status == 400 && answer["message"].as_str().unwrap().contains(cause), "{cause}: {answer}");
    }
}

#[tokio::test]
async fn an_upload_needs_a_token_with_the_right() {
    let daemon = Daemon::start();
    daemon.json(&["gallery", "create", "shop"]);
    let camera = daemon.create_token("c", &["--role", "camera"]);
    let elsewhere = daemon.create_token("s", &["--role", "admin", "--gallery", "shop"]);
    let photo = faces::photo(A, 1);
    for (method, field, camera_may) in [
        ("RecognitionService/Identify", "image", true),
        ("RecognitionService/Detect", "image", true),
        ("RecognitionService/Compare", "first", true),
        ("RecognitionService/Verify", "image", false),
        ("GalleryService/Enroll", "images", false),
    ] {
        let form = || with_form(post(&daemon, method), &[(field, &photo)]);
        assert_eq!(send(form()).await.0, 401);
        assert_eq!(send(post(&daemon, method).body(photo.clone())).await.0, 401);
        assert_eq!(send(form().bearer_auth("rlrc_wrong")).await.0, 401);
        assert_eq!(send(form().bearer_auth(&elsewhere)).await.0, 403);
        assert_eq!(send(form().bearer_auth(&camera)).await.0 == 403, !camera_may, "{method}");
    }
}

#[tokio::test]
async fn schemathesis_finds_no_fault_against_the_openapi_document() {
    let daemon = Daemon::start();
    daemon.enroll("a", A).await;
    let (status, document) = daemon.get("/openapi.json").await;
    let document: Value = serde_json::from_str(&document).unwrap();
    let identify = &document["paths"]["/api/rlrc.v1.RecognitionService/Identify"]["post"];
    assert!(status == 200 && identify["description"].as_str().unwrap().starts_with("Names the faces"));
    assert_eq!(identify["requestBody"]["content"].as_object().unwrap().len(), 3);

    let examples = crate::support::amount("RLRC_TEST_EXAMPLES", 10).to_string();
    let mut run = Command::new(provided("RLRC_TEST_PYTHON").with_file_name("schemathesis"));
    run.current_dir(daemon.path(""))
        .env("NO_PROXY", "*")
        .args(["run", &format!("{}/openapi.json", daemon.http)]);
    run.args([
        "--header",
        &format!("Authorization: Bearer {}", daemon.token),
        "--seed",
        "1",
        "--max-examples",
        &examples,
    ]);
    run.args([
        "--phases",
        "examples,fuzzing",
        "--checks",
        "not_a_server_error,response_schema_conformance,content_type_conformance",
    ]);
    let output = run.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}
