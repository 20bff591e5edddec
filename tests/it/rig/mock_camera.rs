//! A camera's server that answers as a test tells it to. Requests of HTTP and of RTSP look alike.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tokio_rustls::rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::certificate::SelfSigned;

pub struct MockCamera {
    /// The host and port.
    pub host: String,
    requests: Arc<Mutex<Vec<Request>>>,
    closed: Arc<AtomicBool>,
}

/// A request's first line and headers.
#[derive(Clone)]
pub struct Request(Vec<String>);

impl MockCamera {
    /// Serves on threads of its own, with TLS if it is given a certificate.
    pub fn start(
        tls: Option<&SelfSigned>,
        answer: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let camera = Self { host, requests: Arc::default(), closed: Arc::default() };
        let (requests, closed, config) =
            (camera.requests.clone(), camera.closed.clone(), tls.map(server_config));
        let answer = Arc::new(move |request: &Request| {
            requests.lock().push(request.clone());
            answer(request)
        });
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !closed.load(Ordering::SeqCst)) {
                let (answer, config) = (answer.clone(), config.clone());
                std::thread::spawn(move || match config {
                    Some(config) => {
                        serve(StreamOwned::new(ServerConnection::new(config).unwrap(), socket), &*answer)
                    }
                    None => serve(socket, &*answer),
                });
            }
        });
        camera
    }

    /// Serves the files of `folder`.
    pub fn of_folder(tls: Option<&SelfSigned>, folder: &Path) -> Self {
        let folder = folder.to_owned();
        Self::start(tls, move |request| match std::fs::read(folder.join(&request.target()[1..])) {
            Ok(file) => {
                match request.header("Range").and_then(|range| range["bytes=".len()..].split_once('-')) {
                    Some((first, last)) => request.reply(
                        "206 Partial",
                        &[],
                        &file[first.parse::<usize>().unwrap()..=last.parse().unwrap()],
                    ),
                    None => request.reply("200 OK", &[], &file),
                }
            }
            Err(_) => request.reply("404 Not Found", &[], b""),
        })
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().clone()
    }

    /// How many requests carried a login.
    pub fn logins(&self) -> usize {
        self.requests().iter().filter(|request| request.header("Authorization").is_some()).count()
    }
}

impl Drop for MockCamera {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::SeqCst);
        _ = TcpStream::connect(&self.host);
    }
}

impl Request {
    pub fn target(&self) -> &str {
        self.0[0].split(' ').nth(1).unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.0.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    /// A response in the request's own protocol.
    pub fn reply(&self, status: &str, headers: &[&str], body: &[u8]) -> Vec<u8> {
        let mut lines = vec![format!("{} {status}", self.0[0].rsplit(' ').next().unwrap())];
        lines.extend(self.header("CSeq").map(|number| format!("CSeq: {number}")));
        lines.extend(headers.iter().map(ToString::to_string));
        [format!("{}\r\nContent-Length: {}\r\n\r\n", lines.join("\r\n"), body.len()).as_bytes(), body]
            .concat()
    }

    /// A refusal that asks for a login.
    pub fn challenge(&self, challenge: &str) -> Vec<u8> {
        self.reply("401 Unauthorized", &[&format!("WWW-Authenticate: {challenge}")], b"")
    }
}

fn server_config(own: &SelfSigned) -> Arc<ServerConfig> {
    let identity = rlrc::tls::read_identity(own.certificate.as_ref(), own.key.as_ref()).unwrap();
    let builder =
        ServerConfig::builder_with_provider(rlrc::tls::provider()).with_safe_default_protocol_versions();
    Arc::new(builder.unwrap().with_no_client_auth().with_cert_resolver(identity))
}

fn serve(socket: impl Read + Write, answer: &dyn Fn(&Request) -> Vec<u8>) -> io::Result<()> {
    let mut socket = BufReader::new(socket);
    loop {
        let head =
            Vec::from_iter(socket.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
        if head.is_empty() {
            return Ok(());
        }
        socket.get_mut().write_all(&answer(&Request(head)))?;
        socket.get_mut().flush()?;
    }
}
