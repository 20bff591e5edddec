//! Which parts of the frame have changed since they were last scanned.

use crate::vision::{Bounds, Picture, VisionError};

/// The side of a thumbnail's cell, in pixels of the scan. Averaging over it removes most sensor noise.
const CELL: f32 = 4.0;
/// Changes are counted in blocks of this many cells a side.
const BLOCK: usize = 4;
/// A block has changed if this many of its cells have.
const CHANGED_CELLS: u8 = 2;
/// A cell has changed if it differs by this many times the median cell, which measures the noise.
const NOISE_MULTIPLE: u8 = 6;
/// The least and the most that this threshold may be, in grey levels.
const LEVELS: (u8, u8) = (6, 18);
/// Compression and vibration move sharp edges a little. So a cell must also differ by more than its contrast with its
/// neighbours divided by this, which is a shift of half a pixel of the scan.
const EDGE_DIVISOR: u8 = 8;
/// A mean difference in grey levels that suggests another scene.
const CUT_LEVELS: usize = 20;
/// Context around a changed block, in blocks.
const MARGIN: f32 = 1.0;

/// A frame's brightness, cell by cell.
pub(super) struct Thumbnail {
    sides: [usize; 2],
    levels: Vec<u8>,
    frame: Bounds,
}

impl Thumbnail {
    /// The scale of the thumbnails that go with a scan.
    pub fn scale(scan_scale: f32) -> f32 {
        scan_scale / CELL
    }

    pub fn of(picture: &mut Picture, scan_scale: f32) -> Result<Self, VisionError> {
        let (levels, sides) = picture.brightness(Self::scale(scan_scale))?;
        Ok(Self { sides, levels, frame: picture.bounds() })
    }

    /// Whether `now` shows another scene, or has another shape.
    pub fn is_cut_by(&self, now: &Self) -> bool {
        self.sides != now.sides
            || self.differences(now).map(u32::from).sum::<u32>() as usize > CUT_LEVELS * self.levels.len()
    }

    /// The `relevant` blocks in which `now` differs, each with a margin. Those blocks are brought up to
    /// date and the others are left, so that a slow change adds up until it is noticed.
    pub fn catch_up(&mut self, now: &Self, relevant: impl Fn(&Bounds) -> bool) -> Vec<Bounds> {
        let [columns, rows] = self.sides;
        let across = columns.div_ceil(BLOCK);
        let threshold = self.threshold(now);
        let mut counts = vec![0u8; across * rows.div_ceil(BLOCK)];
        for (cell, difference) in self.differences(now).enumerate() {
            if difference >= threshold && difference - threshold >= self.contrast(cell) / EDGE_DIVISOR {
                counts[cell / columns / BLOCK * across + cell % columns / BLOCK] += 1;
            }
        }
        let [width, height] = [self.frame.width / columns as f32, self.frame.height / rows as f32]
            .map(|side| side * BLOCK as f32);
        let mut areas = Vec::new();
        for (index, _) in counts.iter().enumerate().filter(|&(_, &count)| count >= CHANGED_CELLS) {
            let (left, top) = (index % across, index / across);
            let block = Bounds { x: left as f32 * width, y: top as f32 * height, width, height };
            if !relevant(&block) {
                continue;
            }
            for row in top * BLOCK..rows.min((top + 1) * BLOCK) {
                let cells = row * columns + left * BLOCK..row * columns + columns.min((left + 1) * BLOCK);
                self.levels[cells.clone()].copy_from_slice(&now.levels[cells]);
            }
            areas.push(block.padded(MARGIN * width));
        }
        areas
    }

    /// The most that a cell differs from one beside, above or below it.
    fn contrast(&self, cell: usize) -> u8 {
        let (columns, level) = (self.sides[0], self.levels[cell]);
        let row = cell - cell % columns..cell - cell % columns + columns;
        let beside = [cell.wrapping_sub(1), cell + 1].into_iter().filter(|other| row.contains(other));
        let neighbours = beside.chain([cell.wrapping_sub(columns), cell + columns]);
        neighbours
            .filter_map(|other| self.levels.get(other))
            .map(|other| other.abs_diff(level))
            .max()
            .unwrap_or(0)
    }

    fn differences(&self, now: &Self) -> impl Iterator<Item = u8> {
        self.levels.iter().zip(&now.levels).map(|(before, after)| before.abs_diff(*after))
    }

    fn threshold(&self, now: &Self) -> u8 {
        // Only the few lowest medians make a difference, and counting is far quicker than sorting.
        let is_median = |&level: &u8| {
            self.differences(now).map(|difference| u32::from(difference <= level)).sum::<u32>() as usize
                > self.levels.len() / 2
        };
        let mut medians = LEVELS.0 / NOISE_MULTIPLE..LEVELS.1 / NOISE_MULTIPLE;
        medians.find(is_median).map_or(LEVELS.1, |median| median * NOISE_MULTIPLE)
    }
}

/// Adds an area, joined with all those that it touches.
pub(super) fn absorb(areas: &mut Vec<Bounds>, mut area: Bounds) {
    while let Some(index) = areas.iter().position(|other| other.intersection(&area).is_some()) {
        area = Bounds::spanning([areas.swap_remove(index).corners(), area.corners()].as_flattened());
    }
    areas.push(area);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A 320x240 frame of 40x30 cells.
    fn thumbnail(level: impl Fn(usize, usize) -> u8) -> Thumbnail {
        let levels = (0..1200).map(|cell| level(cell % 40, cell / 40)).collect();
        Thumbnail { sides: [40, 30], levels, frame: Bounds { x: 0.0, y: 0.0, width: 320.0, height: 240.0 } }
    }

    fn with_spot(brightness: u8) -> Thumbnail {
        thumbnail(|x, y| if (20..23).contains(&x) && (8..12).contains(&y) { brightness } else { 100 })
    }

    #[test]
    fn a_change_is_reported_once_with_a_margin() {
        let mut scanned = with_spot(100);
        let areas = scanned.catch_up(&with_spot(140), |_| true);
        assert_eq!(areas, [Bounds { x: 128.0, y: 32.0, width: 96.0, height: 96.0 }]);
        assert_eq!(scanned.catch_up(&with_spot(140), |_| true), []);
    }

    #[test]
    fn a_slow_change_adds_up() {
        let mut scanned = with_spot(100);
        let noticed = (101..110).position(|level| !scanned.catch_up(&with_spot(level), |_| true).is_empty());
        assert_eq!(noticed, Some(5));
    }

    #[test]
    fn an_edge_that_trembles_is_no_change_but_a_spot_on_it_is() {
        let edge = |x: usize, level: u8| [30, level, 230][(x.clamp(20, 22)) - 20];
        let mut scanned = thumbnail(|x, _| edge(x, 130));
        assert_eq!(scanned.catch_up(&thumbnail(|x, _| edge(x, 145)), |_| true), []);
        let spotted = thumbnail(|x, y| edge(x, if (8..10).contains(&y) { 160 } else { 130 }));
        assert_eq!(scanned.catch_up(&spotted, |_| true).len(), 1);
    }

    #[test]
    fn noise_everywhere_is_no_change() {
        let noisy = thumbnail(|x, y| 93 + ((x * 7 + y * 13) % 15) as u8);
        assert_eq!(with_spot(100).catch_up(&noisy, |_| true), []);
        assert!(!with_spot(100).is_cut_by(&noisy) && with_spot(100).is_cut_by(&thumbnail(|_, _| 30)));
    }
}
