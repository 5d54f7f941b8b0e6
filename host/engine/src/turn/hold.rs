//! Does a silence, the rule's `repeat` or a throttle hold the message back?

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use foldhash::HashSet;

use super::ask::Consent;
use super::{Case, Turn};
use crate::policy::{Per, Rule, Throttle};
use crate::silence::SilenceIndex;
use crate::state::{TallyKey, Untold};
use crate::{Event, Kind, Moment, Notification, Reason};

/// For a rule without `throttle`.
const SAME_WORDS_WINDOW: Duration = Duration::from_secs(10);

pub(super) struct Hold {
    pub reason: Reason,
    pub until: Moment,
    /// Which count of held messages it adds to. A silence has none: whoever set it knows.
    counts: Option<Per>,
}

impl Turn<'_> {
    pub(super) fn hold(&mut self, rule: &Rule, case: &Case, consent: Consent) -> Result<(), Reason> {
        let Some(Hold { reason, until, counts }) = self.find_hold(rule, case) else { return Ok(()) };
        let counted_in = counts.map(|per| TallyKey::new(&rule.name, per, &case.event));
        if let Some(key) = &counted_in {
            self.state.tallies.change_or_add(key, |tally| tally.hold_back(until));
        }
        if self.is_untold_trouble(rule, case) {
            let (Case { id, event, related, .. }, Consent { not_before, unsure }) = (case.clone(), consent);
            let untold = Untold { id, event, related, not_before, unsure, counted_in, due: until };
            self.state.untold.put((rule.name.clone(), case.job.clone()), untold);
        }
        Err(reason)
    }

    /// The job is in trouble, and the rule last called it recovered or has never mentioned it.
    pub(super) fn is_untold_trouble(&self, rule: &Rule, case: &Case) -> bool {
        let job = self.state.jobs.get(&case.job).filter(|_| case.event.kind.is_trouble() && !case.event.awaits_retry());
        job.is_some_and(|job| job.trouble.is_some() && job.told_by(&rule.name).is_none())
    }

    pub(super) fn find_hold(&self, rule: &Rule, case: &Case) -> Option<Hold> {
        self.silence(&rule.name, &case.event).or_else(|| self.repeat(rule, case)).or_else(|| self.throttle(rule, case))
    }

    pub(super) fn silence(&self, rule: &str, event: &Event) -> Option<Hold> {
        let (silences, book) = (Some(&self.state.silences).filter(|all| all.len() > 0)?, &self.policy.jobs);
        let index = self.state.silence_index.get_or_init(|| SilenceIndex::new(silences.iter()));
        let candidates = index.candidates(rule, event, book).filter_map(|id| Some((*id, silences.get(id)?)));
        let covering = candidates.filter(|(_, silence)| silence.covers(rule, event, book, self.now));
        let (id, silence) = covering.max_by_key(|(id, silence)| (silence.ends_at, *id))?;
        let (author, reason, until) = (silence.author.clone(), silence.reason.clone(), silence.ends_at);
        Some(Hold { reason: Reason::Silenced { id, author, reason, until }, until, counts: None })
    }

    fn repeat(&self, rule: &Rule, case: &Case) -> Option<Hold> {
        let interval = rule.repeat.filter(|_| case.event.kind.is_failure())?;
        let until = self.state.jobs.get(&case.job)?.told_by(&rule.name)?.failure_at? + interval;
        (until > self.now).then_some(Hold { reason: Reason::RepeatTooSoon(until), until, counts: Some(Per::Job) })
    }

    fn throttle(&self, rule: &Rule, case: &Case) -> Option<Hold> {
        let Some(throttles) = &rule.throttles else { return self.same_words(rule, case) };
        let opening = |throttle: &Throttle| {
            let tally = self.state.tallies.get(&TallyKey::new(&rule.name, throttle.per, &case.event))?;
            Some((tally.opens_at(throttle, &case.event.kind)?, *throttle))
        };
        let (until, throttle) = throttles
            .iter()
            .filter_map(opening)
            .max_by_key(|(until, _)| *until)
            .filter(|(until, _)| *until > self.now)?;
        let reason =
            Reason::Throttled { max: throttle.max, every: throttle.every, per_rule: throttle.per == Per::Rule, until };
        Some(Hold { reason, until, counts: Some(throttle.per) })
    }

    fn same_words(&self, rule: &Rule, case: &Case) -> Option<Hold> {
        let &(_, told, until) =
            self.state.jobs.get(&case.job)?.last_words.iter().find(|(name, ..)| *name == rule.name)?;
        (until > self.now && told == words(&case.event)).then_some(Hold {
            reason: Reason::SameWords(until),
            until,
            counts: Some(Per::Job),
        })
    }

    pub(super) fn count_against_throttles(&mut self, rule: &Rule, case: &Case) {
        let (event, now) = (&*case.event, self.now);
        for (_, key, longest) in tallies(rule, event) {
            self.state.tallies.change_or_add(&key, |tally| tally.count(&event.kind, now, longest));
        }
        if rule.throttles.is_none() && event.kind.is_failure() {
            self.state.jobs.change_or_add(&case.job, |job| {
                job.last_words.retain(|(name, _, until)| *name != rule.name && *until > now);
                job.last_words.push((rule.name.clone(), words(event), now + SAME_WORDS_WINDOW));
            });
        }
    }

    /// Each part was counted when it was written. To its readers the digest is one message, and it comes now.
    pub(super) fn count_as_one(&mut self, rule: &Rule, parts: &[Notification]) {
        let (mut events, mut counted, now) = (HashSet::default(), HashSet::default(), self.now);
        for part in parts.iter().filter(|part| events.insert(part.about[0])) {
            let kind = &part.event.kind;
            for (per, key, longest) in tallies(rule, &part.event) {
                let is_first = counted.insert((key.clone(), (per == Per::Job).then_some(kind)));
                self.state.tallies.change_or_add(&key, |tally| {
                    tally.uncount(kind, part.decided_at);
                    if is_first {
                        tally.count(kind, now, longest);
                    }
                });
            }
        }
    }

    /// How many messages the next one about this job should say were held back.
    pub(super) fn take_held_back(&mut self, rule: &Rule, event: &Event) -> u32 {
        let tallies = &mut self.state.tallies;
        let mut take = |per| {
            let key = TallyKey::new(&rule.name, per, event);
            tallies.get(&key).filter(|tally| tally.held_back > 0)?;
            tallies.change(&key, |tally| std::mem::take(&mut tally.held_back))
        };
        take(Per::Job).unwrap_or(0).saturating_add(take(Per::Rule).unwrap_or(0))
    }
}

/// Where a message about the event counts, and for how long. A recovery counts nowhere, as no throttle holds it.
fn tallies(rule: &Rule, event: &Event) -> impl Iterator<Item = (Per, TallyKey, Duration)> {
    let throttles = rule.throttles.as_deref().filter(|_| event.kind != Kind::Recovered).unwrap_or_default();
    [Per::Job, Per::Rule].into_iter().filter_map(move |per| {
        let longest = throttles.iter().filter(|throttle| throttle.per == per).map(|throttle| throttle.every).max()?;
        Some((per, TallyKey::new(&rule.name, per, event), longest))
    })
}

/// Another attempt's failure says something new, even with the same error.
fn words(event: &Event) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&event.kind, &event.message, &event.errors, event.attempt, event.will_retry).hash(&mut hasher);
    // An alarm has no error text: what it says is which run passed which threshold.
    event.kind.is_raised().then_some((&event.run, &event.data)).hash(&mut hasher);
    hasher.finish()
}
