//! Settings and measures of the process as a whole, for a daemon that runs for months.

use std::ptr::null_mut;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};
use tikv_jemalloc_sys::mallctl;

/// Allows many connections, and turns a file at its size limit into an error.
pub fn prepare() {
    allow_all_descriptors();
    // SAFETY: ignoring a signal installs no handler.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
}

/// Raises the limit on open descriptors as far as is allowed.
pub fn allow_all_descriptors() {
    let mut descriptors = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get a valid pointer. If either fails, the limit stays.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut descriptors) == 0 {
            descriptors.rlim_cur = descriptors.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &descriptors);
        }
    }
}

/// The bytes of memory that this process may use: the limit of its container or service if it has one,
/// and otherwise all of the machine's.
pub fn memory_limit() -> Option<u64> {
    let (mut system, own) = (System::new().ok()?, Pid::from_u32(std::process::id()));
    system.refresh_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, ProcessRefreshKind::nothing());
    let group =
        system.process(own).and_then(|process| process.cgroup_limits()).or_else(|| system.cgroup_limits());
    [group.map_or(0, |limits| limits.total_memory), system.total_memory()]
        .into_iter()
        .filter(|&bytes| bytes > 0)
        .min()
}

/// The bytes that are allocated and not yet freed. Unlike resident memory, this leaves out what the
/// allocator keeps for later, so it shows a leak.
pub fn allocated_bytes() -> Option<u64> {
    let (mut epoch, mut allocated, mut size) = (1u64, 0usize, size_of::<usize>());
    // SAFETY: each pointer is to a value of the type and size that jemalloc documents for that name.
    let failures = unsafe {
        // jemalloc brings its statistics up to date when `epoch` is written.
        mallctl(c"epoch".as_ptr(), null_mut(), null_mut(), (&raw mut epoch).cast(), size_of::<u64>())
            | mallctl(c"stats.allocated".as_ptr(), (&raw mut allocated).cast(), &mut size, null_mut(), 0)
    };
    (failures == 0).then_some(allocated as u64)
}
