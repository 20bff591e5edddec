//! The OpenAPI document, made from the descriptors that the calls themselves are read by.
//!
//! It has the methods with one request and one response. OpenAPI cannot describe the streams.

use prost_reflect::{
    DescriptorPool, FieldDescriptor, FileDescriptor, Kind, MessageDescriptor, MethodDescriptor,
};
use serde_json::{Map, Value, json};

use super::upload::{is_image, only_image, words};
use crate::server::form::{JSON, MULTIPART};

const FAILURE: &str = "Failure";
const TIMESTAMP: &str = "google.protobuf.Timestamp";

/// The whole document.
pub fn document(descriptors: &DescriptorPool) -> Value {
    let (mut paths, mut schemas) = (Map::new(), Map::new());
    for service in descriptors.services() {
        for method in
            service.methods().filter(|method| !method.is_client_streaming() && !method.is_server_streaming())
        {
            let path = format!("/api/{}/{}", service.full_name(), method.name());
            paths.insert(path, json!({ "post": operation(&method) }));
        }
    }
    let is_own = |message: &MessageDescriptor| message.package_name() == "rlrc.v1" && !message.is_map_entry();
    for message in descriptors.all_messages().filter(is_own) {
        schemas.insert(message.name().to_owned(), object(&message, json_field));
    }
    let failure = json!({
        "code": { "type": "integer", "description": "A gRPC status code." },
        "message": { "type": "string" },
        "reason": { "type": "string", "description": "The name of an ErrorReason, if there is one." },
    });
    schemas.insert(
        FAILURE.to_owned(),
        json!({ "type": "object", "properties": failure, "required": ["code", "message"] }),
    );
    json!({
        "openapi": "3.1.0",
        "info": { "title": "rlrc", "version": env!("CARGO_PKG_VERSION"), "description": env!("CARGO_PKG_DESCRIPTION") },
        "security": [{ "token": [] }],
        "paths": paths,
        "components": { "schemas": schemas, "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } } },
    })
}

fn operation(method: &MethodDescriptor) -> Value {
    let (input, as_json) = (method.input(), |name: &str| json!({ JSON: { "schema": reference(name) } }));
    let (mut content, mut description) =
        (as_json(input.name()), comment(&method.parent_file(), method.path()));
    let mut parameters = Vec::new();
    if input.fields().any(|field| is_image(&field)) {
        content[MULTIPART] = json!({ "schema": object(&input, form_field) });
    }
    if only_image(&input).is_some() {
        content["application/octet-stream"] = json!({ "schema": file() });
        description += " The query parameters are for a photo that is sent as the body itself, or in a form.";
        let parameter = |field: FieldDescriptor| json!({ "name": field.json_name(), "in": "query", "schema": described(form_field(&field), &field) });
        parameters.extend(input.fields().filter(|field| !is_image(field)).map(parameter));
    }
    json!({
        "operationId": method.name(),
        "tags": [method.parent_service().name()],
        "description": description,
        "parameters": parameters,
        "requestBody": { "required": true, "content": content },
        "responses": {
            "200": { "description": "The call succeeded.", "content": as_json(method.output().name()) },
            "default": { "description": "The call failed.", "content": as_json(FAILURE) },
        },
    })
}

fn object(message: &MessageDescriptor, schema: fn(&FieldDescriptor) -> Value) -> Value {
    let property = |field: FieldDescriptor| (field.json_name().to_owned(), described(schema(&field), &field));
    let properties = Map::from_iter(message.fields().map(property));
    json!({ "type": "object", "description": comment(&message.parent_file(), message.path()), "properties": properties })
}

/// A field in protobuf's standard mapping to JSON.
fn json_field(field: &FieldDescriptor) -> Value {
    let one = match field.kind() {
        Kind::Message(entry) if field.is_map() => {
            json!({ "type": "object", "additionalProperties": json_field(&entry.map_entry_value_field()) })
        }
        Kind::Message(message) if message.full_name() == TIMESTAMP => {
            json!({ "type": "string", "format": "date-time" })
        }
        Kind::Message(message) if message.package_name() != "rlrc.v1" => json!({ "type": "string" }),
        Kind::Message(message) => reference(message.name()),
        Kind::Enum(kind) => {
            json!({ "type": "string", "enum": Vec::from_iter(kind.values().map(|value| value.name().to_owned())) })
        }
        Kind::Bool => json!({ "type": "boolean" }),
        Kind::String => json!({ "type": "string" }),
        Kind::Bytes => json!({ "type": "string", "contentEncoding": "base64" }),
        Kind::Float | Kind::Double => json!({ "type": "number" }),
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => json!({ "type": "integer", "format": "int32" }),
        Kind::Uint32 | Kind::Fixed32 => json!({ "type": "integer", "minimum": 0, "maximum": u32::MAX }),
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => {
            json!({ "type": "string", "pattern": "^-?[0-9]{1,19}$" })
        }
        Kind::Uint64 | Kind::Fixed64 => json!({ "type": "string", "pattern": "^[0-9]{1,20}$" }),
    };
    listed(one, field)
}

/// A field as a part of a form, or in a query string.
fn form_field(field: &FieldDescriptor) -> Value {
    match field.kind() {
        _ if is_image(field) => listed(file(), field),
        _ if field.is_map() => {
            json!({ "type": "string", "contentMediaType": JSON, "examples": [r#"{"team": "Sales"}"#] })
        }
        Kind::Enum(kind) => {
            json!({ "type": "string", "enum": Vec::from_iter(words(&kind).into_iter().map(|(word, _)| word)) })
        }
        Kind::Message(kind) if kind.name() == "Box" => {
            json!({ "type": "string", "examples": ["120,80,200,240"] })
        }
        _ => json_field(field),
    }
}

fn listed(one: Value, field: &FieldDescriptor) -> Value {
    if field.is_list() { json!({ "type": "array", "items": one }) } else { one }
}

fn file() -> Value {
    json!({ "type": "string", "format": "binary" })
}

fn reference(name: &str) -> Value {
    json!({ "$ref": format!("#/components/schemas/{name}") })
}

fn described(mut schema: Value, field: &FieldDescriptor) -> Value {
    let text = comment(&field.parent_file(), field.path());
    if !text.is_empty() {
        schema["description"] = text.into();
    }
    schema
}

/// The comment above an item of a proto file, on one line.
fn comment(file: &FileDescriptor, path: &[i32]) -> String {
    let mut places = file.file_descriptor_proto().source_code_info.iter().flat_map(|info| &info.location);
    let text = places.find(|place| place.path == path).map_or("", |place| place.leading_comments());
    Vec::from_iter(text.split_whitespace()).join(" ")
}
