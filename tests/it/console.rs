//! The web console, and the JSON API behind it.

use std::path::Path;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::{RequestBuilder, Response};
use rlrc::proto::{LARGEST_REQUEST, LARGEST_UPLOAD};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::support::daemon::http_client;
use crate::support::faces::{self, A};
use crate::support::{Camera, Daemon, WAIT_TIMEOUT};

const LIST_SUBJECTS: &str = "GalleryService/ListSubjects";
const LIST_GALLERIES: &str = "GalleryService/ListGalleries";
const LIST_EVENTS: &str = "EventsService/ListEvents";
const CREATE_SESSION: &str = "AccessService/CreateSession";
const IDENTIFY: &str = "RecognitionService/Identify";

fn post(daemon: &Daemon, method: &str) -> RequestBuilder {
    http_client().post(format!("{}/api/rlrc.v1.{method}", daemon.http)).timeout(WAIT_TIMEOUT)
}

fn request(daemon: &Daemon, secret: &str, method: &str, body: impl ToString) -> RequestBuilder {
    post(daemon, method).bearer_auth(secret).header("content-type", "application/json").body(body.to_string())
}

async fn send(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), serde_json::from_slice(&response.bytes().await.unwrap()).unwrap())
}

async fn call(daemon: &Daemon, secret: &str, method: &str, body: impl ToString) -> (u16, Value) {
    send(request(daemon, secret, method, body)).await
}

async fn start_session(daemon: &Daemon, secret: &str) -> String {
    let (status, session) = call(daemon, secret, CREATE_SESSION, "{}").await;
    assert_eq!(status, 200, "{session}");
    session["secret"].as_str().unwrap().to_owned()
}

fn image(person: u32, photo: u32) -> Value {
    json!({ "encoded": STANDARD.encode(faces::photo(person, photo)) })
}

/// The next line of a streamed response.
async fn next_line(response: &mut Response, unread: &mut String) -> Option<Value> {
    while !unread.contains('\n') {
        unread.push_str(std::str::from_utf8(&response.chunk().await.unwrap()?).unwrap());
    }
    let rest = unread.split_off(unread.find('\n')? + 1);
    Some(serde_json::from_str(&std::mem::replace(unread, rest)).unwrap())
}

#[tokio::test]
async fn enrols_and_identifies_in_json() {
    let daemon = Daemon::start();
    let name = "<b>\"李雷\"</b>\\";
    let enroll = json!({ "subject": name, "images": Vec::from_iter((1..=5).map(|photo| image(A, photo))) });
    let (status, enrolled) = call(&daemon, &daemon.token, "GalleryService/Enroll", enroll).await;
    assert_eq!((status, &enrolled["verdicts"][0]["outcome"]), (200, &json!("OUTCOME_ACCEPTED")));
    assert_eq!(daemon.name_of(A).await, name);

    let (_, found) = call(&daemon, &daemon.token, IDENTIFY, json!({ "image": image(A, faces::PROBE) })).await;
    assert_eq!(found["faces"][0]["subject"], name);
    let (_, listed) = call(&daemon, &daemon.token, LIST_SUBJECTS, r#"{"query": "nobody"}"#).await;
    assert_eq!(listed, json!({ "subjects": [], "nextPageToken": "", "totalSize": "0" }));
}

#[tokio::test]
async fn failures_have_a_status_a_code_and_a_cause() {
    let daemon = Daemon::start();
    let long_key = json!({ "k".repeat(1 << 20): 1 }).to_string();
    let many_values = json!({ "images": vec![json!({}); 100_000] }).to_string();
    let over_as_protobuf = json!({ "query": "q".repeat(LARGEST_REQUEST) }).to_string();
    for (method, body, status, code, cause) in [
        ("GalleryService/GetSubject", r#"{"subject": "Sánchez"}"#, 404, 5, "no subject \"Sánchez\""),
        ("GalleryService/CreateGallery", r#"{"gallery": "default"}"#, 409, 6, "already"),
        ("GalleryService/Missing", "{}", 404, 5, "no method"),
        ("RecognitionService/Recognize", "{}", 501, 12, "over gRPC"),
        (LIST_SUBJECTS, "", 400, 3, "not valid"),
        (LIST_SUBJECTS, "{} {}", 400, 3, "trailing characters"),
        (LIST_SUBJECTS, r#"{"pageSise": 1}"#, 400, 3, "pageSise"),
        (LIST_SUBJECTS, r#"{"pageSize": -1}"#, 400, 3, "number too small"),
        (LIST_SUBJECTS, &long_key, 400, 3, "kkk"),
        (LIST_SUBJECTS, &over_as_protobuf, 429, 8, "limit of 2097152"),
        (IDENTIFY, r#"{"image": {"encoded": "*"}}"#, 400, 3, "base64"),
        ("GalleryService/Enroll", &many_values, 429, 8, "too many values"),
    ] {
        let (given, failure) = call(&daemon, &daemon.token, method, body).await;
        let message = failure["message"].as_str().unwrap();
        assert_eq!((given, &failure["code"]), (status, &json!(code)), "{message}");
        assert!(message.contains(cause) && message.len() < 400, "{message}");
    }
}

/// A call whose client waits for leave to send a body of `length` bytes.
struct Announced(BufReader<TcpStream>);

impl Announced {
    async fn new(daemon: &Daemon, secret: &str, method: &str, length: usize) -> Self {
        let host = daemon.http.trim_start_matches("http://");
        let mut socket = TcpStream::connect(host).await.unwrap();
        let head = format!(
            "POST /api/rlrc.v1.{method} HTTP/1.1\r\nhost: {host}\r\nauthorization: Bearer {secret}\r\n\
             content-type: application/json\r\ncontent-length: {length}\r\nexpect: 100-continue\r\n\r\n"
        );
        socket.write_all(head.as_bytes()).await.unwrap();
        Self(BufReader::new(socket))
    }

    /// 100 if the daemon wants the body.
    async fn status(&mut self) -> u16 {
        let mut line = String::new();
        tokio::time::timeout(WAIT_TIMEOUT, self.0.read_line(&mut line)).await.unwrap().unwrap();
        line.split(' ').nth(1).unwrap().parse().unwrap()
    }
}

#[tokio::test]
async fn a_body_is_read_only_with_a_token_and_within_the_limit() {
    let daemon = Daemon::with(&["--workers", "1"]);
    let (admin, viewer) = (&daemon.token, &daemon.create_token("viewer", &["--role", "viewer"]));
    for (secret, method, length, status) in [
        ("wrong", IDENTIFY, 10, 401),
        (viewer, "GalleryService/Enroll", 10, 403),
        (admin, IDENTIFY, 2 * LARGEST_UPLOAD, 429),
        (admin, LIST_SUBJECTS, 2 * LARGEST_REQUEST, 429),
    ] {
        assert_eq!(Announced::new(&daemon, secret, method, length).await.status().await, status, "{method}");
    }
    assert_eq!(Announced::new(&daemon, admin, IDENTIFY, LARGEST_UPLOAD).await.status().await, 100);
}

#[tokio::test]
async fn cross_site_requests_are_refused() {
    let daemon = Daemon::start();
    let create =
        |name| request(&daemon, &daemon.token, "GalleryService/CreateSubject", json!({ "subject": name }));
    for (header, value) in [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", "https://elsewhere.example"),
        ("origin", "http://127.0.0.1"),
        ("origin", "null"),
    ] {
        assert_eq!(send(create("forged").header(header, value)).await.0, 403, "{header}: {value}");
    }
    let form = post(&daemon, "GalleryService/CreateSubject").header("content-type", "text/plain");
    assert_eq!(send(form.bearer_auth(&daemon.token).body(r#"{"subject": "forged"}"#)).await.0, 400);
    let cookie = post(&daemon, LIST_SUBJECTS).header("cookie", format!("token={}", daemon.token));
    assert_eq!(send(cookie).await.0, 401);
    let preflight =
        http_client().request(http::Method::OPTIONS, format!("{}/api/rlrc.v1.{IDENTIFY}", daemon.http));
    let preflight = preflight.header("origin", "https://elsewhere.example").send().await.unwrap();
    assert_eq!(preflight.status(), 405);
    assert!(!preflight.headers().contains_key("access-control-allow-origin"));

    assert_eq!(send(create("a").header("origin", &daemon.http)).await.0, 200);
    // Behind a proxy that rewrites the host, the browser's own word decides.
    let proxied =
        create("b").header("sec-fetch-site", "same-origin").header("origin", "https://proxy.example");
    assert_eq!(send(proxied).await.0, 200);
    assert_eq!(daemon.subjects().await, [("a".to_owned(), 0), ("b".to_owned(), 0)]);
}

#[tokio::test]
async fn every_file_is_served_under_a_strict_policy() {
    let daemon = Daemon::start();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/server/console");
    let mut responses = vec![post(&daemon, LIST_SUBJECTS).send().await.unwrap()];
    let mut folders = vec![root.join("static")];
    while let Some(folder) = folders.pop() {
        for file in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let relative = file.strip_prefix(&root).unwrap().to_str().unwrap();
            let (path, media_type) = match file.extension().and_then(|extension| extension.to_str()) {
                None => {
                    folders.push(file.clone());
                    continue;
                }
                Some("ts") => continue,
                Some("html") => ("", "text/html"),
                Some("js") => (relative, "text/javascript"),
                Some("css") => (relative, "text/css"),
                Some(_) => (relative, "image/svg+xml"),
            };
            let response = http_client().get(format!("{}/{path}", daemon.http)).send().await.unwrap();
            assert_eq!(response.status(), 200, "{relative} is not embedded");
            assert!(response.headers()["content-type"].to_str().unwrap().starts_with(media_type));
            responses.push(response);
        }
    }
    for headers in responses.iter().map(Response::headers) {
        let policy = headers["content-security-policy"].to_str().unwrap();
        let rules =
            ["default-src 'none'", "script-src 'self';", "frame-ancestors 'none'", "require-trusted-types"];
        assert!(rules.iter().all(|rule| policy.contains(rule)) && !policy.contains("unsafe"), "{policy}");
        assert_eq!(headers["x-content-type-options"], "nosniff");
        assert_eq!(headers["cache-control"], "no-store");
    }
    assert_eq!(daemon.get("/static/..%2fmod.rs").await.0, 404);
}

#[tokio::test]
async fn browsers_keep_files_only_under_the_name_of_their_contents() {
    let daemon = Daemon::start();
    let page = daemon.get("/").await.1;
    let script = page.split('"').find(|text| text.ends_with("/main.js")).unwrap();
    let response = http_client().get(format!("{}/{script}", daemon.http)).send().await.unwrap();
    assert!(response.headers()["cache-control"].to_str().unwrap().contains("immutable"), "{script}");
    assert_eq!(response.text().await.unwrap(), daemon.get("/static/main.js").await.1);
    assert_eq!(daemon.get("/static/0123456789abcdef/main.js").await.0, 404);
}

#[tokio::test]
async fn crops_and_previews_need_a_viewer_of_their_gallery() {
    let daemon = Daemon::start();
    daemon.enroll("Ann", A).await;
    daemon.json(&["gallery", "create", "annex"]);
    let viewer = daemon.create_token("viewer", &["--role", "viewer"]);
    let camera_token = daemon.create_token("camera", &["--role", "camera"]);
    let outsider = daemon.create_token("outsider", &["--role", "admin", "--gallery", "annex"]);
    let mut camera = Camera::open(&daemon.client(), "door").await;
    camera.watch(&[A]).await;

    let previews = json!({ "gallery": "default", "previews": ["door"] });
    let (_, unwatched) = call(&daemon, &viewer, "EventsService/ListCameras", &previews).await;
    assert_eq!(unwatched["cameras"][0]["id"], "door");
    assert!(unwatched["cameras"][0]["preview"].is_null(), "a preview was made before anyone asked");
    camera.watch(&[A]).await;
    for (method, body, picture) in [
        ("EventsService/ListCameras", previews, "/cameras/0/preview/jpeg"),
        ("SightingsService/ListSightings", json!({ "crops": true }), "/groups/0/sightings/0/crop"),
        ("GalleryService/ListSamples", json!({ "subject": "Ann", "crops": true }), "/samples/0/crop"),
    ] {
        let (_, listed) = call(&daemon, &viewer, method, &body).await;
        let jpeg = STANDARD.decode(listed.pointer(picture).unwrap().as_str().unwrap()).unwrap();
        assert!(jpeg.starts_with(b"\xff\xd8"), "{method}");
        for (secret, status) in [("", 401), (&camera_token, 403), (&outsider, 403)] {
            assert_eq!(call(&daemon, secret, method, &body).await.0, status, "{method}");
        }
    }
}

#[tokio::test]
async fn a_link_signs_in_once_and_signing_out_ends_the_session() {
    let daemon = Daemon::start();
    let printed = daemon.json(&["console"]).remove(0);
    let (address, code) = printed["link"].as_str().unwrap().split_once("/#code=").unwrap();
    assert_eq!(address, daemon.http);
    let session = start_session(&daemon, code).await;
    assert_eq!(call(&daemon, code, CREATE_SESSION, "{}").await.0, 401);
    assert_eq!(call(&daemon, &session, CREATE_SESSION, "{}").await.0, 403, "a session renewed itself");
    assert_eq!(call(&daemon, &session, LIST_SUBJECTS, "{}").await.0, 200);
    let events = request(&daemon, &session, "EventsService/WatchEvents", "{}").send().await.unwrap();
    assert_eq!(call(&daemon, &session, "AccessService/DeleteSession", "{}").await.0, 200);
    assert!(events.text().await.unwrap().contains("not valid"), "its open stream ends too");
    assert_eq!(call(&daemon, &session, LIST_SUBJECTS, "{}").await.0, 401);

    let proxied = daemon.json(&["console", "--console-url", "https://proxy.example/faces/"]).remove(0);
    assert!(proxied["link"].as_str().unwrap().starts_with("https://proxy.example/faces/#code=rlrc_"));
}

#[tokio::test]
async fn events_come_as_lines_until_the_token_is_revoked() {
    let daemon = Daemon::start();
    let session = start_session(&daemon, &daemon.create_token("viewer", &["--role", "viewer"])).await;
    let mut events = request(&daemon, &session, "EventsService/WatchEvents", "{}").send().await.unwrap();
    assert_eq!(events.headers()["content-type"], "application/x-ndjson");
    let mut unread = String::new();
    assert!(next_line(&mut events, &mut unread).await.unwrap()["cursor"].is_string());
    let _camera = Camera::open(&daemon.client(), "<door>").await;
    assert_eq!(next_line(&mut events, &mut unread).await.unwrap()["event"]["camera"], "<door>");

    daemon.json(&["tokens", "revoke", "viewer"]);
    assert_eq!(next_line(&mut events, &mut unread).await.unwrap()["error"]["code"], 16);
    assert_eq!(next_line(&mut events, &mut unread).await, None);
    assert_eq!(call(&daemon, &session, LIST_SUBJECTS, "{}").await.0, 401);
}

#[tokio::test]
async fn a_quiet_stream_of_events_has_a_heartbeat_only_if_asked() {
    let daemon = Daemon::start();
    let watch = |body: &str| request(&daemon, &daemon.token, "EventsService/WatchEvents", body).send();
    let mut plain = watch("{}").await.unwrap();
    let mut beating = watch(r#"{"heartbeat": true}"#).await.unwrap();
    let (mut unread_plain, mut unread_beating) = (String::new(), String::new());
    let start = next_line(&mut beating, &mut unread_beating).await.unwrap();
    assert_eq!(next_line(&mut beating, &mut unread_beating).await.unwrap(), start);

    let _camera = Camera::open(&daemon.client(), "door").await;
    assert_eq!(next_line(&mut plain, &mut unread_plain).await.unwrap(), start);
    assert_eq!(next_line(&mut plain, &mut unread_plain).await.unwrap()["event"]["camera"], "door");
    assert_eq!(next_line(&mut beating, &mut unread_beating).await.unwrap()["event"]["camera"], "door");
}

#[tokio::test]
async fn listed_events_follow_a_cursor_and_lose_an_erased_name() {
    let daemon = Daemon::start();
    daemon.enroll("Ann", A).await;
    daemon.json(&["gallery", "create", "annex"]);
    let outsider = daemon.create_token("outsider", &["--role", "viewer", "--gallery", "annex"]);
    let list = async |secret: &str, body: Value| call(&daemon, secret, LIST_EVENTS, body).await.1;
    let version = async || call(&daemon, &daemon.token, LIST_GALLERIES, "{}").await.1["version"].clone();
    let mut camera = Camera::open(&daemon.client(), "door").await;
    camera.watch(&[A]).await;

    let all = list(&daemon.token, json!({})).await;
    assert_eq!(all["events"][0]["kind"], "EVENT_KIND_CAMERA_CONNECTED");
    assert!(all["events"].to_string().contains("Ann"), "{all}");
    assert_eq!(list(&outsider, json!({})).await["events"], json!([]));
    let _other = Camera::open(&daemon.client(), "yard").await;
    let later = list(&daemon.token, json!({ "cursor": all["cursor"] })).await;
    assert_eq!((&later["events"][0]["camera"], &later["missed"]), (&json!("yard"), &json!(false)));
    assert_eq!(list(&daemon.token, json!({ "cursor": "0-0" })).await["missed"], true);

    let before = version().await;
    assert_eq!(version().await, before);
    daemon.json(&["subjects", "delete", "Ann"]);
    assert_ne!(version().await, before);
    let erased = list(&daemon.token, json!({})).await["events"].to_string();
    assert!(erased.contains("EVENT_KIND_IDENTIFIED") && !erased.contains("Ann"), "{erased}");
}

/// Runs each `console/*.test.js`, one browser at a time. The scripts start their own daemons.
#[test]
#[ignore = "needs Chromium and Node.js"]
fn every_page_works_in_a_browser() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/console");
    let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut scripts: Vec<_> = files.filter(|file| file.to_string_lossy().ends_with(".test.js")).collect();
    assert!(!scripts.is_empty());
    scripts.sort();
    scripts.retain(|script| {
        let mut node = Command::new("node");
        !node.arg(script).env("RLRC_TEST_PROGRAM", env!("CARGO_BIN_EXE_rlrc")).status().unwrap().success()
    });
    assert!(scripts.is_empty(), "these failed: {scripts:?}");
}
