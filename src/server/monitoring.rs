//! `/metrics`, `/healthz`, `/readyz` and gRPC health. All are open, and none holds a person's name.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use metrics::{describe_gauge, gauge};
use metrics_exporter_prometheus::{BuildError, PrometheusBuilder, PrometheusHandle};
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;

use crate::chores::await_round;
use crate::service::{Service, cpu_time};

const SECONDS: [f64; 14] =
    [0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5];
const PERIOD: Duration = Duration::from_millis(500);

/// The process's metrics. Install it before anything records one.
#[derive(Clone)]
pub struct Metrics(PrometheusHandle);

impl Metrics {
    /// Starts collecting.
    pub fn install() -> Result<Self, BuildError> {
        let handle = PrometheusBuilder::new().set_buckets(&SECONDS)?.install_recorder()?;
        super::status::describe_metrics();
        Ok(Self(handle))
    }

    fn render(&self, service: &Service) -> String {
        let state = PrometheusBuilder::new().build_recorder();
        metrics::with_local_recorder(&state, || {
            service.record_state();
            record_process();
        });
        self.0.render() + &state.handle().render() + &cpu_seconds()
    }
}

pub fn routes(service: &Arc<Service>, metrics: Metrics) -> Router {
    let (scraped, asked) = (service.clone(), service.clone());
    let scrape = async move || {
        ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], metrics.render(&scraped))
    };
    let ready = async move || match asked.readiness() {
        Ok(()) => (StatusCode::OK, "ready\n".to_owned()),
        Err(reason) => (StatusCode::SERVICE_UNAVAILABLE, format!("{reason}\n")),
    };
    Router::new().route("/metrics", get(scrape)).route("/healthz", get("ok\n")).route("/readyz", get(ready))
}

/// Keeps gRPC health in step with readiness, and folds timings into their histograms even if
/// nobody scrapes them.
pub async fn keep_current(service: &Service, metrics: &Metrics, health: &HealthReporter, names: &[String]) {
    let mut reported = None;
    loop {
        let ready = service.readiness().is_ok();
        if reported.replace(ready) != Some(ready) {
            let status = if ready { ServingStatus::Serving } else { ServingStatus::NotServing };
            for name in names.iter().map(String::as_str).chain([""]) {
                health.set_service_status(name, status).await;
            }
        }
        metrics.0.run_upkeep();
        await_round(PERIOD).await;
    }
}

fn record_process() {
    let process = metrics_process::collector::collect();
    let tasks = tokio::runtime::Handle::current().metrics().num_alive_tasks();
    for (name, help, value) in [
        ("process_resident_memory_bytes", "Resident memory size in bytes.", process.resident_memory_bytes),
        ("process_virtual_memory_bytes", "Virtual memory size in bytes.", process.virtual_memory_bytes),
        ("process_open_fds", "Number of open file descriptors.", process.open_fds),
        ("process_max_fds", "Maximum number of open file descriptors.", process.max_fds),
        ("process_threads", "Number of threads.", process.threads),
        ("process_start_time_seconds", "Start time of the process since 1970.", process.start_time_seconds),
        (
            "rlrc_allocated_bytes",
            "Memory that is allocated and not yet freed.",
            super::process::allocated_bytes(),
        ),
        ("rlrc_tasks", "Asynchronous tasks that are alive.", Some(tasks as u64)),
    ] {
        describe_gauge!(name, help);
        value.inspect(|&value| gauge!(name).set(value as f64));
    }
}

/// The `metrics` crate's counters are whole numbers, so this one is written out here.
fn cpu_seconds() -> String {
    let name = "process_cpu_seconds_total";
    let seconds = cpu_time().as_secs_f64();
    format!(
        "# HELP {name} User and system CPU time spent, in seconds.\n# TYPE {name} counter\n{name} {seconds}\n"
    )
}
