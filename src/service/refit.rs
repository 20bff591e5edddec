//! Moving a gallery to the daemon's pack, from its stored crops.

use std::sync::Arc;

use super::capture::{Capture, stored_crop};
use super::galleries::GalleryAdmin;
use super::{Error, Precondition};
use crate::access::{Action, Caller, Permission};
use crate::gallery::{Gallery, Unusable};
use crate::id::SampleId;

impl GalleryAdmin {
    /// Computes the features of every sample again, and stores all of them or none. Other changes
    /// go on during the computation.
    pub async fn refit(&self, caller: &Caller, name: &str) -> Result<Arc<Gallery>, Error> {
        let gallery = self.replica.gallery(caller, Permission::Edit, name)?;
        let extractor = gallery.extractor;
        let recipe = self.replica.recipes.get(extractor).map_err(Unusable::Uncalibrated)?;

        let mut refitted = Vec::new();
        let subjects: Vec<_> = gallery.subjects_after("").map(|subject| subject.id).collect();
        for subject in subjects {
            let crops = self.replica.store.read().await?.crops(subject, SampleId::ALL).await?;
            let features = self.stills.run_each(crops, move |worker, row| {
                let id = SampleId(row.sample_id);
                let capture = Capture::of_crop(worker, stored_crop(row)?, extractor)
                    .map_err(|cause| Precondition::CannotRefit(id, cause))?;
                Ok::<_, Error>((id, capture.look.features.to_vec()))
            });
            refitted.extend(features.await.into_iter().collect::<Result<Vec<_>, _>>()?);
        }

        let stored = self.replica.change(caller, Action::RefitGallery, &gallery.name, async |change| {
            change.latest(&gallery)?;
            for (id, features) in refitted {
                change.writer.set_features(id, &recipe.model, &features).await?;
            }
            let mixed = change.writer.mixes_models(gallery.id, &recipe.model).await?;
            if mixed { Err(Error::Raced("the gallery")) } else { Ok(()) }
        });
        stored.await?.after.gallery(&gallery.name)
    }
}
