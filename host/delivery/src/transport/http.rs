//! HTTP, to the origin that the operator configured and nowhere else.

use std::time::Duration;

use reqwest::header::{self, HeaderName, HeaderValue};
use reqwest::{Method, Request};
use runbell_engine::Moment;
use runbell_engine::text::snippet;
use runbell_store::Fate;
use url::Url;

use super::{Route, root_cause};
use crate::{HttpRequest, Reply, Verdict};

const REPLY_BYTES: usize = 64 << 10;
/// reqwest tells these causes from a passing fault only by their words.
const NEED_REPAIR: [&str; 2] = ["invalid peer certificate", "proxy authorization required"];
const METHODS: [Method; 4] = [Method::POST, Method::PUT, Method::PATCH, Method::GET];
/// With these a plugin could reach another site behind the same address, or hide a second request in the first.
const HOST_HEADERS: [&str; 12] = [
    "connection",
    "content-length",
    "expect",
    "forwarded",
    "host",
    "keep-alive",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "x-forwarded-host",
];

pub struct Endpoint {
    /// As the formatter was given it. Most requests go to just this, and need no parsing.
    text: String,
    url: Url,
    timeout: Duration,
    pub(super) route: Route,
}

impl Endpoint {
    /// The error does not quote the address, which is a secret.
    pub fn new(text: &str, timeout: Duration) -> Result<Self, String> {
        let url = Url::parse(text).map_err(|error| error.to_string())?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err("it must start with https:// or http://".into());
        }
        Ok(Self { text: text.to_owned(), url, timeout, route: Route::default() })
    }

    pub fn by(self, route: Route) -> Self {
        Self { route, ..self }
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    pub(super) fn prepare(&self, given: HttpRequest) -> Result<Request, String> {
        let url = if given.url == self.text {
            self.url.clone()
        } else {
            let url = Url::parse(&given.url)
                .ok()
                .filter(|url| url.scheme() == self.url.scheme() && url.origin() == self.url.origin());
            url.ok_or("it is not for the origin of the channel's `url`")?
        };
        let method = METHODS
            .into_iter()
            .find(|method| *method == *given.method)
            .ok_or("its method is not POST, PUT, PATCH or GET")?;
        // hyper states no length for an empty body, and some gateways then answer 411.
        let needs_length = given.body.is_empty() && method != Method::GET;
        // The builder turns a name and password in the address into a header.
        let mut request = self.route.client()?.request(method, url).timeout(self.timeout).body(given.body);
        if needs_length {
            request = request.header(header::CONTENT_LENGTH, 0);
        }
        for (name, value) in given.headers {
            let refused = || format!("it may not have this `{}` header", snippet(&name, 40));
            let allowed = HeaderName::try_from(&name).ok().filter(|name| !HOST_HEADERS.contains(&name.as_str()));
            request =
                request.header(allowed.ok_or_else(refused)?, HeaderValue::try_from(value).map_err(|_| refused())?);
        }
        request.build().map_err(|error| root_cause(&error.without_url()))
    }
}

/// Headers and all but the origin of the address are left out, since that is where credentials are.
pub(super) fn describe(request: &Request) -> String {
    let body = String::from_utf8_lossy(request.body().and_then(|body| body.as_bytes()).unwrap_or_default());
    format!("{} {}/…\n\n{body}", request.method(), request.url().origin().ascii_serialization())
}

pub(super) async fn send(route: &Route, request: Request) -> Result<Reply, Verdict> {
    let client = route.client().map_err(|cause| Verdict::new(Fate::Misconfigured, cause))?;
    let mut response = client.execute(request).await.map_err(|error| {
        let stage = if error.is_connect() { "cannot connect" } else { "no answer" };
        let cause = root_cause(&error.without_url());
        let fate =
            if NEED_REPAIR.iter().any(|words| cause.contains(words)) { Fate::Misconfigured } else { Fate::Retry };
        Verdict::new(fate, format!("{stage}: {cause}"))
    })?;
    let headers = response
        .headers()
        .iter()
        .filter_map(|(name, value)| Some((name.as_str().to_owned(), value.to_str().ok()?.to_owned())));
    let mut reply = Reply { status: response.status().as_u16(), headers: headers.collect(), body: Vec::new() };
    // A body that breaks off is judged as far as it came: for many services the status says it all.
    while reply.body.len() < REPLY_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        reply.body.extend_from_slice(&chunk[..chunk.len().min(REPLY_BYTES - reply.body.len())]);
    }
    Ok(reply)
}

pub(crate) fn retry_after(reply: &Reply, now: Moment) -> Option<Duration> {
    let (_, value) = reply.headers.iter().find(|(name, _)| name == header::RETRY_AFTER.as_str())?;
    let in_seconds = value.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    in_seconds.or_else(|| httpdate::parse_http_date(value).ok()?.duration_since(now.into()).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prepare(method: &str, url: &str, header: (&str, &str)) -> Result<Request, String> {
        let headers = vec![(header.0.into(), header.1.into())];
        let request =
            HttpRequest { method: method.into(), url: url.into(), headers, body: b"{}".into(), secrets: Vec::new() };
        Endpoint::new("https://chat.test/hook?key=1", Duration::from_secs(1)).unwrap().prepare(request)
    }

    #[test]
    fn a_request_stays_on_the_configured_origin() {
        let plain = ("content-type", "application/json");
        let request = prepare("POST", "https://chat.test:443/hook?key=1&sign=2", plain).unwrap();
        assert_eq!(describe(&request), "POST https://chat.test/…\n\n{}");
        for url in [
            "http://chat.test/hook",
            "https://chat.test:444/",
            "https://chat.test@other.test/",
            "blob:https://chat.test/x",
            "/hook",
        ] {
            assert_eq!(
                prepare("POST", url, plain).unwrap_err(),
                "it is not for the origin of the channel's `url`",
                "{url}"
            );
        }
        assert!(prepare("CONNECT", "https://chat.test/", plain).unwrap_err().contains("method"));
    }

    #[test]
    fn a_plugin_cannot_forge_the_framing() {
        for header in [("Host", "other.test"), ("Content-Length", "0"), ("x-a", "1\r\nx-b: 2"), ("x a", "1")] {
            assert!(
                prepare("POST", "https://chat.test/", header).unwrap_err().starts_with("it may not have"),
                "{header:?}"
            );
        }
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        for (value, expected) in
            [("120", Some(120)), ("Tue, 14 Nov 2023 22:14:20 GMT", Some(60)), ("soon", None), ("-1", None)]
        {
            let reply = Reply { status: 429, headers: vec![("retry-after".into(), value.into())], body: Vec::new() };
            assert_eq!(retry_after(&reply, Moment(1_700_000_000_000)), expected.map(Duration::from_secs), "{value}");
        }
    }
}
