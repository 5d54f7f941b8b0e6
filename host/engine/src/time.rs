use std::fmt;
use std::ops::{Add, Sub};
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

/// An instant, as milliseconds since the Unix epoch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Moment(pub i64);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TimeError {
    #[error("is not a time; write it like 2027-01-31T02:00:00Z, or as Unix seconds or milliseconds")]
    Unreadable,
    #[error("is not a plausible count of Unix seconds or milliseconds; write it like 2027-01-31T02:00:00Z")]
    Implausible,
}

impl Moment {
    /// Reads RFC 3339, or Unix seconds or milliseconds. `zone` is asked only for a time without an offset.
    pub fn parse<'z>(text: &str, zone: impl FnOnce() -> &'z TimeZone) -> Result<Self, TimeError> {
        let text = text.trim();
        if let Ok(instant) = text.parse::<Timestamp>() {
            return Ok(instant.into());
        }
        if let Ok(count) = text.parse::<f64>() {
            return Self::from_unix(count);
        }
        if let Ok(local) = text.parse::<DateTime>() {
            return zone().to_timestamp(local).map(Self::from).map_err(|_| TimeError::Unreadable);
        }
        // Ruby, Go and SQL clients print a space before the offset.
        let (local, offset) = text.rsplit_once(' ').ok_or(TimeError::Unreadable)?;
        let offset = if offset == "UTC" { "Z" } else { offset };
        format!("{local}{offset}").parse::<Timestamp>().map(Self::from).map_err(|_| TimeError::Unreadable)
    }

    /// The gaps leave out what is more likely `20270131`, `202701310200`, `20270131020000` or microseconds.
    fn from_unix(count: f64) -> Result<Self, TimeError> {
        match count {
            0.0..1e7 | 1e8..1e10 => Ok(Self((count * 1000.0).round() as i64)),
            1e12..1e13 => Ok(Self(count.round() as i64)),
            _ => Err(TimeError::Implausible),
        }
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).unwrap_or(if self.0 < 0 { Timestamp::MIN } else { Timestamp::MAX })
    }

    /// The start of the second, minute or hour that it is in.
    pub fn floor(self, unit: Duration) -> Self {
        Self(self.0 - self.0.rem_euclid(millis(unit)))
    }

    /// Zero when `earlier` is not earlier.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(u64::try_from(self.0.saturating_sub(earlier.0)).unwrap_or(0))
    }
}

impl From<Moment> for SystemTime {
    fn from(moment: Moment) -> Self {
        Self::UNIX_EPOCH + moment.since(Moment(0))
    }
}

impl From<Timestamp> for Moment {
    fn from(instant: Timestamp) -> Self {
        Self(instant.as_millisecond())
    }
}

fn millis(span: Duration) -> i64 {
    i64::try_from(span.as_millis()).unwrap_or(i64::MAX)
}

impl Add<Duration> for Moment {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(millis(span)))
    }
}

impl Sub<Duration> for Moment {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(millis(span)))
    }
}

/// RFC 3339 in UTC.
impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.timestamp().fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Moment, TimeError> {
        let zone = TimeZone::fixed(jiff::tz::offset(8));
        Moment::parse(text, || &zone)
    }

    #[test]
    fn every_usual_spelling_is_the_same_instant() {
        for text in [
            "2023-11-14T22:13:20Z",
            "2023-11-14t22:13:20z",
            "2023-11-14 22:13:20+00:00",
            "2023-11-14T23:13:20.000000+0100",
            "2023-11-14 17:13:20 -0500",
            "2023-11-14 22:13:20 UTC",
            "2023-11-15 06:13:20",
            " 1700000000 ",
            "1700000000.0",
            "1.7e9",
            "1700000000000",
        ] {
            assert_eq!(read(text), Ok(Moment(1_700_000_000_000)), "{text}");
        }
        assert_eq!(read("1700000000.25"), Ok(Moment(1_700_000_000_250)));
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        for text in ["20231114", "202311142213", "20231114221320", "1700000000000000", "-5", "NaN"] {
            assert_eq!(read(text), Err(TimeError::Implausible), "{text}");
        }
        for text in ["01/02/2024", "yesterday", "2023-11-14 22:13:20 CST", "2023-02-30T00:00:00Z"] {
            assert_eq!(read(text), Err(TimeError::Unreadable), "{text}");
        }
    }

    #[test]
    fn any_instant_survives_each_spelling() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let moment = Moment(random.i64(1_000_000_000_000..9_000_000_000_000));
            let at = |seconds| {
                moment.timestamp().to_zoned_datetime(TimeZone::fixed(jiff::tz::Offset::from_seconds(seconds).unwrap()))
            };
            let abroad = at(random.i32(-48..=56) * 900);
            for text in [
                moment.to_string(),
                moment.0.to_string(),
                format!("{}.{:03}", moment.0 / 1000, moment.0 % 1000),
                abroad.strftime("%Y-%m-%dT%H:%M:%S%.f%:z").to_string(),
                abroad.strftime(" %Y-%m-%d %H:%M:%S%.6f %z\r\n").to_string(),
                at(8 * 3600).strftime("%Y-%m-%d %H:%M:%S%.f").to_string(),
            ] {
                assert_eq!(read(&text), Ok(moment), "{text}");
            }
        }
    }

    #[test]
    fn a_damaged_time_is_refused_or_can_be_written_and_read_again() {
        let (mut random, mut refused) = (fastrand::Rng::with_seed(2), 0);
        for _ in 0..3000 {
            let mut text = random.choice(["2023-11-14 22:13:20.5 +01:00", "1700000000.25"]).unwrap().to_owned();
            let at = random.usize(..text.len());
            text.replace_range(at..=at, random.choice(["", "0", "9", "-", ":", " ", "e", "Z", "日"]).unwrap());
            match read(&text) {
                Ok(moment) => assert_eq!(read(&moment.to_string()), Ok(moment), "{text}"),
                Err(_) => refused += 1,
            }
        }
        assert!((1000..2900).contains(&refused), "{refused}");
    }
}
