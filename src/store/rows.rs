//! The stored records. They are also the records of a backup file, so a released tag never
//! changes its meaning. Times are microseconds since 1970, and ids are plain numbers here.

use std::collections::BTreeMap;
use std::time::SystemTime;

use ndarray::ArrayView1;

use super::visits::{Retention, Visit, VisitFace};

/// The present moment, as stored.
pub fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as i64
}

/// A gallery.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Gallery {
    #[prost(int64, tag = 1)]
    pub id: i64,
    #[prost(string, tag = 2)]
    pub name: String,
    #[prost(string, tag = 3)]
    pub extractor: String,
    /// The share of strangers that it may name, if that is not the daemon's.
    #[prost(double, optional, tag = 4)]
    pub stranger_rate: Option<f64>,
    /// With its name, this tells it from any other gallery on any site. The default gallery has none.
    #[prost(int64, optional, tag = 5)]
    pub created: Option<i64>,
}

/// An enrolled person.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Subject {
    #[prost(int64, tag = 1)]
    pub id: i64,
    #[prost(int64, tag = 2)]
    pub gallery_id: i64,
    #[prost(int64, tag = 3)]
    pub created: i64,
    #[prost(string, tag = 4)]
    pub name: String,
    /// What their organisation knows them by. It is unique in the gallery.
    #[prost(string, optional, tag = 5)]
    pub external_id: Option<String>,
    #[prost(btree_map = "string, string", tag = 6)]
    pub metadata: BTreeMap<String, String>,
    /// When they are erased.
    #[prost(int64, optional, tag = 7)]
    pub expires: Option<i64>,
}

/// One face that is stored for a subject: a sample, a correction, or a sample that a correction set aside.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Sample {
    #[prost(int64, tag = 1)]
    pub id: i64,
    #[prost(int64, tag = 2)]
    pub subject_id: i64,
    #[prost(int64, tag = 3)]
    pub created: i64,
    /// An admin said that this face is *not* the subject.
    #[prost(bool, tag = 4)]
    pub rejected: bool,
    #[prost(float, tag = 5)]
    pub quality: f32,
    /// What computed the features. Those of different models are never compared.
    #[prost(string, tag = 6)]
    pub model: String,
    #[prost(float, repeated, tag = 7)]
    pub features: Vec<f32>,
    /// For a rejected face that used to be a sample, the correction that took it out.
    #[prost(int64, optional, tag = 8)]
    pub set_aside_by: Option<i64>,
}

impl Sample {
    /// False if its crop could not be read when the gallery moved to another model.
    pub fn has_features(&self) -> bool {
        !self.features.is_empty()
    }

    /// Whether the features, if any, have unit length, as every extractor leaves them.
    pub fn is_intact(&self) -> bool {
        let features = ArrayView1::from(&self.features);
        !self.has_features() || (features.dot(&features) - 1.0).abs() < 1e-3
    }
}

/// The picture from which any model can compute a sample's features again.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Crop {
    #[prost(int64, tag = 1)]
    pub sample_id: i64,
    /// The face's x, y, width and height, five landmarks as x and y, and the detector's confidence.
    #[prost(float, repeated, tag = 2)]
    pub geometry: Vec<f32>,
    #[prost(bytes = "vec", tag = 3)]
    pub image: Vec<u8>,
}

/// A token. A revoked one is kept, so that restoring an older backup cannot revive it.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Token {
    #[prost(string, tag = 1)]
    pub hash: String,
    #[prost(string, tag = 2)]
    pub name: String,
    #[prost(string, tag = 3)]
    pub role: String,
    /// The name of the one gallery that it is limited to. Empty for all galleries.
    #[prost(string, tag = 4)]
    pub gallery: String,
    #[prost(string, repeated, tag = 5)]
    pub cameras: Vec<String>,
    #[prost(int64, tag = 6)]
    pub created: i64,
    #[prost(bool, tag = 7)]
    pub revoked: bool,
    /// The id of that gallery. A limited token that has none opens nothing.
    #[prost(int64, optional, tag = 8)]
    pub gallery_id: Option<i64>,
    /// When it stops working.
    #[prost(int64, optional, tag = 9)]
    pub expires: Option<i64>,
}

/// A camera that the daemon runs itself.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Camera {
    /// Its id, which is unique on the site.
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(int64, tag = 2)]
    pub gallery_id: i64,
    /// When it was added or last changed.
    #[prost(int64, tag = 3)]
    pub changed: i64,
    /// A device, or a URL with its password.
    #[prost(string, tag = 4)]
    pub source: String,
    /// A JSON object of its other settings.
    #[prost(string, tag = 5)]
    pub settings: String,
}

/// The record of one change. It holds no subject's name.
#[derive(Clone, PartialEq, prost::Message)]
pub struct AuditEntry {
    #[prost(int64, tag = 1)]
    pub time: i64,
    /// Random.
    #[prost(int64, tag = 2)]
    pub id: i64,
    #[prost(string, tag = 3)]
    pub actor: String,
    #[prost(string, tag = 4)]
    pub action: String,
    /// The gallery, token or camera that was changed.
    #[prost(string, tag = 5)]
    pub target: String,
    /// The subject that was changed, if one was.
    #[prost(int64, optional, tag = 6)]
    pub subject_id: Option<i64>,
    /// A hash of the caller's idempotency key, or empty.
    #[prost(string, tag = 7)]
    pub request_key: String,
    /// For a merge, the subject who became part of the other.
    #[prost(int64, optional, tag = 8)]
    pub merged_id: Option<i64>,
}

/// A record of any kind.
#[derive(Clone, PartialEq, prost::Oneof)]
pub enum Record {
    #[prost(message, tag = 1)]
    Gallery(Gallery),
    #[prost(message, tag = 2)]
    Subject(Subject),
    #[prost(message, tag = 3)]
    Sample(Sample),
    #[prost(message, tag = 4)]
    Crop(Crop),
    #[prost(message, tag = 5)]
    Token(Token),
    #[prost(message, tag = 6)]
    Audit(AuditEntry),
    #[prost(message, tag = 7)]
    Retention(Retention),
    #[prost(message, tag = 8)]
    Visit(Visit),
    #[prost(message, tag = 9)]
    VisitFace(VisitFace),
    #[prost(message, tag = 10)]
    Camera(Camera),
}

impl Record {
    /// The gallery, subject or sample id that it uses up, if any.
    pub fn id(&self) -> Option<i64> {
        match self {
            Self::Gallery(row) => Some(row.id),
            Self::Subject(row) => Some(row.id),
            Self::Sample(row) => Some(row.id),
            Self::Audit(row) => row.subject_id.max(row.merged_id),
            Self::Crop(_) | Self::Token(_) | Self::Retention(_) | Self::Camera(_) => None,
            Self::Visit(_) | Self::VisitFace(_) => None,
        }
    }
}

/// A subject with its samples, oldest first.
#[derive(Clone)]
pub struct Person {
    pub subject: Subject,
    pub samples: Vec<Sample>,
}
