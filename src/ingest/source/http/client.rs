//! Fetches from a camera over HTTP, with its login and through its redirects.

use std::io::{Read, Write};
use std::ops::Range;

use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::challenge::{Challenge, Login};
use super::response::Response;
use crate::ingest::source::socket::Connector;
use crate::ingest::source::watchdog::Watchdog;
use crate::ingest::{SourceError, SourceOptions};

const MAX_REDIRECTS: usize = 8;

/// One camera's client. Each request has a connection of its own.
pub struct Client {
    connector: Connector,
    /// The URL that the user gave.
    home: Url,
    login: Option<Login>,
    /// The camera's last challenge. A login is sent only in answer to one.
    challenge: Option<Challenge>,
    /// The camera has let this client in before.
    admitted: bool,
}

impl Client {
    pub fn new(url: &Url, options: &SourceOptions, watchdog: &Watchdog) -> Self {
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = (!url.username().is_empty() || url.password().is_some()).then(|| Login {
            user: decode(url.username()),
            password: decode(url.password().unwrap_or_default()),
        });
        Self {
            connector: Connector::new(options, watchdog),
            home: url.clone(),
            login,
            challenge: None,
            admitted: false,
        }
    }

    /// A successful response for `url`, or for a `range` of its bytes.
    pub fn get(&mut self, url: &Url, range: Option<&Range<u64>>) -> Result<Response, SourceError> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.get_with_login(&url, range)?;
            match (response.status, response.header("location")) {
                (200..=299, _) => {
                    self.admitted = true;
                    return Ok(response);
                }
                (300..=399, Some(location)) => url = follow(&url, location)?,
                // Later on, this rather means that the address of a segment has expired.
                (403, _) if !self.admitted => return Err(SourceError::Login),
                (401, _) => return Err(SourceError::Login),
                (404, _) => return Err(SourceError::NoVideo),
                (status, _) => return Err(SourceError::Status(status)),
            }
        }
        Err(SourceError::Unsupported("it redirects too often"))
    }

    /// A password that has never worked is tried once.
    fn get_with_login(&mut self, url: &Url, range: Option<&Range<u64>>) -> Result<Response, SourceError> {
        let worth_repeating = self.challenge.as_ref().is_none_or(Challenge::can_expire);
        let response = self.request(url, range)?;
        if response.status != 401 || self.login.is_none() || !self.is_home(url) || !worth_repeating {
            return Ok(response);
        }
        self.challenge = Challenge::strongest(response.headers("www-authenticate"));
        if self.challenge.is_none() {
            let is_digest = |header: &str| header.to_lowercase().starts_with("digest");
            let asks_digest = response.headers("www-authenticate").any(is_digest);
            return Err(if asks_digest { SourceError::Digest } else { SourceError::Login });
        }
        drop(response);
        self.request(url, range)
    }

    fn request(&mut self, url: &Url, range: Option<&Range<u64>>) -> Result<Response, SourceError> {
        let target = &url[Position::BeforePath..Position::AfterQuery];
        let mut lines = vec![
            format!("GET {target} HTTP/1.1"),
            format!("Host: {}", &url[Position::BeforeHost..Position::AfterPort]),
            format!("User-Agent: rlrc/{}", env!("CARGO_PKG_VERSION")),
            "Accept: */*".to_owned(),
            "Connection: close".to_owned(),
        ];
        lines.extend(
            range.map(|range| format!("Range: bytes={}-{}", range.start, range.end.saturating_sub(1))),
        );
        if let (true, Some(challenge), Some(login)) = (self.is_home(url), &mut self.challenge, &self.login) {
            let nonce = format!("{:016x}", rand::random::<u64>());
            lines.push(format!("Authorization: {}", challenge.answer(login, target, &nonce)));
        }
        let head = lines.join("\r\n") + "\r\n\r\n";
        if url.scheme() == "https" {
            exchange(self.connector.secure(url)?, &head, url)
        } else {
            exchange(self.connector.plain(url)?, &head, url)
        }
    }

    /// Whether the login is meant for `url`: the same server, or the same host with TLS added.
    fn is_home(&self, url: &Url) -> bool {
        let secured =
            (self.home.scheme(), url.scheme()) == ("http", "https") && url.host() == self.home.host();
        secured || url.origin() == self.home.origin()
    }
}

fn exchange(
    mut connection: impl Read + Write + Send + 'static,
    head: &str,
    url: &Url,
) -> Result<Response, SourceError> {
    connection.write_all(head.as_bytes())?;
    connection.flush()?;
    Response::read(url.clone(), connection)
}

/// Where a redirect or a playlist at `base` points. That can only be HTTP, and keeps any TLS.
pub fn follow(base: &Url, reference: &str) -> Result<Url, SourceError> {
    let url = base.join(reference).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    match url {
        None => Err(SourceError::Unsupported("it points to something other than an HTTP URL")),
        Some(url) if (base.scheme(), url.scheme()) == ("https", "http") => {
            Err(SourceError::Unsupported("it points from HTTPS to plain HTTP"))
        }
        Some(url) => Ok(url),
    }
}
