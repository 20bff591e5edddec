//! `GET /pictures/VISIT`: the picture that a signed link in an event opens. The signature takes the place
//! of a token.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, Query, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::StatusCode;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use tokio::sync::Semaphore;

use crate::events::LinkProof;
use crate::id::VisitId;
use crate::service::Service;

/// Anybody can ask, and each request reads the database, so they take turns for one connection.
static TURN: Semaphore = Semaphore::const_new(1);

/// The route, if the daemon puts links in its events.
pub fn routes(service: &Arc<Service>) -> Router {
    if !service.feed().has_picture_links() {
        return Router::new();
    }
    Router::new().route("/pictures/{visit}", get(picture)).with_state(service.clone())
}

async fn picture(
    State(service): State<Arc<Service>>,
    Path(visit): Path<i64>,
    Query(proof): Query<LinkProof>,
) -> Response {
    let _turn = TURN.acquire().await;
    match service.history.linked_picture(VisitId(visit), &proof).await {
        Ok(Some(image)) => {
            let kind = if image.starts_with(b"\x89PNG") { "image/png" } else { "image/jpeg" };
            ([(CONTENT_TYPE, kind), (CACHE_CONTROL, "no-store"), (X_CONTENT_TYPE_OPTIONS, "nosniff")], image)
                .into_response()
        }
        // One answer for every cause, so that it does not tell which visits exist.
        Ok(None) => {
            (StatusCode::NOT_FOUND, "this link is wrong or too old, or its picture has been erased\n")
                .into_response()
        }
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "the database is unavailable\n").into_response(),
    }
}
