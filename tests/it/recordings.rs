//! Video as phones and recorders write it: turned, squeezed, unevenly timed, or in HDR.

use std::path::{Path, PathBuf};

use rlrc::ingest::VideoFile;
use rlrc::vision::{Picture, Rotation};
use serde_json::Value;
use tempfile::TempDir;

use crate::rig::process::output_of;
use crate::rig::video::{H264, encode, ffmpeg};
use crate::support::faces::{self, A};
use crate::support::{Daemon, shared, text};

const FAST: &str = "-an -c:v libx264 -preset ultrafast -crf 16";
/// FFmpeg's names of PQ and of HLG.
const HDR_TRANSFERS: [&str; 2] = ["smpte2084", "arib-std-b67"];

/// Makes a file called `name` in `folder` from `input`, with FFmpeg's `options`.
fn remake(input: &Path, options: &str, folder: &TempDir, name: &str) -> PathBuf {
    let output = folder.path().join(name);
    output_of(ffmpeg().arg("-i").arg(input).args(options.split_whitespace()).arg(&output));
    output
}

/// The clip as a phone stores it when it is held turned by `degrees`.
fn as_from_a_phone(clip: &Path, degrees: u32, folder: &TempDir) -> PathBuf {
    let filter = ["transpose=1", "hflip,vflip", "transpose=2"][degrees as usize / 90 - 1];
    let side = remake(clip, &format!("-vf {filter} {FAST}"), folder, "side.mov");
    remake(&side, &format!("-c copy -metadata:s:v rotate={degrees}"), folder, &format!("phone-{degrees}.mov"))
}

/// The clip in HDR, with its white at `nits`.
fn in_hdr(clip: &Path, transfer: &str, nits: u32, folder: &TempDir) -> PathBuf {
    let filter = format!(
        "zscale=min=170m:pin=709:tin=709:p=2020:m=2020_ncl:t={transfer}:r=limited:npl={nits},format=yuv420p10le"
    );
    let flags = format!("-color_primaries bt2020 -colorspace bt2020nc -color_trc {transfer}");
    remake(clip, &format!("-vf {filter} {flags} {FAST}"), folder, &format!("{transfer}-{nits}.mp4"))
}

/// The size and the bytes of a video's first picture.
fn first_picture(video: &Path) -> ([usize; 2], Vec<u8>) {
    let pixels = VideoFile::open(video).unwrap().next_picture().unwrap().pixels().unwrap();
    let mut picture = Picture::open(pixels, Rotation::None).unwrap();
    let view = picture.view(&picture.bounds(), 1.0).unwrap();
    (view.sides(), view.pixels().as_flattened().to_vec())
}

/// The mean difference in levels between two videos' first pictures, which must have one size.
fn difference(first: &Path, second: &Path) -> f64 {
    let ((sides, first), (other_sides, second)) = (first_picture(first), first_picture(second));
    assert_eq!(sides, other_sides);
    first.iter().zip(&second).map(|(a, b)| f64::from(a.abs_diff(*b))).sum::<f64>() / first.len() as f64
}

/// One frame of FFmpeg's colourful test pattern, which no turn leaves as it was.
fn pattern(folder: &TempDir) -> PathBuf {
    let path = folder.path().join("pattern.mp4");
    let options = format!("-f lavfi -i testsrc2=320x240 -frames:v 1 -vf boxblur=4,eq=saturation=0.6 {FAST}");
    output_of(ffmpeg().args(options.split(' ')).arg(&path));
    path
}

/// The last face that was named in a streamed recording.
fn last_named(daemon: &Daemon, recording: &Path, flags: &[&str]) -> Option<Value> {
    let rows = daemon.json(&[&["stream", text(recording)], flags].concat());
    let mut faces = rows.iter().flat_map(|row| row["faces"].as_array().unwrap());
    faces.rfind(|face| !face["subject"].is_null()).cloned()
}

#[track_caller]
fn assert_same_face(found: Option<Value>, expected: &Value, what: &str) {
    let found = found.unwrap_or_else(|| panic!("nobody is named in {what}"));
    assert_eq!(found["subject"], expected["subject"], "{what}");
    let number = |face: &Value, key: &str| face["box"][key].as_f64().unwrap();
    for key in ["x", "y", "width", "height"] {
        let shift = (number(&found, key) - number(expected, key)).abs();
        assert!(shift < 0.2 * number(expected, "width"), "{what}: {found} for {expected}");
    }
}

#[test]
fn a_phones_video_is_upright_whichever_way_it_was_held() {
    let folder = TempDir::new().unwrap();
    let upright = pattern(&folder);
    for degrees in [90, 180, 270] {
        let phone = as_from_a_phone(&upright, degrees, &folder);
        let as_ffmpeg_shows_it = remake(&phone, FAST, &folder, "shown.mp4");
        assert!(
            difference(&phone, &upright) < 3.0 && difference(&phone, &as_ffmpeg_shows_it) < 3.0,
            "{degrees}"
        );
    }
    let hdr = in_hdr(&upright, "arib-std-b67", 203, &folder);
    assert!(difference(&as_from_a_phone(&hdr, 270, &folder), &hdr) < 3.0);
}

#[test]
fn hdr_looks_like_the_video_that_it_was_made_from() {
    let folder = TempDir::new().unwrap();
    let dim = remake(
        &pattern(&folder),
        &format!("-vf colorlevels=romax=.7:gomax=.7:bomax=.7,format=yuv420p {FAST}"),
        &folder,
        "dim.mp4",
    );
    for transfer in HDR_TRANSFERS {
        let difference = difference(&in_hdr(&dim, transfer, 203, &folder), &dim);
        assert!(difference < 4.0, "{transfer}: {difference}");
    }
}

#[tokio::test]
async fn narrow_pixels_are_stretched_by_the_flag_or_by_a_setting() {
    let (daemon, folder) = (Daemon::start(), TempDir::new().unwrap());
    daemon.enroll("a", A).await;
    let square = encode(&daemon.path("square.mp4"), &[A], 12, H264);
    let expected = last_named(&daemon, &square, &[]).unwrap();
    let flagged = remake(&square, &format!("-vf scale=320:480,setsar=2 {FAST}"), &folder, "flagged.mp4");
    let bare = remake(&square, &format!("-vf scale=320:480,setsar=1 {FAST}"), &folder, "bare.mp4");
    let in_container = remake(&bare, "-c copy -aspect 4:3", &folder, "container.mkv");
    let stills = TempDir::new().unwrap();
    remake(&bare, "-q:v 2", &stills, "%d.jpg");
    assert_same_face(last_named(&daemon, &flagged, &[]), &expected, "the flagged video");
    assert_same_face(last_named(&daemon, &in_container, &[]), &expected, "the flagged container");
    for recording in [&bare, stills.path()] {
        assert_same_face(
            last_named(&daemon, recording, &["--pixel-aspect", "2"]),
            &expected,
            text(recording),
        );
    }
}

#[test]
fn each_frame_has_its_own_time_unless_a_rate_is_given() {
    let (daemon, folder) = (Daemon::start(), TempDir::new().unwrap());
    let (uneven, annotated) = (folder.path().join("uneven.mp4"), folder.path().join("annotated.mkv"));
    let options = "-f lavfi -i color=size=64x48:rate=30 -frames:v 36 -vsync vfr -vf";
    output_of(ffmpeg().args(options.split(' ')).arg("setpts='if(lt(N,30),N/30,1+(N-30)/3)/TB'").arg(&uneven));
    let times = |recording: &Path, flags: &[&str]| {
        let rows = daemon.json(&[&["stream", text(recording)], flags].concat());
        Vec::from_iter(rows.iter().map(|row| row["time"].as_f64().unwrap()))
    };
    let own = times(&uneven, &["--annotate", text(&annotated)]);
    assert_eq!((own.len(), own[15], own[30], own[33]), (36, 0.5, 1.0, 2.0));
    assert!((times(&annotated, &[]).last().unwrap() - own[35]).abs() < 0.05);
    assert_eq!(times(&uneven, &["--fps", "10"])[33], 3.3);
}

#[test]
fn what_is_no_video_and_no_webcam_is_refused_in_words() {
    let daemon = Daemon::start();
    let (junk, frames) = (daemon.path("junk.mp4"), daemon.path("frames"));
    std::fs::write(&junk, "no video").unwrap();
    faces::write_frames(&frames, &[], 1);
    for (args, cause) in [
        (&[text(&junk)][..], "holds no video that can be read"),
        (
            &["/dev/v4l/by-id/usb-absent-video-index0", "--video-size", "1280x720"],
            "cannot open the video device",
        ),
        (&["0", "--video-size", "large"], "video-size must look like 1280x720"),
        (&[text(&frames), "--pixel-aspect", "9"], "pixel-aspect must be"),
        (&[text(&frames), "--annotate", text(&daemon.path("out.unknown"))], "end the name in .mp4"),
    ] {
        let refusal = daemon.refusal(&[&["stream"], args].concat());
        assert!(refusal.contains(cause), "{refusal}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn a_signer_is_streamed_and_enrolled_from_a_phones_a_recorders_and_an_hdr_video() {
    let (daemon, folder) = (Daemon::start(), TempDir::new().unwrap());
    let signer = |clip: &str| shared(&format!("data/clips/signers/a/{clip}.mkv"));
    let plain = remake(&signer("no"), &format!("-frames:v 24 -pix_fmt yuv420p {FAST}"), &folder, "plain.mp4");
    daemon.json(&["enroll", "a", text(&signer("again")), "--face", "largest"]);
    let expected = last_named(&daemon, &plain, &[]).unwrap();
    let mut videos =
        vec![remake(&plain, &format!("-vf scale=320:480,setsar=2 {FAST}"), &folder, "narrow.mp4")];
    videos.extend([90, 270].map(|degrees| as_from_a_phone(&plain, degrees, &folder)));
    videos.extend(HDR_TRANSFERS.map(|transfer| in_hdr(&plain, transfer, 100, &folder)));
    videos.push(in_hdr(&plain, "smpte2084", 1000, &folder));
    for video in &videos {
        assert_same_face(last_named(&daemon, video, &[]), &expected, text(video));
    }
    for video in &videos {
        daemon.json(&["subjects", "delete", "a"]);
        daemon.json(&["enroll", "a", text(video), "--face", "largest"]);
        assert_same_face(
            last_named(&daemon, &plain, &[]),
            &expected,
            &format!("the plain clip, after {video:?}"),
        );
    }
}
