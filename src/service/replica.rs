//! This daemon's copy of what the database holds, and how it catches up.
//!
//! The daemon's own changes reach the copy in the same way as other replicas' do: they are read back
//! from the database.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::cameras::ManagedCameras;
use super::loading::load_subjects;
use super::tasks::compute;
use super::{Error, request};
use crate::access::{Action, Caller, Denied, Keyring, Permission, Token};
use crate::gallery::{Galleries, Gallery, Recipes};
use crate::history::VisitBuffer;
use crate::id::{GalleryId, SubjectId};
use crate::name::Name;
use crate::store::rows::{AuditEntry, Person};
use crate::store::{ANSWER_TIMEOUT, Reader, Store, StoreError, within};

/// A replica further behind than this many changes loads everything again.
const MAX_CHANGES_TO_CATCH_UP: i64 = 10_000;
/// Changed subjects are read and fitted this many at a time, which bounds the memory that it takes.
const SUBJECTS_PER_FIT: usize = 256;
/// The changes after which the managed cameras are read again.
const CAMERA_CHANGES: [Action; 4] =
    [Action::AddCamera, Action::UpdateCamera, Action::RemoveCamera, Action::DeleteGallery];

/// The galleries, tokens and managed cameras at one version of the database.
#[derive(Clone, Default)]
pub struct Snapshot {
    pub version: i64,
    /// The random id of the change that made this version. A database that was rolled back may
    /// reach the same version again, but not by the same change.
    change: Option<i64>,
    pub galleries: Galleries,
    pub keyring: Arc<Keyring>,
    pub cameras: Arc<ManagedCameras>,
}

impl Snapshot {
    /// The gallery with this name.
    pub fn gallery(&self, name: &Name) -> Result<Arc<Gallery>, Error> {
        self.galleries.named(name).cloned().ok_or_else(|| Error::NotFound("gallery", name.to_string()))
    }

    /// Refuses a token that is limited to a gallery that no longer exists.
    pub fn check_scope(&self, token: &Token) -> Result<(), Denied> {
        let Some(scope) = &token.gallery else { return Ok(()) };
        let exists = self.galleries.named(&scope.name).is_some_and(|gallery| Some(gallery.id) == scope.id);
        if exists { Ok(()) } else { Err(Denied::GalleryGone(scope.name.to_string())) }
    }

    /// The gallery with this name, provided that it is still the one with this id.
    pub fn same_gallery(&self, id: GalleryId, name: &Name) -> Result<Arc<Gallery>, Error> {
        Some(self.gallery(name)?).filter(|gallery| gallery.id == id).ok_or(Error::Raced("the gallery"))
    }
}

/// The database, and the current snapshot of it.
pub struct Replica {
    pub store: Store,
    pub recipes: Recipes,
    /// Held by the change in progress.
    pub writing: Arc<tokio::sync::Mutex<()>>,
    /// Says that the database may hold a change that the snapshot lacks.
    pub notice: Notify,
    /// Tells one task that there is a new snapshot.
    pub published: Notify,
    current: ArcSwap<Snapshot>,
    catching_up: tokio::sync::Mutex<()>,
    /// When the snapshot was last known to be the latest.
    confirmed: Mutex<Instant>,
    max_staleness: Duration,
    /// The visits that are still in memory. Whatever is deleted is erased from there too.
    pub visits: Arc<VisitBuffer>,
}

impl Replica {
    /// Loads everything.
    pub async fn load(store: Store, recipes: Recipes, max_staleness: Duration) -> Result<Self, Error> {
        let replica = Self {
            store,
            recipes,
            writing: Arc::default(),
            notice: Notify::new(),
            published: Notify::new(),
            current: ArcSwap::default(),
            catching_up: tokio::sync::Mutex::default(),
            confirmed: Mutex::new(Instant::now()),
            max_staleness,
            visits: Arc::default(),
        };
        replica.catch_up().await?;
        Ok(replica)
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.current.load_full()
    }

    /// The gallery that a request names, if the caller has `permission` in it.
    pub fn gallery(
        &self,
        caller: &Caller,
        permission: Permission,
        name: &str,
    ) -> Result<Arc<Gallery>, Error> {
        let name = request::gallery_name(caller, permission, name)?;
        self.check_fresh()?;
        let snapshot = self.snapshot();
        snapshot.check_scope(&caller.token)?;
        snapshot.gallery(&name)
    }

    /// For how long another replica's change could have gone unseen.
    pub fn staleness(&self) -> Duration {
        if self.store.is_shared() { self.confirmed.lock().elapsed() } else { Duration::ZERO }
    }

    /// Refuses if the replica has been cut off from its database for so long that it may have missed a
    /// deletion or a revocation.
    pub fn check_fresh(&self) -> Result<(), Error> {
        let staleness = self.staleness();
        if staleness > self.max_staleness { Err(Error::Stale(staleness)) } else { Ok(()) }
    }

    /// Brings the snapshot up to the database's present version.
    pub async fn catch_up(&self) -> Result<Arc<Snapshot>, Error> {
        let _turn = self.catching_up.lock().await;
        let (asked, held) = (Instant::now(), self.snapshot());
        let ask = async {
            let mut reader = self.store.read().await?;
            let changes = reader.changes_from(held.version, MAX_CHANGES_TO_CATCH_UP).await?;
            Ok::<_, StoreError>((reader, changes))
        };
        let (mut reader, changes) = within(ANSWER_TIMEOUT, ask).await?;
        let continues = held.change.is_some()
            && changes.first().map(|change| change.id) == held.change
            && changes.len() < MAX_CHANGES_TO_CATCH_UP as usize;
        match changes.get(1..).filter(|_| continues) {
            Some([]) => {}
            Some(changes) if !has_any(changes, &[Action::Restore]) => {
                self.apply(&held, changes, &mut reader).await?;
            }
            _ => self.reload(&held, &mut reader).await?,
        }
        reader.end().await?;
        *self.confirmed.lock() = asked;
        Ok(self.snapshot())
    }

    /// Reads again only what `changes` touched.
    async fn apply(&self, held: &Snapshot, changes: &[AuditEntry], reader: &mut Reader) -> Result<(), Error> {
        let (mut galleries, mut keyring) = (held.galleries.clone(), held.keyring.clone());
        if has_any(changes, &[Action::CreateToken, Action::RevokeToken]) {
            keyring = Arc::new(keyring.updated(reader.tokens().await?));
        }
        if has_any(changes, &[Action::CreateGallery, Action::DeleteGallery, Action::SetStrangerRate]) {
            galleries = galleries.listed(&reader.galleries().await?, &self.recipes)?;
        }
        let refits = changes.iter().filter(|change| change.action == Action::RefitGallery.name());
        let refitted: Vec<_> = refits.filter_map(|change| galleries.named(&change.target).cloned()).collect();
        let mut subjects: BTreeSet<_> = changes
            .iter()
            .flat_map(|change| [change.subject_id, change.merged_id])
            .flatten()
            .map(SubjectId)
            .collect();
        for gallery in &refitted {
            subjects.extend(gallery.subjects().iter().map(|subject| subject.id));
        }
        for change in changes.iter().filter(|change| change.action == Action::UpgradeGallery.name()) {
            if let (Some(gallery), Some(last)) = (galleries.named(&change.target), change.subject_id) {
                subjects.extend(gallery.foreign_subjects().range(..=SubjectId(last)));
            }
        }
        let mut deleted = Vec::new();
        for ids in Vec::from_iter(subjects).chunks(SUBJECTS_PER_FIT) {
            let mut people = Vec::new();
            for &id in ids {
                match reader.person(id).await? {
                    Some(person) => people.push(person),
                    None => {
                        galleries.remove(id);
                        deleted.push(id);
                    }
                }
            }
            galleries = fit(galleries, people).await?;
        }

        if !deleted.is_empty() || has_any(changes, &[Action::DeleteGallery]) {
            let (visits, before, after) = (self.visits.clone(), held.galleries.clone(), galleries.clone());
            compute(move || visits.erase_deleted(&before, &after, &deleted)).await?;
        }
        let mut cameras = held.cameras.clone();
        if has_any(changes, &CAMERA_CHANGES) {
            cameras = Arc::new(ManagedCameras::load(reader.cameras().await?)?);
        }
        self.publish(galleries, keyring, cameras, reader).await
    }

    /// Reads everything again, because anything may have changed.
    async fn reload(&self, held: &Snapshot, reader: &mut Reader) -> Result<(), Error> {
        let keyring = Arc::new(held.keyring.updated(reader.tokens().await?));
        let galleries = Galleries::default().listed(&reader.galleries().await?, &self.recipes)?;
        let galleries = load_subjects(galleries, reader).await?;
        self.visits.clear();
        let cameras = Arc::new(ManagedCameras::load(reader.cameras().await?)?);
        self.publish(galleries, keyring, cameras, reader).await
    }

    /// Makes these the current snapshot, at the version that `reader` sees.
    async fn publish(
        &self,
        galleries: Galleries,
        keyring: Arc<Keyring>,
        cameras: Arc<ManagedCameras>,
        reader: &mut Reader,
    ) -> Result<(), Error> {
        let version = reader.version().await?;
        let change = reader.last_change().await?.map(|change| change.id);
        self.current.store(Arc::new(Snapshot { version, change, galleries, keyring, cameras }));
        self.published.notify_one();
        Ok(())
    }
}

fn has_any(changes: &[AuditEntry], actions: &[Action]) -> bool {
    changes.iter().any(|change| actions.iter().any(|action| action.name() == change.action))
}

async fn fit(mut galleries: Galleries, people: Vec<Person>) -> Result<Galleries, Error> {
    compute(move || {
        people.iter().for_each(|person| galleries.insert(person));
        galleries
    })
    .await
}
