//! One event. Messages link here, so what broke, who was told and what to do about it come first.

use runbell_engine::text::snippet;
use runbell_engine::{Event, JobKey};

use super::prelude::*;
use super::{message, standing, told};
use crate::console::reasons::reason;
use crate::operations::history::{DecisionView, EventView};
use crate::operations::inbox::MessageView;

/// Of each list in the answer to "was anyone told?". The rest is further down.
const MOST_SUMMED_UP: usize = 4;

pub async fn show(caller: Caller, ui: Ui) -> Result<Reply> {
    let record = caller.event(ui.path.trim_start_matches("events/")).await?;
    let event = &record.event;
    let standing = match caller.job_at(JobKey::of(event)).await? {
        Some(job) => standing::card(&caller, &ui, &job, Some(event.clone())).await?,
        None => html! {},
    };
    let kind = words::status(&ui, event.kind.name());
    let body = html! {
        header.stack {
            h1 { @if event.kind.is_own() { (event.job) } @else { a.name href=(job_address(&event.job)) { (event.job) } } }
            .line {
                (kind) (tags(event.env.iter().chain(&event.instance)))
                span.quiet { (ui.ago(event.time)) }
                @if let Some(url) = &event.url { span { (outside_link(url, ui.t("Open the run", "查看运行"))) } }
            }
            @if let Some(text) = error_text(event) { pre.gist tabindex="0" { (text) } }
        }
        .split {
            .column {
                (verdict(&ui, &record))
                (standing)
                @if !record.decisions.is_empty() {
                    (section(ui.t("What each rule decided", "各规则的判定"), html! {
                        ul.rows #decisions { @for made in &record.decisions { (decision(&ui, made, !event.kind.is_own())) } }
                    }))
                }
                @if !record.deliveries.is_empty() { (section(ui.t("Messages", "消息"), messages(&ui, &record))) }
            }
            (details(&ui, &record))
        }
    };
    let page = Page::new("events", format!("{} · {}", snippet(&event.job, 80), kind.1), body);
    let is_under_way = !record.decided || record.deliveries.iter().any(|delivery| delivery.next_attempt_at.is_some());
    Ok(if is_under_way { page.refreshing() } else { page }.into())
}

fn error_text(event: &Event) -> Option<String> {
    let errors = event.errors.iter().map(|error| match &error.node {
        Some(node) => format!("{node}: {}", error.message),
        None => error.message.clone(),
    });
    Some(event.message.iter().cloned().chain(errors).collect::<Vec<_>>().join("\n")).filter(|text| !text.is_empty())
}

fn verdict(ui: &Ui, record: &EventView) -> Markup {
    let Badge(tone, title) = told::event(ui, record);
    let mut deliveries: Vec<_> = record.deliveries.iter().map(|one| (told::delivery(ui, one), one)).collect();
    deliveries.sort_by_key(|(Badge(tone, _), _)| [Tone::Bad, Tone::Warn, Tone::Good].map(|other| other != *tone));
    // That a rule is about something else is the least likely thing to have been wondered about.
    let mut decisions: Vec<_> = record.decisions.iter().rev().filter(|_| deliveries.is_empty()).collect();
    decisions.sort_by_key(|decision| decision.code.starts_with("other_"));
    let more = (deliveries.len() + decisions.len()).saturating_sub(MOST_SUMMED_UP);
    html! {
        section class={ "verdict " (tone.class()) } #verdict {
            h2 { (title) }
            ul {
                @for (Badge(_, state), delivery) in deliveries.iter().take(MOST_SUMMED_UP) {
                    li { (message::destination(delivery)) span.quiet { " · " (state) } }
                }
                @for decision in decisions.iter().take(MOST_SUMMED_UP) {
                    li { strong { (&*decision.rule) } " · " (prose(&reason(ui, &decision.made))) }
                }
                @if more > 0 { li.quiet { (say!(ui, "and {more} more below", "另有 {more} 项，见下文")) } }
            }
            @if record.decided && record.decisions.is_empty() {
                p {
                    (ui.t("No rule covered this job.", "当时没有规则覆盖此任务。"))
                    @if ui.may_operate {
                        " " a href=(address("edit-rule", &[("jobs", &standing::literal(&record.event.job))])) {
                            (ui.t("Add a rule", "添加规则"))
                        }
                    }
                }
            }
        }
    }
}

/// Runbell decides about its own events under names that are no rule's.
fn decision(ui: &Ui, decision: &DecisionView, is_by_rule: bool) -> Markup {
    let rule = &*decision.rule;
    let main = html! {
        div {
            @if is_by_rule { a.name href=(rule_address(rule)) { (rule) } }
            @else { strong { (rule) } }
        }
        p { (prose(&reason(ui, &decision.made))) }
        @for note in &decision.made.notes { p.sub lang="en" { (prose(note)) } }
    };
    row(words::outcome(ui, &decision.made), main, ui.ago(decision.time.0))
}

fn messages(ui: &Ui, record: &EventView) -> Markup {
    let letters = record
        .deliveries
        .chunk_by(|one, other| one.rule == other.rule && one.notification.message == other.notification.message);
    html! {
        @for copies in letters {
            @let letter = MessageView::from(copies[0].notification.message.clone());
            article.card {
                .line.apart { h3 { (letter.title) } (tags([&copies[0].rule])) }
                (message::content(&letter))
                ul.rows { @for copy in copies { (message::delivery(ui, copy)) } }
            }
        }
    }
}

fn details(ui: &Ui, record: &EventView) -> Markup {
    let event = &*record.event;
    let attempt = event.attempt.map(|nth| event.max_attempts.map_or(nth.to_string(), |most| format!("{nth} / {most}")));
    let labels = event.labels.iter().map(|(name, value)| format!("{name}={value}"));
    html! {
        aside.card aria-label=(ui.t("Details", "详情")) {
            h2 { (ui.t("Details", "详情")) }
            dl.facts {
                (fact(ui.t("Happened", "发生时间"), Some(ui.time(event.time))))
                (fact(ui.t("Received", "接收时间"), Some(ui.time(record.received_at.0))))
                (fact(ui.t("Ran for", "运行时长"), event.started_at.map(|start| ui.span(event.time.since(start)))))
                (fact(ui.t("Run", "运行"), event.run.as_ref()))
                (fact(ui.t("Attempt", "尝试次数"), attempt))
                (fact(ui.t("Workflow", "工作流"), event.workflow.as_ref()))
                (fact(ui.t("Group", "分组"), event.group.as_ref()))
                (fact(ui.t("Owner", "负责人"), event.owner.as_ref()))
                (fact(ui.t("Labels", "标签"), (!event.labels.is_empty()).then(|| tags(labels))))
                @for rows in &event.dirty {
                    (fact(ui.t("Dirty rows", "脏数据"), Some(html! { (number(rows.count)) " · " (rows.reason) (tags(&rows.object)) })))
                }
                @for change in &event.changes {
                    (fact(ui.t("Field", "字段"), Some(html! { (change.field) " · " (change.change) (tags(&change.table)) })))
                }
                (fact("Id", Some(html! { small { (record.id) } })))
            }
            details {
                summary { (ui.t("The whole event", "完整事件")) }
                pre tabindex="0" { (serde_json::to_string_pretty(&event.as_json()).unwrap_or_default()) }
            }
        }
    }
}
