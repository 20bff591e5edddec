//! Photos as people have them: every size, orientation and format, good and bad.

use std::path::Path;
use std::process::Command;

use ndarray::Array1;
use opencv::core::{Mat, Size};
use opencv::imgproc;
use opencv::prelude::*;
use rlrc::folders;
use rlrc::vision::{
    Choice, Crop, Detection, Effort, Extractor, Flaw, Look, Picture, Precision, Vision, pixels,
};

use crate::support::fallback;
use crate::support::footage::{
    self, PORTRAIT_SIDE, jpeg, middle, open, pasted, portraits, raw, resized, vision, wall,
};

/// Two of ResNet-29's embeddings of one photo are at least this close. Two people's are near 0.85.
const SAME_PHOTO: f32 = 0.97;
/// Two people are this many times as far apart to MobileFaceNet.
const MOBILEFACENET_SPREAD: f32 = 6.5;
const PIXELS: Extractor = Extractor::Pixels { normalized: false, robust: false };

/// Runs `check` with each network. It is given a measure of likeness on ResNet-29's scale of cosines.
fn with_each_network(check: impl Fn(Vision, &dyn Fn(&Array1<f32>, &Array1<f32>) -> f32)) {
    for (vision, spread) in [(fallback::vision(), 1.0), (vision(), MOBILEFACENET_SPREAD)] {
        check(vision, &|a, b| 1.0 - (1.0 - a.dot(b)) / spread);
    }
}

fn only_face(vision: &mut Vision, picture: &mut Picture) -> (Detection, Look) {
    let faces = vision.detect(picture).unwrap();
    assert_eq!(faces.len(), 1, "{faces:?}");
    (faces[0], vision.look(picture, &faces[0], Extractor::Embedding, Effort::Video).unwrap())
}

fn features(vision: &mut Vision, mut picture: Picture) -> Array1<f32> {
    only_face(vision, &mut picture).1.features
}

#[test]
#[ignore = "needs ../shared"]
fn close_ups_and_tight_crops_are_found() {
    with_each_network(|mut vision, likeness| {
        for photo in portraits(8) {
            let expected = features(&mut vision, raw(&photo));
            let (close_up, tight) = (middle(&photo, 150, 150), middle(&photo, 104, 128));
            for image in [
                resized(&close_up, 480, 480),
                resized(&close_up, 1500, 1500),
                resized(&tight, 1040, 1280),
                tight,
            ] {
                let similarity = likeness(&features(&mut vision, jpeg(&image)), &expected);
                assert!(similarity > 0.94, "{similarity} at {:?}", image.size());
            }
        }
    });
}

#[test]
#[ignore = "needs ../shared"]
fn a_48_megapixel_photo_gives_its_large_and_small_faces() {
    with_each_network(|mut vision, likeness| {
        let photos = portraits(2);
        let scene = pasted(wall(8000, 6000), &resized(&photos[0], 5000, 5000), [3000, 3000]);
        let mut picture = jpeg(&pasted(scene, &photos[1], [7000, 5000]));
        let faces = vision.detect(&mut picture).unwrap();
        assert_eq!(faces.len(), 2);
        for ((face, photo), center) in faces.iter().zip(&photos).zip([[3000.0, 3000.0], [7000.0, 5000.0]]) {
            let look = vision.look(&mut picture, face, Extractor::Embedding, Effort::Video).unwrap();
            assert!(face.bounds.contains(center) && look.quality.flaw.is_none());
            assert!(likeness(&look.features, &features(&mut vision, raw(photo))) > SAME_PHOTO);
        }
    });
}

#[test]
#[ignore = "needs ../shared"]
fn every_format_and_orientation_reads_as_the_plain_photo() {
    with_each_network(|mut vision, likeness| {
        let folder = tempfile::tempdir().unwrap();
        let scene = pasted(wall(403, 301), &portraits(1)[0], [135, 130]);
        let (original, forms) = (folder.path().join("original.png"), folder.path().join("forms"));
        std::fs::write(&original, raw(&scene).view(&raw(&scene).bounds(), 1.0).unwrap().png().unwrap())
            .unwrap();
        std::fs::create_dir(&forms).unwrap();
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/oracles/image_files.py");
        let mut python = Command::new(crate::support::provided("RLRC_TEST_PYTHON"));
        assert!(python.args([&script, &original, &forms]).status().unwrap().success());

        let (expected, look) = only_face(&mut vision, &mut raw(&scene));
        let files = folders::files(&forms).unwrap();
        assert!(files.len() > 50);
        for file in files {
            println!("{}", file.display());
            let mut picture = open(&file);
            assert_eq!((picture.width(), picture.height()), (403, 301));
            let (face, found) = only_face(&mut vision, &mut picture);
            assert!(face.bounds.overlap(&expected.bounds) > 0.9);
            assert!(likeness(&found.features, &look.features) > SAME_PHOTO);
        }
    });
}

#[test]
#[ignore = "needs ../shared"]
fn tiny_blurred_and_turned_faces_are_flawed() {
    let mut vision = vision();
    let mut flaw = |image: &Mat| {
        let mut picture = jpeg(image);
        let face = Choice::Center.pick(&vision.detect(&mut picture).unwrap(), &picture)?;
        vision.look(&mut picture, &face, Extractor::Embedding, Effort::Video).unwrap().quality.flaw
    };
    let mut shakes_noticed = 0;
    for (photo, shake) in portraits(10).into_iter().zip([Size::new(17, 1), Size::new(1, 17)].repeat(5)) {
        let (mut soft, mut shaken) = (Mat::default(), Mat::default());
        imgproc::gaussian_blur_def(&photo, &mut soft, Size::default(), 4.0).unwrap();
        imgproc::blur_def(&photo, &mut shaken, shake).unwrap();
        assert_eq!(flaw(&resized(&photo, 64, 64)), Some(Flaw::TooSmall));
        assert_eq!(flaw(&soft), Some(Flaw::Blurred));
        shakes_noticed += usize::from(flaw(&shaken) == Some(Flaw::Blurred));
    }
    assert!(shakes_noticed >= 8, "{shakes_noticed} of 10");
    // What the detector takes for faces here are the backs and sides of heads.
    let (frames, _) = footage::clip(&footage::data("clips/scenes/backs-turned.mp4"));
    let mut flaws = Vec::new();
    for mut picture in frames.step_by(6).map(|frame| raw(&frame)) {
        for face in vision.detect(&mut picture).unwrap() {
            flaws.push(vision.look(&mut picture, &face, PIXELS, Effort::Video).unwrap().quality.flaw);
        }
    }
    assert!(flaws.contains(&Some(Flaw::TurnedAway)) && !flaws.contains(&None), "{flaws:?}");
}

#[test]
#[ignore = "needs ../shared"]
fn ordinary_photos_can_be_enrolled() {
    let mut vision = vision();
    let stills = |folder| footage::photos(folder).concat().iter().map(|path| open(path)).collect::<Vec<_>>();
    let frames = footage::signers().concat().into_iter().flat_map(|clip| footage::clip(&clip).0.step_by(15));
    for pictures in [stills("lfw/enroll"), stills("att"), frames.map(|frame| jpeg(&frame)).collect()] {
        let (count, mut flawed) = (pictures.len(), 0);
        for mut picture in pictures {
            let face = Choice::Center.pick(&vision.detect(&mut picture).unwrap(), &picture).unwrap();
            let quality = vision.look(&mut picture, &face, PIXELS, Effort::Video).unwrap().quality;
            assert!(quality.judgeable);
            flawed += usize::from(quality.flaw.is_some());
        }
        println!("{flawed} of {count} have a flaw");
        assert!(flawed * 100 <= count, "{flawed} of {count}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn int8_embeddings_match_f32() {
    // MobileFaceNet has a form in int8 only on x86-64.
    for mut vision in [fallback::vision()].into_iter().chain(cfg!(target_arch = "x86_64").then(vision)) {
        // ResNet-29's ranges were fitted on other photos than these.
        let cosine = |person: &Vec<std::path::PathBuf>| {
            let mut picture = open(&person[0]);
            let face = Choice::Center.pick(&vision.detect(&mut picture).unwrap(), &picture).unwrap();
            let chip = vision.chip(&mut picture, &face).unwrap();
            vision.embed(&chip, Precision::Int8).unwrap().dot(&vision.embed(&chip, Precision::F32).unwrap())
        };
        let cosines: Array1<f32> = footage::photos("lfw/probes").iter().map(cosine).collect();
        let (mean, least) = (cosines.mean().unwrap(), cosines.iter().copied().fold(1.0, f32::min));
        println!("{} faces: mean cosine {mean}, least {least}", cosines.len());
        assert!(mean > 0.999 && mean < 0.99999 && least > 0.995, "mean {mean}, least {least}");
    }
}

#[test]
#[ignore = "needs ../shared"]
fn a_stored_crop_gives_the_same_features_again() {
    // One pass of MobileFaceNet rests on one set of the detector's landmarks, which the crop's edges move.
    // A stored crop is always looked at as a still.
    for (mut vision, effort, least) in [
        (fallback::vision(), Effort::Video, 0.99),
        (vision(), Effort::Still, 1.0 - 0.01 * MOBILEFACENET_SPREAD),
    ] {
        for (photo, side) in portraits(3).iter().zip([140, PORTRAIT_SIDE, 1500]) {
            let mut picture = jpeg(&pasted(wall(1600, 1600), &resized(photo, side, side), [side / 2, 800]));
            let (face, _) = only_face(&mut vision, &mut picture);
            let look = vision.look(&mut picture, &face, Extractor::Embedding, effort).unwrap();
            let crop = Crop::cut(&mut picture, &face).unwrap();
            let again = vision.look(&mut crop.open().unwrap(), &crop.detection, Extractor::Embedding, effort);
            let cosine = again.unwrap().features.dot(&look.features);
            assert!(cosine > least, "{cosine} at {side} pixels");
            assert!(crop.image.len() < 100_000);
        }
    }
}

#[test]
#[ignore = "needs ../shared"]
fn a_face_that_the_client_cropped_needs_no_detection() {
    with_each_network(|mut vision, likeness| {
        for person in footage::photos("att").iter().take(10) {
            let mut picture = open(&person[0]);
            let whole = Detection::whole(&picture);
            let embedded = vision.look(&mut picture, &whole, Extractor::Embedding, Effort::Video).unwrap();
            assert!(likeness(&embedded.features, &features(&mut vision, open(&person[0]))) > 0.99);

            let grey =
                opencv::imgcodecs::imread(person[0].to_str().unwrap(), opencv::imgcodecs::IMREAD_GRAYSCALE);
            let as_in_the_paper = pixels::features(&grey.unwrap(), pixels::GALLERY_SIZE, false).unwrap();
            let crop = Crop::cut(&mut picture, &whole).unwrap();
            for (mut picture, face) in [(picture, whole), (crop.open().unwrap(), crop.detection)] {
                let look = vision.look(&mut picture, &face, PIXELS, Effort::Still).unwrap();
                assert_eq!((look.features, look.quality.flaw), (as_in_the_paper.clone(), None));
            }
        }
    });
}

#[test]
fn blank_and_oddly_shaped_pictures_hold_no_usable_face() {
    let mut vision = vision();
    for (width, height) in [(1, 1), (2, 700), (5000, 3), (33, 31), (640, 480)] {
        for mut picture in [jpeg(&wall(width, height)), raw(&wall(width, height))] {
            assert_eq!(vision.detect(&mut picture).unwrap(), []);
            let whole = Detection::whole(&picture);
            for extractor in [Extractor::Embedding, PIXELS] {
                let look = vision.look(&mut picture, &whole, extractor, Effort::Video).unwrap();
                assert!(!look.quality.judgeable, "{extractor} at {width}x{height}");
            }
        }
    }
}
