//! A camera's frames, through every loss of the connection.

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::clock::Clock;
use super::logins::LOGINS;
use super::settings::Transport;
use super::watchdog::Watchdog;
use super::{
    CameraSource, Connection, SourceError, SourceFrame, SourceOptions, device, http, pictures, rtmp, rtsp,
};
use crate::backoff::{Backoff, SOUND_AFTER};

/// The pause after a refused password. It is over half of 15 minutes, so two tries fit in them at most.
pub const LOGIN_PAUSE: Duration = Duration::from_secs(8 * 60);
/// The pause when a login was not possible, and so the password was not tried.
const UNTRIED_LOGIN_PAUSE: Duration = Duration::from_secs(60);

/// A blocking iterator of a camera's frames.
///
/// An error means that the camera is lost or cannot be reached. The next call then pauses, and connects
/// again. The frames end only when the feed is stopped.
pub struct CameraFeed {
    source: CameraSource,
    options: SourceOptions,
    watchdog: Watchdog,
    clock: Clock,
    connection: Option<Box<dyn Connection>>,
    /// When the connection gave its first frame.
    flowing_since: Option<Instant>,
    /// Some connection has given a frame.
    has_worked: bool,
    backoff: Backoff,
    next_attempt: Instant,
    /// What RTSP tries first. A camera may agree to a transport and then send nothing by it.
    first_transport: Transport,
}

impl CameraFeed {
    /// A feed that connects when it is first read. Times count from `origin`, and `stop` ends any wait.
    pub fn new(
        source: CameraSource,
        options: SourceOptions,
        origin: Instant,
        stop: CancellationToken,
    ) -> Self {
        Self {
            source,
            options,
            watchdog: Watchdog::new(stop),
            clock: Clock::new(origin),
            connection: None,
            flowing_since: None,
            has_worked: false,
            backoff: Backoff::default(),
            next_attempt: Instant::now(),
            first_transport: Transport::Tcp,
        }
    }

    fn read(&mut self) -> Result<SourceFrame, SourceError> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => {
                self.watchdog.sleep_until(self.next_attempt);
                self.clock.forget_stamp();
                self.connect()?
            }
        };
        self.watchdog.reset();
        let received = connection.read().inspect_err(|error| self.note_loss(error))?;
        self.connection = Some(connection);
        self.has_worked = true;
        self.flowing_since.get_or_insert_with(Instant::now);
        let time = self.clock.time(received.stamp, Instant::now());
        Ok(SourceFrame {
            time,
            content: pictures::stretch_image_file(received.content, self.options.pixel_aspect),
        })
    }

    fn connect(&self) -> Result<Box<dyn Connection>, SourceError> {
        let (options, watchdog) = (&self.options, &self.watchdog);
        watchdog.reset();
        watchdog.check()?;
        let url = match &self.source {
            CameraSource::Device(device) => return device::open(device, options, watchdog),
            CameraSource::Network(address) => address.url(),
        };
        let connection = LOGINS.attempt(url, watchdog, || match url.scheme() {
            "rtsp" | "rtsps" => rtsp::open(url, self.first_transport, options, watchdog),
            "rtmp" | "rtmps" => rtmp::open(url, self.has_worked, options, watchdog),
            _ => http::open(url, options, watchdog),
        });
        connection
            .map_err(|error| if matches!(error, SourceError::Silent) { SourceError::NoAnswer } else { error })
    }

    /// Learns from the error that ended an open connection.
    fn note_loss(&mut self, error: &SourceError) {
        match (error, &self.source) {
            (SourceError::Login, CameraSource::Network(address)) => LOGINS.revoked(address.url()),
            (SourceError::Silent, _) if self.flowing_since.is_none() => {
                self.first_transport = self.first_transport.other();
            }
            _ => {}
        }
    }

    fn pause_after(&mut self, error: &SourceError) -> Duration {
        if self.flowing_since.take().is_some_and(|since| since.elapsed() > SOUND_AFTER) {
            self.backoff.reset();
        }
        match error {
            SourceError::Login | SourceError::LoginOrNoVideo => LOGIN_PAUSE,
            SourceError::LoginWithheld | SourceError::Digest => UNTRIED_LOGIN_PAUSE,
            _ => self.backoff.pause(),
        }
    }
}

impl Iterator for CameraFeed {
    type Item = Result<SourceFrame, SourceError>;

    fn next(&mut self) -> Option<Self::Item> {
        let frame = self.read();
        if let Err(error) = &frame {
            self.next_attempt = Instant::now() + self.pause_after(error);
        }
        (!self.watchdog.is_stopped()).then_some(frame)
    }
}
