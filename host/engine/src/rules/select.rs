//! Is this event one that the rule is about? No plugin runs here.

use super::Rule;
use crate::state::Trouble;
use crate::{Event, Kind, Moment, Reason};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Selected {
    AsReported,
    /// A recovery, for a rule that is not about failures.
    AsRecovery,
    /// A recovery from trouble that the rule told of. Its readers are waiting for this, so no condition holds it
    /// back; it only must not overtake a failure that is still held.
    AsOwedRecovery {
        after: Option<Moment>,
    },
}

/// `ended` is the trouble that this event put an end to.
pub(crate) fn select(rule: &Rule, event: &Event, ended: Option<&Trouble>) -> Result<Selected, Reason> {
    if !rule.enabled {
        return Err(Reason::RuleOff);
    }
    let in_env = |env: &str| rule.envs.iter().any(|pattern| pattern.matches(env));
    if !rule.envs.is_empty() && !event.env.as_deref().is_some_and(in_env) {
        return Err(Reason::OtherEnv(event.env.clone()));
    }
    let recovery = ended.filter(|_| rule.on.contains(&Kind::Recovered));
    match recovery.map(|trouble| trouble.told_by.get(&rule.name)) {
        Some(Some(&after)) => return Ok(Selected::AsOwedRecovery { after }),
        Some(None) if !rule.on.iter().any(Kind::is_failure) => return Ok(Selected::AsRecovery),
        _ => {}
    }
    if !(rule.on.contains(&event.kind) || event.kind.is_failure() && rule.on.contains(&Kind::Failed)) {
        return Err(if recovery.is_some() { Reason::TroubleNotTold } else { Reason::OtherKind(event.kind.clone()) });
    }
    if event.awaits_retry() {
        return Err(Reason::WillRetry);
    }
    Ok(Selected::AsReported)
}
