//! Writing a stored rule, with a preview and a test.

use axum::http::StatusCode;
use runbell_engine::Kind;
use runbell_engine::policy::Rule;

use super::prelude::*;
use super::rule_form::{self, OTHER_KEYS};
use super::{message, rules};
use crate::access::Scope;
use crate::console::fields::Fields;
use crate::console::reasons::reason;
use crate::operations::Problem;
use crate::operations::preview::{Preview, PreviewRequest};

/// When the rule had last been saved, as the form knows it. Empty if there was none.
const CHANGED_AT: &str = "changed_at";

pub async fn open(caller: Caller, ui: Ui) -> Result<Reply> {
    let mut values = match ui.fields.given("existing") {
        Some(name) => {
            let read_only = || Problem::new(StatusCode::CONFLICT, "the rule is in the configuration; change it there");
            let stored = caller.rule(&name).await?.stored.ok_or_else(read_only)?;
            let mut values = rule_form::fields(stored.definition);
            values.set(CHANGED_AT, stored.changed_at.0.to_string());
            values
        }
        None => ui.fields.clone(),
    };
    if values.given("on").is_none() {
        values.0.extend(Rule::DEFAULT_ON.map(|kind| ("on".into(), kind.to_string())));
    }
    Ok(editor(&caller, ui, &values, html! {}, None).into())
}

enum Step {
    /// With the address of the rule's page.
    Saved(String),
    Tried(Markup),
}

pub async fn submit(caller: Caller, ui: Ui) -> Result<Reply> {
    let mut values = ui.fields.clone();
    let tried = async {
        let (rule, name) = (rule_form::definition(&values)?, values.given("name").unwrap_or_default());
        if !rule.contains_key("on") {
            return Err(Problem::bad_request(ui.t("choose at least one kind of event", "请至少选择一种事件类型")));
        }
        let event = values.given("event");
        match values.text("do") {
            "preview" => Ok(Step::Tried(preview(&ui, &caller.preview_rule(PreviewRequest { rule, event }).await?))),
            "test" => {
                let verdicts = caller.test_rule(PreviewRequest { rule, event }).await?.items;
                let deliveries = verdicts.iter().flat_map(|verdict| &verdict.deliveries);
                // A retry from here would leave the form.
                let ui = Ui { may_operate: false, ..ui.clone() };
                let rows = html! { ul.rows { @for delivery in deliveries { (message::delivery(&ui, delivery)) } } };
                Ok(Step::Tried(section(ui.t("The test", "测试结果"), rows)))
            }
            _ if name.is_empty() => Err(Problem::bad_request(ui.t("give the rule a name", "请为规则命名"))),
            _ if values.given("existing").is_none() && caller.rule(&name).await.is_ok() => {
                let taken = say!(ui, "there is a rule {name:?} already", "已存在名为 {name:?} 的规则");
                Err(Problem::new(StatusCode::CONFLICT, taken))
            }
            _ => {
                if values.given("existing").is_some() {
                    check_unchanged(&caller, &ui, &name, &mut values).await?;
                }
                let done = if caller.put_rule(&name, rule).await?.enabled { "saved" } else { "saved-paused" };
                Ok(Step::Saved(address("rule", &[("name", &name), ("done", done)])))
            }
        }
    };
    Ok(match tried.await {
        Ok(Step::Saved(page)) => Reply::Go(page),
        Ok(Step::Tried(result)) => editor(&caller, ui, &values, result, None).into(),
        Err(problem) => editor(&caller, ui, &values, html! {}, Some(&problem)).with_status(problem.status).into(),
    })
}

/// A refusal brings the form up to date, so that whoever has read it can save over the change.
async fn check_unchanged(caller: &Caller, ui: &Ui, name: &str, values: &mut Fields) -> Result<()> {
    let stored = match caller.rule(name).await {
        Err(problem) if problem.status == StatusCode::NOT_FOUND => None,
        found => found?.stored,
    };
    let changed_at = stored.as_ref().map(|stored| stored.changed_at.0.to_string()).unwrap_or_default();
    if changed_at == values.text(CHANGED_AT) {
        return Ok(());
    }
    values.set(CHANGED_AT, changed_at);
    let detail = match stored.map(|stored| (stored.author, ui.date(stored.changed_at.0))) {
        Some((author, time)) => say!(
            ui,
            "not saved: {author} changed this rule at {time}, after you opened it; save again to replace that change",
            "未保存：在你打开之后，{author} 于 {time} 修改了此规则；再次保存将覆盖该修改"
        ),
        None => ui
            .t(
                "not saved: this rule was deleted after you opened it; save again to bring it back",
                "未保存：在你打开之后，此规则已被删除；再次保存将重新创建它",
            )
            .into(),
    };
    Err(Problem::new(StatusCode::CONFLICT, detail))
}

fn editor(caller: &Caller, mut ui: Ui, values: &Fields, result: Markup, refusal: Option<&Problem>) -> Page {
    let existing = ui.fields.given("existing").unwrap_or_default();
    ui.here = address("edit-rule", &[("existing", &existing)]);
    let ui = &ui;
    let (title, way_out) = match &*existing {
        "" => (ui.t("New rule", "新建规则").to_owned(), address("rules", &[])),
        name => (say!(ui, "Edit {name}", "编辑 {name}"), rule_address(name)),
    };
    let content = html! {
        // Enter in a field presses the form's first button.
        button.spoken name="do" value="preview" formaction="./edit-rule#trial" formnovalidate tabindex="-1" aria-hidden="true" {}
        .split.halves {
            .column {
                .card {
                    label {
                        (ui.t("Name", "名称"))
                        input name="name" value=(values.text("name")) required readonly[!existing.is_empty()] autocapitalize="off";
                    }
                    (input(values, "description", ui.t("Description", "说明"), ""))
                }
                (subject(ui, values))
                (audience(caller, ui, values))
                (finer_points(ui, values))
                .actions { button.primary { (ui.t("Save", "保存")) } a.button href=(way_out) { (ui.t("Cancel", "取消")) } }
            }
            .column #trial {
                section.card {
                    h2 { (ui.t("Try it first", "先试一试")) }
                    (input(values, "event", ui.t("On the event", "使用的事件"), ui.t("The latest that fits, or evt_…", "默认为最近的合适事件，或填 evt_…")))
                    .actions {
                        @for (what, label) in [("preview", ui.t("Preview", "预览")), ("test", ui.t("Send a test", "发送测试"))] {
                            button name="do" value=(what) formaction="./edit-rule#trial" formnovalidate { (label) }
                        }
                    }
                    p.sub { (ui.t("Neither saves the rule. A test really goes to the rule's people.", "两者都不会保存规则。测试会真实发送给规则的收件人。")) }
                }
                @if let Some(problem) = refusal.filter(|_| values.given("do").is_some()) { (refused(problem)) }
                (result)
            }
        }
    };
    let body = html! {
        (head(&title, "", html! {}))
        @if let Some(problem) = refusal.filter(|_| values.given("do").is_none()) { (refused(problem)) }
        (form(ui, "edit-rule", &[("existing", &existing), (CHANGED_AT, values.text(CHANGED_AT))], content))
    };
    Page::new("rules", title, body).with_draft()
}

fn refused(problem: &Problem) -> Markup {
    if problem.problems.is_empty() { complaint(&problem.detail) } else { rules::findings(&problem.problems) }
}

fn subject(ui: &Ui, values: &Fields) -> Markup {
    let spelt_in_full = |kind: String| Kind::any(&kind).map_or(kind, |kind| kind.to_string());
    let chosen: Vec<_> = values.lines("on").into_iter().map(spelt_in_full).collect();
    let kinds = words::KINDS.map(|(name, _, english, chinese)| (name, ui.t(english, chinese)));
    html! {
        section.card {
            h2 { (ui.t("What it is about", "关注什么")) }
            p.sub { (ui.t("One name or glob on each line. With no jobs, groups or workflows, every job.", "每行一个名称或通配符。任务、分组和工作流都留空则覆盖所有任务。")) }
            .pair {
                (text_area(values, "jobs", ui.t("Jobs", "任务"), "etl.*"))
                (text_area(values, "envs", ui.t("Environments", "环境"), ""))
                (text_area(values, "groups", ui.t("Groups", "分组"), ""))
                (text_area(values, "workflows", ui.t("Workflows", "工作流"), ""))
            }
            (checks("on", ui.t("Kinds of event", "事件类型"), &kinds, &chosen))
            p.sub { (ui.t("Failed covers Timed out, Start failed and Lost.", "“失败”包含超时、启动失败和失联。")) }
            (text_area(values, "when", ui.t("Only when", "附加条件"), "'deadlock' not in message"))
        }
    }
}

fn audience(caller: &Caller, ui: &Ui, values: &Fields) -> Markup {
    let usable =
        caller.front.policy.channels.values().filter(|channel| !channel.acts || caller.token.allows(Scope::Admin));
    let channels: Vec<_> = usable.map(|channel| (&*channel.name, &*channel.name)).collect();
    html! {
        section.card {
            h2 { (ui.t("Who hears", "通知对象")) }
            @if channels.is_empty() { (super::channels::none_yet(ui)) }
            (checks("channels", ui.t("Channels", "通道"), &channels, &values.lines("channels")))
            (text_area(values, "to", ui.t("People, one on each line", "收件人，每行一个"), "owner\nrole:dba"))
        }
    }
}

fn finer_points(ui: &Ui, values: &Fields) -> Markup {
    let paces = [
        ("streak", ui.t("Failures in a row", "连续失败次数"), "1"),
        ("repeat", ui.t("Repeat at most every", "重复间隔"), "4h"),
        ("throttle", ui.t("Throttle", "限流"), "10m"),
        ("digest", ui.t("Digest", "汇总"), "5m"),
        ("quiet", ui.t("Quiet hours", "免打扰时段"), "22:00-07:00"),
    ];
    let has_any = |names: &[&str]| names.iter().any(|name| values.given(name).is_some());
    html! {
        .card {
            details open[has_any(&paces.map(|(name, ..)| name))] {
                summary { (ui.t("How often", "频率")) }
                .pair { @for (name, label, example) in paces { (input(values, name, label, example)) } }
            }
            details open[has_any(&["title", "body"])] {
                summary { (ui.t("Its own words", "自定义文字")) }
                .stack {
                    (text_area(values, "title", ui.t("Title", "标题"), "{{ job }} failed in {{ env }}"))
                    (text_area(values, "body", ui.t("Body", "正文"), "{{ message }}"))
                }
            }
            details open[has_any(&[OTHER_KEYS])] {
                summary { (ui.t("Escalation and other keys", "升级及其他配置项")) }
                (text_area(values, OTHER_KEYS, ui.t("Any other keys of [[rules]], as JSON", "[[rules]] 的其他配置项（JSON）"), r#"{"escalate": [{"after": "15m", "to": ["role:manager"]}]}"#))
            }
        }
    }
}

/// What is chosen and is not among the `options` gets a box too, so that it is not lost unseen.
fn checks(name: &str, legend: &str, options: &[(&str, &str)], chosen: &[String]) -> Markup {
    let strays = chosen.iter().filter(|one| options.iter().all(|(value, _)| value != one)).map(|one| (&**one, &**one));
    html! {
        fieldset {
            legend { (legend) }
            .checks {
                @for (value, label) in options.iter().copied().chain(strays) {
                    label { input type="checkbox" name=(name) value=(value) checked[chosen.iter().any(|one| one == value)]; (label) }
                }
            }
        }
    }
}

fn preview(ui: &Ui, preview: &Preview) -> Markup {
    html! {
        section.card #preview {
            .line {
                (words::status(ui, &preview.kind))
                a.name href=(event_address(&preview.event)) target="_blank" { (preview.job) }
            }
            p {
                @match &preview.decision {
                    Some(decision) => { (words::outcome(ui, &decision.made)) " " (prose(&reason(ui, &decision.made))) }
                    None => { (ui.t("The rule does not cover this job.", "此规则不覆盖该任务。")) }
                }
            }
            @for note in preview.decision.iter().flat_map(|decision| &decision.made.notes) { p.sub lang="en" { (prose(note)) } }
        }
        @for channel in &preview.channels {
            article.card {
                p.sub { strong { (&*channel.channel) } @if !channel.to.is_empty() { " → " (channel.to.join(", ")) } }
                h3 { (channel.message.title) }
                (message::content(&channel.message))
                @if let Some(problem) = &channel.problem { (complaint(problem)) }
                @for request in &channel.requests {
                    details { summary { (ui.t("The request", "请求内容")) } pre tabindex="0" { (request) } }
                }
            }
        }
    }
}
