//! Source plugins, which serve several requests at once.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use jiff::tz::TimeZone;
use parking_lot::Mutex;
use runbell_delivery::Secrets;
use runbell_engine::event::Draft;
use runbell_sandbox::wit::source::{Incoming, Refusal};
use runbell_sandbox::{Fault, Runner, UseId};
use tokio::sync::Semaphore;

use super::convert;

pub struct Sources {
    pub lineage: Arc<Source>,
    pub configured: BTreeMap<String, Arc<Source>>,
}

/// What a request said, not checked yet.
pub struct Harvest {
    pub drafts: Vec<Draft>,
    pub schemas: Vec<DraftSchema>,
}

pub struct DraftSchema {
    /// The job and run that saw it.
    pub by: Draft,
    pub node: String,
    pub table: String,
    pub fields: Vec<(String, String)>,
}

/// A source's requests since its configuration was loaded, by outcome.
#[derive(Default)]
pub struct Requests {
    /// It brought events, duplicates included, or schemas.
    pub accepted: AtomicU64,
    /// It was valid, but of no interest.
    pub ignored: AtomicU64,
    pub invalid: AtomicU64,
    pub unauthorized: AtomicU64,
    /// The plugin or the store failed.
    pub failed: AtomicU64,
}

pub struct Source {
    /// It checks the sender's own signature, so no token is needed.
    pub authenticates: bool,
    pub secrets: Secrets,
    /// Stamped on its events, unless the token has one.
    pub env: Option<String>,
    /// For its times that have no offset.
    pub zone: Option<TimeZone>,
    pub requests: Requests,
    /// One turn for each processor bounds the number of instances.
    pub turns: Arc<Semaphore>,
    /// The first is never lent out; it is what the others are forked from.
    idle: Mutex<Vec<Runner<runbell_sandbox::Source>>>,
    id: UseId,
}

impl Source {
    pub fn new(mut runner: Runner<runbell_sandbox::Source>, id: UseId, secrets: Secrets) -> Result<Self, Fault> {
        let turns = Semaphore::new(crate::threads::cores()).into();
        Ok(Self {
            authenticates: runner.authenticates(id)?,
            secrets,
            env: None,
            zone: None,
            requests: Requests::default(),
            turns,
            idle: Mutex::new(vec![runner.fork()]),
            id,
        })
    }

    /// Blocks. Hold one of the `turns` meanwhile.
    pub fn receive(&self, request: &Incoming) -> Result<Result<Harvest, Refusal>, Fault> {
        let mut runner = {
            let mut idle = self.idle.lock();
            if idle.len() > 1 { idle.remove(1) } else { idle[0].fork() }
        };
        let harvest = runner.receive(self.id, request);
        self.idle.lock().push(runner);
        Ok(harvest?.map(|harvest| Harvest {
            drafts: harvest.reports.into_iter().map(convert::draft).collect(),
            schemas: harvest.schemas.into_iter().map(convert::schema).collect(),
        }))
    }
}
