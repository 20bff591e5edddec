//! The other end of the daemon's wires: cameras, brokers and receivers, all on loopback.

pub mod certificate;
pub mod disk;
pub mod frigate;
pub mod media_server;
pub mod mock_camera;
pub mod process;
pub mod receiver;
pub mod relay;
pub mod servers;
pub mod video;

use std::path::{Path, PathBuf};

pub use process::Process;

/// A path in the project.
pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}
