//! Is this event one that the rule is about? No plugin runs here.

use super::Case;
use crate::policy::{Level, Rule};
use crate::state::Told;
use crate::{Kind, Pattern, Reason};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Selected<'a> {
    Reported,
    /// A recovery, for a rule that is not about trouble and so could not have told of it.
    Recovery,
    /// A recovery from trouble that the rule told of.
    OwedRecovery(&'a Told),
}

pub(super) fn select<'a>(rule: &Rule, case: &'a Case) -> Result<Selected<'a>, Reason> {
    let event = &*case.event;
    if !Pattern::allow(&rule.envs, event.env.as_deref()) {
        return Err(Reason::OtherEnv(event.env.clone()));
    }
    let is_task = event.workflow.is_some();
    if rule.level.is_some_and(|level| is_task != (level == Level::Task)) {
        return Err(Reason::OtherLevel { is_task });
    }

    let recovery = case.ended.as_ref().filter(|_| rule.on.contains(&Kind::Recovered));
    match recovery.map(|trouble| trouble.told_by.get(&rule.name)) {
        Some(Some(told)) => return Ok(Selected::OwedRecovery(told)),
        Some(None) if !rule.on.iter().any(Kind::is_trouble) => return Ok(Selected::Recovery),
        _ if event.kind.is_in(&rule.on) => {}
        Some(None) => return Err(Reason::TroubleNotTold),
        None => return Err(Reason::OtherKind(event.kind.clone())),
    }

    if case.later_start && !rule.each_attempt {
        return Err(Reason::LaterStart);
    }
    if event.awaits_retry() && !rule.each_attempt {
        return Err(Reason::WillRetry);
    }
    let brings_text = event.message.is_some() || !event.errors.is_empty();
    if case.after_timeout && event.kind.is_failure() && !brings_text && Kind::TimedOut.is_in(&rule.on) {
        return Err(Reason::ToldAsTimeout);
    }
    if rule.dirty_summary && event.kind == Kind::DirtyData && !event.dirty.is_empty() && case.dirt_summary.is_none() {
        return Err(Reason::DirtSummary);
    }
    if rule.skip_manual && event.manual && (event.kind.is_ending() || event.kind == Kind::Paused) {
        return Err(Reason::Manual);
    }
    if event.kind.is_failure() && rule.streak > 1 && case.history.streak < rule.streak {
        return Err(Reason::ShortStreak { streak: case.history.streak, wanted: rule.streak });
    }
    Ok(Selected::Reported)
}
