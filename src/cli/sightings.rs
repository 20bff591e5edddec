//! `rlrc sightings`: the faces that cameras saw lately.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::ensure;
use serde_json::json;

use super::advice;
use super::connection::Calls;
use super::enroll::is_success;
use super::faces::{create_folder, liveness_word, save_crop, word};
use super::history;
use super::output::{self, Format};
use super::who::{By, about};
use crate::client::Client;
use crate::proto::{
    EnrollSightingsRequest, EnrollSightingsResponse, ListSightingsRequest, NameVisitsRequest,
    RejectSightingRequest,
};
use crate::service::limits::MAX_IMAGES_PER_REQUEST;

/// The arguments of `rlrc sightings`.
pub type Args = Calls<Action>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List sightings, with those of one face in one group
    List {
        /// Also write each face to this folder, named by its id
        #[arg(long, value_name = "DIR")]
        save: Option<PathBuf>,
    },
    /// Add sightings to a new or existing person
    Enroll {
        name: String,
        /// What NAME is. Only a name creates a person
        #[arg(long, value_name = "KIND", default_value = "name")]
        by: By,
        #[arg(required = true, value_name = "ID")]
        ids: Vec<i64>,
        /// Accept a face even if it looks like another enrolled person, or unlike this one
        #[arg(long)]
        force: bool,
        /// Also give the name to the other unknown visits of these faces
        #[arg(long)]
        name_earlier: bool,
    },
    /// Say that a sighting is not the person it was named as
    Reject {
        id: i64,
        /// The name that you saw on it. It is refused if it has another by now [default: the name it has]
        name: Option<String>,
    },
}

/// Runs `rlrc sightings`.
pub async fn run(Args { action, format, place }: Args) -> anyhow::Result<()> {
    let (client, gallery) = (place.connection.client()?, place.gallery);
    let mut api = client.sightings();
    match action {
        Action::List { save } => {
            let request = ListSightingsRequest { gallery: gallery.clone(), ..Default::default() };
            let listed = api.list_sightings(request).await?.into_inner();
            ensure!(listed.enabled, "this daemon keeps no sightings: it was started with --sightings 0");
            if let Some(folder) = &save {
                let ids = Vec::from_iter(
                    listed.groups.iter().flat_map(|group| &group.sightings).map(|seen| seen.id),
                );
                save_crops(&client, &gallery, &ids, folder).await?;
            }
            let mut rows = Vec::new();
            for (number, group) in (1..).zip(listed.groups) {
                for seen in group.sightings {
                    rows.push(json!({
                        "id": seen.id,
                        "group": number,
                        "subject": (!group.subject.is_empty()).then_some(&group.subject),
                        "camera": seen.camera,
                        "track": seen.track,
                        "time": output::time(seen.time),
                        "quality": seen.quality,
                        "liveness": liveness_word(seen.liveness()),
                    }));
                }
            }
            format.rows(&["id", "group", "subject", "camera", "time", "quality", "liveness"], rows)?;
        }
        Action::Enroll { name, by, ids, force, name_earlier } => {
            let who = by.who(&name)?;
            let request = about!(
                who.clone(),
                EnrollSightingsRequest { gallery: gallery.clone(), sighting_ids: ids.clone(), force }
            );
            let EnrollSightingsResponse { verdicts, earlier_visit_ids: earlier, .. } =
                api.enroll_sightings(request).await?.into_inner();
            let rows = ids.iter().zip(&verdicts).map(|(id, verdict)| {
                let outcome = word(verdict.outcome().as_str_name(), "OUTCOME_");
                json!({ "id": id, "outcome": outcome, "message": advice::for_verdict(verdict), "earlier_visits": earlier })
            });
            format.rows(&["id", "message"], rows)?;
            if !earlier.is_empty() && (name_earlier || offer_to_name(&name, &earlier, format)?) {
                let sentence = format!("Named {} of the same face", history::count(earlier.len()));
                client
                    .history()
                    .name_visits(about!(who, NameVisitsRequest { gallery, visit_ids: earlier }))
                    .await?;
                eprintln!("{sentence}");
            }
            ensure!(verdicts.iter().all(is_success), "not every sighting was enrolled");
        }
        Action::Reject { id, name } => {
            let subject = match name {
                Some(name) => name,
                None => present_name(&client, &gallery, id).await?,
            };
            let request =
                RejectSightingRequest { gallery, sighting_id: id, subject: subject.clone(), subject_id: 0 };
            let correction = api.reject_sighting(request).await?.into_inner().correction.unwrap_or_default();
            let (number, set_aside) = (correction.id, correction.samples_set_aside);
            let object =
                json!({ "id": id, "subject": subject, "correction": number, "samples_set_aside": set_aside });
            let mut sentence = format!("That face will not be named {subject} again (correction {number})");
            if set_aside > 0 {
                sentence += &format!(". It was {set_aside} of their samples, now set aside");
            }
            format.done(object, sentence)?;
        }
    }
    Ok(())
}

/// Asks a person at a terminal whether to name a face's other visits. A script is only told how to.
fn offer_to_name(name: &str, visits: &[i64], format: Format) -> io::Result<bool> {
    let count = history::count(visits.len());
    if format.json || !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        eprintln!("This face is still unknown in {count}. To name them too, repeat this with --name-earlier");
        return Ok(false);
    }
    eprint!("This face is still unknown in {count}. File them under {name} too? [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&&*answer.trim().to_lowercase()))
}

/// The name that a sighting has now, or "" if it has none or is not kept.
async fn present_name(client: &Client, gallery: &str, id: i64) -> anyhow::Result<String> {
    let request = ListSightingsRequest { gallery: gallery.to_owned(), crops: false, sighting_ids: vec![id] };
    let mut groups = client.sightings().list_sightings(request).await?.into_inner().groups;
    Ok(groups.pop().map(|group| group.subject).unwrap_or_default())
}

async fn save_crops(client: &Client, gallery: &str, ids: &[i64], folder: &Path) -> anyhow::Result<()> {
    create_folder(folder)?;
    for ids in ids.chunks(MAX_IMAGES_PER_REQUEST) {
        let request =
            ListSightingsRequest { gallery: gallery.to_owned(), crops: true, sighting_ids: ids.to_vec() };
        let groups = client.sightings().list_sightings(request).await?.into_inner().groups;
        for seen in groups.into_iter().flat_map(|group| group.sightings) {
            save_crop(folder, seen.id, &seen.crop)?;
        }
    }
    Ok(())
}
