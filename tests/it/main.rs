//! Tests that drive the real program over real sockets.

mod access;
mod accuracy;
mod cameras;
mod commands;
mod console;
mod deploy;
mod dlib;
mod durability;
mod eval;
mod galleries;
mod identities;
mod integrations;
mod layers;
mod limits;
mod packs;
mod replicas;
mod rig;
mod sightings;
mod signers;
mod stills;
mod strangers;
mod streams;
mod support;
mod tls;
mod tracking;
mod video;
