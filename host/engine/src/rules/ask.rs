//! Do the rule's conditions agree?

use super::Rule;
use crate::{Choice, Fault, Moment, Plugins, Reason, Subject};

/// No condition said no.
#[derive(Debug, Default)]
pub(crate) struct Consent {
    pub not_before: Option<Moment>,
    /// One of them broke.
    pub unsure: bool,
}

pub(crate) fn ask(
    rule: &Rule,
    subject: &Subject<'_>,
    plugins: &mut impl Plugins,
    notes: &mut Vec<String>,
) -> Result<Consent, Reason> {
    let mut consent = Consent::default();
    for condition in &rule.conditions {
        let answer = match plugins.evaluate(condition.id, subject) {
            Ok(answer) => answer,
            Err(Fault(cause)) => {
                notes.push(format!("{} failed: {cause}", condition.name));
                consent.unsure = true;
                continue;
            }
        };
        let words = if answer.reason.is_empty() { "gave no reason" } else { &answer.reason };
        notes.push([&condition.name, ": ", words].concat());
        match answer.choice {
            Choice::No => return Err(Reason::ConditionSaidNo),
            Choice::NotBefore(time) if time > subject.now => consent.not_before = consent.not_before.max(Some(time)),
            Choice::NotBefore(_) | Choice::Yes => {}
        }
    }
    Ok(consent)
}
