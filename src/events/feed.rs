//! A bounded log of recent events. Each reader keeps its own place, so a slow one holds up
//! nobody and is told what it missed.

use std::collections::VecDeque;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use url::Url;

use super::Event;
use super::cooldown::Cooldown;
use crate::gallery::Galleries;
use crate::id::{GalleryId, SubjectId};
use crate::name::Name;

/// How many events are kept for readers that are behind or resuming.
const KEPT: usize = 10_000;

/// Gives the galleries as they are at the moment of the call.
type CurrentGalleries = Arc<dyn Fn() -> Galleries + Send + Sync>;

/// What an operator chooses.
#[derive(Clone, Default)]
pub struct FeedConfig {
    /// For this long after somebody's arrival at a camera, their next ones there are marked as repeats.
    pub cooldown: Duration,
    /// The daemon's HTTP address as others reach it, if events are to carry links to pictures.
    pub picture_url: Option<Arc<Url>>,
}

/// The daemon's events.
pub struct Feed {
    log: watch::Sender<EventLog>,
    picture_url: Option<Arc<Url>>,
    galleries: CurrentGalleries,
}

struct EventLog {
    events: VecDeque<Event>,
    end: Cursor,
    cooldown: Cooldown,
}

/// A place in one run's feed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cursor {
    run: u64,
    next: u64,
}

/// The text is not a cursor.
#[derive(Debug, thiserror::Error)]
#[error("the cursor is not one that WatchEvents returned")]
pub struct BadCursor;

/// One reader's place in the feed.
pub struct Subscription {
    log: watch::Receiver<EventLog>,
    picture_url: Option<Arc<Url>>,
    galleries: CurrentGalleries,
    cursor: Cursor,
    missed: bool,
}

/// An event on its way to one reader, with the names as they are now. It is not to be kept.
pub struct FeedItem {
    /// What happened.
    pub event: Event,
    /// The name of the event's subject and their score, unless they have been deleted.
    pub subject: Option<(Name, f32)>,
    /// Their external id, if they have one.
    pub external_id: Option<Name>,
    /// The name that a correction takes back, unless that person has been deleted.
    pub previous_name: Option<Name>,
    /// The name of the person whom a spoof is a picture of, unless they have been deleted.
    pub pictured_name: Option<Name>,
    /// A signed link to the picture of its visit.
    pub picture_url: Option<String>,
    /// Resumes after this event.
    pub cursor: Cursor,
    /// Events before this one were lost.
    pub missed: bool,
}

/// The latest events at one moment.
pub struct LatestEvents {
    /// Oldest first.
    pub items: Vec<FeedItem>,
    /// Resumes after that moment.
    pub cursor: Cursor,
    /// Events between the reader's cursor and these are left out.
    pub missed: bool,
}

impl Feed {
    /// An empty feed. Each time an event is read, its names are looked up in what `galleries` returns.
    pub fn new(config: FeedConfig, galleries: impl Fn() -> Galleries + Send + Sync + 'static) -> Self {
        let end = Cursor { run: rand::random(), next: 0 };
        Self {
            log: watch::Sender::new(EventLog {
                events: VecDeque::new(),
                end,
                cooldown: Cooldown::new(config.cooldown),
            }),
            picture_url: config.picture_url,
            galleries: Arc::new(galleries),
        }
    }

    /// Whether events carry links to pictures.
    pub fn has_picture_links(&self) -> bool {
        self.picture_url.is_some()
    }

    /// Appends an event. This never waits for a reader.
    pub fn publish(&self, event: Event) {
        self.log.send_modify(|log| {
            if log.events.len() == KEPT {
                log.events.pop_front();
            }
            let repeat = log.cooldown.is_repeat(&event);
            log.events.push_back(Event { repeat, ..event });
            log.end.next += 1;
        });
    }

    /// Reads from `cursor` on, or from now on. A cursor from another run or replica reads from now
    /// on, and counts as having missed events.
    pub fn subscribe(&self, cursor: Option<Cursor>) -> Subscription {
        let log = self.log.subscribe();
        let end = log.borrow().end;
        let known = cursor.filter(|cursor| cursor.leads_to(end));
        Subscription {
            log,
            picture_url: self.picture_url.clone(),
            galleries: self.galleries.clone(),
            cursor: known.unwrap_or(end),
            missed: known != cursor,
        }
    }

    /// The last `most` events that are `wanted`, of those after `cursor` or of all that are kept.
    pub fn latest(
        &self,
        cursor: Option<Cursor>,
        most: usize,
        wanted: impl Fn(&Event) -> bool,
    ) -> LatestEvents {
        let log = self.log.borrow();
        let (end, oldest) = (log.end, log.oldest());
        let kept = cursor.filter(|cursor| cursor.leads_to(end) && cursor.next >= oldest);
        let unread = kept.map_or(0, |cursor| (cursor.next - oldest) as usize);
        let mut newest_first = log.events.range(unread..).rev().filter(|&event| wanted(event));
        let events: Vec<Event> = newest_first.by_ref().take(most).cloned().collect();
        let missed = cursor.is_some() && (kept.is_none() || newest_first.next().is_some());
        drop(log);
        let galleries = (self.galleries)();
        let item = |event| FeedItem::new(event, &galleries, end, false).linked(self.picture_url.as_ref());
        LatestEvents { items: events.into_iter().rev().map(item).collect(), cursor: end, missed }
    }
}

impl Cursor {
    /// Whether a reader can go on from here to `end`.
    fn leads_to(self, end: Self) -> bool {
        self.run == end.run && self.next <= end.next
    }
}

impl Subscription {
    /// The reader's place, and whether events were lost since it was last told.
    pub fn position(&mut self) -> (Cursor, bool) {
        let oldest = self.log.borrow().oldest();
        let missed = std::mem::take(&mut self.missed) || self.cursor.next < oldest;
        self.cursor.next = self.cursor.next.max(oldest);
        (self.cursor, missed)
    }

    /// Waits for the next event that is `wanted`. Returns `None` once the feed is gone. Cancelling
    /// this loses nothing.
    pub async fn next(&mut self, wanted: impl Fn(&Event) -> bool) -> Option<FeedItem> {
        loop {
            let next = self.cursor.next;
            let log = self.log.wait_for(|log| log.end.next > next).await.ok()?;
            self.missed |= next < log.oldest();
            let unread = next.saturating_sub(log.oldest()) as usize;
            let Some(skipped) = log.events.range(unread..).position(&wanted) else {
                self.cursor = log.end;
                continue;
            };
            self.cursor.next = log.oldest() + (unread + skipped) as u64 + 1;
            let event = log.events[unread + skipped].clone();
            drop(log);
            let missed = std::mem::take(&mut self.missed);
            let item = FeedItem::new(event, &(self.galleries)(), self.cursor, missed);
            return Some(item.linked(self.picture_url.as_ref()));
        }
    }

    /// A subject's name at this moment, unless they have been deleted.
    pub fn name_of(&self, gallery: GalleryId, subject: SubjectId) -> Option<Name> {
        Some((self.galleries)().get(gallery)?.subject(subject)?.name.clone())
    }
}

impl FeedItem {
    fn new(event: Event, galleries: &Galleries, cursor: Cursor, missed: bool) -> Self {
        let find = |id| galleries.get(event.gallery_id)?.subject(id);
        let subject =
            event.subject.and_then(|matched| Some((find(matched.subject)?.name.clone(), matched.score)));
        let previous_name = event.previous.and_then(find).and_then(|previous| {
            let renamed = event.subject.is_some_and(|matched| matched.subject == previous.id);
            if renamed { previous.former_name.clone() } else { Some(previous.name.clone()) }
        });
        let pictured_name = event.pictured.and_then(find).map(|pictured| pictured.name.clone());
        let external_id = event.subject.and_then(|matched| find(matched.subject)?.external_id.clone());
        Self { event, subject, external_id, previous_name, pictured_name, picture_url: None, cursor, missed }
    }

    /// Adds the link to its picture, if it has one and links are given under `base`.
    fn linked(self, base: Option<&Arc<Url>>) -> Self {
        let link = self.event.pictured_visit().zip(base);
        let picture_url = link.map(|(visit, base)| visit.link(base, self.event.time));
        Self { picture_url, ..self }
    }

    /// The id of the event's subject, unless they have been deleted.
    pub fn subject_id(&self) -> Option<SubjectId> {
        self.subject.as_ref().and(self.event.subject).map(|matched| matched.subject)
    }
}

impl EventLog {
    fn oldest(&self) -> u64 {
        self.end.next - self.events.len() as u64
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:x}-{}", self.run, self.next)
    }
}

impl FromStr for Cursor {
    type Err = BadCursor;

    fn from_str(text: &str) -> Result<Self, BadCursor> {
        let (run, next) = text.split_once('-').ok_or(BadCursor)?;
        u64::from_str_radix(run, 16).and_then(|run| Ok(Self { run, next: next.parse()? })).or(Err(BadCursor))
    }
}

/// A feed of a site where nobody is enrolled.
#[cfg(test)]
impl Default for Feed {
    fn default() -> Self {
        Self::new(FeedConfig::default(), Galleries::default)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::id::TrackId;

    #[tokio::test]
    async fn a_cursor_resumes_after_its_event() {
        let feed = Feed::default();
        let mut first = feed.subscribe(None);
        (1..=3).for_each(|track| feed.publish(Event::example(track)));
        let cursor = first.next(|event| event.track == Some(TrackId(2))).await.unwrap().cursor.to_string();
        let resumed = feed.subscribe(Some(cursor.parse().unwrap())).next(|_| true).await.unwrap();
        assert_eq!((resumed.event.track, resumed.missed), (Some(TrackId(3)), false));
    }

    #[tokio::test]
    async fn a_slow_reader_is_told_once_that_it_missed_events() {
        let feed = Feed::default();
        let mut slow = feed.subscribe(None);
        (0..KEPT as u64 + 5).for_each(|track| feed.publish(Event::example(track)));
        for expected in [(Some(TrackId(5)), true), (Some(TrackId(6)), false)] {
            let item = slow.next(|_| true).await.unwrap();
            assert_eq!((item.event.track, item.missed), expected);
        }
    }

    #[test]
    fn a_cursor_from_another_run_counts_as_missing_events() {
        let (cursor, missed) = Feed::default().subscribe(None).position();
        assert!(!missed);
        assert!(Feed::default().subscribe(Some(cursor)).position().1);
    }
}
