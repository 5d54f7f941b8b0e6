//! What throttles count.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Due, FORGET_AFTER};
use crate::policy::{Per, Throttle};
use crate::{Event, Kind, Moment};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TallyKey {
    rule: Arc<str>,
    /// A job and environment, or None for all of the rule's jobs.
    job: Option<(String, Option<String>)>,
}

impl TallyKey {
    pub(crate) fn new(rule: &Arc<str>, per: Per, event: &Event) -> Self {
        Self { rule: rule.clone(), job: (per == Per::Job).then(|| (event.job.clone(), event.env.clone())) }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// The messages that some throttle still counts, oldest first.
    sent: Vec<(Moment, Kind)>,
    pub held_back: u32,
    forget_at: Moment,
}

impl Due for Tally {
    fn due(&self) -> Option<Moment> {
        Some(self.forget_at)
    }
}

impl Tally {
    /// When the throttle next lets a message of this kind through. It may be in the past.
    pub(crate) fn opens_at(&self, throttle: &Throttle, kind: &Kind) -> Option<Moment> {
        let mut counted = self.sent.iter().rev().filter(|(_, other)| throttle.per == Per::Rule || other == kind);
        counted.nth(throttle.max - 1).map(|(time, _)| *time + throttle.every)
    }

    /// `longest` is the longest period of the throttles that read this tally.
    pub(crate) fn count(&mut self, kind: &Kind, now: Moment, longest: Duration) {
        self.sent.retain(|(time, _)| *time + longest > now);
        self.sent.push((now, kind.clone()));
        self.forget_at = self.forget_at.max(now + longest);
    }

    pub(crate) fn uncount(&mut self, kind: &Kind, time: Moment) {
        if let Some(place) = self.sent.iter().rposition(|sent| sent.0 == time && sent.1 == *kind) {
            self.sent.remove(place);
        }
    }

    pub(crate) fn hold_back(&mut self, until: Moment) {
        self.held_back = self.held_back.saturating_add(1);
        self.forget_at = self.forget_at.max(until + FORGET_AFTER);
    }
}
