//! How commands reach a running host.

use std::io::{self, Read};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use axum::body::Bytes;
use axum::http::{Method, StatusCode};
use clap::Args;
use reqwest::{RequestBuilder, Response};
use runbell_delivery::transport::{http_client, root_cause};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::runtime::Handle;

use super::{ConfigFile, Result};
use crate::access::{self, Scope};
use crate::config::{Access, Server};
use crate::text::web_address;

const TIMEOUT: Duration = Duration::from_secs(60);
const STALLED: &str = "the host has sent nothing for a minute";

#[derive(Args)]
#[command(next_help_heading = "Reaching the host")]
pub(super) struct Connection {
    /// The host's address [default: from the configuration]
    #[arg(long, env = "RUNBELL_URL", hide_env_values = true, global = true)]
    url: Option<String>,
    /// A token [default: from the configuration, or the host's admin token file]
    #[arg(long, env = "RUNBELL_TOKEN", hide_env_values = true, global = true)]
    token: Option<String>,
    #[command(flatten)]
    pub config: ConfigFile,
}

pub(super) struct Client {
    pub base: url::Url,
    pub token: SecretString,
    /// It was found through the configuration, which can be ahead of the host.
    is_local_token: bool,
}

fn given(value: &Option<String>) -> Option<String> {
    value.as_ref().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl Connection {
    /// The host that is meant is the one that the configuration file describes.
    pub fn is_local(&self) -> bool {
        given(&self.url).is_none() && self.config.path.exists()
    }

    pub fn open(&self, scope: Scope) -> Result<Client> {
        let (url, token, path) = (given(&self.url), given(&self.token), &self.config.path);
        let unreadable = |problems| {
            format!(
                "the host cannot be looked up in its configuration; repair it, or give --url and --token\n{problems}"
            )
        };
        let needs_file = (url.is_none() || token.is_none()) && path.exists();
        let local = needs_file.then(|| Access::load(path)).transpose().map_err(unreadable)?;

        let is_local_token = token.is_none();
        let token = token.map(SecretString::from).or_else(|| local_token(local.as_ref()?, scope)).ok_or_else(|| {
            let scope = scope.name();
            let remedy = match &local {
                Some(local) if !local.tokens.is_empty() => {
                    format!(
                        "add one to {} and send the host SIGHUP: admin.token works only while it has none",
                        path.display()
                    )
                }
                _ => "give the --config of a host that has started".into(),
            };
            format!("no token with the scope `{scope}` was found; set RUNBELL_TOKEN, or {remedy}")
        })?;
        let url = url.unwrap_or_else(|| local_url(local.map_or(Server::USUAL_ADDRESS, |local| local.listen)));
        Ok(Client { is_local_token, ..Client::new(&url, token)? })
    }
}

fn local_token(local: &Access, scope: Scope) -> Option<SecretString> {
    if local.tokens.is_empty() {
        return access::read_admin_token(&local.data_dir).ok().map(|token| token.secret);
    }
    // One that stamps an environment would change the event, so it comes last.
    let allowed = local.tokens.iter().filter(|token| token.allows(scope));
    allowed.min_by_key(|token| token.env.is_some()).map(|token| token.secret.clone())
}

/// For one segment of a route, or one value of a query.
pub(super) fn escaped(text: &str) -> impl std::fmt::Display {
    percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC)
}

/// Who is making a change.
#[derive(Args)]
pub(super) struct Author {
    /// Your name, for the record. A token that belongs to a user gives that user's
    #[arg(long = "author", value_name = "NAME", env = "USER", id = "author")]
    pub name: Option<String>,
}

pub(super) fn local_url(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(if address.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
    }
    format!("http://{address}")
}

impl Client {
    pub fn new(url: &str, token: SecretString) -> Result<Self> {
        let base = web_address(&format!("{}/", url.trim_end_matches('/')));
        let base = base.ok_or_else(|| "the host's address must look like http://127.0.0.1:8470".to_owned())?;
        Ok(Self { base, token, is_local_token: false })
    }

    pub async fn get(&self, route: &str) -> Result<Value> {
        self.call(Method::GET, route, Vec::new()).await
    }

    pub async fn send(&self, method: Method, route: &str, body: &Value) -> Result<Value> {
        self.call(method, route, body.to_string().into()).await
    }

    /// `route` is what follows `/api/v1/`.
    pub async fn call(&self, method: Method, route: &str, body: Vec<u8>) -> Result<Value> {
        let (status, answer) = self.exchange(method, route, body).await?;
        self.judge(status, answer)
    }

    /// Any answer in JSON, a refusal too.
    pub async fn exchange(&self, method: Method, route: &str, body: Vec<u8>) -> Result<(StatusCode, Value)> {
        let request = self.request(method, route)?.timeout(TIMEOUT).header("content-type", "application/json");
        self.read_json(request.body(body).send().await.map_err(|error| self.unreachable(error))?).await
    }

    /// For an answer of any length, which may take as long as it keeps coming. Read it outside the runtime.
    pub async fn download(&self, route: &str) -> Result<Download> {
        let response = tokio::time::timeout(TIMEOUT, self.request(Method::GET, route)?.send()).await;
        let response = response.map_err(|_| STALLED.to_owned())?.map_err(|error| self.unreachable(error))?;
        if response.status().is_success() {
            return Ok(Download { response, runtime: Handle::current(), chunk: Bytes::new() });
        }
        let (status, refusal) = self.read_json(response).await?;
        Err(self.judge(status, refusal).expect_err("it is no success"))
    }

    fn request(&self, method: Method, route: &str) -> Result<RequestBuilder> {
        let request = http_client().map_err(str::to_owned)?.request(method, format!("{}api/v1/{route}", self.base));
        Ok(request.bearer_auth(self.token.expose_secret()))
    }

    fn unreachable(&self, error: reqwest::Error) -> String {
        let origin = self.base.origin().ascii_serialization();
        format!("cannot reach Runbell at {origin}: {}", root_cause(&error.without_url()))
    }

    async fn read_json(&self, response: Response) -> Result<(StatusCode, Value)> {
        let (origin, status) = (self.base.origin().ascii_serialization(), response.status());
        let answer = serde_json::from_slice(&response.bytes().await.map_err(|error| self.unreachable(error))?);
        Ok((status, answer.map_err(|_| format!("what answers at {origin} ({status}) is not Runbell's API"))?))
    }

    pub fn judge(&self, status: StatusCode, answer: Value) -> Result<Value> {
        match status {
            _ if status.is_success() => Ok(answer),
            StatusCode::UNAUTHORIZED if self.is_local_token => Err(format!(
                "{status}: the host does not know the token in the configuration; if that has changed since the \
                 host read it, give the old one with --token, or send the host SIGHUP"
            )
            .into()),
            _ => Err(format!("{status}: {}", answer["detail"].as_str().unwrap_or_default()).into()),
        }
    }
}

pub(super) struct Download {
    response: Response,
    runtime: Handle,
    /// What is left of the last.
    chunk: Bytes,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() {
            let next = self.runtime.block_on(async { tokio::time::timeout(TIMEOUT, self.response.chunk()).await });
            let broken = |error: reqwest::Error| {
                io::Error::other(format!("the host broke off, and its log may say why: {}", root_cause(&error)))
            };
            let Some(chunk) = next.map_err(|_| io::Error::other(STALLED))?.map_err(broken)? else { break };
            self.chunk = chunk;
        }
        (&self.chunk.split_to(buffer.len().min(self.chunk.len()))[..]).read(buffer)
    }
}
