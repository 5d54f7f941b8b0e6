//! One run, pieced together from events that may come late, twice and in any order.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::{Context, Due};
use crate::{Event, Kind, Moment};

/// Times are by the sender's clock, and of the present attempt.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub attempt: Option<u32>,
    pub queued_at: Option<Moment>,
    pub started_at: Option<Moment>,
    pub ended_at: Option<Moment>,
    /// An earlier start that no end has followed. Without it, a job that dies and starts again would never be late.
    unended_since: Option<Moment>,
    /// When the attempt or run before this one ended. What is older is not of this one.
    pub(crate) previous_end: Option<Moment>,
    awaits_retry: bool,
    /// This attempt follows a failed one.
    pub is_retry: bool,
    pub ad_hoc: bool,
    pub(crate) raised: Vec<Alarm>,
    /// Until the run has ended.
    pub(crate) about: Option<Box<About>>,
    pub forget_at: Moment,
    pub next_alarm: Option<Moment>,
}

/// What an alarm says of its run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct About {
    pub context: Context,
    pub workflow_run: Option<String>,
    pub max_attempts: Option<u32>,
    pub url: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Alarm {
    WaitingWarn,
    WaitingTimeout,
    RunningWarn,
    RunningTimeout,
    /// Still going when the next run should have begun.
    NextRun,
    FinishByTimeout,
}

impl Alarm {
    pub fn is_timeout(self) -> bool {
        matches!(self, Self::WaitingTimeout | Self::RunningTimeout | Self::FinishByTimeout)
    }
}

impl Due for Run {
    fn due(&self) -> Option<Moment> {
        Some(self.next_alarm.map_or(self.forget_at, |alarm| alarm.min(self.forget_at)))
    }
}

impl Run {
    pub(crate) fn running_since(&self) -> Option<Moment> {
        self.unended_since.or(self.started_at)
    }

    pub(crate) fn has_timed_out(&self) -> bool {
        self.raised.iter().any(|alarm| alarm.is_timeout())
    }

    /// Takes in a `queued`, a `started` or an ending. False where it belongs to an earlier attempt or run.
    pub(crate) fn take_in(&mut self, event: &Event) -> bool {
        match self.place_of(event) {
            Ordering::Less => {
                self.unended_since.take_if(|start| event.kind.is_ending() && *start < event.time);
                return false;
            }
            Ordering::Equal => {}
            Ordering::Greater => self.begin_again(event),
        }
        self.attempt = event.attempt.or(self.attempt);
        self.ad_hoc |= !event.scheduled;
        // An event with no time of its own is stamped at arrival, which can be after the end.
        let before_end = |time: Moment| self.ended_at.map_or(time, |end| end.min(time));
        match event.kind {
            Kind::Queued => self.queued_at = self.queued_at.or(Some(before_end(event.time))),
            Kind::Started => {
                self.started_at = self.started_at.or(Some(before_end(event.started_at.unwrap_or(event.time))))
            }
            _ => {
                (self.started_at, self.ended_at, self.awaits_retry) =
                    (self.started_at.or(event.started_at), Some(event.time), event.awaits_retry())
            }
        }
        true
    }

    /// Whether the event is of an earlier attempt or run than the present one, of that one, or of a later one.
    fn place_of(&self, event: &Event) -> Ordering {
        let by_attempt = event.attempt.zip(self.attempt).map(|(told, known)| told.cmp(&known));
        // Without a `run`, attempt 1 after attempt 3 is the next run.
        if let Some(order) = by_attempt.filter(|order| order.is_ne() && event.run.is_some()) {
            return order;
        }
        let time = event.started_at.filter(|_| event.kind == Kind::Started).unwrap_or(event.time);
        let is_same_attempt = by_attempt.is_some() && event.run.is_some();
        match (&event.kind, self.ended_at) {
            _ if !is_same_attempt && Some(time) < self.previous_end => Ordering::Less,
            (Kind::Queued, _) if self.queued_at == Some(time) => Ordering::Equal,
            (Kind::Started, _)
                if self.started_at == Some(time)
                    && self.ended_at.is_none_or(|end| end > time || event.run.is_some()) =>
            {
                Ordering::Equal
            }
            (Kind::Queued | Kind::Started, Some(end)) if time >= end => {
                let is_own_late_start =
                    event.run.is_some() && self.started_at.is_none() && (is_same_attempt || !self.awaits_retry);
                if is_own_late_start { Ordering::Equal } else { Ordering::Greater }
            }
            (Kind::Queued, _) if self.started_at.is_some_and(|start| start < time) => Ordering::Less,
            (Kind::Queued, _) => Ordering::Equal,
            // The start is told again, perhaps with no time of its own.
            (Kind::Started, None) if is_same_attempt => Ordering::Equal,
            (Kind::Started, None) => self.started_at.map_or(Ordering::Equal, |start| time.cmp(&start)),
            (Kind::Started, Some(_)) => {
                if self.started_at.is_none() {
                    Ordering::Equal
                } else {
                    Ordering::Less
                }
            }
            _ if !is_same_attempt && self.started_at.or(self.queued_at).is_some_and(|begun| begun > time) => {
                Ordering::Less
            }
            (_, Some(end)) if event.run.is_none() => time.cmp(&end),
            (_, Some(end)) => time.cmp(&end).min(Ordering::Equal),
            (_, None) => Ordering::Equal,
        }
    }

    fn begin_again(&mut self, event: &Event) {
        let is_retry = self.awaits_retry || event.run.is_some() && event.attempt > self.attempt;
        let starts_again = event.run.is_some() && self.ended_at.is_none();
        let was_told = if starts_again {
            self.has_timed_out()
        } else {
            self.has_timed_out() || !self.raised.is_empty() && self.next_alarm.is_none()
        };
        let was_lost = self.ended_at.is_none() && !was_told && !is_retry;
        // A warning is for the run, and a timeout for the attempt: whoever kills and retries needs it again.
        self.raised.retain(|alarm| (is_retry || starts_again || was_lost) && !alarm.is_timeout());
        *self = Self {
            unended_since: self.running_since().filter(|_| was_lost),
            previous_end: self.ended_at.or(self.previous_end),
            is_retry,
            ad_hoc: self.ad_hoc && (is_retry || starts_again),
            raised: std::mem::take(&mut self.raised),
            about: self.about.take(),
            ..Self::default()
        };
    }
}
