//! A running `runbell serve`.

use std::ops::Deref;

use runbell_mocks::{Mock, Service};
use rustix::process::Signal;
use serde_json::Value;

use super::{Api, Exit, Process, RELOAD, Site, one_rule, text};

/// It is also its own [`Api`], with the admin token if the configuration names no other.
pub struct Host {
    // Dropped in this order: the process goes before its folder.
    pub process: Process,
    pub site: Site,
    api: Api,
}

impl Host {
    pub async fn start(config: &str) -> Self {
        Self::start_in(Site::new(config)).await
    }

    /// With one rule, `mine`, which tells a webhook, `out`. Other sections may follow its settings.
    pub async fn with_rule(settings: &str) -> (Self, Mock) {
        let hook = Mock::start(Service::Webhook).await;
        (Self::start(&one_rule(&hook, settings)).await, hook)
    }

    pub async fn start_in(site: Site) -> Self {
        let (process, api) = serve(&site).await;
        Self { process, site, api }
    }

    pub async fn end_with(&mut self, signal: Signal) -> Exit {
        self.process.signal(signal);
        self.process.exit().await
    }

    /// Runs a command in its folder, where that finds a token but not the port.
    pub async fn run(&self, arguments: &[&str]) -> Exit {
        self.site.run(&[arguments, &["--url", &self.url()]].concat()).await
    }

    pub async fn reload_with(&self, config: &str) {
        self.site.configure(config);
        self.post(RELOAD, "").await.ok();
    }

    /// SIGKILL, and a new process.
    pub async fn crash(&mut self) {
        self.end_with(Signal::KILL).await;
        self.start_again().await;
    }

    /// Stops it gracefully.
    pub async fn stop(&mut self) -> Exit {
        self.end_with(Signal::TERM).await.with_code(0)
    }

    /// After it has ended: a new process on the same data, at a new address.
    pub async fn start_again(&mut self) {
        (self.process, self.api) = serve(&self.site).await;
    }

    pub async fn restart(&mut self) {
        self.stop().await;
        self.start_again().await;
    }
}

impl Deref for Host {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

async fn serve(site: &Site) -> (Process, Api) {
    let mut process = site.spawn(&["serve"]);
    let line = process.logged("listening").await;
    let address = match serde_json::from_str::<Value>(&line) {
        Ok(entry) => text(&entry["address"]).to_owned(),
        Err(_) => line.split(' ').find_map(|word| word.strip_prefix("address=")).expect("an address").to_owned(),
    };
    let token = std::fs::read_to_string(site.path("data/admin.token")).unwrap_or_default();
    (process, Api::new(&address, token.trim()))
}
