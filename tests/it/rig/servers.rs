//! MediaMTX and Mosquitto, which `scripts/setup.sh ci` installs.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::Process;
use super::process::output_of;
use super::video::ffmpeg;
use crate::support::{eventually, free_port};

/// The password of both servers, and how a URL spells it. Its start is the same in both.
pub const PASSWORD: &str = "hunter2@#";
pub const PASSWORD_IN_URL: &str = "hunter2%40%23";
pub const PASSWORD_START: &str = "hunter2";

/// An RTSP server that plays video files in a loop, for a viewer with the password.
pub struct Rtsp {
    port: u16,
    folder: TempDir,
    clips: Vec<PathBuf>,
    processes: Vec<Process>,
}

impl Rtsp {
    /// Serves each of `clips` under the stem of its name.
    pub async fn start(clips: &[PathBuf]) -> Self {
        let (port, folder) = (free_port(), TempDir::new().unwrap());
        let settings = format!(
            "{{rtspAddress: '127.0.0.1:{port}', rtspTransports: [tcp], rtmp: false, hls: false, webrtc: false, \
             srt: false, readTimeout: 60s, paths: {{all_others: }}, authInternalUsers: [{{user: any, permissions: [{{action: publish}}]}}, \
             {{user: viewer, pass: '{PASSWORD}', permissions: [{{action: read}}]}}]}}"
        );
        std::fs::write(folder.path().join("mediamtx.yml"), settings).unwrap();
        let mut server = Self { port, folder, clips: clips.to_vec(), processes: Vec::new() };
        server.restart().await;
        server
    }

    /// Kills the server if it runs, and starts it.
    pub async fn restart(&mut self) {
        self.processes.clear();
        self.processes =
            run_mediamtx(self.folder.path(), self.port, &self.clips, "-rtsp_transport tcp").await;
    }

    /// Stops the first clip's video, and leaves its viewers connected.
    pub fn freeze(&self) {
        self.processes[0].signal(libc::SIGSTOP);
    }

    pub fn url(&self, stem: &str) -> String {
        format!("rtsp://viewer:{PASSWORD_IN_URL}@127.0.0.1:{}/{stem}", self.port)
    }
}

/// Starts MediaMTX with the settings in `folder`, and plays each clip to its RTSP `port` in a loop, under
/// the stem of its name. The server is the last of the processes.
pub async fn run_mediamtx(folder: &Path, port: u16, clips: &[PathBuf], options: &str) -> Vec<Process> {
    let mut server = Process::start(Command::new("mediamtx").arg("mediamtx.yml").current_dir(folder));
    server.line(&["listener opened"]).await;
    let mut processes = Vec::new();
    for clip in clips {
        let url = format!("rtsp://127.0.0.1:{port}/{}", clip.file_stem().unwrap().display());
        let mut publish = ffmpeg();
        publish.args(["-re", "-stream_loop", "-1", "-i"]).arg(clip).args(["-c", "copy", "-f", "rtsp"]);
        processes.push(Process::start(publish.args(options.split(' ')).arg(url)));
        server.line(&["is publishing"]).await;
    }
    processes.push(server);
    processes
}

/// An MQTT broker that wants the password, with one plain port and one for TLS.
pub struct Broker {
    ports: [u16; 2],
    folder: TempDir,
    process: Option<Process>,
}

impl Broker {
    pub async fn start() -> Self {
        let (ports @ [plain, tls], folder) = ([free_port(), free_port()], TempDir::new().unwrap());
        let run = |line: &str| {
            let (program, arguments) = line.split_once(' ').unwrap();
            output_of(Command::new(program).args(arguments.split(' ')).current_dir(&folder))
        };
        run(&format!("mosquitto_passwd -c -b passwords rlrc {PASSWORD}"));
        run("openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=broker \
             -addext subjectAltName=IP:127.0.0.1");
        // Started as root, Mosquitto would become a user who cannot read this folder.
        let settings = format!(
            "user root\npassword_file passwords\nlistener {plain} 127.0.0.1\n\
             listener {tls} 127.0.0.1\ncertfile cert.pem\nkeyfile key.pem\n"
        );
        std::fs::write(folder.path().join("mosquitto.conf"), settings).unwrap();
        let mut broker = Self { ports, folder, process: None };
        broker.restart().await;
        broker
    }

    pub fn stop(&mut self) {
        self.process = None;
    }

    /// Kills the broker if it runs, and starts it with nothing retained.
    pub async fn restart(&mut self) {
        self.stop();
        let mut command = Command::new("mosquitto");
        self.process = Some(Process::start(command.args(["-c", "mosquitto.conf"]).current_dir(&self.folder)));
        let connect = async || std::net::TcpStream::connect(("127.0.0.1", self.ports[1])).ok();
        eventually("the broker listens", connect).await;
    }

    pub fn url(&self, scheme: &str) -> String {
        format!("{scheme}://rlrc:{PASSWORD_IN_URL}@127.0.0.1:{}", self.ports[usize::from(scheme == "mqtts")])
    }

    /// The port without TLS.
    pub fn port(&self) -> u16 {
        self.ports[0]
    }

    pub fn certificate(&self) -> PathBuf {
        self.folder.path().join("cert.pem")
    }

    /// A stock subscriber to every topic, which prints "TOPIC PAYLOAD".
    pub fn subscriber(&self, flags: &[&str]) -> Process {
        Process::start(self.client("mosquitto_sub").args(["-v", "-t", "#"]).args(flags))
    }

    /// Publishes one message with the stock client.
    pub fn publish(&self, topic: &str, payload: &str, flags: &[&str]) {
        output_of(self.client("mosquitto_pub").args(["-t", topic, "-m", payload]).args(flags));
    }

    fn client(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.args(["-h", "127.0.0.1", "-p", &self.ports[0].to_string(), "-u", "rlrc", "-P", PASSWORD]);
        command
    }

    /// Every retained message.
    pub async fn retained(&self) -> String {
        let mut subscriber = self.subscriber(&["--retained-only", "-W", "1"]);
        subscriber.ended().await;
        subscriber.printed()
    }
}
