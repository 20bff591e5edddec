//! The times that `rlrc history` reads and prints.

use anyhow::Context;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

/// The moment or the whole day that a user's text means.
pub enum When {
    Moment(ZonedDateTime),
    Day(Date),
}

/// The time zone that a command works in, and the present moment there.
pub struct Clock {
    now: ZonedDateTime,
}

impl Clock {
    /// The clock of the named zone, or else this machine's.
    pub fn new(zone: Option<&str>) -> anyhow::Result<Self> {
        let named = zone.map(|name| {
            TimeZone::get(name).ok().with_context(|| crate::history::CalendarError::Zone(name.to_owned()))
        });
        let zone = named.transpose()?.or_else(|| TimeZone::try_system().ok()).unwrap_or(TimeZone::UTC);
        Ok(Self { now: Timestamp::now().to_zoned_datetime(zone) })
    }

    /// The zone's name, for the daemon.
    pub fn zone_name(&self) -> anyhow::Result<&str> {
        self.now.time_zone().iana_name().context("this machine's time zone has no name: give --time-zone")
    }

    pub fn today(&self) -> Date {
        self.now.date()
    }

    /// Reads a date, a time or an age.
    pub fn parse(&self, text: &str) -> anyhow::Result<When> {
        let zone = || self.now.time_zone().clone();
        let day = match text {
            "today" => Some(self.today()),
            "yesterday" => self.today().yesterday().ok(),
            _ => text.parse().ok().filter(|_| text.len() <= "2027-03-28".len()),
        };
        let moment = || {
            let exact = text.parse::<Timestamp>().ok().map(|time| time.to_zoned_datetime(zone()));
            let local = || text.parse::<DateTime>().ok()?.to_zoned_datetime(zone()).ok();
            let of_today = || {
                self.today()
                    .to_datetime(text.parse::<Time>().ok().filter(|_| text.contains(':'))?)
                    .to_zoned_datetime(zone())
                    .ok()
            };
            let age = || self.now.checked_sub(humantime::parse_duration(text).ok()?).ok();
            exact.or_else(local).or_else(of_today).or_else(age)
        };
        day.map(When::Day).or_else(|| moment().map(When::Moment)).with_context(|| {
            format!("{text:?} is not a date, a time or an age: write 2027-03-28, yesterday, 08:30, 2027-03-28T08:30 or 1h")
        })
    }

    /// When it begins.
    pub fn start(&self, when: When) -> anyhow::Result<prost_types::Timestamp> {
        let moment = match when {
            When::Moment(moment) => moment,
            When::Day(date) => date.to_zoned_datetime(self.now.time_zone().clone())?,
        };
        Ok(std::time::SystemTime::try_from(moment.timestamp())?.into())
    }

    /// When it is over.
    pub fn end(&self, when: When) -> anyhow::Result<prost_types::Timestamp> {
        self.start(if let When::Day(date) = when { When::Day(date.tomorrow()?) } else { when })
    }

    /// A moment in this zone, by a `strftime` pattern.
    pub fn format(&self, moment: Option<prost_types::Timestamp>, pattern: &str) -> Option<String> {
        let moment = Timestamp::new(moment?.seconds, moment?.nanos).ok()?;
        Some(moment.to_zoned_datetime(self.now.time_zone().clone()).strftime(pattern).to_string())
    }
}

impl When {
    /// The day that it falls on.
    pub fn date(&self) -> Date {
        match self {
            Self::Moment(moment) => moment.date(),
            Self::Day(date) => *date,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_times_and_ages_are_read_in_the_zone() {
        let clock = Clock { now: "2026-03-29T12:00[Europe/Berlin]".parse().unwrap() };
        for (text, start, end) in [
            ("today", "2026-03-28T23:00:00Z", "2026-03-29T22:00:00Z"),
            ("yesterday", "2026-03-27T23:00:00Z", "2026-03-28T23:00:00Z"),
            ("2026-01-05", "2026-01-04T23:00:00Z", "2026-01-05T23:00:00Z"),
            ("08:30", "2026-03-29T06:30:00Z", "2026-03-29T06:30:00Z"),
            ("2026-01-05 08:30", "2026-01-05T07:30:00Z", "2026-01-05T07:30:00Z"),
            ("2026-01-05T08:30:00-05:00", "2026-01-05T13:30:00Z", "2026-01-05T13:30:00Z"),
            ("12h", "2026-03-28T22:00:00Z", "2026-03-28T22:00:00Z"),
        ] {
            let when = || clock.parse(text).unwrap();
            assert_eq!(
                [clock.start(when()), clock.end(when())].map(|time| time.unwrap().to_string()),
                [start, end]
            );
        }
        assert!(["", "soon", "2026-13-01", "12"].iter().all(|text| clock.parse(text).is_err()));
    }
}
