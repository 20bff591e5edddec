//! Metrics that are read from the daemon's state when it is scraped. They are recorded afresh
//! each time, so the series of a camera or gallery that is gone goes too.

use std::time::Duration;

use metrics::{counter, describe_counter, describe_gauge, gauge};

use super::{Error, Service};
use crate::access::{Caller, Permission};

/// The daemon's CPU time so far, and its resident bytes.
pub fn usage(caller: &Caller) -> Result<(Duration, u64), Error> {
    caller.token.may(Permission::View)?;
    Ok((cpu_time(), metrics_process::collector::collect().resident_memory_bytes.unwrap_or_default()))
}

impl Service {
    /// Records the daemon's present state with the current recorder.
    pub fn record_state(&self) {
        let snapshot = self.replica.snapshot();
        set("rlrc_ready", "Whether the daemon is fit to take cameras.", self.readiness().is_ok().into());
        set("rlrc_open_streams", "Open camera streams.", self.streams.open.in_use() as f64);
        set("rlrc_open_watchers", "Open event streams.", self.events.watchers.in_use() as f64);
        set("rlrc_workers", "Threads that process frames.", self.streams.frames.threads() as f64);
        set(
            "rlrc_staleness_seconds",
            "Time since this replica last confirmed that it has every change. Zero with SQLite.",
            self.replica.staleness().as_secs_f64(),
        );

        let memory = self.streams.memory();
        set(
            "rlrc_stream_memory_limit_bytes",
            "The memory that all camera streams may hold.",
            memory.limit() as f64,
        );
        set(
            "rlrc_stream_memory_reserved_bytes",
            "The memory that camera streams have reserved.",
            memory.reserved() as f64,
        );
        describe_counter!("rlrc_stream_memory_refusals_total", "Times that a stream was refused memory.");
        counter!("rlrc_stream_memory_refusals_total").absolute(memory.refusals() as u64);

        describe_gauge!("rlrc_gallery_subjects", "People in each gallery.");
        describe_gauge!("rlrc_gallery_samples", "Samples in each gallery.");
        describe_gauge!(
            "rlrc_gallery_subjects_to_upgrade",
            "People who have yet to move to the new network."
        );
        describe_gauge!("rlrc_gallery_usable", "Whether each gallery can be used with the daemon's pack.");
        for gallery in snapshot.galleries.iter() {
            let labels = [("gallery", gallery.name.to_string())];
            gauge!("rlrc_gallery_subjects", &labels).set(gallery.subject_count() as f64);
            gauge!("rlrc_gallery_samples", &labels).set(gallery.sample_count() as f64);
            gauge!("rlrc_gallery_subjects_to_upgrade", &labels)
                .set(gallery.subjects_to_upgrade().len() as f64);
            gauge!("rlrc_gallery_usable", &labels).set(f64::from(gallery.recipe().is_ok()));
        }

        self.cameras.record_metrics();
    }
}

fn set(name: &'static str, help: &'static str, value: f64) {
    describe_gauge!(name, help);
    gauge!(name).set(value);
}

/// The CPU time that this process has used. Finer than the hundredths of a second in `/proc`, which is
/// too coarse for a frame's cost.
pub fn cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
