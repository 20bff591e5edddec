//! `rlrc import`: adding many people, from a folder or a sheet.

mod sheet;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, ensure};
use encoding_rs::Encoding;
use tonic::Code;

use super::enroll::{EnrollFlags, Entry, Summary, add_all};
use super::who::{Who, about};
use crate::folders;
use crate::proto::GetSubjectRequest;

/// The arguments of `rlrc import`.
#[derive(clap::Args)]
pub struct Args {
    /// A folder with a folder for each person, a folder of NAME.jpg, or a CSV sheet with the columns name and photo
    #[arg(value_name = "DIR|FILE.csv")]
    source: PathBuf,
    /// The sheet's character set, such as windows-1252
    #[arg(long, value_name = "NAME", default_value = "utf-8", value_parser = encoding)]
    encoding: &'static Encoding,
    #[command(flatten)]
    flags: EnrollFlags,
}

fn encoding(name: &str) -> anyhow::Result<&'static Encoding> {
    Encoding::for_label(name.as_bytes()).context("that is not a known character set")
}

/// Runs `rlrc import`.
pub async fn run(Args { source, encoding, flags }: Args) -> anyhow::Result<()> {
    let (mut entries, mut summary) = (Vec::new(), Summary::new(&flags));
    if source.is_dir() {
        entries = people_in(&source)?;
    } else {
        let sheet =
            sheet::read(&source, encoding).with_context(|| format!("cannot import {}", source.display()))?;
        for (line, error) in sheet.bad_rows {
            summary.add_bad_row(line, &error)?;
        }
        for entry in sheet.people {
            let has_passed =
                |expiry| SystemTime::try_from(expiry).is_ok_and(|expiry| expiry <= SystemTime::now());
            if !entry.expires.flatten().is_some_and(has_passed) {
                entries.push(entry);
            } else if is_enrolled(&entry.who, &flags).await? {
                let error =
                    "the expiry has passed, but they are enrolled: erase them with `rlrc subjects delete`";
                summary.add_bad_row(entry.files[0].line.unwrap_or_default(), error)?;
            } else {
                summary.add_expired(&entry)?;
            }
        }
    }
    add_all(&entries, summary, &flags).await?.end_for_all()
}

async fn is_enrolled(who: &Who, flags: &EnrollFlags) -> anyhow::Result<bool> {
    let request = about!(who.clone(), GetSubjectRequest { gallery: flags.place.gallery.clone() });
    let found = flags.place.connection.client()?.gallery().get_subject(request).await;
    match found.as_ref().map_err(tonic::Status::code) {
        Err(Code::NotFound) => Ok(false),
        // The name is shared, or the id is enrolled under another name.
        Err(Code::FailedPrecondition | Code::InvalidArgument) => Ok(true),
        _ => Ok(found.map(|_| true)?),
    }
}

/// The people in a folder. Each has a folder of their own, or else each file is named after its person.
fn people_in(folder: &Path) -> anyhow::Result<Vec<Entry>> {
    let (mut people, loose) = (Vec::new(), folders::media(folder)?);
    for person in folders::people(folder)? {
        match folders::media(&person.folder)? {
            files if files.is_empty() => eprintln!("warning: {} holds no photos", person.folder.display()),
            files => people.push(Entry::named(person.name, files)),
        }
    }
    if !people.is_empty() {
        if !loose.is_empty() {
            eprintln!("warning: passing over {} pictures that are in no person's folder", loose.len());
        }
        return Ok(people);
    }
    ensure!(
        !loose.is_empty(),
        "{} must hold a folder of photos for each person, or a photo of each",
        folder.display()
    );
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for file in loose {
        by_name.entry(folders::person_in(&file)).or_default().push(file);
    }
    Ok(by_name.into_iter().map(|(name, files)| Entry::named(name, files)).collect())
}
