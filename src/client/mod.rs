//! The daemon's client, and what it needs to stream frames.

pub mod annotate;
mod channel;
pub mod load;
pub mod replay;
pub mod throttle;
mod video_writer;

use std::time::Duration;

pub use channel::{Channel, TlsFiles};
use tonic::metadata::{Ascii, MetadataValue};
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::{Request, Status};

use crate::ingest::{self, FrameContent, FrameError, SourceFrame};
use crate::proto::access_service_client::AccessServiceClient;
use crate::proto::backup_service_client::BackupServiceClient;
use crate::proto::camera_service_client::CameraServiceClient;
use crate::proto::events_service_client::EventsServiceClient;
use crate::proto::gallery_service_client::GalleryServiceClient;
use crate::proto::history_service_client::HistoryServiceClient;
use crate::proto::recognition_service_client::RecognitionServiceClient;
use crate::proto::sightings_service_client::SightingsServiceClient;
use crate::proto::{self, LARGEST_UPLOAD};
use crate::tls::TlsError;
use crate::vision::video::{AccessUnit, Codec};

/// A channel whose every request carries a token.
pub type Transport = InterceptedService<Channel, Bearer>;

/// A connection to the daemon. Clones share it, and it reconnects by itself for the next call.
#[derive(Clone)]
pub struct Client(Transport);

/// Adds the token to each request.
#[derive(Clone)]
pub struct Bearer(MetadataValue<Ascii>);

/// The client cannot be set up.
#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("the daemon's address must look like http://HOST:PORT or https://HOST:PORT")]
    Address,
    #[error("the token holds characters that no token has")]
    Token,
    #[error(transparent)]
    TlsFile(#[from] TlsError),
    #[error("cannot set up TLS")]
    Tls(#[source] tonic::transport::Error),
}

impl Client {
    /// A client of the daemon at `server`, which connects when first used.
    pub fn new(server: &str, token: &str, tls: TlsFiles) -> Result<Self, ClientError> {
        let channel = Channel::new(server, tls)?;
        let mut bearer: MetadataValue<Ascii> =
            format!("Bearer {}", token.trim()).parse().or(Err(ClientError::Token))?;
        bearer.set_sensitive(true);
        Ok(Self(InterceptedService::new(channel, Bearer(bearer))))
    }

    /// The channel itself, for calls that have no stub here.
    pub fn transport(&self) -> Transport {
        self.0.clone()
    }

    /// Streams and stills.
    pub fn recognition(&self) -> RecognitionServiceClient<Transport> {
        RecognitionServiceClient::new(self.transport())
    }

    /// Galleries, subjects and samples.
    pub fn gallery(&self) -> GalleryServiceClient<Transport> {
        GalleryServiceClient::new(self.transport()).max_decoding_message_size(LARGEST_UPLOAD)
    }

    /// Events and cameras.
    pub fn events(&self) -> EventsServiceClient<Transport> {
        EventsServiceClient::new(self.transport()).max_decoding_message_size(LARGEST_UPLOAD)
    }

    /// The cameras that the daemon runs itself.
    pub fn cameras(&self) -> CameraServiceClient<Transport> {
        CameraServiceClient::new(self.transport()).max_decoding_message_size(LARGEST_UPLOAD)
    }

    /// Visits.
    pub fn history(&self) -> HistoryServiceClient<Transport> {
        HistoryServiceClient::new(self.transport()).max_decoding_message_size(LARGEST_UPLOAD)
    }

    /// Sightings.
    pub fn sightings(&self) -> SightingsServiceClient<Transport> {
        SightingsServiceClient::new(self.transport()).max_decoding_message_size(LARGEST_UPLOAD)
    }

    /// Tokens, sessions and the audit log.
    pub fn access(&self) -> AccessServiceClient<Transport> {
        AccessServiceClient::new(self.transport()).max_decoding_message_size(LARGEST_UPLOAD)
    }

    /// Backup and restore.
    pub fn backup(&self) -> BackupServiceClient<Transport> {
        BackupServiceClient::new(self.transport())
    }
}

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        request.metadata_mut().insert("authorization", self.0.clone());
        Ok(request)
    }
}

impl proto::Image {
    /// An image file's bytes, as they are.
    pub fn encoded(bytes: impl Into<bytes::Bytes>) -> Self {
        Self { content: Some(proto::image::Content::Encoded(bytes.into())) }
    }
}

impl proto::Frame {
    /// A source's frame, with bare pixels compressed for the journey.
    pub fn from_source(id: u64, SourceFrame { time, content }: SourceFrame) -> Result<Self, FrameError> {
        match content {
            FrameContent::Image(source) => Ok(Self::encoded(id, time, ingest::to_image_file(source)?)),
            FrameContent::Video(AccessUnit { codec, data, key_frame, after_gap }) => {
                let codec = match codec {
                    Codec::H264 => proto::Codec::H264,
                    Codec::H265 => proto::Codec::H265,
                };
                let unit = proto::AccessUnit { codec: codec.into(), data, key_frame, after_gap };
                let content = Some(proto::frame::Content::Video(unit));
                Ok(Self { id, timestamp_micros: Some(time.as_micros() as u64), content })
            }
            FrameContent::Invalid(error) => Err(error),
        }
    }

    /// A frame that is an image file's bytes.
    pub fn encoded(id: u64, time: Duration, bytes: impl Into<bytes::Bytes>) -> Self {
        let content = proto::frame::Content::Image(proto::Image::encoded(bytes));
        Self { id, timestamp_micros: Some(time.as_micros() as u64), content: Some(content) }
    }
}

impl From<proto::Frame> for proto::RecognizeRequest {
    fn from(frame: proto::Frame) -> Self {
        Self { message: Some(proto::recognize_request::Message::Frame(frame)) }
    }
}

impl From<proto::StreamSetup> for proto::RecognizeRequest {
    fn from(setup: proto::StreamSetup) -> Self {
        Self { message: Some(proto::recognize_request::Message::Setup(setup)) }
    }
}
