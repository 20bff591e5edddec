//! The tracker, on real clips and on scenes made from photos.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use opencv::core::Mat;
use rlrc::id::TrackId;
use rlrc::pipeline::tracker::{TrackedFace, TrackedFrame, Tracker, TrackerConfig};
use rlrc::vision::{Bounds, MAX_FACES, Picture, Rotation, Source, Vision};

use crate::support::footage::{self, jpeg, middle, noisy, pasted, portraits, raw, resized, vision, wall};

const FRAME: Duration = Duration::from_micros(33_333);
const PICK_UP: Duration = Duration::from_millis(200);

/// A tracker that is fed at 30 frames a second.
struct Camera {
    vision: Vision,
    tracker: Tracker,
    time: Duration,
}

impl Camera {
    fn new(watch: TrackerConfig) -> Self {
        Self { vision: vision(), tracker: Tracker::new(watch), time: Duration::ZERO }
    }

    fn send(&mut self, mut picture: Picture) -> TrackedFrame {
        self.time += FRAME;
        self.tracker.advance(&mut self.vision, &mut picture, self.time).unwrap()
    }

    fn show(&mut self, image: &Mat) -> Vec<TrackedFace> {
        self.send(jpeg(image)).faces
    }
}

/// Heads whose faces are about 55 pixels wide.
fn heads(count: usize) -> Vec<Mat> {
    portraits(count).iter().map(|photo| resized(&middle(photo, 150, 190), 90, 114)).collect()
}

fn scene(head: &Mat, place: [i32; 2]) -> Mat {
    pasted(wall(640, 480), head, place)
}

#[test]
#[ignore = "needs ../shared"]
fn skipping_keeps_the_faces_of_every_frame_and_finds_new_ones_promptly() {
    let scenes = rlrc::folders::media(&footage::data("clips/scenes")).unwrap();
    let (mut vision, mut expected, mut reported) = (vision(), 0, 0);
    for path in footage::signers().concat().iter().chain(&scenes) {
        let (frames, rate) = footage::clip(path);
        let mut trackers = [false, true]
            .map(|every_frame| Tracker::new(TrackerConfig { every_frame, ..TrackerConfig::default() }));
        let (mut first_seen, mut picked_up, mut tracks) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for (index, frame) in frames.enumerate() {
            let (source, time) = (footage::jpeg_source(&frame), Duration::from_secs_f64(index as f64 / rate));
            let [lazy, thorough] = trackers.each_mut().map(|tracker| {
                let mut picture = Picture::open(source.clone(), Rotation::None).unwrap();
                tracker.advance(&mut vision, &mut picture, time).unwrap().faces
            });
            tracks.extend(lazy.iter().map(|face| face.track));
            for face in thorough {
                first_seen.resize(first_seen.len().max(face.track.0 as usize), time);
                expected += 1;
                if lazy.iter().any(|other| other.detection.bounds.overlap(&face.detection.bounds) > 0.5) {
                    reported += 1;
                    picked_up.insert(face.track);
                }
                let waited = time - first_seen[face.track.0 as usize - 1];
                assert!(
                    picked_up.contains(&face.track) || waited < PICK_UP,
                    "{} at {time:?}",
                    path.display()
                );
            }
        }
        // No clip shows more than three people; neither hands, nor a printed skull, nor backs of heads add tracks.
        assert!(tracks.len() <= if scenes.contains(path) { 3 } else { 1 }, "{}", path.display());
    }
    println!("{reported} of {expected} faces");
    assert!(expected > 1100 && reported * 100 >= expected * 98, "{reported} of {expected}");
}

#[test]
#[ignore = "needs ../shared"]
fn tilted_heads_are_kept() {
    let (frames, rate) = footage::clip(&footage::data("clips/scenes/two-heads-turning.gif"));
    let (mut vision, mut tracker) = (vision(), Tracker::new(TrackerConfig::default()));
    let count = |(index, frame)| {
        let mut picture = Picture::open(footage::jpeg_source(&frame), Rotation::None).unwrap();
        tracker
            .advance(&mut vision, &mut picture, Duration::from_secs_f64(index as f64 / rate))
            .unwrap()
            .faces
            .len()
    };
    let counts: Vec<_> = frames.enumerate().map(count).collect();
    assert!(counts.iter().filter(|&&faces| faces != 2).count() <= 4, "{counts:?}");
}

#[test]
#[ignore = "needs ../shared"]
fn a_face_is_picked_up_promptly_whenever_it_appears() {
    let (head, empty) = (&heads(1)[0], wall(640, 480));
    let small = resized(head, 44, 56);
    for (delay, head) in (1..9).zip([head, &small].into_iter().cycle()) {
        let mut camera = Camera::new(TrackerConfig::default());
        assert!((0..delay).all(|_| camera.show(&noisy(&empty, 3.0)).is_empty()));
        let wait =
            (0..30).position(|_| !camera.show(&noisy(&scene(head, [60 * delay, 300]), 3.0)).is_empty());
        assert!(FRAME * wait.unwrap() as u32 <= PICK_UP);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn a_cut_to_another_person_disturbs_the_track_in_that_very_frame() {
    let samples = |clip: &PathBuf| footage::clip(clip).0.step_by(30).take(2);
    let clips = footage::signers();
    let signers: Vec<Vec<Mat>> = clips.iter().map(|clips| clips.iter().flat_map(samples).collect()).collect();
    let posed = |person: &Vec<PathBuf>| vec![scene(&footage::read(&person[0]), [320, 240])];
    let studio: Vec<Vec<Mat>> = footage::photos("att").iter().take(20).map(posed).collect();
    let (mut vision, mut continued) = (vision(), 0);
    for people in [signers, studio] {
        let frames = people
            .iter()
            .enumerate()
            .flat_map(|(person, frames)| frames.iter().map(move |frame| (person, frame)));
        let frames: Vec<_> = frames.map(|(person, frame)| (person, footage::jpeg_source(frame))).collect();
        for (index, (person, before)) in frames.iter().enumerate() {
            for (_, after) in frames[..index].iter().filter(|(other, _)| other != person) {
                let mut tracker = Tracker::new(TrackerConfig::default());
                let [first, second] = [(before, FRAME), (after, 2 * FRAME)].map(|(source, time)| {
                    let mut picture = Picture::open(source.clone(), Rotation::None).unwrap();
                    tracker.advance(&mut vision, &mut picture, time).unwrap().faces
                });
                for face in second.iter().filter(|face| face.track == first[0].track) {
                    assert!(face.disturbed && !face.unchanged);
                    continued += 1;
                }
            }
        }
    }
    println!("{continued} cuts kept the track");
    assert!(continued > 300);
}

#[test]
#[ignore = "needs ../shared"]
fn no_track_passes_undisturbed_from_one_person_to_another_in_a_crossing() {
    let heads = heads(6);
    for (pair, speed) in heads.chunks(2).zip([3, 8, 20]) {
        let mut camera = Camera::new(TrackerConfig::default());
        let (mut owners, mut apart_at_the_end) = (BTreeMap::new(), false);
        for offset in (-160..=160).step_by(speed) {
            let places = [[320 + offset, 240], [320 - offset, 246]];
            let faces = camera.show(&pasted(scene(&pair[0], places[0]), &pair[1], places[1]));
            for face in &faces {
                let distance =
                    |person: usize| (places[person][0] as f32 - face.detection.bounds.center()[0]).abs();
                let covered = offset.abs() < 12;
                let person = usize::from(covered || distance(1) < distance(0));
                let previous = owners.insert(face.track, person);
                assert!(face.disturbed || previous.is_none_or(|previous| previous == person), "at {offset}");
            }
            apart_at_the_end = faces.len() == 2 && faces.iter().all(|face| !face.disturbed);
        }
        assert!(apart_at_the_end);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn a_still_face_in_noise_is_unchanged_and_a_gap_disturbs_then_ends_it() {
    let (present, absent) = (scene(&heads(1)[0], [200, 200]), wall(640, 480));
    let mut camera = Camera::new(TrackerConfig::default());
    assert!(!camera.show(&present)[0].disturbed);
    for _ in 0..20 {
        let face = camera.show(&noisy(&present, 3.0))[0];
        assert!(face.unchanged && !face.disturbed);
    }
    assert!((0..10).all(|_| camera.show(&absent).is_empty()));
    let back = camera.show(&present)[0];
    assert_eq!((back.track.0, back.disturbed), (1, true));
    let ended: Vec<_> = (0..40).flat_map(|_| camera.send(jpeg(&absent)).ended).collect();
    assert_eq!(ended, [TrackId(1)]);
}

#[test]
#[ignore = "needs ../shared"]
fn changes_of_size_and_jumps_in_time_keep_the_track_but_disturb_it() {
    let image = scene(&heads(1)[0], [450, 150]);
    let mut camera = Camera::new(TrackerConfig::default());
    camera.show(&image);
    for (width, height) in [(1280, 960), (333, 251), (1920, 1080), (640, 480)] {
        let face = camera.show(&resized(&image, width, height))[0];
        assert_eq!((face.track.0, face.disturbed), (1, true));
        assert!(
            face.detection.bounds.contains([450.0 * width as f32 / 640.0, 150.0 * height as f32 / 480.0])
        );
    }
    for time in [Duration::from_secs(u64::MAX / 2), Duration::ZERO] {
        camera.time = time;
        assert_eq!([camera.show(&image)[0].disturbed, camera.show(&image)[0].disturbed], [true, false]);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn a_crowd_in_1080p_a_far_face_in_4k_and_a_close_up_are_followed() {
    let heads = heads(20);
    let crowd = |shift: i32| {
        let place = |index: i32| [200 + index % 5 * 360 + shift, 150 + index / 5 * 250];
        heads.iter().zip(0..).fold(wall(1920, 1080), |scene, (head, index)| pasted(scene, head, place(index)))
    };
    let far = |shift: i32| pasted(wall(3840, 2160), &heads[0], [3000 + shift, 1700]);
    let close = resized(&heads[1], 740, 940);
    let close_up = |shift: i32| middle(&pasted(wall(1000, 1000), &close, [500 + shift, 500]), 640, 480);
    let scenes: [(&dyn Fn(i32) -> Mat, u64); 3] = [(&crowd, 20), (&far, 1), (&close_up, 1)];
    for (draw, count) in scenes {
        for encode in [footage::jpeg_source, footage::i420_source] {
            let mut camera = Camera::new(TrackerConfig::default());
            let mut faces = Vec::new();
            for shift in 0..8 {
                faces = camera.send(Picture::open(encode(&draw(4 * shift)), Rotation::None).unwrap()).faces;
            }
            assert!(faces.iter().map(|face| face.track.0).eq(1..=count), "{faces:?}");
            assert!(faces.iter().all(|face| !face.disturbed));
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn faces_beyond_the_limit_are_left_out() {
    let head = &heads(1)[0];
    let crowd = (0..150).fold(wall(1500, 1200), |scene, index| {
        pasted(scene, head, [50 + index % 15 * 100, 60 + index / 15 * 120])
    });
    let mut camera = Camera::new(TrackerConfig::default());
    assert!((0..6).all(|_| camera.show(&crowd).len() == MAX_FACES));
    assert_eq!(camera.vision.detect(&mut raw(&crowd)).unwrap().len(), MAX_FACES);
}

#[test]
#[ignore = "needs ../shared"]
fn zones_and_the_smallest_face_choose_who_counts() {
    let head = &heads(1)[0];
    let image = pasted(scene(head, [120, 240]), &resized(head, 180, 228), [480, 240]);
    let left = vec![Bounds { x: 0.0, y: 0.0, width: 0.5, height: 1.0 }];
    for (watch, on_the_left) in [
        (TrackerConfig { zones: left.clone(), ..TrackerConfig::default() }, true),
        (TrackerConfig { ignore: left, ..TrackerConfig::default() }, false),
        (TrackerConfig { min_face: Some(80), ..TrackerConfig::default() }, false),
    ] {
        let mut camera = Camera::new(watch);
        for faces in (0..6).map(|_| camera.show(&image)) {
            assert_eq!(faces.len(), 1);
            assert_eq!(faces[0].detection.bounds.x < 320.0, on_the_left);
        }
    }
}

#[test]
fn noise_at_any_size_starts_no_track() {
    let mut camera = Camera::new(TrackerConfig::default());
    for (width, height) in [(640, 480), (1, 1), (3, 900), (2000, 2), (97, 61)] {
        for encode in [jpeg, raw] {
            assert!((0..8).all(|_| camera.send(encode(&noisy(&wall(width, height), 12.0))).faces.is_empty()));
        }
    }
}

#[test]
fn a_frame_that_cannot_be_decoded_is_an_error_even_between_scans() {
    let Source::Encoded(file) = footage::jpeg_source(&wall(640, 480)) else { unreachable!() };
    let mut broken = file.to_vec();
    let table = broken.windows(2).position(|marker| marker == [0xff, 0xc4]).unwrap();
    broken[table + 5..][..16].fill(0xfe);
    let mut camera = Camera::new(TrackerConfig::default());
    camera.show(&wall(640, 480));
    let mut picture = Picture::open(Source::Encoded(broken.into()), Rotation::None).unwrap();
    let error = camera.tracker.advance(&mut camera.vision, &mut picture, camera.time + FRAME).unwrap_err();
    assert_eq!(error.to_string(), "the JPEG image is damaged or cut short");
}
