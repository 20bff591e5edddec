//! The flags by which a command finds the daemon, and what it says when that fails.

use std::path::{Path, PathBuf};

use anyhow::Context;
use tonic::{Code, Status};

use super::output::Format;
use super::paths::DataDir;
use crate::client::{Client, TlsFiles};
use crate::tls;

/// Where the daemon is, and who is calling.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The daemon's gRPC address
    #[arg(long, global = true, value_name = "URL", default_value = "http://127.0.0.1:50051")]
    pub server: String,
    /// The token to call with [default: the admin token in the data folder]
    #[arg(long, global = true)]
    token: Option<String>,
    /// Trust this PEM certificate for an https address, in place of the system's
    #[arg(long, global = true, value_name = "FILE")]
    ca_cert: Option<PathBuf>,
    /// The PEM certificate to show to a daemon that asks for one
    #[arg(long, global = true, value_name = "FILE", requires = "client_key")]
    client_cert: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, global = true, value_name = "FILE", requires = "client_cert")]
    client_key: Option<PathBuf>,
    #[command(flatten)]
    data: DataDir,
}

/// A connection, and the gallery that a command is about.
#[derive(Clone, clap::Args)]
pub struct InGallery {
    /// The gallery to use
    #[arg(long, global = true, value_name = "NAME", default_value = crate::gallery::DEFAULT)]
    pub gallery: String,
    #[command(flatten)]
    pub connection: Connection,
}

/// The arguments of a command whose subcommands `A` each call the daemon and print the answer.
#[derive(clap::Args)]
pub struct Calls<A: clap::Subcommand, P: clap::Args = InGallery> {
    #[command(subcommand)]
    pub action: A,
    #[command(flatten)]
    pub format: Format,
    #[command(flatten)]
    pub place: P,
}

impl Connection {
    /// A client, which connects when first used.
    pub fn client(&self) -> anyhow::Result<Client> {
        let token = match self.token.clone().filter(|token| !token.is_empty()) {
            Some(token) => token,
            None => read(&self.data.admin_token())
                .context("no token: set RLRC_TOKEN, or start `rlrc serve` as this user to create one")?,
        };
        let identity = self.client_cert.clone().zip(self.client_key.clone());
        let tls = TlsFiles { trusted: self.ca_cert.clone(), identity };
        Ok(Client::new(&self.server, &token, tls)?)
    }
}

fn read(path: &Path) -> anyhow::Result<String> {
    std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Whether a call failed because of the one item that it carried, so that other items may succeed.
pub fn concerns_item(status: &Status) -> bool {
    matches!(status.code(), Code::InvalidArgument | Code::ResourceExhausted | Code::Internal)
        && std::error::Error::source(status).is_none()
}

/// An error and its causes on one line, with a gRPC status put in plain words.
pub fn explain(error: &anyhow::Error) -> String {
    let mut parts = Vec::new();
    for cause in error.chain() {
        match cause.downcast_ref::<Status>() {
            None => parts.push(cause.to_string()),
            // A status that the daemon sent has no source.
            Some(status) if cause.source().is_none() => parts.push(super::advice::for_status(status)),
            Some(_) => {
                parts.push(match tls::explain(cause, "--ca-cert") {
                    Some(fault) => format!("cannot connect to the daemon: {fault}"),
                    None => format!(
                        "cannot reach the daemon ({}): is `rlrc serve` running at RLRC_SERVER?",
                        error.root_cause()
                    ),
                });
                break;
            }
        }
    }
    parts.join(": ")
}
