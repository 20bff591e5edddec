//! Starts and stops managed cameras, so that those that run here are those that should, as they are stored.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::runner::Runner;
use super::settings::ManagedCamera;
use super::sharing::{Sharing, Term};
use crate::chores::next_round;
use crate::name::Name;

/// The time from one round to the next. With replicas, each round also renews this one's term.
const ROUND_PERIOD: Duration = Duration::from_secs(1);

/// Keeps this daemon's managed cameras running.
pub(in crate::service) struct Supervisor {
    runner: Runner,
    changed: Arc<Notify>,
    /// With a database of its own, the daemon runs every camera and shares none.
    sharing: Option<Sharing>,
    running: BTreeMap<Name, (Arc<ManagedCamera>, JoinHandle<()>)>,
}

impl Supervisor {
    pub(super) fn new(runner: Runner, changed: Arc<Notify>) -> Self {
        let sharing =
            runner.replica.store.roster().map(|roster| Sharing::new(roster, runner.cameras.clone()));
        Self { runner, changed, sharing, running: BTreeMap::new() }
    }

    /// Works until `stopping` is cancelled. It then stops its cameras, and leaves them to the other replicas.
    pub async fn run(mut self, stopping: CancellationToken) {
        let rounds = async {
            loop {
                let next = next_round(ROUND_PERIOD);
                self.round().await;
                _ = tokio::time::timeout_at(next, self.changed.notified()).await;
            }
        };
        stopping.run_until_cancelled(rounds).await;
        self.stop_all_but(&[]).await;
        if let Some(sharing) = self.sharing {
            self.runner.streams.history.settle().await;
            sharing.leave().await;
        }
    }

    async fn round(&mut self) {
        let site = self.runner.replica.snapshot();
        let mut wanted = Vec::from_iter(site.cameras.iter().filter(|camera| !camera.is_paused()).cloned());
        let mut term = Term::endless();
        if let Some(sharing) = &mut self.sharing {
            let running = BTreeSet::from_iter(self.running.keys().map(Name::to_string));
            let own = sharing.settle(&wanted, &running).await;
            wanted.retain(|camera| own.contains(&*camera.id));
            term = sharing.term();
        }
        let stopped_any = self.stop_all_but(&wanted).await;
        // A claim is given up only in a round after its camera has stopped.
        if stopped_any && self.sharing.is_some() {
            self.changed.notify_one();
        }
        for camera in wanted.into_iter().filter(|_| !term.is_over()) {
            self.running.entry(camera.id.clone()).or_insert_with(|| {
                (camera.clone(), tokio::spawn(self.runner.clone().run(camera, term.clone())))
            });
        }
    }

    /// Stops every camera that is not among `wanted` with the same settings, and waits until it has stopped.
    /// Returns whether there was one.
    async fn stop_all_but(&mut self, wanted: &[Arc<ManagedCamera>]) -> bool {
        let is_over = |_: &Name, (camera, task): &mut (Arc<ManagedCamera>, JoinHandle<()>)| {
            let same_id = wanted.binary_search_by(|other| other.id.cmp(&camera.id));
            task.is_finished() || !same_id.is_ok_and(|place| wanted[place] == *camera)
        };
        let tasks = Vec::from_iter(self.running.extract_if(.., is_over).map(|(_, (_, task))| task));
        tasks.iter().for_each(JoinHandle::abort);
        !futures_util::future::join_all(tasks).await.is_empty()
    }
}
