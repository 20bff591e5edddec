//! MediaMTX with any of its protocols, playing one clip in a loop for a viewer with the password.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::Process;
use super::certificate::SelfSigned;
use super::servers::{PASSWORD_START, run_mediamtx};
use crate::support::free_port;

pub struct MediaServer {
    ports: BTreeMap<&'static str, u16>,
    clip: PathBuf,
    processes: Vec<Process>,
    folder: TempDir,
}

impl MediaServer {
    /// Serves `clip` under the stem of its name. `settings` are more of the server's, each followed by a comma.
    pub async fn start(clip: &Path, own: &SelfSigned, settings: &str) -> Self {
        let mut ports =
            BTreeMap::from(["rtsp", "rtsps", "rtmp", "rtmps", "hls"].map(|name| (name, free_port())));
        // RTP takes an even port, and its reports the next.
        let is_free = |port| std::net::UdpSocket::bind(("127.0.0.1", port)).is_ok();
        let mut pairs = std::iter::repeat_with(|| free_port() & !3);
        let first = pairs.find(|&port| (port..=port + 3).all(is_free)).unwrap();
        ports.extend(["rtp", "rtcp", "srtp", "srtcp"].into_iter().zip(first..));
        let addresses = String::from_iter(
            ports.iter().map(|(name, port)| format!("{name}Address: '127.0.0.1:{port}', ")),
        );
        let tls = ["rtsp", "rtmp"].map(|name| {
            format!(
                "{name}Encryption: optional, {name}ServerCert: {}, {name}ServerKey: {}, ",
                own.certificate, own.key
            )
        });
        let settings = format!(
            "{{{addresses}{}{settings} hlsAlwaysRemux: true, webrtc: false, srt: false, paths: {{all_others: }}, \
             authInternalUsers: [{{user: any, permissions: [{{action: publish}}]}}, \
             {{user: viewer, pass: {PASSWORD_START}, permissions: [{{action: read}}]}}]}}",
            tls.concat()
        );
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("mediamtx.yml"), settings).unwrap();
        let mut server = Self { ports, clip: clip.to_owned(), processes: Vec::new(), folder };
        server.restart().await;
        server
    }

    pub fn stop(&mut self) {
        self.processes.clear();
    }

    /// Kills the server if it runs, and starts it on the same ports.
    pub async fn restart(&mut self) {
        self.stop();
        let clips = std::slice::from_ref(&self.clip);
        self.processes = run_mediamtx(self.folder.path(), self.port("rtsp"), clips, "-pkt_size 1200").await;
    }

    pub fn port(&self, protocol: &str) -> u16 {
        self.ports[protocol]
    }

    /// The URL of the clip whose stem is `door`.
    pub fn url(&self, protocol: &str) -> String {
        let host = format!("127.0.0.1:{}", self.port(protocol));
        match protocol {
            "hls" => format!("http://viewer:{PASSWORD_START}@{host}/door/index.m3u8"),
            "rtmp" | "rtmps" => format!("{protocol}://{host}/door?user=viewer&pass={PASSWORD_START}"),
            _ => format!("{protocol}://viewer:{PASSWORD_START}@{host}/door"),
        }
    }
}
