//! The rules in force.

use runbell_engine::policy::{Level, Per, Rule, Throttle};

use super::prelude::*;
use super::switches;
use crate::operations::coverage::{Person, Reach};
use crate::operations::problem::Finding;
use crate::operations::rules::{Coverage, RuleView};

const ON_A_PAGE: usize = 100;

pub async fn list(caller: Caller, ui: Ui) -> Result<Reply> {
    let (job, title) = (ui.fields.given("job"), ui.t("Rules", "规则"));
    let mut rules = caller.rules(Coverage { job: job.clone(), ..Coverage::default() }).await?.items;
    let part = ui.fields.given("name").unwrap_or_default().to_lowercase();
    rules.retain(|rule| rule.name.to_lowercase().contains(&part));
    let first = ui.fields.text("cursor").parse().unwrap_or(0).min(rules.len());
    let next = Some(first + ON_A_PAGE).filter(|next| *next < rules.len()).map(|next| next.to_string());
    let add = html! { @if ui.may_operate { a.button.primary href="./edit-rule" { (ui.t("New rule", "新建规则")) } } };
    let body = html! {
        (head(title, "", add))
        (filters(&ui, html! {
            (input(&ui.fields, "name", ui.t("Name contains", "名称包含"), ""))
            (input(&ui.fields, "job", ui.t("Covers the job", "覆盖的任务"), ""))
        }))
        @if !rules.is_empty() {
            ul.rows { @for rule in rules.iter().skip(first).take(ON_A_PAGE) { (item(&caller, &ui, rule)) } }
        } @else if job.is_some() || !part.is_empty() {
            (empty(ui.t("No rule matches", "没有匹配的规则"), html! { a href="./rules" { (ui.t("Clear the filters", "清除筛选")) } }))
        } @else {
            (empty(ui.t("No rules, so nobody is told", "没有规则，因此不会通知任何人"), ui.t(
                "Add one here, or as a [[rules]] table in the configuration.",
                "请在这里新建，或在配置中添加 [[rules]]。",
            )))
        }
        (pager(&ui, next.as_deref()))
    };
    Ok(Page::new("rules", title, body).into())
}

fn item(caller: &Caller, ui: &Ui, rule: &RuleView) -> Markup {
    let name = html! { a.name href=(rule_address(&rule.name)) { (&*rule.name) } };
    if let Some(first) = problems(rule).first() {
        return row(state(ui, rule), html! { div { (name) } p.sub { (prose(&first.message)) } }, html! {});
    }
    let main = html! {
        div { (name) (scope(ui, rule)) }
        @if let Some(description) = &rule.description { p { (description) } }
        p.sub { (kinds(ui, &rule.on)) " → " (rule.channels.join(", ")) }
    };
    let side = html! {
        @if rule.stored.is_none() { span { (ui.t("In the file", "来自配置文件")) } }
        (edit_link(caller, ui, rule)) (switches::toggle(ui, "rule", &rule.name, rule.enabled))
    };
    row(state(ui, rule), main, side)
}

fn problems(rule: &RuleView) -> &[Finding] {
    rule.stored.as_ref().map_or(&[], |stored| &stored.problems)
}

fn state(ui: &Ui, rule: &RuleView) -> Badge {
    match (problems(rule), rule.enabled) {
        ([], true) => words::position(ui, true),
        ([], false) => Badge::new(Tone::Warn, ui.t("Paused", "已暂停")),
        _ => Badge::new(Tone::Bad, ui.t("Not in force", "未生效")),
    }
}

fn edit_link(caller: &Caller, ui: &Ui, rule: &RuleView) -> Markup {
    html! {
        @if caller.may_edit(rule) {
            a.button href=(address("edit-rule", &[("existing", &rule.name)])) { (ui.t("Edit", "编辑")) }
        }
    }
}

pub async fn show(caller: Caller, ui: Ui) -> Result<Reply> {
    let name = ui.fields.text("name");
    let (rule, in_force) = (caller.rule(name).await?, caller.rule_in_full(name).await?);
    let actions = html! {
        (edit_link(&caller, &ui, &rule))
        @if in_force.is_some() { (switches::toggle(&ui, "rule", name, rule.enabled)) }
        @if caller.may_edit(&rule) { (button(&ui, "delete-rule", &[("name", name)], ui.t("Delete", "删除"))) }
    };
    let body = html! {
        (head(name, rule.description.as_deref().unwrap_or_default(), actions))
        (findings(problems(&rule)))
        .card {
            dl.facts {
                (fact(ui.t("State", "状态"), Some(state(&ui, &rule))))
                @if let Some((whole, reaches)) = &in_force {
                    (fact(ui.t("Covers", "范围"), Some(scope(&ui, &rule))))
                    (fact(ui.t("Tells of", "事件类型"), Some(kinds(&ui, &rule.on))))
                    (fact(ui.t("Reaches", "通知对象"), Some(html! { @for one in reaches { (reach(&ui, one)) } })))
                    (restraints(&ui, whole))
                }
            }
        }
        @if let Some(stored) = &rule.stored {
            (section(ui.t("Its definition", "定义"), html! {
                @let author = &stored.author;
                .card {
                    pre tabindex="0" { (serde_json::to_string_pretty(&stored.definition).unwrap_or_default()) }
                    p.sub { (say!(ui, "Saved by {author}", "由 {author} 保存")) " · " (ui.time(stored.changed_at.0)) }
                }
            }))
        } @else {
            p.quiet { (prose(ui.t(
                "This rule is in the configuration file. To change it, edit the file and run `runbell reload`.",
                "此规则来自配置文件。如需修改，请编辑该文件并运行 `runbell reload`。",
            ))) }
        }
    };
    Ok(Page::new("rules", name, body).into())
}

/// What can keep it from telling at once.
fn restraints(ui: &Ui, rule: &Rule) -> Markup {
    let conditions = rule.conditions.iter().map(|condition| &condition.name);
    let throttle = |Throttle { max, every, per }: &Throttle| {
        let (every, per) = (ui.span(*every), if *per == Per::Job { ui.t("job", "任务") } else { ui.t("rule", "规则") });
        say!(ui, "{max} in {every} per {per}", "每个{per}每 {every} {max} 条")
    };
    let throttles = rule.throttles.as_ref().filter(|all| !all.is_empty()).map(|all| tags(all.iter().map(throttle)));
    let level = rule.level.map(|level| match level {
        Level::Task => ui.t("Only tasks of a workflow", "仅工作流中的任务"),
        Level::Workflow => ui.t("Only what is not a workflow's task", "仅不属于工作流的任务"),
    });
    let quiet = rule.quiet.next(ui.now).map(|(start, end)| {
        let (is_now, start, end) = (start <= ui.now, ui.date(start), ui.date(end));
        if is_now {
            say!(ui, "Now, until {end}", "当前生效，至 {end}")
        } else {
            say!(ui, "Next from {start} until {end}", "下次从 {start} 至 {end}")
        }
    });
    html! {
        (fact(ui.t("Level", "层级"), level))
        (fact(ui.t("Done by hand", "人为操作"), rule.skip_manual.then(|| ui.t("Not told", "不通知"))))
        (fact(ui.t("Quiet hours", "免打扰时段"), quiet))
        (fact(ui.t("Conditions", "条件"), (!rule.conditions.is_empty()).then(|| tags(conditions))))
        (fact(ui.t("Streak", "连续失败"), Some(rule.streak).filter(|streak| *streak > 1)))
        (fact(ui.t("Throttle", "限流"), throttles))
        (fact(ui.t("Repeat", "重复间隔"), rule.repeat.map(|every| ui.span(every))))
        (fact(ui.t("Digest", "汇总"), rule.digest.map(|every| ui.span(every))))
    }
}

pub async fn delete(caller: Caller, ui: Ui) -> Result<Reply> {
    let name = ui.fields.text("name");
    if ui.fields.given("sure").is_none() {
        let question = say!(ui, "Delete the rule {name}?", "要删除规则 {name} 吗？");
        let consequence = ui.t(
            "It cannot be brought back. To stop it for a while, pause it.",
            "删除后无法恢复。若只想暂时停用，请暂停它。",
        );
        return Ok(
            confirm(&ui, &question, consequence, "delete-rule", &[("name", name)], ui.t("Delete", "删除")).into()
        );
    }
    caller.delete_rule(name).await?;
    Ok(Reply::Go(address("rules", &[("done", "deleted")])))
}

/// As `runbell check` gives them.
pub fn findings(findings: &[Finding]) -> Markup {
    html! {
        @if !findings.is_empty() {
            ul.notice.bad.stack role="alert" lang="en" {
                @for Finding { message, hint } in findings {
                    li { p.verbatim { (prose(message)) } @if let Some(hint) = hint { p.sub { (prose(hint)) } } }
                }
            }
        }
    }
}

pub fn reach(ui: &Ui, reach: &Reach) -> Markup {
    let people = reach.people.iter().map(|person| match person {
        Person::Known(name) => name,
        Person::WholeRoom => ui.t("everyone in the room", "群内所有人"),
        Person::Owner => ui.t("the job's owner", "任务负责人"),
        Person::UnknownOwner => ui.t("an owner with no address on file", "负责人（未登记地址）"),
    });
    html! {
        p {
            @if let Some(after) = reach.after.map(|after| ui.span(after)) {
                span.quiet { (say!(ui, "After {after}: ", "{after}后：")) }
            }
            (reach.channels.join(", "))
            @if !reach.people.is_empty() { " → " (people.collect::<Vec<_>>().join(", ")) }
        }
    }
}

fn scope(ui: &Ui, rule: &RuleView) -> Markup {
    let groups = rule.groups.iter().map(|name| say!(ui, "group {name}", "分组 {name}"));
    let workflows = rule.workflows.iter().map(|name| say!(ui, "workflow {name}", "工作流 {name}"));
    let mut names: Vec<_> = rule.jobs.iter().cloned().chain(groups).chain(workflows).collect();
    if names.is_empty() {
        names.push(ui.t("every job", "所有任务").into());
    }
    tags(names.iter().chain(&rule.envs))
}

pub fn kinds(ui: &Ui, kinds: &[String]) -> String {
    kinds.iter().map(|kind| words::status(ui, kind).1).collect::<Vec<_>>().join(ui.t(", ", "、"))
}
