//! What came in, and what became of it.

use std::sync::Arc;

use runbell_engine::{Decision, Event, EventId, JobKey, Kind, Reason};
use runbell_store::{Page, Reader, StoredEvent};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use super::outbox::DeliveryView;
use super::{Caller, List, Paging, Problem, Result, Time, given, not_found};
use crate::access::Scope;

/// Only `job` has an index, so a request with another filter gives up after about this many events.
const MOST_SEARCHED: usize = 500;
const SEARCHED_AT_ONCE: usize = 250;
/// A search for one event mostly ends early, so its reads start small.
const GROWTH: usize = 8;

/// With `kind` or `env`, a page can be short or empty and still have a `next`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EventFilter {
    pub job: Option<String>,
    /// `failed` covers every kind of failure, as in a rule.
    pub kind: Option<String>,
    pub env: Option<String>,
    pub cursor: Option<String>,
    pub limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "EventRecord")]
pub struct EventView {
    pub id: String,
    pub received_at: Time,
    #[serde(serialize_with = "as_posted")]
    #[schemars(with = "serde_json::Map<String, serde_json::Value>", extend("$ref" = "#/components/schemas/Event"))]
    pub event: Arc<Event>,
    pub decided: bool,
    pub decisions: Vec<DecisionView>,
    pub deliveries: Vec<DeliveryView>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Decision")]
pub struct DecisionView {
    pub rule: Arc<str>,
    #[schemars(extend("enum" = ["notified", "deferred", "skipped"]))]
    pub outcome: &'static str,
    /// In plain words.
    pub reason: String,
    /// A stable name for the reason.
    pub code: &'static str,
    pub time: Time,
    /// For putting it in other words.
    #[serde(skip)]
    pub made: Decision,
}

/// Why a job is in trouble.
pub struct Cause {
    pub latest: EventView,
    /// Where that was held back as a repeat, the last event before it that had deliveries.
    pub repeated: Option<EventView>,
}

impl Caller {
    /// None if the search gives up first, or history has been trimmed.
    pub async fn cause(&self, key: JobKey) -> Result<Option<Cause>> {
        self.need(Scope::Read)?;
        self.read(move |store| {
            let last = |before, must_have_gone: bool| -> Result<Option<StoredEvent>> {
                let is_wanted = |StoredEvent { event, ruling, .. }: &StoredEvent| {
                    let has_gone = ruling.as_ref().is_some_and(|ruling| !ruling.deliveries.is_empty());
                    event.kind.is_trouble()
                        && event.env == key.env
                        && event.instance == key.instance
                        && (has_gone || !must_have_gone)
                };
                Ok(search(store, Some(&key.job), Page { before, limit: 1 }, is_wanted)?.0.pop())
            };
            let Some(latest) = last(None, false)? else { return Ok(None) };
            let (id, latest) = (latest.id, EventView::new(latest, store)?);
            let repeated = if latest.is_held_as_repeat() { last(Some(id), true)? } else { None };
            Ok(Some(Cause { latest, repeated: repeated.map(|stored| EventView::new(stored, store)).transpose()? }))
        })
        .await
    }

    pub async fn event(&self, id: &str) -> Result<EventView> {
        self.need(Scope::Read)?;
        let id = EventId::parse(id).ok_or_else(|| not_found("event"))?;
        self.read(move |store| Ok(EventView::new(store.event(id)?.ok_or_else(|| not_found("event"))?, store)?)).await
    }

    /// Newest first.
    pub async fn events(&self, EventFilter { job, kind, env, cursor, limit }: EventFilter) -> Result<List<EventView>> {
        self.need(Scope::Read)?;
        let page = Paging { cursor, limit }.page(EventId::parse)?;
        let kind = given(&kind).map(Kind::any).transpose().map_err(Problem::bad_request)?;
        self.read(move |store| {
            let is_wanted = |StoredEvent { event, .. }: &StoredEvent| {
                kind.as_ref().is_none_or(|kind| event.kind.is_in(std::slice::from_ref(kind)))
                    && given(&env).is_none_or(|env| event.env.as_deref() == Some(env))
            };
            let (found, stopped_at) = search(store, given(&job), page, is_wanted)?;
            let list = List::page(found, page.limit, |stored| stored.id, |stored| EventView::new(stored, store))?;
            Ok(List { next: list.next.or(stopped_at.map(|id| id.to_string())), ..list })
        })
        .await
    }
}

/// Also gives where it stopped, if it gave up before the page was full.
fn search(
    store: &dyn Reader,
    job: Option<&str>,
    wanted: Page<EventId>,
    is_wanted: impl Fn(&StoredEvent) -> bool,
) -> Result<(Vec<StoredEvent>, Option<EventId>)> {
    let (mut page, mut found, mut searched) = (wanted, Vec::new(), 0);
    while searched < MOST_SEARCHED {
        let events = store.events(job, page)?;
        let (is_last, before) = (events.len() < page.limit, events.last().map(|stored| stored.id));
        searched += events.len();
        found.extend(events.into_iter().filter(|stored| is_wanted(stored)).take(wanted.limit - found.len()));
        if is_last || found.len() == wanted.limit {
            return Ok((found, None));
        }
        page = Page { before, limit: (page.limit * GROWTH).min(SEARCHED_AT_ONCE) };
    }
    Ok((found, page.before))
}

fn as_posted<S: Serializer>(event: &Event, serializer: S) -> std::result::Result<S::Ok, S::Error> {
    event.as_json().serialize(serializer)
}

impl EventView {
    pub fn is_held_as_repeat(&self) -> bool {
        let is_repeat = |reason: &Reason| matches!(reason, Reason::RepeatTooSoon(_) | Reason::SameWords(_));
        self.deliveries.is_empty() && self.decisions.iter().any(|decision| is_repeat(&decision.made.reason))
    }

    pub(super) fn new(stored: StoredEvent, store: &dyn Reader) -> runbell_store::Result<Self> {
        let decided = stored.ruling.is_some();
        let (decisions, deliveries) =
            stored.ruling.map(|ruling| (ruling.decisions, ruling.deliveries)).unwrap_or_default();
        let deliveries = deliveries.into_iter().filter_map(|id| store.delivery(id).transpose());
        Ok(Self {
            id: stored.id.to_string(),
            received_at: Time(stored.received_at),
            event: stored.event,
            decided,
            decisions: decisions.into_iter().map(DecisionView::from).collect(),
            deliveries: deliveries
                .map(|delivery| delivery.map(DeliveryView::from))
                .collect::<runbell_store::Result<_>>()?,
        })
    }
}

impl From<Decision> for DecisionView {
    fn from(decision: Decision) -> Self {
        Self {
            outcome: decision.reason.outcome().name(),
            reason: decision.to_string(),
            code: decision.reason.code(),
            time: Time(decision.at),
            rule: decision.rule.clone(),
            made: decision,
        }
    }
}
