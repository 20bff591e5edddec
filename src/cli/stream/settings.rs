//! What is set for each camera, by flags or in a file of cameras.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, anyhow, ensure};
use serde::Deserialize;

use crate::cli::config;
use crate::cli::faces::LivenessFlag;
use crate::ingest::{CameraSource, Origin, SourceOptions, SourceSettings};
use crate::proto::{self, Delivery, StreamSetup};
use crate::service::cameras::parse_id;
use crate::vision::{Bounds, Rotation};

/// Each camera takes a thread, of which the runtime has 512.
const MOST_CAMERAS: usize = 500;

/// One camera's settings, as they are given. A flag stands for every camera whose table lacks its key.
#[derive(Clone, clap::Args, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[camera]] table")]
pub struct StreamOptions {
    #[arg(skip)]
    source: Option<toml::Value>,
    #[arg(skip)]
    gallery: Option<String>,
    #[arg(skip)]
    pub(super) id: Option<String>,
    /// Degrees clockwise that turn a frame upright: 0, 90, 180 or 270
    #[arg(long, value_name = "DEGREES")]
    rotation: Option<u32>,
    /// The width in pixels of the smallest face wanted
    #[arg(long, value_name = "PIXELS")]
    #[serde(alias = "min-face")]
    min_face: Option<u32>,
    /// Watch only this part of the upright frame, in fractions of its size; may be repeated
    #[arg(long = "zone", value_name = "X,Y,W,H", value_delimiter = ';')]
    zones: Option<Vec<Zone>>,
    /// Ignore this part, likewise
    #[arg(long, value_name = "X,Y,W,H", value_delimiter = ';')]
    ignore: Option<Vec<Zone>>,
    /// Check that each face is not a picture of one [default: reject for a camera, off for a recording]
    #[arg(long, value_name = "RULE")]
    liveness: Option<LivenessFlag>,
    /// Scan the whole of every frame and embed every face, skipping nothing
    #[arg(long)]
    #[serde(default, alias = "every-frame")]
    every_frame: bool,
    /// Each frame is one face, already cropped: detect nothing
    #[arg(long)]
    #[serde(default)]
    cropped: bool,
    /// How RTSP carries the video: auto (TCP, or else UDP), tcp or udp [default: auto]
    #[arg(long, value_name = "WAY")]
    #[serde(alias = "rtsp-transport")]
    rtsp_transport: Option<String>,
    /// Trust the camera's certificate, or its authority, in this PEM file [default: the system's]
    #[arg(long, value_name = "FILE")]
    #[serde(alias = "trust-certificate")]
    trust_certificate: Option<PathBuf>,
    /// Trust only the camera's certificate with this SHA-256 fingerprint, whatever its name and dates
    #[arg(long, value_name = "FINGERPRINT")]
    #[serde(alias = "pin-certificate")]
    pin_certificate: Option<String>,
    /// The size of picture to ask of a webcam [default: 640x480]
    #[arg(long, value_name = "WxH")]
    #[serde(alias = "video-size")]
    video_size: Option<String>,
    /// A pixel's width over its height, such as 2 or 12:11 [default: as the video says]
    #[arg(long, value_name = "RATIO")]
    #[serde(default, alias = "pixel-aspect", deserialize_with = "number_or_text")]
    pixel_aspect: Option<String>,
    /// Pictures a second to fetch from a snapshot URL [default: 2]
    #[arg(long, value_name = "N")]
    #[serde(alias = "snapshot-rate")]
    snapshot_rate: Option<f64>,
}

/// A camera whose settings have been checked.
pub struct CameraPlan {
    pub origin: Origin,
    pub options: SourceOptions,
    pub setup: StreamSetup,
    pub rotation: Rotation,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    camera: Vec<StreamOptions>,
}

impl StreamOptions {
    /// The cameras of `file` and of `sources`, with these flags filling in for them.
    pub fn cameras(
        &self,
        file: Option<&Path>,
        sources: &[String],
        gallery: &str,
    ) -> anyhow::Result<Vec<CameraPlan>> {
        let mut cameras = match file {
            Some(path) => read_cameras(path, |table, source| table.camera(source.parse()?, self, gallery))
                .with_context(|| format!("in {}", path.display()))?,
            None => Vec::new(),
        };
        for source in sources {
            cameras.push(self.clone().camera(source.parse()?, self, gallery)?);
        }
        ensure!(cameras.len() <= MOST_CAMERAS, "one process runs {MOST_CAMERAS} cameras at most");
        let mut ids = BTreeSet::new();
        for StreamSetup { camera, gallery, .. } in cameras.iter().map(|camera| &camera.setup) {
            ensure!(ids.insert((gallery, camera)), "two cameras have the id {camera:?}: give each its own");
        }
        Ok(cameras)
    }

    /// The settings that are given here and no others, for a camera that the daemon runs.
    pub fn managed(self) -> anyhow::Result<proto::CameraSettings> {
        let certificates = self.source_settings(&self)?.trust_certificate;
        let zones = |zones: Vec<Zone>| proto::Zones { boxes: zones.iter().map(|zone| zone.0).collect() };
        Ok(proto::CameraSettings {
            gallery: self.gallery,
            rotation: self.rotation,
            min_face: self.min_face,
            zones: self.zones.map(zones),
            ignore: self.ignore.map(zones),
            liveness: self.liveness.map(|rule| LivenessFlag::field(Some(rule))),
            every_frame: self.every_frame.then_some(true),
            cropped: self.cropped.then_some(true),
            rtsp_transport: self.rtsp_transport,
            trust_certificate: self.trust_certificate.map(|_| certificates),
            pin_certificate: self.pin_certificate,
            video_size: self.video_size,
            pixel_aspect: self.pixel_aspect,
            snapshot_rate: self.snapshot_rate,
            ..Default::default()
        })
    }

    /// The id and the settings of each camera of a file, for the daemon to run.
    pub fn managed_cameras(path: &Path) -> anyhow::Result<Vec<(String, proto::CameraSettings)>> {
        read_cameras(path, |table, source| {
            let default_id = source.parse::<CameraSource>()?.default_id();
            let id = parse_id(table.id.as_ref().unwrap_or(&default_id))?.to_string();
            Ok((id, proto::CameraSettings { source: Some(source), ..table.managed()? }))
        })
    }

    /// How to read the source, with `flags` filling in.
    fn source_settings(&self, flags: &Self) -> anyhow::Result<SourceSettings> {
        let text = |field: fn(&Self) -> &Option<String>| {
            field(self).clone().or_else(|| field(flags).clone()).unwrap_or_default()
        };
        // A camera's own way to trust it replaces the flags' way, whichever that is.
        let trust =
            if self.trust_certificate.is_some() || self.pin_certificate.is_some() { self } else { flags };
        let certificates = trust.trust_certificate.as_ref().map(|path| {
            std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
        });
        Ok(SourceSettings {
            rtsp_transport: text(|options| &options.rtsp_transport),
            trust_certificate: certificates.transpose()?.unwrap_or_default(),
            pin_certificate: trust.pin_certificate.clone().unwrap_or_default(),
            video_size: text(|options| &options.video_size),
            pixel_aspect: text(|options| &options.pixel_aspect),
            snapshot_rate: self.snapshot_rate.or(flags.snapshot_rate).unwrap_or_default(),
        })
    }

    fn camera(self, origin: Origin, flags: &Self, gallery: &str) -> anyhow::Result<CameraPlan> {
        let options = self.source_settings(flags)?.check()?;
        let id = self.id.or_else(|| flags.id.clone()).unwrap_or_else(|| origin.default_id());
        let degrees = self.rotation.or(flags.rotation).unwrap_or_default();
        let rotation = crate::service::stream::rotation(degrees)?;
        let boxes = |own: Option<Vec<Zone>>, flag: &Option<Vec<Zone>>| {
            own.as_ref().or(flag.as_ref()).into_iter().flatten().map(|zone| zone.0).collect()
        };
        let setup = StreamSetup {
            camera: parse_id(&id)?.to_string(),
            gallery: self.gallery.unwrap_or_else(|| gallery.to_owned()),
            delivery: if origin.is_live() { Delivery::Live } else { Delivery::Complete }.into(),
            every_frame: self.every_frame || flags.every_frame,
            cropped: self.cropped || flags.cropped,
            rotation: degrees,
            min_face: self.min_face.or(flags.min_face).unwrap_or_default(),
            zones: boxes(self.zones, &flags.zones),
            ignore: boxes(self.ignore, &flags.ignore),
            liveness: LivenessFlag::field(self.liveness.or(flags.liveness)),
        };
        Ok(CameraPlan { origin, options, setup, rotation })
    }
}

/// What `convert` makes of each table of a file, and of its source.
fn read_cameras<T>(
    path: &Path,
    convert: impl Fn(StreamOptions, String) -> anyhow::Result<T>,
) -> anyhow::Result<Vec<T>> {
    let file: File = config::read_toml(path).map_err(|error| anyhow!(without_urls(&error.to_string())))?;
    ensure!(!file.camera.is_empty(), "there is no [[camera]] table");
    let camera = |mut table: StreamOptions| match table.source.take() {
        Some(toml::Value::String(text)) => convert(table, text),
        Some(toml::Value::Integer(index)) => convert(table, index.to_string()),
        _ => Err(anyhow!("`source` must be a URL or a path in quotes, or a camera's index")),
    };
    let numbered = (1..).zip(file.camera);
    numbered.map(|(n, table)| camera(table).with_context(|| format!("camera {n}"))).collect()
}

fn number_or_text<'de, D: serde::Deserializer<'de>>(value: D) -> Result<Option<String>, D::Error> {
    Ok(Some(match toml::Value::deserialize(value)? {
        toml::Value::String(text) => text,
        number => number.to_string(),
    }))
}

/// A parser's complaint quotes the value, and a URL under the wrong key has its password in it.
fn without_urls(message: &str) -> String {
    let Some(url) = message.find("://") else { return message.to_owned() };
    let expected = message.rfind(", expected").filter(|&at| at > url).map_or("", |at| &message[at..]);
    format!("{}://...{expected}", &message[..url])
}

/// A part of the frame.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Vec<f32>")]
struct Zone(proto::Box);

const ZONE_FORM: &str = "a zone is x, y, width and height, as fractions of the frame, such as 0.5,0,0.5,1";

impl TryFrom<Vec<f32>> for Zone {
    type Error = &'static str;

    fn try_from(numbers: Vec<f32>) -> Result<Self, Self::Error> {
        match numbers[..] {
            [x, y, width, height]
                if crate::service::stream::is_within_frame(&Bounds { x, y, width, height }) =>
            {
                Ok(Self(proto::Box { x, y, width, height }))
            }
            _ => Err(ZONE_FORM),
        }
    }
}

impl FromStr for Zone {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers: Result<Vec<f32>, _> = text.split(',').map(|number| number.trim().parse()).collect();
        numbers.or(Err(ZONE_FORM))?.try_into()
    }
}
