//! The sketch against exact regressions on every class.

use std::sync::LazyLock;

use ndarray::{Array2, ArrayView2, Axis, concatenate};
use proptest::prelude::*;

use super::*;
use crate::classify::open_set::tests::{STRANGER, seeded};
use crate::classify::{Classifier, Method, Ridge, Settings, ShortlistSize, normalize, unit};
use crate::eval::synthetic::{Population, Spread};

const ENROLLED: u32 = 3_000;

static PEOPLE: LazyLock<Population> = LazyLock::new(|| Population::new(Spread::MOBILEFACENET, 9));
/// People of one to five samples.
static CLASSES: LazyLock<Vec<Class>> = LazyLock::new(|| {
    (0..ENROLLED).map(|person| cohesive(PEOPLE.photos(person, 0..1 + person % 5))).collect()
});

fn ridge() -> Ridge {
    Ridge::new(0.04).unwrap()
}

/// A class as the default pack fits it.
fn cohesive(mut samples: Array2<f32>) -> Class {
    let mean = unit(samples.sum_axis(Axis(0)));
    samples.scaled_add(4.0, &mean);
    samples.outer_iter_mut().for_each(normalize);
    Class::fit_rounded(samples.view(), ridge())
}

fn gallery(people: impl Iterator<Item = u32>) -> Classifier {
    let settings =
        Settings { method: Method::Lrc, shortlist: ShortlistSize::default(), ridge: ridge(), robust: false };
    let mut gallery = Classifier::with_first_pass(512, settings, FirstPass::Sketch);
    people.for_each(|person| gallery.insert(person.into(), CLASSES[person as usize].clone()));
    gallery
}

fn probes(people: impl Iterator<Item = u32>) -> Array2<f32> {
    let photos = Vec::from_iter(people.map(|person| PEOPLE.photos(person, 9..10)));
    concatenate(Axis(0), &Vec::from_iter(photos.iter().map(|photo| photo.view()))).unwrap()
}

#[test]
fn the_sketch_finds_the_exact_shortlist_of_people_and_strangers() {
    let (gallery, probes) = (gallery(0..ENROLLED), probes((0..10).chain(STRANGER..STRANGER + 10)));
    let everybody = Vec::from_iter(0..ClassId::from(ENROLLED));
    for (probe, found) in probes.outer_iter().zip(gallery.rank(probes.view())) {
        let exact = gallery.rank_among(&everybody, probe).unwrap();
        assert!(found.iter().map(|ranked| ranked.class).eq(exact.iter().map(|ranked| ranked.class)));
    }
}

#[test]
fn a_probe_that_is_like_only_an_odd_sample_finds_its_class() {
    let (usual, odd) = (PEOPLE.photos(STRANGER, 0..4), PEOPLE.photos(STRANGER + 1, 0..1));
    let samples = concatenate![Axis(0), usual, odd];
    // What sets the odd sample apart, with nothing of the class's mean.
    let mean = unit(samples.sum_axis(Axis(0)));
    let probe = unit(&odd.row(0) - &(&mean * mean.dot(&odd.row(0)))).insert_axis(Axis(0));
    let mut gallery = gallery(0..ENROLLED);
    gallery.insert(-1, cohesive(samples));
    assert_eq!(gallery.rank(probe.view())[0][0].class, -1);
}

#[test]
fn the_finalists_do_not_depend_on_the_order_of_changes() {
    let finalists = |compact: &Compact| {
        let mut ids = Vec::from_iter(
            compact
                .contenders(probes(0..1).view(), 10)
                .unwrap()
                .remove(0)
                .iter()
                .map(|contender| contender.id),
        );
        ids.sort_unstable();
        ids
    };
    let (mut changed, mut fresh) =
        (Compact::new(FirstPass::Sketch, 512), Compact::new(FirstPass::Sketch, 512));
    (0..2_000).for_each(|id| changed.insert(&changed.copy_of(id, &CLASSES[id as usize])));
    (0..2_000).step_by(3).for_each(|id| changed.remove(id));
    (0..2_000)
        .rev()
        .filter(|id| id % 3 != 0)
        .for_each(|id| fresh.insert(&fresh.copy_of(id, &CLASSES[id as usize])));
    assert_eq!((finalists(&changed).len(), finalists(&changed)), (400, finalists(&fresh)));
}

#[test]
fn a_nan_matches_nothing_in_a_sketch() {
    let (mut gallery, broken) = (gallery(0..1_100), Array2::from_elem((1, 512), f32::NAN));
    gallery.insert(-1, Class::fit_rounded(broken.view(), ridge()));
    assert_eq!(gallery.rank(broken.view()), [[]]);
    let ranking = gallery.rank(probes(4..5).view()).remove(0);
    assert!(ranking[0].class == 4 && ranking.iter().all(|ranked| ranked.class >= 0));
}

#[test]
fn rounded_samples_give_the_residuals_of_exact_ones() {
    for (person, probe) in (0..20).zip(probes(0..20).outer_iter()) {
        let samples = PEOPLE.photos(person, 0..5);
        let [exact, rounded] =
            [Class::fit, Class::fit_rounded].map(|fit| fit(samples.view(), ridge()).residual(probe));
        assert!((exact - rounded).abs() < 2e-5);
    }
}

proptest! {
    #![proptest_config(seeded(64))]

    /// A class's own sample gives the largest sum there is. The vectors are sparse, or lean to one side.
    #[test]
    fn a_sketch_estimates_what_a_class_explains_of_vectors_of_any_shape(
        dimensions in prop::sample::select(vec![100, 128, 512, 2048]),
        numbers in prop::collection::vec(-0.2f32..1.0, 2 * 2048),
        spacing in prop::sample::select(vec![1, 7, 2048]),
    ) {
        let mut vectors = ArrayView2::from_shape((2, dimensions), &numbers[..2 * dimensions]).unwrap().to_owned();
        vectors.indexed_iter_mut().for_each(|((_, column), number)| *number *= f32::from(column % spacing == 0));
        vectors.outer_iter_mut().for_each(normalize);
        let class = Class::fit(vectors.slice(ndarray::s![..1, ..]), ridge());
        let mut shelves = Shelves::default();
        shelves.insert(&sketch::lane(1, &class));
        for probe in vectors.outer_iter() {
            let mut estimate = f32::NAN;
            shelves.scan(|page, next| estimate = sketch::RoundedProbe::new(probe).estimates(page, next)[0]);
            prop_assert!((estimate - (1.0 - class.residual(probe).powi(2))).abs() < 0.08, "{estimate}");
        }
    }
}
