//! A network that turns a small picture into one vector, for any number of threads.

use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::View;
#[cfg(target_arch = "x86_64")]
use super::cnn::FloatCnn;
use super::error::Result;
use super::runtime::{InputFormat, Network, Runtime};

/// The numbers that a network computes with.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Precision {
    /// Floats, which give the same result everywhere.
    F32,
    /// Bytes where the network and the processor allow, which is faster and nearly the same.
    Int8,
}

pub(super) enum SharedNetwork {
    #[cfg(target_arch = "x86_64")]
    Own(FloatCnn),
    Onnx(SessionPool),
}

impl SharedNetwork {
    /// Any network, on ONNX Runtime. The file is read at the first use.
    pub fn onnx(runtime: &Runtime, file: &Path) -> Self {
        let (runtime, file) = (runtime.clone(), file.to_owned());
        Self::Onnx(SessionPool { runtime, file, idle: Mutex::default(), opening: Mutex::default() })
    }

    /// One of the installer's networks on our own layers, if they can run it on this processor.
    #[cfg(target_arch = "x86_64")]
    pub fn own(file: &Path, precision: Precision) -> Result<Option<Self>> {
        let network = FloatCnn::new(&crate::models::onnx::Model::read(file)?.graph, precision);
        super::runtime::release_freed_memory();
        Ok(network.map(Self::Own))
    }

    #[cfg(not(target_arch = "x86_64"))]
    pub fn own(_: &Path, _: Precision) -> Result<Option<Self>> {
        Ok(None)
    }

    /// Whether it runs on our own layers.
    pub fn is_own(&self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Own(_) => true,
            Self::Onnx(_) => false,
        }
    }

    /// The network's first output.
    pub fn run(&self, view: &View, feed: InputFormat) -> Result<Vec<f32>> {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Own(network) => Ok(network.run(view.sides(), |input| {
                let (order, gain) = (feed.order(), feed.std.recip());
                for (values, pixel) in input.iter_mut().zip(view.pixels()) {
                    *values = order.map(|channel| (f32::from(pixel[channel]) - feed.mean) * gain);
                }
            })),
            Self::Onnx(sessions) => sessions.run(view, feed),
        }
    }
}

/// A session runs on one thread at a time and has its own copy of the weights. So threads borrow them, and
/// there are only as many as have ever been in use at once.
pub(super) struct SessionPool {
    runtime: Runtime,
    file: PathBuf,
    idle: Mutex<Vec<Network>>,
    /// Opening a session briefly takes several times its size, so only one opens at a time.
    opening: Mutex<()>,
}

impl SessionPool {
    fn run(&self, view: &View, feed: InputFormat) -> Result<Vec<f32>> {
        let take_idle = || self.idle.lock().pop().map(Ok);
        let mut network = take_idle().unwrap_or_else(|| {
            let _turn = self.opening.lock();
            take_idle().unwrap_or_else(|| self.runtime.open(&self.file))
        })?;
        let output = network.run(view, feed)?[0].try_extract_tensor::<f32>()?.1.to_vec();
        self.idle.lock().push(network);
        Ok(output)
    }
}
