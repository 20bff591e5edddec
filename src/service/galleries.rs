//! Creating, listing, adjusting and deleting galleries.

use std::sync::Arc;

use super::limits::{self, at_most};
use super::replica::Replica;
use super::request::{GalleryFilter, gallery_name};
use super::{BadRequest, Error, Precondition};
use crate::access::{Action, Caller, Permission};
use crate::classify::open_set::StrangerRate;
use crate::gallery::{self, Gallery, Unusable};
use crate::models::FallbacksInUse;
use crate::pipeline::Pool;
use crate::store::rows::{self, Record};
use crate::vision::Extractor;

/// The operations on galleries as wholes.
#[derive(Clone)]
pub struct GalleryAdmin {
    pub(super) replica: Arc<Replica>,
    pub(super) stills: Pool,
    /// The parts of the daemon's pack that are fallbacks.
    pub fallbacks: FallbacksInUse,
}

impl GalleryAdmin {
    pub(super) fn new(replica: Arc<Replica>, stills: Pool, fallbacks: FallbacksInUse) -> Self {
        Self { replica, stills, fallbacks }
    }

    /// Creates an empty gallery with the named kind of features, and with its own stranger rate if given.
    pub async fn create(
        &self,
        caller: &Caller,
        name: &str,
        features: &str,
        rate: Option<f64>,
    ) -> Result<Arc<Gallery>, Error> {
        let name = gallery_name(caller, Permission::Manage, name)?;
        let extractor = match features {
            "" => Extractor::Embedding,
            _ => features.parse::<Extractor>().map_err(BadRequest::from)?,
        };
        check_rate(rate)?;
        self.replica.recipes.get(extractor).map_err(Unusable::Uncalibrated)?;

        let created = self.replica.change(caller, Action::CreateGallery, &name, async |change| {
            if change.before.galleries.named(&name).is_some() {
                return Err(Error::Exists("gallery", name.to_string()));
            }
            at_most(limits::MAX_GALLERIES, "galleries", change.before.galleries.iter().len() + 1)?;
            let id = change.writer.new_id();
            let row = rows::Gallery {
                id,
                name: name.to_string(),
                extractor: extractor.to_string(),
                stranger_rate: rate,
                created: Some(rows::now()),
            };
            Ok(change.writer.insert(vec![Record::Gallery(row)]).await?)
        });
        created.await?.after.gallery(&name)
    }

    /// The galleries that the caller may see.
    pub fn list(&self, caller: &Caller) -> Result<Vec<Arc<Gallery>>, Error> {
        let filter = GalleryFilter::new(caller, "")?;
        let visible = |gallery: &&Arc<Gallery>| filter.covers(gallery.id, &gallery.name);
        Ok(self.replica.snapshot().galleries.iter().filter(visible).cloned().collect())
    }

    /// The version of the site that this daemon has reached. Every change makes a new one.
    pub fn version(&self) -> i64 {
        self.replica.snapshot().version
    }

    /// Gives a gallery its own stranger rate, or with `None` the daemon's.
    pub async fn set_stranger_rate(
        &self,
        caller: &Caller,
        name: &str,
        rate: Option<f64>,
    ) -> Result<Arc<Gallery>, Error> {
        let name = gallery_name(caller, Permission::Edit, name)?;
        check_rate(rate)?;
        let set = self.replica.change(caller, Action::SetStrangerRate, &name, async |change| {
            let id = change.before.gallery(&name)?.id;
            Ok(change.writer.set_stranger_rate(id, rate).await?)
        });
        set.await?.after.gallery(&name)
    }

    /// Erases a gallery. One that has subjects or managed cameras needs `force`.
    pub async fn delete(&self, caller: &Caller, name: &str, force: bool) -> Result<(), Error> {
        let name = gallery_name(caller, Permission::Manage, name)?;
        if &*name == gallery::DEFAULT {
            return Err(Precondition::DefaultGallery.into());
        }
        let deleted = self.replica.change(caller, Action::DeleteGallery, &name, async |change| {
            let gallery = change.before.gallery(&name)?;
            if gallery.subject_count() > 0 && !force {
                return Err(Precondition::GalleryNotEmpty(gallery.subject_count()).into());
            }
            let cameras = change.before.cameras.iter().filter(|camera| camera.gallery == gallery.id).count();
            if cameras > 0 && !force {
                return Err(Precondition::GalleryHasCameras(cameras).into());
            }
            Ok(change.writer.delete_gallery(gallery.id).await?)
        });
        deleted.await.map(drop)
    }
}

fn check_rate(rate: Option<f64>) -> Result<(), BadRequest> {
    Ok(rate.map(StrangerRate::try_from).transpose().map(drop)?)
}
