//! Makes one enrolled person agree with their entry, and changes nothing that agrees already.

use indicatif::ProgressBar;
use tonic::{Code, Status};

use super::photos::{self, FileReport, is_success};
use super::{EnrollFlags, Entry};
use crate::cli::faces::read_photo;
use crate::cli::subjects;
use crate::cli::who::{Who, about};
use crate::client::Client;
use crate::name::Name;
use crate::proto::{self, Image, Outcome, Subject, UpdateSubjectRequest};

/// What became of one person.
pub struct PersonReport {
    /// The person, if they exist now.
    pub subject: Option<Subject>,
    /// They were not enrolled before.
    pub is_new: bool,
    /// Whether their name, external id, metadata or expiry changed, or why it could not.
    pub updated: Result<bool, String>,
    pub files: Vec<FileReport>,
}

pub async fn bring_up_to_date(
    client: &Client,
    entry: &Entry,
    flags: &EnrollFlags,
    bar: &ProgressBar,
) -> anyhow::Result<PersonReport> {
    let known = find(client, entry, flags).await?;
    let by_id = |known: &Subject| Who { subject_id: known.id, ..Who::default() };
    let who = known.as_ref().map_or_else(|| entry.who.clone(), by_id);
    let (subject, files) = photos::send_all(client, who, entry, flags, bar).await?;

    let mut updated = Ok(false);
    let update = known.as_ref().and_then(|known| difference(entry, known, &flags.place.gallery));
    if let Some(update) = update.filter(|update| photos_allow(update, &files)) {
        updated = Ok(true);
        if !flags.dry_run {
            match client.gallery().update_subject(update).await {
                Err(status) if photos::concerns_person(&status) => updated = Err(status.message().to_owned()),
                other => drop(other?),
            }
        }
    }
    Ok(PersonReport { is_new: known.is_none(), subject: subject.or(known), updated, files })
}

/// The enrolled person whom the entry stands for. If the entry is at fault, enrolling it will say how.
async fn find(client: &Client, entry: &Entry, flags: &EnrollFlags) -> Result<Option<Subject>, Status> {
    let mut who = entry.who.clone();
    if entry.may_rename && !who.external_id.is_empty() {
        who.subject.clear();
    }
    let request = about!(who, proto::GetSubjectRequest { gallery: flags.place.gallery.clone() });
    match client.gallery().get_subject(request).await {
        Ok(found) => Ok(found.into_inner().subject),
        Err(status) if status.code() == Code::NotFound => enrolled_without_id(client, entry, flags).await,
        Err(status) if photos::concerns_person(&status) => Ok(None),
        Err(status) => Err(status),
    }
}

/// For an entry with a new external id, the same person as they were enrolled before they had one. The name
/// alone would not do, since it may be a namesake's.
async fn enrolled_without_id(
    client: &Client,
    entry: &Entry,
    flags: &EnrollFlags,
) -> Result<Option<Subject>, Status> {
    let name = Name::parse("name", &entry.who.subject).ok().filter(|_| !entry.who.external_id.is_empty());
    let Some(name) = name else { return Ok(None) };
    let mut namesakes = subjects::list(client, &flags.place.gallery, &name).await?.into_iter();
    let Some(namesake) = namesakes.find(|other| other.name == *name && other.external_id.is_empty()) else {
        return Ok(None);
    };
    if namesake.sample_count == 0 {
        return Ok(Some(namesake));
    }
    for photo in entry.files.iter().filter_map(|file| read_photo(&file.path).ok()) {
        let request = proto::VerifyRequest {
            gallery: flags.place.gallery.clone(),
            subject_id: namesake.id,
            image: Some(Image::encoded(photo)),
            face: flags.face.choice(),
            face_index: flags.face.index(),
            face_box: flags.face.area(),
            ..Default::default()
        };
        match client.recognition().verify(request).await {
            Ok(response) if response.get_ref().accepted => return Ok(Some(namesake)),
            Err(status) if !photos::concerns_person(&status) => return Err(status),
            _ => {}
        }
    }
    Ok(None)
}

/// The request that would make `known` agree with the entry, unless they do.
fn difference(entry: &Entry, known: &Subject, gallery: &str) -> Option<UpdateSubjectRequest> {
    let if_new = |wanted: &str, held: &str| {
        Name::parse("name", wanted).ok().filter(|wanted| **wanted != *held).map(|wanted| wanted.to_string())
    };
    let mut metadata = entry.metadata.clone();
    metadata.retain(|key, value| known.metadata.get(key).map_or("", String::as_str) != value);
    let expires = entry.expires.filter(|&wanted| wanted != known.expire_time);
    let update = UpdateSubjectRequest {
        new_name: if_new(&entry.who.subject, &known.name),
        new_external_id: if_new(&entry.who.external_id, &known.external_id),
        metadata,
        expire_time: expires.flatten(),
        never_expire: expires == Some(None),
        ..Default::default()
    };
    (update != UpdateSubjectRequest::default()).then(|| UpdateSubjectRequest {
        gallery: gallery.to_owned(),
        subject_id: known.id,
        ..update
    })
}

/// An id may have been mistyped, or given to someone else. So a face gets another name or id only with a photo
/// that shows it to be the same person's, and nothing changes if the photos show somebody else.
fn photos_allow(update: &UpdateSubjectRequest, files: &[FileReport]) -> bool {
    let verdicts = || files.iter().map(FileReport::verdict);
    let shows_them = verdicts().any(|verdict| is_success(verdict) || verdict.outcome() == Outcome::Duplicate);
    let shows_another =
        verdicts().any(|verdict| matches!(verdict.outcome(), Outcome::Unlike | Outcome::OtherPerson));
    shows_them || !shows_another && update.new_name.is_none() && update.new_external_id.is_none()
}
