//! `rlrc subjects export`: all that is held on one person, in files that they can read.

use std::io::Write;
use std::path::Path;

use anyhow::ensure;
use serde_json::{Value, json};

use super::faces::{create_folder, liveness_word, save_crop};
use super::output::{self, PrivateFile};
use super::subjects;
use super::who::{Who, about};
use crate::client::Client;
use crate::proto::{self, Subject};

/// Writes `person.json`, and a picture of each face, to a folder that is new or empty.
pub async fn write(client: &Client, gallery: String, who: Who, folder: &Path) -> anyhow::Result<Subject> {
    // Otherwise another person's pictures could be handed over with these.
    let is_empty = folder.read_dir().map_or(true, |mut entries| entries.next().is_none());
    ensure!(is_empty, "{} is not empty: give a new folder", folder.display());

    let mut request = about!(who, proto::ExportSubjectRequest { gallery: gallery.clone() });
    let (mut samples, mut corrections, mut changes) = (Vec::new(), Vec::new(), Vec::new());
    let subject = loop {
        let page = client.gallery().export_subject(request).await?.into_inner();
        for face in page.faces {
            let (kind, list) =
                if face.rejected { ("corrections", &mut corrections) } else { ("samples", &mut samples) };
            list.push(json!({
                "id": face.id,
                "file": save(folder, kind, face.id, &face.crop)?,
                "created": output::time(face.create_time),
                "quality": face.quality,
                "model": face.model,
                "embedding": face.embedding,
            }));
        }
        changes.extend(page.changes.into_iter().map(change));
        let subject = page.subject.unwrap_or_default();
        if page.next_page_token.is_empty() {
            break subject;
        }
        let (gallery, page_token) = (gallery.clone(), page.next_page_token);
        request =
            proto::ExportSubjectRequest { gallery, subject_id: subject.id, page_token, ..Default::default() };
    };

    let visits = visits(client, &gallery, subject.id, folder).await?;
    let mut person = subjects::row(subject.clone());
    (person["samples"], person["corrections"]) = (samples.into(), corrections.into());
    (person["gallery"], person["changes"]) = (gallery.into(), changes.into());
    person["visits"] = visits.into();
    create_folder(folder)?;
    let mut file = PrivateFile::create(&folder.join("person.json"))?;
    writeln!(file, "{}", serde_json::to_string_pretty(&person)?)?;
    file.finish().map(|()| subject)
}

/// Writes the picture of each of the person's visits, and returns their details, the latest first.
async fn visits(
    client: &Client,
    gallery: &str,
    subject_id: i64,
    folder: &Path,
) -> anyhow::Result<Vec<Value>> {
    let mut query = proto::VisitQuery { subject_id, crops: true, page_size: u32::MAX, ..Default::default() };
    let mut visits = Vec::new();
    loop {
        let request = proto::ListVisitsRequest { gallery: gallery.to_owned(), query: Some(query.clone()) };
        let page = client.history().list_visits(request).await?.into_inner();
        for visit in page.visits {
            visits.push(json!({
                "id": visit.id,
                "file": (!visit.crop.is_empty()).then(|| save(folder, "visits", visit.id, &visit.crop)).transpose()?,
                "camera": visit.camera,
                "start": output::time(visit.start_time),
                "end": output::time(visit.end_time),
                "live": visit.live,
                "liveness": liveness_word(visit.liveness()),
            }));
        }
        query.page_token = page.next_page_token;
        if query.page_token.is_empty() {
            return Ok(visits);
        }
    }
}

/// Writes a picture to the subfolder `kind`, and returns its path from `folder`.
fn save(folder: &Path, kind: &str, id: i64, picture: &[u8]) -> anyhow::Result<String> {
    create_folder(&folder.join(kind))?;
    Ok(format!("{kind}/{}", save_crop(&folder.join(kind), id, picture)?))
}

fn change(entry: proto::AuditEntry) -> Value {
    json!({ "time": output::time(entry.time), "actor": entry.actor, "action": entry.action })
}
