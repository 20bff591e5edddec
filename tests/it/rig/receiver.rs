//! A webhook's receiver.

use http::{HeaderMap, StatusCode};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};

use crate::support::WAIT_TIMEOUT;

/// "a key of thirty-two bytes, here."
pub const SECRET: &str = "whsec_YSBrZXkgb2YgdGhpcnR5LXR3byBieXRlcywgaGVyZS4=";
/// A part of the URL that must stay out of the log.
pub const PRIVATE_PATH: &str = "hook-9f3c";

pub struct Receiver {
    pub url: String,
    /// The status to answer with. Requests wait while there is none.
    pub status: watch::Sender<Option<u16>>,
    /// A kind of event that is always answered with 404.
    pub unwanted: watch::Sender<Option<&'static str>>,
    posts: mpsc::UnboundedReceiver<Post>,
}

pub struct Post {
    pub headers: HeaderMap,
    pub body: String,
    pub event: Value,
    /// What it was answered with.
    pub status: u16,
}

impl Receiver {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/{PRIVATE_PATH}", listener.local_addr().unwrap());
        let ((sender, posts), (status, statuses)) = (mpsc::unbounded_channel(), watch::channel(Some(204)));
        let (unwanted, unwanted_kind) = watch::channel(None);
        let receive = async move |headers: HeaderMap, body: String| {
            let (sender, mut statuses) = (sender.clone(), statuses.clone());
            let status =
                statuses.wait_for(Option::is_some).await.ok().and_then(|status| *status).unwrap_or(500);
            let event: Value = serde_json::from_str(&body).unwrap();
            let status = if event["kind"].as_str() == *unwanted_kind.borrow() { 404 } else { status };
            _ = sender.send(Post { headers, event, body, status });
            StatusCode::from_u16(status).unwrap()
        };
        let routes = axum::Router::new().route(&format!("/{PRIVATE_PATH}"), axum::routing::post(receive));
        tokio::spawn(axum::serve(listener, routes).into_future());
        Self { url, status, unwanted, posts }
    }

    /// The flags that aim a daemon here.
    pub fn flags(&self) -> [&str; 4] {
        ["--webhook", &self.url, "--webhook-secret", SECRET]
    }

    pub async fn next(&mut self) -> Post {
        tokio::time::timeout(WAIT_TIMEOUT, self.posts.recv()).await.expect("no post came").unwrap()
    }

    /// The events that are accepted, up to the first of this `kind`.
    pub async fn accepted_until(&mut self, kind: &str) -> Vec<Value> {
        let mut events: Vec<Value> = Vec::new();
        while events.last().is_none_or(|event| event["kind"] != kind) {
            events.extend(Some(self.next().await).filter(|post| post.status == 204).map(|post| post.event));
        }
        events
    }
}
