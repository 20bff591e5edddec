//! What the tests share. `make test` provides the pack, the sample faces and the Python environment.

pub mod camera;
pub mod daemon;
pub mod faces;
pub mod fallback;
pub mod footage;
pub mod own_pack;
pub mod postgres;
pub mod quick_gallery;
pub mod traces;
pub mod visits;
pub mod webcam;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use camera::Camera;
pub use daemon::Daemon;

/// Generous, since it is only ever reached by a test that fails.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(60);

/// A path that `make test` passes in a variable.
pub fn provided(variable: &str) -> PathBuf {
    std::env::var_os(variable)
        .unwrap_or_else(|| panic!("{variable} is not set: run the tests by `make test`"))
        .into()
}

/// A path in the evaluation data beside the project.
pub fn shared(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared").join(path)
}

/// A path as an argument.
pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// Asks until `probe` has an answer, for things that another process does in its own time.
pub async fn eventually<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(answer) = probe().await {
            return answer;
        }
        assert!(start.elapsed() < WAIT_TIMEOUT, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// A loopback port that is free now.
pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// A number from a variable, for tests that have a longer form than CI runs.
pub fn amount(variable: &str, usual: u64) -> u64 {
    std::env::var(variable).map_or(usual, |text| text.parse().unwrap())
}

/// Asserts that a call failed with `code` and a message that holds `cause`.
#[track_caller]
pub fn assert_refused<T>(outcome: Result<T, tonic::Status>, code: tonic::Code, cause: &str) {
    let status = outcome.err().expect("the call succeeded");
    assert!(status.code() == code && status.message().contains(cause), "{status}");
}
