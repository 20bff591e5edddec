//! The first pass over a large gallery, on a compact copy of every class.
//!
//! A scan is bound by memory, so a fraction of the bytes takes that fraction of the time. It estimates the
//! length `‖WXy‖` of the probe's projection on each class, and passes on a few for exact regressions.

mod bytes;
mod page;
mod shelves;
mod sketch;
#[cfg(test)]
mod tests;

use ndarray::ArrayView2;

use self::page::Lane;
use self::shelves::Shelves;
use super::{Class, ClassId};

/// What the first pass reads of each class.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum FirstPass {
    /// Its whole basis, at a byte a number. Every class that rounding leaves in doubt is regressed exactly.
    #[default]
    WholeBasis,
    /// Only the directions that the ridge leaves most of, at four bits a number. A fixed number of classes
    /// are regressed exactly. This suits classes whose samples are close together, among strangers who are
    /// nearly at right angles.
    Sketch,
}

/// The compact copies of some classes. Clones share their pages.
#[derive(Clone)]
pub(super) enum Compact {
    Bytes(Shelves<i8>),
    Sketches(Shelves<u16>),
}

/// The compact copy of one class.
pub(super) enum CompactClass {
    Bytes(Lane<i8>),
    Sketch(Lane<u16>),
}

/// A class that may belong on the shortlist.
pub(super) struct Contender {
    pub id: ClassId,
    /// The most that the length of the probe's projection on it can be.
    pub reach: f32,
}

impl Compact {
    pub fn new(pass: FirstPass, dimensions: usize) -> Self {
        if pass == FirstPass::Sketch && dimensions <= sketch::MAX_DIMENSIONS {
            Self::Sketches(Shelves::default())
        } else {
            Self::Bytes(Shelves::default())
        }
    }

    /// The copy of a class that this would hold.
    pub fn copy_of(&self, id: ClassId, class: &Class) -> CompactClass {
        match self {
            Self::Bytes(_) => CompactClass::Bytes(bytes::lane(id, class)),
            Self::Sketches(_) => CompactClass::Sketch(sketch::lane(id, class)),
        }
    }

    /// Adds or replaces a class. Its copy must be of the kind that this holds.
    pub fn insert(&mut self, class: &CompactClass) {
        match (self, class) {
            (Self::Bytes(shelves), CompactClass::Bytes(lane)) => shelves.insert(lane),
            (Self::Sketches(shelves), CompactClass::Sketch(lane)) => shelves.insert(lane),
            _ => panic!("the class was prepared for another kind of first pass"),
        }
    }

    pub fn remove(&mut self, id: ClassId) {
        match self {
            Self::Bytes(shelves) => shelves.remove(id),
            Self::Sketches(shelves) => shelves.remove(id),
        }
    }

    /// For each probe, the classes that may be among its `size` nearest, longest reach first. `None` if
    /// there are so few classes that each should be regressed.
    pub fn contenders(&self, probes: ArrayView2<f32>, size: usize) -> Option<Vec<Vec<Contender>>> {
        match self {
            Self::Bytes(shelves) => {
                (shelves.len() >= bytes::MIN_CLASSES).then(|| bytes::contenders(shelves, probes, size))
            }
            Self::Sketches(shelves) => {
                (shelves.len() >= sketch::MIN_CLASSES).then(|| sketch::contenders(shelves, probes, size))
            }
        }
    }
}
