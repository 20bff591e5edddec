//! Lets a managed camera continue the visits that another replica, or an earlier run of this daemon, stored.

use super::HistoryKeeper;
use super::features::crop_row;
use crate::history::MAX_GAP;
use crate::id::{GalleryId, TrackId};
use crate::pipeline::Pool;
use crate::pipeline::camera::Portrait;
use crate::service::Error;
use crate::service::capture::{Capture, stored_crop};
use crate::store::rows;
use crate::store::visits::VisitFilter;

/// Only this many of a camera's latest visits are reopened, since each costs a look at its face.
const MAX_REOPENED: usize = 32;

impl HistoryKeeper {
    /// Puts a camera's latest visits in the buffer, if they ended recently enough to be continued. The database
    /// lacks some of what a look finds, so `pool` looks at each stored face again.
    pub(in crate::service) async fn reopen_visits(
        &self,
        gallery: GalleryId,
        camera: &str,
        pool: &Pool,
    ) -> Result<(), Error> {
        let before = self.replica.snapshot();
        let Some(extractor) = before.galleries.get(gallery).map(|gallery| gallery.extractor) else {
            return Ok(());
        };
        let span = rows::now() - MAX_GAP.as_micros() as i64..i64::MAX;
        let filter = VisitFilter { span, camera: Some(camera.to_owned()), ..VisitFilter::all(gallery) };
        let mut reader = self.replica.store.read().await?;
        let mut visits = reader.visits().find(&filter, None, MAX_REOPENED).await?;
        visits.retain(|visit| visit.live);
        let faces = reader.visits().faces(&Vec::from_iter(visits.iter().map(|visit| visit.id))).await?;
        reader.end().await?;

        for face in faces {
            let Some(row) = visits.iter().find(|visit| visit.id == face.visit_id) else { continue };
            let crop = stored_crop(crop_row(face))?;
            let Capture { look, crop } =
                pool.run(move |worker| Capture::of_crop(worker, crop, extractor)).await?;
            // A change that has come meanwhile may have erased the visit.
            if self.replica.snapshot().version != before.version {
                return Err(Error::Raced("the site"));
            }
            let track = TrackId(row.track as u64);
            self.replica
                .visits
                .reopen(row, Portrait { track, crop, quality: look.quality, features: look.features });
        }
        Ok(())
    }
}
