//! A set of classes, and the search for the few nearest to a probe.

use imbl::OrdMap;
use ndarray::ArrayView2;

use super::class::{Probe, Regression};
use super::compact::{Compact, CompactClass, Contender};
use super::{Class, ClassId, FirstPass};

/// Clones share their structure: a change copies one path of each tree and at most two pages.
#[derive(Clone)]
pub(super) struct Subspaces {
    classes: OrdMap<ClassId, Class>,
    compact: Compact,
}

/// A class with its compact copy, which takes far longer to make than to add.
pub(super) struct PreparedClass {
    pub id: ClassId,
    pub class: Class,
    compact: CompactClass,
}

/// A class on a probe's shortlist.
pub(super) struct Listed<'a> {
    pub id: ClassId,
    pub class: &'a Class,
    pub regression: Regression,
}

impl Subspaces {
    pub fn new(pass: FirstPass, dimensions: usize) -> Self {
        Self { classes: OrdMap::new(), compact: Compact::new(pass, dimensions) }
    }

    pub fn prepare(&self, id: ClassId, class: Class) -> PreparedClass {
        PreparedClass { id, compact: self.compact.copy_of(id, &class), class }
    }

    pub fn add(&mut self, PreparedClass { id, class, compact }: PreparedClass) {
        self.compact.insert(&compact);
        self.classes.insert(id, class);
    }

    pub fn remove(&mut self, id: ClassId) {
        self.compact.remove(id);
        self.classes.remove(&id);
    }

    pub fn classes(&self) -> &OrdMap<ClassId, Class> {
        &self.classes
    }

    /// For each probe, the `size` classes with the smallest residuals, smallest first.
    pub fn shortlists(&self, probes: ArrayView2<f32>, size: usize) -> Vec<(Probe, Vec<Listed<'_>>)> {
        let widened = probes.outer_iter().map(Probe::new);
        let Some(contenders) = self.compact.contenders(probes, size) else {
            let exactly = |probe: Probe| {
                let listed = nearest(self.classes.iter().map(|(&id, class)| (id, class)), &probe, size);
                (probe, listed)
            };
            return widened.map(exactly).collect();
        };
        (widened.zip(contenders))
            .map(|(probe, contenders)| {
                let listed = self.nearest_of(&contenders, &probe, size);
                (probe, listed)
            })
            .collect()
    }

    fn nearest_of(&self, contenders: &[Contender], probe: &Probe, size: usize) -> Vec<Listed<'_>> {
        let classes = Vec::from_iter(contenders.iter().map(|contender| &self.classes[&contender.id]));
        classes.iter().for_each(|class| class.prefetch());
        let mut listed: Vec<Listed> = Vec::with_capacity(size + 1);
        for (place, contender) in contenders.iter().enumerate() {
            let at_best = probe.energy - f64::from(contender.reach).powi(2);
            if listed.get(size - 1).is_some_and(|last| last.regression.squared_residual < at_best) {
                break;
            }
            let class = classes[place];
            let regression = class.regress_before(probe, classes.get(place + 1).unwrap_or(&class));
            admit(&mut listed, Listed { id: contender.id, class, regression }, size);
        }
        listed
    }
}

/// The `size` of `classes` with the smallest residuals, smallest first.
pub(super) fn nearest<'a>(
    classes: impl Iterator<Item = (ClassId, &'a Class)>,
    probe: &Probe,
    size: usize,
) -> Vec<Listed<'a>> {
    let mut listed = Vec::with_capacity(size + 1);
    for (id, class) in classes {
        admit(&mut listed, Listed { id, class, regression: class.regress(probe) }, size);
    }
    listed
}

fn admit<'a>(listed: &mut Vec<Listed<'a>>, newcomer: Listed<'a>, size: usize) {
    let key = |entry: &Listed| (entry.regression.squared_residual, entry.id);
    let place = listed.partition_point(|entry| key(entry) < key(&newcomer));
    if place < size && newcomer.regression.squared_residual.is_finite() {
        listed.insert(place, newcomer);
        listed.truncate(size);
    }
}
