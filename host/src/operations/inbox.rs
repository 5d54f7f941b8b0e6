//! In-app messages. A token that is tied to a user reaches that user's and no other's.

use std::sync::Arc;

use axum::http::StatusCode;
use runbell_delivery::Inbox;
use runbell_engine::{DeliveryId, Fact, Link, Message};
use runbell_store::{Delivery, Page};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Caller, List, Paging, Problem, Result, Time, given, not_found};
use crate::access::Scope;
use crate::pipeline::Order;
use crate::text::web_address;

/// A badge says "1000+" long before.
const MOST_COUNTED: usize = 1000;
const MARKED_AT_ONCE: usize = 5000;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct InboxFilter {
    /// Whose inbox, for a token that is tied to no user.
    pub user: Option<String>,
    #[serde(default)]
    pub unread: bool,
    pub cursor: Option<String>,
    pub limit: Option<usize>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Whose {
    /// Whose inbox, for a token that is tied to no user.
    pub user: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct InboxPage {
    pub user: String,
    /// Counted up to 1,000.
    pub unread: usize,
    #[serde(flatten)]
    pub list: List<InboxMessage>,
}

#[derive(Serialize, JsonSchema)]
pub struct InboxMessage {
    pub id: String,
    pub read: bool,
    pub time: Time,
    pub event: String,
    pub job: String,
    pub kind: String,
    pub rule: Arc<str>,
    #[serde(flatten)]
    pub message: MessageView,
}

/// All of it is plain text, to be escaped by whoever shows it.
#[derive(Clone, Serialize, JsonSchema)]
#[schemars(rename = "Message")]
pub struct MessageView {
    pub severity: String,
    pub title: String,
    pub body: String,
    #[schemars(with = "Vec<std::collections::BTreeMap<String, String>>")]
    pub facts: Vec<Fact>,
    pub excerpt: String,
    /// Web addresses only.
    #[schemars(with = "Vec<std::collections::BTreeMap<String, String>>")]
    pub links: Vec<Link>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MarkRequest {
    pub read: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Marked {
    pub user: String,
    pub marked: usize,
}

impl Caller {
    /// Newest first.
    pub async fn inbox(&self, InboxFilter { user, unread, cursor, limit }: InboxFilter) -> Result<InboxPage> {
        self.need(Scope::Read)?;
        let (user, page) =
            (self.inbox_owner(Whose { user }, Scope::Read)?, Paging { cursor, limit }.page(DeliveryId::parse)?);
        self.read(move |store| {
            let inbox = Inbox::of(&user);
            let list = List::page(
                inbox.messages(store, unread, page)?,
                page.limit,
                |(delivery, _)| delivery.id,
                |found| Ok(view(found)),
            )?;
            Ok(InboxPage { user, unread: inbox.unread(store, Page { before: None, limit: MOST_COUNTED })?.len(), list })
        })
        .await
    }

    pub async fn mark(&self, id: &str, whose: Whose, MarkRequest { read }: MarkRequest) -> Result<Marked> {
        let user = self.inbox_owner(whose, Scope::Operate)?;
        let (inbox, id) = (Inbox::of(&user), DeliveryId::parse(id).ok_or_else(|| not_found("message"))?);
        let note = self.read(
            move |store| if inbox.has(store, id)? { Ok(inbox.mark(id, read)) } else { Err(not_found("message")) },
        );
        self.live.pipeline.order(Order::Keep(vec![note.await?])).await?;
        Ok(Marked { user, marked: 1 })
    }

    pub async fn mark_all_read(&self, whose: Whose) -> Result<Marked> {
        let (user, mut marked, mut before) = (self.inbox_owner(whose, Scope::Operate)?, 0, None);
        let inbox = Inbox::of(&user);
        loop {
            let unread =
                self.read(move |store| Ok(inbox.unread(store, Page { before, limit: MARKED_AT_ONCE })?)).await?;
            if unread.is_empty() {
                return Ok(Marked { user, marked });
            }
            (marked, before) = (marked + unread.len(), unread.last().copied());
            self.live.pipeline.order(Order::Keep(unread.into_iter().map(|id| inbox.mark(id, true)).collect())).await?;
        }
    }

    /// A user's own token needs only `read`. Any other needs `scope`, and names a user.
    fn inbox_owner(&self, Whose { user }: Whose, scope: Scope) -> Result<String> {
        if self.token.user.is_none() || !self.token.allows(Scope::Read) {
            self.need(scope)?;
        }
        match (&self.token.user, given(&user)) {
            (Some(own), Some(other)) if own.to_lowercase() != other.to_lowercase() => Err(Problem::new(
                StatusCode::FORBIDDEN,
                format!("the token \"{}\" reaches only the inbox of {own}", self.token.name),
            )),
            (Some(own), _) => Ok(own.clone()),
            (None, Some(name)) => {
                let user = self.front.policy.people.named(name).map(|user| user.name.clone());
                user.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "there is no user of that name in [users]"))
            }
            (None, None) => Err(Problem::bad_request("the token is tied to no user, so say whose inbox with `user`")),
        }
    }
}

fn view((delivery, read): (Delivery, bool)) -> InboxMessage {
    let notification = &delivery.parcel.notification;
    InboxMessage {
        id: delivery.id.to_string(),
        read,
        time: Time(notification.decided_at),
        event: notification.about[0].to_string(),
        job: notification.event.job.clone(),
        kind: notification.event.kind.to_string(),
        rule: notification.rule.clone(),
        message: notification.message.clone().into(),
    }
}

impl From<Message> for MessageView {
    fn from(Message { title, body, facts, excerpt, mut links, severity, .. }: Message) -> Self {
        links.retain(|link| web_address(&link.url).is_some());
        Self { severity, title, body, facts, excerpt, links }
    }
}
