//! Wires a checked configuration into a running host, and takes it down again.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::config::Config;
use crate::live::Live;
use crate::threads::Threads;
use crate::{api, listener};

/// For the requests that clients have under way, and then as long again for the host's own.
pub const SHUTDOWN_GRACE: Duration = Duration::from_secs(4);

pub struct Host {
    pub address: SocketAddr,
    live: Arc<Live>,
    server: JoinHandle<()>,
    stop_server: watch::Sender<()>,
    _delivery: Threads,
}

impl Host {
    /// `path` is where `config` came from, and is read again at each reload.
    pub async fn start(path: PathBuf, config: Config) -> Result<Self, String> {
        let (listen, client_timeout) = (config.server.listen, config.server.client_timeout);
        // On threads of their own, a destination's answers do not queue behind a flood of events.
        let delivery = Threads::start("delivery")?;
        let live = Arc::new(Live::start(path, config, delivery.handle()).await?);

        let cannot_listen = |error| format!("cannot listen on {listen}: {error}");
        let listener = TcpListener::bind(listen).await.map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let (stop_server, stopping) = watch::channel(());
        let server = tokio::spawn(listener::serve(listener, api::routes(live.clone()), client_timeout, stopping));
        tokio::spawn(crate::heartbeat::beat(live.clone()));
        tokio::spawn(return_spare_memory());
        tracing::info!(%address, version = env!("CARGO_PKG_VERSION"), "listening");
        Ok(Self { address, live, server, stop_server, _delivery: delivery })
    }

    pub fn reload_at_each(&self, mut signals: Signal) {
        let live = self.live.clone();
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                // It logs its own outcome.
                let _ = live.clone().reload().await;
            }
        });
    }

    /// Answers the requests under way, lets sends finish and records them. What is still pending stays in the store.
    pub async fn stop(self) -> Result<(), String> {
        tracing::info!("stopping");
        let _ = self.stop_server.send(());
        if tokio::time::timeout(SHUTDOWN_GRACE, self.server).await.is_err() {
            tracing::warn!("some clients did not finish their requests in time");
        }
        self.live.pipeline.stop().await.map_err(|error| format!("cannot record the last attempts: {error}"))?;
        tracing::info!("stopped");
        Ok(())
    }
}

/// The allocator returns freed memory only in the course of later allocations, of which an idle host makes none.
async fn return_spare_memory() {
    loop {
        mimalloc::collect(true);
        tokio::time::sleep(Duration::from_secs(10)).await;
    }
}

pub fn catch(kind: SignalKind) -> Result<Signal, String> {
    signal(kind).map_err(|error| format!("cannot catch signals: {error}"))
}

/// Catches the signals at once, and gives what waits for one.
pub fn stop_signal() -> Result<impl Future<Output = ()>, String> {
    let (mut interrupt, mut terminate) = (catch(SignalKind::interrupt())?, catch(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
