//! The stored visits: asking about them, changing them, and keeping them in order.

mod attendance;
mod corrected;
mod edit;
mod erasure;
mod expiry;
mod features;
mod groups;
mod keeper;
mod list;
mod notifications;
mod overview;
mod reopen;

use std::sync::Arc;

pub use self::attendance::{Attendance, AttendanceQuery};
pub use self::edit::{RetentionChange, RetentionReport};
pub(super) use self::erasure::{ClearedVisits, erase_visits_like};
pub(super) use self::features::crop_row;
pub(super) use self::keeper::HistoryKeeper;
pub use self::list::{ListedVisit, VisitQuery};
pub use self::overview::{HistoryExtent, StrangerQuery};
use super::Error;
use crate::access::{Caller, Permission};
use crate::gallery::Gallery;
use crate::id::VisitId;
use crate::store::Reader;
use crate::store::visits::Visit;

/// The operations on visits.
#[derive(Clone)]
pub struct History {
    pub(super) keeper: Arc<HistoryKeeper>,
}

impl History {
    /// The gallery that a request names, once the database has the visits that this replica has seen.
    pub(super) async fn gallery(
        &self,
        caller: &Caller,
        permission: Permission,
        name: &str,
    ) -> Result<Arc<Gallery>, Error> {
        let replica = &self.keeper.replica;
        replica.gallery(caller, permission, name)?;
        if replica.store.is_shared() {
            // Another replica's visits may be of people whom this one has yet to hear of.
            replica.catch_up().await?;
        }
        self.keeper.settle().await;
        replica.gallery(caller, permission, name)
    }
}

/// The visits with these ids, in that order. Each must be one of `gallery`'s.
pub(super) async fn find_visits(
    reader: &mut Reader,
    gallery: &Gallery,
    ids: &[VisitId],
) -> Result<Vec<Visit>, Error> {
    let kept = reader.visits().get(&numbers(ids)).await?;
    let find = |id: &VisitId| {
        let found = kept.binary_search_by_key(&id.0, |visit| visit.id).ok().map(|place| &kept[place]);
        let found = found.filter(|visit| visit.gallery_id == gallery.id.0).cloned();
        found.ok_or_else(|| Error::NotFound("sighting or visit", id.to_string()))
    };
    ids.iter().map(find).collect()
}

/// Ids as the store takes them.
pub(super) fn numbers(ids: &[VisitId]) -> Vec<i64> {
    ids.iter().map(|id| id.0).collect()
}
