//! What each sender posts. One event in ten is a failure, and has to reach the sink.

use std::net::SocketAddr;

use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Map, Value, json};
use sha2::Sha256;

use super::cases::Figures;
use super::figure::Figure;
use super::made::{self, Made};
use super::site::{FAILURES_RULE, Site};
use crate::http::post_with;

const SECRET: &str = "bench-hook-7d1e40c2b9a35f68";
const JOBS: usize = 200;

/// Makes the request of this number, which holds one event.
pub type Sender = fn(&mut Made, SocketAddr, usize) -> Vec<u8>;

fn config(site: &Site<'_>) -> String {
    let sections = format!(
        r#"
[tokens.ping]
secret = '{SECRET}'
scopes = 'send'
[sources]
github = {{ type = 'github', secret = '{SECRET}' }}
gitlab = {{ type = 'gitlab', secret = '{SECRET}' }}
alertmanager.type = 'alertmanager'
cloudevents.type = 'cloudevents'
dolphinscheduler.type = 'dolphinscheduler'
[sources.json]
type = 'json'
when = "body.type == 'backup'"
[sources.json.event]
job = "'backup.' ~ body.database"
kind = "'succeeded' if body.ok else 'failed'"
id = 'body.id'
message = 'body.error'
labels = {{ region = 'query.region' }}
"#
    );
    sections + &site.webhook() + FAILURES_RULE + "throttle = []\n"
}

pub async fn each(site: &mut Site<'_>, sender: Sender) -> Figures {
    let requests = (0..site.size).map(|number| sender(&mut site.made, site.address, number)).collect();
    taken(site, requests, site.size).await
}

/// The cost is shared by the case's size.
pub async fn taken(site: &mut Site<'_>, requests: Vec<Vec<u8>>, events: usize) -> Figures {
    let _server = site.serve(&config(site)).await?;
    // With fewer, the time would be that of the syncs.
    site.connections = 64;
    Ok(vec![Figure::time("decided and told", site.flow(requests, events).await?).per(site.size)])
}

fn post(address: SocketAddr, source: &str, headers: &str, body: &str) -> Vec<u8> {
    post_with(address, &format!("/api/v1/sources/{source}"), headers, body)
}

/// One of `[succeeded, failed]`, and a failure's ticket.
fn ending(made: &mut Made, [succeeded, failed]: [&'static str; 2]) -> (&'static str, String) {
    if made.one_in(10) { (failed, made.ticket()) } else { (succeeded, String::new()) }
}

/// Most of a forge's payload is the addresses of related things.
fn links(made: &mut Made, count: usize, mut known: Value) -> Value {
    for number in 0..count {
        let word = made.word();
        known[format!("{word}{number}_url")] =
            format!("https://api.forge.example.test/repos/acme/{word}{{/id}}").into();
    }
    known
}

pub fn github(made: &mut Made, address: SocketAddr, number: usize) -> Vec<u8> {
    let (conclusion, ticket) = ending(made, ["success", "failure"]);
    let (person, name) = (links(made, 15, json!({"login": "ana", "id": 7})), format!("acme/{}", made.word()));
    let repository = links(made, 42, json!({"full_name": name, "private": true, "owner": person}));
    let run = json!({
        "id": number + 1, "run_attempt": 1, "conclusion": conclusion, "event": "push", "head_branch": made.word(),
        "display_title": format!("Mend the export {ticket}"), "head_sha": made.id(), "actor": person,
        "run_started_at": made::time(number), "updated_at": made::time(number + 90), "triggering_actor": person,
        "html_url": format!("https://forge.example.test/{name}/actions/runs/{number}"),
        "repository": repository, "head_repository": repository,
    });
    let body = json!({
        "action": "completed", "workflow": {"name": "test"}, "workflow_run": links(made, 10, run),
        "repository": repository, "sender": person,
    })
    .to_string();
    let mac = Hmac::<Sha256>::new_from_slice(SECRET.as_bytes()).expect("HMAC takes any key").chain_update(&body);
    let signature: String = mac.finalize().into_bytes().iter().map(|byte| format!("{byte:02x}")).collect();
    let headers = format!("x-github-event: workflow_run\r\nx-hub-signature-256: sha256={signature}\r\n");
    post(address, "github", &headers, &body)
}

pub fn gitlab(made: &mut Made, address: SocketAddr, number: usize) -> Vec<u8> {
    let (status, ticket) = ending(made, ["success", "failed"]);
    let (user, count) = (links(made, 2, json!({"username": "ana", "name": "Ana"})), made.random.usize(1..=40));
    let build = |place| {
        json!({
            "id": number * 40 + place, "stage": "test", "name": format!("{}-{place}", made.word()), "user": user,
            "status": if place == 0 { status } else { "success" }, "failure_reason": ticket, "allow_failure": false,
            "created_at": made::time(number), "started_at": made::time(number + place), "when": "on_success",
            "finished_at": made::time(number + 60), "runner": {"id": place, "active": true, "tags": ["linux", "large"]},
        })
    };
    let body = json!({
        "object_kind": "pipeline", "builds": (0..count).map(build).collect::<Value>(), "user": user,
        "project": links(made, 5, json!({"path_with_namespace": format!("acme/{}", number % JOBS)})),
        "object_attributes": {
            "id": number + 1, "ref": made.word(), "sha": made.id(), "source": "push", "status": status,
            "created_at": made::time(number), "finished_at": made::time(number + 60), "duration": 60,
        },
    });
    post(address, "gitlab", &format!("x-gitlab-token: {SECRET}\r\n"), &body.to_string())
}

pub fn alertmanager(made: &mut Made, address: SocketAddr, number: usize) -> Vec<u8> {
    alert_group(made, address, number, 1)
}

pub async fn alert_groups(site: &mut Site<'_>) -> Figures {
    let requests = (0..20).map(|number| alert_group(&mut site.made, site.address, number, site.size)).collect();
    taken(site, requests, 20 * site.size).await
}

fn alert_group(made: &mut Made, address: SocketAddr, number: usize, alerts: usize) -> Vec<u8> {
    let name = made::job(number % JOBS);
    let alert = |place| {
        let (status, ticket) = ending(made, ["resolved", "firing"]);
        json!({
            "status": status, "fingerprint": made.id()[..16], "generatorURL": "http://prometheus.example.test/graph",
            "labels": {"alertname": name, "instance": format!("node-{place}:9100"), "team": made.word(), "env": "prod"},
            "annotations": {"summary": format!("The {} volume is nearly full {ticket}", made.word())},
            "startsAt": made::time(number), "endsAt": made::time(number + 300),
        })
    };
    let alerts: Value = (0..alerts).map(alert).collect();
    let body = json!({"version": "4", "status": "firing", "groupLabels": {"alertname": name}, "alerts": alerts});
    post(address, "alertmanager", "", &body.to_string())
}

pub fn cloudevents(made: &mut Made, address: SocketAddr, number: usize) -> Vec<u8> {
    let (kind, ticket) = ending(made, ["succeeded", "failed"]);
    let body = json!({
        "specversion": "1.0", "id": made.id(), "source": "/scheduler", "type": format!("test.example.job.{kind}.v1"),
        "subject": made::job(number % JOBS), "time": made::time(number), "team": made.word(),
        "data": links(made, 5, json!({"run": number, "message": ticket})),
    });
    post(address, "cloudevents", "", &body.to_string())
}

pub fn dolphinscheduler(made: &mut Made, address: SocketAddr, number: usize) -> Vec<u8> {
    let (state, ticket) = ending(made, ["SUCCESS", "FAILURE"]);
    let rows = json!([{
        "projectName": made.word(), "workflowInstanceId": number + 1, "workflowExecutionStatus": state, "owner": "ana",
        "workflowInstanceName": format!("{}-20250304020000123", made::job(number % JOBS)), "taskName": made.word(),
        "workflowStartTime": "2025-03-04 02:00:00", "workflowEndTime": "2025-03-04 02:05:00", "taskState": state,
        "commandType": "SCHEDULER", "taskHost": "worker-2:1234", "logPath": format!("/logs/{number}/{ticket}.log"),
    }]);
    post(address, "dolphinscheduler", "", &json!({"content": rows.to_string()}).to_string())
}

pub fn json(made: &mut Made, address: SocketAddr, number: usize) -> Vec<u8> {
    let (_, ticket) = ending(made, [""; 2]);
    let tables: Map<_, _> = (0..20).map(|at| (format!("{}{at}", made.word()), made.random.u32(..).into())).collect();
    let body = json!({
        "type": "backup", "id": made.id(), "database": made::job(number % JOBS), "ok": ticket.is_empty(),
        "error": ticket, "rows": tables,
    });
    post(address, "json?region=eu", "", &body.to_string())
}

pub fn ping(made: &mut Made, address: SocketAddr, number: usize) -> Vec<u8> {
    let (status, ticket) = ending(made, ["0", "1"]);
    post_with(address, &format!("/ping/{SECRET}/{}/{status}?rid={number}", made::job(number % JOBS)), "", &ticket)
}
