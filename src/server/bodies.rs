//! Reads requests' bodies, for gRPC and the JSON API alike, and stops when their token is revoked.

use std::convert::Infallible;

use axum::BoxError;
use axum::body::{Body, HttpBody};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use tonic::Status;

use super::uploads::{Payload, UploadPolicy};
use crate::access::Caller;
use crate::proto::{MESSAGE_PREFIX_BYTES, declared_length};
use crate::service::{Error, Service, UploadTurn};

/// How a body holds its one message.
#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Grpc,
    Json,
    /// A file as it is, or a multipart form.
    Upload,
}

/// The chunks of a body, which fail as soon as its message is known to be over `max_message_size`.
pub fn limited(
    body: Body,
    encoding: Encoding,
    max_message_size: usize,
) -> Result<impl Stream<Item = Result<Bytes, Error>>, Error> {
    let max_bytes = match encoding {
        Encoding::Grpc => MESSAGE_PREFIX_BYTES + max_message_size,
        Encoding::Upload => max_message_size,
        // JSON holds bytes in base64.
        Encoding::Json => max_message_size.div_ceil(3) * 4,
    };
    if body.size_hint().lower() > max_bytes as u64 {
        return Err(Error::TooLarge(max_message_size));
    }
    let mut received = 0;
    Ok(body.into_data_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| Error::Transport(error.to_string()))?;
        let declared = declared_length(&chunk).filter(|_| received == 0 && encoding == Encoding::Grpc);
        received += chunk.len();
        let is_too_large = received > max_bytes || declared.is_some_and(|length| length > max_message_size);
        if is_too_large { Err(Error::TooLarge(max_message_size)) } else { Ok(chunk) }
    }))
}

/// If the request carries photos, takes all of its body through the upload queue, and returns it with
/// its turn. Any other body is returned unread.
pub async fn queue_photos(
    service: &Service,
    caller: &Caller,
    policy: UploadPolicy,
    encoding: Encoding,
    body: Body,
) -> Result<(Body, Option<UploadTurn>), Error> {
    let Payload::Photos(permission) = policy.payload else { return Ok((body, None)) };
    caller.token.may(permission)?;
    let receive = service.uploads.receive(limited(body, encoding, policy.max_message_size)?);
    let (blocks, turn) = caller.token.revoked.run_until_cancelled(receive).await.ok_or(Error::BadToken)??;
    Ok((Body::from_stream(stream::iter(blocks).map(Ok::<_, Infallible>)), Some(turn)))
}

/// The same body, but it fails if the caller's token is revoked before it has all arrived.
pub fn until_revoked(body: Body, caller: &Caller) -> Body {
    let start = (body.into_data_stream().map_err(axum::Error::into_inner), caller.token.revoked.clone());
    Body::from_stream(stream::try_unfold(start, async |(mut chunks, revoked)| {
        let next = revoked.run_until_cancelled(chunks.try_next()).await;
        let chunk = next.ok_or_else(|| Status::from(Error::BadToken))??;
        Ok::<_, BoxError>(chunk.map(|chunk| (chunk, (chunks, revoked))))
    }))
}
