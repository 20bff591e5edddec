//! A gallery of pixel features, for tests that make many changes.

use std::fs;

use rlrc::client::Client;
use rlrc::proto::{DeleteSubjectRequest, EnrollRequest, FaceChoice, Image, ListSamplesRequest, Sample};
use tonic::Status;

use super::faces::{self, A, B, C};

/// Pixel features cost so little that most of an enrolment is its transaction.
pub const GALLERY: &str = "quick";

/// Enrols cropped faces, and returns the subject's number of samples.
pub async fn enroll(client: &Client, name: &str, images: Vec<Vec<u8>>) -> Result<u32, Status> {
    let request = EnrollRequest {
        gallery: GALLERY.to_owned(),
        subject: name.to_owned(),
        images: images.into_iter().map(Image::encoded).collect(),
        face: FaceChoice::Cropped.into(),
        force: true,
        from_video: false,
        ..Default::default()
    };
    Ok(client.gallery().enroll(request).await?.into_inner().subject.unwrap().sample_count)
}

pub async fn delete(client: &Client, name: &str) -> Result<(), Status> {
    let request =
        DeleteSubjectRequest { gallery: GALLERY.to_owned(), subject: name.to_owned(), ..Default::default() };
    client.gallery().delete_subject(request).await.map(drop)
}

pub async fn samples(client: &Client, gallery: &str, name: &str) -> Result<Vec<Sample>, Status> {
    let (gallery, subject) = (gallery.to_owned(), name.to_owned());
    let request = ListSamplesRequest { gallery, subject, crops: true, ..Default::default() };
    Ok(client.gallery().list_samples(request).await?.into_inner().samples)
}

pub fn crops() -> Vec<Vec<u8>> {
    [A, B, C].map(|person| fs::read(faces::file(person, 1)).unwrap()).into()
}
