//! Video that has lost a frame, a slice or the end of one, without the client saying so.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rlrc::ingest::{DeliveryMode, FrameBatch, FrameContent, FrameDecoder, FrameStamp, Outcome};
use rlrc::memory::MemoryBudget;
use rlrc::proto::{self, Delivery, EventKind, Frame, WatchEventsRequest};
use rlrc::vision::video::{AccessUnit, Codec};
use rlrc::vision::{Picture, Rotation};
use tempfile::TempDir;

use crate::rig::video::{unit, units_from};
use crate::support::camera::setup;
use crate::support::faces::{self, A, B};
use crate::support::{Camera, Daemon, WAIT_TIMEOUT, text};
use crate::video::{ids, names, play};

const X264: &str = "-c:v libx264 -preset veryfast -pix_fmt yuv420p -x264-params scenecut=0:b-adapt=0";
const X265: &str =
    "-c:v libx265 -preset ultrafast -pix_fmt yuv420p -x265-params log-level=error:scenecut=0:b-adapt=0";

/// A test pattern in which every frame differs all over.
fn pattern(size: &str, count: usize, options: &str) -> Vec<Frame> {
    let source = format!("testsrc2=size={size}:rate=10,noise=alls=20:allf=t");
    units_from(&["-f", "lavfi", "-i", &source, "-frames:v", &count.to_string()], options, 10)
}

/// The grey levels of each frame that gives a picture, by its id.
fn pictures(frames: &[Frame]) -> BTreeMap<u64, Vec<u8>> {
    let content = |mut frame: Frame| {
        let time = Duration::from_micros(frame.timestamp_micros());
        let stamp = FrameStamp { id: frame.id, time, arrived: Instant::now() };
        let unit = unit(&mut frame);
        let codec = if unit.codec() == proto::Codec::H265 { Codec::H265 } else { Codec::H264 };
        let unit = AccessUnit { codec, data: unit.data.clone(), key_frame: unit.key_frame, after_gap: false };
        (stamp, FrameContent::Video(unit))
    };
    let mut decoder = FrameDecoder::new(DeliveryMode::Complete, &MemoryBudget::unlimited());
    let frames = frames.iter().cloned().map(content).collect();
    decoder.load(FrameBatch { frames, dropped: 0, last: true }).unwrap();
    let levels = |source| Picture::open(source, Rotation::None).unwrap().brightness(1.0).unwrap().0;
    std::iter::from_fn(|| decoder.pop())
        .filter_map(|frame| match frame.outcome {
            Outcome::Picture(source) => Some((frame.stamp.id, levels(source))),
            _ => None,
        })
        .collect()
}

/// The ids of the pictures `seen` that are not as in the `sound` video.
fn wrong_pictures(seen: &BTreeMap<u64, Vec<u8>>, sound: &BTreeMap<u64, Vec<u8>>) -> Vec<u64> {
    seen.keys().copied().filter(|id| seen[id] != sound[id]).collect()
}

#[test]
fn sound_video_raises_no_alarm_however_it_is_coded() {
    for options in [
        format!("{X264}:keyint=300:bframes=0 -profile:v baseline"),
        format!("{X264}:keyint=45:bframes=3:b-pyramid=normal:ref=4:weightp=2:slices=2:cqm=jvt"),
        format!("{X264}:keyint=20:bframes=3:b-pyramid=strict:open-gop=1"),
        format!("{X264}:keyint=20:bframes=0:intra-refresh=1:slice-max-size=200"),
        format!("{X264}:keyint=40:bframes=2:interlaced=1"),
        format!("{X265}:keyint=300:bframes=0:ref=3:scaling-list=default"),
        format!("{X265}:keyint=21:bframes=4:open-gop=1:slices=2"),
        format!("{X265}:keyint=21:min-keyint=21:bframes=3:open-gop=0:radl=2:ctu=16"),
        format!("{X265}:keyint=300:bframes=3:temporal-layers=1:log2-max-poc-lsb=6"),
    ] {
        let frames = pattern("136x104", 280, &options);
        assert_eq!(pictures(&frames).len(), frames.len(), "{options}");

        // Frames that nothing is predicted from may be left out, as a relay does to lower the rate.
        let is_needed = |frame: &Frame| {
            let data = unit(&mut frame.clone()).data.clone();
            let header = data[memchr::memmem::rfind(&data, &[0, 0, 1]).unwrap() + 3];
            if options.contains("x265") { header >> 1 >= 16 || header & 2 != 0 } else { header & 0x60 != 0 }
        };
        let thinned = Vec::from_iter(frames.into_iter().filter(is_needed));
        assert_eq!(pictures(&thinned).len(), thinned.len(), "{options}");
    }
}

#[test]
fn no_wrong_picture_follows_whichever_frame_is_lost() {
    for options in [
        // H.264 counts to 16 here, so that these key frames come where the count would have been 0, 1 and 2.
        format!("{X264}:keyint=16:bframes=0"),
        format!("{X264}:keyint=17:bframes=0"),
        format!("{X264}:keyint=18:bframes=0:ref=3"),
        format!("{X264}:keyint=15:bframes=3"),
        format!("{X264}:keyint=15:bframes=3:open-gop=1"),
        format!("{X265}:keyint=16:bframes=0:open-gop=0"),
        format!("{X265}:keyint=16:bframes=0:ref=3"),
        format!("{X265}:keyint=15:bframes=3:open-gop=0"),
        format!("{X265}:keyint=15:bframes=3:open-gop=1"),
    ] {
        let frames = pattern("128x96", 56, &options);
        let sound = pictures(&frames);
        for lost in 1..26 {
            let rest = [&frames[..lost], &frames[lost + 1..]].concat();
            let seen = pictures(&rest);
            assert_eq!(wrong_pictures(&seen, &sound), [0; 0], "{options}, unit {lost}");
            assert!(seen.contains_key(&55), "{options}, unit {lost}");
        }
    }
}

#[test]
fn no_wrong_picture_follows_a_lost_slice_or_a_cut_one() {
    for encoder in [X264, X265] {
        let frames = pattern("640x384", 12, &format!("{encoder}:keyint=10:bframes=0:slices=3"));
        let sound = pictures(&frames);
        let mut unnoticed = Vec::new();
        for victim in [0, 2, 5] {
            let data = unit(&mut frames[victim].clone()).data.clone();
            let starts = Vec::from_iter(memchr::memmem::find_iter(&data, &[0, 0, 1]).chain([data.len()]));
            let slices = &starts[starts.len() - 4..];
            let without_slice =
                slices.windows(2).map(|slice| [&data[..slice[0]], &data[slice[1]..]].concat());
            let cut = (1..20).map(|part| data[..slices[0] + (data.len() - slices[0]) * part / 20].to_vec());
            for (case, spoilt) in without_slice.chain(cut).enumerate() {
                let mut frames = frames.clone();
                unit(&mut frames[victim]).data = spoilt.into();
                unnoticed.extend(wrong_pictures(&pictures(&frames), &sound).first().map(|_| (victim, case)));
            }
        }
        assert_eq!(unnoticed, [], "{encoder}");
    }
}

#[tokio::test]
async fn a_frame_that_is_lost_at_a_cut_takes_the_name_with_it() {
    let (daemon, folder) = (Daemon::start(), TempDir::new().unwrap());
    daemon.enroll("a", A).await;
    daemon.enroll("b", B).await;
    for index in 0..50 {
        let person = if index < 10 { A } else { B };
        std::fs::write(folder.path().join(format!("{index}.jpg")), faces::frame(&[person], 0)).unwrap();
    }
    for encoder in [X264, X265] {
        let (input, options) =
            (folder.path().join("%d.jpg"), format!("{encoder}:keyint=40:bframes=0 -crf 18"));
        let mut frames = units_from(&["-r", "10", "-i", text(&input)], &options, 10);
        frames.remove(10);

        let results = play(&daemon, Delivery::Complete, &frames).await;
        assert_eq!(ids(&results, true), Vec::from_iter(11..40));
        assert!(results[10].error.as_ref().unwrap().message.contains("was lost"));
        assert_eq!([names(&results[9]), names(&results[48])], [["a"], ["b"]]);
        assert!(results[10..].iter().all(|result| !names(result).contains(&"a")));

        // A live camera says so once, and listeners do not have to wait for the key frame.
        let mut events =
            daemon.client().events().watch_events(WatchEventsRequest::default()).await.unwrap().into_inner();
        let mut camera = Camera::with(&daemon.client(), setup("door", Delivery::Live)).await.unwrap();
        for frame in &frames[..=10] {
            camera.send_frame(frame.clone()).await;
            assert_eq!(camera.next().await.unwrap().unwrap().error.is_some(), frame.id > 10);
        }
        for frame in &frames[11..25] {
            camera.send_frame(frame.clone()).await;
        }
        let left = async {
            loop {
                let event = events.message().await.unwrap().unwrap().event.unwrap_or_default();
                if event.kind() == EventKind::Left && event.camera == "door" {
                    return event.subject;
                }
            }
        };
        assert_eq!(tokio::time::timeout(WAIT_TIMEOUT, left).await.unwrap(), "a");
    }
}
