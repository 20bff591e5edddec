//! The layers against ONNX Runtime, with every instruction set that this processor has.

use ndarray::Array1;
use opencv::core::{self, Mat, MatTraitManual, Scalar};
use proptest::prelude::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::classify::unit;
use crate::models::onnx::{Model, Port};
use crate::models::{Channels, DEFAULT_PACK, LIVENESS_SIDE, Pack};
use crate::vision::runtime::{InputFormat, Runtime};
use crate::vision::{Bounds, View};

const FEED: InputFormat = InputFormat { channels: Channels::Bgr, mean: 0.0, std: 1.0, multiple: 1 };

fn pack() -> Pack {
    let models = std::env::var("RLRC_MODELS_DIR").expect("`make test` sets RLRC_MODELS_DIR");
    Pack::open(&std::path::Path::new(&models).join(DEFAULT_PACK)).unwrap()
}

fn noise([columns, rows]: [usize; 2], levels: std::ops::RangeInclusive<u8>, random: &mut StdRng) -> View {
    let mut image =
        Mat::new_rows_cols_with_default(rows as i32, columns as i32, core::CV_8UC3, Scalar::default())
            .unwrap();
    image.data_bytes_mut().unwrap().fill_with(|| random.random_range(levels.clone()));
    View { image, area: Bounds::default() }
}

/// ONNX Runtime's output, and ours with each instruction set.
fn outputs(model: &Model, view: &View, precision: Precision) -> (Array1<f32>, Vec<Array1<f32>>) {
    let mut reference = Runtime::load(&pack()).unwrap().parse(&model.to_bytes()).unwrap();
    let expected = reference.run(view, FEED).unwrap()[0].try_extract_tensor::<f32>().unwrap().1.to_vec();
    let ours = Instructions::available().map(|instructions| {
        let network = FloatCnn::with(instructions, &model.graph, precision).expect("the graph is supported");
        Array1::from(network.run(view.sides(), |input| {
            input.iter_mut().zip(view.pixels()).for_each(|(values, pixel)| *values = pixel.map(f32::from));
        }))
    });
    (expected.into(), ours.collect())
}

/// Builds a network of MobileFaceNet's form, whose weights are random bytes.
struct Builder {
    graph: Graph,
    random: StdRng,
}

impl Builder {
    fn constant(&mut self, shape: &[usize]) -> String {
        let values = (0..shape.iter().product()).map(|_| f32::from(self.random.random::<i8>()) / 256.0);
        let (values, name) = (Vec::from_iter(values), format!("constant {}", self.graph.constants.len()));
        self.graph.constant(&name, shape, &values)
    }

    fn apply(&mut self, operator: &str, inputs: &[&str], lists: &[(&str, &[usize])]) -> String {
        self.graph.apply(operator, inputs, &format!("value {}", self.graph.nodes.len()), lists)
    }

    fn convolution(&mut self, input: &str, [outputs, seen, side]: [usize; 3], stride: usize) -> String {
        let (weights, biases) = (self.constant(&[outputs, seen, side, side]), self.constant(&[outputs]));
        let geometry = [("strides", &[stride; 2][..]), ("pads", &[side / 2; 4])];
        let sum = self.apply("Conv", &[input, &weights, &biases], &geometry);
        self.graph.nodes.last_mut().unwrap().set("group", if seen == 1 { outputs } else { 1 });
        let slopes = self.constant(&[outputs, 1, 1]);
        self.apply("PRelu", &[&sum, &slopes], &[])
    }

    fn finish(mut self, [columns, rows]: [usize; 2], [wide, narrow]: [usize; 2], stride: usize) -> Model {
        let stem = self.convolution("input", [wide, 3, 3], 2);
        let filtered = self.convolution(&stem, [wide, 1, 3], stride);
        let reduced = self.convolution(&filtered, [narrow, wide, 1], 1);
        let restored = self.convolution(&reduced, [wide, narrow, 1], 1);
        let sum = self.apply("Add", &[&filtered, &restored], &[]);
        let flat = self.apply("Flatten", &[&sum], &[]);
        let depth = wide * columns.div_ceil(2 * stride) * rows.div_ceil(2 * stride);
        let (weights, biases) = (self.constant(&[48, depth]), self.constant(&[48]));
        let output = self.apply("Gemm", &[&flat, &weights, &biases], &[]);
        self.graph.nodes.last_mut().unwrap().set("transB", 1);
        self.graph.inputs = vec![Port::new("input", &[1, 3, rows, columns].map(Some))];
        self.graph.outputs = vec![Port::new(&output, &[1, 48].map(Some))];
        Model::new(self.graph)
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..Default::default()
    })]

    #[test]
    fn networks_of_any_size_agree_with_onnx_runtime(
        sides in [1usize..40, 1usize..40],
        lines in [1usize..5, 1usize..5],
        stride in 1usize..3,
        seed: u64,
    ) {
        let mut random = StdRng::seed_from_u64(seed);
        let view = noise(sides, 0..=255, &mut random);
        let builder = Builder { graph: Graph { name: "test".into(), ..Graph::default() }, random };
        let model = builder.finish(sides, lines.map(|lines| lines * tensor::LINE), stride);
        for (precision, allowed) in [(Precision::F32, 1e-5), (Precision::Int8, 0.05)] {
            let (expected, ours) = outputs(&model, &view, precision);
            for found in ours {
                let error = (&found - &expected).pow2().sum().sqrt() / expected.dot(&unit(expected.clone()));
                prop_assert!(error < allowed, "{precision:?}: {error}");
                prop_assert!(precision == Precision::F32 || error > 1e-5, "bytes were not used");
            }
        }
    }
}

#[test]
#[ignore = "needs the liveness networks from ../shared"]
fn the_liveness_networks_agree_with_onnx_runtime() {
    let (mut random, mut doubtful) = (StdRng::seed_from_u64(1), 0);
    for network in pack().liveness().unwrap().unwrap().networks {
        let model = Model::read(&network.file).unwrap();
        for levels in [0..=255, 0..=30, 100..=140, 120..=124, 200..=255] {
            let (expected, ours) =
                outputs(&model, &noise([LIVENESS_SIDE; 2], levels, &mut random), Precision::F32);
            doubtful += usize::from(expected.iter().all(|&probability| probability < 0.999));
            for found in ours {
                assert!(
                    (found.ln() - expected.ln()).iter().all(|error| error.abs() < 1e-3),
                    "{found} {expected}"
                );
            }
        }
    }
    assert!(doubtful > 0, "only certain answers were compared");
}
