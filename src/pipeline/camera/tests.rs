//! The real [`Camera`] and a real [`Gallery`], with made-up features in place of pixels.

use std::ops::Range;

use proptest::prelude::*;

use super::*;
use crate::classify::open_set::StrangerRate;
use crate::classify::open_set::tests::{STRANGER, gallery, photo, seeded};
use crate::classify::unit;
use crate::gallery::Recipe;
use crate::id::{GalleryId, SubjectId};
use crate::name::Name;
use crate::pipeline::tracker::FrameTime;
use crate::pipeline::{Liveness, Verdict};
use crate::store::rows;
use crate::vision::Bounds;

const FRAME: Duration = Duration::from_micros(33_333);
const GOOD: Quality = Quality { score: 0.8, flaw: None, judgeable: true };

/// A camera with one face in view.
struct Scene {
    camera: Camera,
    gallery: Arc<Gallery>,
    interval: Duration,
    frame: u32,
    looks: usize,
    /// The tracker will call the face disturbed in the next frame.
    disturbed: bool,
    /// What each liveness check finds, unless the rule is off.
    finding: Option<Finding>,
    liveness: Option<Liveness>,
    events: Vec<TrackChange>,
}

impl Scene {
    fn new() -> Self {
        Self::with(false, FRAME)
    }

    fn with(every_frame: bool, interval: Duration) -> Self {
        let tracker = TrackerConfig { every_frame, ..TrackerConfig::default() };
        let (extractor, liveness) = (Extractor::Embedding, LivenessRule::Off);
        let config = CameraConfig { tracker, cropped: false, portraits: false, extractor, liveness };
        let (camera, gallery) = (Camera::new(config), enrolled(0..10));
        Self {
            camera,
            gallery,
            interval,
            frame: 0,
            looks: 0,
            disturbed: false,
            finding: None,
            liveness: None,
            events: Vec::new(),
        }
    }

    fn under(rule: LivenessRule) -> Self {
        let mut scene = Self::new();
        scene.camera.config.liveness = rule;
        scene
    }

    /// Shows a person while the liveness checks give `finding`, and returns the name in each frame.
    fn show_as(&mut self, finding: Finding, person: u32, frames: u32) -> Vec<Option<i64>> {
        self.finding = Some(finding);
        self.show(person, frames).iter().map(name).collect()
    }

    /// Swaps in a changed copy of the gallery.
    fn change_gallery(&mut self, change: impl FnOnce(&mut Gallery)) {
        let mut changed = Gallery::clone(&self.gallery);
        change(&mut changed);
        self.gallery = Arc::new(changed);
    }

    fn conclude(&mut self) -> Verdict {
        let (probes, recognizer) = (self.camera.probes(&self.gallery), self.gallery.recognizer().unwrap());
        let rankings = probes.map_or(Vec::new(), |probes| recognizer.identify(probes.view()));
        let conclusion = self.camera.conclude(Some(&self.gallery), rankings);
        self.events.extend(conclusion.events.iter().map(|event| event.change));
        self.liveness = conclusion.faces[0].liveness;
        conclusion.faces[0].verdict
    }

    fn play(&mut self, frames: u32, look: impl Fn(u32) -> Look) -> Vec<Verdict> {
        let bounds = Bounds { x: 0.0, y: 0.0, width: 100.0, height: 100.0 };
        let detection = Detection { bounds, landmarks: [[0.0; 2]; 5], confidence: 1.0 };
        let mut step = || {
            self.frame += 1;
            let disturbed = std::mem::take(&mut self.disturbed);
            let faces = vec![TrackedFace { track: TrackId(1), detection, disturbed, unchanged: false }];
            let time = FrameTime { now: self.interval * self.frame, interval: self.interval };
            for face in self.camera.start_frame(TrackedFrame { faces, ended: Vec::new(), time }) {
                self.looks += 1;
                self.camera.observe(face.track, look(self.frame), self.finding, || unreachable!()).unwrap();
            }
            self.conclude()
        };
        (0..frames).map(|_| step()).collect()
    }

    fn show(&mut self, person: u32, frames: u32) -> Vec<Verdict> {
        self.play(frames, |frame| look(person, frame))
    }

    /// Shows each person for one frame, in which the track is disturbed.
    fn jostle(&mut self, people: &[u32]) -> Vec<Verdict> {
        let show = |&person: &u32| {
            self.disturbed = true;
            self.show(person, 1)[0]
        };
        people.iter().map(show).collect()
    }
}

/// A gallery with the first five photos of each of `people`, under their own numbers.
fn enrolled(people: Range<u32>) -> Arc<Gallery> {
    enrolled_at(StrangerRate::default(), people)
}

pub(in crate::pipeline) fn enrolled_at(rate: StrangerRate, people: Range<u32>) -> Arc<Gallery> {
    let mut recognizer = gallery(0..0);
    recognizer.set_rate(rate);
    let recipe =
        Recipe { model: "test".into(), predecessor: None, dimensions: photo(0, 0).len(), recognizer };
    let mut gallery = Gallery::new(GalleryId(1), Name::stored("test"), Extractor::Embedding, Ok(recipe));
    people.for_each(|number| gallery.insert(&person(number)));
    Arc::new(gallery)
}

fn person(number: u32) -> rows::Person {
    let subject = rows::Subject { id: number.into(), name: number.to_string(), ..Default::default() };
    rows::Person { subject, samples: (0..5).map(|index| sample(number, index)).collect() }
}

fn sample(person: u32, number: u32) -> rows::Sample {
    rows::Sample { model: "test".into(), features: photo(person, number).to_vec(), ..Default::default() }
}

fn look(person: u32, frame: u32) -> Look {
    Look { features: photo(person, 100 + frame), quality: GOOD }
}

fn too_poor(look: Look) -> Look {
    Look { quality: Quality { judgeable: false, ..GOOD }, ..look }
}

fn name(verdict: &Verdict) -> Option<i64> {
    verdict.known().map(|matched| matched.subject.0)
}

#[test]
fn names_an_enrolled_person_quickly_and_then_looks_rarely() {
    let mut scene = Scene::new();
    let verdicts = scene.show(3, 90);
    assert_eq!(verdicts[0], Verdict::Pending);
    assert!(verdicts[5..].iter().all(|verdict| name(verdict) == Some(3)));
    assert!(scene.looks <= 10);
    scene.show(3, 1800);
    assert!((30..70).contains(&scene.looks), "{} looks", scene.looks);
}

#[test]
fn a_person_first_seen_badly_is_named_soon_after_coming_into_clear_view() {
    let mut scene = Scene::new();
    let obscured = |frame| Look {
        features: unit(0.4 * look(3, frame).features + look(STRANGER, frame).features),
        quality: GOOD,
    };
    assert_eq!(scene.play(300, obscured).last(), Some(&Verdict::Unknown));
    assert_eq!(scene.show(3, 75).last().and_then(name), Some(3));
}

#[test]
fn a_stranger_stays_unknown_for_ten_minutes() {
    for stranger in STRANGER..STRANGER + 20 {
        let verdicts = Scene::new().show(stranger, 18_000);
        assert!(verdicts[10..].iter().all(|&verdict| verdict == Verdict::Unknown), "{stranger}");
    }
}

#[test]
fn a_frozen_picture_does_not_push_out_the_evidence_against() {
    let mut scene = Scene::new();
    scene.show(STRANGER, 300);
    let verdicts = scene.play(3000, |_| look(3, 0));
    assert!(verdicts.iter().all(|verdict| name(verdict).is_none()));
}

#[test]
fn a_disturbed_track_earns_its_name_again() {
    let mut scene = Scene::new();
    scene.show(3, 90);
    scene.disturbed = true;
    assert_eq!(scene.play(1, |frame| too_poor(look(3, frame))), [Verdict::Pending]);
    assert_eq!(name(&scene.show(3, 1)[0]), Some(3));
    scene.disturbed = true;
    let names: Vec<_> = scene.show(4, 10).iter().map(name).collect();
    assert!(!names.contains(&Some(3)) && names[0].is_none() && names[9] == Some(4));
}

#[test]
fn a_stranger_who_is_disturbed_in_every_frame_still_becomes_unknown() {
    assert_eq!(Scene::new().jostle(&[STRANGER; 3]), [Verdict::Pending, Verdict::Pending, Verdict::Unknown]);
}

#[test]
fn an_unnoticed_swap_loses_the_name_at_the_next_look() {
    for (newcomer, outcome) in [(STRANGER, None), (4, Some(4))] {
        let mut scene = Scene::with(true, FRAME);
        scene.show(3, 300);
        let verdicts = scene.show(newcomer, 150);
        assert!(verdicts.iter().all(|verdict| name(verdict).is_none() || name(verdict) == outcome));
        assert!(verdicts[149] != Verdict::Pending && name(&verdicts[149]) == outcome);
    }
}

#[test]
fn a_face_too_poor_to_judge_stays_pending_and_a_name_lapses() {
    let poor = |frame| too_poor(look(3, frame));
    let mut scene = Scene::new();
    assert!(scene.play(300, poor).iter().all(|&verdict| verdict == Verdict::Pending));
    assert_eq!(name(&scene.show(3, 20)[19]), Some(3));
    let verdicts = scene.play(200, poor);
    assert_eq!((name(&verdicts[60]), verdicts[199]), (Some(3), Verdict::Pending));
    assert_eq!(scene.events.last(), Some(&TrackChange::Corrected { now: None, was: SubjectId(3) }));
}

#[test]
fn a_poor_look_at_somebody_else_hides_the_name_at_once_and_a_good_one_brings_it_back() {
    let mut scene = Scene::with(true, FRAME);
    scene.show(3, 30);
    assert_eq!(scene.play(5, |frame| too_poor(look(STRANGER, frame))), [Verdict::Pending; 5]);
    assert_eq!(name(&scene.show(3, 1)[0]), Some(3));
    assert!(matches!(scene.events[..], [TrackChange::Appeared, TrackChange::Identified(_)]));
}

#[test]
fn events_keep_a_name_through_a_short_doubt_but_not_a_long_one() {
    let mut scene = Scene::new();
    scene.show(3, 90);
    scene.disturbed = true;
    scene.play(60, |frame| too_poor(look(STRANGER, frame)));
    assert!(matches!(scene.events[..], [TrackChange::Appeared, TrackChange::Identified(_)]));
    scene.play(100, |frame| too_poor(look(STRANGER, frame)));
    assert_eq!(scene.events[2..], [TrackChange::Corrected { now: None, was: SubjectId(3) }]);
    assert_eq!(scene.camera.finish()[0].change, TrackChange::Left(None));
}

#[test]
fn sparse_frames_name_people_although_each_one_disturbs_the_track() {
    for interval in [500, 1000, 2000].map(Duration::from_millis) {
        let mut scene = Scene::with(false, interval);
        let names = Vec::from_iter(scene.jostle(&[3, 3, 3, 3, STRANGER, 4, 4, 4]).iter().map(name));
        assert_eq!((&names[2..5], names[7]), (&[Some(3), Some(3), None][..], Some(4)), "{interval:?}");
        assert!(!names[4..].contains(&Some(3)));
    }
}

#[test]
fn in_sparse_frames_a_stranger_is_unknown_despite_one_lucky_frame() {
    for stranger in STRANGER..STRANGER + 20 {
        let people = [vec![stranger; 5], vec![3], vec![stranger; 300]].concat();
        let verdicts = Scene::with(false, Duration::from_secs(2)).jostle(&people);
        assert!(verdicts.iter().all(|verdict| name(verdict).is_none()), "{stranger}");
        assert!(verdicts.contains(&Verdict::Unknown));
    }
}

#[test]
fn follows_the_gallery_without_a_new_look() {
    let mut scene = Scene::new();
    assert_eq!(scene.show(10, 900)[899], Verdict::Unknown);
    scene.change_gallery(|gallery| gallery.insert(&person(10)));
    assert_eq!(name(&scene.conclude()), Some(10));
    scene.change_gallery(|gallery| _ = gallery.remove(SubjectId(10)));
    assert_eq!(scene.conclude(), Verdict::Unknown);
}

#[test]
fn a_barred_name_is_not_given() {
    let mut scene = Scene::new();
    assert_eq!(name(&scene.play(30, |_| look(3, 0))[29]), Some(3));
    let mut corrected = person(3);
    corrected.samples.push(rows::Sample { rejected: true, ..sample(3, 100) });
    scene.change_gallery(|gallery| gallery.insert(&corrected));
    assert_eq!(scene.conclude(), Verdict::Unknown);
}

#[test]
fn each_rule_names_only_the_faces_that_it_allows() {
    for (finding, liveness, under_reject, under_require) in [
        (Finding::Real, Liveness::Real, Some(3), Some(3)),
        (Finding::Inconclusive, Liveness::Unsure, Some(3), None),
        (Finding::Unjudgeable, Liveness::Unsure, Some(3), None),
        (Finding::Suspect, Liveness::Unsure, None, None),
        (Finding::Spoof, Liveness::Spoof, None, None),
    ] {
        for (rule, expected) in [(LivenessRule::Reject, under_reject), (LivenessRule::Require, under_require)]
        {
            let mut scene = Scene::under(rule);
            let names = scene.show_as(finding, 3, 300);
            assert_eq!(
                (names.into_iter().max(), scene.liveness),
                (Some(expected), Some(liveness)),
                "{rule:?}"
            );
            assert!(scene.looks < 40, "{} looks at {finding:?} under {rule:?}", scene.looks);
        }
    }
}

#[test]
fn a_print_whose_first_checks_are_inconclusive_is_not_named() {
    for (interval, frames) in [(FRAME, 10), (Duration::from_secs(2), 1)] {
        let mut scene = Scene { interval, ..Scene::under(LivenessRule::Reject) };
        let names = [scene.show_as(Finding::Inconclusive, 3, frames), scene.show_as(Finding::Spoof, 3, 30)];
        assert_eq!(names.concat().into_iter().max(), Some(None));
    }
}

#[test]
fn a_spoof_raises_one_event_and_stays_one_however_it_is_shaken() {
    let mut scene = Scene::under(LivenessRule::Reject);
    scene.show_as(Finding::Spoof, 3, 30);
    for finding in [Finding::Unjudgeable, Finding::Inconclusive, Finding::Suspect, Finding::Spoof] {
        scene.disturbed = true;
        assert_eq!(scene.show_as(finding, 3, 300), [None; 300]);
        scene.disturbed = true;
        assert_eq!(scene.show_as(Finding::Real, 3, 1), [None]);
    }
    assert_eq!(scene.events, [TrackChange::Appeared, TrackChange::Spoof(Some(SubjectId(3)))]);
}

#[test]
fn a_strangers_picture_and_a_brief_one_raise_their_events_too() {
    for (person, frames) in [(STRANGER, 60), (STRANGER, 2)] {
        let mut scene = Scene::under(LivenessRule::Reject);
        scene.show_as(Finding::Spoof, person, frames);
        scene.events.extend(scene.camera.finish().iter().map(|event| event.change));
        assert_eq!(scene.events[1..], [TrackChange::Spoof(None), TrackChange::Left(None)]);
    }
}

#[test]
fn one_bad_check_hides_a_name_briefly_and_raises_no_event() {
    let mut scene = Scene::under(LivenessRule::Require);
    scene.show_as(Finding::Real, 3, 90);
    scene.disturbed = true;
    assert_eq!(scene.show_as(Finding::Spoof, 3, 1), [None]);
    assert_eq!(scene.show_as(Finding::Real, 3, 3)[2], Some(3));
    assert!(matches!(scene.events[..], [TrackChange::Appeared, TrackChange::Identified(_)]));
}

#[test]
fn a_picture_raised_unnoticed_loses_the_name_at_the_next_look() {
    for pictured in [3, 4] {
        let mut scene = Scene::under(LivenessRule::Reject);
        scene.show_as(Finding::Real, 3, 300);
        assert_eq!(scene.show_as(Finding::Spoof, pictured, 300)[46..], [None; 254]);
        assert_eq!(scene.events[2], TrackChange::Corrected { now: None, was: SubjectId(3) });
        assert!(
            matches!(scene.events[3..], [TrackChange::Spoof(shown)] if shown != Some(SubjectId(3)) || pictured == 3)
        );
    }
}

#[test]
fn whoever_lowers_a_picture_does_not_get_its_name() {
    let mut scene = Scene::under(LivenessRule::Reject);
    scene.show_as(Finding::Spoof, 3, 90);
    (scene.disturbed, scene.finding) = (true, Some(Finding::Real));
    scene.play(30, |frame| too_poor(look(STRANGER, frame)));
    scene.show(STRANGER, 30);
    assert_eq!((scene.events.len(), scene.liveness), (2, Some(Liveness::Real)));
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn one_lucky_frame_names_nobody(lucky in 1u32..8, stranger in 0u32..1000, every_frame: bool) {
        let poor = |frame| Look { quality: Quality { score: 0.4, ..GOOD }, ..look(STRANGER + stranger, frame) };
        let mut scene = Scene::with(every_frame, FRAME);
        let verdicts = scene.play(90, |frame| if frame == lucky { look(3, frame) } else { poor(frame) });
        prop_assert!(verdicts.iter().all(|verdict| name(verdict).is_none()));
    }
}

#[test]
fn an_open_track_is_scored_only_against_who_changed() {
    let mut scene = Scene::new();
    assert_eq!(scene.show(20, 30).last(), Some(&Verdict::Unknown));
    scene.change_gallery(|gallery| gallery.insert(&person(20)));
    assert_eq!(scene.camera.probes(&scene.gallery), None);
    assert_eq!(name(&scene.conclude()), Some(20));

    // Anybody might take the place of one who leaves the shortlist.
    scene.change_gallery(|gallery| drop(gallery.remove(SubjectId(20))));
    assert!(scene.camera.probes(&scene.gallery).is_some());
    assert_eq!(scene.conclude(), Verdict::Unknown);
}
