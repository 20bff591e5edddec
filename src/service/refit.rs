//! Computing a gallery's features again from its stored crops, with the daemon's pack.

use std::sync::Arc;

use super::Error;
use super::capture::features_of_crop;
use super::galleries::GalleryAdmin;
use crate::access::{Action, Caller, Permission};
use crate::gallery::{Gallery, Unusable};
use crate::id::{SampleId, SubjectId};
use crate::vision::Extractor;

impl GalleryAdmin {
    /// Computes the features of every sample again, and stores all of them or none. Other changes
    /// go on during the computation.
    pub async fn refit(&self, caller: &Caller, name: &str) -> Result<Arc<Gallery>, Error> {
        let gallery = self.replica.gallery(caller, Permission::Edit, name)?;
        let recipe = self.replica.recipes.get(gallery.extractor).map_err(Unusable::Uncalibrated)?;
        let subjects: Vec<_> = gallery.subjects().iter().map(|subject| subject.id).collect();
        let mut refitted = Vec::new();
        for subject in subjects {
            refitted.extend(self.fresh_features(subject, gallery.extractor).await?);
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

    /// New features for each of a subject's samples and corrections. Nothing is reviewed, so no sample is
    /// lost. One whose crop cannot be read gets no features: it stays listed, and matches nobody.
    pub(super) async fn fresh_features(
        &self,
        subject: SubjectId,
        extractor: Extractor,
    ) -> Result<Vec<(SampleId, Vec<f32>)>, Error> {
        let crops = self.replica.store.read().await?.crops(subject, SampleId::ALL).await?;
        let features = self.stills.run_each(crops, move |worker, row| {
            let id = SampleId(row.sample_id);
            let features = features_of_crop(worker, row, extractor)?.unwrap_or_else(|| {
                tracing::warn!(sample = id.0, "a sample's crop cannot be read, so it matches nobody");
                Vec::new()
            });
            Ok((id, features))
        });
        features.await.into_iter().collect()
    }
}
