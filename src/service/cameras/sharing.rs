//! How replicas share the managed cameras, so that exactly one runs each.
//!
//! A replica runs only the cameras that it has claimed in the roster, and only during its *term*, which each
//! heartbeat renews for [`TERM`]. The others strike it off, with its claims, once they have seen no heartbeat for
//! [`STRIKE_OFF_AFTER`]. That is longer, so a replica that is cut off has stopped its cameras by then. Each
//! measures time on its own clock, so the machines' clocks need not agree.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Cameras;
use super::placement::{self, Placement};
use super::registry::{RunReport, RunReports};
use super::settings::ManagedCamera;
use super::status::{CameraFault, CameraState, CameraStatus};
use crate::ingest::host_name;
use crate::store::StoreError;
use crate::store::roster::{Member, Roster};

/// How long after a heartbeat a replica may go on running its cameras.
const TERM: Duration = Duration::from_secs(6);
/// With a round to notice each end of it, a dead replica's cameras are claimed within nine seconds.
const STRIKE_OFF_AFTER: Duration = Duration::from_secs(7);
/// While a replica has been quiet for this long, no camera is moved to even out the load.
const LATE_AFTER: Duration = Duration::from_millis(2500);
/// A camera sees nothing while it moves, so it waits for an empty picture, for this long at most.
const MAX_WAIT_TO_MOVE: Duration = Duration::from_secs(60);

/// Until when this replica may run its cameras. Clones share it.
#[derive(Clone)]
pub(super) struct Term(Option<Arc<Mutex<Instant>>>);

impl Term {
    /// The term of a daemon that has its database to itself.
    pub fn endless() -> Self {
        Self(None)
    }

    pub fn is_over(&self) -> bool {
        self.end().is_some_and(|end| end <= Instant::now())
    }

    /// Waits until it is over.
    pub async fn over(&self) {
        while !self.is_over() {
            let Some(end) = self.end() else { return std::future::pending().await };
            tokio::time::sleep_until(end.into()).await;
        }
    }

    fn end(&self) -> Option<Instant> {
        self.0.as_ref().map(|end| *end.lock())
    }
}

/// This replica's part in sharing the cameras.
pub(super) struct Sharing {
    roster: Roster,
    cameras: Cameras,
    host: String,
    term_end: Arc<Mutex<Instant>>,
    /// The cameras that it is to run, as of the last round that reached the database.
    own: BTreeSet<String>,
    /// Each replica's latest heartbeat, and when this one first saw that.
    heard: HashMap<i64, (i64, Instant)>,
    /// Since when it has had more than its share.
    overloaded_since: Option<Instant>,
    cut_off: bool,
}

impl Sharing {
    pub fn new(roster: Roster, cameras: Cameras) -> Self {
        Self {
            roster,
            cameras,
            host: host_name(),
            term_end: Arc::new(Mutex::new(Instant::now())),
            own: BTreeSet::new(),
            heard: HashMap::new(),
            overloaded_since: None,
            cut_off: false,
        }
    }

    pub fn term(&self) -> Term {
        Term(Some(self.term_end.clone()))
    }

    /// Takes one round, and returns which of the `wanted` cameras this replica is to run. It keeps its claims
    /// to those that are still `running`.
    pub async fn settle(
        &mut self,
        wanted: &[Arc<ManagedCamera>],
        running: &BTreeSet<String>,
    ) -> BTreeSet<String> {
        match self.exchange(wanted, running).await {
            Ok(()) => self.cut_off = false,
            Err(error) if self.term().is_over() && !wanted.is_empty() => {
                if !std::mem::replace(&mut self.cut_off, true) {
                    tracing::warn!(%error, "the managed cameras are left to the other replicas");
                }
                // After an outage of the database itself, the others need a moment to be heard again.
                self.heard.clear();
                let why = "this replica cannot write to its database, so it runs no cameras";
                self.cameras.set_shared(wanted.iter().map(|camera| not_run(camera, why)).collect());
            }
            Err(error) => tracing::debug!(%error, "a heartbeat failed"),
        }
        self.own.clone()
    }

    /// Gives up every claim at once. If that fails, the others wait as they would for a dead replica.
    pub async fn leave(mut self) {
        _ = self.roster.leave().await;
    }

    async fn exchange(
        &mut self,
        wanted: &[Arc<ManagedCamera>],
        running: &BTreeSet<String>,
    ) -> Result<(), StoreError> {
        let began = Instant::now();
        self.roster.beat(&self.host, &self.report(wanted)).await?;
        let members = self.roster.members().await?;
        let itself = members.iter().find(|member| member.id == self.roster.id);
        let claims = BTreeSet::from_iter(itself.iter().flat_map(|member| member.cameras.iter().cloned()));
        // It has lost its claims if it was struck off. Its cameras stopped when its last term ended.
        self.own.retain(|id| claims.contains(id));
        *self.term_end.lock() = began + TERM;

        let given_up =
            Vec::from_iter(claims.into_iter().filter(|id| !self.own.contains(id) && !running.contains(id)));
        if !given_up.is_empty() {
            self.roster.release(&given_up).await?;
        }
        let members = self.strike_off_the_dead(members).await?;
        self.publish(wanted, &members);
        self.take_share(wanted, &members).await
    }

    /// This replica's cameras, as JSON for the others.
    fn report(&self, wanted: &[Arc<ManagedCamera>]) -> String {
        let report = |camera: &Arc<ManagedCamera>| {
            let status = self.cameras.running(camera)?.record.lock().status();
            Some((
                camera.id.to_string(),
                RunReport { changed: camera.changed, replica: self.host.clone(), status },
            ))
        };
        serde_json::json!(RunReports::from_iter(wanted.iter().filter_map(report))).to_string()
    }

    /// Returns the replicas that are left.
    async fn strike_off_the_dead(&mut self, members: Vec<Member>) -> Result<Vec<Member>, StoreError> {
        let heard = |member: &Member| {
            let same = self.heard.get(&member.id).filter(|(beat, _)| *beat == member.beat);
            (member.id, same.copied().unwrap_or((member.beat, Instant::now())))
        };
        self.heard = members.iter().map(heard).collect();
        let mut left = Vec::new();
        for member in members {
            if self.silence(&member) < STRIKE_OFF_AFTER || !self.roster.strike_off(&member).await? {
                left.push(member);
            } else if !member.cameras.is_empty() {
                tracing::warn!(member.host, "a replica is gone, and the others take over its cameras");
            }
        }
        Ok(left)
    }

    fn silence(&self, member: &Member) -> Duration {
        self.heard.get(&member.id).map_or(Duration::ZERO, |(_, seen)| seen.elapsed())
    }

    /// Puts what the replicas have reported in this one's list of cameras.
    fn publish(&self, wanted: &[Arc<ManagedCamera>], members: &[Member]) {
        let mut reports = RunReports::new();
        for member in members {
            let mut reported: RunReports = serde_json::from_str(&member.report).unwrap_or_default();
            reported.retain(|id, _| member.cameras.contains(id));
            for status in reported.values_mut().map(|report| &mut report.status) {
                status.last_frame_age += self.silence(member);
                if self.silence(member) > LATE_AFTER {
                    let why = "the camera's replica does not answer, and another is about to take over";
                    status.state = CameraState::Failing(CameraFault::Daemon.because(why));
                    (status.connected, status.frame_rate) = (false, 0.0);
                }
            }
            reports.append(&mut reported);
        }
        for camera in wanted {
            if let Some(host) = camera.host().filter(|host| members.iter().all(|member| member.host != *host))
            {
                reports.extend([not_run(
                    camera,
                    format!("no replica is running on the camera's host, {host:?}"),
                )]);
            }
        }
        self.cameras.set_shared(reports);
    }

    /// Claims the free cameras that fall to this replica, and picks those that it is to give up.
    async fn take_share(
        &mut self,
        wanted: &[Arc<ManagedCamera>],
        members: &[Member],
    ) -> Result<(), StoreError> {
        let replicas = Vec::from_iter(members.iter().map(|member| member.host.as_str()));
        let holders: HashMap<&str, usize> = (members.iter().enumerate())
            .flat_map(|(place, member)| member.cameras.iter().map(move |id| (id.as_str(), place)))
            .collect();
        let cameras = Vec::from_iter(wanted.iter().map(|camera| placement::Camera {
            host: camera.host(),
            holder: holders.get(&*camera.id).copied(),
        }));
        let Some(itself) = members.iter().position(|member| member.id == self.roster.id) else {
            return Ok(());
        };
        let Placement { runners, surplus } = placement::place(&replicas, &cameras);

        let share = wanted.iter().zip(&runners).filter(|(_, runner)| **runner == Some(itself));
        let share = Vec::from_iter(share.map(|(camera, _)| camera));
        let ids = BTreeSet::from_iter(share.iter().map(|camera| camera.id.to_string()));
        self.own.retain(|id| ids.contains(id));
        let all_answer = members.iter().all(|member| self.silence(member) <= LATE_AFTER);
        self.give_up(if all_answer { surplus[itself] } else { 0 }, &share);

        let free = Vec::from_iter(ids.into_iter().filter(|id| !holders.contains_key(id.as_str())));
        if !free.is_empty() {
            self.own.extend(self.roster.claim(&free).await?);
        }
        Ok(())
    }

    /// Stops running up to `surplus` of this replica's `share`.
    fn give_up(&mut self, surplus: usize, share: &[&Arc<ManagedCamera>]) {
        self.overloaded_since = (surplus > 0).then(|| self.overloaded_since.unwrap_or_else(Instant::now));
        let overdue = self.overloaded_since.is_some_and(|since| since.elapsed() > MAX_WAIT_TO_MOVE);
        let is_busy = |camera: &ManagedCamera| {
            self.cameras.running(camera).is_some_and(|entry| entry.record.lock().sees_faces)
        };
        let mut movable = Vec::from_iter(share.iter().filter(|camera| {
            camera.host().is_none() && (overdue || !is_busy(camera) || !self.own.contains(&*camera.id))
        }));
        // Those that it has given up already count towards the surplus until their claims are released.
        movable.sort_by_key(|camera| self.own.contains(&*camera.id));
        for camera in movable.into_iter().take(surplus) {
            self.own.remove(&*camera.id);
        }
    }
}

/// The report on a camera that no replica runs.
fn not_run(camera: &ManagedCamera, why: impl ToString) -> (String, RunReport) {
    let state = CameraState::Failing(CameraFault::Daemon.because(why));
    let status = CameraStatus { state, ..CameraStatus::default() };
    (camera.id.to_string(), RunReport { changed: camera.changed, replica: String::new(), status })
}
