//! Protobuf as tonic has it, less the messages that are small on the wire and huge once decoded.

use bytes::Buf;
use prost::Message;
use prost::encoding::{DecodeContext, decode_key, skip_field};
use tonic::Status;
use tonic::codec::{self, DecodeBuf};
use tonic_prost::{ProstCodec, ProstDecoder, ProstEncoder};

/// The most fields in a message, with each item of a list as one. An empty item is two bytes on the
/// wire and may be a hundred in memory.
const MOST_FIELDS: usize = 1 << 17;

/// Sends `T` and receives `U`.
#[derive(Default)]
pub struct Codec<T, U>(ProstCodec<T, U>);

/// Counts a message's fields before decoding it.
pub struct BoundedDecoder<U>(ProstDecoder<U>);

impl<T: Message + 'static, U: Message + Default + 'static> codec::Codec for Codec<T, U> {
    type Encode = T;
    type Decode = U;
    type Encoder = ProstEncoder<T>;
    type Decoder = BoundedDecoder<U>;

    fn encoder(&mut self) -> Self::Encoder {
        self.0.encoder()
    }

    fn decoder(&mut self) -> Self::Decoder {
        BoundedDecoder(self.0.decoder())
    }
}

impl<U: Message + Default> codec::Decoder for BoundedDecoder<U> {
    type Item = U;
    type Error = Status;

    fn decode(&mut self, message: &mut DecodeBuf<'_>) -> Result<Option<U>, Status> {
        // tonic holds a whole message in one piece.
        let mut unread = message.chunk();
        let mut fields = std::iter::from_fn(|| {
            let (tag, kind) = decode_key(&mut unread).ok()?;
            skip_field(kind, tag, &mut unread, DecodeContext::default()).ok()
        });
        if fields.nth(MOST_FIELDS).is_some() {
            return Err(Status::resource_exhausted(format!("too many fields: the limit is {MOST_FIELDS}")));
        }
        self.0.decode(message)
    }
}
