//! The load generator.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::contender::Contender;
use crate::event::Event;
use crate::http::{self, Connection};
use crate::workload::Load;

/// A load that was answered with 200 throughout.
pub struct Sent {
    pub started: Instant,
    /// When each request left, in the order of the events.
    pub departures: Vec<Instant>,
    pub last_answer: Vec<u8>,
}

/// The requests, which connections take in turn.
struct Queue {
    requests: Vec<Vec<u8>>,
    next: AtomicUsize,
    started: Instant,
    interval: Option<Duration>,
}

/// What one connection did.
#[derive(Default)]
struct Share {
    departures: Vec<(usize, Instant)>,
    last_answer: Vec<u8>,
}

/// Sends failures.
pub async fn send<C: Contender>(address: SocketAddr, load: &Load) -> Result<Sent> {
    send_as(address, C::INTAKE_PATH, load, |number| C::encode(&Event::new(number, load))).await
}

/// Builds the requests and opens the connections, and only then starts the clock.
pub async fn send_as(address: SocketAddr, path: &str, load: &Load, event: impl Fn(usize) -> Value) -> Result<Sent> {
    let request = |first| {
        let events: Value = (first..first + load.per_request).map(&event).collect();
        http::post(address, path, &events.to_string())
    };
    let requests = (0..load.events).step_by(load.per_request).map(request).collect();
    send_all(address, requests, load.connections, load.interval).await
}

pub async fn send_all(
    address: SocketAddr,
    requests: Vec<Vec<u8>>,
    at_once: usize,
    interval: Option<Duration>,
) -> Result<Sent> {
    let mut connections = Vec::new();
    for _ in 0..at_once {
        connections.push(Connection::new(TcpStream::connect(address).await?)?);
    }

    let started = Instant::now();
    let queue = Arc::new(Queue { requests, next: AtomicUsize::new(0), started, interval });
    let mut senders: JoinSet<_> = connections.into_iter().map(|connection| drain(connection, queue.clone())).collect();
    let mut sent = Sent { started, departures: vec![started; queue.requests.len()], last_answer: Vec::new() };
    while let Some(share) = senders.join_next().await {
        let share = share??;
        for &(index, departure) in &share.departures {
            sent.departures[index] = departure;
        }
        if !share.departures.is_empty() {
            sent.last_answer = share.last_answer;
        }
    }
    // Freeing the requests takes a while, and the clock may still be running.
    std::thread::spawn(move || drop(queue));
    Ok(sent)
}

async fn drain(mut connection: Connection, queue: Arc<Queue>) -> Result<Share> {
    let mut share = Share::default();
    loop {
        let index = queue.next.fetch_add(1, Ordering::Relaxed);
        let Some(request) = queue.requests.get(index) else { return Ok(share) };
        share.departures.push((index, queue.departure(index).await));
        connection.send(request).await?;
        let answer = connection.receive().await?.context("the server closed a connection without answering")?;
        http::ensure_ok(answer.start_line, answer.body)?;
        answer.body.clone_into(&mut share.last_answer);
    }
}

impl Queue {
    /// Waits until a request is due, and gives the time to measure it from.
    async fn departure(&self, index: usize) -> Instant {
        if let Some(interval) = self.interval {
            let due = self.started + interval * index as u32;
            // Open loop: time spent waiting for a free connection is the server's doing. A late timer is not.
            if due < Instant::now() {
                return due;
            }
            tokio::time::sleep_until(due.into()).await;
        }
        Instant::now()
    }
}
