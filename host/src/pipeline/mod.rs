//! The one thread that writes. It takes whatever is waiting, stores and decides it, syncs once, and only then
//! answers the senders and releases the messages.

mod term;

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use runbell_delivery::Channel;
use runbell_engine::{Event, Policy};
use runbell_store::{Admission, Attempted, Reader, Store};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use self::term::Term;
use crate::plugins::RulePlugins;

const REOPEN_AFTER: Duration = Duration::from_secs(1);

pub struct Setup {
    pub open_store: Box<dyn Fn() -> runbell_store::Result<Store> + Send>,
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
    Stop(oneshot::Sender<()>),
}

impl Pipeline {
    pub async fn start(setup: Setup) -> runbell_store::Result<Self> {
        let (inbox, inputs) = mpsc::channel();
        let pipeline = Self { inbox, reader: Arc::default(), attempted: Arc::default() };
        let (on_thread, runtime, (report, started)) = (pipeline.clone(), Handle::current(), oneshot::channel());
        std::thread::Builder::new().name("pipeline".into()).spawn(move || {
            let work = std::panic::AssertUnwindSafe(|| on_thread.work(setup, &inputs, &runtime, report));
            // A host that answers its probes and decides nothing is worse than a restart, which loses nothing.
            std::panic::catch_unwind(work).unwrap_or_else(|_| std::process::abort());
        })?;
        started.await.map_err(std::io::Error::other)?.map(|()| pipeline)
    }

    /// Returns once the events would survive a power cut.
    pub async fn submit(&self, events: Vec<Event>) -> Result<Vec<Admission>, Unavailable> {
        let (reply, admitted) = oneshot::channel();
        self.inbox.send(Input::Events(events, reply)).map_err(|_| Unavailable)?;
        admitted.await.map_err(|_| Unavailable)
    }

    pub fn reader(&self) -> Result<Arc<dyn Reader>, Unavailable> {
        self.reader.read().clone().ok_or(Unavailable)
    }

    pub async fn stop(&self) -> Result<(), Unavailable> {
        let (reply, stopped) = oneshot::channel();
        self.inbox.send(Input::Stop(reply)).map_err(|_| Unavailable)?;
        stopped.await.map_err(|_| Unavailable)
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
        mut setup: Setup,
        inputs: &mpsc::Receiver<Input>,
        runtime: &Handle,
        report: oneshot::Sender<runbell_store::Result<()>>,
    ) {
        let mut report = Some(report);
        loop {
            let served = Term::begin(&mut setup, self, runtime).and_then(|term| {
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
