//! Managed cameras through kills, restarts and lost databases.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use futures_util::future::join_all;
use prost_types::Timestamp;
use rlrc::proto::{CameraFault, CameraState, ListVisitsRequest, Visit, VisitQuery};

use super::{SnapshotCamera, listed, until_state};
use crate::replicas::replicas;
use crate::rig::Process;
use crate::rig::certificate::SelfSigned;
use crate::rig::media_server::MediaServer;
use crate::rig::mock_camera::MockCamera;
use crate::rig::process::output_of;
use crate::rig::relay::Relay;
use crate::rig::servers::{PASSWORD_START, Rtsp};
use crate::rig::video::{GROUP, H264, encode, ffmpeg};
use crate::support::faces::{self, A};
use crate::support::postgres::Postgres;
use crate::support::{Daemon, eventually, shared, text};

/// No camera may be lost for longer when a replica goes.
const MAX_OUTAGE: Duration = Duration::from_secs(15);
/// Frames a second in the signer's clip.
const CLIP_RATE: f64 = 10.0;

async fn open_streams(daemon: &Daemon) -> usize {
    daemon.metric("rlrc_open_streams").await.unwrap() as usize
}

async fn until_open_streams(daemon: &Daemon, count: usize) {
    let what = format!("{count} streams are open");
    eventually(&what, async || (open_streams(daemon).await == count).then_some(())).await;
}

async fn until_all_run(daemon: &Daemon, count: usize) {
    let running = async || {
        let cameras = listed(daemon, &[]).await;
        cameras.iter().filter(|camera| camera.state() == CameraState::Running).count()
    };
    eventually("every camera runs", async || (running().await == count).then_some(())).await;
}

/// Adds cameras with the ids 0, 1 and so on.
fn import(daemon: &Daemon, count: usize, url: &str) {
    let tables = (0..count).map(|id| format!("[[camera]]\nid = '{id}'\nsource = '{url}'\n"));
    std::fs::write(daemon.path("cameras.toml"), tables.collect::<String>()).unwrap();
    daemon.json(&["cameras", "import", text(&daemon.path("cameras.toml"))]);
}

/// A camera's stored visits.
async fn visits(daemon: &Daemon, camera: &str) -> Vec<Visit> {
    let query = Some(VisitQuery { camera: camera.to_owned(), ..Default::default() });
    let request = ListVisitsRequest { query, ..Default::default() };
    daemon.client().history().list_visits(request).await.unwrap().into_inner().visits
}

fn time(stamp: Option<Timestamp>) -> SystemTime {
    stamp.unwrap().try_into().unwrap()
}

/// Waits until a camera's stored visits have a person in view after `moment`, and returns when that was.
async fn until_seen_after(daemon: &Daemon, camera: &str, name: &str, moment: SystemTime) -> SystemTime {
    let seen = async || {
        tokio::time::sleep(Duration::from_millis(200)).await;
        let named = visits(daemon, camera).await.into_iter().filter(|visit| visit.subject == name);
        named.map(|visit| time(visit.end_time)).find(|&end| end > moment)
    };
    eventually(&format!("camera {camera} names {name}"), seen).await
}

/// Serves a clip's frames as snapshots, each in its own time and in a loop.
fn snapshots_of(clip: &Path, folder: &Path) -> MockCamera {
    std::fs::create_dir(folder).unwrap();
    output_of(ffmpeg().arg("-i").arg(clip).args(["-q:v", "3"]).arg(folder.join("%d.jpg")));
    let frames = Vec::from_iter((1..).map_while(|n| std::fs::read(folder.join(format!("{n}.jpg"))).ok()));
    let start = Instant::now();
    MockCamera::start(None, move |request| {
        let shown = (start.elapsed().as_secs_f64() * CLIP_RATE) as usize % frames.len();
        request.reply("200 OK", &["Content-Type: image/jpeg"], &frames[shown])
    })
}

#[tokio::test]
#[ignore = "needs ../shared and MediaMTX"]
async fn one_command_leads_to_a_named_signer_over_each_protocol_through_a_kill_and_a_restart() {
    let mut daemon = Daemon::start();
    let signer = |clip: &str| shared(&format!("data/clips/signers/{clip}.mkv"));
    for (name, clip) in [("a", "a/again"), ("c", "c/book")] {
        daemon.json(&["enroll", name, text(&signer(clip)), "--face", "largest"]);
    }
    let clip = daemon.path("door.mp4");
    let camera_like =
        format!("-an -r {CLIP_RATE} -c:v libx264 -preset veryfast -crf 20 -g 10 -bf 0 -pix_fmt yuv420p");
    output_of(ffmpeg().arg("-i").arg(signer("a/yes")).args(camera_like.split(' ')).arg(&clip));
    let own = SelfSigned::new("-subj /CN=camera");
    let (mut server, mut udp_only) = tokio::join!(
        MediaServer::start(&clip, &own, "rtspTransports: [tcp],"),
        MediaServer::start(&clip, &own, "rtspTransports: [udp],"),
    );
    let snapshots = snapshots_of(&clip, &daemon.path("stills"));
    let relay = Relay::to(snapshots.host.rsplit(':').next().unwrap().parse().unwrap());
    let cameras = [
        ("tcp", server.url("rtsp")),
        ("udp", udp_only.url("rtsp")),
        ("rtmp", server.url("rtmp")),
        ("hls", server.url("hls")),
        ("snapshot", format!("http://127.0.0.1:{}/still.jpg", relay.port)),
    ];
    let mut adding =
        cameras.each_ref().map(|(id, url)| Process::start(&mut daemon.command(&["cameras", "add", id, url])));
    for command in &mut adding {
        assert!(command.ended().await.success(), "{}", command.printed());
    }
    let until_all_name_a = async |daemon: &Daemon| {
        let now = SystemTime::now();
        join_all(cameras.iter().map(|(id, _)| until_seen_after(daemon, id, "a", now))).await;
    };
    until_all_name_a(&daemon).await;

    daemon.restart();
    until_all_name_a(&daemon).await;

    server.stop();
    udp_only.stop();
    relay.forbidden.send_replace(Some("GET"));
    // Over UDP, only silence may show that the camera has gone.
    for (id, _) in cameras.iter().filter(|(id, _)| *id != "udp") {
        until_state(&daemon, id, CameraState::Failing).await;
    }
    tokio::join!(server.restart(), udp_only.restart());
    relay.forbidden.send_replace(None);
    until_all_name_a(&daemon).await;
    assert!(daemon.json(&["history"]).iter().all(|visit| visit["subject"] != "c"));
    assert!(!daemon.log().contains(PASSWORD_START));
}

#[tokio::test]
#[ignore = "needs PostgreSQL and MediaMTX"]
async fn eight_cameras_outlast_one_of_two_replicas_and_no_visit_is_recorded_twice() {
    let database = Postgres::start();
    let [survivor, mut victim] = replicas(&database, &[]);
    survivor.enroll("a", A).await;
    let small = format!("{H264} -vf crop=256:224:0:100");
    let server = Rtsp::start(&[encode(&survivor.path("door.mp4"), &[A], 2 * GROUP, &small)]).await;
    import(&survivor, 8, &server.url("door"));
    let ids = Vec::from_iter((0..8).map(|id| id.to_string()));
    for replica in [&survivor, &victim] {
        until_all_run(replica, 8).await;
        until_open_streams(replica, 4).await;
    }
    let mut moved = Vec::new();
    for id in &ids {
        until_seen_after(&survivor, id, "a", SystemTime::UNIX_EPOCH).await;
        let series = format!(r#"rlrc_camera_connected{{gallery="default",camera="{id}"}}"#);
        moved.extend(victim.metric(&series).await.map(|_| id));
    }
    assert_eq!(moved.len(), 4);

    victim.kill();
    let killed = SystemTime::now();
    for seen in join_all(moved.iter().map(|id| until_seen_after(&survivor, id, "a", killed))).await {
        let outage = seen.duration_since(killed).unwrap();
        println!("a camera named its person again after {outage:.1?}");
        assert!(outage <= MAX_OUTAGE, "a camera was lost for {outage:?}");
    }
    until_all_run(&survivor, 8).await;
    for id in &ids {
        let visits = visits(&survivor, id).await;
        assert!(visits.len() == 1 && time(visits[0].start_time) < killed, "{visits:?}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_replica_that_is_cut_off_stops_first_and_gets_its_share_back() {
    let database = Postgres::start();
    let (steady, relay) = (database.daemon(&[]), Relay::to(database.port));
    let mut cut_off = Daemon::with(&[
        "--database",
        &database.url().replace(&database.port.to_string(), &relay.port.to_string()),
    ]);
    cut_off.token = steady.token.clone();
    let camera = SnapshotCamera::start(faces::frame(&[], 0));
    let url = camera.url();
    import(&steady, 4, &url);
    until_all_run(&cut_off, 4).await;
    until_open_streams(&cut_off, 2).await;

    // No replica is on this camera's host.
    steady.json(&["cameras", "add", "webcam", "/dev/v4l/by-id/absent", "--replica-host", "elsewhere"]);
    let orphan = until_state(&cut_off, "webcam", CameraState::Failing).await;
    assert!(orphan.fault() == CameraFault::Daemon && orphan.problem.contains("elsewhere"), "{orphan:?}");

    relay.forbidden.send_replace(Some(""));
    let taken_over = async || {
        let (here, there) = (open_streams(&steady).await, open_streams(&cut_off).await);
        assert!(here <= 2 || there == 0, "a camera runs on both replicas");
        (here == 4).then_some(())
    };
    eventually("the other replica takes over", taken_over).await;
    assert!(until_state(&cut_off, "0", CameraState::Failing).await.problem.contains("database"));

    relay.forbidden.send_replace(None);
    until_open_streams(&cut_off, 2).await;
    until_all_run(&steady, 4).await;
    assert_eq!(open_streams(&steady).await, 2);

    // A replica that is told to stop hands its cameras over, and is not waited for as a dead one is.
    cut_off.terminate();
    until_open_streams(&steady, 4).await;
    assert_eq!(steady.log().matches("a replica is gone").count(), 1);
}
