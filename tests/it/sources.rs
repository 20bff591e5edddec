//! Cameras of every protocol, with their logins, certificates and losses.

use std::io::{BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use md5::{Digest, Md5};
use rlrc::ingest::{CameraFeed, FrameContent, SourceSettings};
use rlrc::vision::video::AccessUnit;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use crate::rig::certificate::SelfSigned;
use crate::rig::media_server::MediaServer;
use crate::rig::mock_camera::{MockCamera, Request};
use crate::rig::process::output_of;
use crate::rig::servers::{PASSWORD, PASSWORD_IN_URL, PASSWORD_START};
use crate::rig::video::{GROUP, H264, H265, encode, ffmpeg};
use crate::rig::{Process, project};
use crate::support::faces::{self, A};
use crate::support::{Daemon, eventually, free_port, text};

const DIGEST: &str = r#"Digest realm="door", nonce="n1", qop="auth""#;
const BASIC: &str = r#"Basic realm="door""#;
const LOOPBACK_NAME: &str = "-subj /CN=camera -addext subjectAltName=IP:127.0.0.1";

fn feed(url: &str, settings: &SourceSettings) -> CameraFeed {
    CameraFeed::new(url.parse().unwrap(), settings.check().unwrap(), Instant::now(), CancellationToken::new())
}

/// What is wrong with a camera, or nothing if it gives a frame.
fn trouble_with(url: &str, settings: &SourceSettings) -> String {
    let trouble =
        feed(url, settings).next().unwrap().err().map(|error| error.to_string()).unwrap_or_default();
    assert!(!trouble.contains(PASSWORD_START), "{trouble}");
    trouble
}

#[track_caller]
fn assert_trouble(url: &str, settings: &SourceSettings, cause: &str) {
    let trouble = trouble_with(url, settings);
    assert!(
        trouble.contains(cause) && trouble.is_empty() == cause.is_empty(),
        "{url}: {trouble:?} for {cause:?}"
    );
}

fn trusting(own: &SelfSigned) -> SourceSettings {
    SourceSettings {
        trust_certificate: std::fs::read_to_string(&own.certificate).unwrap(),
        ..Default::default()
    }
}

/// Pins a certificate by the fingerprint that OpenSSL prints.
fn pinning(own: &SelfSigned) -> SourceSettings {
    let printed = output_of(Command::new("openssl").args([
        "x509",
        "-noout",
        "-fingerprint",
        "-sha256",
        "-in",
        &own.certificate,
    ]));
    SourceSettings { pin_certificate: printed.split_once('=').unwrap().1.to_owned(), ..Default::default() }
}

fn units(feed: CameraFeed) -> impl Iterator<Item = AccessUnit> {
    feed.map(|frame| match frame.unwrap().content {
        FrameContent::Video(unit) => unit,
        _ => panic!("the video was not passed on as it came"),
    })
}

/// Runs `cameras`, each an id, a URL and more keys, until each has named the person at their true width.
async fn assert_all_name_a(daemon: &Daemon, cameras: &[(&str, String, &str)]) {
    let table = |(id, url, keys): &(&str, String, &str)| {
        format!("[[camera]]\nid = '{id}'\nsource = '{url}'\n{keys}\n")
    };
    let file = daemon.path("cameras.toml");
    std::fs::write(&file, String::from_iter(cameras.iter().map(table))).unwrap();
    let stream = Process::start(&mut daemon.command(&["stream", "--json", "--cameras", text(&file)]));
    for (id, ..) in cameras {
        let is_named =
            |line: &&str| line.contains(&format!(r#""camera":"{id}""#)) && line.contains(r#""subject":"a""#);
        let row = eventually(id, async || stream.printed().lines().find(is_named).map(str::to_owned)).await;
        let face = &serde_json::from_str::<serde_json::Value>(&row).unwrap()["faces"][0]["box"];
        let middle = face["x"].as_f64().unwrap() + face["width"].as_f64().unwrap() / 2.0;
        // The face is ten pixels left of the middle of its photo, so it sways from 96 to 116.
        assert!((middle - 106.0).abs() < 15.0, "{row}");
    }
    assert!(!stream.printed().contains(PASSWORD_START) && !stream.printed().contains(r#""error""#));
}

/// Writes a playlist of short segments of `clip` into `folder`.
fn cut_into_segments(clip: &Path, folder: &Path, options: &str) {
    std::fs::create_dir_all(folder).unwrap();
    let options = format!("-c copy -f hls -hls_time 1 -hls_list_size 0 {options} index.m3u8");
    output_of(ffmpeg().arg("-i").arg(clip).args(options.split_whitespace()).current_dir(folder));
}

/// Whether a request answers `DIGEST` with the right password.
fn has_digest_login(request: &Request) -> bool {
    let login = request.header("Authorization").unwrap_or_default();
    let field = |name: &str| {
        login.split(", ").find_map(|field| field.strip_prefix(name)).unwrap_or_default().trim_matches('"')
    };
    let hash = |text: String| hex::encode(Md5::digest(text));
    let (secret, target) =
        (hash(format!("viewer:door:{PASSWORD}")), hash(format!("GET:{}", request.target())));
    field("response=") == hash(format!("{secret}:n1:{}:{}:auth:{target}", field("nc="), field("cnonce=")))
}

#[tokio::test]
async fn snapshots_flv_and_hls_are_named_with_any_login_and_pixel_shape() {
    let (daemon, folder) = (Daemon::start(), TempDir::new().unwrap());
    daemon.enroll("a", A).await;
    let clip = |name: &str, options: &str| encode(&folder.path().join(name), &[A], 3 * GROUP, options);
    let squeezed = |codec: &str, aspect: u32| format!("{codec} -vf scale=320:480,setsar={aspect}");
    let plain = clip("plain.mp4", H264);
    for (name, clip, options) in [
        ("ts", plain.clone(), ""),
        ("ranges", plain, "-hls_segment_type fmp4 -hls_flags single_file"),
        ("flagged", clip("flagged.mp4", &squeezed(H264, 2)), ""),
        ("h264", clip("h264.mp4", &squeezed(H264, 1)), "-hls_segment_type fmp4"),
        ("h265", clip("h265.mp4", &squeezed(H265, 1)), "-hls_segment_type fmp4"),
    ] {
        cut_into_segments(&clip, &folder.path().join(name), options);
    }
    clip("whole.flv", "-c:v flv -q:v 2");
    encode(&folder.path().join("narrow.jpg"), &[A], 1, "-vf scale=320:480 -q:v 2");
    let files = MockCamera::of_folder(None, folder.path());

    let count = AtomicU64::new(0);
    let snapshots = MockCamera::start(None, move |request| {
        let (challenge, admitted) = match request.target() {
            "/old" => return request.reply("302 Found", &["Location: /digest?size=full"], b""),
            "/basic" => (BASIC, request.header("Authorization") == Some("Basic dmlld2VyOmh1bnRlcjJAIw==")),
            _ => (DIGEST, has_digest_login(request)),
        };
        let picture = || faces::frame(&[A], count.fetch_add(1, Ordering::SeqCst));
        if admitted { request.reply("200 OK", &[], &picture()) } else { request.challenge(challenge) }
    });
    let snapshot = |path: &str| format!("http://viewer:{PASSWORD_IN_URL}@{}/{path}", snapshots.host);
    let playlist = |name: &str| format!("http://{}/{name}/index.m3u8", files.host);

    let flv = format!("http://127.0.0.1:{}/live.flv", free_port());
    let options = "-f lavfi -i anullsrc -c:v copy -c:a aac -f flv -listen 1".split(' ');
    let mut server = ffmpeg();
    server
        .args(["-re", "-stream_loop", "-1", "-i"])
        .arg(folder.path().join("plain.mp4"))
        .args(options)
        .arg(&flv);
    let _server = Process::start(&mut server);
    let cameras = [
        ("basic", snapshot("basic"), "snapshot-rate = 5"),
        ("digest", snapshot("old"), ""),
        ("narrow", format!("http://{}/narrow.jpg", files.host), "pixel-aspect = '2:1'"),
        ("flv", flv, ""),
        ("whole-flv", format!("http://{}/whole.flv", files.host), ""),
        ("ts", playlist("ts"), ""),
        ("ranges", playlist("ranges"), ""),
        ("flagged", playlist("flagged"), ""),
        ("h264", playlist("h264"), "pixel-aspect = 2"),
        ("h265", playlist("h265"), "pixel-aspect = 2"),
    ];
    assert_all_name_a(&daemon, &cameras).await;
}

#[tokio::test]
#[ignore = "needs MediaMTX"]
async fn every_protocol_of_a_media_server_is_named_and_its_refusals_are_explained() {
    let (daemon, own) = (Daemon::start(), SelfSigned::new(LOOPBACK_NAME));
    daemon.enroll("a", A).await;
    let clip = encode(&daemon.path("door.mp4"), &[A], 2 * GROUP, H264);
    let (server, udp_only) = tokio::join!(
        MediaServer::start(&clip, &own, "rtspTransports: [tcp],"),
        MediaServer::start(
            &clip,
            &own,
            "rtspTransports: [udp], rtspAuthMethods: [digest], hlsVariant: mpegts,"
        ),
    );
    let trust = format!("trust-certificate = '{}'", own.certificate);
    let cameras = [
        ("udp", udp_only.url("rtsp"), ""),
        ("rtsps", server.url("rtsps"), &trust[..]),
        ("rtmp", server.url("rtmp"), ""),
        ("rtmps", server.url("rtmps"), &trust),
        ("hls", server.url("hls"), ""),
        ("hls-ts", udp_only.url("hls"), ""),
    ];
    assert_all_name_a(&daemon, &cameras).await;

    let usual = SourceSettings::default();
    let tcp = SourceSettings { rtsp_transport: "tcp".to_owned(), ..Default::default() };
    assert_trouble(&udp_only.url("rtsp"), &tcp, "does not offer this RTSP transport");
    std::thread::scope(|scope| {
        for protocol in ["rtsp", "rtmp", "hls"] {
            let (url, usual) = (server.url(protocol), &usual);
            scope.spawn(move || {
                assert_trouble(&url.replace("/door", "/absent"), usual, "no video");
                assert_trouble(
                    &url.replace(PASSWORD_START, "wrong"),
                    usual,
                    "refused the user name or password",
                );
            });
        }
    });
}

#[tokio::test]
async fn a_webcam_is_read_by_its_name_at_the_size_that_is_asked() {
    let daemon = Daemon::start();
    daemon.enroll("a", A).await;
    let driver = daemon.path("webcam.so");
    output_of(
        Command::new("cc")
            .args(["-shared", "-fPIC", "-o"])
            .arg(&driver)
            .arg(project("tests/it/rig/webcam.c")),
    );
    // FFmpeg refuses a bare picture of another size than it agreed on.
    for (file, format) in [("picture.jpg", "-q:v 2"), ("picture.yuv", "-pix_fmt yuyv422")] {
        let picture = encode(&daemon.path(file), &[A], 1, &format!("-vf pad=1280:720 {format}"));
        let source = "/dev/v4l/by-id/usb-Maker_Webcam-video-index0";
        let mut command = daemon.command(&["stream", "--json", source, "--video-size", "1280x720"]);
        let mut stream = Process::start(command.env("LD_PRELOAD", &driver).env("WEBCAM_PICTURE", picture));
        stream.line(&[r#""subject":"a""#]).await;
    }
}

#[tokio::test]
async fn a_wrong_password_is_tried_twice_at_most_by_all_the_channels_of_a_recorder() {
    let daemon = Daemon::start();
    let refusing =
        |challenge: &'static str| MockCamera::start(None, move |request| request.challenge(challenge));
    let in_a_page =
        MockCamera::start(None, |request| request.reply("200 OK", &[], br#"[{"error": "login failed"}]"#));
    let recorders = [
        ("rtsp", refusing(DIGEST)),
        ("rtsp", refusing(BASIC)),
        ("http", refusing(DIGEST)),
        ("http", refusing(BASIC)),
    ];
    let mut urls = Vec::new();
    for channel in 1..=4 {
        let url = |(scheme, camera): &(&str, MockCamera)| {
            format!("{scheme}://viewer:wrong@{}/{channel}", camera.host)
        };
        urls.extend(recorders.iter().map(url));
        urls.push(format!("http://{}/snapshot?channel={channel}&password=wrong", in_a_page.host));
    }
    let mut stream = Process::start(daemon.command(&["stream"]).args(&urls));
    for _ in &urls {
        stream.line(&["refused the user name or password"]).await;
    }
    // Any other failure would have been tried three more times by then.
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert_eq!(recorders.each_ref().map(|(_, camera)| camera.logins()), [2; 4]);
    assert_eq!(in_a_page.requests().len(), 2);
}

#[test]
fn each_trouble_is_put_in_words() {
    let usual = SourceSettings::default();
    let folder = TempDir::new().unwrap();
    output_of(
        ffmpeg().args("-f lavfi -i sine=duration=1 -c:a aac sound.flv".split(' ')).current_dir(&folder),
    );
    std::fs::write(folder.path().join("page"), "<!doctype html><title>Camera</title>").unwrap();
    std::fs::write(folder.path().join("text"), "Nothing to see here").unwrap();
    let files = MockCamera::of_folder(None, folder.path());
    for path in ["sound.flv", "page", "text", "absent"] {
        assert_trouble(&format!("http://{}/{path}", files.host), &usual, "offers no video");
    }
    let session = b"v=0\r\ns=door\r\nt=0 0\r\nm=audio 0 RTP/AVP 0\r\na=control:sound\r\n";
    let doorbell = MockCamera::start(None, |request| request.reply("200 OK", &[], session));
    assert_trouble(&format!("rtsp://{}/live", doorbell.host), &usual, "offers no video");
    let web_server =
        MockCamera::start(None, |_| b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n".to_vec());
    assert_trouble(&format!("rtsp://{}/live", web_server.host), &usual, "its answer is not RTSP");

    let modern =
        MockCamera::start(None, |request| request.challenge(&format!("{DIGEST}, algorithm=SHA-256")));
    assert_trouble(&format!("rtsp://viewer:{PASSWORD_IN_URL}@{}/live", modern.host), &usual, "choose MD5");
    assert_eq!(modern.logins(), 0);
    for scheme in ["rtsp", "rtsps", "rtmp", "http"] {
        let url = format!("{scheme}://viewer:{PASSWORD_IN_URL}@127.0.0.1:{}/live", free_port());
        assert_trouble(&url, &usual, "cannot reach the camera: Connection refused");
    }
}

#[test]
fn no_playlist_or_redirect_leads_to_a_file_or_takes_the_login_elsewhere() {
    let (folder, usual) = (TempDir::new().unwrap(), SourceSettings::default());
    let video = encode(&folder.path().join("private.ts"), &[A], 3, H264);
    let other = MockCamera::start(None, |request| request.challenge(BASIC));
    let (path, elsewhere) = (text(&video).to_owned(), format!("Location: http://{}/", other.host));
    let camera = MockCamera::start(None, move |request| {
        let body = |text: String| request.reply("200 OK", &[], text.as_bytes());
        let playlist =
            |lines: String| body(format!("#EXTM3U\n#EXT-X-TARGETDURATION:1\n{lines}\n#EXT-X-ENDLIST\n"));
        match request.target().rsplit('/').next().unwrap() {
            _ if request.header("Authorization").is_none() => request.challenge(BASIC),
            "redirect" => request.reply("302 Found", &[&format!("Location: file://{path}")], b""),
            "segment" => playlist(format!("#EXTINF:1,\nfile://{path}")),
            "variant" => playlist(format!("#EXT-X-STREAM-INF:BANDWIDTH=1\nfile://{path}")),
            "nested" => playlist("#EXTINF:1,\nsegment".to_owned()),
            "concat" => body(format!("ffconcat version 1.0\nfile {path}\n")),
            _ => request.reply("302 Found", &[&elsewhere], b""),
        }
    });
    let url =
        |scheme: &str, path: &str| format!("{scheme}://viewer:{PASSWORD_IN_URL}@{}/{path}", camera.host);
    for path in ["redirect", "segment", "variant"] {
        assert_trouble(&url("http", path), &usual, "points to something other than an HTTP URL");
    }
    for url in [url("http", "nested"), url("http", "concat"), url("rtsp", "redirect"), url("http", "away")] {
        assert_ne!(trouble_with(&url, &usual), "", "{url}");
    }
    assert_eq!((other.requests().len(), other.logins()), (1, 0));
}

#[test]
fn a_certificate_is_checked_before_anything_is_sent() {
    let (own, misnamed) = (SelfSigned::new(LOOPBACK_NAME), SelfSigned::new("-subj /CN=factory"));
    let snapshots =
        |own| MockCamera::start(Some(own), |request| request.reply("200 OK", &[], &faces::frame(&[], 0)));
    let (camera, factory_camera) = (snapshots(&own), snapshots(&misnamed));
    let url = |scheme: &str, camera: &MockCamera| {
        format!("{scheme}://viewer:{PASSWORD_IN_URL}@{}/live", camera.host)
    };
    for scheme in ["rtsps", "rtmps", "https"] {
        assert_trouble(&url(scheme, &camera), &SourceSettings::default(), "its certificate is not trusted");
        assert_trouble(&url(scheme, &camera), &trusting(&misnamed), "its certificate is not trusted");
        assert_trouble(&url(scheme, &camera), &pinning(&misnamed), "it is not the pinned one");
        assert_trouble(
            &url(scheme, &factory_camera),
            &trusting(&misnamed),
            "names factory, and not 127.0.0.1",
        );
    }
    assert!(camera.requests().is_empty() && factory_camera.requests().is_empty());

    assert_trouble(&url("https", &camera), &trusting(&own), "");
    assert_trouble(&url("https", &factory_camera), &pinning(&misnamed), "");
    let advice = trouble_with(&url("https", &factory_camera), &SourceSettings::default());
    let as_advised = SourceSettings {
        pin_certificate: advice.rsplit(' ').next().unwrap().to_owned(),
        ..Default::default()
    };
    assert_trouble(&url("https", &factory_camera), &as_advised, "");
}

#[test]
fn the_segments_of_a_trusted_playlist_are_checked_too() {
    let folder = TempDir::new().unwrap();
    encode(&folder.path().join("segment.ts"), &[A], 3, H264);
    let (own, other) = (SelfSigned::new(LOOPBACK_NAME), SelfSigned::new(LOOPBACK_NAME));
    let [camera, untrusted, plain] =
        [Some(&own), Some(&other), None].map(|tls| MockCamera::of_folder(tls, folder.path()));
    for (segments, cause) in [
        (format!("https://{}", camera.host), ""),
        (format!("https://{}", untrusted.host), "its certificate is not trusted"),
        (format!("http://{}", plain.host), "from HTTPS to plain HTTP"),
    ] {
        std::fs::write(
            folder.path().join("index.m3u8"),
            format!("#EXTM3U\n#EXTINF:1,\n{segments}/segment.ts\n"),
        )
        .unwrap();
        assert_trouble(&format!("https://{}/index.m3u8", camera.host), &trusting(&own), cause);
    }
    assert!(untrusted.requests().is_empty() && plain.requests().is_empty());
}

#[test]
fn a_missing_hls_segment_is_a_gap() {
    let folder = TempDir::new().unwrap();
    cut_into_segments(
        &encode(&folder.path().join("clip.mp4"), &[], 4 * GROUP, &format!("{H264} -s 64x48")),
        folder.path(),
        "",
    );
    let playlist = folder.path().join("index.m3u8");
    let holed = std::fs::read_to_string(&playlist).unwrap().replace("index2.ts", "#EXT-X-GAP\nindex2.ts");
    std::fs::write(playlist, holed).unwrap();
    let camera = MockCamera::of_folder(None, folder.path());
    let units = units(feed(&format!("http://{}/index.m3u8", camera.host), &SourceSettings::default()));
    let gaps =
        units.take(2 * GROUP + 1).enumerate().filter(|(_, unit)| unit.after_gap).map(|(index, _)| index);
    assert_eq!(Vec::from_iter(gaps), [0, 2 * GROUP]);
}

/// Relays one RTSP connection to `port`, but for the second RTP packet of the second key frame.
fn lossy_relay(port: u16) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own_port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || -> std::io::Result<()> {
        let (mut client, server) = (listener.accept()?.0, TcpStream::connect(("127.0.0.1", port))?);
        let (mut from_client, mut to_server) = (client.try_clone()?, server.try_clone()?);
        std::thread::spawn(move || std::io::copy(&mut from_client, &mut to_server));
        let (mut server, mut key_frames, mut drop_next) = (BufReader::new(server), 0, false);
        loop {
            let mut piece = vec![0];
            server.read_exact(&mut piece)?;
            if piece == b"$" {
                server.by_ref().take(3).read_to_end(&mut piece)?;
                server
                    .by_ref()
                    .take(u16::from_be_bytes([piece[2], piece[3]]).into())
                    .read_to_end(&mut piece)?;
                // After the RTP header: a fragment (28) that starts (0x80) a key frame's slice (5).
                let starts_key_frame = piece[1] == 0 && piece[16] & 0x1f == 28 && piece[17] == 0x85;
                key_frames += u32::from(starts_key_frame);
                if piece[1] == 0 && std::mem::replace(&mut drop_next, starts_key_frame && key_frames == 2) {
                    continue;
                }
            }
            client.write_all(&piece)?;
        }
    });
    own_port
}

#[tokio::test]
#[ignore = "needs MediaMTX"]
async fn a_lost_rtp_packet_is_a_gap_and_its_picture_is_withheld() {
    let folder = TempDir::new().unwrap();
    let clip = encode(&folder.path().join("door.mp4"), &[A], GROUP, H264);
    let server = MediaServer::start(&clip, &SelfSigned::new(LOOPBACK_NAME), "rtspTransports: [tcp],").await;
    let port = server.port("rtsp");
    let url = server.url("rtsp").replace(&port.to_string(), &lossy_relay(port).to_string());
    // The clip is one group, so all its key frames are alike.
    let (mut key_frames, mut gaps) = (Vec::new(), Vec::new());
    for unit in
        units(feed(&url, &SourceSettings::default())).skip_while(|unit| !unit.key_frame).take(2 * GROUP + 1)
    {
        gaps.extend((unit.after_gap && !key_frames.is_empty()).then_some(key_frames.len()));
        key_frames.extend(unit.key_frame.then_some(unit.data.len()));
    }
    assert_eq!(gaps, [1]);
    assert!(key_frames.len() == 2 && key_frames[0].abs_diff(key_frames[1]) < 100, "{key_frames:?}");
}
