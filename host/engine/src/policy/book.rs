use std::sync::Arc;

use foldhash::HashMap;

use super::{JobBook, Level, Rule};
use crate::pattern::PatternIndex;

/// Every rule, indexed so that an event costs only as much as the rules that cover its job.
#[derive(Debug, Default)]
pub struct RuleBook {
    rules: Vec<Arc<Rule>>,
    by_name: HashMap<Arc<str>, usize>,
    by_job: PatternIndex<usize>,
    by_group: PatternIndex<usize>,
    by_workflow: PatternIndex<usize>,
    for_every_job: Vec<usize>,
}

impl RuleBook {
    pub fn new(rules: Vec<impl Into<Arc<Rule>>>) -> Self {
        let rules: Vec<Arc<Rule>> = rules.into_iter().map(Into::into).collect();
        let mut book = Self::default();
        book.by_name.reserve(rules.len());
        for (place, rule) in rules.iter().enumerate() {
            book.by_name.insert(rule.name.clone(), place);
            if rule.jobs.is_empty() && rule.groups.is_empty() && rule.workflows.is_empty() {
                book.for_every_job.push(place);
            }
            rule.jobs.iter().for_each(|pattern| book.by_job.insert(pattern, place));
            rule.groups.iter().for_each(|pattern| book.by_group.insert(pattern, place));
            for pattern in &rule.workflows {
                book.by_workflow.insert(pattern, place);
                // A workflow's own events carry its name in `job`.
                if rule.level == Some(Level::Workflow) {
                    book.by_job.insert(pattern, place);
                }
            }
        }
        Self { rules, ..book }
    }

    pub fn all(&self) -> &[Arc<Rule>] {
        &self.rules
    }

    pub fn named(&self, name: &str) -> Option<&Rule> {
        self.by_name.get(name).map(|&place| &*self.rules[place])
    }

    /// In the order written. A job is in the group that its event names, and in the one that `jobs` gives it.
    pub fn covering(
        &self,
        job: &str,
        group: Option<&str>,
        workflow: Option<&str>,
        jobs: &JobBook,
    ) -> impl Iterator<Item = &Rule> + use<'_> {
        let mut places: Vec<usize> = self.by_job.find(job).chain(&self.for_every_job).copied().collect();
        places.extend(group.into_iter().chain(jobs.group(job)).flat_map(|group| self.by_group.find(group)));
        places.extend(workflow.into_iter().flat_map(|workflow| self.by_workflow.find(workflow)));
        places.sort_unstable();
        places.dedup();
        places.into_iter().map(|place| &*self.rules[place])
    }
}
