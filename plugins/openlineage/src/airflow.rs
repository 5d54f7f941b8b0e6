//! What Airflow's own facets add: tries, map indexes, and the tasks that failed a DAG.

use std::collections::BTreeMap;

use jiff::Timestamp;
use runbell_sdk::NodeError;
use runbell_sdk::source::Report;

use crate::event::{RunEvent, Transition, facets};
use crate::lenient::{Lenient, Scalar};

/// Airflow's words in the error of a task or DAG run that a person marked as failed.
const MARKED_BY_HAND: &str = "state was manually set to";

/// Exceptions that end a task whatever retries it has left.
const FINAL_EXCEPTIONS: [&str; 3] = ["AirflowFailException", "AirflowSensorTimeout", "AirflowTaskTerminated"];

facets! {
    "camelCase";

    /// A task's `airflow` facet, or a DAG's `airflowDagRun`, which has only the `dagRun`.
    pub struct Facet<'a> {
        dag_run: Lenient<DagRun<'a>>,
        task: Lenient<Task<'a>>,
        task_instance: Lenient<TaskInstance<'a>>,
    }

    pub struct State<'a> {
        tasks_state: BTreeMap<String, Scalar<'a>>,
    }
}

facets! {
    "snake_case";

    struct DagRun<'a> {
        run_id: Scalar<'a>,
        run_type: Scalar<'a>,
        clear_number: Scalar<'a>,
        logical_date: Scalar<'a>,
        start_date: Scalar<'a>,
    }

    struct Task<'a> {
        retries: Scalar<'a>,
    }

    struct TaskInstance<'a> {
        try_number: Scalar<'a>,
        max_tries: Scalar<'a>,
        state: Scalar<'a>,
        map_index: Scalar<'a>,
        log_url: Scalar<'a>,
    }
}

/// The owner of whatever nobody claimed, and the same once Airflow has masked it as a password.
pub fn is_default_owner(name: &str) -> bool {
    matches!(name, "airflow" | "***")
}

/// Changes nothing in an event from another producer.
pub fn refine(report: &mut Report, event: &RunEvent<'_>) {
    let (facets, job_type) = (&event.run_facets, &event.job_facets.job_type);
    let is_a = |level| job_type.integration.reads("AIRFLOW") && job_type.job_type.reads(level);
    let is_task = facets.airflow.is_some() || is_a("TASK");
    if !is_task && facets.airflow_dag_run.is_none() && !is_a("DAG") {
        return;
    }

    if facets.error_message.message.text().is_some_and(|message| message.contains(MARKED_BY_HAND)) {
        report.manual = Some(true);
    }
    if let Some(facet) = facets.airflow.as_ref().or(facets.airflow_dag_run.as_ref()) {
        facet.dag_run.describe(report);
    }
    match (is_task, facets.airflow.as_ref()) {
        (true, Some(facet)) => refine_task(report, event, facet),
        // A task marked by hand has no facet. Its `runId` would name a run that never started.
        (true, None) => report.run = None,
        (false, _) => refine_dag(report, event),
    }
}

/// A DAG's `run` stays its `runId`: that alone is in all its events, and in its tasks' `parent`.
fn refine_dag(report: &mut Report, event: &RunEvent<'_>) {
    // A DAG that a task triggered has that task as its parent, but is a workflow and not a part of one.
    (report.workflow, report.workflow_run) = (None, None);
    let start = event.run_facets.airflow_dag_run.as_ref().and_then(|facet| facet.dag_run.start_date.parse());
    report.started_at = start.as_ref().map(Timestamp::to_string);
    if event.transition == Some(Transition::Fail) {
        let states = event.run_facets.airflow_state.tasks_state.iter();
        let failed = states.filter(|(_, state)| state.text().as_deref() == Some("failed"));
        report.errors =
            failed.map(|(task, _)| NodeError { node: Some(task.clone()), message: "failed".into() }).collect();
    }
}

fn refine_task(report: &mut Report, event: &RunEvent<'_>, facet: &Facet<'_>) {
    let instance = &facet.task_instance;
    // An unmapped task has -1, which is no `u64`.
    report.instance = instance.map_index.parse::<u64>().map(|index| index.to_string());
    report.url = instance.log_url.string();
    report.attempt = instance.try_number.parse();
    report.max_attempts = facet.max_attempts().filter(|&allowed| report.attempt <= Some(allowed));
    if let Some(run) = task_run(report, &facet.dag_run) {
        report.run = Some(run);
    }

    let failed_by_itself = event.transition == Some(Transition::Fail) && report.manual.is_none();
    let stack_trace = event.run_facets.error_message.stack_trace;
    report.will_retry = Some(failed_by_itself && facet.expects_retry(stack_trace));
    if event.transition == Some(Transition::Complete) && instance.state.text().as_deref() == Some("skipped") {
        report.kind = "skipped".into();
    }
}

/// A name that a task's tries share, as their `runId`s differ. Clearing a DAG run begins a new one.
fn task_run(report: &Report, dag_run: &DagRun<'_>) -> Option<String> {
    let dag_run_name = dag_run.run_id.string().or_else(|| report.workflow_run.clone())?;
    let index = report.instance.as_ref().map(|index| format!("[{index}]")).unwrap_or_default();
    let rerun = dag_run.times_cleared().map(|times| format!("/rerun-{times}")).unwrap_or_default();
    Some(format!("{dag_run_name}/{}{index}{rerun}", report.job))
}

impl DagRun<'_> {
    fn times_cleared(&self) -> Option<u32> {
        self.clear_number.parse().filter(|&times| times > 0)
    }

    fn describe(&self, report: &mut Report) {
        report.scheduled = self.run_type.text().map(|run_type| !matches!(&*run_type, "manual" | "backfill"));
        let fields = [("dag_run_id", self.run_id), ("run_type", self.run_type), ("logical_date", self.logical_date)];
        let data: BTreeMap<_, _> = fields.into_iter().filter_map(|(name, value)| Some((name, value.text()?))).collect();
        report.data = serde_json::to_string(&data).ok().filter(|_| !data.is_empty());
    }
}

impl Facet<'_> {
    /// Clearing a task raises its `max_tries` and not its `retries`, so the latter is then only a lower bound.
    fn max_attempts(&self) -> Option<u32> {
        let retries = || self.task.retries.parse().filter(|_| self.dag_run.times_cleared().is_none());
        self.task_instance.max_tries.parse::<u32>().or_else(retries)?.checked_add(1)
    }

    /// False when in doubt, so that the failure is told.
    fn expects_retry(&self, stack_trace: Scalar<'_>) -> bool {
        let instance = &self.task_instance;
        match instance.state.text().as_deref() {
            Some("up_for_retry") => true,
            Some("failed") => false,
            _ => {
                let retries = instance.max_tries.parse::<u32>().or_else(|| self.task.retries.parse());
                let tries = instance.try_number.parse::<u32>().filter(|&tries| tries > 0);
                let is_final = |trace: &str| FINAL_EXCEPTIONS.iter().any(|name| trace.contains(name));
                tries.zip(retries).is_some_and(|(tries, retries)| tries <= retries)
                    && !stack_trace.text().as_deref().is_some_and(is_final)
            }
        }
    }
}
