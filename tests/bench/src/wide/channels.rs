//! From a failure's request until its destination has taken the message.

use std::collections::BTreeSet;
use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use runbell_mocks::servers::{Mailpit, PASSWORD, USER};
use runbell_mocks::{Mock, Service};
use serde_json::{Value, json};

use super::cases::Figures;
use super::figure::Figure;
use super::made;
use super::site::{BY_TICKET, FAILURES_RULE, Site, batches, timed};
use crate::server::{LOG_FILE, Server};
use crate::sink::Manner;
use crate::workload::Unit;
use crate::{http, load};

const JOBS: usize = 1000;
const USUAL_ERROR_BYTES: usize = 2000;
/// There is a message with an error of the greatest length for this many usual ones.
const USUAL_PER_LONG: usize = 10;
const ANA: &str = "to = 'user:ana'\n[users.ana]\nemail = 'ana@example.test'\nphone = '+8613800000000'\n\
    ids = { slack = 'U123', lark = 'ou_1', teams = 'ana@example.test' }\n";

/// A channel's settings, and the status and body with which its service takes a message.
pub struct Posted(&'static str, &'static str, &'static str);

const OK: &str = "200 OK";
pub const DINGTALK: Posted = Posted("type = 'dingtalk'\nsecret = 'SEC5f3a9c1e7b'", OK, r#"{"errcode":0}"#);
pub const LARK: Posted = Posted("type = 'lark'\nsecret = '5f3a9c1e7b'", OK, r#"{"code":0}"#);
pub const WECOM: Posted = Posted("type = 'wecom'", OK, r#"{"errcode":0}"#);
pub const TEAMS: Posted = Posted("type = 'teams'", "202 Accepted", "");
pub const SLACK: Posted = Posted("type = 'slack'", OK, "ok");
pub const WEBHOOK: Posted = Posted("type = 'webhook'\nsecret = 'whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYX'", OK, "");
pub const SLACK_BOT: Posted = Posted(
    "type = 'slack'\ntoken = 'xoxb-5f3a9c1e7b'\nchannel = 'C0001'",
    OK,
    r#"{"ok":true,"ts":"1740000000.000100"}"#,
);
pub const OWN_BODY: Posted = Posted(
    "type = 'webhook'\nbody = { key = '{{ job }}/{{ run }}', alert = { summary = '{{ title }}', error = '{{ message }}', \
     labels = '{{ labels | tojson }}' } }",
    OK,
    "",
);
pub const TWILIO: Posted = Posted(
    "type = 'twilio'\naccount_sid = 'AC00000000000000000000000000000001'\nauth_token = '5f3a9c1e7b'\n\
     from = '+15550100000'\nsegments = 3",
    "201 Created",
    r#"{"sid":"SM1","status":"queued"}"#,
);
pub const ALIYUN: Posted = Posted(
    "type = 'aliyun-sms'\naccess_key_id = 'LTAI5f3a'\naccess_key_secret = '5f3a9c1e7b'\nsign_name = '数据平台'\n\
     template_code = 'SMS_1'\nparams = { job = '{{ job }}', run = '{{ run }}', error = '{{ message }}' }",
    OK,
    r#"{"Code":"OK"}"#,
);

fn failures(site: &mut Site<'_>, count: usize, bytes: impl Fn(&mut fastrand::Rng) -> usize) -> Vec<Vec<u8>> {
    let failure = |_| {
        let (job, bytes) = (made::job(site.made.random.usize(..JOBS)), bytes(&mut site.made.random));
        site.made.failure(&job, bytes)
    };
    batches(site.address, (0..count).map(failure))
}

fn usual_failures(site: &mut Site<'_>) -> Vec<Vec<u8>> {
    failures(site, site.size, |random| random.usize(..USUAL_ERROR_BYTES))
}

/// Failures with usual errors, and fewer with the longest.
fn both_lengths(site: &mut Site<'_>) -> [(&'static str, usize, Vec<Vec<u8>>); 2] {
    let long = site.size / USUAL_PER_LONG;
    [
        ("sent", site.size, usual_failures(site)),
        ("a tenth, with 64 KiB errors", long, failures(site, long, |_| 64 << 10)),
    ]
}

async fn sent(site: &Site<'_>, loads: [(&'static str, usize, Vec<Vec<u8>>); 2]) -> Figures {
    let (mut figures, mut so_far) = (Vec::new(), 0);
    for (what, count, requests) in loads {
        let started = site.send(requests).await?;
        so_far += count;
        site.until_sent(so_far).await?;
        figures.push(Figure::time(what, started.elapsed()).per(count));
    }
    Ok(figures)
}

pub async fn posted(site: &mut Site<'_>, &Posted(settings, status, body): &Posted) -> Figures {
    let channel = format!("[channels.out]\n{settings}\nurl = 'http://{}/'\nrate = []\n", site.sink_address);
    // WeCom mentions a phone number in a request of its own.
    let to = if settings == WECOM.0 { "" } else { ANA };
    let _server = site.serve(&(channel + FAILURES_RULE + to)).await?;
    let loads = both_lengths(site);
    let sink = site.open_sink(Manner { status, body, ..BY_TICKET })?;
    Ok(tokio::try_join!(sent(site, loads), sink.all_arrivals())?.0)
}

/// For a channel whose messages the caller then counts.
pub async fn through(site: &mut Site<'_>, settings: &str, rest: &str) -> Result<(Server, Vec<Figure>)> {
    let server = site.serve(&format!("[channels.out]\n{settings}\n{FAILURES_RULE}{rest}")).await?;
    let loads = both_lengths(site);
    Ok((server, sent(site, loads).await?))
}

/// The file must name every failure.
pub fn ensure_all_in(site: &Site<'_>, file: &str) -> Result<()> {
    let named = made::tickets(&fs::read_to_string(site.folder.join(file))?).collect::<BTreeSet<_>>().len();
    ensure!(named == site.made.failures, "{named} of {} are in {file}", site.made.failures);
    Ok(())
}

pub async fn log(site: &mut Site<'_>) -> Figures {
    let (_server, figures) = through(site, "type = 'log'", "").await?;
    ensure_all_in(site, LOG_FILE).map(|()| figures)
}

pub async fn inbox(site: &mut Site<'_>) -> Figures {
    let (_server, mut figures) = through(site, "type = 'inbox'", ANA).await?;
    figures.push(Figure::time("a page", site.slowest_page(&[("/api/v1/inbox?user=ana&unread=true", "load")]).await?));
    let (took, _) = timed(site.api("POST", "inbox/read?user=ana", &Value::Null)).await?;
    figures.push(Figure::time("marking all as read", took).per(site.made.failures));
    let left = site.api("GET", "inbox?user=ana", &Value::Null).await?["unread"].take();
    ensure!(left == 0, "{left} are unread");
    Ok(figures)
}

pub async fn mail(site: &mut Site<'_>) -> Figures {
    let mailpit = Mailpit::start().context("put mailpit on the PATH, or pass --skip mail")?;
    let channel = format!(
        "type = 'email'\nhost = '127.0.0.1'\nport = {}\nca_file = '{}'\nfrom = 'bell@example.test'\n\
         username = '{USER}'\npassword = '{PASSWORD}'",
        mailpit.port(),
        mailpit.ca_file().display()
    );
    let (_server, figures) = through(site, &channel, ANA).await?;
    let route = mailpit.api("messages?limit=1");
    let (address, path) = route.trim_start_matches("http://").split_once('/').context("no path")?;
    let inbox: Value = serde_json::from_str(&http::get(address.parse()?, &format!("/{path}")).await?)?;
    ensure!(inbox["total"] == site.made.failures, "the server has {} of {}", inbox["total"], site.made.failures);
    Ok(figures)
}

pub async fn slow(site: &mut Site<'_>) -> Figures {
    let _server = site.serve(&(site.webhook() + FAILURES_RULE)).await?;
    let requests = usual_failures(site);
    let sink = site.open_sink(Manner { delay: Some(Duration::from_millis(200)), ..BY_TICKET })?;
    let started = site.send(requests).await?;
    site.until_sent(site.size).await?;
    let took = started.elapsed();
    sink.all_arrivals().await.map(|_| vec![Figure::time("sent", took).per(site.size)])
}

pub async fn backlog(site: &mut Site<'_>) -> Figures {
    let server = site.serve(&(site.webhook() + FAILURES_RULE)).await?;
    let requests = failures(site, site.size, |random| random.usize(..600));
    let started = site.send(requests).await?;
    site.until("backlog", "", site.size).await?;
    let queued = started.elapsed();

    let (sink, started) = (site.open_sink(BY_TICKET)?, Instant::now());
    site.command(&["outbox", "retry", "--channel", "out"]).await?;
    sink.all_arrivals().await?;
    site.until_sent(site.size).await?;
    let drained = started.elapsed();
    sink.ensure_no_repeats().await?;
    Ok(vec![
        Figure::time("queued", queued).per(site.size),
        Figure::time("drained", drained).per(site.size),
        Figure::new("peak memory", server.peak_resident_bytes()?, Unit::Bytes),
    ])
}

/// The mocks refuse whatever comes faster than their services allow.
pub async fn storm(site: &mut Site<'_>) -> Figures {
    let (mut config, mut mocks) = (String::new(), Vec::new());
    for service in [Service::DingTalk, Service::Lark, Service::WeCom, Service::Teams, Service::Slack] {
        let (name, mock) = (service.channel_type(), Mock::start(service).await);
        config +=
            &format!("[channels.{name}]\n{}[[rules]]\nname = '{name}'\nchannels = '{name}'\n", mock.channel_toml());
        mocks.push((name, mock));
    }
    let _server = site.serve(&config).await?;
    let request = |_| {
        let job = format!("warehouse.finance.load-part-{}", site.made.ticket());
        let event = json!({"job": job, "kind": "failed", "env": "prod", "message": "db-1 refused the connection"});
        http::post(site.address, "/api/v1/events", &event.to_string())
    };
    let requests = (0..site.size).map(request).collect();
    let interval = Duration::from_secs(5) / (site.size * site.divisor) as u32;
    let started = load::send_all(site.address, requests, 1, Some(interval)).await?.started;

    let mut named_after = vec![None; mocks.len()];
    while named_after.iter().any(Option::is_none) {
        for ((name, mock), after) in mocks.iter().zip(&mut named_after).filter(|(_, after)| after.is_none()) {
            ensure!(mock.refusals().is_empty(), "{name} refused {:?}", mock.refusals());
            let text: String = mock.posts().into_iter().map(|post| post.text).collect();
            let is_whole = made::tickets(&text).collect::<BTreeSet<_>>().len() == site.size;
            *after = is_whole.then(|| Figure::time(name, started.elapsed()));
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(named_after.into_iter().flatten().collect())
}
