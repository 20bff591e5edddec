//! Following the event feed.

use std::sync::Arc;
use std::time::Duration;

use super::limits::Limit;
use super::replica::Replica;
use super::request::GalleryFilter;
use super::tasks::Tasks;
use super::{Error, Responses, ServiceConfig};
use crate::access::Caller;
use crate::events::{Cursor, Event, Feed, FeedItem, LatestEvents};
use crate::name::Name;

/// The longest silence of a stream with a heartbeat.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(5);
/// The most events in one list.
const MAX_LISTED: usize = 100;

/// What a stream of events holds.
pub enum WatchItem {
    /// The first item, so that a client has a cursor before anything happens, and each heartbeat.
    Position { cursor: Cursor, missed: bool },
    /// Something happened.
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
    /// `cursor`, or now if that is empty. With `heartbeat`, it is never silent for long.
    pub fn watch(
        &self,
        caller: &Caller,
        gallery: &str,
        camera: &str,
        cursor: &str,
        heartbeat: bool,
    ) -> Result<Responses<WatchItem>, Error> {
        let selection = self.select(caller, gallery, camera)?;
        self.tasks.check_running()?;
        let cursor = parse_cursor(cursor)?;
        let (slot, stopping) = (self.watchers.take()?, self.tasks.stopping.clone());
        let mut events = self.feed.subscribe(cursor);
        Ok(self.tasks.respond(&caller.token.revoked, self.idle_timeout, async move |responses| {
            let _slot = slot;
            let (cursor, missed) = events.position();
            responses.send(WatchItem::Position { cursor, missed }).await?;
            loop {
                let item = tokio::select! {
                    biased;
                    () = stopping.cancelled() => None,
                    item = events.next(|event| selection.covers(event)) => item.map(Box::new).map(WatchItem::Event),
                    () = tokio::time::sleep(HEARTBEAT_INTERVAL), if heartbeat => {
                        let (cursor, missed) = events.position();
                        Some(WatchItem::Position { cursor, missed })
                    }
                };
                responses.send(item.ok_or(Error::Stopping)?).await?;
            }
        }))
    }

    /// The latest of the events that [`Self::watch`] streams: those after `cursor`, or any if that is empty.
    pub fn list(
        &self,
        caller: &Caller,
        gallery: &str,
        camera: &str,
        cursor: &str,
    ) -> Result<LatestEvents, Error> {
        let selection = self.select(caller, gallery, camera)?;
        Ok(self.feed.latest(parse_cursor(cursor)?, MAX_LISTED, |event| selection.covers(event)))
    }

    fn select(&self, caller: &Caller, gallery: &str, camera: &str) -> Result<Selection, Error> {
        let (galleries, camera) =
            (GalleryFilter::new(caller, gallery)?, Name::optional("camera id", camera)?);
        self.replica.check_fresh()?;
        galleries.name.iter().try_for_each(|name| self.replica.snapshot().gallery(name).map(drop))?;
        Ok(Selection { galleries, camera })
    }
}

/// The events that a caller has asked for and may see.
struct Selection {
    galleries: GalleryFilter,
    camera: Option<Name>,
}

impl Selection {
    fn covers(&self, event: &Event) -> bool {
        !event.internal
            && self.galleries.covers(event.gallery_id, &event.gallery)
            && self.camera.as_ref().is_none_or(|only| *only == event.camera)
    }
}

fn parse_cursor(text: &str) -> Result<Option<Cursor>, Error> {
    Ok((!text.is_empty()).then(|| text.parse::<Cursor>()).transpose()?)
}
