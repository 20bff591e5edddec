//! The two stages together: shortlist the nearest classes, then order them by a method.

use std::sync::Arc;

use ndarray::{ArrayView1, ArrayView2};

use super::class::Probe;
use super::gram::GramCache;
use super::occlusion::Halves;
use super::subspaces::{Listed, PreparedClass, Subspaces, nearest};
use super::{Class, ClassId, FirstPass, Method, Settings, leave_out};

/// A shortlisted class.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Ranked {
    /// Which class.
    pub class: ClassId,
    /// `r`: the probe's residual on this class.
    pub residual: f32,
    /// `l`: its residual on the rest of the shortlist. NaN under [`Method::Lrc`], which has no use for it.
    pub left_out: f32,
}

/// A gallery of classes that ranks probes.
///
/// A clone is a snapshot: it costs the same at any size, and changing one leaves the other as it
/// was. Answers depend on the classes held, never on the order in which they came.
///
/// ```
/// use ndarray::array;
/// use rlrc::classify::{Class, Classifier, Method, Ridge, Settings, ShortlistSize};
///
/// let ridge = Ridge::PAPER;
/// let shortlist = ShortlistSize::default();
/// let mut axes = Classifier::new(2, Settings { method: Method::Rlrc1, shortlist, ridge, robust: false });
/// axes.insert(1, Class::fit(array![[1.0, 0.0]].view(), ridge));
/// axes.insert(2, Class::fit(array![[0.0, 1.0]].view(), ridge));
///
/// let best = axes.rank(array![[0.6, 0.8]].view())[0][0];
/// assert_eq!(best.class, 2);
/// assert!((best.residual - 0.6).abs() < 1e-6 && (best.left_out - 0.8).abs() < 1e-6);
/// ```
#[derive(Clone)]
pub struct Classifier {
    dimensions: usize,
    settings: Settings,
    whole: Subspaces,
    halves: Option<Halves>,
    grams: Arc<GramCache>,
}

impl Classifier {
    /// An empty classifier for feature vectors of length `dimensions`.
    ///
    /// # Panics
    /// If `dimensions` is zero, or `settings.robust` is set and it is not a square of at least 2 × 2.
    pub fn new(dimensions: usize, settings: Settings) -> Self {
        Self::with_first_pass(dimensions, settings, FirstPass::default())
    }

    /// As [`Classifier::new`], with a choice of how a large gallery is scanned.
    pub fn with_first_pass(dimensions: usize, settings: Settings, pass: FirstPass) -> Self {
        assert!(dimensions > 0, "features have at least one dimension");
        let halves = settings.robust.then(|| Halves::new(dimensions));
        Self { dimensions, settings, whole: Subspaces::new(pass, dimensions), halves, grams: Arc::default() }
    }

    /// The length of its feature vectors.
    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// What it was made with.
    pub fn settings(&self) -> Settings {
        self.settings
    }

    /// Adds a class, or replaces the one with that id. One fitted with another ridge is fitted again.
    ///
    /// # Panics
    /// If its samples are not of this classifier's length.
    pub fn insert(&mut self, id: ClassId, class: Class) {
        self.add(self.prepare(id, class));
    }

    /// The slow half of [`insert`](Self::insert).
    pub(super) fn prepare(&self, id: ClassId, class: Class) -> PreparedClass {
        assert_eq!(class.dimensions(), self.dimensions, "the samples' length");
        let ridge = self.settings.ridge;
        let class = if class.ridge() == ridge { class } else { Class::fit(class.samples().view(), ridge) };
        self.whole.prepare(id, class)
    }

    /// The other half, for a class that this classifier or a clone of it has prepared.
    pub(super) fn add(&mut self, prepared: PreparedClass) {
        if let Some(halves) = &mut self.halves {
            halves.insert(prepared.id, &prepared.class);
        }
        self.whole.add(prepared);
    }

    /// Removes a class, if it is there.
    pub fn remove(&mut self, id: ClassId) {
        if let Some(halves) = &mut self.halves {
            halves.remove(id);
        }
        self.whole.remove(id);
    }

    /// The number of classes.
    pub fn len(&self) -> usize {
        self.whole.classes().len()
    }

    /// Whether it holds no class.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The class with that id.
    pub fn get(&self, id: ClassId) -> Option<&Class> {
        self.whole.classes().get(&id)
    }

    /// Each probe's shortlist, best first. `probes` holds one unit-length vector a row; a row with
    /// a NaN gets an empty list. In a large gallery, probes cost less each when they come together.
    ///
    /// # Panics
    /// If the probes are not of this classifier's length.
    pub fn rank(&self, probes: ArrayView2<f32>) -> Vec<Vec<Ranked>> {
        assert_eq!(probes.ncols(), self.dimensions, "the probes' length");
        let shortlists = self.whole.shortlists(probes, self.settings.shortlist.get());
        (probes.outer_iter().zip(shortlists))
            .map(|(features, (probe, listed))| {
                self.rank_uncovered(features, &listed)
                    .unwrap_or_else(|| self.order(&listed, &probe, &self.grams))
            })
            .collect()
    }

    /// What [`rank`](Self::rank) would give if there were only the classes `ids`, which must differ. Those
    /// that are not held are passed over. `None` in the robust mode, where every class has a say in what is covered.
    pub(super) fn rank_among(&self, ids: &[ClassId], probe: ArrayView1<f32>) -> Option<Vec<Ranked>> {
        self.halves.is_none().then(|| {
            let (classes, probe) =
                (ids.iter().filter_map(|&id| Some((id, self.get(id)?))), Probe::new(probe));
            self.order(&nearest(classes, &probe, self.settings.shortlist.get()), &probe, &self.grams)
        })
    }

    /// The residual `r` of `probe` on one class, as [`rank`](Self::rank) would report it.
    ///
    /// # Panics
    /// If the probe is not of this classifier's length.
    pub fn residual(&self, id: ClassId, probe: ArrayView1<f32>) -> Option<f32> {
        let class = self.get(id)?;
        Some(match self.halves.as_ref().and_then(|halves| halves.uncovered(probe, &self.whole, 1)) {
            Some(part) => part.class(class).residual(part.probe(probe).view()),
            None => class.residual(probe),
        })
    }

    /// The ranking on what is visible of a partly covered face; `None` if all of it counts.
    fn rank_uncovered(&self, features: ArrayView1<f32>, listed: &[Listed]) -> Option<Vec<Ranked>> {
        let size = self.settings.shortlist.get();
        let part = self.halves.as_ref()?.uncovered(features, &self.whole, size)?;
        let mut ids: Vec<ClassId> = listed.iter().map(|entry| entry.id).chain(part.suggested()).collect();
        ids.sort_unstable();
        ids.dedup();
        let classes: Vec<Class> = ids.iter().map(|id| part.class(&self.whole.classes()[id])).collect();
        let probe = Probe::new(part.probe(features).view());
        let listed = nearest(ids.into_iter().zip(&classes), &probe, size);
        // These classes last for one probe, and would only crowd the shared cache.
        Some(self.order(&listed, &probe, &GramCache::default()))
    }

    fn order(&self, listed: &[Listed], probe: &Probe, grams: &GramCache) -> Vec<Ranked> {
        let method = self.settings.method;
        let left_out = match method {
            Method::Lrc => vec![f64::NAN; listed.len()],
            Method::Rlrc1 | Method::Rlrc2 => leave_out::squared_residuals(listed, probe, grams),
        };
        let mut ranked: Vec<(f64, Ranked)> = (listed.iter().zip(left_out))
            .map(|(entry, left_out)| {
                let (residual, left_out) = (entry.regression.squared_residual.sqrt(), left_out.sqrt());
                let key = match method {
                    Method::Lrc => residual,
                    Method::Rlrc1 => -left_out,
                    Method::Rlrc2 => residual / left_out,
                };
                (key, Ranked { class: entry.id, residual: residual as f32, left_out: left_out as f32 })
            })
            .collect();
        // The sort is stable, so ties keep the order of their residuals.
        ranked.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        ranked.into_iter().map(|(_, ranked)| ranked).collect()
    }
}
