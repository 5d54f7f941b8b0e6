//! The parts of an OpenLineage event that Runbell reads. The rest is skipped unparsed.

use std::borrow::Cow;

use jiff::Timestamp;
use jiff::civil::DateTime;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::airflow;
use crate::dataset::{Dataset, Datasets};
use crate::lenient::{Lenient, Scalar};

/// A run, job or dataset event, as sent.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"), rename_all = "camelCase", expecting = "an event, as an object")]
pub struct Item<'a> {
    event_type: Scalar<'a>,
    event_time: Scalar<'a>,
    #[serde(rename = "schemaURL")]
    schema_url: Scalar<'a>,
    run: Option<Run<'a>>,
    job: Option<Job<'a>>,
    dataset: Option<IgnoredAny>,
    inputs: Datasets<'a>,
    outputs: Datasets<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"), rename_all = "camelCase", expecting = "`run` to be an object")]
struct Run<'a> {
    run_id: Scalar<'a>,
    facets: Lenient<RunFacets<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"), expecting = "`job` to be an object")]
struct Job<'a> {
    namespace: Scalar<'a>,
    name: Scalar<'a>,
    facets: Lenient<JobFacets<'a>>,
}

/// Declares structs whose every field may be missing.
macro_rules! facets {
    ($case:literal; $($item:item)*) => {$(
        #[derive(Default, serde::Deserialize)]
        #[serde(default, bound(deserialize = "'de: 'a"), rename_all = $case)]
        $item
    )*};
}
pub(crate) use facets;

facets! {
    "camelCase";

    pub struct RunFacets<'a> {
        pub parent: Lenient<Parent<'a>>,
        pub error_message: Lenient<ErrorMessage<'a>>,
        pub tags: Lenient<Tags<'a>>,
        pub airflow: Lenient<Option<airflow::Facet<'a>>>,
        pub airflow_dag_run: Lenient<Option<airflow::Facet<'a>>>,
        pub airflow_state: Lenient<airflow::State<'a>>,
    }

    pub struct JobFacets<'a> {
        pub job_type: Lenient<JobType<'a>>,
        pub ownership: Lenient<Ownership<'a>>,
        pub tags: Lenient<Tags<'a>>,
    }

    pub struct Parent<'a> {
        pub run: Lenient<ParentRun<'a>>,
        pub job: Lenient<Named<'a>>,
    }

    pub struct ParentRun<'a> {
        pub run_id: Scalar<'a>,
    }

    pub struct Named<'a> {
        pub name: Scalar<'a>,
    }

    pub struct ErrorMessage<'a> {
        pub message: Scalar<'a>,
        pub stack_trace: Scalar<'a>,
    }

    pub struct Tags<'a> {
        pub tags: Vec<Lenient<Tag<'a>>>,
    }

    pub struct Tag<'a> {
        pub key: Scalar<'a>,
        pub value: Scalar<'a>,
    }

    pub struct JobType<'a> {
        pub integration: Scalar<'a>,
        pub job_type: Scalar<'a>,
    }

    pub struct Ownership<'a> {
        pub owners: Vec<Lenient<Named<'a>>>,
    }
}

/// The event types that start or end a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transition {
    Start,
    Complete,
    Abort,
    Fail,
}

impl Transition {
    fn parse(event_type: &str) -> Result<Option<Self>, String> {
        match event_type.trim().to_ascii_uppercase().as_str() {
            "START" => Ok(Some(Self::Start)),
            "COMPLETE" => Ok(Some(Self::Complete)),
            "ABORT" => Ok(Some(Self::Abort)),
            "FAIL" => Ok(Some(Self::Fail)),
            "RUNNING" | "OTHER" => Ok(None),
            _ => Err("`eventType` must be START, RUNNING, COMPLETE, ABORT, FAIL or OTHER".into()),
        }
    }

    pub fn kind(self) -> &'static str {
        match self {
            Self::Start => "started",
            Self::Complete => "succeeded",
            Self::Abort => "cancelled",
            Self::Fail => "failed",
        }
    }
}

/// A checked event about a run.
pub struct RunEvent<'a> {
    pub transition: Option<Transition>,
    pub time: Option<Cow<'a, str>>,
    pub run_id: Cow<'a, str>,
    pub namespace: Option<Cow<'a, str>>,
    pub job: Cow<'a, str>,
    pub run_facets: Lenient<RunFacets<'a>>,
    pub job_facets: Lenient<JobFacets<'a>>,
    inputs: Datasets<'a>,
    outputs: Datasets<'a>,
}

impl<'a> RunEvent<'a> {
    /// Outputs come first, as they show a dataset as the run left it.
    pub fn datasets(&self) -> impl Iterator<Item = &Dataset<'a>> {
        self.outputs.iter().chain(self.inputs.iter()).map(|dataset| &**dataset)
    }
}

impl<'a> Item<'a> {
    /// Gives `None` for a valid event about a job or dataset.
    pub fn into_run_event(self) -> Result<Option<RunEvent<'a>>, String> {
        let transition = self.event_type.checked("eventType")?.map_or(Ok(None), |name| Transition::parse(&name))?;
        let mut time = self.event_time.checked("eventTime")?;
        // A start or end with no run is a mistake, unless the sender says that it is about a job or dataset.
        let declared = |schema| self.schema_url.text().is_some_and(|url| url.ends_with(schema));
        let runless = self.run.is_none() && (transition.is_none() || declared("JobEvent") || declared("DatasetEvent"));
        if runless && self.job.is_none() && self.dataset.is_some() {
            return Ok(None);
        }

        let job = self.job.unwrap_or_default();
        let (name, namespace) = (job.name.required("job.name")?, job.namespace.checked("job.namespace")?);
        if runless {
            return Ok(None);
        }
        let run = self.run.unwrap_or_default();
        let run_id = run.run_id.required("run.runId")?;
        // The host would refuse it too, but could not name the item: not every item gives a report.
        if time.take_if(|time| !is_time(time)).is_some() && transition.is_some() {
            return Err("`eventTime` must be a time such as 2025-03-04T02:00:00Z".into());
        }
        Ok(Some(RunEvent {
            transition,
            time,
            run_id,
            namespace,
            job: name,
            run_facets: run.facets,
            job_facets: job.facets,
            inputs: self.inputs,
            outputs: self.outputs,
        }))
    }
}

fn is_time(text: &str) -> bool {
    text.parse::<Timestamp>().is_ok() || text.parse::<DateTime>().is_ok() || text.parse().is_ok_and(f64::is_finite)
}
