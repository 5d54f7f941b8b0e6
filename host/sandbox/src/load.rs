//! From bytes to a component that is ready to instantiate.

use std::path::PathBuf;
use std::sync::Arc;

use sha2::{Digest, Sha256};
use wasmtime::component::{Component, Linker};
use wasmtime::{Config, Engine};

use crate::cache::Cache;
use crate::guest::{self, Guest};
use crate::ticker::Ticker;
use crate::{Limits, Plugin, Usage};

const WASM_MAGIC: &[u8] = b"\0asm";
/// The four bytes after the magic in a core module; a component has others.
const CORE_MODULE_VERSION: &[u8] = &[1, 0, 0, 0];

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("it is not a WebAssembly file")]
    NotWasm,
    #[error("it is a core module, not a component; build it for the target wasm32-wasip2")]
    CoreModule,
    #[error("its SHA-256 is {found}, which is not the pinned one")]
    WrongDigest { found: String },
    #[error("it does not compile: {0}")]
    Invalid(String),
    #[error("it imports what Runbell does not offer: {0}")]
    Import(String),
    #[error("it is not a Runbell plugin: it exports no condition, template, formatter or source")]
    NoWorld,
    #[error("it is a {found}, not a {world} plugin")]
    WrongWorld { world: &'static str, found: String },
    #[error("it was built for another WIT than this Runbell's: {0}")]
    OtherContract(String),
    #[error("the sandbox cannot start: {0}")]
    Setup(String),
}

pub struct Sandbox {
    engine: Engine,
    linker: Linker<Guest>,
    ticker: Arc<Ticker>,
    cache: Option<Cache>,
}

impl Sandbox {
    pub fn new(cache_folder: Option<PathBuf>) -> Result<Self, LoadError> {
        let start = || -> wasmtime::Result<Self> {
            let mut config = Config::new();
            // No fault is told with a backtrace, and the tables for one are a fifth of a compiled plugin.
            config.epoch_interruption(true).generate_address_map(false).native_unwind_info(false);
            let engine = Engine::new(&config)?;
            Ok(Self {
                linker: guest::linker(&engine)?,
                ticker: Ticker::start(engine.clone())?.into(),
                cache: cache_folder.map(|folder| Cache { folder }),
                engine,
            })
        };
        start().map_err(|error| LoadError::Setup(format!("{error:#}")))
    }

    /// `pin` is the SHA-256 that `wasm` must have, in hexadecimal.
    pub fn load(&self, name: &str, wasm: &[u8], pin: Option<&str>, limits: Limits) -> Result<Plugin, LoadError> {
        let digest: String = Sha256::digest(wasm).iter().map(|byte| format!("{byte:02x}")).collect();
        if pin.is_some_and(|pin| !pin.eq_ignore_ascii_case(&digest)) {
            return Err(LoadError::WrongDigest { found: digest });
        }
        self.load_known(name, wasm, &digest, limits)
    }

    /// Takes `digest` on trust, so that a cached plugin's bytes need not be read into memory.
    pub fn load_known(&self, name: &str, wasm: &[u8], digest: &str, limits: Limits) -> Result<Plugin, LoadError> {
        if wasm.strip_prefix(WASM_MAGIC).ok_or(LoadError::NotWasm)?.starts_with(CORE_MODULE_VERSION) {
            return Err(LoadError::CoreModule);
        }
        let component = match &self.cache {
            Some(cache) => cache.get_or_compile(&self.engine, wasm, digest),
            None => Component::from_binary(&self.engine, wasm),
        };
        let component = component.map_err(|error| LoadError::Invalid(format!("{error:#}")))?;
        let linked = self.linker.instantiate_pre(&component).map_err(|error| LoadError::Import(error.to_string()))?;
        let (usage, ticker) = (Usage::of(name, digest, limits), self.ticker.clone());
        let plugin = Plugin { name: name.into(), digest: digest.into(), linked, limits, ticker, usage, listener: None };
        let has_world = plugin.worlds().next().is_some();
        if has_world { Ok(plugin) } else { Err(LoadError::NoWorld) }
    }
}
