//! The daemon's sockets: thin gRPC and HTTP shells around [`Service`].

mod bodies;
mod browser;
mod compreface;
mod connections;
mod console;
mod form;
mod frame_messages;
mod gate;
mod grpc;
mod json_api;
mod monitoring;
mod pictures;
pub mod process;
mod status;
pub mod tls;
mod uploads;

use std::io;
use std::sync::Arc;
use std::time::Duration;

pub use monitoring::Metrics;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::service::Service;

/// How long calls in progress get to finish once the daemon is told to stop.
const GRACE: Duration = Duration::from_secs(10);

/// A bound address.
pub struct Listener {
    /// The socket.
    pub socket: TcpListener,
    /// Its TLS, if it has any.
    pub tls: Option<tls::Tls>,
}

/// Serves gRPC and HTTP until `shutdown`, then drains.
pub async fn run(
    service: &Arc<Service>,
    metrics: Metrics,
    grpc: Listener,
    http: Listener,
    shutdown: impl Future<Output = ()>,
) -> io::Result<()> {
    service.start_cameras();
    let (api, health) = grpc::routes(service, http.socket.local_addr()?.port());
    let apis = json_api::routes(service, api.clone()).merge(compreface::routes(service));
    let protected = console::routes().merge(apis).layer(axum::middleware::map_response(browser::protect));
    let pages =
        monitoring::routes(service, metrics.clone()).merge(protected).merge(pictures::routes(service));
    let stop = CancellationToken::new();
    let serving = async {
        tokio::join!(
            connections::serve(grpc.socket, grpc.tls, api, stop.clone()),
            connections::serve(http.socket, http.tls, pages, stop.clone()),
        )
    };
    let stopping = async {
        shutdown.await;
        tracing::info!("draining");
        // The sockets stay open while streams drain, so that probes see the daemon turn unready.
        let deadline = tokio::time::Instant::now() + GRACE;
        _ = tokio::time::timeout_at(deadline, service.drain()).await;
        stop.cancel();
        tokio::time::sleep_until(deadline).await;
        tracing::warn!("some calls did not finish in time");
    };
    let names = grpc::service_names();
    tokio::select! {
        biased;
        () = monitoring::keep_current(service, &metrics, &health, &names) => {}
        _ = serving => {}
        () = stopping => {}
    }
    Ok(())
}
