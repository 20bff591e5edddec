//! Folders of labelled photos, read as the daemon reads stills.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indicatif::ProgressBar;
use ndarray::{Array1, Array2};
use rayon::prelude::*;

use crate::eval::EvalError;
use crate::eval::dataset::Dataset;
use crate::folders;
use crate::vision::{
    Choice, Detection, Effort, Extractor, Impairment, Look, Models, Picture, Rotation, Source, Vision,
    VisionError,
};

/// A thread opens the networks once for this many photos.
const PHOTOS_A_TASK: usize = 256;

/// One photo, and the face nearest its centre.
pub struct Photo {
    /// Where it is.
    pub path: PathBuf,
    /// `None` if it has no face that is good enough to judge.
    pub look: Option<Look>,
}

/// One person's photos.
pub struct LabelledPerson {
    /// The name of their folder.
    pub name: String,
    /// Those to enrol.
    pub enrolment: Vec<Photo>,
    /// Those to name.
    pub probes: Vec<Photo>,
    /// The features of their first photo under each of [`Impairment::ALL`], once [`PhotoReader::impair`] has run.
    pub impaired: Vec<Array1<f32>>,
}

/// One group: the contents of `enroll/` and `probes/`, which hold one folder a person, and of `strangers/`.
pub struct Study {
    /// The name of its folder.
    pub name: String,
    /// The people in `enroll/`.
    pub people: Vec<LabelledPerson>,
    /// One photo each of other people.
    pub strangers: Vec<Photo>,
}

/// Turns photos into features, on every core.
#[derive(Clone, Copy)]
pub struct PhotoReader<'a> {
    /// The pack's models.
    pub models: &'a Arc<Models>,
    /// Which features.
    pub extractor: Extractor,
    /// Each photo is a cropped face, so detection is skipped.
    pub cropped: bool,
    /// Counts the photos.
    pub progress: &'a ProgressBar,
}

impl PhotoReader<'_> {
    /// Reads the three folders in `root`. `probes/` may be missing.
    pub fn study(self, root: &Path) -> Result<Study, EvalError> {
        let mut dataset = Dataset::open(&root.join("enroll"))?;
        let enrolled = dataset.images.len();
        if root.join("probes").exists() {
            dataset.test_on(Dataset::open(&root.join("probes"))?)?;
        }
        let strangers = folders::files(&root.join("strangers"))?;
        if strangers.is_empty() {
            return Err(EvalError::NoImages(root.join("strangers")));
        }
        self.progress.inc_length((dataset.images.len() + strangers.len()) as u64);
        let name =
            std::path::absolute(root).ok().and_then(|path| Some(path.file_name()?.to_string_lossy().into()));
        Ok(Study {
            name: name.unwrap_or_else(|| root.display().to_string()),
            people: self.subjects(dataset, enrolled)?,
            strangers: self.photos(&strangers)?,
        })
    }

    /// Reads a folder of one folder a person, all of it for enrolment.
    pub fn people(self, folder: &Path) -> Result<Vec<LabelledPerson>, EvalError> {
        let dataset = Dataset::open(folder)?;
        self.progress.inc_length(dataset.images.len() as u64);
        self.subjects(dataset, usize::MAX)
    }

    /// Fills in [`LabelledPerson::impaired`] for the people of a study. Pixel features are left as they are.
    pub fn impair(self, study: &mut Study) -> Result<(), EvalError> {
        if self.extractor != Extractor::Embedding {
            return Ok(());
        }
        let paths: Vec<_> = study.people.iter().map(|person| person.enrolment[0].path.clone()).collect();
        self.progress.inc_length(paths.len() as u64);
        let impaired = self.each_face(&paths, |vision, picture, face, position| {
            let (chip, precision) = (vision.chip(picture, face)?, vision.precision(Effort::Still));
            let embed = |impairment: Impairment| vision.embed(&impairment.apply(&chip, position)?, precision);
            Impairment::ALL.into_iter().map(embed).collect::<Result<Vec<_>, _>>()
        })?;
        for (person, features) in study.people.iter_mut().zip(impaired) {
            person.impaired = features.unwrap_or_default();
        }
        Ok(())
    }

    /// The first `enrolled` images are for enrolment, and the rest are probes.
    fn subjects(self, dataset: Dataset, enrolled: usize) -> Result<Vec<LabelledPerson>, EvalError> {
        let paths: Vec<_> = dataset.images.iter().map(|image| image.path.clone()).collect();
        let subject =
            |name| LabelledPerson { name, enrolment: Vec::new(), probes: Vec::new(), impaired: Vec::new() };
        let mut people: Vec<_> = dataset.names.into_iter().map(subject).collect();
        for (index, photo) in self.photos(&paths)?.into_iter().enumerate() {
            let LabelledPerson { enrolment, probes, .. } = &mut people[dataset.images[index].person];
            if index < enrolled { enrolment } else { probes }.push(photo);
        }
        Ok(people)
    }

    fn photos(self, paths: &[PathBuf]) -> Result<Vec<Photo>, EvalError> {
        let looks = self.each_face(paths, |vision, picture, face, _| {
            vision.look(picture, face, self.extractor, Effort::Still)
        })?;
        let photo = |(path, look): (&PathBuf, Option<Look>)| Photo {
            path: path.clone(),
            look: look.filter(|look| look.quality.judgeable),
        };
        Ok(paths.iter().zip(looks).map(photo).collect())
    }

    /// Does `work` on the face of each photo that has one, and tells it the photo's position.
    fn each_face<T: Send>(
        self,
        paths: &[PathBuf],
        work: impl Fn(&mut Vision, &mut Picture, &Detection, usize) -> Result<T, VisionError> + Sync,
    ) -> Result<Vec<Option<T>>, EvalError> {
        let one = |vision: &mut Option<Vision>, position: usize| -> Result<_, Box<dyn Error + Send + Sync>> {
            self.progress.inc(1);
            let vision = match vision {
                Some(vision) => vision,
                None => vision.insert(Vision::new(self.models)?),
            };
            let file = Source::Encoded(std::fs::read(&paths[position])?.into());
            let mut picture = Picture::open(file, Rotation::None)?;
            let faces =
                if self.cropped { vec![Detection::whole(&picture)] } else { vision.detect(&mut picture)? };
            let face = Choice::Center.pick(&faces, &picture);
            Ok(face.map(|face| work(vision, &mut picture, &face, position)).transpose()?)
        };
        let size = paths.len().div_ceil(rayon::current_num_threads()).clamp(1, PHOTOS_A_TASK);
        let positions = (0..paths.len()).into_par_iter().with_min_len(size);
        let blame = |position: usize, cause| EvalError::Image { path: paths[position].clone(), cause };
        positions
            .map_init(
                || None,
                |vision, position| one(vision, position).map_err(|cause| blame(position, cause)),
            )
            .collect()
    }
}

impl LabelledPerson {
    /// The features of all their usable photos, one a row.
    pub fn features(&self) -> Array2<f32> {
        features(self.enrolment.iter().chain(&self.probes))
    }
}

/// The features of the usable `photos`, one a row.
pub fn features<'a>(photos: impl IntoIterator<Item = &'a Photo>) -> Array2<f32> {
    let rows: Vec<_> =
        photos.into_iter().filter_map(|photo| Some(photo.look.as_ref()?.features.view())).collect();
    ndarray::stack(ndarray::Axis(0), &rows).unwrap_or_default()
}
