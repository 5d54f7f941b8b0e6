//! Hours in which a rule sends nothing.

use std::time::Duration;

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

    /// The first quiet minute from `now` on, and when that quiet ends. The windows come round every week.
    pub fn next(&self, now: Moment) -> Option<(Moment, Moment)> {
        let this_minute = now.floor(Duration::from_mins(1));
        let minutes = (0..8 * 24 * 60).map(|nth| this_minute + Duration::from_mins(nth));
        minutes.map(|time| (time, self.first_free(time))).find(|(time, free)| time != free)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_free_time_is_the_one_that_a_walk_through_the_hours_finds() {
        const HOUR_MS: i64 = 3_600_000;
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            // Start, end, offset, and days counted from Monday.
            let mut window = || {
                let days: Vec<_> = (0..7).filter(|_| random.bool()).collect();
                (random.i8(0..24), random.i8(0..24), random.i8(-12..=12), days)
            };
            let windows = [window(), window()];
            let is_quiet = |hour: i64| {
                windows.iter().any(|(start, end, offset, days): &(i8, i8, i8, Vec<i8>)| {
                    let since_start = hour + i64::from(offset - start);
                    // 1970 began on a Thursday.
                    let day = ((since_start.div_euclid(24) + 3) % 7) as i8;
                    since_start % 24 <= i64::from(end - start - 1).rem_euclid(24)
                        && (days.is_empty() || days.contains(&day))
                })
            };
            let read = windows.iter().map(|(start, end, offset, days)| QuietWindow {
                start: Time::constant(*start, 0, 0, 0),
                end: Time::constant(*end, 0, 0, 0),
                days: days.iter().map(|day| Weekday::from_monday_zero_offset(*day).unwrap()).collect(),
                zone: TimeZone::fixed(jiff::tz::offset(*offset)),
            });
            let now = random.i64(400_000..500_000);
            let found = QuietHours::new(read.collect()).map(|quiet| quiet.first_free(Moment(now * HOUR_MS)));
            let walked = (now..now + 7 * 24).find(|hour| !is_quiet(*hour)).map(|hour| Moment(hour * HOUR_MS));
            assert_eq!(found, walked, "{windows:?} at hour {now}");
        }
    }
}
