//! `rlrc gallery`: separate sets of people.

use serde_json::{Value, json};

use super::connection::Calls;
use crate::classify::open_set::{RateError, StrangerRate};
use crate::proto::{
    CreateGalleryRequest, DeleteGalleryRequest, Gallery, ListGalleriesRequest, RefitGalleryRequest,
    SetStrangerRateRequest,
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
        /// The share of strangers that it may name, such as 0.1% [default: the daemon's --stranger-rate]
        #[arg(long, value_name = "SHARE")]
        own_stranger_rate: Option<StrangerRate>,
    },
    /// Set the share of strangers that a gallery may name
    SetStrangerRate {
        name: String,
        /// Such as 0.1%, or "default" for the daemon's --stranger-rate
        #[arg(value_name = "SHARE")]
        rate: RateChoice,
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

/// A gallery's own stranger rate, or `None` for the daemon's.
#[derive(Clone)]
pub struct RateChoice(Option<StrangerRate>);

impl std::str::FromStr for RateChoice {
    type Err = RateError;

    fn from_str(text: &str) -> Result<Self, RateError> {
        (text != "default").then(|| text.parse()).transpose().map(Self)
    }
}

/// Runs `rlrc gallery`.
pub async fn run(Args { action, format, place }: Args) -> anyhow::Result<()> {
    let mut api = place.connection.client()?.gallery();
    match action {
        Action::List => {
            let galleries = api.list_galleries(ListGalleriesRequest {}).await?.into_inner().galleries;
            format.rows(
                &["name", "features", "rate", "subjects", "samples", "needs_refit", "to_upgrade"],
                galleries.iter().map(row),
            )?;
        }
        Action::Create { name, features, own_stranger_rate } => {
            let own_stranger_rate = own_stranger_rate.map(StrangerRate::get);
            let created = api
                .create_gallery(CreateGalleryRequest { gallery: name, features, own_stranger_rate })
                .await?
                .into_inner();
            let created = created.gallery.unwrap_or_default();
            format.done(row(&created), format_args!("Created gallery {}", created.name))?;
        }
        Action::SetStrangerRate { name, rate: RateChoice(rate) } => {
            let request =
                SetStrangerRateRequest { gallery: name, own_stranger_rate: rate.map(StrangerRate::get) };
            let set = api.set_stranger_rate(request).await?.into_inner().gallery.unwrap_or_default();
            format.done(
                row(&set),
                format_args!("The stranger rate of {} is now {}", set.name, rate_in_words(&set)),
            )?;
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

fn rate_in_words(gallery: &Gallery) -> String {
    let rate =
        StrangerRate::try_from(gallery.stranger_rate).map_or("unknown".to_owned(), |rate| rate.to_string());
    if gallery.own_stranger_rate.is_some() { rate } else { format!("{rate} (default)") }
}

fn row(gallery: &Gallery) -> Value {
    json!({
        "name": gallery.name,
        "features": gallery.features,
        "stranger_rate": gallery.stranger_rate,
        "own_stranger_rate": gallery.own_stranger_rate,
        "rate": rate_in_words(gallery),
        "subjects": gallery.subject_count,
        "samples": gallery.sample_count,
        "needs_refit": gallery.needs_refit,
        "to_upgrade": gallery.subjects_to_upgrade,
    })
}
