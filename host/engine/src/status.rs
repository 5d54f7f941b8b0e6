//! How each job stands, for people to look at.

use crate::event::DirtyRows;
use crate::state::{JobKey, JobState, RunKey, State};
use crate::turn::next_expected;
use crate::{Kind, Moment, PastRun, Policy, Switch};

/// Of a job's runs under way.
const MOST_SHOWN: usize = 100;

#[derive(Debug, Clone)]
pub struct JobStatus {
    pub key: JobKey,
    pub state: &'static str,
    pub enabled: bool,
    pub acknowledged: bool,
    /// The job reports from some named environment, and from another instance in this one.
    pub has_envs: bool,
    pub has_other_instances: bool,
    pub streak: u32,
    /// Newest first.
    pub runs: Vec<PastRun>,
    /// Each run that is queued or running, with its start if it has started.
    pub under_way: Vec<(Option<String>, Option<Moment>)>,
    pub next_expected: Option<Moment>,
    pub next_deadline: Option<Moment>,
    /// For all of the job's instances: the rows that count against its limit, and all by reason and object.
    pub dirty_rows: u64,
    pub dirty: Vec<DirtyRows>,
    pub dirty_limit: Option<u32>,
}

impl JobStatus {
    pub(crate) fn trouble(job: &JobState) -> Option<&'static str> {
        Some(match job.trouble.as_ref().filter(|_| !job.pause.1)?.kind {
            Kind::Missed => "missed",
            Kind::Overdue => "overdue",
            Kind::Held => "held",
            _ => "failing",
        })
    }

    pub(crate) fn new(key: &JobKey, job: &JobState, state: &State, policy: &Policy) -> Self {
        let (monitors, pipeline) = (policy.jobs.monitors(&key.job), (key.job.clone(), key.env.clone()));
        let runs = state.runs.from(&RunKey { job: key.clone(), run: None }).take_while(|(run, _)| run.job == *key);
        let open = runs.filter(|(_, run)| run.ended_at.is_none() && !run.has_timed_out());
        let under_way: Vec<_> = open.take(MOST_SHOWN).map(|(key, run)| (key.run.clone(), run.started_at)).collect();
        let (watch, dirt, history) = (
            state.watches.get(&pipeline).filter(|watch| watch.due.is_some()),
            state.dirt.get(&pipeline),
            job.history(false),
        );
        let [in_any_env, in_this_env] = [Some(""), key.env.as_deref()].map(|env| JobKey::first(&key.job, env));
        let is_beside = |other: &JobKey| other.job == key.job && other.env == key.env && other != key;
        Self {
            key: key.clone(),
            has_envs: state.jobs.from(&in_any_env).next().is_some_and(|(other, _)| other.job == key.job),
            has_other_instances: state.jobs.from(&in_this_env).take(2).any(|(other, _)| is_beside(other)),
            state: match Self::trouble(job) {
                Some(trouble) => trouble,
                None if job.pause.1 => "paused",
                None if under_way.iter().any(|(_, start)| start.is_some()) => "running",
                None if !under_way.is_empty() => "queued",
                None if history.runs().next().is_none() => "new",
                None => "ok",
            },
            enabled: state.is_on(&Switch::Job(key.job.clone()), policy),
            acknowledged: job.trouble.as_ref().is_some_and(|trouble| trouble.acknowledged),
            streak: history.streak,
            runs: history.runs().cloned().collect(),
            under_way,
            next_expected: watch.and_then(|watch| next_expected(watch, &monitors)),
            next_deadline: watch
                .and_then(|watch| monitors.deadlines_after(watch.deadlines_settled).next())
                .map(|deadline| deadline.at),
            dirty_rows: dirt.map_or(0, |dirt| dirt.counted),
            dirty: dirt.map(|dirt| dirt.counts.rows()).unwrap_or_default(),
            dirty_limit: policy.jobs.setting(&key.job, |job| job.dirty_limit).filter(|limit| *limit > 0),
        }
    }
}
