//! Inner loops, compiled for each instruction set and chosen at run time.

use multiversion::multiversion;
use multiversion::target::target_cfg_f;

/// Runs `kernel` with the widest vectors at hand, and tells it whether `mul_add` is one instruction.
/// Only code that is inlined into it gains, so mark the closure and its callees `#[inline(always)]`.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl+fma", "x86_64+avx2+fma"))]
pub(super) fn vectorized<T, K: FnOnce(bool) -> T>(kernel: K) -> T {
    kernel(target_cfg_f!(any(target_feature = "fma", target_arch = "aarch64")))
}

/// `out[i] = rows[i] · vector`, for single-precision rows laid end to end.
///
/// The sums are kept in double precision because the normal equations square the condition
/// number. Widening in registers halves the memory that double-precision samples would take.
pub(super) fn products(rows: &[f32], vector: &[f64], out: &mut [f64]) {
    vectorized(
        #[inline(always)]
        |fused| {
            for (row, product) in rows.chunks_exact(vector.len()).zip(out) {
                *product = dot(row, vector, fused);
            }
        },
    );
}

#[inline(always)]
fn dot(row: &[f32], vector: &[f64], fused: bool) -> f64 {
    const LANES: usize = 32;
    let (row_chunks, row_tail) = row.as_chunks::<LANES>();
    let (vector_chunks, vector_tail) = vector.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (left, right) in row_chunks.iter().zip(vector_chunks) {
        for lane in 0..LANES {
            let (a, b) = (f64::from(left[lane]), right[lane]);
            sums[lane] = if fused { a.mul_add(b, sums[lane]) } else { a * b + sums[lane] };
        }
    }
    // Unless hidden from it, the order of the additions below makes the optimiser split the lanes above.
    let sums = std::hint::black_box(sums);
    let folded: [f64; 8] =
        std::array::from_fn(|lane| (sums[lane] + sums[lane + 8]) + (sums[lane + 16] + sums[lane + 24]));
    let tail: f64 = row_tail.iter().zip(vector_tail).map(|(&a, b)| f64::from(a) * b).sum();
    folded.iter().sum::<f64>() + tail
}

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub(super) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
