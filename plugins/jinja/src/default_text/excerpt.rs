//! The error text, as the scheduler gave it.

use runbell_sdk::{Event, NodeError};

use super::{present, subject};

/// The event's own errors, then each related event's under the name of its job.
pub fn excerpt(event: &Event, related: &[Event]) -> String {
    let own = error_text(event, related);
    let others = related.iter().map(|other| {
        let text = error_text(other, &[]);
        format!("{}: {}", subject(other), if text.is_empty() { &other.kind } else { &text })
    });
    [own].into_iter().chain(others).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn error_text(event: &Event, related: &[Event]) -> String {
    let nodes = event.errors.iter().filter(|error| !related.iter().any(|other| repeats(error, event, other)));
    let nodes = nodes.map(|error| {
        let parts = [present(&error.node).unwrap_or_default(), error.message.trim()];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
    });
    let lines = present(&event.message).map(str::to_owned).into_iter().chain(nodes);
    lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Whether a workflow's node error says nothing that the task's own event does not.
fn repeats(error: &NodeError, workflow: &Event, task: &Event) -> bool {
    let short_name = task.job.strip_prefix(&workflow.job).and_then(|rest| rest.strip_prefix('.'));
    let same_task = present(&error.node).is_some_and(|node| node == task.job || Some(node) == short_name);
    same_task && (error.message == task.kind || task.message.as_ref().is_some_and(|text| text.contains(&error.message)))
}
