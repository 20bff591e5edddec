//! The liveness check's two error rates, through the running daemon. `--nocapture` shows the figures.

use std::time::Duration;

use rlrc::folders;
use rlrc::proto::{Face, Liveness, LivenessRule};

use crate::support::webcam::{Take, Treatment, play, takes};
use crate::support::{Daemon, footage, text};

const FRAME: Duration = Duration::from_micros(33_333);
/// Frames this far apart can each earn a name alone, so one mistake of the check is enough.
const SPARSE: Duration = Duration::from_secs(2);

fn signer_clips() -> Vec<Take> {
    let person =
        |path: &std::path::Path| text(path.parent().unwrap().file_name().unwrap().as_ref()).to_owned();
    footage::signers().into_iter().flatten().map(|path| Take { person: person(&path), path }).collect()
}

/// A take's frames are far apart, so each is held for a tenth of a second, as a camera would see it.
fn held(frames: &[Vec<u8>]) -> Vec<Vec<u8>> {
    frames.iter().flat_map(|frame| std::iter::repeat_n(frame.clone(), 3)).collect()
}

fn first_named(results: &[Vec<Face>]) -> Option<usize> {
    results.iter().position(|faces| faces.iter().any(|face| !face.subject.is_empty()))
}

fn shows_a_spoof(results: &[Vec<Face>]) -> bool {
    results.iter().flatten().any(|face| face.liveness() == Liveness::Spoof)
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn no_print_is_named_although_identity_alone_would_pass_it() {
    let (daemon, prints) = (Daemon::start(), takes("print"));
    takes("live").iter().for_each(|take| take.enroll(&daemon, 8));
    prints.iter().for_each(|take| take.enroll(&daemon, 2));
    let mut mistakes = Vec::new();
    for (treatment, rule) in [
        (Treatment::None, LivenessRule::Off),
        (Treatment::None, LivenessRule::Reject),
        (Treatment::Dark(0.4), LivenessRule::Reject),
        (Treatment::Dark(0.2), LivenessRule::Reject),
        (Treatment::Jpeg(10), LivenessRule::Reject),
        (Treatment::H264, LivenessRule::Reject),
        (Treatment::Grey, LivenessRule::Require),
    ] {
        let (mut named, mut called_spoofs) = (Vec::new(), 0);
        for take in &prints {
            let frames = treatment.apply(&take.frames());
            let smooth = play(&daemon, rule, &held(&frames), FRAME).await;
            let sparse = play(&daemon, rule, &frames, SPARSE).await;
            named.extend(first_named(&smooth).or(first_named(&sparse)).map(|_| &take.path));
            called_spoofs += usize::from(shows_a_spoof(&smooth));
        }
        println!("prints, {treatment:?}, {rule:?}: {} named, {called_spoofs} called spoofs", named.len());
        match rule {
            LivenessRule::Off => assert!(named.len() >= prints.len() * 9 / 10),
            _ => mistakes.extend(named.into_iter().map(|take| (treatment, take))),
        }
    }
    assert!(mistakes.is_empty(), "{mistakes:#?}");
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn no_real_face_is_called_a_spoof() {
    let daemon = Daemon::start();
    let scenes = folders::media(&footage::data("clips/scenes")).unwrap().into_iter();
    let scenes = scenes.map(|path| Take { person: String::new(), path });
    let mut mistakes = Vec::new();
    for take in signer_clips().into_iter().chain(takes("live")).chain(scenes) {
        // The long scene is thinned to fit in memory.
        let (frames, interval) = if text(&take.path).contains("backs-turned") {
            let (frames, rate) = footage::clip(&take.path);
            (frames.step_by(6).collect(), Duration::from_secs_f64(6.0 / rate))
        } else {
            (take.frames(), FRAME)
        };
        let blurs = [1.0, 2.0, 4.0].map(Treatment::Blur);
        for treatment in [Treatment::None, Treatment::Grey, Treatment::H264].into_iter().chain(blurs) {
            let results = play(&daemon, LivenessRule::Reject, &treatment.apply(&frames), interval).await;
            mistakes.extend(shows_a_spoof(&results).then(|| (treatment, take.path.clone())));
        }
    }
    assert!(mistakes.is_empty(), "{mistakes:#?}");
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn real_faces_are_still_named_promptly_under_require() {
    let (daemon, signers, live) = (Daemon::start(), signer_clips(), takes("live"));
    for clips in signers.chunk_by(|a, b| a.person == b.person) {
        daemon.json(&["enroll", &clips[0].person, text(&clips[0].path), "--face", "largest"]);
    }
    live.iter().for_each(|take| take.enroll(&daemon, 8));
    for (kind, takes, may_miss) in [("signer clips", signers, 0), ("live takes", live, 1)] {
        let mut delays = Vec::new();
        for take in &takes {
            let frames = Treatment::None.apply(&take.frames());
            let frames = if take.path.is_dir() { held(&frames) } else { frames };
            let unchecked = first_named(&play(&daemon, LivenessRule::Off, &frames, FRAME).await).unwrap();
            let checked = first_named(&play(&daemon, LivenessRule::Require, &frames, FRAME).await);
            delays.extend(checked.map(|frame| FRAME * frame.saturating_sub(unchecked) as u32));
        }
        delays.sort_unstable();
        println!("{} of {} {kind} named under require, later by {delays:.0?}", delays.len(), takes.len());
        assert!(
            delays.len() + may_miss >= takes.len() && delays[delays.len() / 2] <= Duration::from_millis(300)
        );
    }
}
