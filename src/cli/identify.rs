//! `rlrc identify` and `rlrc verify`: questions about stills.

use std::cell::Cell;
use std::path::PathBuf;

use anyhow::ensure;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use tonic::Status;

use super::connection::{InGallery, concerns_item};
use super::faces::{FaceFlags, LivenessFlag, face_json, liveness_word, read_photo, requests_at_once, who};
use super::output::{self, Format};
use crate::proto::{Face, IdentifyRequest, Image, VerifyRequest};

/// The last column is there only if faces were checked.
const HEADER: [&str; 5] = ["file", "who", "score", "box", "liveness"];

/// The arguments of `rlrc identify`.
#[derive(clap::Args)]
pub struct IdentifyArgs {
    /// Photos
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    face: FaceFlags,
    /// Check that each face is not a picture of one [default: off]
    #[arg(long, value_name = "RULE")]
    liveness: Option<LivenessFlag>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    place: InGallery,
}

/// The arguments of `rlrc verify`.
#[derive(clap::Args)]
pub struct VerifyArgs {
    /// The enrolled person to compare with
    name: String,
    #[command(flatten)]
    photos: IdentifyArgs,
}

/// Runs `rlrc identify`.
pub async fn identify(args: IdentifyArgs) -> anyhow::Result<()> {
    let client = args.place.connection.client()?;
    let ask = async |image| {
        let (gallery, liveness) = (args.place.gallery.clone(), LivenessFlag::field(args.liveness));
        let request = IdentifyRequest { gallery, image, face: args.face.choice(), liveness };
        let response = client.recognition().identify(request).await?.into_inner();
        Ok((response.faces, json!({ "threshold": response.threshold })))
    };
    ask_about_each(&args, ask).await
}

/// Runs `rlrc verify`, which succeeds only if every photo shows the person.
pub async fn verify(VerifyArgs { name, photos: args }: VerifyArgs) -> anyhow::Result<()> {
    let client = args.place.connection.client()?;
    let mismatches = Cell::new(0);
    let ask = async |image| {
        let (gallery, subject) = (args.place.gallery.clone(), name.clone());
        let liveness = LivenessFlag::field(args.liveness);
        let request = VerifyRequest { gallery, subject, image, face: args.face.choice(), liveness };
        let response = client.recognition().verify(request).await?.into_inner();
        mismatches.update(|count| count + usize::from(!response.accepted));
        Ok((Vec::from_iter(response.face), json!({ "accepted": response.accepted })))
    };
    ask_about_each(&args, ask).await?;
    let (mismatches, photos) = (mismatches.get(), args.files.len());
    ensure!(mismatches == 0, "{mismatches} of {photos} photos do not match {name}");
    Ok(())
}

/// Prints the answer for each file, in order. `ask` gives the faces, and the other fields of a row.
async fn ask_about_each(
    args: &IdentifyArgs,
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
        match (answer, args.format.json) {
            (Ok((faces, mut row)), true) => {
                (row["file"], row["faces"]) = (json!(file), faces.iter().map(with_candidates).collect());
                bar.suspend(|| output::line(row))?;
            }
            (Err(error), true) => bar.suspend(|| output::line(json!({ "file": file, "error": error })))?,
            (Ok((faces, _)), false) if faces.is_empty() => table.push(vec![file.into(), "(no face)".into()]),
            (Ok((faces, _)), false) => table.extend(faces.iter().map(|face| cells(&file, face))),
            (Err(error), false) => bar.suspend(|| eprintln!("{file}: {error}")),
        }
    }
    bar.finish_and_clear();
    if !table.is_empty() {
        let checked = table.iter().any(|row| row.len() == HEADER.len());
        output::table(&HEADER[..HEADER.len() - usize::from(!checked)], table)?;
    }
    ensure!(failed == 0, "{failed} of {} files could not be used", args.files.len());
    Ok(())
}

fn with_candidates(face: &Face) -> Value {
    let mut object = face_json(face);
    let candidates = face.candidates.iter().map(|one| json!({ "subject": one.subject, "score": one.score }));
    object["candidates"] = candidates.collect();
    object
}

fn cells(file: &str, face: &Face) -> Vec<String> {
    let score = face.candidates.first().map(|best| format!("{:.2}", best.score)).unwrap_or_default();
    let at = face.r#box.unwrap_or_default();
    let place = format!("{:.0}x{:.0} at {:.0},{:.0}", at.width, at.height, at.x, at.y);
    [file.to_owned(), who(face), score, place].into_iter().chain(liveness_word(face.liveness())).collect()
}
