//! The compact form of vectors in a calibration file.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ndarray::{Array2, ArrayView1};
use serde::{Deserialize, Serialize};

use crate::classify::unit;

/// The value that `share` of `values` lie below, or `None` if there are none.
pub(super) fn quantile(mut values: Vec<f32>, share: f32) -> Option<f32> {
    let position = (values.len().checked_sub(1)? as f32 * share).round() as usize;
    Some(*values.select_nth_unstable_by(position, f32::total_cmp).1)
}

/// Vectors of one length, one a row. A file holds them at a byte a number.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "Vec<Packed>", into = "Vec<Packed>")]
pub(super) struct Vectors(pub Array2<f32>);

/// One vector: its length, and its direction as signed bytes in Base64.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Packed {
    length: f32,
    direction: String,
}

impl From<Vectors> for Vec<Packed> {
    fn from(vectors: Vectors) -> Self {
        let pack = |vector: ArrayView1<f32>| {
            let step = vector.fold(0.0, |peak, value| value.abs().max(peak)) / f32::from(i8::MAX);
            let bytes: Vec<u8> =
                vector.iter().map(|value| ((value / step).round() as i8).cast_unsigned()).collect();
            Packed { length: vector.dot(&vector).sqrt(), direction: BASE64_STANDARD.encode(bytes) }
        };
        vectors.0.outer_iter().map(pack).collect()
    }
}

impl TryFrom<Vec<Packed>> for Vectors {
    type Error = String;

    fn try_from(packed: Vec<Packed>) -> Result<Self, String> {
        let mut rows: Option<Array2<f32>> = None;
        for Packed { length, direction } in packed {
            let bytes = BASE64_STANDARD
                .decode(direction)
                .map_err(|cause| format!("a direction is damaged: {cause}"))?;
            let vector = unit(bytes.iter().map(|byte| f32::from(byte.cast_signed())).collect()) * length;
            let rows = rows.get_or_insert_with(|| Array2::zeros((0, vector.len())));
            rows.push_row(vector.view()).map_err(|_| "the directions differ in length")?;
        }
        Ok(Self(rows.unwrap_or_default()))
    }
}
