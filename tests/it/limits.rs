//! Requests past each limit, and a long run.

use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use opencv::core::{Mat, Size};
use opencv::imgproc;
use rlrc::ingest::FrameError;
use rlrc::models::Pack;
use rlrc::pipeline::Pool;
use rlrc::proto::{
    CreateSubjectRequest, DeleteSubjectRequest, Delivery, Frame, LARGEST_FRAME, LARGEST_REQUEST,
    LARGEST_UPLOAD, RecognizeRequest,
};
use rlrc::vision::Models;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tonic::Code;

use crate::support::camera::setup;
use crate::support::faces::{self, A, B, C, D, PROBE};
use crate::support::{Camera, Daemon, amount, assert_refused, eventually, provided};

/// A valid header that declares 60,000 x 60,000 pixels.
fn png_bomb() -> Vec<u8> {
    let mut png = faces::encode(&faces::canvas(8, 8, &[]), ".png");
    png[16..24].copy_from_slice(&[60_000u32.to_be_bytes(); 2].concat());
    let mut checksum = flate2::Crc::new();
    checksum.update(&png[12..29]);
    png[29..33].copy_from_slice(&checksum.sum().to_be_bytes());
    png
}

async fn until_streams(daemon: &Daemon, count: f64) {
    eventually("streams end", async || {
        daemon.metric("rlrc_open_streams").await.filter(|&open| open == count)
    })
    .await;
}

#[tokio::test]
async fn under_a_memory_cap_excess_is_refused_while_a_camera_goes_on() {
    use Code::ResourceExhausted;
    let daemon = Daemon::with(&["--workers", "2"]);
    // A cap on address space is stricter than one on resident memory.
    daemon.limit(libc::RLIMIT_AS, 2 << 30);
    daemon.enroll("a", A).await;
    let mut bystander = Camera::open(&daemon.client(), "bystander").await;

    assert_refused(daemon.identify(png_bomb()).await, ResourceExhausted, "60000x60000");
    let mut camera = Camera::open(&daemon.client(), "large").await;
    assert_eq!(camera.show(png_bomb()).await.error.unwrap().code, ResourceExhausted as i32);
    camera.send(vec![0; LARGEST_FRAME + 1]).await;
    assert_refused(Err::<(), _>(camera.ending().await), ResourceExhausted, "over the limit");
    assert_refused(daemon.identify(vec![0; LARGEST_UPLOAD + 1]).await, ResourceExhausted, "over the limit");
    assert_refused(
        daemon.try_enroll("b", vec![vec![]; 1_000_000]).await,
        ResourceExhausted,
        "too many fields",
    );
    let long = CreateSubjectRequest { subject: "x".repeat(LARGEST_REQUEST), ..Default::default() };
    assert_refused(daemon.client().gallery().create_subject(long).await, ResourceExhausted, "over the limit");
    assert_eq!(bystander.watch(&[A]).await, ["a"]);

    // Together these are more than the cap, though each is within the limit.
    let large = rlrc::proto::Image::encoded(vec![0; LARGEST_UPLOAD - 100]);
    let request = rlrc::proto::IdentifyRequest { image: Some(large), ..Default::default() };
    let flood = (0..24).map(async |_| daemon.client().recognition().identify(request.clone()).await);
    for outcome in join_all(flood).await {
        assert_refused(outcome, Code::InvalidArgument, "known format");
    }

    rlrc::server::process::allow_all_descriptors();
    let mut idle = Vec::new();
    for _ in 0..2_000 {
        idle.push(TcpStream::connect(daemon.grpc.trim_start_matches("http://")).await.unwrap());
    }
    assert_eq!(idle[0].read(&mut [0]).await.unwrap(), 0, "the oldest makes way");
    assert_eq!(bystander.watch(&[A]).await, ["a"]);
    assert_eq!(Camera::open(&daemon.client(), "newcomer").await.watch(&[A]).await, ["a"]);
    assert!(daemon.metric("process_open_fds").await.unwrap() < 600.0);

    let (_deaf, sent) = never_read(&daemon).await;
    let mut last = -1.0;
    let stalled = async || {
        assert_eq!(bystander.watch(&[A]).await, ["a"]);
        let errors = daemon.metric(r#"rlrc_errors_total{code="InvalidArgument"}"#).await?;
        (std::mem::replace(&mut last, errors) == errors).then_some(errors)
    };
    assert!(eventually("flow control stops the deaf client", stalled).await < sent as f64 / 2.0);
}

/// Sends many frames, each quickly answered with an error, and reads no answer.
async fn never_read(daemon: &Daemon) -> (impl Sized + use<>, u64) {
    const FRAMES: u64 = 500_000;
    let frames =
        (0..FRAMES).map(|id| RecognizeRequest::from(Frame::encoded(id, Duration::ZERO, vec![0; 100])));
    let requests = stream::iter([setup("deaf", Delivery::Complete).into()]).chain(stream::iter(frames));
    (daemon.client().recognition().recognize(requests).await.unwrap(), FRAMES)
}

#[tokio::test]
async fn streams_are_limited_in_number_and_in_idleness() {
    let daemon = Daemon::with(&["--max-streams", "2", "--idle-timeout", "2s"]);
    let mut silent = Camera::open(&daemon.client(), "silent").await;
    let _deaf = never_read(&daemon).await;
    until_streams(&daemon, 2.0).await;
    let mut third = Camera::open(&daemon.client(), "third").await;
    assert_refused(Err::<(), _>(third.ending().await), Code::ResourceExhausted, "limit is 2");
    assert_refused(Err::<(), _>(silent.ending().await), Code::DeadlineExceeded, "sent nothing");
    until_streams(&daemon, 0.0).await;
}

#[tokio::test]
async fn at_the_limit_of_streams_a_camera_can_still_replace_its_own() {
    let daemon = Daemon::with(&["--max-streams", "1"]);
    daemon.enroll("a", A).await;
    let mut current = Camera::open(&daemon.client(), "door").await;
    assert_eq!(current.watch(&[A]).await, ["a"]);
    for _ in 0..3 {
        let mut newer = Camera::open(&daemon.client(), "door").await;
        assert_eq!(newer.watch(&[A]).await, ["a"]);
        assert_eq!(std::mem::replace(&mut current, newer).ending().await.code(), Code::AlreadyExists);
        let mut other = Camera::open(&daemon.client(), "other").await;
        assert_refused(Err::<(), _>(other.ending().await), Code::ResourceExhausted, "limit is 1");
    }
    drop(current);
    until_streams(&daemon, 0.0).await;
    assert_eq!(Camera::open(&daemon.client(), "other").await.watch(&[A]).await, ["a"]);
}

#[tokio::test]
async fn a_panic_costs_its_own_job_only() {
    let models = Models::load(&Pack::open(&provided("RLRC_MODELS_DIR").join("default")).unwrap()).unwrap();
    let pool = Pool::start("test", 1, 0, &models);
    let panicked: Result<(), FrameError> = pool.run(|_| panic!("on purpose")).await;
    assert!(matches!(panicked, Err(FrameError::Panicked)));
    pool.run(|worker| worker.vision().map(drop)).await.unwrap();
}

/// Short clips of two people, in sizes from 320x240 to 1279x959.
fn clips_of_many_sizes() -> Vec<Vec<Bytes>> {
    let frame = |width: i32, sway: i32| {
        let (scene, mut sized) =
            (faces::canvas(640, 480, &[(A, PROBE, 100 + sway, 160), (B, PROBE, 400, 200)]), Mat::default());
        imgproc::resize_def(&scene, &mut sized, Size::new(width, width * 3 / 4)).unwrap();
        Bytes::from(faces::jpeg(&sized))
    };
    (320..1280).step_by(7).map(|width| [0, 3, 6, 3].map(|sway| frame(width, sway)).into()).collect()
}

/// What the daemon holds when no call is in progress.
#[derive(Debug, PartialEq)]
struct Holdings {
    tasks: f64,
    descriptors: f64,
    series: usize,
    reserved_bytes: f64,
}

/// Waits until the clients' connections have closed. Returns the megabytes allocated too.
async fn holdings(daemon: &Daemon) -> (f64, Holdings) {
    until_streams(daemon, 0.0).await;
    let mut last = None;
    let settled = async || {
        tokio::time::sleep(Duration::from_millis(500)).await;
        // All figures come from one scrape, since a scrape's own connection counts among them.
        let page = daemon.get("/metrics").await.1;
        let value = |name: &str| {
            page.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<f64>().ok()).unwrap()
        };
        let now = Holdings {
            tasks: value("rlrc_tasks"),
            descriptors: value("process_open_fds"),
            series: page.lines().count(),
            reserved_bytes: value("rlrc_stream_memory_reserved_bytes"),
        };
        if last.as_ref() == Some(&now) {
            return Some((value("rlrc_allocated_bytes") / 1e6, now));
        }
        last = Some(now);
        None
    };
    eventually("connections close", settled).await
}

/// One round warms up, and four more are compared. `RLRC_TEST_SOAK_SECONDS=1200` runs the long form.
#[tokio::test]
#[ignore = "takes a minute"]
async fn a_soak_leaves_memory_flat_and_leaks_nothing() {
    const CAMERAS: usize = 32;
    const ROUNDS: u32 = 5;
    let round = Duration::from_secs(amount("RLRC_TEST_SOAK_SECONDS", 40)) / ROUNDS;
    let (daemon, clips) = (Daemon::with(&["--sightings", "100"]), clips_of_many_sizes());
    daemon.enroll("a", A).await;
    let camera = async |number: usize, until: Instant| {
        let mut size = rand::random_range(0..clips.len());
        while Instant::now() < until {
            let mut camera =
                Camera::with(&daemon.client(), setup(&number.to_string(), Delivery::Live)).await.unwrap();
            // The stream is dropped with no goodbye after a few changes of size.
            for index in (0..30 + number).take_while(|_| Instant::now() < until) {
                size += usize::from(index % 10 == 0) * 37;
                assert_eq!(camera.show(clips[size % clips.len()][index % 4].clone()).await.error, None);
                tokio::time::sleep(Duration::from_millis(250)).await;
            }
        }
    };
    let admin = async |until: Instant| {
        for person in [B, C, D].into_iter().cycle().take_while(|_| Instant::now() < until) {
            daemon.enroll("passing", person).await;
            tokio::time::sleep(Duration::from_secs(1)).await;
            let request = DeleteSubjectRequest { subject: "passing".into(), ..Default::default() };
            daemon.client().gallery().delete_subject(request).await.unwrap();
        }
    };
    let mut held = Vec::new();
    // A worker's buffers grow until it has met every size of frame.
    let client = daemon.client();
    let all_sizes = async |number: usize| {
        let mut camera = Camera::open(&client, &number.to_string()).await;
        for clip in clips.iter().rev() {
            assert_eq!(camera.show(clip[0].clone()).await.error, None);
        }
    };
    join_all((0..4).map(all_sizes)).await;
    drop(client);
    for _ in 0..ROUNDS {
        let until = Instant::now() + round;
        tokio::join!(join_all((0..CAMERAS).map(|number| camera(number, until))), admin(until));
        held.push(holdings(&daemon).await);
    }
    let frames = daemon.metric("rlrc_frames_processed_total").await.unwrap();
    println!("{frames} frames; megabytes allocated and all else after each round: {held:.1?}");
    let (megabytes, counts) = &held[1];
    assert_eq!(counts.reserved_bytes, 0.0);
    assert!(held[2..].iter().all(|later| later.0 <= 1.05 * megabytes && later.1 == *counts), "{held:.1?}");
}
