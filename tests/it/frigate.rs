//! The daemon between a real Mosquitto and a stand-in for Frigate.

use opencv::core::Mat;
use opencv::prelude::*;
use serde_json::{Value, json};

use crate::rig::frigate::{Corners, Frigate};
use crate::rig::receiver::Receiver;
use crate::rig::servers::{Broker, PASSWORD_IN_URL, PASSWORD_START};
use crate::support::faces::{self, A, B, C, D, PROBE};
use crate::support::{Daemon, eventually, footage};

/// The boxes of people who stand on the left and on the right of [`scene`].
const LEFT: Corners = [50, 70, 250, 470];
const RIGHT: Corners = [350, 70, 550, 470];
const ADA: &str = "Ada Sánchez";

fn scene(left: u32, right: u32) -> Mat {
    faces::canvas(640, 480, &[(left, PROBE, 104, 80), (right, PROBE, 404, 80)])
}

struct Site {
    daemon: Daemon,
    frigate: Frigate,
    broker: Broker,
}

impl Site {
    /// A daemon that follows Frigate's open port, with Ada and Ben enrolled.
    async fn start(flags: &[&str]) -> Self {
        let (frigate, broker) = (Frigate::start().await, Broker::start().await);
        let daemon = Daemon::with(
            &[&["--frigate", &frigate.open_url, "--frigate-mqtt", &broker.url("mqtt")], flags].concat(),
        );
        Self::ready(daemon, frigate, broker).await
    }

    async fn ready(daemon: Daemon, frigate: Frigate, broker: Broker) -> Self {
        daemon.enroll(ADA, A).await;
        daemon.enroll("Ben", B).await;
        let site = Self { daemon, frigate, broker };
        site.reaches(r#"up{link="broker"}"#, 1.0).await;
        site
    }

    fn publish(&self, message: &Value) {
        self.broker.publish("frigate/events", &message.to_string(), &[]);
    }

    fn show(&self, id: &str, frame: Mat, area: Corners) {
        let message = self.frigate.objects().picture(id, frame, area);
        self.publish(&message);
    }

    fn end(&self, id: &str) {
        let message = self.frigate.objects().end(id);
        self.publish(&message);
    }

    async fn labels(&self, id: &str, name: Option<&str>) {
        let holds = async || (self.frigate.objects().label(id).as_deref() == name).then_some(());
        eventually(&format!("{id} is labelled {name:?}"), holds).await;
    }

    /// Waits until a series of `rlrc_frigate_` has this value.
    async fn reaches(&self, series: &str, value: f64) {
        let series = format!("rlrc_frigate_{series}");
        let holds = async || (self.daemon.metric(&series).await == Some(value)).then_some(());
        eventually(&format!("{series} is {value}"), holds).await;
    }

    async fn snapshots(&self, outcome: &str, count: u8) {
        self.reaches(&format!("snapshots_total{{outcome=\"{outcome}\"}}"), count.into()).await;
    }

    fn posted(&self, id: &str) -> Vec<String> {
        let objects = self.frigate.objects();
        objects.posted.iter().filter(|(object, _)| object == id).map(|(_, label)| label.clone()).collect()
    }
}

fn told(events: &[Value]) -> Vec<Value> {
    events.iter().map(|event| json!([event["kind"], event["subject"]])).collect()
}

#[tokio::test]
#[ignore = "needs Mosquitto"]
async fn each_of_two_people_gets_their_own_name_in_frigate_in_events_and_in_history() {
    let mut receiver = Receiver::start().await;
    let site = Site::start(&receiver.flags()).await;
    site.show("1.0-ada", scene(A, D), LEFT);
    site.labels("1.0-ada", Some(ADA)).await;
    let events = receiver.accepted_until("identified").await;
    assert_eq!(
        told(&events),
        [json!(["camera_connected", null]), json!(["appeared", null]), json!(["identified", ADA])]
    );
    assert_eq!((&events[2]["camera"], &events[2]["live"]), (&json!("frigate:door"), &json!(true)));

    site.show("1.0-other", scene(A, D), RIGHT);
    assert_eq!(
        told(&receiver.accepted_until("unknown").await),
        [json!(["appeared", null]), json!(["unknown", null])]
    );
    site.show("1.0-ada", faces::canvas(640, 480, &[(A, 8, 104, 80)]), LEFT);
    site.snapshots("judged", 3).await;
    for (id, name) in [("1.0-ada", json!(ADA)), ("1.0-other", Value::Null)] {
        site.end(id);
        assert_eq!(told(&receiver.accepted_until("left").await), [json!(["left", name])]);
    }
    assert_eq!((site.posted("1.0-ada"), site.posted("1.0-other")), (vec![ADA.to_owned()], vec![]));
    let visits = site.daemon.json(&["history", "--camera", "frigate:door"]);
    let mut names = Vec::from_iter(visits.iter().map(|visit| visit["subject"].as_str()));
    names.sort();
    assert_eq!(names, [None, Some(ADA)]);

    let (page, manual) = (site.daemon.get("/metrics").await.1, include_str!("../../docs/monitoring.md"));
    for name in page.lines().filter_map(|line| line.strip_prefix("# TYPE rlrc_frigate")?.split(' ').next()) {
        assert!(manual.contains(&format!("`rlrc_frigate{name}`")), "{name} is not documented");
    }
    assert!(!page.contains("Ada") && !site.daemon.log().contains("Ada"));
}

#[tokio::test]
#[ignore = "needs Mosquitto"]
async fn a_face_that_may_be_somebody_elses_gives_no_name() {
    let site = Site::start(&[]).await;
    // The snapshot has moved on by the time that it is fetched, and Ada stands where the stranger was.
    let announced = site.frigate.objects().picture("1.0-late", scene(D, A), LEFT);
    site.frigate.objects().picture("1.0-late", scene(A, D), RIGHT);
    site.publish(&announced);
    site.snapshots("mismatched", 1).await;
    // Somebody with their back turned carries Ada.
    site.show("1.0-back", faces::canvas(640, 480, &[(A, PROBE, 404, 260)]), RIGHT);
    site.snapshots("no_face", 1).await;
    // Ada's face is where the head of that person is, and where her own is.
    site.show("1.0-close", faces::canvas(640, 480, &[(A, PROBE, 404, 80)]), [360, 70, 560, 470]);
    site.snapshots("ambiguous", 1).await;
    site.show("1.0-pair", scene(A, D), [50, 70, 550, 470]);
    site.snapshots("ambiguous", 2).await;
    assert!(site.frigate.objects().posted.is_empty());
    assert!(site.daemon.json(&["history"]).is_empty());
}

#[tokio::test]
#[ignore = "needs Mosquitto"]
async fn a_label_follows_the_evidence_and_the_gallery() {
    let site = Site::start(&[]).await;
    let id = "1.0-one";
    for (person, name) in [(A, Some(ADA)), (B, Some("Ben")), (C, None)] {
        site.show(id, scene(person, D), LEFT);
        site.labels(id, name).await;
    }
    site.daemon.enroll("Cy", C).await;
    site.labels(id, Some("Cy")).await;
    let (long, shortened) = ("é".repeat(101), "é".repeat(99) + "…");
    site.daemon.json(&["subjects", "rename", "Cy", &long]);
    site.labels(id, Some(&shortened)).await;
    site.daemon.json(&["subjects", "delete", &long]);
    site.labels(id, None).await;
    assert_eq!(site.posted(id), [ADA, "Ben", "", "Cy", &shortened, ""]);
}

#[tokio::test]
#[ignore = "needs Mosquitto"]
async fn a_label_that_somebody_else_set_is_neither_replaced_nor_cleared() {
    let site = Site::start(&[]).await;
    let announced = site.frigate.objects().picture("1.0-courier", scene(A, B), LEFT);
    site.frigate.objects().type_label("1.0-courier", "Courier");
    site.publish(&announced);
    site.reaches(r#"labels_total{outcome="left_alone"}"#, 1.0).await;

    site.show("1.0-twin", scene(A, B), RIGHT);
    site.labels("1.0-twin", Some("Ben")).await;
    site.frigate.objects().type_label("1.0-twin", "Ben's twin");
    site.daemon.json(&["subjects", "delete", "Ben"]);
    site.reaches(r#"labels_total{outcome="left_alone"}"#, 2.0).await;
    assert_eq!(site.frigate.objects().posted, [("1.0-twin".to_owned(), "Ben".to_owned())]);
}

#[tokio::test]
#[ignore = "needs Mosquitto"]
async fn naming_outlasts_outages_and_bad_messages() {
    let mut site = Site::start(&["--frigate-camera", "door,porch"]).await;
    site.broker.stop();
    site.reaches(r#"up{link="broker"}"#, 0.0).await;
    site.broker.restart().await;
    site.reaches(r#"up{link="broker"}"#, 1.0).await;

    let message = site.frigate.objects().picture("1.0-passed", scene(A, B), RIGHT);
    for (key, value) in [
        ("label", json!("dog")),
        ("camera", json!("bedroom")),
        ("id", json!("../config")),
        ("box", json!([1])),
    ] {
        let mut changed = message.clone();
        changed["after"][key] = value;
        site.publish(&changed);
    }
    site.broker.publish("frigate/events", "{", &[]);
    site.reaches(r#"messages_total{outcome="malformed"}"#, 3.0).await;
    site.reaches(r#"messages_total{outcome="ignored"}"#, 2.0).await;

    site.frigate.objects().down = true;
    site.show("1.0-ada", scene(A, B), LEFT);
    site.reaches(r#"up{link="api"}"#, 0.0).await;
    site.frigate.objects().down = false;
    site.labels("1.0-ada", Some(ADA)).await;

    // A name is taken back even if Frigate returns only after the person has left.
    site.frigate.objects().down = true;
    site.daemon.json(&["subjects", "delete", ADA]);
    site.end("1.0-ada");
    site.reaches(r#"up{link="api"}"#, 0.0).await;
    site.frigate.objects().down = false;
    site.labels("1.0-ada", None).await;
    assert!(site.posted("1.0-passed").is_empty());
    site.daemon.terminate();
    assert!(site.daemon.wait().success());
}

#[tokio::test]
#[ignore = "needs Mosquitto"]
async fn the_daemon_logs_in_only_to_a_frigate_that_it_trusts_and_again_when_its_session_ends() {
    let (frigate, broker) = (Frigate::start().await, Broker::start().await);
    let (certificate, broker_url) = (frigate.identity.certificate.clone(), broker.url("mqtt"));
    let start = |url: &str, trust: &[&str]| {
        Daemon::with(&[&["--frigate", url, "--mqtt", &broker_url], trust].concat())
    };
    let trust = ["--frigate-ca-cert", certificate.as_str()];
    let wrong_password = frigate.login_url.replace(PASSWORD_IN_URL, PASSWORD_START);
    for (url, trust, cause, logins) in [
        (&frigate.login_url, &[][..], "--frigate-ca-cert", 0),
        (&wrong_password, &trust[..], "refused the user name or the password", 1),
    ] {
        let daemon = start(url, trust);
        let failures =
            async || daemon.metric(r#"rlrc_frigate_failures_total{link="api"}"#).await.filter(|&n| n >= 3.0);
        eventually("three calls have failed", failures).await;
        assert!(daemon.log().matches(cause).count() == 1 && !daemon.log().contains(PASSWORD_START));
        assert_eq!(frigate.objects().logins, logins);
    }

    let daemon = start(&frigate.login_url, &trust);
    let site = Site::ready(daemon, frigate, broker).await;
    site.show("1.0-ada", scene(A, B), LEFT);
    site.labels("1.0-ada", Some(ADA)).await;
    site.frigate.objects().session += 1;
    site.show("1.0-ben", scene(A, B), RIGHT);
    site.labels("1.0-ben", Some("Ben")).await;
    assert_eq!(site.frigate.objects().logins, 3);
}

#[tokio::test]
#[ignore = "needs ../shared and Mosquitto"]
async fn a_print_takes_the_name_back_and_raises_a_spoof() {
    let mut receiver = Receiver::start().await;
    let site = Site::start(&receiver.flags()).await;
    let (live, print) = crate::liveness::enroll_with_print(&site.daemon);
    for (take, name) in [(&live, Some(&*live.person)), (&print, None)] {
        let file = &take.files()[0];
        let face = footage::vision().detect(&mut footage::open(file)).unwrap()[0].bounds.padded(30.0);
        let (frame, [[left, top], [right, _]]) = (footage::read(file), face.corners());
        let area = [
            left.max(0.0) as i32,
            top.max(0.0) as i32,
            (right as i32).min(frame.cols() - 1),
            frame.rows() - 1,
        ];
        site.show("1.0-one", frame, area);
        site.labels("1.0-one", name).await;
    }
    let events = receiver.accepted_until("spoof").await;
    assert_eq!(events.last().unwrap()["pictured_subject"], live.person);
}

#[test]
fn settings_that_cannot_work_stop_the_daemon_and_are_not_repeated() {
    let broker = "--frigate-mqtt=mqtt://127.0.0.1:1";
    for (flags, cause) in [
        (&["--frigate=http://rlrc:hunter2@127.0.0.1:1"][..], "--frigate-mqtt"),
        (&["--frigate=rlrc:hunter2@127.0.0.1:1", broker], "Frigate's URL"),
        (&["--frigate=http://127.0.0.1:1", "--frigate-prefix=#", broker], "prefix of Frigate"),
    ] {
        let log = Daemon::try_with(flags).err().expect("the daemon started");
        assert!(log.contains(cause) && !log.contains("hunter2"), "{log}");
    }
}
