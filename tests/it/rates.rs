//! A gallery's own stranger rate.

use rlrc::proto::{IdentifyRequest, Image, SetStrangerRateRequest};
use serde_json::{Value, json};
use tonic::Code;

use crate::support::faces::{self, A};
use crate::support::postgres::{Postgres, on_both_databases};
use crate::support::{Camera, Daemon, assert_refused, eventually, footage, text};

on_both_databases!(a_gallery_keeps_its_own_rate_until_it_is_cleared);

async fn threshold(daemon: &Daemon, gallery: &str) -> f32 {
    let image = Some(Image::encoded(faces::photo(A, 1)));
    let request = IdentifyRequest { gallery: gallery.into(), image, ..Default::default() };
    daemon.client().recognition().identify(request).await.unwrap().into_inner().threshold
}

/// Each gallery's rate in effect, and its own.
fn rates(daemon: &Daemon) -> Value {
    daemon
        .json(&["gallery", "list"])
        .iter()
        .map(|row| json!([row["stranger_rate"], row["own_stranger_rate"]]))
        .collect()
}

async fn a_gallery_keeps_its_own_rate_until_it_is_cleared(mut daemon: Daemon) {
    let usual = threshold(&daemon, "default").await;
    daemon.json(&["gallery", "create", "plain"]);
    daemon.json(&["gallery", "create", "vault", "--own-stranger-rate", "0.01%"]);
    daemon.json(&["gallery", "set-stranger-rate", "plain", "default"]);
    daemon.json(&["gallery", "set-stranger-rate", "default", "5%"]);
    assert_eq!(daemon.json(&["audit"])[0]["action"], "set-stranger-rate");
    let thresholds = [
        threshold(&daemon, "default").await,
        threshold(&daemon, "plain").await,
        threshold(&daemon, "vault").await,
    ];
    assert!(thresholds[0] < usual && thresholds[1] == usual && thresholds[2] > usual, "{thresholds:?}");
    assert!(String::from_utf8(daemon.run(&["gallery", "list"]).stdout).unwrap().contains("0.01%"));

    for rate in [0.0, 0.5, f64::NAN] {
        let request = SetStrangerRateRequest { gallery: "vault".into(), own_stranger_rate: Some(rate) };
        assert_refused(
            daemon.client().gallery().set_stranger_rate(request).await,
            Code::InvalidArgument,
            "10%",
        );
    }
    let file = daemon.path("backup");
    daemon.json(&["backup", text(&file)]);
    daemon.flags.extend(["--stranger-rate".into(), "1%".into()]);
    daemon.restart();
    let stored = json!([[0.05, 0.05], [0.01, null], [0.0001, 0.0001]]);
    assert_eq!(rates(&daemon), stored);

    daemon.json(&["gallery", "set-stranger-rate", "vault", "default"]);
    assert_eq!(threshold(&daemon, "vault").await, threshold(&daemon, "plain").await);
    daemon.json(&["restore", text(&file)]);
    assert_eq!(rates(&daemon), stored);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_new_rate_reaches_the_other_replicas() {
    let server = Postgres::start();
    let (first, mut second) = (server.daemon(&[]), server.daemon(&[]));
    second.token = first.token.clone();
    first.json(&["gallery", "set-stranger-rate", "default", "0.001%"]);
    let strict = threshold(&first, "default").await;
    eventually("the rate arrives", async || (threshold(&second, "default").await == strict).then_some(()))
        .await;
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn open_tracks_follow_a_new_rate_in_their_next_frame() {
    let daemon = Daemon::start();
    let (mut named_before, mut named_after) = (0, 0);
    // With one photo enrolled, some of the others score between the thresholds of the two rates.
    for (number, photos) in footage::photos("lfw/enroll").iter().take(20).enumerate() {
        daemon.run(&["enroll", &number.to_string(), text(&photos[0]), "--face", "center"]);
        let frame = faces::jpeg(&footage::read(&photos[1]));
        let mut camera = Camera::open(&daemon.client(), "door").await;
        let mut is_named =
            async || camera.show(frame.clone()).await.faces.iter().any(|face| !face.subject.is_empty());
        daemon.json(&["gallery", "set-stranger-rate", "default", "10%"]);
        for _ in 0..10 {
            is_named().await;
        }
        named_before += usize::from(is_named().await);
        daemon.json(&["gallery", "set-stranger-rate", "default", "0.0001%"]);
        named_after += usize::from(is_named().await);
    }
    assert!(named_after < named_before, "{named_after} of {named_before} kept their names");
}
