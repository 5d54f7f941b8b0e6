//! Reads OpenLineage run events, with what Airflow adds to them.

mod airflow;
mod body;
mod error_text;
mod event;
mod lenient;
mod report;
#[cfg(test)]
mod tests;

use runbell_sdk::source::{Harvest, Incoming, Refusal, Source};

/// Reads OpenLineage run events: one, an array, or JSON Lines.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct OpenLineage {}

impl Source for OpenLineage {
    fn receive(&self, request: &Incoming) -> Result<Harvest, Refusal> {
        let text = std::str::from_utf8(&request.body).map_err(|_| Refusal::Invalid("the body is not UTF-8".into()))?;
        let mut reports = Vec::new();
        body::for_each_item(text, |item: event::Item| {
            reports.extend(item.into_run_event()?.map(report::report));
            Ok(())
        })
        .map_err(Refusal::Invalid)?;
        Ok(reports.into_iter().collect())
    }
}

runbell_sdk::export_source!(OpenLineage);
