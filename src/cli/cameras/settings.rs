//! A managed camera's settings, as flags give them and as they are shown.

use std::io;
use std::path::PathBuf;

use anyhow::Context;
use serde_json::{Value, json};

use crate::cli::faces::word;
use crate::cli::output::{self, Format};
use crate::cli::stream::settings::StreamOptions;
use crate::proto::{CameraSettings, LivenessRule, ManagedCamera, Zones};

/// The flags of `rlrc stream`, and those that only a managed camera has.
#[derive(clap::Args)]
#[command(next_help_heading = "Settings")]
pub struct SettingFlags {
    /// The camera's user name, in place of the URL's
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// Read the camera's password from this file, such as /dev/stdin, in place of the URL's
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// With replicas, run the camera only on the machine with this host name
    #[arg(long, value_name = "HOST")]
    replica_host: Option<String>,
    #[command(flatten)]
    stream: StreamOptions,
}

impl SettingFlags {
    /// The settings that the flags give, and no others.
    pub fn read(self) -> anyhow::Result<CameraSettings> {
        let password = self.password_file.map(|path| {
            let text =
                std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
            anyhow::Ok(text.trim_end_matches(['\r', '\n']).to_owned())
        });
        let (user, password, host) = (self.user, password.transpose()?, self.replica_host);
        Ok(CameraSettings { user, password, host, ..self.stream.managed()? })
    }
}

/// A setting that has a default.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Setting {
    User,
    Password,
    ReplicaHost,
    Rotation,
    MinFace,
    #[value(alias = "zone")]
    Zones,
    Ignore,
    Liveness,
    EveryFrame,
    Cropped,
    RtspTransport,
    TrustCertificate,
    PinCertificate,
    VideoSize,
    PixelAspect,
    SnapshotRate,
}

impl Setting {
    /// Makes a request ask for the default, unless it gives a value.
    pub fn reset(self, settings: &mut CameraSettings) {
        fn reset<T: Default>(setting: &mut Option<T>) {
            setting.get_or_insert_default();
        }
        match self {
            Self::User => reset(&mut settings.user),
            Self::Password => reset(&mut settings.password),
            Self::ReplicaHost => reset(&mut settings.host),
            Self::Rotation => reset(&mut settings.rotation),
            Self::MinFace => reset(&mut settings.min_face),
            Self::Zones => reset(&mut settings.zones),
            Self::Ignore => reset(&mut settings.ignore),
            Self::Liveness => reset(&mut settings.liveness),
            Self::EveryFrame => reset(&mut settings.every_frame),
            Self::Cropped => reset(&mut settings.cropped),
            Self::RtspTransport => reset(&mut settings.rtsp_transport),
            Self::TrustCertificate => reset(&mut settings.trust_certificate),
            Self::PinCertificate => reset(&mut settings.pin_certificate),
            Self::VideoSize => reset(&mut settings.video_size),
            Self::PixelAspect => reset(&mut settings.pixel_aspect),
            Self::SnapshotRate => reset(&mut settings.snapshot_rate),
        }
    }
}

/// Prints cameras' settings. The table leaves out those that have their defaults.
pub fn show(cameras: Vec<ManagedCamera>, format: Format) -> io::Result<()> {
    const COLUMNS: [&str; 4] = ["camera", "gallery", "address", "settings"];
    let summarised = |mut row: Value| {
        let describe = |(key, value): (&String, &Value)| match value {
            _ if COLUMNS.contains(&key.as_str()) => None,
            Value::Null | Value::Bool(false) => None,
            Value::Array(zones) if zones.is_empty() => None,
            _ if *value == true || key == "trust_certificate" => Some(key.replace('_', "-")),
            _ => Some(format!("{} = {value}", key.replace('_', "-"))),
        };
        let settings = Vec::from_iter(row.as_object().into_iter().flatten().filter_map(describe));
        row["settings"] = json!(settings);
        row
    };
    format.rows(
        &COLUMNS,
        cameras.into_iter().map(row).map(|row| if format.json { row } else { summarised(row) }),
    )
}

/// A number or a text that has its default is null.
fn row(camera: ManagedCamera) -> Value {
    let settings = camera.settings.unwrap_or_default();
    let zones = |zones: &Option<Zones>| {
        // Widened as they are, 0.1 would show as 0.10000000149011612.
        let short = |number: f32| (f64::from(number) * 1e6).round() / 1e6;
        let boxes = zones.iter().flat_map(|zones| &zones.boxes);
        Vec::from_iter(boxes.map(|zone| [zone.x, zone.y, zone.width, zone.height].map(short)))
    };
    let liveness = Some(settings.liveness()).filter(|&rule| rule != LivenessRule::Unspecified);
    json!({
        "camera": camera.id,
        "gallery": settings.gallery(),
        "address": camera.address,
        "paused": settings.paused(),
        "rotation": settings.rotation.filter(|&degrees| degrees > 0),
        "min_face": settings.min_face.filter(|&width| width > 0),
        "zones": zones(&settings.zones),
        "ignore": zones(&settings.ignore),
        "liveness": liveness.map(|rule| word(rule.as_str_name(), "LIVENESS_RULE_")),
        "every_frame": settings.every_frame(),
        "cropped": settings.cropped(),
        "replica_host": output::text(settings.host()),
        "rtsp_transport": output::text(settings.rtsp_transport()),
        "trust_certificate": output::text(settings.trust_certificate()),
        "pin_certificate": output::text(settings.pin_certificate()),
        "video_size": output::text(settings.video_size()),
        "pixel_aspect": output::text(settings.pixel_aspect()),
        "snapshot_rate": settings.snapshot_rate.filter(|&rate| rate > 0.0),
    })
}
