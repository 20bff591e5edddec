//! Reads an HTTP/1 response, as leniently as cameras need: they may answer before they are asked, end
//! lines with a bare line feed, or send header lines that make no sense.

use std::io::{self, BufRead, BufReader, Read};

use url::Url;

use crate::ingest::SourceError;

const MAX_LINE_BYTES: u64 = 16 << 10;
const MAX_HEADERS: usize = 200;

pub struct Response {
    /// Where it came from, after any redirects.
    pub url: Url,
    pub status: u16,
    headers: Vec<(String, String)>,
    pub body: Box<dyn Read + Send>,
}

impl Response {
    /// Reads the head, and leaves the body to be read.
    pub fn read(url: Url, connection: impl Read + Send + 'static) -> Result<Self, SourceError> {
        let mut reader = BufReader::new(connection);
        let first = line(&mut reader)?;
        let status =
            first.strip_prefix("HTTP/").and_then(|rest| rest.split_whitespace().nth(1)?.parse().ok());
        let status = status.ok_or(SourceError::Unsupported("its answer is not HTTP"))?;
        let mut headers = Vec::new();
        for _ in 0..MAX_HEADERS {
            let line = line(&mut reader)?;
            if line.is_empty() {
                let mut response = Self { url, status, headers, body: Box::new(io::empty()) };
                response.body = if response.is_chunked() {
                    Box::new(Chunks { reader, left: Some(0) })
                } else {
                    Box::new(reader.take(response.length().unwrap_or(u64::MAX)))
                };
                return Ok(response);
            }
            headers.extend(
                line.split_once(':').map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())),
            );
        }
        Err(SourceError::Unsupported("its answer has too many headers"))
    }

    /// The values of a header, whose name is given in lower case.
    pub fn headers(&self, wanted: &'static str) -> impl Iterator<Item = &str> {
        self.headers.iter().filter(move |(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }

    pub fn header(&self, wanted: &'static str) -> Option<&str> {
        self.headers(wanted).next()
    }

    /// The whole body. `too_large` says what is wrong if it has over `limit` bytes.
    pub fn bytes(self, limit: u64, too_large: &'static str) -> Result<Vec<u8>, SourceError> {
        let (stated, mut bytes) = (self.length(), Vec::new());
        if stated.is_none_or(|length| length <= limit) {
            // Where only the connection's end marks the body's, cameras seldom close their TLS in good order.
            let ends_by_closing = stated.is_none() && !self.is_chunked();
            match self.body.take(limit + 1).read_to_end(&mut bytes) {
                Err(error) if ends_by_closing && error.kind() == io::ErrorKind::UnexpectedEof => {}
                outcome => _ = outcome?,
            }
        }
        match stated.unwrap_or(bytes.len() as u64) {
            length if length > limit => Err(SourceError::Unsupported(too_large)),
            length if length > bytes.len() as u64 => Err(SourceError::Ended),
            _ => Ok(bytes),
        }
    }

    fn is_chunked(&self) -> bool {
        self.header("transfer-encoding").is_some_and(|coding| coding.eq_ignore_ascii_case("chunked"))
    }

    /// How many bytes the body has, if the server says.
    pub fn length(&self) -> Option<u64> {
        self.header("content-length").filter(|_| !self.is_chunked())?.parse().ok()
    }
}

/// The next line, without its end.
fn line(reader: &mut impl BufRead) -> io::Result<String> {
    let mut line = Vec::new();
    if reader.take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(String::from_utf8_lossy(line.trim_ascii()).into_owned())
}

/// A body that comes in chunks, each after a line with its length.
struct Chunks<R> {
    reader: R,
    /// The bytes that are left of the present chunk, until the last has come.
    left: Option<u64>,
}

impl<R: BufRead> Read for Chunks<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.left == Some(0) {
            // An empty line is the end of the previous chunk.
            if let Some(digits) =
                line(&mut self.reader)?.split(';').next().filter(|digits| !digits.is_empty())
            {
                let malformed =
                    |_| io::Error::other(SourceError::Unsupported("its answer has a malformed chunk"));
                self.left = Some(u64::from_str_radix(digits.trim(), 16).map_err(malformed)?)
                    .filter(|&length| length > 0);
            }
        }
        let Some(left) = &mut self.left else { return Ok(0) };
        let length = self.reader.by_ref().take(*left).read(buffer)?;
        if length == 0 && !buffer.is_empty() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        *left -= length as u64;
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn body(answer: Vec<u8>) -> Result<Vec<u8>, SourceError> {
        Response::read("http://camera".parse().unwrap(), io::Cursor::new(answer))?.bytes(1000, "too large")
    }

    #[test]
    fn a_sloppy_head_is_read_and_a_short_or_huge_body_is_refused() {
        assert_eq!(body(b"HTTP/1.0 200\nnonsense\ncontent-LENGTH:2\n\nabc".to_vec()).unwrap(), b"ab");
        let stating =
            |length: &str| body(format!("HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\nabc").into());
        assert!(matches!(stating("4"), Err(SourceError::Ended)));
        assert!(matches!(stating("1001"), Err(SourceError::Unsupported("too large"))));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn chunks_are_joined_and_a_cut_is_noticed(
            chunks in prop::collection::vec(prop::collection::vec(any::<u8>(), 1..40), 1..8),
            cut: prop::sample::Index,
        ) {
            let mut answer = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n".to_vec();
            for chunk in &chunks {
                answer.extend([format!("{:X};note\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
            }
            let head = answer.windows(4).position(|end| end == b"\r\n\r\n").unwrap() + 4;
            prop_assert!(body(answer[..head + cut.index(answer.len() - head)].to_vec()).is_err());
            answer.extend(b"0\r\n\r\n");
            prop_assert_eq!(body(answer).unwrap(), chunks.concat());
        }
    }
}
