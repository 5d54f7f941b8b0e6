//! What was expected and did not happen. Runbell's own alarms have no error text; their `data` says it.

use runbell_sdk::{Event, Language, Time};
use serde_json::Value;

use super::Kind;
use super::time::{duration, instant, time_of_day};

/// `None` for other kinds, and for an alarm whose `data` lacks the figures.
pub fn unmet(event: &Event, kind: Kind, language: Language) -> Option<String> {
    match kind {
        Kind::Overdue | Kind::TimedOut => late(&event.data(), event.time, language),
        Kind::Missed => missed(&event.data(), event.time, language),
        Kind::DirtyLimit => too_dirty(&event.data(), language),
        _ => None,
    }
}

/// When the run that waited too long was queued.
pub fn queued_at(event: &Event, kind: Kind) -> Option<Time> {
    let data = kind.is_late().then(|| event.data()).filter(|data| data["metric"] == "waiting")?;
    instant(data["since"].as_str()?, event.time)
}

fn late(data: &Value, raised: Time, language: Language) -> Option<String> {
    let metric = data["metric"].as_str()?;
    if metric == "finish_by" {
        let deadline = time_of_day(instant(data["deadline"].as_str()?, raised)?, raised);
        return Some(
            language.pick(format!("No successful run by {deadline}."), format!("截至 {deadline} 仍未运行成功。")),
        );
    }
    let span = duration((data["threshold_seconds"].as_f64()? * 1000.0).round() as u64, language);
    let (english, chinese) = match metric {
        "running" => (format!("Running for more than {span}."), format!("运行已超过 {span}。")),
        "waiting" => (format!("Waiting to start for more than {span}."), format!("等待启动已超过 {span}。")),
        "schedule" => (
            format!("Not finished after {span}, and the next run is already due."),
            format!("开始 {span}后仍未结束，已过下一次运行的时间。"),
        ),
        _ => return None,
    };
    Some(language.pick(english, chinese))
}

fn missed(data: &Value, raised: Time, language: Language) -> Option<String> {
    let expected = time_of_day(instant(data["expected_at"].as_str()?, raised)?, raised);
    let schedule = data["schedule"].as_str()?;
    Some(match language {
        Language::English => format!("No sign of the run expected at {expected} (schedule: {schedule})."),
        Language::Chinese => {
            format!("应于 {expected} 开始的运行没有任何消息（计划：{}）。", schedule.replacen("every ", "每 ", 1))
        }
    })
}

fn too_dirty(data: &Value, language: Language) -> Option<String> {
    let (count, limit) = (data["dirty_rows"].as_u64()?, data["dirty_limit"].as_u64()?);
    Some(match language {
        Language::English => format!("{count} dirty {} so far; the limit is {limit}.", super::row_noun(count)),
        Language::Chinese => format!("脏数据累计 {count} 行，上限为 {limit} 行。"),
    })
}

#[cfg(test)]
mod tests {
    use runbell_sdk::testing;
    use serde_json::json;

    use super::*;

    /// Raised at 06:13:20 on 15 November, Shanghai time.
    fn sentences(kind: &str, data: &Value) -> [Option<String>; 2] {
        let time = Time { utc_offset: 8 * 3600, ..testing::NOW };
        let event = Event { time, data: Some(data.to_string()), ..testing::event("etl", kind) };
        [Language::English, Language::Chinese].map(|language| unmet(&event, Kind::of(&event), language))
    }

    #[test]
    fn each_alarm_says_what_was_not_met() {
        let after = |metric, seconds: f64| json!({ "metric": metric, "threshold_seconds": seconds });
        let missed = |at, schedule| json!({ "metric": "schedule", "expected_at": at, "schedule": schedule });
        let cases = [
            ("overdue", after("running", 1800.0), "Running for more than 30m.", "运行已超过 30分。"),
            ("timed_out", after("waiting", 0.25), "Waiting to start for more than 250ms.", "等待启动已超过 250毫秒。"),
            (
                "overdue",
                after("schedule", 3600.0),
                "Not finished after 1h, and the next run is already due.",
                "开始 1小时后仍未结束，已过下一次运行的时间。",
            ),
            (
                "timed_out",
                json!({ "metric": "finish_by", "deadline": "2023-11-14T22:13:20Z" }),
                "No successful run by 06:13:20.",
                "截至 06:13:20 仍未运行成功。",
            ),
            (
                "missed",
                missed("2023-11-14T18:00:00Z", "0 2 * * *"),
                "No sign of the run expected at 02:00 (schedule: 0 2 * * *).",
                "应于 02:00 开始的运行没有任何消息（计划：0 2 * * *）。",
            ),
            (
                "missed",
                missed("2023-11-14T15:30:00Z", "every 1h"),
                "No sign of the run expected at 2023-11-14 23:30 (schedule: every 1h).",
                "应于 2023-11-14 23:30 开始的运行没有任何消息（计划：每 1h）。",
            ),
            (
                "dirty_limit",
                json!({ "dirty_rows": 1200, "dirty_limit": 1000 }),
                "1200 dirty rows so far; the limit is 1000.",
                "脏数据累计 1200 行，上限为 1000 行。",
            ),
        ];
        for (kind, data, english, chinese) in cases {
            assert_eq!(sentences(kind, &data), [Some(english.into()), Some(chinese.into())]);
        }
    }

    #[test]
    fn other_data_gives_no_sentence() {
        let cases = [
            ("failed", json!({ "metric": "running", "threshold_seconds": 60 })),
            ("overdue", json!({ "metric": "finish_by", "deadline": "soon" })),
            ("missed", json!([1])),
            ("dirty_limit", json!(null)),
        ];
        for (kind, data) in cases {
            assert_eq!(sentences(kind, &data), [None, None], "{kind}");
        }
    }
}
