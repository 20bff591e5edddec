//! Making visits and listing them.

use rlrc::proto::{ListVisitsRequest, Visit, VisitQuery};
use serde_json::Value;

use super::{Camera, Daemon};

/// One person passes one camera.
pub async fn pass(daemon: &Daemon, camera: &str, person: u32) {
    let mut camera = Camera::open(&daemon.client(), camera).await;
    camera.watch(&[person]).await;
    camera.finish();
    assert_eq!(camera.next().await.unwrap(), None);
}

pub fn history(daemon: &Daemon, flags: &[&str]) -> Vec<Value> {
    daemon.json(&[&["history"], flags].concat())
}

/// Each visit as "subject@camera", the latest first.
pub fn summary(daemon: &Daemon, flags: &[&str]) -> String {
    let word = |row: &Value| {
        format!("{}@{}", row["subject"].as_str().unwrap_or("?"), row["camera"].as_str().unwrap())
    };
    Vec::from_iter(history(daemon, flags).iter().map(word)).join(" ")
}

pub async fn page(daemon: &Daemon, query: VisitQuery) -> (Vec<Visit>, String) {
    let request = ListVisitsRequest { gallery: String::new(), query: Some(query) };
    let page = daemon.client().history().list_visits(request).await.unwrap().into_inner();
    (page.visits, page.next_page_token)
}
