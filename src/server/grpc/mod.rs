//! The gRPC services. Each handler converts, calls one operation and converts back.

mod access;
mod backup;
mod cameras;
mod convert;
mod events;
mod gallery;
mod history;
mod recognition;
mod sightings;

use std::sync::Arc;

use axum::Router;
use futures_util::stream::BoxStream;
use prost::Message;
use tonic::service::Routes;
use tonic::{Request, Response, Status};
use tonic_health::pb::health_server::HealthServer;
use tonic_health::server::{HealthReporter, HealthService};

use super::gate;
use super::uploads::{LARGE_REQUESTS, UploadPolicy};
use crate::access::Caller;
use crate::proto::DESCRIPTORS;
use crate::proto::access_service_server::AccessServiceServer;
use crate::proto::backup_service_server::BackupServiceServer;
use crate::proto::camera_service_server::CameraServiceServer;
use crate::proto::events_service_server::EventsServiceServer;
use crate::proto::gallery_service_server::{self, GalleryServiceServer};
use crate::proto::history_service_server::{self, HistoryServiceServer};
use crate::proto::recognition_service_server::RecognitionServiceServer;
use crate::proto::sightings_service_server::SightingsServiceServer;
use crate::service::{Error, Service};

/// The largest request to a service that needs no token.
const LARGEST_OPEN_REQUEST: usize = 4 << 10;

type Reply<T> = Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, Result<T, Status>>;

#[derive(Clone)]
struct Api {
    service: Arc<Service>,
    http_port: u16,
}

/// Every gRPC route, behind the gate.
pub fn routes(service: &Arc<Service>, http_port: u16) -> (Router, HealthReporter) {
    let api = Api { service: service.clone(), http_port };
    let health = HealthReporter::new();
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let valid = "the descriptors are valid";
    let recognition = |limit| RecognitionServiceServer::new(api.clone()).max_decoding_message_size(limit);
    let gallery = |limit| GalleryServiceServer::new(api.clone()).max_decoding_message_size(limit);
    let history = |limit| HistoryServiceServer::new(api.clone()).max_decoding_message_size(limit);
    let ordinary = UploadPolicy::ORDINARY.max_message_size;
    let mut router = Routes::new(recognition(ordinary))
        .add_service(gallery(ordinary))
        .add_service(history(ordinary))
        .add_service(EventsServiceServer::new(api.clone()).max_decoding_message_size(ordinary))
        .add_service(CameraServiceServer::new(api.clone()).max_decoding_message_size(ordinary))
        .add_service(SightingsServiceServer::new(api.clone()).max_decoding_message_size(ordinary))
        .add_service(AccessServiceServer::new(api.clone()).max_decoding_message_size(ordinary))
        .add_service(BackupServiceServer::new(api.clone()).max_decoding_message_size(ordinary))
        .add_service(
            HealthServer::new(HealthService::from_health_reporter(health.clone()))
                .max_decoding_message_size(LARGEST_OPEN_REQUEST),
        )
        .add_service(reflection().build_v1().expect(valid).max_decoding_message_size(LARGEST_OPEN_REQUEST))
        .add_service(
            reflection().build_v1alpha().expect(valid).max_decoding_message_size(LARGEST_OPEN_REQUEST),
        )
        .into_axum_router();
    for (path, UploadPolicy { max_message_size, .. }) in LARGE_REQUESTS {
        router = if path.contains(gallery_service_server::SERVICE_NAME) {
            router.route_service(path, gallery(max_message_size))
        } else if path.contains(history_service_server::SERVICE_NAME) {
            router.route_service(path, history(max_message_size))
        } else {
            router.route_service(path, recognition(max_message_size))
        };
    }
    (router.layer(axum::middleware::from_fn_with_state(service.clone(), gate::admit)), health)
}

/// The full names of the API's services.
pub fn service_names() -> Vec<String> {
    let files = prost_types::FileDescriptorSet::decode(DESCRIPTORS).expect("the descriptors are valid").file;
    let names = |file: &prost_types::FileDescriptorProto| -> Vec<_> {
        file.service.iter().map(|service| format!("{}.{}", file.package(), service.name())).collect()
    };
    files.iter().flat_map(names).collect()
}

/// Splits a request into its caller, whom the gate authenticated, and its message.
fn open<T>(request: Request<T>) -> Result<(Caller, T), Error> {
    let (_, mut extensions, message) = request.into_parts();
    Ok((extensions.remove().ok_or(Error::NoToken)?, message))
}

fn reply<T>(message: T) -> Reply<T> {
    Ok(Response::new(message))
}
