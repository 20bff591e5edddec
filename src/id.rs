//! Typed ids. Whatever outlives one call holds these, and looks names up when it shows them.

use std::fmt;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident($number:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $number);

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }
    )*};
}

ids! {
    /// A gallery. It is never reused, so it tells a gallery from an earlier one of the same name.
    GalleryId(i64);
    /// An enrolled person. It is never reused, and its number is their class in the recognizer.
    SubjectId(i64);
    /// A stored face: one of a subject's samples, or one of their corrections.
    SampleId(i64);
    /// A visit. It is unique across replicas and restarts, and later visits have higher ones.
    VisitId(i64);
    /// A track. Each stream counts its own from 1.
    TrackId(u64);
}

impl SampleId {
    /// The range that holds every sample's id.
    pub const ALL: std::ops::RangeInclusive<Self> = Self(0)..=Self(i64::MAX);
}
