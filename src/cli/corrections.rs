//! `rlrc corrections`: the faces that an admin has said are not a person's.

use std::path::PathBuf;

use serde_json::json;

use super::connection::Calls;
use super::faces::{create_folder, save_crop};
use super::output;
use super::who::{WhoInGallery, about};
use crate::proto;

/// The arguments of `rlrc corrections`.
pub type Args = Calls<Action, WhoInGallery>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the faces that `sightings reject` keeps from a person's name
    List {
        name: String,
        /// Also write each face to this folder, named by its id
        #[arg(long, value_name = "DIR")]
        save: Option<PathBuf>,
    },
    /// Let a face have the name again, and put back the samples that its correction set aside
    Undo { name: String, id: i64 },
}

/// Runs `rlrc corrections`.
pub async fn run(Args { action, format, place: WhoInGallery { by, place } }: Args) -> anyhow::Result<()> {
    let (mut api, gallery) = (place.connection.client()?.gallery(), place.gallery);
    match action {
        Action::List { name, save } => {
            save.as_deref().map(create_folder).transpose()?;
            let mut request =
                about!(by.who(&name)?, proto::ListCorrectionsRequest { gallery, crops: save.is_some() });
            let mut rows = Vec::new();
            loop {
                let page = api.list_corrections(request.clone()).await?.into_inner();
                for correction in page.corrections {
                    save.as_deref()
                        .map(|folder| save_crop(folder, correction.id, &correction.crop))
                        .transpose()?;
                    rows.push(json!({
                        "id": correction.id,
                        "created": output::time(correction.create_time),
                        "samples_set_aside": correction.samples_set_aside,
                    }));
                }
                request.page_token = page.next_page_token;
                if request.page_token.is_empty() {
                    break format.rows(&["id", "created", "samples_set_aside"], rows)?;
                }
            }
        }
        Action::Undo { name, id } => {
            api.undo_correction(about!(
                by.who(&name)?,
                proto::UndoCorrectionRequest { gallery, correction_id: id }
            ))
            .await?;
            format.done(json!({ "id": id }), format_args!("Undid correction {id}"))?;
        }
    }
    Ok(())
}
