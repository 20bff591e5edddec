//! One budget for the memory that all camera streams hold.
//!
//! Each part of a stream that can hold much, such as its decoder, has a [`Reservation`], and grows it
//! *before* it allocates. A reservation never shrinks, so a camera that has settled cannot be starved
//! by later ones. Dropping it gives the memory back.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytesize::ByteSize;

/// A request must leave this many times its own size free, or a quarter of the budget if that is less.
/// So streams that ask for much are refused while there is still room for ordinary cameras.
const HEADROOM_FACTOR: usize = 8;

/// How many bytes streams may hold, and how many they do.
pub struct MemoryBudget {
    limit: usize,
    reserved: AtomicUsize,
    refusals: AtomicUsize,
}

/// A part of the budget, which is given back when this is dropped.
pub struct Reservation {
    budget: Arc<MemoryBudget>,
    purpose: &'static str,
    bytes: usize,
}

/// The budget has no room for a request.
#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "the daemon's memory for streams has no room for {purpose}, which needs {} or more: other uses hold {} \
     of {}, and some is kept for smaller streams",
    ByteSize(*.needed as u64), ByteSize(*.others as u64), ByteSize(*.limit as u64)
)]
pub struct OverBudget {
    purpose: &'static str,
    needed: usize,
    others: usize,
    limit: usize,
}

impl MemoryBudget {
    /// A budget of `limit` bytes.
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, reserved: AtomicUsize::new(0), refusals: AtomicUsize::new(0) })
    }

    /// A budget that refuses nothing, for the command line's own work.
    pub fn unlimited() -> Arc<Self> {
        Self::new(usize::MAX)
    }

    /// An empty reservation. `purpose` completes "no room for ..." in its errors.
    pub fn reservation(self: &Arc<Self>, purpose: &'static str) -> Reservation {
        Reservation { budget: self.clone(), purpose, bytes: 0 }
    }

    /// A reservation of `bytes`.
    pub fn reserve(self: &Arc<Self>, purpose: &'static str, bytes: usize) -> Result<Reservation, OverBudget> {
        let mut reservation = self.reservation(purpose);
        reservation.grow_to(bytes).map(|()| reservation)
    }

    /// The most bytes that may be reserved.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// The bytes that are reserved now.
    pub fn reserved(&self) -> usize {
        self.reserved.load(Ordering::Relaxed)
    }

    /// How many requests have been refused.
    pub fn refusals(&self) -> usize {
        self.refusals.load(Ordering::Relaxed)
    }
}

impl Reservation {
    /// Makes the reservation at least `bytes` large, or leaves it as it is and fails.
    pub fn grow_to(&mut self, bytes: usize) -> Result<(), OverBudget> {
        if bytes <= self.bytes {
            return Ok(());
        }
        let (MemoryBudget { limit, reserved, refusals }, more) = (&*self.budget, bytes - self.bytes);
        let ceiling = limit - more.saturating_mul(HEADROOM_FACTOR).min(limit / 4);
        let grown = |reserved: usize| reserved.checked_add(more).filter(|&total| total <= ceiling);
        if let Err(total) = reserved.try_update(Ordering::Relaxed, Ordering::Relaxed, grown) {
            refusals.fetch_add(1, Ordering::Relaxed);
            return Err(OverBudget {
                purpose: self.purpose,
                needed: bytes,
                others: total - self.bytes,
                limit: *limit,
            });
        }
        self.bytes = bytes;
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.reserved.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_requests_leave_room_for_small_ones_and_all_is_given_back() {
        let budget = MemoryBudget::new(1000);
        let fill = |bytes| Vec::from_iter(std::iter::from_fn(|| budget.reserve("a test", bytes).ok()));
        let mut large = fill(100);
        assert_eq!(budget.reserved(), 700);
        let small = fill(10);
        assert_eq!((small.len(), budget.reserved()), (22, 920));

        assert!(large[0].grow_to(50).is_ok() && large[0].grow_to(usize::MAX).is_err());
        assert_eq!((budget.reserved(), budget.refusals()), (920, 3));
        drop((large, small));
        assert_eq!(budget.reserved(), 0);
    }
}
