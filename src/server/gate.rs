//! Authenticates every gRPC request before its body is read. A path needs a token unless it is
//! listed here as open.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::HeaderMap;
use http::header::AUTHORIZATION;
use tonic::{Code, Status};

use super::bodies::Encoding;
use super::connections::ConnectionState;
use super::uploads::{Payload, UploadPolicy};
use super::{bodies, frame_messages};
use crate::access::Caller;
use crate::service::{Error, Service};

const OPEN: [&str; 3] = [
    "/grpc.health.v1.Health/",
    "/grpc.reflection.v1.ServerReflection/",
    "/grpc.reflection.v1alpha.ServerReflection/",
];

/// Lets a request through with its [`Caller`] attached, or refuses it.
pub async fn admit(State(service): State<Arc<Service>>, request: Request, next: Next) -> Response {
    let response = if OPEN.iter().any(|prefix| request.uri().path().starts_with(prefix)) {
        Ok(next.run(request).await)
    } else {
        admit_closed(&service, request, next).await
    };
    response.unwrap_or_else(|error| Status::from(error).into_http::<Body>())
}

async fn admit_closed(service: &Service, request: Request, next: Next) -> Result<Response, Error> {
    let (mut head, body) = request.into_parts();
    // The JSON API has authenticated its calls, and has taken their photos through the upload queue.
    let from_json_api = head.extensions.get::<Caller>().cloned();
    let is_queued = from_json_api.is_some();
    let caller = from_json_api.map_or_else(|| authenticate(service, &head.headers, &head.extensions), Ok)?;
    let policy = UploadPolicy::of(head.uri.path());
    let (body, _turn) = match policy.payload {
        Payload::Photos(_) if !is_queued => {
            bodies::queue_photos(service, &caller, policy, Encoding::Grpc, body).await?
        }
        Payload::Frames => {
            let reservation = service.streams.memory().reservation("frames of this size");
            (frame_messages::within_budget(body, reservation), None)
        }
        _ => (bodies::until_revoked(body, &caller), None),
    };
    head.extensions.insert(caller);
    let response = next.run(Request::from_parts(head, body)).await;
    // tonic refuses a long message as OUT_OF_RANGE, where gRPC specifies RESOURCE_EXHAUSTED.
    match Status::from_header_map(response.headers()) {
        Some(status) if status.code() == Code::OutOfRange => Err(Error::TooLarge(policy.max_message_size)),
        _ => Ok(response),
    }
}

/// Finds who sent a request, and marks its connection as one that has shown a token.
pub fn authenticate(
    service: &Service,
    headers: &HeaderMap,
    extensions: &http::Extensions,
) -> Result<Caller, Error> {
    let connection = usable_connection(extensions)?;
    let header = headers.get(AUTHORIZATION).ok_or(Error::NoToken)?.to_str().or(Err(Error::BadToken))?;
    let (_, secret) = header
        .split_once(' ')
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .ok_or(Error::NoToken)?;
    admit_secret(service, secret, headers.get("idempotency-key").map(|key| key.as_bytes()), connection)
}

/// Like [`authenticate`], for a secret that came some other way than as a bearer header.
pub fn authenticate_secret(
    service: &Service,
    secret: &str,
    extensions: &http::Extensions,
) -> Result<Caller, Error> {
    admit_secret(service, secret, None, usable_connection(extensions)?)
}

fn usable_connection(extensions: &http::Extensions) -> Result<Option<&Arc<ConnectionState>>, Error> {
    match extensions.get::<Arc<ConnectionState>>() {
        Some(connection) if connection.lacks_certificate() => Err(Error::NoCertificate),
        connection => Ok(connection),
    }
}

fn admit_secret(
    service: &Service,
    secret: &str,
    request_key: Option<&[u8]>,
    connection: Option<&Arc<ConnectionState>>,
) -> Result<Caller, Error> {
    let caller = service.access.authenticate(secret.trim(), request_key)?;
    connection.inspect(|connection| connection.trust());
    Ok(caller)
}
