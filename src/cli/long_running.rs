//! What the commands that run until they are stopped share.

use std::io;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};

/// A token that Ctrl-C and SIGTERM cancel, in place of ending the process.
pub fn stop_signal() -> io::Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signals, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}

/// Whether the same call may succeed later. A replaced stream is not opened again, since two clients
/// with one camera id would take it from each other for ever.
pub fn is_transient(status: &Status) -> bool {
    use Code::{AlreadyExists, InvalidArgument, NotFound, PermissionDenied, Unauthenticated};
    !matches!(status.code(), Unauthenticated | PermissionDenied | InvalidArgument | NotFound | AlreadyExists)
}
