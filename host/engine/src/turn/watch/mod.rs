//! Noticing what nobody reports. An alarm is an event of Runbell's own, which the driver puts in the intake log.

mod calendar;
mod dirt;
mod runs;
mod schemas;

use serde_json::Value;

pub(crate) use self::calendar::{next_expected, review_switched, review_watches};
pub(crate) use self::runs::review_runs;
pub use self::schemas::SeenSchema;
pub(crate) use self::schemas::see_schema;
use crate::state::JobKey;
use crate::{Event, Kind, Moment};

/// `data` says which expectation was not met.
fn alarm(kind: Kind, job: &JobKey, time: Moment, data: &Value) -> Event {
    let JobKey { job, env, instance } = job.clone();
    Event { env, instance, data: Some(data.to_string()), ..Event::new(job, kind, time) }
}
