//! A stand-in for Frigate: the routes and messages that the daemon uses, as Frigate's source has them.
//! `docs/integrations.md` says which version. It is set up as awkwardly as Frigate allows: snapshots are
//! cropped, shrunk and marked unless a request says otherwise, and its cookie has a name of its own.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{Path, Query, Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use http::StatusCode;
use http::header::{COOKIE, SET_COOKIE};
use opencv::core::{Mat, Point, Rect, Scalar, Size};
use opencv::imgproc;
use opencv::prelude::*;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::server::TlsStream;

use super::certificate::SelfSigned;
use super::servers::{PASSWORD, PASSWORD_IN_URL};
use crate::support::faces;

/// Left, top, right and bottom.
pub type Corners = [i32; 4];
type Shared = Arc<Mutex<Objects>>;

/// Frigate's API on its open port, and behind TLS and a login on the other.
pub struct Frigate {
    pub open_url: String,
    pub login_url: String,
    pub identity: SelfSigned,
    objects: Shared,
}

#[derive(Default)]
pub struct Objects {
    by_id: HashMap<String, Object>,
    /// Every sub label that was posted, with its object's id.
    pub posted: Vec<(String, String)>,
    /// Every route answers 502, as while Frigate restarts behind its proxy.
    pub down: bool,
    /// Only the cookie of this session is valid.
    pub session: u32,
    pub logins: u32,
}

struct Object {
    frame: Mat,
    frame_time: f64,
    area: Corners,
    /// As messages give it.
    sub_label: Value,
    ended: bool,
}

impl Frigate {
    pub async fn start() -> Self {
        let (identity, objects) =
            (SelfSigned::new("-subj '/O=FRIGATE DEFAULT CERT/CN=*'"), Shared::default());
        let shown = rlrc::tls::read_identity(identity.certificate.as_ref(), identity.key.as_ref()).unwrap();
        let builder =
            ServerConfig::builder_with_provider(rlrc::tls::provider()).with_safe_default_protocol_versions();
        let tls = Arc::new(builder.unwrap().with_no_client_auth().with_cert_resolver(shown));

        let routes = Router::new()
            .route("/api/profile", get(async || Json(json!({"username": "rlrc", "role": "admin"}))))
            .route("/api/events/{id}", get(stored_event))
            .route("/api/events/{id}/snapshot.jpg", get(snapshot))
            .route("/api/events/{id}/sub_label", post(set_sub_label))
            .layer(middleware::from_fn_with_state(objects.clone(), unless_down));
        let guarded = routes.clone().layer(middleware::from_fn_with_state(objects.clone(), check_cookie));
        let guarded = guarded.route("/api/login", post(log_in));
        let (open, secure) = (TcpListener::bind("127.0.0.1:0").await, TcpListener::bind("127.0.0.1:0").await);
        let (open, secure) = (open.unwrap(), secure.unwrap());
        let open_url = format!("http://{}", open.local_addr().unwrap());
        let login_url = format!("https://rlrc:{PASSWORD_IN_URL}@{}", secure.local_addr().unwrap());
        tokio::spawn(axum::serve(open, routes.with_state(objects.clone())).into_future());
        tokio::spawn(
            axum::serve(TlsListener(secure, tls.into()), guarded.with_state(objects.clone())).into_future(),
        );
        Self { open_url, login_url, identity, objects }
    }

    pub fn objects(&self) -> MutexGuard<'_, Objects> {
        self.objects.lock()
    }
}

impl Objects {
    /// Gives a person a better snapshot, five seconds after their last. Returns the message that says so.
    pub fn picture(&mut self, id: &str, frame: Mat, area: Corners) -> Value {
        let before = self.by_id.remove(id);
        let kind = if before.is_some() { "update" } else { "new" };
        let (frame_time, sub_label) = before
            .map_or((1_798_000_000.25, Value::Null), |before| (before.frame_time + 5.0, before.sub_label));
        self.by_id.insert(id.to_owned(), Object { frame, frame_time, area, sub_label, ended: false });
        self.message(kind, id)
    }

    /// Ends a person's event. Returns the message that says so.
    pub fn end(&mut self, id: &str) -> Value {
        self.by_id.get_mut(id).unwrap().ended = true;
        self.message("end", id)
    }

    /// Sets a sub label as Frigate's own pages do. No message follows until something else changes.
    pub fn type_label(&mut self, id: &str, text: &str) {
        self.by_id.get_mut(id).unwrap().sub_label = json!([text, 1.0]);
    }

    pub fn label(&self, id: &str) -> Option<String> {
        self.by_id[id].sub_label[0].as_str().map(str::to_owned)
    }

    fn message(&self, kind: &str, id: &str) -> Value {
        let Object { frame_time, area, sub_label, ended, .. } = &self.by_id[id];
        let region = [0, 0, 480, 480];
        let state = json!({
            "id": id, "camera": "door", "frame_time": frame_time, "label": "person", "sub_label": sub_label,
            "snapshot": {"frame_time": frame_time, "box": area, "area": 40096, "region": region, "score": 0.84, "attributes": []},
            "top_score": 0.84, "false_positive": false, "start_time": 1_798_000_000.0,
            "end_time": ended.then_some(frame_time + 5.0), "score": 0.84, "box": area, "area": 40096, "ratio": 0.5,
            "region": region, "active": true, "stationary": false, "motionless_count": 0, "position_changes": 1,
            "current_zones": [], "entered_zones": [], "has_clip": true, "has_snapshot": true, "attributes": {},
            "current_attributes": [],
        });
        json!({"type": kind, "before": state, "after": state})
    }
}

async fn unless_down(State(objects): State<Shared>, request: Request, next: Next) -> Response {
    let down = objects.lock().down;
    if down { StatusCode::BAD_GATEWAY.into_response() } else { next.run(request).await }
}

async fn check_cookie(State(objects): State<Shared>, request: Request, next: Next) -> Response {
    let valid = format!("porch_token=session-{}", objects.lock().session);
    let known = request.headers().get(COOKIE).is_some_and(|cookie| *cookie == *valid);
    if known { next.run(request).await } else { StatusCode::UNAUTHORIZED.into_response() }
}

async fn log_in(State(objects): State<Shared>, Json(body): Json<Value>) -> Response {
    let mut objects = objects.lock();
    objects.logins += 1;
    if body != json!({"user": "rlrc", "password": PASSWORD}) {
        return (StatusCode::UNAUTHORIZED, Json(json!({"message": "Login failed"}))).into_response();
    }
    let cookie = format!("porch_token=session-{}; HttpOnly; Path=/; SameSite=lax", objects.session);
    [(SET_COOKIE, cookie)].into_response()
}

async fn stored_event(
    State(objects): State<Shared>,
    Path(id): Path<String>,
) -> Result<Json<Value>, StatusCode> {
    let objects = objects.lock();
    let object = objects.by_id.get(&id).ok_or(StatusCode::NOT_FOUND)?;
    Ok(Json(json!({"id": id, "label": "person", "sub_label": object.sub_label[0], "camera": "door"})))
}

async fn snapshot(
    State(objects): State<Shared>,
    Path(id): Path<String>,
    Query(query): Query<HashMap<String, i32>>,
) -> Result<Vec<u8>, StatusCode> {
    let objects = objects.lock();
    let object = objects.by_id.get(&id).ok_or(StatusCode::NOT_FOUND)?;
    // Once an event has ended, the saved file is served, and the request has no say.
    let setting = |key: &str, usual| query.get(key).copied().filter(|_| !object.ended).unwrap_or(usual);
    let (mut frame, [left, top, right, bottom]) = (object.frame.clone(), object.area);
    if setting("bbox", 1) != 0 {
        let (from, to, colour) =
            (Point::new(left, top), Point::new(right, bottom), Scalar::new(180.0, 119.0, 31.0, 0.0));
        imgproc::rectangle_points(&mut frame, from, to, colour, 2, imgproc::LINE_8, 0).unwrap();
    }
    if setting("crop", 1) != 0 {
        frame = frame.roi(Rect::new(left, top, right - left, bottom - top)).unwrap().clone_pointee();
    }
    if let height @ 1.. = setting("height", 270) {
        let (size, whole) = (Size::new(height * frame.cols() / frame.rows(), height), frame.clone());
        imgproc::resize_def(&whole, &mut frame, size).unwrap();
    }
    Ok(faces::jpeg(&frame))
}

async fn set_sub_label(
    State(objects): State<Shared>,
    Path(id): Path<String>,
    Json(body): Json<Value>,
) -> StatusCode {
    let objects = &mut *objects.lock();
    let score = &body["subLabelScore"];
    let score_fits = score.is_null() || score.as_f64().is_some_and(|score| score > 0.0 && score <= 1.0);
    let Some(text) = body["subLabel"].as_str().filter(|text| text.chars().count() <= 100 && score_fits)
    else {
        return StatusCode::UNPROCESSABLE_ENTITY;
    };
    let Some(object) = objects.by_id.get_mut(&id) else { return StatusCode::NOT_FOUND };
    object.sub_label = if text.is_empty() { json!([null, null]) } else { json!([text, score]) };
    objects.posted.push((id, text.to_owned()));
    StatusCode::OK
}

struct TlsListener(TcpListener, TlsAcceptor);

impl axum::serve::Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (socket, peer) = self.0.accept().await.unwrap();
            if let Ok(stream) = self.1.accept(socket).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
