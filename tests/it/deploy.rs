//! The files under `deploy/`, against the real Prometheus.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::Value;

use crate::rig::process::output_of;
use crate::rig::receiver::Receiver;
use crate::rig::video::mjpeg_camera;
use crate::rig::{Process, project};
use crate::support::daemon::http_client;
use crate::support::faces::{A, B};
use crate::support::{Daemon, eventually, free_port};

/// Prometheus, with the project's own settings but for the target and the intervals.
struct Prometheus {
    address: String,
    _process: Process,
}

impl Prometheus {
    async fn scraping(daemon: &Daemon) -> Self {
        let settings = std::fs::read_to_string(project("deploy/prometheus/prometheus.yml")).unwrap();
        let settings =
            settings.replace("rlrc:8551", daemon.http.trim_start_matches("http://")).replace("15s", "500ms");
        std::fs::write(daemon.path("prometheus.yml"), settings).unwrap();
        std::fs::copy(project("deploy/prometheus/alerts.yml"), daemon.path("alerts.yml")).unwrap();
        let address = format!("127.0.0.1:{}", free_port());
        let mut command = Command::new("prometheus");
        command.args([
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=tsdb",
            "--web.listen-address",
            &address,
        ]);
        let mut process = Process::start(command.current_dir(daemon.path("")));
        process.line(&["ready to receive"]).await;
        Self { address, _process: process }
    }

    async fn ask(&self, path: &str, parameters: &[(&str, &str)]) -> Value {
        let url = url::Url::parse_with_params(&format!("http://{}/api/v1/{path}", self.address), parameters);
        let body = http_client().get(url.unwrap()).send().await.unwrap().text().await.unwrap();
        let mut answer: Value = serde_json::from_str(&body).unwrap();
        assert_eq!(answer["status"], "success", "{parameters:?}: {answer}");
        answer["data"].take()
    }

    async fn has_result(&self, query: &str) -> bool {
        !self.ask("query", &[("query", query)]).await["result"].as_array().unwrap().is_empty()
    }
}

fn items<'a>(list: &'a Value, key: &str) -> Vec<&'a Value> {
    list.as_array().unwrap().iter().flat_map(|item| item[key].as_array().into_iter().flatten()).collect()
}

#[tokio::test]
#[ignore = "needs Prometheus"]
async fn every_panel_and_alert_evaluates_against_a_daemon_under_load() {
    let receiver = Receiver::start().await;
    let daemon = Daemon::with(&receiver.flags());
    daemon.enroll("a", A).await;
    let host = mjpeg_camera(&[A, B]).await;
    let urls = (0..4).map(|channel| format!("http://{host}/{channel}"));
    let _cameras = Process::start(daemon.command(&["stream", "--quiet"]).args(urls));
    let mut odd =
        Process::start(&mut daemon.command(&["stream", &format!("http://{host}/"), "--camera", r#"a"b\n}"#]));
    odd.line(&["track"]).await;
    let prometheus = Prometheus::scraping(&daemon).await;
    let loaded = async || {
        prometheus
            .has_result("count(rate(rlrc_camera_frames_processed_total[1m]) > 0) == 5")
            .await
            .then_some(())
    };
    eventually("five cameras are scraped twice", loaded).await;

    let dashboard = std::fs::read_to_string(project("deploy/grafana/dashboards/rlrc.json")).unwrap();
    let dashboard = dashboard.replace("$__rate_interval", "1m").replace("$instance", ".+");
    let dashboard: Value = serde_json::from_str(&dashboard).unwrap();
    let mut queries = Vec::from_iter(
        items(&dashboard["panels"], "targets").iter().map(|target| target["expr"].as_str().unwrap()),
    );
    for query in &queries {
        assert!(prometheus.has_result(query).await, "an empty panel: {query}");
    }
    let groups = prometheus.ask("rules", &[]).await;
    for rule in items(&groups["groups"], "rules") {
        assert_eq!(rule["health"], "ok", "{rule}");
        queries.push(rule["query"].as_str().unwrap());
        assert!(
            !prometheus.has_result(rule["query"].as_str().unwrap()).await
                || rule["name"] == "RlrcFramesDropped",
            "{rule}"
        );
    }
    // Some series exist only for a managed camera, or while one fails.
    daemon.json(&["cameras", "add", "broken", &format!("rtsp://127.0.0.1:{}/", free_port())]);
    let pending = r#"ALERTS{alertname="RlrcCameraFailing", camera="broken"}"#;
    eventually("its alert is on its way", async || prometheus.has_result(pending).await.then_some(())).await;
    let words = queries.iter().flat_map(|query| query.split(|c: char| !c.is_alphanumeric() && c != '_'));
    let series: BTreeSet<_> =
        words.filter(|word| word.starts_with("rlrc_") || word.starts_with("process_")).collect();
    assert!(series.len() > 15);
    for name in series {
        assert!(prometheus.has_result(name).await, "{name} is not scraped");
    }

    let page = daemon.get("/metrics").await.1;
    std::fs::write(daemon.path("metrics"), &page).unwrap();
    output_of(
        Command::new("promtool")
            .args(["check", "metrics"])
            .stdin(std::fs::File::open(daemon.path("metrics")).unwrap()),
    );
    let manual = std::fs::read_to_string(project("docs/monitoring.md")).unwrap();
    for name in page.lines().filter_map(|line| line.strip_prefix("# TYPE rlrc_")?.split(' ').next()) {
        assert!(manual.contains(&format!("`rlrc_{name}`")), "rlrc_{name} is not documented");
    }
}

#[test]
#[ignore = "needs Prometheus"]
fn the_alerts_fire_when_they_should() {
    output_of(
        Command::new("promtool").args(["test", "rules"]).arg(project("deploy/prometheus/alerts.test.yml")),
    );
}
