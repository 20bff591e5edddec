//! Poor and wrong photos at enrolment, through the daemon. The calibration has seen none of these faces.

use std::collections::BTreeSet;
use std::path::PathBuf;

use opencv::core::{self, Mat};
use opencv::prelude::*;
use rlrc::folders;
use rlrc::proto::Outcome;

use crate::support::daemon::rows;
use crate::support::footage::{photos, read};
use crate::support::{Daemon, faces, shared, text};

/// Enrols the first photo of the first half of `people` as `seen`, and returns how many were accepted.
async fn enroll_half(daemon: &Daemon, people: &[Vec<PathBuf>], seen: impl Fn(Mat) -> Mat) -> usize {
    for (number, photos) in people[..people.len() / 2].iter().enumerate() {
        daemon.try_enroll(&number.to_string(), vec![faces::jpeg(&seen(read(&photos[0])))]).await.unwrap();
    }
    daemon.subjects().await.len()
}

/// How many of `photos` get a name when `seen`.
async fn named(daemon: &Daemon, photos: &[PathBuf], seen: impl Fn(Mat) -> Mat) -> usize {
    let mut named = 0;
    for photo in photos {
        let found = daemon.identify(faces::jpeg(&seen(read(photo)))).await.unwrap();
        named += usize::from(found.iter().any(|face| !face.subject.is_empty()));
    }
    named
}

fn turned(rotation: i32) -> impl Fn(Mat) -> Mat + Copy {
    move |photo| {
        let mut turned = Mat::default();
        core::rotate(&photo, &mut turned, rotation).unwrap();
        turned
    }
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn a_photo_on_its_side_or_upside_down_is_turned_upright_or_refused() {
    let people = &photos("cfp/enroll")[..80];
    let strangers: Vec<_> = people[40..].iter().flat_map(|photos| photos[..2].to_vec()).collect();
    for rotation in [core::ROTATE_180, core::ROTATE_90_CLOCKWISE, core::ROTATE_90_COUNTERCLOCKWISE] {
        let daemon = Daemon::start();
        let enrolled = enroll_half(&daemon, people, turned(rotation)).await;
        let upright: Vec<_> = people[..40].iter().map(|photos| photos[0].clone()).collect();
        println!("rotation {rotation}: {enrolled} of 40 enrolled");
        assert_eq!(named(&daemon, &upright, |photo| photo).await, enrolled);
        assert_eq!(named(&daemon, &strangers, turned(rotation)).await, 0);
        assert!(enrolled > 0 || rotation != core::ROTATE_180);
    }
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn dark_faces_do_not_attract_each_other() {
    let darkened = |photo: Mat| {
        let mut dark = Mat::default();
        photo.convert_to(&mut dark, core::CV_8U, 0.08, 0.0).unwrap();
        dark
    };
    let (daemon, people) = (Daemon::start(), photos("cfp/enroll"));
    let enrolled = enroll_half(&daemon, &people, darkened).await;
    let strangers = people[people.len() / 2..].concat();
    let wrong = named(&daemon, &strangers, darkened).await;
    println!("{enrolled} dark faces enrolled, and {wrong} of {} dark strangers named", strangers.len());
    assert!(wrong * 400 <= strangers.len());
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn masked_faces_do_not_attract_each_other() {
    let mut people = photos("masks/probes");
    for _ in 0..2 {
        let (daemon, half) = (Daemon::start(), people.len() / 2);
        for (number, photos) in people[..half].iter().enumerate() {
            let photos = photos.iter().map(|photo| std::fs::read(photo).unwrap()).collect();
            daemon.try_enroll(&number.to_string(), photos).await.unwrap();
        }
        let strangers = people[half..].concat();
        println!(
            "{} masked people enrolled, {} masked strangers",
            daemon.subjects().await.len(),
            strangers.len()
        );
        assert_eq!(named(&daemon, &strangers, |photo| photo).await, 0);
        people.reverse();
    }
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn only_clear_profiles_are_enrolled_and_they_attract_no_strangers() {
    let (daemon, profiles, frontal) = (Daemon::start(), photos("cfp/profiles"), photos("cfp/probes"));
    let mut own_photos = Vec::new();
    for (number, (profiles, frontal)) in profiles.iter().zip(&frontal).enumerate() {
        let photo = std::fs::read(&profiles[0]).unwrap();
        let verdicts = daemon.try_enroll(&number.to_string(), vec![photo]).await.unwrap().verdicts;
        own_photos.extend((verdicts[0].outcome() == Outcome::Accepted).then(|| frontal[0].clone()));
    }
    let strangers = folders::files(&shared("data/cfp/stranger-profiles")).unwrap();
    let (right, wrong) =
        (named(&daemon, &own_photos, |photo| photo).await, named(&daemon, &strangers, |photo| photo).await);
    let enrolled = own_photos.len();
    println!("{enrolled} of {} profiles enrolled, {right} then named from the front", profiles.len());
    println!("{wrong} of {} strangers in profile named", strangers.len());
    assert!(enrolled > 0 && enrolled * 2 <= profiles.len() && wrong * 400 <= strangers.len());
}

#[tokio::test]
async fn somebody_elses_photo_is_refused_unless_forced() {
    let daemon = Daemon::start();
    let mut photos: Vec<_> = (1..=4).map(|photo| faces::photo(faces::A, photo)).collect();
    photos.insert(0, faces::photo(faces::C, 1));
    let verdicts = daemon.try_enroll("a", photos).await.unwrap().verdicts;
    assert_eq!((verdicts[0].outcome(), daemon.subjects().await), (Outcome::Unlike, vec![("a".into(), 4)]));
    assert_eq!(daemon.name_of(faces::C).await, "");

    let file = daemon.path("intruder.jpg");
    std::fs::write(&file, faces::photo(faces::C, 2)).unwrap();
    assert!(daemon.refusal(&["enroll", "a", text(&file)]).contains("--force"));
    assert_eq!(daemon.json(&["enroll", "a", text(&file), "--force"])[0]["added"], 1);
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn a_folder_of_badges_does_not_become_one_person() {
    let daemon = Daemon::start();
    let people = folders::people(&shared("data/lfw/enroll")).unwrap();
    let badges = people.iter().map(|person| folders::files(&person.folder).unwrap().remove(0));
    let output =
        daemon.command(&["enroll", "staff", "--face", "center", "--json"]).args(badges).output().unwrap();
    let outcomes: BTreeSet<_> = rows(&output).iter().map(|row| row["outcome"].to_string()).collect();
    assert!(!output.status.success() && outcomes.contains("\"unlike\""), "{outcomes:?}");
    assert_eq!(daemon.subjects().await, []);
}
