//! What a service remembers between requests: its clock, its pace, the messages it has seen and the test's script.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use hyper::Method;
use serde_json::Value;

use super::pace::Pace;
use super::{Answer, Fault, Post, Request};
use crate::journal::{Journal, Reason};
use crate::reading::Reading;
use crate::script::Script;
use crate::services::{Contract, Rejection, rejection};

pub(super) enum Outcome {
    Answer(Answer),
    Late(Duration, Answer),
    Hang,
    Drop,
}

pub(super) struct Desk {
    contract: &'static Contract,
    journal: Arc<Journal<Post>>,
    duplicate_keys: HashSet<String>,
    posted: usize,
    pace_by_number: HashMap<String, Pace>,
    pub pace: Pace,
    pub clock_lead: Duration,
    pub script: Script<Fault>,
    pub requests: Vec<Arc<Request>>,
}

impl Desk {
    pub fn new(contract: &'static Contract, journal: Arc<Journal<Post>>) -> Self {
        Self {
            contract,
            journal,
            duplicate_keys: HashSet::new(),
            posted: 0,
            pace_by_number: HashMap::new(),
            pace: Pace::new(contract.limits),
            clock_lead: Duration::ZERO,
            script: Script::default(),
            requests: Vec::new(),
        }
    }

    pub fn handle(&mut self, mut request: Request) -> Outcome {
        request.arrived += self.clock_lead;
        let request = Arc::new(request);
        self.requests.push(request.clone());
        match self.script.take() {
            None => Outcome::Answer(self.answer(request)),
            Some(Fault::Answer(answer)) => {
                self.journal.refuse(Reason::Scripted, format!("{} {}", answer.status, answer.body));
                Outcome::Answer(answer)
            }
            Some(Fault::Hang) => {
                self.journal.refuse(Reason::Scripted, "left unanswered".into());
                Outcome::Hang
            }
            Some(Fault::AcceptThenHang) => {
                self.answer(request);
                Outcome::Hang
            }
            Some(Fault::AcceptThenDrop) => {
                self.answer(request);
                Outcome::Drop
            }
            Some(Fault::AcceptThenAnswerAfter(delay)) => Outcome::Late(delay, self.answer(request)),
        }
    }

    fn answer(&mut self, request: Arc<Request>) -> Answer {
        match self.admit(request) {
            Ok(post) => {
                self.journal.accept(post);
                self.posted += 1;
                (self.contract.success)(self.posted - 1)
            }
            Err(rejected) => {
                self.journal.refuse(rejected.reason, rejected.detail);
                rejected.answer
            }
        }
    }

    fn admit(&mut self, request: Arc<Request>) -> Result<Post, Rejection> {
        if request.method == Method::POST && request.body.is_empty() && request.header("content-length").is_none() {
            return Err(rejection(Reason::Shape, "no Content-Length", Answer::new(411, "Length Required")));
        }
        let Reading { number, text, preview, mentions, links, markup } = (self.contract.judge)(&request)?;
        let json: Value = request.json().unwrap_or_default();
        self.pace.admit(request.arrived)?;
        if let Some((key, answer)) = (self.contract.unique)(&request)
            && !self.duplicate_keys.insert(key.clone())
        {
            return Err(rejection(Reason::Duplicate, format!("{key} again"), answer));
        }
        let own_pace = self.pace_by_number.entry(number.clone());
        own_pace.or_insert_with(|| Pace::new(self.contract.limits_per_number)).admit(request.arrived)?;
        Ok(Post { request, json, number, text, preview, mentions, links, markup })
    }
}
