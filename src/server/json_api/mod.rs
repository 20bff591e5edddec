//! `POST /api/SERVICE/METHOD`: any gRPC method that takes one message, as JSON. A method that takes photos
//! also takes them as the body itself, or in a multipart form.
//!
//! A call is handed to the gRPC router in this process, so it meets the same gate, limits and handler.

mod openapi;
mod transcode;
mod upload;

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use prost_reflect::{DescriptorPool, MessageDescriptor, MethodDescriptor};
use serde_json::{Value, json};
use tonic::{Code, Status, Streaming};
use tower::ServiceExt;

use crate::access::Denied;
use crate::proto::{DESCRIPTORS, ErrorReason, LARGEST_UPLOAD};
use crate::server::bodies::{self, Encoding};
use crate::server::form::{self, JSON};
use crate::server::uploads::{Payload, UploadPolicy};
use crate::server::{browser, gate};
use crate::service::{BadRequest, Error, Service};

const JSON_LINES: &str = "application/x-ndjson";

#[derive(Clone)]
struct Gateway {
    service: Arc<Service>,
    grpc: Router,
    descriptors: DescriptorPool,
}

/// The API's routes. Its calls are handed to `grpc`, the router of the gRPC address.
pub fn routes(service: &Arc<Service>, grpc: Router) -> Router {
    let descriptors = DescriptorPool::decode(DESCRIPTORS).expect("the descriptors are valid");
    let call = async |State(gateway): State<Gateway>, request: Request| {
        gateway.call(request).await.unwrap_or_else(|status| failure(&status))
    };
    let document = Bytes::from(openapi::document(&descriptors).to_string());
    let gateway = Gateway { service: service.clone(), grpc, descriptors };
    Router::new()
        .route("/api/{service}/{method}", post(call))
        .with_state(gateway)
        .route("/openapi.json", get(([(CONTENT_TYPE, JSON)], document)))
}

impl Gateway {
    async fn call(self, request: Request) -> Result<Response, Status> {
        let (head, body) = request.into_parts();
        if browser::is_cross_site(&head) {
            return Err(Error::from(Denied::CrossSite).into());
        }
        let caller = gate::authenticate(&self.service, &head.headers, &head.extensions)?;
        let path = head.uri.path().trim_start_matches("/api");
        let policy = UploadPolicy::of(path);
        let encoding = match policy.payload {
            _ if form::has_type(&head.headers, JSON) => Encoding::Json,
            Payload::Photos(_) => Encoding::Upload,
            _ => return Err(Error::from(BadRequest::ContentType(JSON)).into()),
        };
        let method = self.method(path)?;

        let (body, _turn) = bodies::queue_photos(&self.service, &caller, policy, encoding, body).await?;
        let message = match encoding {
            Encoding::Upload => upload::request(&method.input(), &head, body).await?,
            _ if head.uri.query().is_some_and(|query| !query.is_empty()) => {
                return Err(Error::from(BadRequest::Both("a JSON body and a query string")).into());
            }
            _ => Body::from_stream(stream::once(read(method.input(), body, policy.max_message_size))),
        };
        let call = Request::post(path).header(CONTENT_TYPE, "application/grpc").extension(caller);
        let Ok(reply) = self.grpc.oneshot(call.body(message).expect("the path is a method's")).await;
        answer(&method, reply).await
    }

    fn method(&self, path: &str) -> Result<MethodDescriptor, Status> {
        let find = |(service, name)| {
            self.descriptors.get_service_by_name(service)?.methods().find(|method| method.name() == name)
        };
        let method = path[1..].split_once('/').and_then(find);
        match method.ok_or_else(|| Error::NotFound("method", path.to_owned()))? {
            method if method.is_client_streaming() => {
                Err(Status::unimplemented("this method takes a stream of messages: call it over gRPC"))
            }
            method => Ok(method),
        }
    }
}

/// Reads a JSON body, within what a message of `limit` bytes needs in base64.
async fn read(kind: MessageDescriptor, body: Body, limit: usize) -> Result<Bytes, Status> {
    let chunks: Vec<_> = bodies::limited(body, Encoding::Json, limit)?.try_collect().await?;
    transcode::request(kind, chunks).await
}

/// Turns a gRPC response into one JSON object, or a stream of them into one a line.
async fn answer(method: &MethodDescriptor, reply: Response) -> Result<Response, Status> {
    if let Some(refusal) = Status::from_header_map(reply.headers()).filter(|status| status.code() != Code::Ok)
    {
        return Err(refusal);
    }
    let (status, kind) = (reply.status(), method.output());
    let messages =
        Streaming::new_response(transcode::Unframe, reply.into_body(), status, None, Some(LARGEST_UPLOAD));
    let mut lines = messages.and_then(move |message| transcode::response(kind.clone(), message)).boxed();
    if !method.is_server_streaming() {
        let object = lines.try_next().await?.ok_or_else(|| Status::internal("the call gave no response"))?;
        return Ok(([(CONTENT_TYPE, JSON)], object).into_response());
    }
    let last_line = |status| format!("{}\n", json!({ "error": error_object(&status) })).into();
    let body = Body::from_stream(lines.map(move |line| Ok::<_, Infallible>(line.unwrap_or_else(last_line))));
    // The second header keeps nginx from holding events back.
    Ok(([(CONTENT_TYPE.as_str(), JSON_LINES), ("x-accel-buffering", "no")], body).into_response())
}

fn failure(status: &Status) -> Response {
    let mut response = (http_status(status.code()), Json(error_object(status))).into_response();
    if status.code() == Code::Unauthenticated {
        response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}

fn error_object(status: &Status) -> Value {
    let mut object = json!({ "code": i32::from(status.code()), "message": status.message() });
    ErrorReason::of(status).inspect(|reason| object["reason"] = json!(reason.as_str_name()));
    object
}

/// As in `google.rpc.Code`, but for a cancelled call, whose client is gone.
pub(super) fn http_status(code: Code) -> StatusCode {
    match code {
        Code::Ok => StatusCode::OK,
        Code::InvalidArgument | Code::FailedPrecondition | Code::OutOfRange | Code::Cancelled => {
            StatusCode::BAD_REQUEST
        }
        Code::Unauthenticated => StatusCode::UNAUTHORIZED,
        Code::PermissionDenied => StatusCode::FORBIDDEN,
        Code::NotFound => StatusCode::NOT_FOUND,
        Code::AlreadyExists | Code::Aborted => StatusCode::CONFLICT,
        Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
        Code::Unknown | Code::Internal | Code::DataLoss => StatusCode::INTERNAL_SERVER_ERROR,
        Code::Unimplemented => StatusCode::NOT_IMPLEMENTED,
        Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        Code::DeadlineExceeded => StatusCode::GATEWAY_TIMEOUT,
    }
}
