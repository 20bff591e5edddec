//! How a command says whom it is about, and what it may say about them.

use anyhow::{Context, bail};
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use prost_types::Timestamp;

use super::connection::InGallery;

/// A gallery, and how the command's NAME finds a person in it.
#[derive(Clone, clap::Args)]
pub struct WhoInGallery {
    /// What the command's NAME is. Use an id where two people share a name
    #[arg(long, global = true, value_name = "KIND", default_value = "name")]
    pub by: By,
    #[command(flatten)]
    pub place: InGallery,
}

/// What a person is found by.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum By {
    /// The person's name
    Name,
    /// The id that the daemon gave them
    Id,
    /// The id that their organisation gave them
    ExternalId,
}

/// The fields by which a request finds a person.
#[derive(Clone, Default)]
pub struct Who {
    pub subject: String,
    pub subject_id: i64,
    pub external_id: String,
}

impl By {
    /// The person whom `text` stands for.
    pub fn who(self, text: &str) -> anyhow::Result<Who> {
        Ok(match self {
            Self::Name => Who { subject: text.to_owned(), ..Who::default() },
            Self::ExternalId => Who { external_id: text.to_owned(), ..Who::default() },
            Self::Id => {
                let id = text.parse().ok().filter(|&id| id > 0);
                Who { subject_id: id.with_context(|| format!("{text:?} is not an id"))?, ..Who::default() }
            }
        })
    }
}

/// A request of the given type about a [`Who`], with the other fields given, and defaults for the rest.
macro_rules! about {
    ($who:expr, $request:path { $($field:ident $(: $value:expr)?),* $(,)? }) => {{
        type Request = $request;
        let $crate::cli::who::Who { subject, subject_id, external_id } = $who;
        #[allow(clippy::needless_update)]
        Request { subject, subject_id, external_id, $($field $(: $value)?,)* ..Default::default() }
    }};
}
pub(super) use about;

/// Reads an expiry: a span from now such as `90d`, or what [`fixed_expiry`] reads.
pub fn expiry(text: &str) -> anyhow::Result<Timestamp> {
    let Ok(span) = humantime::parse_duration(text) else {
        return fixed_expiry(text).ok().context(
            "give a date such as 2030-12-31, a time such as 2030-12-31T17:00, or a span such as 90d",
        );
    };
    Ok(std::time::SystemTime::now().checked_add(span).context("that is too far off")?.into())
}

/// Reads a time, or a date, which lasts to its end. Without an offset, either is in the local zone.
pub fn fixed_expiry(text: &str) -> anyhow::Result<Timestamp> {
    let moment = match (text.parse::<jiff::Timestamp>(), text.parse::<DateTime>()) {
        (Ok(moment), _) => moment,
        (_, Ok(time)) if text.contains(':') => time.to_zoned_datetime(TimeZone::system())?.timestamp(),
        (_, Ok(_)) => text.parse::<Date>()?.tomorrow()?.to_zoned_datetime(TimeZone::system())?.timestamp(),
        _ => bail!("{text:?} is not a date: write it year first, as in 2030-12-31"),
    };
    Ok(Timestamp { seconds: moment.as_second(), nanos: 0 })
}

/// Reads an entry of metadata.
pub fn entry(text: &str) -> anyhow::Result<(String, String)> {
    let (key, value) = text.split_once('=').context("write it as KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.to_owned()))
}
