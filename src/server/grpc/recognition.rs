use std::time::Duration;

use futures_util::StreamExt;
use ndarray::Array1;
use tonic::{Request, Streaming};

use super::convert::subject_of;
use super::{Api, Replies, Reply, convert, open, reply};
use crate::gallery::Gallery;
use crate::ingest::{DeliveryMode, FrameContent, FrameError};
use crate::pipeline::still::ExaminedFace;
use crate::pipeline::tracker::TrackerConfig;
use crate::proto::recognition_service_server::RecognitionService;
use crate::proto::{self, LARGEST_FRAME, recognize_request};
use crate::server::status::{frame_error, receive_error};
use crate::service::recognition::{Identification, Still};
use crate::service::stream::{Frame, FrameResult, StreamMessage, StreamSetup, rotation};
use crate::service::{BadRequest, Error};
use crate::vision::Flaw;
use crate::vision::video::{AccessUnit, Codec};

#[tonic::async_trait]
impl RecognitionService for Api {
    type RecognizeStream = Replies<proto::RecognizeResponse>;

    async fn recognize(
        &self,
        request: Request<Streaming<proto::RecognizeRequest>>,
    ) -> Reply<Self::RecognizeStream> {
        let (caller, requests) = open(request)?;
        let messages =
            requests.map(|request| message(request.map_err(|status| receive_error(status, LARGEST_FRAME))?));
        let results = self.service.streams.recognize(&caller, messages)?;
        reply(results.map(|item| Ok(item.map(|(frame, gallery)| result(frame, gallery.as_deref()))?)).boxed())
    }

    async fn identify(&self, request: Request<proto::IdentifyRequest>) -> Reply<proto::IdentifyResponse> {
        let (caller, request) = open(request)?;
        let still = Still {
            image: convert::source(request.image),
            selection: convert::chosen_face(request.face, request.face_index, request.face_box)?,
            liveness: convert::liveness_rule(request.liveness)?,
            embeddings: request.embeddings,
            preview: request.preview,
        };
        let found = self.service.recognition.identify(&caller, &request.gallery, still).await?;
        reply(proto::IdentifyResponse {
            faces: judged_faces(&found),
            threshold: found.threshold.unwrap_or_default(),
            width: found.faces.size.0,
            height: found.faces.size.1,
            preview: found.preview.into(),
        })
    }

    async fn verify(&self, request: Request<proto::VerifyRequest>) -> Reply<proto::VerifyResponse> {
        let (caller, request) = open(request)?;
        let still = Still {
            image: convert::source(request.image),
            selection: convert::chosen_face(request.face, request.face_index, request.face_box)?,
            liveness: convert::liveness_rule(request.liveness)?,
            embeddings: request.embeddings,
            preview: false,
        };
        let found = self
            .service
            .recognition
            .verify(&caller, &request.gallery, subject_of!(request), still, true)
            .await?;
        let face = &found.faces.faces[0];
        reply(proto::VerifyResponse {
            accepted: face.verdict.known().is_some(),
            face: judged_faces(&found).pop(),
        })
    }

    async fn detect(&self, request: Request<proto::DetectRequest>) -> Reply<proto::DetectResponse> {
        let (caller, request) = open(request)?;
        let still = unchecked_still(request.image, request.face, request.embeddings)?;
        let found = self.service.recognition.detect(&caller, &request.gallery, still).await?;
        let faces = with_embeddings(found.faces.iter().map(convert::detection), &found.embeddings);
        reply(proto::DetectResponse { faces, width: found.size.0, height: found.size.1 })
    }

    async fn compare(&self, request: Request<proto::CompareRequest>) -> Reply<proto::CompareResponse> {
        let (caller, proto::CompareRequest { gallery, first, second, face, embeddings }) = open(request)?;
        let stills = [unchecked_still(first, face, embeddings)?, unchecked_still(second, face, embeddings)?];
        let found = self.service.recognition.compare(&caller, &gallery, stills, true).await?;
        let shown = |face: &ExaminedFace| proto::Face {
            quality: face.look.quality.score,
            embedding: if embeddings { face.look.features.to_vec() } else { Vec::new() },
            ..convert::detection(&face.detection)
        };
        let second = &found.others[0];
        reply(proto::CompareResponse {
            accepted: second.accepted,
            score: second.score,
            threshold: found.threshold,
            first: Some(shown(&found.first)),
            second: Some(shown(&second.face)),
        })
    }
}

/// The still of a call that has no liveness rule.
fn unchecked_still(image: Option<proto::Image>, face: i32, embeddings: bool) -> Result<Still, Error> {
    Ok(Still {
        image: convert::source(image),
        selection: convert::selection(face)?,
        liveness: None,
        embeddings,
        preview: false,
    })
}

/// The faces of a still, with their names and flaws.
fn judged_faces(found: &Identification) -> Vec<proto::Face> {
    let faces = found.faces.faces.iter().zip(&found.flaws).map(|(face, flaw)| {
        let flaw = match flaw {
            None => proto::Flaw::Unspecified,
            Some(Flaw::TooSmall) => proto::Flaw::TooSmall,
            Some(Flaw::Blurred) => proto::Flaw::Blurred,
            Some(Flaw::TurnedAway) => proto::Flaw::TurnedAway,
        };
        proto::Face { flaw: flaw.into(), ..convert::face(face, Some(&found.gallery)) }
    });
    with_embeddings(faces, &found.embeddings)
}

fn with_embeddings(faces: impl Iterator<Item = proto::Face>, embeddings: &[Array1<f32>]) -> Vec<proto::Face> {
    let mut embeddings = embeddings.iter().map(|features| features.to_vec());
    faces.map(|face| proto::Face { embedding: embeddings.next().unwrap_or_default(), ..face }).collect()
}

fn message(request: proto::RecognizeRequest) -> Result<StreamMessage, Error> {
    match request.message {
        Some(recognize_request::Message::Setup(request)) => setup(request).map(StreamMessage::Setup),
        Some(recognize_request::Message::Frame(request)) => Ok(StreamMessage::Frame(Frame {
            id: request.id,
            time: request.timestamp_micros.map(Duration::from_micros),
            content: content(request.content).unwrap_or_else(FrameContent::Invalid),
        })),
        None => Err(BadRequest::EmptyMessage.into()),
    }
}

fn setup(setup: proto::StreamSetup) -> Result<StreamSetup, Error> {
    Ok(StreamSetup {
        delivery: match convert::known("delivery", setup.delivery)? {
            proto::Delivery::Unspecified | proto::Delivery::Live => DeliveryMode::Live,
            proto::Delivery::Complete => DeliveryMode::Complete,
        },
        rotation: rotation(setup.rotation)?,
        tracker: TrackerConfig {
            every_frame: setup.every_frame,
            min_face: (setup.min_face > 0).then_some(setup.min_face),
            zones: convert::zones(&setup.zones),
            ignore: convert::zones(&setup.ignore),
        },
        liveness: convert::liveness_rule(setup.liveness)?,
        cropped: setup.cropped,
        camera: setup.camera,
        gallery: setup.gallery,
    })
}

fn content(content: Option<proto::frame::Content>) -> Result<FrameContent, FrameError> {
    let unit = match content {
        Some(proto::frame::Content::Video(unit)) => unit,
        Some(proto::frame::Content::Image(image)) => {
            return convert::source(Some(image)).map(FrameContent::Image);
        }
        None => return Err(FrameError::Malformed("the frame holds neither an image nor video")),
    };
    let codec = match unit.codec() {
        proto::Codec::H264 => Codec::H264,
        proto::Codec::H265 => Codec::H265,
        proto::Codec::Unspecified => return Err(FrameError::Malformed("the codec is missing or unknown")),
    };
    Ok(FrameContent::Video(AccessUnit {
        codec,
        // Many units may wait, and each would keep alive the whole buffer that it arrived in.
        data: bytes::Bytes::copy_from_slice(&unit.data),
        key_frame: unit.key_frame,
        after_gap: unit.after_gap,
    }))
}

fn result(
    FrameResult { stamp, dropped, faces, .. }: FrameResult,
    gallery: Option<&Gallery>,
) -> proto::RecognizeResponse {
    let (faces, (width, height), error) = match faces {
        Ok(found) => {
            (found.faces.iter().map(|face| convert::face(face, gallery)).collect(), found.size, None)
        }
        Err(error) => (Vec::new(), (0, 0), Some(frame_error(error))),
    };
    let timestamp_micros = stamp.time.as_micros() as u64;
    proto::RecognizeResponse { frame_id: stamp.id, timestamp_micros, faces, dropped, error, width, height }
}
