//! ONNX Runtime, set up to run each network on the calling thread.

use std::path::Path;
use std::ptr::null_mut;

use ort::environment::Environment;
use ort::session::builder::{GraphOptimizationLevel, SessionBuilder};
use ort::session::{Session, SessionOutputs};
use ort::value::TensorRef;
use parking_lot::Mutex;

use super::error::Result;
use super::{View, VisionError};
use crate::models::{Channels, Pack};

/// A process can make only one environment, so it is kept for good.
static ENVIRONMENT: Mutex<Option<Environment>> = Mutex::new(None);

/// The loaded library.
#[derive(Clone)]
pub(super) struct Runtime(Environment);

impl Runtime {
    /// Loads the pack's library, unless one is loaded already.
    pub fn load(pack: &Pack) -> Result<Self> {
        let mut loaded = ENVIRONMENT.lock();
        if let Some(environment) = &*loaded {
            return Ok(Self(environment.clone()));
        }
        let builder =
            ort::init_from(pack.runtime()?).map_err(|error| VisionError::Runtime(error.to_string()))?;
        Ok(Self(loaded.insert(builder.with_telemetry(false).build()?).clone()))
    }

    pub fn open(&self, graph: &Path) -> Result<Network> {
        Ok(Network::new(self.builder()?.commit_from_file(graph)?))
    }

    pub fn parse(&self, graph: &[u8]) -> Result<Network> {
        Ok(Network::new(self.builder()?.commit_from_memory(graph)?))
    }

    fn builder(&self) -> Result<SessionBuilder> {
        Ok(Session::builder(&self.0)?
            .with_optimization_level(GraphOptimizationLevel::All)?
            .with_intra_threads(1)?
            .with_inter_threads(1)?
            // A memory pattern is cached for every input size ever seen.
            .with_memory_pattern(false)?
            // Keeps the weights out of the arena, which grows by doubling and never shrinks.
            .with_device_allocated_initializers()?
            // Without VNNI, x86 sums pairs of int8 products in 16 bits, which saturates. This picks exact kernels there.
            .with_precise_qmm()?)
    }
}

/// How pixels become a network's input: `(pixel - mean) / std`, one plane a colour.
#[derive(Clone, Copy)]
pub(super) struct InputFormat {
    pub channels: Channels,
    pub mean: f32,
    pub std: f32,
    /// Each side is padded with zeros to a multiple of this.
    pub multiple: usize,
}

impl InputFormat {
    /// Where each of the network's colours lies in a view's pixel.
    pub fn order(self) -> [usize; 3] {
        if self.channels == Channels::Bgr { [0, 1, 2] } else { [2, 1, 0] }
    }
}

/// A network with one image as its input.
pub(super) struct Network {
    session: Session,
    input: Vec<f32>,
}

impl Network {
    fn new(session: Session) -> Self {
        release_freed_memory();
        Self { session, input: Vec::new() }
    }

    pub fn run(&mut self, view: &View, feed: InputFormat) -> Result<SessionOutputs<'_>> {
        let [columns, _] = view.sides();
        let [width, height] = view.sides().map(|side| side.next_multiple_of(feed.multiple));
        self.input.clear();
        self.input.resize(3 * width * height, 0.0);
        let gain = feed.std.recip();
        for (plane, channel) in self.input.chunks_exact_mut(width * height).zip(feed.order()) {
            for (row, pixels) in plane.chunks_exact_mut(width).zip(view.pixels().chunks_exact(columns)) {
                for (value, pixel) in row.iter_mut().zip(pixels) {
                    *value = (f32::from(pixel[channel]) - feed.mean) * gain;
                }
            }
        }
        let input = TensorRef::from_array_view(([1, 3, height, width], &self.input[..]))?;
        Ok(self.session.run(ort::inputs![input])?)
    }
}

/// Loading a network makes and frees several copies of its weights. jemalloc would keep those pages for some
/// seconds, during which the next network's copies add to the process's peak.
pub(super) fn release_freed_memory() {
    // 4096 is jemalloc's index for all arenas.
    let command = c"arena.4096.purge";
    // SAFETY: the command reads and writes no values, and only returns free pages to the system.
    unsafe { tikv_jemalloc_sys::mallctl(command.as_ptr(), null_mut(), null_mut(), null_mut(), 0) };
}
