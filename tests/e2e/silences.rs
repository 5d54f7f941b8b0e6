//! Silences, through the API and `runbell silence`.

use jiff::{SignedDuration, Timestamp};
use runbell_mocks::{Mock, Service};
use serde_json::{Value, json};

use crate::harness::*;

fn route(silence: &Value) -> String {
    format!("{SILENCES}/{}", text(&silence["id"]))
}

#[tokio::test]
async fn a_silence_holds_its_jobs_and_those_still_failing_are_told_when_it_is_deleted() {
    let (mut host, hook) = Host::with_rule("").await;
    let silence = host.silence("etl.*", "2h").await;
    let [from, until] = ["from", "until"].map(|key| text(&silence[key]).parse::<Timestamp>().unwrap());
    assert_eq!(until.duration_since(from), SignedDuration::from_hours(2));
    let held = host.settle(failure("etl.orders", "disk full")).await;
    assert_has(
        last_reason(&held),
        &["admin has silenced", "maintenance", text(&silence["id"]), text(&silence["until"])],
    );
    host.settle(failure("etl.healed", "disk full")).await;
    host.settle(json!({"job": "etl.healed", "kind": "succeeded"})).await;
    host.settle(failure("backup", "disk full")).await;

    host.crash().await;
    assert_eq!(json!(host.list(SILENCES).await), json!([silence]));
    assert_eq!(titles(&hook)[0], "backup failed");
    assert_eq!(host.delete(&route(&silence)).await.ok(), silence);
    let told = host.decided(text(&held["id"]), "still_failing").await;
    assert_eq!(
        (codes(&told), &only(&told["deliveries"])["state"]),
        (vec!["silenced", "still_failing"], &json!("sent"))
    );
    assert_eq!(host.list("/api/v1/deliveries").await.len(), 2);
    assert!(titles(&hook).contains(&"etl.orders failed".into()));

    assert_has(host.delete(&route(&silence)).await.problem(404), &["may have ended"]);
    assert_eq!(host.list(SILENCES).await.len(), 0);
}

#[tokio::test]
async fn when_a_silence_runs_out_the_failing_jobs_are_told_as_one_digest() {
    let (host, hook) = Host::with_rule("").await;
    // The failures arrive under a long silence, so the test does not race the short one.
    let long = host.silence("*", "2h").await;
    let ids = [host.send(failure("a", "disk full")).await, host.send(failure("b", "disk full")).await];
    host.silence("*", "1s").await;
    host.delete(&route(&long)).await.ok();
    for id in ids {
        assert_eq!(codes(&host.decided(&id, "still_failing").await), ["silenced", "still_failing"]);
    }
    assert_eq!(titles(&hook), ["2 notifications: a, b"]);
    assert_eq!(host.list(SILENCES).await.len(), 0);
}

#[tokio::test]
async fn a_mistaken_silence_is_refused_with_the_field_to_mend() {
    let (host, _hook) = Host::with_rule("").await;
    for (change, words) in [
        (json!({"jobs": []}), "say what to silence"),
        (json!({"jobs": [""]}), "`jobs` has an empty name"),
        (json!({"jobs": [["etl"]]}), "`jobs` must be text"),
        (json!({"jobs": "etl.[a"}), "`jobs`"),
        (json!({"job": "etl"}), "`job`"),
        (json!({"kinds": "exploded"}), "`kinds`"),
        (json!({"rules": "yours"}), "matches no rule"),
        (json!({"for": null}), "must end"),
        (json!({"until": "2999-01-01T00:00:00Z"}), "either `for` or `until`"),
        (json!({"for": 2}), "like 2h"),
        (json!({"for": "999999999999d"}), "`for`"),
        (json!({"for": "0s"}), "would end at"),
        (json!({"for": null, "until": "2001-01-01T00:00:00Z"}), "would end at 2001"),
        (json!({"from": "tonight"}), "`from` is not a time"),
        (json!({"reason": " "}), "`reason` is required"),
    ] {
        let mut request = json!({"jobs": ["etl.*"], "for": "2h", "reason": "maintenance"});
        request.as_object_mut().unwrap().extend(change.as_object().cloned().unwrap());
        assert_has(host.post(SILENCES, request.to_string()).await.problem(400), &[words]);
    }
    host.post(SILENCES, "jobs=etl").await.problem(400);
    host.delete(&format!("{SILENCES}/nonsense")).await.problem(404);
    assert_eq!(host.list(SILENCES).await.len(), 0);
}

#[tokio::test]
async fn silencing_takes_the_operate_scope_and_a_users_token_cannot_sign_as_another() {
    let own = "[users.ana]\n[tokens.anas]\nsecret = 'anas'\nscopes = 'operate'\nuser = 'ana'";
    let host = Host::start(&(token_for_each_scope() + own)).await;
    let request = json!({"jobs": "etl", "for": "2h", "reason": "maintenance", "author": "bo"}).to_string();
    assert_eq!(host.with_token("anas").post(SILENCES, request.clone()).await.ok()["author"], "ana");
    assert_eq!(host.with_token("operate").post(SILENCES, request.clone()).await.ok()["author"], "bo");
    let silence = host.with_token("operate").silence("etl", "2h").await;
    assert_eq!(silence["author"], "operate");

    for (token, status) in [("", 401), ("send", 403), ("read", 403)] {
        host.with_token(token).post(SILENCES, request.clone()).await.problem(status);
        host.with_token(token).delete(&route(&silence)).await.problem(status);
    }
    host.with_token("send").get(SILENCES).await.problem(403);
    assert_eq!(host.with_token("read").list(SILENCES).await.len(), 3);
}

#[tokio::test]
async fn the_command_adds_lists_and_ends() {
    let (host, _hook) = Host::with_rule("").await;
    let add =
        ["silence", "add", "etl.*", "--env", "prod", "--label", "team=data", "--for", "2h", "--reason", "upgrade"];
    let added = host.run(&add).await.success();
    assert_has(&added, &["jobs etl.*; envs prod; label team=data", "until 2", "by kim: upgrade"]);
    assert_eq!(host.run(&["silence"]).await.success(), added);
    let listed = json_lines(&host.run(&["silence", "list", "--json"]).await.success());
    let id = text(&only(&only(&listed)["items"])["id"]);

    for (env, team, code) in [("prod", "data", "silenced"), ("dev", "data", "matched"), ("prod", "web", "matched")] {
        let event = json!({"job": "etl.orders", "kind": "failed", "env": env, "labels": {"team": team}});
        assert_eq!(codes(&host.settle(event).await), [code]);
    }
    assert_has(host.run(&["silence", "end", id]).await.success(), &[id, "has ended"]);
    assert_has(host.run(&["silence", "end", id]).await.failure(), &["no silence"]);
    assert_has(host.run(&["silence", "list"]).await.success(), &["nothing is silenced"]);
    assert_has(host.run(&["silence", "add", "etl", "--for", "2", "--reason", "upgrade"]).await.failure(), &["like 2h"]);
}

#[tokio::test]
async fn the_usual_environment_narrows_a_silence_and_never_makes_one() {
    let hook = Mock::start(Service::Webhook).await;
    for (usual, envs) in [("prod", json!(["prod"])), ("", json!([]))] {
        let host = Host::start_in(Site::new(&one_rule(&hook, "")).with_env("RUNBELL_ENV", usual)).await;
        let add = ["silence", "add", "--for", "2h", "--reason", "upgrade"];
        host.run(&add).await.with_code(2);
        host.run(&[&add[..], &["etl"]].concat()).await.success();
        assert_eq!(only(&json!(host.list(SILENCES).await))["envs"], envs);
    }
}
