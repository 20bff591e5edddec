//! A face that is ready to be stored, and the rows that hold one.

use super::Error;
use super::change::Change;
use crate::gallery::Recipe;
use crate::id::SubjectId;
use crate::ingest::FrameError;
use crate::pipeline::Worker;
use crate::store::StoreError;
use crate::store::rows::{self, Record};
use crate::vision::{Bounds, Crop, Detection, Effort, Extractor, Fault, Look};

/// A face's features, and the crop from which any model can compute them again.
pub(super) struct Capture {
    pub look: Look,
    pub crop: Crop,
}

impl Capture {
    /// Takes a fresh look at a face that was cut out earlier.
    pub fn of_crop(worker: &mut Worker, crop: Crop, extractor: Extractor) -> Result<Self, FrameError> {
        let look = worker.vision()?.look(&mut crop.open()?, &crop.detection, extractor, Effort::Still)?;
        Ok(Self { look, crop })
    }

    /// Adds it to a subject, as a sample or as a face that is not theirs. Returns the stored row.
    pub async fn store(
        &self,
        change: &mut Change,
        recipe: &Recipe,
        subject: SubjectId,
        rejected: bool,
    ) -> Result<rows::Sample, Error> {
        let sample = rows::Sample {
            id: change.writer.new_id(),
            subject_id: subject.0,
            created: rows::now(),
            rejected,
            quality: self.look.quality.score,
            model: recipe.model.to_string(),
            features: self.look.features.to_vec(),
            set_aside_by: None,
        };
        // Loading refuses such a row, so storing it would lock the operator out.
        if !sample.is_intact() || sample.features.len() != recipe.dimensions {
            return Err(FrameError::Malformed("the picture gives no usable features: is it blank?").into());
        }
        let geometry = geometry_of(&self.crop);
        let crop = rows::Crop { sample_id: sample.id, geometry, image: self.crop.image.clone() };
        change.writer.insert(vec![Record::Sample(sample.clone()), Record::Crop(crop)]).await?;
        Ok(sample)
    }
}

/// Where the face is in a crop, as a row holds that.
pub(super) fn geometry_of(crop: &Crop) -> Vec<f32> {
    let Detection { bounds: Bounds { x, y, width, height }, landmarks, confidence } = crop.detection;
    [&[x, y, width, height], landmarks.as_flattened(), &[confidence]].concat()
}

/// The features that the daemon's pack gives a stored crop, unless the crop cannot be read.
pub(super) fn features_of_crop(
    worker: &mut Worker,
    row: rows::Crop,
    extractor: Extractor,
) -> Result<Option<Vec<f32>>, Error> {
    match stored_crop(row).ok().map(|crop| Capture::of_crop(worker, crop, extractor)) {
        Some(Ok(capture)) => Ok(Some(capture.look.features.to_vec())),
        Some(Err(FrameError::Vision(cause))) if cause.fault() != Fault::Internal => Ok(None),
        Some(Err(error)) => Err(error.into()),
        None => Ok(None),
    }
}

/// The crop that a row holds.
pub(super) fn stored_crop(row: rows::Crop) -> Result<Crop, StoreError> {
    let damaged = || StoreError::Damaged(format!("the crop of sample {} cannot be read", row.sample_id));
    let [x, y, width, height, ref points @ .., confidence] = row.geometry[..] else { return Err(damaged()) };
    let landmarks = points.as_chunks().0.try_into().map_err(|_| damaged())?;
    let detection = Detection { bounds: Bounds { x, y, width, height }, landmarks, confidence };
    Ok(Crop { image: row.image, detection })
}
