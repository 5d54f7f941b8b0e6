//! The one thread that writes. It takes whatever is waiting, stores and decides it, syncs once, and only then
//! answers the senders and releases the messages.

mod term;

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use runbell_delivery::Channel;
use runbell_engine::{Engine, Event, Moment, Policy};
use runbell_store::{Admission, Attempted, Reader, Store};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use self::term::Term;
use crate::plugins::RulePlugins;

const REOPEN_AFTER: Duration = Duration::from_secs(1);

pub type OpenStore = Box<dyn Fn() -> runbell_store::Result<Store> + Send>;

/// The part of a configuration that the pipeline uses.
pub struct Rules {
    pub policy: Arc<Policy>,
    pub plugins: RulePlugins,
    pub channels: Vec<Arc<Channel>>,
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
    attempted: Arc<Mutex<Vec<Attempted>>>,
}

enum Input {
    Events(Vec<Event>, oneshot::Sender<Vec<Admission>>),
    /// There is something in `attempted`.
    Attempts,
    Operation(Operation),
    Rules(Box<Rules>, oneshot::Sender<()>),
    Stop(oneshot::Sender<()>),
}

/// Works on the engine, and gives what answers its caller once that is durable.
type Operation = Box<dyn FnOnce(&mut Engine, Moment) -> Box<dyn FnOnce()> + Send>;

impl Pipeline {
    pub async fn start(open_store: OpenStore, rules: Rules) -> runbell_store::Result<Self> {
        let (inbox, inputs) = mpsc::channel();
        let pipeline = Self { inbox, reader: Arc::default(), attempted: Arc::default() };
        let (on_thread, runtime, (report, started)) = (pipeline.clone(), Handle::current(), oneshot::channel());
        std::thread::Builder::new().name("pipeline".into()).spawn(move || {
            let work = std::panic::AssertUnwindSafe(|| on_thread.work(&open_store, rules, &inputs, &runtime, report));
            // A host that answers its probes and decides nothing is worse than a restart, which loses nothing.
            std::panic::catch_unwind(work).unwrap_or_else(|_| std::process::abort());
        })?;
        started.await.map_err(std::io::Error::other)?.map(|()| pipeline)
    }

    /// Returns once the events would survive a power cut.
    pub async fn submit(&self, events: Vec<Event>) -> Result<Vec<Admission>, Unavailable> {
        self.ask(|reply| Input::Events(events, reply)).await
    }

    /// Returns once what `operation` changed would survive a power cut. It holds up all deciding, so keep it short.
    pub async fn operate<T: Send + 'static>(
        &self,
        operation: impl FnOnce(&mut Engine, Moment) -> T + Send + 'static,
    ) -> Result<T, Unavailable> {
        self.ask(|reply| {
            Input::Operation(Box::new(|engine, now| {
                let result = operation(engine, now);
                Box::new(|| drop(reply.send(result)))
            }))
        })
        .await
    }

    pub async fn set_rules(&self, rules: Rules) -> Result<(), Unavailable> {
        self.ask(|reply| Input::Rules(rules.into(), reply)).await
    }

    pub fn reader(&self) -> Result<Arc<dyn Reader>, Unavailable> {
        self.reader.read().clone().ok_or(Unavailable)
    }

    pub async fn stop(&self) -> Result<(), Unavailable> {
        self.ask(Input::Stop).await
    }

    async fn ask<T>(&self, input: impl FnOnce(oneshot::Sender<T>) -> Input) -> Result<T, Unavailable> {
        let (reply, answer) = oneshot::channel();
        self.inbox.send(input(reply)).map_err(|_| Unavailable)?;
        answer.await.map_err(|_| Unavailable)
    }

    fn record(&self, attempts: Vec<Attempted>) {
        let mut attempted = self.attempted.lock();
        if attempted.is_empty() && !attempts.is_empty() {
            let _ = self.inbox.send(Input::Attempts);
        }
        attempted.extend(attempts);
    }

    /// After a failed write, memory is ahead of the disk. So all that was built on the store goes, and is built again.
    fn work(
        &self,
        open_store: &OpenStore,
        mut rules: Rules,
        inputs: &mpsc::Receiver<Input>,
        runtime: &Handle,
        report: oneshot::Sender<runbell_store::Result<()>>,
    ) {
        let mut report = Some(report);
        loop {
            let served =
                open_store().and_then(|store| Term::begin(store, &mut rules, self, runtime)).and_then(|term| {
                    *self.reader.write() = Some(term.reader());
                    match report.take() {
                        Some(report) => drop(report.send(Ok(()))),
                        None => tracing::info!("the store is back"),
                    }
                    term.serve(inputs)
                });
            *self.reader.write() = None;
            let Err(error) = served else { return };
            if let Some(report) = report {
                return drop(report.send(Err(error)));
            }
            tracing::error!(%error, "the store has failed; requests get 503 until it opens again");
            let reopen_at = Instant::now() + REOPEN_AFTER;
            while let Some(input) =
                reopen_at.checked_duration_since(Instant::now()).and_then(|left| inputs.recv_timeout(left).ok())
            {
                if matches!(input, Input::Stop(_)) {
                    return;
                }
            }
        }
    }
}
