//! Cameras: the list of them with their states, and those that the daemon runs itself.
//!
//! A camera either streams from a client, or is *managed*: stored in the database, and read by the daemon.
//!
//! | Module | Its job |
//! |---|---|
//! | `registry`, `entry`, `status` | What is known of each camera of either kind, for lists and metrics |
//! | `settings`, `admin`, `trial` | A managed camera as it is stored; changing it; testing it |
//! | `supervisor`, `runner`, `reader` | Starting and stopping managed cameras; one of them at work; its thread |
//! | `sharing`, `placement` | Which replica runs which |

mod admin;
mod entry;
mod gauges;
mod placement;
mod rate;
mod reader;
mod registry;
mod runner;
mod settings;
mod sharing;
mod status;
mod supervisor;
mod trial;

pub(super) use admin::keep_cameras;
pub use admin::{CameraAdmin, CameraWithGallery, parse_id};
pub use entry::Preview;
pub(super) use entry::{CameraLease, Sender};
pub use registry::{CameraReport, Cameras};
pub use settings::{CameraEdit, CameraSettings, ManagedCamera, ManagedCameras};
pub use status::{CameraFault, CameraState, CameraStatus, Problem};
pub use trial::TestPicture;
