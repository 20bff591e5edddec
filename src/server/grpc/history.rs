use std::ops::Range;

use prost_types::Timestamp;
use tonic::Request;

use super::convert::subject_of;
use super::{Api, Reply, convert, open, reply};
use crate::id::VisitId;
use crate::pipeline::Liveness;
use crate::proto::history_service_server::HistoryService;
use crate::proto::{self, VisitOutcome};
use crate::service::history::{
    Attendance, AttendanceQuery, ListedVisit, RetentionChange, RetentionReport, StrangerQuery, VisitQuery,
};
use crate::service::{BadRequest, Error};
use crate::store::visits::{Outcome, Stranger, Visit};

#[tonic::async_trait]
impl HistoryService for Api {
    async fn list_visits(
        &self,
        request: Request<proto::ListVisitsRequest>,
    ) -> Reply<proto::ListVisitsResponse> {
        let (caller, request) = open(request)?;
        let asked = request.query.unwrap_or_default();
        let page = self.service.history.list(&caller, &request.gallery, query(&asked)?).await?;
        reply(proto::ListVisitsResponse {
            visits: page.items.into_iter().map(visit).collect(),
            next_page_token: page.next,
        })
    }

    async fn search_visits(
        &self,
        request: Request<proto::SearchVisitsRequest>,
    ) -> Reply<proto::SearchVisitsResponse> {
        let (caller, request) = open(request)?;
        let image = convert::source(request.image);
        let face = convert::chosen_face(request.face, request.face_index, request.face_box)?;
        let asked = request.query.unwrap_or_default();
        let page =
            self.service.history.search(&caller, &request.gallery, image, face, query(&asked)?).await?;
        reply(proto::SearchVisitsResponse {
            visits: page.items.into_iter().map(visit).collect(),
            next_page_token: page.next,
        })
    }

    async fn list_strangers(
        &self,
        request: Request<proto::ListStrangersRequest>,
    ) -> Reply<proto::ListStrangersResponse> {
        let (caller, request) = open(request)?;
        let query = StrangerQuery {
            span: span(request.since, request.until),
            camera: &request.camera,
            min_visits: request.min_visits,
            page_size: request.page_size,
            page_token: &request.page_token,
        };
        let page = self.service.history.strangers(&caller, &request.gallery, query).await?;
        reply(proto::ListStrangersResponse {
            strangers: page.items.into_iter().map(stranger).collect(),
            next_page_token: page.next,
        })
    }

    async fn describe_history(
        &self,
        request: Request<proto::DescribeHistoryRequest>,
    ) -> Reply<proto::DescribeHistoryResponse> {
        let (caller, request) = open(request)?;
        let extent = self.service.history.extent(&caller, &request.gallery).await?;
        reply(proto::DescribeHistoryResponse {
            oldest_start_time: extent.oldest.and_then(convert::stored_time),
            max_age: extent.limits.max_age.try_into().ok(),
            recording: extent.recording,
            cameras: extent.cameras,
        })
    }

    async fn list_attendance(
        &self,
        request: Request<proto::ListAttendanceRequest>,
    ) -> Reply<proto::ListAttendanceResponse> {
        let (caller, request) = open(request)?;
        let query = AttendanceQuery {
            zone: &request.time_zone,
            first_day: &request.first_day,
            last_day: &request.last_day,
            camera: &request.camera,
            subject: subject_of!(request),
            page_token: &request.page_token,
        };
        let page = self.service.history.attendance(&caller, &request.gallery, query).await?;
        reply(proto::ListAttendanceResponse {
            rows: page.items.into_iter().map(attendance).collect(),
            next_page_token: page.next,
        })
    }

    async fn name_visits(
        &self,
        request: Request<proto::NameVisitsRequest>,
    ) -> Reply<proto::NameVisitsResponse> {
        let (caller, request) = open(request)?;
        self.service
            .history
            .name(&caller, &request.gallery, subject_of!(request), &ids(request.visit_ids))
            .await?;
        reply(proto::NameVisitsResponse {})
    }

    async fn delete_visits(
        &self,
        request: Request<proto::DeleteVisitsRequest>,
    ) -> Reply<proto::DeleteVisitsResponse> {
        let (caller, request) = open(request)?;
        self.service.history.delete(&caller, &request.gallery, &ids(request.visit_ids)).await?;
        reply(proto::DeleteVisitsResponse {})
    }

    async fn get_retention(
        &self,
        request: Request<proto::GetRetentionRequest>,
    ) -> Reply<proto::GetRetentionResponse> {
        let (caller, request) = open(request)?;
        let report = self.service.history.retention(&caller, &request.gallery).await?;
        reply(proto::GetRetentionResponse { retention: Some(retention(report)) })
    }

    async fn set_retention(
        &self,
        request: Request<proto::SetRetentionRequest>,
    ) -> Reply<proto::SetRetentionResponse> {
        let (caller, request) = open(request)?;
        let age =
            request.max_age.map(|age| std::time::Duration::try_from(age).or(Err(BadRequest::NegativeAge)));
        let limit = |given: Option<u128>| {
            let given = given.map(|limit| i64::try_from(limit).unwrap_or(i64::MAX));
            (given.is_some() || request.reset).then_some(given)
        };
        let change = RetentionChange {
            max_age: limit(age.transpose().map_err(Error::from)?.map(|age| age.as_micros())),
            max_bytes: limit(request.max_bytes.map(u128::from)),
        };
        let report = self.service.history.set_retention(&caller, &request.gallery, change).await?;
        reply(proto::SetRetentionResponse { retention: Some(retention(report)) })
    }
}

pub fn ids(numbers: Vec<i64>) -> Vec<VisitId> {
    numbers.into_iter().map(VisitId).collect()
}

pub fn liveness(row: &Visit) -> i32 {
    convert::liveness(Liveness::ALL.into_iter().find(|liveness| liveness.name() == row.liveness))
}

/// The microseconds since 1970 between two moments, each of which may be left open.
fn span(since: Option<Timestamp>, until: Option<Timestamp>) -> Range<i64> {
    let micros = |time| convert::micros(time).max(0);
    since.map_or(0, micros)..until.map_or(i64::MAX, micros)
}

fn query(asked: &proto::VisitQuery) -> Result<VisitQuery<'_>, Error> {
    Ok(VisitQuery {
        span: span(asked.since, asked.until),
        camera: &asked.camera,
        subject: subject_of!(asked),
        outcome: match convert::known("outcome", asked.outcome)? {
            VisitOutcome::Unspecified => None,
            VisitOutcome::Known => Some(Outcome::Known),
            VisitOutcome::Unknown => Some(Outcome::Unknown),
            VisitOutcome::Spoof => Some(Outcome::Spoof),
        },
        group: (asked.group != 0).then_some(asked.group),
        crops: asked.crops,
        page_size: asked.page_size,
        page_token: &asked.page_token,
    })
}

fn visit(ListedVisit { row, subject, suggestion, crop }: ListedVisit) -> proto::Visit {
    let (outcome, group) = match row.outcome() {
        Outcome::Known => (VisitOutcome::Known, 0),
        Outcome::Unknown => (VisitOutcome::Unknown, row.group_id),
        Outcome::Spoof => (VisitOutcome::Spoof, 0),
    };
    proto::Visit {
        id: row.id,
        start_time: convert::stored_time(row.started),
        end_time: convert::stored_time(row.ended),
        outcome: outcome.into(),
        subject: convert::text(subject.as_ref().map(|subject| &subject.name)),
        external_id: convert::text(subject.as_ref().and_then(|subject| subject.external_id.as_ref())),
        subject_id: row.subject_id.unwrap_or_default(),
        group,
        liveness: liveness(&row),
        live: row.live,
        quality: row.quality,
        crop: crop.into(),
        suggestion: suggestion.map(|(subject, score)| convert::candidate(&subject, score)),
        camera: row.camera,
    }
}

fn stranger(Stranger { group, first, last, visits }: Stranger) -> proto::Stranger {
    proto::Stranger {
        group,
        visit_count: visits as u64,
        first_start_time: convert::stored_time(first),
        last_start_time: convert::stored_time(last),
    }
}

fn attendance(Attendance { date, subject, presence }: Attendance) -> proto::Attendance {
    proto::Attendance {
        date: date.to_string(),
        subject: subject.name.to_string(),
        external_id: convert::text(subject.external_id.as_ref()),
        subject_id: presence.subject.0,
        first_seen: convert::stored_time(presence.first),
        last_seen: convert::stored_time(presence.last),
        visit_count: presence.visits as u64,
    }
}

fn retention(RetentionReport { limits, enabled, visits, bytes }: RetentionReport) -> proto::Retention {
    proto::Retention {
        max_age: limits.max_age.try_into().ok(),
        max_bytes: limits.max_bytes,
        visit_count: visits as u64,
        used_bytes: bytes as u64,
        enabled,
    }
}
