//! Carries RTSP or RTMP over a TLS connection whose certificate is checked here.
//!
//! FFmpeg speaks the plain protocol to a port on the loopback interface, and a thread relays it.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::{AsRawFd, RawFd};

use tokio_util::sync::{CancellationToken, DropGuard};
use url::{Position, Url};

use super::socket::{Connector, SecureSocket};
use super::watchdog::{POLL_INTERVAL, Watchdog};
use super::{SourceError, SourceOptions};

/// The most that one TLS record holds.
const RECORD_BYTES: usize = 16 << 10;

/// A running relay. Dropping it closes the port.
pub struct Tunnel {
    _closes: DropGuard,
}

impl Tunnel {
    /// The URL to give to FFmpeg, and the tunnel that it leads into if the scheme has TLS.
    pub fn if_secure(
        url: &Url,
        options: &SourceOptions,
        watchdog: &Watchdog,
    ) -> Result<(String, Option<Self>), SourceError> {
        let Some(plain_scheme) = url.scheme().strip_suffix('s') else { return Ok((url.to_string(), None)) };
        let connector = Connector::new(options, watchdog);
        let mut first = Some(connector.secure(url)?);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let (login, path) =
            (&url[Position::BeforeUsername..Position::BeforeHost], &url[Position::BeforePath..]);
        let location = format!("{plain_scheme}://{login}{}{path}", listener.local_addr()?);

        let (url, closed) = (url.clone(), CancellationToken::new());
        let tunnel = Self { _closes: closed.clone().drop_guard() };
        std::thread::Builder::new().name("camera-tls".to_owned()).spawn(move || {
            // An RTMP login takes several connections, one after another.
            while !closed.is_cancelled() {
                if readable([listener.as_raw_fd()]) == [true]
                    && let Ok((local, _)) = listener.accept()
                    && let Some(remote) = first.take().or_else(|| connector.secure(&url).ok())
                {
                    _ = relay(local, remote, &closed);
                }
            }
        })?;
        Ok((location, Some(tunnel)))
    }
}

/// Copies both ways until either end closes.
fn relay(mut local: TcpStream, mut remote: SecureSocket, closed: &CancellationToken) -> io::Result<()> {
    local.set_nodelay(true)?;
    let mut buffer = vec![0; RECORD_BYTES];
    loop {
        let [from_ffmpeg, from_camera] = readable([local.as_raw_fd(), remote.sock.tcp.as_raw_fd()]);
        if from_ffmpeg {
            let length @ 1.. = local.read(&mut buffer)? else { return Ok(()) };
            remote.write_all(&buffer[..length])?;
            remote.flush()?;
        } else if closed.is_cancelled() {
            return Ok(());
        }
        if from_camera {
            remote.conn.read_tls(&mut remote.sock.tcp)?;
            remote.conn.process_new_packets().map_err(io::Error::other)?;
            // This ends well only when the camera has closed, and otherwise for want of more data.
            match io::copy(&mut remote.conn.reader(), &mut local) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                outcome => return outcome.map(drop),
            }
        }
    }
}

/// Waits a short while for any of `sockets` to have data, or to close.
fn readable<const N: usize>(sockets: [RawFd; N]) -> [bool; N] {
    let mut requests = sockets.map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
    // SAFETY: the array has `N` entries. If the call fails, no socket is marked.
    unsafe { libc::poll(requests.as_mut_ptr(), N as libc::nfds_t, POLL_INTERVAL.as_millis() as libc::c_int) };
    requests.map(|request| request.revents != 0)
}
