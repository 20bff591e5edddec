//! One row of a query's result, whichever way it was read.

use sqlx::Row;
use sqlx::any::AnyRow;

/// The values of a row, by their place in it. Asking for the wrong type is an error.
pub trait Columns {
    fn optional_integer(&self, column: usize) -> sqlx::Result<Option<i64>>;
    fn optional_text(&self, column: usize) -> sqlx::Result<Option<String>>;
    fn real(&self, column: usize) -> sqlx::Result<f64>;
    fn blob(&self, column: usize) -> sqlx::Result<&[u8]>;

    fn integer(&self, column: usize) -> sqlx::Result<i64> {
        self.optional_integer(column)?.ok_or_else(|| wrong_type(column))
    }

    fn text(&self, column: usize) -> sqlx::Result<String> {
        self.optional_text(column)?.ok_or_else(|| wrong_type(column))
    }

    /// The numbers that a blob holds.
    fn floats(&self, column: usize) -> sqlx::Result<Vec<f32>> {
        Ok(self.blob(column)?.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
    }
}

pub(super) fn wrong_type(column: usize) -> sqlx::Error {
    sqlx::Error::ColumnDecode { index: column.to_string(), source: "the value has the wrong type".into() }
}

impl Columns for AnyRow {
    fn optional_integer(&self, column: usize) -> sqlx::Result<Option<i64>> {
        self.try_get(column)
    }

    fn optional_text(&self, column: usize) -> sqlx::Result<Option<String>> {
        self.try_get(column)
    }

    fn real(&self, column: usize) -> sqlx::Result<f64> {
        self.try_get(column)
    }

    fn blob(&self, column: usize) -> sqlx::Result<&[u8]> {
        self.try_get(column)
    }
}
