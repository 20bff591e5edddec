//! Accepting connections, within limits.
//!
//! A connection is *anonymous* until it has carried a valid token. Anonymous ones are few and
//! short-lived, and the oldest makes way for a newcomer, so they cannot lock a camera out.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use http_body_util::BodyExt;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;

use super::tls::Tls;

const MAX_CONNECTIONS: usize = 4_096;
const MAX_ANONYMOUS: usize = 512;
/// How long a connection may go with no request in progress.
const ANONYMOUS_IDLE_TIMEOUT: Duration = Duration::from_secs(10);
const TRUSTED_IDLE_TIMEOUT: Duration = Duration::from_secs(300);
/// How long a connection that was told to close may take to do so.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
const PING_INTERVAL: Duration = Duration::from_secs(30);
const MAX_CALLS_PER_CONNECTION: u32 = 1_024;
/// What a client may send on one call before the daemon reads it.
const CALL_WINDOW: u32 = 1 << 20;

/// What is known of a connection. Its requests carry it as an extension.
#[derive(Default)]
pub struct ConnectionState {
    trusted: AtomicBool,
    lacks_certificate: AtomicBool,
    evicted: CancellationToken,
    /// Each request in progress holds a receiver.
    requests: watch::Sender<()>,
    started: Notify,
}

impl ConnectionState {
    /// Notes that the connection has carried a valid token.
    pub fn trust(&self) {
        self.trusted.store(true, Ordering::Relaxed);
    }

    /// Whether mutual TLS is on, and the client showed no certificate.
    pub fn lacks_certificate(&self) -> bool {
        self.lacks_certificate.load(Ordering::Relaxed)
    }

    fn is_trusted(&self) -> bool {
        self.trusted.load(Ordering::Relaxed)
    }

    /// Waits until no request has been in progress for too long.
    async fn idle(&self) {
        let mut starts = pin!(self.started.notified());
        loop {
            self.requests.closed().await;
            let limit = if self.is_trusted() { TRUSTED_IDLE_TIMEOUT } else { ANONYMOUS_IDLE_TIMEOUT };
            if tokio::time::timeout(limit, starts.as_mut()).await.is_err() {
                return;
            }
            starts.set(self.started.notified());
        }
    }
}

/// Serves `router` until `stop`, then waits for the requests in progress.
pub async fn serve(listener: TcpListener, tls: Option<Tls>, router: Router, stop: CancellationToken) {
    metrics::describe_counter!(
        "rlrc_connections_refused_total",
        "Connections closed to stay within the limits."
    );
    let refused = metrics::counter!("rlrc_connections_refused_total");
    let connections = TaskTracker::new();
    let mut anonymous = VecDeque::<Weak<ConnectionState>>::new();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        let socket = match accepted {
            Ok((socket, _)) => socket,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        anonymous.retain(|state| state.upgrade().is_some_and(|state| !state.is_trusted()));
        let full = connections.len() >= MAX_CONNECTIONS;
        if full || anonymous.len() >= MAX_ANONYMOUS {
            refused.increment(1);
            match anonymous.pop_front().and_then(|oldest| oldest.upgrade()) {
                Some(oldest) => oldest.evicted.cancel(),
                None => continue,
            }
        }
        let state = Arc::<ConnectionState>::default();
        anonymous.push_back(Arc::downgrade(&state));
        let connection =
            AcceptedConnection { router: router.clone(), state: state.clone(), stop: stop.clone() };
        let evicted = state.evicted.clone();
        connections.spawn(evicted.run_until_cancelled_owned(connection.run(socket, tls.clone())));
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}

struct AcceptedConnection {
    router: Router,
    state: Arc<ConnectionState>,
    stop: CancellationToken,
}

trait Io: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Io for T {}

impl AcceptedConnection {
    async fn run(self, socket: TcpStream, tls: Option<Tls>) {
        _ = socket.set_nodelay(true);
        let io: Box<dyn Io> = match tls {
            None => Box::new(socket),
            Some(tls) => {
                match tokio::time::timeout(ANONYMOUS_IDLE_TIMEOUT, tls.acceptor.accept(socket)).await {
                    Ok(Ok(stream)) => {
                        let lacks = tls.mutual && stream.get_ref().1.peer_certificates().is_none();
                        self.state.lacks_certificate.store(lacks, Ordering::Relaxed);
                        Box::new(stream)
                    }
                    Ok(Err(error)) => return tracing::debug!(%error, "a TLS handshake failed"),
                    Err(_) => return,
                }
            }
        };
        let Self { router, state, stop } = self;
        let service = hyper::service::service_fn(|mut request: http::Request<hyper::body::Incoming>| {
            request.extensions_mut().insert(state.clone());
            let in_progress = state.requests.subscribe();
            state.started.notify_waiters();
            let response = router.clone().oneshot(request);
            async move {
                // The request lasts until its response's body is dropped.
                let hold = move |error| {
                    let _in_progress = &in_progress;
                    error
                };
                response.await.map(|response| response.map(|body| Body::new(body.map_err(hold))))
            }
        });
        let builder = http_settings();
        let mut connection = pin!(builder.serve_connection(TokioIo::new(io), service));
        tokio::select! {
            _ = connection.as_mut() => return,
            () = state.idle() => {}
            () = stop.cancelled() => {}
        }
        connection.as_mut().graceful_shutdown();
        let finished = async {
            state.requests.closed().await;
            tokio::time::sleep(CLOSE_TIMEOUT).await;
        };
        tokio::select! {
            _ = connection => {}
            () = finished => {}
        }
    }
}

fn http_settings() -> Builder<TokioExecutor> {
    let mut builder = Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).max_buf_size(64 << 10);
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(PING_INTERVAL)
        .max_concurrent_streams(MAX_CALLS_PER_CONNECTION)
        .initial_stream_window_size(CALL_WINDOW)
        // Calls that wait must not use up the window of those that run.
        .initial_connection_window_size(CALL_WINDOW * MAX_CALLS_PER_CONNECTION)
        .max_frame_size(256 << 10)
        .max_send_buf_size(256 << 10);
    builder
}
