//! The cameras that the daemon runs itself, and the states of cameras of either kind.

mod admin;
mod failover;
mod states;

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use parking_lot::Mutex;
use rlrc::proto::{Camera, CameraState, ListCamerasRequest};

use crate::rig::mock_camera::MockCamera;
use crate::rig::servers::{PASSWORD, PASSWORD_IN_URL};
use crate::support::{Daemon, eventually};

/// A camera that gives one picture for each request with the user "admin" and the rig's password.
struct SnapshotCamera {
    server: MockCamera,
    picture: Arc<Mutex<Vec<u8>>>,
}

impl SnapshotCamera {
    fn start(picture: Vec<u8>) -> Self {
        let picture = Arc::new(Mutex::new(picture));
        let (shown, login) =
            (picture.clone(), format!("Basic {}", STANDARD.encode(format!("admin:{PASSWORD}"))));
        let server = MockCamera::start(None, move |request| match request.header("Authorization") {
            Some(given) if given == login => {
                request.reply("200 OK", &["Content-Type: image/jpeg"], &shown.lock())
            }
            _ => request.challenge(r#"Basic realm="camera""#),
        });
        Self { server, picture }
    }

    /// Its URL, with the password in every part that cameras put one in.
    fn url(&self) -> String {
        format!(
            "http://admin:{PASSWORD_IN_URL}@{}/{PASSWORD_IN_URL}/still?key={PASSWORD_IN_URL}",
            self.server.host
        )
    }
}

/// The cameras that a daemon lists. Asking for a camera's preview shows whom it names.
async fn listed(daemon: &Daemon, previews: &[&str]) -> Vec<Camera> {
    let previews = previews.iter().map(|&id| id.to_owned()).collect();
    let request = ListCamerasRequest { gallery: String::new(), previews };
    daemon.client().events().list_cameras(request).await.unwrap().into_inner().cameras
}

async fn until_camera(daemon: &Daemon, id: &str, what: &str, holds: impl Fn(&Camera) -> bool) -> Camera {
    let find =
        async || listed(daemon, &[id]).await.into_iter().find(|camera| camera.id == id && holds(camera));
    eventually(&format!("camera {id} {what}"), find).await
}

async fn until_state(daemon: &Daemon, id: &str, state: CameraState) -> Camera {
    until_camera(daemon, id, state.as_str_name(), |camera| camera.state() == state).await
}

/// Waits until a camera sees just these people, in any order.
async fn until_it_sees(daemon: &Daemon, id: &str, names: &[&str]) {
    let sees = |camera: &Camera| {
        let Some(preview) = &camera.preview else { return false };
        preview.faces.len() == names.len()
            && names.iter().all(|&name| preview.faces.iter().any(|face| face.subject == name))
    };
    until_camera(daemon, id, &format!("sees {names:?}"), sees).await;
}
