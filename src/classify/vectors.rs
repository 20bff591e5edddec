//! Vectors of unit length, which all features are.

use ndarray::{Array1, ArrayView1, ArrayViewMut1};

/// `vector` at unit length. Zero stays zero.
pub fn unit(mut vector: Array1<f32>) -> Array1<f32> {
    normalize(vector.view_mut());
    vector
}

/// Scales `vector` to unit length where it is.
pub fn normalize(mut vector: ArrayViewMut1<f32>) {
    let length = vector.dot(&vector).sqrt();
    if length > 0.0 {
        vector /= length;
    }
}

/// `‖a − b‖²` for unit-length `a` and `b`.
pub fn squared_distance(a: ArrayView1<f32>, b: ArrayView1<f32>) -> f32 {
    2.0 - 2.0 * a.dot(&b)
}
