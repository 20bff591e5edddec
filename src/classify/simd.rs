//! Inner loops, compiled for each instruction set and chosen at run time.

use multiversion::multiversion;
use multiversion::target::target_cfg_f;

/// Runs `kernel` with the widest vectors at hand, and tells it whether `mul_add` is one instruction.
/// Only code that is inlined into it gains, so mark the closure and its callees `#[inline(always)]`.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl+fma", "x86_64+avx2+fma"))]
pub(super) fn vectorized<T, K: FnOnce(bool) -> T>(kernel: K) -> T {
    kernel(target_cfg_f!(any(target_feature = "fma", target_arch = "aarch64")))
}

/// `out[i] = rows[i] · vector`, for rows of narrower numbers laid end to end.
///
/// The sums are kept in double precision because the normal equations square the condition
/// number. Widening in registers saves the memory that double-precision samples would take.
pub(super) fn products<T: Copy + Into<f64>>(rows: &[T], vector: &[f64], out: &mut [f64]) {
    products_before(rows, vector, out, rows.as_ptr().cast());
}

/// As [`products`], while asking memory for as many bytes at `next`, which need not be valid. Asking for
/// them all at once would stall the arithmetic until most had come.
pub(super) fn products_before<T: Copy + Into<f64>>(
    rows: &[T],
    vector: &[f64],
    out: &mut [f64],
    next: *const u8,
) {
    let ahead = next.addr().wrapping_sub(rows.as_ptr().addr());
    vectorized(
        #[inline(always)]
        |fused| {
            for (row, product) in rows.chunks_exact(vector.len()).zip(out) {
                *product = dot(row, vector, ahead, fused);
            }
        },
    );
}

#[inline(always)]
fn dot<T: Copy + Into<f64>>(row: &[T], vector: &[f64], ahead: usize, fused: bool) -> f64 {
    const LANES: usize = 32;
    let (row_chunks, row_tail) = row.as_chunks::<LANES>();
    let (vector_chunks, vector_tail) = vector.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (left, right) in row_chunks.iter().zip(vector_chunks) {
        prefetch_all(std::ptr::from_ref(left.as_slice()).wrapping_byte_add(ahead));
        for lane in 0..LANES {
            let (a, b): (f64, f64) = (left[lane].into(), right[lane]);
            sums[lane] = if fused { a.mul_add(b, sums[lane]) } else { a * b + sums[lane] };
        }
    }
    // Unless hidden from it, the order of the additions below makes the optimiser split the lanes above.
    let sums = std::hint::black_box(sums);
    let folded: [f64; 8] =
        std::array::from_fn(|lane| (sums[lane] + sums[lane + 8]) + (sums[lane + 16] + sums[lane + 24]));
    let tail: f64 = row_tail.iter().zip(vector_tail).map(|(&a, b)| a.into() * b).sum();
    folded.iter().sum::<f64>() + tail
}

/// The integer nearest to `value`, which must fit. Unlike `round`, this is vectorised on every processor.
#[inline(always)]
pub(super) fn nearest_integer(value: f32) -> i16 {
    // From 2²³ to 2²⁴ the floats are the integers, so the addition rounds and the lowest bits hold the result.
    const SHIFT: f32 = (3 << 22) as f32;
    (value + SHIFT).to_bits() as i16
}

/// Asks for the cache lines of `values`, which need not be valid.
#[inline(always)]
pub(super) fn prefetch_all<T>(values: *const [T]) {
    const CACHE_LINE_BYTES: usize = 64;
    for line in 0..(values.len() * size_of::<T>()).div_ceil(CACHE_LINE_BYTES) {
        prefetch(values.cast::<u8>().wrapping_add(line * CACHE_LINE_BYTES));
    }
}

#[inline(always)]
fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
