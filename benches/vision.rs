//! Times decoding, tracking, detection and looks on small and large inputs, on one thread and without the daemon.
//!
//! `RLRC_MODELS_DIR=... cargo bench --bench vision`. It needs the evaluation data in `../shared`.

#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/it/support/footage.rs"]
mod footage;

use std::time::{Duration, Instant};

use footage::{i420_source, jpeg_source, noisy, pasted, resized};
use opencv::core::Mat;
use opencv::imgcodecs;
use rlrc::pipeline::tracker::{Tracker, TrackerConfig};
use rlrc::vision::{Effort, Extractor, Picture, Precision, Rotation, Source, Vision};

const FRAME: Duration = Duration::from_micros(33_333);
const REPEATS: usize = 3;

fn open(source: &Source) -> Picture {
    Picture::open(source.clone(), Rotation::None).unwrap()
}

/// The best of a few runs, in milliseconds for each of `count` items.
fn millis(count: usize, mut work: impl FnMut()) -> f64 {
    let run = |_| {
        let start = Instant::now();
        work();
        start.elapsed()
    };
    (0..REPEATS).map(run).min().unwrap().as_secs_f64() * 1e3 / count as f64
}

/// OpenCV's time to decode all of each file, or a dash for raw frames.
fn decoding(sources: &[&Source]) -> String {
    let decode = |source: &&Source| {
        if let Source::Encoded(file) = source {
            imgcodecs::imdecode(&&file[..], imgcodecs::IMREAD_COLOR).unwrap();
        }
    };
    match sources[0] {
        Source::Encoded(_) => format!("{:.2}", millis(sources.len(), || sources.iter().for_each(decode))),
        Source::Raw { .. } | Source::Planes(_) => "-".into(),
    }
}

fn video(vision: &mut Vision, name: &str, clips: &[Vec<Source>]) {
    let frames: Vec<_> = clips.iter().flatten().collect();
    let [skipping, thorough] = [false, true].map(|every_frame| {
        millis(frames.len(), || {
            for clip in clips {
                let mut tracker = Tracker::new(TrackerConfig { every_frame, ..TrackerConfig::default() });
                for (index, frame) in (0..).zip(clip) {
                    tracker.advance(vision, &mut open(frame), FRAME * index).unwrap();
                }
            }
        })
    });
    println!("{name:36}{:>10}{skipping:10.2}{thorough:13.2}", decoding(&frames));
}

fn photo(vision: &mut Vision, name: &str, image: &Mat) {
    let source = jpeg_source(image);
    let (mut picture, mut faces) = (open(&source), Vec::new());
    let detect = millis(1, || {
        picture = open(&source);
        faces = vision.detect(&mut picture).unwrap();
    });
    let [still, video] = [Effort::Still, Effort::Video].map(|effort| {
        millis(1, || drop(vision.look(&mut picture, &faces[0], Extractor::Embedding, effort).unwrap()))
    });
    println!("{name:36}{:>10}{detect:10.2}{still:13.2}{video:13.2}", decoding(&[&source]));
}

/// One pass of the embedding network, beside ONNX Runtime's in f32.
fn embedding(vision: &mut Vision, portraits: &[Mat]) {
    let chip = |portrait| {
        let mut picture = open(&jpeg_source(portrait));
        let face = vision.detect(&mut picture).unwrap()[0];
        vision.chip(&mut picture, &face).unwrap()
    };
    let chips: Vec<_> = portraits.iter().map(chip).collect();
    let [ours, peer] = [Precision::Int8, Precision::F32].map(|precision| {
        millis(chips.len(), || chips.iter().for_each(|chip| drop(vision.embed(chip, precision).unwrap())))
    });
    println!(
        "One embedding takes {ours:.2} ms, and {peer:.2} ms on ONNX Runtime in f32: {:.2} of it\n",
        ours / peer
    );
}

fn main() {
    let mut vision = footage::vision();
    let clips = footage::signers().concat();
    let signer: Vec<Mat> = footage::clip(&clips[0]).0.collect();
    let portraits = footage::portraits(20);
    let one = |frames: &mut dyn Iterator<Item = Mat>, encode: fn(&Mat) -> Source| {
        [frames.map(|frame| encode(&frame)).collect()]
    };

    embedding(&mut vision, &portraits);
    println!("{:36}{:>10}{:>10}{:>13}", "Milliseconds a frame", "decode", "track", "every frame");
    for (name, encode) in [("JPEG", jpeg_source as fn(&Mat) -> Source), ("I420", i420_source)] {
        let all = clips.iter().map(|clip| footage::clip(clip).0.map(|frame| encode(&frame)).collect());
        video(&mut vision, &format!("signers, 640x480 {name}"), &all.collect::<Vec<_>>());
        let unchanging = one(&mut (0..90).map(|_| noisy(&signer[0], 3.0)), encode);
        video(&mut vision, &format!("unchanging, 640x480 {name}"), &unchanging);
        for (width, height) in [(1920, 1080), (3840, 2160)] {
            let enlarged =
                one(&mut signer.iter().take(30).map(|frame| resized(frame, width, height)), encode);
            video(&mut vision, &format!("one signer, {width}x{height} {name}"), &enlarged);
        }
        let crowd = |shift: i32| {
            let place = |index: i32| [200 + index % 5 * 350 + 3 * shift, 140 + index / 5 * 260];
            let room = resized(&signer[0], 1920, 1080);
            portraits
                .iter()
                .zip(0..)
                .fold(room, |scene, (portrait, index)| pasted(scene, portrait, place(index)))
        };
        video(
            &mut vision,
            &format!("20 moving faces, 1920x1080 {name}"),
            &one(&mut (0..30).map(crowd), encode),
        );
    }

    println!(
        "\n{:36}{:>10}{:>10}{:>13}{:>13}",
        "Milliseconds a photo", "decode", "detect", "look, still", "look, video"
    );
    photo(&mut vision, "250x250", &portraits[0]);
    photo(&mut vision, "640x480", &signer[0]);
    photo(&mut vision, "48 megapixels", &noisy(&resized(&signer[0], 8000, 6000), 3.0));
}
