//! The routes that list and change who is enrolled. What CompreFace calls a face or an example is a sample.

use std::sync::Arc;

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;
use serde_json::{Value, json};

use super::Answer;
use super::call::{Call, image_id, sample_id};
use super::failure::{Failure, Kind};
use crate::access::Permission;
use crate::gallery::Subject;
use crate::id::SampleId;
use crate::pipeline::review::Options;
use crate::pipeline::still::Selection;
use crate::service::enroll::EnrollTarget;
use crate::service::limits::MAX_PAGE_SIZE;
use crate::service::{BadRequest, Error, SubjectEdit, SubjectRef};

/// The size of a page of faces when the request gives none.
const DEFAULT_PAGE_SIZE: usize = 20;

#[derive(serde::Deserialize)]
struct Named {
    subject: String,
}

pub async fn list_subjects(call: Call) -> Answer {
    let subjects = call.service.people.all(&call.caller, Permission::View, &call.gallery)?;
    let mut names = Vec::from_iter(subjects.iter().map(|subject| &*subject.name));
    names.dedup();
    Ok(Json(json!({ "subjects": names })))
}

pub async fn add_subject(mut call: Call) -> Answer {
    call.require(Permission::Edit)?;
    let Named { subject } = call.json().await?;
    let created = call.service.people.create(
        &call.caller,
        &call.gallery,
        SubjectRef::named(&subject),
        SubjectEdit::default(),
    );
    Ok(Json(json!({ "subject": &*created.await?.name })))
}

/// In CompreFace, giving a subject another's name is how to say that they are one person.
pub async fn rename_subject(mut call: Call) -> Answer {
    call.require(Permission::Edit)?;
    let Named { subject: new_name } = call.json().await?;
    let (people, subject) = (&call.service.people, SubjectRef::named(call.subject()?));
    match people.rename(&call.caller, &call.gallery, subject, &new_name).await {
        Err(Error::Exists(..)) => {
            people.merge(&call.caller, &call.gallery, [subject, SubjectRef::named(&new_name)], true).await?
        }
        renamed => renamed?,
    };
    Ok(Json(json!({ "updated": true })))
}

pub async fn delete_subject(call: Call) -> Answer {
    call.service.people.delete(&call.caller, &call.gallery, SubjectRef::named(call.subject()?)).await?;
    Ok(Json(json!({ "subject": call.subject()? })))
}

pub async fn delete_subjects(call: Call) -> Answer {
    let subjects = call.service.people.all(&call.caller, Permission::Edit, &call.gallery)?;
    for subject in &subjects {
        call.service.people.delete(&call.caller, &call.gallery, SubjectRef::with_id(subject.id)).await?;
    }
    Ok(Json(json!({ "deleted": subjects.len() })))
}

pub async fn add_face(mut call: Call) -> Answer {
    let [photo] = call.photos(Permission::Edit, ["file"]).await?;
    let target = EnrollTarget { subject: SubjectRef::named(call.subject()?), ..EnrollTarget::default() };
    let options = Options { force: call.value("force", false)?, from_video: false };
    let enrolling = call.service.enrollment.enroll(
        &call.caller,
        &call.gallery,
        target,
        vec![Ok(photo)],
        Selection::All,
        options,
    );
    let mut enrolled = enrolling.await?;
    let outcome = enrolled.outcomes.remove(0);
    match outcome.sample().zip(enrolled.subject) {
        Some((sample, subject)) => Ok(Json(face(sample, &subject))),
        None => Err(BadRequest::Picture(outcome).into()),
    }
}

pub async fn list_faces(call: Call) -> Answer {
    let subjects = chosen_subjects(&call, Permission::View)?;
    let (page, size) =
        (call.value("page", 0usize)?, call.value("size", DEFAULT_PAGE_SIZE)?.min(MAX_PAGE_SIZE));
    if size == 0 {
        return Err(Failure::new(Kind::BadArgument, "`size` cannot be 0"));
    }
    let (mut to_skip, mut faces) = (page.saturating_mul(size), Vec::new());
    for subject in &subjects {
        if faces.len() < size && subject.samples > to_skip {
            let ids = call
                .service
                .people
                .sample_ids(&call.caller, &call.gallery, SubjectRef::with_id(subject.id))
                .await?;
            faces.extend(ids.into_iter().skip(to_skip).take(size - faces.len()).map(|id| face(id, subject)));
        }
        to_skip = to_skip.saturating_sub(subject.samples);
    }
    let total: usize = subjects.iter().map(|subject| subject.samples).sum();
    Ok(Json(json!({
        "faces": faces,
        "page_number": page,
        "page_size": size,
        "total_pages": total.div_ceil(size),
        "total_elements": total,
    })))
}

pub async fn delete_faces(call: Call) -> Answer {
    let mut deleted = 0;
    for subject in chosen_subjects(&call, Permission::Edit)? {
        if subject.samples > 0 {
            deleted += call
                .service
                .people
                .delete_all_samples(&call.caller, &call.gallery, SubjectRef::with_id(subject.id))
                .await?;
        }
    }
    Ok(Json(json!({ "deleted": deleted })))
}

pub async fn delete_face(call: Call) -> Answer {
    call.require(Permission::Edit)?;
    Ok(Json(erase(&call, call.sample()?).await?))
}

/// Ids that are not there are passed over.
pub async fn delete_listed_faces(mut call: Call) -> Answer {
    call.require(Permission::Edit)?;
    let (listed, mut deleted): (Vec<String>, _) = (call.json().await?, Vec::new());
    for sample in Vec::from_iter(listed.iter().filter_map(|id| sample_id(id).ok())) {
        match erase(&call, sample).await {
            Err(Error::NotFound("sample", _)) => {}
            erased => deleted.push(erased?),
        }
    }
    Ok(Json(deleted.into()))
}

/// The stored crop, or no bytes if there is no such sample.
pub async fn picture(call: Call) -> Result<Response, Failure> {
    call.require(Permission::View)?;
    let crop =
        match async { call.service.people.crop(&call.caller, &call.gallery, call.sample()?).await }.await {
            Err(Error::NotFound("sample", _)) => Vec::new(),
            found => found?,
        };
    let media_type = if crop.starts_with(b"\x89PNG") { "image/png" } else { "image/jpeg" };
    Ok(([(CONTENT_TYPE, media_type)], crop).into_response())
}

/// Whoever the `subject` parameter names, who may be nobody; or without it, everyone.
fn chosen_subjects(call: &Call, permission: Permission) -> Result<Vec<Arc<Subject>>, Error> {
    call.require(permission)?;
    let Some(name) = call.text("subject") else {
        return call.service.people.all(&call.caller, permission, &call.gallery);
    };
    match call.service.people.get(&call.caller, &call.gallery, SubjectRef::named(name)) {
        Err(Error::NotFound("subject", _)) => Ok(Vec::new()),
        found => Ok(vec![found?]),
    }
}

async fn erase(call: &Call, sample: SampleId) -> Result<Value, Error> {
    let people = &call.service.people;
    let owner = people.owner_of(&call.caller, Permission::Edit, &call.gallery, sample).await?;
    people.delete_sample(&call.caller, &call.gallery, SubjectRef::with_id(owner.id), sample).await?;
    Ok(face(sample, &owner))
}

fn face(sample: SampleId, subject: &Subject) -> Value {
    json!({ "image_id": image_id(sample), "subject": &*subject.name })
}
