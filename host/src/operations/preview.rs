//! What a rule that is being written would say about a past event, and sending that as a test.

use std::sync::Arc;

use axum::http::StatusCode;
use runbell_engine::policy::{QuietHours, Rule};
use runbell_engine::{Addressee, ChannelTest, Effects, Engine, Event, EventId, Notification, Policy};
use runbell_store::{Page, Reader, StoredEvent};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::channels::TestVerdict;
use super::history::DecisionView;
use super::inbox::MessageView;
use super::rules::named;
use super::{Caller, List, Problem, Result, given, not_found};
use crate::access::Scope;
use crate::clock;
use crate::config::Definition;
use crate::plugins::RulePlugins;

/// Of the latest events, so many are searched for one that the rule is about.
const SEARCHED: usize = 500;
const JOBS_SEARCHED: usize = 10;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(example = serde_json::json!({"rule": {"on": ["failed"], "channels": ["ops"]}}))]
pub struct PreviewRequest {
    /// The keys of a `[[rules]]` table.
    #[schemars(extend("$ref" = "#/components/schemas/RuleDefinition"))]
    pub rule: Definition,
    /// An event's id. By default, a recent event that the rule is about.
    pub event: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Preview {
    pub event: String,
    pub job: String,
    pub kind: String,
    /// What the rule would do if this were the job's first event. None if it does not cover the job.
    pub decision: Option<DecisionView>,
    /// Also where the rule would not send it.
    pub channels: Vec<ChannelPreview>,
}

#[derive(Serialize, JsonSchema)]
pub struct ChannelPreview {
    pub channel: Arc<str>,
    /// Who is reached, or in a room mentioned.
    pub to: Vec<String>,
    pub message: MessageView,
    /// As a dry run records them.
    pub requests: Vec<String>,
    /// Why there are none.
    pub problem: Option<String>,
}

struct Trial {
    event: StoredEvent,
    decision: Option<DecisionView>,
    notifications: Vec<Notification>,
}

impl Caller {
    pub async fn preview_rule(&self, request: PreviewRequest) -> Result<Preview> {
        let (Trial { event, decision, notifications }, front) = (self.try_rule(request).await?, self.front.clone());
        super::blocking(move || {
            let mut channels = Vec::new();
            for notification in &notifications {
                for targets in notification.targets_by_channel() {
                    let Some(channel) = front.channels.iter().find(|channel| channel.name == targets[0].channel) else {
                        continue;
                    };
                    let requests = runbell_delivery::preview(channel, notification, clock::now());
                    channels.push(ChannelPreview {
                        channel: channel.name.clone(),
                        to: targets.iter().flat_map(|target| target.addressee.names()).collect(),
                        message: notification.message.clone().into(),
                        problem: requests.as_ref().err().cloned(),
                        requests: requests.unwrap_or_default(),
                    });
                }
            }
            Ok(Preview {
                event: event.id.to_string(),
                job: event.event.job.clone(),
                kind: event.event.kind.to_string(),
                decision,
                channels,
            })
        })
        .await
    }

    /// Sends the preview, marked as a test, and gives a verdict for each channel. No command or statement runs.
    pub async fn test_rule(&self, request: PreviewRequest) -> Result<List<TestVerdict>> {
        let mut verdicts = Vec::new();
        for notification in self.try_rule(request).await?.notifications {
            for targets in notification.targets_by_channel() {
                if !self.channel_named(&targets[0].channel)?.acts {
                    let test = ChannelTest {
                        channel: targets[0].channel.to_string(),
                        author: self.token.author(None),
                        addresses: Addressee::together(targets.iter().map(|target| &target.addressee)).0,
                        message: Some(notification.message.clone()),
                        ..ChannelTest::default()
                    };
                    verdicts.push(self.send_test(test, None).await?);
                }
            }
        }
        if verdicts.is_empty() {
            return Err(Problem::bad_request(
                "no test was sent: the rule reaches nobody, and a test runs no command or statement",
            ));
        }
        Ok(verdicts.into_iter().collect())
    }

    async fn try_rule(&self, PreviewRequest { mut rule, event }: PreviewRequest) -> Result<Trial> {
        self.need(Scope::Operate)?;
        // It shows what a past event said.
        self.need(Scope::Read)?;
        let name =
            rule.remove("name").and_then(|name| name.as_str().map(str::to_owned)).filter(|name| !name.is_empty());
        let (rule, mut plugins) = self.compile(named(name.as_deref().unwrap_or("preview"), rule)?).await?;
        self.may_use(rule.channels())?;
        let (id, file) = (
            given(&event).map(|id| EventId::parse(id).ok_or_else(|| not_found("event"))).transpose()?,
            self.front.policy.clone(),
        );
        self.read(move |store| {
            let policy = Policy {
                switched_off: Default::default(),
                ..file.with_rules(vec![Rule { enabled: true, ..rule.clone() }])
            };
            let event = match id {
                Some(id) => store.event(id)?.ok_or_else(|| not_found("event"))?,
                None => recent_event(store, &policy)?,
            };
            let eager = Policy { switched_off: Default::default(), ..file.with_rules(vec![eager(rule, &event.event)]) };
            let decisions = decide(policy, &event, &mut plugins).decisions;
            let decision = decisions.into_iter().next_back().map(|(_, decision)| decision.into());
            Ok(Trial { decision, notifications: decide(eager, &event, &mut plugins).notifications, event })
        })
        .await
    }
}

fn decide(policy: Policy, event: &StoredEvent, plugins: &mut RulePlugins) -> Effects {
    let mut engine = Engine::new(policy.into(), [], event.received_at);
    engine.decide(event.id, event.event.clone(), event.received_at, plugins);
    engine.take().0
}

/// The rule, with nothing that would keep it from telling of this event at once.
fn eager(rule: Rule, event: &Event) -> Rule {
    let (jobs, groups, workflows, envs, conditions) = Default::default();
    Rule {
        enabled: true,
        jobs,
        groups,
        workflows,
        envs,
        conditions,
        level: None,
        on: vec![event.kind.clone()],
        each_attempt: true,
        skip_manual: false,
        streak: 1,
        dirty_summary: false,
        quiet: QuietHours::default(),
        digest: None,
        ..rule
    }
}

/// The latest that the policy's one rule is about, or failing that the latest of a job it covers, or any.
fn recent_event(store: &dyn Reader, policy: &Policy) -> Result<StoredEvent> {
    let (rule, page) = (&policy.rules.all()[0], |limit| Page { before: None, limit });
    let mut events = store.events(None, page(SEARCHED))?;
    for job in rule.jobs.iter().filter(|pattern| pattern.is_name()).take(JOBS_SEARCHED) {
        events.extend(store.events(Some(job.text()), page(SEARCHED / JOBS_SEARCHED))?);
    }
    let fitness = |stored: &StoredEvent| {
        let Event { job, group, workflow, kind, .. } = &*stored.event;
        let is_covered =
            policy.rules.covering(job, group.as_deref(), workflow.as_deref(), &policy.jobs).next().is_some();
        (is_covered, kind.is_in(&rule.on), stored.id)
    };
    let found = events.into_iter().filter(|stored| !stored.event.kind.is_own()).max_by_key(fitness);
    found.ok_or_else(|| Problem::new(StatusCode::CONFLICT, "there is no past event to try the rule on; send one first"))
}
