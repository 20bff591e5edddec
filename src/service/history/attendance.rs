//! When each person was first and last seen on each day.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::civil::Date;

use super::History;
use super::list::named_subject;
use crate::access::{Caller, Permission};
use crate::gallery::Subject;
use crate::history::{Day, Days};
use crate::id::SubjectId;
use crate::name::Name;
use crate::service::SubjectRef;
use crate::service::{BadRequest, Error, Page};
use crate::store::visits::{Presence, VisitFilter};

/// A page holds whole days, and ends with the day that takes it to this many rows...
const ROWS_PER_PAGE: usize = 10_000;
/// ...or after this many days.
const DAYS_PER_PAGE: usize = 366;

/// Which days and people a request asks for. An empty camera or subject means any.
pub struct AttendanceQuery<'a> {
    /// A name such as `Europe/Berlin`.
    pub zone: &'a str,
    /// A date such as `2027-03-28`.
    pub first_day: &'a str,
    /// Likewise. It is included.
    pub last_day: &'a str,
    /// The camera's id.
    pub camera: &'a str,
    /// The person's name.
    pub subject: SubjectRef<'a>,
    /// Empty for the first page.
    pub page_token: &'a str,
}

/// One person's visits on one day. A visit across midnight counts on both days, up to midnight and from it.
pub struct Attendance {
    /// The day.
    pub date: Date,
    /// The person.
    pub subject: Arc<Subject>,
    /// Their visits within that day.
    pub presence: Presence,
}

impl History {
    /// A page of attendance, in order of day and then of name.
    pub async fn attendance(
        &self,
        caller: &Caller,
        gallery: &str,
        query: AttendanceQuery<'_>,
    ) -> Result<Page<Attendance>, Error> {
        let gallery = self.gallery(caller, Permission::View, gallery).await?;
        let first = if query.page_token.is_empty() { query.first_day } else { query.page_token };
        let days = Days::new(query.zone, first, query.last_day).map_err(BadRequest::from)?;
        let camera = Name::optional("camera id", query.camera)?.map(|camera| camera.to_string());
        let subject = named_subject(&gallery, query.subject)?;

        let (mut reader, mut items) = (self.keeper.replica.store.read().await?, Vec::new());
        for (number, Day { date, span }) in days.enumerate() {
            if items.len() >= ROWS_PER_PAGE || number == DAYS_PER_PAGE {
                return Ok(Page { items, next: date.to_string() });
            }
            let filter =
                VisitFilter { span: span.clone(), camera: camera.clone(), ..VisitFilter::all(gallery.id) };
            let mut people = BTreeMap::<SubjectId, Presence>::new();
            for part in reader.visits().presence(&filter, subject).await? {
                let (first, last) = (part.first.max(span.start), part.last.min(span.end - 1));
                let all = people.entry(part.subject).or_insert(Presence { first, last, visits: 0, ..part });
                (all.first, all.last, all.visits) =
                    (all.first.min(first), all.last.max(last), all.visits + part.visits);
            }
            let (start, people) = (items.len(), people.into_values());
            items.extend(people.filter_map(|presence| {
                Some(Attendance { date, subject: gallery.subject(presence.subject)?.clone(), presence })
            }));
            items[start..].sort_by(|a, b| a.subject.name.cmp(&b.subject.name));
        }
        Ok(Page { items, next: String::new() })
    }
}
