//! Compressed video of the sample faces, and a camera that serves them as MJPEG over HTTP.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use rlrc::proto::{AccessUnit, Codec, Frame, frame};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;

use super::process::output_of;
use crate::support::faces;

/// Frames from one key frame to the next.
pub const GROUP: usize = 10;
pub const H264: &str =
    "-c:v libx264 -preset veryfast -crf 18 -pix_fmt yuv420p -x264-params keyint=10:bframes=2:b-adapt=0";
pub const H265: &str = "-c:v libx265 -preset ultrafast -crf 18 -pix_fmt yuv420p \
                        -x265-params keyint=10:bframes=2:b-adapt=0:open-gop=0:log-level=error";

pub fn ffmpeg() -> Command {
    let mut command = Command::new("ffmpeg");
    command.args(["-nostdin", "-y", "-loglevel", "error"]);
    command
}

/// Encodes `count` frames of `people`, ten a second, with FFmpeg's `options`.
pub fn encode(path: &Path, people: &[u32], count: usize, options: &str) -> PathBuf {
    let frames = TempDir::new().unwrap();
    faces::write_frames(frames.path(), people, count as u64);
    let input = frames.path().join("%d.jpg");
    output_of(ffmpeg().args(["-r", "10", "-i"]).arg(input).args(options.split_whitespace()).arg(path));
    path.to_owned()
}

/// Such a video's access units, in decoding order. A frame's id is its place in the order of showing,
/// counted from `first`.
pub fn units(people: &[u32], count: usize, options: &str, first: u64) -> Vec<Frame> {
    let folder = TempDir::new().unwrap();
    read_units(&encode(&folder.path().join("clip.ts"), people, count, options), options, first, 10)
}

/// The same for a video that FFmpeg makes from `arguments`, at `rate` frames a second.
pub fn units_from(arguments: &[&str], options: &str, rate: u64) -> Vec<Frame> {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("clip.ts");
    output_of(ffmpeg().args(arguments).args(options.split_whitespace()).arg(&path));
    read_units(&path, options, 0, rate)
}

fn read_units(path: &Path, options: &str, first: u64, rate: u64) -> Vec<Frame> {
    rlrc::vision::video::silence_ffmpeg();
    let packets =
        Vec::from_iter(ffmpeg_next::format::input(&path).unwrap().packets().map(|(_, packet)| packet));
    let codec = if options.contains("x265") { Codec::H265 } else { Codec::H264 };
    let frame = |packet: &ffmpeg_next::Packet| {
        let id = first + packets.iter().filter(|other| other.pts() < packet.pts()).count() as u64;
        let data = packet.data().unwrap().to_vec().into();
        let unit = AccessUnit { codec: codec.into(), data, key_frame: packet.is_key(), after_gap: false };
        Frame {
            id,
            timestamp_micros: Some(id * 1_000_000 / rate),
            content: Some(frame::Content::Video(unit)),
        }
    };
    packets.iter().map(frame).collect()
}

pub fn unit(frame: &mut Frame) -> &mut AccessUnit {
    match &mut frame.content {
        Some(frame::Content::Video(unit)) => unit,
        _ => panic!("not video"),
    }
}

/// Serves `people` at 25 frames a second until the test ends. Returns the camera's host and port.
pub async fn mjpeg_camera(people: &[u32]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let frames = Vec::from_iter((0..20).map(|index| faces::frame(people, index)));
    let serve = async move |mut socket: tokio::net::TcpStream| {
        socket
            .write_all(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=next\r\n\r\n")
            .await?;
        for jpeg in frames.iter().cycle() {
            let head =
                format!("--next\r\nContent-Type: image/jpeg\r\nContent-Length: {}\r\n\r\n", jpeg.len());
            socket.write_all(&[head.as_bytes(), jpeg, b"\r\n"].concat()).await?;
            tokio::time::sleep(Duration::from_millis(40)).await;
        }
        std::io::Result::Ok(())
    };
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let serve = serve.clone();
            tokio::spawn(async move { serve(socket).await });
        }
    });
    address
}
