//! Calls whose bodies come slowly or never, over gRPC and the JSON API.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use rlrc::proto::LARGEST_UPLOAD;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tonic::{Code, Status};
use tower::ServiceExt;

use crate::support::faces::A;
use crate::support::{Daemon, WAIT_TIMEOUT, eventually};

const IDENTIFY: &str = "rlrc.v1.RecognitionService/Identify";
const LIST_SUBJECTS: &str = "rlrc.v1.GalleryService/ListSubjects";
const TRICKLE_PAUSE: Duration = Duration::from_millis(100);

/// Starts a gRPC call that announces a message of `length` bytes, sends `sent` of them at once, and then
/// one now and then. If `sent` is `None`, it sends nothing at all.
fn slow_grpc_call(
    daemon: &Daemon,
    token: &str,
    method: &str,
    length: usize,
    sent: Option<usize>,
) -> JoinHandle<Code> {
    static ZEROS: [u8; 1 << 16] = [0; 1 << 16];
    let chunks = stream::iter(sent).flat_map(move |sent| {
        let prefix = Bytes::from([&[0][..], &(length as u32).to_be_bytes()].concat());
        let bulk = stream::repeat(Bytes::from_static(&ZEROS)).take(sent / ZEROS.len());
        let trickle = stream::repeat(()).then(|()| sleep(TRICKLE_PAUSE)).map(|()| Bytes::from_static(&[0]));
        stream::iter([prefix]).chain(bulk).chain(trickle)
    });
    let body = Body::from_stream(chunks.chain(stream::pending()).map(Ok::<_, Infallible>));
    let request = http::Request::post(format!("/{method}")).header("content-type", "application/grpc");
    let call =
        daemon.client_as(token).transport().oneshot(request.body(tonic::body::Body::new(body)).unwrap());
    tokio::spawn(async { Status::from_header_map(call.await.unwrap().headers()).unwrap().code() })
}

/// Likewise for the JSON API. Returns once the daemon asks for the body. The task gives the HTTP status.
async fn slow_json_call(daemon: &Daemon, token: &str, method: &str, trickles: bool) -> JoinHandle<String> {
    let host = daemon.http.trim_start_matches("http://");
    let (reader, mut writer) = TcpStream::connect(host).await.unwrap().into_split();
    let head = format!(
        "POST /api/{method} HTTP/1.1\r\nhost: {host}\r\nauthorization: Bearer {token}\r\n\
         content-type: application/json\r\ncontent-length: 100000\r\nexpect: 100-continue\r\n\r\n"
    );
    writer.write_all(head.as_bytes()).await.unwrap();
    let mut lines = BufReader::new(reader).lines();
    let mut next_line =
        async || timeout(WAIT_TIMEOUT, lines.next_line()).await.expect("no answer came").unwrap();
    assert_eq!([next_line().await.unwrap(), next_line().await.unwrap()], ["HTTP/1.1 100 Continue", ""]);
    tokio::spawn(async move {
        loop {
            tokio::select! {
                biased;
                line = lines.next_line() => return line.unwrap().unwrap(),
                () = sleep(TRICKLE_PAUSE), if trickles => drop(writer.write_all(b" ").await),
            }
        }
    })
}

async fn name_in_time(daemon: &Daemon) -> String {
    timeout(WAIT_TIMEOUT, daemon.name_of(A)).await.expect("a photo call is blocked")
}

#[tokio::test]
async fn calls_with_no_body_or_a_trickled_one_block_nobody_and_end_with_their_token() {
    let daemon = Daemon::with(&["--workers", "2"]);
    daemon.enroll("a", A).await;
    let token = daemon.create_token("slow", &["--role", "viewer"]);
    let (mut over_grpc, mut over_json) = (Vec::new(), Vec::new());
    for (method, count) in [(IDENTIFY, 8), (LIST_SUBJECTS, 1)] {
        for trickles in [false, true].repeat(count) {
            over_grpc.push(slow_grpc_call(&daemon, &token, method, 100_000, trickles.then_some(0)));
            over_json.push(slow_json_call(&daemon, &token, method, trickles).await);
        }
    }
    assert_eq!(name_in_time(&daemon).await, "a");
    assert!(!over_grpc.iter().any(JoinHandle::is_finished) && !over_json.iter().any(JoinHandle::is_finished));

    daemon.json(&["tokens", "revoke", "slow"]);
    let endings = async { tokio::join!(join_all(over_grpc), join_all(over_json)) };
    let (codes, statuses) = timeout(WAIT_TIMEOUT, endings).await.expect("a call outlasted its token");
    codes.into_iter().for_each(|code| assert_eq!(code.unwrap(), Code::Unauthenticated));
    statuses.into_iter().for_each(|status| assert_eq!(status.unwrap(), "HTTP/1.1 401 Unauthorized"));
}

#[tokio::test]
async fn large_calls_that_stall_half_way_give_up_their_memory_to_others() {
    let daemon = Daemon::with(&["--workers", "1"]);
    daemon.enroll("a", A).await;
    let allocated = async || daemon.metric("rlrc_allocated_bytes").await.unwrap() as usize;
    let before = allocated().await;
    let stalled =
        [(); 4].map(|()| slow_grpc_call(&daemon, &daemon.token, IDENTIFY, LARGEST_UPLOAD, Some(90 << 20)));
    let is_full = async || (allocated().await > before + (128 << 20)).then_some(());
    eventually("the memory for uploads is full", is_full).await;
    assert_eq!(name_in_time(&daemon).await, "a");

    // One worker has 128 MiB, and one request may go beyond that.
    assert!(allocated().await < before + (128 << 20) + LARGEST_UPLOAD + (16 << 20));
    let (ended, ..) = timeout(WAIT_TIMEOUT, futures_util::future::select_all(stalled)).await.unwrap();
    assert_eq!(ended.unwrap(), Code::DeadlineExceeded);
}
