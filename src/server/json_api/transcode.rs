//! Between JSON, in protobuf's standard mapping, and the messages of a gRPC call.

use bytes::{Buf, BufMut, Bytes};
use prost::Message;
use prost_reflect::{DynamicMessage, MessageDescriptor, SerializeOptions};
use tonic::Status;
use tonic::codec::{DecodeBuf, Decoder};

use crate::proto::MESSAGE_PREFIX_BYTES;
use crate::service::{BadRequest, Error};

/// Up to this size, transcoding takes less time than handing the work to another thread.
const SMALL: usize = 16 << 10;
/// A parsed value takes far more memory than its text, so their number is bounded too.
const MOST_VALUES: usize = 1 << 16;
/// A parser's complaint quotes the input, which may be huge.
const LONGEST_COMPLAINT: usize = 300;

/// The body of a gRPC call whose one message is the JSON in `chunks`.
pub async fn request(kind: MessageDescriptor, chunks: Vec<Bytes>) -> Result<Bytes, Status> {
    aside(chunks.iter().map(Bytes::len).sum(), move || {
        let json = Bytes::from(chunks.concat());
        drop(chunks);
        if memchr::memchr_iter(b',', &json).count() >= MOST_VALUES {
            return Err(Error::TooMany("values in one request", MOST_VALUES).into());
        }
        let message = parse(kind, json).map_err(|error| {
            Error::from(BadRequest::Json(format!("{:.LONGEST_COMPLAINT$}", error.to_string())))
        })?;
        let length = message.encoded_len();
        let mut framed = Vec::with_capacity(MESSAGE_PREFIX_BYTES + length);
        framed.put_u8(0);
        framed.put_u32(length as u32);
        message.encode(&mut framed).map_err(internal)?;
        Ok(framed.into())
    })
    .await
}

fn parse(kind: MessageDescriptor, json: Bytes) -> serde_json::Result<DynamicMessage> {
    let mut parser = serde_json::Deserializer::from_slice(&json);
    let message = DynamicMessage::deserialize(kind, &mut parser)?;
    parser.end().map(|()| message)
}

/// One message of a response as a line of JSON, with every scalar and list present.
pub async fn response(kind: MessageDescriptor, message: Bytes) -> Result<Bytes, Status> {
    aside(message.len(), move || {
        let mut line = Vec::new();
        let options = SerializeOptions::new().skip_default_fields(false);
        DynamicMessage::decode(kind, message)
            .map_err(internal)?
            .serialize_with_options(&mut serde_json::Serializer::new(&mut line), &options)
            .map_err(internal)?;
        line.push(b'\n');
        Ok(line.into())
    })
    .await
}

/// Keeps work on `size` bytes off the network's threads, unless there is little of it.
async fn aside(
    size: usize,
    work: impl FnOnce() -> Result<Bytes, Status> + Send + 'static,
) -> Result<Bytes, Status> {
    if size <= SMALL { work() } else { tokio::task::spawn_blocking(work).await.map_err(internal)? }
}

fn internal(error: impl std::error::Error) -> Status {
    Status::internal(error.to_string())
}

/// Splits a gRPC response into its messages, and leaves them encoded.
pub struct Unframe;

impl Decoder for Unframe {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, message: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(message.copy_to_bytes(message.remaining())))
    }
}
