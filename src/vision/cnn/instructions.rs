//! Chooses an instruction set, and runs code that has been compiled for it.

use super::simd::{Avx2, Avx512, Simd};

/// Work that is written once, for every instruction set.
pub trait Kernel {
    type Output;

    /// It must be `#[inline(always)]`, as [`Simd`] explains.
    fn run<S: Simd>(self, simd: S) -> Self::Output;
}

#[derive(Clone, Copy, Debug)]
pub enum Instructions {
    Avx512(Avx512),
    Avx2Vnni(Avx2<true>),
    Avx2(Avx2<false>),
}

impl Instructions {
    /// Those that this processor has, the fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let (vnni, plain) = (Avx2::detect().map(Self::Avx2Vnni), Avx2::detect().map(Self::Avx2));
        [Avx512::detect().map(Self::Avx512), vnni, plain].into_iter().flatten()
    }

    /// The floats in a vector.
    pub fn lanes(self) -> usize {
        match self {
            Self::Avx512(_) => Avx512::LANES,
            Self::Avx2Vnni(_) | Self::Avx2(_) => Avx2::<false>::LANES,
        }
    }

    /// Without VNNI, two products of bytes are summed in 16 bits, which they can exceed.
    pub fn has_vnni(self) -> bool {
        !matches!(self, Self::Avx2(_))
    }

    pub fn run<K: Kernel>(self, kernel: K) -> K::Output {
        // SAFETY: each value proves that the processor has the features that its function is compiled for.
        unsafe {
            match self {
                Self::Avx512(simd) => run_avx512(simd, kernel),
                Self::Avx2Vnni(simd) => run_avx2_vnni(simd, kernel),
                Self::Avx2(simd) => run_avx2(simd, kernel),
            }
        }
    }
}

#[target_feature(enable = "avx512f,avx512bw,avx512vnni")]
fn run_avx512<K: Kernel>(simd: Avx512, kernel: K) -> K::Output {
    kernel.run(simd)
}

#[target_feature(enable = "avx2,fma,avxvnni")]
fn run_avx2_vnni<K: Kernel>(simd: Avx2<true>, kernel: K) -> K::Output {
    kernel.run(simd)
}

#[target_feature(enable = "avx2,fma")]
fn run_avx2<K: Kernel>(simd: Avx2<false>, kernel: K) -> K::Output {
    kernel.run(simd)
}
