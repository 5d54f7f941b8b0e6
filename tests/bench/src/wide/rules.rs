//! Many rules and silences, each about a job of its own.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::cases::Figures;
use super::figure::Figure;
use super::made;
use super::site::{BY_TICKET, FAILURES_RULE, Site, batches, timed, typical};
use crate::workload::Unit;

/// These pass through at either size, so their cost should not grow.
const RUNS: usize = 20_000;
const IDLE: Duration = Duration::from_secs(3);

/// In the shapes that people write. It matches `made::job(index)` and no other.
fn glob(index: usize) -> String {
    let job = made::job(index);
    let (team, _) = job.split_once('.').unwrap_or_default();
    match index % 5 {
        0 => format!("*.load{index}"),
        1 => format!("{team}.*.load{index}"),
        2 => format!("{{{team},legacy}}.*_*.load{index}"),
        3 => format!("[a-z]*.load{index}"),
        _ => format!("{team}?*.lo?d{index}"),
    }
}

fn rule(index: usize) -> Value {
    json!({
        "name": format!("rule-{index}"), "jobs": glob(index), "envs": "pr*d", "on": "failed", "channels": "out",
        "when": format!("labels.team == 'data' and 'muted{index}' not in message"),
        "title": format!("[{index}] {{{{ job }}}} failed in %env%"),
    })
}

/// JSON's strings are TOML's too.
fn rule_tables(count: usize) -> String {
    let table = |rule: Value| {
        let keys = rule.as_object().into_iter().flatten().map(|(key, value)| format!("{key} = {value}\n"));
        format!("[[rules]]\n{}", keys.collect::<String>())
    };
    (0..count).map(rule).map(table).collect()
}

pub async fn idle(site: &mut Site<'_>) -> Figures {
    let others = format!(
        "[channels.chat]\ntype = 'slack'\nurl = 'http://{}/'\n\
         [channels.mail]\ntype = 'email'\nhost = '127.0.0.1'\nport = {}\nfrom = 'bell@example.test'\n",
        site.sink_address,
        site.sink_address.port()
    );
    site.configure(&(site.webhook() + &others + &rule_tables(site.size))).await?;
    let (ready, server) = timed(site.start()).await?;
    let span = IDLE / site.divisor as u32;
    tokio::time::sleep(span / 3).await;
    let (since, used_before) = (Instant::now(), server.processor_time()?);
    tokio::time::sleep(span).await;
    let share = (server.processor_time()? - used_before).div_duration_f64(since.elapsed());
    Ok(vec![
        Figure::time("ready", ready),
        Figure::new("memory", server.resident_bytes()?, Unit::Bytes).under(50e6),
        Figure::new("processor", share, Unit::Cores).under(0.01),
    ])
}

pub async fn in_file(site: &mut Site<'_>) -> Figures {
    let server = site.serve(&(site.webhook() + &rule_tables(site.size))).await?;
    let memory = server.resident_bytes()?;
    let check = site.time_command(&["check"], &format!("{} rules", site.size)).await?;
    let figures = vec![
        Figure::new("memory", memory, Unit::Bytes).per(site.size),
        Figure::time("check", check).per(site.size).under(1.0),
    ];
    Ok([figures, with_rules(site).await?].concat())
}

pub async fn stored(site: &mut Site<'_>) -> Figures {
    let _server = site.serve(&site.webhook()).await?;
    let started = Instant::now();
    for index in 0..site.size {
        site.api("PUT", &format!("rules/rule-{index}"), &rule(index)).await?;
    }
    let added = Figure::time("added one by one", started.elapsed()).per(site.size);
    Ok([vec![added], with_rules(site).await?].concat())
}

/// On a host that has the case's rules.
async fn with_rules(site: &mut Site<'_>) -> Figures {
    let runs = RUNS / site.divisor;
    let requests = batches(site.address, site.made.runs(runs, site.size));
    let took = site.flow(requests, 2 * runs).await?;
    let reload = site.time_command(&["reload"], "reloaded").await?;
    let change = change_a_rule(site).await?;
    let why = site.time_command(&["why", "--job", &made::job(site.size)], &format!("rule-{}:", site.size)).await?;
    let pages = [("/rules", "rule-"), ("/api/v1/rules", "rule-7"), ("/jobs", "load"), ("/", "load")];
    Ok(vec![
        Figure::time("40,000 events", took).per(2 * runs),
        Figure::time("reload", reload).per(site.size).under(1.0),
        change,
        Figure::time("why --job", why).per(site.size),
        Figure::time("slowest page", site.slowest_page(&pages).await?).per(site.size),
    ])
}

/// It stores the rule whose number is the case's size.
pub async fn change_a_rule(site: &Site<'_>) -> Result<Figure> {
    let (mut extra, mut edition) = (rule(site.size), 0);
    let route = format!("rules/rule-{}", site.size);
    let change = typical(async || {
        edition += 1;
        extra["description"] = edition.into();
        site.api("PUT", &route, &extra).await
    });
    Ok(Figure::time("changing a stored rule", change.await?))
}

pub async fn silences(site: &mut Site<'_>) -> Figures {
    let _server = site.serve(&(site.webhook() + FAILURES_RULE)).await?;
    let (started, mut ids) = (Instant::now(), Vec::new());
    for index in 0..site.size {
        let silence = json!({"jobs": [glob(index)], "envs": ["prod"], "for": "2h", "reason": site.made.word()});
        ids.push(site.api("POST", "silences", &silence).await?["id"].take());
    }
    let added = started.elapsed();

    // Each job fails once or more. Those of the first half are silenced.
    let runs = RUNS / site.divisor;
    let jobs = (0..runs).map(|number| number % (2 * site.size));
    let requests = batches(site.address, jobs.map(|index| site.made.failure(&made::job(index), 300)));
    let _sink = site.open_sink(BY_TICKET)?;
    let started = site.send(requests).await?;
    site.until_sent(runs / 2).await?;
    site.until("decisions_total", "silenced", runs / 2).await?;
    let took = started.elapsed();

    let mut ended = 0;
    let end = typical(async || {
        ended += 1;
        site.api("DELETE", &format!("silences/{}", ids[ended].as_str().context("no id")?), &Value::Null).await?;
        // Its job is still failing, so that is told now.
        site.until("decisions_total", "still_failing", ended).await
    });
    Ok(vec![
        Figure::time("added one by one", added).per(site.size),
        Figure::time("20,000 failures, half silenced", took).per(runs),
        Figure::time("ending one", end.await?),
    ])
}

/// One silence holds every job's failure, and its end gives one digest.
pub async fn released(site: &mut Site<'_>) -> Figures {
    let _server = site.serve(&format!("[channels.out]\ntype = 'log'\n{FAILURES_RULE}")).await?;
    let silence = site.api("POST", "silences", &json!({"jobs": ["*"], "for": "2h", "reason": "repair"})).await?;
    let requests = batches(site.address, (0..site.size).map(|index| site.made.failure(&made::job(index), 300)));
    site.send(requests).await?;
    site.until("decisions_total", "silenced", site.size).await?;
    let started = Instant::now();
    site.command(&["silence", "end", silence["id"].as_str().context("no id")?]).await?;
    site.until("decisions_total", "still_failing", site.size).await?;
    site.until_sent(1).await?;
    Ok(vec![Figure::time("told in one digest", started.elapsed()).per(site.size)])
}

pub async fn simulate(site: &mut Site<'_>) -> Figures {
    let watched = "[jobs.'*']\nrunning = { warn = '1h' }\n";
    let rules = rule_tables(50).replace("\"failed\"", "\"cancelled\"");
    site.configure(&(site.webhook() + watched + &rules + FAILURES_RULE + "when = \"env == 'prod'\"\n")).await?;
    let mut file = BufWriter::new(File::create(site.folder.join("events.jsonl"))?);
    for (number, mut event) in site.made.runs(site.size / 2, 1000).enumerate() {
        // Each run takes a minute, so thirty overlap.
        event["time"] = made::time(number + number % 2 * 60).into();
        writeln!(file, "{event}")?;
    }
    // Otherwise the kernel would be writing it out on the clock.
    file.into_inner()?.sync_all()?;
    let (took, printed) = timed(site.command(&["simulate", "--json", "events.jsonl"])).await?;
    let (told, lines) = (made::tickets(&printed).collect::<BTreeSet<_>>().len(), printed.lines().count());
    ensure!([told, lines] == [site.made.failures; 2], "{lines} lines tell of {told} of {}", site.made.failures);
    Ok(vec![Figure::time("simulate --json", took).per(site.size).under(10.0)])
}
