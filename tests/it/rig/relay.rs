//! A TCP relay on loopback, which stands for a load balancer or for a broker's access rules.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

pub struct Relay {
    pub port: u16,
    /// The port that new connections go to. Open ones stay where they are.
    pub target: watch::Sender<u16>,
    /// A connection is closed when its client sends this text.
    pub forbidden: watch::Sender<Option<&'static str>>,
}

impl Relay {
    /// Runs on a thread of its own, so that a test may block while the daemon connects.
    pub fn to(port: u16) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let ((target, targets), (forbidden, rules)) = (watch::channel(port), watch::channel(None));
        let relay = Self { port: listener.local_addr().unwrap().port(), target, forbidden };
        let mut dropped = targets.clone();
        let serve = async move {
            let listener = TcpListener::from_std(listener).unwrap();
            loop {
                tokio::select! {
                    Ok((client, _)) = listener.accept() => drop(tokio::spawn(carry(client, *targets.borrow(), rules.clone()))),
                    _ = dropped.wait_for(|_| false) => break,
                }
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        std::thread::spawn(move || runtime.block_on(serve));
        relay
    }
}

async fn carry(
    mut client: TcpStream,
    port: u16,
    forbidden: watch::Receiver<Option<&'static str>>,
) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), server.split());
    let upstream = async {
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = from_client.read(&mut buffer).await? {
            let sent = &buffer[..length];
            if forbidden.borrow().is_some_and(|text| memchr::memmem::find(sent, text.as_bytes()).is_some()) {
                break;
            }
            to_server.write_all(sent).await?;
        }
        Ok(())
    };
    tokio::select! {
        outcome = upstream => outcome,
        outcome = tokio::io::copy(&mut from_server, &mut to_client) => outcome.map(drop),
    }
}
