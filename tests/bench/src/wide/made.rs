//! Names, errors and runs, made from a seed.

use fastrand::Rng;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::http::Message;

const WORDS: [&str; 16] = [
    "orders",
    "ledger",
    "stock",
    "billing",
    "clicks",
    "refunds",
    "crm",
    "payroll",
    "shipments",
    "catalog",
    "fraud",
    "sessions",
    "invoices",
    "leads",
    "returns",
    "tax",
];
const CAUSES: [&str; 5] = [
    "OperationalError: could not connect to db-3.internal:5432: connection refused",
    "KeyError: 'customer_id' is not in <DataFrame [1204 rows x 17 columns]>",
    "TimeoutError: no answer from https://api.example.test/v2/export?page=4&size=500",
    "DataError: 字段 `amount` 的值超出范围 (numeric(12,2))",
    "ProgrammingError: relation \"stg_*_daily\" does not exist",
];
/// Leads a failure's number. No format escapes or encodes letters and digits.
const TICKET: &str = "ticket";

pub struct Made {
    pub random: Rng,
    /// How many failures have been numbered.
    pub failures: usize,
}

/// The number of the failure that a request is about.
pub fn ticket_in(request: &Message<'_>) -> Option<usize> {
    [request.body, request.start_line].into_iter().find_map(|part| tickets(str::from_utf8(part).ok()?).next())
}

pub fn tickets(text: &str) -> impl Iterator<Item = usize> {
    text.split(TICKET).skip(1).filter_map(|rest| rest.split_once('x')?.0.parse().ok())
}

/// Always the same for one index, and never for two.
pub fn job(index: usize) -> String {
    let word = |step: usize| WORDS[index / step % WORDS.len()];
    format!("{}.{}_{}.load{index}", word(1), word(3), word(7))
}

/// So many seconds into a night in the past.
pub fn time(seconds: usize) -> String {
    Timestamp::constant(1_740_000_000 + seconds as i64, 0).to_string()
}

impl Made {
    pub fn word(&mut self) -> &'static str {
        WORDS[self.random.usize(..WORDS.len())]
    }

    pub fn id(&mut self) -> String {
        format!("{:032x}", self.random.u128(..))
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.random.usize(..count) == 0
    }

    /// Numbers a new failure.
    pub fn ticket(&mut self) -> String {
        self.failures += 1;
        format!("{TICKET}{}x", self.failures - 1)
    }

    /// A Python traceback of about `bytes`, with the ticket in its last line.
    pub fn error(&mut self, ticket: &str, bytes: usize) -> String {
        let cause = CAUSES[self.random.usize(..CAUSES.len())].replacen(": ", &format!(": {ticket} "), 1);
        let mut trace = String::from("Traceback (most recent call last):\n");
        loop {
            let (file, function, line) = (self.word(), self.word(), self.random.u16(..2000));
            let frame = format!(
                "  File \"/opt/etl/{file}/steps.py\", line {line}, in read_{function}\n    rows = {file}[{line}](**{function})\n"
            );
            if trace.len() + frame.len() + cause.len() > bytes {
                return trace + &cause;
            }
            trace += &frame;
        }
    }

    pub fn event(&mut self, job: &str, kind: &str, run: &str) -> Value {
        json!({
            "id": self.id(), "job": job, "kind": kind, "run": run, "env": "prod",
            "labels": {"team": "data", "area": self.word()},
            "url": format!("https://scheduler.example.test/runs/{}", self.random.u32(..)),
        })
    }

    /// With an error of up to `bytes`.
    pub fn failure(&mut self, job: &str, bytes: usize) -> Value {
        let ticket = self.ticket();
        let mut event = self.event(job, "failed", &ticket);
        event["message"] = self.error(&ticket, bytes).into();
        event
    }

    /// Its start and its end. One in ten fails.
    pub fn run(&mut self, job: &str) -> [Value; 2] {
        let (bytes, id) = (self.random.usize(100..600), self.random.u64(..).to_string());
        let end = if self.one_in(10) { self.failure(job, bytes) } else { self.event(job, "succeeded", &id) };
        [self.event(job, "started", end["run"].as_str().unwrap_or_default()), end]
    }

    /// Runs of jobs that are picked among `jobs`.
    pub fn runs(&mut self, runs: usize, jobs: usize) -> impl Iterator<Item = Value> {
        (0..runs).flat_map(move |_| {
            let index = self.random.usize(..jobs);
            self.run(&job(index))
        })
    }
}
