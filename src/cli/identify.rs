//! `rlrc identify`, `verify`, `detect` and `compare`: questions about stills.

use std::cell::Cell;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tonic::Status;

use super::connection::{InGallery, concerns_item};
use super::faces::{
    FaceFlags, LivenessFlag, box_json, box_text, face_json, liveness_word, read_photo, requests_at_once, who,
};
use super::output::{self, Format};
use super::who::{By, about};
use crate::proto::{self, CompareRequest, DetectRequest, Face, IdentifyRequest, Image};

/// The arguments of `rlrc identify`.
#[derive(clap::Args)]
pub struct IdentifyArgs {
    #[command(flatten)]
    photos: DetectArgs,
    /// Check that each face is not a picture of one [default: off]
    #[arg(long, value_name = "RULE")]
    liveness: Option<LivenessFlag>,
}

/// The arguments of `rlrc verify`.
#[derive(clap::Args)]
pub struct VerifyArgs {
    /// The enrolled person to compare with
    name: String,
    /// What NAME is. Use an id where two people share a name
    #[arg(long, value_name = "KIND", default_value = "name")]
    by: By,
    #[command(flatten)]
    identify: IdentifyArgs,
}

/// The arguments of `rlrc detect`.
#[derive(clap::Args)]
pub struct DetectArgs {
    /// Photos
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    flags: PhotoFlags,
}

/// The arguments of `rlrc compare`.
#[derive(clap::Args)]
pub struct CompareArgs {
    /// A photo
    first: PathBuf,
    /// Another photo
    second: PathBuf,
    #[command(flatten)]
    flags: PhotoFlags,
}

#[derive(clap::Args)]
struct PhotoFlags {
    #[command(flatten)]
    face: FaceFlags,
    /// Print each face's features too. It takes an admin token
    #[arg(long, requires = "json")]
    embeddings: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    place: InGallery,
}

/// How a command prints a face.
struct Layout {
    /// The table's columns after the file. Those that no row fills are left out.
    header: &'static [&'static str],
    cells: fn(usize, &Face) -> Vec<String>,
    json: fn(&Face) -> Value,
}

const NAMED: Layout =
    Layout { header: &["who", "score", "box", "liveness"], cells: named_cells, json: named_json };
const FOUND: Layout = Layout { header: &["face", "box", "confidence"], cells: found_cells, json: found_json };

/// Runs `rlrc identify`.
pub async fn identify(IdentifyArgs { photos, liveness }: IdentifyArgs) -> anyhow::Result<()> {
    let PhotoFlags { face, embeddings, ref place, .. } = photos.flags;
    let client = place.connection.client()?;
    let ask = async |image| {
        let (gallery, liveness) = (place.gallery.clone(), LivenessFlag::field(liveness));
        let (face, face_index, face_box) = (face.choice(), face.index(), face.area());
        let request = IdentifyRequest {
            gallery,
            image,
            face,
            face_index,
            face_box,
            liveness,
            embeddings,
            preview: false,
        };
        let response = client.recognition().identify(request).await?.into_inner();
        Ok((response.faces, json!({ "threshold": response.threshold })))
    };
    ask_about_each(&photos, NAMED, ask).await
}

/// Runs `rlrc verify`, which succeeds only if every photo shows the person.
pub async fn verify(VerifyArgs { name, by, identify }: VerifyArgs) -> anyhow::Result<()> {
    let IdentifyArgs { photos, liveness } = identify;
    let PhotoFlags { face, embeddings, ref place, .. } = photos.flags;
    let (client, who, mismatches) = (place.connection.client()?, by.who(&name)?, Cell::new(0));
    let ask = async |image| {
        let (gallery, liveness) = (place.gallery.clone(), LivenessFlag::field(liveness));
        let (face, face_index, face_box) = (face.choice(), face.index(), face.area());
        let request = about!(
            who.clone(),
            proto::VerifyRequest { gallery, image, face, face_index, face_box, liveness, embeddings }
        );
        let response = client.recognition().verify(request).await?.into_inner();
        mismatches.update(|count| count + usize::from(!response.accepted));
        Ok((Vec::from_iter(response.face), json!({ "accepted": response.accepted })))
    };
    ask_about_each(&photos, NAMED, ask).await?;
    let (mismatches, photos) = (mismatches.get(), photos.files.len());
    ensure!(mismatches == 0, "{mismatches} of {photos} photos do not match {name}");
    Ok(())
}

/// Runs `rlrc detect`.
pub async fn detect(photos: DetectArgs) -> anyhow::Result<()> {
    let PhotoFlags { face, embeddings, ref place, .. } = photos.flags;
    let (client, face) = (place.connection.client()?, face.rule_only()?);
    let ask = async |image| {
        let request = DetectRequest { gallery: place.gallery.clone(), image, face, embeddings };
        Ok((client.recognition().detect(request).await?.into_inner().faces, json!({})))
    };
    ask_about_each(&photos, FOUND, ask).await
}

/// Runs `rlrc compare`, which succeeds only if the photos show one person.
pub async fn compare(CompareArgs { first, second, flags }: CompareArgs) -> anyhow::Result<()> {
    let [first, second] = [first, second].map(|file| {
        read_photo(&file).map(Image::encoded).with_context(|| format!("cannot read {}", file.display()))
    });
    let (face, embeddings, gallery) = (flags.face.rule_only()?, flags.embeddings, flags.place.gallery);
    let request = CompareRequest { gallery, first: Some(first?), second: Some(second?), face, embeddings };
    let found = flags.place.connection.client()?.recognition().compare(request).await?.into_inner();
    let proto::CompareResponse { accepted, score, threshold, first, second } = found;
    let faces = Vec::from_iter([first, second].iter().flatten().map(found_json));
    let verdict = if accepted { "The same person" } else { "Not shown to be the same person" };
    flags.format.done(
        json!({ "accepted": accepted, "score": score, "threshold": threshold, "faces": faces }),
        format_args!("{verdict}: the score is {score:.2}, and the threshold {threshold:.2}"),
    )?;
    ensure!(accepted || score <= threshold, "the faces are too small, blurred or turned away to go by");
    ensure!(accepted, "the photos do not match");
    Ok(())
}

/// Prints the answer for each file, in order. `ask` gives the faces, and the other fields of a row.
async fn ask_about_each(
    args: &DetectArgs,
    layout: Layout,
    ask: impl AsyncFn(Option<Image>) -> Result<(Vec<Face>, Value), Status>,
) -> anyhow::Result<()> {
    let answer = async |file| match read_photo(file) {
        Err(error) => Ok(Err(format!("{error:#}"))),
        Ok(bytes) => match ask(Some(Image::encoded(bytes))).await {
            Err(status) if concerns_item(&status) => Ok(Err(super::advice::for_status(&status))),
            other => other.map(Ok),
        },
    };
    let bar = output::progress("Looking", args.files.len() as u64);
    let mut answers = stream::iter(&args.files).map(|file| answer(file)).buffered(requests_at_once());
    let (mut table, mut failed) = (Vec::new(), 0);
    for file in bar.wrap_iter(args.files.iter().map(|file| file.to_string_lossy())) {
        let answer = answers.next().await.expect("every file has an answer")?;
        failed += usize::from(answer.is_err());
        match (answer, args.flags.format.json) {
            (Ok((faces, mut row)), true) => {
                (row["file"], row["faces"]) = (json!(file), faces.iter().map(layout.json).collect());
                bar.suspend(|| output::line(row))?;
            }
            (Err(error), true) => bar.suspend(|| output::line(json!({ "file": file, "error": error })))?,
            (Ok((faces, _)), false) if faces.is_empty() => table.push(vec![file.into(), "(no face)".into()]),
            (Ok((faces, _)), false) => {
                let row = |(index, face)| [vec![file.to_string()], (layout.cells)(index, face)].concat();
                table.extend(faces.iter().enumerate().map(row));
            }
            (Err(error), false) => bar.suspend(|| eprintln!("{file}: {error}")),
        }
    }
    bar.finish_and_clear();
    if let Some(columns) = table.iter().map(Vec::len).max() {
        output::table(&[&["file"], layout.header].concat()[..columns], table)?;
    }
    ensure!(failed == 0, "{failed} of {} files could not be used", args.files.len());
    Ok(())
}

fn named_json(face: &Face) -> Value {
    let mut object = with_embedding(face_json(face), face);
    let candidate = |one: &proto::Candidate| {
        let external_id = output::text(&one.external_id);
        json!({ "subject": one.subject, "subject_id": one.subject_id, "external_id": external_id, "score": one.score })
    };
    object["candidates"] = face.candidates.iter().map(candidate).collect();
    object
}

fn found_json(face: &Face) -> Value {
    let landmarks =
        Vec::from_iter(face.landmarks.iter().map(|point| [point.x, point.y].map(|at| at.round() as i32)));
    let area = box_json(face.r#box.unwrap_or_default());
    with_embedding(json!({ "box": area, "confidence": face.confidence, "landmarks": landmarks }), face)
}

fn with_embedding(mut object: Value, face: &Face) -> Value {
    if !face.embedding.is_empty() {
        object["embedding"] = json!(face.embedding);
    }
    object
}

fn named_cells(_: usize, face: &Face) -> Vec<String> {
    let score = face.candidates.first().map(|best| format!("{:.2}", best.score)).unwrap_or_default();
    let who = output::text(&face.external_id).map_or_else(|| who(face), |id| format!("{} ({id})", who(face)));
    [who, score, box_text(face.r#box.unwrap_or_default())]
        .into_iter()
        .chain(liveness_word(face.liveness()))
        .collect()
}

fn found_cells(index: usize, face: &Face) -> Vec<String> {
    vec![index.to_string(), box_text(face.r#box.unwrap_or_default()), format!("{:.2}", face.confidence)]
}
