//! `rlrc cameras`: lists the cameras, and manages those that the daemon runs itself.

mod report;
mod settings;

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde_json::json;

use self::settings::{Setting, SettingFlags};
use super::connection::{Connection, explain};
use super::faces::word;
use super::output::{self, Format, PrivateFile};
use super::stream::settings::StreamOptions;
use crate::client::Client;
use crate::proto::{
    AddCameraRequest, CameraSettings, ListManagedCamerasRequest, ManagedCamera, RemoveCameraRequest,
    TestCameraRequest, UpdateCameraRequest,
};

/// The arguments of `rlrc cameras`.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// List only this gallery's cameras [default: all that the token may see]
    #[arg(long, value_name = "NAME")]
    gallery: Option<String>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Store a camera for the daemon to run, and say how it starts
    Add {
        /// Its name in events, visits and metrics
        id: String,
        /// An RTSP, RTMP or HTTP URL, or a webcam of the daemon's machine, such as 0
        source: String,
        /// Whom to look for [default: default]
        #[arg(long, value_name = "NAME")]
        gallery: Option<String>,
        #[command(flatten)]
        flags: SettingFlags,
    },
    /// Add every [[camera]] of a TOML file, such as `rlrc stream --cameras` takes
    Import {
        file: PathBuf,
        /// The gallery of the cameras that name none [default: default]
        #[arg(long, value_name = "NAME")]
        gallery: Option<String>,
    },
    /// Take one picture from a camera, stored or not, or say why that fails
    Test {
        /// A stored camera's id, or a URL or a webcam
        camera: String,
        /// Write the picture to this JPEG file
        #[arg(long, value_name = "FILE")]
        save: Option<PathBuf>,
        #[command(flatten)]
        flags: SettingFlags,
    },
    /// Show the settings of a stored camera, or of them all
    Show { id: Option<String> },
    /// Change some of a camera's settings, and leave the others
    Set {
        id: String,
        /// A new URL or webcam. The stored login is kept only for the same scheme, host and port
        #[arg(long, value_name = "SOURCE")]
        new_source: Option<String>,
        /// Move it to this gallery
        #[arg(long, value_name = "NAME")]
        new_gallery: Option<String>,
        /// Give these settings their defaults again
        #[arg(long, value_name = "SETTING", value_delimiter = ',')]
        reset: Vec<Setting>,
        #[command(flatten)]
        flags: SettingFlags,
    },
    /// Disconnect from a camera, and keep its settings
    Pause { id: String },
    /// Start a paused camera again
    Resume { id: String },
    /// Stop a camera and erase its settings. Its visits stay
    Remove { id: String },
}

/// Runs `rlrc cameras`.
pub async fn run(Args { action, gallery: chosen, format, connection }: Args) -> anyhow::Result<()> {
    let client = connection.client()?;
    let paused = |paused| CameraSettings { paused: Some(paused), ..Default::default() };
    match action {
        None => report::list(&client, chosen.unwrap_or_default(), format).await,
        Some(Action::Add { id, source, gallery, flags }) => {
            let settings =
                CameraSettings { source: Some(source), gallery: gallery.or(chosen), ..flags.read()? };
            report::outcome(&client, "Added", &add(&client, id, settings).await?, format).await
        }
        Some(Action::Import { file, gallery }) => import(&client, &file, gallery.or(chosen), format).await,
        Some(Action::Test { camera, save, flags }) => {
            test(&client, camera, flags.read()?, save.as_deref(), format).await
        }
        Some(Action::Show { id }) => {
            let mut cameras = stored(&client).await?;
            if let Some(id) = id {
                cameras.retain(|camera| camera.id == id);
                ensure!(!cameras.is_empty(), "there is no managed camera {id:?}");
            }
            Ok(settings::show(cameras, format)?)
        }
        Some(Action::Set { id, new_source, new_gallery, reset, flags }) => {
            let mut settings = CameraSettings { source: new_source, gallery: new_gallery, ..flags.read()? };
            reset.iter().for_each(|setting| setting.reset(&mut settings));
            ensure!(settings != CameraSettings::default(), "give a setting to change: see --help");
            update(&client, "Changed", id, settings, format).await
        }
        Some(Action::Pause { id }) => update(&client, "Paused", id, paused(true), format).await,
        Some(Action::Resume { id }) => update(&client, "Resumed", id, paused(false), format).await,
        Some(Action::Remove { id }) => {
            client.cameras().remove_camera(RemoveCameraRequest { id: id.clone() }).await?;
            Ok(format.done(json!({ "camera": id, "connected": false }), format_args!("Removed {id}"))?)
        }
    }
}

async fn stored(client: &Client) -> anyhow::Result<Vec<ManagedCamera>> {
    Ok(client.cameras().list_managed_cameras(ListManagedCamerasRequest {}).await?.into_inner().cameras)
}

async fn add(client: &Client, id: String, settings: CameraSettings) -> anyhow::Result<ManagedCamera> {
    let request = AddCameraRequest { id, settings: Some(settings) };
    Ok(client.cameras().add_camera(request).await?.into_inner().camera.unwrap_or_default())
}

async fn update(
    client: &Client,
    verb: &str,
    id: String,
    settings: CameraSettings,
    format: Format,
) -> anyhow::Result<()> {
    let request = UpdateCameraRequest { id, settings: Some(settings) };
    let camera = client.cameras().update_camera(request).await?.into_inner().camera.unwrap_or_default();
    report::outcome(client, verb, &camera, format).await
}

/// One camera's failure does not keep the others out.
async fn import(client: &Client, file: &Path, gallery: Option<String>, format: Format) -> anyhow::Result<()> {
    let cameras = StreamOptions::managed_cameras(file).with_context(|| format!("in {}", file.display()))?;
    let mut failed = 0;
    for (id, mut settings) in cameras {
        settings.gallery = settings.gallery.or(gallery.clone());
        match add(client, id.clone(), settings).await {
            Ok(added) => format.done(json!({ "camera": added.id }), format_args!("Added {}", added.id))?,
            Err(error) => {
                eprintln!("{id}: {}", explain(&error));
                failed += 1;
            }
        }
    }
    ensure!(failed == 0, "{failed} of the cameras were not added");
    Ok(())
}

async fn test(
    client: &Client,
    camera: String,
    mut settings: CameraSettings,
    save: Option<&Path>,
    format: Format,
) -> anyhow::Result<()> {
    let is_stored = stored(client).await?.iter().any(|stored| stored.id == camera);
    let could_be_source = camera.contains([':', '/', '@']) || camera.parse::<u8>().is_ok();
    let (id, source) =
        if could_be_source && !is_stored { (String::new(), Some(camera)) } else { (camera, None) };
    settings.source = source;
    let request = TestCameraRequest { id, settings: Some(settings) };
    let tested = client.cameras().test_camera(request).await?.into_inner();
    if format.json && !tested.problem.is_empty() {
        let fault = word(tested.fault().as_str_name(), "CAMERA_FAULT_");
        output::json_line(&json!({ "fault": fault, "problem": tested.problem }))?;
    }
    ensure!(tested.problem.is_empty(), "{}", tested.problem);
    if let Some(path) = save {
        let mut file = PrivateFile::create(path)?;
        file.write_all(&tested.jpeg)?;
        file.finish()?;
    }
    let (width, height) = (tested.width, tested.height);
    let sentence = format!("The camera works, and its picture is {width}x{height}");
    Ok(format.done(json!({ "width": width, "height": height }), sentence)?)
}
