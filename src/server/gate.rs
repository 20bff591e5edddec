//! Authenticates every gRPC request before its body is read. A path needs a token unless it is
//! listed here as open.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::HeaderMap;
use http::header::AUTHORIZATION;
use tonic::{Code, Status};

use super::connections::ConnectionState;
use super::uploads::UploadPolicy;
use crate::access::Caller;
use crate::service::{Error, Service};

const OPEN: [&str; 3] = [
    "/grpc.health.v1.Health/",
    "/grpc.reflection.v1.ServerReflection/",
    "/grpc.reflection.v1alpha.ServerReflection/",
];
/// An upload holds one of a few turns, so it may not take longer than this.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(120);

/// Lets a request through with its [`Caller`] attached, or refuses it.
pub async fn admit(State(service): State<Arc<Service>>, request: Request, next: Next) -> Response {
    let response = if OPEN.iter().any(|prefix| request.uri().path().starts_with(prefix)) {
        Ok(next.run(request).await)
    } else {
        admit_closed(&service, request, next).await
    };
    response.unwrap_or_else(|error| Status::from(error).into_http::<Body>())
}

async fn admit_closed(service: &Service, mut request: Request, next: Next) -> Result<Response, Error> {
    // A call that came by way of the HTTP API was authenticated there.
    let caller = match request.extensions().get::<Caller>() {
        Some(caller) => caller.clone(),
        None => authenticate(service, request.headers(), request.extensions())?,
    };
    let policy = UploadPolicy::of(request.uri().path());
    policy.photos.iter().try_for_each(|&permission| caller.token.may(permission))?;
    request.extensions_mut().insert(caller);
    let response = if policy.photos.is_some() {
        let _turn = service.uploads.turn().await?;
        let response = tokio::time::timeout(UPLOAD_TIMEOUT, next.run(request)).await;
        response.or(Err(Error::TimedOut(UPLOAD_TIMEOUT)))?
    } else {
        next.run(request).await
    };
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
    let connection = extensions.get::<Arc<ConnectionState>>();
    if connection.is_some_and(|connection| connection.lacks_certificate()) {
        return Err(Error::NoCertificate);
    }
    let header = headers.get(AUTHORIZATION).ok_or(Error::NoToken)?.to_str().or(Err(Error::BadToken))?;
    let (_, secret) = header
        .split_once(' ')
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .ok_or(Error::NoToken)?;
    let caller = service
        .access
        .authenticate(secret.trim(), headers.get("idempotency-key").map(|key| key.as_bytes()))?;
    connection.inspect(|connection| connection.trust());
    Ok(caller)
}
