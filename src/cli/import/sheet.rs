//! Reads a CSV sheet of people, as spreadsheets save it.
//!
//! Every cell is text, so `007` stays `007`. A fault in the header is an error for the whole sheet, and a fault
//! in a row costs only that row.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use encoding_rs::Encoding;

use crate::cli::enroll::{Entry, MediaFile};
use crate::cli::who::{Who, fixed_expiry};
use crate::name::{self, Name};

const DELIMITERS: [u8; 4] = *b",;\t|";

/// What a sheet holds.
#[derive(Default)]
pub struct Sheet {
    /// Its people, in order of their first rows.
    pub people: Vec<Entry>,
    /// The line of each row that cannot be used, and why.
    pub bad_rows: Vec<(usize, String)>,
}

/// A row that is not empty, with its cells trimmed.
struct Row {
    line: usize,
    cells: Vec<String>,
    /// It has run on to the end of the file, from a quotation mark that is never closed.
    is_unclosed: bool,
}

#[derive(Clone, PartialEq)]
enum Column {
    Name,
    Photo,
    Id,
    Expires,
    Metadata(String),
    Untitled,
}

impl Column {
    fn titled(title: &str) -> Self {
        match &*name::skeleton(title).replace(['_', '-'], "") {
            "name" => Self::Name,
            "photo" => Self::Photo,
            "id" | "externalid" => Self::Id,
            "expires" => Self::Expires,
            // Keys are in lower case, so that retyping a title does not make a second entry.
            _ => Name::parse("title", &Vec::from_iter(title.split_whitespace()).join(" ").to_lowercase())
                .map_or(Self::Untitled, |key| Self::Metadata(key.to_string())),
        }
    }
}

/// Reads the sheet at `path`. A byte-order mark overrules `encoding`.
pub fn read(path: &Path, encoding: &'static Encoding) -> anyhow::Result<Sheet> {
    let bytes = std::fs::read(path)?;
    ensure!(!bytes.starts_with(b"PK\x03\x04"), "it is a workbook or an archive: save the sheet as CSV UTF-8");
    let (text, encoding, is_malformed) = encoding.decode(&bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if is_malformed {
        let line = text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
        let name = encoding.name();
        bail!(
            "line {line} is not {name} text: save the sheet as CSV UTF-8, or give --encoding, such as windows-1252"
        );
    }
    parse(&text, path.parent().unwrap_or(path))
}

fn parse(text: &str, folder: &Path) -> anyhow::Result<Sheet> {
    let (header, rows) = DELIMITERS
        .into_iter()
        .find_map(|delimiter| {
            // Whatever stands above the header is a title.
            let mut rows = rows(text, delimiter).skip_while(|row| !is_header(row));
            Some((rows.next()?, rows))
        })
        .context("no row has both the column titles `name` and `photo`")?;
    let columns = columns(&header)?;
    let (mut sheet, mut places) = (Sheet::default(), HashMap::new());
    for row in rows.filter(|row| row.cells != header.cells) {
        let added = entry(&row, &columns, folder).and_then(|entry| {
            let Who { subject, external_id, .. } = &entry.who;
            let person = if external_id.is_empty() {
                (Some(subject.clone()), None)
            } else {
                (None, Some(external_id.clone()))
            };
            match places.get(&person) {
                Some(&place) => join(&mut sheet.people[place], entry),
                None => {
                    places.insert(person, sheet.people.len());
                    sheet.people.push(entry);
                    Ok(())
                }
            }
        });
        sheet.bad_rows.extend(added.err().map(|error| (row.line, format!("{error:#}"))));
    }
    ensure!(sheet.people.len() + sheet.bad_rows.len() > 0, "there are no rows below the header");
    Ok(sheet)
}

fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let (mut record, mut start, mut next_line) = (csv::StringRecord::new(), 0, 1);
    let rows = std::iter::from_fn(move || {
        // Reading text from memory, in rows of any length, cannot fail.
        reader.read_record(&mut record).ok().filter(|&more| more)?;
        let end = reader.position().byte() as usize;
        let source = &text[std::mem::replace(&mut start, end)..end];
        let line = next_line + source.bytes().take_while(|&byte| byte == b'\n').count();
        next_line += source.matches('\n').count();
        let is_unclosed =
            end == text.len() && source.trim().contains('\n') && source.matches('"').count() % 2 == 1;
        Some(Row { line, cells: record.iter().map(cell).collect(), is_unclosed })
    });
    rows.filter(|row| row.cells.iter().any(|cell| !cell.is_empty()))
}

/// A cell's text. Some programs write `="007"` to keep a spreadsheet from dropping the zeros, and people type a
/// space between a comma and a quoted cell.
fn cell(text: &str) -> String {
    let trimmed = text.trim();
    let quoted = trimmed.strip_prefix("=\"").or(trimmed.strip_prefix('"').filter(|_| text.starts_with(' ')));
    quoted.and_then(|rest| rest.strip_suffix('"')).unwrap_or(trimmed).to_owned()
}

fn is_header(row: &Row) -> bool {
    [Column::Name, Column::Photo]
        .iter()
        .all(|needed| row.cells.iter().any(|title| Column::titled(title) == *needed))
}

fn columns(header: &Row) -> anyhow::Result<Vec<Column>> {
    let columns = Vec::from_iter(header.cells.iter().map(|title| Column::titled(title)));
    for (index, column) in columns.iter().enumerate().filter(|(_, column)| **column != Column::Untitled) {
        if let Some(earlier) = columns[..index].iter().position(|earlier| earlier == column) {
            let (line, first, second) = (header.line, &header.cells[earlier], &header.cells[index]);
            bail!("line {line}: the columns {first:?} and {second:?} are ambiguous: rename or remove one");
        }
    }
    Ok(columns)
}

fn entry(row: &Row, columns: &[Column], folder: &Path) -> anyhow::Result<Entry> {
    ensure!(!row.is_unclosed, "a quotation mark is never closed, so the rows below were not read");
    let extra = row.cells.iter().skip(columns.len()).find(|cell| !cell.is_empty());
    extra.map_or(Ok(()), |cell| {
        bail!("{cell:?} has no column: put a cell that holds the delimiter in quotation marks")
    })?;
    let mut entry = Entry { may_rename: true, ..Entry::default() };
    for (index, column) in columns.iter().enumerate() {
        let cell = row.cells.get(index).map_or("", String::as_str);
        match column {
            Column::Name => entry.who.subject = Name::parse("name", cell)?.to_string(),
            Column::Photo => {
                ensure!(!cell.is_empty(), "the photo is empty");
                let as_written = folder.join(cell);
                let path =
                    if as_written.exists() { as_written } else { folder.join(cell.replace('\\', "/")) };
                entry.files.push(MediaFile { path, line: Some(row.line) });
            }
            Column::Id if cell.is_empty() => {}
            Column::Id => {
                ensure!(
                    !is_rounded_number(cell),
                    "the id {cell} has been rounded by a spreadsheet: format its column as text"
                );
                entry.who.external_id = Name::parse("id", cell)?.to_string();
            }
            Column::Expires => {
                entry.expires = Some((!cell.is_empty()).then(|| fixed_expiry(cell)).transpose()?)
            }
            Column::Metadata(key) => drop(entry.metadata.insert(key.clone(), cell.to_owned())),
            Column::Untitled => {}
        }
    }
    Ok(entry)
}

/// Whether `text` is like `1.23457E+11`.
fn is_rounded_number(text: &str) -> bool {
    text.to_uppercase().contains("E+") && text.replace(',', ".").parse::<f64>().is_ok()
}

/// Adds a further row to its person. It may leave empty what an earlier one has said, but may not contradict it.
fn join(person: &mut Entry, row: Entry) -> anyhow::Result<()> {
    let (line, Who { subject, external_id, .. }) = (person.files[0].line.unwrap_or_default(), &person.who);
    ensure!(*subject == row.who.subject, "the id {external_id:?} is that of {subject:?} on line {line}");
    let filled = BTreeMap::from_iter(row.metadata.into_iter().filter(|(_, value)| !value.is_empty()));
    let contradicts = |key: &&String| {
        person.metadata.get(*key).is_some_and(|held| !held.is_empty() && *held != filled[*key])
    };
    let expiries = person.expires.flatten().zip(row.expires.flatten());
    let differing = filled
        .keys()
        .find(contradicts)
        .map(String::as_str)
        .or(expiries.filter(|(a, b)| a != b).map(|_| "expires"));
    if let Some(column) = differing {
        bail!("{subject:?} has another {column:?} on line {line}: give two people two ids");
    }
    person.metadata.extend(filled);
    person.expires = person.expires.map(|held| held.or(row.expires.flatten()));
    person.files.extend(row.files);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each person's name, id, metadata and photos.
    fn people(text: &str) -> Vec<String> {
        let sheet = parse(text, Path::new("in")).unwrap();
        assert_eq!(sheet.bad_rows, []);
        let show = |Entry { who, metadata, files, .. }: &Entry| {
            let files = Vec::from_iter(files.iter().map(|file| &file.path));
            format!("{} {} {metadata:?} {files:?}", who.subject, who.external_id)
        };
        sheet.people.iter().map(show).collect()
    }

    #[test]
    fn an_untidy_sheet_reads_as_a_clean_one() {
        let clean = people("id,name,photo,team\n007,\"Bond, James\",a/1.jpg,x\n007,\"Bond, James\",2.jpg,\n");
        assert_eq!(clean, [r#"Bond, James 007 {"team": "x"} ["in/a/1.jpg", "in/2.jpg"]"#]);
        for untidy in [
            "sep=;\nStaff, 2030;;;\n;;;\n ID ;Name;PHOTO;Team;\n\n007;Bond, James;a\\1.jpg;x;\n;;;\n007;Bond, James;2.jpg",
            "Photo\tteam\tname\tExternal ID\na/1.jpg\tx\tBond, James \t=\"007\"\n2.jpg\tx\tBond, James\t007\n",
        ] {
            assert_eq!(people(untidy), clean);
        }
    }

    #[test]
    fn a_bad_row_is_named_by_its_line_and_costs_only_itself() {
        let text = "Staff\n\nid,name,photo,expires,note\n1,A,a.jpg,,\"two\nlines\"\n\n2,,b.jpg\n3,C,\n1,D,d.jpg\n\
                    4,E,e.jpg,01/02/2030\n1.2E+11,F,f.jpg\n5,G,g.jpg,,x,y\n6,H,h.jpg,2030-01-02\n7,I,i.jpg,,\"open\n8,J,j.jpg\n";
        let sheet = parse(text, Path::new("")).unwrap();
        assert!(sheet.people.iter().map(|person| &person.who.subject).eq(["A", "H"]));
        let causes = [
            (7, "name is empty"),
            (8, "photo is empty"),
            (9, "on line 4"),
            (10, "year first"),
            (11, "rounded"),
            (12, "no column"),
            (14, "never closed"),
        ];
        assert_eq!(sheet.bad_rows.len(), causes.len());
        for ((line, error), (expected, cause)) in sheet.bad_rows.iter().zip(causes) {
            assert!(*line == expected && error.contains(cause), "{line}: {error}");
        }
    }

    #[test]
    fn an_ambiguous_or_missing_column_is_an_error() {
        for (header, cause) in [
            ("name,photo,Name", "ambiguous"),
            ("id,name,photo,external_id", "ambiguous"),
            ("name,picture", "`photo`"),
        ] {
            let error = parse(&format!("{header}\na,b,c\n"), Path::new("")).err().unwrap();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
