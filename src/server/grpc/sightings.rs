use tonic::Request;

use super::convert::subject_of;
use super::history::{ids, liveness};
use super::{Api, Reply, convert, open, reply};
use crate::id::VisitId;
use crate::proto::sightings_service_server::SightingsService;
use crate::proto::{
    self, EnrollSightingsRequest, EnrollSightingsResponse, ListSightingsRequest, ListSightingsResponse,
    RejectSightingRequest, RejectSightingResponse,
};
use crate::service::history::ListedVisit;

#[tonic::async_trait]
impl SightingsService for Api {
    async fn list_sightings(&self, request: Request<ListSightingsRequest>) -> Reply<ListSightingsResponse> {
        let (caller, ListSightingsRequest { gallery, crops, sighting_ids }) = open(request)?;
        let groups = self.service.sightings.list(&caller, &gallery, ids(sighting_ids), crops).await?;
        let group = |group: Vec<ListedVisit>| proto::SightingGroup {
            subject: convert::text(group[0].subject.as_ref().map(|subject| &subject.name)),
            sightings: group.into_iter().map(sighting).collect(),
        };
        reply(ListSightingsResponse {
            enabled: groups.is_some(),
            groups: groups.into_iter().flatten().map(group).collect(),
        })
    }

    async fn enroll_sightings(
        &self,
        request: Request<EnrollSightingsRequest>,
    ) -> Reply<EnrollSightingsResponse> {
        let (caller, request) = open(request)?;
        let (enrolled, earlier_visit_ids) = self
            .service
            .sightings
            .enroll(
                &caller,
                &request.gallery,
                subject_of!(request),
                &ids(request.sighting_ids),
                request.force,
            )
            .await?;
        let (subject, verdicts) = convert::enrolled(enrolled);
        reply(EnrollSightingsResponse { subject, verdicts, earlier_visit_ids })
    }

    async fn reject_sighting(
        &self,
        request: Request<RejectSightingRequest>,
    ) -> Reply<RejectSightingResponse> {
        let (caller, request) = open(request)?;
        let id = VisitId(request.sighting_id);
        let expected = convert::subject_ref(&request.subject, request.subject_id, "");
        let correction = self.service.sightings.reject(&caller, &request.gallery, id, expected).await?;
        reply(RejectSightingResponse { correction: correction.map(convert::correction) })
    }
}

fn sighting(ListedVisit { row, crop, .. }: ListedVisit) -> proto::Sighting {
    proto::Sighting {
        id: row.id,
        track: row.track as u64,
        time: convert::stored_time(row.pictured),
        quality: row.quality,
        crop: crop.into(),
        liveness: liveness(&row),
        camera: row.camera,
    }
}
