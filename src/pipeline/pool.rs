//! Threads that compute, so that the network's threads never do.
//!
//! Jobs run in order of arrival. Each camera has one job at a time, so cameras take turns.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use tokio::sync::oneshot;

use crate::ingest::FrameError;
use crate::vision::{Models, Vision};

type Job = Box<dyn FnOnce(&mut Worker) + Send>;

/// A queue of jobs and the threads that serve it. Clones share both, and the threads end with the
/// last clone.
///
/// The callers bound the queue, by the limit on streams or on requests in progress.
#[derive(Clone)]
pub struct Pool {
    jobs: flume::Sender<Job>,
    queue_depth: metrics::Gauge,
    threads: usize,
}

/// One thread's own state.
pub struct Worker {
    models: Arc<Models>,
    vision: Option<Vision>,
}

impl Worker {
    /// This thread's networks, set up on first use.
    pub fn vision(&mut self) -> Result<&mut Vision, FrameError> {
        let vision = self.vision.take().map_or_else(|| Vision::new(&self.models), Ok)?;
        Ok(self.vision.insert(vision))
    }
}

impl Pool {
    /// Starts `threads` threads. With a `niceness` above zero, they give way to the others.
    pub fn start(name: &'static str, threads: usize, niceness: i32, models: &Arc<Models>) -> Self {
        let (jobs, queue) = flume::unbounded::<Job>();
        let queue_depth = metrics::gauge!("rlrc_queue_depth", "queue" => name);
        for _ in 0..threads {
            let (queue, queue_depth) = (queue.clone(), queue_depth.clone());
            let mut worker = Worker { models: models.clone(), vision: None };
            let serve = move || {
                // SAFETY: `nice` touches no memory. On Linux it affects the calling thread only.
                unsafe { libc::nice(niceness) };
                for job in queue {
                    queue_depth.decrement(1);
                    job(&mut worker);
                }
            };
            std::thread::Builder::new().name(name.to_owned()).spawn(serve).expect("a thread can be started");
        }
        Self { jobs, queue_depth, threads }
    }

    /// How many jobs run at once.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Runs `work` when its turn comes, unless the caller has gone by then.
    pub async fn run<T, E>(
        &self,
        work: impl FnOnce(&mut Worker) -> Result<T, E> + Send + 'static,
    ) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<FrameError> + Send + 'static,
    {
        let (answer, answered) = oneshot::channel();
        self.queue_depth.increment(1);
        _ = self.jobs.send(Box::new(move |worker| {
            if !answer.is_closed() {
                _ = answer.send(catch_panic(|| work(worker)));
            }
        }));
        answered.await.unwrap_or_else(|_| Err(FrameError::Panicked.into()))
    }

    /// Runs `work` on each item, and returns the results in order. It queues only enough jobs to keep
    /// every thread busy, so other callers get their turns in between.
    pub async fn run_each<I, T, E>(
        &self,
        items: Vec<I>,
        work: impl Fn(&mut Worker, I) -> Result<T, E> + Copy + Send + Sync + 'static,
    ) -> Vec<Result<T, E>>
    where
        I: Send + 'static,
        T: Send + 'static,
        E: From<FrameError> + Send + 'static,
    {
        let jobs: Vec<_> = items.into_iter().map(|item| self.run(move |worker| work(worker, item))).collect();
        stream::iter(jobs).buffered(self.threads + 1).collect().await
    }
}

/// Runs `work`, turning a panic into an error that costs that work only.
pub fn catch_panic<T, E: From<FrameError>>(work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(FrameError::Panicked.into()))
}

pub(super) fn describe_metrics() {
    metrics::describe_gauge!("rlrc_queue_depth", "Jobs waiting for a worker.");
}
