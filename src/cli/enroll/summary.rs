//! What `enroll` and `import` print: a row for each file with `--json`, and otherwise totals and failures.

use std::io;

use anyhow::ensure;
use serde_json::json;

use super::person::PersonReport;
use super::photos::is_success;
use super::{EnrollFlags, Entry};
use crate::cli::faces::{box_json, word};
use crate::cli::{advice, output};
use crate::proto::Outcome;

/// The totals so far. Failures are kept for the end, where they do not scroll away.
#[derive(Default)]
pub struct Summary {
    json: bool,
    dry_run: bool,
    new_people: usize,
    updated_people: usize,
    unchanged_people: usize,
    expired_people: usize,
    samples: usize,
    files: usize,
    /// The line of the sheet, if any, and the message.
    failures: Vec<(Option<usize>, String)>,
}

impl Summary {
    /// Nothing has been done yet.
    pub fn new(flags: &EnrollFlags) -> Self {
        Self { json: flags.format.json, dry_run: flags.dry_run, ..Self::default() }
    }

    /// Notes a row of a sheet that cannot be used.
    pub fn add_bad_row(&mut self, line: usize, error: &str) -> io::Result<()> {
        self.files += 1;
        self.failures.push((Some(line), error.to_owned()));
        self.row(json!({ "line": line, "outcome": "bad_row", "added": 0, "error": error }))
    }

    /// Notes a person who is left out because their time is up.
    pub fn add_expired(&mut self, entry: &Entry) -> io::Result<()> {
        self.expired_people += 1;
        self.row(json!({ "line": entry.files[0].line, "subject": entry.who.subject, "outcome": "expired", "added": 0 }))
    }

    pub(super) fn add(&mut self, entry: &Entry, person: PersonReport) -> io::Result<()> {
        let (samples_before, failures_before) = (self.samples, self.failures.len());
        let subject = person.subject.as_ref();
        let name =
            output::text(&entry.who.subject).or(subject.map(|subject| &*subject.name)).unwrap_or_default();
        let external_id =
            output::text(&entry.who.external_id).or(subject.and_then(|one| output::text(&one.external_id)));
        let updated = person.updated == Ok(true);
        let mut update_error = person.updated.err();
        for report in &person.files {
            let (verdict, file) = (report.verdict(), report.file.path.to_string_lossy());
            let added =
                report.verdicts.iter().filter(|verdict| verdict.outcome() == Outcome::Accepted).count();
            (self.files, self.samples) = (self.files + 1, self.samples + added);
            let mut row = json!({
                "file": file,
                "line": report.file.line,
                "subject": name,
                "subject_id": subject.map(|subject| subject.id),
                "external_id": external_id,
                "outcome": word(verdict.outcome().as_str_name(), "OUTCOME_"),
                "added": added,
                "updated": updated,
            });
            if !verdict.faces.is_empty() {
                row["faces"] = verdict.faces.iter().copied().map(box_json).collect();
            }
            let refusal = (!is_success(verdict)).then(|| advice::for_verdict(verdict));
            if let Some(error) = refusal.or_else(|| update_error.take()) {
                self.failures.push((report.file.line, format!("{file}: {error}")));
                row["error"] = error.into();
            }
            self.row(row)?;
        }
        let (count, plan) = match self.samples - samples_before {
            1.. if person.is_new => (&mut self.new_people, "add"),
            added if added > 0 || updated => (&mut self.updated_people, "update"),
            _ if self.failures.len() > failures_before => return Ok(()),
            _ => (&mut self.unchanged_people, ""),
        };
        *count += 1;
        if self.dry_run && !self.json && !plan.is_empty() {
            output::line(format_args!("Would {plan} {name}"))?;
        }
        Ok(())
    }

    /// Prints the end of an enrolment, and fails if any file did.
    pub fn end_for_one(self, name: &str) -> anyhow::Result<()> {
        let note = if self.unchanged_people > 0 { ": they were already enrolled" } else { "" };
        let totals = format!("{} of {name}{note}", self.samples_added());
        self.end(&totals)
    }

    /// Prints the end of an import, and fails if any file or row did.
    pub fn end_for_all(self) -> anyhow::Result<()> {
        let Self { new_people, updated_people, unchanged_people, expired_people, .. } = self;
        let expired = if expired_people > 0 { format!(", {expired_people} expired") } else { String::new() };
        let people =
            format!("{new_people} new, {updated_people} updated, {unchanged_people} unchanged{expired}");
        let totals = format!("{}. People: {people}", self.samples_added());
        self.end(&totals)
    }

    fn samples_added(&self) -> String {
        let verb = if self.dry_run { "Would add" } else { "Added" };
        format!("{verb} {} sample{}", self.samples, if self.samples == 1 { "" } else { "s" })
    }

    fn end(mut self, totals: &str) -> anyhow::Result<()> {
        if !self.json {
            output::line(totals)?;
            self.failures.sort_by_key(|(line, _)| *line);
            for (line, error) in &self.failures {
                eprintln!("FAILED {}{error}", line.map(|line| format!("line {line}: ")).unwrap_or_default());
            }
        }
        let verb = if self.dry_run { "would not be" } else { "were not" };
        ensure!(self.failures.is_empty(), "{} of {} files {verb} enrolled", self.failures.len(), self.files);
        Ok(())
    }

    fn row(&self, row: serde_json::Value) -> io::Result<()> {
        if self.json { output::line(row) } else { Ok(()) }
    }
}
