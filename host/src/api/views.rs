//! The JSON that users read.

use std::sync::Arc;

use runbell_engine::{Decision, Event};
use runbell_store::{Attempt, Delivery, Fate, Reader, State, StoredEvent};
use serde::{Serialize, Serializer};

#[derive(Serialize)]
pub(super) struct List<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

#[derive(Serialize)]
pub(super) struct EventView {
    id: String,
    received_at: String,
    #[serde(serialize_with = "as_posted")]
    event: Arc<Event>,
    decided: bool,
    decisions: Vec<DecisionView>,
    deliveries: Vec<DeliveryView>,
}

#[derive(Serialize)]
struct DecisionView {
    rule: Arc<str>,
    outcome: &'static str,
    reason: String,
    code: &'static str,
    time: String,
}

#[derive(Serialize)]
pub(super) struct DeliveryView {
    id: String,
    channel: Arc<str>,
    recipient: Option<String>,
    state: State,
    event: String,
    job: String,
    rule: Arc<str>,
    title: String,
    created_at: String,
    next_attempt_at: Option<String>,
    attempts: Vec<AttemptView>,
}

#[derive(Serialize)]
struct AttemptView {
    time: String,
    outcome: Fate,
    answer: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    request: Option<String>,
}

fn as_posted<S: Serializer>(event: &Event, serializer: S) -> Result<S::Ok, S::Error> {
    event.as_json().serialize(serializer)
}

impl EventView {
    pub fn new(stored: StoredEvent, store: &dyn Reader) -> runbell_store::Result<Self> {
        let decided = stored.ruling.is_some();
        let (decisions, deliveries) =
            stored.ruling.map(|ruling| (ruling.decisions, ruling.deliveries)).unwrap_or_default();
        let deliveries = deliveries.into_iter().filter_map(|id| store.delivery(id).transpose());
        Ok(Self {
            id: stored.id.to_string(),
            received_at: stored.received_at.to_string(),
            event: stored.event,
            decided,
            decisions: decisions.into_iter().map(DecisionView::from).collect(),
            deliveries: deliveries.map(|delivery| delivery.map(DeliveryView::from)).collect::<Result<_, _>>()?,
        })
    }
}

impl From<Decision> for DecisionView {
    fn from(decision: Decision) -> Self {
        Self {
            outcome: decision.reason.outcome().name(),
            reason: decision.to_string(),
            code: decision.reason.code(),
            time: decision.at.to_string(),
            rule: decision.rule,
        }
    }
}

impl From<Delivery> for DeliveryView {
    fn from(delivery: Delivery) -> Self {
        let (notification, target) = (&delivery.parcel.notification, delivery.parcel.target());
        let attempt = |Attempt { time, fate, answer, request, .. }| AttemptView {
            time: time.to_string(),
            outcome: fate,
            answer,
            request,
        };
        Self {
            id: delivery.id.to_string(),
            channel: target.channel.clone(),
            recipient: target.addressee.address().map(str::to_owned),
            state: delivery.state,
            event: notification.about[0].to_string(),
            job: notification.event.job.clone(),
            rule: notification.rule.clone(),
            title: notification.message.title.clone(),
            created_at: notification.decided_at.to_string(),
            next_attempt_at: (delivery.state == State::Pending).then(|| delivery.progress.due.to_string()),
            attempts: delivery.attempts.into_iter().map(attempt).collect(),
        }
    }
}
