//! Receives the requests that carry photos, within a bound on memory.
//!
//! A request takes memory only as its bytes arrive, and takes one of a few turns to be worked on only
//! once it is whole. So a client that sends slowly, or not at all, holds nothing that others need.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use futures_util::{Stream, StreamExt};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};

use super::Error;
use super::limits::Limit;

/// Requests that are worked on at once, for each worker.
const TURNS_PER_WORKER: usize = 3;
/// Requests that may wait for memory, and as many again for a turn.
const MAX_WAITING: usize = 256;
/// The memory that all requests share, for each worker. The largest request fits in it, even as JSON.
const BYTES_PER_WORKER: usize = 128 << 20;
/// Memory is taken in blocks of this size.
const BLOCK_BYTES: usize = 64 << 10;
/// How long a client may take over one request. Time that the daemon makes it wait does not count.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(120);
/// While others wait for memory, a request that holds some must grow by this many bytes in each period.
const MIN_BYTES_PER_PERIOD: usize = 1 << 20;
const PERIOD: Duration = Duration::from_secs(3);

/// The memory and the turns for requests with photos.
pub struct UploadQueue {
    blocks: Arc<Semaphore>,
    /// Lets one request go on when all blocks are taken. Otherwise requests that were each half
    /// received could wait for each other for ever.
    overdraft: Arc<Semaphore>,
    turns: Arc<Semaphore>,
    waiting_for_memory: Limit,
    waiting_for_turn: Limit,
}

/// A request's memory and its turn. Keep it until the request is answered.
#[derive(Default)]
pub struct UploadTurn {
    permits: Vec<OwnedSemaphorePermit>,
    has_overdraft: bool,
}

/// How fast a client has been sending.
#[derive(Default)]
struct Pace {
    earlier_periods: Duration,
    /// How long the daemon has waited for the client in this period, and how much has come.
    waited: Duration,
    bytes: usize,
}

impl UploadQueue {
    pub(super) fn new(workers: usize) -> Self {
        let permits = |count| Arc::new(Semaphore::new(count));
        Self {
            blocks: permits(workers * (BYTES_PER_WORKER / BLOCK_BYTES)),
            overdraft: permits(1),
            turns: permits(workers * TURNS_PER_WORKER),
            waiting_for_memory: Limit::new(MAX_WAITING, "requests with photos waiting"),
            waiting_for_turn: Limit::new(MAX_WAITING, "requests with photos waiting"),
        }
    }

    /// Reads a whole request and waits for its turn. `chunks` must itself fail if it grows too long.
    pub async fn receive(
        &self,
        chunks: impl Stream<Item = Result<Bytes, Error>>,
    ) -> Result<(Vec<BytesMut>, UploadTurn), Error> {
        let (mut chunks, mut pace) = (pin!(chunks), Pace::default());
        let (mut blocks, mut turn) = (Vec::<BytesMut>::new(), UploadTurn::default());
        loop {
            let asked = Instant::now();
            let mut chunk = match timeout(PERIOD - pace.waited, chunks.next()).await {
                Ok(Some(chunk)) => chunk?,
                Ok(None) => break,
                Err(_) => Bytes::new(),
            };
            let is_in_the_way = !blocks.is_empty() && self.waiting_for_memory.in_use() > 0;
            pace.note(asked.elapsed(), chunk.len(), is_in_the_way)?;
            // The bytes are copied, since a small chunk may keep a large buffer of the connection alive.
            while !chunk.is_empty() {
                match blocks.last_mut().filter(|block| block.len() < BLOCK_BYTES) {
                    Some(block) => {
                        block.extend_from_slice(&chunk.split_to(chunk.len().min(BLOCK_BYTES - block.len())));
                    }
                    None => {
                        self.take_block(&mut turn).await?;
                        blocks.push(BytesMut::with_capacity(BLOCK_BYTES));
                    }
                }
            }
        }
        let _waiting = self.waiting_for_turn.take()?;
        turn.permits.push(acquire(&self.turns).await);
        Ok((blocks, turn))
    }

    async fn take_block(&self, turn: &mut UploadTurn) -> Result<(), Error> {
        if turn.has_overdraft {
            return Ok(());
        }
        let permit = match self.blocks.clone().try_acquire_owned() {
            Ok(block) => block,
            Err(_) => {
                let _waiting = self.waiting_for_memory.take()?;
                tokio::select! {
                    biased;
                    block = acquire(&self.blocks) => block,
                    overdraft = acquire(&self.overdraft) => {
                        turn.has_overdraft = true;
                        overdraft
                    }
                }
            }
        };
        turn.permits.push(permit);
        Ok(())
    }
}

impl Pace {
    /// Notes that `bytes` came after a wait. Fails at the end of a period in which too little came.
    fn note(&mut self, waited: Duration, bytes: usize, is_in_the_way: bool) -> Result<(), Error> {
        (self.waited, self.bytes) = (self.waited + waited, self.bytes + bytes);
        if self.waited < PERIOD {
            return Ok(());
        }
        if is_in_the_way && self.bytes < MIN_BYTES_PER_PERIOD {
            return Err(Error::UploadTooSlow);
        }
        *self = Self { earlier_periods: self.earlier_periods + self.waited, ..Self::default() };
        if self.earlier_periods < UPLOAD_TIMEOUT { Ok(()) } else { Err(Error::TimedOut(UPLOAD_TIMEOUT)) }
    }
}

async fn acquire(semaphore: &Arc<Semaphore>) -> OwnedSemaphorePermit {
    semaphore.clone().acquire_owned().await.expect("the semaphore is never closed")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_client_has_two_minutes_unless_it_is_in_the_way() {
        let mut pace = Pace::default();
        let second = Duration::from_secs(1);
        assert_eq!((1..).find(|_| pace.note(second, 1, false).is_err()), Some(UPLOAD_TIMEOUT.as_secs()));

        let mut pace = Pace::default();
        assert!(pace.note(PERIOD, MIN_BYTES_PER_PERIOD, true).is_ok());
        assert!(matches!(pace.note(PERIOD, MIN_BYTES_PER_PERIOD - 1, true), Err(Error::UploadTooSlow)));
    }
}
