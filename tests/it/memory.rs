//! The memory budget of camera streams, against video, frames and images that are costly to hold.

use bytes::Bytes;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use rlrc::proto::{Delivery, Frame, Image, PixelFormat, RawImage, frame, image};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Code, Status};

use crate::rig::video::{GROUP, H264, unit, units};
use crate::support::camera::setup;
use crate::support::faces::{self, A, PROBE};
use crate::support::{Camera, Daemon, assert_refused, eventually};

const MIB: f64 = (1 << 20) as f64;
const RESERVED: &str = "rlrc_stream_memory_reserved_bytes";

/// A few kilobytes of video whose decoder keeps 16 large pictures.
fn costly_video(codec: &str, size: &str, format: &str) -> Vec<Frame> {
    let options = format!("{codec} -preset ultrafast -threads 1 -vf scale={size} -pix_fmt {format}");
    units(&[], 18, &options, 0)
}

/// A line of `/proc/PID/status`, in mebibytes.
fn status_mib(daemon: &Daemon, key: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", daemon.pid())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(key)).unwrap();
    line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<f64>().unwrap() / 1024.0
}

/// Sends `frames` on a stream that stays open until it is dropped. Returns it once most frames are answered; a decoder
/// may hold the last few back.
async fn hold(daemon: &Daemon, id: usize, frames: &[Frame]) -> Result<impl Sized + use<>, Status> {
    let first = [setup(&format!("costly-{id}"), Delivery::Complete).into()];
    let requests = Vec::from_iter(first.into_iter().chain(frames.iter().cloned().map(Into::into)));
    let (open, closed) = mpsc::channel(1);
    let requests = stream::iter(requests).chain(ReceiverStream::new(closed));
    let mut results = daemon.client().recognition().recognize(requests).await?.into_inner();
    for _ in 0..frames.len() - 2 {
        assert_eq!(results.message().await?.unwrap().error, None);
    }
    Ok((open, results))
}

/// Opens `count` costly streams at once beside two ordinary cameras, under a budget that holds only some.
/// Returns how many it held.
async fn flood(budget_mib: u32, count: usize, frames: &[Frame], cause: &str) -> usize {
    let daemon = Daemon::with(&["--workers", "2", "--stream-memory", &format!("{budget_mib}MiB")]);
    daemon.enroll("a", A).await;
    let mut bystander = Camera::open(&daemon.client(), "bystander").await;
    assert_eq!(bystander.watch(&[A]).await, ["a"]);
    let (resident, reserved) = (status_mib(&daemon, "VmRSS"), daemon.metric(RESERVED).await);

    let costly = join_all((0..count).map(|id| hold(&daemon, id, frames)));
    let (outcomes, names) = tokio::join!(costly, bystander.watch(&[A]));
    let (held, refused): (Vec<_>, Vec<_>) = outcomes.into_iter().partition(Result::is_ok);
    let growth = status_mib(&daemon, "VmHWM") - resident;
    println!(
        "{} of {count} streams held; resident memory grew from {resident:.0} by {growth:.0} MiB",
        held.len()
    );
    // Each of the two workers also has a picture in hand.
    assert!(growth < f64::from(budget_mib) + 2.0 * 32.0, "it grew by {growth:.0} MiB");
    assert!(!refused.is_empty());
    refused.into_iter().for_each(|outcome| assert_refused(outcome, Code::ResourceExhausted, cause));

    // Cameras that were there go on, and an ordinary one can still join.
    assert_eq!((names, bystander.watch(&[A]).await), (vec!["a".to_owned()], vec!["a".to_owned()]));
    let newcomer = hold(&daemon, count, &units(&[A], GROUP, H264, 0)).await.unwrap();

    let held_count = held.len();
    drop((held, newcomer));
    let given_back = async || (daemon.metric(RESERVED).await? < reserved? + MIB / 10.0).then_some(());
    eventually("the memory is given back", given_back).await;
    assert!(daemon.metric("rlrc_stream_memory_refusals_total").await.unwrap() >= 1.0);
    held_count
}

#[tokio::test]
async fn videos_with_many_reference_pictures_are_held_only_as_far_as_they_fit() {
    let video = costly_video("-c:v libx264 -refs 16", "2048:1536", "yuv420p");
    assert!(flood(400, 12, &video, "this video's decoder").await >= 1);
}

#[tokio::test]
async fn depth_and_sampling_count_too() {
    let video = costly_video("-c:v libx264 -refs 16", "2048:1536", "yuv444p10le");
    assert_eq!(flood(200, 1, &video, "this video's decoder").await, 0);
}

#[tokio::test]
async fn h265_counts_too() {
    let video =
        costly_video("-c:v libx265 -x265-params ref=6:bframes=0:log-level=error", "2048:1536", "yuv420p");
    assert!(flood(200, 12, &video, "this video's decoder").await >= 1);
}

#[tokio::test]
async fn large_raw_frames_are_refused_before_they_are_read() {
    let (width, height) = (3840, 2880);
    let data = Bytes::from(vec![50; 3 * width as usize * height as usize]);
    let raw = RawImage { format: PixelFormat::Bgr.into(), width, height, stride: 0, data };
    let content = Some(frame::Content::Image(Image { content: Some(image::Content::Raw(raw)) }));
    let frames =
        Vec::from_iter((0..5).map(|id| Frame { id, timestamp_micros: None, content: content.clone() }));
    assert!(flood(400, 12, &frames, "frames of this size").await >= 1);
}

#[tokio::test]
async fn a_unit_of_countless_tiny_parts_is_refused_before_it_is_taken_apart() {
    let mut video = units(&[], 3, H264, 0);
    let first = unit(&mut video[0]);
    first.data = [&b"\0\0\x01\x09\xf0".repeat(100_000), &first.data[..]].concat().into();
    assert_eq!(flood(200, 1, &video, "this video's decoder").await, 0);
}

#[tokio::test]
async fn an_image_too_large_to_decode_costs_only_its_own_frame() {
    let large = faces::jpeg(&faces::canvas(6000, 4000, &[(A, PROBE, 100, 100)]));
    let four_k = faces::jpeg(&faces::canvas(3840, 2160, &[]));
    for (budget, refusal) in [("64MiB", Some(Code::ResourceExhausted as i32)), ("512MiB", None)] {
        let daemon = Daemon::with(&["--stream-memory", budget]);
        let mut camera = Camera::open(&daemon.client(), "door").await;
        assert_eq!(camera.show(large.clone()).await.error.map(|error| error.code), refusal);
        assert_eq!(camera.show(four_k.clone()).await.error, None);
        assert!(daemon.metric(RESERVED).await.unwrap() < 4.0 * MIB);
    }
}

#[tokio::test]
async fn a_video_reserves_no_more_as_it_goes_on() {
    let (daemon, group) = (Daemon::start(), units(&[A], 2 * GROUP, H264, 0));
    let mut reserved = Vec::new();
    for repeats in [2, 10] {
        let mut frames = Vec::from_iter(group.iter().cycle().take(repeats * group.len()).cloned());
        // Each gap makes a new decoder.
        frames.iter_mut().step_by(group.len()).for_each(|frame| unit(frame).after_gap = true);
        let _open = hold(&daemon, 0, &frames).await.unwrap();
        reserved.push(daemon.metric(RESERVED).await.unwrap());
    }
    assert!(reserved[0] == reserved[1] && reserved[0] < 16.0 * MIB, "{reserved:?}");
}

#[tokio::test]
async fn the_budget_is_by_default_half_of_the_memory_and_a_bare_number_is_refused() {
    let limit = Daemon::start().metric("rlrc_stream_memory_limit_bytes").await.unwrap();
    let machine = std::fs::read_to_string("/proc/meminfo").unwrap();
    let machine_bytes = 1024.0 * machine.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap();
    assert!(limit > 64.0 * MIB && limit <= machine_bytes / 2.0, "{limit} of {machine_bytes}");
    assert!(Daemon::try_with(&["--stream-memory", "512"]).err().unwrap().contains("with its unit"));
}
