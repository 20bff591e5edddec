//! Video in which nothing happens is not decoded, and nobody is missed for it. `--nocapture` shows the figures.

use std::ops::Range;
use std::time::{Duration, Instant};

use rlrc::ingest::{DeliveryMode, FrameBatch, FrameContent, FrameDecoder, FrameStamp, Outcome, Scene};
use rlrc::memory::MemoryBudget;
use rlrc::proto::{Delivery, Frame, ListCamerasRequest, RecognizeResponse, StreamSetup};
use rlrc::vision::video::{AccessUnit, Codec};
use rlrc::vision::{Picture, Rotation};
use tempfile::TempDir;

use crate::rig::video::{unit, units_from};
use crate::support::camera::setup;
use crate::support::faces::{self, A};
use crate::support::{Camera, Daemon, footage, shared, text};
use crate::video::{ids, names, play, play_with};

const RATE: u64 = 15;
const X264: &str = "-c:v libx264 -preset veryfast -pix_fmt yuv420p -x264-params keyint=30:scenecut=0";
const X265: &str =
    "-c:v libx265 -preset ultrafast -pix_fmt yuv420p -x265-params keyint=30:scenecut=0:log-level=error";

async fn undecoded(daemon: &Daemon) -> usize {
    daemon.metric("rlrc_frames_quiet_total").await.unwrap() as usize
}

/// Twelve seconds of an empty scene, with a motionless sample face in it during some frames.
fn still_life(present: Range<u64>, options: &str) -> Vec<Frame> {
    let (folder, scenes) = (TempDir::new().unwrap(), [faces::frame(&[], 0), faces::frame(&[A], 0)]);
    for index in 0..12 * RATE {
        let scene = &scenes[usize::from(present.contains(&index))];
        std::fs::write(folder.path().join(format!("{index}.jpg")), scene).unwrap();
    }
    units_from(&["-r", &RATE.to_string(), "-i", text(&folder.path().join("%d.jpg"))], options, RATE)
}

#[tokio::test]
async fn every_frame_of_quiet_video_has_its_result_in_order() {
    let daemon = Daemon::start();
    daemon.enroll("a", A).await;
    for options in [
        format!("{X264}:bframes=0"),
        format!("{X264}:bframes=2:b-adapt=0"),
        format!("{X265}:bframes=0"),
        format!("{X265}:bframes=2:b-adapt=0:open-gop=0"),
        format!("{X265}:bframes=3:b-adapt=0:open-gop=1"),
    ] {
        let (frames, before) = (still_life(100..115, &options), undecoded(&daemon).await);
        let results = play(&daemon, Delivery::Complete, &frames).await;
        assert_eq!(ids(&results, false), Vec::from_iter(0..12 * RATE), "{options}");
        assert!(results.iter().all(|result| (result.width, result.height) == (640, 480)));
        let named =
            Vec::from_iter(results.iter().filter(|result| names(result) == ["a"]).map(|it| it.frame_id));
        assert!(named[0] <= 104 && named.last() == Some(&114), "{options}: {named:?}");
        let undecoded = undecoded(&daemon).await - before;
        assert!(undecoded > frames.len() / 3, "{options}: {undecoded}");
    }
}

/// Each frame's pixels, unless it was not decoded, if the decoder is told of this scene throughout.
fn pictures(frames: &[Frame], codec: Codec, scene: Scene) -> Vec<Option<Vec<[u8; 3]>>> {
    let mut decoder = FrameDecoder::new(DeliveryMode::Complete, &MemoryBudget::unlimited());
    let decode = |mut frame: Frame| {
        let time = Duration::from_micros(frame.timestamp_micros.unwrap());
        let (stamp, unit) = (FrameStamp { id: frame.id, time, arrived: Instant::now() }, unit(&mut frame));
        let unit = AccessUnit { codec, data: unit.data.clone(), key_frame: unit.key_frame, after_gap: false };
        decoder.set_scene(scene);
        let frames = [(stamp, FrameContent::Video(unit))].into();
        decoder.load(FrameBatch { frames, dropped: 0, last: false }).unwrap();
        match decoder.pop().unwrap().outcome {
            Outcome::Picture(source) => {
                let mut picture = Picture::open(source, Rotation::None).unwrap();
                Some(picture.view(&picture.bounds(), 1.0).unwrap().pixels().to_vec())
            }
            Outcome::Unchanged => None,
            Outcome::Failed(_) | Outcome::Gap => panic!("frame {} is lost", stamp.id),
        }
    };
    frames.iter().cloned().map(decode).collect()
}

#[test]
fn a_glance_at_a_key_frame_leaves_no_trace_in_the_pictures_after_it() {
    const KEY_FRAME: usize = 90;
    for (codec, options) in [(Codec::H264, X264), (Codec::H265, X265)] {
        // In a flat scene, or at a finer quantiser than this, a decoder finds no edges to smooth.
        let options = format!("{options}:bframes=0 -qp 32 -vf vignette=dither=0");
        let frames = &still_life(100..105, &options)[..106];
        let [exact, still, empty] =
            [Scene::Busy, Scene::Still, Scene::Empty].map(|scene| pictures(frames, codec, scene));
        assert!(still[KEY_FRAME] == exact[KEY_FRAME], "{codec:?}: a face may be in view");
        assert!(empty[KEY_FRAME].is_some() && empty[KEY_FRAME] != exact[KEY_FRAME], "{codec:?}: no glance");
        assert!(empty[KEY_FRAME + 1..100].iter().all(Option::is_none), "{codec:?}: not quiet");
        assert!(empty[100..] == exact[100..], "{codec:?}");
    }
}

#[tokio::test]
async fn a_constant_bit_rate_and_every_frame_mode_decode_everything() {
    let daemon = Daemon::start();
    let constant = format!("{X264}:bframes=0:nal-hrd=cbr -b:v 500k -maxrate 500k -bufsize 100k");
    play(&daemon, Delivery::Complete, &still_life(0..0, &constant)).await;
    let thorough = StreamSetup { every_frame: true, ..setup("video", Delivery::Complete) };
    play_with(&daemon, thorough, &still_life(0..0, &format!("{X264}:bframes=0"))[..60]).await;
    assert_eq!(undecoded(&daemon).await, 0);
}

#[tokio::test]
async fn a_quiet_camera_names_a_new_enrolment_and_gives_previews() {
    async fn show(camera: &mut Camera, frames: &[Frame]) -> RecognizeResponse {
        let mut last = None;
        for frame in frames {
            camera.send_frame(frame.clone()).await;
            last = camera.next().await.unwrap().filter(|result| result.frame_id == frame.id);
        }
        last.unwrap()
    }
    let (daemon, frames) = (Daemon::start(), still_life(0..u64::MAX, &format!("{X264}:bframes=0 -crf 18")));
    let mut camera = Camera::with(&daemon.client(), setup("door", Delivery::Live)).await.unwrap();
    show(&mut camera, &frames[..100]).await;
    let before = undecoded(&daemon).await;
    let result = show(&mut camera, &frames[100..105]).await;
    assert_eq!((result.faces.len(), names(&result).len(), undecoded(&daemon).await), (1, 0, before + 5));

    daemon.enroll("a", A).await;
    assert_eq!(names(&show(&mut camera, &frames[105..110]).await), ["a"]);

    let list = async || {
        let request = ListCamerasRequest { previews: vec!["door".into()], ..Default::default() };
        daemon.client().events().list_cameras(request).await.unwrap().into_inner().cameras.remove(0)
    };
    list().await;
    show(&mut camera, &frames[110..112]).await;
    assert_eq!(list().await.preview.unwrap().faces[0].subject, "a");
    assert_eq!(daemon.metric("rlrc_frames_processed_total").await, Some(112.0));
}

/// A signer who is pasted into an empty room for a while.
struct Visit {
    what: &'static str,
    seconds: Range<f64>,
    /// FFmpeg's filters that cut the signer out of a clip.
    figure: &'static str,
    /// Its expression for the figure's left edge, in `t`, the seconds since the visit began.
    left: &'static str,
}

const BODY: &str = "crop=220:400:220:10";
const DISTANT_BODY: &str = "crop=220:400:220:10,scale=154:280";
const DISTANT_MOTIONLESS_HEAD: &str = "trim=end_frame=1,crop=150:170:255:15,scale=104:118";

/// Key frames come at even seconds.
const VISITS: [Visit; 7] = [
    Visit { what: "a quick pass", seconds: 4.4..5.8, figure: BODY, left: "-220+t*600" },
    Visit { what: "a slow entry", seconds: 8.2..13.9, figure: BODY, left: "-220+t*40" },
    Visit { what: "a distant head", seconds: 16.4..17.8, figure: DISTANT_MOTIONLESS_HEAD, left: "500" },
    Visit { what: "an arrival in a key frame", seconds: 20.0..21.5, figure: DISTANT_BODY, left: "300+t*10" },
    Visit { what: "a light that comes on", seconds: 24.5..27.9, figure: BODY, left: "400" },
    Visit { what: "a slow dawn", seconds: 30.5..35.5, figure: BODY, left: "100" },
    Visit {
        what: "an arrival with the clock's tick",
        seconds: 39.0..39.9,
        figure: DISTANT_BODY,
        left: "t*30",
    },
];
const LIGHT: &str = "if(between(t,24,26.7),0.02,if(between(t,30,35),clip((t-32)/3,0.02,1),1))";
const SECONDS: u64 = 42;
const CLOCK: &str = "drawtext=font=monospace:fontsize=20:fontcolor=white:borderw=1:x=620:y=400:text='%{pts\\:gmtime\\:0\\:%T}'";

/// The visits, with sensor noise and a clock. Visit `n` is by signer `n`, counted round.
fn visited_room(options: &str) -> Vec<Frame> {
    let (room, signers) = (shared("data/clips/scenes/backs-turned.mp4"), footage::signers());
    let mut arguments = vec!["-i", text(&room)];
    let mut graph = format!("[0]trim=end_frame=1,loop=-1:1,setpts=N/10/TB,fps={RATE}[scene0];");
    for (number, (visit, clips)) in (1..).zip(VISITS.iter().zip(signers.iter().cycle())) {
        arguments.extend(["-i", text(&clips[1])]);
        let Visit { seconds: Range { start, end }, figure, left, .. } = visit;
        let (left, before) = (left.replace('t', &format!("(t-{start})")), number - 1);
        graph += &format!(
            "[{number}]{figure},setpts=PTS-STARTPTS+{start}/TB-0.1/TB[figure{number}];\
             [scene{before}][figure{number}]overlay=x='{left}':y=20:enable='between(t,{start},{end})'[scene{number}];"
        );
    }
    graph += &format!(
        "[scene{}]eq=eval=frame:contrast='{LIGHT}':saturation='{LIGHT}':brightness='0.43*({LIGHT}-1)',\
         noise=alls=3:allf=t,{CLOCK}",
        VISITS.len()
    );
    let length = SECONDS.to_string();
    arguments.extend(["-filter_complex", &graph, "-an", "-t", &length]);
    units_from(&arguments, options, RATE)
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn every_visit_is_named_within_300_ms_of_every_frame_mode() {
    let (daemon, signers) = (Daemon::start(), footage::signers());
    for (number, clips) in signers.iter().enumerate() {
        daemon.json(&["enroll", &number.to_string(), text(&clips[0]), "--face", "largest"]);
    }
    let mut failures = Vec::new();
    for options in [format!("{X264}:bframes=0 -crf 23"), format!("{X265}:bframes=0 -crf 24")] {
        let (frames, before) = (visited_room(&options), undecoded(&daemon).await);
        let thorough = StreamSetup { every_frame: true, ..setup("thorough", Delivery::Complete) };
        let runs =
            tokio::join!(play(&daemon, Delivery::Complete, &frames), play_with(&daemon, thorough, &frames));
        let undecoded = undecoded(&daemon).await - before;
        println!("{options}: {undecoded} of {} frames were not decoded", frames.len());
        failures.extend((undecoded < frames.len() / 4).then_some("too much was decoded"));

        for (visit, signer) in VISITS.iter().zip((0..signers.len()).cycle()) {
            let [lazy, thorough] = [&runs.0, &runs.1].map(|results| {
                let seconds = |result: &RecognizeResponse| result.timestamp_micros as f64 / 1e6;
                let around = visit.seconds.start - 0.1..visit.seconds.end + 1.0;
                let named = results
                    .iter()
                    .filter(|result| around.contains(&seconds(result)) && !names(result).is_empty());
                assert!(named.clone().all(|result| names(result) == [signer.to_string()]), "{}", visit.what);
                assert!(
                    named.clone().all(|result| seconds(result) < visit.seconds.end + 0.1),
                    "{}",
                    visit.what
                );
                named.map(seconds).next()
            });
            println!("  {}: named at {lazy:.2?} s, and at {thorough:.2?} with every frame", visit.what);
            let in_time = lazy.zip(thorough).is_some_and(|(lazy, thorough)| lazy - thorough <= 0.3);
            failures.extend((!in_time).then_some(visit.what));
        }
    }
    assert_eq!(failures, [""; 0]);
}
