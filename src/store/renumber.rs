//! Which ids a backup's records get when they are restored.
//!
//! Tracks, events, tokens and the audit log hold ids, so an id must never come to mean something else.
//! A record keeps its id if this site has never used that id, or used it for the very same thing. Any
//! other record gets a new one.

use std::collections::{HashMap, HashSet};

use super::rows::{self, AuditEntry, Record};
use super::{StoreError, Writer};

/// The audit log's names for the changes that decide which gallery a token of format 1 was made for.
const CREATE_GALLERY: &str = "create-gallery";
const DELETE_GALLERY: &str = "delete-gallery";
const RESTORE: &str = "restore";

/// What must be known of a whole backup before any record of it is stored.
#[derive(Default)]
pub struct BackupSurvey {
    galleries: Vec<rows::Gallery>,
    /// The entries on creating and deleting galleries and on restores.
    gallery_changes: Vec<AuditEntry>,
    /// The last change before the backup was made, which is the file's first audit entry.
    last_change: Option<AuditEntry>,
    largest_id: i64,
    /// The file is of format 1, whose galleries have no time of creation and whose tokens name no id.
    pub first_format: bool,
}

impl BackupSurvey {
    /// Takes note of the file's next record.
    pub fn add(&mut self, record: &Record) {
        self.largest_id = self.largest_id.max(record.id().unwrap_or_default());
        match record {
            Record::Gallery(row) => self.galleries.push(row.clone()),
            Record::Audit(entry) => {
                self.last_change.get_or_insert_with(|| entry.clone());
                if [CREATE_GALLERY, DELETE_GALLERY, RESTORE].contains(&&*entry.action) {
                    self.gallery_changes.push(entry.clone());
                }
            }
            _ => {}
        }
    }

    /// The file's galleries.
    pub fn galleries(&self) -> &[rows::Gallery] {
        &self.galleries
    }

    /// When a gallery was created. For format 1, this follows the second migration.
    fn created(&self, gallery: &rows::Gallery) -> Option<i64> {
        gallery.created.or_else(|| self.times_of(CREATE_GALLERY, &gallery.name).max())
    }

    /// The file's id of the gallery that a token opens. For format 1, this follows the second migration.
    fn gallery_of(&self, token: &rows::Token) -> Option<i64> {
        if !self.first_format {
            return token.gallery_id;
        }
        let since = |action, target| self.times_of(action, target).any(|time| time > token.created);
        let gone = since(DELETE_GALLERY, &token.gallery)
            || since(CREATE_GALLERY, &token.gallery) && since(RESTORE, "");
        self.galleries.iter().find(|gallery| gallery.name == token.gallery && !gone).map(|gallery| gallery.id)
    }

    fn times_of(&self, action: &str, target: &str) -> impl Iterator<Item = i64> {
        let changes = self.gallery_changes.iter();
        changes.filter(move |entry| entry.action == action && entry.target == target).map(|entry| entry.time)
    }
}

/// Gives the records of one backup their ids on this site.
pub struct Renumbering {
    survey: BackupSurvey,
    /// This site has used no id from this one on. It is zero for the site's own backup, whose ids all
    /// mean here what they mean in the file.
    first_free_id: i64,
    /// The id and the time of creation of each subject and sample that the site held before.
    held: HashSet<(i64, i64)>,
    /// The ids here of the file's galleries.
    galleries: HashMap<i64, i64>,
    /// The ids here of the file's subjects and samples, where those could not simply be kept.
    others: HashMap<i64, i64>,
}

impl Renumbering {
    /// Compares the backup with what `writer` holds, so call it before erasing that. The gallery named
    /// `permanent` is one and the same on every site.
    pub async fn new(survey: BackupSurvey, writer: &mut Writer, permanent: &str) -> Result<Self, StoreError> {
        let own = match &survey.last_change {
            Some(entry) => writer.made_here(entry).await?,
            None => false,
        };
        let first_free_id = if own { 0 } else { writer.next_id() };
        let held = if own { HashSet::new() } else { writer.creation_times().await?.into_iter().collect() };
        writer.reserve_ids_through(survey.largest_id);

        let (here, mut galleries) = (writer.galleries().await?, HashMap::new());
        for gallery in &survey.galleries {
            let created = survey.created(gallery);
            let same = here.iter().find(|held| {
                held.name == gallery.name
                    && (held.name == permanent || created.is_some() && held.created == created)
            });
            let kept = (gallery.id >= first_free_id).then_some(gallery.id);
            galleries
                .insert(gallery.id, same.map(|held| held.id).or(kept).unwrap_or_else(|| writer.new_id()));
        }
        Ok(Self { survey, first_free_id, held, galleries, others: HashMap::new() })
    }

    /// Changes the ids in a record of the file to those of this site. Records must come in the file's order.
    pub fn apply(&mut self, record: &mut Record, writer: &mut Writer) -> Result<(), StoreError> {
        match record {
            Record::Gallery(row) => (row.created, row.id) = (self.survey.created(row), self.gallery(row.id)?),
            Record::Subject(row) => {
                row.gallery_id = self.gallery(row.gallery_id)?;
                row.id = self.other(row.id, Some(row.created), writer);
            }
            Record::Sample(row) => {
                row.subject_id = self.other(row.subject_id, None, writer);
                row.id = self.other(row.id, Some(row.created), writer);
                row.set_aside_by = row.set_aside_by.map(|id| self.other(id, None, writer));
            }
            Record::Crop(row) => row.sample_id = self.other(row.sample_id, None, writer),
            Record::Token(row) => {
                row.gallery_id = self.survey.gallery_of(row).and_then(|id| self.gallery(id).ok())
            }
            Record::Audit(row) => {
                row.subject_id = row.subject_id.map(|id| self.other(id, None, writer));
                row.merged_id = row.merged_id.map(|id| self.other(id, None, writer));
            }
            Record::Retention(row) => row.gallery_id = self.gallery(row.gallery_id)?,
            Record::Camera(row) => row.gallery_id = self.gallery(row.gallery_id)?,
            // A visit's own id means the same on every site.
            Record::Visit(row) => {
                row.gallery_id = self.gallery(row.gallery_id)?;
                row.linked_id = row.linked_id.map(|id| self.other(id, None, writer));
                row.subject_id = row.subject_id.and(row.linked_id);
            }
            Record::VisitFace(_) => {}
        }
        Ok(())
    }

    fn gallery(&self, id: i64) -> Result<i64, StoreError> {
        self.galleries.get(&id).copied().ok_or(StoreError::Inconsistent)
    }

    /// The id here of a subject or a sample. Its first mention decides it.
    fn other(&mut self, id: i64, created: Option<i64>, writer: &mut Writer) -> i64 {
        if id >= self.first_free_id {
            return id;
        }
        let same = created.is_some_and(|created| self.held.contains(&(id, created)));
        *self.others.entry(id).or_insert_with(|| if same { id } else { writer.new_id() })
    }
}
