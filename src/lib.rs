//! A face-recognition daemon that classifies by robust linear regression.
//!
//! `docs/architecture.md` follows a frame through these modules.

pub mod access;
pub mod backoff;
mod chores;
pub mod classify;
pub mod cli;
pub mod client;
pub mod eval;
pub mod events;
pub mod folders;
pub mod frigate;
pub mod gallery;
pub mod history;
pub mod id;
pub mod ingest;
pub mod memory;
pub mod models;
pub mod name;
pub mod pipeline;
pub mod proto;
pub mod server;
pub mod service;
pub mod stage;
pub mod store;
pub mod tls;
pub mod vision;
