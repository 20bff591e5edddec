//! Creating, finding, renaming and deleting people.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::change::Change;
use super::history::erase_visits_like;
use super::page::page_size;
use super::replica::Replica;
use super::request::{gallery_name, subject_in, subject_name};
use super::tasks::compute;
use super::{BadRequest, Error, Page, limits};
use crate::access::{Action, Caller, Permission};
use crate::gallery::{Gallery, Subject};
use crate::id::SubjectId;
use crate::name::{self, Name};
use crate::pipeline::Pool;
use crate::store::Writer;
use crate::store::rows::{self, Record};

/// The operations on subjects, and on the faces that are stored for them.
pub struct People {
    pub(super) replica: Arc<Replica>,
    pub(super) stills: Pool,
}

impl People {
    pub(super) fn new(replica: Arc<Replica>, stills: Pool) -> Self {
        Self { replica, stills }
    }

    /// Adds a subject with no samples.
    pub async fn create(&self, caller: &Caller, gallery: &str, name: &str) -> Result<Arc<Subject>, Error> {
        let (gallery, name) = (gallery_name(caller, Permission::Edit, gallery)?, subject_name(name)?);
        let created = self.replica.change(caller, Action::CreateSubject, &gallery, async |change| {
            let before = change.before.gallery(&gallery)?;
            check_free(&before, &name)?;
            insert_subject(change, &before, &name).await
        });
        subject_in(&*created.await?.after.gallery(&gallery)?, &name)
    }

    /// Finds a subject by name.
    pub fn get(&self, caller: &Caller, gallery: &str, name: &str) -> Result<Arc<Subject>, Error> {
        subject_in(&*self.replica.gallery(caller, Permission::View, gallery)?, &subject_name(name)?)
    }

    /// A page of the subjects whose names contain `query`, and how many there are in all.
    pub async fn list(
        &self,
        caller: &Caller,
        gallery: &str,
        query: &str,
        size: u32,
        token: &str,
    ) -> Result<(Page<Arc<Subject>>, usize), Error> {
        let gallery = self.replica.gallery(caller, Permission::View, gallery)?;
        let query = Name::optional("query", query.trim())?.map(|query| name::folded(&query));
        let after = URL_SAFE_NO_PAD.decode(token).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let (after, size) = (after.ok_or(BadRequest::PageToken)?, page_size(size, limits::MAX_PAGE_SIZE));
        compute(move || {
            let matches = |subject: &&Arc<Subject>| {
                query.as_ref().is_none_or(|query| name::folded(&subject.name).contains(query))
            };
            let items = gallery.subjects_after(&after).filter(matches).take(size + 1).cloned().collect();
            let total = match query {
                Some(_) => gallery.subjects_after("").filter(matches).count(),
                None => gallery.subject_count(),
            };
            (Page::cut(items, size, |last: &Arc<Subject>| URL_SAFE_NO_PAD.encode(&*last.name)), total)
        })
        .await
    }

    /// Gives a subject a name that nobody else in the gallery has.
    pub async fn rename(
        &self,
        caller: &Caller,
        gallery: &str,
        name: &str,
        new_name: &str,
    ) -> Result<Arc<Subject>, Error> {
        let gallery = gallery_name(caller, Permission::Edit, gallery)?;
        let (name, new_name) = (subject_name(name)?, Name::parse("new name", new_name)?);
        let renamed = self.replica.change(caller, Action::RenameSubject, &gallery, async |change| {
            if name == new_name {
                change.discard();
                return Ok(());
            }
            let before = change.before.gallery(&gallery)?;
            let id = subject_in(&before, &name)?.id;
            check_free(&before, &new_name)?;
            change.concerns(id);
            Ok(change.writer.rename_subject(id, &new_name).await?)
        });
        subject_in(&*renamed.await?.after.gallery(&gallery)?, &new_name)
    }

    /// Erases a subject with their visits, and the unknown visits that match them. Events no longer give their name.
    pub async fn delete(&self, caller: &Caller, gallery: &str, name: &str) -> Result<(), Error> {
        let (gallery, name) = (gallery_name(caller, Permission::Edit, gallery)?, subject_name(name)?);
        let deleted = self.replica.change(caller, Action::DeleteSubject, &gallery, async |change| {
            let gallery = change.before.gallery(&gallery)?;
            let id = subject_in(&gallery, &name)?.id;
            change.concerns(id);
            erase_visits_like(&self.replica, &self.stills, change, &gallery, id).await?;
            Ok(change.writer.delete_subject(id).await?)
        });
        deleted.await.map(drop)
    }

    /// Runs `apply` as one change to a subject, for a caller who may edit the gallery.
    pub(super) async fn change_subject(
        &self,
        caller: &Caller,
        action: Action,
        gallery: &str,
        name: &str,
        apply: impl AsyncFnOnce(&mut Writer, SubjectId) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (gallery, name) = (gallery_name(caller, Permission::Edit, gallery)?, subject_name(name)?);
        let changed = self.replica.change(caller, action, &gallery, async |change| {
            let id = subject_in(&*change.before.gallery(&gallery)?, &name)?.id;
            change.concerns(id);
            apply(&mut change.writer, id).await
        });
        changed.await.map(drop)
    }
}

/// Adds a subject with no samples, as the subject that `change` concerns.
pub(super) async fn insert_subject(
    change: &mut Change,
    gallery: &Gallery,
    name: &Name,
) -> Result<SubjectId, Error> {
    let id = change.writer.new_id();
    let row = rows::Subject { id, gallery_id: gallery.id.0, created: rows::now(), name: name.to_string() };
    change.writer.insert(vec![Record::Subject(row)]).await?;
    change.concerns(SubjectId(id));
    Ok(SubjectId(id))
}

fn check_free(gallery: &Gallery, name: &Name) -> Result<(), Error> {
    gallery.named(name).map_or(Ok(()), |_| Err(Error::Exists("subject", name.to_string())))
}
