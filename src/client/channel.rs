//! The connection to the daemon, with or without TLS.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use tonic::body::Body;
use tonic::transport::{self, ClientTlsConfig, Endpoint, Identity};
use tower::{BoxError, Service};

use super::ClientError;
use crate::tls::{self, ServerTrust, TlsError};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const PING_INTERVAL: Duration = Duration::from_secs(15);
/// What an HTTP/2 client sends first.
const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
/// The first byte of a TLS alert.
const TLS_ALERT: u8 = 21;

/// The PEM files with which to reach an `https` address.
#[derive(Default)]
pub struct TlsFiles {
    /// The certificates to trust in place of the system's.
    pub trusted: Option<PathBuf>,
    /// A certificate and its key, to show to a daemon that asks for one.
    pub identity: Option<(PathBuf, PathBuf)>,
}

/// tonic's channel, but a call that fails because of TLS says so.
///
/// A daemon refuses a client certificate, or a client without TLS, only after the client thinks that
/// it is connected. tonic then reports a broken pipe. So this connects once more, to read the refusal.
#[derive(Clone)]
pub struct Channel {
    calls: transport::Channel,
    uri: http::Uri,
    tls: Option<TlsConnector>,
}

impl Channel {
    /// A channel to `server`, which connects when first used.
    pub(super) fn new(server: &str, files: TlsFiles) -> Result<Self, ClientError> {
        let endpoint = Endpoint::from_shared(server.to_owned()).or(Err(ClientError::Address))?;
        let (endpoint, tls) = match endpoint.uri().scheme_str() {
            Some("http") => (endpoint, None),
            Some("https") => files.secure(endpoint).map(|(endpoint, tls)| (endpoint, Some(tls)))?,
            _ => return Err(ClientError::Address),
        };
        let endpoint = endpoint.connect_timeout(CONNECT_TIMEOUT).http2_keep_alive_interval(PING_INTERVAL);
        Ok(Self { calls: endpoint.connect_lazy(), uri: endpoint.uri().clone(), tls })
    }

    /// How the daemon refuses a new connection, if TLS is the cause.
    async fn tls_refusal(&self) -> Option<BoxError> {
        let host = self.uri.host()?.trim_matches(['[', ']']);
        let port = self.uri.port_u16().unwrap_or(if self.tls.is_some() { 443 } else { 80 });
        let socket = TcpStream::connect((host, port)).await.ok()?;
        let Some(connector) = &self.tls else {
            return (first_byte(socket).await.ok()? == TLS_ALERT).then(|| tls::TlsRequired.into());
        };
        let stream = connector.connect(ServerName::try_from(host).ok()?.to_owned(), socket).await.ok()?;
        // This is the kind in which rustls wraps its own errors.
        let error = first_byte(stream).await.err().filter(|error| error.kind() == io::ErrorKind::InvalidData);
        error.map(Into::into)
    }
}

async fn first_byte(mut stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<u8> {
    // A refusal can be read even if the daemon has closed the connection to writing.
    _ = stream.write_all(HTTP2_PREFACE).await;
    stream.read_u8().await
}

impl TlsFiles {
    /// Adds TLS to `endpoint`. Also returns a connector with the same settings.
    fn secure(&self, endpoint: Endpoint) -> Result<(Endpoint, TlsConnector), ClientError> {
        let trust = ServerTrust::new(self.trusted.as_deref())?;
        let mut for_tonic = ClientTlsConfig::new().timeout(CONNECT_TIMEOUT);
        let mut config = trust.clone().client_config();
        if let Some((certificate, key)) = &self.identity {
            config.client_auth_cert_resolver = tls::read_identity(certificate, key)?;
            let read = |path: &PathBuf| std::fs::read(path).map_err(TlsError::about(path));
            for_tonic = for_tonic.identity(Identity::from_pem(read(certificate)?, read(key)?));
        }
        let endpoint = endpoint.tls_config_with_verifier(for_tonic, trust).map_err(ClientError::Tls)?;
        Ok((endpoint, Arc::new(config).into()))
    }
}

impl Service<http::Request<Body>> for Channel {
    type Response = http::Response<Body>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.calls.poll_ready(context).map_err(Into::into)
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let (response, channel) = (self.calls.call(request), self.clone());
        Box::pin(async move {
            match response.await {
                Ok(response) => Ok(response),
                Err(error) if never_connected(&error) => Err(error.into()),
                Err(error) => {
                    let refusal = tokio::time::timeout(CONNECT_TIMEOUT, channel.tls_refusal()).await;
                    Err(refusal.ok().flatten().unwrap_or(error.into()))
                }
            }
        })
    }
}

fn never_connected(error: &transport::Error) -> bool {
    anyhow::Chain::new(error).any(|cause| cause.is::<tonic::ConnectError>())
}
