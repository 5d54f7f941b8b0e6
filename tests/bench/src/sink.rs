//! The webhook receiver, which notes when each event first arrives.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::event;
use crate::http::{Connection, Message};

/// Alertmanager opens a connection for every notification in flight.
const ACCEPT_BACKLOG: u32 = 65_535;
const ARRIVAL_PATIENCE: Duration = Duration::from_secs(120);
/// How long a wrongly sent notification is given to show up.
const SILENCE: Duration = Duration::from_millis(500);

/// A loopback port that is ours, and refuses connections until something listens on it.
pub fn reserve_port() -> Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.bind(SocketAddr::from((Ipv4Addr::LOCALHOST, 0)))?;
    Ok(socket)
}

/// How the sink reads a request and answers it.
#[derive(Clone, Copy)]
pub struct Manner {
    pub number_in: fn(&Message<'_>) -> Option<usize>,
    pub status: &'static str,
    pub body: &'static str,
    pub delay: Option<Duration>,
}

impl Manner {
    pub const PLAIN: Self =
        Self { number_in: |request| event::number_in(request.body), status: "200 OK", body: "", delay: None };
}

struct Tally {
    arrivals: Vec<Option<Instant>>,
    distinct: usize,
    repeats: usize,
    fault: Option<String>,
}

pub struct Sink {
    tally: watch::Sender<Tally>,
    /// Held so that dropping the sink stops it.
    _acceptor: JoinSet<()>,
}

impl Sink {
    pub fn open(port: TcpSocket, events: usize, manner: Manner) -> Result<Self> {
        let tally = watch::Sender::new(Tally { arrivals: vec![None; events], distinct: 0, repeats: 0, fault: None });
        let (listener, shared) = (port.listen(ACCEPT_BACKLOG)?, tally.clone());
        let acceptor = async move {
            if let Err(fault) = accept(listener, &shared, manner).await {
                shared.send_modify(|tally| tally.fault = Some(format!("the sink failed: {fault:#}")));
            }
        };
        Ok(Self { tally, _acceptor: JoinSet::from_iter([acceptor]) })
    }

    /// Waits for every event, and gives their arrivals in the order of their numbers.
    pub async fn all_arrivals(&self) -> Result<Vec<Instant>> {
        let mut changes = self.tally.subscribe();
        let settled = changes.wait_for(|tally| tally.distinct == tally.arrivals.len() || tally.fault.is_some());
        // The tally says what is missing after a timeout.
        drop(tokio::time::timeout(ARRIVAL_PATIENCE, settled).await);
        let tally = self.checked_tally()?;
        let arrivals: Option<_> = tally.arrivals.iter().copied().collect();
        arrivals.with_context(|| format!("the sink saw only {} of {} events", tally.distinct, tally.arrivals.len()))
    }

    pub async fn ensure_silent(&self) -> Result<()> {
        tokio::time::sleep(SILENCE).await;
        match self.checked_tally()?.distinct {
            0 => Ok(()),
            seen => bail!("the sink saw {seen} events that nobody should have been told of"),
        }
    }

    pub async fn ensure_no_repeats(&self) -> Result<()> {
        tokio::time::sleep(SILENCE).await;
        match self.checked_tally()?.repeats {
            0 => Ok(()),
            repeats => bail!("the sink saw {repeats} notifications of events that it had been told of already"),
        }
    }

    fn checked_tally(&self) -> Result<watch::Ref<'_, Tally>> {
        let tally = self.tally.borrow();
        match &tally.fault {
            Some(fault) => bail!("{fault}"),
            None => Ok(tally),
        }
    }
}

async fn accept(listener: TcpListener, tally: &watch::Sender<Tally>, manner: Manner) -> Result<()> {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            accepted = listener.accept() => drop(connections.spawn(serve(accepted?.0, tally.clone(), manner))),
            Some(ended) = connections.join_next() => ended??,
        }
    }
}

async fn serve(stream: TcpStream, tally: watch::Sender<Tally>, manner: Manner) -> Result<()> {
    let Manner { number_in, status, body, delay } = manner;
    let answer = format!("HTTP/1.1 {status}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    let mut connection = Connection::new(stream)?;
    while let Some(request) = connection.receive().await? {
        let number = number_in(&request).filter(|&number| number < tally.borrow().arrivals.len());
        let number = number.with_context(|| format!("no known event in {}", String::from_utf8_lossy(request.body)))?;
        // The waiter is woken only for the last event.
        tally.send_if_modified(|tally| {
            if tally.arrivals[number].is_none() {
                tally.arrivals[number] = Some(Instant::now());
                tally.distinct += 1;
            } else {
                tally.repeats += 1;
            }
            tally.distinct == tally.arrivals.len()
        });
        if let Some(delay) = delay {
            tokio::time::sleep(delay).await;
        }
        if connection.send(answer.as_bytes()).await.is_err() {
            break;
        }
    }
    Ok(())
}
