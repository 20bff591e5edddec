//! Products between two classes' samples, which no probe changes, remembered within a bound.

use std::collections::HashMap;
use std::sync::Arc;

use ndarray::Array2;
use parking_lot::Mutex;

use super::Class;

/// Each of the two generations holds at most this much.
const GENERATION_BYTES: usize = 16 << 20;
/// What the map and the allocator spend on a block, besides its numbers.
const BLOCK_OVERHEAD_BYTES: usize = 160;
/// A block of fewer multiply-adds is as quick to compute as to find.
const MIN_CACHED_WORK: usize = 8192;

type Block = Arc<Array2<f64>>;
type Key = (u64, u64);

/// Keyed by fit rather than by class id, so snapshots can share one and never see a stale block.
#[derive(Default)]
pub(super) struct GramCache(Mutex<Generations>);

/// When the young generation fills, it replaces the old one: what went unused meanwhile is dropped.
#[derive(Default)]
struct Generations {
    young: HashMap<Key, Block>,
    young_bytes: usize,
    old: HashMap<Key, Block>,
}

impl GramCache {
    /// [`Class::cross_products`], computed outside the lock if it is not at hand.
    pub fn block(&self, left: &Class, right: &Class) -> Block {
        let compute = || Arc::new(left.cross_products(right));
        if left.len() * left.dimensions() * right.len() < MIN_CACHED_WORK {
            return compute();
        }
        let key = (left.serial(), right.serial());
        let cached = self.0.lock().get(key);
        cached.unwrap_or_else(|| {
            let block = compute();
            self.0.lock().keep(key, &block);
            block
        })
    }
}

impl Generations {
    fn get(&mut self, key: Key) -> Option<Block> {
        if let Some(block) = self.young.get(&key) {
            return Some(Arc::clone(block));
        }
        let block = self.old.remove(&key)?;
        self.keep(key, &block);
        Some(block)
    }

    fn keep(&mut self, key: Key, block: &Block) {
        let bytes = block.len() * size_of::<f64>() + BLOCK_OVERHEAD_BYTES;
        if bytes > GENERATION_BYTES {
            return;
        }
        if self.young_bytes + bytes > GENERATION_BYTES {
            self.old = std::mem::take(&mut self.young);
            self.young_bytes = 0;
        }
        self.young.insert(key, Arc::clone(block));
        self.young_bytes += bytes;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stays_within_its_bound_and_keeps_what_is_in_use() {
        let block = Arc::new(Array2::zeros((256, 256)));
        let fitting = GENERATION_BYTES / (block.len() * size_of::<f64>());
        let mut cache = Generations::default();
        cache.keep((0, 0), &block);
        for serial in 1..10 * fitting as u64 {
            cache.keep((serial, serial), &block);
            assert!(cache.get((0, 0)).is_some());
            assert!(cache.young.len() + cache.old.len() <= 2 * fitting);
        }
        assert!(cache.get((1, 1)).is_none());
    }
}
