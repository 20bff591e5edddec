//! The history at a glance: how far back it reaches, and which strangers are in it.

use std::ops::Range;

use super::History;
use super::list::{MAX_PAGE_SIZE, read_page_token};
use crate::access::{Caller, Permission};
use crate::history::Retention;
use crate::name::Name;
use crate::service::page::page_size;
use crate::service::{BadRequest, Error, Page};
use crate::store::visits::{Stranger, VisitFilter};

/// The most camera ids that are listed. Each recording may bring one of its own.
const MAX_CAMERAS: usize = 1_000;

/// What a gallery's history covers.
pub struct HistoryExtent {
    /// When its oldest visit started, in microseconds since 1970.
    pub oldest: Option<i64>,
    /// The limits in force.
    pub limits: Retention,
    /// Whether new visits are stored.
    pub recording: bool,
    /// The ids of the cameras that have a visit.
    pub cameras: Vec<String>,
}

/// Which unknown faces a request asks for.
pub struct StrangerQuery<'a> {
    /// A visit counts only if it overlaps this, in microseconds since 1970.
    pub span: Range<i64>,
    /// The camera's id, or empty for any.
    pub camera: &'a str,
    /// The fewest visits that a face must have.
    pub min_visits: u32,
    /// Zero for the usual size.
    pub page_size: u32,
    /// Empty for the first page.
    pub page_token: &'a str,
}

impl History {
    /// What a gallery's history covers.
    pub async fn extent(&self, caller: &Caller, gallery: &str) -> Result<HistoryExtent, Error> {
        let gallery = self.gallery(caller, Permission::View, gallery).await?;
        let limits = *self.keeper.retentions().await?.get(&gallery.id).ok_or(Error::Raced("the gallery"))?;
        let mut reader = self.keeper.replica.store.read().await?;
        let oldest = reader.visits().oldest().await?.into_iter().find(|row| row.gallery == gallery.id);
        let cameras = reader.visits().cameras(gallery.id, MAX_CAMERAS).await?;
        let recording = self.keeper.config.is_enabled() && limits.keeps_any();
        Ok(HistoryExtent { oldest: oldest.and_then(|row| row.started), limits, recording, cameras })
    }

    /// A page of unknown faces, the one that came last first.
    pub async fn strangers(
        &self,
        caller: &Caller,
        gallery: &str,
        query: StrangerQuery<'_>,
    ) -> Result<Page<Stranger>, Error> {
        let gallery = self.gallery(caller, Permission::View, gallery).await?;
        if query.span.start > query.span.end {
            return Err(BadRequest::BackwardSpan.into());
        }
        let camera = Name::optional("camera id", query.camera)?.map(|camera| camera.to_string());
        let filter = VisitFilter { span: query.span, camera, ..VisitFilter::all(gallery.id) };
        let (before, size) = (read_page_token(query.page_token)?, page_size(query.page_size, MAX_PAGE_SIZE));
        let mut reader = self.keeper.replica.store.read().await?;
        let found = reader.visits().strangers(&filter, query.min_visits, before, size + 1).await?;
        Ok(Page::cut(found, size, |last| format!("{}-{}", last.last, last.group)))
    }
}
