//! Keeps one instance of a plugin for all of its uses. A fresh one for each call would cost twenty times the call.

use std::sync::Arc;
use std::time::Duration;

use wasmtime::Store;
use wasmtime::component::ResourceAny;

use crate::guest::{self, Guest, OUTPUT_BYTES};
use crate::{LoadError, Plugin, World, wit};

/// Interpreters start slowly.
const START_TIMEOUT: Duration = Duration::from_secs(2);
/// An instance that has grown by this much, or by half of its headroom, is renewed: Wasm memory never shrinks.
const RENEW_AFTER_BYTES: usize = 16 << 20;
const FAULTS_BEFORE_SUSPENSION: u32 = 3;
const SUSPENSION_MS: i64 = 60_000;
const ERROR_BYTES: usize = 1024;

/// Why a call gave no result.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// The plugin's own error. Its instance is unharmed.
    #[error("{0}")]
    Reported(String),
    #[error("it ran past its deadline of {0:?}")]
    Deadline(Duration),
    #[error("it wanted more than its {} MiB of memory", .0 >> 20)]
    Memory(usize),
    #[error("it tried to sleep")]
    Slept,
    #[error("it crashed: {0}")]
    Trap(String),
    #[error("it is suspended for a minute after {FAULTS_BEFORE_SUSPENSION} faults in a row; the last time, {0}")]
    Suspended(Box<Fault>),
}

impl Fault {
    pub(crate) fn reported(mut words: String) -> Self {
        words.truncate(words.floor_char_boundary(ERROR_BYTES));
        Self::Reported(words)
    }
}

/// One rule's, channel's or source's use of a plugin. Faults are charged to it, not to the plugin.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct UseId(usize);

pub struct Runner<W: World> {
    plugin: Plugin,
    prepared: W::Prepared,
    instance: Option<Instance<W>>,
    uses: Vec<Use>,
}

struct Use {
    settings: Arc<str>,
    faults_in_a_row: u32,
    /// When, and what.
    last_fault: Option<(i64, Fault)>,
}

struct Instance<W: World> {
    store: Store<Guest>,
    exports: W::Exports,
    /// By use. Each is made at its first call on this instance.
    handles: Vec<Option<ResourceAny>>,
    renew_at_bytes: usize,
}

/// What one call is allowed.
#[derive(Clone, Copy)]
pub(crate) struct Call {
    pub now_ms: i64,
    /// Time and output limits grow with the input: once more for each whole MiB.
    pub input_bytes: usize,
}

impl<W: World> Runner<W> {
    pub fn new(plugin: &Plugin) -> Result<Self, LoadError> {
        let wrong_world =
            |error: wasmtime::Error| LoadError::WrongWorld { world: W::NAME, cause: format!("{error:#}") };
        let prepared = W::prepare(plugin.linked.clone()).map_err(wrong_world)?;
        Ok(Self { plugin: plugin.clone(), prepared, instance: None, uses: Vec::new() })
    }

    /// A runner with the same uses and no instance yet, for another thread.
    pub fn fork(&self) -> Self {
        let uses = self.uses.iter().map(|used| Use::new(used.settings.clone())).collect();
        Self { plugin: self.plugin.clone(), prepared: self.prepared.clone(), instance: None, uses }
    }

    pub fn runs(&self, plugin: &Plugin) -> bool {
        Arc::ptr_eq(&self.plugin.name, &plugin.name)
    }

    pub fn plugin_name(&self) -> &str {
        &self.plugin.name
    }

    pub fn describe(&mut self) -> Result<wit::Description, Fault> {
        self.on_instance(Call::SETUP, |instance| W::describe(&instance.exports, &mut instance.store).map(Ok))
    }

    /// Has the plugin check `settings`, which are JSON text.
    pub fn configure(&mut self, settings: &str) -> Result<UseId, Fault> {
        let id = UseId(self.uses.len());
        self.uses.push(Use::new(settings.into()));
        self.call(id, Call::SETUP, |_, _, _| Ok(Ok(()))).map(|()| id).inspect_err(|_| drop(self.uses.pop()))
    }

    pub(crate) fn call<T>(
        &mut self,
        id: UseId,
        call: Call,
        export: impl FnOnce(&W::Exports, &mut Store<Guest>, ResourceAny) -> wasmtime::Result<Result<T, String>>,
    ) -> Result<T, Fault> {
        if let Some(fault) = self.uses[id.0].suspended_by(call.now_ms).filter(|_| W::SUSPENDS) {
            return Err(Fault::Suspended(fault.clone().into()));
        }
        let settings = self.uses[id.0].settings.clone();
        let result = self.on_instance(call, |instance| match instance.handle(id, &settings)? {
            Ok(handle) => export(&instance.exports, &mut instance.store, handle),
            Err(refusal) => Ok(Err(refusal)),
        });
        let used = &mut self.uses[id.0];
        match &result {
            Ok(_) | Err(Fault::Reported(_)) => used.faults_in_a_row = 0,
            Err(fault) => {
                used.faults_in_a_row = used.faults_in_a_row.saturating_add(1);
                used.last_fault = Some((call.now_ms, fault.clone()));
            }
        }
        result
    }

    fn on_instance<T>(
        &mut self,
        call: Call,
        work: impl FnOnce(&mut Instance<W>) -> wasmtime::Result<Result<T, String>>,
    ) -> Result<T, Fault> {
        let _ticking = self.plugin.ticker.during_call();
        if self.instance.is_none() {
            self.instance = Some(Instance::start(&self.plugin, &self.prepared, call.now_ms)?);
        }
        let instance = self.instance.as_mut().expect("it was just started");
        let scale = 1 + (call.input_bytes >> 20);
        let timeout = self.plugin.limits.timeout.saturating_mul(scale as u32);
        guest::begin_call(&mut instance.store, timeout, OUTPUT_BYTES * scale, call.now_ms);

        let result = work(instance).map_err(|error| instance.store.data().explain(error));
        // After a trap the guest's memory may be in any state.
        if result.is_err() || instance.store.data().memory_bytes > instance.renew_at_bytes {
            self.instance = None;
        }
        result?.map_err(Fault::reported)
    }
}

impl Call {
    pub const SETUP: Self = Self::at(0);

    pub const fn at(now_ms: i64) -> Self {
        Self { now_ms, input_bytes: 0 }
    }
}

impl Use {
    fn new(settings: Arc<str>) -> Self {
        Self { settings, faults_in_a_row: 0, last_fault: None }
    }

    fn suspended_by(&self, now_ms: i64) -> Option<&Fault> {
        let (since, fault) = self.last_fault.as_ref().filter(|_| self.faults_in_a_row >= FAULTS_BEFORE_SUSPENSION)?;
        (*since..since + SUSPENSION_MS).contains(&now_ms).then_some(fault)
    }
}

impl<W: World> Instance<W> {
    fn start(plugin: &Plugin, prepared: &W::Prepared, now_ms: i64) -> Result<Self, Fault> {
        let mut store = guest::new_store(plugin);
        guest::begin_call(&mut store, plugin.limits.timeout.max(START_TIMEOUT), OUTPUT_BYTES, now_ms);
        let exports = W::instantiate(prepared, &mut store).map_err(|error| store.data().explain(error))?;
        let at_start = store.data().memory_bytes;
        let renew_at_bytes = at_start + RENEW_AFTER_BYTES.min(plugin.limits.memory_bytes.saturating_sub(at_start) / 2);
        Ok(Self { store, exports, handles: Vec::new(), renew_at_bytes })
    }

    fn handle(&mut self, id: UseId, settings: &str) -> wasmtime::Result<Result<ResourceAny, String>> {
        if let Some(Some(handle)) = self.handles.get(id.0) {
            return Ok(Ok(*handle));
        }
        let created = W::create(&self.exports, &mut self.store, settings)?;
        self.handles.resize(self.handles.len().max(id.0 + 1), None);
        self.handles[id.0] = created.as_ref().ok().copied();
        Ok(created)
    }
}
