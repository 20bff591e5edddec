use super::*;
use crate::classify::open_set::tests::{PEOPLE, STRANGER, gallery, photo};
use crate::classify::unit;
use crate::vision::Quality;

const GOOD: Quality = Quality { score: 0.8, flaw: None, judgeable: true };
const VIDEO: Options = Options { force: false, from_video: true };

fn still(person: u32, number: u32) -> Look {
    Look { features: photo(person, number), quality: GOOD }
}

/// Frames of one sitting share most of one photo's variation.
fn frame(person: u32, number: u32) -> Look {
    Look { features: unit(photo(person, 50) * 2.0 + photo(person, 100 + number)), quality: GOOD }
}

fn review_new(looks: &[Look], options: Options) -> Vec<Option<Refusal>> {
    review_for(None, Array2::zeros((0, 0)).view(), looks, options)
}

fn review_for(
    own: Option<ClassId>,
    existing: ArrayView2<f32>,
    looks: &[Look],
    options: Options,
) -> Vec<Option<Refusal>> {
    let gallery = gallery(0..10);
    review(looks, &EarlySearches::new(looks, &gallery, options), existing, own, &gallery, options)
}

#[test]
fn somebody_who_is_enrolled_or_deleted_after_the_early_search_counts() {
    let (looks, before) = ([still(20, 7)], gallery(0..20));
    let mut after = before.clone();
    after.insert(20, after.fit(PEOPLE.photos(20, 0..5).view()));
    let refusals = |searched: &Recognizer, now: &Recognizer| {
        let searches = EarlySearches::new(&looks, searched, Options::default());
        review(&looks, &searches, Array2::zeros((0, 0)).view(), None, now, Options::default())
    };
    assert_eq!(refusals(&before, &after), [Some(Refusal::OtherPerson(20))]);
    let mut deleted = after.clone();
    deleted.remove(20);
    assert_eq!(refusals(&after, &deleted), [None]);
}

#[test]
fn each_refusal_has_its_reason() {
    let blurred = Look { quality: Quality { flaw: Some(Flaw::Blurred), ..GOOD }, ..still(1, 8) };
    let looks = [still(1, 7), blurred, still(1, 0), still(1, 7), still(2, 7)];
    let refusals = |force| {
        review_for(Some(1), PEOPLE.photos(1, 0..5).view(), &looks, Options { force, from_video: false })
    };
    let (flaw, duplicate) = (Some(Refusal::Flaw(Flaw::Blurred)), Some(Refusal::Duplicate));
    assert_eq!(refusals(false), [None, flaw, duplicate, duplicate, Some(Refusal::OtherPerson(2))]);
    assert_eq!(refusals(true), [None, flaw, duplicate, duplicate, None]);
}

#[test]
fn an_enrolled_person_cannot_take_a_second_name() {
    let looks = [still(2, 7), still(2, 8), still(2, 9)];
    assert_eq!(review_new(&looks, Options::default()), [Some(Refusal::OtherPerson(2)); 3]);
}

#[test]
fn somebody_elses_photo_among_a_persons_own_is_refused_unless_forced() {
    let looks = [still(STRANGER + 1, 0), still(STRANGER, 0), still(STRANGER, 1), still(STRANGER, 2)];
    assert_eq!(review_new(&looks, Options::default()), [Some(Refusal::Unlike), None, None, None]);
    assert_eq!(review_new(&looks, Options { force: true, from_video: false }), [None; 4]);
    let added = review_for(Some(1), PEOPLE.photos(1, 0..5).view(), &looks[..1], Options::default());
    assert_eq!(added, [Some(Refusal::Unlike)]);
}

#[test]
fn photos_of_many_people_do_not_make_one() {
    for count in [2, 40] {
        let badges: Vec<_> = (0..count).map(|person| still(STRANGER + person, 0)).collect();
        assert!(review_new(&badges, Options::default()).iter().all(Option::is_some));
    }
}

#[test]
fn a_video_gives_a_few_frames_of_its_main_person() {
    let mut frames: Vec<_> =
        (0..30).map(|number| frame(STRANGER + u32::from(number % 5 < 2), number)).collect();
    frames.iter_mut().step_by(5).for_each(|passer_by| passer_by.quality.score = 1.0);
    let refusals = review_new(&frames, VIDEO);
    let kept: Vec<_> = (0..30).filter(|&index| refusals[index].is_none()).collect();
    assert!(kept.len() == MAX_RANK && kept.iter().all(|index| index % 5 >= 2), "{kept:?}");
    assert!(refusals.iter().flatten().all(|&refusal| refusal == Refusal::PassedOver));
}

#[test]
fn a_frozen_video_gives_its_best_frame() {
    let mut frames: Vec<_> = (0..4).map(|_| frame(STRANGER, 0)).collect();
    frames[2].quality.score = 0.9;
    let passed = Some(Refusal::PassedOver);
    assert_eq!(review_new(&frames, VIDEO), [passed, passed, None, passed]);
    assert_eq!(review_new(&[], VIDEO), []);
}
