//! The one thread that writes. It takes whatever is waiting, stores and decides it, syncs once, and only then
//! answers the senders and releases the messages. In a cluster only the leader's decides.

mod follower;
mod order;
mod peers;
mod round;
mod term;
mod worker;

use std::sync::{Arc, mpsc};

use parking_lot::{Mutex, RwLock};
use runbell_delivery::{Channel, Report};
use runbell_engine::{Alert, Engine, Event, Policy};
use runbell_store::{Admission, Bell, Node, Reader, Snapshot, Store};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

pub use self::order::{EngineOrder, Order};
use self::round::Input;
use self::worker::Worker;
use crate::budget::Share;
use crate::plugins::RulePlugins;
use crate::stored_rules::Compiled;

pub struct StoreOpener {
    pub open: Box<dyn Fn(Bell) -> runbell_store::Result<Store> + Send>,
    /// It is a server, which may well be away for a while when the host starts.
    pub is_remote: bool,
}

/// The part of a configuration that the pipeline uses.
pub struct Rules {
    pub policy: Arc<Policy>,
    pub plugins: RulePlugins,
    pub channels: Vec<Arc<Channel>>,
    pub node: Node,
    pub stored: Compiled,
}

impl Rules {
    /// Brings the stored rules into `policy`. None if that has not changed.
    fn refresh(&mut self, store: &Store) -> runbell_store::Result<Option<Vec<Alert>>> {
        let Some((policy, alerts)) = self.stored.refresh(&*store.reader, &mut self.plugins)? else { return Ok(None) };
        self.policy = policy;
        Ok(Some(alerts))
    }
}

/// The store cannot be used just now. Nothing was acknowledged.
#[derive(Debug, thiserror::Error)]
#[error("the store is unavailable")]
pub struct Unavailable;

/// A handle on the thread.
#[derive(Clone)]
pub struct Pipeline {
    inbox: mpsc::Sender<Input>,
    /// None while the store is closed.
    reader: Arc<RwLock<Option<Arc<dyn Reader>>>>,
    reports: Arc<Mutex<Reports>>,
}

/// What delivery has handed in since the last commit.
#[derive(Default)]
struct Reports {
    all: Report,
    /// Those who wait for it to be durable.
    waiting: Vec<oneshot::Sender<()>>,
}

impl Pipeline {
    /// Requests are answered on the caller's runtime, and messages sent on `delivery`.
    pub async fn start(opener: StoreOpener, rules: Rules, delivery: Handle) -> runbell_store::Result<Self> {
        let (inbox, inputs) = mpsc::channel();
        let pipeline = Self { inbox, reader: Arc::default(), reports: Arc::default() };
        let (report, started) = oneshot::channel();
        let worker = Worker {
            pipeline: pipeline.clone(),
            inputs,
            requests: Handle::current(),
            delivery,
            rules,
            started: Some(report),
            last_fence: None,
        };
        std::thread::Builder::new().name("pipeline".into()).spawn(move || {
            let work = std::panic::AssertUnwindSafe(|| worker.work(&opener));
            // A host that answers its probes and decides nothing is worse than a restart, which loses nothing.
            std::panic::catch_unwind(work).unwrap_or_else(|_| std::process::abort());
        })?;
        started.await.map_err(std::io::Error::other)?.map(|()| pipeline)
    }

    /// Returns once the events would survive a power cut. Their share is held until then, even if the sender hangs up.
    pub async fn submit(&self, events: Vec<Event>, share: Share) -> Result<Vec<Admission>, Unavailable> {
        // They are held here until then too, which leaves freeing them to this thread.
        let events: Vec<_> = events.into_iter().map(Arc::new).collect();
        self.ask(|reply| Input::Events(events.clone(), reply, share)).await
    }

    /// Returns once the change would survive a power cut.
    pub async fn order(&self, order: impl Into<Order>) -> Result<u64, Unavailable> {
        self.ask(|reply| Input::Order(order.into(), reply)).await
    }

    /// Does not wait. The log has the same news, so one that is lost with the store is no great loss.
    pub fn alert(&self, alert: Alert) {
        let _ = self.inbox.send(Input::Order(EngineOrder::Alert(alert).into(), oneshot::channel().0));
    }

    /// It holds up all deciding, so keep it short.
    pub async fn look<T: Send + 'static>(
        &self,
        look: impl FnOnce(&Engine) -> T + Send + 'static,
    ) -> Result<T, Unavailable> {
        self.ask(|reply| Input::Look(Box::new(|engine| drop(reply.send(look(engine)))))).await
    }

    pub async fn snapshot(&self) -> Result<Box<dyn Snapshot>, Unavailable> {
        self.ask(Input::Snapshot).await
    }

    pub async fn set_rules(&self, rules: Rules) -> Result<(), Unavailable> {
        self.ask(|reply| Input::Rules(rules.into(), reply)).await
    }

    pub fn reader(&self) -> Result<Arc<dyn Reader>, Unavailable> {
        self.reader.read().clone().ok_or(Unavailable)
    }

    pub async fn stop(&self) -> Result<(), Unavailable> {
        self.send(Input::Stop).await
    }

    /// Opening a store can take a while to fail, so nobody waits for that.
    async fn ask<T>(&self, input: impl FnOnce(oneshot::Sender<T>) -> Input) -> Result<T, Unavailable> {
        if self.reader.read().is_none() { Err(Unavailable) } else { self.send(input).await }
    }

    async fn send<T>(&self, input: impl FnOnce(oneshot::Sender<T>) -> Input) -> Result<T, Unavailable> {
        let (reply, answer) = oneshot::channel();
        self.inbox.send(input(reply)).map_err(|_| Unavailable)?;
        answer.await.map_err(|_| Unavailable)
    }
}
