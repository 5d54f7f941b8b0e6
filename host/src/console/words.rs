//! The names of kinds and states, in both languages.

use runbell_engine::{Decision, Outcome};
use runbell_store::{Fate, State};

use super::parts::Tone::{Bad, Busy, Good, Plain, Warn};
use super::parts::{Badge, Tone, number};
use super::ui::Ui;
use crate::operations::channels::{ChannelStatus, ChannelView};

type Word = (&'static str, Tone, &'static str, &'static str);

pub const KINDS: [Word; 18] = [
    ("failed", Bad, "Failed", "失败"),
    ("recovered", Good, "Recovered", "已恢复"),
    ("cancelled", Warn, "Cancelled", "已取消"),
    ("held", Warn, "Held", "被挂起"),
    ("missed", Bad, "Missed", "未运行"),
    ("overdue", Warn, "Overdue", "逾期"),
    ("dirty_limit", Bad, "Dirty limit", "脏数据超限"),
    ("timed_out", Bad, "Timed out", "超时"),
    ("start_failed", Bad, "Start failed", "启动失败"),
    ("lost", Bad, "Lost", "失联"),
    ("queued", Busy, "Queued", "排队中"),
    ("started", Busy, "Started", "已开始"),
    ("succeeded", Good, "Succeeded", "成功"),
    ("skipped", Plain, "Skipped", "已跳过"),
    ("paused", Plain, "Paused", "已暂停"),
    ("resumed", Plain, "Resumed", "已继续"),
    ("dirty_data", Warn, "Dirty data", "脏数据"),
    ("schema_changed", Warn, "Schema changed", "表结构变更"),
];

/// A job's other states are named like the kinds that cause them.
const OTHERS: [Word; 5] = [
    ("failing", Bad, "Failing", "失败中"),
    ("running", Busy, "Running", "运行中"),
    ("ok", Good, "OK", "正常"),
    ("new", Plain, "New", "尚未运行"),
    ("runbell.test", Plain, "Test", "测试"),
];

/// For a kind of event, or the state of a job.
pub fn status(ui: &Ui, name: &str) -> Badge {
    match KINDS.iter().chain(&OTHERS).find(|(other, ..)| *other == name) {
        Some((_, tone, english, chinese)) => Badge::new(*tone, ui.t(english, chinese)),
        None if name.starts_with("runbell.") => Badge::new(Warn, ui.t("Alert", "系统告警")),
        None => Badge::new(Plain, name),
    }
}

pub fn outcome(ui: &Ui, decision: &Decision) -> Badge {
    match decision.reason.outcome() {
        Outcome::Notified => Badge::new(Good, ui.t("Notified", "已通知")),
        Outcome::Deferred => Badge::new(Busy, ui.t("Deferred", "已推迟")),
        Outcome::Skipped => Badge::new(Plain, ui.t("Skipped", "已跳过")),
    }
}

pub fn delivery(ui: &Ui, state: State) -> Badge {
    match state {
        State::Pending => Badge::new(Warn, ui.t("Pending", "待发送")),
        State::Sent => Badge::new(Good, ui.t("Sent", "已发送")),
        State::Failed => Badge::new(Bad, ui.t("Failed", "发送失败")),
    }
}

pub fn fate(ui: &Ui, fate: Fate) -> Badge {
    match fate {
        Fate::Sent => Badge::new(Good, ui.t("Accepted", "已接收")),
        Fate::Retry => Badge::new(Warn, ui.t("Temporary fault", "临时故障")),
        Fate::Wait => Badge::new(Warn, ui.t("Throttled", "被限流")),
        Fate::Drop => Badge::new(Bad, ui.t("Refused", "被拒绝")),
        Fate::Misconfigured => Badge::new(Bad, ui.t("Misconfigured", "配置有误")),
        Fate::DryRun => Badge::new(Plain, ui.t("Dry run", "演练")),
        Fate::Replaced => Badge::new(Plain, ui.t("Sent by fallback", "已由备用通道发送")),
    }
}

pub fn health(ui: &Ui, channel: &ChannelView) -> Badge {
    match channel.status {
        ChannelStatus::Healthy if channel.last_failure.is_some() => Badge::new(Warn, ui.t("Retrying", "重试中")),
        ChannelStatus::Healthy => Badge::new(Good, ui.t("Healthy", "正常")),
        ChannelStatus::Throttled => Badge::new(Warn, ui.t("Throttled", "被限流")),
        ChannelStatus::Unhealthy => Badge::new(Bad, ui.t("Unhealthy", "异常")),
    }
}

pub fn position(ui: &Ui, is_on: bool) -> Badge {
    if is_on { Badge::new(Good, ui.t("On", "已开启")) } else { Badge::new(Warn, ui.t("Off", "已关闭")) }
}

/// What the form before this page did. The address holds only a code, so that no link can put words on a page.
pub fn done(ui: &Ui) -> Option<String> {
    let code = ui.fields.text("done");
    if let Some(count) = code.strip_prefix("retried-").and_then(|count| count.parse::<u64>().ok()).map(number) {
        return Some(say!(
            ui,
            "Failed deliveries retried: {count}. Any that were pending are tried now.",
            "已重试 {count} 条失败的投递，待发送的也将立即尝试。"
        ));
    }
    let words = match code {
        "acknowledged" => ui.t("Acknowledged. This trouble escalates no further.", "已确认，本次故障不再升级。"),
        "silenced" => ui.t("Silenced.", "已静默。"),
        "unsilenced" => ui.t("The silence has ended.", "静默已结束。"),
        "retried" => ui.t("Trying again.", "正在重试。"),
        "reset" => ui.t("The count of dirty rows starts again.", "脏数据已重新计数。"),
        "switched" => ui.t("The switch is set.", "开关已设置。"),
        "saved" => ui.t("The rule is saved, and in force.", "规则已保存并生效。"),
        "saved-paused" => {
            ui.t("The rule is saved. It is paused, so it tells nobody.", "规则已保存，但处于暂停状态，不会通知任何人。")
        }
        "deleted" => ui.t("The rule is deleted.", "规则已删除。"),
        _ => return None,
    };
    Some(words.into())
}
