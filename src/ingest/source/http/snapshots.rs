//! A camera that gives one picture for each request.

use std::time::{Duration, Instant};

use url::Url;

use super::client::Client;
use super::response::Response;
use crate::ingest::source::watchdog::Watchdog;
use crate::ingest::source::{Connection, Received};
use crate::ingest::{FrameContent, SourceError, SourceOptions};
use crate::vision::Source;

const MAX_SNAPSHOT_BYTES: u64 = 15 << 20;
const TOO_LARGE: &str = "a snapshot has over 15 MiB";
/// A busy camera turns a request down now and then. It is lost after this many in a row.
const MAX_FAILURES: u32 = 3;

pub struct Snapshots {
    client: Client,
    url: Url,
    interval: Duration,
    watchdog: Watchdog,
    /// The picture that showed what kind of URL this is.
    first: Option<Vec<u8>>,
    next_request: Instant,
}

impl Snapshots {
    pub fn new(
        client: Client,
        url: &Url,
        first: Response,
        options: &SourceOptions,
        watchdog: &Watchdog,
    ) -> Result<Self, SourceError> {
        let (interval, first) =
            (options.snapshot_interval(), Some(first.bytes(MAX_SNAPSHOT_BYTES, TOO_LARGE)?));
        let next_request = Instant::now() + interval;
        Ok(Self { client, url: url.clone(), interval, watchdog: watchdog.clone(), first, next_request })
    }

    fn fetch(&mut self) -> Result<Vec<u8>, SourceError> {
        let mut failures = 0;
        loop {
            self.watchdog.sleep_until(self.next_request);
            self.watchdog.reset();
            self.next_request = Instant::now() + self.interval;
            match self
                .client
                .get(&self.url, None)
                .and_then(|response| response.bytes(MAX_SNAPSHOT_BYTES, TOO_LARGE))
            {
                Err(SourceError::Status(500..) | SourceError::Ended) if failures + 1 < MAX_FAILURES => {
                    failures += 1
                }
                outcome => return outcome,
            }
        }
    }
}

impl Connection for Snapshots {
    fn read(&mut self) -> Result<Received, SourceError> {
        let file = self.first.take().map_or_else(|| self.fetch(), Ok)?;
        Ok(Received { stamp: None, content: FrameContent::Image(Source::Encoded(file.into())) })
    }
}
