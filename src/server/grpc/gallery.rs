use tonic::Request;

use super::convert::subject_of;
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
use crate::service::enroll::EnrollTarget;
use crate::service::samples::{FaceQuery, ListedSample, StoredFace};
use crate::service::{BadRequest, Error, SubjectEdit};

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
        // The version is read first, so that it never claims a change that the list lacks.
        let version = self.service.galleries.version();
        let galleries = self.service.galleries.list(&open(request)?.0)?;
        reply(ListGalleriesResponse {
            version,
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
        let subject = convert::subject_ref(&request.subject, 0, &request.external_id);
        let details = convert::details(request.metadata, request.expire_time);
        let subject = self.service.people.create(&caller, &request.gallery, subject, details).await?;
        reply(CreateSubjectResponse { subject: Some(convert::subject(&subject)) })
    }

    async fn get_subject(&self, request: Request<GetSubjectRequest>) -> Reply<GetSubjectResponse> {
        let (caller, request) = open(request)?;
        let subject = self.service.people.get(&caller, &request.gallery, subject_of!(request))?;
        reply(GetSubjectResponse { subject: Some(convert::subject(&subject)) })
    }

    async fn list_subjects(&self, request: Request<ListSubjectsRequest>) -> Reply<ListSubjectsResponse> {
        let (caller, ListSubjectsRequest { gallery, page_size, page_token, query, skip }) = open(request)?;
        let (page, total) =
            self.service.people.list(&caller, &gallery, &query, page_size, &page_token, skip).await?;
        let subjects = page.items.iter().map(|subject| convert::subject(subject)).collect();
        reply(ListSubjectsResponse { subjects, next_page_token: page.next, total_size: total as u64 })
    }

    async fn rename_subject(&self, request: Request<RenameSubjectRequest>) -> Reply<RenameSubjectResponse> {
        let (caller, request) = open(request)?;
        let subject = self
            .service
            .people
            .rename(&caller, &request.gallery, subject_of!(request), &request.new_name)
            .await?;
        reply(RenameSubjectResponse { subject: Some(convert::subject(&subject)) })
    }

    async fn update_subject(
        &self,
        request: Request<proto::UpdateSubjectRequest>,
    ) -> Reply<proto::UpdateSubjectResponse> {
        let (caller, request) = open(request)?;
        let details = convert::details(request.metadata, request.expire_time);
        let mut edit =
            SubjectEdit { name: request.new_name, external_id: request.new_external_id, ..details };
        if request.never_expire && edit.expires.replace(None).is_some() {
            return Err(Error::from(BadRequest::Both("an expiry and `never_expire`")).into());
        }
        let subject =
            self.service.people.update(&caller, &request.gallery, subject_of!(request), edit).await?;
        reply(proto::UpdateSubjectResponse { subject: Some(convert::subject(&subject)) })
    }

    async fn merge_subjects(
        &self,
        request: Request<proto::MergeSubjectsRequest>,
    ) -> Reply<proto::MergeSubjectsResponse> {
        let (caller, request) = open(request)?;
        let into =
            convert::subject_ref(&request.into_subject, request.into_subject_id, &request.into_external_id);
        let subject = self
            .service
            .people
            .merge(&caller, &request.gallery, [subject_of!(request), into], request.force)
            .await?;
        reply(proto::MergeSubjectsResponse { subject: Some(convert::subject(&subject)) })
    }

    async fn export_subject(
        &self,
        request: Request<proto::ExportSubjectRequest>,
    ) -> Reply<proto::ExportSubjectResponse> {
        let (caller, request) = open(request)?;
        let export = self
            .service
            .people
            .export(&caller, &request.gallery, subject_of!(request), &request.page_token)
            .await?;
        reply(proto::ExportSubjectResponse {
            subject: Some(convert::subject(&export.subject)),
            faces: export.faces.items.into_iter().map(stored_face).collect(),
            changes: export.changes.into_iter().map(convert::audit_entry).collect(),
            next_page_token: export.faces.next,
        })
    }

    async fn delete_subject(&self, request: Request<DeleteSubjectRequest>) -> Reply<DeleteSubjectResponse> {
        let (caller, request) = open(request)?;
        self.service.people.delete(&caller, &request.gallery, subject_of!(request)).await?;
        reply(DeleteSubjectResponse {})
    }

    async fn enroll(&self, request: Request<EnrollRequest>) -> Reply<EnrollResponse> {
        let (caller, request) = open(request)?;
        let images = request.images.into_iter().map(Some).map(convert::source).collect();
        let selection = convert::chosen_face(request.face, request.face_index, request.face_box)?;
        let options = Options { force: request.force, from_video: request.from_video };
        let details = convert::details(request.metadata, request.expire_time);
        let target = EnrollTarget { subject: subject_of!(request), details, dry_run: request.dry_run };
        let enrolled = self
            .service
            .enrollment
            .enroll(&caller, &request.gallery, target, images, selection, options)
            .await?;
        let (subject, verdicts) = convert::enrolled(enrolled);
        reply(EnrollResponse { subject, verdicts })
    }

    async fn list_samples(&self, request: Request<ListSamplesRequest>) -> Reply<ListSamplesResponse> {
        let (caller, request) = open(request)?;
        let query = FaceQuery { size: request.page_size, token: &request.page_token, crops: request.crops };
        let page = self
            .service
            .people
            .list_samples(
                &caller,
                &request.gallery,
                subject_of!(request),
                query,
                &request.sample_ids,
                request.check,
            )
            .await?;
        reply(ListSamplesResponse {
            samples: page.items.into_iter().map(sample).collect(),
            next_page_token: page.next,
        })
    }

    async fn delete_sample(&self, request: Request<DeleteSampleRequest>) -> Reply<DeleteSampleResponse> {
        let (caller, request) = open(request)?;
        self.service
            .people
            .delete_sample(&caller, &request.gallery, subject_of!(request), SampleId(request.sample_id))
            .await?;
        reply(DeleteSampleResponse {})
    }

    async fn list_corrections(
        &self,
        request: Request<proto::ListCorrectionsRequest>,
    ) -> Reply<proto::ListCorrectionsResponse> {
        let (caller, request) = open(request)?;
        let query = FaceQuery { size: request.page_size, token: &request.page_token, crops: request.crops };
        let page = self
            .service
            .people
            .list_corrections(&caller, &request.gallery, subject_of!(request), query)
            .await?;
        let corrections = page.items.into_iter().map(convert::correction).collect();
        reply(proto::ListCorrectionsResponse { corrections, next_page_token: page.next })
    }

    async fn undo_correction(
        &self,
        request: Request<proto::UndoCorrectionRequest>,
    ) -> Reply<proto::UndoCorrectionResponse> {
        let (caller, request) = open(request)?;
        self.service
            .people
            .undo_correction(&caller, &request.gallery, subject_of!(request), SampleId(request.correction_id))
            .await?;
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

fn stored_face(StoredFace { row, crop }: StoredFace) -> proto::StoredFace {
    proto::StoredFace {
        id: row.id,
        create_time: convert::stored_time(row.created),
        quality: row.quality,
        crop: crop.into(),
        rejected: row.rejected,
        embedding: row.features,
        model: row.model,
    }
}

fn sample(sample: ListedSample) -> Sample {
    Sample {
        id: sample.face.row.id,
        quality: sample.face.row.quality,
        create_time: convert::stored_time(sample.face.row.created),
        crop: sample.face.crop.into(),
        fits_better: convert::text(sample.fits_better.as_ref().map(|other| &other.name)),
        fits_better_id: sample.fits_better.map_or(0, |other| other.id.0),
    }
}
