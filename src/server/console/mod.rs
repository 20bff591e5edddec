//! The web console's static files. Its pages call the JSON API.

mod assets;

pub use assets::routes;
