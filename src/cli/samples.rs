//! `rlrc samples`: the faces that make up one person.

use serde_json::json;

use super::connection::Calls;
use super::output;
use super::who::{WhoInGallery, about};
use crate::proto;

/// The arguments of `rlrc samples`.
pub type Args = Calls<Action, WhoInGallery>;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List a person's samples, and flag those that fit someone else better
    List { name: String },
    /// Erase one sample
    Delete { name: String, id: i64 },
}

/// Runs `rlrc samples`.
pub async fn run(Args { action, format, place: WhoInGallery { by, place } }: Args) -> anyhow::Result<()> {
    let (mut api, gallery) = (place.connection.client()?.gallery(), place.gallery);
    match action {
        Action::List { name } => {
            let mut request = about!(by.who(&name)?, proto::ListSamplesRequest { gallery, check: true });
            let mut rows = Vec::new();
            loop {
                let page = api.list_samples(request.clone()).await?.into_inner();
                rows.extend(page.samples.into_iter().map(|sample| {
                    let (created, other) = (output::time(sample.create_time), Some(sample.fits_better));
                    let other = other.filter(|name| !name.is_empty());
                    json!({ "id": sample.id, "quality": sample.quality, "created": created, "fits_better": other })
                }));
                request.page_token = page.next_page_token;
                if request.page_token.is_empty() {
                    break format.rows(&["id", "quality", "created", "fits_better"], rows)?;
                }
            }
        }
        Action::Delete { name, id } => {
            api.delete_sample(about!(by.who(&name)?, proto::DeleteSampleRequest { gallery, sample_id: id }))
                .await?;
            format.done(json!({ "id": id }), format_args!("Deleted sample {id}"))?;
        }
    }
    Ok(())
}
