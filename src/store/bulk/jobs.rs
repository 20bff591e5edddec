//! Runs a closure on the thread of a SQLite connection, with the connection itself.
//!
//! sqlx keeps both to itself. So every connection gets an SQL function, `run_job(N)`, and SQLite calls that on
//! the right thread, in the open transaction. The closure waits in a table under the number N.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_int};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicI64, Ordering};

use libsqlite3_sys as ffi;
use parking_lot::Mutex;
use sqlx::AnyConnection;
use tokio::sync::oneshot;

use super::connection::RawConnection;

type Job = Box<dyn FnOnce(&RawConnection) + Send>;

static WAITING: Mutex<BTreeMap<i64, Job>> = Mutex::new(BTreeMap::new());

/// A job's place in the table. Dropping it withdraws a job that has not begun.
struct Ticket(i64);

impl Drop for Ticket {
    fn drop(&mut self) {
        WAITING.lock().remove(&self.0);
    }
}

/// Gives `run_job` to every SQLite connection that is opened from now on. A second call changes nothing.
pub fn allow_on_new_connections() {
    // SAFETY: the function has the signature that SQLite asks for, and lives as long as the process.
    unsafe { ffi::sqlite3_auto_extension(Some(define_function)) };
}

/// Runs `work` on the thread of `connection`, which must be SQLite's.
pub(super) async fn run<T: Send + 'static>(
    connection: &mut AnyConnection,
    work: impl FnOnce(&RawConnection) -> T + Send + 'static,
) -> sqlx::Result<T> {
    static NEXT_NUMBER: AtomicI64 = AtomicI64::new(0);
    let (ticket, (sender, mut result)) =
        (Ticket(NEXT_NUMBER.fetch_add(1, Ordering::Relaxed)), oneshot::channel());
    WAITING.lock().insert(ticket.0, Box::new(move |raw| _ = sender.send(work(raw))));
    // Reading the one row of `site` fixes the transaction's view of the database before the job begins.
    sqlx::query("SELECT run_job($1) FROM site").bind(ticket.0).execute(connection).await?;
    result.try_recv().or(Err(sqlx::Error::RowNotFound))
}

unsafe extern "C" fn define_function(
    db: *mut ffi::sqlite3,
    _error: *mut *mut c_char,
    _api: *const ffi::sqlite3_api_routines,
) -> c_int {
    // With `DIRECTONLY`, no trigger or view in a database file can call it.
    let (name, flags) = (c"run_job".as_ptr(), ffi::SQLITE_UTF8 | ffi::SQLITE_DIRECTONLY);
    // SAFETY: SQLite passes an open connection, and copies the name.
    unsafe {
        ffi::sqlite3_create_function_v2(db, name, 1, flags, null_mut(), Some(run_job), None, None, None)
    }
}

unsafe extern "C" fn run_job(
    context: *mut ffi::sqlite3_context,
    _count: c_int,
    arguments: *mut *mut ffi::sqlite3_value,
) {
    // SAFETY: the function is defined with one argument. Until it returns, the connection stays open, in its
    // transaction, and no other thread uses it.
    let (number, connection) = unsafe {
        (ffi::sqlite3_value_int64(*arguments), RawConnection::new(ffi::sqlite3_context_db_handle(context)))
    };
    let job = WAITING.lock().remove(&number);
    if let Some(job) = job {
        job(&connection);
    }
}
