//! Finds the visits that must go when a person is deleted.
//!
//! Those that were ever taken for the person go with them by the database's own rule. This adds the
//! nameless visits that match their face, and spares those that a correction says are somebody else's.

use std::collections::HashSet;
use std::sync::Arc;

use ndarray::{Array2, ArrayView1, Axis};

use super::features::fresh_features;
use crate::classify::open_set::Recognizer;
use crate::gallery::{Gallery, Recipe};
use crate::id::{SampleId, SubjectId};
use crate::pipeline::Pool;
use crate::service::Error;
use crate::service::capture::features_of_crop;
use crate::service::change::Change;
use crate::service::replica::Replica;
use crate::service::tasks::compute;
use crate::store::Reader;

/// How many visits' features are read at a time.
const VISITS_PER_READ: usize = 512;

/// Erases the nameless visits that match `subject`, as part of the change that is about to delete them.
pub(in crate::service) async fn erase_visits_like(
    replica: &Replica,
    stills: &Pool,
    change: &mut Change,
    gallery: &Arc<Gallery>,
    subject: SubjectId,
) -> Result<(), Error> {
    replica.store.exclude_visit_batches(&mut change.writer).await?;
    let named = change.writer.visits().named_as(subject).await?;
    let corrected = Vec::from_iter(named.into_iter().filter(|&(_, hidden)| hidden).map(|(id, _)| id));
    change.writer.visits().unlink(&corrected).await?;

    let corrected = HashSet::<_>::from_iter(corrected);
    let mut nameless = change.writer.visits().nameless(gallery.id).await?;
    nameless.retain(|id| !corrected.contains(id));
    // Without a calibration no face can be compared, and the person must still be deleted.
    let Some(recipe) = replica.recipes.get(gallery.extractor).ok().filter(|_| !nameless.is_empty()) else {
        return Ok(());
    };
    let samples = samples_of(&mut change.writer, stills, gallery, &recipe, subject).await?;
    if samples.is_empty() {
        return Ok(());
    }
    let mut alone = recipe.recognizer.clone();
    let alone = compute(move || {
        alone.insert(subject.0, alone.fit(samples.view()));
        alone
    })
    .await?;

    for ids in nameless.chunks(VISITS_PER_READ) {
        let mut faces = change.writer.visits().features(ids, &recipe.model).await?;
        if faces.len() < ids.len() {
            let unmoved = ids.iter().copied().filter(|id| faces.iter().all(|(moved, _)| moved != id));
            let unmoved = change.writer.visits().faces(&Vec::from_iter(unmoved)).await?;
            faces.extend(fresh_features(stills, unmoved, gallery.extractor).await?);
        }
        faces.retain(|(_, features)| features.len() == recipe.dimensions);
        let (alone, gallery) = (alone.clone(), gallery.clone());
        let matching = compute(move || matching_faces(&faces, &alone, &gallery, subject)).await?;
        if !matching.is_empty() {
            // The other visits of the same unknown face go too, though they match less well.
            let mut doomed = change.writer.visits().grouped_with(&matching).await?;
            doomed.retain(|id| !corrected.contains(id));
            change.writer.delete_visits(&[doomed, matching].concat()).await?;
        }
    }
    Ok(())
}

/// The ids of those `faces` that are accepted as `subject`, who is the one person in `alone`.
fn matching_faces(
    faces: &[(i64, Vec<f32>)],
    alone: &Recognizer,
    gallery: &Gallery,
    subject: SubjectId,
) -> Vec<i64> {
    let probes = Vec::from_iter(faces.iter().map(|(_, features)| ArrayView1::from(features)));
    let scores = ndarray::stack(Axis(0), &probes).ok().and_then(|all| alone.scores(subject.0, all.view()));
    let (threshold, scored) =
        (alone.claim_threshold(), faces.iter().zip(probes).zip(scores.unwrap_or_default()));
    let accepted = scored.filter(|&((_, face), score)| score > threshold && !gallery.bars(subject, face));
    accepted.map(|(((id, _), _), _)| *id).collect()
}

/// The features of a subject's samples, one a row, computed again if another model made them.
async fn samples_of(
    reader: &mut Reader,
    stills: &Pool,
    gallery: &Gallery,
    recipe: &Recipe,
    subject: SubjectId,
) -> Result<Array2<f32>, Error> {
    let samples = reader.person(subject).await?.into_iter().flat_map(|person| person.samples);
    let (current, foreign): (Vec<_>, Vec<_>) =
        samples.filter(|row| !row.rejected).partition(|row| *row.model == *recipe.model);
    let mut rows = Vec::from_iter(current.into_iter().map(|row| row.features));
    if !foreign.is_empty() {
        let (mut crops, extractor) = (reader.crops(subject, SampleId::ALL).await?, gallery.extractor);
        crops.retain(|crop| foreign.iter().any(|row| row.id == crop.sample_id));
        for features in
            stills.run_each(crops, move |worker, crop| features_of_crop(worker, crop, extractor)).await
        {
            rows.extend(features?);
        }
    }
    rows.retain(|features| features.len() == recipe.dimensions);
    Ok(Array2::from_shape_vec((rows.len(), recipe.dimensions), rows.concat())
        .expect("the rows are equally long"))
}
