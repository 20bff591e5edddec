//! Visits: who was in front of which camera, and when. The console calls a visit's face a *sighting*.
//!
//! A [`VisitRecorder`] for each stream keeps its tracks' visits up to date in the daemon's one
//! [`VisitBuffer`], which is in memory. The service writes them from there to the database.

mod buffer;
mod days;
mod recorder;
mod retention;
mod stranger_alert;
mod strangers;
mod visit;

pub use buffer::{UnwrittenVisit, VisitBuffer, describe_metrics};
pub use days::{CalendarError, Day, Days};
pub use recorder::{StreamKind, VisitRecorder};
pub use retention::{HistoryConfig, Retention};
pub use strangers::StrangerIndex;
pub use visit::{MAX_GAP, OpenVisit, first_id_at};
