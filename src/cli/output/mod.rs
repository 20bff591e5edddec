//! Tables and progress bars for people, JSON lines for programs.

mod private_file;

use std::io::{self, Write};

use comfy_table::{Table, presets};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use serde_json::Value;

pub use private_file::PrivateFile;

/// Prints one line to standard output. A closed pipe is an error to return, where `println!` would panic.
pub fn line(text: impl std::fmt::Display) -> io::Result<()> {
    writeln!(io::stdout().lock(), "{text}")
}

/// Prints `value` as one line of JSON.
pub fn json_line(value: &impl Serialize) -> io::Result<()> {
    line(serde_json::to_string(value)?)
}

/// Prints `rows` in aligned columns under `header`.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> io::Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header.to_vec()).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    line(table.trim_fmt())
}

/// A bar of `length` steps on standard error. It shows only on a terminal, and clears when dropped.
pub fn progress(label: &str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len} ({eta} left)")
        .expect("the template is valid");
    ProgressBar::new(length)
        .with_style(style)
        .with_message(label.to_owned())
        .with_finish(ProgressFinish::AndClear)
}

/// The flag that asks for JSON.
#[derive(Clone, Copy, clap::Args)]
pub struct Format {
    /// Print one JSON object a line
    #[arg(long, global = true)]
    pub json: bool,
}

impl Format {
    /// Prints objects as JSON lines, or the given keys of each as a table.
    pub fn rows(self, keys: &[&str], objects: impl IntoIterator<Item = Value>) -> io::Result<()> {
        if self.json {
            let mut out = io::BufWriter::new(io::stdout().lock());
            objects.into_iter().try_for_each(|object| writeln!(out, "{object}"))?;
            return out.flush();
        }
        table(keys, objects.into_iter().map(|object| keys.iter().map(|key| cell(&object[key])).collect()))
    }

    /// Prints what a command did: `object` as JSON, or else `sentence`.
    pub fn done(self, object: Value, sentence: impl std::fmt::Display) -> io::Result<()> {
        if self.json { line(object) } else { line(sentence) }
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".to_owned(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(", "),
        Value::Number(number) if number.is_f64() => format!("{:.2}", number.as_f64().unwrap_or_default()),
        other => other.to_string(),
    }
}

/// A moment as RFC 3339 text, to the second.
pub fn time(moment: Option<prost_types::Timestamp>) -> Option<String> {
    moment.map(|moment| prost_types::Timestamp { nanos: 0, ..moment }.to_string())
}

/// A field's text, or `None` if it is empty.
pub fn text(field: &str) -> Option<&str> {
    (!field.is_empty()).then_some(field)
}
