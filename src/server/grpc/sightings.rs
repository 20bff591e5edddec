use tonic::Request;

use super::{Api, Reply, convert, open, reply};
use crate::id::SightingId;
use crate::proto::sightings_service_server::SightingsService;
use crate::proto::{
    self, EnrollSightingsRequest, EnrollSightingsResponse, ListSightingsRequest, ListSightingsResponse,
    RejectSightingRequest, RejectSightingResponse,
};
use crate::service::sightings::{ListedSighting, SightingGroup};

#[tonic::async_trait]
impl SightingsService for Api {
    async fn list_sightings(&self, request: Request<ListSightingsRequest>) -> Reply<ListSightingsResponse> {
        let (caller, ListSightingsRequest { gallery, crops, sighting_ids }) = open(request)?;
        let groups = self.service.sightings.list(&caller, &gallery, ids(sighting_ids), crops).await?;
        let group = |group: &SightingGroup| proto::SightingGroup {
            subject: convert::text(group.subject.as_ref()),
            sightings: group.sightings.iter().map(sighting).collect(),
        };
        reply(ListSightingsResponse {
            enabled: groups.is_some(),
            groups: groups.iter().flatten().map(group).collect(),
        })
    }

    async fn enroll_sightings(
        &self,
        request: Request<EnrollSightingsRequest>,
    ) -> Reply<EnrollSightingsResponse> {
        let (caller, EnrollSightingsRequest { gallery, subject, sighting_ids, force }) = open(request)?;
        let enrolled =
            self.service.sightings.enroll(&caller, &gallery, &subject, &ids(sighting_ids), force).await?;
        let (subject, verdicts) = convert::enrolled(enrolled);
        reply(EnrollSightingsResponse { subject, verdicts })
    }

    async fn reject_sighting(
        &self,
        request: Request<RejectSightingRequest>,
    ) -> Reply<RejectSightingResponse> {
        let (caller, request) = open(request)?;
        let id = SightingId(request.sighting_id);
        let correction =
            self.service.sightings.reject(&caller, &request.gallery, id, &request.subject).await?;
        reply(RejectSightingResponse { correction: correction.map(convert::correction) })
    }
}

fn ids(numbers: Vec<i64>) -> Vec<SightingId> {
    numbers.into_iter().map(SightingId).collect()
}

fn sighting(ListedSighting { sighting, with_crop }: &ListedSighting) -> proto::Sighting {
    proto::Sighting {
        id: sighting.id.0,
        camera: sighting.camera.to_string(),
        track: sighting.portrait.track.0,
        time: Some(sighting.time.into()),
        quality: sighting.portrait.quality.score,
        liveness: convert::liveness(sighting.liveness),
        crop: if *with_crop { sighting.portrait.crop.image.clone().into() } else { Default::default() },
    }
}
