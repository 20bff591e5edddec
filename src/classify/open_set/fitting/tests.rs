//! Groups and poor faces, on made-up people who are spread like the default network's.

use std::sync::{Arc, LazyLock};

use super::*;
use crate::classify::normalize;
use crate::classify::open_set::Recognizer;
use crate::classify::open_set::tests::{STRANGER, group, last_photos};
use crate::eval::synthetic::{Population, Spread};

static PEOPLE: LazyLock<Population> = LazyLock::new(|| Population::new(Spread::MOBILEFACENET, 5));
const RATE: &str = "2%";

/// `faces`, drawn towards one that they all come to resemble.
fn drawn_together(faces: &Array2<f32>, pull: f32) -> Array2<f32> {
    let mut drawn = faces + &(PEOPLE.photos(u32::MAX - 1, 0..1) * pull);
    drawn.outer_iter_mut().for_each(normalize);
    drawn
}

/// People whom the network tells apart less well, since they differ in only a fifth of its directions.
fn narrowed(faces: &Array2<f32>) -> Array2<f32> {
    let mut narrow = faces.clone();
    narrow.slice_mut(ndarray::s![.., 100..]).fill(0.0);
    drawn_together(&narrow, 0.0)
}

/// The share of strangers named when 150 people are enrolled from one photo, all as `seen`.
fn share_named(calibration: Calibration, seen: impl Fn(&Array2<f32>) -> Array2<f32>) -> f32 {
    let mut gallery = Recognizer::new(Arc::new(calibration), RATE.parse().unwrap());
    for person in 0..150 {
        gallery.insert(person.into(), gallery.fit(seen(&PEOPLE.photos(person, 0..1)).view()));
    }
    let rankings = gallery.identify(seen(&last_photos(&PEOPLE, STRANGER..STRANGER + 500)).view());
    rankings.iter().filter(|ranking| ranking.named).count() as f32 / rankings.len() as f32
}

fn easy_training() -> Training {
    Training { groups: vec![group("easy", &PEOPLE, 60, 400)], ..Training::default() }
}

fn fit(training: &Training) -> Calibration {
    Calibration::fit(ScoreRecipe::arcface(), training).unwrap()
}

#[test]
fn the_hardest_group_sets_the_threshold_despite_a_few_repeats() {
    let mut training = easy_training();
    assert!(share_named(fit(&training), narrowed) > 0.1);

    let mut strangers = narrowed(&last_photos(&PEOPLE, 5000..5400));
    let hard = |strangers| Group { name: "hard".into(), people: Vec::new(), strangers };
    training.groups.push(hard(strangers.clone()));
    let clean = fit(&training);
    for person in 5000..5004 {
        strangers.append(Axis(0), narrowed(&PEOPLE.photos(person, 0..1)).view()).unwrap();
    }
    training.groups[1] = hard(strangers);
    let repeated = fit(&training);

    let thresholds = repeated.group_thresholds().clone();
    assert!(thresholds["hard"] > thresholds["easy"]);
    assert!((thresholds["hard"] - clean.group_thresholds()["hard"]).abs() < repeated.strangers.step);
    assert!(share_named(repeated, narrowed) <= 0.03);
}

#[test]
fn poor_faces_do_not_attract_each_other_and_most_good_ones_lose_nothing() {
    let dimmed = |faces: &Array2<f32>| drawn_together(faces, 0.6);
    let mut training = easy_training();
    let unaware = fit(&training);
    let poor = (6000..6150).map(|person| dimmed(&PEOPLE.photos(person, 0..1))).collect();
    training.poor_faces.insert("dim".into(), vec![poor]);
    let aware = fit(&training);

    let galleries =
        [&aware, &unaware].map(|fitted| Recognizer::new(Arc::new(fitted.clone()), RATE.parse().unwrap()));
    let loses = |&person: &u32| {
        let (good, poor) = (PEOPLE.photos(person, 0..1), dimmed(&PEOPLE.photos(person, 1..2)));
        let [with, without] =
            galleries.each_ref().map(|gallery| gallery.compare(&gallery.fit(good.view()), poor.row(0)));
        with < without
    };
    // The ramp starts where 98% of good faces have been passed, so a few lose a little.
    assert!((0..400).filter(loses).count() <= 20);
    assert!(share_named(unaware, dimmed) > 0.5);
    assert!(share_named(aware, dimmed) <= 0.03);
}

#[test]
fn a_set_from_one_camera_widens_the_margins() {
    let mut training = easy_training();
    assert_eq!(fit(&training).margins().look_alike, 0.0);
    training
        .same_camera
        .push((7000..7030).map(|person| drawn_together(&PEOPLE.photos(person, 0..6), 0.4)).collect());
    let margins = fit(&training).margins();
    assert!(margins.sitting > ScoreRecipe::arcface().sitting_margin && margins.look_alike >= margins.sitting);
}
