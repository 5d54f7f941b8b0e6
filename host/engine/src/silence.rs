//! Holding messages back for a while, and finding the silences that do.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::pattern::PatternIndex;
use crate::{Event, JobBook, JobKey, Kind, Moment, Pattern, SilenceId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Silence {
    pub matchers: Matchers,
    pub author: String,
    pub reason: String,
    pub starts_at: Moment,
    pub ends_at: Moment,
}

/// Every list that is not empty must match.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Matchers {
    pub jobs: Vec<Pattern>,
    pub groups: Vec<Pattern>,
    pub workflows: Vec<Pattern>,
    pub envs: Vec<Pattern>,
    pub rules: Vec<Pattern>,
    pub kinds: Vec<Kind>,
    pub labels: Vec<(String, String)>,
}

impl Silence {
    /// Whether it holds back some rule's messages about some kind of the job's events. The job's group, workflow and
    /// labels are taken from `example`.
    pub fn touches(&self, job: &JobKey, example: Option<&Event>, book: &JobBook, now: Moment) -> bool {
        let mut event = Event { env: job.env.clone(), ..Event::new(job.job.clone(), Kind::Failed, now) };
        if let Some(Event { group, workflow, labels, .. }) = example {
            (event.group, event.workflow, event.labels) = (group.clone(), workflow.clone(), labels.clone());
        }
        let mut widened = self.clone();
        (widened.matchers.rules, widened.matchers.kinds) = Default::default();
        widened.covers("", &event, book, now)
    }

    pub(crate) fn covers(&self, rule: &str, event: &Event, book: &JobBook, now: Moment) -> bool {
        (self.starts_at..self.ends_at).contains(&now) && self.matches(rule, event, book)
    }

    pub(crate) fn matches(&self, rule: &str, event: &Event, book: &JobBook) -> bool {
        let Matchers { jobs, groups, workflows, envs, rules, kinds, labels } = &self.matchers;
        Pattern::allow(jobs, Some(&event.job))
            && (Pattern::allow(groups, event.group.as_deref()) || Pattern::allow(groups, book.group(&event.job)))
            // Whoever silences a workflow means its own events too.
            && Pattern::allow(workflows, event.workflow.as_deref().or(Some(&event.job)))
            && Pattern::allow(envs, event.env.as_deref())
            && Pattern::allow(rules, Some(rule))
            && (kinds.is_empty() || event.kind.is_in(kinds))
            && labels.iter().all(|label| event.labels.contains(label))
    }
}

/// Silences, each filed by the one of its matchers that is likely to be narrowest.
#[derive(Debug, Default)]
pub(crate) struct SilenceIndex {
    by_job: PatternIndex<SilenceId>,
    by_workflow: PatternIndex<SilenceId>,
    by_group: PatternIndex<SilenceId>,
    by_label: HashMap<(String, String), Vec<SilenceId>>,
    by_rule: PatternIndex<SilenceId>,
    by_env: PatternIndex<SilenceId>,
    by_kind_alone: Vec<SilenceId>,
}

impl SilenceIndex {
    pub fn new<'a>(silences: impl Iterator<Item = (&'a SilenceId, &'a Silence)>) -> Self {
        let mut index = Self::default();
        for (&id, Silence { matchers, .. }) in silences {
            let file = |index: &mut PatternIndex<_>, patterns: &[Pattern]| {
                patterns.iter().for_each(|pattern| index.insert(pattern, id));
            };
            match matchers {
                Matchers { jobs, .. } if !jobs.is_empty() => file(&mut index.by_job, jobs),
                Matchers { workflows, .. } if !workflows.is_empty() => file(&mut index.by_workflow, workflows),
                Matchers { groups, .. } if !groups.is_empty() => file(&mut index.by_group, groups),
                Matchers { labels, .. } if !labels.is_empty() => {
                    index.by_label.entry(labels[0].clone()).or_default().push(id);
                }
                Matchers { rules, .. } if !rules.is_empty() => file(&mut index.by_rule, rules),
                Matchers { envs, .. } if !envs.is_empty() => file(&mut index.by_env, envs),
                _ => index.by_kind_alone.push(id),
            }
        }
        index
    }

    /// Among these are all that cover the rule's message about the event. Some may have ended.
    pub fn candidates<'a>(
        &'a self,
        rule: &'a str,
        event: &'a Event,
        book: &'a JobBook,
    ) -> impl Iterator<Item = &'a SilenceId> {
        let groups = event.group.as_deref().into_iter().chain(book.group(&event.job));
        (self.by_job.find(&event.job))
            .chain(self.by_workflow.find(event.workflow.as_deref().unwrap_or(&event.job)))
            .chain(groups.flat_map(|group| self.by_group.find(group)))
            .chain(event.labels.iter().filter_map(|label| self.by_label.get(label)).flatten())
            .chain(self.by_rule.find(rule))
            .chain(event.env.iter().flat_map(|env| self.by_env.find(env)))
            .chain(&self.by_kind_alone)
    }
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;

    use super::*;
    use crate::policy::JobSettings;

    #[test]
    fn every_silence_that_covers_an_event_is_a_candidate() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut pick = |texts: &[&str]| texts.get(random.usize(..2 * texts.len())).map(|text| text.to_string());
        let silences: Vec<_> = (0..300)
            .map(|number| {
                let [jobs, groups, workflows, envs, rules] =
                    [(); 5].map(|()| pick(&["a", "b", "*b"]).iter().map(|text| Pattern::new(text).unwrap()).collect());
                let labels = pick(&["a", "b"]).map(|value| ("team".into(), value)).into_iter().collect();
                let matchers = Matchers { jobs, groups, workflows, envs, rules, kinds: vec![Kind::Failed], labels };
                let (author, reason) = Default::default();
                (SilenceId(number), Silence { matchers, author, reason, starts_at: Moment(0), ends_at: Moment(1) })
            })
            .collect();
        let index = SilenceIndex::new(silences.iter().map(|(id, silence)| (id, silence)));
        let in_group = JobSettings { group: Some("b".into()), ..JobSettings::default() };
        let (book, mut covered) = (JobBook::new(vec![(Pattern::new("a").unwrap(), in_group)], TimeZone::UTC), 0);
        for _ in 0..300 {
            let [job, rule, group, workflow, env, team] = [(); 6].map(|()| pick(&["a", "b"]));
            let (job, rule) = (job.unwrap_or("c".into()), rule.unwrap_or("c".into()));
            let labels = team.map(|team| ("team".into(), team)).into_iter().collect();
            let event = Event { group, workflow, env, labels, ..Event::new(job, Kind::Failed, Moment(0)) };
            let candidates: Vec<_> = index.candidates(&rule, &event, &book).collect();
            for (id, _) in silences.iter().filter(|(_, silence)| silence.covers(&rule, &event, &book, Moment(0))) {
                assert!(candidates.contains(&id), "{id:?} for {event:?}");
                covered += 1;
            }
            assert!(candidates.len() < 250);
        }
        assert!(covered > 1000, "{covered}");
    }
}
