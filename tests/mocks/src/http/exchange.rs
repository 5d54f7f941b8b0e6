//! A request and its answer, free of sockets.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hyper::header::{CONTENT_TYPE, HeaderName, HeaderValue, LOCATION};
use hyper::{HeaderMap, Method, StatusCode, Uri};
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    /// On the mock's clock.
    pub arrived: SystemTime,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// A query parameter, decoded once.
    pub(crate) fn query(&self, name: &str) -> Option<String> {
        let mut pairs = url::form_urlencoded::parse(self.uri.query()?.as_bytes());
        pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    pub(crate) fn declares_json(&self) -> bool {
        self.header("content-type").is_some_and(|value| value.starts_with("application/json"))
    }

    /// The body, if this is a POST of a JSON object that is declared as such.
    pub(crate) fn json(&self) -> Option<Value> {
        let json = serde_json::from_slice(&self.body).ok().filter(Value::is_object);
        json.filter(|_| self.method == Method::POST && self.declares_json())
    }

    /// Whether `stamp`, a Unix time counted in `unit`s, is within `window` of the arrival.
    pub(crate) fn arrived_near(&self, stamp: &str, unit: fn(u64) -> Duration, window: Duration) -> bool {
        let arrived = self.arrived.duration_since(UNIX_EPOCH).unwrap_or_default();
        stamp.parse().is_ok_and(|count| unit(count).abs_diff(arrived) <= window)
    }
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
}

impl Answer {
    pub fn new(status: u16, body: &str) -> Self {
        let status = StatusCode::from_u16(status).expect("a three-digit status");
        Self { status, headers: HeaderMap::new(), body: body.to_owned() }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(status, &body.to_string()).header(CONTENT_TYPE.as_str(), "application/json")
    }

    /// A 307, so that a client that follows it posts the message there.
    pub fn redirect(url: &str) -> Self {
        Self::new(307, "").header(LOCATION.as_str(), url)
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        let name = HeaderName::try_from(name).expect("a valid header name");
        self.headers.insert(name, HeaderValue::try_from(value).expect("a valid header value"));
        self
    }
}
