//! CompreFace's REST API, for the clients that already speak it. Each route converts, calls the service and
//! converts back.
//!
//! `x-api-key` holds a token. The gallery is the one that the token is limited to, or else the default.

mod call;
mod collection;
mod failure;
mod photos;

use std::sync::Arc;

use axum::Router;
use axum::routing::{delete, get, post, put};

use crate::service::Service;

type Answer = Result<axum::Json<serde_json::Value>, failure::Failure>;

/// The routes under `/api/v1/`.
pub fn routes(service: &Arc<Service>) -> Router {
    let subjects =
        get(collection::list_subjects).post(collection::add_subject).delete(collection::delete_subjects);
    let faces = get(collection::list_faces).post(collection::add_face).delete(collection::delete_faces);
    let routes = [
        ("recognition/subjects", subjects),
        (
            "recognition/subjects/{subject}",
            put(collection::rename_subject).delete(collection::delete_subject),
        ),
        ("recognition/faces", faces),
        ("recognition/faces/delete", post(collection::delete_listed_faces)),
        ("recognition/faces/{image_id}", delete(collection::delete_face)),
        ("recognition/faces/{image_id}/img", get(collection::picture)),
        ("static/{api_key}/images/{image_id}", get(collection::picture)),
        ("recognition/faces/{image_id}/verify", post(photos::verify)),
        ("recognition/recognize", post(photos::recognize)),
        ("detection/detect", post(photos::detect)),
        ("verification/verify", post(photos::compare)),
    ];
    let mut router = Router::new();
    for (path, methods) in routes {
        // Clients write these paths both ways.
        router = router
            .route(&format!("/api/v1/{path}"), methods.clone())
            .route(&format!("/api/v1/{path}/"), methods);
    }
    router.with_state(service.clone())
}
