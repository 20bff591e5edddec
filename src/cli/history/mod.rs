//! `rlrc history`: who was in front of which camera, and when.

mod sheet;
mod time;

use std::path::PathBuf;

use anyhow::{Context, ensure};
use bytesize::ByteSize;
use serde_json::{Value, json};

use self::sheet::Sheet;
use self::time::Clock;
use super::connection::InGallery;
use super::faces::{FaceFlags, create_folder, liveness_word, read_photo, save_crop, word};
use super::output::Format;
use super::who::{By, Who, about};
use crate::client::Client;
use crate::proto::{self, Image, Visit, VisitOutcome, VisitQuery};

/// The arguments of `rlrc history`.
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    place: InGallery,
}

/// The flags that visits and attendance share.
#[derive(clap::Args)]
struct Filter {
    /// From this date, time or age: 2027-03-28, yesterday, 08:30, 2027-03-28T08:30 or 1h
    #[arg(long, global = true, value_name = "T")]
    since: Option<String>,
    /// Up to this time or age, or to the end of this date
    #[arg(long, global = true, value_name = "T")]
    until: Option<String>,
    /// Only this person
    #[arg(long, global = true, value_name = "NAME")]
    subject: Option<String>,
    /// What the person's NAME is. Use an id where two people share a name
    #[arg(long, global = true, value_name = "KIND", default_value = "name")]
    by: By,
    /// Only this camera
    #[arg(long, global = true, value_name = "ID")]
    camera: Option<String>,
    /// The zone of dates and times, such as Europe/Berlin [default: this machine's]
    #[arg(long, global = true, value_name = "ZONE")]
    time_zone: Option<String>,
    /// Print CSV, for a spreadsheet
    #[arg(long, global = true)]
    csv: bool,
}

#[derive(clap::Args)]
struct Listing {
    /// Only visits with this outcome
    #[arg(long, value_parser = ["known", "unknown", "spoof"])]
    outcome: Option<String>,
    /// Only the visits of this returning stranger
    #[arg(long, value_name = "ID")]
    group: Option<i64>,
    /// Only the visits of the person in this photo, named or not
    #[arg(long, value_name = "FILE")]
    photo: Option<PathBuf>,
    #[command(flatten)]
    face: FaceFlags,
    /// Only the latest N
    #[arg(long, value_name = "N")]
    limit: Option<std::num::NonZeroU32>,
    /// Also write each face to this folder, named by its visit's id
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show when each person was first and last seen on each day, by default today
    Attendance,
    /// File visits under an enrolled person, without making samples of them
    Name {
        name: String,
        #[arg(required = true, value_name = "ID")]
        ids: Vec<i64>,
    },
    /// File visits as unknown
    Unname {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<i64>,
    },
    /// Erase visits
    Delete {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<i64>,
    },
    /// Show or change how long the gallery keeps its visits
    Retention {
        /// Erase a visit this long after its end, such as 30d; 0s keeps none
        #[arg(long, value_name = "TIME")]
        max_age: Option<humantime::Duration>,
        /// The room that all its visits may take, such as 5GiB
        #[arg(long, value_name = "SIZE", value_parser = parse_size)]
        max_size: Option<ByteSize>,
        /// Give the other limits their defaults again
        #[arg(long)]
        reset: bool,
    },
}

/// Runs `rlrc history`.
pub async fn run(Args { action, filter, listing, format, place }: Args) -> anyhow::Result<()> {
    let (client, gallery) = (place.connection.client()?, place.gallery);
    match action {
        None => list(&client, gallery, filter, listing, format).await,
        Some(Action::Attendance) => attendance(&client, gallery, filter, format).await,
        Some(Action::Name { name, ids }) => {
            ensure!(!name.is_empty(), "the name is empty");
            let request =
                about!(filter.by.who(&name)?, proto::NameVisitsRequest { gallery, visit_ids: ids.clone() });
            client.history().name_visits(request).await?;
            Ok(format.done(
                json!({ "ids": ids, "subject": name }),
                format_args!("Filed {} under {name}", count(ids.len())),
            )?)
        }
        Some(Action::Unname { ids }) => {
            let request = proto::NameVisitsRequest { gallery, visit_ids: ids.clone(), ..Default::default() };
            client.history().name_visits(request).await?;
            Ok(format.done(
                json!({ "ids": ids, "subject": null }),
                format_args!("Filed {} as unknown", count(ids.len())),
            )?)
        }
        Some(Action::Delete { ids }) => {
            client
                .history()
                .delete_visits(proto::DeleteVisitsRequest { gallery, visit_ids: ids.clone() })
                .await?;
            Ok(format.done(json!({ "ids": ids }), format_args!("Erased {}", count(ids.len())))?)
        }
        Some(Action::Retention { max_age, max_size, reset }) => {
            let max_age = max_age.map(|age| (*age).try_into()).transpose()?;
            let request = proto::SetRetentionRequest {
                gallery,
                max_age,
                max_bytes: max_size.map(|size| size.0),
                reset,
            };
            retention(&client, request, format).await
        }
    }
}

async fn list(
    client: &Client,
    gallery: String,
    filter: Filter,
    listing: Listing,
    format: Format,
) -> anyhow::Result<()> {
    const CSV: [&str; 9] =
        ["subject", "camera", "start", "end", "outcome", "liveness", "live", "id", "group"];
    let clock = Clock::new(filter.time_zone.as_deref())?;
    let outcome = listing.outcome.map(|word| format!("VISIT_OUTCOME_{}", word.to_uppercase()));
    let Who { subject, subject_id, external_id } = filter.who()?;
    let mut query = VisitQuery {
        since: filter.since.map(|text| clock.start(clock.parse(&text)?)).transpose()?,
        until: filter.until.map(|text| clock.end(clock.parse(&text)?)).transpose()?,
        camera: filter.camera.unwrap_or_default(),
        subject,
        subject_id,
        external_id,
        outcome: outcome.and_then(|name| VisitOutcome::from_str_name(&name)).unwrap_or_default().into(),
        group: listing.group.unwrap_or_default(),
        crops: listing.save.is_some(),
        page_size: listing.limit.map_or(u32::MAX, u32::from),
        page_token: String::new(),
    };
    let photo = listing
        .photo
        .map(|file| read_photo(&file).with_context(|| format!("cannot read {}", file.display())));
    let image = photo.transpose()?.map(Image::encoded);
    listing.save.as_deref().map(create_folder).transpose()?;

    let mut sheet = Sheet::new(format, filter.csv, &CSV)?;
    loop {
        let (gallery, asked) = (gallery.clone(), Some(query.clone()));
        let (visits, next) = if image.is_some() {
            let request = proto::SearchVisitsRequest {
                gallery,
                query: asked,
                image: image.clone(),
                face: listing.face.rule_only()?,
                ..Default::default()
            };
            let page = client.history().search_visits(request).await?.into_inner();
            (page.visits, page.next_page_token)
        } else {
            let page = client
                .history()
                .list_visits(proto::ListVisitsRequest { gallery, query: asked })
                .await?
                .into_inner();
            (page.visits, page.next_page_token)
        };
        if let Some(folder) = &listing.save {
            visits.iter().try_for_each(|visit| save_crop(folder, visit.id, &visit.crop).map(drop))?;
        }
        let pattern = sheet.time_pattern();
        sheet.add(&CSV, visits.iter().map(|visit| row(visit, &clock, pattern)).collect())?;
        (query.page_size, query.page_token) = (query.page_size - visits.len() as u32, next);
        if query.page_size == 0 || query.page_token.is_empty() {
            return Ok(sheet.finish(&[
                "id",
                "start",
                "seconds",
                "camera",
                "subject",
                "outcome",
                "group",
                "suggestion",
            ])?);
        }
    }
}

impl Filter {
    /// The person whose visits are wanted, or nobody in particular.
    fn who(&self) -> anyhow::Result<Who> {
        self.subject.as_deref().map_or(Ok(Who::default()), |name| self.by.who(name))
    }
}

fn row(visit: &Visit, clock: &Clock, pattern: &str) -> Value {
    let known = visit.outcome() == VisitOutcome::Known;
    json!({
        "id": visit.id,
        "subject": known.then_some(&visit.subject),
        "subject_id": known.then_some(visit.subject_id),
        "camera": visit.camera,
        "start": clock.format(visit.start_time, pattern),
        "end": clock.format(visit.end_time, pattern),
        "seconds": visit.start_time.zip(visit.end_time).map(|(start, end)| end.seconds - start.seconds),
        "outcome": word(visit.outcome().as_str_name(), "VISIT_OUTCOME_"),
        "liveness": liveness_word(visit.liveness()),
        "live": visit.live,
        "group": (visit.group != 0).then_some(visit.group),
        "quality": visit.quality,
        "suggestion": visit.suggestion.as_ref().map(|near| &near.subject),
    })
}

async fn attendance(client: &Client, gallery: String, filter: Filter, format: Format) -> anyhow::Result<()> {
    const COLUMNS: [&str; 5] = ["date", "subject", "first_seen", "last_seen", "visits"];
    let clock = Clock::new(filter.time_zone.as_deref())?;
    let Who { subject, subject_id, external_id } = filter.who()?;
    let day = |text: Option<String>| text.map(|text| clock.parse(&text).map(|when| when.date())).transpose();
    let last = day(filter.until)?.unwrap_or(clock.today());
    let mut request = proto::ListAttendanceRequest {
        gallery,
        time_zone: clock.zone_name()?.to_owned(),
        first_day: day(filter.since)?.unwrap_or(last).to_string(),
        last_day: last.to_string(),
        camera: filter.camera.unwrap_or_default(),
        subject,
        subject_id,
        external_id,
        page_token: String::new(),
    };
    let mut sheet = Sheet::new(format, filter.csv, &COLUMNS)?;
    let pattern = if matches!(sheet, Sheet::Table(_)) { "%H:%M:%S" } else { sheet.time_pattern() };
    loop {
        let page = client.history().list_attendance(request.clone()).await?.into_inner();
        let rows = page.rows.iter().map(|day| {
            json!({
                "date": day.date,
                "subject": day.subject,
                "subject_id": day.subject_id,
                "first_seen": clock.format(day.first_seen, pattern),
                "last_seen": clock.format(day.last_seen, pattern),
                "visits": day.visit_count,
            })
        });
        sheet.add(&COLUMNS, rows.collect())?;
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            return Ok(sheet.finish(&COLUMNS)?);
        }
    }
}

async fn retention(
    client: &Client,
    request: proto::SetRetentionRequest,
    format: Format,
) -> anyhow::Result<()> {
    let gallery = request.gallery.clone();
    let retention = if request.max_age.is_some() || request.max_bytes.is_some() || request.reset {
        client.history().set_retention(request).await?.into_inner().retention
    } else {
        let request = proto::GetRetentionRequest { gallery: request.gallery };
        client.history().get_retention(request).await?.into_inner().retention
    };
    let proto::Retention { max_age, max_bytes, visit_count, used_bytes, enabled } =
        retention.unwrap_or_default();
    let age = std::time::Duration::try_from(max_age.unwrap_or_default())?;
    let mut sentence = format!(
        "Gallery {gallery} keeps visits for {}, in at most {}. It holds {}, in {}",
        humantime::format_duration(age),
        ByteSize(max_bytes),
        count(visit_count as usize),
        ByteSize(used_bytes)
    );
    if !enabled {
        sentence += ". This daemon stores no more: it was started with --sightings 0";
    }
    let object = json!({
        "gallery": gallery,
        "max_age_seconds": age.as_secs(),
        "max_bytes": max_bytes,
        "visits": visit_count,
        "used_bytes": used_bytes,
        "enabled": enabled,
    });
    Ok(format.done(object, sentence)?)
}

/// A number without its unit would erase nearly the whole history.
fn parse_size(text: &str) -> anyhow::Result<ByteSize> {
    let size = text.parse().ok().filter(|_| text.ends_with(char::is_alphabetic));
    size.context("give a size with its unit, such as 500MiB or 5GiB")
}

/// A number of visits, in words.
pub fn count(visits: usize) -> String {
    format!("{visits} visit{}", if visits == 1 { "" } else { "s" })
}
