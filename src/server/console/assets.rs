//! The console's files, embedded in the binary. They hold no data, and need no token.

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use http::header::CONTENT_TYPE;

macro_rules! embedded {
    ($($name:literal),* $(,)?) => {
        &[$((concat!("/static/", $name), include_str!(concat!("static/", $name)))),*]
    };
}

/// Each media type, with the path and text of its files.
const FILES: [(&str, &[(&str, &str)]); 3] = [
    ("image/svg+xml", embedded!["logo.svg"]),
    (
        "text/css; charset=utf-8",
        embedded![
            "styles/theme.css",
            "styles/controls.css",
            "styles/layout.css",
            "styles/faces.css",
            "styles/pages.css"
        ],
    ),
    (
        "text/javascript; charset=utf-8",
        embedded![
            "api.js",
            "corrections.js",
            "dialogs.js",
            "dom.js",
            "faces.js",
            "feed.js",
            "format.js",
            "groups.js",
            "icons.js",
            "main.js",
            "pacing.js",
            "pages/identify.js",
            "pages/live.js",
            "pages/people.js",
            "pages/person.js",
            "pages/sightings.js",
            "pages/sign-in.js",
            "session.js",
            "shell.js",
            "uploads.js",
            "verdicts.js",
            "warnings.js",
            "widgets.js",
        ],
    ),
];

pub fn routes() -> Router {
    let mut router = Router::new().route("/", get(Html(include_str!("static/index.html"))));
    for (media_type, files) in FILES {
        for &(path, text) in files {
            router = router.route(path, get(([(CONTENT_TYPE, media_type)], text)));
        }
    }
    router
}
