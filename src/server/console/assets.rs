//! The console's files, embedded in the binary. They hold no data, and need no token.

use axum::Router;
use axum::extract::Path;
use axum::response::{Html, IntoResponse};
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use include_dir::{Dir, include_dir};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/server/console/static");

pub fn routes() -> Router {
    Router::new().route("/", get(Html(include_str!("static/index.html")))).route("/static/{*path}", get(file))
}

async fn file(Path(path): Path<String>) -> Result<impl IntoResponse, StatusCode> {
    let (media_type, file) = media_type(&path).zip(FILES.get_file(&path)).ok_or(StatusCode::NOT_FOUND)?;
    Ok(([(CONTENT_TYPE, media_type)], file.contents()))
}

/// The type of a file that pages load. The others, such as type declarations, are not served.
fn media_type(path: &str) -> Option<&'static str> {
    match path.rsplit_once('.')?.1 {
        "js" => Some("text/javascript; charset=utf-8"),
        "css" => Some("text/css; charset=utf-8"),
        "svg" => Some("image/svg+xml"),
        _ => None,
    }
}
