//! What the real host does because time has passed, also when it was down at the time.

use jiff::{SignedDuration, Timestamp};
use runbell_mocks::{Mock, Service};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::*;

const WAIT: &str = "1s";

/// A rule with a timer, and what sets it.
struct Timer {
    /// `WAIT` stands for the duration.
    settings: &'static str,
    /// Posted together, so that no timer can come between them.
    events: Value,
    /// On the last event, once the timer has fired.
    decisions: [&'static str; 2],
    titles: &'static [&'static str],
}

fn timers() -> [Timer; 4] {
    [
        Timer {
            settings: "[jobs.a]\nretry_wait = 'WAIT'",
            events: json!([{"job": "a", "kind": "failed", "will_retry": true}]),
            decisions: ["will_retry", "retry_not_seen"],
            titles: &["a failed"],
        },
        Timer {
            settings: "digest = 'WAIT'",
            events: json!([failure("a", "disk full"), failure("b", "disk full")]),
            decisions: ["digest", "released"],
            titles: &["2 notifications: a, b"],
        },
        Timer {
            settings: "escalate = [{ after = 'WAIT' }]",
            events: json!([failure("a", "disk full")]),
            decisions: ["matched", "escalated"],
            titles: &["a failed", "a failed"],
        },
        Timer {
            settings: "throttle = { every = 'WAIT', per = 'rule' }",
            events: json!([failure("a", "disk full"), failure("b", "disk full")]),
            decisions: ["throttled", "still_failing"],
            titles: &["a failed", "b failed"],
        },
    ]
}

impl Timer {
    /// Gives the last event's id too.
    async fn set(&self) -> (Host, Mock, String) {
        let (host, hook) = Host::with_rule(&self.settings.replace("WAIT", WAIT)).await;
        let receipt = host.post(EVENTS, self.events.to_string()).await.ok();
        (host, hook, text(items(&receipt["ids"]).last().unwrap()).to_owned())
    }

    /// A send that a kill cut short is repeated, but under the same id.
    async fn assert_fired_once(&self, host: &mut Host, hook: &Mock, id: &str) {
        host.decided(id, self.decisions[1]).await;
        host.crash().await;
        // Overdue timers fire before the second of these is answered.
        for job in ["x", "y"] {
            host.settle(json!({"job": job, "kind": "started"})).await;
        }
        assert_eq!(codes(&host.settled(id).await), self.decisions);
        let deliveries = host.list("/api/v1/deliveries").await;
        assert_eq!(deliveries.iter().rev().map(|delivery| &delivery["title"]).collect::<Vec<_>>(), self.titles);
        let goal = "each delivery to arrive";
        let posts = hook
            .wait_until(goal, |posts| {
                deliveries.iter().all(|delivery| posts.iter().any(|post| delivery["id"] == delivery_id(&post.request)))
            })
            .await;
        assert!(
            posts.iter().all(|post| deliveries.iter().any(|delivery| delivery["id"] == delivery_id(&post.request)))
        );
    }
}

#[tokio::test]
async fn each_timer_wakes_an_idle_host() {
    for timer in timers() {
        let (mut host, hook, id) = timer.set().await;
        hook.wait_for(timer.titles.len()).await;
        timer.assert_fired_once(&mut host, &hook, &id).await;
    }
}

#[tokio::test]
async fn each_timer_that_came_due_while_the_host_was_dead_fires_once() {
    for timer in timers() {
        let (mut host, hook, id) = timer.set().await;
        host.end_with(Signal::KILL).await;
        outlast(Timestamp::now() + WAIT.parse::<SignedDuration>().unwrap()).await;
        host.start_again().await;
        timer.assert_fired_once(&mut host, &hook, &id).await;
    }
}

#[tokio::test]
async fn a_digest_shows_on_each_of_its_events() {
    let (host, hook) = Host::with_rule("digest = '500ms'").await;
    let receipt =
        host.post(EVENTS, json!([failure("a", "disk full"), failure("b", "no route")]).to_string()).await.ok();
    for id in items(&receipt["ids"]) {
        let record = host.decided(text(id), "released").await;
        let outcomes = items(&record["decisions"]).iter().map(|decision| &decision["outcome"]);
        assert_eq!(outcomes.collect::<Vec<_>>(), ["deferred", "notified"]);
        assert_has(last_reason(&record), &["a digest of 2 events"]);
        assert_eq!(only(&record["deliveries"])["id"], delivery_id(&hook.posts()[0].request));
    }
    assert_has(&hook.posts()[0].text, &["a failed: disk full", "b failed: no route"]);
}

#[tokio::test]
async fn a_throttle_opens_again_and_says_how_many_it_held_back() {
    let (host, hook) = Host::with_rule("throttle = '1s'").await;
    let burst = json!(["first", "second", "third"].map(|message| failure("etl", message)));
    let receipt = host.post(EVENTS, burst.to_string()).await.ok();
    let held = host.settled(text(&receipt["ids"][2])).await;
    outlast(last_reason(&held).rsplit_once("used up until ").unwrap().1.parse().unwrap()).await;
    assert_eq!(codes(&host.settle(failure("etl", "fourth")).await), ["matched"]);
    let [_, next] = hook.posts().try_into().unwrap();
    assert_has(next.text, &["fourth", "2 messages were held back"]);
}

#[tokio::test]
async fn each_escalation_step_reaches_its_own_channel_which_then_hears_the_recovery() {
    let (lead, manager) = (Mock::start(Service::Webhook).await, Mock::start(Service::Webhook).await);
    let steps = "escalate = [{ after = '200ms', channels = 'lead' }, { after = '400ms', channels = 'manager' }]\n";
    let channels = channel("lead", &lead.channel_toml()) + &channel("manager", &manager.channel_toml());
    let (host, hook) = Host::with_rule(&[steps, &channels].concat()).await;
    let id = host.send(failure("etl", "disk full")).await;
    assert_has(&manager.wait_for(1).await[0].text, &["acknowledged after 400ms", "disk full"]);
    assert_eq!(codes(&host.settled(&id).await), ["matched", "escalated", "escalated"]);
    host.settle(json!({"job": "etl", "kind": "succeeded"})).await;
    for mock in [hook, lead, manager] {
        assert_eq!(titles(&mock), ["etl failed", "etl recovered"]);
    }
}
