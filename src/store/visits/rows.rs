//! The stored records of the history. Like those of [`crate::store::rows`], they are a backup's records too.

/// What a visit's face was found to be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// An enrolled person.
    Known,
    /// Nobody who is enrolled, as far as could be told.
    Unknown,
    /// A picture that was held up to the camera.
    Spoof,
}

impl Outcome {
    /// Every outcome.
    pub const ALL: [Self; 3] = [Self::Known, Self::Unknown, Self::Spoof];

    /// The stored name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Known => "known",
            Self::Unknown => "unknown",
            Self::Spoof => "spoof",
        }
    }
}

/// A visit, less its face. The migration that made the table describes each field.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Visit {
    #[prost(int64, tag = 1)]
    pub id: i64,
    #[prost(int64, tag = 2)]
    pub gallery_id: i64,
    #[prost(string, tag = 3)]
    pub camera: String,
    #[prost(int64, tag = 4)]
    pub track: i64,
    #[prost(bool, tag = 5)]
    pub live: bool,
    #[prost(int64, tag = 6)]
    pub started: i64,
    #[prost(int64, tag = 7)]
    pub ended: i64,
    #[prost(int64, optional, tag = 8)]
    pub subject_id: Option<i64>,
    #[prost(int64, optional, tag = 9)]
    pub linked_id: Option<i64>,
    #[prost(bool, tag = 10)]
    pub named: bool,
    #[prost(bool, tag = 11)]
    pub confirmed: bool,
    #[prost(int64, tag = 12)]
    pub group_id: i64,
    /// Empty if it was not checked.
    #[prost(string, tag = 13)]
    pub liveness: String,
    #[prost(int64, tag = 14)]
    pub pictured: i64,
    #[prost(float, tag = 15)]
    pub quality: f32,
    #[prost(string, tag = 16)]
    pub model: String,
    #[prost(int64, tag = 17)]
    pub bytes: i64,
    #[prost(bytes = "vec", tag = 18)]
    pub link_key: Vec<u8>,
}

impl Visit {
    /// What its face was found to be.
    pub fn outcome(&self) -> Outcome {
        match self.subject_id {
            Some(_) => Outcome::Known,
            None if self.liveness == Outcome::Spoof.name() => Outcome::Spoof,
            None => Outcome::Unknown,
        }
    }

    /// Whether its fields agree with each other.
    pub fn is_intact(&self) -> bool {
        let name_is_linked = self.subject_id.is_none_or(|id| self.named && self.linked_id == Some(id));
        self.id > 0
            && (0..=self.ended).contains(&self.started)
            && (0..=i64::from(u32::MAX)).contains(&self.bytes)
            && name_is_linked
    }
}

/// The best look at a visit's face.
#[derive(Clone, PartialEq, prost::Message)]
pub struct VisitFace {
    #[prost(int64, tag = 1)]
    pub visit_id: i64,
    /// Empty if the crop could not be read when the gallery moved to another model.
    #[prost(float, repeated, tag = 2)]
    pub features: Vec<f32>,
    /// As in [`crate::store::rows::Crop`].
    #[prost(float, repeated, tag = 3)]
    pub geometry: Vec<f32>,
    #[prost(bytes = "vec", tag = 4)]
    pub image: Vec<u8>,
}

/// How long a gallery keeps its visits, where that is not the default.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Retention {
    #[prost(int64, tag = 1)]
    pub gallery_id: i64,
    /// The gallery is from before visits were stored.
    #[prost(bool, tag = 2)]
    pub upgraded: bool,
    /// In microseconds.
    #[prost(int64, optional, tag = 3)]
    pub max_age: Option<i64>,
    #[prost(int64, optional, tag = 4)]
    pub max_bytes: Option<i64>,
}
