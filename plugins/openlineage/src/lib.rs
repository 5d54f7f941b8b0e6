//! Reads OpenLineage run events, with what Airflow adds to them.

mod airflow;
mod body;
mod dataset;
mod error_text;
mod event;
mod lenient;
mod quality;
mod report;
mod schema;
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
        let (mut reports, mut schemas) = (Vec::new(), schema::Schemas::default());
        body::for_each_item(text, |item: event::Item| {
            let Some(event) = item.into_run_event()? else { return Ok(()) };
            let own = report::report(&event);
            schemas.add(&event, &own);
            // Dirty data comes first, so that the summary at the run's end includes it.
            reports.extend(quality::Failures::of(&event).map(|failures| failures.report(&event.run_id, &own)));
            reports.extend(event.transition.map(|_| own));
            Ok(())
        })
        .map_err(Refusal::Invalid)?;
        Ok(Harvest { reports, schemas: schemas.list, extras: Vec::new() })
    }
}

runbell_sdk::export_source!(OpenLineage);
