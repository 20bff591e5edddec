//! The types and stubs generated from `proto/`. Only `server`, `client` and `cli` use them.

#![allow(clippy::large_enum_variant)]

mod codec;
mod reason;

tonic::include_proto!("rlrc.v1");

/// The API's descriptors, as an encoded `FileDescriptorSet`.
pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");

/// The largest frame: uncompressed 4K with room to spare.
pub const LARGEST_FRAME: usize = 32 << 20;
/// The largest request with photos, and the largest response.
pub const LARGEST_UPLOAD: usize = 96 << 20;
/// The largest of any other request.
pub const LARGEST_REQUEST: usize = 2 << 20;
