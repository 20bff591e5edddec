//! A connection to a camera, plain or with TLS, whose every wait ends with the watchdog's.

use std::io::ErrorKind::{Interrupted, TimedOut, WouldBlock};
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{self, ClientConfig, ClientConnection, StreamOwned};
use url::Url;

use super::settings::Trust;
use super::watchdog::{POLL_INTERVAL, SILENCE_TIMEOUT, Watchdog};
use super::{SourceError, SourceOptions};
use crate::tls::{self, ServerTrust};

/// How long one address may take to accept, before the next gets a turn. This wait cannot be interrupted.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// Makes the connections of one camera.
pub struct Connector {
    trust: Trust,
    /// Made when it is first needed, since the system's authorities take a while to read.
    tls: OnceLock<(Arc<ServerTrust>, Arc<ClientConfig>)>,
    watchdog: Watchdog,
}

/// A plain connection.
pub struct Socket {
    pub tcp: TcpStream,
    watchdog: Watchdog,
}

/// A connection whose certificate has been checked.
pub type SecureSocket = StreamOwned<ClientConnection, Socket>;

impl Connector {
    pub fn new(options: &SourceOptions, watchdog: &Watchdog) -> Self {
        Self { trust: options.trust.clone(), tls: OnceLock::new(), watchdog: watchdog.clone() }
    }

    pub fn plain(&self, url: &Url) -> Result<Socket, SourceError> {
        let addresses = resolve(url)?;
        loop {
            let mut failure = io::Error::other("its host name has no address");
            for address in &addresses {
                self.watchdog.check()?;
                match TcpStream::connect_timeout(address, CONNECT_TIMEOUT) {
                    Ok(tcp) => {
                        tcp.set_read_timeout(Some(POLL_INTERVAL))?;
                        tcp.set_write_timeout(Some(SILENCE_TIMEOUT))?;
                        tcp.set_nodelay(true)?;
                        return Ok(Socket { tcp, watchdog: self.watchdog.clone() });
                    }
                    Err(error) => failure = error,
                }
            }
            if failure.kind() != TimedOut {
                return Err(SourceError::Unreachable(failure));
            }
        }
    }

    /// Connects and shakes hands, so that nothing is sent to a camera that is not trusted.
    pub fn secure(&self, url: &Url) -> Result<SecureSocket, SourceError> {
        let (verifier, config) = self.tls.get_or_init(|| {
            let verifier = self.trust.verifier();
            (verifier.clone(), Arc::new(verifier.client_config()))
        });
        let name = ServerName::try_from(host(url).to_owned());
        let name = name.map_err(|_| SourceError::Tls("no certificate can name its host".to_owned()))?;
        let mut session = ClientConnection::new(config.clone(), name)
            .map_err(|error| SourceError::Tls(error.to_string()))?;
        let mut socket = self.plain(url)?;
        while session.is_handshaking() {
            session.complete_io(&mut socket).map_err(|error| handshake_failure(error, verifier))?;
        }
        Ok(StreamOwned::new(session, socket))
    }
}

fn handshake_failure(error: io::Error, verifier: &ServerTrust) -> SourceError {
    let Some(cause) = tls::explain(&error, "trust-certificate") else { return error.into() };
    match (error.get_ref().and_then(|inner| inner.downcast_ref()), verifier.last_shown()) {
        (Some(rustls::Error::InvalidCertificate(_)), Some(shown)) => {
            SourceError::Certificate { cause, shown }
        }
        _ => SourceError::Tls(cause),
    }
}

/// Looks for the cause of FFmpeg's "input/output error", which is all that it says of an unknown host.
pub fn explain(url: &Url, error: SourceError) -> SourceError {
    match error {
        SourceError::Ffmpeg(ffmpeg_next::Error::Other { errno: libc::EIO }) => {
            resolve(url).err().unwrap_or(SourceError::Ended)
        }
        other => other,
    }
}

/// The host, without the brackets of an IPv6 address.
fn host(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}

fn resolve(url: &Url) -> Result<Vec<SocketAddr>, SourceError> {
    let usual_port = match url.scheme() {
        "http" => 80,
        "rtsp" => 554,
        "rtsps" => 322,
        "rtmp" => 1935,
        _ => 443,
    };
    let addresses = (host(url), url.port().unwrap_or(usual_port)).to_socket_addrs();
    Ok(addresses.map_err(SourceError::Unreachable)?.collect())
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            self.watchdog.check().map_err(io::Error::other)?;
            match self.tcp.read(buffer) {
                Err(error) if matches!(error.kind(), WouldBlock | Interrupted) => {}
                outcome => return outcome,
            }
        }
    }
}

impl Write for Socket {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.tcp.write(data)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.tcp.flush()
    }
}
