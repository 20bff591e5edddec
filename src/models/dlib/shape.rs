//! The regression trees of dlib's five-point landmark model.

use super::reader::{Reader, Result};

/// Both corners of each eye, and the base of the nose.
pub const LANDMARKS: usize = 5;

/// Landmark positions, as `[x, y]`.
pub type Shape = [[f32; 2]; LANDMARKS];

/// A cascade of forests, each of which nudges the shape towards the face (Kazemi and Sullivan, 2014).
pub struct ShapePredictor {
    /// The starting guess, in fractions of the face's box.
    pub mean: Shape,
    /// Applied in order.
    pub stages: Vec<Forest>,
}

/// One forest. Its trees are complete, equally deep, and stored one after another, breadth first.
pub struct Forest {
    /// The pixels that the trees look at: a landmark, and an offset from it in the mean shape's frame.
    pub probes: Vec<(usize, [f32; 2])>,
    /// At least one; each tree has one leaf more.
    pub splits_per_tree: usize,
    /// Every index in them is a valid index of `probes`.
    pub splits: Vec<Split>,
    /// The nudges.
    pub leaves: Vec<Shape>,
}

/// Go to the first child if the first probe is brighter than the second by more than the threshold.
pub struct Split {
    /// Indices of [`Forest::probes`].
    pub probes: [u16; 2],
    /// In grey levels.
    pub threshold: f32,
}

impl ShapePredictor {
    /// Parses the model, and checks every index in it.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let mut reader = Reader::new(bytes);
        let version = reader.integer()?;
        reader.require(version == 1, "a shape predictor")?;
        let mean = read_shape(&mut reader)?;
        let mut stages = reader.list(read_forest)?;
        let anchors = reader.list(|reader| reader.list(Reader::count))?;
        let offsets = reader.list(|reader| reader.list(|reader| Ok([reader.float()?, reader.float()?])))?;
        reader.require(
            anchors.len() == stages.len() && offsets.len() == stages.len(),
            "probes for each forest",
        )?;
        for ((stage, anchors), offsets) in stages.iter_mut().zip(anchors).zip(offsets) {
            stage.probes = anchors.into_iter().zip(offsets).collect();
            reader.require(
                stage.probes.iter().all(|&(anchor, _)| anchor < LANDMARKS),
                "probes tied to landmarks",
            )?;
            let mut used = stage.splits.iter().flat_map(|split| split.probes);
            reader.require(
                used.all(|probe| usize::from(probe) < stage.probes.len()),
                "splits on known probes",
            )?;
        }
        Ok(Self { mean, stages })
    }
}

impl Forest {
    /// Adds every tree's nudge to `shape`, given the brightness at each of [`Forest::probes`].
    pub fn nudge(&self, brightness: &[f32], shape: &mut Shape) {
        let trees = self.splits.chunks_exact(self.splits_per_tree);
        for (splits, leaves) in trees.zip(self.leaves.chunks_exact(self.splits_per_tree + 1)) {
            let mut node = 0;
            while let Some(Split { probes: [first, second], threshold }) = splits.get(node) {
                let contrast = brightness[usize::from(*first)] - brightness[usize::from(*second)];
                node = 2 * node + 1 + usize::from(contrast <= *threshold);
            }
            for (value, step) in
                shape.as_flattened_mut().iter_mut().zip(leaves[node - splits.len()].as_flattened())
            {
                *value += step;
            }
        }
    }
}

fn read_forest(reader: &mut Reader) -> Result<Forest> {
    let mut stage = Forest { probes: Vec::new(), splits_per_tree: 0, splits: Vec::new(), leaves: Vec::new() };
    for tree in 0..reader.count()? {
        let splits = reader.list(read_split)?;
        let leaves = reader.list(read_shape)?;
        if tree == 0 {
            stage.splits_per_tree = splits.len();
        }
        reader.require(
            splits.len() == stage.splits_per_tree && leaves.len() == splits.len() + 1,
            "equal trees",
        )?;
        stage.splits.extend(splits);
        stage.leaves.extend(leaves);
    }
    reader.require(stage.splits_per_tree > 0, "a forest with splits")?;
    Ok(stage)
}

fn read_split(reader: &mut Reader) -> Result<Split> {
    let mut probe = || u16::try_from(reader.integer()?).map_err(|_| reader.error("a probe's index"));
    Ok(Split { probes: [probe()?, probe()?], threshold: reader.float()? })
}

/// A column matrix, whose dimensions dlib writes negated.
fn read_shape(reader: &mut Reader) -> Result<Shape> {
    let dimensions = (reader.integer()?, reader.integer()?);
    reader.require(dimensions == (-2 * LANDMARKS as i64, -1), "five landmarks")?;
    let mut shape = Shape::default();
    for value in shape.as_flattened_mut() {
        *value = reader.float()?;
    }
    Ok(shape)
}
