//! Each operation once, with its permission and its limits, free of any transport.
//!
//! The operations are grouped in small types, each of which holds only what it needs. An operation
//! takes the caller and the request's text as given. It checks the permission first, and then the text.

pub mod access;
mod background;
pub mod backup;
pub mod cameras;
mod capture;
mod change;
pub mod compare;
pub mod corrections;
pub mod enroll;
mod error;
pub mod events;
mod expiry;
pub mod export;
pub mod galleries;
mod gauges;
pub mod history;
pub mod limits;
mod liveness;
mod loading;
mod merge;
mod page;
pub mod people;
pub mod person_tracks;
pub mod recognition;
mod refit;
mod replica;
mod request;
mod restore;
pub mod samples;
pub mod sightings;
pub mod stream;
mod subject_edit;
mod subject_ref;
mod tasks;
mod upgrade;
mod upload_queue;

use std::sync::Arc;
use std::time::Duration;

pub use error::{BadRequest, Error, Precondition};
pub use gauges::{cpu_time, usage};
pub use page::Page;
pub use subject_edit::SubjectEdit;
pub use subject_ref::SubjectRef;
pub use tasks::Responses;
pub use upload_queue::{UploadQueue, UploadTurn};

use self::access::Access;
use self::background::BackgroundWork;
use self::backup::Backups;
use self::cameras::{CameraAdmin, Cameras};
use self::enroll::Enrollment;
use self::events::Events;
use self::galleries::GalleryAdmin;
use self::history::{History, HistoryKeeper};
use self::people::People;
use self::person_tracks::PersonTracks;
use self::recognition::Recognition;
use self::replica::Replica;
use self::sightings::Sightings;
use self::stream::Streams;
use self::tasks::Tasks;
use crate::classify::open_set::StrangerRate;
use crate::events::{Feed, FeedConfig};
use crate::gallery::{Galleries, Recipes};
use crate::history::HistoryConfig;
use crate::ingest::FrameError;
use crate::models::Pack;
use crate::pipeline::{self, Pool};
use crate::store::{Location, Store};
use crate::vision::{Extractor, Models};

/// Photos are worked on at a lower priority than cameras, so an import never holds them up.
const STILLS_NICENESS: i32 = 10;

/// What an operator chooses.
pub struct ServiceConfig {
    /// Where galleries and tokens are kept.
    pub database: Location,
    /// The share of strangers that may be named.
    pub stranger_rate: StrangerRate,
    /// Threads for cameras, and as many again for photos.
    pub workers: usize,
    /// The most streams at once, of frames and of events each.
    pub max_streams: usize,
    /// The most bytes that all camera streams may hold.
    pub stream_memory: usize,
    /// A stream whose client sends or reads nothing for this long is ended.
    pub idle_timeout: Duration,
    /// A live stream is ended after about this long, so that its client connects anew.
    pub max_stream_age: Option<Duration>,
    /// A replica that has not heard from its database for this long names nobody.
    pub max_staleness: Duration,
    /// Limits on the stored visits.
    pub history: HistoryConfig,
    /// What events carry.
    pub feed: FeedConfig,
}

/// The daemon, less its sockets. It builds the groups of operations, and starts and stops them.
pub struct Service {
    /// Naming the faces in stills.
    pub recognition: Recognition,
    /// Naming the faces in cameras' streams.
    pub streams: Arc<Streams>,
    /// Naming the people whom a video recorder tracks.
    pub person_tracks: PersonTracks,
    /// The cameras' health and previews.
    pub cameras: Cameras,
    /// The cameras that the daemon runs itself.
    pub camera_admin: CameraAdmin,
    /// Following events.
    pub events: Events,
    /// Galleries as wholes.
    pub galleries: GalleryAdmin,
    /// Subjects and their samples.
    pub people: People,
    /// Adding samples.
    pub enrollment: Enrollment,
    /// The stored visits.
    pub history: History,
    /// The latest visits, as faces to enrol or correct.
    pub sightings: Sightings,
    /// Tokens, sessions and the audit log.
    pub access: Access,
    /// Backup and restore.
    pub backups: Backups,
    /// Memory and turns for the requests that carry photos.
    pub uploads: UploadQueue,
    replica: Arc<Replica>,
    tasks: Tasks,
}

impl Service {
    /// Loads the pack, opens the database and loads every gallery.
    pub async fn open(pack: &Pack, config: ServiceConfig) -> Result<Arc<Self>, Error> {
        pipeline::describe_metrics();
        stream::describe_metrics();
        crate::history::describe_metrics();
        crate::events::describe_metrics();
        let recipes = Recipes::load(pack, config.stranger_rate);
        recipes.get(Extractor::Embedding).map_err(Precondition::UnusablePack)?;
        let store = Store::open(config.database.clone()).await?;
        let models = Models::load(pack).map_err(FrameError::from)?;
        let stills = Pool::start("stills", config.workers, STILLS_NICENESS, &models);

        let replica = Arc::new(Replica::load(store, recipes, config.max_staleness).await?);
        let tasks = Tasks::default();
        let events = Events::new(replica.clone(), tasks.clone(), &config);
        let history = History { keeper: HistoryKeeper::new(replica.clone(), stills.clone(), config.history) };
        tasks.spawn_until_stopped(history.keeper.clone().run());
        let cameras = Cameras::new(replica.clone());
        let streams =
            Streams::start(&replica, &cameras, events.feed(), &history.keeper, &tasks, &models, &config)
                .await?;
        let (access, enrollment) =
            (Access::new(replica.clone()), Enrollment::new(replica.clone(), stills.clone()));

        let background =
            BackgroundWork { replica: replica.clone(), cameras: cameras.clone(), access: access.clone() };
        tasks.spawn_until_stopped(background.run());
        let galleries = GalleryAdmin::new(replica.clone(), stills.clone(), pack.fallbacks());
        let people = People::new(replica.clone(), stills.clone(), history.keeper.clone());
        tasks.spawn_until_stopped(expiry::enforce(people.clone()));
        tasks.spawn_until_stopped(galleries.clone().upgrade_galleries());
        Ok(Arc::new(Self {
            recognition: Recognition::new(replica.clone(), stills.clone(), &models),
            camera_admin: CameraAdmin::new(replica.clone(), cameras.clone(), streams.clone(), stills.clone()),
            person_tracks: PersonTracks::new(replica.clone(), events.feed().clone(), stills.clone(), &models),
            streams,
            cameras,
            events,
            galleries,
            people,
            sightings: Sightings::new(history.clone(), enrollment.clone()),
            backups: Backups::new(replica.clone(), history.keeper.clone(), tasks.clone()),
            history,
            enrollment,
            access,
            uploads: UploadQueue::new(config.workers),
            replica,
            tasks,
        }))
    }

    /// Starts the managed cameras. Call it once, when whatever follows the feed is ready for their events.
    pub fn start_cameras(&self) {
        self.tasks.spawn(self.camera_admin.supervisor().run(self.tasks.stopping.clone()));
    }

    /// Whether cameras should be sent here.
    pub fn readiness(&self) -> Result<(), Error> {
        self.tasks.check_running()?;
        self.replica.check_fresh()
    }

    /// The daemon's events.
    pub fn feed(&self) -> &Arc<Feed> {
        self.events.feed()
    }

    /// Every gallery as it is now, for the daemon's own use.
    pub fn all_galleries(&self) -> Galleries {
        self.replica.snapshot().galleries.clone()
    }

    /// Refuses new streams, and ends the open ones once the frames that they hold are answered.
    pub async fn drain(&self) {
        self.tasks.stop().await;
    }

    /// Stores the last visits, and closes the database.
    pub async fn close(&self) {
        self.history.keeper.settle().await;
        self.replica.store.close().await;
    }
}
