//! Plugins by name. A built-in is compiled only when the configuration asks for it.

use std::collections::BTreeMap;

use runbell_sandbox::{Limits, LoadError, Plugin, Sandbox};

struct BuiltIn {
    name: &'static str,
    wasm: &'static [u8],
    digest: &'static str,
}

static BUILT_IN: &[BuiltIn] = include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

pub const JINJA: &str = "jinja";
pub const OPENLINEAGE: &str = "openlineage";
pub const FORMATTERS: &[&str] =
    &["aliyun-sms", "dingtalk", "email", "lark", "log", "slack", "teams", "twilio", "webhook", "wecom"];
pub const SOURCES: &[&str] =
    &["alertmanager", "cloudevents", "dolphinscheduler", "github", "gitlab", "json", OPENLINEAGE];

pub struct Catalog {
    sandbox: Sandbox,
    /// None for one of `[plugins]` that did not load.
    outside: BTreeMap<String, Option<Plugin>>,
    built_in: BTreeMap<&'static str, Plugin>,
}

impl Catalog {
    pub fn new(sandbox: Sandbox) -> Self {
        Self { sandbox, outside: BTreeMap::new(), built_in: BTreeMap::new() }
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    pub fn add(&mut self, name: &str, plugin: Option<Plugin>) {
        self.outside.insert(name.to_owned(), plugin);
    }

    /// An outside plugin hides a built-in of its name, so that a new built-in breaks no configuration.
    pub fn outside(&self, name: &str) -> Option<Option<&Plugin>> {
        self.outside.get(name).map(Option::as_ref)
    }

    pub fn outside_names(&self) -> impl Iterator<Item = &str> {
        self.outside.keys().map(String::as_str)
    }

    pub fn built_in(&mut self, name: &'static str) -> Result<Plugin, LoadError> {
        if let Some(plugin) = self.built_in.get(name) {
            return Ok(plugin.clone());
        }
        let BuiltIn { wasm, digest, .. } = find(name).ok_or(LoadError::NotWasm)?;
        let plugin = self.sandbox.load_known(name, wasm, digest, Limits::default())?;
        Ok(self.built_in.entry(name).or_insert(plugin).clone())
    }

    /// Each tells its name, digest and worlds, and has the counts of its [`usage`](Plugin::usage).
    pub fn loaded(&self) -> impl Iterator<Item = &Plugin> {
        self.outside.values().flatten().chain(self.built_in.values())
    }
}

pub fn built_in_names() -> impl Iterator<Item = &'static str> {
    BUILT_IN.iter().map(|built_in| built_in.name)
}

pub fn built_in_wasm(name: &str) -> Option<&'static [u8]> {
    find(name).map(|built_in| built_in.wasm)
}

fn find(name: &str) -> Option<&'static BuiltIn> {
    BUILT_IN.iter().find(|built_in| built_in.name == name)
}
