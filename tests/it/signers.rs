//! Look-alikes on one camera, through the running daemon. `--nocapture` shows the figures.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use rlrc::folders;
use rlrc::ingest::VideoFile;
use rlrc::proto::{
    Event, EventKind, FaceChoice, Frame, IdentifyRequest, Image, VerifyRequest, WatchEventsRequest,
};

use crate::streams::events_until_disconnect;
use crate::support::{Camera, Daemon, shared, text};

const FRAME: Duration = Duration::from_micros(33_333);

/// Each signer's name and clips.
fn signers() -> Vec<(String, Vec<PathBuf>)> {
    let people = folders::people(&shared("data/clips/signers")).unwrap();
    people.into_iter().map(|person| (person.name, folders::media(&person.folder).unwrap())).collect()
}

fn frames(clip: &Path, most: usize) -> Vec<Bytes> {
    VideoFile::open(clip).unwrap().sample(most, usize::MAX).unwrap()
}

/// The names in each frame of a streamed clip, with their tracks.
fn names(daemon: &Daemon, clip: &Path, flags: &[&str]) -> Vec<Vec<(String, u64)>> {
    let rows = daemon.json(&[&["stream", text(clip)], flags].concat());
    let named =
        |face: &serde_json::Value| Some((face["subject"].as_str()?.to_owned(), face["track"].as_u64()?));
    rows.iter().map(|row| row["faces"].as_array().unwrap().iter().filter_map(named).collect()).collect()
}

#[test]
#[ignore = "needs ../shared"]
fn signers_are_named_promptly_whichever_clip_is_enrolled() {
    let (daemon, signers) = (Daemon::start(), signers());
    for round in 0..signers.iter().map(|(_, clips)| clips.len()).max().unwrap() {
        let gallery = format!("round-{round}");
        daemon.json(&["gallery", "create", &gallery]);
        for (name, clips) in &signers {
            daemon.json(&[
                "enroll",
                name,
                text(&clips[round % clips.len()]),
                "--face",
                "largest",
                "--gallery",
                &gallery,
            ]);
        }
        for mode in [&[][..], &["--every-frame"]] {
            let mut delays = Vec::new();
            for (name, clips) in &signers {
                for clip in clips.iter().filter(|&clip| *clip != clips[round % clips.len()]) {
                    let frames = names(&daemon, clip, &[&["--gallery", &gallery], mode].concat());
                    // Neither a bystander nor the print on a shirt shares the signer's name.
                    let right = |names: &Vec<(String, u64)>| {
                        names.len() <= 1 && names.iter().all(|named| named.0 == *name)
                    };
                    assert!(frames.iter().all(right), "{}: {frames:?}", clip.display());
                    delays.extend(frames.iter().position(|names| !names.is_empty()));
                    let tracks: BTreeSet<_> = frames.iter().flatten().map(|named| named.1).collect();
                    assert!(tracks.len() <= 2, "{} is named on tracks {tracks:?}", clip.display());
                }
            }
            delays.sort_unstable();
            println!(
                "enrolment {round} {mode:?}: {} of 9 clips named, first in frames {delays:?}",
                delays.len()
            );
            assert!(delays.len() == 9 && delays[4] < 10);
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn skipping_and_every_frame_give_the_same_names() {
    let (daemon, signers) = (Daemon::start(), signers());
    for (name, clips) in &signers {
        daemon.json(&["enroll", name, text(&clips[0]), "--face", "largest"]);
    }
    let scenes = folders::media(&shared("data/clips/scenes")).unwrap().into_iter().map(|clip| (None, clip));
    let signed = signers
        .into_iter()
        .flat_map(|(name, clips)| clips.into_iter().map(move |clip| (Some(name.clone()), clip)));
    for (signer, clip) in signed.chain(scenes) {
        let given = |flags| {
            BTreeSet::from_iter(names(&daemon, &clip, flags).into_iter().flatten().map(|named| named.0))
        };
        let expected = BTreeSet::from_iter(signer);
        assert_eq!(
            [given(&[]), given(&["--every-frame"])],
            [expected.clone(), expected],
            "{}",
            clip.display()
        );
    }
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn a_name_does_not_flicker_in_a_minute() {
    let (daemon, signers) = (Daemon::start(), signers());
    for (name, clips) in &signers {
        daemon.json(&["enroll", name, text(&clips[0]), "--face", "largest"]);
    }
    for clip in signers.iter().flat_map(|(_, clips)| &clips[1..]) {
        let request = WatchEventsRequest::default();
        let mut events = daemon.client().events().watch_events(request).await.unwrap().into_inner();
        let mut camera = Camera::open(&daemon.client(), "loop").await;
        for (index, frame) in (0..1800).zip(frames(clip, usize::MAX).iter().cycle()) {
            camera.send_frame(Frame::encoded(index.into(), FRAME * index, frame.clone())).await;
            camera.next().await.unwrap().unwrap();
        }
        camera.finish();
        let kinds: Vec<_> = events_until_disconnect(&mut events).await.iter().map(Event::kind).collect();
        assert!(
            kinds.contains(&EventKind::Identified) && !kinds.contains(&EventKind::Corrected),
            "{}",
            clip.display()
        );
    }
}

#[test]
#[ignore = "needs ../shared"]
fn people_who_are_left_out_at_a_webcam_get_no_name() {
    let (daemon, people) = (Daemon::start(), folders::people(&shared("data/webcam/live")).unwrap());
    let takes = |person: &folders::Person| {
        folders::people(&person.folder).unwrap().into_iter().map(|take| take.folder)
    };
    // Each take is a subject of its own, once from its first frame and once from its first five.
    let enrolments = |person| {
        takes(person).flat_map(|take| {
            [1, 5].map(|count| {
                (format!("{count} {}", take.display()), folders::files(&take).unwrap()[..count].to_vec())
            })
        })
    };
    let enroll = |person| {
        for (subject, frames) in enrolments(person) {
            daemon
                .command(&["enroll", &subject, "--face", "largest", "--force"])
                .args(frames)
                .output()
                .unwrap();
        }
    };
    people.iter().for_each(enroll);
    for person in &people {
        assert!(takes(person).all(|take| names(&daemon, &take, &[]).iter().any(|names| !names.is_empty())));
        enrolments(person).for_each(|(subject, _)| _ = daemon.json(&["subjects", "delete", &subject]));
        for (take, mode) in
            takes(person).flat_map(|take| [(take.clone(), &[][..]), (take, &["--every-frame"])])
        {
            assert!(names(&daemon, &take, mode).iter().all(Vec::is_empty), "{}", take.display());
        }
        enroll(person);
    }
}

/// Enrols each clip as a subject of its own, so that a stranger meets every possible enrolment at once.
fn enroll_each(daemon: &Daemon, clips: &[PathBuf]) {
    for clip in clips {
        daemon.json(&["enroll", subject_of(clip), text(clip), "--face", "largest", "--force"]);
    }
}

fn subject_of(clip: &Path) -> &str {
    clip.file_stem().unwrap().to_str().unwrap()
}

/// How many of `frames` `Identify` names, and how many `Verify` accepts as their best candidate.
async fn accepted_as_stills(daemon: &Daemon, frames: &[Bytes]) -> [usize; 2] {
    let (mut api, face) = (daemon.client().recognition(), FaceChoice::Largest.into());
    let mut accepted = [0; 2];
    for frame in frames {
        let image = Some(Image::encoded(frame.clone()));
        let request = IdentifyRequest { image: image.clone(), face, ..Default::default() };
        let found = api.identify(request).await.unwrap().into_inner().faces.remove(0);
        accepted[0] += usize::from(!found.subject.is_empty());
        let Some(best) = found.candidates.into_iter().max_by(|a, b| a.score.total_cmp(&b.score)) else {
            continue;
        };
        let request = VerifyRequest { subject: best.subject, image, face, ..Default::default() };
        accepted[1] += usize::from(api.verify(request).await.unwrap().into_inner().accepted);
    }
    accepted
}

/// Loops `frames` for ten minutes of video, at six frames a second.
async fn stays_nameless(daemon: &Daemon, signer: &str, frames: &[Bytes]) {
    let mut camera = Camera::open(&daemon.client(), "loop").await;
    let mut seen = 0;
    for index in (0..18_000).step_by(5) {
        camera
            .send_frame(Frame::encoded(
                index.into(),
                FRAME * index,
                frames[index as usize % frames.len()].clone(),
            ))
            .await;
        let faces = camera.next().await.unwrap().unwrap().faces;
        assert!(faces.iter().all(|face| face.subject.is_empty()), "{signer}, frame {index}: {faces:?}");
        seen += usize::from(!faces.is_empty());
    }
    assert!(seen > 3400, "{signer} was seen in only {seen} frames");
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn a_signer_who_is_left_out_gets_no_name() {
    let (daemon, signers) = (Daemon::start(), signers());
    signers[1..].iter().for_each(|(_, clips)| enroll_each(&daemon, clips));
    for (turn, (name, clips)) in signers.iter().enumerate() {
        if turn > 0 {
            enroll_each(&daemon, &signers[turn - 1].1);
            clips.iter().for_each(|clip| _ = daemon.json(&["subjects", "delete", subject_of(clip)]));
        }
        assert_eq!(daemon.subjects().await.len(), 14 - clips.len());
        for clip in clips {
            assert!(names(&daemon, clip, &[]).iter().all(Vec::is_empty), "{}", clip.display());
        }
        let frames: Vec<_> = clips.iter().flat_map(|clip| frames(clip, usize::MAX)).collect();
        let ([identified, verified], ()) =
            tokio::join!(accepted_as_stills(&daemon, &frames), stays_nameless(&daemon, name, &frames));
        println!(
            "{name}: of {} frames, Identify named {identified} and Verify accepted {verified}",
            frames.len()
        );
        assert!(identified.max(verified) * 200 <= frames.len());
    }
}
