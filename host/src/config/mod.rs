//! From `runbell.toml` to a checked configuration with its plugins loaded, or to every problem in it.

mod channels;
mod files;
mod jobs;
mod mail;
mod notifications;
mod plugins;
pub mod read;
mod recipients;
mod rules;
mod server;
mod settings;
mod sources;
mod tokens;

use std::path::Path;
use std::sync::Arc;

use runbell_delivery::Channel;
use runbell_engine::{Policy, RuleBook};

use self::files::Files;
pub use self::read::Problems;
pub use self::server::Server;
use crate::access::Token;
use crate::plugins::{RulePlugins, Sources, Voice};

pub struct Config {
    pub server: Server,
    pub tokens: Vec<Token>,
    pub policy: Arc<Policy>,
    pub rule_plugins: RulePlugins,
    pub channels: Vec<Arc<Channel>>,
    pub sources: Sources,
}

impl Config {
    /// Blocks while plugins compile. Contacts nothing, and writes only to the compile cache.
    pub fn load(path: &Path) -> Result<Self, Problems> {
        let files = Files::read(path)?;
        let mut sections = files.sections();
        let server = server::read(sections.single("server"));
        let notifications = notifications::read(sections.single("notifications"));
        let tokens = tokens::read(sections.named("tokens"));
        let jobs = Arc::new(jobs::read(sections.named("jobs"), server.timezone.clone()));
        let mut catalog = plugins::read(sections.named("plugins"), &server).map_err(|error| files.fatal(error))?;

        let voice = Arc::new(Voice {
            app_name: notifications.app_name,
            subject_prefix: notifications.subject_prefix,
            jobs: jobs.clone(),
        });
        let channels = channels::read(sections.named("channels"), &mut catalog, notifications.language, &voice);
        let mut rule_plugins = RulePlugins { external_url: server.external_url.clone(), ..RulePlugins::default() };
        let rules = rules::read(sections.listed("rules"), &channels, &mut catalog, &mut rule_plugins);
        let sources = sources::read(sections.named("sources"), &mut catalog).map_err(|error| files.fatal(error))?;
        sections.finish();

        files.check()?;
        let channels = channels.into_values().flatten().map(|channel| channel.delivery.into()).collect();
        Ok(Self {
            server,
            tokens,
            policy: Policy { rules: RuleBook::new(rules), jobs }.into(),
            rule_plugins,
            channels,
            sources,
        })
    }
}

/// What a command needs to reach the host that runs this configuration. It loads no plugin, and passes over what
/// it cannot read: the caller's environment need not have every secret that the host's has.
pub fn load_access(path: &Path) -> Result<(Server, Vec<Token>), Problems> {
    let files = Files::read(path)?;
    let mut sections = files.sections();
    let server = server::read(sections.single("server"));
    files.check()?;
    Ok((server, tokens::read(sections.named("tokens"))))
}
