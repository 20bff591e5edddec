//! The routes that ask about photos.

use axum::Json;
use ndarray::Array1;
use serde_json::{Value, json};

use super::Answer;
use super::call::Call;
use super::failure::{Failure, Kind};
use crate::access::Permission;
use crate::pipeline::Face;
use crate::pipeline::still::Selection;
use crate::service::enroll::EnrollOutcome;
use crate::service::recognition::{Identification, Still};
use crate::service::{BadRequest, Error, SubjectRef};
use crate::vision::{Detection, Source};

/// The least similarity of a match, and the most of anything else. Clients set their own thresholds between
/// these, so that whatever they choose, they name just the faces that the daemon names.
const LEAST_FOR_MATCH: f32 = 0.95;
const MOST_FOR_OTHERS: f32 = 0.49;
/// Similarity moves `e` times nearer to 1, or to 0, with each this many steps of score from the threshold.
const STEPS_PER_FOLD: f32 = 4.0;

/// What the parameters ask to be shown.
struct View {
    limit: usize,
    least_confidence: f32,
    landmarks: bool,
    embeddings: bool,
    status: bool,
}

impl View {
    fn of(call: &Call) -> Result<Self, Failure> {
        // Double Take sends `undefined` when no plug-ins are set.
        let plugins = call.text("face_plugins").unwrap_or_default().split(',').map(str::trim);
        let plugins = Vec::from_iter(plugins.filter(|name| !["", "undefined", "null"].contains(name)));
        if let Some(name) = plugins.iter().find(|name| !["landmarks", "calculator"].contains(name)) {
            let message =
                format!("rlrc has no `{name:.40}` plug-in: `face_plugins` may hold landmarks and calculator");
            return Err(Failure::new(Kind::BadArgument, message));
        }
        Ok(Self {
            limit: Some(call.value("limit", 0)?).filter(|&limit| limit > 0).unwrap_or(usize::MAX),
            least_confidence: call.value("det_prob_threshold", 0.0)?,
            landmarks: plugins.contains(&"landmarks"),
            embeddings: plugins.contains(&"calculator"),
            status: call.value("status", false)?,
        })
    }

    fn still(&self, photo: Source) -> Still {
        Still {
            image: Ok(photo),
            selection: Selection::All,
            liveness: None,
            embeddings: self.embeddings,
            preview: false,
        }
    }

    fn face(&self, face: &Detection, embedding: Option<&Array1<f32>>) -> Value {
        let [[x_min, y_min], [x_max, y_max]] = face.bounds.corners().map(whole_pixels);
        let area = json!({ "probability": face.confidence, "x_min": x_min, "y_min": y_min, "x_max": x_max, "y_max": y_max });
        let mut shown = json!({ "box": area });
        if self.landmarks {
            shown["landmarks"] = json!(face.landmarks.map(whole_pixels));
        }
        if let Some(embedding) = embedding.filter(|_| self.embeddings) {
            shown["embedding"] = json!(embedding.to_vec());
        }
        if self.status {
            shown["execution_time"] = json!({});
        }
        shown
    }

    /// Those of `faces` that are wanted. It is an error if there are none.
    fn chosen<'a>(&self, faces: impl Iterator<Item = (&'a Detection, Value)>) -> Result<Vec<Value>, Failure> {
        let wanted = faces.filter(|(face, _)| face.confidence >= self.least_confidence).take(self.limit);
        let shown = Vec::from_iter(wanted.map(|(_, shown)| shown));
        if shown.is_empty() { Err(BadRequest::Picture(EnrollOutcome::NoFace).into()) } else { Ok(shown) }
    }

    /// The answer for judged faces, each with the field that `verdict` gives it.
    fn judged(&self, found: &Identification, verdict: impl Fn(&Face) -> (&'static str, Value)) -> Answer {
        let faces = found.faces.faces.iter().enumerate().map(|(index, face)| {
            let (mut shown, (key, value)) =
                (self.face(&face.detection, found.embeddings.get(index)), verdict(face));
            shown[key] = value;
            (&face.detection, shown)
        });
        Ok(Json(self.with_status(json!({ "result": self.chosen(faces)? }))))
    }

    fn with_status(&self, mut object: Value) -> Value {
        if self.status {
            let version = concat!("rlrc ", env!("CARGO_PKG_VERSION"));
            object["plugins_versions"] = json!({ "detector": version, "calculator": version });
        }
        object
    }
}

/// A face has one subject at most, whatever `prediction_count` asks, since only one can be named.
pub async fn recognize(mut call: Call) -> Answer {
    let [photo] = call.photos(Permission::Identify, ["file"]).await?;
    let view = View::of(&call)?;
    let found = call.service.recognition.identify(&call.caller, &call.gallery, view.still(photo)).await?;
    let recognizer = found.gallery.recognizer().map_err(Error::from)?;
    view.judged(&found, |face| {
        let named = face.verdict.known().and_then(|matched| {
            let similarity = similarity(true, (matched.score - recognizer.threshold()) / recognizer.step());
            Some(json!({ "subject": &*found.gallery.subject(matched.subject)?.name, "similarity": similarity }))
        });
        ("subjects", Value::from_iter(named))
    })
}

/// Compares each face with the person who has the sample, as all of their samples show them.
pub async fn verify(mut call: Call) -> Answer {
    let [photo] = call.photos(Permission::View, ["file"]).await?;
    let (view, Call { service, caller, gallery, .. }) = (View::of(&call)?, &call);
    let owner = service.people.owner_of(caller, Permission::View, gallery, call.sample()?).await?;
    let found = service
        .recognition
        .verify(caller, gallery, SubjectRef::with_id(owner.id), view.still(photo), false)
        .await?;
    let recognizer = found.gallery.recognizer().map_err(Error::from)?;
    view.judged(&found, |face| {
        let steps = (face.candidates[0].score - recognizer.claim_threshold()) / recognizer.step();
        ("similarity", similarity(face.verdict.known().is_some(), steps).into())
    })
}

pub async fn detect(mut call: Call) -> Answer {
    let [photo] = call.photos(Permission::Identify, ["file"]).await?;
    let view = View::of(&call)?;
    let found = call.service.recognition.detect(&call.caller, &call.gallery, view.still(photo)).await?;
    let faces = found
        .faces
        .iter()
        .enumerate()
        .map(|(index, face)| (face, view.face(face, found.embeddings.get(index))));
    Ok(Json(view.with_status(json!({ "result": view.chosen(faces)? }))))
}

pub async fn compare(mut call: Call) -> Answer {
    let photos = call.photos(Permission::Identify, ["source_image", "target_image"]).await?;
    let view = View::of(&call)?;
    let stills = photos.map(|photo| view.still(photo));
    let found = call.service.recognition.compare(&call.caller, &call.gallery, stills, false).await?;
    let matches = found.others.iter().map(|other| {
        let mut shown = view.face(&other.face.detection, Some(&other.face.look.features));
        shown["similarity"] = similarity(other.accepted, (other.score - found.threshold) / found.step).into();
        (&other.face.detection, shown)
    });
    let source = view.face(&found.first.detection, Some(&found.first.look.features));
    let result =
        view.with_status(json!({ "source_image_face": source, "face_matches": view.chosen(matches)? }));
    Ok(Json(json!({ "result": [result] })))
}

/// The similarity of a face whose score is `steps` above the threshold, to five decimals. The verdict decides
/// which side of the gap it is on, and the score only its place there.
fn similarity(is_match: bool, steps: f32) -> f64 {
    let similarity = if is_match {
        1.0 - (1.0 - LEAST_FOR_MATCH) * (-steps.max(0.0) / STEPS_PER_FOLD).exp()
    } else {
        MOST_FOR_OTHERS * (steps.min(0.0) / STEPS_PER_FOLD).exp()
    };
    (f64::from(similarity) * 1e5).round() / 1e5
}

fn whole_pixels(point: [f32; 2]) -> [i32; 2] {
    point.map(|at| at.round() as i32)
}
