//! Joining two subjects who are one person.

use std::collections::BTreeSet;
use std::sync::Arc;

use ndarray::ArrayView1;

use super::limits::{MAX_SAMPLES_PER_SUBJECT, at_most};
use super::people::People;
use super::request::gallery_name;
use super::subject_edit::check_metadata;
use super::tasks::compute;
use super::{BadRequest, Error, Precondition, SubjectRef};
use crate::access::{Action, Caller, Permission};
use crate::gallery::{Gallery, Subject};
use crate::id::{SampleId, SubjectId};
use crate::store::rows::{Person, Sample};

/// What must go before two subjects can be one.
struct Overlap {
    /// Samples of the merged subject that show a picture that the other has already.
    repeats: Vec<SampleId>,
    /// Corrections that say that one subject's face is not the other, with the subject who has each.
    corrections: BTreeSet<(SubjectId, SampleId)>,
}

impl People {
    /// Makes `from` part of `into`, who keeps their id, name and expiry. `into` takes the external id and the
    /// metadata of `from` where they have none. Without `force`, the two must look like one person.
    pub async fn merge(
        &self,
        caller: &Caller,
        gallery: &str,
        [from, into]: [SubjectRef<'_>; 2],
        force: bool,
    ) -> Result<Arc<Subject>, Error> {
        let name = gallery_name(caller, Permission::Edit, gallery)?;
        // Visits that are not written yet must move too.
        self.keeper.settle().await;
        let merged = self.replica.change(caller, Action::MergeSubjects, &name, async |change| {
            let gallery = change.before.gallery(&name)?;
            let (from, into) = (from.get(&gallery)?.id, into.get(&gallery)?.id);
            if from == into {
                return Err(BadRequest::MergeIntoItself.into());
            }
            let gone = change.writer.person(from).await?.ok_or(Error::Raced("the subject"))?;
            let kept = change.writer.person(into).await?.ok_or(Error::Raced("the subject"))?;
            at_most(
                MAX_SAMPLES_PER_SUBJECT,
                "samples of one subject",
                gone.samples.len() + kept.samples.len(),
            )?;
            let mut row = kept.subject.clone();
            row.external_id = row.external_id.or_else(|| gone.subject.external_id.clone());
            row.metadata = gone.subject.metadata.clone().into_iter().chain(row.metadata).collect();
            check_metadata(&row.metadata)?;

            let overlap = compute(move || overlap(&gallery, &gone, &kept, force)).await??;
            for sample in overlap.repeats {
                change.writer.delete_sample(from, sample).await?;
            }
            for (subject, correction) in overlap.corrections {
                change.writer.delete_correction(subject, correction).await?;
            }
            self.replica.store.exclude_visit_batches(&mut change.writer).await?;
            change.writer.visits().move_to(from, into).await?;
            change.writer.merge_subjects(from, into).await?;
            change.writer.update_subject(row).await?;
            change.concerns(into);
            change.merges(from);
            Ok(())
        });
        into.get(&*merged.await?.after.gallery(&name)?)
    }
}

fn overlap(gallery: &Gallery, gone: &Person, kept: &Person, force: bool) -> Result<Overlap, Error> {
    let recognizer = gallery.recognizer()?;
    let least_score = recognizer.least_own_score().unwrap_or(recognizer.claim_threshold());
    let scores = samples(gone).filter_map(|(_, face)| recognizer.verify(kept.subject.id, face));
    let fits = Vec::from_iter(scores.map(|(candidate, _)| candidate.score >= least_score));
    if !force && 2 * fits.iter().filter(|&&fits| fits).count() < fits.len() {
        return Err(Precondition::UnlikeSubjects.into());
    }
    let repeats =
        samples(gone).filter(|(_, face)| samples(kept).any(|(_, own)| recognizer.repeats(own, face.view())));
    let mut corrections = BTreeSet::new();
    for (holder, other) in [(gone, kept), (kept, gone)] {
        let holder = SubjectId(holder.subject.id);
        let against = samples(other).flat_map(|(_, face)| gallery.corrections_against(holder, face));
        corrections.extend(against.map(|correction| (holder, correction)));
    }
    Ok(Overlap { repeats: repeats.map(|(id, _)| id).collect(), corrections })
}

fn samples(person: &Person) -> impl Iterator<Item = (SampleId, ArrayView1<'_, f32>)> {
    let usable = |row: &&Sample| !row.rejected && row.has_features();
    person.samples.iter().filter(usable).map(|row| (SampleId(row.id), ArrayView1::from(&row.features)))
}
