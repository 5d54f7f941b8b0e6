//! Hours in which a rule sends nothing.

use jiff::civil::{Date, Time, Weekday};
use jiff::tz::TimeZone;

use crate::Moment;

/// From `start` to `end` on the wall clock. An `end` that is not later is on the next day.
#[derive(Debug, Clone)]
pub struct QuietWindow {
    pub start: Time,
    pub end: Time,
    /// The days on which it starts. Empty means every day.
    pub days: Vec<Weekday>,
    pub zone: TimeZone,
}

#[derive(Debug, Clone, Default)]
pub struct QuietHours(Vec<QuietWindow>);

impl QuietHours {
    /// None where the windows leave no time free.
    pub fn new(windows: Vec<QuietWindow>) -> Option<Self> {
        let quiet = Self(windows);
        quiet.free_time(Moment(0)).is_some().then_some(quiet)
    }

    /// `time`, or if it is quiet then, when that ends.
    pub(crate) fn first_free(&self, time: Moment) -> Moment {
        self.free_time(time).unwrap_or(time)
    }

    /// Windows that touch run together, as Saturday and Sunday do.
    fn free_time(&self, mut time: Moment) -> Option<Moment> {
        for _ in 0..=8 * self.0.len() {
            match self.0.iter().filter_map(|window| window.end_after(time)).max() {
                Some(end) => time = end,
                None => return Some(time),
            }
        }
        None
    }
}

impl QuietWindow {
    fn end_after(&self, time: Moment) -> Option<Moment> {
        let at = |day: Date, clock: Time| self.zone.to_timestamp(day.to_datetime(clock)).ok().map(Moment::from);
        let today = self.zone.to_datetime(time.timestamp()).date();
        let days = [today, today.yesterday().ok()?].into_iter();
        days.filter(|day| self.days.is_empty() || self.days.contains(&day.weekday())).find_map(|day| {
            let last_day = if self.end <= self.start { day.tomorrow().ok()? } else { day };
            let end = at(last_day, self.end)?;
            (at(day, self.start)?..end).contains(&time).then_some(end)
        })
    }
}
