//! A 200 is a promise, whatever happens to the process or its disk afterwards.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use reqwest::Method;
use runbell_mocks::{Fault, Mock, Service};
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::harness::*;

const SEED: u64 = 0x5eed;
const KILLS: usize = 12;
const SENDERS: usize = 8;
const JOBS: usize = 40;

fn numbered(number: usize) -> Value {
    json!({"id": number, "job": format!("job-{}", number % JOBS), "kind": "failed", "message": format!("error {number}")})
}

#[derive(Default)]
struct Sent {
    /// Each event's number, with the id that the host gave it.
    acknowledged: Vec<(usize, String)>,
    unanswered: Vec<usize>,
}

/// Posts new events until the host dies.
async fn keep_sending(api: Api, next_number: Arc<AtomicUsize>) -> Sent {
    let mut sent = Sent::default();
    loop {
        let number = next_number.fetch_add(1, Relaxed);
        match Reply::try_to(api.request(Method::POST, EVENTS).body(numbered(number).to_string())).await {
            Ok(reply) => sent.acknowledged.push((number, reply.id())),
            Err(_) => return Sent { unanswered: vec![number], ..sent },
        }
    }
}

/// Waits for the outbox to empty. Then each of the events, and no other, must have been decided once and have
/// reached the hook, under one delivery id however often it did.
async fn assert_told_once(api: &Api, hook: &Mock, ids: &HashMap<usize, String>) {
    let records = eventually("every event to be decided and sent", async || {
        let records = api.list("/api/v1/events?limit=1000").await;
        let unsent = records.iter().find(|record| record["deliveries"][0]["state"] != "sent").cloned();
        unsent.map_or(Ok(records), Err)
    })
    .await;
    let number = |event: &Value| text(&event["id"]).parse::<usize>().unwrap();
    let stored: HashMap<_, _> = records.iter().map(|record| (number(&record["event"]), record)).collect();
    for (number, id) in ids {
        assert_eq!(stored.get(number).map(|record| text(&record["id"])), Some(id.as_str()), "event {number}");
    }
    assert_eq!([records.len(), api.list("/api/v1/deliveries?limit=1000").await.len()], [ids.len(); 2]);

    let mut arrived = HashSet::new();
    for post in hook.posts() {
        let number = number(&post.json["data"]["event"]);
        assert_eq!(only(&stored[&number]["deliveries"])["id"], delivery_id(&post.request), "event {number}");
        arrived.insert(number);
    }
    assert_eq!(arrived.len(), ids.len());
}

#[tokio::test]
async fn every_acknowledged_event_is_delivered_however_often_the_host_is_killed() {
    let hook = Mock::start(Service::Webhook).await;
    let mut host = Host::start(&one_channel(&(hook.channel_toml() + &quick_retries(10)))).await;
    let (mut random, next_number) = (fastrand::Rng::with_seed(SEED), Arc::new(AtomicUsize::new(0)));
    let mut ids = HashMap::new();
    // The host never learns that this one arrived, so at least one message is repeated.
    hook.fail_next(Fault::AcceptThenHang);

    for _ in 0..KILLS {
        let kill_after = hook.requests().len() + random.usize(20..200);
        let senders: JoinSet<_> = (0..SENDERS).map(|_| keep_sending(host.clone(), next_number.clone())).collect();
        hook.wait_for(kill_after).await;
        host.end_with(Signal::KILL).await;
        let all_sent = senders.join_all().await;
        host.start_again().await;
        for sent in all_sent {
            ids.extend(sent.acknowledged);
            // As a scheduler would. The first try may or may not have been stored.
            for number in sent.unanswered {
                ids.insert(number, host.send(numbered(number)).await);
            }
        }
    }
    assert_told_once(&host, &hook, &ids).await;
    assert!(hook.posts().len() > ids.len());
}

#[tokio::test]
async fn a_send_under_way_at_shutdown_is_finished_and_not_repeated() {
    for signal in [Signal::TERM, Signal::INT] {
        let hook = Mock::start(Service::Webhook).await;
        hook.fail_next(Fault::AcceptThenAnswerAfter(Duration::from_millis(700)));
        let mut host = Host::start(&one_channel(&hook.channel_toml())).await;
        let mut ids = HashMap::new();
        // They are of one job, so the second is still waiting at the signal.
        for number in [0, JOBS] {
            ids.insert(number, host.send(numbered(number)).await);
        }
        hook.wait_for(1).await;
        host.end_with(signal).await.success();

        host.start_again().await;
        assert_told_once(&host, &hook, &ids).await;
        assert_eq!(hook.posts().len(), 2);
    }
}

#[tokio::test]
async fn a_send_that_hangs_does_not_hold_up_a_shutdown_and_is_made_again() {
    let hook = Mock::start(Service::Webhook).await;
    hook.fail_next(Fault::Hang);
    let mut host = Host::start(&one_channel(&(hook.channel_toml() + "timeout = '1h'"))).await;
    let id = host.send(numbered(0)).await;
    hook.wait_for_refusals(1).await;
    host.restart().await;
    assert_told_once(&host, &hook, &[(0, id)].into()).await;
}

#[tokio::test]
async fn a_second_host_on_the_same_data_is_told_so() {
    let host = Host::start("").await;
    assert_has(host.site.run(&["serve"]).await.failure(), &["another Runbell is using"]);
    assert_eq!(host.post(EVENTS, numbered(0).to_string()).await.counts(), [1, 0]);
}

/// A host whose system calls are traced to the file `trace`, and tampered with as `injection` says.
async fn start_traced(config: &str, injection: &str) -> Option<Host> {
    // With -D the host is the child and strace ends with it. With -z each call is one line, written as it returns.
    let calls = "--trace=read,recvfrom,write,writev,sendto,pwrite64,fsync,fdatasync";
    let arguments = ["-D", "-f", "-y", "-z", "--seccomp-bpf", "-o", "trace", calls, injection];
    Some(Host::start_in(Site::new(config).under(needs::strace()?, &arguments)).await)
}

#[tokio::test]
async fn the_store_is_written_and_synced_between_each_request_and_its_200() {
    const REQUESTS: usize = 10;
    // A slow sync would be overtaken by an answer that did not wait for it.
    let Some(host) = start_traced("", "--inject=fdatasync:delay_enter=30ms").await else { return };
    for number in 0..REQUESTS {
        host.send(numbered(number)).await;
    }

    let steps = eventually("the trace of every answer", async || {
        let trace = host.site.read("trace");
        let mut steps: Vec<_> = trace.lines().filter_map(step).skip_while(|step| *step != "request").collect();
        steps.dedup();
        if trace.matches("HTTP/1.1 200").count() == REQUESTS { Ok(steps) } else { Err(trace) }
    })
    .await;
    for exchange in steps.split_inclusive(|step| *step == "200").take(REQUESTS) {
        assert!(exchange.starts_with(&["request"]) && exchange.ends_with(&["write", "sync", "200"]), "{steps:?}");
    }
}

fn step(call: &str) -> Option<&'static str> {
    let on_store = call.contains("/data/store/redo-");
    let steps = [
        ("request", call.contains("\"POST /api/v1/events")),
        ("write", on_store && call.contains("pwrite64(")),
        ("sync", on_store && call.contains("sync(")),
        ("200", call.contains("\"HTTP/1.1 200")),
    ];
    steps.into_iter().find_map(|(step, found)| found.then_some(step))
}

#[tokio::test]
async fn a_failed_sync_gets_a_503_and_the_host_recovers_by_itself() {
    const FAILING_SYNC: usize = 10;
    let hook = Mock::start(Service::Webhook).await;
    // Without a rule to notify, every sync after start-up is some request's.
    let config = channel("out", &hook.channel_toml()) + &rule("last", &["out"], "jobs = 'told'");
    let injection = format!("--inject=fdatasync:error=EIO:when={FAILING_SYNC}");
    let Some(host) = start_traced(&config, &injection).await else { return };
    let mut refusals = 0;
    for number in 0..FAILING_SYNC {
        eventually("the event to be taken", async || {
            let reply = host.post(EVENTS, numbered(number).to_string()).await;
            refusals += usize::from(reply.status != 200);
            if reply.status == 200 { Ok(()) } else { Err(reply.problem(503)) }
        })
        .await;
    }
    assert!(refusals > 0, "the failed sync went unnoticed");
    assert_eq!(host.list(EVENTS).await.len(), FAILING_SYNC);
    assert_eq!(only(&host.settle(failure("told", "disk full")).await["deliveries"])["state"], "sent");
}
