//! The real [`PersonTrack`] and a real [`Gallery`], with made-up features in place of pixels.

use ndarray::Axis;
use proptest::prelude::*;

use super::*;
use crate::classify::open_set::tests::{STRANGER, photo, seeded};
use crate::pipeline::LivenessEvidence;
use crate::pipeline::camera::tests::enrolled_at;
use crate::vision::{Detection, Finding, Look, Quality};

fn face_at(x: f32, y: f32, width: f32) -> Detection {
    Detection {
        bounds: Bounds { x, y, width, height: 1.25 * width },
        landmarks: [[0.0; 2]; 5],
        confidence: 1.0,
    }
}

/// Shows a sound picture of `person`, and returns the track's name.
fn show(track: &mut PersonTrack, gallery: &Arc<Gallery>, person: u32, finding: Finding) -> Option<i64> {
    let quality = Quality { score: 0.8, flaw: None, judgeable: true };
    let (detection, look) =
        (face_at(0.0, 0.0, 80.0), Look { features: photo(person, 100 + track.tries), quality });
    let face = ExaminedFace { detection, look, liveness: LivenessEvidence::of_still(track.rule, finding) };
    track.observe(face, Crop { image: Vec::new(), detection });
    track.conclude(Some(gallery));
    track.name().map(|subject| subject.0)
}

fn new_track() -> PersonTrack {
    PersonTrack::new(TrackId(1), LivenessRule::Reject)
}

#[test]
fn forty_pictures_of_a_stranger_earn_a_name_no_more_often_than_one_still() {
    const PICTURES: u32 = 40;
    let gallery = enrolled_at("5%".parse().unwrap(), 0..10);
    let (mut named_tracks, mut named_stills, mut lucky_strangers) = (0, 0, 0);
    for stranger in STRANGER..STRANGER + 300 {
        let mut track = new_track();
        named_tracks +=
            u32::from((0..PICTURES).any(|_| show(&mut track, &gallery, stranger, Finding::Real).is_some()));
        let is_named = |number: &u32| {
            let probe = photo(stranger, 100 + number).insert_axis(Axis(0));
            gallery.recognizer().unwrap().identify(probe.view())[0].named
        };
        let named = (0..PICTURES).filter(is_named).count() as u32;
        named_stills += named;
        lucky_strangers += u32::from(named > 0);
    }
    assert!(named_tracks * PICTURES <= named_stills, "{named_tracks} tracks, {named_stills} stills");
    assert!(lucky_strangers > 3 * named_tracks.max(1), "repeating does not tempt here: {lucky_strangers}");
}

#[test]
fn a_name_goes_with_the_latest_sound_face() {
    let (gallery, mut track) = (enrolled_at(Default::default(), 0..10), new_track());
    let names = [3, 3, STRANGER, 4].map(|person| show(&mut track, &gallery, person, Finding::Real));
    assert_eq!(names, [Some(3), Some(3), None, Some(4)]);
}

#[test]
fn a_gallery_that_is_not_trusted_names_nobody_until_it_is_again() {
    let (gallery, mut track) = (enrolled_at(Default::default(), 0..10), new_track());
    show(&mut track, &gallery, 3, Finding::Real);
    let names =
        [None, Some(&gallery)].map(|gallery| track.conclude(gallery).faces[0].verdict.known().is_some());
    assert_eq!(names, [false, true]);
}

#[test]
fn a_suspected_picture_needs_a_real_face_and_a_spoof_is_never_named() {
    use Finding::{Inconclusive, Real, Spoof, Suspect};
    let (gallery, mut track) = (enrolled_at(Default::default(), 0..10), new_track());
    let findings = [Inconclusive, Suspect, Inconclusive, Real, Inconclusive, Spoof, Real];
    let named = findings.map(|finding| show(&mut track, &gallery, 3, finding).is_some());
    assert_eq!(named, [true, false, false, true, true, false, false]);
}

#[test]
fn only_the_face_at_the_top_and_middle_of_a_box_is_its_own() {
    use PassedOver::{Ambiguous, NoFace};
    let person = Bounds { x: 100.0, y: 100.0, width: 160.0, height: 480.0 };
    let head = face_at(155.0, 115.0, 50.0);
    let [on_shirt, over_shoulder, far_behind, beside] =
        [(155.0, 260.0, 50.0), (225.0, 120.0, 40.0), (170.0, 105.0, 18.0), (300.0, 115.0, 50.0)]
            .map(|(x, y, width)| face_at(x, y, width));
    assert_eq!(head::own_face(&[beside, on_shirt, head], &person, &[]), Ok(head));
    assert_eq!(head::own_face(&[head, over_shoulder], &person, &[]), Err(Ambiguous));
    assert_eq!(head::own_face(&[head], &person, &[Bounds { x: 120.0, ..person }]), Err(Ambiguous));
    // The person has turned their back.
    for other in [on_shirt, over_shoulder, far_behind, beside] {
        assert_eq!(head::own_face(&[other], &person, &[]), Err(NoFace));
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn no_face_is_given_to_two_people(faces in prop::collection::vec(0f32..300.0, 1..3), shift in 0f32..200.0) {
        let faces = Vec::from_iter(faces.into_iter().map(|x| face_at(x, 10.0, 50.0)));
        let [a, b] = [0.0, shift].map(|x| Bounds { x, y: 0.0, width: 160.0, height: 480.0 });
        if let (Ok(of_a), Ok(of_b)) = (head::own_face(&faces, &a, &[b]), head::own_face(&faces, &b, &[a])) {
            prop_assert_ne!(of_a, of_b);
        }
    }
}
