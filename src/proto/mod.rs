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

/// On the wire, a gRPC message starts with a flag for compression and its length.
pub const MESSAGE_PREFIX_BYTES: usize = 5;

/// The length that a message declares, if `start` holds all of its prefix.
pub fn declared_length(start: &[u8]) -> Option<usize> {
    let [_compressed, length @ ..] = *start.first_chunk::<MESSAGE_PREFIX_BYTES>()?;
    Some(u32::from_be_bytes(length) as usize)
}

impl Box {
    /// Reads `X,Y,WIDTH,HEIGHT`.
    pub fn parse(text: &str) -> Option<Self> {
        let numbers =
            text.split(',').map(|number| number.trim().parse().ok().filter(|n: &f32| n.is_finite()));
        let [x, y, width, height] = numbers.collect::<Option<Vec<_>>>()?.try_into().ok()?;
        Some(Self { x, y, width, height })
    }
}
