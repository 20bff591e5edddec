//! The few vector instructions that the layers are written in, for each instruction set.

use std::arch::x86_64::*;

/// An instruction set. A value exists only on a processor that has it, which makes the methods safe to call.
///
/// They become single instructions only in code that is inlined into a function with the set's target features.
/// So all that calls them is `#[inline(always)]`, and none of it is a closure.
pub trait Simd: Copy {
    /// The numbers in a vector.
    const LANES: usize;
    /// The highest byte that [`Simd::add_byte_products`] takes as `unsigned`.
    const HIGHEST_BYTE: f32;
    /// Floats, or the same bits taken as 32-bit integers or as groups of four bytes.
    type Vector: Copy;

    fn splat(self, value: f32) -> Self::Vector;
    /// The first [`Simd::LANES`] of `values`.
    fn load(self, values: &[f32]) -> Self::Vector;
    fn store(self, vector: Self::Vector, values: &mut [f32]);
    /// `a · b + c`.
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    fn min(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn max(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// The lowest lane of `lows`, and the highest of `highs`.
    fn extremes(self, lows: Self::Vector, highs: Self::Vector) -> (f32, f32);
    /// `value`, times `slope` where it is negative.
    fn rectify(self, value: Self::Vector, slope: Self::Vector) -> Self::Vector;
    /// Rounds floats from 0 to 255, and stores them as bytes.
    fn store_bytes(self, vector: Self::Vector, bytes: &mut [u8]);
    /// Adds to each integer of `sums` the four products of its bytes in `unsigned` and `signed`.
    fn add_byte_products(
        self,
        sums: Self::Vector,
        unsigned: Self::Vector,
        signed: Self::Vector,
    ) -> Self::Vector;
    fn integers_to_floats(self, integers: Self::Vector) -> Self::Vector;
}

/// AVX-512 with VNNI, its instruction for products of bytes.
#[derive(Clone, Copy, Debug)]
pub struct Avx512(());

/// AVX2 with FMA, and with or without VNNI.
#[derive(Clone, Copy, Debug)]
pub struct Avx2<const VNNI: bool>(());

impl Avx512 {
    pub fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512vnni")).then_some(Self(()))
    }
}

impl<const VNNI: bool> Avx2<VNNI> {
    pub fn detect() -> Option<Self> {
        let basics = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
        (basics && (!VNNI || is_x86_feature_detected!("avxvnni"))).then_some(Self(()))
    }
}

// SAFETY, for every method: `self` proves that the processor has the instructions, and each slice is cut to the
// length that is read or written before its pointer is taken.
impl Simd for Avx512 {
    const LANES: usize = 16;
    const HIGHEST_BYTE: f32 = 255.0;
    type Vector = __m512;

    #[inline(always)]
    fn splat(self, value: f32) -> __m512 {
        unsafe { _mm512_set1_ps(value) }
    }

    #[inline(always)]
    fn load(self, values: &[f32]) -> __m512 {
        unsafe { _mm512_loadu_ps(values[..Self::LANES].as_ptr()) }
    }

    #[inline(always)]
    fn store(self, vector: __m512, values: &mut [f32]) {
        unsafe { _mm512_storeu_ps(values[..Self::LANES].as_mut_ptr(), vector) }
    }

    #[inline(always)]
    fn mul_add(self, a: __m512, b: __m512, c: __m512) -> __m512 {
        unsafe { _mm512_fmadd_ps(a, b, c) }
    }

    #[inline(always)]
    fn min(self, a: __m512, b: __m512) -> __m512 {
        unsafe { _mm512_min_ps(a, b) }
    }

    #[inline(always)]
    fn max(self, a: __m512, b: __m512) -> __m512 {
        unsafe { _mm512_max_ps(a, b) }
    }

    #[inline(always)]
    fn extremes(self, lows: __m512, highs: __m512) -> (f32, f32) {
        unsafe { (_mm512_reduce_min_ps(lows), _mm512_reduce_max_ps(highs)) }
    }

    #[inline(always)]
    fn rectify(self, value: __m512, slope: __m512) -> __m512 {
        unsafe { _mm512_mask_mul_ps(value, _mm512_cmplt_ps_mask(value, _mm512_setzero_ps()), value, slope) }
    }

    #[inline(always)]
    fn store_bytes(self, vector: __m512, bytes: &mut [u8]) {
        unsafe {
            let narrowed = _mm512_cvtusepi32_epi8(_mm512_cvtps_epi32(vector));
            _mm_storeu_si128(bytes[..Self::LANES].as_mut_ptr().cast(), narrowed);
        }
    }

    #[inline(always)]
    fn add_byte_products(self, sums: __m512, unsigned: __m512, signed: __m512) -> __m512 {
        unsafe {
            let (unsigned, signed) = (_mm512_castps_si512(unsigned), _mm512_castps_si512(signed));
            _mm512_castsi512_ps(_mm512_dpbusd_epi32(_mm512_castps_si512(sums), unsigned, signed))
        }
    }

    #[inline(always)]
    fn integers_to_floats(self, integers: __m512) -> __m512 {
        unsafe { _mm512_cvtepi32_ps(_mm512_castps_si512(integers)) }
    }
}

// SAFETY: as above.
impl<const VNNI: bool> Simd for Avx2<VNNI> {
    const LANES: usize = 8;
    /// Without VNNI, two products are summed in 16 bits, which larger bytes would overflow.
    const HIGHEST_BYTE: f32 = if VNNI { 255.0 } else { 128.0 };
    type Vector = __m256;

    #[inline(always)]
    fn splat(self, value: f32) -> __m256 {
        unsafe { _mm256_set1_ps(value) }
    }

    #[inline(always)]
    fn load(self, values: &[f32]) -> __m256 {
        unsafe { _mm256_loadu_ps(values[..Self::LANES].as_ptr()) }
    }

    #[inline(always)]
    fn store(self, vector: __m256, values: &mut [f32]) {
        unsafe { _mm256_storeu_ps(values[..Self::LANES].as_mut_ptr(), vector) }
    }

    #[inline(always)]
    fn mul_add(self, a: __m256, b: __m256, c: __m256) -> __m256 {
        unsafe { _mm256_fmadd_ps(a, b, c) }
    }

    #[inline(always)]
    fn min(self, a: __m256, b: __m256) -> __m256 {
        unsafe { _mm256_min_ps(a, b) }
    }

    #[inline(always)]
    fn max(self, a: __m256, b: __m256) -> __m256 {
        unsafe { _mm256_max_ps(a, b) }
    }

    #[inline(always)]
    fn extremes(self, lows: __m256, highs: __m256) -> (f32, f32) {
        unsafe {
            // The lower half folds the lows, and the upper half the negated highs.
            let negated = _mm256_sub_ps(_mm256_setzero_ps(), highs);
            let firsts = _mm256_permute2f128_ps::<0x20>(lows, negated);
            let fours = _mm256_min_ps(firsts, _mm256_permute2f128_ps::<0x31>(lows, negated));
            let twos = _mm256_min_ps(fours, _mm256_permute_ps::<0b01_00_11_10>(fours));
            let ones = _mm256_min_ps(twos, _mm256_permute_ps::<0b10_11_00_01>(twos));
            (_mm256_cvtss_f32(ones), -_mm_cvtss_f32(_mm256_extractf128_ps::<1>(ones)))
        }
    }

    #[inline(always)]
    fn rectify(self, value: __m256, slope: __m256) -> __m256 {
        unsafe { _mm256_blendv_ps(value, _mm256_mul_ps(value, slope), value) }
    }

    #[inline(always)]
    fn store_bytes(self, vector: __m256, bytes: &mut [u8]) {
        unsafe {
            let whole = _mm256_cvtps_epi32(vector);
            let halves = _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256::<1>(whole));
            _mm_storel_epi64(bytes[..Self::LANES].as_mut_ptr().cast(), _mm_packus_epi16(halves, halves));
        }
    }

    #[inline(always)]
    fn add_byte_products(self, sums: __m256, unsigned: __m256, signed: __m256) -> __m256 {
        unsafe {
            let (unsigned, signed) = (_mm256_castps_si256(unsigned), _mm256_castps_si256(signed));
            let sums = _mm256_castps_si256(sums);
            _mm256_castsi256_ps(if VNNI {
                _mm256_dpbusd_avx_epi32(sums, unsigned, signed)
            } else {
                let pairs = _mm256_maddubs_epi16(unsigned, signed);
                _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)))
            })
        }
    }

    #[inline(always)]
    fn integers_to_floats(self, integers: __m256) -> __m256 {
        unsafe { _mm256_cvtepi32_ps(_mm256_castps_si256(integers)) }
    }
}
