//! What a host really sent, against what another configuration would have.

use std::collections::BTreeMap;
use std::time::Duration;

use runbell_engine::event::read_events;
use runbell_engine::{Event, JobBook, Kind, Moment};
use serde_json::{Value, json};

use crate::access::Scope;
use crate::clock;
use crate::commands::client::{Client, Connection};
use crate::commands::report::{items, line, text};
use crate::commands::{Result, block_on, say};
use crate::config::Config;
use crate::config::read::values::parse_duration;
use crate::simulation::Simulation;
use crate::text::count;

/// A channel, and on one that reaches people apart, an address.
type Reader = (String, Option<String>);

#[derive(Default)]
struct Past {
    /// Newest first, each with its arrival.
    events: Vec<(Event, Moment)>,
    /// From when the host is known to have been watching. No run is missed before that.
    start: Option<Moment>,
    /// Each reader's messages then, and in the replay.
    heard: BTreeMap<Reader, [usize; 2]>,
    /// Events that a silence, an acknowledgement or a switch had a say in. The replay has none of those.
    steered: usize,
}

pub(super) fn compare(config: Config, connection: &Connection, span: Duration, as_json: bool) -> Result {
    let (client, now) = (connection.open(Scope::Read)?, clock::now());
    let Past { events, start, mut heard, steered } = block_on(fetch(&client, now - span, &config.policy.jobs))?;

    let start = start.unwrap_or(now);
    let (mut simulation, replayed) = (Simulation::new(config.policy, config.rule_plugins, start), events.len());
    let mut tally = |simulation: &mut Simulation| {
        let sent = simulation.take_effects().notifications.into_iter().filter(|sent| !sent.is_about_runbell());
        for target in sent.flat_map(|sent| sent.targets) {
            heard
                .entry((target.channel.to_string(), target.addressee.address().map(str::to_lowercase)))
                .or_default()[1] += 1;
        }
    };
    for (event, arrival) in events.into_iter().rev() {
        simulation.receive(event, arrival);
        tally(&mut simulation);
    }
    simulation.advance_to(now);
    tally(&mut simulation);

    if as_json {
        for ((channel, recipient), [before, after]) in heard {
            say(json!({"channel": channel, "recipient": recipient, "before": before, "after": after}));
        }
        return Ok(());
    }
    say(format!("Replayed {} since {}.\n", count(replayed, "event"), now - span));
    say(if heard.is_empty() {
        "Nobody heard anything, and nobody would have."
    } else {
        "  heard  would hear  change      who"
    });
    for ((channel, recipient), [before, after]) in heard {
        let change = match after.cmp(&before) {
            std::cmp::Ordering::Greater => format!("{} more", after - before),
            std::cmp::Ordering::Less => format!("{} less", before - after),
            std::cmp::Ordering::Equal => "the same".into(),
        };
        let who = recipient.map_or_else(|| channel.clone(), |recipient| format!("{recipient} on {channel}"));
        say(format!("{before:>7}  {after:>10}  {change:<10}  {}", line(&who)));
    }
    if steered > 0 {
        say(format!(
            "\nOperators' silences, acknowledgements and switches affected {} at the time. The replay has none.",
            count(steered, "event")
        ));
    }
    Ok(())
}

async fn fetch(client: &Client, since: Moment, jobs: &JobBook) -> Result<Past> {
    let (mut past, mut cursor, mut deliveries) = (Past::default(), String::new(), foldhash::HashSet::default());
    loop {
        let page = client.get(&format!("events?limit=1000&cursor={cursor}")).await?;
        for stored in items(&page["items"]) {
            let unreadable = || format!("cannot read the host's event {}", text(&stored["id"]));
            let arrival =
                Moment::parse(text(&stored["received_at"]), || jobs.server_zone()).map_err(|_| unreadable())?;
            if arrival < since {
                return Ok(past);
            }
            let kind = Kind::any(text(&stored["event"]["kind"])).map_err(|_| unreadable())?;
            // Channel tests and alerts are about the host and not its jobs, so neither side counts them.
            if kind.is_own() {
                continue;
            }
            // The replay raises its own alarms.
            let mut watching = arrival;
            if kind.is_raised() {
                watching = watched_since(&stored["event"]["data"], jobs).unwrap_or(arrival);
            } else {
                past.events.push((read(stored, jobs, arrival).ok_or_else(unreadable)?, arrival));
            }
            past.start = past.start.into_iter().chain([watching]).min();
            past.steered += usize::from(
                items(&stored["decisions"])
                    .any(|made| ["silenced", "acknowledged", "switched_off"].contains(&text(&made["code"]))),
            );
            // A digest is among the deliveries of each of its events.
            for delivery in
                items(&stored["deliveries"]).filter(|delivery| deliveries.insert(text(&delivery["id"]).to_owned()))
            {
                past.heard
                    .entry((text(&delivery["channel"]).into(), delivery["recipient"].as_str().map(str::to_lowercase)))
                    .or_default()[0] += 1;
            }
        }
        let Some(next) = page["next"].as_str() else { return Ok(past) };
        cursor = next.to_owned();
    }
}

/// The latest start from which a replay would raise this alarm about a schedule or a deadline too.
fn watched_since(alarm: &Value, jobs: &JobBook) -> Option<Moment> {
    let expected = alarm["expected_at"].as_str().or(alarm["deadline"].as_str())?;
    let period = text(&alarm["schedule"]).strip_prefix("every ").and_then(parse_duration);
    Some(Moment::parse(expected, || jobs.server_zone()).ok()? - period.unwrap_or(Duration::from_millis(1)))
}

fn read(stored: &Value, jobs: &JobBook, arrival: Moment) -> Option<Event> {
    read_events(&stored["event"].to_string(), 1).ok()?.pop()?.settle(jobs, arrival).ok()
}
