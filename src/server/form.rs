//! Reads the other ways in which HTTP clients send things: multipart forms and query strings.

use axum::body::Body;
use bytes::Bytes;
use futures_util::StreamExt;
use http::HeaderMap;
use http::header::CONTENT_TYPE;

use crate::service::{BadRequest, Error};

pub const JSON: &str = "application/json";
pub const MULTIPART: &str = "multipart/form-data";
/// The most parts in a form: a request's images, and its other fields.
const MAX_PARTS: usize = 256;

/// One part of a form.
pub struct Part {
    pub name: String,
    /// Its content, in the pieces that it came in.
    pub chunks: Vec<Bytes>,
}

/// Whether a request's body is of this media type.
pub fn has_type(headers: &HeaderMap, media_type: &str) -> bool {
    content_type(headers).split(';').next().is_some_and(|found| found.trim().eq_ignore_ascii_case(media_type))
}

fn content_type(headers: &HeaderMap) -> &str {
    headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// The parts of a multipart body, which must have come through the upload queue.
pub async fn parts(headers: &HeaderMap, body: Body) -> Result<Vec<Part>, Error> {
    let malformed = |error: multer::Error| Error::from(BadRequest::Form(error.to_string()));
    let boundary = multer::parse_boundary(content_type(headers)).map_err(malformed)?;
    // The parser gathers all that is ready before it looks at any. Given one chunk at a time, it neither builds a
    // second copy of a large photo in one piece, nor keeps the network's thread from other work.
    let chunks = body.into_data_stream().enumerate().then(async |(index, chunk)| {
        // It must find the first at once: if that and the end come together later, it takes the form as cut short.
        if index > 0 {
            tokio::task::yield_now().await;
        }
        chunk
    });
    let (mut form, mut parts) = (multer::Multipart::new(chunks, boundary), Vec::new());
    while let Some(mut field) = form.next_field().await.map_err(malformed)? {
        if parts.len() == MAX_PARTS {
            return Err(Error::TooMany("parts in one form", MAX_PARTS));
        }
        let mut part = Part { name: field.name().unwrap_or_default().to_owned(), chunks: Vec::new() };
        while let Some(chunk) = field.chunk().await.map_err(malformed)? {
            part.chunks.push(chunk);
        }
        parts.push(part);
    }
    Ok(parts)
}

/// The names and values in a request's query string.
pub fn query(uri: &http::Uri) -> Vec<(String, String)> {
    url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect()
}
