//! How each job stands, and what can be done about one.

use std::sync::Arc;

use axum::http::StatusCode;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use runbell_engine::event::DirtyRows;
use runbell_engine::{JobKey, JobStatus};
use runbell_store::Page;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Caller, List, Paging, Problem, Result, Time};
use crate::access::Scope;
use crate::pipeline::EngineOrder;

/// A job in one environment and instance.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Job")]
pub struct JobView {
    pub job: String,
    pub env: Option<String>,
    pub instance: Option<String>,
    #[schemars(extend("enum" = ["paused", "failing", "missed", "overdue", "held", "running", "queued", "ok", "new"]))]
    pub state: &'static str,
    pub enabled: bool,
    pub acknowledged: bool,
    /// Failed runs in a row.
    pub streak: u32,
    /// The last ten, newest first.
    pub runs: Vec<EndedRun>,
    pub under_way: Vec<OpenRun>,
    pub next_expected: Option<Time>,
    pub next_deadline: Option<Time>,
    pub dirty: Dirt,
    /// It has no environment, and the job has others, which whatever names none takes in too.
    #[serde(skip)]
    pub spans_envs: bool,
    /// It is one of several instances, which nothing that is done to a job tells apart.
    #[serde(skip)]
    pub spans_instances: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct EndedRun {
    pub run: Option<Arc<str>>,
    pub kind: String,
    pub ended_at: Time,
    pub duration_seconds: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
pub struct OpenRun {
    pub run: Option<String>,
    pub started_at: Option<Time>,
}

/// Since the last reset.
#[derive(Serialize, JsonSchema)]
pub struct Dirt {
    pub rows: u64,
    pub limit: Option<u32>,
    #[schemars(with = "Vec<serde_json::Map<String, serde_json::Value>>")]
    pub counts: Vec<DirtyRows>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Where {
    pub env: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct DirtReset {
    pub job: String,
    /// What the count was.
    pub rows: u64,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AckRequest {
    /// All of them by default. An empty one is what reports without an environment.
    pub env: Option<String>,
    pub author: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Acknowledged {
    pub job: String,
    /// How many of its environments and instances were in trouble.
    pub acknowledged: u64,
    pub author: String,
}

impl Caller {
    /// By name.
    pub async fn jobs(&self, paging: Paging) -> Result<List<JobView>> {
        self.jobs_starting("", paging).await
    }

    pub async fn jobs_starting(&self, start: &str, paging: Paging) -> Result<List<JobView>> {
        self.statuses(start, |name, start| name.starts_with(start), paging).await
    }

    /// One item for each of the job's environments and instances.
    pub async fn job(&self, job: &str, paging: Paging) -> Result<List<JobView>> {
        let found = self.statuses(job, |name, job| name == job, paging).await?;
        if found.items.is_empty() { Err(unknown()) } else { Ok(found) }
    }

    /// One environment and instance.
    pub async fn job_at(&self, key: JobKey) -> Result<Option<JobView>> {
        self.need(Scope::Read)?;
        let found = self.live.pipeline.look(move |engine| engine.jobs(&key).next().filter(|status| status.key == key));
        Ok(found.await?.map(JobView::from))
    }

    /// From the name `first` on, for as long as the names `belong` with it.
    async fn statuses(&self, first: &str, belong: fn(&str, &str) -> bool, paging: Paging) -> Result<List<JobView>> {
        self.need(Scope::Read)?;
        let Page { before: last, limit } = paging.page(read_cursor)?;
        let first = JobKey::first(first, None);
        let found = self.live.pipeline.look(move |engine| {
            let statuses =
                engine.jobs(last.as_ref().unwrap_or(&first)).skip_while(|status| Some(&status.key) == last.as_ref());
            statuses.take_while(|status| belong(&status.key.job, &first.job)).take(limit).collect()
        });
        page(found.await?, limit)
    }

    /// Starts the job's count of dirty rows again.
    pub async fn reset_dirt(&self, job: &str, Where { env }: Where) -> Result<DirtReset> {
        self.need(Scope::Operate)?;
        let (env, key) = (env.filter(|env| !env.is_empty()), JobKey::first(job, None));
        let envs = self.live.pipeline.look(move |engine| {
            engine.jobs(&key).take_while(|status| status.key.job == key.job).map(|status| status.key.env).collect()
        });
        let envs: Vec<_> = envs.await?;
        if envs.is_empty() {
            return Err(unknown());
        }
        // A misspelt environment must not pass for a reset.
        if env.is_some() && !envs.contains(&env) {
            return Err(Problem::new(StatusCode::NOT_FOUND, "the job has not reported from that environment"));
        }
        let rows = self.live.pipeline.order(EngineOrder::ResetDirt { job: job.to_owned(), env }).await?;
        tracing::info!(job, by = self.token.author(None), rows, "a count of dirty rows was reset");
        Ok(DirtReset { job: job.to_owned(), rows })
    }

    /// Ends the escalation of the job's present trouble.
    pub async fn acknowledge(&self, job: &str, AckRequest { env, author }: AckRequest) -> Result<Acknowledged> {
        self.need(Scope::Operate)?;
        let (place, by) =
            (env.as_ref().map(|env| format!(" in {env:?}")).unwrap_or_default(), self.token.author(author.as_deref()));
        let acknowledged =
            self.live.pipeline.order(EngineOrder::Acknowledge { job: job.to_owned(), env, by: by.clone() }).await?;
        if acknowledged == 0 {
            return Err(Problem::new(
                StatusCode::CONFLICT,
                format!("no job named {job:?} is failing{place}, so there is nothing to acknowledge"),
            ));
        }
        tracing::info!(job, by, "a failure was acknowledged");
        Ok(Acknowledged { job: job.to_owned(), acknowledged, author: by })
    }
}

pub(super) fn read_cursor(cursor: &str) -> Option<JobKey> {
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?).ok()
}

pub(super) fn page(found: Vec<JobStatus>, limit: usize) -> Result<List<JobView>> {
    let cursor = |status: &JobStatus| BASE64_URL_SAFE_NO_PAD.encode(serde_json::json!(status.key).to_string());
    List::page(found, limit, cursor, |status| Ok(status.into()))
}

impl JobView {
    pub fn key(&self) -> JobKey {
        JobKey { job: self.job.clone(), env: self.env.clone(), instance: self.instance.clone() }
    }
}

fn unknown() -> Problem {
    Problem::new(StatusCode::NOT_FOUND, "no job of that name has reported, and none is expected to")
}

impl From<JobStatus> for JobView {
    fn from(status: JobStatus) -> Self {
        let runs = status.runs.into_iter().map(|past| EndedRun {
            run: past.run,
            kind: past.kind.to_string(),
            ended_at: Time(past.ended_at),
            duration_seconds: past.duration_ms.map(|ms| ms as f64 / 1000.0),
        });
        Self {
            spans_envs: status.key.env.is_none() && status.has_envs,
            spans_instances: status.key.instance.is_some() || status.has_other_instances,
            job: status.key.job,
            env: status.key.env,
            instance: status.key.instance,
            state: status.state,
            enabled: status.enabled,
            acknowledged: status.acknowledged,
            streak: status.streak,
            runs: runs.collect(),
            under_way: status
                .under_way
                .into_iter()
                .map(|(run, start)| OpenRun { run, started_at: start.map(Time) })
                .collect(),
            next_expected: status.next_expected.map(Time),
            next_deadline: status.next_deadline.map(Time),
            dirty: Dirt { rows: status.dirty_rows, limit: status.dirty_limit, counts: status.dirty },
        }
    }
}
