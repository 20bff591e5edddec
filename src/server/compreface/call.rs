//! One request in CompreFace's form: who makes it, its parameters and its body.

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequest, FromRequestParts, Path, Request};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use futures_util::TryStreamExt;
use http::HeaderMap;
use serde::de::DeserializeOwned;

use super::failure::{Failure, Kind};
use crate::access::{Caller, Denied, Permission};
use crate::id::SampleId;
use crate::proto::LARGEST_REQUEST;
use crate::server::bodies::{self, Encoding};
use crate::server::form::{self, JSON, MULTIPART};
use crate::server::uploads::UploadPolicy;
use crate::server::{browser, gate};
use crate::service::{BadRequest, Error, Service, UploadTurn};
use crate::vision::Source;

/// Clients expect a picture's id to be a UUID. Ours is this, and then the sample's id in hexadecimal.
const IMAGE_ID_START: &str = "00000000-0000-4000-8000-";

/// An authenticated request, whose body has not been read.
pub struct Call {
    pub service: Arc<Service>,
    pub caller: Caller,
    /// The name of the token's gallery, or empty for the default.
    pub gallery: String,
    /// Those of the path and the query string, and once it is read, those of the form.
    parameters: HashMap<String, String>,
    headers: HeaderMap,
    /// In a mutex only so that the call can be shared between threads.
    body: parking_lot::Mutex<Body>,
    turn: Option<UploadTurn>,
}

impl FromRequest<Arc<Service>> for Call {
    type Rejection = Failure;

    async fn from_request(request: Request, service: &Arc<Service>) -> Result<Self, Failure> {
        let (mut head, body) = request.into_parts();
        let path = Path::<HashMap<String, String>>::from_request_parts(&mut head, service).await;
        let Path(mut path) = path.map_err(|error| Failure::new(Kind::BadArgument, error.body_text()))?;
        let header =
            head.headers.get("x-api-key").map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned());
        let key = path.remove("api_key").or(header);
        let key =
            key.ok_or_else(|| Failure::new(Kind::NoKey, "this call needs a token in the x-api-key header"))?;
        if head.method != http::Method::GET && browser::is_cross_site(&head) {
            return Err(Error::from(Denied::CrossSite).into());
        }
        let caller = gate::authenticate_secret(service, &key, &head.extensions)?;
        Ok(Self {
            service: service.clone(),
            gallery: caller.token.gallery.as_ref().map(|scope| scope.name.to_string()).unwrap_or_default(),
            caller,
            parameters: form::query(&head.uri).into_iter().chain(path).collect(),
            headers: head.headers,
            body: body.into(),
            turn: None,
        })
    }
}

impl Call {
    /// Refuses a caller who lacks `permission`.
    pub fn require(&self, permission: Permission) -> Result<(), Error> {
        Ok(self.caller.token.may(permission)?)
    }

    /// A parameter's text, unless it is missing or empty.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str).filter(|text| !text.is_empty())
    }

    /// The `subject` parameter, which must be there.
    pub fn subject(&self) -> Result<&str, Failure> {
        self.text("subject")
            .ok_or_else(|| Failure::new(Kind::MissingParameter, "the parameter `subject` is missing"))
    }

    /// A parameter that is a number or a truth value, or else `default`.
    pub fn value<T: FromStr>(&self, name: &str, default: T) -> Result<T, Failure> {
        let Some(text) = self.text(name) else { return Ok(default) };
        // Python writes `True`.
        text.to_lowercase()
            .parse()
            .map_err(|_| Failure::new(Kind::BadArgument, format!("`{name}` cannot be \"{text:.40}\"")))
    }

    /// The sample that the `image_id` in the path stands for.
    pub fn sample(&self) -> Result<SampleId, Error> {
        sample_id(self.text("image_id").unwrap_or_default())
    }

    /// Reads a small JSON body.
    pub async fn json<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        let body = bodies::until_revoked(std::mem::take(self.body.get_mut()), &self.caller);
        parse(&bodies::limited(body, Encoding::Upload, LARGEST_REQUEST)?.try_collect::<Vec<_>>().await?)
    }

    /// Reads the photos with these names, from a form or from JSON that holds them in base64.
    pub async fn photos<const N: usize>(
        &mut self,
        permission: Permission,
        names: [&str; N],
    ) -> Result<[Source; N], Failure> {
        let encoding = if form::has_type(&self.headers, JSON) { Encoding::Json } else { Encoding::Upload };
        let (policy, body) = (UploadPolicy::photos(permission), std::mem::take(self.body.get_mut()));
        let (body, turn) = bodies::queue_photos(&self.service, &self.caller, policy, encoding, body).await?;
        self.turn = turn;
        let mut files = HashMap::new();
        if encoding == Encoding::Json {
            let chunks: Vec<_> =
                bodies::limited(body, encoding, policy.max_message_size)?.try_collect().await?;
            let decoding = tokio::task::spawn_blocking(move || from_base64(&chunks));
            files = decoding.await.map_err(|error| Error::Transport(error.to_string()))??;
        } else if form::has_type(&self.headers, MULTIPART) {
            for part in form::parts(&self.headers, body).await? {
                let content = part.chunks.concat();
                if names.contains(&&*part.name) {
                    files.insert(part.name, content);
                } else {
                    self.parameters
                        .entry(part.name)
                        .or_insert_with(|| String::from_utf8_lossy(&content).into_owned());
                }
            }
        }
        if let Some(name) = names.iter().find(|&&name| !files.contains_key(name)) {
            return Err(Failure::new(Kind::MissingPart, format!("the request has no photo named `{name}`")));
        }
        Ok(names.map(|name| Source::Encoded(files.remove(name).unwrap_or_default().into())))
    }
}

/// The photos that a JSON body may hold.
#[derive(serde::Deserialize)]
struct EncodedPhotos {
    file: Option<String>,
    source_image: Option<String>,
    target_image: Option<String>,
}

fn from_base64(chunks: &[Bytes]) -> Result<HashMap<String, Vec<u8>>, Error> {
    let EncodedPhotos { file, source_image, target_image } = parse(chunks)?;
    let mut files = HashMap::new();
    for (name, text) in [("file", file), ("source_image", source_image), ("target_image", target_image)] {
        let Some(mut text) = text else { continue };
        text.retain(|c| !c.is_ascii_whitespace());
        let decoded =
            STANDARD.decode(text).map_err(|_| BadRequest::Json(format!("`{name}` is not base64")))?;
        files.insert(name.to_owned(), decoded);
    }
    Ok(files)
}

fn parse<T: DeserializeOwned>(chunks: &[Bytes]) -> Result<T, Error> {
    serde_json::from_slice(&chunks.concat())
        .map_err(|error| BadRequest::Json(format!("{:.300}", error.to_string())).into())
}

/// A sample's id as clients see it.
pub fn image_id(sample: SampleId) -> String {
    format!("{IMAGE_ID_START}{:012x}", sample.0)
}

/// The inverse of [`image_id`].
pub fn sample_id(image_id: &str) -> Result<SampleId, Error> {
    let id = image_id.strip_prefix(IMAGE_ID_START).and_then(|digits| i64::from_str_radix(digits, 16).ok());
    id.map(SampleId).ok_or_else(|| Error::NotFound("sample", format!("{image_id:.40}")))
}
