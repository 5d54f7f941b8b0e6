//! The labelled values: which run, when, and for how long.

use runbell_sdk::{Event, Fact, Language, Time};

use super::{Kind, is_web_address, present};

pub fn facts(event: &Event, kind: Kind, language: Language) -> Vec<Fact> {
    let text = |text| present(text).map(str::to_owned);
    let (started, time) = match kind {
        Kind::Started => (event.started_at.or(Some(event.time)), None),
        _ => (event.started_at, Some(event.time)),
    };
    let rows = [
        (("Job", "任务"), Some(event.job.clone())),
        (("Environment", "环境"), text(&event.env)),
        (("Workflow", "工作流"), text(&event.workflow)),
        (("Instance", "实例"), text(&event.instance)),
        (("Started", "开始时间"), started.map(clock)),
        (if kind.is_end() { ("Ended", "结束时间") } else { ("Time", "时间") }, time.map(clock)),
        (("Duration", "耗时"), time.and(event.duration_ms()).map(|length| duration(length, language))),
        (("Attempt", "尝试次数"), event.attempt.map(|number| attempt(number, event.max_attempts, language))),
        (("Run", "运行编号"), text(&event.run)),
        // It cannot be a link, but it still says where to look.
        (("Location", "位置"), text(&event.url).filter(|url| !is_web_address(url))),
    ];
    let fact = |((english, chinese), value)| {
        Some(Fact { label: language.pick::<&str>(english, chinese).into(), value: value? })
    };
    rows.into_iter().filter_map(fact).collect()
}

fn clock(time: Time) -> String {
    let local = time.local();
    let zone = match (time.utc_offset / 60).abs() {
        0 => "UTC".to_owned(),
        minutes => format!("{}{:02}:{:02}", if time.utc_offset < 0 { '-' } else { '+' }, minutes / 60, minutes % 60),
    };
    format!("{} {:02}:{:02}:{:02} {zone}", local.date(), local.hour(), local.minute(), local.second())
}

/// The two largest units.
fn duration(milliseconds: u64, language: Language) -> String {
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

fn attempt(number: u32, allowed: Option<u32>, language: Language) -> String {
    match (allowed, language) {
        (Some(allowed), Language::English) => format!("{number} of {allowed}"),
        (Some(allowed), Language::Chinese) => format!("第 {number} 次，共 {allowed} 次"),
        (None, Language::English) => number.to_string(),
        (None, Language::Chinese) => format!("第 {number} 次"),
    }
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
