//! Creating, finding, changing and deleting people.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::change::Change;
use super::history::{ClearedVisits, HistoryKeeper, erase_visits_like};
use super::page::page_size;
use super::replica::Replica;
use super::request::gallery_name;
use super::tasks::compute;
use super::{BadRequest, Error, Page, SubjectEdit, SubjectRef, limits};
use crate::access::{Action, Caller, Permission};
use crate::gallery::{Gallery, Subject};
use crate::id::SubjectId;
use crate::name::{Name, Search};
use crate::pipeline::Pool;
use crate::store::Writer;
use crate::store::rows::{self, Record};

/// The operations on subjects, and on the faces that are stored for them.
#[derive(Clone)]
pub struct People {
    pub(super) keeper: Arc<HistoryKeeper>,
    pub(super) replica: Arc<Replica>,
    pub(super) stills: Pool,
}

impl People {
    pub(super) fn new(replica: Arc<Replica>, stills: Pool, keeper: Arc<HistoryKeeper>) -> Self {
        Self { replica, stills, keeper }
    }

    /// Adds a subject with no samples, and with the metadata and expiry of `details`.
    pub async fn create(
        &self,
        caller: &Caller,
        gallery: &str,
        subject: SubjectRef<'_>,
        details: SubjectEdit,
    ) -> Result<Arc<Subject>, Error> {
        let gallery = gallery_name(caller, Permission::Edit, gallery)?;
        let created = self.replica.change(caller, Action::CreateSubject, &gallery, async |change| {
            let row = details.new_row(subject, &*change.before.gallery(&gallery)?)?;
            insert_subject(change, row).await
        });
        subject.get(&*created.await?.after.gallery(&gallery)?)
    }

    /// Finds a subject.
    pub fn get(&self, caller: &Caller, gallery: &str, subject: SubjectRef) -> Result<Arc<Subject>, Error> {
        subject.get(&*self.replica.gallery(caller, Permission::View, gallery)?)
    }

    /// Everyone in a gallery, in order of name, for a caller who has `permission`.
    pub fn all(
        &self,
        caller: &Caller,
        permission: Permission,
        gallery: &str,
    ) -> Result<Vec<Arc<Subject>>, Error> {
        Ok(self.replica.gallery(caller, permission, gallery)?.subjects().iter().cloned().collect())
    }

    /// A page of the subjects whom `query` finds, and how many there are in all. It starts `skip` matches after
    /// the place that `token` marks.
    pub async fn list(
        &self,
        caller: &Caller,
        gallery: &str,
        query: &str,
        size: u32,
        token: &str,
        skip: u32,
    ) -> Result<(Page<Arc<Subject>>, usize), Error> {
        let gallery = self.replica.gallery(caller, Permission::View, gallery)?;
        let search = Name::optional("query", query.trim())?.map(Search::new);
        let (name, id) = read_page_token(token).ok_or(BadRequest::PageToken)?;
        let size = page_size(size, limits::MAX_PAGE_SIZE);
        compute(move || {
            let matches =
                |subject: &&Arc<Subject>| search.as_ref().is_none_or(|search| subject.is_found_by(search));
            let rest = gallery.subjects().after(&name, id).filter(matches);
            let items = rest.skip(skip as usize).take(size + 1).cloned().collect();
            let total = match search {
                Some(_) => gallery.subjects().iter().filter(matches).count(),
                None => gallery.subject_count(),
            };
            let token = |last: &Arc<Subject>| URL_SAFE_NO_PAD.encode(format!("{} {}", last.id, last.name));
            (Page::cut(items, size, token), total)
        })
        .await
    }

    /// Gives a subject another name.
    pub async fn rename(
        &self,
        caller: &Caller,
        gallery: &str,
        subject: SubjectRef<'_>,
        new_name: &str,
    ) -> Result<Arc<Subject>, Error> {
        let edit = SubjectEdit { name: Some(new_name.to_owned()), ..SubjectEdit::default() };
        self.edit(caller, Action::RenameSubject, gallery, subject, edit).await
    }

    /// Changes a subject's name, external id, metadata or expiry.
    pub async fn update(
        &self,
        caller: &Caller,
        gallery: &str,
        subject: SubjectRef<'_>,
        edit: SubjectEdit,
    ) -> Result<Arc<Subject>, Error> {
        self.edit(caller, Action::UpdateSubject, gallery, subject, edit).await
    }

    async fn edit(
        &self,
        caller: &Caller,
        action: Action,
        gallery: &str,
        subject: SubjectRef<'_>,
        edit: SubjectEdit,
    ) -> Result<Arc<Subject>, Error> {
        let gallery = gallery_name(caller, Permission::Edit, gallery)?;
        let edited = self.replica.change(caller, action, &gallery, async |change| {
            let before = change.before.gallery(&gallery)?;
            let old = subject.get(&before)?.row(before.id);
            let (id, new) = (SubjectId(old.id), edit.clone().applied_to(&old, &before)?);
            if new == old {
                change.discard();
            } else {
                change.concerns(id);
                change.writer.update_subject(new).await?;
            }
            Ok(id)
        });
        let edited = edited.await?;
        // A repeated request finds the subject by what its first copy made of them.
        let as_edited = SubjectRef {
            id: subject.id,
            name: edit.name.as_deref().unwrap_or(subject.name),
            external_id: edit.external_id.as_deref().unwrap_or(subject.external_id),
        };
        edited.result.map_or(as_edited, SubjectRef::with_id).get(&*edited.after.gallery(&gallery)?)
    }

    /// Erases a subject with their visits, and the unknown visits that match them. Events no longer give their name.
    pub async fn delete(&self, caller: &Caller, gallery: &str, subject: SubjectRef<'_>) -> Result<(), Error> {
        let gallery = gallery_name(caller, Permission::Edit, gallery)?;
        let cleared = self.prepare_to_erase(&gallery, subject).await;
        let deleted = self.replica.change(caller, Action::DeleteSubject, &gallery, async |change| {
            let gallery = change.before.gallery(&gallery)?;
            self.erase(change, &gallery, subject.get(&gallery)?.id, cleared).await
        });
        deleted.await.map(drop)
    }

    /// Does the slow part of a deletion ahead of it. If that fails, the deletion does it all and reports any fault.
    pub(super) async fn prepare_to_erase(
        &self,
        gallery: &Name,
        subject: SubjectRef<'_>,
    ) -> Option<ClearedVisits> {
        let gallery = self.replica.snapshot().gallery(gallery).ok()?;
        let subject = subject.get(&gallery).ok()?;
        ClearedVisits::find(&self.replica, &self.stills, &gallery, subject).await.ok()
    }

    /// Makes `change` the deletion of a subject.
    pub(super) async fn erase(
        &self,
        change: &mut Change,
        gallery: &Arc<Gallery>,
        id: SubjectId,
        cleared: Option<ClearedVisits>,
    ) -> Result<(), Error> {
        change.concerns(id);
        erase_visits_like(&self.replica, &self.stills, change, gallery, id, cleared).await?;
        Ok(change.writer.delete_subject(id).await?)
    }

    /// Runs `apply` as one change to a subject, for a caller who may edit the gallery.
    pub(super) async fn change_subject(
        &self,
        caller: &Caller,
        action: Action,
        gallery: &str,
        subject: SubjectRef<'_>,
        apply: impl AsyncFnOnce(&mut Writer, SubjectId) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let gallery = gallery_name(caller, Permission::Edit, gallery)?;
        let changed = self.replica.change(caller, action, &gallery, async |change| {
            let id = subject.get(&*change.before.gallery(&gallery)?)?.id;
            change.concerns(id);
            apply(&mut change.writer, id).await
        });
        changed.await.map(drop)
    }
}

/// Adds a subject with no samples, as the subject that `change` concerns.
pub(super) async fn insert_subject(change: &mut Change, row: rows::Subject) -> Result<SubjectId, Error> {
    let id = change.writer.new_id();
    change.writer.insert(vec![Record::Subject(rows::Subject { id, ..row })]).await?;
    change.concerns(SubjectId(id));
    Ok(SubjectId(id))
}

/// The name and id of the last subject on the page before.
fn read_page_token(token: &str) -> Option<(String, SubjectId)> {
    if token.is_empty() {
        return Some((String::new(), SubjectId(i64::MIN)));
    }
    let text = String::from_utf8(URL_SAFE_NO_PAD.decode(token).ok()?).ok()?;
    let (id, name) = text.split_once(' ')?;
    Some((name.to_owned(), SubjectId(id.parse().ok()?)))
}
