//! `rlrc gallery`: separate sets of people.

use serde_json::{Value, json};

use super::connection::Calls;
use crate::proto::{
    CreateGalleryRequest, DeleteGalleryRequest, Gallery, ListGalleriesRequest, RefitGalleryRequest,
};

/// The arguments of `rlrc gallery`.
pub type Args = Calls<Action>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the galleries
    List,
    /// Create an empty gallery
    Create {
        name: String,
        /// The kind of features, which cannot be changed later
        #[arg(long, default_value = "embedding", value_parser = crate::vision::Extractor::ALL.map(|kind| kind.name()))]
        features: String,
    },
    /// Erase a gallery
    Delete {
        name: String,
        /// Erase it even if people are enrolled in it
        #[arg(long)]
        force: bool,
    },
    /// Move a gallery to the pack that the daemon runs, from its stored crops, all or nothing
    Refit {
        /// [default: the value of --gallery]
        name: Option<String>,
    },
}

/// Runs `rlrc gallery`.
pub async fn run(Args { action, format, place }: Args) -> anyhow::Result<()> {
    let mut api = place.connection.client()?.gallery();
    match action {
        Action::List => {
            let galleries = api.list_galleries(ListGalleriesRequest {}).await?.into_inner().galleries;
            format.rows(
                &["name", "features", "subjects", "samples", "needs_refit", "to_upgrade"],
                galleries.iter().map(row),
            )?;
        }
        Action::Create { name, features } => {
            let created =
                api.create_gallery(CreateGalleryRequest { gallery: name, features }).await?.into_inner();
            let created = created.gallery.unwrap_or_default();
            format.done(row(&created), format_args!("Created gallery {}", created.name))?;
        }
        Action::Delete { name, force } => {
            api.delete_gallery(DeleteGalleryRequest { gallery: name.clone(), force }).await?;
            format.done(json!({ "name": name }), format_args!("Deleted gallery {name}"))?;
        }
        Action::Refit { name } => {
            let request = RefitGalleryRequest { gallery: name.unwrap_or(place.gallery) };
            let done = api.refit_gallery(request).await?.into_inner().gallery.unwrap_or_default();
            format.done(
                row(&done),
                format_args!("Refitted the {} samples of {}", done.sample_count, done.name),
            )?;
        }
    }
    Ok(())
}

fn row(gallery: &Gallery) -> Value {
    json!({
        "name": gallery.name,
        "features": gallery.features,
        "subjects": gallery.subject_count,
        "samples": gallery.sample_count,
        "needs_refit": gallery.needs_refit,
        "to_upgrade": gallery.subjects_to_upgrade,
    })
}
