//! The daemon's long-lived tasks, most of which produce a stream of responses. Such a stream ends when
//! its token is revoked, and never waits long for a client that does not read.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Error;
use crate::ingest::FrameError;

/// How many responses may wait for the client.
const BACKLOG: usize = 4;

/// A stream of responses. An error is its last item.
pub type Responses<T> = ReceiverStream<Result<T, Error>>;

/// The sending end of [`Responses`].
pub(super) struct ResponseSender<T> {
    sender: mpsc::Sender<Result<T, Error>>,
    timeout: Duration,
}

impl<T> ResponseSender<T> {
    pub async fn send(&self, response: T) -> Result<(), Error> {
        let sent = self.sender.send_timeout(Ok(response), self.timeout).await;
        sent.map_err(|_| Error::ClientNotReading(self.timeout))
    }
}

/// The tasks that the daemon waits for when it stops. Clones share them.
#[derive(Clone, Default)]
pub(super) struct Tasks {
    /// Cancelled when the daemon starts to drain.
    pub stopping: CancellationToken,
    tracker: TaskTracker,
}

impl Tasks {
    /// Refuses new work once the daemon is draining.
    pub fn check_running(&self) -> Result<(), Error> {
        if self.stopping.is_cancelled() { Err(Error::Stopping) } else { Ok(()) }
    }

    /// Runs `work`, which must end by itself once the daemon starts to drain.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tracker.spawn(work);
    }

    /// Runs `work` until it ends or the daemon starts to drain.
    pub fn spawn_until_stopped(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tracker.spawn(self.stopping.clone().run_until_cancelled_owned(work));
    }

    /// Runs `produce` in a task of its own, until it ends, its client goes or `revoked` is cancelled.
    /// Each response waits for the client for `timeout` at most.
    pub fn respond<T: Send + 'static, F: Future<Output = Result<(), Error>> + Send + 'static>(
        &self,
        revoked: &CancellationToken,
        timeout: Duration,
        produce: impl FnOnce(ResponseSender<T>) -> F,
    ) -> Responses<T> {
        let (sender, receiver) = mpsc::channel(BACKLOG + 1);
        // One place is kept for the final error, which must not wait for a slow client.
        let last = sender.clone().try_reserve_owned().expect("the channel is new");
        let (revoked, client) = (revoked.clone(), sender.clone());
        // Left alone, a panic would close the channel, and the client would take that for success.
        let producing = AssertUnwindSafe(produce(ResponseSender { sender, timeout })).catch_unwind();
        self.tracker.spawn(async move {
            let ending = tokio::select! {
                biased;
                () = revoked.cancelled() => Err(Error::BadToken),
                () = client.closed() => Ok(()),
                ending = producing => ending.unwrap_or(Err(FrameError::Panicked.into())),
            };
            if let Err(error) = ending {
                last.send(Err(error));
            }
        });
        ReceiverStream::new(receiver)
    }

    /// Tells every task to finish, and waits until all have.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.tracker.close();
        self.tracker.wait().await;
    }
}

/// Runs a short computation off the network's threads, at their priority.
pub(super) async fn compute<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|_| FrameError::Panicked.into())
}

#[cfg(test)]
mod tests {
    use futures_util::StreamExt;

    use super::*;

    #[tokio::test]
    async fn a_panic_ends_a_stream_with_an_error() {
        let responses = Tasks::default().respond(&CancellationToken::new(), Duration::MAX, async |sender| {
            sender.send(1).await?;
            panic!("a fault after the first response");
        });
        let responses: Vec<_> = responses.collect().await;
        assert!(matches!(responses[..], [Ok(1), Err(Error::Frame(FrameError::Panicked))]));
    }
}
