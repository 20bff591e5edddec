//! What an admin does to the history: naming and deleting visits, and choosing how long they are kept.

use super::list::named_subject;
use super::{History, find_visits, numbers};
use crate::access::{Action, Caller, Permission};
use crate::gallery::Gallery;
use crate::history::Retention;
use crate::id::{SubjectId, VisitId};
use crate::service::SubjectRef;
use crate::service::limits::{MAX_PAGE_SIZE, at_most};
use crate::service::{BadRequest, Error, Precondition};
use crate::store::visits::{self, Outcome};

/// New limits for a gallery. `None` leaves a limit as it is, and `Some(None)` gives it the default again.
pub struct RetentionChange {
    /// In microseconds.
    pub max_age: Option<Option<i64>>,
    /// In bytes.
    pub max_bytes: Option<Option<i64>>,
}

/// A gallery's limits, and what it holds.
pub struct RetentionReport {
    /// The limits in force.
    pub limits: Retention,
    /// Whether this daemon stores any visits.
    pub enabled: bool,
    /// How many visits it has.
    pub visits: i64,
    /// The room that they take.
    pub bytes: i64,
}

impl History {
    /// Files visits under a person, or as unknown if `subject` is empty. They do not become samples.
    pub async fn name(
        &self,
        caller: &Caller,
        gallery: &str,
        subject: SubjectRef<'_>,
        ids: &[VisitId],
    ) -> Result<(), Error> {
        let gallery = self.gallery(caller, Permission::Edit, gallery).await?;
        check_count(ids)?;
        let named = self.keeper.replica.change(caller, Action::NameVisits, &gallery.name, async |change| {
            let gallery = change.latest(&gallery)?;
            let subject = named_subject(&gallery, subject)?;
            let visits = find_visits(&mut change.writer, &gallery, ids).await?;
            if let Some(spoof) = visits.iter().find(|visit| visit.outcome() == Outcome::Spoof) {
                return Err(Precondition::SpoofVisit(spoof.id).into());
            }
            self.keeper.replica.store.exclude_visit_batches(&mut change.writer).await?;
            change.writer.visits().confirm(&numbers(ids), subject).await?;
            subject.inspect(|&subject| change.concerns(subject));
            Ok(subject)
        });
        named.await?.result.inspect(|&subject| self.confirm_in_buffer(ids, subject));
        Ok(())
    }

    /// Files visits that have just been enrolled under their subject. Returns the ids of the other unknown
    /// visits of the same faces.
    pub(in crate::service) async fn file_enrolled(
        &self,
        ids: &[VisitId],
        subject: SubjectId,
    ) -> Result<Vec<i64>, Error> {
        let mut writing = self.keeper.begin_batch().await?;
        writing.batch.reader.visits().confirm(&numbers(ids), Some(subject)).await?;
        let others = writing.batch.reader.visits().grouped_with(&numbers(ids)).await?;
        self.keeper.commit_batch(writing).await?;
        self.confirm_in_buffer(ids, Some(subject));
        Ok(others)
    }

    /// Tells this replica's open tracks at once. Those of other replicas learn it with their next batch.
    fn confirm_in_buffer(&self, ids: &[VisitId], subject: Option<SubjectId>) {
        for &id in ids {
            self.keeper.replica.visits.update(id, |open| {
                open.set_subject(subject);
                open.confirmed = true;
            });
        }
    }

    /// Erases visits, all or none.
    pub async fn delete(&self, caller: &Caller, gallery: &str, ids: &[VisitId]) -> Result<(), Error> {
        let (gallery, replica) =
            (self.gallery(caller, Permission::Edit, gallery).await?, &self.keeper.replica);
        check_count(ids)?;
        let deleted = replica.change(caller, Action::DeleteVisits, &gallery.name, async |change| {
            replica.store.exclude_visit_batches(&mut change.writer).await?;
            find_visits(&mut change.writer, &gallery, ids).await?;
            Ok(change.writer.delete_visits(&numbers(ids)).await?)
        });
        deleted.await?;
        self.keeper.forget_erased(&numbers(ids));
        Ok(())
    }

    /// A gallery's limits, and what it holds.
    pub async fn retention(&self, caller: &Caller, gallery: &str) -> Result<RetentionReport, Error> {
        self.report(&*self.gallery(caller, Permission::View, gallery).await?).await
    }

    /// Changes a gallery's limits. Visits beyond them are erased within seconds.
    pub async fn set_retention(
        &self,
        caller: &Caller,
        gallery: &str,
        RetentionChange { max_age, max_bytes }: RetentionChange,
    ) -> Result<RetentionReport, Error> {
        let gallery = self.gallery(caller, Permission::Edit, gallery).await?;
        let set = self.keeper.replica.change(caller, Action::SetRetention, &gallery.name, async |change| {
            let gallery_id = change.latest(&gallery)?.id.0;
            let own = change
                .writer
                .visits()
                .retentions()
                .await?
                .into_iter()
                .find(|row| row.gallery_id == gallery_id);
            let own = own.unwrap_or_default();
            let row = visits::Retention {
                gallery_id,
                upgraded: own.upgraded && max_age.is_none(),
                max_age: max_age.unwrap_or(own.max_age),
                max_bytes: max_bytes.unwrap_or(own.max_bytes),
            };
            Ok(change.writer.visits().set_retention(row).await?)
        });
        set.await?;
        self.report(&gallery).await
    }

    async fn report(&self, gallery: &Gallery) -> Result<RetentionReport, Error> {
        let limits = *self.keeper.retentions().await?.get(&gallery.id).ok_or(Error::Raced("the gallery"))?;
        let (visits, bytes) = self.keeper.replica.store.read().await?.visits().totals(gallery.id).await?;
        Ok(RetentionReport { limits, enabled: self.keeper.config.is_enabled(), visits, bytes })
    }
}

fn check_count(ids: &[VisitId]) -> Result<(), Error> {
    if ids.is_empty() {
        return Err(BadRequest::Empty("visits").into());
    }
    at_most(MAX_PAGE_SIZE, "visits in one request", ids.len())
}
