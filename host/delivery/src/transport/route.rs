//! The way that HTTP requests take: a proxy, and whom to trust.

use std::sync::LazyLock;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use reqwest::{Certificate, Client, redirect, retry};
use runbell_store::postgres_link::split_address;
use url::Url;

use super::{Roots, install_crypto, root_cause};
use crate::Secrets;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The client of all who have no [`Route`] of their own. It is made at first use, as loading the system's certificates
/// takes a while.
pub fn http_client() -> Result<&'static Client, &'static str> {
    static CLIENT: LazyLock<Result<Client, String>> = LazyLock::new(|| build(None, None));
    CLIENT.as_ref().map_err(String::as_str)
}

/// Instead of what the `HTTPS_PROXY` variables say.
pub enum Proxy {
    Direct,
    Through(Url),
}

impl Proxy {
    /// Reads an address, or `none`. The error does not quote it, as it may have a password.
    pub fn parse(text: &str, secrets: &mut Secrets) -> Result<Self, String> {
        if ["none", "false"].contains(&&*text.to_lowercase()) {
            return Ok(Self::Direct);
        }
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        let (login, place, _) = split_address(rest);
        let url = Url::parse(&format!("{scheme}://{login}{place}")).map_err(|error| error.to_string())?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err("it must start with http:// or https://".into());
        }
        if !login.is_empty() {
            let written = url.password().unwrap_or(url.username());
            let [name, password, plain] = [url.username(), url.password().unwrap_or_default(), written]
                .map(|part| percent_decode_str(part).decode_utf8_lossy());
            for secret in [written, &plain, &BASE64_STANDARD.encode(format!("{name}:{password}"))] {
                secrets.add(secret);
            }
        }
        Ok(Self::Through(url))
    }
}

#[derive(Clone, Default)]
pub struct Route(Option<Client>);

impl Route {
    /// `roots` are trusted beside the system's.
    pub fn new(proxy: Option<Proxy>, roots: Option<Roots>) -> Result<Self, String> {
        (proxy.is_some() || roots.is_some()).then(|| build(proxy, roots)).transpose().map(Self)
    }

    pub(super) fn client(&self) -> Result<&Client, &'static str> {
        self.0.as_ref().map_or_else(|| http_client(), Ok)
    }
}

fn build(proxy: Option<Proxy>, roots: Option<Roots>) -> Result<Client, String> {
    install_crypto();
    let build = || {
        let builder = Client::builder().redirect(redirect::Policy::none()).retry(retry::never());
        let builder = builder.connect_timeout(CONNECT_TIMEOUT);
        let builder = match proxy {
            None => builder,
            Some(Proxy::Direct) => builder.no_proxy(),
            Some(Proxy::Through(url)) => builder.proxy(reqwest::Proxy::all(url)?),
        };
        let roots: Result<Vec<_>, _> =
            roots.unwrap_or_default().0.iter().map(|root| Certificate::from_der(root)).collect();
        builder.tls_certs_merge(roots?).user_agent(concat!("Runbell/", env!("CARGO_PKG_VERSION"))).build()
    };
    build().map_err(|error| root_cause(&error.without_url()))
}
