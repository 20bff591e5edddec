//! Rows as a table, JSON lines or CSV, a page at a time.

use std::io::{self, Stdout};

use serde_json::Value;

use crate::cli::output::Format;

/// Where a listing's rows go.
pub enum Sheet {
    Json,
    /// A table is aligned, so it is printed only when all its rows are there.
    Table(Vec<Value>),
    Csv(Box<csv::Writer<Stdout>>),
}

impl Sheet {
    /// Starts a listing. CSV has the given `columns`.
    pub fn new(format: Format, csv: bool, columns: &[&str]) -> io::Result<Self> {
        if !csv {
            return Ok(if format.json { Self::Json } else { Self::Table(Vec::new()) });
        }
        let mut writer = csv::Writer::from_writer(io::stdout());
        writer.write_record(columns)?;
        Ok(Self::Csv(Box::new(writer)))
    }

    /// The `strftime` pattern of a moment.
    pub fn time_pattern(&self) -> &'static str {
        match self {
            Self::Json => "%Y-%m-%dT%H:%M:%S%.3f%:z",
            Self::Table(_) => "%Y-%m-%d %H:%M:%S",
            Self::Csv(_) => "%Y-%m-%dT%H:%M:%S%:z",
        }
    }

    /// Adds a page of rows, of which CSV takes the given `columns`.
    pub fn add(&mut self, columns: &[&str], rows: Vec<Value>) -> io::Result<()> {
        match self {
            Self::Json => Format { json: true }.rows(&[], rows)?,
            Self::Table(all) => all.extend(rows),
            Self::Csv(writer) => {
                rows.iter()
                    .try_for_each(|row| writer.write_record(columns.iter().map(|key| cell(&row[key]))))?;
                writer.flush()?;
            }
        }
        Ok(())
    }

    /// Ends the listing. A table has the given `columns`.
    pub fn finish(self, columns: &[&str]) -> io::Result<()> {
        if let Self::Table(rows) = self { Format { json: false }.rows(columns, rows) } else { Ok(()) }
    }
}

/// A spreadsheet runs a cell that starts like a formula. An apostrophe in front keeps it text.
fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text)
            if text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) =>
        {
            format!("'{text}")
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
