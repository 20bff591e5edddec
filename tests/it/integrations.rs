//! What other programs see of the daemon: events by webhook, MQTT and the command line, and stock clients.

use std::process::Command;

use serde_json::{Value, json};

use crate::rig::process::output_of;
use crate::rig::receiver::{PRIVATE_PATH, Receiver, SECRET};
use crate::rig::relay::Relay;
use crate::rig::servers::{Broker, PASSWORD_START};
use crate::rig::{Process, project};
use crate::support::camera::setup;
use crate::support::faces::{self, A, B};
use crate::support::{Camera, Daemon, eventually, provided, text};

/// Text that means something in a topic, a template, JSON or a header.
const NAME: &str = "Zoë \"{{ 7*7 }}\" #1";
const CAMERA: &str = "hall/+ #1 {% é %}";
const TOPIC: &str = "rlrc/default/hall%2F%2B%20%231%20%7B%25%20%C3%A9%20%25%7D";

async fn live_camera(daemon: &Daemon) -> Camera {
    Camera::with(&daemon.client(), setup(CAMERA, rlrc::proto::Delivery::Live)).await.unwrap()
}

fn kinds(events: &[Value]) -> Vec<&str> {
    events.iter().map(|event| event["kind"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn webhooks_are_signed_retried_in_order_and_flushed_on_shutdown() {
    let mut receiver = Receiver::start().await;
    receiver.status.send_replace(Some(503));
    let mut daemon = Daemon::with(&receiver.flags());
    daemon.enroll(NAME, A).await;
    let mut camera = live_camera(&daemon).await;
    let (first, again) = (receiver.next().await, receiver.next().await);
    assert_eq!((&first.headers["webhook-id"], &first.body), (&again.headers["webhook-id"], &again.body));
    let headers =
        ["id", "timestamp", "signature"].map(|key| again.headers[format!("webhook-{key}")].to_str().unwrap());
    let check = "import base64, hmac, sys; key = base64.b64decode(sys.argv[1][6:]); \
                 print('v1,' + base64.b64encode(hmac.digest(key, '.'.join(sys.argv[2:]).encode(), 'sha256')).decode())";
    let mut python = Command::new(provided("RLRC_TEST_PYTHON"));
    assert_eq!(
        output_of(python.args(["-c", check, SECRET, headers[0], headers[1], &again.body])).trim(),
        headers[2]
    );
    assert_eq!(daemon.metric(r#"rlrc_sink_up{sink="webhook-1"}"#).await, Some(0.0));

    // Recognition goes on while the receiver hangs.
    receiver.status.send_replace(None);
    assert_eq!(camera.watch(&[A]).await, [NAME]);
    daemon.terminate();
    camera.ending().await;
    drop(camera);
    receiver.status.send_replace(Some(204));
    let events = receiver.accepted_until("camera_disconnected").await;
    assert_eq!(kinds(&events), ["camera_connected", "appeared", "identified", "left", "camera_disconnected"]);
    assert_eq!((&events[2]["subject"], &events[2]["camera"]), (&json!(NAME), &json!(CAMERA)));
    let log = tokio::task::spawn_blocking(move || daemon.wait().success().then(|| daemon.log())).await;
    let log = log.unwrap().expect("the daemon failed");
    assert!(log.contains("503") && !log.contains(PRIVATE_PATH) && !log.contains("Zo"), "{log}");
}

#[tokio::test]
async fn a_waiting_event_loses_a_deleted_name_and_a_refused_one_is_passed_over() {
    let mut receiver = Receiver::start().await;
    receiver.status.send_replace(Some(400));
    let daemon = Daemon::with(&receiver.flags());
    daemon.enroll(NAME, A).await;
    let mut camera = live_camera(&daemon).await;
    assert_eq!(receiver.next().await.event["kind"], "camera_connected");
    receiver.status.send_replace(None);
    assert_eq!(camera.watch(&[A]).await, [NAME]);
    daemon.json(&["subjects", "delete", NAME]);
    receiver.status.send_replace(Some(204));
    let events = receiver.accepted_until("identified").await;
    assert_eq!(kinds(&events), ["appeared", "identified"]);
    assert_eq!(
        json!([events[0]["missed"], events[1]["missed"], events[1]["subject"]]),
        json!([true, false, null])
    );
    assert_eq!(
        daemon.metric(r#"rlrc_sink_events_total{sink="webhook-1",outcome="refused"}"#).await,
        Some(1.0)
    );
}

#[tokio::test]
async fn a_webhook_that_is_not_found_for_a_while_loses_no_event() {
    let mut receiver = Receiver::start().await;
    receiver.status.send_replace(Some(404));
    let daemon = Daemon::with(&receiver.flags());
    live_camera(&daemon).await.watch(&[A]).await;
    for _ in 0..3 {
        assert_eq!(receiver.next().await.event["kind"], "camera_connected");
    }
    receiver.status.send_replace(Some(204));
    let events = receiver.accepted_until("camera_disconnected").await;
    assert_eq!(kinds(&events), ["camera_connected", "appeared", "unknown", "left", "camera_disconnected"]);
    assert!(events.iter().all(|event| event["missed"] == false));
}

#[tokio::test]
#[ignore = "takes a minute"]
async fn an_event_that_a_webhook_never_finds_is_given_up_and_the_rest_arrive() {
    let mut receiver = Receiver::start().await;
    receiver.unwanted.send_replace(Some("appeared"));
    let daemon = Daemon::with(&receiver.flags());
    live_camera(&daemon).await.watch(&[A, B]).await;
    let events = receiver.accepted_until("camera_disconnected").await;
    assert_eq!(
        kinds(&events),
        ["camera_connected", "unknown", "left", "unknown", "left", "camera_disconnected"]
    );
    assert_eq!(events[1]["missed"], true);
    assert!(daemon.metric(r#"rlrc_sink_failures_total{sink="webhook-1"}"#).await.unwrap() > 5.0);
}

#[test]
fn a_bad_sink_setting_is_refused_without_being_repeated() {
    for (flags, cause) in [
        (&["--mqtt", "tcp://rlrc:hunter2@127.0.0.1"][..], "mqtt://"),
        (&["--mqtt", "mqtt://rlrc:1/hunter2@127.0.0.1"], "percent-encoded"),
        (&["--mqtt", "mqtt://127.0.0.1", "--mqtt-prefix", "a/#"], "prefix"),
        (&["--webhook", "http://127.0.0.1/hunter2", "--webhook-secret", "hunter2"], "openssl rand"),
        (&["--webhook", "127.0.0.1/hunter2", "--webhook-secret", SECRET], "http://"),
    ] {
        let refusal = Daemon::try_with(flags).err().unwrap();
        assert!(refusal.contains(cause) && !refusal.contains("hunter2"), "{refusal}");
    }
}

#[tokio::test]
#[ignore = "needs Mosquitto"]
async fn mqtt_tells_who_is_there_and_retains_no_name() {
    let mut broker = Broker::start().await;
    let (url, certificate) = (broker.url("mqtts"), broker.certificate());
    let mut daemon =
        Daemon::with(&["--mqtt", &url, "--mqtt-ca-cert", text(&certificate), "--mqtt-client-id", "one"]);
    daemon.enroll(NAME, A).await;
    let mut subscriber = broker.subscriber(&[]);
    subscriber.line(&["rlrc/one/status online"]).await;
    let mut camera = live_camera(&daemon).await;
    assert_eq!(camera.watch(&[A, B]).await, [NAME, ""]);
    let state = format!("{TOPIC}/state");
    let present = json!({ "connected": true, "faces": 2, "people": [NAME], "spoofs": 0, "strangers": 0 });
    assert_eq!(subscriber.row(&[&state, "Zo"]).await, present);

    // A new broker is told everything again.
    broker.restart().await;
    let mut subscriber = broker.subscriber(&[]);
    assert_eq!(subscriber.row(&[&state, "Zo"]).await, present);
    let retained = broker.retained().await;
    assert!(!retained.contains("Zo"), "{retained}");
    let entities = Vec::from_iter(
        retained.lines().filter_map(|line| line.strip_prefix("homeassistant/")?.split_once(' ')),
    );
    assert_eq!(entities.len(), 6);
    for (topic, entity) in entities {
        let entity: Value = serde_json::from_str(entity).unwrap();
        assert!(topic.chars().all(|c| c.is_ascii_alphanumeric() || "/_-".contains(c)));
        assert!(entity["state_topic"].as_str().unwrap().starts_with(TOPIC));
        assert!(!entity["value_template"].as_str().unwrap().contains("hall"));
        assert_eq!(entity["device"]["name"], CAMERA);
    }

    daemon.json(&["subjects", "delete", NAME]);
    camera.watch(&[A, B]).await;
    subscriber.line(&[&state, r#""people":[]"#]).await;
    drop(camera);
    daemon.terminate();
    subscriber.line(&[&format!("{TOPIC}/event {{"), "camera_disconnected"]).await;
    subscriber.line(&["rlrc/one/status offline"]).await;
    assert!(daemon.wait().success() && !daemon.log().contains(PASSWORD_START));

    let distrustful = Daemon::with(&["--mqtt", &url]);
    eventually("TLS fails", async || distrustful.log().contains("certificate is not trusted").then_some(()))
        .await;
}

#[tokio::test]
#[ignore = "needs Mosquitto"]
async fn events_go_on_when_the_broker_closes_the_connection_on_discovery() {
    let broker = Broker::start().await;
    // Mosquitto itself would drop a forbidden message in silence.
    let rules = Relay::to(broker.port());
    rules.forbidden.send_replace(Some("homeassistant/"));
    let url = broker.url("mqtt").replace(&broker.port().to_string(), &rules.port.to_string());
    let daemon = Daemon::with(&["--mqtt", &url]);
    daemon.enroll("a", A).await;
    let mut subscriber = broker.subscriber(&[]);
    subscriber.line(&["/status online"]).await;
    let mut camera = live_camera(&daemon).await;
    assert_eq!(camera.watch(&[A]).await, ["a"]);
    assert_eq!(subscriber.row(&[&format!("{TOPIC}/event"), "identified"]).await["subject"], "a");
    subscriber.line(&[&format!("{TOPIC}/state"), r#""people":["a"]"#]).await;
    assert!(
        daemon.log().contains("publish under homeassistant/") && !subscriber.printed().contains("/config")
    );

    rules.forbidden.send_replace(None);
    subscriber.line(&["homeassistant/event/"]).await;
}

#[tokio::test]
async fn the_events_command_resumes_and_says_what_it_missed() {
    let mut daemon = Daemon::start();
    daemon.enroll("a", A).await;
    let mut events = Process::start(&mut daemon.command(&["events", "--json"]));
    events.line(&["Watching"]).await;
    live_camera(&daemon).await.watch(&[A]).await;
    let appeared = events.row(&["appeared"]).await;
    assert_eq!(events.row(&["identified"]).await["subject"], "a");

    let mut resumed =
        Process::start(&mut daemon.command(&["events", "--cursor", appeared["cursor"].as_str().unwrap()]));
    resumed.line(&[CAMERA, "identified: a"]).await;
    assert!(!resumed.printed().contains("appeared") && !resumed.printed().contains("missed"));

    daemon.restart();
    events.line(&[r#"{"kind":"missed"}"#]).await;
    let _camera = live_camera(&daemon).await;
    events.line(&["camera_connected"]).await;
    assert!(daemon.refusal(&["events", "--token", "wrong"]).contains("not valid"));
}

#[test]
fn bash_completes_a_flag() {
    let script = r#"source <("$0" completions bash); COMP_WORDS=(rlrc stream --anno); COMP_CWORD=2
                    _rlrc rlrc --anno stream; echo "${COMPREPLY[@]}""#;
    assert_eq!(
        output_of(Command::new("bash").args(["-c", script, env!("CARGO_BIN_EXE_rlrc")])),
        "--annotate\n"
    );
}

#[tokio::test]
async fn the_python_example_names_a_face() {
    let daemon = Daemon::start();
    daemon.enroll("a", A).await;
    let (frames, token) = (daemon.path("frames"), daemon.create_token("door", &["--role", "camera"]));
    faces::write_frames(&frames, &[A], 10);
    let mut example = Command::new(provided("RLRC_TEST_PYTHON"));
    example.arg(project("examples/camera.py")).args((0..10).map(|index| frames.join(format!("{index}.jpg"))));
    let printed = output_of(example.envs([("RLRC_SERVER", &daemon.grpc), ("RLRC_TOKEN", &token)]));
    assert_eq!(printed.lines().last(), Some("frame 9: a"));
}

#[tokio::test]
#[ignore = "needs grpcurl"]
async fn grpcurl_lists_the_services_and_adds_a_subject() {
    let daemon = Daemon::start();
    let grpcurl = |flags: &[&str], verb: &str| {
        let address = daemon.grpc.trim_start_matches("http://");
        output_of(Command::new("grpcurl").arg("-plaintext").args(flags).args([address, verb]))
    };
    let services = grpcurl(&[], "list");
    assert!(services.contains("rlrc.v1.RecognitionService") && services.contains("grpc.health.v1.Health"));
    let bearer = format!("authorization: Bearer {}", daemon.token);
    grpcurl(&["-H", &bearer, "-d", r#"{"subject": "Ada"}"#], "rlrc.v1.GalleryService/CreateSubject");
    assert_eq!(daemon.subjects().await, [("Ada".to_owned(), 0)]);
}

#[test]
fn the_api_reference_covers_every_call() {
    let reference = std::fs::read_to_string(project("docs/api.md")).unwrap();
    let pool = prost_reflect::DescriptorPool::decode(rlrc::proto::DESCRIPTORS).unwrap();
    let calls = Vec::from_iter(pool.services().flat_map(|service| Vec::from_iter(service.methods())));
    let missing = Vec::from_iter(
        calls.iter().map(|call| call.name()).filter(|name| !reference.contains(&format!("| `{name}` |"))),
    );
    assert!(calls.len() > 20 && missing.is_empty(), "{missing:?}");
}
