//! A query through SQLite's C interface.

use std::ffi::{CStr, c_int};
use std::ptr::null_mut;

use libsqlite3_sys as ffi;

use super::columns::{Columns, wrong_type};
use super::read_ahead::ReadAhead;
use crate::store::StoreError;

/// A SQLite connection that is lent to this thread.
pub(super) struct RawConnection(*mut ffi::sqlite3);

/// A prepared statement, and the row that it has reached.
struct RawStatement(*mut ffi::sqlite3_stmt);

impl RawConnection {
    /// # Safety
    /// For as long as the result lives, `db` must be open, in one transaction, and used by no other thread.
    pub unsafe fn new(db: *mut ffi::sqlite3) -> Self {
        Self(db)
    }

    /// As [`all`](super::all).
    pub fn all<T>(
        &self,
        query: &str,
        numbers: &[i64],
        convert: fn(&dyn Columns) -> sqlx::Result<T>,
    ) -> Result<Vec<T>, StoreError> {
        // SAFETY: it is dropped within this call, for which `new` has made the same promise.
        let _read_ahead = unsafe { ReadAhead::start(self.0) };
        let mut statement = RawStatement(null_mut());
        let (text, length) = (query.as_ptr().cast(), c_int::try_from(query.len()).unwrap_or(0));
        // SAFETY: the connection is open, and `text` has at least `length` bytes.
        self.check(unsafe { ffi::sqlite3_prepare_v2(self.0, text, length, &mut statement.0, null_mut()) })?;
        for (place, &number) in (1..).zip(numbers) {
            // SAFETY: the statement is prepared, and SQLite checks the place.
            self.check(unsafe { ffi::sqlite3_bind_int64(statement.0, place, number) })?;
        }
        let mut rows = Vec::new();
        // SAFETY: the statement is prepared, and nothing that `convert` borrowed from the last row is left.
        while self.check(unsafe { ffi::sqlite3_step(statement.0) })? == ffi::SQLITE_ROW {
            rows.push(convert(&statement)?);
        }
        Ok(rows)
    }

    /// Passes on the result code of the connection's last call, unless it is an error.
    fn check(&self, code: c_int) -> Result<c_int, StoreError> {
        if matches!(code, ffi::SQLITE_OK | ffi::SQLITE_ROW | ffi::SQLITE_DONE) {
            return Ok(code);
        }
        // SAFETY: an open connection always has a message, which lasts until its next call.
        let message = unsafe { CStr::from_ptr(ffi::sqlite3_errmsg(self.0)) };
        Err(StoreError::from_sqlite(code, message.to_string_lossy().into_owned()))
    }
}

impl RawStatement {
    /// The column's place as SQLite takes it, or `None` for a NULL. Any other value must be of type `wanted`,
    /// so that SQLite never converts one, which would move bytes that are borrowed.
    fn typed(&self, column: usize, wanted: c_int) -> sqlx::Result<Option<c_int>> {
        // SAFETY: the statement is at a row. A column that it lacks reads as NULL.
        match unsafe { ffi::sqlite3_column_type(self.0, column as c_int) } {
            ffi::SQLITE_NULL => Ok(None),
            found if found == wanted => Ok(Some(column as c_int)),
            _ => Err(wrong_type(column)),
        }
    }

    /// The bytes of a blob or a text.
    fn bytes(&self, place: c_int) -> &[u8] {
        // SAFETY: the statement is at a row, whose bytes stay until the next step. Only an empty value, or a
        // lack of memory, gives a null pointer.
        unsafe {
            let start = ffi::sqlite3_column_blob(self.0, place).cast::<u8>();
            let length = ffi::sqlite3_column_bytes(self.0, place) as usize;
            if start.is_null() { &[] } else { std::slice::from_raw_parts(start, length) }
        }
    }
}

impl Columns for RawStatement {
    fn optional_integer(&self, column: usize) -> sqlx::Result<Option<i64>> {
        let place = self.typed(column, ffi::SQLITE_INTEGER)?;
        // SAFETY: the statement is at a row.
        Ok(place.map(|place| unsafe { ffi::sqlite3_column_int64(self.0, place) }))
    }

    fn optional_text(&self, column: usize) -> sqlx::Result<Option<String>> {
        let text = |place| String::from_utf8(self.bytes(place).to_vec()).map_err(|_| wrong_type(column));
        self.typed(column, ffi::SQLITE_TEXT)?.map(text).transpose()
    }

    fn real(&self, column: usize) -> sqlx::Result<f64> {
        let place = self.typed(column, ffi::SQLITE_FLOAT)?.ok_or_else(|| wrong_type(column))?;
        // SAFETY: the statement is at a row.
        Ok(unsafe { ffi::sqlite3_column_double(self.0, place) })
    }

    fn blob(&self, column: usize) -> sqlx::Result<&[u8]> {
        Ok(self.bytes(self.typed(column, ffi::SQLITE_BLOB)?.ok_or_else(|| wrong_type(column))?))
    }
}

impl Drop for RawStatement {
    fn drop(&mut self) {
        // SAFETY: the statement is prepared or null, and is not used again.
        unsafe { ffi::sqlite3_finalize(self.0) };
    }
}
