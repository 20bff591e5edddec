use futures_util::StreamExt;
use tonic::Request;

use super::cameras::camera;
use super::{Api, Replies, Reply, convert, open, reply};
use crate::events::{FeedItem, Kind};
use crate::proto::events_service_server::EventsService;
use crate::proto::{
    self, EventKind, ListCamerasRequest, ListCamerasResponse, WatchEventsRequest, WatchEventsResponse,
};
use crate::service::events::WatchItem;
use crate::service::usage;

#[tonic::async_trait]
impl EventsService for Api {
    type WatchEventsStream = Replies<WatchEventsResponse>;

    async fn watch_events(&self, request: Request<WatchEventsRequest>) -> Reply<Self::WatchEventsStream> {
        let (caller, request) = open(request)?;
        let WatchEventsRequest { gallery, camera, cursor, heartbeat } = request;
        let events = self.service.events.watch(&caller, &gallery, &camera, &cursor, heartbeat)?;
        let responses = events.map(|item| {
            let (event, cursor, missed) = match item? {
                WatchItem::Position { cursor, missed } => (None, cursor, missed),
                WatchItem::Event(item) => (Some(event(&item)), item.cursor, item.missed),
            };
            Ok(WatchEventsResponse { event, cursor: cursor.to_string(), missed })
        });
        reply(responses.boxed())
    }

    async fn list_events(
        &self,
        request: Request<proto::ListEventsRequest>,
    ) -> Reply<proto::ListEventsResponse> {
        let (caller, request) = open(request)?;
        let latest = self.service.events.list(&caller, &request.gallery, &request.camera, &request.cursor)?;
        reply(proto::ListEventsResponse {
            events: latest.items.iter().map(event).collect(),
            cursor: latest.cursor.to_string(),
            missed: latest.missed,
        })
    }

    async fn list_cameras(&self, request: Request<ListCamerasRequest>) -> Reply<ListCamerasResponse> {
        let (caller, request) = open(request)?;
        let (cameras, galleries) = self.service.cameras.list(&caller, &request.gallery, &request.previews)?;
        reply(ListCamerasResponse {
            cameras: cameras.iter().map(|report| camera(report, &galleries)).collect(),
        })
    }

    async fn get_usage(&self, request: Request<proto::GetUsageRequest>) -> Reply<proto::GetUsageResponse> {
        let (cpu, resident_bytes) = usage(&open(request)?.0)?;
        reply(proto::GetUsageResponse { cpu_seconds: cpu.as_secs_f64(), resident_bytes })
    }
}

fn event(item: &FeedItem) -> proto::Event {
    let FeedItem { event, subject, previous_name, pictured_name, .. } = item;
    let kind = match event.kind {
        Kind::Appeared => EventKind::Appeared,
        Kind::Identified => EventKind::Identified,
        Kind::Unknown => EventKind::Unknown,
        Kind::Corrected => EventKind::Corrected,
        Kind::Spoof => EventKind::Spoof,
        Kind::Left => EventKind::Left,
        Kind::CameraConnected => EventKind::CameraConnected,
        Kind::CameraDisconnected => EventKind::CameraDisconnected,
    };
    proto::Event {
        kind: kind.into(),
        time: Some(event.time.into()),
        gallery: event.gallery.to_string(),
        camera: event.camera.to_string(),
        track: convert::track(event.track),
        subject: convert::text(subject.as_ref().map(|(name, _)| name)),
        score: subject.as_ref().map_or(0.0, |&(_, score)| score),
        visit_id: event.visit.map_or(0, |visit| visit.id.0),
        external_id: convert::text(item.external_id.as_ref()),
        subject_id: item.subject_id().map_or(0, |id| id.0),
        live: event.live,
        picture_url: item.picture_url.clone().unwrap_or_default(),
        repeat: event.repeat,
        previous_subject: convert::text(previous_name.as_ref()),
        liveness: convert::liveness(event.liveness),
        pictured_subject: convert::text(pictured_name.as_ref()),
    }
}
