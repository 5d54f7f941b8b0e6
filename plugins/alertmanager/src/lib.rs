//! Reads Alertmanager's webhook. Each spell of firing is a run, which fails as it begins and succeeds as it ends.

use runbell_sdk::Pairs;
use runbell_sdk::formatter::hex;
use runbell_sdk::log::{Level, log};
use runbell_sdk::source::{Harvest, Incoming, Object, Refusal, Report, Source};
use sha2::{Digest, Sha256};

/// Reads Alertmanager's webhook: a firing alert is a failure, and its resolution the recovery.
#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct Alertmanager {}

impl Source for Alertmanager {
    fn receive(&self, request: &Incoming) -> Result<Harvest, Refusal> {
        let group = request.json()?.object();
        group.get("alerts").raw().ok_or("`alerts` is missing; expected Alertmanager's webhook".to_owned())?;
        if let Some(count @ 1_u64..) = group.get("truncatedAlerts").parse() {
            log(Level::Warn, &format!("Alertmanager left out {count} alerts; remove `max_alerts` from its receiver"));
        }
        let alerts = group.get("alerts").items().into_iter().enumerate();
        let read = |(place, alert)| report(&alert).map_err(|why| format!("item {place}: {why}").into());
        alerts.map(|(place, alert)| (place, alert.object())).map(read).collect()
    }
}

fn report(alert: &Object<'_>) -> Result<Report, &'static str> {
    let (labels, annotations) = (alert.get("labels").object(), alert.get("annotations").object());
    let pairs = labels.pairs();
    if pairs.is_empty() {
        return Err("`labels` is missing");
    }
    // Go writes an unknown time as the year 1.
    let time = |name| alert.string(name).filter(|time| !time.starts_with("0001-"));
    let (start, is_resolved) = (time("startsAt"), alert.get("status").reads("resolved"));
    let fingerprint = alert.string("fingerprint").unwrap_or_else(|| fingerprint(&pairs));
    let job = labels.string("alertname").unwrap_or_else(|| "alertmanager".into());
    Ok(Report {
        id: start.as_ref().map(|start| format!("{fingerprint}/{start}")),
        instance: Some(fingerprint),
        run: start.clone(),
        time: if is_resolved { time("endsAt") } else { start.clone() },
        started_at: start.filter(|_| is_resolved),
        env: labels.string("env").or_else(|| labels.string("environment")),
        owner: labels.string("owner"),
        message: Some(message(&annotations, &pairs)),
        url: alert.string("generatorURL"),
        labels: pairs,
        data: alert.keep(&["annotations"]),
        ..Report::new(job, if is_resolved { "succeeded" } else { "failed" })
    })
}

/// For the old versions that send none.
fn fingerprint(labels: &Pairs) -> String {
    let framed = labels.iter().flat_map(|(name, value)| [name, value]).map(|text| format!("{}:{text}", text.len()));
    hex(&Sha256::digest(framed.collect::<String>())[..8])
}

/// The labels are in it because a fingerprint tells a reader nothing of which alert this is.
fn message(annotations: &Object<'_>, labels: &Pairs) -> String {
    let labels = labels.iter().filter(|(name, _)| name != "alertname").map(|(name, value)| format!("{name}={value}"));
    let words = ["summary", "description", "message"].into_iter().filter_map(|name| annotations.string(name));
    words.chain([labels.collect::<Vec<_>>().join(", ")]).collect::<Vec<_>>().join("\n")
}

runbell_sdk::export_source!(Alertmanager);

#[cfg(test)]
mod tests {
    use runbell_sdk::testing::incoming;

    use super::*;

    #[test]
    fn without_a_fingerprint_the_labels_in_any_order_are_the_identity() {
        let body = r#"{"alerts": [
            {"labels": {"alertname": "Disk", "host": "a"}, "startsAt": "0001-01-01T00:00:00Z"},
            {"labels": {"host": "a", "alertname": "Disk"}, "status": "resolved"},
            {"labels": {"alertname": "Disk", "host": "b"}}]}"#;
        let reports = Alertmanager {}.receive(&incoming(body)).unwrap().reports;
        assert_eq!(reports[0].instance, reports[1].instance);
        assert_ne!(reports[0].instance, reports[2].instance);
        assert_eq!((&reports[0].time, &reports[0].id), (&None, &None));
    }
}
