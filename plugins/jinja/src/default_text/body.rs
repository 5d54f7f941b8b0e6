//! The prose under the title: only what title and facts do not say, one line each.

use std::cmp::Reverse;

use runbell_sdk::template::Brief;
use runbell_sdk::{Context, DirtyRows, Event, FieldChange, Language};
use serde_json::Value;

use super::{Kind, alarm, present, row_noun};

pub fn body(event: &Event, kind: Kind, context: &Context, brief: &Brief) -> String {
    let language = brief.language();
    let mut lines: Vec<String> = alarm::unmet(event, kind, language).into_iter().collect();
    lines.extend(circumstances(event, kind, language).map(str::to_owned));

    let streak = context.history.streak;
    if kind.is_failure() && streak > 1 {
        lines.push(language.pick(format!("{streak} runs in a row have failed."), format!("已连续失败 {streak} 次。")));
    }
    lines.extend(held_back(brief));
    if matches!(kind, Kind::Paused | Kind::Resumed) {
        lines.extend(progress(&event.data(), kind, language));
    }

    // Lists come last, the largest count first, since a long message is cut at its end.
    let mut dirty: Vec<_> = event.dirty.iter().collect();
    dirty.sort_by_key(|rows| Reverse(rows.count));
    lines.extend(dirty.into_iter().map(|rows| dirty_rows(rows, language)));
    lines.extend(brief.more_dirt.then(|| language.pick("and others", "及其他原因").to_owned()));
    lines.extend(event.changes.iter().map(|change| field_change(change, language)));
    lines.join("\n")
}

pub fn held_back(brief: &Brief) -> Option<String> {
    match (brief.held_back, brief.language()) {
        (0, _) => None,
        (1, Language::English) => Some("1 message was held back since the last one.".into()),
        (count, Language::English) => Some(format!("{count} messages were held back since the last one.")),
        (count, Language::Chinese) => Some(format!("自上次通知以来，有 {count} 条通知被抑制。")),
    }
}

fn circumstances(event: &Event, kind: Kind, language: Language) -> impl Iterator<Item = &'static str> {
    let sentences = [
        (kind == Kind::Lost, "The scheduler lost contact with the run.", "调度器与本次运行失去了联系。"),
        (kind == Kind::Held, "The scheduler's back end was down.", "调度器后端不可用。"),
        (kind.is_failure() && event.will_retry, "It will be retried.", "稍后将重试。"),
        (event.manual, "This was done by hand.", "此为人工操作。"),
    ];
    sentences
        .into_iter()
        .filter(|&(applies, ..)| applies)
        .map(move |(_, english, chinese)| language.pick(english, chinese))
}

/// Where a long-running pipeline stands.
fn progress(data: &Value, kind: Kind, language: Language) -> impl Iterator<Item = String> {
    let checkpoint = data.get("checkpoint").filter(|checkpoint| !checkpoint.is_null()).map(|checkpoint| {
        let checkpoint = checkpoint.as_str().map_or_else(|| checkpoint.to_string(), str::to_owned);
        format!("{}{checkpoint}", language.pick("Checkpoint: ", "检查点："))
    });
    let restart = (kind == Kind::Paused && data["phase"] == "full_sync")
        .then(|| language.pick("The full sync will have to start again.", "全量同步需要重新开始。").to_owned());
    checkpoint.into_iter().chain(restart)
}

fn dirty_rows(rows: &DirtyRows, language: Language) -> String {
    let DirtyRows { reason, count, .. } = rows;
    let noun = row_noun(*count);
    match (present(&rows.object), language) {
        (Some(object), Language::English) => format!("{reason}: {count} {noun} in {object}"),
        (Some(object), Language::Chinese) => format!("{reason}：{count} 行（{object}）"),
        (None, Language::English) => format!("{reason}: {count} {noun}"),
        (None, Language::Chinese) => format!("{reason}：{count} 行"),
    }
}

fn field_change(change: &FieldChange, language: Language) -> String {
    let node = present(&change.node).map(|node| format!("{node}{}", language.pick(": ", "："))).unwrap_or_default();
    let table = present(&change.table).map(|table| format!("{table}.")).unwrap_or_default();
    let what = match (change.change.as_str(), language) {
        ("added", Language::Chinese) => "已新增",
        ("dropped", Language::Chinese) => "已删除",
        ("renamed", Language::Chinese) => "已重命名",
        ("retyped", Language::Chinese) => "类型已变更",
        ("resized", Language::Chinese) => "长度已变更",
        (word, _) => word,
    };
    let detail = match (present(&change.before), present(&change.after)) {
        (None, None) => String::new(),
        (Some(before), Some(after)) => format!(" ({before} → {after})"),
        (Some(before), None) => format!(" ({} {before})", language.pick("was", "原为")),
        (None, Some(after)) => format!(" ({} {after})", language.pick("now", "现为")),
    };
    format!("{node}{table}{} {what}{detail}", change.field)
}
