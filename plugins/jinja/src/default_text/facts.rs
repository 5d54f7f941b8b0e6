//! The labelled values: which run, when, and for how long.

use runbell_sdk::{Event, Fact, Language};

use super::time::{clock, duration};
use super::{Kind, alarm, is_web_address, present};

pub fn facts(event: &Event, kind: Kind, language: Language) -> Vec<Fact> {
    let text = |text| present(text).map(str::to_owned);
    let (started, time) = match kind {
        Kind::Started => (event.started_at.or(Some(event.time)), None),
        _ => (event.started_at, Some(event.time)),
    };
    // An alarm is dated at its threshold, so the run's whole length is not known to it.
    let span = if kind.is_late() { ("Running for", "已运行") } else { ("Duration", "耗时") };
    let rows = [
        (("Job", "任务"), Some(event.job.clone())),
        (("Environment", "环境"), text(&event.env)),
        (("Workflow", "工作流"), text(&event.workflow)),
        (("Instance", "实例"), text(&event.instance)),
        (("Queued", "排队时间"), alarm::queued_at(event, kind).map(clock)),
        (("Started", "开始时间"), started.map(clock)),
        (if kind.is_end() { ("Ended", "结束时间") } else { ("Time", "时间") }, time.map(clock)),
        (span, time.and(event.duration_ms()).map(|length| duration(length, language))),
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

fn attempt(number: u32, allowed: Option<u32>, language: Language) -> String {
    match (allowed, language) {
        (Some(allowed), Language::English) => format!("{number} of {allowed}"),
        (Some(allowed), Language::Chinese) => format!("第 {number} 次，共 {allowed} 次"),
        (None, Language::English) => number.to_string(),
        (None, Language::Chinese) => format!("第 {number} 次"),
    }
}
