//! What the daemon's pack can do for each kind of features.

use std::collections::HashMap;
use std::sync::Arc;

use crate::classify::open_set::{Calibration, Recognizer, StrangerRate};
use crate::models::Pack;
use crate::vision::Extractor;

/// How features of one kind are labelled and classified.
#[derive(Clone)]
pub struct Recipe {
    /// Stored with each sample. Features compare only if it is equal.
    pub model: Arc<str>,
    /// The model whose samples move to this one without being asked to.
    pub predecessor: Option<&'static str>,
    /// The length of a feature vector.
    pub dimensions: usize,
    /// A recognizer with nobody enrolled.
    pub recognizer: Recognizer,
}

/// A recipe for each extractor, or the reason that the pack has none.
pub struct Recipes(HashMap<Extractor, Result<Recipe, Arc<str>>>);

impl Recipes {
    /// Reads the pack's calibrations.
    pub fn load(pack: &Pack, stranger_rate: StrangerRate) -> Self {
        let recipe = |extractor: Extractor| -> Result<Recipe, Arc<str>> {
            let name = extractor.to_string();
            let json = pack.calibration(&name).map_err(|error| error.to_string())?;
            let calibration = Calibration::from_json(&json)
                .map_err(|error| format!("the pack's {name} calibration cannot be used: {error}"))?;
            Ok(Recipe {
                model: if extractor == Extractor::Embedding {
                    pack.embedding_id().into()
                } else {
                    name.into()
                },
                predecessor: (pack.built_in_network().filter(|_| extractor == Extractor::Embedding))
                    .and_then(|network| Some(network.predecessor()?.id())),
                dimensions: calibration.dimensions(),
                recognizer: Recognizer::new(Arc::new(calibration), stranger_rate),
            })
        };
        Self(Extractor::ALL.into_iter().map(|extractor| (extractor, recipe(extractor))).collect())
    }

    /// The recipe for `extractor`.
    pub fn get(&self, extractor: Extractor) -> Result<Recipe, Arc<str>> {
        self.0[&extractor].clone()
    }
}
