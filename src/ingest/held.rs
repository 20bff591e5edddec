//! The units of quiet video that a decoder must catch up on before it can go on.

use std::sync::Arc;

use bytes::Bytes;

use crate::memory::{MemoryBudget, Reservation};
use crate::vision::video::AccessUnit;

/// The most units that are held back, and the most pixels in them, which is 120 of 1080p. Catching up on
/// that many takes about a tenth of a second.
const MAX_UNITS: usize = 250;
const MAX_PIXELS: usize = 250_000_000;

/// The units in their order, each with its number.
pub(super) struct HeldUnits {
    units: Vec<(i64, AccessUnit)>,
    memory: Reservation,
}

impl HeldUnits {
    pub fn new(budget: &Arc<MemoryBudget>) -> Self {
        Self { units: Vec::new(), memory: budget.reservation("quiet video") }
    }

    pub fn is_empty(&self) -> bool {
        self.units.is_empty()
    }

    /// Adds a unit whose picture has `pixels`, and says whether there was room for it.
    pub fn push(&mut self, number: i64, unit: &AccessUnit, pixels: usize) -> bool {
        let bytes = unit.data.len() + self.units.iter().map(|(_, held)| held.data.len()).sum::<usize>();
        let fits = self.units.len() < MAX_UNITS.min(MAX_PIXELS / pixels.max(1))
            && self.memory.grow_to(bytes).is_ok();
        if fits {
            // A copy lets go of the network's buffer, which is far larger.
            self.units.push((number, AccessUnit { data: Bytes::copy_from_slice(&unit.data), ..*unit }));
        }
        fits
    }

    pub fn take(&mut self) -> Vec<(i64, AccessUnit)> {
        std::mem::take(&mut self.units)
    }
}
