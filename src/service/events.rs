//! Following the event feed.

use std::sync::Arc;
use std::time::Duration;

use super::limits::Limit;
use super::replica::Replica;
use super::request::GalleryFilter;
use super::tasks::Tasks;
use super::{Error, Responses, ServiceConfig};
use crate::access::Caller;
use crate::events::{Cursor, Event, Feed, FeedItem};
use crate::name::Name;

/// What a stream of events holds.
pub enum WatchItem {
    /// The first item, so that a client has a cursor before anything happens.
    Start { cursor: Cursor, missed: bool },
    /// Every later one.
    Event(Box<FeedItem>),
}

/// The daemon's feed, and the streams that follow it.
pub struct Events {
    replica: Arc<Replica>,
    feed: Arc<Feed>,
    tasks: Tasks,
    pub(super) watchers: Limit,
    idle_timeout: Duration,
}

impl Events {
    pub(super) fn new(replica: Arc<Replica>, tasks: Tasks, config: &ServiceConfig) -> Self {
        let names = replica.clone();
        let feed = Arc::new(Feed::new(config.feed.clone(), move || names.snapshot().galleries.clone()));
        let watchers = Limit::new(config.max_streams, "open event streams");
        Self { replica, feed, tasks, watchers, idle_timeout: config.idle_timeout }
    }

    pub(super) fn feed(&self) -> &Arc<Feed> {
        &self.feed
    }

    /// Streams the events of a gallery and a camera, or of all where either is empty. It starts after
    /// `cursor`, or now if that is empty.
    pub fn watch(
        &self,
        caller: &Caller,
        gallery: &str,
        camera: &str,
        cursor: &str,
    ) -> Result<Responses<WatchItem>, Error> {
        let (galleries, camera) =
            (GalleryFilter::new(caller, gallery)?, Name::optional("camera id", camera)?);
        self.tasks.check_running()?;
        self.replica.check_fresh()?;
        galleries.name.iter().try_for_each(|name| self.replica.snapshot().gallery(name).map(drop))?;
        let cursor = (!cursor.is_empty()).then(|| cursor.parse()).transpose()?;
        let (slot, stopping) = (self.watchers.take()?, self.tasks.stopping.clone());
        let mut events = self.feed.subscribe(cursor);
        let wanted = move |event: &Event| {
            !event.internal
                && galleries.covers(event.gallery_id, &event.gallery)
                && camera.as_ref().is_none_or(|only| *only == event.camera)
        };
        Ok(self.tasks.respond(&caller.token.revoked, self.idle_timeout, async move |responses| {
            let _slot = slot;
            let (cursor, missed) = events.position();
            responses.send(WatchItem::Start { cursor, missed }).await?;
            while let Some(Some(item)) = stopping.run_until_cancelled(events.next(&wanted)).await {
                responses.send(WatchItem::Event(Box::new(item))).await?;
            }
            Err(Error::Stopping)
        }))
    }
}
