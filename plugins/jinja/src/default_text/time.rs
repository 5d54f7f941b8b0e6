//! Times and durations, as people read them.

use runbell_sdk::{Language, Time};

/// Reads RFC 3339. A plugin has no time zone rules, so the offset is that of a time `near` it.
pub fn instant(text: &str, near: Time) -> Option<Time> {
    let earlier_by = near.timestamp().duration_since(text.parse().ok()?);
    Some(Time { unix_ms: near.unix_ms - i64::try_from(earlier_by.as_millis()).ok()?, ..near })
}

/// As short as it can be: with seconds only if there are any, and a date only if it is not that of `today`.
pub fn time_of_day(time: Time, today: Time) -> String {
    let local = time.local();
    let date = if local.date() == today.local().date() { String::new() } else { format!("{} ", local.date()) };
    let seconds = if local.second() == 0 { String::new() } else { format!(":{:02}", local.second()) };
    format!("{date}{:02}:{:02}{seconds}", local.hour(), local.minute())
}

pub fn clock(time: Time) -> String {
    let local = time.local();
    let zone = match (time.utc_offset / 60).abs() {
        0 => "UTC".to_owned(),
        minutes => format!("{}{:02}:{:02}", if time.utc_offset < 0 { '-' } else { '+' }, minutes / 60, minutes % 60),
    };
    format!("{} {:02}:{:02}:{:02} {zone}", local.date(), local.hour(), local.minute(), local.second())
}

/// The two largest units.
pub fn duration(milliseconds: u64, language: Language) -> String {
    let seconds = milliseconds / 1000;
    if seconds == 0 {
        return format!("{milliseconds}{}", language.pick("ms", "毫秒"));
    }
    let counts = [seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60];
    let units = language.pick(["d", "h", "m", "s"], ["天", "小时", "分", "秒"]);
    let largest = counts.into_iter().zip(units).skip_while(|&(count, _)| count == 0).take(2);
    let parts = largest.filter(|&(count, _)| count > 0).map(|(count, unit)| format!("{count}{unit}"));
    parts.collect::<Vec<_>>().join(language.pick(" ", ""))
}

#[cfg(test)]
mod tests {
    use runbell_sdk::testing::NOW;

    use super::*;

    #[test]
    fn durations_are_short() {
        let cases = [
            (340, "340ms", "340毫秒"),
            (59_999, "59s", "59秒"),
            (3_605_000, "1h", "1小时"),
            (3_930_000, "1h 5m", "1小时5分"),
            (183_600_000, "2d 3h", "2天3小时"),
        ];
        for (length, english, chinese) in cases {
            assert_eq!([duration(length, Language::English), duration(length, Language::Chinese)], [english, chinese]);
        }
    }

    #[test]
    fn a_time_shows_its_offset() {
        let cases = [
            (0, "2023-11-14 22:13:20 UTC"),
            (20_700, "2023-11-15 03:58:20 +05:45"),
            (-12_600, "2023-11-14 18:43:20 -03:30"),
        ];
        for (utc_offset, expected) in cases {
            assert_eq!(clock(Time { utc_offset, ..NOW }), expected);
        }
    }
}
