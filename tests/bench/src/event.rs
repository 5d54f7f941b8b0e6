//! The job failures that both contenders are sent.

use crate::workload::Load;

/// The team whose failures pass every rule's condition.
pub const NOTIFIED_TEAM: &str = "data";
pub const JOB_PREFIX: &str = "etl_";
/// Leads the event's number in its error text, which is how the sink tells events apart in any format.
const NUMBER_MARK: &str = "while loading partition ";

pub struct Event {
    pub id: String,
    pub job: String,
    pub team: &'static str,
    pub message: String,
    pub url: String,
}

impl Event {
    pub fn new(number: usize, load: &Load) -> Self {
        let job = job_name(number % load.jobs);
        Self {
            id: format!("{:032x}", fastrand::u128(..)),
            team: if load.notified { NOTIFIED_TEAM } else { "web" },
            message: format!("Connection to the warehouse was reset {NUMBER_MARK}{number} of the orders table"),
            url: format!("https://scheduler.example.test/{job}/{number}"),
            job,
        }
    }
}

pub fn job_name(index: usize) -> String {
    format!("{JOB_PREFIX}{index:04}")
}

/// The number of the event that a notification is about.
pub fn number_in(notification: &[u8]) -> Option<usize> {
    let (_, rest) = str::from_utf8(notification).ok()?.split_once(NUMBER_MARK)?;
    rest.split_once(' ')?.0.parse().ok()
}
