//! The open-set rules on made-up people, with a calibration fitted to others like them.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use ndarray::{Array1, Array2, Axis, s};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::eval::synthetic::{Population, Spread};

/// People from this number on are never enrolled or calibrated on.
pub(crate) const STRANGER: u32 = 1_000_000;
const CALIBRATED_ON: u32 = 2_000_000;

pub(crate) static PEOPLE: LazyLock<Population> = LazyLock::new(|| Population::new(Spread::RESNET_29, 3));
static CALIBRATION: LazyLock<Arc<Calibration>> = LazyLock::new(|| Arc::new(calibrate(150, 1500).unwrap()));

pub(crate) fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

pub(crate) fn photo(person: u32, number: u32) -> Array1<f32> {
    PEOPLE.photos(person, number..number + 1).remove_axis(Axis(0))
}

/// The first five photos of each of `people`, under their own numbers.
pub(crate) fn gallery(people: Range<u32>) -> Recognizer {
    gallery_at(StrangerRate::default(), people, 5)
}

fn gallery_at(rate: StrangerRate, people: Range<u32>, photos: u32) -> Recognizer {
    let mut gallery = Recognizer::new(CALIBRATION.clone(), rate);
    for person in people {
        gallery.insert(person.into(), gallery.fit(PEOPLE.photos(person, 0..photos).view()));
    }
    gallery
}

fn one_photo_each(people: Range<u32>) -> Array2<f32> {
    last_photos(&PEOPLE, people)
}

/// One photo of each of `people`, which is never enrolled.
pub(super) fn last_photos(population: &Population, people: Range<u32>) -> Array2<f32> {
    let photos: Vec<_> = people.map(|person| population.photos(person, 9_999..10_000)).collect();
    ndarray::concatenate(Axis(0), &photos.iter().map(|each| each.view()).collect::<Vec<_>>()).unwrap()
}

fn calibrate(people: u32, strangers: u32) -> Result<Calibration, FitError> {
    let group = group("everybody", &PEOPLE, people, strangers);
    Calibration::fit(ScoreRecipe::dlib(), &Training { groups: vec![group], ..Training::default() })
}

/// People of six photos each, and strangers, none of whom any test enrols.
pub(super) fn group(name: &str, population: &Population, people: u32, strangers: u32) -> Group {
    Group {
        name: name.into(),
        people: (0..people).map(|person| population.photos(CALIBRATED_ON - 1 - person, 0..6)).collect(),
        strangers: last_photos(population, CALIBRATED_ON..CALIBRATED_ON + strangers),
    }
}

fn share_named(gallery: &Recognizer, people: Range<u32>) -> f32 {
    let rankings = gallery.identify(one_photo_each(people).view());
    rankings.iter().filter(|ranking| ranking.named).count() as f32 / rankings.len() as f32
}

#[test]
fn the_stranger_rate_holds_at_any_gallery_size_and_sample_count() {
    let rate = "2%".parse().unwrap();
    for (people, photos) in [(1, 5), (10, 5), (300, 1), (300, 2), (300, 5), (300, 40), (3000, 5)] {
        let gallery = gallery_at(rate, 0..people, photos);
        let named = share_named(&gallery, STRANGER..STRANGER + 1500);
        assert!(named <= 0.03, "{named} of strangers named by {people} people of {photos} photos");
        assert!(people < 300 || photos < 5 || named > 0.002, "{people} x {photos} is needlessly strict");
    }
}

#[test]
fn enrolled_people_get_their_own_names() {
    let rankings = gallery(0..200).identify(one_photo_each(0..200).view());
    let named: Vec<_> =
        (0..).zip(rankings).filter_map(|(id, ranking)| Some(ranking.name()?.class == id)).collect();
    assert!(named.len() > 170 && named.iter().all(|&right| right), "{} named", named.len());
}

#[test]
fn thresholds_rise_with_the_gallery_and_never_sink_for_a_small_one() {
    let threshold = |people| CALIBRATION.threshold(StrangerRate::default(), people);
    assert_eq!([threshold(0), threshold(1), threshold(10)], [threshold(150); 3]);
    assert!(threshold(200) < threshold(1000) && threshold(1000) < threshold(100_000));
}

#[test]
fn five_hundred_samples_attract_no_more_strangers_than_five() {
    let strangers = one_photo_each(STRANGER..STRANGER + 1000);
    let mean_score = |photos| {
        let gallery = gallery_at(StrangerRate::default(), 0..1, photos);
        assert_eq!(share_named(&gallery, 0..1), 1.0);
        gallery.scores(0, strangers.view()).unwrap().iter().sum::<f32>() / 1000.0
    };
    assert!(mean_score(500) < mean_score(5) + CALIBRATION.strangers.step);
}

#[test]
fn eight_thousand_people_of_twenty_photos_are_told_from_strangers() {
    let mut gallery = gallery_at(StrangerRate::default(), 0..8000, 20);
    gallery.insert(0, gallery.fit(PEOPLE.photos(0, 0..500).view()));
    let rankings = gallery.identify(one_photo_each(0..400).view());
    let named: Vec<_> =
        (0..).zip(rankings).filter_map(|(id, ranking)| Some(ranking.name()?.class == id)).collect();
    assert!(named.len() > 320 && named.iter().all(|&right| right), "{} named", named.len());
    assert!(share_named(&gallery, STRANGER..STRANGER + 2000) <= 0.005);
}

#[test]
fn repeating_a_sample_earns_no_trust() {
    let gallery = gallery(0..0);
    let sample = PEOPLE.photos(0, 0..1);
    let score =
        |copies| gallery.compare(&gallery.fit(sample.broadcast((copies, 128)).unwrap()), photo(0, 1).view());
    for copies in [2, 5, 50] {
        assert!(score(copies) > 0.0 && score(copies) <= score(1) + 1e-4, "{copies} copies");
    }
}

#[test]
fn features_that_are_not_a_face_match_nobody() {
    let gallery = gallery(0..3);
    for value in [0.0, f32::NAN, f32::INFINITY] {
        let probe = Array2::from_elem((1, 128), value);
        assert!(!gallery.identify(probe.view())[0].named);
        assert!(!gallery.verify(0, probe.row(0)).unwrap().1);
    }
}

#[test]
fn a_calibration_survives_its_file() {
    let mut reread = Recognizer::new(
        Arc::new(Calibration::from_json(&CALIBRATION.to_json()).unwrap()),
        StrangerRate::default(),
    );
    reread.insert(0, reread.fit(PEOPLE.photos(0, 0..5).view()));
    let score = |gallery: &Recognizer| gallery.verify(0, photo(0, 7).view()).unwrap().0.score;
    assert!((score(&reread) - score(&gallery(0..1))).abs() < 0.003);
    assert_eq!(reread.threshold(), gallery(0..1).threshold());
}

#[test]
fn a_calibration_of_the_first_release_scores_as_it_did() {
    let mut file: serde_json::Value = serde_json::from_slice(&CALIBRATION.to_json()).unwrap();
    for (section, keys) in [
        ("", &["one_sitting_share", "group_thresholds", "margins", "least_own_score", "poor_faces"][..]),
        ("/recipe", &["cohesion", "scale", "rarity_headroom"]),
    ] {
        let section = file.pointer_mut(section).unwrap().as_object_mut().unwrap();
        keys.iter().for_each(|&key| _ = section.remove(key).unwrap());
    }
    let old = Calibration::from_json(file.to_string().as_bytes()).unwrap();
    assert_eq!((old.recipe, old.margins()), (ScoreRecipe::dlib(), CALIBRATION.margins()));
}

#[test]
fn a_damaged_calibration_is_refused_with_its_cause() {
    let good: serde_json::Value = serde_json::from_slice(&CALIBRATION.to_json()).unwrap();
    let damages = [
        ("/strangers/step", serde_json::json!(0), "`strangers`"),
        ("/space/background", serde_json::json!([]), "`space`"),
        ("/space/nuisance/1/direction", serde_json::json!("AAAA"), "differ in length"),
        ("/recipe/robust", serde_json::json!(true), "`robust`"),
        ("/strangers", serde_json::json!({"strat": 1}), "strat"),
    ];
    for (place, value, cause) in damages {
        let mut damaged = good.clone();
        *damaged.pointer_mut(place).unwrap() = value;
        let message = Calibration::from_json(damaged.to_string().as_bytes()).unwrap_err().to_string();
        assert!(message.contains(cause) && message.contains("rlrc calibrate"), "{message}");
    }
}

#[test]
fn the_committed_calibrations_follow_the_present_recipes() {
    let expected = [
        (&include_bytes!("../../../assets/calibration/resnet-29.json")[..], ScoreRecipe::dlib()),
        (include_bytes!("../../../assets/calibration/mobilefacenet.json"), ScoreRecipe::arcface()),
        (include_bytes!("../../../assets/calibration/pixels.json"), ScoreRecipe::pixels(false)),
        (include_bytes!("../../../assets/calibration/pixels-normalized.json"), ScoreRecipe::pixels(false)),
        (include_bytes!("../../../assets/calibration/pixels-robust.json"), ScoreRecipe::pixels(true)),
        (
            include_bytes!("../../../assets/calibration/pixels-normalized-robust.json"),
            ScoreRecipe::pixels(true),
        ),
    ];
    for (file, recipe) in expected {
        assert_eq!(
            Calibration::from_json(file).unwrap().recipe,
            recipe,
            "regenerate it as docs/accuracy.md says"
        );
    }
}

#[test]
fn too_few_photos_are_refused() {
    assert_eq!(calibrate(9, 200).unwrap_err(), FitError::TooFewPeople(9));
    assert_eq!(calibrate(20, 99).unwrap_err(), FitError::TooFewStrangers("everybody".into(), 99));
    assert!(calibrate(10, 100).is_ok());
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn every_way_of_scoring_agrees(people in 1u32..30, photos in 1u32..12, seen in 0u32..40) {
        let gallery = gallery_at(StrangerRate::default(), 0..people, photos);
        let probes = PEOPLE.photos(seen, 20..23);
        let ranking = gallery.identify(probes.view()).remove(1);
        prop_assert_eq!(ranking.named, gallery.identify(probes.slice(s![1..2, ..]))[0].named);
        for Candidate { class, score } in ranking.candidates {
            let person = gallery.fit(PEOPLE.photos(class as u32, 0..photos).view());
            prop_assert!((gallery.verify(class, probes.row(1)).unwrap().0.score - score).abs() < 1e-4);
            prop_assert!((gallery.compare(&person, probes.row(1)) - score).abs() < 1e-4);
        }
    }
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn scoring_only_who_changed_equals_a_new_search(
        enrolled in prop::sample::select(vec![0, 4, 140]),
        changes in prop::collection::vec((0..160u32, 0..4u32), 0..6),
        shown in 0..160u32,
    ) {
        let (mut gallery, probe) = (gallery(0..enrolled), one_photo_each(shown..shown + 1));
        let first = gallery.identify(probe.view()).remove(0);
        let earlier = gallery.shortlist(&first);
        for &(person, photos) in &changes {
            match photos {
                0 => gallery.remove(person.into()),
                _ => gallery.insert(person.into(), gallery.fit(PEOPLE.photos(person, 0..photos).view())),
            }
        }
        let listed = |person: u32| first.candidates.iter().any(|candidate| candidate.class == i64::from(person));
        let needs_search = changes.iter().any(|&(person, _)| listed(person));
        let expected = (!needs_search).then(|| gallery.identify(probe.view()).remove(0));
        prop_assert_eq!(gallery.identify_again(probe.row(0), &earlier), expected);
    }
}

#[test]
fn a_shortlist_of_another_gallery_or_of_long_ago_takes_a_new_search() {
    let (mut busy, probe) = (gallery(0..20), one_photo_each(3..4));
    let earlier = busy.shortlist(&busy.identify(probe.view())[0]);
    assert_eq!(gallery(0..20).identify_again(probe.row(0), &earlier), None);
    let newcomer = busy.fit(PEOPLE.photos(50, 0..1).view());
    (100..1000).for_each(|id| busy.insert(id, newcomer.clone()));
    assert_eq!(busy.identify_again(probe.row(0), &earlier), None);
}

#[test]
fn the_quick_check_accepts_whom_verifying_accepts() {
    let gallery = gallery(0..10);
    for (person, probe) in (0..10).cycle().zip(one_photo_each(0..200).outer_iter()) {
        assert_eq!(gallery.accepts(person, probe), gallery.verify(person, probe).unwrap().1);
    }
    assert!(gallery.accepts(1, photo(1, 0).view()) && !gallery.accepts(99, photo(1, 0).view()));
}
