//! From the frames that a camera sends to pictures, for the daemon and the command line alike.
//!
//! Frames wait in an [`Inbox`] until a worker is free, and a [`FrameDecoder`] turns them into
//! pictures in the order in which they were taken.

mod decoder;
mod frame;
mod inbox;

pub use decoder::{DecodedFrame, FrameDecoder};
pub use frame::{DeliveryMode, FrameBatch, FrameContent, FrameError, FrameStamp};
pub use inbox::Inbox;
