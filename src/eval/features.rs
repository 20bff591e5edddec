//! Image files to pixel features, through the daemon's decoder and extractor.

use std::error::Error;
use std::path::Path;

use indicatif::ProgressBar;
use ndarray::{Array1, Array2};
use opencv::prelude::*;
use rayon::prelude::*;

use super::dataset::Dataset;
use super::{Covering, EvalError};
use crate::vision::{Extractor, Picture, Rotation, Source, pixels};

/// The options of [`Extractor::Pixels`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PixelMode {
    /// Evens out the lighting first.
    pub normalized: bool,
    /// Leaves out badly fitted regions.
    pub robust: bool,
}

impl From<PixelMode> for Extractor {
    fn from(PixelMode { normalized, robust }: PixelMode) -> Self {
        Self::Pixels { normalized, robust }
    }
}

/// How images become vectors.
#[derive(Clone, Copy)]
pub(super) struct PixelSettings {
    pub size: u32,
    pub normalized: bool,
    pub covering: Option<Covering>,
}

impl PixelSettings {
    /// The features of every image in `dataset`, one a row.
    pub fn extract(self, dataset: &Dataset, progress: &ProgressBar) -> Result<Array2<f32>, EvalError> {
        let rows: Vec<_> = (dataset.images.par_iter().enumerate())
            .map(|(index, image)| {
                progress.inc(1);
                self.read(&image.path, index as u64)
                    .map_err(|cause| EvalError::Image { path: image.path.clone(), cause })
            })
            .collect();
        let mut features = Array2::zeros((rows.len(), self.size.pow(2) as usize));
        for (row, mut place) in rows.into_iter().zip(features.outer_iter_mut()) {
            place.assign(&row?);
        }
        Ok(features)
    }

    fn read(self, path: &Path, seed: u64) -> Result<Array1<f32>, Box<dyn Error + Send + Sync>> {
        let mut picture = Picture::open(Source::Encoded(std::fs::read(path)?.into()), Rotation::None)?;
        let mut grey = picture.view(&picture.bounds(), 1.0)?.grey()?;
        if let Some(covering) = self.covering {
            covering.paint(grey.data_bytes_mut()?, picture.width() as usize, seed);
        }
        Ok(pixels::features(&grey, self.size, self.normalized)?)
    }
}
