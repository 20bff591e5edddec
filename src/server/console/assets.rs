//! The console's files, embedded in the binary. They hold no data, and need no token.
//!
//! The page links to them in a folder that is named after their contents. So a browser can keep them, and
//! still never runs one release's console against another's daemon.

use std::sync::LazyLock;

use axum::Router;
use axum::extract::Path;
use axum::response::{Html, IntoResponse};
use axum::routing::get;
use http::StatusCode;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use include_dir::{Dir, include_dir};
use sha2::{Digest, Sha256};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/server/console/static");
/// The folder that is named after the files, with its slash.
static VERSION_FOLDER: LazyLock<String> = LazyLock::new(|| {
    let mut digest = Sha256::new();
    add_to_digest(&FILES, &mut digest);
    format!("{}/", hex::encode(&digest.finalize()[..8]))
});
const KEEP_FOR_A_YEAR: &str = "private, max-age=31536000, immutable";

pub fn routes() -> Router {
    let page = include_str!("static/index.html").replace("static/", &format!("static/{}", *VERSION_FOLDER));
    Router::new().route("/", get(Html(page))).route("/static/{*path}", get(file))
}

async fn file(Path(path): Path<String>) -> Result<impl IntoResponse, StatusCode> {
    let (path, caching) = match path.strip_prefix(VERSION_FOLDER.as_str()) {
        Some(within) => (within, KEEP_FOR_A_YEAR),
        None => (path.as_str(), "no-store"),
    };
    let (media_type, file) = media_type(path).zip(FILES.get_file(path)).ok_or(StatusCode::NOT_FOUND)?;
    Ok(([(CONTENT_TYPE, media_type), (CACHE_CONTROL, caching)], file.contents()))
}

fn add_to_digest(folder: &Dir<'_>, digest: &mut Sha256) {
    for file in folder.files() {
        digest.update(file.path().to_string_lossy().as_bytes());
        digest.update(file.contents());
    }
    folder.dirs().for_each(|inner| add_to_digest(inner, digest));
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
