//! From the frames that a camera sends to pictures, for the daemon and the command line alike.
//!
//! A [`CameraFeed`] or a [`Recording`] gives frames. They wait in an [`Inbox`] until a worker is free, and a [`FrameDecoder`] turns them into
//! pictures in the order in which they were taken.

mod decoder;
mod frame;
mod held;
mod inbox;
mod output;
mod quiet;
mod source;

pub use decoder::FrameDecoder;
pub use frame::{DeliveryMode, FrameBatch, FrameContent, FrameError, FrameStamp};
pub use inbox::Inbox;
pub use output::{DecodedFrame, Outcome};
pub use quiet::Scene;
pub use source::*;
