//! From `runbell.toml` to a checked configuration with its plugins loaded, or to every problem in it.

mod admin;
mod carrier;
mod channels;
mod files;
mod fingerprint;
mod jobs;
mod monitors;
mod notifications;
mod plugins;
pub mod read;
mod recipients;
mod routes;
mod rules;
pub mod schema;
mod server;
mod settings;
mod sources;
mod tokens;
mod users;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use runbell_delivery::Channel;
use runbell_engine::policy::{Policy, RuleBook};

use self::admin::Admin;
pub use self::admin::Heartbeat;
pub use self::files::Files;
use self::notifications::Notifications;
pub use self::read::Problems;
use self::read::{Complaint, Table, Variables};
pub use self::recipients::literal as recipient;
use self::routes::Routes;
pub use self::rules::{Definition, read_definition};
pub use self::server::Server;
pub use self::settings::{configure, json};
use crate::access::Token;
use crate::plugins::{Catalog, RulePlugins, Sources, Voice};

pub struct Config {
    pub server: Server,
    pub tokens: Vec<Token>,
    pub policy: Arc<Policy>,
    pub rule_plugins: RulePlugins,
    pub channels: Vec<Arc<Channel>>,
    pub sources: Sources,
    pub catalog: Catalog,
    pub heartbeat: Option<Heartbeat>,
    /// Equal for nodes that would decide alike. Empty where there is no cluster.
    pub fingerprint: String,
}

impl Config {
    /// Blocks while plugins compile. Contacts nothing, and writes only to the compile cache.
    pub fn load(path: &Path) -> Result<Self, Problems> {
        let files = Files::read(path, &Variables::new())?;
        let config = Self::assemble(&files, Vec::new());
        files.check()?;
        let config = config.ok_or_else(Problems::default)?;
        let fingerprint = config.server.store.as_ref().map(|_| fingerprint::fingerprint(&files)).unwrap_or_default();
        Ok(Self { fingerprint, ..config })
    }

    /// Whatever it gives is of use only if no document has a problem afterwards. It needs a file or a table.
    pub fn assemble<'a>(files: &'a Files, more: Vec<Table<'a>>) -> Option<Self> {
        let mut sections = files.sections(more);
        let server = sections.single("server");
        let (store, server) = (server.peek("store"), server::read(server));
        let notifications = notifications::read(sections.single("notifications"), sections.named("environments"));
        let people = users::read(sections.named("users"));
        let tokens = sections.named("tokens");
        if let Some(store) = store.filter(|_| tokens.is_empty()) {
            let hint = "add a [tokens.NAME] with a `secret` and `scopes`, the same on every node";
            store.complain(Complaint::new("needs a token, or each node would make one that no other takes", hint));
        }
        let tokens = tokens::read(tokens, Some(&people));
        let jobs = Arc::new(jobs::read(sections.named("jobs"), &people, server.timezone.clone()));
        let mut catalog =
            plugins::read(sections.named("plugins"), &server).map_err(|error| sections.complain(error)).ok()?;

        let Notifications { app_name, subject_prefix, language, switched_off } = notifications;
        let voice = Arc::new(Voice { app_name, subject_prefix, jobs: jobs.clone() });
        let channels = channels::read(sections.named("channels"), &mut catalog, language, &voice);
        let known = channels::known(&channels);
        let routes = Routes { channels: &known, people: &people, admins: &[] };
        let Admin { route: admin, alerting, heartbeat } = admin::read(sections.single("admin"), routes);
        let routes = Routes { admins: admin.as_ref().map_or(&[], |route| &route.to), ..routes };
        let mut rule_plugins = RulePlugins { external_url: server.external_url.clone(), ..RulePlugins::default() };
        let rules = rules::read(sections.listed("rules"), routes, &jobs, &mut catalog, &mut rule_plugins);
        let sources =
            sources::read(sections.named("sources"), &mut catalog).map_err(|error| sections.complain(error)).ok()?;
        sections.finish();

        let twin_channels = channels::twins(&channels);
        let policy = Policy {
            rules: RuleBook::new(rules),
            jobs,
            people,
            channels: known.into_values().flatten().map(|channel| (channel.name.clone(), channel)).collect(),
            admin,
            alerting,
            switched_off,
            twin_channels,
            retention: server.retention,
        }
        .into();
        let channels = channels.into_values().flatten().map(|channel| channel.delivery.into()).collect();
        Some(Self {
            server,
            tokens,
            policy,
            rule_plugins,
            channels,
            sources,
            catalog,
            heartbeat,
            fingerprint: String::new(),
        })
    }
}

/// What a command needs to reach the host that runs a configuration.
pub struct Access {
    pub listen: SocketAddr,
    pub data_dir: PathBuf,
    pub tokens: Vec<Token>,
}

impl Access {
    /// Loads no plugin, and passes over what it cannot read: the caller's environment need not have every secret
    /// that the host's has.
    pub fn load(path: &Path) -> Result<Self, Problems> {
        let files = Files::read(path, &Variables::new())?;
        let mut sections = files.sections(Vec::new());
        let (listen, data_dir) = server::whereabouts(&mut sections.single("server"));
        files.check()?;
        Ok(Self { listen, data_dir, tokens: tokens::read(sections.named("tokens"), None) })
    }
}
