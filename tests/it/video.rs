//! H.264 and H.265, decoded in the daemon.

use std::collections::BTreeSet;

use rlrc::memory::MemoryBudget;
use rlrc::proto::{Delivery, Frame, RecognizeResponse, StreamSetup};
use rlrc::vision::video::{Codec, DecoderMemory, VideoDecoder};
use rlrc::vision::{Picture, Rotation};
use tonic::Code;

use crate::rig::video::{GROUP, H264, H265, unit, units};
use crate::support::camera::setup;
use crate::support::faces::{A, B, C};
use crate::support::{Camera, Daemon};

/// Sends `frames` at once as a stream of their own, and returns all its results.
pub async fn play(daemon: &Daemon, delivery: Delivery, frames: &[Frame]) -> Vec<RecognizeResponse> {
    play_with(daemon, setup("video", delivery), frames).await
}

pub async fn play_with(daemon: &Daemon, setup: StreamSetup, frames: &[Frame]) -> Vec<RecognizeResponse> {
    let first = [setup.into()];
    let requests = Vec::from_iter(first.into_iter().chain(frames.iter().cloned().map(Into::into)));
    let call = daemon.client().recognition().recognize(tokio_stream::iter(requests)).await;
    let (mut responses, mut results) = (call.unwrap().into_inner(), Vec::new());
    while let Some(result) = responses.message().await.unwrap() {
        results.push(result);
    }
    results
}

pub fn names(result: &RecognizeResponse) -> Vec<&str> {
    result.faces.iter().map(|face| face.subject.as_str()).filter(|name| !name.is_empty()).collect()
}

pub fn ids(results: &[RecognizeResponse], failed: bool) -> Vec<u64> {
    results.iter().filter(|result| result.error.is_some() == failed).map(|result| result.frame_id).collect()
}

/// Every frame must have had a result or been counted as dropped.
fn accounted(results: &[RecognizeResponse]) -> usize {
    results.iter().map(|result| 1 + result.dropped as usize).sum()
}

#[tokio::test]
async fn pictures_come_in_the_order_of_showing_through_changes_of_size_and_codec() {
    let daemon = Daemon::start();
    daemon.enroll("a", A).await;
    daemon.enroll("b", B).await;
    let larger = |options| format!("{options} -vf scale=802:602");
    let parts = [(A, H264.to_owned()), (B, larger(H264)), (A, larger(H265)), (B, H265.to_owned())];
    let frames = Vec::from_iter(
        (0..).zip(&parts).flat_map(|(n, (person, options))| units(&[*person, C], 2 * GROUP, options, 20 * n)),
    );
    assert!(frames.chunks(2 * GROUP).all(|part| !part.is_sorted_by_key(|frame| frame.id)), "no B-frames");

    let results = play(&daemon, Delivery::Complete, &frames).await;
    assert_eq!(ids(&results, false), Vec::from_iter(0..80));
    for (part, (name, width)) in
        results.chunks(2 * GROUP).zip([("a", 640), ("b", 802), ("a", 802), ("b", 640)])
    {
        assert!(part.iter().all(|result| result.width == width));
        assert_eq!(BTreeSet::from_iter(part.iter().flat_map(names)), [name].into());
    }
}

#[tokio::test]
async fn decoding_resumes_at_a_key_frame_after_a_gap_or_garbage() {
    let daemon = Daemon::start();
    for options in [H264, H265] {
        let sound = units(&[A], 3 * GROUP, options, 0);
        let spoil = |change: fn(&mut Vec<Frame>)| {
            let mut frames = sound.clone();
            change(&mut frames);
            frames
        };
        // The fifth unit of the middle group is lost or spoilt, and with it the rest of that group.
        let cases = [
            spoil(|frames| {
                frames.remove(14);
                unit(&mut frames[14]).after_gap = true;
            }),
            spoil(|frames| unit(&mut frames[14]).data = vec![0xAB; 900].into()),
            spoil(|frames| unit(&mut frames[14]).data.clear()),
        ];
        for frames in cases {
            let results = play(&daemon, Delivery::Complete, &frames).await;
            assert_eq!(ids(&results, false), Vec::from_iter((0..14).chain(20..30)), "{options}");
            assert_eq!(results.len(), frames.len());
            let mut errors = results.iter().filter_map(|result| result.error.as_ref());
            assert!(errors.all(|error| error.code == Code::InvalidArgument as i32));

            let results = play(&daemon, Delivery::Live, &frames).await;
            assert_eq!((ids(&results, false).pop(), accounted(&results)), (Some(29), frames.len()));
        }
        let joined_late = play(&daemon, Delivery::Complete, &sound[4..]).await;
        assert_eq!(ids(&joined_late, false), Vec::from_iter(10..30));
    }
}

#[tokio::test]
async fn cut_and_scrambled_units_cost_only_their_own_groups() {
    use rand::prelude::*;

    let (daemon, mut random) = (Daemon::start(), StdRng::seed_from_u64(1));
    for options in [H264, H265] {
        let sound = units(&[A], 2 * GROUP, options, 0);
        for _ in 0..10 {
            let mut frames = sound.clone();
            let victim = unit(&mut frames[random.random_range(0..GROUP)]);
            let mut bytes = victim.data[..random.random_range(1..=victim.data.len())].to_vec();
            *bytes.choose_mut(&mut random).unwrap() = random.random();
            victim.data = bytes.into();
            let results = play(&daemon, Delivery::Complete, &frames).await;
            assert_eq!(results.len(), frames.len());
            assert!(ids(&results, false).ends_with(&Vec::from_iter(10..20)), "{:?}", ids(&results, false));
        }
    }
}

#[tokio::test]
async fn an_overloaded_live_stream_drops_frames_and_recovers() {
    let daemon = Daemon::with(&["--workers", "1"]);
    daemon.enroll("a", A).await;
    for options in [H264, H265] {
        let group = units(&[A], GROUP, options, 0);
        let repeat = |round: u64| {
            group.iter().map(move |frame| {
                let id = round * GROUP as u64 + frame.id;
                Frame { id, timestamp_micros: Some(id * 100_000), ..frame.clone() }
            })
        };
        let flood = Vec::from_iter((0..200).flat_map(repeat));
        let results = play(&daemon, Delivery::Live, &flood).await;
        assert!(results.len() < flood.len() / 2 && ids(&results, true).is_empty());
        assert!(ids(&results, false).is_sorted());
        assert_eq!((ids(&results, false).pop(), accounted(&results)), (Some(1999), flood.len()));

        // Sent no faster than results come, the same video is named.
        let mut camera = Camera::with(&daemon.client(), setup("video", Delivery::Live)).await.unwrap();
        let mut last = RecognizeResponse::default();
        for frame in (0..2).flat_map(repeat) {
            camera.send_frame(frame).await;
            if camera.sent > 2 {
                last = camera.next().await.unwrap().unwrap();
            }
        }
        assert_eq!(names(&last), ["a"]);
    }
}

#[test]
fn every_range_depth_and_sampling_gives_the_same_grey() {
    let formats =
        ["yuv420p", "yuvj420p", "yuvj422p", "yuv444p", "yuv420p10le", "yuv420p10le -color_range pc", "gray"];
    for (options, codec) in [(H264, Codec::H264), (H265, Codec::H265)] {
        for format in formats {
            let range = if format.ends_with("pc") || format == "gray" { ":out_range=pc" } else { "" };
            let mut frames = units(&[], 1, &format!("{options} -vf scale=64:64{range} -pix_fmt {format}"), 0);
            let mut decoder =
                VideoDecoder::new(codec, DecoderMemory::new(&MemoryBudget::unlimited())).unwrap();
            let mut pictures = decoder.decode(&unit(&mut frames[0]).data, 0).unwrap();
            pictures.extend(decoder.finish());
            let mut picture = Picture::open(pictures[0].to_source().unwrap(), Rotation::None).unwrap();
            // The empty scene is 50. The wrong range would make it 40 or 59.
            let pixel = picture.view(&picture.bounds(), 1.0).unwrap().pixels()[0];
            assert!(pixel.iter().all(|level| level.abs_diff(50) <= 3), "{codec:?} {format}: {pixel:?}");
        }
    }
}
