//! The days of a named time zone. Each runs from one midnight to the next, however long that is.

use std::ops::Range;

use jiff::civil::Date;
use jiff::tz::TimeZone;

/// Why days cannot be worked out.
#[derive(Debug, thiserror::Error)]
pub enum CalendarError {
    #[error("{0:?} is not a time zone: give a name such as Europe/Berlin or UTC")]
    Zone(String),
    #[error("{0:?} is not a date such as 2027-03-28")]
    Date(String),
    #[error("the first day is after the last")]
    Backwards,
}

/// One day.
pub struct Day {
    /// Its date.
    pub date: Date,
    /// Its time, in microseconds since 1970.
    pub span: Range<i64>,
}

/// A run of days, in order.
pub struct Days {
    zone: TimeZone,
    next: Date,
    last: Date,
}

impl Days {
    /// The days from `first` to `last`, both included.
    pub fn new(zone: &str, first: &str, last: &str) -> Result<Self, CalendarError> {
        let zone = TimeZone::get(zone)
            .ok()
            .filter(|zone| !zone.is_unknown())
            .ok_or(CalendarError::Zone(zone.to_owned()))?;
        let date = |text: &str| {
            let date = text.parse::<Date>().ok().filter(|date| (1970..9999).contains(&date.year()));
            date.ok_or_else(|| CalendarError::Date(text.to_owned()))
        };
        let (next, last) = (date(first)?, date(last)?);
        if next > last { Err(CalendarError::Backwards) } else { Ok(Self { zone, next, last }) }
    }
}

impl Iterator for Days {
    type Item = Day;

    fn next(&mut self) -> Option<Day> {
        // Where the clocks skip midnight, this gives the first moment that the day has.
        let start =
            |date: Date| Some(date.to_zoned_datetime(self.zone.clone()).ok()?.timestamp().as_microsecond());
        let (date, tomorrow) =
            (Some(self.next).filter(|&date| date <= self.last)?, self.next.tomorrow().ok()?);
        let span = start(date)?..start(tomorrow)?;
        self.next = tomorrow;
        Some(Day { date, span })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_is_as_long_as_its_clocks_make_it() {
        let hours = |zone, first, last| {
            let days = Days::new(zone, first, last).unwrap();
            Vec::from_iter(days.map(|day| (day.span.end - day.span.start) / 3_600_000_000))
        };
        assert_eq!(hours("Europe/Berlin", "2026-03-28", "2026-03-30"), [24, 23, 24]);
        assert_eq!(hours("Europe/Berlin", "2026-10-25", "2026-10-25"), [25]);
        // Here the clocks went from 23:59 to 01:00.
        assert_eq!(hours("America/Sao_Paulo", "2017-10-14", "2017-10-15"), [24, 23]);
    }
}
