//! Wires a checked configuration into a running host, and takes it down again.

use std::fs::DirBuilder;
use std::net::SocketAddr;
use std::os::unix::fs::DirBuilderExt;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::access::{self, Tokens};
use crate::api::{self, Api};
use crate::config::Config;
use crate::pipeline::{Pipeline, Setup};

/// For the requests that clients have under way, and then as long again for the host's own.
pub const SHUTDOWN_GRACE: Duration = Duration::from_secs(4);

pub struct Host {
    pub address: SocketAddr,
    pipeline: Pipeline,
    server: JoinHandle<std::io::Result<()>>,
    stop_server: oneshot::Sender<()>,
}

impl Host {
    pub async fn start(config: Config) -> Result<Self, String> {
        let Config { server, mut tokens, policy, rule_plugins, channels, sources } = config;
        let data_dir = server.data_dir;
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&data_dir);
        made.map_err(|error| format!("cannot make the data folder {}: {error}", data_dir.display()))?;

        let store_dir = data_dir.join("store");
        let open_store = Box::new(move || runbell_store::open_sled(&store_dir));
        let pipeline =
            Pipeline::start(Setup { open_store, policy: policy.clone(), plugins: rule_plugins, channels }).await;
        let pipeline = pipeline.map_err(|error| format!("cannot open the store in {}: {error}", data_dir.display()))?;

        if tokens.is_empty() {
            let path = access::admin_token_path(&data_dir);
            let token = access::read_or_make_admin_token(&data_dir);
            tokens.push(token.map_err(|error| format!("cannot use {}: {error}", path.display()))?);
            tracing::info!(file = %path.display(), "no token is configured, so the admin token in this file is the only one");
        }

        let cannot_listen = |error| format!("cannot listen on {}: {error}", server.listen);
        let listener = TcpListener::bind(server.listen).await.map_err(cannot_listen)?;
        let address = listener.local_addr().map_err(cannot_listen)?;
        let api = Arc::new(Api { tokens: Tokens::new(tokens), policy, sources, pipeline: pipeline.clone() });
        let (stop_server, stopped) = oneshot::channel();
        let serve = axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), api::routes(api));
        let server = tokio::spawn(serve.with_graceful_shutdown(async { drop(stopped.await) }).into_future());
        tracing::info!(%address, version = env!("CARGO_PKG_VERSION"), "listening");
        Ok(Self { address, pipeline, server, stop_server })
    }

    /// Answers the requests under way, lets sends finish and records them. What is still pending stays in the store.
    pub async fn stop(self) -> Result<(), String> {
        tracing::info!("stopping");
        let _ = self.stop_server.send(());
        if tokio::time::timeout(SHUTDOWN_GRACE, self.server).await.is_err() {
            tracing::warn!("some clients did not finish their requests in time");
        }
        self.pipeline.stop().await.map_err(|error| format!("cannot record the last attempts: {error}"))?;
        tracing::info!("stopped");
        Ok(())
    }
}

/// Catches the signals at once, and gives what waits for one.
pub fn stop_signal() -> Result<impl Future<Output = ()>, String> {
    let listen = |kind| signal(kind).map_err(|error| format!("cannot catch signals: {error}"));
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
