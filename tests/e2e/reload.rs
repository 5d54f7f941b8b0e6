//! Replacing the configuration of a running host.

use std::collections::HashSet;

use runbell_mocks::{Answer, Fault, Mechanism, Mock, Service, SmtpMock, SmtpOptions, URL_TOKEN};
use rustix::process::Signal;
use serde_json::json;

use crate::harness::*;

/// Everything in it differs by the mock and the word.
fn edition(mock: &Mock, word: &str) -> String {
    one_rule(mock, &format!("title = '{word}'\nconditions = {{ plugin = 'mine' }}"))
        + &format!("[tokens.root]\nsecret = '{word}'\nscopes = 'admin'\n[plugins.mine]\npath = 'mine.wasm'")
}

#[tokio::test]
async fn each_way_to_reload_swaps_rules_channels_tokens_and_plugins_at_once() {
    for way in ["signal", "api", "command"] {
        let (old, new) = (Mock::start(Service::Webhook).await, Mock::start(Service::Lark).await);
        let site = Site::new(&edition(&old, "before"));
        std::fs::copy(guest("unruly"), site.path("mine.wasm")).unwrap();
        let mut host = Host::start_in(site).await;
        let event = |job| json!({"job": job, "kind": "failed", "labels": {"wait": 0}});

        // None of this counts until the reload.
        std::fs::copy(guest("gate"), host.site.path("mine.wasm")).unwrap();
        host.site.configure(&edition(&new, "after").replace("'mine' }", "'mine', settings.label = 'wait' }"));
        assert_has(last_reason(&host.with_token("before").settle(event("a")).await), &["why not"]);
        match way {
            "signal" => host.process.signal(Signal::HUP),
            "api" => assert_eq!(host.with_token("before").post(RELOAD, "").await.ok()["reloaded"], true),
            _ => {
                assert_has(host.run(&["reload"]).await.failure(), &["give the old one with --token", "SIGHUP"]);
                assert_eq!(host.run(&["reload", "--token", "before"]).await.success(), "reloaded\n");
            }
        }
        host.process.logged("the configuration was reloaded").await;

        host.with_token("before").get(EVENTS).await.problem(401);
        assert_has(last_reason(&host.with_token("after").settle(event("b")).await), &["it need not wait"]);
        assert_eq!(titles(&old), ["before"]);
        let [post] = new.posts().try_into().unwrap();
        assert_has(post.text, &["after"]);
    }
}

#[tokio::test]
async fn waiting_messages_go_with_repaired_credentials() {
    let robot = Mock::start(Service::Lark).await;
    let smtp = SmtpMock::start(SmtpOptions { auth: &[Mechanism::Plain], ..SmtpOptions::default() }).await;
    let patient = format!("rate = '1000/1s'\n{}", quick_retries(2000));
    robot.lift_rate_limit();
    let config = channel("room", &(robot.channel_toml() + &patient))
        + &channel("mail", &(smtp.channel_toml() + &patient))
        + &rule("all", &["room", "mail"], "to = 'ana@example.test'");
    let site =
        Site::new(&config.replace(robot.secret().unwrap(), "${file:key}").replace(SmtpMock::PASSWORD, "mistyped"));
    site.write("key", "mistyped");
    let host = Host::start_in(site).await;
    let id = host.send(failure("etl", "disk full")).await;
    host.attempted(&id).await;

    host.site.write("key", robot.secret().unwrap());
    host.reload_with(&config.replace(robot.secret().unwrap(), "${file:key}")).await;
    for delivery in items(&host.settled(&id).await["deliveries"]) {
        assert_eq!((outcomes(delivery)[0], text(&delivery["state"])), ("misconfigured", "sent"));
    }
    assert_eq!([robot.posts().len(), smtp.mails().len()], [1, 1]);
}

#[tokio::test]
async fn a_bad_file_leaves_the_old_one_running_and_says_why_without_secrets() {
    let (mut host, hook) = Host::with_rule("").await;
    let (sound, secret) = (one_rule(&hook, "title = 'new'"), hook.secret().unwrap());
    for (job, config, words) in [
        ("a", sound.clone() + "on = 'faild'", ["runbell.toml:10", "did you mean `failed`?"]),
        ("b", sound.replace(&format!("{secret}\""), secret), ["runbell.toml:4", "not valid TOML"]),
        ("c", sound.replace("http://", "http:// "), ["runbell.toml:3", "`url`"]),
        ("d", sound.clone() + "[plugins.gone]\npath = 'gone.wasm'", ["runbell.toml:11", "gone.wasm"]),
    ] {
        host.site.configure(&config);
        host.process.signal(Signal::HUP);
        let logged = host.process.logged(words[0]).await;
        let answered = host.post(RELOAD, "").await.problem(400);
        let printed = host.run(&["reload", "--token", &host.token]).await.failure();
        for said in [logged, answered, printed] {
            assert_has(&said, &[words[0], words[1], "old configuration keeps running"]);
            assert_lacks(&said, &[secret, URL_TOKEN]);
        }
        host.settle(failure(job, "disk full")).await;
    }
    assert_eq!(titles(&hook), ["a failed", "b failed", "c failed", "d failed"]);

    host.reload_with(&sound).await;
    host.settle(failure("e", "disk full")).await;
    assert_eq!(titles(&hook).last().unwrap(), "new");
}

#[tokio::test]
async fn reloading_takes_the_admin_scope_and_names_what_needs_a_restart() {
    let host = Host::start(&token_for_each_scope()).await;
    host.with_token("").post(RELOAD, "").await.problem(401);
    host.with_token("operate").post(RELOAD, "").await.problem(403);
    host.site.configure(&(token_for_each_scope() + "[server]\ndata_dir = 'elsewhere'"));
    assert_has(host.run(&["reload"]).await.success(), &["data_dir needs a restart"]);
    let answer = json_lines(&host.run(&["reload", "--json"]).await.success());
    assert_eq!(answer, json!([{"reloaded": true, "needs_restart": ["data_dir"]}]));
    assert!(!host.site.path("elsewhere").exists());
}

#[tokio::test]
async fn throttles_silences_and_owed_recoveries_survive() {
    let (host, hook) = Host::with_rule("throttle = '1h'").await;
    host.silence("quiet", "2h").await;
    host.settle(failure("etl", "first")).await;
    // The rule changes its place in the file, too.
    host.reload_with(&(rule("new", &["out"], "jobs = 'other'") + &one_rule(&hook, "throttle = '1h'"))).await;
    assert_eq!(codes(&host.settle(failure("etl", "second")).await), ["throttled"]);
    assert_eq!(codes(&host.settle(failure("quiet", "first")).await), ["silenced"]);
    host.settle(json!({"job": "etl", "kind": "succeeded"})).await;
    assert_eq!(titles(&hook), ["etl failed", "etl recovered"]);
}

#[tokio::test]
async fn messages_for_a_removed_channel_stay_visible_as_failed() {
    for by_restart in [false, true] {
        let (mut host, hook) = Host::with_rule("").await;
        hook.fail_always(Answer::new(503, "busy"));
        let ids = [host.send(failure("etl", "tried")).await, host.send(failure("etl", "waiting behind it")).await];
        host.attempted(&ids[0]).await;
        if by_restart {
            host.site.configure("");
            host.restart().await;
        } else {
            host.reload_with("").await;
        }
        for id in &ids {
            assert_has(
                answers(only(&host.settled(id).await["deliveries"])),
                &["\"out\" is no longer in the configuration"],
            );
        }

        hook.recover();
        host.reload_with(&one_rule(&hook, "")).await;
        host.settle(json!({"job": "etl", "kind": "succeeded"})).await;
        assert_eq!(titles(&hook), ["etl recovered"]);
        assert_eq!(host.list("/api/v1/deliveries?state=failed").await.len(), 2);
    }
}

#[tokio::test]
async fn a_request_under_way_is_finished_and_not_repeated() {
    let new = Mock::start(Service::Webhook).await;
    for config in [one_rule(&new, ""), String::new()] {
        let (host, old) = Host::with_rule("").await;
        old.fail_next(Fault::AcceptThenAnswerAfter(std::time::Duration::from_secs(2)));
        let id = host.send(failure("etl", "disk full")).await;
        old.wait_for(1).await;
        host.reload_with(&config).await;
        assert_eq!(outcomes(only(&host.settled(&id).await["deliveries"])), ["sent"]);
        assert_eq!([old.requests().len(), new.requests().len()], [1, 0]);
    }
}

#[tokio::test]
async fn reloading_under_load_loses_and_repeats_nothing() {
    const RELOADS: usize = 10;
    let hooks = [Mock::start(Service::Webhook).await, Mock::start(Service::Webhook).await];
    let host = Host::start(&one_rule(&hooks[0], "")).await;
    let is_done = std::cell::Cell::new(false);
    let keep_sending = async |sender: usize| {
        let mut ids = Vec::new();
        while !is_done.get() {
            ids.push(host.send(failure(&format!("job-{sender}"), &format!("error {}", ids.len()))).await);
        }
        ids
    };
    let keep_reloading = async {
        for hook in hooks.iter().cycle().skip(1).take(RELOADS) {
            host.reload_with(&one_rule(hook, "")).await;
            hook.wait_for(hook.posts().len() + 10).await;
        }
        is_done.set(true);
    };
    let (a, b, c, ()) = tokio::join!(keep_sending(0), keep_sending(1), keep_sending(2), keep_reloading);

    let mut deliveries = HashSet::new();
    for id in [a, b, c].concat() {
        deliveries.insert(text(&only(&host.settled(&id).await["deliveries"])["id"]).to_owned());
    }
    let arrived: Vec<_> =
        hooks.iter().flat_map(Mock::posts).map(|post| delivery_id(&post.request).to_owned()).collect();
    assert_eq!(arrived.len(), deliveries.len());
    assert_eq!(HashSet::from_iter(arrived), deliveries);
}
