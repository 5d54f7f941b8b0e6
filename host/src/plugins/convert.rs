//! The engine's types to the WIT's and back.

use jiff::tz::TimeZone;
use runbell_engine::event::{DirtyRows, Draft, FieldChange, NodeError};
use runbell_engine::text::cut;
use runbell_engine::{Event, Fact, Kind, Link, Message, Moment, Recipient, Subject};
use runbell_sandbox::wit;

use super::DraftSchema;

/// For each part of what a template returns: twice the error text that an event can have.
const PART_BYTES: usize = 256 << 10;

pub fn time(moment: Moment, zone: &TimeZone) -> wit::Time {
    wit::Time { unix_ms: moment.0, utc_offset: zone.to_offset(moment.timestamp()).seconds() }
}

pub fn event(event: &Event, zone: &TimeZone) -> wit::Event {
    let event = event.clone();
    let node_error = |NodeError { node, message }| wit::NodeError { node, message };
    let dirty_rows = |DirtyRows { reason, count, object }| wit::DirtyRows { reason, count, object };
    let field_change = |FieldChange { node, table, field, change, from, to }| wit::FieldChange {
        node,
        table,
        field,
        change,
        before: from,
        after: to,
    };
    wit::Event {
        id: event.id,
        job: event.job,
        kind: event.kind.name().to_owned(),
        run: event.run,
        time: time(event.time, zone),
        started_at: event.started_at.map(|start| time(start, zone)),
        env: event.env,
        workflow: event.workflow,
        group: event.group,
        workflow_run: event.workflow_run,
        instance: event.instance,
        attempt: event.attempt,
        max_attempts: event.max_attempts,
        will_retry: event.will_retry,
        manual: event.manual,
        scheduled: event.scheduled,
        message: event.message,
        errors: event.errors.into_iter().map(node_error).collect(),
        dirty: event.dirty.into_iter().map(dirty_rows).collect(),
        changes: event.changes.into_iter().map(field_change).collect(),
        owner: event.owner,
        creator: event.creator,
        url: event.url,
        labels: event.labels,
        data: event.data,
        extras: Vec::new(),
    }
}

pub fn context(subject: &Subject<'_>, with_runs: bool) -> wit::Context {
    let zone = subject.zone;
    let runs = subject.history.runs().take_while(|_| with_runs);
    let runs = runs.map(|run| wit::PastRun {
        kind: run.kind.name().into(),
        ended_at: time(run.ended_at, zone),
        duration_ms: run.duration_ms,
    });
    wit::Context {
        rule: subject.rule.to_owned(),
        now: time(subject.now, zone),
        zone: zone.iana_name().unwrap_or("UTC").to_owned(),
        history: wit::History { streak: subject.history.streak, runs: runs.collect(), extras: Vec::new() },
        extras: Vec::new(),
    }
}

pub fn message(message: &Message) -> wit::Message {
    let Message { title, body, facts, excerpt, links, severity, extras } = message.clone();
    let facts = facts.into_iter().map(|Fact { label, value }| wit::Fact { label, value }).collect();
    let links = links.into_iter().map(|Link { label, url }| wit::Link { label, url }).collect();
    wit::Message { title, body, facts, excerpt, links, severity, extras }
}

pub fn rendered(message: wit::Message) -> Message {
    let wit::Message { mut title, mut body, facts, mut excerpt, links, severity, extras } = message;
    [&mut title, &mut body, &mut excerpt].into_iter().for_each(|part| cut(part, PART_BYTES));
    let facts = facts.into_iter().map(|wit::Fact { label, value }| Fact { label, value }).collect();
    let links = links.into_iter().map(|wit::Link { label, url }| Link { label, url }).collect();
    Message { title, body, facts, excerpt, links, severity, extras }
}

pub fn recipients(recipients: &[Recipient]) -> Vec<wit::formatter::Recipient> {
    let convert =
        |Recipient { name, email, phone, id }| wit::formatter::Recipient { name, email, phone, id, extras: Vec::new() };
    recipients.iter().cloned().map(convert).collect()
}

pub fn draft(report: wit::source::Report) -> Draft {
    let node_error = |wit::NodeError { node, message }| NodeError { node, message };
    let dirty_rows = |wit::DirtyRows { reason, count, object }| DirtyRows { reason, count, object };
    let field_change = |wit::FieldChange { node, table, field, change, before, after }| FieldChange {
        node,
        table,
        field,
        change,
        from: before,
        to: after,
    };
    Draft {
        id: report.id,
        job: Some(report.job),
        kind: Some(report.kind),
        run: report.run,
        time: report.time,
        started_at: report.started_at,
        env: report.env,
        workflow: report.workflow,
        group: report.group,
        workflow_run: report.workflow_run,
        instance: report.instance,
        attempt: report.attempt,
        max_attempts: report.max_attempts,
        will_retry: report.will_retry,
        manual: report.manual,
        scheduled: report.scheduled,
        message: report.message,
        errors: report.errors.into_iter().map(node_error).collect(),
        dirty: report.dirty.into_iter().map(dirty_rows).collect(),
        changes: report.changes.into_iter().map(field_change).collect(),
        owner: report.owner,
        creator: report.creator,
        url: report.url,
        labels: report.labels,
        data: report.data,
    }
}

pub fn schema(schema: wit::source::DatasetSchema) -> DraftSchema {
    let wit::source::DatasetSchema { job, env, run, time, workflow, owner, labels, node, table, fields, .. } = schema;
    let kind = Some(Kind::SchemaChanged.to_string());
    DraftSchema {
        by: Draft { job: Some(job), kind, env, run, time, workflow, owner, labels, ..Draft::default() },
        node,
        table,
        fields,
    }
}
