//! The few vector instructions that the layers are written in, for each instruction set.

use std::arch::x86_64::*;

use bytemuck::Pod;

/// The bits that [`Simd::store_halves_as_bytes`] drops.
pub const FRACTION_BITS: i32 = 3;

/// An instruction set. A value exists only on a processor that has it, which makes the methods safe to call.
///
/// They become single instructions only in code that is inlined into a function with the set's target features.
/// So all that calls them is `#[inline(always)]`, and none of it is a closure.
pub trait Simd: Copy {
    /// The floats in a vector.
    const LANES: usize;
    /// Without VNNI, each two products in [`Simd::add_byte_products`] must add up to a 16-bit integer.
    const HAS_VNNI: bool;
    /// Floats, or the same bits taken as 32-bit integers, as 16-bit *halves* or as bytes.
    type Vector: Copy;

    fn splat(self, value: f32) -> Self::Vector;
    /// As many of the first `values` as fill a vector.
    fn load<T: Pod>(self, values: &[T]) -> Self::Vector;
    fn store<T: Pod>(self, vector: Self::Vector, values: &mut [T]);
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
    /// Adds to each half of `halves` the two products of its bytes in `unsigned` and `signed`. The sum must fit.
    fn add_byte_pairs(
        self,
        halves: Self::Vector,
        unsigned: Self::Vector,
        signed: Self::Vector,
    ) -> Self::Vector;
    /// Adds to each integer of `sums` its two `halves`.
    fn add_halves(self, sums: Self::Vector, halves: Self::Vector) -> Self::Vector;
    fn integers_to_floats(self, integers: Self::Vector) -> Self::Vector;
    /// Shifts each integer right by its own number of bits, and stores the nearest half.
    fn store_halves(self, integers: Self::Vector, shifts: Self::Vector, halves: &mut [i16]);
    /// `sums + halves · fractions / 32,768`, rounded and clipped to halves.
    fn add_half_products(
        self,
        sums: Self::Vector,
        halves: Self::Vector,
        fractions: Self::Vector,
    ) -> Self::Vector;
    /// Drops the [`FRACTION_BITS`] of each half, and stores the nearest unsigned byte.
    fn store_halves_as_bytes(self, halves: Self::Vector, bytes: &mut [u8]);
}

/// AVX-512 with VNNI, its instruction for products of bytes.
#[derive(Clone, Copy, Debug)]
pub struct Avx512(());

/// AVX2 with FMA, and with or without VNNI.
#[derive(Clone, Copy, Debug)]
pub struct Avx2<const VNNI: bool>(());

impl Avx512 {
    pub fn detect() -> Option<Self> {
        let basics = is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512bw");
        (basics && is_x86_feature_detected!("avx512vnni")).then_some(Self(()))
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
    const HAS_VNNI: bool = true;
    type Vector = __m512;

    #[inline(always)]
    fn splat(self, value: f32) -> __m512 {
        unsafe { _mm512_set1_ps(value) }
    }

    #[inline(always)]
    fn load<T: Pod>(self, values: &[T]) -> __m512 {
        unsafe { _mm512_loadu_ps(values[..size_of::<Self::Vector>() / size_of::<T>()].as_ptr().cast()) }
    }

    #[inline(always)]
    fn store<T: Pod>(self, vector: __m512, values: &mut [T]) {
        unsafe {
            _mm512_storeu_ps(values[..size_of::<Self::Vector>() / size_of::<T>()].as_mut_ptr().cast(), vector)
        }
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
    fn add_byte_pairs(self, halves: __m512, unsigned: __m512, signed: __m512) -> __m512 {
        unsafe {
            let pairs = _mm512_maddubs_epi16(_mm512_castps_si512(unsigned), _mm512_castps_si512(signed));
            _mm512_castsi512_ps(_mm512_add_epi16(_mm512_castps_si512(halves), pairs))
        }
    }

    #[inline(always)]
    fn add_halves(self, sums: __m512, halves: __m512) -> __m512 {
        unsafe {
            let wholes = _mm512_madd_epi16(_mm512_castps_si512(halves), _mm512_set1_epi16(1));
            _mm512_castsi512_ps(_mm512_add_epi32(_mm512_castps_si512(sums), wholes))
        }
    }

    #[inline(always)]
    fn integers_to_floats(self, integers: __m512) -> __m512 {
        unsafe { _mm512_cvtepi32_ps(_mm512_castps_si512(integers)) }
    }

    #[inline(always)]
    fn store_halves(self, integers: __m512, shifts: __m512, halves: &mut [i16]) {
        unsafe {
            let shifted = _mm512_srav_epi32(_mm512_castps_si512(integers), _mm512_castps_si512(shifts));
            _mm256_storeu_si256(halves[..Self::LANES].as_mut_ptr().cast(), _mm512_cvtsepi32_epi16(shifted));
        }
    }

    #[inline(always)]
    fn add_half_products(self, sums: __m512, halves: __m512, fractions: __m512) -> __m512 {
        unsafe {
            let products = _mm512_mulhrs_epi16(_mm512_castps_si512(halves), _mm512_castps_si512(fractions));
            _mm512_castsi512_ps(_mm512_adds_epi16(_mm512_castps_si512(sums), products))
        }
    }

    #[inline(always)]
    fn store_halves_as_bytes(self, halves: __m512, bytes: &mut [u8]) {
        unsafe {
            let whole = _mm512_srai_epi16::<{ FRACTION_BITS as u32 }>(_mm512_castps_si512(halves));
            let narrowed = _mm512_cvtusepi16_epi8(_mm512_max_epi16(whole, _mm512_setzero_si512()));
            _mm256_storeu_si256(bytes[..2 * Self::LANES].as_mut_ptr().cast(), narrowed);
        }
    }
}

// SAFETY: as above.
impl<const VNNI: bool> Simd for Avx2<VNNI> {
    const LANES: usize = 8;
    const HAS_VNNI: bool = VNNI;
    type Vector = __m256;

    #[inline(always)]
    fn splat(self, value: f32) -> __m256 {
        unsafe { _mm256_set1_ps(value) }
    }

    #[inline(always)]
    fn load<T: Pod>(self, values: &[T]) -> __m256 {
        unsafe { _mm256_loadu_ps(values[..size_of::<Self::Vector>() / size_of::<T>()].as_ptr().cast()) }
    }

    #[inline(always)]
    fn store<T: Pod>(self, vector: __m256, values: &mut [T]) {
        unsafe {
            _mm256_storeu_ps(values[..size_of::<Self::Vector>() / size_of::<T>()].as_mut_ptr().cast(), vector)
        }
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
        if !VNNI {
            return self.add_halves(sums, self.add_byte_pairs(self.splat(0.0), unsigned, signed));
        }
        unsafe {
            let (unsigned, signed) = (_mm256_castps_si256(unsigned), _mm256_castps_si256(signed));
            _mm256_castsi256_ps(_mm256_dpbusd_avx_epi32(_mm256_castps_si256(sums), unsigned, signed))
        }
    }

    #[inline(always)]
    fn add_byte_pairs(self, halves: __m256, unsigned: __m256, signed: __m256) -> __m256 {
        unsafe {
            let pairs = _mm256_maddubs_epi16(_mm256_castps_si256(unsigned), _mm256_castps_si256(signed));
            _mm256_castsi256_ps(_mm256_add_epi16(_mm256_castps_si256(halves), pairs))
        }
    }

    #[inline(always)]
    fn add_halves(self, sums: __m256, halves: __m256) -> __m256 {
        unsafe {
            let wholes = _mm256_madd_epi16(_mm256_castps_si256(halves), _mm256_set1_epi16(1));
            _mm256_castsi256_ps(_mm256_add_epi32(_mm256_castps_si256(sums), wholes))
        }
    }

    #[inline(always)]
    fn integers_to_floats(self, integers: __m256) -> __m256 {
        unsafe { _mm256_cvtepi32_ps(_mm256_castps_si256(integers)) }
    }

    #[inline(always)]
    fn store_halves(self, integers: __m256, shifts: __m256, halves: &mut [i16]) {
        unsafe {
            let shifted = _mm256_srav_epi32(_mm256_castps_si256(integers), _mm256_castps_si256(shifts));
            let narrowed =
                _mm_packs_epi32(_mm256_castsi256_si128(shifted), _mm256_extracti128_si256::<1>(shifted));
            _mm_storeu_si128(halves[..Self::LANES].as_mut_ptr().cast(), narrowed);
        }
    }

    #[inline(always)]
    fn add_half_products(self, sums: __m256, halves: __m256, fractions: __m256) -> __m256 {
        unsafe {
            let products = _mm256_mulhrs_epi16(_mm256_castps_si256(halves), _mm256_castps_si256(fractions));
            _mm256_castsi256_ps(_mm256_adds_epi16(_mm256_castps_si256(sums), products))
        }
    }

    #[inline(always)]
    fn store_halves_as_bytes(self, halves: __m256, bytes: &mut [u8]) {
        unsafe {
            let whole = _mm256_srai_epi16::<FRACTION_BITS>(_mm256_castps_si256(halves));
            let narrowed =
                _mm_packus_epi16(_mm256_castsi256_si128(whole), _mm256_extracti128_si256::<1>(whole));
            _mm_storeu_si128(bytes[..2 * Self::LANES].as_mut_ptr().cast(), narrowed);
        }
    }
}
