//! A host's HTTP interface.

use reqwest::header::HeaderMap;
use reqwest::{Body, Client, Method, RequestBuilder};
use serde_json::{Value, json};

use super::wait::PATIENCE;
use super::{codes, eventually, items, only, text};

pub const EVENTS: &str = "/api/v1/events";
pub const JOBS: &str = "/api/v1/jobs";
pub const LINEAGE: &str = "/api/v1/lineage";
pub const RELOAD: &str = "/api/v1/reload";
pub const SILENCES: &str = "/api/v1/silences";
pub const SWITCHES: &str = "/api/v1/switches";

#[derive(Clone)]
pub struct Api {
    pub address: String,
    /// Empty to send none.
    pub token: String,
    client: Client,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Api {
    pub fn new(address: &str, token: &str) -> Self {
        // This installs the TLS provider, without which no client can be built.
        runbell_delivery::transport::http_client().unwrap();
        let client = Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().unwrap();
        Self { address: address.into(), token: token.into(), client }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.into(), ..self.clone() }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// To add to, and then give to [`Reply::to`].
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, self.url() + path);
        if self.token.is_empty() { request } else { request.bearer_auth(&self.token) }
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: impl Into<Body>) -> Reply {
        self.post_with(path, ("content-type", "application/json"), body).await
    }

    pub async fn put(&self, path: &str, body: impl Into<Body>) -> Reply {
        Reply::to(self.request(Method::PUT, path).body(body)).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::DELETE, path)).await
    }

    /// `what` is a scope, or `SCOPE/NAME`.
    pub async fn switch(&self, what: &str, enabled: bool) -> Value {
        self.put(&format!("{SWITCHES}/{what}"), json!({"enabled": enabled}).to_string()).await.ok()
    }

    /// Silences some jobs for maintenance, and gives the silence.
    pub async fn silence(&self, jobs: &str, span: &str) -> Value {
        self.post(SILENCES, json!({"jobs": [jobs], "for": span, "reason": "maintenance"}).to_string()).await.ok()
    }

    pub async fn post_with(&self, path: &str, (name, value): (&str, &str), body: impl Into<Body>) -> Reply {
        Reply::to(self.request(Method::POST, path).header(name, value).body(body)).await
    }

    /// Every item of a list, newest first, through all of its pages.
    pub async fn list(&self, path: &str) -> Vec<Value> {
        let (mut all, mut page) = (Vec::new(), self.get(path).await.ok());
        loop {
            all.extend_from_slice(items(&page["items"]));
            let Some(cursor) = page["next"].as_str() else { return all };
            page = self.get(&format!("{path}{}cursor={cursor}", if path.contains('?') { '&' } else { '?' })).await.ok();
        }
    }

    /// Posts one event, and gives its id.
    pub async fn send(&self, event: Value) -> String {
        self.post(EVENTS, event.to_string()).await.id()
    }

    /// Posts one event, and gives its record once it is [`settled`](Self::settled).
    pub async fn settle(&self, event: Value) -> Value {
        self.settled(&self.send(event).await).await
    }

    /// An event's record, once each of its deliveries is sent or has failed.
    pub async fn settled(&self, id: &str) -> Value {
        self.record_once(id, "settled", |delivery| delivery["state"] != "pending").await
    }

    /// An event's record, once it has a decision with this code and is [`settled`](Self::settled).
    pub async fn decided(&self, id: &str, code: &str) -> Value {
        eventually(&format!("a decision {code:?} on {id}"), async || {
            let record = self.settled(id).await;
            if codes(&record).contains(&code) { Ok(record) } else { Err(record) }
        })
        .await
    }

    /// The records of a job's events of one kind, oldest first, after all that is due by now has been raised.
    pub async fn history(&self, job: &str, kind: &str) -> Vec<Value> {
        // Overdue timers fire before the second of these is answered.
        for _ in 0..2 {
            self.get(JOBS).await.ok();
        }
        let mut records = Vec::new();
        for record in self.list(&format!("{EVENTS}?job={job}")).await.iter().rev() {
            if record["event"]["kind"] == kind {
                records.push(self.settled(text(&record["id"])).await);
            }
        }
        records
    }

    /// The one event of this kind that the job must have in its [`history`](Self::history).
    pub async fn only_event(&self, job: &str, kind: &str) -> Value {
        only(&self.history(job, kind).await.into()).clone()
    }

    /// How a job with one environment and instance stands.
    pub async fn job(&self, name: &str) -> Value {
        only(&self.get(&format!("{JOBS}/{name}")).await.ok()["items"]).clone()
    }

    /// An event's record, once each of its deliveries has been tried.
    pub async fn attempted(&self, id: &str) -> Value {
        self.record_once(id, "attempted", |delivery| !items(&delivery["attempts"]).is_empty()).await
    }

    /// An event's record, once it is decided and each of its deliveries satisfies `reached`.
    pub async fn record_once(&self, id: &str, goal: &str, reached: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("the deliveries of {id} to be {goal}"), async || {
            let record = self.get(&format!("{EVENTS}/{id}")).await.ok();
            let is_reached = record["decided"] == true && items(&record["deliveries"]).iter().all(&reached);
            if is_reached { Ok(record) } else { Err(record) }
        })
        .await
    }
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        Self::try_to(request).await.expect("an answer from the host")
    }

    pub async fn try_to(request: RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Ok(Self { status, headers, body: response.text().await? })
    }

    /// The JSON of what must be a 200.
    #[track_caller]
    pub fn ok(&self) -> Value {
        self.json(200, "application/json")
    }

    /// The id of the one event that was posted.
    #[track_caller]
    pub fn id(&self) -> String {
        text(only(&self.ok()["ids"])).to_owned()
    }

    /// How many events were accepted, and how many were duplicates.
    #[track_caller]
    pub fn counts(&self) -> [u64; 2] {
        let receipt = self.ok();
        ["accepted", "duplicates"].map(|key| receipt[key].as_u64().expect("a count"))
    }

    /// The `detail` of what must be an RFC 9457 problem document with this status.
    #[track_caller]
    pub fn problem(&self, status: u16) -> String {
        let problem = self.json(status, "application/problem+json");
        assert!(
            problem["status"] == status && problem["type"].is_string() && problem["title"].is_string(),
            "{problem}"
        );
        text(&problem["detail"]).to_owned()
    }

    #[track_caller]
    fn json(&self, status: u16, media_type: &str) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        assert_eq!(self.headers["content-type"], media_type);
        serde_json::from_str(&self.body).unwrap()
    }
}
