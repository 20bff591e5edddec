//! Counts a camera stream's messages against the memory budget, before tonic makes room for them.

use axum::body::Body;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tonic::Status;

use crate::memory::{OverBudget, Reservation};
use crate::proto::{LARGEST_FRAME, MESSAGE_PREFIX_BYTES, declared_length};

/// A stream holds three frames at most: one that arrives, one that waits and one that is worked on.
const FRAMES_HELD: usize = 3;

/// The same body, but it fails at the start of a message for which `reservation` cannot grow.
pub fn within_budget(body: Body, reservation: Reservation) -> Body {
    let splitter = Splitter { reservation, prefix: Vec::new(), unread: 0 };
    let start = (body.into_data_stream(), Bytes::new(), splitter);
    Body::from_stream(stream::try_unfold(start, async |(mut chunks, mut chunk, mut splitter)| {
        while chunk.is_empty() {
            let Some(next) = chunks.next().await else { return Ok::<_, axum::BoxError>(None) };
            chunk = next.map_err(axum::Error::into_inner)?;
        }
        let piece =
            splitter.next_piece(&mut chunk).map_err(|error| Status::resource_exhausted(error.to_string()))?;
        Ok(Some((piece, (chunks, chunk, splitter))))
    }))
}

/// Cuts the body at the end of each message and of each prefix. tonic makes room for a message as soon
/// as it has the prefix, and would double its buffer for a piece that ran on into the next message.
struct Splitter {
    reservation: Reservation,
    /// What has come of the next message's prefix.
    prefix: Vec<u8>,
    /// The bytes of the present message that are still to come.
    unread: usize,
}

impl Splitter {
    fn next_piece(&mut self, chunk: &mut Bytes) -> Result<Bytes, OverBudget> {
        if self.unread > 0 {
            let piece = chunk.split_to(self.unread.min(chunk.len()));
            self.unread -= piece.len();
            return Ok(piece);
        }
        let piece = chunk.split_to((MESSAGE_PREFIX_BYTES - self.prefix.len()).min(chunk.len()));
        self.prefix.extend_from_slice(&piece);
        if let Some(length) = declared_length(&self.prefix) {
            self.prefix.clear();
            self.unread = length;
            // tonic refuses a longer one, and says why.
            if length <= LARGEST_FRAME {
                self.reservation.grow_to(FRAMES_HELD * length)?;
            }
        }
        Ok(piece)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::MemoryBudget;

    #[tokio::test]
    async fn a_message_is_refused_at_its_prefix_however_the_body_is_cut() {
        let message = |length: u32| [&[0][..], &length.to_be_bytes(), &vec![7; length as usize]].concat();
        let allowed = [message(3), message(0), message(100)].concat();
        let body = [&allowed[..], &message(1000)].concat();
        for size in [1, 2, 7, 64, body.len()] {
            let chunks = Vec::from_iter(body.chunks(size).map(|chunk| Ok::<_, Status>(chunk.to_vec())));
            let reservation = MemoryBudget::new(1000).reservation("a test");
            let body = within_budget(Body::from_stream(stream::iter(chunks)), reservation);
            let mut pieces: Vec<_> = body.into_data_stream().collect().await;
            assert!(pieces.pop().unwrap().is_err());
            let passed = pieces.into_iter().map(Result::unwrap).collect::<Vec<_>>().concat();
            assert!(passed.starts_with(&allowed) && passed.len() < allowed.len() + MESSAGE_PREFIX_BYTES);
        }
    }
}
