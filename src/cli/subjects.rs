//! `rlrc subjects`: the people in a gallery.

use std::path::PathBuf;

use prost_types::Timestamp;
use serde_json::{Value, json};

use super::connection::Calls;
use super::who::{self, WhoInGallery, about};
use super::{export, output};
use crate::client::Client;
use crate::proto::{self, ListSubjectsRequest, Subject};

/// The arguments of `rlrc subjects`.
pub type Args = Calls<Action, WhoInGallery>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List people in order of name
    List {
        /// Only names with each of these words, ignoring case and accents; or this external id
        #[arg(long, value_name = "TEXT")]
        search: Option<String>,
    },
    /// Show one person's ids, metadata and expiry
    Show { name: String },
    /// Give a person another name
    Rename { old: String, new: String },
    /// Change a person's external id, metadata or expiry
    Set {
        name: String,
        /// What their organisation knows them by; empty to remove it
        #[arg(long, value_name = "ID")]
        external_id: Option<String>,
        /// An entry of metadata; an empty value removes it. Repeat for several
        #[arg(long, value_name = "KEY=VALUE", value_parser = who::entry)]
        meta: Vec<(String, String)>,
        /// Erase them after this date, time or span, such as 2030-12-31 or 90d
        #[arg(long, value_name = "WHEN", value_parser = who::expiry)]
        expires: Option<Timestamp>,
        /// Remove their expiry
        #[arg(long, conflicts_with = "expires")]
        never_expire: bool,
    },
    /// Make one person part of another, with their samples, corrections and visits
    Merge {
        /// The person who then no longer exists
        name: String,
        /// The person who stays
        into: String,
        /// Merge them even if they do not look like one person
        #[arg(long)]
        force: bool,
    },
    /// Write all that is held on a person to a new folder, as pictures and JSON
    Export {
        name: String,
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Erase a person's name, crops and features
    Delete { name: String },
}

/// Runs `rlrc subjects`.
pub async fn run(Args { action, format, place: WhoInGallery { by, place } }: Args) -> anyhow::Result<()> {
    let (client, gallery) = (place.connection.client()?, place.gallery);
    let mut api = client.gallery();
    match action {
        Action::List { search } => {
            let subjects = list(&client, &gallery, &search.unwrap_or_default()).await?;
            let mut keys = vec!["name", "samples", "created", "id"];
            keys.extend(subjects.iter().any(|one| !one.external_id.is_empty()).then_some("external_id"));
            keys.extend(subjects.iter().any(|one| one.expire_time.is_some()).then_some("expires"));
            format.rows(&keys, subjects.into_iter().map(row))?;
        }
        Action::Show { name } => {
            let request = about!(by.who(&name)?, proto::GetSubjectRequest { gallery });
            let found = row(api.get_subject(request).await?.into_inner().subject.unwrap_or_default());
            format
                .rows(&["name", "samples", "created", "id", "external_id", "expires", "metadata"], [found])?;
        }
        Action::Rename { old, new } => {
            let request =
                about!(by.who(&old)?, proto::RenameSubjectRequest { gallery, new_name: new.clone() });
            let renamed = api.rename_subject(request).await?.into_inner().subject.unwrap_or_default();
            format.done(row(renamed), format_args!("Renamed {old} to {new}"))?;
        }
        Action::Set { name, external_id, meta, expires, never_expire } => {
            let request = proto::UpdateSubjectRequest {
                new_external_id: external_id,
                metadata: meta.into_iter().collect(),
                expire_time: expires,
                never_expire,
                ..about!(by.who(&name)?, proto::UpdateSubjectRequest { gallery })
            };
            let updated = api.update_subject(request).await?.into_inner().subject.unwrap_or_default();
            format.done(row(updated), format_args!("Updated {name}"))?;
        }
        Action::Merge { name, into, force } => {
            let kept = by.who(&into)?;
            let request = proto::MergeSubjectsRequest {
                into_subject: kept.subject,
                into_subject_id: kept.subject_id,
                into_external_id: kept.external_id,
                ..about!(by.who(&name)?, proto::MergeSubjectsRequest { gallery, force })
            };
            let merged = api.merge_subjects(request).await?.into_inner().subject.unwrap_or_default();
            format.done(row(merged), format_args!("Merged {name} into {into}"))?;
        }
        Action::Export { name, folder } => {
            let exported = export::write(&client, gallery, by.who(&name)?, &folder).await?;
            format.done(row(exported), format_args!("Exported {name} to {}", folder.display()))?;
        }
        Action::Delete { name } => {
            api.delete_subject(about!(by.who(&name)?, proto::DeleteSubjectRequest { gallery })).await?;
            format.done(json!({ "name": name, "samples": 0 }), format_args!("Deleted {name}"))?;
        }
    }
    Ok(())
}

/// Everyone whom `query` finds, from all pages.
pub async fn list(client: &Client, gallery: &str, query: &str) -> Result<Vec<Subject>, tonic::Status> {
    let (gallery, query) = (gallery.to_owned(), query.to_owned());
    let mut request = ListSubjectsRequest { gallery, query, page_size: u32::MAX, ..Default::default() };
    let mut subjects = Vec::new();
    loop {
        let page = client.gallery().list_subjects(request.clone()).await?.into_inner();
        subjects.extend(page.subjects);
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            return Ok(subjects);
        }
    }
}

/// A person as `--json` prints them.
pub fn row(subject: Subject) -> Value {
    json!({
        "name": subject.name,
        "samples": subject.sample_count,
        "id": subject.id,
        "external_id": output::text(&subject.external_id),
        "metadata": subject.metadata,
        "created": output::time(subject.create_time),
        "expires": output::time(subject.expire_time),
    })
}
