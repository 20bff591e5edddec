//! Self-signed certificates for servers.

use std::process::Command;

use tempfile::TempDir;

use super::process::output_of;
use crate::support::text;

/// A certificate and its key, with OpenSSL's defaults but for `options`.
pub struct SelfSigned {
    pub certificate: String,
    pub key: String,
    _folder: TempDir,
}

impl SelfSigned {
    pub fn new(options: &str) -> Self {
        let line =
            format!("openssl req -x509 -newkey rsa:2048 -nodes -keyout server.key -out server.pem {options}");
        Self::by_command(&line)
    }

    pub fn by_command(line: &str) -> Self {
        let folder = TempDir::new().unwrap();
        output_of(Command::new("sh").args(["-c", line]).current_dir(&folder));
        let [certificate, key] =
            ["server.pem", "server.key"].map(|name| text(&folder.path().join(name)).into());
        Self { certificate, key, _folder: folder }
    }
}
