//! The keys of `[jobs]` that say what is expected of a job. Zero switches off what a wider entry has set.

use std::time::Duration;

use jiff::civil::Time;
use runbell_engine::policy::{Schedule, Thresholds};

use super::read::{Complaint, Node, Table, values};

pub(super) fn schedule(table: &mut Table<'_>) -> Option<Option<Schedule>> {
    match (table.get("schedule"), table.get("every")) {
        (Some(_), Some(every)) => {
            every.complain(Complaint::new("cannot be used with `schedule`", "keep one of the two"));
            None
        }
        (Some(cron), None) => cron.parse(|text| {
            let hint = "write five fields, like \"0 2 * * *\", or a name like \"@daily\"; for an interval, use `every`";
            let read = (!matches!(text, "" | "0")).then(|| Schedule::cron(text)).transpose();
            read.map_err(|cause| Complaint::new(format!("is not a cron schedule: {cause}"), hint))
        }),
        (None, Some(every)) => span(&every).map(|period| period.map(Schedule::Every)),
        (None, None) => None,
    }
}

pub(super) fn envs(node: &Node<'_>) -> Option<Vec<String>> {
    node.list(|item| {
        if !values::pattern(item)?.is_name() {
            item.complain(Complaint::new(
                format!("has the glob {}", item.quoted()),
                "name each environment in which the job must run",
            ));
        }
        values::name(item)
    })
}

pub(super) fn durations(node: &Node<'_>) -> Option<Thresholds<Duration>> {
    thresholds(node, "{ warn = \"30m\", timeout = \"2h\" }", span)
}

pub(super) fn times_of_day(node: &Node<'_>) -> Option<Thresholds<Time>> {
    thresholds(node, "{ warn = \"09:00\", timeout = \"10:00\" }", |node| {
        let complaint =
            |_| Complaint::new(format!("is not a time of day: {}", node.quoted()), "write it like \"09:00\"");
        let read =
            |text: &str| Time::strptime("%H:%M", text).or_else(|_| Time::strptime("%H:%M:%S", text)).map_err(complaint);
        node.parse(|text| (!matches!(text, "" | "0" | "0s")).then(|| read(text)).transpose())
    })
}

fn span(node: &Node<'_>) -> Option<Option<Duration>> {
    values::duration(node).map(|span| Some(span).filter(|span| !span.is_zero()))
}

fn thresholds<T: PartialOrd>(
    node: &Node<'_>,
    example: &str,
    read: impl Fn(&Node<'_>) -> Option<Option<T>>,
) -> Option<Thresholds<T>> {
    if !node.is_table() {
        node.complain(Complaint::new(
            "must say whether it is a warning or a timeout",
            format!("write it like {example}"),
        ));
        return None;
    }
    let mut table = node.table()?;
    let (warn, timeout) = (table.read("warn", &read).flatten(), table.read("timeout", &read).flatten());
    if let Some(node) = table.peek("timeout").filter(|_| timeout.is_some() && timeout < warn) {
        node.complain(Complaint::new(
            "is below `warn`, so the warning would come too late",
            "swap them, or remove one",
        ));
    }
    table.finish();
    Some(Thresholds { warn, timeout })
}
