//! Made-up people whose embeddings are spread like real ones, for filling large galleries.
//!
//! Isotropic noise would flatter a search: its vectors are all far apart. Each [`Spread`] follows one
//! network's embeddings of LFW.

use std::ops::Range;

use ndarray::{Array1, Array2, s};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::classify::{normalize, unit};

/// How a network's embeddings vary. The three energies are squared lengths, and add up to one.
#[derive(Clone, Copy)]
pub struct Spread {
    /// The length of an embedding.
    pub dimensions: usize,
    varying_directions: usize,
    /// What everybody shares, and so the mean cosine between strangers.
    common_energy: f32,
    person_energy: f32,
    photo_energy: f32,
    /// The variance between people along the direction of each rank, up to a factor.
    person_spectrum: fn(f32) -> f32,
    /// The same between one person's photos.
    photo_spectrum: fn(f32) -> f32,
}

impl Spread {
    /// The default network: strangers are nearly at right angles, and vary in hundreds of directions.
    pub const MOBILEFACENET: Self = Self {
        dimensions: 512,
        varying_directions: 384,
        common_energy: 0.03,
        person_energy: 0.55,
        photo_energy: 0.42,
        person_spectrum: |rank| (-rank / 160.0).exp(),
        photo_spectrum: |rank| (-rank / 240.0).exp(),
    };
    /// The fallback: everybody shares most of their length, and a few directions vary far more than the rest.
    pub const RESNET_29: Self = Self {
        dimensions: 128,
        varying_directions: 72,
        common_energy: 0.83,
        person_energy: 0.12,
        photo_energy: 0.05,
        person_spectrum: |rank| 1.0 / (rank + 2.0),
        photo_spectrum: |rank| (-rank / 40.0).exp(),
    };

    /// The spread of the built-in network whose embeddings have this length.
    pub fn with_dimensions(dimensions: usize) -> Option<Self> {
        [Self::MOBILEFACENET, Self::RESNET_29].into_iter().find(|spread| spread.dimensions == dimensions)
    }

    /// Standard deviations whose squares follow `spectrum` and add up to `energy`.
    fn deviations(&self, energy: f32, spectrum: fn(f32) -> f32) -> Array1<f32> {
        let variances = Array1::from_shape_fn(self.varying_directions, |rank| spectrum(rank as f32));
        (&variances * (energy / variances.sum())).sqrt()
    }
}

/// Some photos are further from their person than others, by a factor in this range.
const PHOTO_SPREAD: Range<f32> = 0.7..1.3;

/// As many people as there are numbers. The same seed always gives the same embeddings.
///
/// ```
/// use rlrc::eval::synthetic::{Population, Spread};
///
/// let population = Population::new(Spread::MOBILEFACENET, 1);
/// assert_eq!(population.photos(42, 0..5).dim(), (5, 512));
/// ```
pub struct Population {
    spread: Spread,
    seed: u64,
    /// Orthonormal rows: the common mean's direction, then the varying ones.
    directions: Array2<f32>,
    person_deviations: Array1<f32>,
    photo_deviations: Array1<f32>,
}

impl Population {
    /// The population that `seed` stands for.
    pub fn new(spread: Spread, seed: u64) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut directions = Array2::zeros((1 + spread.varying_directions, spread.dimensions));
        for row in 0..directions.nrows() {
            let mut direction = normal(&mut random, spread.dimensions);
            for earlier in directions.outer_iter() {
                let overlap = earlier.dot(&direction);
                direction.scaled_add(-overlap, &earlier);
            }
            directions.row_mut(row).assign(&unit(direction));
        }
        Self {
            spread,
            seed,
            directions,
            person_deviations: spread.deviations(spread.person_energy, spread.person_spectrum),
            photo_deviations: spread.deviations(spread.photo_energy, spread.photo_spectrum),
        }
    }

    /// Unit-length embeddings of some of a person's photos, one a row. To probe a gallery that holds
    /// photos `0..5`, take a later photo, or any of a person who is not in it.
    pub fn photos(&self, person: u32, photos: Range<u32>) -> Array2<f32> {
        let Spread { varying_directions, common_energy, .. } = self.spread;
        let identity =
            normal(&mut self.random(person, u32::MAX), varying_directions) * &self.person_deviations;
        let mut offsets = Array2::zeros((photos.len(), varying_directions));
        for (photo, mut offset) in photos.zip(offsets.outer_iter_mut()) {
            let mut random = self.random(person, photo);
            let spread = random.random_range(PHOTO_SPREAD);
            offset.assign(
                &(normal(&mut random, varying_directions) * &self.photo_deviations * spread + &identity),
            );
        }
        let common = &self.directions.row(0) * common_energy.sqrt();
        let mut embeddings = offsets.dot(&self.directions.slice(s![1.., ..])) + &common;
        embeddings.outer_iter_mut().for_each(normalize);
        embeddings
    }

    fn random(&self, person: u32, photo: u32) -> Xoshiro256PlusPlus {
        let stream = u64::from(person) << 32 | u64::from(photo);
        Xoshiro256PlusPlus::seed_from_u64(!self.seed.rotate_left(16) ^ stream)
    }
}

fn normal(random: &mut Xoshiro256PlusPlus, length: usize) -> Array1<f32> {
    Array1::from_shape_simple_fn(length, || random.sample(StandardNormal))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strangers_and_own_photos_are_as_alike_as_real_ones() {
        for (spread, own_mean, stranger_mean, stranger_deviation) in [
            (Spread::RESNET_29, 0.94..0.96, 0.82..0.85, 0.025..0.045),
            (Spread::MOBILEFACENET, 0.55..0.62, 0.02..0.04, 0.05..0.065),
        ] {
            let population = Population::new(spread, 7);
            let cosines = |shift: u32| -> Array1<f32> {
                let cosine = |person| {
                    population
                        .photos(person, 0..1)
                        .row(0)
                        .dot(&population.photos(person + shift, 1..2).row(0))
                };
                (0..500).map(cosine).collect()
            };
            let (own, strangers) = (cosines(0), cosines(1));
            assert!(own_mean.contains(&own.mean().unwrap()));
            assert!(stranger_mean.contains(&strangers.mean().unwrap()));
            assert!(stranger_deviation.contains(&strangers.std(0.0)));
            assert_eq!(population.photos(3, 0..5).row(4), Population::new(spread, 7).photos(3, 4..5).row(0));
        }
    }
}
