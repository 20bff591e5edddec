//! YuNet in bytes against ONNX Runtime in f32, with every instruction set that this processor has.

use std::path::{Path, PathBuf};

use ndarray::{Array2, ArrayView1, ArrayView2, ArrayView3, Axis};
use opencv::core::{self, Mat, MatTraitConst};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::folders;
use crate::models::{DEFAULT_PACK, Pack};
use crate::vision::detect::yunet::FEED;
use crate::vision::runtime::Runtime;
use crate::vision::{Picture, Rotation, Source, View};

const PHOTOS: usize = 300;
const CHANNELS: usize = 16;

/// The ranges were measured on none of these.
fn photos() -> Vec<PathBuf> {
    let data = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data");
    let sets = ["cfp/probes", "cfp/profiles", "masks/probes", "lfw/probes"];
    let people = sets.iter().flat_map(|set| folders::people(&data.join(set)).unwrap());
    people.flat_map(|person| folders::files(&person.folder).unwrap()).collect()
}

/// The photo at any size, and anything from dark to overexposed.
fn varied(photo: &Path, random: &mut StdRng) -> View {
    let source = Source::Encoded(std::fs::read(photo).unwrap().into());
    let mut picture = Picture::open(source, Rotation::None).unwrap();
    let (whole, mut image) = (picture.bounds(), Mat::default());
    let view = picture.view(&whole, random.random_range(4.5f32..8.5).exp2() / whole.size()).unwrap();
    view.image.convert_to(&mut image, core::CV_8U, random.random_range(-2.5f64..1.0).exp2(), 0.0).unwrap();
    View { image, ..view }
}

/// All of the outputs, with a row for each cell.
fn cells<'a>(heads: impl Iterator<Item = ArrayView3<'a, f32>>) -> Array2<f32> {
    let values = Vec::from_iter(heads.flatten().copied());
    ArrayView2::from_shape((values.len() / CHANNELS, CHANNELS), &values).unwrap().to_owned()
}

fn confidence(cell: ArrayView1<f32>) -> f32 {
    ((1.0 + (-cell[0]).exp()) * (1.0 + (-cell[1]).exp())).sqrt().recip()
}

#[test]
#[ignore = "needs YuNet and the photos from ../shared"]
fn confidences_and_landmarks_agree_with_onnx_runtime() {
    let models = std::env::var("RLRC_MODELS_DIR").expect("`make test` sets RLRC_MODELS_DIR");
    let pack = Pack::open(&Path::new(&models).join(DEFAULT_PACK)).unwrap();
    let (file, photos) = (pack.detector().unwrap().1, photos());
    let (model, ranges) = ChannelRanges::shipped_for(&file).unwrap().expect("the ranges are this detector's");
    let mut reference = Runtime::load(&pack).unwrap().open(&file).unwrap();
    for instructions in Instructions::available() {
        let mut network = ByteCnn::with(instructions, &model.graph, &ranges).expect("the graph is supported");
        let (mut random, mut errors) = (StdRng::seed_from_u64(1), Array2::zeros((0, 2)));
        for _ in 0..PHOTOS {
            let view = varied(photos.choose(&mut random).unwrap(), &mut random);
            let outputs = reference.run(&view, FEED).unwrap();
            let exact = cells((0..3).map(|index| {
                let (shape, values) = outputs[index].try_extract_tensor::<f32>().unwrap();
                let head = ArrayView3::from_shape([1, 2, 3].map(|axis| shape[axis] as usize), values);
                head.unwrap().permuted_axes([1, 2, 0])
            }));
            let ours = cells(network.run(view.pixels(), view.sides()[0]).iter().map(|head| head.view()));
            assert_eq!(ours.dim(), exact.dim());
            let pairs = exact.outer_iter().zip(ours.outer_iter());
            let (face, found) = pairs.max_by(|a, b| confidence(a.0).total_cmp(&confidence(b.0))).unwrap();
            if confidence(face) > 0.6 {
                let surest = ours.outer_iter().map(confidence).fold(0.0, f32::max);
                let shift = (&found - &face).slice(ndarray::s![6..]).abs().mean().unwrap() / face[4].exp();
                errors.push_row(ndarray::aview1(&[(surest - confidence(face)).abs(), shift])).unwrap();
            }
        }
        let (mean, worst) =
            (errors.mean_axis(Axis(0)).unwrap(), errors.fold_axis(Axis(0), 0f32, |a, &b| a.max(b)));
        println!(
            "{instructions:?}, {} faces: confidence and landmarks off by {mean:.4}, at most {worst:.4}",
            errors.nrows()
        );
        assert!(errors.nrows() > PHOTOS * 3 / 4);
        assert!(mean.iter().all(|&error| error < 0.01) && worst.iter().all(|&error| error < 0.08));
    }
}
