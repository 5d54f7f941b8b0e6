//! How each channel is doing, and testing one.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use runbell_delivery::Health;
use runbell_engine::policy::Channel;
use runbell_engine::{ChannelTest, EventId, Moment, Reason, Switch};
use runbell_store::{Backlog, Fate, Page, Reader, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::history::EventView;
use super::outbox::DeliveryView;
use super::{Caller, List, Problem, Result, Time, not_among, not_found};
use crate::access::Scope;
use crate::budget::Share;
use crate::{clock, config, loose_json};

/// Longer than a request may take by default, and shorter than the commands wait.
const TEST_PATIENCE: Duration = Duration::from_secs(45);
const TEST_POLL: Duration = Duration::from_millis(20);

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Channel")]
pub struct ChannelView {
    pub name: Arc<str>,
    pub r#type: Arc<str>,
    pub fallback: Option<Arc<str>>,
    pub status: ChannelStatus,
    /// The service's own words, unless it is healthy.
    pub answer: Option<String>,
    /// The answer to the last request, if that failed. It takes several to make a channel unhealthy.
    pub last_failure: Option<String>,
    pub unhealthy_since: Option<Time>,
    pub paused_until: Option<Time>,
    pub pending: u64,
    pub pending_since: Option<Time>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChannelStatus {
    Healthy,
    Throttled,
    Unhealthy,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TestRequest {
    /// Send it to those whom this job's rules tell on the channel.
    pub job: Option<String>,
    /// Users, mail addresses or phone numbers: one, or a list.
    #[schemars(extend("type" = ["array", "string", "null"], "items" = {"type": "string"}))]
    pub to: Option<Value>,
    pub author: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct TestVerdict {
    /// It has reached everyone.
    pub ok: bool,
    /// That of the attempt that went worst, or `pending`.
    #[serde(serialize_with = "or_pending")]
    #[schemars(with = "String")]
    pub outcome: Option<Fate>,
    pub answer: String,
    pub event: String,
    pub deliveries: Vec<DeliveryView>,
}

fn or_pending<S: serde::Serializer>(fate: &Option<Fate>, serializer: S) -> std::result::Result<S::Ok, S::Error> {
    match fate {
        Some(fate) => fate.serialize(serializer),
        None => State::Pending.serialize(serializer),
    }
}

impl Caller {
    pub async fn channels(&self) -> Result<List<ChannelView>> {
        self.need(Scope::Read)?;
        let policy = self.front.policy.clone();
        self.read(move |store| {
            let backlogs = store.backlogs()?;
            policy
                .channels
                .values()
                .map(|channel| Ok(view(channel, health(store, &channel.name)?, backlogs.get(&channel.name))))
                .collect()
        })
        .await
    }

    pub(super) fn channel_named(&self, name: &str) -> Result<&Channel> {
        let channels = &self.front.policy.channels;
        channels.get(name).ok_or_else(|| not_among("channel", name, channels.keys().map(|name| &**name)))
    }

    /// Only `admin` can have a command or a statement run.
    pub(super) fn may_use<'a>(&self, channels: impl IntoIterator<Item = &'a Channel>) -> Result<()> {
        if channels.into_iter().any(|channel| channel.acts) { self.need(Scope::Admin) } else { Ok(()) }
    }

    /// The test goes the way of any message, so that it is paced and recorded like one.
    pub async fn test_channel(&self, name: &str, TestRequest { job, to, author }: TestRequest) -> Result<TestVerdict> {
        self.need(Scope::Operate)?;
        let channel = self.channel_named(name)?;
        self.may_use([channel])?;
        if channel.acts && job.is_some() {
            return Err(Problem::bad_request(
                "this channel would really run for that job; test it without one, and it runs for the job \"runbell\"",
            ));
        }
        let mut test = ChannelTest {
            channel: name.to_owned(),
            author: self.token.author(author.as_deref()),
            ..ChannelTest::default()
        };
        let to = loose_json::list("to", to, |text| Ok::<_, String>(text.to_owned())).map_err(Problem::bad_request)?;
        for entry in to {
            let user = self.front.policy.people.named(entry.strip_prefix("user:").unwrap_or(&entry));
            match (user, config::recipient(&entry)) {
                (Some(user), _) => test.users.push(user.name.clone()),
                (None, Some(address)) => test.addresses.push(address),
                (None, None) => {
                    return Err(Problem::bad_request(format!(
                        "`to` has {entry:?}, which is not a user, a mail address or a phone number"
                    )));
                }
            }
        }
        self.send_test(test, job).await
    }

    /// The caller has checked the scopes.
    pub(super) async fn send_test(&self, test: ChannelTest, job: Option<String>) -> Result<TestVerdict> {
        let channel = self.channel_named(&test.channel)?;
        if !self.live.pipeline.look(|engine| engine.is_on(&Switch::Delivery)).await? {
            return Err(Problem::new(StatusCode::CONFLICT, "delivery is switched off, so nothing would be sent"));
        }

        let job = job.filter(|job| !job.trim().is_empty());
        let event = self.read(move |store| {
            let latest =
                job.as_deref().map(|job| store.events(Some(job), Page { before: None, limit: 1 })).transpose()?;
            Ok(test.into_event(job, latest.iter().flatten().next().map(|stored| &*stored.event), clock::now()))
        });
        let id = self.live.pipeline.submit(vec![event.await?], Share::default()).await?[0].id;
        self.await_verdict(id, &channel.name).await
    }

    async fn await_verdict(&self, id: EventId, channel: &Arc<str>) -> Result<TestVerdict> {
        let give_up_at = clock::now() + TEST_PATIENCE;
        loop {
            let channel = channel.clone();
            let look = self.read(move |store| {
                let record = EventView::new(store.event(id)?.ok_or_else(|| not_found("event"))?, store)?;
                Ok((record, health(store, &channel)?.throttled.filter(|(until, _)| *until > give_up_at)))
            });
            let (record, pause) = look.await?;
            if let Some(decision) = record.decisions.first().filter(|_| record.deliveries.is_empty()) {
                let why = match decision.made.reason {
                    Reason::Nobody => "there is nobody to send it to; give `to`, or a `job` whose rules name someone",
                    _ => &decision.reason,
                };
                return Err(Problem::bad_request(format!("no test was sent: {why}")));
            }
            let is_settled = record.deliveries.iter().all(|delivery| delivery.state != State::Pending);
            if record.decided && (is_settled || pause.is_some()) || clock::now() > give_up_at {
                return Ok(verdict(record, pause));
            }
            tokio::time::sleep(TEST_POLL).await;
        }
    }
}

fn verdict(EventView { id, deliveries, .. }: EventView, pause: Option<(Moment, String)>) -> TestVerdict {
    let unsent = deliveries.iter().find(|delivery| delivery.state != State::Sent);
    let last = unsent
        .or(deliveries.first())
        .filter(|worst| worst.state != State::Pending)
        .and_then(|worst| worst.attempts.last());
    let answer = match (last, pause) {
        (Some(attempt), _) => attempt.answer.clone(),
        (None, Some((until, answer))) => format!("the test waits until {until}, as the service has asked: {answer}"),
        (None, None) => "the test is still waiting for its turn or its answer".into(),
    };
    TestVerdict {
        ok: last.is_some() && unsent.is_none(),
        outcome: last.map(|attempt| attempt.outcome),
        answer,
        event: id,
        deliveries,
    }
}

fn health(store: &dyn Reader, channel: &str) -> runbell_store::Result<Health> {
    let mut health: Health = store.note(Health::folder(channel))?.unwrap_or_default();
    health.throttled.take_if(|(until, _)| *until <= clock::now());
    Ok(health)
}

fn view(channel: &Channel, health: Health, backlog: Option<&Backlog>) -> ChannelView {
    let trouble = health.trouble.as_ref().filter(|_| health.is_unhealthy());
    let (status, answer) = match (trouble, &health.throttled) {
        (Some(trouble), _) => (ChannelStatus::Unhealthy, Some(trouble.answer.clone())),
        (None, Some((_, answer))) => (ChannelStatus::Throttled, Some(answer.clone())),
        (None, None) => (ChannelStatus::Healthy, None),
    };
    ChannelView {
        name: channel.name.clone(),
        r#type: channel.service.clone(),
        fallback: channel.fallback.clone(),
        status,
        answer,
        last_failure: health.trouble.as_ref().map(|trouble| trouble.answer.clone()),
        unhealthy_since: trouble.map(|trouble| Time(trouble.since)),
        paused_until: health.throttled.as_ref().map(|(until, _)| Time(*until)),
        pending: backlog.map_or(0, |backlog| backlog.count),
        pending_since: backlog.map(|backlog| Time(backlog.since)),
    }
}
