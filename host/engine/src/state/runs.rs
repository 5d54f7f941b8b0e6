//! What is remembered about runs, apart from each [`Run`](super::Run) itself.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Due, FORGET_AFTER, JobKey};
use crate::{Event, EventId, Moment};

/// Events without a `run` pair by job.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RunKey {
    pub job: JobKey,
    pub run: Option<String>,
}

impl RunKey {
    pub(crate) fn of(event: &Event) -> Self {
        Self { job: JobKey::of(event), run: event.run.clone() }
    }
}

/// A failure that the scheduler has promised to retry.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Promise {
    pub id: EventId,
    pub event: Arc<Event>,
    /// The rules with `each_attempt` that have told of it already.
    pub told_by: Vec<Arc<str>>,
    pub heard_at: Moment,
    pub due: Moment,
}

impl Due for Promise {
    fn due(&self) -> Option<Moment> {
        Some(self.due)
    }
}

/// In this order, so that one workflow run's tasks are neighbours.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TaskKey {
    pub workflow: String,
    pub env: Option<String>,
    pub workflow_run: Option<String>,
    pub job: String,
    pub instance: Option<String>,
}

impl TaskKey {
    pub(crate) fn of(event: &Event) -> Option<Self> {
        let workflow = event.workflow.clone()?;
        let JobKey { job, env, instance } = JobKey::of(event);
        Some(Self { workflow, env, workflow_run: event.workflow_run.clone(), job, instance })
    }
}

/// A task's last failure, kept for its workflow's message.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FailedTask {
    pub event: Arc<Event>,
    pub heard_at: Moment,
}

impl Due for FailedTask {
    fn due(&self) -> Option<Moment> {
        Some(self.heard_at + FORGET_AFTER)
    }
}
