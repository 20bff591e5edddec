//! Turns an upload into the message of a gRPC call.
//!
//! The photo is the body itself, or the photos are parts of a multipart form. The other fields are text, in the
//! query string or in further parts. The message's descriptor says what each means, here and in the OpenAPI
//! document alike.

use std::convert::Infallible;

use axum::body::Body;
use bytes::{BufMut, Bytes};
use futures_util::{TryStreamExt, stream};
use http::request::Parts;
use prost::Message;
use prost::encoding::{WireType, encode_key, encode_varint, encoded_len_varint};
use prost_reflect::{DynamicMessage, EnumDescriptor, FieldDescriptor, Kind, MessageDescriptor};
use serde_json::{Map, Value, json};

use crate::proto::{self, MESSAGE_PREFIX_BYTES};
use crate::server::form::{self, MULTIPART, Part};
use crate::service::{BadRequest, Error};

/// The number of `Image.encoded`, whose key takes one byte.
const ENCODED_FIELD: u32 = 1;
/// The most bytes in a part that is not a photo.
const MAX_TEXT_BYTES: usize = 16 << 10;
/// Most clients call a form's one file this, so it stands for a message's only field of photos.
const ANY_PHOTO: &str = "file";

/// Whether a field holds photos.
pub fn is_image(field: &FieldDescriptor) -> bool {
    field.kind().as_message().is_some_and(|message| message.full_name() == "rlrc.v1.Image")
}

/// The field that a bare photo goes in, if the message has just one for photos.
pub fn only_image(message: &MessageDescriptor) -> Option<FieldDescriptor> {
    let mut images = message.fields().filter(is_image);
    images.next().filter(|_| images.next().is_none())
}

/// The short word and the full name of each value but the default: `center` for `FACE_CHOICE_CENTER`.
pub fn words(kind: &EnumDescriptor) -> Vec<(String, String)> {
    let default = kind.default_value();
    let prefix = default.name().trim_end_matches("UNSPECIFIED");
    let word = |name: &str| (name.trim_start_matches(prefix).to_lowercase(), name.to_owned());
    kind.values().filter(|value| value.number() != 0).map(|value| word(value.name())).collect()
}

/// The body of the gRPC call. It holds the very chunks that the photos came in.
pub async fn request(kind: &MessageDescriptor, head: &Parts, body: Body) -> Result<Body, Error> {
    let parts = if form::has_type(&head.headers, MULTIPART) {
        form::parts(&head.headers, body).await?
    } else {
        only_image(kind).ok_or(BadRequest::ContentType("multipart/form-data or application/json"))?;
        let chunks = body.into_data_stream().try_collect().await;
        vec![Part {
            name: ANY_PHOTO.to_owned(),
            chunks: chunks.map_err(|error| Error::Transport(error.to_string()))?,
        }]
    };

    let (mut fields, mut photos, mut filled) = (Map::new(), Vec::new(), Vec::new());
    for (name, text) in form::query(&head.uri) {
        set(&mut fields, &field_named(kind, &name)?, &text)?;
    }
    for Part { name, chunks } in parts {
        let (field, length) = (field_named(kind, &name)?, chunks.iter().map(Bytes::len).sum());
        if !is_image(&field) {
            let text = (length <= MAX_TEXT_BYTES).then(|| String::from_utf8(chunks.concat()).ok()).flatten();
            set(
                &mut fields,
                &field,
                &text.ok_or_else(|| invalid(format!("`{name}` must be a short text")))?,
            )?;
        } else if filled.contains(&field) && !field.is_list() {
            return Err(invalid(format!("`{name}` takes one photo")));
        } else {
            photos.push(image_prefix(field.number(), length));
            photos.extend(chunks);
            filled.push(field);
        }
    }

    let rest = DynamicMessage::deserialize(kind.clone(), Value::Object(fields));
    let rest = rest.map_err(|error| invalid(error.to_string()))?.encode_to_vec();
    let mut start = Vec::with_capacity(MESSAGE_PREFIX_BYTES + rest.len());
    start.put_u8(0);
    start.put_u32((rest.len() + photos.iter().map(Bytes::len).sum::<usize>()) as u32);
    start.extend(rest);
    Ok(Body::from_stream(stream::iter([start.into()].into_iter().chain(photos).map(Ok::<Bytes, Infallible>))))
}

fn field_named(kind: &MessageDescriptor, name: &str) -> Result<FieldDescriptor, Error> {
    let field = kind.get_field_by_name(name).or_else(|| kind.get_field_by_json_name(name));
    field.or_else(|| only_image(kind).filter(|_| name == ANY_PHOTO)).ok_or_else(|| {
        let known = Vec::from_iter(kind.fields().map(|field| field.json_name().to_owned())).join(", ");
        invalid(format!("there is no field `{name:.40}`: there are {known}"))
    })
}

/// Gives a field the JSON value that `text` stands for.
fn set(fields: &mut Map<String, Value>, field: &FieldDescriptor, text: &str) -> Result<(), Error> {
    let value = match field.kind() {
        _ if is_image(field) => None,
        _ if field.is_map() => serde_json::from_str(text).ok(),
        Kind::Bool => text.to_lowercase().parse::<bool>().ok().map(Value::from),
        Kind::Enum(kind) => {
            let found = words(&kind).into_iter().find(|(word, name)| word == text || name == text);
            found.map(|(_, name)| name.into())
        }
        Kind::Message(kind) if kind.full_name() == "rlrc.v1.Box" => proto::Box::parse(text).map(
            |proto::Box { x, y, width, height }| json!({ "x": x, "y": y, "width": width, "height": height }),
        ),
        // Protobuf's JSON takes numbers and times as text too.
        _ => Some(text.into()),
    };
    let name = field.json_name();
    let value = value.ok_or_else(|| invalid(format!("`{name}` cannot be \"{text:.40}\"")))?;
    fields.insert(name.to_owned(), value).map_or(Ok(()), |_| Err(invalid(format!("`{name}` is given twice"))))
}

/// What stands before a file of `length` bytes, when it is the `Image` in field `number` of a message.
fn image_prefix(number: u32, length: usize) -> Bytes {
    let (mut prefix, length) = (Vec::new(), length as u64);
    encode_key(number, WireType::LengthDelimited, &mut prefix);
    encode_varint(1 + encoded_len_varint(length) as u64 + length, &mut prefix);
    encode_key(ENCODED_FIELD, WireType::LengthDelimited, &mut prefix);
    encode_varint(length, &mut prefix);
    prefix.into()
}

fn invalid(problem: String) -> Error {
    BadRequest::Form(problem).into()
}
