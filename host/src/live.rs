//! The configuration that is in force, and replacing it without a restart.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use runbell_delivery::Channel;
use runbell_engine::{Alert, Policy, Topic};
use runbell_store::{Node, Reader};
use tokio::runtime::Handle;
use tokio::task::JoinError;

use crate::access::{self, Tokens};
use crate::config::{Config, Heartbeat, Problems, Server};
use crate::pipeline::{Pipeline, Rules, Unavailable};
use crate::plugins::{Catalog, RulePlugins, Sources};
use crate::storage;
use crate::stored_rules::{Compiled, StoredRule};

/// The part of a configuration that requests use.
pub struct Front {
    pub tokens: Tokens,
    /// With the rules of the file alone.
    pub policy: Arc<Policy>,
    pub channels: Vec<Arc<Channel>>,
    pub catalog: Arc<Mutex<Catalog>>,
    pub external_url: Option<String>,
    pub sources: Sources,
    pub heartbeat: Option<Heartbeat>,
}

pub struct Live {
    pub pipeline: Pipeline,
    pub node_name: String,
    front: RwLock<Arc<Front>>,
    path: PathBuf,
    /// As the host started with it, for the keys that change only with a restart.
    server: Server,
    one_reload_at_a_time: tokio::sync::Mutex<()>,
}

#[derive(Debug, thiserror::Error)]
pub enum ReloadError {
    #[error("{0}")]
    Config(Problems),
    #[error("{0}")]
    AdminToken(String),
    #[error(transparent)]
    Crashed(#[from] JoinError),
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
}

impl Live {
    /// Opens the store and starts deciding. `path` is where `config` came from.
    pub async fn start(path: PathBuf, config: Config, delivery: Handle) -> Result<Self, String> {
        let node_name = config.server.node_name();
        let (server, rules, front) = split(config, node_name.clone());
        let pipeline = Pipeline::start(storage::opener(&server), rules, delivery).await;
        let pipeline =
            pipeline.map_err(|error| format!("cannot open the store in {}: {error}", server.store_place()))?;
        let front = Arc::new(front.or_admin_token(&server.data_dir)?).into();
        Ok(Self { pipeline, front, path, node_name, server, one_reload_at_a_time: Default::default() })
    }

    pub fn front(&self) -> Arc<Front> {
        self.front.read().clone()
    }

    /// Swaps everything or nothing, and logs which. Gives the keys whose change waits for a restart.
    pub async fn reload(self: Arc<Self>) -> Result<Vec<&'static str>, ReloadError> {
        // On a task of its own, so that a caller who hangs up cannot leave it half done.
        let reloaded = tokio::spawn(async move {
            let reloaded = self.swap().await;
            match &reloaded {
                Ok(waiting) if waiting.is_empty() => tracing::info!("the configuration was reloaded"),
                Ok(waiting) => tracing::warn!(
                    keys = waiting.join(", "),
                    "the configuration was reloaded, but some keys need a restart"
                ),
                Err(error) => {
                    tracing::error!(
                        why = error.to_string(),
                        "the reload was refused, and the old configuration keeps running"
                    );
                    self.pipeline.alert(Alert::new(Topic::ReloadRefused, &self.node_name, error.to_string()));
                }
            }
            reloaded
        });
        reloaded.await?
    }

    async fn swap(&self) -> Result<Vec<&'static str>, ReloadError> {
        let _turn = self.one_reload_at_a_time.lock().await;
        let path = self.path.clone();
        let loaded = tokio::task::spawn_blocking(move || Config::load(&path)).await?;
        let (server, rules, front) = split(loaded.map_err(ReloadError::Config)?, self.node_name.clone());
        let front = Arc::new(front.or_admin_token(&self.server.data_dir).map_err(ReloadError::AdminToken)?);
        let (store, old, new) = (self.pipeline.reader()?, self.front(), front.clone());
        tokio::task::spawn_blocking(move || check_stored_rules(&*store, &old, &new)).await??;
        self.pipeline.set_rules(rules).await?;
        *self.front.write() = front;
        Ok(self.server.needs_restart(&server))
    }
}

/// Into what is fixed, what the pipeline uses and what requests use.
fn split(config: Config, name: String) -> (Server, Rules, Front) {
    let Config { server, tokens, policy, rule_plugins, channels, sources, heartbeat, fingerprint, catalog } = config;
    let (catalog, external_url) = (Arc::new(Mutex::new(catalog)), server.external_url.clone());
    let node =
        Node { name, version: env!("CARGO_PKG_VERSION").into(), url: external_url.clone(), configuration: fingerprint };
    let rules = Rules {
        policy: policy.clone(),
        plugins: rule_plugins,
        channels: channels.clone(),
        node,
        stored: Compiled::new(policy.clone(), catalog.clone()),
    };
    (server, rules, Front { tokens: Tokens::new(tokens), policy, channels, catalog, external_url, sources, heartbeat })
}

/// A new configuration must not take from a stored rule what it needs. One that was unusable already is no hindrance.
fn check_stored_rules(store: &dyn Reader, old: &Front, new: &Front) -> Result<(), ReloadError> {
    let (mut for_old, mut for_new, mut problems) = (RulePlugins::default(), RulePlugins::default(), Vec::new());
    for rule in StoredRule::all(store).map_err(|_| Unavailable)? {
        if let Err(found) = rule.compile(&new.policy, &new.catalog, &mut for_new)
            && rule.compile(&old.policy, &old.catalog, &mut for_old).is_ok()
        {
            problems.extend(found);
        }
    }
    if problems.is_empty() { Ok(()) } else { Err(ReloadError::Config(Problems(problems))) }
}

impl Front {
    fn or_admin_token(self, data_dir: &std::path::Path) -> Result<Self, String> {
        if !self.tokens.is_empty() {
            return Ok(self);
        }
        let path = access::admin_token_path(data_dir);
        let token = access::read_or_make_admin_token(data_dir)
            .map_err(|error| format!("cannot use {}: {error}", path.display()))?;
        tracing::info!(file = %path.display(), "no token is configured, so the admin token in this file is the only one");
        Ok(Self { tokens: Tokens::new(vec![token]), ..self })
    }
}
