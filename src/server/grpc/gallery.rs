use tonic::Request;

use super::{Api, Reply, convert, open, reply};
use crate::gallery::Gallery;
use crate::id::SampleId;
use crate::pipeline::review::Options;
use crate::proto::gallery_service_server::GalleryService;
use crate::proto::{
    self, CreateGalleryRequest, CreateGalleryResponse, CreateSubjectRequest, CreateSubjectResponse,
    DeleteGalleryRequest, DeleteGalleryResponse, DeleteSampleRequest, DeleteSampleResponse,
    DeleteSubjectRequest, DeleteSubjectResponse, EnrollRequest, EnrollResponse, GetSubjectRequest,
    GetSubjectResponse, ListGalleriesRequest, ListGalleriesResponse, ListSamplesRequest, ListSamplesResponse,
    ListSubjectsRequest, ListSubjectsResponse, RefitGalleryRequest, RefitGalleryResponse,
    RenameSubjectRequest, RenameSubjectResponse, Sample,
};
use crate::service::samples::{FaceQuery, ListedSample};

#[tonic::async_trait]
impl GalleryService for Api {
    async fn create_gallery(&self, request: Request<CreateGalleryRequest>) -> Reply<CreateGalleryResponse> {
        let (caller, request) = open(request)?;
        let created = self
            .service
            .galleries
            .create(&caller, &request.gallery, &request.features, request.own_stranger_rate)
            .await?;
        reply(CreateGalleryResponse { gallery: Some(gallery(&created)) })
    }

    async fn list_galleries(&self, request: Request<ListGalleriesRequest>) -> Reply<ListGalleriesResponse> {
        let galleries = self.service.galleries.list(&open(request)?.0)?;
        reply(ListGalleriesResponse {
            galleries: galleries.iter().map(|found| gallery(found)).collect(),
            fallback_network: self.service.galleries.fallbacks.network,
            fallback_detector: self.service.galleries.fallbacks.detector,
        })
    }

    async fn set_stranger_rate(
        &self,
        request: Request<proto::SetStrangerRateRequest>,
    ) -> Reply<proto::SetStrangerRateResponse> {
        let (caller, request) = open(request)?;
        let changed = self
            .service
            .galleries
            .set_stranger_rate(&caller, &request.gallery, request.own_stranger_rate)
            .await?;
        reply(proto::SetStrangerRateResponse { gallery: Some(gallery(&changed)) })
    }

    async fn delete_gallery(&self, request: Request<DeleteGalleryRequest>) -> Reply<DeleteGalleryResponse> {
        let (caller, request) = open(request)?;
        self.service.galleries.delete(&caller, &request.gallery, request.force).await?;
        reply(DeleteGalleryResponse {})
    }

    async fn refit_gallery(&self, request: Request<RefitGalleryRequest>) -> Reply<RefitGalleryResponse> {
        let (caller, request) = open(request)?;
        let refitted = self.service.galleries.refit(&caller, &request.gallery).await?;
        reply(RefitGalleryResponse { gallery: Some(gallery(&refitted)) })
    }

    async fn create_subject(&self, request: Request<CreateSubjectRequest>) -> Reply<CreateSubjectResponse> {
        let (caller, request) = open(request)?;
        let subject = self.service.people.create(&caller, &request.gallery, &request.subject).await?;
        reply(CreateSubjectResponse { subject: Some(convert::subject(&subject)) })
    }

    async fn get_subject(&self, request: Request<GetSubjectRequest>) -> Reply<GetSubjectResponse> {
        let (caller, request) = open(request)?;
        let subject = self.service.people.get(&caller, &request.gallery, &request.subject)?;
        reply(GetSubjectResponse { subject: Some(convert::subject(&subject)) })
    }

    async fn list_subjects(&self, request: Request<ListSubjectsRequest>) -> Reply<ListSubjectsResponse> {
        let (caller, ListSubjectsRequest { gallery, page_size, page_token, query }) = open(request)?;
        let (page, total) =
            self.service.people.list(&caller, &gallery, &query, page_size, &page_token).await?;
        let subjects = page.items.iter().map(|subject| convert::subject(subject)).collect();
        reply(ListSubjectsResponse { subjects, next_page_token: page.next, total_size: total as u64 })
    }

    async fn rename_subject(&self, request: Request<RenameSubjectRequest>) -> Reply<RenameSubjectResponse> {
        let (caller, RenameSubjectRequest { gallery, subject, new_name }) = open(request)?;
        let subject = self.service.people.rename(&caller, &gallery, &subject, &new_name).await?;
        reply(RenameSubjectResponse { subject: Some(convert::subject(&subject)) })
    }

    async fn delete_subject(&self, request: Request<DeleteSubjectRequest>) -> Reply<DeleteSubjectResponse> {
        let (caller, request) = open(request)?;
        self.service.people.delete(&caller, &request.gallery, &request.subject).await?;
        reply(DeleteSubjectResponse {})
    }

    async fn enroll(&self, request: Request<EnrollRequest>) -> Reply<EnrollResponse> {
        let (caller, EnrollRequest { gallery, subject, images, face, from_video, force }) = open(request)?;
        let images = images.into_iter().map(Some).map(convert::source).collect();
        let (selection, options) = (convert::selection(face)?, Options { force, from_video });
        let enrolled =
            self.service.enrollment.enroll(&caller, &gallery, &subject, images, selection, options).await?;
        let (subject, verdicts) = convert::enrolled(enrolled);
        reply(EnrollResponse { subject, verdicts })
    }

    async fn list_samples(&self, request: Request<ListSamplesRequest>) -> Reply<ListSamplesResponse> {
        let (caller, ListSamplesRequest { gallery, subject, page_size, page_token, crops, check }) =
            open(request)?;
        let query = FaceQuery { size: page_size, token: &page_token, crops };
        let page = self.service.people.list_samples(&caller, &gallery, &subject, query, check).await?;
        reply(ListSamplesResponse {
            samples: page.items.into_iter().map(sample).collect(),
            next_page_token: page.next,
        })
    }

    async fn delete_sample(&self, request: Request<DeleteSampleRequest>) -> Reply<DeleteSampleResponse> {
        let (caller, request) = open(request)?;
        self.service
            .people
            .delete_sample(&caller, &request.gallery, &request.subject, SampleId(request.sample_id))
            .await?;
        reply(DeleteSampleResponse {})
    }

    async fn list_corrections(
        &self,
        request: Request<proto::ListCorrectionsRequest>,
    ) -> Reply<proto::ListCorrectionsResponse> {
        let (caller, request) = open(request)?;
        let query = FaceQuery { size: request.page_size, token: &request.page_token, crops: request.crops };
        let page =
            self.service.people.list_corrections(&caller, &request.gallery, &request.subject, query).await?;
        let corrections = page.items.into_iter().map(convert::correction).collect();
        reply(proto::ListCorrectionsResponse { corrections, next_page_token: page.next })
    }

    async fn undo_correction(
        &self,
        request: Request<proto::UndoCorrectionRequest>,
    ) -> Reply<proto::UndoCorrectionResponse> {
        let (caller, proto::UndoCorrectionRequest { gallery, subject, correction_id }) = open(request)?;
        self.service.people.undo_correction(&caller, &gallery, &subject, SampleId(correction_id)).await?;
        reply(proto::UndoCorrectionResponse {})
    }
}

fn gallery(gallery: &Gallery) -> proto::Gallery {
    proto::Gallery {
        name: gallery.name.to_string(),
        features: gallery.extractor.to_string(),
        stranger_rate: gallery.stranger_rate().or(gallery.own_rate).map_or(0.0, |rate| rate.get()),
        own_stranger_rate: gallery.own_rate.map(|rate| rate.get()),
        subject_count: gallery.subject_count() as u64,
        sample_count: gallery.sample_count() as u64,
        needs_refit: gallery.needs_refit(),
        subjects_to_upgrade: gallery.subjects_to_upgrade().len() as u64,
    }
}

fn sample(sample: ListedSample) -> Sample {
    Sample {
        id: sample.face.row.id,
        quality: sample.face.row.quality,
        create_time: convert::stored_time(sample.face.row.created),
        crop: sample.face.crop.into(),
        fits_better: convert::text(sample.fits_better.as_ref()),
    }
}
