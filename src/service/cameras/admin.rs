//! Adding, listing, changing and removing the cameras that the daemon runs itself.

use std::sync::Arc;

use tokio::sync::Notify;

use super::Cameras;
use super::runner::Runner;
use super::settings::{CameraEdit, ManagedCamera};
use super::supervisor::Supervisor;
use crate::access::{Action, Caller, Permission};
use crate::gallery;
use crate::ingest::host_name;
use crate::name::Name;
use crate::pipeline::Pool;
use crate::service::change::Change;
use crate::service::limits::{self, Limit, at_most};
use crate::service::replica::{Replica, Snapshot};
use crate::service::stream::Streams;
use crate::service::{BadRequest, Error};
use crate::store::rows::{self, Record};

/// A managed camera, and its gallery's name.
pub type CameraWithGallery = (Arc<ManagedCamera>, Name);

/// The operations on managed cameras. Each takes an admin of the whole site.
pub struct CameraAdmin {
    pub(super) runner: Runner,
    pub(super) stills: Pool,
    pub(super) tests: Limit,
    /// Spares this daemon's supervisor the wait for its next round.
    changed: Arc<Notify>,
}

impl CameraAdmin {
    pub(in crate::service) fn new(
        replica: Arc<Replica>,
        cameras: Cameras,
        streams: Arc<Streams>,
        stills: Pool,
    ) -> Self {
        let tests = Limit::new(limits::MAX_CAMERA_TESTS, "tests of cameras at once");
        Self { runner: Runner { replica, cameras, streams }, stills, tests, changed: Arc::default() }
    }

    /// What keeps the cameras running as they are stored.
    pub(in crate::service) fn supervisor(&self) -> Supervisor {
        Supervisor::new(self.runner.clone(), self.changed.clone())
    }

    /// Stores a camera, which then starts.
    pub async fn add(&self, caller: &Caller, id: &str, edit: CameraEdit) -> Result<CameraWithGallery, Error> {
        let id = camera_id(caller, id)?;
        let added = self.change(caller, Action::AddCamera, &id, async |change| {
            let site = &change.before;
            if site.cameras.get(&id).is_some() {
                return Err(Error::Exists("managed camera", id.to_string()));
            }
            at_most(limits::MAX_MANAGED_CAMERAS, "managed cameras", site.cameras.iter().len() + 1)?;
            let camera = self.edited(&blank(site, id.clone())?, edit, site)?;
            let row = rows::Camera { changed: rows::now(), ..camera.to_row() };
            Ok(change.writer.insert(vec![Record::Camera(row)]).await?)
        });
        find(&*added.await?, &id)
    }

    /// Every managed camera, in order of id.
    pub fn list(&self, caller: &Caller) -> Result<Vec<CameraWithGallery>, Error> {
        caller.token.may(Permission::Manage)?;
        self.runner.replica.check_fresh()?;
        let site = self.runner.replica.snapshot();
        site.cameras.iter().map(|camera| find(&site, &camera.id)).collect()
    }

    /// Changes what `edit` sets. The camera then connects anew, unless that changed nothing.
    pub async fn update(
        &self,
        caller: &Caller,
        id: &str,
        edit: CameraEdit,
    ) -> Result<CameraWithGallery, Error> {
        let id = camera_id(caller, id)?;
        let updated = self.change(caller, Action::UpdateCamera, &id, async |change| {
            let (stored, _) = find(&change.before, &id)?;
            let camera = self.edited(&stored, edit, &change.before)?;
            if camera == *stored {
                change.discard();
                return Ok(());
            }
            // Whoever has put a password right on the camera itself can pause and resume it.
            if stored.is_paused() && !camera.is_paused() {
                change.writer.forget_refusal(&id).await?;
            }
            Ok(change.writer.update_camera(rows::Camera { changed: rows::now(), ..camera.to_row() }).await?)
        });
        find(&*updated.await?, &id)
    }

    /// Erases a camera, which then stops. Its visits stay.
    pub async fn remove(&self, caller: &Caller, id: &str) -> Result<(), Error> {
        let id = camera_id(caller, id)?;
        let removed = self.change(caller, Action::RemoveCamera, &id, async |change| {
            find(&change.before, &id)?;
            Ok(change.writer.delete_camera(&id).await?)
        });
        removed.await.map(drop)
    }

    /// What `edit` makes of a camera, if that is one that can run on this site.
    pub(super) fn edited(
        &self,
        camera: &ManagedCamera,
        edit: CameraEdit,
        site: &Snapshot,
    ) -> Result<ManagedCamera, Error> {
        let gallery = match edit.gallery.as_deref() {
            Some("") => site.gallery(&Name::stored(gallery::DEFAULT))?,
            Some(name) => site.gallery(&Name::parse("gallery name", name)?)?,
            None => site.galleries.get(camera.gallery).ok_or(Error::Raced("the gallery"))?.clone(),
        };
        let mut edited = camera.edited(edit, &host_name())?;
        edited.gallery = gallery.id;
        self.runner.streams.check(&edited.setup(&gallery.name)?)?;
        Ok(edited)
    }

    async fn change(
        &self,
        caller: &Caller,
        action: Action,
        id: &Name,
        apply: impl AsyncFnOnce(&mut Change) -> Result<(), Error>,
    ) -> Result<Arc<Snapshot>, Error> {
        let after = self.runner.replica.change(caller, action, id, apply).await?.after;
        self.changed.notify_one();
        Ok(after)
    }
}

/// Puts back the cameras that a restore has erased with their galleries, since a backup may be older than the
/// site's cameras. One stays out if the backup has a camera with its id, or no gallery with its gallery's name.
pub(in crate::service) async fn keep_cameras(change: &mut Change) -> Result<(), Error> {
    let (restored, galleries) = (change.writer.cameras().await?, change.writer.galleries().await?);
    let kept = |camera: &Arc<ManagedCamera>| {
        let name = &change.before.galleries.get(camera.gallery)?.name;
        let gallery_id = galleries.iter().find(|gallery| gallery.name == **name)?.id;
        let is_replaced = restored.iter().any(|row| row.name == *camera.id);
        (!is_replaced).then(|| Record::Camera(rows::Camera { gallery_id, ..camera.to_row() }))
    };
    let kept = Vec::from_iter(change.before.cameras.iter().filter_map(kept));
    at_most(limits::MAX_MANAGED_CAMERAS, "managed cameras", restored.len() + kept.len())?;
    Ok(change.writer.insert(kept).await?)
}

/// The id that a request gives, if the caller may manage cameras.
pub(super) fn camera_id(caller: &Caller, id: &str) -> Result<Name, Error> {
    caller.token.may(Permission::Manage)?;
    parse_id(id)
}

/// Checks a camera's id. One that is a URL is a mistake, and is not repeated.
pub fn parse_id(id: &str) -> Result<Name, Error> {
    if id.contains("://") {
        return Err(BadRequest::CameraIdIsUrl.into());
    }
    Ok(Name::parse("camera id", id)?)
}

/// A camera in the default gallery that has yet to be given a source.
pub(super) fn blank(site: &Snapshot, id: Name) -> Result<ManagedCamera, Error> {
    Ok(ManagedCamera::blank(id, site.gallery(&Name::stored(gallery::DEFAULT))?.id))
}

pub(super) fn find(site: &Snapshot, id: &str) -> Result<CameraWithGallery, Error> {
    let camera = site.cameras.get(id).ok_or_else(|| Error::NotFound("managed camera", id.to_owned()))?;
    let gallery = site.galleries.get(camera.gallery).ok_or(Error::Raced("the gallery"))?;
    Ok((camera.clone(), gallery.name.clone()))
}
