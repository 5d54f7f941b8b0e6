//! What the standard facets say of a run, in Runbell's terms.

use std::collections::BTreeMap;

use runbell_sdk::Pairs;
use runbell_sdk::source::Report;

use crate::event::{RunEvent, Transition};
use crate::{airflow, error_text};

/// One that neither starts nor ends the run is not sent, but names the run for what its datasets show.
pub fn report(event: &RunEvent<'_>) -> Report {
    let kind = event.transition.map_or("running", Transition::kind);
    let (parent, error) = (&event.run_facets.parent, &event.run_facets.error_message);
    let mut report = Report {
        id: Some(format!("{}/{kind}/{}", event.run_id, event.time.as_deref().unwrap_or_default())),
        run: Some(event.run_id.to_string()),
        time: event.time.as_deref().map(str::to_owned),
        env: event.namespace.as_deref().map(str::to_owned),
        workflow: parent.job.name.string(),
        workflow_run: parent.run.run_id.string(),
        message: error_text::compose(error.message.text().as_deref(), error.stack_trace.text().as_deref()),
        owner: owner(event),
        labels: labels(event),
        ..Report::new(&*event.job, kind)
    };
    airflow::refine(&mut report, event);
    report
}

fn owner(event: &RunEvent<'_>) -> Option<String> {
    let owners = event.job_facets.ownership.owners.iter().filter_map(|owner| owner.name.string());
    // Of equals, `min_by_key` gives the first.
    owners.min_by_key(|name| airflow::is_default_owner(name))
}

/// A run's tag wins over its job's.
fn labels(event: &RunEvent<'_>) -> Pairs {
    let tags = event.job_facets.tags.tags.iter().chain(&event.run_facets.tags.tags);
    let mut labels = BTreeMap::new();
    labels.extend(tags.filter_map(|tag| Some((tag.key.string()?, tag.value.string().unwrap_or_default()))));
    labels.into_iter().collect()
}
